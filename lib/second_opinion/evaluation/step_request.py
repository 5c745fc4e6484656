"""The inputs of a step, and the search of the store for a record that was computed from them."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from second_opinion import paths
from second_opinion.runtime import libraries, progress
from second_opinion.storage.keys import UnkeyableError, describe_differences, hash_json, make_recipe
from second_opinion.storage.records import CorruptRecordError, Record


@dataclass
class StepRequest:
    """The recipe and the data digests that a record must match. A digest is absent if its data is not local."""

    name: str
    recipe: dict[str, Any]
    data_digests: dict[str, str] = field(default_factory=dict)
    unkeyable_reason: str = ""

    @classmethod
    def from_parts(cls, name: str, /, **parts: Any) -> "StepRequest":
        """Describe `parts` as a recipe. If they cannot be keyed, the recipe is unique, so no record matches it."""
        try:
            return cls(name, make_recipe(**parts))
        except UnkeyableError as error:
            recipe = {"settings": {"run": uuid.uuid4().hex}, "code": {}}
            return cls(name, recipe, unkeyable_reason=f"no key can cover it, since {error}")

    @property
    def key(self) -> str:
        """The hashes of the recipe and of the data digests."""
        return f"{hash_json(self.recipe)}-{hash_json(self.data_digests)}"

    @property
    def directory_name(self) -> str:
        """The name of the record's directory in the store, which includes the installed library versions."""
        return f"{self.key}-{hash_json(libraries.get_installed_versions())}"

    def list_mismatches(self, record: Record) -> list[str]:
        """Describe each difference between this request and the one that `record` was computed from."""
        if self.unkeyable_reason:
            return [self.unkeyable_reason]
        return describe_differences(record.metadata["recipe"], self.recipe) + [
            f"the data in {name} differs"
            for name, digest in self.data_digests.items()
            if record.metadata["data"].get(name) != digest
        ]

    def find_stored_records(self) -> Iterator[Record]:
        """Yield the intact local records that match this request and the installed library versions."""
        pattern = f"{hash_json(self.recipe)}-*-{hash_json(libraries.get_installed_versions())}"
        for directory in sorted((paths.get_store_directory() / "records").glob(pattern)):
            try:
                record = Record.open(directory)
            except CorruptRecordError as error:
                progress.log_progress(f"{error} It is not used.")
            else:
                if not self.list_mismatches(record):
                    yield record

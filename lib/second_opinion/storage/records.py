"""Records on disk: a directory with `record.json` and gzipped CSV tables."""

import gzip
import hashlib
import io
import json
import shutil
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from second_opinion import paths
from second_opinion.errors import UserError
from second_opinion.storage.keys import hash_json

FORMAT = 1
_TEXT_COLUMNS = ("sample", "group", "run", "split", "label", "predicted", "error", "other_sample", "other_group")


@dataclass
class Outcome:
    """A step's result: `tables` are stored as CSV, and `details` as JSON. Neither holds pixels or feature values."""

    tables: dict[str, pd.DataFrame]
    details: dict[str, Any] = field(default_factory=dict)


class CorruptRecordError(UserError):
    """A record that is incomplete, cannot be parsed, or fails a checksum."""


@dataclass
class Record:
    """The stored outcome of one step, with its key, recipe, data digests and provenance."""

    directory: Path
    metadata: dict[str, Any]  # the content of `record.json`, without its checksum
    compressed_tables: dict[str, bytes] = field(repr=False)  # the bytes whose hashes were verified

    @classmethod
    def open(cls, directory: Path) -> "Record":
        """Read the record in `directory` and verify its checksums, or raise `CorruptRecordError`."""
        try:
            metadata = json.loads((directory / "record.json").read_text("utf-8"))
            if metadata["format"] > FORMAT:
                raise UserError(f"The record {directory} was written by a newer release. Upgrade to read it.")
            if "checksum" in metadata and metadata.pop("checksum") != hash_json(metadata):
                raise ValueError("record.json has changed")
            compressed_tables = {name: (directory / f"{name}.csv.gz").read_bytes() for name in metadata["tables"]}
            for name, expected_hash in metadata["tables"].items():
                if hashlib.sha256(compressed_tables[name]).hexdigest() != expected_hash:
                    raise ValueError(f"{name}.csv.gz has changed")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise CorruptRecordError(f"The record {directory} is damaged ({error}).") from error
        return cls(directory, metadata, compressed_tables)

    @classmethod
    def save(cls, directory: Path, outcome: Outcome, metadata: dict[str, Any]) -> "Record":
        """Write a record atomically, replacing any in `directory`, and read it back.

        The drafts that killed processes left beside `directory` are removed first.
        """
        for stale_draft in paths.find_stale_drafts(directory.parent):
            shutil.rmtree(stale_draft, ignore_errors=True)  # another process may be removing it too
        draft = paths.make_draft_path(directory)
        try:
            _write_record_files(draft / "new", outcome, metadata)
            with FileLock(directory.parent / ".lock"):
                if directory.exists():
                    directory.rename(draft / "old")
                (draft / "new").rename(directory)
                return cls.open(directory)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    @property
    def details(self) -> dict[str, Any]:
        """The step's results that are not tables."""
        return dict(self.metadata["details"])

    def has_same_results(self, other: "Record") -> bool:
        """Return whether `other` has the same tables and details, whatever its provenance."""
        return all(self.metadata[key] == other.metadata[key] for key in ("tables", "details"))

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The step's tables, by name."""
        return {name: _parse_table(content) for name, content in self.compressed_tables.items()}


def _write_record_files(directory: Path, outcome: Outcome, metadata: dict[str, Any]) -> None:
    directory.mkdir(parents=True)
    table_hashes = {}
    for name, table in outcome.tables.items():
        text = table.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        content = gzip.compress(text.encode(), 6, mtime=0)
        (directory / f"{name}.csv.gz").write_bytes(content)
        table_hashes[name] = hashlib.sha256(content).hexdigest()
    metadata = {"format": FORMAT, **metadata, "details": outcome.details, "tables": table_hashes}
    metadata["checksum"] = hash_json(json.loads(json.dumps(metadata)))
    (directory / "record.json").write_text(json.dumps(metadata, indent=1, ensure_ascii=False) + "\n", "utf-8")


def _parse_table(compressed_csv: bytes) -> pd.DataFrame:
    buffer = io.BytesIO(gzip.decompress(compressed_csv))
    table = pd.read_csv(buffer, dtype=dict.fromkeys(_TEXT_COLUMNS, str), keep_default_na=False, na_values=[""])
    return table.fillna(dict.fromkeys(_TEXT_COLUMNS, ""))


def measure_drift(published: Record, predictions: pd.DataFrame) -> dict[str, Any]:
    """Compare test-set `predictions`, for some or all of a record's splits, with the published ones.

    Returns both accuracies (`published` and `now`), the number of `shared` predictions, and how many `changed`.
    """
    old_rows, new_rows = (rows.query("split == 'test'") for rows in (published.tables["predictions"], predictions))
    old_rows = old_rows[old_rows["run"].isin(new_rows["run"])]
    shared_rows = old_rows.merge(new_rows, on=["run", "sample"])
    return {
        "published": float((old_rows["label"] == old_rows["predicted"]).mean()),
        "now": float((new_rows["label"] == new_rows["predicted"]).mean()),
        "shared": len(shared_rows),
        "changed": int((shared_rows["predicted_x"] != shared_rows["predicted_y"]).sum()),
    }

"""Records, read without the library, and the selection of one among an exhibit's links."""

import json
import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import pandas as pd

from second_opinion.datasets.sources import get_title
from second_opinion.rendering.titles import format_title

STEP_PATTERN = re.compile(r"(?P<experiment>.+?)(-seed-(?P<seed>\d+))?/(?P<protocol>[^.]+)(\.(?P<model>.+))?")


@cache
def read_metadata(directory):
    return json.loads((directory / "record.json").read_bytes())


@cache
def read_table(directory, name):
    if name in ("predictions", "images"):  # an empty group is "", as `stats` requires
        return pd.read_csv(directory / f"{name}.csv.gz", na_filter=False, dtype={"sample": str, "group": str})
    return pd.read_csv(directory / f"{name}.csv.gz")


@dataclass(frozen=True)
class Record:
    """A row of a report's table of records. `step` is EXPERIMENT[-seed-N]/PROTOCOL[.MODEL]."""

    report: str
    step: str
    directory: Path

    @cached_property
    def fields(self):
        """The parts of `step`, and `report`. The model of a paper's own method is "method"."""
        parts = STEP_PATTERN.fullmatch(self.step).groupdict("")
        model = parts["model"].replace(self.report, "method")
        return parts | {"report": self.report, "seed": parts["seed"] or "0", "model": model}

    @property
    def details(self):
        return read_metadata(self.directory)["details"]

    @property
    def cohorts(self):
        return read_metadata(self.directory)["provenance"]["cohorts"]

    @cached_property
    def dataset(self):
        """The dataset that the model was trained on."""
        training, separator, _ = self.fields["experiment"].partition("-to-")
        return training if separator else next(iter(self.cohorts), "")

    def read_table(self, name):
        return read_table(self.directory, name)


def contains_title(text, title):
    return bool(re.search(rf"(?<![\w-]){re.escape(title)}(?![\w-])", text))


def filter_records(records, **patterns):
    """Select the records whose `fields` match `patterns` in full."""
    for name, pattern in patterns.items():
        match_field = re.compile(str(pattern)).fullmatch
        records = [record for record in records if match_field(record.fields[name])]
    return list(records)


@dataclass
class Links:
    """An exhibit's linked records, which are a rule's only source. `used` holds those that a rule has selected."""

    records: tuple[Record, ...]
    used: set[Record] = field(default_factory=set)

    def select_all(self, **patterns):
        records = filter_records(self.records, **patterns)
        self.used.update(records)
        return tuple(records)

    def select_one(self, label="", protocol="published", model="method", seed=0, **patterns):
        """Select the matching record. Of several, select that whose experiment, dataset or modality `label` names."""
        records = filter_records(self.records, protocol=protocol, model=model, seed=seed, **patterns)
        for get_record_title in (
            lambda record: record.fields["experiment"],
            lambda record: get_title(record.dataset),
            lambda record: format_title(record.fields["experiment"]),
            lambda record: format_title(record.fields["experiment"]).partition(",")[0],
        ):
            if len(records) > 1:
                records = [record for record in records if contains_title(label, get_record_title(record))] or records
        if len(records) != 1:
            raise LookupError(f"{len(records)} links match {label=}, {protocol=}, {model=}, {seed=}; expected 1")
        self.used.update(records)
        return records[0]

    def select_seeds(self, record):
        """Select every seed of the experiment of `record`."""
        return self.select_all(**record.fields | {"seed": r"\d+"})

"""Run steps as `Recorder` does, but keep their records in memory. Nothing is written to the store."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from second_opinion.datasets.cohort import Cohort, Samples, View
from second_opinion.evaluation.sample_sources import SampleSource
from second_opinion.runtime import parallel
from second_opinion.storage.records import Outcome, Record


class MemoryRecorder:
    """Runs steps that take less time than hashing their dataset and writing a record."""

    def __init__(self, source: SampleSource) -> None:
        self._source = source
        self._last_samples: dict[Cohort | View, Samples] = {}  # consecutive steps usually share a cohort

    def run_step(self, function: Callable[..., Outcome], /, **arguments: Any) -> Outcome:
        """Call `function` in this process. Each `Cohort` or `View` in `arguments` is passed as its `Samples`."""
        samples = {
            name: self.load_samples(value) for name, value in arguments.items() if isinstance(value, Cohort | View)
        }
        with parallel.use_workers(1):
            return function(**arguments | samples)

    def load_samples(self, cohort: Cohort | View) -> Samples:
        """Load a cohort without hashing its dataset."""
        if cohort not in self._last_samples:
            self._last_samples = {cohort: cohort.load_samples(self._source.load_dataset(cohort.dataset))}
        return self._last_samples[cohort]

    def make_record(self, cohort: Cohort | View, predictions: pd.DataFrame) -> Record:
        """Wrap predictions in a record that has no directory and no key."""
        cohort_counts = {cohort.dataset: {"copy": self._source.load_dataset(cohort.dataset).copy}}
        record = Record(Path(), {"details": {}, "provenance": {"cohorts": cohort_counts}}, {})
        record.tables = {"predictions": predictions.reset_index(drop=True)}
        return record

"""Select each split's input columns from its training rows, so that no test row influences the selection."""

from dataclasses import replace

import numpy as np

from second_opinion.audit.checks import FOUND, LeakingColumn
from second_opinion.audit.checks.case import Inspection
from second_opinion.audit.checks.leaking_column import ColumnVerdict

# Two training sets share most of their rows, so a column under this score on one cannot be certain on another.
MIN_RETESTED_SCORE = 0.7


class ColumnSelector:
    """Excludes each column whose leak is `found`, unless it is in `kept_columns`. `verdicts` are the first split's."""

    def __init__(self, check: LeakingColumn, inspection: Inspection, kept_columns: list[str]) -> None:
        self._check, self._inspection, self._kept_columns = check, inspection, set(kept_columns)
        self.verdicts = check.evaluate_columns(inspection)
        self._verdicts_by_test_mask = {inspection.index["tested"].to_numpy().tobytes(): self.verdicts}
        self._retested_columns = [
            name for name in inspection.inputs if self.verdicts[name].comparison.score >= MIN_RETESTED_SCORE
        ]

    def select_columns(self, is_test: np.ndarray) -> tuple[str, ...]:
        """Return the inputs of the split whose test rows `is_test` marks among the internal samples."""
        inspection, cache_key = self._inspection, is_test.tobytes()
        if cache_key not in self._verdicts_by_test_mask and self._retested_columns:
            index, inputs = inspection.index.assign(tested=is_test), inspection.inputs[self._retested_columns]
            self._verdicts_by_test_mask[cache_key] = self._check.evaluate_columns(
                replace(inspection, index=index, inputs=inputs, metadata_ranks={})
            )
        verdicts: dict[str, ColumnVerdict] = self._verdicts_by_test_mask.get(cache_key, {})
        excluded = {name for name, verdict in verdicts.items() if verdict.status == FOUND} - self._kept_columns
        return tuple(name for name in inspection.inputs if name not in excluded) or tuple(inspection.inputs)

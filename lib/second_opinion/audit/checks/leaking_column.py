"""Check whether a single column reveals the label."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, SUSPECTED, Check, Result
from second_opinion.audit.checks.case import TABLE, Case, Inspection
from second_opinion.audit.checks.chance import (
    ChanceComparison,
    encode_units,
    sample_stratified_indices,
    score_single_column,
)
from second_opinion.stats.percentages import format_percentage


@dataclass(frozen=True)
class ColumnVerdict:
    """A column's single-feature score and missing fraction. `evidence` is set if it may leak."""

    comparison: ChanceComparison
    missing_fraction: float
    status: str = CLEAR
    evidence: str = ""


@dataclass(frozen=True)
class LeakingColumn(Check):
    """Scores each input and identifier alone, and tests for a column that varies in a single class.

    A column with a found leak is excluded from training, so the check reads training rows only.

    Parameters
    ----------
    flag, measurement : float, default=0.9 and 0.95
        The balanced accuracy that a suspected column exceeds by one standard error. `flag` applies to columns with
        at most ten distinct values, and `measurement` to the others.
    found_threshold : float, default=0.99
        The minimum balanced accuracy for a found fault. An accurate diagnostic test can reach the lower thresholds.
    min_class_fraction : float, default=0.1
        The minimum fraction of a class in which a column varies, if it is constant in the other classes.
    z_threshold : float, default=3.1
        The minimum margin over chance, in standard errors.
    max_samples : int, default=10,000
        The maximum number of rows to read.
    """

    flag: float = 0.9
    measurement: float = 0.95
    found_threshold: float = 0.99
    min_class_fraction: float = 0.1
    z_threshold: float = 3.1
    max_samples: int = 10_000

    kind = "leaking_column"
    title = "A column that gives the label away"
    data_kinds = (TABLE,)

    def run(self, case: Case) -> Result:
        """Test each column. The result flags the names of the leaking columns."""
        if (inspection := case.inspection) is None:
            return self.result(NOT_CHECKED, "There are no columns to try.", "Supply the data itself.")
        return self.summarize_verdicts(self.evaluate_columns(inspection))

    def evaluate_columns(self, inspection: Inspection) -> dict[str, ColumnVerdict]:
        """Test each column on the rows outside the test set."""
        rows = np.flatnonzero(~inspection.index["tested"])
        rows = rows[sample_stratified_indices(self.max_samples, pd.factorize(inspection.index["label"])[0][rows])]
        index = inspection.index.iloc[rows]
        (labels, classes), units = pd.factorize(index["label"], sort=True), encode_units(index)
        columns = {str(name): column.to_numpy()[rows] for name, column in inspection.inputs.items()}
        # RowOrder covers an id that increases with the row number.
        columns |= {
            name: ranks[rows] for name, ranks in inspection.metadata_ranks.items() if (np.diff(ranks) < 0).any()
        }
        verdicts = {}
        for name, values in columns.items():
            comparison = score_single_column(values, labels, index["fold"].to_numpy(), units)
            status, evidence = CLEAR, ""
            threshold = self.flag if len(np.unique(values)) <= 10 else self.measurement
            standard_error = 2 * comparison.standard_error * np.sqrt(comparison.score * (1 - comparison.score))
            if comparison.score - standard_error >= threshold and comparison.is_significant(self.z_threshold):
                status = FOUND if comparison.score >= self.found_threshold else SUSPECTED
                evidence = (
                    f"The column {name} alone tells a class with a balanced accuracy of "
                    f"{format_percentage(comparison.score)}."
                )
            elif exclusive_class := self._find_exclusive_class(values, labels, units):
                class_code, fraction = exclusive_class
                status, label = SUSPECTED, inspection.class_names[classes[class_code]]
                evidence = (
                    f"The column {name} occurs in {format_percentage(fraction, 0)} of class {label}, and hardly in "
                    "any other."
                )
            verdicts[name] = ColumnVerdict(comparison, float(pd.isna(values).mean()), status, evidence)
        return verdicts

    def summarize_verdicts(self, verdicts: dict[str, ColumnVerdict]) -> Result:
        """Combine the verdicts of `evaluate_columns` into the check's result."""
        leaks = {name: verdict for name, verdict in verdicts.items() if verdict.status != CLEAR}
        table = [
            {
                "Column": name,
                "Gaps": format_percentage(verdict.missing_fraction),
                "Alone": format_percentage(verdict.comparison.score),
            }
            for name, verdict in verdicts.items()
        ]
        caption = "Each column's gaps, and its balanced accuracy alone for the class that it tells best."
        make_result = partial(self.result, table=table, caption=caption, flagged=tuple(leaks))
        if leaks:
            status = FOUND if any(verdict.status == FOUND for verdict in leaks.values()) else SUSPECTED
            remedy = (
                "A treatment, a ward or a later test can be a result of the diagnosis. Unless such a column is known "
                "before the diagnosis, remove it, or name it with drop."
            )
            if status == FOUND:
                remedy += (
                    f" Our own models leave out one that reaches {format_percentage(self.found_threshold, 0)}, "
                    "unless you name it with keep."
                )
            return make_result(status, " ".join(verdict.evidence for verdict in leaks.values()), remedy)
        best = max((verdict.comparison for verdict in verdicts.values()), key=lambda comparison: comparison.score)
        evidence = f"The best column alone has a balanced accuracy of {format_percentage(best.score)}."
        if best.chance_level + self.z_threshold * best.standard_error > self.measurement:
            evidence += " With so few patients, a column that leaks could not be told from luck."
            return make_result(NOT_CHECKED, evidence, "Supply more patients.")
        evidence += (
            f" One is reported above {format_percentage(self.measurement, 0)}, or {format_percentage(self.flag, 0)} "
            "if it has ten values or fewer."
        )
        return make_result(CLEAR, evidence)

    def _find_exclusive_class(
        self, values: np.ndarray, labels: np.ndarray, units: np.ndarray
    ) -> tuple[int, float] | None:
        """Find a class in which a column varies while it is constant elsewhere, and the fraction of it that varies."""
        # Take one row for each patient and class.
        first_rows = np.unique(units * (labels.max() + 1) + labels, return_index=True)[1]
        values, labels = values[first_rows], labels[first_rows]
        for codes in (pd.factorize(values, use_na_sentinel=False)[0], pd.isna(values).astype(int)):
            for label in np.unique(labels):
                in_class = labels == label
                varies = codes != np.bincount(codes[~in_class]).argmax()
                class_fraction, other_fraction = varies[in_class].mean(), varies[~in_class].mean()
                if class_fraction < self.min_class_fraction or other_fraction > class_fraction / 50:
                    continue
                if stats.hypergeom.sf(varies[in_class].sum() - 1, len(in_class), in_class.sum(), varies.sum()) < 1e-5:
                    return int(label), float(class_fraction)
        return None

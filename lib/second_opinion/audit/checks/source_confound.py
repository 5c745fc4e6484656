"""Check whether a sample's source or site is confounded with its label."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, SUSPECTED, Check, Result
from second_opinion.audit.checks.case import TABLE, Case, Inspection
from second_opinion.audit.checks.chance import (
    ChanceComparison,
    encode_units,
    sample_stratified_indices,
    score_single_column,
)
from second_opinion.stats.percentages import format_percentage

_SOURCE_NAME_PATTERN = re.compile(
    r"(?<![a-z])(source|site|hospital|cent(re|er)|clinic|institution|facility|laboratory|scanner|device|machine|vendor"
    r"|manufacturer|data ?set|database|collection|cohort|origin|batch|country|city)s?(?![a-z])"
)
_ALL_DATA, _TRAINING, _TEST = "the data", "the training set", "the test set"


@dataclass(frozen=True)
class SourceConfound(Check):
    """Scores each candidate source column alone, in each set of the study's own split.

    A candidate has few distinct values. It is named like a source, or accompanies images, or predicts the
    label in the test set and not in the training set.

    Parameters
    ----------
    found_threshold : float, default=0.9
        The minimum balanced accuracy for a found fault.
    suspected_threshold : float, default=0.75
        The minimum balanced accuracy for a suspected fault.
    max_cardinality : int, default=50
        The maximum number of distinct values in a candidate column.
    z_threshold : float, default=3.1
        The minimum margin over chance, in standard errors.
    max_samples : int, default=10,000
        The maximum number of samples from each set.
    """

    found_threshold: float = 0.9
    suspected_threshold: float = 0.75
    max_cardinality: int = 50
    z_threshold: float = 3.1
    max_samples: int = 10_000

    kind = "split_confound"
    title = "A source that coincides with the label"

    def run(self, case: Case) -> Result:
        """Test each candidate column. The result flags the names of the confounded ones."""
        inspection = case.inspection
        scores = self._score_columns(inspection, include_all_columns=case.kind != TABLE) if inspection else {}
        confounded, suspected, best_score = {}, {}, 0.0
        for name, comparisons in scores.items():
            has_source_name = _is_source_name(name)
            subset_name, comparison = max(
                comparisons.items(), key=lambda item: item[1].score * item[1].is_significant(self.z_threshold)
            )
            score = comparison.score if comparison.is_significant(self.z_threshold) else 0.0
            in_test_alone = subset_name == _TEST and comparisons[_TRAINING].score < self.suspected_threshold
            sentence = (
                f"In {subset_name}, the column {name} alone tells a class with a balanced accuracy of "
                f"{format_percentage(score)}."
            )
            if subset_name == _TEST:
                sentence += f" In the training set it gives {format_percentage(comparisons[_TRAINING].score)}."
            if score >= self.found_threshold and (has_source_name or in_test_alone):
                confounded[name] = sentence
            elif (has_source_name and score >= self.suspected_threshold) or (
                case.kind != TABLE and score >= self.found_threshold
            ):
                suspected[name] = sentence
            if has_source_name or case.kind != TABLE:
                best_score = max(best_score, *(candidate.score for candidate in comparisons.values()))
        if faults := confounded | suspected:
            remedy = (
                "If that is where the samples come from, a model can score by recognising their source, even without "
                "the column. Draw every class from every source, or report the score within each source."
            )
            return self.result(
                FOUND if confounded else SUSPECTED, " ".join(faults.values()), remedy, flagged=tuple(faults)
            )
        if not best_score:
            evidence = "No column says where each sample comes from."
            return self.result(NOT_CHECKED, evidence, "Supply a column called source, site or scanner.")
        evidence = f"No source tells a class with more than {format_percentage(best_score)} balanced accuracy."
        return self.result(CLEAR, f"{evidence} {format_percentage(self.suspected_threshold, 0)} is reported.")

    def _score_columns(
        self, inspection: Inspection, include_all_columns: bool
    ) -> dict[str, dict[str, ChanceComparison]]:
        columns = {
            str(name): column.to_numpy() for name, column in inspection.inputs.items()
        } | inspection.metadata_ranks
        if not (include_all_columns or inspection.has_own_split):
            columns = {name: values for name, values in columns.items() if _is_source_name(name)}
        columns = {
            name: values for name, values in columns.items() if 1 < len(pd.unique(values)) <= self.max_cardinality
        }
        is_test, labels = inspection.index["tested"].to_numpy(), pd.factorize(inspection.index["label"])[0]
        subsets = {_TRAINING: ~is_test, _TEST: is_test} if inspection.has_own_split else {_ALL_DATA: is_test | ~is_test}
        scores: dict[str, dict[str, ChanceComparison]] = {name: {} for name in columns}
        for subset_name, mask in subsets.items() if columns else ():
            rows = np.flatnonzero(mask)[sample_stratified_indices(self.max_samples, labels[mask])]
            units = encode_units(inspection.index.iloc[rows])
            for name, values in columns.items():
                scores[name][subset_name] = score_single_column(values[rows], labels[rows], units % 3, units)
        return scores


def _is_source_name(column_name: str) -> bool:
    return bool(_SOURCE_NAME_PATTERN.search(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", column_name).lower()))

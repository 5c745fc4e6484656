"""Check whether the study's test set is distributed differently from its training set."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, SUSPECTED, Check, Result
from second_opinion.audit.checks.case import IMAGES, Case
from second_opinion.audit.checks.chance import ChanceComparison, encode_units
from second_opinion.audit.checks.overlap import NO_SPLIT_MESSAGES
from second_opinion.stats.percentages import format_percentage


@dataclass(frozen=True)
class Shift(Check):
    """Trains a classifier to distinguish training samples from test samples of the same class.

    Parameters
    ----------
    min_effect_size : float, default=0.1
        The minimum margin of its balanced accuracy over chance, for a suspected shift.
    large_effect_size : float, default=0.25
        The minimum margin for a found shift.
    z_threshold : float, default=3.1
        The minimum margin in standard errors.
    max_detection_limit : float, default=0.3
        The margin that must be detectable with 80% power, for a clear result.
    max_samples : int, default=2,000
        The maximum number of samples from each set.
    """

    min_effect_size: float = 0.1
    large_effect_size: float = 0.25
    z_threshold: float = 3.1
    max_detection_limit: float = 0.3
    max_samples: int = 2_000

    kind = "split_confound"
    title = "A shift between training and test sets"

    def run(self, case: Case) -> Result:
        """Cross-validate the classifier, with folds grouped by patient."""
        inspection = case.inspection
        if inspection is None or not inspection.has_own_split:
            return self.result(NOT_CHECKED, *NO_SPLIT_MESSAGES)
        rows = self._sample_matched_indices(inspection.index)
        X = case.compute_summary_features(rows)
        if X.empty:
            return self.result(NOT_CHECKED, "The samples have no inputs to compare.", "Supply the data itself.")
        is_test, units = inspection.index["tested"].to_numpy()[rows], encode_units(inspection.index.iloc[rows])
        folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % 3
        predicted, importance = np.empty_like(is_test), np.zeros(X.shape[1])
        trees = ExtraTreesClassifier(25, min_samples_leaf=3, class_weight="balanced", random_state=0)
        for held_out in (folds == fold for fold in np.unique(folds)):
            predicted[held_out] = trees.fit(X[~held_out].to_numpy(), is_test[~held_out]).predict(X[held_out].to_numpy())
            importance += trees.feature_importances_
        comparison = ChanceComparison.from_arrays(is_test, predicted, units)
        evidence = (
            f"A model tells test samples from training samples of the same class with a balanced accuracy of "
            f"{format_percentage(comparison.score)}, where guessing gives 50%."
        )
        if comparison.is_significant(self.z_threshold, self.min_effect_size):
            if case.kind != IMAGES:
                evidence += f" It relies most on the column {X.columns[importance.argmax()]}."
            remedy = (
                "The test set comes from other patients, times or equipment than a random draw would. If that is by "
                "design, say so, and keep it. If not, find out how it was chosen before trusting its score."
            )
            is_large = comparison.score - comparison.chance_level >= self.large_effect_size
            return self.result(FOUND if is_large else SUSPECTED, evidence, remedy)
        min_detectable_score = comparison.compute_min_detectable_score(self.z_threshold, self.min_effect_size)
        if min_detectable_score - comparison.chance_level > self.max_detection_limit:
            return self.result(NOT_CHECKED, f"{evidence} The test set is too small to tell.", "Supply a larger one.")
        evidence += (
            f" A shift that gives {format_percentage(min_detectable_score, 0)} would be seen four times in five."
        )
        return self.result(CLEAR, evidence)

    def _sample_matched_indices(self, index: pd.DataFrame) -> np.ndarray:
        """Draw equal class counts from both sets, so that a difference in prevalence does not count as a shift."""
        rng, labels, is_test = np.random.default_rng(0), pd.factorize(index["label"])[0], index["tested"].to_numpy()
        rows = []
        for label in np.unique(labels):
            indices_by_set = [np.flatnonzero((labels == label) & subset) for subset in (is_test, ~is_test)]
            count = min(*map(len, indices_by_set), self.max_samples // (labels.max() + 1))
            rows += [rng.choice(subset, count, replace=False) for subset in indices_by_set]
        return np.sort(np.concatenate(rows))

"""Significance tests against chance, and the smallest effect that they detect."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from second_opinion.stats import metrics
from second_opinion.stats.intervals import Z
from second_opinion.stats.metrics import Estimate

POWER_Z = 0.84  # the standard normal quantile for a power of 80%


@dataclass(frozen=True)
class ChanceComparison:
    """A balanced accuracy, and its null distribution under one random guess for each patient."""

    score: float
    chance_level: float
    standard_error: float

    @classmethod
    def from_arrays(cls, labels: np.ndarray, predicted: np.ndarray, units: np.ndarray) -> "ChanceComparison":
        """Score integer-coded predictions. `units` is as from `encode_units`."""
        recalls, variances = [], []
        for label in np.unique(labels):
            in_class = labels == label
            recalls.append(np.mean(predicted[in_class] == label))
            unit_weights = np.bincount(units[in_class]) / in_class.sum()
            variances.append((unit_weights**2).sum())
        chance_level = 1 / len(recalls)
        standard_error = chance_level * np.sqrt(chance_level * (1 - chance_level) * sum(variances))
        return cls(float(np.mean(recalls)), chance_level, float(standard_error))

    @classmethod
    def from_predictions(cls, predictions: pd.DataFrame) -> "ChanceComparison":
        """Score a predictions table."""
        labels, classes = pd.factorize(predictions["label"])
        return cls.from_arrays(labels, classes.get_indexer(predictions["predicted"]), encode_units(predictions))

    def is_significant(self, z_threshold: float, min_effect_size: float = 0.0) -> bool:
        """Return whether the score exceeds chance by both `z_threshold` standard errors and `min_effect_size`."""
        return self.score - self.chance_level > max(z_threshold * self.standard_error, min_effect_size)

    def compute_min_detectable_score(self, z_threshold: float, min_effect_size: float) -> float:
        """Return the lowest true score at which `is_significant` has a power of 80%."""
        critical_score = self.chance_level + max(z_threshold * self.standard_error, min_effect_size)
        return critical_score + POWER_Z * self.standard_error


def encode_units(rows: pd.DataFrame) -> np.ndarray:
    """Encode each row's patient, or else its sample, as an integer from 0."""
    return np.asarray(pd.factorize(metrics.get_units(rows))[0])


def is_significant_difference(difference: Estimate, z_threshold: float, min_effect_size: float) -> bool:
    """Return whether a difference exceeds both `z_threshold` standard errors and `min_effect_size`."""
    standard_error = (difference.value - difference.low) / Z  # the interval is asymmetric: use the side nearer to zero
    return difference.value > max(min_effect_size, z_threshold * standard_error)


def score_single_column(
    values: np.ndarray, labels: np.ndarray, folds: np.ndarray, units: np.ndarray
) -> ChanceComparison:
    """Cross-validate a small decision tree on one column, and return its best one-versus-rest score."""
    X, predicted = values[:, None].astype(np.float32), np.full(len(labels), -1)
    weights = 1 / np.bincount(labels)[labels]
    tree = DecisionTreeClassifier(max_leaf_nodes=32, min_impurity_decrease=0.005, random_state=0)
    for fold in np.unique(folds):
        test = folds == fold
        if not test.all():
            predicted[test] = tree.fit(X[~test], labels[~test], weights[~test]).predict(X[test])
    classes = np.unique(labels)
    comparisons = (
        ChanceComparison.from_arrays(labels == label, predicted == label, units)
        for label in classes[len(classes) == 2 :]
    )
    return max(comparisons, key=lambda comparison: comparison.score)


def sample_stratified_indices(count: int, labels: np.ndarray) -> np.ndarray:
    """Draw up to `count` sorted indices, as evenly from the classes as their sizes allow."""
    order = np.random.default_rng(0).permutation(len(labels))
    rank_in_class = pd.Series(order).groupby(labels[order]).cumcount().to_numpy()
    return np.sort(order[rank_in_class.argsort(kind="stable")[:count]])

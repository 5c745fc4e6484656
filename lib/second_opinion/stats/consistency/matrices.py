"""Scores of confusion matrices with any number of classes, and a search for matrices that give a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from second_opinion.stats.consistency.figures import BINARY, EPSILON, MACRO, MICRO, Figure
from second_opinion.stats.consistency.rows import Matrix

Values = TypeVar("Values", float, np.ndarray)

# Second definitions that papers use under the first one's name.
F1_OF_MEANS, ONE_VS_REST_ACCURACY = "f1_of_means", "one_vs_rest_accuracy"
_CANDIDATE_COUNT, _MAX_STEP_COUNT, _MAX_CELL_COUNT = 192, 120, 2_000


@dataclass(frozen=True)
class SearchResult:
    """The outcome of a search for confusion matrices.

    Attributes
    ----------
    matrices : tuple
        Confusion matrices that give the figures.
    complete : bool
        Whether there are no others.
    per_fold : bool
        Whether the matrices are the folds of one cross-validation, and the figures are their means.
    remark : str
        What else was learnt, in a sentence.
    """

    matrices: tuple[Matrix, ...] = ()
    complete: bool = False
    per_fold: bool = False
    remark: str = ""

    @property
    def ruled_out(self) -> bool:
        """Whether it is certain that no matrix gives the figures."""
        return self.complete and not self.matrices


def as_matrices(counts: np.ndarray) -> tuple[Matrix, ...]:
    """Convert an array of shape (n_matrices, n_classes, n_classes) to nested tuples of int."""
    return tuple(tuple(map(tuple, matrix)) for matrix in counts.astype(int).tolist())


def divide_or_zero(numerator: Values, denominator: Values) -> Values:
    """Divide, taking 0/0 as 0, as scikit-learn does."""
    return numerator / (denominator + 1e-300)


def compute_harmonic_mean(precision: Values, sensitivity: Values) -> Values:
    """Compute the F-score of a precision and a sensitivity."""
    return divide_or_zero(2 * precision * sensitivity, precision + sensitivity)


class ConfusionMatrices:
    """A batch of confusion matrices with precomputed marginal counts.

    Parameters
    ----------
    counts : array-like of shape (..., true class, predicted class)
        The positive class is the first.

    Examples
    --------
    >>> float(ConfusionMatrices([[45, 5], [10, 40]]).score("sensitivity", "binary"))
    0.9
    """

    def __init__(self, counts: np.ndarray | Sequence) -> None:
        cells = np.asarray(counts, dtype=float)
        self._true_positives = np.einsum("...ii->...i", cells)
        self._actual_counts, self._predicted_counts = np.einsum("...ij->...i", cells), np.einsum("...ij->...j", cells)
        self._total_count = self._actual_counts.sum(axis=-1, keepdims=True)

    def score(self, metric: str, average: str) -> np.ndarray:
        """Compute `metric` under `average` for each matrix."""
        true_positives, actual, predicted, total = (
            self._true_positives,
            self._actual_counts,
            self._predicted_counts,
            self._total_count,
        )
        if metric == "accuracy":
            return (true_positives / total).sum(axis=-1)
        if metric == ONE_VS_REST_ACCURACY:
            return 1 - 2 * (1 - self.score("accuracy", average)) / true_positives.shape[-1]
        if metric == "balanced_accuracy":
            return self.score("sensitivity", MACRO)
        if metric == F1_OF_MEANS:
            return compute_harmonic_mean(self.score("precision", average), self.score("sensitivity", average))
        if metric == "mcc":
            variance_product = (actual * (total - actual)).sum(axis=-1) * (predicted * (total - predicted)).sum(axis=-1)
            return divide_or_zero((true_positives * total - actual * predicted).sum(axis=-1), np.sqrt(variance_product))
        true_negatives = total - actual - predicted + true_positives
        numerator, denominator = {
            "sensitivity": (true_positives, actual),
            "specificity": (true_negatives, total - actual),
            "precision": (true_positives, predicted),
            "npv": (true_negatives, total - predicted),
            "f1": (2 * true_positives, actual + predicted),
        }[metric]
        if average == MICRO:
            return divide_or_zero(numerator.sum(axis=-1), denominator.sum(axis=-1))
        per_class = divide_or_zero(numerator, denominator)
        if average == BINARY:
            return per_class[..., 0]
        if average == MACRO:
            return per_class.mean(axis=-1)
        return (per_class * actual / total).sum(axis=-1)


def matches_figures(folds: np.ndarray | Sequence, figures: Sequence[Figure]) -> bool:
    """Return whether the mean scores of the matrices in `folds` lie in the ranges of `figures`."""
    confusion = ConfusionMatrices(folds)
    return all(f.low - EPSILON <= confusion.score(f.metric, f.average).mean() <= f.high + EPSILON for f in figures)


def find_example(figures: Sequence[Figure], sizes: np.ndarray, fixed_sizes: bool = True) -> tuple[Matrix, ...]:
    """Search by seeded local moves for matrices whose mean scores match `figures`.

    The search is short and seeded. Finding nothing proves nothing.

    Parameters
    ----------
    figures : sequence of Figure
    sizes : ndarray of shape (folds, classes)
        The size of each class in each fold.
    fixed_sizes : bool, default True
        If False, only each fold's total is kept.

    Returns
    -------
    tuple
        A matrix per fold, or ().
    """
    fold_count, class_count = sizes.shape
    if fold_count * class_count**2 > _MAX_CELL_COUNT:
        return ()
    generator, candidate_indices = np.random.default_rng(0), np.arange(_CANDIDATE_COUNT)
    error_rate = np.clip(1 - np.mean([figure.value for figure in figures]), 0, 1) / (class_count - 1)
    current = np.floor(sizes * error_rate).astype(int)[..., None] * (1 - np.eye(class_count, dtype=int))
    current += (sizes - current.sum(axis=-1))[..., None] * np.eye(class_count, dtype=int)
    for _ in range(_MAX_STEP_COUNT):
        candidates = np.repeat(current[None], _CANDIDATE_COUNT, axis=0)
        amounts = (max(2, sizes.max() / 4) ** generator.random(_CANDIDATE_COUNT) ** 2).astype(int)
        for move_probability in (1.0, 0.8, 0.5, 0.3):  # several moves at once can change one score and keep another
            fold = generator.integers(fold_count, size=_CANDIDATE_COUNT)
            row, other_row, source, target = generator.integers(class_count, size=(4, _CANDIDATE_COUNT))
            if fixed_sizes:
                other_row = row
            moved_counts = np.minimum(amounts, candidates[candidate_indices, fold, row, source])
            moved_counts[generator.random(_CANDIDATE_COUNT) > move_probability] = 0
            candidates[candidate_indices, fold, row, source] -= moved_counts
            candidates[candidate_indices, fold, other_row, target] += moved_counts
        distance = _measure_distance(candidates, figures)
        current = candidates[distance.argmin()]
        if distance.min() == 0:
            return as_matrices(current)
    return ()


def _measure_distance(candidates: np.ndarray, figures: Sequence[Figure]) -> np.ndarray:
    confusion = ConfusionMatrices(candidates)
    distance = np.where(candidates.sum(axis=-1).all(axis=(-2, -1)), 0.0, np.inf)  # no class may be empty
    for figure in figures:
        mean = confusion.score(figure.metric, figure.average).mean(axis=-1)
        distance += (mean - mean.clip(figure.low - EPSILON, figure.high + EPSILON)) ** 2
    return distance

"""The definition of each score: its value, its linearization over units, and so its interval."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from second_opinion.readers.labels import infer_positive_class
from second_opinion.stats import intervals
from second_opinion.stats.intervals import Interval, Linearization


def compute_scores_from_counts(
    confusion: np.ndarray, classes: list[str], positive: str | None = None
) -> dict[str, np.ndarray]:
    """Compute every score that follows from a confusion matrix.

    Parameters
    ----------
    confusion : ndarray of shape (..., n_classes, n_classes)
        True classes down the side, and predicted ones across.
    classes : list of str
        Their names.
    positive : str, optional
        The positive class. By default it goes by the names.

    Returns
    -------
    dict of str to ndarray
        Each score, for each matrix.
    """
    sample_count = confusion.sum(axis=(-2, -1))[..., None]
    tp, actual, predicted = np.diagonal(confusion, axis1=-2, axis2=-1), confusion.sum(axis=-1), confusion.sum(axis=-2)
    tn = sample_count - actual - predicted + tp
    with np.errstate(all="ignore"):
        per_class = {
            "precision": np.nan_to_num(tp / predicted),
            "sensitivity": tp / actual,
            "specificity": tn / (sample_count - actual),
            "f1": 2 * tp / (actual + predicted),
        }
        denominator = np.sqrt(
            (sample_count**2 - (predicted**2).sum(-1, keepdims=True))
            * (sample_count**2 - (actual**2).sum(-1, keepdims=True))
        )
        mcc = np.nan_to_num((tp * sample_count - actual * predicted).sum(-1) / denominator[..., 0])
    scores = {"accuracy": tp.sum(-1) / sample_count[..., 0], "mcc": mcc}
    for name, values in per_class.items():
        columns = [*(values[..., i] for i in range(len(classes))), values.mean(axis=-1)]
        scores |= dict(zip(list_score_names(name, classes, positive), columns, strict=True))
    if len(classes) > 2:
        scores |= {f"accuracy[{label}]": ((tp + tn) / sample_count)[..., i] for i, label in enumerate(classes)}
    return scores


def list_score_names(family: str, classes: list[str], positive: str | None) -> list[str]:
    """List the names of a per-class score: one for each class, then that of their mean."""
    positive = infer_positive_class(classes) if positive is None else str(positive)
    if positive is not None and positive not in classes:
        raise ValueError(f"The positive class must be one of {', '.join(classes)}, not {positive!r}.")
    return [*(family if label == positive else f"{family}[{label}]" for label in classes), f"macro_{family}"]


@dataclass(frozen=True)
class EncodedPredictions:
    """Predictions as integer codes.

    Attributes
    ----------
    truth, predicted : ndarray of shape (n_rows,)
        Class indices.
    column : ndarray of shape (n_rows,)
        The index of each row's unit. Units with identical counts may share an index.
    multiplicity : ndarray of shape (n_columns,)
        The number of units that share each index.
    class_count : int
    repeat_count : float
        The mean number of rows for each sample.
    """

    truth: np.ndarray
    predicted: np.ndarray
    column: np.ndarray
    multiplicity: np.ndarray
    class_count: int
    repeat_count: float

    @cached_property
    def counts(self) -> np.ndarray:
        """Each unit's true positives, actual positives and predicted positives: (3, n_classes, n_columns)."""
        shape = (self.class_count, len(self.multiplicity))
        actual, predicted = (codes * shape[1] + self.column for codes in (self.truth, self.predicted))
        cells = (actual[self.truth == self.predicted], actual, predicted)
        counts = np.empty((len(cells), *shape))
        for cell, out in zip(cells, counts, strict=True):
            np.divide(np.bincount(cell, minlength=out.size).reshape(shape), self.multiplicity, out=out)
        return counts

    def sum_by_unit(self, values: np.ndarray) -> np.ndarray:
        """Sum a value of each row within each unit."""
        return np.bincount(self.column, values, len(self.multiplicity)) / self.multiplicity


def merge_identical_units(tables: list[EncodedPredictions]) -> list[EncodedPredictions]:
    """Give one column to units whose confusion matrices are equal in every table, to bound time and memory.

    Equal matrices are found by a 64-bit hash. The result serves for every score but the AUC.
    """
    generator, hashes = np.random.default_rng(0), np.zeros(len(tables[0].multiplicity), np.uint64)
    for rows in tables:
        cell_hashes = generator.integers(2**64, size=(rows.class_count, rows.class_count), dtype=np.uint64)
        np.add.at(hashes, rows.column, cell_hashes[rows.truth, rows.predicted])
    columns = pd.factorize(hashes)[0]
    multiplicity = np.bincount(columns).astype(float)
    return [replace(rows, column=columns[rows.column], multiplicity=multiplicity) for rows in tables]


def estimate_accuracy(rows: EncodedPredictions) -> Interval:
    """Estimate the share of correct predictions."""
    correct, total, _ = rows.counts.sum(axis=1, keepdims=True)
    ratios = intervals.linearize_ratios(correct, total, rows.multiplicity, rows.repeat_count)
    return intervals.compute_intervals(ratios)[0]


def estimate_per_class(rows: EncodedPredictions, family: str) -> list[Interval]:
    """Estimate "precision", "sensitivity", "specificity", "f1" or "accuracy" for each class, then their mean."""
    tp, actual, predicted = rows.counts
    if family in ("precision", "sensitivity"):
        numerators, denominators = tp, predicted if family == "precision" else actual
    elif family == "f1":  # the Jaccard index, a proportion of which F1 is a monotonic function
        numerators, denominators = tp, actual + predicted - tp
    else:
        negatives = actual.sum(axis=0) - actual
        tn = negatives - predicted + tp
        numerators, denominators = (tn, negatives) if family == "specificity" else (tp + tn, negatives + actual)
    ratios = intervals.linearize_ratios(numerators, denominators, rows.multiplicity, rows.repeat_count)
    if family == "precision":
        ratios = replace(ratios, value=np.nan_to_num(ratios.value))
    per_class = intervals.compute_intervals(ratios)
    if family == "f1":
        with np.errstate(invalid="ignore"):
            f1 = 2 * (tp @ rows.multiplicity) / (actual @ rows.multiplicity + predicted @ rows.multiplicity)
        ratios = replace(ratios, value=f1, influence=ratios.influence * (2 / (1 + ratios.value[:, None]) ** 2))
        per_class = [
            replace(
                jaccard,
                value=float(value),
                low=2 * jaccard.low / (1 + jaccard.low),
                high=2 * jaccard.high / (1 + jaccard.high),
                influence=row,
            )
            for jaccard, value, row in zip(per_class, f1, ratios.influence, strict=True)
        ]
    return [*per_class, intervals.compute_mean_interval(ratios, per_class)]


def estimate_mcc(rows: EncodedPredictions) -> Interval:
    """Estimate Matthews' correlation, by the delta method on (1 + MCC) / 2. It is 0 if either side has one class."""
    tp, actual, predicted = rows.counts @ rows.multiplicity
    sample_count = actual.sum()
    actual_variance, predicted_variance = sample_count**2 - actual @ actual, sample_count**2 - predicted @ predicted
    mcc, gradient = 0.0, np.zeros(len(rows.truth))
    if denominator := np.sqrt(predicted_variance * actual_variance):
        mcc = float(np.clip((tp * sample_count - actual * predicted).sum() / denominator, -1, 1))
        by_truth = -predicted / denominator - mcc * (sample_count - actual) / actual_variance
        by_prediction = -actual / denominator - mcc * (sample_count - predicted) / predicted_variance
        is_correct = rows.truth == rows.predicted
        gradient = (
            (sample_count * is_correct + tp.sum()) / denominator + by_truth[rows.truth] + by_prediction[rows.predicted]
        ) / 2
    weight = rows.sum_by_unit(1 / (np.count_nonzero(actual) * actual[rows.truth]))
    min_variance = np.array([gradient @ gradient * rows.repeat_count])
    influence = rows.sum_by_unit(gradient)
    rescaled = Linearization(np.array([(1 + mcc) / 2]), influence[None], weight[None], min_variance, rows.multiplicity)
    interval = intervals.compute_intervals(rescaled)[0]
    return replace(interval, value=mcc, low=2 * interval.low - 1, high=2 * interval.high - 1, influence=2 * influence)


def estimate_auc(rows: EncodedPredictions, class_scores: list[np.ndarray]) -> list[Interval]:
    """Estimate each class's AUC against the rest, then their mean. The variance is DeLong's, summed within units."""
    shape = (rows.class_count, len(rows.multiplicity))
    value, min_variance = np.full(shape[0], np.nan), np.zeros(shape[0])
    influence, weight = np.zeros(shape), np.zeros(shape)
    for index, scores in enumerate(class_scores):
        is_positive = rows.truth == index
        positive_count, negative_count = is_positive.sum(), (~is_positive).sum()
        if not positive_count or not negative_count:
            continue
        levels, rank = np.unique(scores, return_inverse=True)
        positives, negatives = (np.bincount(rank, side, len(levels)) for side in (is_positive, ~is_positive))
        negatives_below = negatives.cumsum() - negatives / 2
        positives_above = positive_count - positives.cumsum() + positives / 2
        value[index] = positives @ negatives_below / (positive_count * negative_count)
        share = np.where(is_positive, 1 / positive_count, 1 / negative_count)
        placement = np.where(
            is_positive, negatives_below[rank] / negative_count, positives_above[rank] / positive_count
        )
        residual = (placement - value[index]) * share
        influence[index], min_variance[index] = rows.sum_by_unit(residual), residual @ residual * rows.repeat_count
        # An AUC's variance is at most that of a proportion among the side that has fewer units.
        side_weights = [rows.sum_by_unit(share * side) for side in (is_positive, ~is_positive)]
        weight[index] = max(side_weights, key=lambda side_weight: side_weight @ side_weight)
    areas = Linearization(value, influence, weight, min_variance, rows.multiplicity)
    per_class = intervals.compute_intervals(areas)
    return [*per_class, intervals.compute_mean_interval(areas, per_class)]

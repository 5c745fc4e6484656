"""Bounds that hold for a mean over any folds or runs, however their class shares differ.

Each bound holds for every confusion matrix and is convex in the scores, so it holds for a mean of them too. That
includes a fold that lacks a class, or never predicts one: an undefined score counts as 0, and a macro average or a
balanced accuracy may leave the class out, as scikit-learn's do. A row is ruled out when applying the bounds to the
ranges of its figures leaves some score with an empty range.
"""

import itertools
import math
from dataclasses import replace
from functools import cache

from second_opinion.stats.consistency.figures import ANY, BINARY, MACRO, MICRO, WEIGHTED, Figure
from second_opinion.stats.consistency.matrices import F1_OF_MEANS, ONE_VS_REST_ACCURACY, compute_harmonic_mean
from second_opinion.stats.consistency.rows import Row
from second_opinion.stats.consistency.two_class import ACCURACY, Quantity, Ranges

LinearBound = tuple[dict[Quantity, float], float]  # coefficients, and the least value of their weighted sum

FOLD_SIZE_RATIO = 2  # how far a fold's size may be from the average, either way
_RATES = ("sensitivity", "specificity", "precision", "npv")
_SENSITIVITY, _SPECIFICITY, _PRECISION, _NPV = _BINARY_RATES = tuple((metric, BINARY) for metric in _RATES)
_BALANCED, _MCC = ("balanced_accuracy", ""), ("mcc", "")
_TOLERANCE, _MAX_PASSES = 1e-9, 8


def choose_averages(row: Row) -> Row | None:
    """Return the row with an average for each `ANY` figure such that no bound is broken, or None if there is none."""
    ranges = _get_initial_ranges(row)
    bounds = [*list_linear_bounds(row.classes or 2), *_list_size_bounds(row)]
    averages = (MACRO, WEIGHTED, MICRO) if row.is_multiclass else (BINARY, MACRO, WEIGHTED, MICRO)

    def search_averages(figures: tuple[Figure, ...], ranges: Ranges) -> tuple[Figure, ...] | None:
        ranges = dict(ranges)
        for figure in figures:
            if figure.average != ANY:
                _intersect_range(ranges, get_quantity(figure), figure.low, figure.high)
        if not _propagate_bounds(ranges, bounds, is_binary=not row.is_multiclass):
            return None
        candidates = {
            index: [
                candidate
                for average in averages
                if _is_within_range(ranges, candidate := figure._replace(average=average))
            ]
            for index, figure in enumerate(figures)
            if figure.average == ANY
        }
        if not candidates:
            return figures
        index = min(candidates, key=lambda index: len(candidates[index]))
        results = (
            search_averages((*figures[:index], candidate, *figures[index + 1 :]), ranges)
            for candidate in candidates[index]
        )
        return next(filter(None, results), None)

    figures = search_averages(row.figures, ranges)
    return None if figures is None else replace(row, figures=figures)


def admits_medians(row: Row) -> bool:
    """Tell whether the figures may be medians, which come from different folds and so obey only bounds on pairs."""
    pairs = itertools.combinations(row.figures, 2)
    return all(choose_averages(Row(pair, classes=row.classes)) for pair in pairs)


def get_quantity(figure: Figure) -> Quantity:
    """Return a figure's key in the bounds. An F-score's hold for both of its definitions."""
    metric = "f1" if figure.metric == F1_OF_MEANS else figure.metric
    if metric == "accuracy" or (figure.average == MICRO and metric not in ("specificity", "npv")):
        return ACCURACY
    return metric, figure.average


@cache
def list_linear_bounds(class_count: int) -> tuple[LinearBound, ...]:
    """List the linear bounds for folds with up to `class_count` classes."""
    one_vs_rest = (ONE_VS_REST_ACCURACY, "")
    bounds = [
        _bound_loss(("precision", WEIGHTED), 2, ACCURACY),
        _bound_loss(("f1", WEIGHTED), 2, ACCURACY),
        _bound_loss(ACCURACY, class_count, ("f1", MACRO)),
        _bound_loss(_BALANCED, 1, ("sensitivity", MACRO)),
        _bound_loss(ACCURACY, class_count, _BALANCED),
        _bound_score(ACCURACY, class_count, _BALANCED),
        _bound_loss(one_vs_rest, 1, ACCURACY),
        _bound_loss(ACCURACY, class_count / 2, one_vs_rest),
    ]
    for average in (BINARY, MACRO, WEIGHTED):
        bounds.append(_bound_loss(("f1", average), 1, ("precision", average), ("sensitivity", average)))
    for metric in _RATES:
        bounds.append(_bound_loss(ACCURACY, class_count, (metric, MACRO)))
        bounds.append(_bound_loss((metric, WEIGHTED), class_count, (metric, MACRO)))
        bounds.append(_bound_score((metric, WEIGHTED), class_count, (metric, MACRO)))
    for metric in ("specificity", "npv"):
        bounds += [_bound_loss((metric, MICRO), 1, ACCURACY), _bound_loss(ACCURACY, class_count - 1, (metric, MICRO))]
    return tuple(bounds + _list_two_class_bounds() if class_count == 2 else bounds)


def _list_two_class_bounds() -> list[LinearBound]:
    bounds = [_bound_loss(_MCC, 1, *_BINARY_RATES), _bound_score(_BALANCED, 1, _SENSITIVITY, _SPECIFICITY)]
    bounds += [_bound_score(_MCC, 1, other) for other in (ACCURACY, *((metric, MACRO) for metric in _RATES))]
    bounds.append(_bound_loss(ACCURACY, 2, ("f1", BINARY)))
    # The share of false negatives is at most 1 - sensitivity and 1 - NPV, and likewise for false positives.
    for pair in itertools.product((_SENSITIVITY, _NPV), (_SPECIFICITY, _PRECISION)):
        bounds.append(_bound_loss(ACCURACY, 1, *pair))
    for pair in ((_SENSITIVITY, _SPECIFICITY), (_PRECISION, _NPV)):
        for metric, _ in pair:
            bounds += [_bound_loss((metric, MACRO), 0.5, *pair), _bound_score((metric, MACRO), 1, *pair)]
            bounds += [_bound_loss((metric, WEIGHTED), 1, *pair), _bound_score((metric, WEIGHTED), 1, *pair)]
    for sign in (1, -1):  # accuracy + weighted specificity = sensitivity + specificity
        bounds.append(({ACCURACY: sign, ("specificity", WEIGHTED): sign, _SENSITIVITY: -sign, _SPECIFICITY: -sign}, 0))
    return bounds


def _bound_score(target: Quantity, factor: float, *terms: Quantity) -> LinearBound:
    """Express `target <= factor * sum(terms)`."""
    return {target: -1.0} | dict.fromkeys(terms, factor), 0


def _bound_loss(target: Quantity, factor: float, *terms: Quantity) -> LinearBound:
    """Express `1 - target <= factor * sum(1 - term for term in terms)`."""
    return {target: 1.0} | dict.fromkeys(terms, -factor), 1 - factor * len(terms)


def _list_size_bounds(row: Row) -> list[LinearBound]:
    """Each rate is at least its class's share of a fold, less the error rate."""
    if len(row.sizes) != 2:
        return []
    total = sum(row.sizes)
    sampling_margin = 1 / math.sqrt(total)  # the sizes may be those of one small fold
    min_share = min(row.sizes) / total / FOLD_SIZE_RATIO - sampling_margin
    return [({rate: 1, ACCURACY: -1}, min_share - 1) for rate in _BINARY_RATES]


def _get_initial_ranges(row: Row) -> Ranges:
    """A printed matrix may be the sum of the folds. If the row states folds, it may be just one of them."""
    ranges = {_MCC: (-1.0, 1.0)}
    if row.matrix and not row.is_mean:
        correct_count = sum(counts[index] for index, counts in enumerate(row.matrix))
        error_rate = 1 - correct_count / sum(map(sum, row.matrix))
        _intersect_range(ranges, ACCURACY, 1 - error_rate * FOLD_SIZE_RATIO, 1 - error_rate / FOLD_SIZE_RATIO)
    return ranges


def _get_range(ranges: Ranges, quantity: Quantity) -> tuple[float, float]:
    return ranges.get(quantity, (0.0, 1.0))


def _intersect_range(ranges: Ranges, quantity: Quantity, low: float = -1.0, high: float = 1.0) -> None:
    old_low, old_high = _get_range(ranges, quantity)
    if low - _TOLERANCE > old_low or high + _TOLERANCE < old_high:
        ranges[quantity] = max(old_low, low - _TOLERANCE), min(old_high, high + _TOLERANCE)


def _is_within_range(ranges: Ranges, figure: Figure) -> bool:
    low, high = _get_range(ranges, get_quantity(figure))
    return figure.low - _TOLERANCE <= high and low <= figure.high + _TOLERANCE


def _propagate_bounds(ranges: Ranges, bounds: list[LinearBound], is_binary: bool) -> bool:
    """Narrow `ranges` in place by every bound, and return False if one becomes empty."""
    for _ in range(_MAX_PASSES):
        previous = dict(ranges)
        for coefficients, min_sum in bounds:
            ends = [_get_range(ranges, quantity)[weight > 0] for quantity, weight in coefficients.items()]
            slack = sum(weight * end for weight, end in zip(coefficients.values(), ends, strict=True)) - min_sum
            if slack < -_TOLERANCE:
                return False
            for (quantity, weight), end in zip(coefficients.items(), ends, strict=True):
                limit = end - slack / weight
                _intersect_range(ranges, quantity, *((limit, 1.0) if weight > 0 else (-1.0, limit)))
        highs = {quantity: max(high, 0.0) for quantity, (_, high) in ranges.items()}
        for average in (BINARY, MACRO, WEIGHTED):
            terms = (highs.get((metric, average), 1.0) for metric in ("precision", "sensitivity"))
            _intersect_range(ranges, ("f1", average), high=compute_harmonic_mean(*terms))
        if is_binary:  # MCC is at most the square root of the product of the four rates
            first, second, *_ = sorted(highs.get(rate, 1.0) for rate in _BINARY_RATES)
            _intersect_range(ranges, _MCC, high=math.sqrt(first * second))
        if any(low > high for low, high in ranges.values()):
            return False
        if ranges == previous:
            break
    return True

"""Find the two-class confusion matrices that give some figures, or prove that there are none.

A test is a point with three coordinates: prevalence, sensitivity and specificity. Each score can be bounded on
a box of such points, so boxes that miss a figure are dropped and the others are split. When few enough tests of
the stated size are left in them, each is tried. With no size, running out of boxes is the proof.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from second_opinion.stats.consistency.figures import ANY, BINARY, EPSILON, MACRO, MICRO, WEIGHTED, Figure
from second_opinion.stats.consistency.matrices import (
    F1_OF_MEANS,
    SearchResult,
    Values,
    as_matrices,
    compute_harmonic_mean,
    divide_or_zero,
)

Quantity = tuple[str, str]  # a metric and its average
Ranges = dict[Quantity, tuple[float, float]]

ACCURACY, BALANCED = ("sensitivity", WEIGHTED), ("sensitivity", MACRO)
SENSITIVITY, SPECIFICITY = ("sensitivity", BINARY), ("specificity", BINARY)
_EQUIVALENT_QUANTITIES = {("specificity", MACRO): BALANCED, ("npv", MACRO): ("precision", MACRO)}
_ANY_PREVALENCE = (1e-10, 1 - 1e-10)
_EXAMPLE_TOTALS = np.geomspace(20, 1e9, 60).round()
_MAX_LISTED_MATRICES = 20  # more matrices than this are of no use to a reader
_ENUMERATION_THRESHOLD, _MAX_TEST_COUNT, _MAX_BOX_COUNT, _MAX_SPLIT_COUNT = 3_000, 2_000_000, 60_000, 45


def merge_ranges(figures: Sequence[Figure]) -> Ranges:
    """Merge the figures that are one quantity when there are two classes, such as accuracy and weighted recall."""
    ranges: Ranges = {}
    for figure in figures:
        quantity = (figure.metric, figure.average)
        if figure.metric == "accuracy" or figure.average == MICRO:
            quantity = ACCURACY
        elif figure.metric == "balanced_accuracy":
            quantity = BALANCED
        quantity = _EQUIVALENT_QUANTITIES.get(quantity, quantity)
        low, high = ranges.get(quantity, (-1.0 if figure.metric == "mcc" else 0.0, 1.0))
        ranges[quantity] = max(low, figure.low - EPSILON), min(high, figure.high + EPSILON)
    return ranges


def search_matrices(figures: Sequence[Figure], total: int | None = None, positives: int | None = None) -> SearchResult:
    """Search all two-class tests of `total` samples, or of any size if it is None."""
    ranges = merge_ranges(figures)
    if any(low > high for low, high in ranges.values()):
        return SearchResult(complete=True)
    prevalence = _ANY_PREVALENCE
    if total and positives:
        if result := _enumerate_scalar_counts(ranges, positives, total - positives):
            return result
        prevalence = positives / total, positives / total
    corners, width = _make_initial_box(ranges, prevalence)
    examples = np.empty((0, 4))
    for _ in range(_MAX_SPLIT_COUNT):
        has_too_many_boxes = len(corners) > _MAX_BOX_COUNT
        if total:
            test_counts = _count_tests(corners, width, total)
            if test_counts <= max(_ENUMERATION_THRESHOLD, 8 * len(corners)) or (
                has_too_many_boxes and test_counts <= _MAX_TEST_COUNT
            ):
                matches = _enumerate_boxes(ranges, corners, width, np.full(len(corners), total))
                return _make_result(matches, complete=True)
        if has_too_many_boxes:
            break
        corners, width = _split_boxes(ranges, corners, width)
        if not len(corners):
            return SearchResult(complete=True)
        examples = _test_box_centres(ranges, corners + width / 2, total)
        if len(examples) >= (_MAX_LISTED_MATRICES if total else 1):
            break
    return _make_result(examples, complete=False)


def find_smallest_tests(
    figures: Sequence[Figure], totals: range, prevalence: tuple[float, float] | None = None
) -> SearchResult:
    """Find the smallest tests in `totals` that match `figures`."""
    ranges = merge_ranges(figures)
    if any(low > high for low, high in ranges.values()):
        return SearchResult(complete=True)
    corners, width = _make_initial_box(ranges, prevalence or _ANY_PREVALENCE)
    for _ in range(3):
        if 0 < len(corners) < 100:
            corners, width = _split_boxes(ranges, corners, width)
    if not len(corners):
        return SearchResult(complete=True)
    corner = corners.min(axis=0, keepdims=True)
    width = corners.max(axis=0) + width - corner[0]
    budget, block = _MAX_TEST_COUNT / 4, 64
    while totals and budget > 0:
        per_total = _count_tests(corner, width, totals[:block][-1])
        block = int(min(block, budget // per_total))
        if not block:
            break
        block_totals, totals = np.array(totals[:block]), totals[block:]
        matches = _enumerate_boxes(ranges, corner.repeat(len(block_totals), axis=0), width, block_totals)
        if len(matches):
            return _make_result(matches, complete=False)
        budget, block = budget - per_total * len(block_totals), 2 * block
    return SearchResult()


@cache
def _list_options(quantity: Quantity) -> tuple[Quantity, ...]:
    """List what a quantity may stand for. scikit-learn's micro precision and F-score are the accuracy."""
    metric, average = quantity
    if average != ANY:
        return (quantity,)
    options = (metric, BINARY), (metric, MACRO), (metric, WEIGHTED)
    return (*options, ACCURACY) if metric in ("precision", "f1") else options


def _enumerate_scalar_counts(ranges: Ranges, positives: int, negatives: int) -> SearchResult | None:
    """Test the matrices that sensitivity and specificity allow, without arrays. None if they are many."""
    counts = []
    for quantity, size in ((SENSITIVITY, positives), (SPECIFICITY, negatives)):
        low, high = ranges.get(quantity, (0, 1))
        counts.append(range(math.ceil(low * size), math.floor(high * size) + 1))
    if len(counts[0]) * len(counts[1]) > _MAX_LISTED_MATRICES:
        return None
    shares, matches = [positives / (positives + negatives)] * 2, []
    for tp, tn in itertools.product(*counts):
        rates = tp / positives, tn / negatives
        if all(
            any(low <= _compute_score(option, *rates, shares, max) <= high for option in _list_options(quantity))
            for quantity, (low, high) in ranges.items()
        ):
            matches.append(((tp, positives - tp), (negatives - tn, tn)))
    return SearchResult(tuple(matches), complete=True)


def _make_result(cells: np.ndarray, complete: bool) -> SearchResult:
    if len(cells) > 1:
        cells = cells[np.lexsort((*cells.T[::-1], cells.sum(axis=1)))]
        cells = cells[np.append(True, (cells[1:] != cells[:-1]).any(axis=1))]
    return SearchResult(
        as_matrices(cells[:_MAX_LISTED_MATRICES].reshape(-1, 2, 2)), complete and len(cells) <= _MAX_LISTED_MATRICES
    )


def _make_initial_box(ranges: Ranges, prevalence: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.array([prevalence, ranges.get(SENSITIVITY, (0, 1)), ranges.get(SPECIFICITY, (0, 1))]).T
    return low[None], high - low


def _compute_score(
    quantity: Quantity, sensitivity: Values, specificity: Values, shares: Sequence[Values], select_bound: Callable
) -> Values:
    """Compute a score at a point, or one of its bounds on a box.

    Every score rises with sensitivity and specificity. Precision is taken at the first of the two prevalences in
    `shares`, and NPV at the second. `select_bound` chooses between them for a weighted average.
    """
    metric, average = quantity
    if metric == F1_OF_MEANS:
        parts = [
            _compute_score((component, average), sensitivity, specificity, shares, select_bound)
            for component in ("precision", "sensitivity")
        ]
        return compute_harmonic_mean(*parts)
    if metric == "sensitivity":
        positive, negative = sensitivity, specificity
    elif metric == "specificity":
        positive, negative = specificity, sensitivity
    else:
        true_positive_rate, true_negative_rate = shares[0] * sensitivity, (1 - shares[1]) * specificity
        positive = divide_or_zero(true_positive_rate, true_positive_rate + (1 - shares[0]) * (1 - specificity))
        negative = divide_or_zero(true_negative_rate, true_negative_rate + shares[1] * (1 - sensitivity))
        if metric == "mcc":  # the geometric mean of informedness and markedness
            informedness = sensitivity + specificity - 1
            return np.sign(informedness) * np.sqrt(np.maximum(informedness * (positive + negative - 1), 0))
        if metric == "npv":
            positive, negative = negative, positive
        elif metric == "f1":
            positive, negative = (
                compute_harmonic_mean(positive, sensitivity),
                compute_harmonic_mean(negative, specificity),
            )
    if average == BINARY:
        return positive
    if average == MACRO:
        return (positive + negative) / 2
    return negative + select_bound(shares[0] * (positive - negative), shares[1] * (positive - negative))


def _split_boxes(ranges: Ranges, corners: np.ndarray, width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Subdivide each box along its longest sides, and keep the parts that may match every figure."""
    is_long_side = width >= width.max() / 2
    parts = np.where(is_long_side, max(2, int((256 / len(corners)) ** (1 / is_long_side.sum()))), 1)
    width = width / parts
    steps = np.array(list(itertools.product(*map(range, parts)))) * width
    corners = (corners[:, None] + steps).reshape(-1, 3)
    for quantity, (low, high) in ranges.items():
        minimum, maximum = corners.T, np.minimum(corners + width, 1).T
        is_retained = np.zeros(len(corners), dtype=bool)
        for option in _list_options(quantity):
            lowest = _compute_score(option, minimum[1], minimum[2], (minimum[0], maximum[0]), np.minimum)
            highest = _compute_score(option, maximum[1], maximum[2], (maximum[0], minimum[0]), np.maximum)
            is_retained |= (lowest <= high + EPSILON) & (highest >= low - EPSILON)
        corners = corners[is_retained]
        if not len(corners):
            break
    return corners, width


def _count_tests(corners: np.ndarray, width: np.ndarray, total: int) -> float:
    """Estimate how many tests of `total` samples lie in the boxes."""
    positives, negatives = (corners[:, 0] + width[0]) * total, (1 - corners[:, 0]) * total
    return float((width[0] * total + 1) * ((width[1] * positives + 1) * (width[2] * negatives + 1)).sum())


def _expand_integer_ranges(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every integer in each range, and the index of its range."""
    first = np.ceil(low - 1e-6)
    counts = np.maximum(np.floor(high + 1e-6) - first + 1, 0).astype(int)
    source = np.arange(len(first)).repeat(counts)
    return (first - counts.cumsum() + counts)[source] + np.arange(len(source)), source


def _enumerate_boxes(ranges: Ranges, corners: np.ndarray, width: np.ndarray, totals: np.ndarray) -> np.ndarray:
    low, high = corners.T, (corners + width).T
    positives, box = _expand_integer_ranges(np.maximum(low[0] * totals, 1), np.minimum(high[0] * totals, totals - 1))
    tp, source = _expand_integer_ranges(low[1][box] * positives, high[1][box] * positives)
    positives, box = positives[source], box[source]
    total = totals[box]
    negatives = total - positives
    minimum, maximum = ranges.get(ACCURACY, (0, 1))
    tn, source = _expand_integer_ranges(
        np.maximum(low[2][box] * negatives, minimum * total - tp),
        np.minimum(high[2][box] * negatives, maximum * total - tp),
    )
    return _filter_matching_tests(ranges, np.array([tp[source], tn, positives[source], negatives[source]]))


def _test_box_centres(ranges: Ranges, centres: np.ndarray, total: int | None) -> np.ndarray:
    """Evaluate the test that is nearest to each box's centre."""
    if total:
        totals = np.full(len(centres), total)
    else:
        centres = centres[:: len(centres) // 32 + 1]
        totals, centres = np.tile(_EXAMPLE_TOTALS, len(centres)), centres.repeat(len(_EXAMPLE_TOTALS), axis=0)
    positives = np.clip((centres[:, 0] * totals).round(), 1, totals - 1)
    negatives = totals - positives
    tp, tn = (centres[:, 1] * positives).round(), (centres[:, 2] * negatives).round()
    return _filter_matching_tests(ranges, np.array([tp, tn, positives, negatives]))


def _filter_matching_tests(ranges: Ranges, test_counts: np.ndarray) -> np.ndarray:
    """Filter columns of (tp, tn, positives, negatives), and return rows of (tp, fn, fp, tn)."""
    for quantity, (low, high) in ranges.items():
        if not test_counts.size:
            break
        tp, tn, positives, negatives = test_counts
        share = positives / (positives + negatives)
        is_retained = np.zeros(len(tp), dtype=bool)
        for option in _list_options(quantity):
            value = _compute_score(option, tp / positives, tn / negatives, (share, share), np.maximum)
            is_retained |= (low <= value) & (value <= high)
        test_counts = test_counts[:, is_retained]
    tp, tn, positives, negatives = test_counts
    return np.array([tp, positives - tp, negatives - tn, tn]).T

"""Rules that the scores of a test obey, and their means over runs on the same class sizes.

Each rule returns a sentence if the figures break it, and "" if they do not.
"""

import math

from second_opinion.stats.consistency import two_class
from second_opinion.stats.consistency.figures import BINARY, EPSILON, MACRO, MICRO, WEIGHTED
from second_opinion.stats.consistency.matrices import F1_OF_MEANS, ONE_VS_REST_ACCURACY, compute_harmonic_mean
from second_opinion.stats.consistency.rows import Row
from second_opinion.stats.percentages import format_percentage


def check_f_score(row: Row, averaged: bool) -> str:
    """Check that an F-score is the harmonic mean of precision and sensitivity."""
    for f_score in (figure for figure in row.figures if figure.metric in ("f1", F1_OF_MEANS)):
        average = f_score.average
        parts = [row.find(metric, average) for metric in ("precision", "sensitivity")]
        lows = [max(part.low, 0) if part else 0 for part in parts]
        highs = [min(part.high, 1) if part else 1 for part in parts]
        minimum, maximum = compute_harmonic_mean(*lows), compute_harmonic_mean(*highs)
        if averaged or (average in (MACRO, WEIGHTED) and f_score.metric == "f1"):
            minimum = sum(lows) - 1
        premise = "An F-score rests on the harmonic mean of precision and sensitivity, so here it is"
        if f_score.low > maximum + EPSILON:
            return f"{premise} at most {format_percentage(maximum, 2)}."
        if f_score.high < minimum - EPSILON:
            return f"{premise} at least {format_percentage(minimum, 2)}."
    return ""


def check_accuracy(row: Row) -> str:
    """Check that a two-class accuracy is the size-weighted mean of sensitivity and specificity."""
    ranges = two_class.merge_ranges(row.figures)
    if any(low > high for low, high in ranges.values()):
        return "With two classes and this average, two of these scores are the same quantity."
    sensitivity, specificity, accuracy, balanced = (
        ranges.get(quantity, (0.0, 1.0))
        for quantity in (two_class.SENSITIVITY, two_class.SPECIFICITY, two_class.ACCURACY, two_class.BALANCED)
    )
    for first, second in ((sensitivity, specificity), (accuracy, ranges.get(("specificity", WEIGHTED), (0.0, 1.0)))):
        if first[0] + second[0] > 2 * balanced[1] or first[1] + second[1] < 2 * balanced[0]:
            return "Balanced accuracy is the mean of sensitivity and specificity."

    shares = [row.sizes[0] / sum(row.sizes)] if row.sizes else [0, 1]
    minimum = min(share * sensitivity[0] + (1 - share) * specificity[0] for share in shares)
    maximum = max(share * sensitivity[1] + (1 - share) * specificity[1] for share in shares)
    if accuracy[0] <= maximum + EPSILON and minimum - EPSILON <= accuracy[1]:
        return ""
    if not row.sizes:
        return "With two classes, accuracy always lies between sensitivity and specificity."
    return (
        "Accuracy is a mean of sensitivity and specificity, weighted by the class sizes, so here it lies between "
        f"{format_percentage(max(minimum, 0), 2)} and {format_percentage(maximum, 2)}."
    )


def check_error_rate(row: Row) -> str:
    """Check that one error count can give all the scores of a multiclass test."""
    minimum, maximum = 0.0, 1.0
    for figure in row.figures:
        min_loss, max_loss = _bound_loss_per_error(row, figure.metric, figure.average)
        minimum = max(minimum, (1 - figure.high - EPSILON) / max_loss)
        if min_loss:
            maximum = min(maximum, (1 - figure.low + EPSILON) / min_loss)
    if row.sizes and (precision := row.find("precision", MACRO)):
        # Errors cost least when all of them are called the largest class.
        precision_loss = (1 - precision.low + EPSILON) * len(row.sizes)
        if precision_loss < 1:
            maximum = min(maximum, precision_loss / (1 - precision_loss) * max(row.sizes) / sum(row.sizes))
    if row.sizes and (mcc := row.find("mcc")) and mcc.low > 0:
        # A positive MCC is at least Cohen's kappa, whose chance agreement is at most the largest class's share.
        minimum = max(minimum, (1 - mcc.high - EPSILON) * (1 - max(row.sizes) / sum(row.sizes)))
    if minimum > maximum:
        return (
            f"One of them needs at least {format_percentage(minimum, 2)} of the samples to be wrong, "
            f"and another at most {format_percentage(maximum, 2)}."
        )
    if row.total and math.ceil(minimum * row.total - 1e-6) > maximum * row.total + 1e-6:
        return f"No whole number of errors out of {row.total:,} gives that."
    return ""


def _bound_loss_per_error(row: Row, metric: str, average: str) -> tuple[float, float]:
    """Return the range of (1 - score) / error rate."""
    classes = row.classes or 2
    if metric == ONE_VS_REST_ACCURACY:
        return 2 / classes, 2 / classes
    if average == MICRO and metric in ("specificity", "npv"):
        return 1 / (classes - 1), 1 / (classes - 1)
    if metric == "accuracy" or average == MICRO or (metric, average) == ("sensitivity", WEIGHTED):
        return 1, 1
    if row.sizes and (metric, average) == ("f1", MACRO):  # an error counts against two classes
        return 0, 2 * sum(row.sizes) / (classes * min(row.sizes))
    if average == BINARY or metric not in ("sensitivity", "specificity"):
        return 0, math.inf
    if not row.sizes:
        return (1 / classes if average == MACRO else 0), math.inf
    shares = [size / sum(row.sizes) for size in row.sizes]
    if metric == "sensitivity":
        costs = [1 / (classes * share) for share in shares]
    elif average == MACRO:
        costs = [1 / (classes * (1 - share)) for share in shares]
    else:
        costs = [share / (1 - share) for share in shares]
    return min(costs), max(costs)

"""What a test's size says about a score: its interval, its lead over another, and its predictive values."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from second_opinion.stats.consistency.figures import BINARY, Figure
from second_opinion.stats.consistency.rows import Row

ALPHA = 0.05
_Z = 1.959963984540054
_MAX_EXACT_TRIALS = 2_000


@dataclass(frozen=True)
class WilsonInterval:
    """A proportion's 95% Wilson interval.

    Attributes
    ----------
    figure : Figure
    low, high : float
    samples : int
        How many samples the proportion is of.
    """

    figure: Figure
    low: float
    high: float
    samples: int


@dataclass(frozen=True)
class Lead:
    """A row's lead over the next best, on a test set of the same size.

    McNemar's test needs to know which errors the two share, which a table of scores does not tell. So this holds
    the smallest and the largest p-value that the test could give.

    Attributes
    ----------
    ahead, behind : str
        The rows' names.
    metric : str
        Accuracy, or sensitivity for rows without one.
    difference : float
    samples : int
        How many more samples the leader gets right.
    least_p, most_p : float
    """

    ahead: str
    behind: str
    metric: str
    difference: float
    samples: int
    least_p: float
    most_p: float

    @property
    def could_be_chance(self) -> bool | None:
        """True or False if that holds whichever errors are shared, and None if it depends on them."""
        if self.least_p >= ALPHA:
            return True
        return False if self.most_p < ALPHA else None


def compute_intervals(row: Row) -> list[WilsonInterval]:
    """Compute an interval for each score that is a proportion with a known denominator."""
    results = []
    for figure in row.figures:
        if sample_count := _get_denominator(row, figure):
            centre = figure.value + _Z**2 / (2 * sample_count)
            half_width = _Z * math.sqrt(
                figure.value * (1 - figure.value) / sample_count + (_Z / (2 * sample_count)) ** 2
            )
            scale = 1 + _Z**2 / sample_count
            results.append(
                WilsonInterval(
                    figure, max((centre - half_width) / scale, 0), min((centre + half_width) / scale, 1), sample_count
                )
            )
    return results


def compute_leads(rows: Sequence[Row]) -> list[Lead]:
    """Rank the rows that have the same test size, and compare each with the next."""
    groups = defaultdict(list)
    for row in rows:
        figure = row.find("accuracy") or row.find("sensitivity")
        if figure and (sample_count := _get_denominator(row, figure)):
            groups[figure.metric, sample_count, row.sizes].append((figure.value, row.name))
    results = []
    for (metric, sample_count, _), scores in groups.items():
        for (better, ahead), (worse, behind) in itertools.pairwise(sorted(scores, key=lambda score: -score[0])):
            correct_count, lower_correct_count = round(better * sample_count), round(worse * sample_count)
            count_difference, discordant_count = (
                correct_count - lower_correct_count,
                min(sample_count - correct_count, lower_correct_count),
            )
            p_values = (
                _compute_mcnemar_p_value(count_difference, 0),
                _compute_mcnemar_p_value(count_difference + discordant_count, discordant_count),
            )
            results.append(Lead(ahead, behind, metric, better - worse, count_difference, min(p_values), max(p_values)))
    return results


def compute_predictive_values(row: Row) -> tuple[float, float] | None:
    """Apply Bayes' rule at the row's stated prevalence."""
    sensitivity, specificity = row.find("sensitivity"), row.find("specificity")
    if not (row.prevalence and sensitivity and specificity and _is_for_one_class(row, sensitivity)):
        return None
    true_positive_share, true_negative_share = (
        row.prevalence * sensitivity.value,
        (1 - row.prevalence) * specificity.value,
    )
    predicted_positive_share = true_positive_share + (1 - row.prevalence) * (1 - specificity.value)
    if not 0 < predicted_positive_share < 1:
        return None
    return true_positive_share / predicted_positive_share, true_negative_share / (1 - predicted_positive_share)


def _is_for_one_class(row: Row, figure: Figure) -> bool:
    return not row.is_multiclass and figure.average in ("", BINARY)


def _get_denominator(row: Row, figure: Figure) -> int | None:
    sizes = tuple(map(sum, row.matrix)) or row.sizes
    if figure.metric == "accuracy":
        return sum(sizes) or row.total
    if sizes and _is_for_one_class(row, figure):
        return {"sensitivity": sizes[0], "specificity": sizes[1]}.get(figure.metric)
    return None


def _compute_mcnemar_p_value(wins: int, losses: int) -> float:
    """Compute the two-sided p-value: exact, or by the normal approximation for large counts."""
    trials = wins + losses
    if trials > _MAX_EXACT_TRIALS:
        return min(1.0, math.erfc((wins - losses - 1) / math.sqrt(2 * trials)))
    combination_count = tail = 1
    for count in range(losses):
        combination_count = combination_count * (trials - count) // (count + 1)
        tail += combination_count
    return min(1.0, 2 * tail / 2**trials)

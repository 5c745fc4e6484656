"""95% confidence intervals for statistics of clustered samples. A unit is one cluster: a patient, or a lone sample.

A statistic in [0, 1] gets Wilson's interval on its effective sample size. Means, differences and ratios of
such statistics get the method of variance estimates recovery (MOVER). `docs/methods.md` has the sources.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

Z = float(special.ndtri(0.975))
MAX_TAIL_PROBABILITY = 0.035  # of missing a binomial proportion on one side, so coverage is never under 93%
PRIOR_WEIGHT = 2  # of the worst-case variance against the estimated one; chosen by simulation of coverage
VARIANCE_TOLERANCE = 1e-24  # a smaller variance is rounding error


@dataclass(frozen=True)
class Linearization:
    """Statistics in [0, 1], each with the first-order contribution of every unit to its sampling error.

    A column of `influence` and `weight` stands for `multiplicity` identical units.

    Attributes
    ----------
    value : ndarray of shape (n_statistics,)
    influence : ndarray of shape (n_statistics, n_columns)
        Its sum of squares over units is the cluster-robust variance.
    weight : ndarray of shape (n_statistics, n_columns)
        The unit's share of the statistic's denominator. It gives the effective number of units.
    min_variance : ndarray of shape (n_statistics,)
        The variance if the samples were independent, and each were scored once.
    multiplicity : ndarray of shape (n_columns,)
    """

    value: np.ndarray
    influence: np.ndarray
    weight: np.ndarray
    min_variance: np.ndarray
    multiplicity: np.ndarray


@dataclass(frozen=True)
class Interval:
    """A statistic and its limits, with what is needed to combine it with another on the same units."""

    value: float
    low: float
    high: float
    effective_size: float
    influence: np.ndarray
    multiplicity: np.ndarray

    def get_complement(self) -> "Interval":
        """Give the interval of 1 minus the statistic."""
        return replace(self, value=1 - self.value, low=1 - self.high, high=1 - self.low, influence=-self.influence)


def linearize_ratios(
    numerators: np.ndarray, denominators: np.ndarray, multiplicity: np.ndarray, repeat_count: float
) -> Linearization:
    """Linearize proportions from their counts, of shape (n_statistics, n_columns). 0 / 0 has the value NaN."""
    total = denominators @ multiplicity
    with np.errstate(invalid="ignore"):
        value = numerators @ multiplicity / total
    divisor, defined = np.maximum(total, 1), np.where(total > 0, value, 0)
    influence = denominators * -defined[:, None]
    influence += numerators
    influence /= divisor[:, None]
    min_variance = defined * (1 - defined) * repeat_count / divisor
    return Linearization(value, influence, denominators / divisor[:, None], min_variance, multiplicity)


def estimate_effective_size(statistics: Linearization) -> np.ndarray:
    """Estimate the number of independent samples that would make each statistic as precise as it is.

    At worst a unit's samples are all right or all wrong, and the size is Kish's effective number of units. The
    variance is estimated as a fraction of that case's, with Student's correction. When it rests on few units, as it
    does when there are few errors, the fraction is shrunk towards 1. Independent samples give their own number.
    """
    squares, multiplicity = statistics.influence**2, statistics.multiplicity
    variance, bernoulli_variance = squares @ multiplicity, statistics.value * (1 - statistics.value)
    fourth_moment = np.square(squares, out=squares) @ multiplicity
    is_estimable = (variance > VARIANCE_TOLERANCE) & (bernoulli_variance > 0)
    with np.errstate(all="ignore"):
        unit_count = 1 / (np.square(statistics.weight, out=squares) @ multiplicity)
        fraction = np.maximum(variance, statistics.min_variance) * unit_count / bernoulli_variance
        contributor_count = variance**2 / fourth_moment  # the units that the variance rests on
        shrinkage = PRIOR_WEIGHT / (PRIOR_WEIGHT + contributor_count**2)
        shrunk = shrinkage + (1 - shrinkage) * fraction * _compute_student_factor(unit_count)
        # Only the data can put the fraction above 1, as when the largest units have the errors.
        fraction = np.where(is_estimable, np.maximum(fraction, np.minimum(shrunk, 1)), 1)
        return np.where(np.isfinite(unit_count), unit_count / fraction, 0)


def compute_wilson_limits(value: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute Wilson's limits for proportions of `size` trials, which need not be whole. No trials give (0, 1).

    With few events, Wilson's limit on their side is too near, so the exact one-sided limit is taken if it is wider.
    """
    share = np.stack([value, 1 - value])
    count = share * size
    wilson = (count + Z**2 / 2 - Z * np.sqrt(count * (1 - share) + Z**2 / 4)) / (size + Z**2)
    exact = np.where(count > 0, special.betaincinv(count, size - count + 1, MAX_TAIL_PROBABILITY), 0)
    low, complement_low = np.maximum(np.minimum(wilson, exact), 0)
    return np.minimum(low, value), np.maximum(1 - complement_low, value)


def compute_intervals(statistics: Linearization) -> list[Interval]:
    """Compute each statistic's Wilson interval on its effective sample size."""
    size = estimate_effective_size(statistics)
    low, high = compute_wilson_limits(statistics.value, size)
    rows = zip(statistics.value.tolist(), low.tolist(), high.tolist(), size.tolist(), statistics.influence, strict=True)
    return [Interval(*row, statistics.multiplicity) for row in rows]


def compute_correlation(intervals: list[Interval]) -> np.ndarray:
    """Compute the correlation matrix of statistics. One with no variance is uncorrelated with the others."""
    influence = np.stack([interval.influence for interval in intervals])
    influence *= np.sqrt(intervals[0].multiplicity)
    covariance = influence @ influence.T
    deviation = np.sqrt(np.maximum(covariance.diagonal(), VARIANCE_TOLERANCE))
    correlation = covariance / np.outer(deviation, deviation)
    np.fill_diagonal(correlation, 1)
    return correlation


def _add_margins(margins: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """Add each row of `margins` as correlated standard errors add: the MOVER step."""
    return np.sqrt(np.maximum((margins @ correlation * margins).sum(axis=-1), 0))


def compute_mean_interval(statistics: Linearization, intervals: list[Interval]) -> Interval:
    """Compute the interval of the mean of `statistics`, given each one's own.

    Each limit is the wider of MOVER's, which allows for one small class, and that of the mean as a single
    statistic, which allows for many classes that have few errors.
    """
    value, influence, weight = (
        array.mean(axis=0, keepdims=True) for array in (statistics.value, statistics.influence, statistics.weight)
    )
    (pooled,) = compute_intervals(Linearization(value, influence, weight, np.zeros(1), statistics.multiplicity))
    margins = np.array([(part.value - part.low, part.high - part.value) for part in intervals]).T
    below, above = _add_margins(margins, compute_correlation(intervals)) / len(intervals)
    low, high = np.clip([min(pooled.low, pooled.value - below), max(pooled.high, pooled.value + above)], 0, 1)
    return replace(pooled, low=float(low), high=float(high))


def compute_difference_limits(first: Interval, second: Interval) -> tuple[float, float]:
    """Compute the MOVER limits of `first` minus `second`.

    A positive correlation is discounted, since two models that agree on every sample may disagree on the next.
    For identical predictions on n samples, that gives the score limit for 0 disagreements in n.
    """
    correlation, size = compute_correlation([first, second])[0, 1], min(first.effective_size, second.effective_size)
    correlation = min(correlation, correlation * max(size - Z**2, 0) / (size + Z**2))
    margins = np.array(
        [[first.value - first.low, second.high - second.value], [first.high - first.value, second.value - second.low]]
    )
    below, above = _add_margins(margins, np.array([[1, -correlation], [-correlation, 1]]))
    return float(first.value - second.value - below), float(first.value - second.value + above)


def compute_ratio_limits(numerator: Interval, denominator: Interval) -> tuple[float, float]:
    """Compute the MOVER limits of a ratio of non-negative statistics. They may be infinite."""
    correlation = compute_correlation([numerator, denominator])[0, 1]

    def solve_lower_limit(top: Interval, bottom: Interval) -> np.float64:
        below, above = top.value - top.low, bottom.high - bottom.value
        constant, linear = top.value**2 - below**2, top.value * bottom.value - correlation * below * above
        root = np.sqrt(np.maximum(linear**2 - constant * (bottom.value**2 - above**2), 0))
        return np.float64(0 if constant == 0 else constant / (linear + root))

    with np.errstate(divide="ignore"):
        return float(solve_lower_limit(numerator, denominator)), float(1 / solve_lower_limit(denominator, numerator))


def compute_student_limits(mean: Linearization) -> tuple[float, float]:
    """Compute Student's limits for one unbounded mean, from its cluster-robust variance. One unit gives no bound."""
    unit_count = 1 / (mean.weight[0] ** 2 @ mean.multiplicity)
    variance = max(mean.influence[0] ** 2 @ mean.multiplicity, mean.min_variance[0])
    margin = Z * np.sqrt(variance * _compute_student_factor(unit_count)) if mean.multiplicity.sum() > 1 else np.inf
    return float(mean.value[0] - margin), float(mean.value[0] + margin)


def _compute_student_factor(unit_count: np.ndarray) -> np.ndarray:
    """Compute the factor on a variance from `unit_count` units that turns a normal interval into Student's."""
    degrees = np.maximum(unit_count - 1, 1)
    return (special.stdtrit(degrees, 0.975) / Z) ** 2 * (degrees + 1) / degrees

"""Student's t interval and t test for the mean of independent values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


class TInterval(NamedTuple):
    """A mean, the half-width of its 95% interval, and the two-sided p-value for a true mean of 0."""

    mean: float
    margin: float
    p_value: float


def compute_t_interval(values: ArrayLike) -> TInterval:
    """Estimate the mean of at least two values. Pass differences for a paired test.

    Examples
    --------
    >>> [round(number, 3) for number in compute_t_interval([1, 2, 3])]
    [2.0, 2.484, 0.074]
    """
    sample = np.asarray(values, dtype=float)
    mean, degrees_of_freedom = sample.mean(), len(sample) - 1
    standard_error = sample.std(ddof=1) / np.sqrt(len(sample))
    margin = special.stdtrit(degrees_of_freedom, 0.975) * standard_error
    p_value = 2 * special.stdtr(degrees_of_freedom, -abs(mean) / standard_error) if standard_error else mean == 0
    return TInterval(float(mean), float(margin), float(p_value))

"""Student's t interval, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from second_opinion.stats.t_interval import compute_t_interval


@pytest.mark.parametrize("value_count", [2, 5, 40])
def test_the_interval_and_p_value_equal_scipys(value_count):
    values = np.random.default_rng(0).normal(0.4, 1, value_count)
    mean, margin, p_value = compute_t_interval(values)
    expected = stats.ttest_1samp(values, 0)
    assert (mean - margin, mean + margin) == pytest.approx(tuple(expected.confidence_interval()))
    assert p_value == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(("value", "expected_p_value"), [(0, 1), (2, 0)])
def test_constant_values_have_no_margin(value, expected_p_value):
    assert compute_t_interval([value] * 3) == (value, 0, expected_p_value)

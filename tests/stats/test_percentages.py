"""The percentage formatters."""

import numpy as np

from second_opinion.stats.percentages import format_percent, format_percentage


def test_one_score_is_rounded_one_way():
    assert all(format_percentage(count / 2000) == f"{count / 2000:.1%}" for count in range(2001))
    fractions = [1393 / 2000, np.nextafter(0.6965, 0), float(np.float32(0.6965))]
    assert len({f"{fraction:.1%}" for fraction in fractions}) == 2
    assert {format_percent(fraction) for fraction in fractions} == {"69.7"}


def test_a_parameter_keeps_its_significant_digits():
    assert [format_percentage(fraction, None) for fraction in (0.05, 0.07, 0.125, 1e-6)] == [
        "5%",
        "7%",
        "12.5%",
        "0.0001%",
    ]

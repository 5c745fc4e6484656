"""The BBOB benchmark, and CMA-ES as a comparator."""

import pandas as pd
import pytest
from scipy import stats

from second_opinion.evaluation.benchmarks import bbob, comparators
from second_opinion.optimizers import RandomSearch


def test_cma_es_solves_a_shifted_ellipsoid_within_its_exact_budget():
    result = comparators.CMAES().minimize(lambda x: (x[0] - 70) ** 2 + 100 * (x[1] + 1) ** 2, [(0, 100), (-2, 5)], 1001)
    assert (result.fun < 1e-8, result.nfev) == (True, 1001)


def test_errors_are_measured_from_each_instances_optimum():
    runs = bbob.minimize_bbob_functions(RandomSearch(400), 2, 400, range(1, 3)).tables["runs"]
    assert runs.groupby("function").size().to_dict() == dict.fromkeys(range(1, 25), 2)
    sphere_errors = runs.query("function == 1")["best"]  # its optimal values are far from 0
    assert bbob.TARGET_PRECISION < sphere_errors.min() < sphere_errors.max() < 0.5


def test_ranks_and_win_rates_of_a_hand_worked_table():
    errors = {"A": [1, 1, 1, 3, 2, 5], "B": [2, 2, 1, 1, 1, 1]}
    instances = pd.DataFrame({"function": [1, 1, 2, 2, 3, 3], "instance": [1, 2] * 3})
    runs = pd.concat(instances.assign(optimizer=name, best=values) for name, values in errors.items())
    (win_rate,) = bbob.estimate_win_rates(runs, [("A", "B")]).itertuples()
    assert (win_rate.mean, win_rate.low, win_rate.high) == pytest.approx(((1 + 0.25 + 0) / 3, 0, 1))
    best = bbob.estimate_mean_ranks(runs).iloc[0]
    expected_limits = stats.ttest_1samp([2, 1.25, 1], 0).confidence_interval()
    assert (best["optimizer"], best["low"], best["high"]) == ("B", *map(pytest.approx, expected_limits))

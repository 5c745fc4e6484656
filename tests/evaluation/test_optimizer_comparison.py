"""The comparison of optimizers: paired tests, rank tests, and the standard test functions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from second_opinion import compare_optimizers
from second_opinion.errors import UserError
from second_opinion.evaluation.benchmarks import comparators, rank_tests
from second_opinion.optimizers import GWO, RandomSearch


def test_a_comparison_of_optimizers_against_a_paired_t_test():
    def compute_sphere(x):
        return ((x - 3) ** 2).sum()

    bounds, against = [(-9, 9)] * 4, {"random": RandomSearch(), "itself": GWO(10)}
    results = compare_optimizers(compute_sphere, bounds, GWO(10), against, [300], seeds=8).set_index("against")
    gwo_values, random_values = (
        [optimizer.minimize(compute_sphere, bounds, 300, seed).fun for seed in range(8)]
        for optimizer in (GWO(10), RandomSearch())
    )
    test = stats.ttest_rel(random_values, gwo_values)
    assert results.loc["random", ["low", "high", "p"]].tolist() == pytest.approx(
        [*test.confidence_interval(), 2 * test.pvalue]
    )
    assert list(results["outcome"]) == ["better", "no clear difference"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 2}, "at least 3; got seeds=2"),
        ({"against": {}}, "against"),
        ({"budgets": []}, "budgets"),
    ],
)
def test_an_invalid_comparison_names_the_parameter(arguments, message):
    with pytest.raises(UserError, match=message):
        compare_optimizers(np.sum, [(0, 1)], GWO(5), **arguments)


def test_rank_tests_detect_a_difference_and_control_false_positives():
    def is_better(seed, effect_size):
        rng = np.random.default_rng(seed)
        names = np.repeat(["AGWO", "GWO", "RandomSearch", "TPE"], 30)
        runs = pd.DataFrame(
            {"problem": "a", "optimizer": names, "best": rng.normal(size=120) - effect_size * (names == "AGWO")}
        )
        return (rank_tests.run_rank_tests(runs)["outcome"] == "better").any()

    assert all(is_better(seed, 1.5) for seed in range(20))
    assert sum(is_better(seed, 0) for seed in range(20)) <= 2


def test_holm_adjustment_matches_worked_values():
    assert rank_tests.adjust_p_values(np.array([0.04, 0.01, 0.03, 0.005])) == pytest.approx([0.06, 0.03, 0.06, 0.02])


@pytest.mark.parametrize("name", comparators.FUNCTIONS)
def test_standard_functions_at_known_points(name):
    at_ones = {"sphere": 2, "rastrigin": 2, "rosenbrock": 401, "ackley": 3.6253849}[name]  # Rosenbrock's (2, 2)
    assert comparators.FUNCTIONS[name][0](np.array([[0.0, 0], [1, 1]])) == pytest.approx([0, at_ones], abs=1e-6)


def test_tpe_respects_the_budget_and_beats_random_search():
    results = [
        optimizer.minimize(lambda x: ((x - 3) ** 2).sum(), [(-9, 9)] * 3, 80)
        for optimizer in (comparators.TPE(10), RandomSearch())
    ]
    assert results[0].nfev == 80
    assert results[0].fun < results[1].fun


def test_a_users_optimizer_is_ranked_too():
    runs = pd.DataFrame({"problem": "p", "optimizer": np.repeat(["Mine", "RandomSearch"], 10), "best": range(20)})
    assert rank_tests.run_rank_tests(runs)[["variant", "comparator", "outcome"]].to_numpy().tolist() == [
        ["Mine", "RandomSearch", "better"]
    ]

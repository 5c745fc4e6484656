import itertools
import random
import sys

import numpy as np
import pytest

from second_opinion import optimizers
from second_opinion.evaluation.benchmarks.comparators import make_parents
from second_opinion.optimizers import ACO, ACOALO, AGWO, ALO, EGSO, GSA, GWO, QSGOA, SOA, WSA, RandomSearch, Run
from second_opinion.optimizers.alo import compute_shrink_ratio, sample_walk_positions
from second_opinion.optimizers.gsa import CatMap, compute_masses

ALL = [GSA, EGSO, WSA, ALO, ACO, ACOALO, GWO, AGWO, SOA, QSGOA, RandomSearch]
BOX = [(-100, 100)] * 30
SHIFT = np.linspace(-60, 60, 30)


def sphere(x):
    return (x**2).sum(axis=-1)


def compute_median_best(optimizer, f=sphere):
    return np.median([optimizer.minimize(f, BOX, 15_000, seed, vectorized=True).fun for seed in range(3)])


def test_published_values_on_the_sphere():
    assert 1e-34 < compute_median_best(GWO()) < 6.59e-28
    assert 2.53e-17 < compute_median_best(GSA(gravity=100 / (200 * np.sqrt(30)))) < 2.53e-15  # the published G0 = 100
    assert compute_median_best(ALO()) < 2e-4


def test_known_behaviour_away_from_the_origin():
    def shifted(x):
        return sphere(x - SHIFT)

    chance = compute_median_best(RandomSearch(), shifted)
    assert 1e2 < compute_median_best(GWO(), shifted) < 1e4
    assert compute_median_best(SOA(beta=1), shifted) > chance / 2
    assert compute_median_best(GSA(), shifted) < 1e-10
    for optimizer_class in (EGSO, WSA, ACO, ACOALO, AGWO, QSGOA):
        assert compute_median_best(optimizer_class(), shifted) < chance / 5, optimizer_class


@pytest.mark.parametrize("optimizer_class", ALL)
def test_budget_bounds_and_history_on_random_problems(optimizer_class):
    rng = np.random.default_rng(0)
    for seed in range(25):
        low = rng.uniform(-50, 50, rng.integers(1, 6))
        high = low + rng.uniform(0, 20, len(low)) * (rng.random(len(low)) > 0.15)  # some have no width
        budget, visited_points = int(rng.integers(1, 120)), []

        def f(x, visited_points=visited_points):
            visited_points.append(x)
            return sphere(x) - 1000  # negative values too

        result = optimizer_class(population=int(rng.integers(3, 12))).minimize(f, np.c_[low, high], budget, seed)
        values = sphere(np.array(visited_points)) - 1000
        assert len(visited_points) == result.nfev == budget
        assert ((low <= visited_points) & (visited_points <= high)).all()
        assert np.array_equal(result.history, np.minimum.accumulate(values))
        assert result.fun == values.min() == sphere(result.x) - 1000


@pytest.mark.parametrize("optimizer_class", ALL)
def test_seed_decides_and_global_state_is_untouched(optimizer_class):
    before = random.getstate(), str(np.random.get_state())  # noqa: NPY002
    runs = [
        optimizer_class(8).minimize(sphere, BOX[:4], 200, seed, vectorized=v).history
        for seed, v in [(1, 0), (1, 1), (2, 0)]
    ]
    assert np.array_equal(runs[0], runs[1])
    assert not np.array_equal(runs[0], runs[2])
    assert before == (random.getstate(), str(np.random.get_state()))  # noqa: NPY002


@pytest.mark.parametrize(("variant", "parent"), [(EGSO, GSA), (ACOALO, ALO), (ACOALO, ACO), (AGWO, GWO), (QSGOA, SOA)])
def test_a_variant_is_not_its_parent(variant, parent):
    first, second = (
        optimizer_class(10).minimize(lambda x: sphere(x - 7), BOX[:4], 600).x for optimizer_class in (variant, parent)
    )
    assert not np.allclose(first, second, rtol=0, atol=1e-12)


@pytest.mark.parametrize("optimizer_class", ALL)
def test_failures_rank_last_and_are_logged(optimizer_class):
    def f(x):
        if x[0] > 30:
            raise ValueError("too far")
        return np.nan if x[0] < -30 else sphere(x)

    result = optimizer_class(10).minimize(f, BOX[:2], 150)
    assert abs(result.x[0]) <= 30
    assert {cause for _, cause in result.failures} == {"ValueError: too far", "FloatingPointError: the value is NaN"}


def test_egso_differs_from_its_parent_by_the_cat_map_alone():
    class EGSOWithoutCatMap(EGSO):
        make_random_source = GSA.make_random_source

    parent = make_parents(EGSO(8, gravity=0.3))["GSA"]
    variant_results, reference_results = (
        item.minimize(sphere, BOX[:4], 200).history for item in (EGSOWithoutCatMap(8, gravity=0.3), parent)
    )
    assert np.array_equal(variant_results, reference_results)


@pytest.mark.parametrize("budget", [3, 7, 20, 32, 200])
def test_the_hybrid_runs_both_of_its_halves(budget, monkeypatch):
    callers, evaluate = [], Run.evaluate

    def record_points(run, points):
        callers.append(sys._getframe(1).f_code.co_name)
        return evaluate(run, points)

    monkeypatch.setattr(Run, "evaluate", record_points)
    ACOALO(10).minimize(sphere, BOX[:2], budget)
    assert callers.count("run_alo") >= 2  # the first only places the antlions
    assert callers[-1] == "moves"


def test_bad_input_is_refused():
    with pytest.raises(RuntimeError, match=r"Every evaluation failed.*ZeroDivisionError"):
        GWO().minimize(lambda x: 1 / 0, BOX, 40)
    for bounds, budget in [([(1, 0)], 5), ([], 5), ([(0, np.inf)], 5), (BOX, 0)]:
        with pytest.raises(ValueError, match=r"bound|max_evaluations"):
            GWO().minimize(sphere, bounds, budget)
    with pytest.raises(ValueError, match="population"):
        optimizers.GWO(population=2)


def test_hand_worked_parts():
    assert compute_masses(np.array([1.0, 2, 3, np.inf])) == pytest.approx([2 / 3, 1 / 3, 0, 0])
    assert compute_masses(np.array([5.0, 5])) == pytest.approx([0.5, 0.5])
    cat = CatMap(np.array([0.1]), np.array([0.25]))  # (0.1, 0.25) -> (0.35, 0.6) -> (0.95, 0.55) -> (0.5, ...)
    assert [cat((1,))[0] for _ in range(3)] == pytest.approx([0.35, 0.95, 0.5])
    assert [compute_shrink_ratio(t) for t in (0.05, 0.2, 0.6, 1)] == pytest.approx([1, 21, 601, 1_000_001])


@pytest.mark.parametrize("t", [3, 13, 15])
def test_walks_from_tables_match_all_plain_walks(t):
    walks = np.pad(np.array(list(itertools.product([-1, 1], repeat=15))).cumsum(axis=1), ((0, 0), (1, 0)))
    exact = (walks[:, t] - walks.min(axis=1)) / np.ptp(walks, axis=1)
    draws = sample_walk_positions(np.random.default_rng(0), 100_000, t, 15)
    for level in (0, 0.21, 0.51, 0.99):
        assert (draws <= level).mean() == pytest.approx((exact <= level).mean(), abs=0.006)

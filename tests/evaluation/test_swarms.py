"""Comparisons of optimizers, and the surrogate problem that they run on."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from second_opinion.evaluation import Categorical, Integer, Published, Real, SwarmSearchCV
from second_opinion.evaluation.benchmarks import tuning
from second_opinion.evaluation.benchmarks.problems import RealTrials, Surrogate, encode_candidates
from second_opinion.evaluation.space import decode_point
from second_opinion.optimizers import GWO, RandomSearch
from support import make_samples

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SPACE = {name: Real(0, 1) for name in "abcd"}


def compute_paraboloid(points):
    return 0.9 - 0.04 * ((points - 0.3) ** 2).sum(axis=1)


@pytest.fixture(scope="module")
def surrogate():
    rng = np.random.default_rng(0)
    points = np.r_[rng.uniform(-1, 1, (80, 4)), rng.normal(0.3, 0.25, (40, 4)).clip(-1, 1)]
    return Surrogate(SPACE, points, compute_paraboloid(points) + rng.normal(0, 0.004, len(points)))


def test_the_surrogate_recovers_a_paraboloid_and_its_noise(surrogate):
    test_points = np.random.default_rng(1).uniform(-0.5, 1, (200, 4))
    assert np.median(np.abs(surrogate.predict_scores(test_points) - compute_paraboloid(test_points))) < 0.003
    assert surrogate.find_best_score() == pytest.approx(0.9, abs=0.004)
    fit = surrogate.cross_validate(3)
    assert fit["r2"] > 0.9
    assert 0.002 < fit["trial_noise"] < 0.01
    trials = surrogate.make_objective(0)
    assert np.array_equal(trials(test_points), trials(test_points))
    assert not np.array_equal(trials(test_points), surrogate.make_objective(1)(test_points))


def test_a_surrogate_of_pure_noise_has_a_low_r2():
    rng = np.random.default_rng(0)
    assert Surrogate(SPACE, rng.uniform(-1, 1, (60, 4)), rng.normal(0.8, 0.01, 60)).cross_validate(3)["r2"] < 0.1


def test_the_design_detects_a_better_optimizer_and_not_an_equal_one(surrogate, monkeypatch):
    class Mirrored(RandomSearch):
        def moves(self, run):
            while True:
                run.evaluate(-run.scatter(self.population))

    monkeypatch.setattr(tuning, "make_baselines", lambda population: {"RandomSearch": RandomSearch(population)})
    for optimizer, is_better in ((GWO(6), True), (Mirrored(6), False)):
        differences = tuning.compare_on_problem(surrogate, optimizer, 4, tuning.Design(budgets=(60,))).tables[
            "differences"
        ]
        optimizer_row, planted, best = differences.itertuples()
        assert (differences["high"] - differences["low"]).max() < 0.005
        assert (optimizer_row.low > 0, optimizer_row.high > 0) == (is_better, True)
        assert 0 < planted.low < 0.005 < planted.high
        assert best.difference > optimizer_row.difference


def test_encode_inverts_decode():
    space = {"C": Real(0.01, 10, log=True), "n": Integer(2, 40, log=True), "k": Integer(0, 3), "s": Categorical("xyz")}
    candidates = [decode_point(space, point) for point in np.random.default_rng(0).uniform(-1, 1, (50, 4)).tolist()]
    points = encode_candidates(space, {name: [candidate[name] for candidate in candidates] for name in space})
    assert [decode_point(space, point) for point in points.tolist()] == candidates


def test_real_trials_score_as_the_search_does():
    X, y = make_classification(150, 6, flip_y=0.2, random_state=0)
    samples, space = make_samples(X, y.astype(str)), {"svc__C": Real(0.01, 10, log=True), "svc__gamma": Real(0.01, 1)}
    search = SwarmSearchCV(make_pipeline(StandardScaler(), SVC()), space, n_trials=6)
    points = np.array([[-1, -0.5], [0, 0.05], [0.55, 1]])  # on the grid
    candidates = [{name: [value] for name, value in decode_point(space, point).items()} for point in points]
    is_searched = Published().make_search_mask(samples.index)
    grid = GridSearchCV(search.estimator, candidates, cv=3).fit(X[is_searched], samples.y[is_searched])
    objective = RealTrials(search, samples, Published()).make_objective(0)
    assert (
        list(objective(points)) == list(objective(points - 0.02)) == pytest.approx(grid.cv_results_["mean_test_score"])
    )

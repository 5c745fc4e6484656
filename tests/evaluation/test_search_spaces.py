"""`SwarmSearchCV` on the kinds of search space that scikit-learn's searches take."""

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from second_opinion.datasets import Cohort
from second_opinion.evaluation import Published, Study, SwarmSearchCV
from second_opinion.evaluation.space import decode_point
from second_opinion.optimizers import GWO
from second_opinion.report.tables import tabulate_search

X, y = load_iris(return_X_y=True)
TREE = DecisionTreeClassifier(random_state=0)


@pytest.mark.parametrize("depths", [[1, 2, None], (1, 2, 3), range(1, 4), np.arange(1, 4)], ids=repr)
def test_a_sequence_gives_the_results_of_a_grid_search(depths):
    space = {"max_depth": depths}
    search, grid = SwarmSearchCV(TREE, space, n_trials=30).fit(X, y), GridSearchCV(TREE, space, cv=3).fit(X, y)
    assert search.cv_results_["mean_test_score"].tolist() == grid.cv_results_["mean_test_score"].tolist()
    assert (search.best_params_, search.space) == (grid.best_params_, space)


@pytest.mark.parametrize("distribution", [stats.loguniform(1e-3, 10), stats.expon(), stats.randint(2, 9)])
def test_a_distribution_is_sampled_by_its_own_law_and_is_finite_at_the_bounds(distribution):
    values = [decode_point({"a": distribution}, [x])["a"] for x in np.linspace(-1, 1, 201)]
    quantiles = distribution.ppf([0.2, 0.5, 0.8])
    assert np.mean(np.c_[values] <= quantiles, axis=0) == pytest.approx(distribution.cdf(quantiles), abs=0.01)
    assert (distribution.support()[0] <= min(values), max(values) < 11) == (True, True)
    assert isinstance(values[0], int) == hasattr(distribution, "pmf")


def test_a_study_records_and_tabulates_a_search_of_a_distribution():
    def run_search():
        np.random.random()  # noqa: NPY002  # a distribution holds the global generator, whose state is not a setting
        space = {"min_samples_leaf": stats.randint(1, 30), "max_depth": range(2, 5)}
        study = Study("trees", "demo")
        cohort = Cohort("mexico", columns=("age", "pneumonia"))
        return study, study.run("people", SwarmSearchCV(TREE, space, GWO(3), 3), cohort, Published())

    assert tabulate_search(run_search()[1])["Range"][:2].tolist() == ["1 to 29, by quantile", "range(2, 5)"]
    assert {step.origin for step in run_search()[0].steps.values()} == {"read from a local record"}


@pytest.mark.parametrize("value", ["gini", 3, {1, 2}])
def test_another_value_is_refused_by_name(value):
    with pytest.raises(TypeError, match=r"space\['criterion'\] must be"):
        SwarmSearchCV(TREE, {"criterion": value}).fit(X, y)

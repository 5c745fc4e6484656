"""On a grid that it covers, `SwarmSearchCV` gives what `GridSearchCV` gives."""

import numpy as np
import pytest
import sklearn
from sklearn.base import is_regressor
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from second_opinion.evaluation import Categorical, SwarmSearchCV

X, y = make_classification(150, 8, weights=[0.8], flip_y=0.2, random_state=0)
WEIGHTS, GROUPS = np.random.default_rng(0).uniform(0.1, 3, 150), np.arange(150) % 15
PIPELINE = make_pipeline(StandardScaler(), PCA(), SVC())
GRID = {"svc__C": [0.01, 1, 100], "pca__n_components": [2, 5]}


def fit_both_searches(estimator=PIPELINE, grid=GRID, **options):
    options.setdefault("cv", 3)
    space = {name: Categorical(values) for name, values in grid.items()}
    return SwarmSearchCV(estimator, space, n_trials=60, **options), GridSearchCV(estimator, grid, **options)


def assert_agree(swarm_search, grid_search):
    assert set(swarm_search.cv_results_) == set(grid_search.cv_results_)
    assert set(vars(grid_search)) - set(vars(swarm_search)) == {"param_grid"}
    for name, expected in grid_search.cv_results_.items():
        if name.startswith("param"):
            assert list(swarm_search.cv_results_[name]) == list(expected)
        elif not name.endswith("_time"):
            assert swarm_search.cv_results_[name] == pytest.approx(expected, nan_ok=True), name
    for name in ("best_index_", "best_params_", "best_score_", "n_splits_", "multimetric_"):
        assert getattr(swarm_search, name, None) == getattr(grid_search, name, None)


def compute_two_scores(model, X, y):
    return {"right": model.score(X, y), "vectors": model[-1].n_support_.sum()}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": "roc_auc", "return_train_score": True},
        {"scoring": ["accuracy", "roc_auc"], "refit": "roc_auc"},
        {"scoring": ["accuracy", "roc_auc"], "refit": False},
        {"scoring": compute_two_scores, "refit": "right"},
        {"refit": lambda results: int(results["std_test_score"].argmax())},
        {"cv": KFold(4, shuffle=True, random_state=1)},
        {"cv": None},
        {"estimator": Ridge(), "grid": {"alpha": [0.1, 10, 1000]}},
        {"estimator": PCA(), "grid": {"n_components": [1, 3, 5]}},
    ],
)
def test_results_and_score(options):
    swarm_search, grid_search = (search.fit(X, y) for search in fit_both_searches(**options))
    assert_agree(swarm_search, grid_search)
    assert is_regressor(swarm_search) == is_regressor(grid_search)
    if swarm_search.refit:
        assert swarm_search.score(X, y) == grid_search.score(X, y)


@pytest.mark.parametrize("scoring", ["roc_auc", "accuracy"])
def test_nested_cross_validation(scoring):
    swarm_search, grid_search = (cross_val_score(search, X, y, cv=3) for search in fit_both_searches(scoring=scoring))
    assert list(swarm_search) == list(grid_search)


def test_sample_weights():
    assert_agree(
        *(
            search_result.fit(X, y, sample_weight=WEIGHTS)
            for search_result in fit_both_searches(LogisticRegression(), {"C": [0.01, 0.1, 10]})
        )
    )
    assert_agree(
        *(
            search_result.fit(X, y, standardscaler__sample_weight=WEIGHTS, svc__sample_weight=WEIGHTS)
            for search_result in fit_both_searches()
        )
    )


def test_a_precomputed_kernel():
    swarm_search, grid_search = (
        cross_val_score(search_result, X @ X.T, y, cv=3)
        for search_result in fit_both_searches(SVC(kernel="precomputed"), {"C": [0.01, 1]})
    )
    assert list(swarm_search) == list(grid_search)


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        scale = StandardScaler().set_fit_request(sample_weight=True)
        model = make_pipeline(scale, PCA(), SVC().set_fit_request(sample_weight=True))
        scoring = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        params = {"groups": GROUPS, "sample_weight": WEIGHTS}
        swarm_search, grid_search = (
            cross_validate(search, X, y, cv=GroupKFold(3), scoring=scoring, params=params, return_estimator=True)
            for search in fit_both_searches(model, cv=GroupKFold(2), scoring=scoring)
        )
        assert_agree(swarm_search["estimator"][0], grid_search["estimator"][0])
        assert list(swarm_search["test_score"]) == list(grid_search["test_score"])

        by_number = cross_validate(
            fit_both_searches()[0], X, y, cv=2, params={"groups": GROUPS}, return_estimator=True, return_indices=True
        )
        groups = GROUPS[by_number["indices"]["train"][0]]
        assert not any(set(groups[train]) & set(groups[valid]) for train, valid in by_number["estimator"][0].splits_)


@pytest.mark.filterwarnings("ignore:One or more")
@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_a_candidate_that_fails(error_score):
    searches = fit_both_searches(grid={"svc__C": [-1, 1, 10]}, error_score=error_score)
    for search in searches:
        with pytest.warns(FitFailedWarning):
            search.fit(X, y)
    assert_agree(*searches)
    with pytest.raises(ValueError, match="'C' parameter"):
        searches[0].set_params(error_score="raise").fit(X, y)

import json
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import Pipeline
from imblearn.under_sampling import RandomUnderSampler
from joblib import Memory
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from second_opinion.errors import UserError
from second_opinion.evaluation import Categorical, Grouped, Integer, Published, Real, SwarmSearchCV
from second_opinion.optimizers import GWO

X, y = make_classification(120, 6, weights=[0.6], random_state=0)


class CountingTransformer(StandardScaler):
    fits: ClassVar = []

    def fit(self, X, y=None):
        self.fits.append(len(X))
        return super().fit(X)


def test_axes_by_hand():
    assert [Real(0.01, 100, log=True).decode(share) for share in (0, 0.5, 1)] == [0.01, 1, 100]
    assert [Integer(1, 3).decode(share) for share in (0, 0.3, 0.34, 0.67, 1)] == [1, 1, 2, 3, 3]
    assert [Categorical("ab").decode(share) for share in (0, 0.49, 0.5, 1)] == list("aabb")
    with pytest.raises(ValueError, match="log"):
        Real(0, 1, log=True)


def test_every_trial_scores_as_scikit_learn_scores_it():
    steps = [
        ("scale", CountingTransformer()),
        ("thin", RandomUnderSampler(random_state=0)),
        ("pca", PCA()),
        ("svm", SVC()),
    ]
    space = {
        "pca__n_components": Integer(1, 3),
        "svm__C": Real(0.1, 10, log=True),
        "svm__kernel": Categorical(["rbf", "linear"]),
    }
    CountingTransformer.fits.clear()
    search = SwarmSearchCV(Pipeline(steps), space, GWO(4), n_trials=14, refit=False).fit(X, y)
    assert CountingTransformer.fits == [80, 80, 80]  # once per fold, on its training rows
    assert len(search.trials_) == 14
    for trial in search.trials_.to_dict("records"):
        model = clone(search.estimator).set_params(**{name: trial[name] for name in space})
        assert trial["score"] == pytest.approx(cross_val_score(model, X, y, cv=search.splits_).mean())
    assert search.best_score_ == search.trials_["score"].max()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_equal_candidates_are_trained_once_and_failures_rank_last():
    search = SwarmSearchCV(SVC(), {"kernel": Categorical(["rbf", "no such", "linear"])}, n_trials=20).fit(X, y)
    assert search.trials_["status"].value_counts().to_dict() == {"repeat": 17, "trained": 2, "failed": 1}
    assert "no such" in search.trials_.query("status == 'failed'")["error"].item()
    assert search.best_params_["kernel"] != "no such"
    with pytest.raises(ValueError, match="no such"):
        SwarmSearchCV(SVC(), {"kernel": Categorical(["no such"])}).fit(X, y)
    with pytest.raises(ValueError, match="no parameter called depth"):
        SwarmSearchCV(SVC(), {"depth": Integer(1, 2)}).fit(X, y)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("share", [0.15, 0.4, 0.7])
def test_a_share_holds_out_that_share(share, grouped):
    search = SwarmSearchCV(SVC(), {"C": Real(1, 2)}, n_trials=1, cv=share)
    ((train, valid),) = search.fit(X, y, np.arange(120) // 2 if grouped else None).splits_
    assert len(valid) == pytest.approx(120 * share, abs=2)
    assert len(train) + len(valid) == 120


def test_a_step_that_works_in_place_cannot_spoil_a_shared_one():
    def double_values(X):
        X *= 2
        return X

    steps = [
        ("scale", StandardScaler()),
        ("double", FunctionTransformer(double_values)),
        ("pca", PCA()),
        ("svm", SVC()),
    ]
    space = {"double__validate": Categorical([False, True]), "svm__gamma": Real(0.01, 1, log=True)}
    search = SwarmSearchCV(Pipeline(steps), space, n_trials=6).fit(X, y)
    for settings, score in zip(search.cv_results_["params"], search.cv_results_["mean_test_score"], strict=True):
        assert score == pytest.approx(
            cross_val_score(clone(search.estimator).set_params(**settings), X, y, cv=3).mean()
        )
    assert search.best_estimator_.memory is None
    assert type(search.best_estimator_["scale"]) is StandardScaler


@pytest.mark.parametrize("finished", [5, 12])
def test_a_journal_spares_finished_trials(finished):
    def run(journal):
        CountingTransformer.fits.clear()
        space = {"scale__with_mean": Categorical([True]), "svm__C": Real(0.1, 10)}
        pipeline = Pipeline([("scale", CountingTransformer()), ("svm", SVC())], memory=Memory(None))
        return SwarmSearchCV(pipeline, space, n_trials=12, refit=False).fit(X, y, journal=journal)

    uninterrupted = run(journal := {})
    resumed = run(dict(list(json.loads(json.dumps(journal)).items())[:finished]))
    assert len(CountingTransformer.fits) == 3 * max(12 - finished, 1)
    assert resumed.trials_.drop(columns="seconds").equals(uninterrupted.trials_.drop(columns="seconds"))
    assert (resumed.best_params_, resumed.best_index_) == (uninterrupted.best_params_, uninterrupted.best_index_)


@pytest.mark.parametrize("cv", [3, 0.3])
def test_folds_keep_groups_whole(cv):
    groups = np.arange(120) // 5
    search = SwarmSearchCV(SVC(), {"C": Real(1, 2)}, n_trials=1, cv=cv).fit(X, y, groups)
    assert not any(set(groups[train]) & set(groups[valid]) for train, valid in search.splits_)


@pytest.mark.parametrize("seed", range(10))
def test_protocols_on_random_cohorts(seed):
    rng = np.random.default_rng(seed)
    patients = np.repeat(np.arange(90), rng.integers(1, 8, 90))
    index = pd.DataFrame({"group": patients.astype(str), "label": (patients % 3).astype(str)})

    small, large = Published((0.2, 0.4), seed=seed).test_sets(index).values()
    assert (small <= large).all()
    assert (index[small].groupby("label").size() - 0.2 * index.groupby("label").size()).abs().max() <= 0.5
    assert set(index[Published((12,), seed=seed).test_sets(index)["12 per class"]].groupby("label").size()) == {12}

    protocol = Grouped(runs=10, reserve=0.4, seed=seed)
    searched = protocol.make_search_mask(index)
    assert searched.mean() > 0.35
    for test in protocol.test_sets(index).values():
        assert 0.15 < test.mean() < 0.25
        assert not set(patients[test]) & (set(patients[~test]) | set(patients[searched]))
    with pytest.raises(UserError, match="patient"):
        protocol.test_sets(index.assign(group=""))

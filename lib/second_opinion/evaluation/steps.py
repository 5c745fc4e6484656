"""The expensive steps. Each takes samples and settings, and returns what its record will hold."""

import pickle
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import FeatureUnion, Pipeline

from second_opinion.datasets.cohort import Samples
from second_opinion.evaluation.protocols import Published
from second_opinion.runtime import parallel
from second_opinion.storage import cache, journal
from second_opinion.storage.keys import make_key
from second_opinion.storage.records import Outcome


def run_search(search: Any, samples: Samples, protocol: Published) -> Outcome:
    """Run a search on the samples that none of the protocol's splits is scored on."""
    is_searched = protocol.make_search_mask(samples.index)
    groups = protocol.get_groups(samples.index)
    search = clone(search)
    search.set_params(
        refit=False if search.refit is True else search.refit, n_jobs=search.n_jobs or parallel.get_worker_count()
    )
    groups = None if groups is None else groups[is_searched]
    with warnings.catch_warnings(action="ignore", category=FitFailedWarning):  # the record lists failed trials
        search.fit(samples.X[is_searched], samples.y[is_searched], groups, journal.current.get())
    max_score = search.trials_["score"].max()
    fold_numbers = np.zeros(is_searched.sum(), int)
    for number, (_, validation_indices) in enumerate(search.splits_, start=1):
        fold_numbers[validation_indices] = number
    return Outcome(
        {
            "trials": search.trials_,
            "samples": samples.index.loc[is_searched, ["sample"]].assign(validates_in_fold=fold_numbers),
        },
        {"best_point": search.best_point_.tolist(), "best_score": getattr(search, "best_score_", max_score)},
    )


def fit_estimator(estimator: Any, samples: Samples, is_test: np.ndarray) -> Any:
    """Fit a clone of `estimator` on the samples outside the mask `is_test`, or take that fit from the cache."""
    model, X, y = clone(estimator), samples.X[~is_test], samples.y[~is_test]
    # Several checks need the fit that an experiment has just made.
    cache_key = "fit", make_key(estimator=model, X=X, y=y)
    if pickled := cache.get(cache_key):
        return pickle.loads(pickled)
    model.fit(X, y)
    with suppress(pickle.PicklingError, TypeError):  # pickling shows its size, and keeps it from being changed
        pickled = cloudpickle.dumps(model)
        cache.put(cache_key, pickled, len(pickled))
    return model


def _map_splits(function: Any, estimator: Any, samples: Samples, protocol: Published) -> list[Any]:
    splits = protocol.test_sets(samples.index).items()
    return parallel.run_parallel("splits", function, [(estimator, samples.X, samples.index, split) for split in splits])


def evaluate_all_samples(estimator: Any, samples: Samples, protocol: Published) -> Outcome:
    """For each split, fit on its training samples, then predict every sample."""
    predictions, histories, layouts = zip(*_map_splits(_predict_all_samples, estimator, samples, protocol), strict=True)
    epochs = [history for split_histories in histories for history in split_histories]
    tables = {"predictions": pd.concat(predictions)} | ({"epochs": pd.concat(epochs)} if epochs else {})
    return Outcome(tables, {"layouts": layouts[-1]})


def _predict_all_samples(
    estimator: Any, X: np.ndarray, index: pd.DataFrame, split: tuple[str, np.ndarray]
) -> tuple[Any, ...]:
    samples, (run, is_test) = Samples(X, index), split
    fitted, epochs, layouts = fit_estimator(estimator, samples, is_test), [], {}
    for name, network, held_out in find_networks(fitted, X[is_test]):
        layouts[name] = network.layout_
        curves = pd.DataFrame(network.epoch_scores(held_out, samples.y[is_test])).add_prefix("test_")
        history = pd.DataFrame(network.history_).add_prefix("train_").join(curves)
        epochs.append(history.assign(run=run, network=name, epoch=history.index + 1))
    return predict_samples(fitted, samples, run, np.where(is_test, "test", "train")), epochs, layouts


def evaluate_held_out(estimator: Any, samples: Samples, protocol: Published) -> Outcome:
    """As `evaluate_all_samples`, but predicting only each split's test samples, for a smaller record."""
    return Outcome({"predictions": pd.concat(_map_splits(predict_held_out, estimator, samples, protocol))})


def predict_held_out(estimator: Any, X: np.ndarray, index: pd.DataFrame, split: tuple[str, np.ndarray]) -> pd.DataFrame:
    """Fit on one split's training samples, and predict its test samples."""
    run, is_test = split
    return predict_samples(
        fit_estimator(estimator, Samples(X, index), is_test), Samples(X[is_test], index[is_test]), run, "test"
    )


def predict_samples(fitted: Any, samples: Samples, run: str, split: Any) -> pd.DataFrame:
    """Predict samples. The predicted class is the one with the highest score."""
    scores = compute_class_scores(fitted, samples.X)
    rows = samples.index[["sample", "group"]].assign(
        run=run, split=split, label=samples.y, predicted=fitted.classes_[scores.argmax(axis=1)]
    )
    return rows.join(pd.DataFrame(scores, rows.index, fitted.classes_).add_prefix("score_"))


def compute_class_scores(fitted: Any, X: np.ndarray) -> np.ndarray:
    """Score each class: by its probability where the model gives one, and else by its margin."""
    scores = np.asarray(fitted.predict_proba(X) if hasattr(fitted, "predict_proba") else fitted.decision_function(X))
    return np.c_[-scores, scores] if scores.ndim == 1 else scores


def find_networks(fitted: Any, X: np.ndarray, name: str = "network") -> Iterator[tuple[str, Any, np.ndarray]]:
    """Yield the name, estimator and input of each network in a pipeline that has `keep_epochs` set."""
    if isinstance(fitted, Pipeline):
        steps = [
            (step_name, step)
            for step_name, step in fitted.steps
            if hasattr(step, "get_params") and not hasattr(step, "fit_resample")
        ]
        for i, (step_name, step) in enumerate(steps):
            yield from find_networks(step, X, step_name)
            if not any(_has_keep_epochs(later) for _, later in steps[i + 1 :]):
                break
            X = step.transform(X)
    elif isinstance(fitted, FeatureUnion):
        for step_name, step in fitted.transformer_list:
            yield from find_networks(step, X, step_name)
    elif getattr(fitted, "keep_epochs", False):
        yield name, fitted, X


def _has_keep_epochs(step: Any) -> bool:
    return any(value for name, value in step.get_params().items() if name.endswith("keep_epochs"))

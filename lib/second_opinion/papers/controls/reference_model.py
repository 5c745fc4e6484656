"""The reference model: frozen DINOv2 with a linear classifier. It distinguishes a weak method from weak data."""

from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd
from imblearn import FunctionSampler
from imblearn.pipeline import Pipeline
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.preprocessing import StandardScaler

from second_opinion.datasets.cohort import Cohort, Samples, View
from second_opinion.evaluation.experiment import Experiment
from second_opinion.evaluation.study import Study
from second_opinion.features import DINOv2
from second_opinion.papers.controls.patients import Official
from second_opinion.storage.records import Outcome

MODEL = "dinov2"
BENCHMARK_DATASET = "covid-ct"  # the index compares all image methods on its official split
# The best published result that we know on that split, in %.
SELF_TRANS = {
    "Method": "Self-Trans, quoted (doi:10.1101/2020.04.13.20063941)",
    "Accuracy": "86",
    "F-score": "85",
    "AUC": "94",
}


def _take_first_samples(X: Any, y: Any, count: int) -> tuple[Any, Any]:
    return X[:count], y[:count]  # a cohort is shuffled, so these are a random draw


def make_reference_pipeline(study: Study, max_images: int = 2100) -> Pipeline:
    """Make an untuned logistic regression on frozen DINOv2 features, which is fitted on at most `max_images`."""
    linear = LogisticRegression(C=0.1, class_weight="balanced", max_iter=1000)
    sampler = FunctionSampler(func=_take_first_samples, kw_args={"count": max_images}, validate=False)
    features = [("dinov2", DINOv2(pretrained=not study.demo)), ("scale", StandardScaler())]
    return Pipeline([("limit", sampler), *features, ("linear", linear)])


def resize_cohort(study: Study, cohort: Cohort | View) -> Cohort | View:
    """Return a copy of `cohort` with the reference model's input size."""
    if isinstance(cohort, View):
        return replace(cohort, cohort=resize_cohort(study, cohort.cohort))
    return replace(cohort, size=study.choose(demo=32, standard=224))


def run_reference_model(study: Study, result: Experiment, runs: int = 3) -> Experiment:
    """Score the reference model on the samples of `result`: its first test size, and at most `runs` splits."""
    cohort, protocol = resize_cohort(study, result.cohort), result.splitter
    protocol = replace(protocol, test_sizes=protocol.test_sizes[:1], runs=min(runs, protocol.runs))
    return study.run(result.name, make_reference_pipeline(study), cohort, protocol, MODEL, keep_training=False)


def score_on_official_validation(estimator: Any, candidates: list[dict[str, Any]], samples: Samples) -> Outcome:
    """Fit each candidate on the official training set, and score it on the official validation set."""
    is_training, is_validation = ((samples.index["official_split"] == name).to_numpy() for name in ("train", "val"))
    rows = []
    for settings in candidates:
        fitted = clone(estimator).set_params(**settings).fit(samples.X[is_training], samples.y[is_training])
        probabilities, labels = fitted.predict_proba(samples.X[is_validation]), samples.y[is_validation]
        accuracy = accuracy_score(labels, fitted.classes_[probabilities.argmax(axis=1)])
        rows.append({"auc": roc_auc_score(labels, probabilities[:, 1]), "accuracy": accuracy})
    return Outcome(
        {"scores": pd.DataFrame(rows), "samples": samples.index.loc[is_training | is_validation, ["sample"]]}
    )


def tune_on_official_split(study: Study, cohort: Cohort) -> tuple[Experiment, pd.DataFrame]:
    """Tune the reference model by AUC on the official validation set, and score the official test set once.

    Return that result, and each candidate's hyperparameters and validation scores, best first.
    """
    block_sets: list[tuple[int, ...]] = [(3, 6, 9, 12), (3, 6), (6, 9), (9, 12)]
    blocks, penalties = study.choose(block_sets[:1], block_sets), [0.001, 0.01, 0.1, 1.0]
    grid = [{"dinov2__blocks": block_set, "linear__C": C} for block_set, C in product(blocks, penalties)]
    tables = []
    for size in study.choose(demo=[32], standard=[224, 336]):
        arguments = {
            "estimator": make_reference_pipeline(study),
            "candidates": grid,
            "samples": replace(cohort, size=size),
        }
        record = study.step(f"{cohort.dataset}/validation.{MODEL}-{size}", score_on_official_validation, **arguments)
        tables.append(pd.DataFrame(grid).assign(size=size).join(record.tables["scores"]))
    candidates = pd.concat(tables).sort_values("auc", ascending=False, kind="stable", ignore_index=True)
    best = candidates.to_dict("records")[0]
    settings, resized = {name: best[name] for name in grid[0]}, replace(cohort, size=best["size"])
    result = study.run(
        cohort.dataset, make_reference_pipeline(study), resized, Official(), f"{MODEL}_tuned", settings, False
    )
    return result, candidates

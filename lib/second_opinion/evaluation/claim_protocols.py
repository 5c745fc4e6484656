"""Protocols that inflate or pool a score. They show what it would take to reach a claim, and measure no diagnosis."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from second_opinion.datasets.cohort import Samples
from second_opinion.errors import UserError
from second_opinion.evaluation.protocols import Published
from second_opinion.evaluation.steps import predict_held_out
from second_opinion.runtime import parallel
from second_opinion.storage.records import Outcome


def evaluate_pooled_folds(estimator: Any, samples: Samples, fold_count: int, seed: int) -> Outcome:
    """Predict every sample once, by stratified cross-validation. The table's `fold` column numbers the folds from 1."""
    splits = StratifiedKFold(fold_count, shuffle=True, random_state=seed).split(samples.y, samples.y)
    test_masks = [np.isin(np.arange(len(samples.y)), test_indices) for _, test_indices in splits]
    tasks = [(estimator, samples.X, samples.index, ("pooled folds", is_test)) for is_test in test_masks]
    tables = parallel.run_parallel("folds", predict_held_out, tasks)
    return Outcome({"predictions": pd.concat(table.assign(fold=fold) for fold, table in enumerate(tables, start=1))})


def find_sampler_index(estimator: Any) -> int | None:
    """Return the index of a pipeline's first step that resamples its training set, or None."""
    steps = getattr(estimator, "steps", ())
    return next((index for index, (_, step) in enumerate(steps) if hasattr(step, "fit_resample")), None)


def evaluate_augmented_before_split(estimator: Any, samples: Samples, protocol: Published) -> Outcome:
    """Augment all the samples with the pipeline's own steps, then score the remaining steps on the first split.

    The sampler must append whole copies of its input, as `Augment` does. A copy's `sample` has a suffix, and its
    `group` is its original's patient or name, so an interval does not count copies as independent.
    """
    sampler_index = find_sampler_index(estimator)
    if sampler_index is None:
        raise UserError("estimator must be a pipeline with a step that has fit_resample, such as Augment.")
    X = clone(estimator[:sampler_index]).fit_transform(samples.X, samples.y) if sampler_index else samples.X
    X, labels = clone(estimator[sampler_index]).fit_resample(X, samples.y)
    copy_count, index = len(X) // len(samples.X), samples.index
    if not np.array_equal(labels, np.tile(samples.y, copy_count)):
        raise UserError("The pipeline's sampler must append whole copies of its input, as Augment does.")
    index = index.assign(group=index["group"].where(index["group"] != "", index["sample"]))
    copies = [index.assign(sample=index["sample"] + f" (copy {number})") for number in range(1, copy_count)]
    index = pd.concat([index, *copies], ignore_index=True)
    split = next(iter(protocol.test_sets(index).items()))
    return Outcome({"predictions": predict_held_out(estimator[sampler_index + 1 :], X, index, split)})

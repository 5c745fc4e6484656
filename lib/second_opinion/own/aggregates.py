"""Counts and averages that the page of a study audit shows."""

import numpy as np
import pandas as pd

from second_opinion.evaluation import Experiment
from second_opinion.own.data import EXTERNAL_COLUMN, TEST_FOLD_COLUMN, OwnData
from second_opinion.own.splits import INTERNAL


def count_samples_by_class(data: OwnData) -> pd.DataFrame:
    """Count each class's samples, patients, test samples and external samples. `data.index` must have its folds."""
    rows, index = [], data.index
    for code, name in data.classes.spellings.items():
        in_class = index["label"] == code
        row = {"Class": name, "Samples": int((in_class & index[INTERNAL]).sum())}
        if data.patient_source:
            row["Patients"] = index["patient"][in_class & index[INTERNAL]].nunique()
        if data.split_source:
            row["Tested"] = int((in_class & (index[TEST_FOLD_COLUMN] >= 0)).sum())
        if not index[INTERNAL].all():
            row["External"] = int((in_class & ~index[INTERNAL]).sum())
        rows.append(row)
    return pd.DataFrame(rows)


def count_excluded_external_samples(data: OwnData) -> int:
    """Count the external samples that are not scored because they duplicate an internal one."""
    return int((~data.index[INTERNAL] & ~data.index[EXTERNAL_COLUMN]).sum())


def count_training_samples(data: OwnData, experiment: Experiment) -> tuple[int, int]:
    """Count the samples that `experiment` was trained on, and those that were available for training."""
    used_count = sum(counts["samples"] for counts in experiment.cohort_counts["used"].values())
    test_count = experiment.accuracy.n
    return used_count - test_count, int(data.index[INTERNAL].sum()) - test_count


def average_occlusion_maps(map_by_class: dict[str, np.ndarray]) -> np.ndarray:
    """Average the classes' occlusion maps, with equal weights."""
    return np.mean(list(map_by_class.values()), axis=0)

"""Create the index of samples that tables and images share: labels first, and then the study's own split."""

from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.own.classes import encode_classes
from second_opinion.own.data import EXTERNAL_COLUMN, TEST_FOLD_COLUMN, OwnData
from second_opinion.own.ingestion.read_options import ReadOptions
from second_opinion.own.ingestion.train_test_split import TRAINING_FOLD

MIN_CLASS_SIZE, MIN_CLASS_SIZE_WITHOUT_INPUTS = 10, 2


def create_from_labels(
    path: Path, labels: pd.Series, roles: np.ndarray, options: ReadOptions, from_cells: bool
) -> OwnData:
    """Create data with only an index. `labels` is indexed by sample name, and each role is "", "test" or "external"."""
    min_class_size = MIN_CLASS_SIZE if options.has_inputs else MIN_CLASS_SIZE_WITHOUT_INPUTS
    classes, codes = encode_classes(labels, options.positive, path, from_cells, min_class_size)
    is_external, is_test = roles == "external", roles == "test"
    index = pd.DataFrame(
        {"sample": labels.index.astype(str), "label": codes.array, "group": "", EXTERNAL_COLUMN: is_external}
    )
    data = OwnData(index, "own", path=path, classes=classes)
    if unknown := set(codes[is_external].unique()) - set(codes[~is_external].unique()):
        raise UserError(f"The external data has {classes.describe_class(min(unknown))}, and {path} has not.")
    if is_test.any():
        assign_split(data, np.where(is_test, 0, TRAINING_FOLD), "its separate test set")
    return data


def assign_split(data: OwnData, folds: np.ndarray, description: str) -> None:
    """Set each sample's test fold, or raise `UserError` if the test set or a training set lacks a class."""
    is_internal = ~data.index[EXTERNAL_COLUMN].to_numpy()
    labels, codes = pd.factorize(data.index["label"], sort=True)
    subsets = [("test set", folds >= 0), *(("training set", folds != fold) for fold in range(folds.max() + 1))]
    for name, mask in subsets:
        if not (counts := np.bincount(labels[mask & is_internal], minlength=len(codes))).all():
            raise UserError(
                f"{data.path}: by {description}, the {name} has no sample of "
                f"{data.classes.describe_class(codes[counts.argmin()])}, so that split cannot be scored. "
                'To audit the data without it, give --split "none".'
            )
    data.index[TEST_FOLD_COLUMN], data.split_source = np.where(is_internal, folds, TRAINING_FOLD), description

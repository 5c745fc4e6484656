"""Assign a user's samples to five folds once, so that every model is scored on the same splits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from second_opinion.audit.checks.case import LIST
from second_opinion.errors import UserError
from second_opinion.evaluation import Published
from second_opinion.own.data import EXTERNAL_COLUMN, OwnData

FOLD_COUNT = 5
# Columns of the index.
GROUPED_FOLD = "fold"  # keeps each group in one fold
RANDOM_FOLD = "random_fold"  # ignores groups
INTERNAL = "internal"  # marks the samples that are not in the external set
ORIGINAL = "original"  # marks the internal samples that are not synthetic


def assign_folds(data: OwnData, duplicate_pairs: np.ndarray, seed: int) -> pd.DataFrame:
    """Return the index with both fold columns, given the row indices of duplicates, of shape (n, 2).

    `patient` takes the values of `group`, and `group` becomes a connected component of patients and duplicates.
    An external sample has fold -1, and loses its `EXTERNAL` mark if its group has an internal sample.
    """
    index, sample_count = data.index, len(data.index)
    units = pd.factorize(index["group"])[0] if data.patient_source else np.arange(sample_count)
    if len(duplicate_pairs):
        edges = np.ones(len(duplicate_pairs)), tuple(units[duplicate_pairs].T)
        units = connected_components(sparse.coo_array(edges, (units.max() + 1,) * 2), directed=False)[1][units]
    (labels, class_codes), is_internal = pd.factorize(index["label"], sort=True), ~index[EXTERNAL_COLUMN].to_numpy()
    folds = {GROUPED_FOLD: np.full(sample_count, -1), RANDOM_FOLD: np.full(sample_count, -1)}
    folds[GROUPED_FOLD][is_internal] = _assign_units(labels[is_internal], pd.factorize(units[is_internal])[0], seed)
    folds[RANDOM_FOLD][is_internal] = _assign_units(labels[is_internal], np.arange(is_internal.sum()), seed)
    strata = (labels * FOLD_COUNT + folds[GROUPED_FOLD])[is_internal]
    counts = np.bincount(strata, minlength=len(class_codes) * FOLD_COUNT).reshape(-1, FOLD_COUNT)
    if not counts.all() and data.kind != LIST:
        rare_label = counts.min(axis=1).argmin()
        unit_count = len(np.unique(units[(labels == rare_label) & is_internal]))
        unit_name = "patients" if data.patient_source else "distinct samples"
        hint = f" Patients were told apart by {data.patient_source}. If that is wrong, give none as group."
        raise UserError(
            f"{data.path} has too few {unit_name} to split: {unit_count} in "
            f"{data.classes.describe_class(class_codes[rare_label])}, and each class needs {FOLD_COUNT} of its own."
            f"{hint if data.patient_source else ''}"
        )
    groups = pd.Series(units).astype(str) if len(duplicate_pairs) else index["group"]
    masks = {INTERNAL: is_internal, EXTERNAL_COLUMN: ~np.isin(units, units[is_internal])}
    return index.assign(patient=index["group"], group=groups, **folds, **masks)


def _assign_units(labels: np.ndarray, units: np.ndarray, seed: int) -> np.ndarray:
    """Return each sample's fold. Units are assigned round-robin, starting with those of the rarest class."""
    class_ranks = np.bincount(labels).argsort(kind="stable").argsort()[labels]
    unit_ranks = np.full(units.max() + 1, class_ranks.max())
    np.minimum.at(unit_ranks, units, class_ranks)
    order = np.random.default_rng(seed).permutation(len(unit_ranks))
    folds = np.empty(len(unit_ranks), int)
    folds[order[unit_ranks[order].astype(np.uint8).argsort(kind="stable")]] = np.arange(len(unit_ranks)) % FOLD_COUNT
    return np.asarray(folds[units])


@dataclass(frozen=True)
class AssignedFolds(Published):
    """A protocol that tests on the first `runs` folds in the index's `fold_column`, or on `selected_folds` alone."""

    fold_column: str = GROUPED_FOLD
    name: str = "published"  # type: ignore[misc]
    selected_folds: tuple[int, ...] | None = None

    def get_groups(self, index: pd.DataFrame) -> np.ndarray | None:
        """Return the groups that a search's cross-validation must not split, if there are any."""
        return index["group"].to_numpy(str) if self.fold_column != RANDOM_FOLD and index["group"].iloc[0] else None

    def test_sets(self, index: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return each split's test mask, by name."""
        folds = range(self.runs) if self.selected_folds is None else self.selected_folds
        return {f"run {fold + 1}": (index[self.fold_column] == fold).to_numpy() for fold in folds}

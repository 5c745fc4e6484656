"""The evidence that the checks can get from a user's samples without training a model."""

import os
from functools import cached_property

import numpy as np
import pandas as pd

from second_opinion.audit.checks.case import Case, Copies, Inspection
from second_opinion.audit.copies import find_copies
from second_opinion.audit.equal_rows import EqualRows, find_equal_rows
from second_opinion.own.data import TEST_FOLD_COLUMN, OwnData
from second_opinion.own.splits import GROUPED_FOLD, INTERNAL
from second_opinion.readers.pixels import resize_image

MAX_CATEGORY_COUNT = 50  # of a column that summarizes the samples in a list of files
# For `neighbours_alike`. In a smaller class, a sample's nearest neighbour is in an adjacent file by chance.
MIN_IMAGES_PER_CLASS, MAX_COMPARED_IMAGES, MAX_FILE_DISTANCE = 40, 2_000, 3


class DataInspection(Case):
    """A `Case` without predictions. `data` has the folds in its index, and `duplicates` is from `find_duplicates`."""

    def __init__(self, data: OwnData, duplicates: tuple[EqualRows, str]) -> None:
        self.data, self.kind, self.patient_source = data, data.kind, data.patient_source
        self.patients_were_discovered = data.patients_were_discovered
        self._duplicates, self._sample_noun = duplicates
        self._is_internal = self.data.index[INTERNAL].to_numpy()

    @cached_property
    def _internal_index(self) -> pd.DataFrame:
        return self.data.index if self._is_internal.all() else self.data.index[self._is_internal]

    @cached_property
    def train_test_samples(self) -> dict[str, tuple[pd.Series, pd.Series]]:
        """The training samples and the test samples of each of the user's splits, by name."""
        if not self.data.split_source:
            return {}
        samples, folds = self._internal_index["sample"], self._internal_index[TEST_FOLD_COLUMN]
        return {f"run {fold + 1}": (samples[folds != fold], samples[folds == fold]) for fold in range(folds.max() + 1)}

    @cached_property
    def patient_by_sample(self) -> pd.Series | None:
        """Each sample's patient."""
        return self._internal_index["patient"].set_axis(self._internal_index["sample"]) if self.patient_source else None

    @cached_property
    def copies(self) -> Copies | None:
        """The duplicates among the internal samples."""
        if not self._sample_noun:
            return None
        pairs = self._duplicates.pairs[self._is_internal[self._duplicates.pairs].all(axis=1)]
        first, second = (self.data.index[["sample", "label"]].iloc[rows].reset_index(drop=True) for rows in pairs.T)
        table = first.join(second.add_prefix("other_"))
        return Copies(
            table,
            self._sample_noun,
            len(self._internal_index),
            self._duplicates.is_certain,
            self._duplicates.detectable_fraction,
        )

    @cached_property
    def inspection(self) -> Inspection:
        """The index and the inputs of the internal samples."""
        data, sample_count = self.data, len(self._internal_index)  # the external samples come last
        index = self._internal_index.assign(
            tested=self._internal_index[TEST_FOLD_COLUMN if data.split_source else GROUPED_FOLD] == 0
        )
        inputs = pd.DataFrame(index=index.index) if data.table is None else data.table.iloc[:sample_count]
        coded = {column.name for column in data.columns if column.is_nominal}
        metadata_ranks = {name: ranks[:sample_count] for name, ranks in data.metadata_ranks.items()}
        return Inspection(index, inputs, coded, metadata_ranks, bool(data.split_source), data.classes.spellings)

    def compute_summary_features(self, rows: np.ndarray) -> pd.DataFrame:
        """Summarize samples by their inputs, by 8 × 8 thumbnails, or by the categorical columns of their list."""
        if self.data.table is not None:
            return self.data.table.iloc[rows]
        if self.data.thumbnails is not None:
            return pd.DataFrame([resize_image(image, 8).ravel() for image in self.data.thumbnails[rows]])
        return pd.DataFrame(
            {name: ranks[rows] for name, ranks in self.data.metadata_ranks.items() if ranks.max() < MAX_CATEGORY_COUNT}
        )

    @cached_property
    def adjacent_neighbour_fraction(self) -> float:
        """The fraction of images whose nearest neighbour is in a nearby file, and not of the same known patient."""
        if self.data.thumbnails is None or len(self._internal_index) < MIN_IMAGES_PER_CLASS * len(
            self.data.classes.names
        ):
            return 0.0
        rows = np.arange(min(len(self._internal_index), MAX_COMPARED_IMAGES))
        X = self.compute_summary_features(rows).to_numpy(np.float32)
        distances = (X**2).sum(axis=1) - 2 * X @ X.T
        np.fill_diagonal(distances, np.inf)
        nearest, groups = distances.argmin(axis=1), self._internal_index["group"].to_numpy()[rows]
        is_nearby = np.abs(nearest - rows) <= MAX_FILE_DISTANCE
        return float(np.mean(is_nearby & ((groups != groups[nearest]) | (groups == ""))))


def find_duplicates(data: OwnData) -> tuple[EqualRows, str]:
    """Find equal rows, copied images, or files that are listed twice.

    The second result is the noun for a sample in messages, or "" if there is nothing to compare.
    """
    if data.table is not None:
        return find_equal_rows(data.table), "row"
    if data.grey_images is not None:
        pairs = find_copies(data.grey_images, jobs=min(os.cpu_count() or 1, 8))
        return EqualRows(pairs[["i", "j"]].to_numpy(int), True, 1.0), "image"
    file_codes = pd.factorize(pd.Series(list(map(str, data.files or ())), dtype=str))[0]
    first_rows = np.unique(file_codes, return_index=True)[1][file_codes]
    repeated_rows = np.flatnonzero(first_rows != np.arange(len(file_codes)))
    return EqualRows(np.c_[first_rows[repeated_rows], repeated_rows], True, 0.0), "file" if data.files else ""

"""The cohort of a user's study: a stratified subset of its samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from second_opinion.datasets import Cohort, Dataset
from second_opinion.own.data import THUMBNAIL_SIZE, OwnData
from second_opinion.own.splits import GROUPED_FOLD, ORIGINAL
from second_opinion.readers.images import read_images


@dataclass(frozen=True)
class SampleSubset(Cohort):
    """Up to `limit` of the samples that `mask_column` marks, balanced over classes and folds.

    With `fold_column`, all of its fold 0 is added as the test set. Otherwise samples are taken group by group.
    """

    mask_column: str = ORIGINAL
    limit: int | None = None
    fold_column: str | None = None

    def select_rows(self, data: Dataset) -> np.ndarray:
        """Return the row indices of the subset, shuffled."""
        order = super().select_rows(data)
        order = order[data.index[self.mask_column].to_numpy()[order]]
        if self.limit is None or self.limit >= len(order):
            return order
        if self.fold_column is None and data.index["group"].iloc[0]:
            groups = pd.factorize(data.index["group"])[0]
            group_ranks = np.random.default_rng(self.seed).permutation(groups.max() + 1)
            order = order[group_ranks[groups[order]].argsort(kind="stable")]
        folds = data.index[self.fold_column or GROUPED_FOLD].to_numpy()[order]
        is_test = folds == 0 if self.fold_column else np.zeros(len(order), bool)
        strata = pd.Series((pd.factorize(data.index["label"])[0][order] * 100 + folds)[~is_test])
        stratum_ranks = strata.groupby(strata).cumcount().to_numpy()
        candidates = np.flatnonzero(stratum_ranks < self.limit)
        selected = np.flatnonzero(~is_test)[candidates[stratum_ranks[candidates].argsort(kind="stable")[: self.limit]]]
        return order[np.sort(np.r_[selected, np.flatnonzero(is_test)])]

    def read_rows(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """Load the table rows or the images at the indices `rows`."""
        assert isinstance(data, OwnData)
        if data.thumbnails is not None and self.size == THUMBNAIL_SIZE:
            return np.asarray(data.thumbnails[rows])
        if data.files is None or self.size is None:
            return super().read_rows(data, rows)
        return read_images([data.files[row] for row in rows], self.size, data.schema.rendering)

"""The subset of a dataset that an experiment uses, specified without reading the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.datasets.dataset import Dataset
from second_opinion.errors import UserError
from second_opinion.readers.images import read_images
from second_opinion.readers.pixels import resize_image


@dataclass
class Samples:
    """A loaded cohort: the table rows or images `X`, and the matching rows of the dataset's `index`."""

    X: np.ndarray
    index: pd.DataFrame

    @property
    def y(self) -> np.ndarray:
        """The class of each sample."""
        return self.index["label"].to_numpy(str)


@dataclass(frozen=True)
class Cohort:
    """Specifies which samples to draw from a dataset, and their representation.

    Parameters
    ----------
    dataset : str
        The name of a registered dataset.
    per_class : dict of str to int, optional
        The number of samples to draw at random, by label. None selects all samples.
    size : int, optional
        For images, the side length in pixels.
    columns : tuple of str, optional
        For a table, the columns to use. By default, all.
    seed : int, default=0
        Seeds the draw, and the shuffle that hides the file order from a model.
    coded : tuple of str, default=()
        The table columns whose values are nominal codes.

    Examples
    --------
    >>> from second_opinion.datasets.generated import generate_dataset
    >>> cohort = Cohort("covid-ct", {"COVID-19": 3, "non-COVID": 2}, size=32)
    >>> cohort.load_samples(generate_dataset("covid-ct")).X.shape
    (5, 32, 32)
    """

    dataset: str
    per_class: dict[str, int] | None = None
    size: int | None = None
    columns: tuple[str, ...] | None = None
    seed: int = 0
    coded: tuple[str, ...] = ()

    def select_rows(self, data: Dataset) -> np.ndarray:
        """Return the positions of this cohort's samples in `data.index`, in shuffled order."""
        order = np.random.default_rng(self.seed).permutation(len(data.index))
        if self.per_class is None:
            return order
        labels = data.index["label"].to_numpy(str)[order]
        is_selected = np.zeros(len(order), bool)
        for label, count in self.per_class.items():
            class_rows = np.flatnonzero(labels == label)
            if len(class_rows) < count:
                raise UserError(
                    f"per_class must be at most {len(class_rows):,} for {label} in {self.dataset}; got {count:,}"
                )
            is_selected[class_rows[:count]] = True
        return order[is_selected]

    def read_rows(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """Read the samples at the positions `rows`, as an array of shape (n, n_columns) or (n, size, size)."""
        if data.table is not None:
            return np.asarray(data.table[list(self.columns or data.table)].iloc[rows])
        if self.size is None:
            raise UserError(f"size is required, because {self.dataset} has images; got size=None")
        if data.pixels is not None:
            return np.stack([resize_image(image, self.size) for image in data.pixels[rows]])
        assert data.files is not None
        return read_images([data.files[row] for row in rows], self.size)

    def load_samples(self, data: Dataset) -> Samples:
        """Load this cohort's samples from `data`, in shuffled order."""
        rows = self.select_rows(data)
        return Samples(self.read_rows(data, rows), data.index.iloc[rows].reset_index(drop=True))


@dataclass(frozen=True)
class View:
    """A transformation of a cohort. A subclass overrides `load_samples`."""

    cohort: "Cohort | View"

    def __getattr__(self, name: str) -> Any:
        if name in ("dataset", "size", "columns", "seed", "coded", "select_rows", "read_rows"):
            return getattr(self.cohort, name)
        raise AttributeError(name)

    def load_samples(self, data: Dataset) -> Samples:
        """Load the transformed samples."""
        return self.cohort.load_samples(data)

    def hash_extra_inputs(self, data: Dataset) -> str:
        """Hash any input of this view that the dataset's fingerprint does not cover."""
        return ""

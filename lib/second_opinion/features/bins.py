"""Quantile binning of columns."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin


class QuantileBins(TransformerMixin, BaseEstimator):
    """Bins for gradient boosting, whose own take ten times as long as its trees once classes are weighted."""

    def __init__(self, bins: int = 255) -> None:
        self.bins = bins

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Compute each column's `edges_`. `X` must have no missing values."""
        self.edges_ = []
        for column in np.sort(np.asarray(X).T):
            boundary_indices = np.flatnonzero(np.diff(column))  # the last position of each value
            if len(boundary_indices) >= self.bins:
                quantile_positions = np.linspace(0, len(column), self.bins + 1)[1:-1]
                boundary_indices = np.unique(
                    boundary_indices[
                        np.minimum(np.searchsorted(boundary_indices, quantile_positions), len(boundary_indices) - 1)
                    ]
                )
            self.edges_.append((column[boundary_indices].astype(float) + column[boundary_indices + 1]) / 2)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Replace each value by the index of its bin."""
        bin_indices = [
            np.searchsorted(edges, column) for edges, column in zip(self.edges_, np.asarray(X).T, strict=True)
        ]
        return np.array(bin_indices, float).T

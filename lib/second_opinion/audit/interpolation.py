"""Detect rows that were interpolated between two other rows."""

from itertools import product

import numpy as np
from sklearn.neighbors import NearestNeighbors


class InterpolationDetector:
    """Detects rows on the line segment between two of their `neighbour_count` nearest rows in `X`, which is one class.

    A column with at least 10% missing values is ignored, and so is a row with a missing value in another column.
    `is_applicable` is whether the rows vary finely in three directions; with fewer, real rows are collinear too.
    """

    def __init__(self, X: np.ndarray, neighbour_count: int = 10) -> None:
        sample = X[:: len(X) // 5_000 + 1]
        sample = sample[:, column_mask := np.isnan(sample).mean(axis=0) < 0.1]
        sample = sample[~np.isnan(sample).any(axis=1)].astype(float)
        self.is_applicable = False
        if len(sample) <= 2 * neighbour_count:
            return
        varies = np.ptp(sample, axis=0) > 0
        sample, X = sample[:, varies], X[:, np.flatnonzero(column_mask)[varies]]
        self._is_complete = ~np.isnan(X).any(axis=1)
        self._X, self._std, self._neighbour_count = X, sample.std(axis=0), neighbour_count
        # Each column's resolution, to which an interpolated value is rounded or truncated.
        min_differences = [np.diff(np.unique(column)).min() for column in sample.T]
        self._resolution = np.maximum(min_differences, 2e-6 * np.abs(sample).max(axis=0))
        is_fine = self._std > 3 * self._resolution
        if is_fine.sum() >= 3:
            self.is_applicable = (np.linalg.eigvalsh(np.corrcoef(sample[:, is_fine].T)) > 0.01).sum() >= 3

    def test_sample(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Test up to `count` rows, with a negative and a positive control.

        Returns three masks of whether a point is on a segment, to within each column's resolution: for the rows, for
        the rows perturbed by a few resolution steps, and for points interpolated between each row and a neighbour.
        """
        rng, rows = np.random.default_rng(0), self._X[self._is_complete]
        points = rows[rng.permutation(len(rows))[:count]].astype(float)
        neighbours = self._find_neighbours(points, rows, self._neighbour_count)
        # Perturb along the difference of two rows, which preserves linear relations among the columns.
        shift = np.subtract(*rows[rng.integers(len(rows), size=(2, len(points)))])
        perturbed = points + shift * 3 / np.maximum(np.sort(np.abs(shift / self._resolution), axis=1)[:, -3:-2], 6)
        interpolated = rng.random((len(points), 1)) * (
            neighbours[0][np.arange(len(points)), rng.integers(1, 6, len(points))] - points
        )
        interpolated = points + np.floor(interpolated / self._resolution) * self._resolution
        distances = (
            self._compute_distances(points, neighbours),
            self._compute_distances(perturbed, self._find_neighbours(perturbed, rows, self._neighbour_count)),
            self._compute_distances(interpolated, neighbours),
        )
        return distances[0] <= 1, distances[1] <= 1, distances[2] <= 1

    def find_interpolated_rows(self, tolerance: float, max_rounds: int = 6) -> np.ndarray:
        """Return a mask of the rows within `tolerance` resolution steps of a segment.

        On a segment with many interpolated rows, an endpoint may not be among a row's nearest neighbours. So each
        round removes the detected rows and tests the remainder again.
        """
        is_interpolated = np.zeros(len(self._X), bool)
        for _ in range(max_rounds):
            remaining_indices = np.flatnonzero(self._is_complete & ~is_interpolated)
            rows = self._X[remaining_indices]
            if len(rows) <= 2 * self._neighbour_count:
                break
            neighbours = self._find_neighbours(rows, rows, 2 * self._neighbour_count)
            is_detected = self._compute_distances(rows.astype(float), neighbours) <= tolerance
            if not is_detected.any():
                break
            is_interpolated[remaining_indices[is_detected]] = True
        return is_interpolated

    def _find_neighbours(self, points: np.ndarray, rows: np.ndarray, count: int) -> list[np.ndarray]:
        """Return each point's nearest rows under the raw and the standardized metric; an oversampler may use either."""
        neighbours = []
        for scale in (np.ones_like(self._std), self._std):
            scaled = [((array - rows[0]) / scale.astype(np.float32)).astype(np.float32) for array in (rows, points)]
            search = NearestNeighbors(n_neighbors=count + 1, algorithm="brute").fit(scaled[0])
            neighbours.append(rows[search.kneighbors(scaled[1], return_distance=False)])
        return neighbours

    def _compute_distances(self, points: np.ndarray, neighbours: list[np.ndarray]) -> np.ndarray:
        """Return each point's Chebyshev distance to the closest segment, in resolution steps."""
        distances = np.full(len(points), np.inf)
        starts, ends = np.triu_indices(neighbours[0].shape[1], 1)
        for endpoints, chunk in product(neighbours, np.array_split(np.arange(len(points)), points.size // 5_000 + 1)):
            offsets = (endpoints[chunk] - points[chunk, None]) / self._resolution
            is_apart = np.abs(offsets).max(axis=2) > 3  # a copy of an endpoint is not an interpolation
            products = offsets @ offsets.transpose(0, 2, 1)
            inner = products[:, starts, ends]
            start_norms, end_norms = products[:, starts, starts], products[:, ends, ends]
            squared_length = np.maximum(start_norms + end_norms - 2 * inner, 1e-9)
            position = (start_norms - inner) / squared_length
            is_close = start_norms - position**2 * squared_length <= 4 * offsets.shape[2] + 1e-9 * start_norms
            is_between = is_apart[:, starts] & is_apart[:, ends] & (position > 0) & (position < 1)
            point_indices, pair_indices = np.nonzero(is_close & is_between)
            start = offsets[point_indices, starts[pair_indices]]
            direction = offsets[point_indices, ends[pair_indices]] - start
            residuals = np.abs(start + position[point_indices, pair_indices, None] * direction).max(axis=1)
            # A segment that spans only one or two columns is hit by chance.
            is_informative = (np.abs(direction) > 3).sum(axis=1) >= 3
            np.minimum.at(distances, chunk[point_indices[is_informative]], residuals[is_informative])
        return distances


def find_fractional_rows(X: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
    """Return a mask of the rows of `X` with a fraction in a column that has a few integer values in `other_rows`."""
    is_interpolated = np.zeros(len(X), bool)
    for column, other_column in zip(X.T, other_rows.T, strict=True):
        levels = np.unique(other_column[~np.isnan(other_column)])
        if not 2 <= len(levels) <= min(10, len(other_column) / 10) or (levels % 1).any():
            continue
        is_fractional = (column > levels[0]) & (column < levels[-1]) & (column % 1 > 0)
        if len(np.unique(column[is_fractional])) >= 5:  # mean imputation gives a single value
            is_interpolated |= is_fractional
    return is_interpolated

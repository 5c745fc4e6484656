"""Downscaled images, which propose copies that have no keypoints, and detect templates."""

from collections.abc import Sequence

import cv2
import numpy as np

from second_opinion.readers.pixels import resize_image


class Thumbnails:
    """The high-pass detail of each downscaled image, as a unit vector in `vectors`. A flat image's is zero.

    `reference_count` random images represent the dataset in `find_typical_image`.
    """

    def __init__(
        self, images: Sequence[np.ndarray], side: int = 32, blur_sigma: float = 1.5, reference_count: int = 200
    ) -> None:
        self.vectors = np.zeros((len(images), side * side), np.float32)
        for vector, image in zip(self.vectors, images, strict=True):
            small = resize_image(image, side).astype(np.float32)
            if np.ptp(small):
                detail = (small - cv2.GaussianBlur(small, (0, 0), blur_sigma)).ravel()
                vector[:] = detail / np.linalg.norm(detail)
        grid = np.arange(side * side).reshape(side, side)
        self._orientations = np.array(
            [np.rot90(array, turns).ravel() for array in (grid, grid.T) for turns in range(4)]
        )
        self._side = side
        self._reference_indices = np.random.default_rng(0).permutation(len(images))[:reference_count]
        self._reference_vectors = self.vectors[self._reference_indices]

    def project_vectors(self, length: int = 64) -> np.ndarray:
        """Project each thumbnail in its eight orientations on random directions, as int8 of shape (n, 8, length)."""
        directions = np.random.default_rng(0).standard_normal((self.vectors.shape[1], length), np.float32)
        projected = (32 * (self.vectors @ directions[order]) for order in self._orientations)
        return np.stack([array.round().clip(-127, 127).astype(np.int8) for array in projected], axis=1)

    def align(self, i: int, j: int, size: int) -> tuple[float, np.ndarray]:
        """Return the correlation and the affine map of the best quarter turn or reflection from image `i` to `j`.

        `size` is the side of the full images, in pixels.
        """
        correlations = self.vectors[j][self._orientations] @ self.vectors[i]
        # The images of the origin, and of the unit steps in x and y, in the other thumbnail.
        rows, columns = np.divmod(self._orientations[correlations.argmax(), [0, 1, self._side]], self._side)
        origin, x_step, y_step = np.c_[columns, rows]
        return float(correlations.max()), np.c_[x_step - origin, y_step - origin, (size - 1.0) * (origin > 0)]

    def find_typical_image(self, position: int, fraction: float, min_rank: int = 10) -> int | None:
        """Return the reference image whose similarity to image `position` is exceeded by `fraction` of them.

        The rank is at least `min_rank`. Return None if the dataset is too small for that.
        """
        rank = max(round(fraction * len(self._reference_indices)), min_rank)
        if rank >= len(self._reference_indices):
            return None
        return int(
            self._reference_indices[
                np.argsort(-(self._reference_vectors @ self.vectors[position]), kind="stable")[rank]
            ]
        )

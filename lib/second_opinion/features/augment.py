"""Augmentation as a sampler: in a pipeline it acts during `fit` only, so scored images are never copied."""

import zlib

import cv2
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from second_opinion.features.base import validate_images


class Augment(BaseEstimator):
    """Add randomly rotated, scaled, shifted and mirrored copies of the training images.

    A copy depends only on its image and `random_state`, so its features can be cached across splits.
    Use it in imbalanced-learn's `Pipeline`, which lets a step change the number of samples.

    Parameters
    ----------
    copies : int, default=1
        Copies per image.
    rotation, scale, shift : float
        The largest change: in degrees, as a share of the size, and as a share of the side.
    flip : bool, default=False
        Whether half of the copies are mirrored left to right.
    random_state : int, optional
        Seeds the changes. None takes a `Study`'s seed, and is 0 elsewhere.

    Examples
    --------
    >>> images, labels = Augment(copies=2).fit_resample(np.zeros((2, 8, 8), np.uint8), ["ill", "well"])
    >>> images.shape, labels.tolist()
    ((6, 8, 8), ['ill', 'well', 'ill', 'well', 'ill', 'well'])
    """

    def __init__(
        self,
        copies: int = 1,
        rotation: float = 10.0,
        scale: float = 0.1,
        shift: float = 0.0,
        flip: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.copies = copies
        self.rotation = rotation
        self.scale = scale
        self.shift = shift
        self.flip = flip
        self.random_state = random_state

    def fit_resample(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Add the copies to a training set.

        Parameters
        ----------
        X : array-like of shape (n, height, width) or (n, height, width, 3)
            The images.
        y : array-like of shape (n,)
            Their classes.

        Returns
        -------
        tuple of ndarray
            The images followed by their copies, and the classes to match.
        """
        images = validate_images(X, colour=True)
        augmented = np.concatenate([images] * (self.copies + 1))
        for i in range(len(images), len(augmented)):
            augmented[i] = self.distort(augmented[i], copy=i // len(images))
        return augmented, np.tile(y, self.copies + 1)

    def distort(self, image: np.ndarray, copy: int) -> np.ndarray:
        """Make one copy of one image."""
        rng = np.random.default_rng([self.random_state or 0, copy, zlib.crc32(image.tobytes())])
        angle, zoom, x_shift, y_shift, mirror = rng.uniform(-1, 1, 5)
        height, width = image.shape[:2]
        centre = ((width - 1) / 2, (height - 1) / 2)
        matrix = cv2.getRotationMatrix2D(centre, angle * self.rotation, 1 + zoom * self.scale)
        matrix[:, 2] += self.shift * np.array([x_shift * width, y_shift * height])
        if self.flip and mirror > 0:
            image = cv2.flip(image, 1)
        return cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REFLECT_101)

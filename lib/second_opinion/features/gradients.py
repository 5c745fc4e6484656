"""A quick description of an image that needs no pretrained network."""

import cv2
import numpy as np

from second_opinion.features.base import ImageStep
from second_opinion.readers.pixels import resize_image


class Gradients(ImageStep):
    """Histograms of oriented gradients, with a thumbnail, the strength of fine detail, and each channel's levels."""

    takes_colour = True

    def __init__(self, cells: int = 6, directions: int = 8) -> None:
        self.cells, self.directions = cells, directions

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Compute one image's feature vector."""
        grey = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image).astype(np.float32)
        magnitude, angle = cv2.cartToPolar(cv2.Sobel(grey, -1, 1, 0, ksize=1), cv2.Sobel(grey, -1, 0, 1, ksize=1))
        rows, columns = (np.arange(n) * self.cells // n for n in grey.shape)
        direction = (angle * self.directions / np.pi).astype(int) % self.directions
        bins = (rows[:, None] * self.cells + columns) * self.directions + direction
        histograms = np.bincount(bins.ravel(), magnitude.ravel(), self.cells**2 * self.directions).reshape(
            self.cells**2, -1
        )
        normalized = histograms / (histograms.sum(axis=1, keepdims=True) + grey.size / self.cells**2)
        detail = np.log1p(resize_image(np.abs(cv2.Laplacian(grey, -1)), self.cells))
        levels = [np.bincount(channel.ravel() // 8, minlength=32) / grey.size for channel in np.atleast_3d(image).T]
        parts = (np.sqrt(normalized), detail, np.sqrt(levels), resize_image(image, 2 * self.cells) / 255)
        return np.concatenate([part.ravel() for part in parts], dtype=np.float32)

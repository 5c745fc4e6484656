"""Filters that clean or reshape an image."""

import cv2
import numpy as np

from second_opinion.features.base import ImageStep
from second_opinion.readers.pixels import resize_image


class MedianFilter(ImageStep):
    """Replace each pixel by the median of its `size` × `size` neighbourhood (edlfm_si, section 3.1).

    Parameters
    ----------
    size : int, default=3
        The side of the neighbourhood: an odd number of pixels.

    Examples
    --------
    >>> speck = np.zeros((1, 5, 5), np.uint8)
    >>> speck[0, 2, 2] = 255
    >>> int(MedianFilter().transform(speck).max())
    0
    """

    takes_colour = True

    def __init__(self, size: int = 3) -> None:
        self.size = size

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Apply the step to one image."""
        return cv2.medianBlur(image, self.size)


class EqualizeHistogram(ImageStep):
    """Spread the grey levels evenly (aco_alo_svm, section 5.2)."""

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Apply the step to one image."""
        return cv2.equalizeHist(image)


class AdaptiveGaussian(ImageStep):
    """A Gaussian blur that is wide where the image is flat and narrow at edges (shmdnn, eq. 1).

    At each pixel, sigma = `sigma` · m / (m + v), where v is the variance in a `window` around it and
    m the image's mean v. The result is interpolated between blurs at five fixed sigmas.

    Parameters
    ----------
    sigma : float, default=1.5
        The widest blur's standard deviation, in pixels.
    window : int, default=5
        The side of the neighbourhood whose variance is measured.
    """

    cache_in_memory = True

    def __init__(self, sigma: float = 1.5, window: int = 5) -> None:
        self.sigma = sigma
        self.window = window

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Apply the step to one image."""
        pixels, window_shape = image.astype(np.float32), (self.window, self.window)
        variance = np.maximum(cv2.blur(pixels * pixels, window_shape) - cv2.blur(pixels, window_shape) ** 2, 0)
        mean_variance = variance.mean() + np.float32(1e-6)
        level = 4 * mean_variance / (mean_variance + variance)
        result = np.zeros_like(pixels)
        for k in range(5):
            blurred = cv2.GaussianBlur(pixels, (0, 0), self.sigma * k / 4) if k else pixels
            result += np.maximum(1 - np.abs(level - k), 0) * blurred
        return result.round().astype(np.uint8)


class Resize(ImageStep):
    """Bring each image to `size` × `size`.

    Parameters
    ----------
    size : int, default=16
        The new side, in pixels.
    """

    takes_colour = True

    def __init__(self, size: int = 16) -> None:
        self.size = size

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Apply the step to one image."""
        return resize_image(image, self.size)


class Flatten(ImageStep):
    """Each image as one row of values from 0 to 1."""

    takes_colour = True

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Apply the step to one image."""
        return image.ravel() / np.float32(255)

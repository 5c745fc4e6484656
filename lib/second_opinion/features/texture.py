"""The hand-crafted features of aco_alo_svm (section 5.3)."""

from functools import cache

import cv2
import numpy as np
from scipy import fft

from second_opinion.features.base import ImageStep


class Moments(ImageStep):
    """Mean, variance, skewness and excess kurtosis of the histogram (eq. 8-11, with their usual exponents)."""

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Apply the step to one image."""
        probabilities = cv2.calcHist([image], [0], None, [256], [0, 256]).ravel().astype(float) / image.size
        mean = probabilities @ np.arange(256)
        variance, third_moment, fourth_moment = (probabilities @ (np.arange(256) - mean) ** k for k in (2, 3, 4))
        shape = [third_moment / variance**1.5, fourth_moment / variance**2 - 3] if variance > 0 else [0.0, 0.0]
        return np.array([mean, variance, *shape])


class Gabor(ImageStep):
    """Mean and deviation of the response magnitude to a bank of Gabor wavelets (section 5.3.1).

    Each wavelet is one octave wide. The image is treated as periodic, and filtered by FFT.

    Parameters
    ----------
    frequencies : tuple of float, default=(0.05, 0.1, 0.2, 0.4)
        In cycles per pixel.
    orientations : int, default=6
        How many, spread evenly over 180°.
    """

    cache_on_disk = True

    def __init__(self, frequencies: tuple[float, ...] = (0.05, 0.1, 0.2, 0.4), orientations: int = 6) -> None:
        self.frequencies = frequencies
        self.orientations = orientations

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Apply the step to one image."""
        spectrum = fft.fft2(image / np.float32(255))
        features = []
        for wavelet in _make_gabor_bank(image.shape, tuple(self.frequencies), self.orientations):
            mean, deviation = cv2.meanStdDev(np.abs(fft.ifft2(spectrum * wavelet, overwrite_x=True)))
            features += [mean.item(), deviation.item()]
        return np.array(features)


@cache
def _make_gabor_bank(shape: tuple[int, int], frequencies: tuple[float, ...], orientations: int) -> np.ndarray:
    """Each wavelet's spectrum: a Gaussian about its frequency, wrapped round at the Nyquist limit."""
    bank = []
    for frequency in frequencies:
        sigma = 3 * np.sqrt(np.log(2) / 2) / (np.pi * frequency)
        for angle in np.arange(orientations) * np.pi / orientations:
            rows, columns = (
                np.exp(-2 * (np.pi * sigma * (fft.fftfreq(n) - centre + np.c_[[-1, 0, 1]])) ** 2).sum(axis=0)
                for n, centre in zip(shape, frequency * np.array([np.sin(angle), np.cos(angle)]), strict=True)
            )
            bank.append(np.outer(rows, columns))
    spectra = np.array(bank, np.float32)
    return np.where(spectra < 1e-12, 0, spectra)  # denormal numbers would slow the FFT


class GLCM(ImageStep):
    """Contrast, correlation, energy and homogeneity of grey-level co-occurrence (eq. 12-15).

    There is one symmetric matrix for each distance and each of four directions. As in the paper,
    energy is the sum of squares, and homogeneity divides by 1 + |i - j|.

    Parameters
    ----------
    distances : tuple of int, default=(1, 2, 4)
        Between the two pixels of a pair.
    levels : int, default=32
        The number of grey levels that the image is reduced to.
    """

    cache_on_disk = True

    def __init__(self, distances: tuple[int, ...] = (1, 2, 4), levels: int = 32) -> None:
        self.distances = distances
        self.levels = levels

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Apply the step to one image."""
        grey = cv2.LUT(image, (np.arange(256) * self.levels // 256).astype(np.uint8))
        pairs = [
            pair
            for d in self.distances
            for pair in (
                (grey[:, :-d], grey[:, d:]),
                (grey[:-d, :-d], grey[d:, d:]),
                (grey[:-d], grey[d:]),
                (grey[:-d, d:], grey[d:, :-d]),
            )
        ]
        counts = np.array([cv2.calcHist(pair, [0, 1], None, [self.levels] * 2, [0, self.levels] * 2) for pair in pairs])
        p = (counts + counts.transpose(0, 2, 1)).reshape(len(pairs), -1).astype(float)
        p /= p.sum(axis=1, keepdims=True)
        i, j = np.indices((self.levels, self.levels), float).reshape(2, -1)
        contrast, variance = p @ (i - j) ** 2, p @ i**2 - (p @ i) ** 2
        correlation = 1 - contrast / (2 * np.maximum(variance, 1e-9))  # since p is symmetric
        return np.c_[contrast, correlation, (p**2).sum(axis=1), p @ (1 / (1 + np.abs(i - j)))].ravel()

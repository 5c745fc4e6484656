"""Align one image with another, and measure the agreement of their detail."""

from typing import NamedTuple

import cv2
import numpy as np


class Overlay(NamedTuple):
    """Two images in one coordinate frame, and the mask of the pixels where both have content."""

    first: np.ndarray
    second: np.ndarray
    shared: np.ndarray


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32, copy=False), (2 * round(2.5 * sigma) + 1,) * 2, sigma)


def _match_histograms(overlay: Overlay) -> list[np.ndarray]:
    """Return both images, with the richer histogram matched to the other. This undoes gamma and clipping."""
    images = [overlay.first, overlay.second]
    counts = [np.bincount(image[overlay.shared], minlength=256) for image in images]
    order = -1 if counts[0] @ counts[0] > counts[1] @ counts[1] else 1
    images, counts = images[::order], counts[::order]
    # Each grey level becomes the mean of the other image's pixels of the same ranks.
    ranks, target_ranks = (np.r_[0, np.cumsum(array)] for array in counts)
    sums = np.interp(ranks, target_ranks, np.r_[0, np.cumsum(counts[1] * np.arange(256))])
    used = np.flatnonzero(counts[0])
    table = np.interp(np.arange(256), used, np.diff(sums)[used] / counts[0][used])
    return [cv2.LUT(images[0], table.astype(np.float32)), images[1].astype(np.float32)][::order]


def _compute_details(images: list[np.ndarray], shared: np.ndarray, band: tuple[float, float]) -> list[np.ndarray]:
    """Return each image's difference of Gaussians, computed from the shared pixels only."""
    mask = shared.astype(np.float32)
    fine, coarse = (mask / np.maximum(_blur(mask, sigma), 1e-6) for sigma in band)
    return [_blur(image * mask, band[0]) * fine - _blur(image * mask, band[1]) * coarse for image in images]


def _compute_content_mask(image: np.ndarray, black_level: float) -> np.ndarray:
    """Return the convex hull of the non-black pixels, which excludes the fill of a rotation or translation."""
    mask = np.zeros_like(image)
    outlines = cv2.findContours(
        (image > black_level * image.max()).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )[0]
    if outlines:
        cv2.fillConvexPoly(mask, cv2.convexHull(np.concatenate(outlines)), (1,))
    return mask


def overlay_images(
    first: np.ndarray,
    second: np.ndarray,
    affine: np.ndarray,
    min_overlap: float,
    black_level: float = 0.05,
    margin: int = 3,
) -> Overlay | None:
    """Warp `first` into the frame of `second`, or return None if they share under `min_overlap` of either's content.

    `black_level` is a fraction of the image's maximum. `margin` pixels are eroded from the shared area.
    """
    size, first_mask, second_mask = (
        second.shape[::-1],
        _compute_content_mask(first, black_level),
        _compute_content_mask(second, black_level),
    )
    shared = cv2.warpAffine(first_mask, affine, size, flags=cv2.INTER_NEAREST) & second_mask
    areas = np.count_nonzero(first_mask) * abs(np.linalg.det(affine[:, :2])), np.count_nonzero(second_mask)
    if np.count_nonzero(shared) < min_overlap * max(areas):
        return None
    shared = cv2.erode(shared, np.ones((2 * margin + 1,) * 2, np.uint8), borderValue=(0,))
    warped = cv2.warpAffine(first, affine, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return Overlay(warped, second, shared > 0) if shared.any() else None


def refine_alignment(overlay: Overlay, affine: np.ndarray, band: tuple[float, float] = (1.0, 3.0)) -> np.ndarray:
    """Improve the `affine` of an overlay by one Lucas-Kanade step, on the difference of Gaussians of sigmas `band`."""
    first, second = _compute_details(_match_histograms(overlay), overlay.shared, band)
    rows, columns = (2 * array for array in np.nonzero(overlay.shared[::2, ::2]))
    coordinates = np.array([columns, rows, np.ones_like(rows)], float)
    gradient_y, gradient_x = (gradient[rows, columns] for gradient in np.gradient((first + second) / 2))
    jacobian = np.r_[gradient_x * coordinates, gradient_y * coordinates]
    step = np.linalg.lstsq(jacobian @ jacobian.T, jacobian @ (second - first)[rows, columns], rcond=None)[0]
    return cv2.invertAffineTransform(np.eye(2, 3) + step.reshape(2, 3)) @ np.r_[affine, [[0, 0, 1]]]


def _downscale(images: list[np.ndarray], shared: np.ndarray, factor: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the images downscaled by `factor`, and the mask of their fully shared pixels."""
    *small, covered = (
        cv2.resize(array, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        for array in (*images, shared.astype(np.float32))
    )
    return small, covered == 1


def measure_agreement(
    overlay: Overlay,
    early_stop: float = 0.0,
    quantile: float = 0.15,
    noise: float = 0.8,
    factors: tuple[int, ...] = (4, 1),
    band: tuple[float, float] = (0.8, 2.0),
    window_sigma: float = 3.0,
    blur_sigmas: tuple[float, ...] = (0.6, 0.9, 1.3, 1.8),
) -> float:
    """Return a low quantile of the local concordance of detail: 1 for equal detail, near 0 for unrelated or none.

    Adjacent slices agree along the body's outline, and two radiographs in their lettering, but only copies agree
    everywhere. A pixel is weighted by whether its detail exceeds `noise` grey levels, and not by its strength.

    The result is the minimum over the downscaling `factors`; a score below `early_stop` is returned at once. Detail is
    the difference of Gaussians of sigmas `band`. `blur_sigmas` are tried on the sharper image, in case the other was
    upscaled.
    """
    matched_images, noise_energy, scores = _match_histograms(overlay), 2 * noise**2, []
    for factor in factors:
        images, shared = _downscale(matched_images, overlay.shared, factor)
        soft, sharp = sorted(_compute_details(images, shared, band), key=cv2.norm)
        candidates = [sharp] + [_blur(sharp, sigma) * shared for sigma in blur_sigmas]
        sharp = candidates[np.argmin([cv2.norm(array, soft) for array in candidates])]
        energy, error = (
            _blur(squares, window_sigma)[::2, ::2][shared[::2, ::2]]
            for squares in (soft**2 + sharp**2, (soft - sharp) ** 2)
        )
        if (energy > noise_energy).any():
            local, weights = 1 - error / (energy + noise_energy), energy / (energy + noise_energy)
            scores.append(float(np.quantile(local, quantile, weights=weights, method="inverted_cdf")))
            if scores[-1] < early_stop:
                break
    return min(scores, default=0.0)


def is_enlarged(image: np.ndarray, band: tuple[float, float] = (0.8, 2.0), ratio: float = 0.42) -> bool:
    """Return whether an image lacks fine detail, as it does after upscaling by a factor of two or more."""
    fine, coarse = (_blur(image, sigma) for sigma in band)
    return bool(np.abs(image - fine).mean() < ratio * np.abs(fine - coarse).mean())


def measure_largest_difference(overlay: Overlay, factor: int = 8) -> float:
    """Return the largest grey-level difference of any patch of side `factor`, after histogram matching."""
    (first, second), shared = _downscale(_match_histograms(overlay), overlay.shared, factor)
    return float(np.abs(first - second)[shared].max(initial=0))

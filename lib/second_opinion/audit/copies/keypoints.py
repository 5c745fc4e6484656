"""SIFT keypoints (Lowe, 2004), and the affine maps between the keypoints of two images."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np


class Keypoints(NamedTuple):
    """The keypoints of one image."""

    coordinates: np.ndarray  # float32, shape (n, 2): column and row
    descriptors: np.ndarray  # uint8, shape (n, 128): RootSIFT, scaled to a norm of 255


def detect_keypoints(
    image: np.ndarray,
    max_keypoints: int,
    window_sigma: float = 6.0,
    min_contrast: float = 4.0,
    edge_threshold: float = 100.0,
    contrast_threshold: float = 0.02,
) -> Keypoints:
    """Detect the strongest keypoints, after local contrast normalization so that lettering does not dominate.

    `window_sigma` is in pixels and `min_contrast` in grey levels. A high `edge_threshold` keeps keypoints on lines.
    """
    grey = image.astype(np.float32)
    detail = grey - cv2.GaussianBlur(grey, (0, 0), window_sigma)
    contrast = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), window_sigma))
    normalized = np.clip(128 + 64 * detail / (contrast + min_contrast), 0, 255).astype(np.uint8)
    sift = cv2.SIFT.create(
        max_keypoints, contrastThreshold=contrast_threshold, edgeThreshold=edge_threshold, enable_precise_upscale=True
    )
    points, histograms = sift.detectAndCompute(normalized, None)
    if not points:
        return Keypoints(np.empty((0, 2), np.float32), np.empty((0, 128), np.uint8))
    roots = 255 * np.sqrt(histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1))
    return Keypoints(
        np.array([point.pt for point in points[:max_keypoints]], np.float32),
        roots[:max_keypoints].round().astype(np.uint8),
    )


def mirror_descriptors(descriptors: np.ndarray) -> np.ndarray:
    """Return the descriptors of the mirror image, which are a permutation of the same bins."""
    return descriptors[:, np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()]


def reduce_descriptors(
    keypoints: Sequence[Keypoints], component_count: int = 32, sample_size: int = 200
) -> list[np.ndarray]:
    """Project descriptors on mirror-invariant principal components, fitted on about `sample_size` images, as int8."""
    sample = np.concatenate([item.descriptors for item in keypoints[:: len(keypoints) // sample_size + 1]]).astype(
        float
    )
    asymmetry = sample - mirror_descriptors(sample)
    handedness = np.linalg.eigh(asymmetry.T @ asymmetry)[1][:, -1]

    def canonicalize(descriptors: np.ndarray) -> np.ndarray:
        return np.where((descriptors @ handedness < 0)[:, None], mirror_descriptors(descriptors), descriptors)

    sample = canonicalize(sample)
    mean = sample.sum(axis=0) / max(len(sample), 1)
    axes = np.linalg.eigh((sample - mean).T @ (sample - mean))[1][:, -component_count:]
    reduced = ((canonicalize(item.descriptors) - mean) @ axes for item in keypoints)
    return [item.round().clip(-127, 127).astype(np.int8) for item in reduced]


def estimate_affine_maps(
    first: Keypoints,
    second: Keypoints,
    min_matches: int,
    max_error: float = 2.0,
    min_cosine: float = 0.88,
    max_scale: float = 3.0,
) -> list[np.ndarray]:
    """Estimate by RANSAC up to two affine maps of shape (2, 3) from `first` to `second`: unmirrored and mirrored.

    A map needs `min_matches` distinct inliers within `max_error` pixels, whose descriptors have a cosine above
    `min_cosine`. It scales no direction by more than `max_scale` or less than its inverse.
    """
    maps: list[np.ndarray] = []
    if min(len(first.coordinates), len(second.coordinates)) < min_matches:
        return maps
    for sign, descriptors in ((1, first.descriptors), (-1, mirror_descriptors(first.descriptors))):
        products = descriptors.astype(np.float32) @ second.descriptors.astype(np.float32).T
        best = products.argmax(axis=1)
        mutual = (products.argmax(axis=0)[best] == np.arange(len(best))) & (products.max(axis=1) > min_cosine * 255**2)
        if mutual.sum() < min_matches:
            continue
        source, target = first.coordinates[mutual], second.coordinates[best[mutual]]
        affine, inliers = cv2.estimateAffine2D(source, target, ransacReprojThreshold=max_error, maxIters=200)
        if affine is None or not np.isfinite(affine).all() or sign * np.linalg.det(affine[:, :2]) <= 0:
            continue
        inlier_count = len({tuple(point) for point in source[inliers.ravel() > 0].tolist()})
        longest, shortest = np.linalg.svd(affine[:, :2], compute_uv=False)
        if inlier_count >= min_matches and longest <= max_scale and shortest >= 1 / max_scale:
            maps.append(affine)
    return maps

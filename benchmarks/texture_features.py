"""aco_alo_svm's 24 Gabor responses and twelve co-occurrence matrices, in seconds per 256 px image.

Our time includes writing the feature cache. The test suite shows that the values agree.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import generated_images

CASES = {"Gabor": (200, 2), "GLCM": (2_000, 200)}  # images for us, and for the peer


def get_peers(case: str) -> dict[str, str]:
    return {"skimage": "peers"}


def time_workload(count: int, extract_features: Callable[[np.ndarray], Any]) -> dict[str, Any]:
    images, start_time = np.array([generated_images.make_image(i, 256) for i in range(count)]), time.perf_counter()
    extract_features(images)
    return {"seconds": round((time.perf_counter() - start_time) / count, 6)}


def measure_ours(case: str, scratch_directory: str) -> dict[str, Any]:
    from second_opinion import features

    return time_workload(CASES[case][0], getattr(features, case)().transform)


def measure_skimage(case: str, scratch_directory: str) -> dict[str, Any]:
    from skimage.feature import graycomatrix, graycoprops
    from skimage.filters import gabor

    def compute_gabor_features(image: np.ndarray) -> list[Any]:
        grey, angles = image / np.float32(255), np.arange(6) * np.pi / 6
        magnitudes = (np.hypot(*gabor(grey, f, angle, mode="wrap")) for f in (0.05, 0.1, 0.2, 0.4) for angle in angles)
        return [(magnitude.mean(), magnitude.std()) for magnitude in magnitudes]

    def compute_glcm_features(image: np.ndarray) -> list[Any]:
        p = graycomatrix(image // 8, [1, 2, 4], np.arange(4) * np.pi / 4, 32, symmetric=True, normed=True)
        return [graycoprops(p, name) for name in ("contrast", "correlation", "ASM", "homogeneity")]

    return time_workload(
        CASES[case][1],
        lambda images: list(map(compute_gabor_features if case == "Gabor" else compute_glcm_features, images)),
    )

"""Patient groups are inferred from image texture."""

import cv2
import numpy as np
import pytest

from second_opinion.papers.controls import patients


def test_patients_are_inferred_from_their_texture():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(8), rng.integers(5, 15, 8))
    sigmas = np.tile([0.4, 2.0, 0.8, 3.0], 2)[truth]
    noise = [rng.integers(256, size=(48, 48), dtype=np.uint8) for _ in sigmas]
    images = np.array([cv2.GaussianBlur(image, (0, 0), sigma) for image, sigma in zip(noise, sigmas, strict=True)])
    groups = patients.infer_groups(images, np.zeros(len(truth)), per_group=round(len(truth) / 8))
    assert patients.score_grouping(truth, groups)["adjusted_rand"] > 0.9
    assert patients.score_grouping([0, 0, 0, 1], [0, 0, 1, 1]) == pytest.approx(
        {"kept_together": 1 / 3, "purity": 1 / 2, "adjusted_rand": 0}
    )

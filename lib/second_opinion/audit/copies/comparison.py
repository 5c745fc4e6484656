"""Score a pair of images under each candidate alignment, and test the best against the thresholds."""

from dataclasses import dataclass

import cv2
import numpy as np

from second_opinion.audit.copies import overlay
from second_opinion.audit.copies.keypoints import Keypoints, estimate_affine_maps
from second_opinion.audit.copies.thumbnails import Thumbnails


@dataclass
class PairComparator:
    """Scores pairs of a dataset's images. `find_copies` documents the thresholds."""

    images: list[np.ndarray]
    keypoints: list[Keypoints]
    thumbnails: Thumbnails
    min_similarity: float
    min_overlap: float
    min_matches: int
    candidate_similarity: float
    template_fraction: float
    template_tolerance: float
    template_ratio: float
    max_refinements: int = 2

    def __call__(self, pair: tuple[int, int]) -> float:
        """Return the similarity of two images by position; 0 if they cannot be aligned, or share only a template."""
        i, j = pair
        first, second = self.images[i], self.images[j]
        candidates = [
            self._score_refined_alignment(first, second, affine)
            for affine in estimate_affine_maps(self.keypoints[i], self.keypoints[j], self.min_matches)
        ]
        correlation, affine = self.thumbnails.align(i, j, len(first))
        if correlation >= self.candidate_similarity:
            candidates.append(self._score_whole_images(first, second, affine))
        score, aligned = max(candidates, key=lambda candidate: candidate[0], default=(0.0, None))
        if aligned is None or score < self.min_similarity:
            return score
        return score if self._is_distinct_from_template(i, aligned) else 0.0

    def _score_whole_images(
        self, first: np.ndarray, second: np.ndarray, affine: np.ndarray
    ) -> tuple[float, overlay.Overlay | None]:
        aligned = overlay.overlay_images(first, second, affine, self.min_overlap)
        if aligned is None:
            return 0.0, None
        if overlay.is_enlarged(first) or overlay.is_enlarged(second):  # its finest detail is compression noise
            return overlay.measure_agreement(aligned, self.candidate_similarity, factors=(4, 2)), aligned
        return overlay.measure_agreement(aligned, self.candidate_similarity), aligned

    def _score_refined_alignment(
        self, first: np.ndarray, second: np.ndarray, affine: np.ndarray
    ) -> tuple[float, overlay.Overlay | None]:
        if abs(np.linalg.det(affine[:, :2])) > 1:  # compare at the smaller size, where both have the detail
            first, second, affine = second, first, cv2.invertAffineTransform(affine)
        aligned = overlay.overlay_images(first, second, affine, self.min_overlap)
        if aligned is None:
            return 0.0, None
        score = overlay.measure_agreement(aligned, self.candidate_similarity)
        for _ in range(self.max_refinements):
            # Outside this range, refinement does not change the decision.
            if not self.candidate_similarity <= score < (1 + self.min_similarity) / 2:
                break
            affine = overlay.refine_alignment(aligned, affine)
            refined = overlay.overlay_images(first, second, affine, self.min_overlap)
            if refined is None or (refined_score := overlay.measure_agreement(refined)) <= score:
                break
            score, aligned = refined_score, refined
        return score, aligned

    def _is_distinct_from_template(self, i: int, aligned: overlay.Overlay) -> bool:
        """Return whether a pair is much closer than other images on the same template are, if there is a template."""
        difference = overlay.measure_largest_difference(aligned)
        typical_index = self.thumbnails.find_typical_image(i, self.template_fraction)
        if difference <= self.template_tolerance or typical_index is None:
            return True
        unrelated = overlay.overlay_images(self.images[typical_index], self.images[i], np.eye(2, 3), self.min_overlap)
        if (
            unrelated is None
            or overlay.measure_agreement(unrelated, self.candidate_similarity) < self.candidate_similarity
        ):
            return True
        return self.template_ratio * difference <= overlay.measure_largest_difference(unrelated)

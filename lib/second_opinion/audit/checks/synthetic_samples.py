"""Check whether rows were interpolated from other rows, as by SMOTE and its variants."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, Check, Result
from second_opinion.audit.checks.case import TABLE, Case
from second_opinion.audit.interpolation import InterpolationDetector, find_fractional_rows
from second_opinion.stats.percentages import format_percentage


@dataclass(frozen=True)
class SyntheticSamples(Check):
    """Detects rows that lie on the line segment between two other rows of their class.

    Perturbed rows estimate the false positive rate, and planted interpolations estimate the power.

    Parameters
    ----------
    min_row_count : int, default=10
        The minimum number of interpolated rows in one class, for a found fault.
    min_class_fraction : float, default=0.02
        The minimum fraction of the class.
    max_detection_limit : float, default=0.4
        The fraction of a class that must be detectable, for a clear result.
    sample_size : int, default=600
        The number of rows in the initial sample, over all classes.
    max_class_size : int, default=20,000
        The maximum class size for which every interpolated row is marked.
    """

    min_row_count: int = 10
    min_class_fraction: float = 0.02
    max_detection_limit: float = 0.4
    sample_size: int = 600
    max_class_size: int = 20_000

    kind = "synthetic_samples"
    title = "Rows made by oversampling"
    data_kinds = (TABLE,)

    def run(self, case: Case) -> Result:
        """Test each class. The result flags the positions of the interpolated rows."""
        if (inspection := case.inspection) is None:
            return self.result(NOT_CHECKED, "There are no rows to compare.", "Supply the data itself.")
        X = inspection.inputs[[name for name in inspection.inputs if name not in inspection.coded]].to_numpy()
        labels, classes = pd.factorize(inspection.index["label"], sort=True)
        detectors = [InterpolationDetector(X[labels == label]) for label in range(len(classes))]
        sample_size = max(self.sample_size // len(classes), 50)
        test_results = {
            label: detector.test_sample(sample_size)
            for label, detector in enumerate(detectors)
            if detector.is_applicable
        }
        sentences, synthetic_rows, min_detectable_fractions = [], [], []
        for label, name in enumerate(classes):
            rows = np.flatnonzero(labels == label)
            is_synthetic = find_fractional_rows(X[rows], X[labels != label][: self.max_class_size])
            fraction = is_synthetic.mean() if is_synthetic.sum() >= self.min_row_count else 0.0
            if label in test_results:
                detected, perturbed, planted = test_results[label]
                chance_count = perturbed.sum()
                if chance_count:  # with coarse columns, a class that was not oversampled estimates the rate best
                    lowest_rate = min(masks[0].mean() for masks in test_results.values())
                    chance_count = max(chance_count, len(detected) * lowest_rate)
                min_count = max(
                    self.min_row_count,
                    self.min_class_fraction * len(detected),
                    2 * chance_count + 3 * np.sqrt(chance_count),
                )
                min_detectable_fractions.append(
                    (min_count - chance_count + np.sqrt(min_count)) / max(planted.sum() - chance_count, 1e-9)
                )
                if detected.sum() >= min_count:
                    if len(rows) <= self.max_class_size:
                        is_synthetic |= detectors[label].find_interpolated_rows(tolerance=1 if chance_count else 2)
                    fraction = max(is_synthetic.mean(), detected.mean())
            if fraction >= self.min_class_fraction:
                sentences.append(
                    f"About {format_percentage(fraction, 0)} of the rows of class {inspection.class_names[name]} lie "
                    "between two other rows of that class, as SMOTE and its kin make them."
                )
                synthetic_rows.append(rows[is_synthetic])
        if sentences:
            remedy = (
                "A made row in the test set lies next to training rows, so even noise scores well. "
                "Go back to the original rows, split them, and oversample the training set alone."
            )
            return self.result(FOUND, " ".join(sentences), remedy, flagged=np.concatenate(synthetic_rows))
        if len(min_detectable_fractions) < len(classes) or max(min_detectable_fractions) > self.max_detection_limit:
            evidence = "Made rows can be recognised only among enough rows with three or more finely measured columns."
            return self.result(NOT_CHECKED, evidence, "Ask whether the data was oversampled before it was split.")
        evidence = (
            "No rows lie between others. Planted ones show that "
            f"{format_percentage(max(min_detectable_fractions), 0)} of a class would be seen."
        )
        return self.result(CLEAR, evidence)

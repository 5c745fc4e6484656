"""Check whether a random split inflates the score, by putting a patient's samples in both sets."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, SUSPECTED, Check, Result
from second_opinion.audit.checks.case import Case
from second_opinion.audit.checks.chance import is_significant_difference
from second_opinion.audit.checks.overlap import find_overlapping_samples
from second_opinion.stats import metrics
from second_opinion.stats.percentages import format_percent, format_percentage

_REMEDY = "Split by patient, in any tuning too, and report that score."


@dataclass(frozen=True)
class GroupLeakage(Check):
    """Compares a model's scores on a random split and on a split by patient.

    Parameters
    ----------
    z_threshold : float, default=3
        The minimum difference in standard errors, for a found fault. A fault is suspected
        at `z_threshold - 0.5`.
    min_effect_size : float, default=0.05
        The minimum difference in the score.
    max_detection_limit : float, default=0.15
        The maximum upper confidence limit of the difference, for a clear result.
    max_adjacent_fraction : float, default=0.35
        Without patient ids, a fault is suspected if more than this fraction of the images have their nearest
        neighbour in an adjacent file.
    """

    z_threshold: float = 3.0
    min_effect_size: float = 0.05
    max_detection_limit: float = 0.15
    max_adjacent_fraction: float = 0.35

    kind = "group_leakage"
    title = "Several samples from one patient"

    def run(self, case: Case) -> Result:
        """Estimate the difference between the two splits."""
        if case.patient_by_sample is None and case.adjacent_neighbour_fraction > self.max_adjacent_fraction:
            evidence = (
                f"Nothing names the patients, but {format_percentage(case.adjacent_neighbour_fraction, 0)} of the "
                "images look most like one of the files next to them, as the slices of one scan do."
            )
            return self.result(
                SUSPECTED, evidence, f"Find out whose each image is. Our score may be too high too. {_REMEDY}"
            )
        if case.patient_by_sample is None:
            evidence = "No column, name or tag shows that any patient gave several samples."
            return self.result(NOT_CHECKED, evidence, "If anyone gave several, name the patients' column as group.")
        patient_summary = (
            f"{len(case.patient_by_sample):,} samples come from {case.patient_by_sample.nunique():,} patients, "
            f"told apart by {case.patient_source}."
        )
        if case.train_test_samples and not find_overlapping_samples(case, case.patient_by_sample)["crosses"].any():
            return self.result(CLEAR, f"{patient_summary} The study's own split keeps each on one side.")
        if not case.random_and_grouped_predictions:
            status = SUSPECTED if case.patients_were_discovered else NOT_CHECKED
            return self.result(status, f"{patient_summary} What a random split would gain cannot be measured.", _REMEDY)
        rows: list[dict[str, Any]] = []
        for model, pair in case.random_and_grouped_predictions.items():
            random_score, grouped_score = (
                metrics.estimate_scores(predictions, auc=False)[case.metric] for predictions in pair
            )
            difference = metrics.estimate_difference(*pair, case.metric)
            rows.append(
                {"Model": model, "Random split": random_score, "Unseen patients": grouped_score, "Gap": difference}
            )
        significant_rows = [
            row for row in rows if is_significant_difference(row["Gap"], self.z_threshold, self.min_effect_size)
        ]
        largest_row = max(significant_rows or rows, key=lambda row: row["Gap"].value)
        difference = largest_row["Gap"]
        model, gap = largest_row["Model"], f"{difference.points} points of {case.metric_name}"
        evidence = f"{patient_summary} With a random split, {model} gains {gap}."
        if case.grouped_split_caveat:  # the gap is then not the effect of the grouping alone
            evidence = f"{patient_summary} For {model}, the gap between the two splits is {gap}."
        caption = f"{case.metric_name.capitalize()} in %, and the gap in points. Intervals count patients, not samples."
        make_result = partial(self.result, estimates={"gap": difference}, table=rows, caption=caption, signed=("Gap",))
        is_suspected = is_significant_difference(difference, self.z_threshold - 0.5, self.min_effect_size)
        # Discovered patients are evidence in themselves, so they lower the z threshold.
        z_threshold = self.z_threshold - 1 if case.patients_were_discovered else self.z_threshold
        if is_suspected and case.grouped_split_caveat:
            return make_result(SUSPECTED, f"{evidence} {case.grouped_split_caveat}", _REMEDY)
        if is_significant_difference(difference, z_threshold, self.min_effect_size):
            return make_result(FOUND, evidence, _REMEDY)
        if case.patients_were_discovered:
            remedy = f"The data does not name them as patients. Check that they are, or give none as group. {_REMEDY}"
            return make_result(SUSPECTED, evidence, remedy)
        if is_suspected:
            return make_result(SUSPECTED, evidence, _REMEDY)
        if difference.high > self.max_detection_limit:
            evidence += " There are too few patients to rule out a large gain."
            return make_result(NOT_CHECKED, evidence, _REMEDY)
        evidence += f" That rules out a gain of more than {format_percent(max(difference.high, 0))} points."
        return make_result(CLEAR, evidence)

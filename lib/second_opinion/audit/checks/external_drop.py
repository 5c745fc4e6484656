"""Check whether the score drops under external validation."""

from dataclasses import dataclass

from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, SUSPECTED, Check, Result
from second_opinion.audit.checks.case import BALANCED_ACCURACY, Case
from second_opinion.audit.checks.chance import is_significant_difference
from second_opinion.stats import metrics
from second_opinion.stats.percentages import format_percent


@dataclass(frozen=True)
class ExternalDrop(Check):
    """Compares a model's scores on its internal test set and on an external one.

    Parameters
    ----------
    z_threshold : float, default=3
        The minimum drop in standard errors, for a found fault.
    min_effect_size : float, default=0.05
        The minimum drop in the score.
    max_detection_limit : float, default=0.2
        The maximum upper confidence limit of the drop, for a clear result.
    """

    z_threshold: float = 3.0
    min_effect_size: float = 0.05
    max_detection_limit: float = 0.2

    kind = "external_drop"
    title = "External validation"

    def run(self, case: Case) -> Result:
        """Estimate the drop."""
        if case.external is None:
            evidence = "Only data from another hospital can show that a score holds there."
            return self.result(
                NOT_CHECKED,
                evidence,
                "Name a test set from another source as external, with a model that can score it.",
            )
        internal, external = case.external
        metric, metric_name = BALANCED_ACCURACY, "Balanced accuracy"
        if external["label"].nunique() < internal["label"].nunique():
            internal = internal[internal["label"].isin(external["label"])]
            metric, metric_name = "accuracy", "For the classes that both sets hold, accuracy"
        internal_score, external_score = (
            metrics.estimate_scores(rows, auc=False)[metric] for rows in (internal, external)
        )
        drop = metrics.estimate_difference(internal, external, metric)
        evidence = (
            f"{metric_name} is {internal_score} on the internal test set, and {external_score} on the external one."
        )
        estimates = {"internal": internal_score, "external": external_score, "fall": drop}
        if drop.low > 0 and drop.value > self.min_effect_size:
            evidence += (
                f" It falls by {format_percent(drop.value)} points ({format_percent(drop.low)} to "
                f"{format_percent(drop.high)})."
            )
            remedy = "Part of the internal score belongs to its own source. Report the external score beside it."
            status = FOUND if is_significant_difference(drop, self.z_threshold, self.min_effect_size) else SUSPECTED
            return self.result(status, evidence, remedy, estimates=estimates)
        if drop.high > self.max_detection_limit:
            evidence += " The sets are too small to rule out a large fall."
            return self.result(NOT_CHECKED, evidence, "Supply larger ones.", estimates=estimates)
        evidence += f" That rules out a fall of more than {format_percent(max(drop.high, 0))} points."
        return self.result(CLEAR, evidence, estimates=estimates)

"""The base class of the checks that compare a shortcut baseline with chance."""

from dataclasses import dataclass
from typing import ClassVar

from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, Check, Result
from second_opinion.audit.checks.case import BALANCED_ACCURACY, Case
from second_opinion.audit.checks.chance import ChanceComparison
from second_opinion.stats.percentages import format_percentage

_PROTOCOL_PHRASES = {
    "published": "on a random split",
    "grouped": "for unseen patients",
    "given": "on the study's own split",
}


@dataclass(frozen=True)
class Shortcut(Check):
    """Compares shortcut baselines with chance. A subclass names the baselines and provides the messages.

    Parameters
    ----------
    z_threshold : float, default=3.1
        The minimum margin over chance, in standard errors. 1 in 1,000 clean datasets reaches it.
    min_effect_size : float, default=0.05
        The minimum margin in balanced accuracy.
    max_detection_limit : float, default=0.3
        The margin that must be detectable with 80% power, for a clear result.
    """

    z_threshold: float = 3.1
    min_effect_size: float = 0.05
    max_detection_limit: float = 0.3

    baseline_names: ClassVar[tuple[str, ...]]
    input_description: ClassVar[str]
    remedy: ClassVar[str]
    missing_input_remedy: ClassVar[str] = "Supply the data itself."
    fault_status: ClassVar[str] = FOUND

    def run(self, case: Case) -> Result:
        """Score the baselines, and test the best one."""
        candidates = [
            (ChanceComparison.from_predictions(experiment.predictions(experiment.main_run)), experiment)
            for model in self.baseline_names
            for experiment in case.run_shortcut_baseline(model)
        ]
        if not candidates:
            return self.result(
                NOT_CHECKED, f"No model could be given {self.input_description}.", self.missing_input_remedy
            )
        significant = [pair for pair in candidates if pair[0].is_significant(self.z_threshold, self.min_effect_size)]
        comparison, best = max(significant or candidates[:1], key=lambda pair: pair[0].score)
        score = best.scores(best.main_run, auc=False)[BALANCED_ACCURACY]
        evidence = (
            f"A model that sees only {self.input_description} has a balanced accuracy of {score} "
            f"{_PROTOCOL_PHRASES[best.protocol]}, where guessing gives {format_percentage(comparison.chance_level, 0)}."
        )
        estimates = {"balanced accuracy": score}
        if significant:
            return self.result(self.fault_status, evidence, self.remedy, estimates=estimates)
        min_detectable_score = comparison.compute_min_detectable_score(self.z_threshold, self.min_effect_size)
        if min_detectable_score - comparison.chance_level > self.max_detection_limit:
            evidence += (
                " With so few patients, a shortcut would have to give "
                f"{format_percentage(min(min_detectable_score, 1), 0)} to be seen."
            )
            return self.result(NOT_CHECKED, evidence, "Supply more patients.", estimates=estimates)
        evidence += (
            f" A shortcut that gives {format_percentage(min_detectable_score, 0)} would be seen four times in five."
        )
        return self.result(CLEAR, evidence, estimates=estimates)

"""Check whether the model, or a preprocessing step, was fitted on test samples."""

from dataclasses import dataclass, replace

from second_opinion.audit import controls
from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, SUSPECTED, Check, Result
from second_opinion.audit.checks.case import Case
from second_opinion.audit.checks.chance import is_significant_difference
from second_opinion.stats import metrics
from second_opinion.stats.percentages import format_percent, format_percentage

_MAX_TUNING_GAIN = 0.1
_REMEDY = "Fit every step on training samples alone, and make copies only after splitting."
_NOT_EXAMINED = (
    "Not examined: any step taken before the data was saved, such as imputation, feature selection or oversampling, "
    "and whether the model or its hyperparameters were chosen by their test scores."
)


@dataclass(frozen=True)
class PipelineLeak(Check):
    """Inspects and refits a fitted model, or trains a paper's method on permuted labels.

    Neither test covers what was done before the data was saved, and a result without a finding states that.

    Parameters
    ----------
    permutation_count : int, default=3
        The number of further permutations after a score above chance, which 1 in 40 clean runs gives. A fault is
        found if most of them are above chance too.
    z_threshold : float, default=3
        The minimum margin of a fitted model over its refit, in standard errors.
    min_effect_size : float, default=0.05
        The minimum margin in the score.
    max_detection_limit : float, default=0.25
        The maximum upper confidence limit of the margin, for a clear result.
    """

    permutation_count: int = 3
    z_threshold: float = 3.0
    min_effect_size: float = 0.05
    max_detection_limit: float = 0.25

    kind = "pipeline_leak"
    title = "A leak in the pipeline"

    def run(self, case: Case) -> Result:
        """Return the result of the first test that applies to the case."""
        result = self._inspect_fitted_counts(case) or self._compare_with_refit(case)
        result = result or self._compare_with_baselines(case) or self._run_permutation_test(case)
        return result if result.is_finding else replace(result, evidence=f"{result.evidence} {_NOT_EXAMINED}")

    def _inspect_fitted_counts(self, case: Case) -> Result | None:
        for train, test in case.train_test_samples.values():
            if steps := [name for name, count in case.fitted_counts.items() if count == len(train) + len(test)]:
                evidence = (
                    f"The model's {' and '.join(steps)} was fitted on {len(train) + len(test):,} samples. "
                    f"That is the {len(train):,} for training and the {len(test):,} for testing together."
                )
                return self.result(FOUND, evidence, _REMEDY)
        return None

    def _compare_with_refit(self, case: Case) -> Result | None:
        if case.refitted_predictions is None or case.predictions is None:
            return None
        difference = metrics.estimate_difference(case.predictions, case.refitted_predictions, case.metric)
        evidence = (
            "Examined: whether the model gained from being fitted on test samples. Its lead over the same model, "
            f"fitted again on the training set alone, is {difference.points} points."
        )
        status, remedy = CLEAR, ""
        if is_significant_difference(difference, self.z_threshold, self.min_effect_size):
            status, remedy = SUSPECTED, f"Check what it was trained on. {_REMEDY}"
        elif difference.low > 0 or difference.high > self.max_detection_limit:
            status, remedy = NOT_CHECKED, "That may be a leak or the chance of a seed. Supply a larger test set."
        return self.result(status, evidence, remedy, estimates={"gap": difference})

    def _compare_with_baselines(self, case: Case) -> Result | None:
        """Suspect a model that cannot be refitted, if it exceeds every baseline by more than tuning can gain."""
        if case.predictions is None or not case.reference_predictions:
            return None
        differences = [
            metrics.estimate_difference(case.predictions, reference, case.metric)
            for reference in case.reference_predictions
        ]
        if not all(
            is_significant_difference(difference, self.z_threshold, _MAX_TUNING_GAIN) for difference in differences
        ):
            return None
        margin = min(differences, key=lambda difference: difference.value)
        evidence = (
            f"The model cannot be fitted again here. It leads the best quick baseline by {margin.points} points, as a "
            "model that was fitted on test samples would."
        )
        return self.result(SUSPECTED, evidence, f"Check what it was trained on. {_REMEDY}", estimates={"gap": margin})

    def _run_permutation_test(self, case: Case) -> Result:
        if (control := case.run_with_shuffled_labels(0)) is None:
            evidence = "No fitted model of the study's own could be trained again on its training set alone."
            remedy = "Give a fitted scikit-learn pipeline whose fit needs only X and y, with its train and test split."
            return self.result(NOT_CHECKED, evidence, remedy)
        score, is_above_chance = controls.compare_with_chance(control.predictions())
        chance_level, estimates = 1 / len(control.classes), {"balanced accuracy": score}
        evidence = (
            "Examined: whether a step of the pipeline passes test labels to training. With the labels shuffled, its "
            f"balanced accuracy is {score}, where guessing gives {format_percentage(chance_level, 0)}."
        )
        max_gain = score.high - chance_level
        if is_above_chance:
            repeats = [case.run_with_shuffled_labels(draw) for draw in range(1, self.permutation_count + 1)]
            scores = [controls.compare_with_chance(repeat.predictions()) for repeat in repeats if repeat]
            above_chance_count = sum(is_above_chance for _, is_above_chance in scores)
            evidence += (
                f" One clean run in forty is that high, so we shuffled {len(scores)} more times: "
                f"{above_chance_count} were."
            )
            if 2 * above_chance_count > len(scores):
                return self.result(FOUND, evidence, _REMEDY, estimates=estimates)
            max_gain = max(repeat_score.high for repeat_score, _ in scores) - chance_level
        if max_gain > self.max_detection_limit:
            evidence += " The test set is too small to show such a step."
            return self.result(NOT_CHECKED, evidence, "Supply a larger one.", estimates=estimates)
        evidence += f" Such a step adds at most {format_percent(max(max_gain, 0))} points there."
        return self.result(CLEAR, evidence, estimates=estimates)

"""Run the checks on a user's study, and derive the scores that its report shows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from second_opinion.audit import external_validation
from second_opinion.audit.checks import Check, LeakingColumn, PipelineLeak, Result
from second_opinion.audit.checks.case import BALANCED_ACCURACY, LIST
from second_opinion.evaluation import Experiment
from second_opinion.own.case import USER_REFITTED, StudyCase
from second_opinion.own.data import TEST_FOLD_COLUMN
from second_opinion.own.study import HELD_OUT, suppress_warnings
from second_opinion.own.user_model import UserModel
from second_opinion.stats import metrics
from second_opinion.stats.metrics import Estimate

POSSIBLY_SEEN, WITHOUT_SUSPECTED = "possibly-seen", "without-suspected-columns"  # experiment names in results.csv
ROC_POINT_COUNT = 400
MIN_CALIBRATION_BIN_SIZE = 10


class Audit:
    """Runs `checks` on `case`. `results` holds their results by check name."""

    def __init__(self, case: StudyCase, checks: Sequence[Check]) -> None:
        self.case, self.study, self.data, self.patients = case, case.study, case.data, case.patient_source
        self.user_submission, self.has_method = case.user_submission, case.has_method
        self.headline = case.headline  # first, so that an unusable model fails before the checks run
        with suppress_warnings():
            self.results: dict[str, Result] = {
                check.name: self.study.exclusion_results.get(check.name) or check.run(case)
                for check in checks
                if case.kind in check.data_kinds
            }
        if self.headline and self.may_have_seen_test_set:
            self.headline.name = POSSIBLY_SEEN

    @property
    def has_scores(self) -> bool:
        """Whether the headline's model outputs scores, and not only classes."""
        return self.case.has_scores

    @property
    def baselines(self) -> dict[str, Experiment]:
        """The baselines, scored under the headline's protocol."""
        return self.case.baselines

    @property
    def external_test(self) -> Experiment | None:
        """The headline's model on the external set."""
        return self.case.external_test

    @property
    def may_have_seen_test_set(self) -> bool:
        """Whether there is evidence that the user's model was fitted on test samples."""
        leak = self.results.get(PipelineLeak.__name__)
        return isinstance(self.user_submission, UserModel) and leak is not None and leak.is_finding

    @property
    def has_unverified_training_set(self) -> bool:
        """Whether `PipelineLeak` ran, and could not determine the training set of the user's model."""
        return PipelineLeak.__name__ in self.results and self.case.is_training_set_unknown

    @cached_property
    def grouped_baseline(self) -> Experiment | None:
        """The first baseline on the grouped folds, if the user has a split to compare them with."""
        if not self.data.split_source or self.case.kind == LIST:
            return None
        protocol = self.case.grouped_protocol
        return self.study.run_in_memory(HELD_OUT, self.case.baseline_name, self.study.make_cohort(protocol), protocol)

    @cached_property
    def suspected_inputs(self) -> list[str]:
        """The columns that may leak the label, and that the baselines still use in some split."""
        leak, protocol = self.study.exclusion_results.get(LeakingColumn.__name__), self.case.protocol
        inputs = {name for fold in range(protocol.runs) for name in self.study.select_columns(protocol, fold) or ()}
        return [name for name in (leak.flagged if leak else ()) if name in inputs]

    @cached_property
    def without_suspected(self) -> Experiment | None:
        """The first baseline without `suspected_inputs`, unless no other column remains."""
        protocol, excluded = self.case.protocol, self.suspected_inputs
        cohort = self.study.make_cohort(protocol)
        if not excluded or not set(cohort.columns or ()) - set(excluded):
            return None
        model = self.case.baseline_name
        return self.study.run_in_memory(WITHOUT_SUSPECTED, model, cohort, protocol, excluded_columns=excluded)

    @cached_property
    def refitted_experiment(self) -> Experiment | None:
        """The user's model refitted on its training set alone, if it may have been fitted on test samples."""
        if not self.may_have_seen_test_set or self.case.refitted_predictions is None:
            return None
        return self.study.add_predictions(HELD_OUT, USER_REFITTED, self.case.protocol, self.case.refitted_predictions)

    @property
    def shortcuts(self) -> list[Experiment]:
        """The shortcut baselines, each on the user's split if it was scored on that."""
        scored = map(self.case.run_shortcut_baseline, ("metadata_only", "border_only", "thumbnail", "row_order"))
        return [experiments[-1] for experiments in scored if experiments]

    @property
    def experiments(self) -> list[Experiment]:
        """Every experiment once, with the headline first and those of the checks last."""
        ordered = [self.headline, self.refitted_experiment, *self.baselines.values(), self.without_suspected]
        ordered += [self.grouped_baseline, self.external_test, *self.shortcuts, *self.study.experiments.values()]
        return list({id(experiment): experiment for experiment in ordered if experiment}.values())

    @cached_property
    def lead_over_baseline(self) -> Estimate | None:
        """The headline's balanced accuracy minus the first baseline's, unless they are the same experiment."""
        baseline = next(iter(self.baselines.values()), None)
        if self.headline is None or baseline is None or baseline is self.headline:
            return None
        return metrics.estimate_difference(self.headline.predictions(), baseline.predictions(), BALANCED_ACCURACY)

    @cached_property
    def curves(self) -> tuple[pd.DataFrame, pd.DataFrame | None] | None:
        """The headline's ROC curve, and its calibration curve if its scores are probabilities."""
        predictions, positive = self.case.predictions, self.data.classes.positive
        if predictions is None or positive is None or not self.has_scores:
            return None
        scores = predictions[f"score_{positive}"]
        points = np.transpose(roc_curve(predictions["label"] == positive, scores)[:2])
        indices = np.linspace(0, len(points) - 1, ROC_POINT_COUNT).astype(int)
        roc = pd.DataFrame(points[indices], columns=["false_positive_rate", "sensitivity"])
        if not scores.between(0, 1).all():
            return roc, None
        bins = external_validation.compute_reliability(predictions, positive=positive)
        return roc, bins[bins["n"] >= MIN_CALIBRATION_BIN_SIZE]

    def estimate_predictive_values(self, prevalence: float) -> tuple[Estimate, Estimate]:
        """Estimate the headline's positive and negative predictive values at `prevalence`."""
        positive = self.data.classes.positive
        assert positive is not None
        return external_validation.estimate_predictive_values(self.case.predictions, prevalence, positive)

    def is_free_of(self, check_name: str) -> bool:
        """Return whether the headline is measured without the fault that a check detected."""
        if self.headline is None or self.headline.protocol == TEST_FOLD_COLUMN:
            return False
        if check_name == "LeakingColumn":
            return self.user_submission is None and not self.suspected_inputs
        return check_name == "Duplicates" or (check_name in ("GroupLeakage", "RowOrder") and bool(self.patients))

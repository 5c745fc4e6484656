"""External validation: scoring a model on another dataset, as the positive class against all the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from second_opinion.audit import duplicates
from second_opinion.datasets import Cohort, Dataset, Samples, View, get_dataset_spec
from second_opinion.errors import UserError
from second_opinion.evaluation import Experiment, Published, Study
from second_opinion.evaluation.steps import compute_class_scores, fit_estimator
from second_opinion.readers.labels import infer_positive_class
from second_opinion.stats import intervals, metrics
from second_opinion.stats.intervals import Interval
from second_opinion.stats.metrics import Estimate
from second_opinion.storage.records import Outcome

PREVALENCE = 0.05  # the default for predictive values


@dataclass(frozen=True)
class FilteredCohort(View):
    """A cohort without the named `samples`, and without the other samples of their patients."""

    samples: tuple[str, ...] = ()

    def load_samples(self, data: Dataset) -> Samples:
        """Load the remaining samples."""
        samples, named_rows = self.cohort.load_samples(data), data.index[data.index["sample"].isin(self.samples)]
        excluded_patients = set(named_rows["group"]) - {""}
        is_excluded = samples.index["sample"].isin(self.samples) | samples.index["group"].isin(excluded_patients)
        return Samples(samples.X[~is_excluded], samples.index[~is_excluded].reset_index(drop=True))


def evaluate_external_cohort(
    estimator: Any, samples: Samples, protocol: Published, external: Samples, labels: tuple[str, str, str]
) -> Outcome:
    """Fit on the protocol's first training set, and predict its test set (split "home") and `external` (split "test").

    `labels` are the positive class, the name of all other classes together, and the positive class of `external`.
    Decision margins are converted to probabilities by a logistic regression that is fitted on the internal test set,
    and cross-validated for that set's own samples.
    """
    positive, negative, external_positive = labels
    is_test = next(iter(protocol.test_sets(samples.index).values()))
    model = fit_estimator(estimator, samples, is_test)
    index = pd.concat([samples.index[is_test].assign(split="home"), external.index.assign(split="test")])
    scores = np.r_[compute_class_scores(model, samples.X[is_test]), compute_class_scores(model, external.X)]
    is_positive = np.r_[samples.y[is_test] == positive, external.y == external_positive]
    positive_index = list(model.classes_).index(positive)
    probabilities = scores[:, positive_index]
    if not hasattr(model, "predict_proba"):
        calibrator, internal_labels = LogisticRegression(C=100), is_positive[: is_test.sum()]
        internal_margins, external_margins = np.split(scores[:, [positive_index]], [is_test.sum()])
        probabilities = np.r_[
            cross_val_predict(calibrator, internal_margins, internal_labels, method="predict_proba"),
            calibrator.fit(internal_margins, internal_labels).predict_proba(external_margins),
        ][:, 1]
    rows = index[["sample", "group", "split"]].assign(
        run="outside",
        label=np.where(is_positive, positive, negative),
        predicted=np.where(scores.argmax(axis=1) == positive_index, positive, negative),
        **{f"score_{positive}": probabilities, f"score_{negative}": 1 - probabilities},
    )
    return Outcome({"predictions": rows})


def validate_externally(study: Study, result: Experiment, cohort: Cohort | View) -> Experiment:
    """Refit an experiment's estimator on its first training set, and score it on a cohort of another dataset.

    The positive classes of the two datasets are taken to be the same condition. An external sample with a copy in
    the training dataset is excluded, with the other samples of its patient.
    """
    _check_compatibility(result, cohort)
    spec, external_spec = get_dataset_spec(result.cohort.dataset), get_dataset_spec(cohort.dataset)
    name = f"{spec.name}-to-{external_spec.name}"
    copies = tuple(sorted(find_training_duplicates(study, result, cohort)))
    arguments = {"estimator": result.estimator, "samples": result.cohort, "protocol": result.splitter}
    arguments["external"] = FilteredCohort(cohort, copies) if copies else cohort
    labels = spec.positive, spec.negative, external_spec.positive
    record = study.step(f"{name}/outside.{result.model}", evaluate_external_cohort, **arguments, labels=labels)
    return study.add(
        Experiment(
            name, result.model, "outside", cohort, record, result.estimator, positive=spec.positive, seed=study.seed
        )
    )


def _check_compatibility(result: Experiment, cohort: Cohort | View) -> None:
    """Raise UserError unless the estimator of `result` can be refitted, and applied to `cohort`."""
    spec, external_spec = get_dataset_spec(result.cohort.dataset), get_dataset_spec(cohort.dataset)
    if spec.disease.casefold() != external_spec.disease.casefold():
        raise UserError(
            f"cohort must be of a dataset with disease={spec.disease!r}; got disease={external_spec.disease!r}"
        )
    columns, external_columns = (
        tuple(result.cohort.columns or spec.columns),
        tuple(cohort.columns or external_spec.columns),
    )
    if columns != external_columns:
        raise UserError(f"cohort must have the training columns {columns}, in order; got columns={external_columns}")
    if spec.positive not in result.classes:
        raise UserError(f"result must include the positive class {spec.positive!r}; got classes={result.classes}")


def find_training_duplicates(study: Study, result: Experiment, cohort: Cohort | View) -> set[str]:
    """Return the samples of `cohort`'s dataset that have a copy in the dataset that `result` was trained on."""
    pairs = duplicates.find_duplicate_pairs(study, cohort.dataset, result.cohort.dataset)
    return duplicates.find_linked_samples(pairs, cohort.dataset, result.cohort.dataset)


def _resolve_positive_class(predictions: pd.DataFrame, positive: str | None) -> str:
    """Return `positive`, or else the class that the class names mark as positive."""
    classes = metrics.get_classes(predictions)
    if positive := positive or infer_positive_class(classes):
        return positive
    raise UserError(f"positive must be given, because it cannot be inferred from classes={classes}")


def estimate_predictive_values(
    predictions: pd.DataFrame, prevalence: float = PREVALENCE, positive: str | None = None
) -> tuple[Estimate, Estimate]:
    """Estimate the positive and negative predictive values at `prevalence`, by Bayes' rule."""
    positive = _resolve_positive_class(predictions, positive)
    sensitivity, specificity = metrics.compute_score_intervals([predictions], ["sensitivity", "specificity"], positive)
    return (
        _estimate_posterior(prevalence, sensitivity, specificity.get_complement(), len(predictions)),
        _estimate_posterior(1 - prevalence, specificity, sensitivity.get_complement(), len(predictions)),
    )


def _estimate_posterior(prior: float, true_rate: Interval, false_rate: Interval, row_count: int) -> Estimate:
    """Apply Bayes' rule to the likelihood ratio `true_rate / false_rate`, and to its limits."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.divide(true_rate.value, false_rate.value)
        ratios = np.array([ratio, *intervals.compute_ratio_limits(true_rate, false_rate)])
        value, low, high = prior / (prior + (1 - prior) / ratios)
    return Estimate(float(value), float(np.minimum(low, value)), float(np.maximum(high, value)), row_count)


def compute_reliability(predictions: pd.DataFrame, bins: int = 5, positive: str | None = None) -> pd.DataFrame:
    """Return the mean `predicted` probability, `observed` positive fraction and count `n` of equal-width bins."""
    positive = _resolve_positive_class(predictions, positive)
    probabilities = predictions[f"score_{positive}"]
    rows = pd.DataFrame({"predicted": probabilities, "observed": predictions["label"] == positive})
    rows_by_bin = rows.groupby(np.minimum((probabilities * bins).astype(int), bins - 1).to_numpy())
    return rows_by_bin.mean().assign(n=rows_by_bin.size())


def compute_calibration_error(predictions: pd.DataFrame, positive: str | None = None) -> float:
    """Return the expected calibration error over the bins of `compute_reliability`."""
    reliability = compute_reliability(predictions, positive=positive)
    return float(np.average((reliability["predicted"] - reliability["observed"]).abs(), weights=reliability["n"]))


def estimate_diagnostic_scores(
    predictions: pd.DataFrame, prevalence: float = PREVALENCE, positive: str | None = None
) -> dict[str, Estimate]:
    """Estimate balanced accuracy, sensitivity, specificity, AUC, PPV and NPV, keyed by their display titles."""
    scores = metrics.estimate_scores(predictions, positive=positive)
    ppv, npv = estimate_predictive_values(predictions, prevalence, positive)
    return {
        "Balanced accuracy": scores["macro_sensitivity"],
        "Sensitivity": scores["sensitivity"],
        "Specificity": scores["specificity"],
        "AUC": scores["auc"],
        "PPV": ppv,
        "NPV": npv,
    }

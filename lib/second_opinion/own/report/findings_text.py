"""The text of a study audit: its finding, and the paragraphs for a review."""

from second_opinion.audit.checks import CLEAR, FOUND, NOT_CHECKED, SUSPECTED, Result
from second_opinion.audit.checks.case import BALANCED_ACCURACY
from second_opinion.evaluation import Experiment
from second_opinion.own.audit import Audit
from second_opinion.own.case import USER, USER_REFITTED
from second_opinion.own.data import TEST_FOLD_COLUMN
from second_opinion.own.predictions import UserPredictions
from second_opinion.own.report import reading_summary
from second_opinion.rendering.formatting import SHORTCUTS, format_percentage
from second_opinion.report.sentences import choose_direction_text

GENERATED = "Demo: this is generated data with planted faults."
SCOPE = (
    "The audit examined the files as they were given. It did not examine any step taken before they were saved, such "
    "as imputation or feature selection on all samples, or whether a model was chosen by its test score."
)
_MODEL_NAMES = {
    USER: "the study's own model",
    USER_REFITTED: "the study's own model, fitted again on the training set alone",
    "gradient_boosting": "gradient boosting",
    "kernel_classifier": "a kernel classifier on image gradients",
    "logistic_regression": "logistic regression",
    "majority_class": "always the commonest class",
}


def format_model_name(model: str) -> str:
    """Return the display name of a model in `results.csv`."""
    return _MODEL_NAMES.get(model) or SHORTCUTS.get(model, model)


def filter_by_status(audit: Audit, *statuses: str) -> dict[str, Result]:
    """Select check results by status, in the order of `statuses`."""
    return {name: result for status in statuses for name, result in audit.results.items() if result.status == status}


def describe_test_set(audit: Audit, experiment: Experiment) -> str:
    """Describe the samples that an experiment was scored on."""
    if experiment.protocol != TEST_FOLD_COLUMN:
        return "unseen patients" if audit.patients else "held-out samples"
    if audit.data.split_source:
        return "the study's own test set"
    return (
        "the predictions that were given"
        if isinstance(audit.user_submission, UserPredictions)
        else "samples that are new to it"
    )


def describe_suspected_inputs(audit: Audit) -> str:
    """Name the columns that are suspected of leaking the label and remain inputs."""
    return f"column{'s' * (len(audit.suspected_inputs) > 1)} {', '.join(audit.suspected_inputs)}"


def describe_finding(audit: Audit) -> str:
    """State the headline score and the check results that qualify it."""
    headline, classes, faults = audit.headline, audit.data.classes, filter_by_status(audit, FOUND, SUSPECTED)
    if headline is None:
        return f"This is a list of {len(audit.data.index):,} files without their images, so no model was scored."
    positive_clause = f", with {classes.spellings[classes.positive]} as the positive class" if classes.positive else ""
    sentences = [
        f"On {describe_test_set(audit, headline)}, {format_model_name(headline.model)} has a balanced accuracy of "
        f"{headline.score(BALANCED_ACCURACY)} and an accuracy of {headline.accuracy}{positive_clause}. "
        f"Guessing gives a balanced accuracy of {format_percentage(1 / len(classes.names), 0)}."
    ]
    if audit.may_have_seen_test_set:
        is_certain = "PipelineLeak" in filter_by_status(audit, FOUND)
        sentences.append(
            "That is not a held-out score, since the model was fitted on test samples."
            if is_certain
            else "That may not be a held-out score, since the model seems to have been fitted on test samples."
        )
        if audit.refitted_experiment:
            sentences.append(
                f"Fitted on the training set alone, it has {audit.refitted_experiment.score(BALANCED_ACCURACY)}."
            )
    elif audit.has_unverified_training_set:
        sentences.append("That the model was not fitted on those samples could not be verified.")
    if (lead := audit.lead_over_baseline) is not None and not audit.may_have_seen_test_set:
        comparison = choose_direction_text(lead, "better", "not clearly different", "worse")
        sentences.append(
            f"Beside {format_model_name(next(iter(audit.baselines)))}, an untuned baseline, it is {comparison}."
        )
    if ablated := audit.without_suspected:
        sentences.append(
            f"Without the suspected {describe_suspected_inputs(audit)}, {format_model_name(ablated.model)} "
            f"has a balanced accuracy of {ablated.score(BALANCED_ACCURACY)}."
        )
    faults = {name: result for name, result in faults.items() if not audit.is_free_of(name)}
    if faults:
        titles = _join_titles(faults)
        sentences.append(f"The headline score may not show diagnosis, because of what the checks saw: {titles}.")
    elif filter_by_status(audit, FOUND, SUSPECTED):
        sentences.append(
            "That score is measured without the faults below. One that is measured with them may be higher."
        )
    if audit.grouped_baseline and faults:
        sentences.append(
            f"On folds that keep patients and duplicates together, {format_model_name(audit.grouped_baseline.model)} "
            f"has a balanced accuracy of {audit.grouped_baseline.score(BALANCED_ACCURACY)}."
        )
    return " ".join(sentences)


def make_review_paragraphs(audit: Audit) -> list[str]:
    """Make the paragraphs of `review.md`. They describe evidence, never motives."""
    data = audit.data
    counts = data.index["label"].value_counts().sort_index()
    classes = ", ".join(f"{count:,} of class {data.classes.spellings[str(code)]}" for code, count in counts.items())
    paragraphs = [GENERATED] if audit.study.generated else []
    paragraphs.append(
        f"The data ({classes}) was audited for leakage and shortcuts with Second Opinion. {describe_finding(audit)}"
    )
    paragraphs.append(" ".join(reading_summary.describe_roles(data)))
    for result in filter_by_status(audit, FOUND, SUSPECTED).values():
        paragraphs.append(f"{result.title} ({result.status}). {result.message}")
    for result in filter_by_status(audit, CLEAR).values():
        paragraphs.append(f"{result.title} ({result.status}). {result.evidence}")
    if skipped := filter_by_status(audit, NOT_CHECKED):
        paragraphs.append(f"These could not be checked: {_join_titles(skipped)}.")
    return [*paragraphs, SCOPE]


def _join_titles(result_by_check: dict[str, Result]) -> str:
    return "; ".join(result.title[0].lower() + result.title[1:] for result in result_by_check.values())

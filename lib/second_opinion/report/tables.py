"""Tables of experiments, comparisons and claims."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from second_opinion.datasets import NON_COVID, SOURCES
from second_opinion.datasets.sources import get_title
from second_opinion.errors import UserError
from second_opinion.evaluation import Experiment
from second_opinion.evaluation.seeds import PooledExperiment
from second_opinion.papers.claims.arithmetic import ArithmeticFinding
from second_opinion.papers.claims.loading import format_location, format_metric_name
from second_opinion.papers.controls.results import ModelComparison
from second_opinion.rendering import record_links
from second_opinion.rendering.cells import ClaimCell, make_badge
from second_opinion.rendering.code_links import mark_table_builder
from second_opinion.rendering.estimates import make_score_cell, tabulate_estimates
from second_opinion.rendering.formatting import capitalize_first, format_percentage
from second_opinion.rendering.table import ReportTable
from second_opinion.rendering.titles import format_title
from second_opinion.report.sentences import choose_direction_text, describe_class_counts
from second_opinion.stats.formulas import evaluate_formulas
from second_opinion.stats.metrics import Estimate

COPY_DESCRIPTIONS = {
    "reduced copies": "reduced copies (greyscale WebP, from a mirror)",
    "publisher's files": "the publisher's files",
    "generated": "generated data, standing in for it",
}
PROTOCOL_TITLES = {"published": "Random split", "grouped": "Unseen patients"}


def _attach_sources(table: pd.DataFrame, sources: set[str]) -> pd.DataFrame:
    """Attach the source records to a table that stays a DataFrame, so that a notebook can process it further."""
    table.attrs["sources"] = sources
    return table


def _list_comparison_records(comparisons: Sequence[ModelComparison]) -> set[str]:
    experiments = (experiment for comparison in comparisons for experiment in (comparison.method, comparison.other))
    return record_links.list_experiment_records(experiments)


def strip_metric_qualifier(metric: str) -> str:
    """Remove the qualifiers that row titles already give: "macro_", and the class non-COVID. Other classes stay."""
    return metric.removeprefix("macro_").removesuffix(f"[{NON_COVID}]")


def get_official_scores(experiment: Experiment) -> dict[str, Estimate]:
    """Return the scores that are reported on an official test set, by column title."""
    metrics = {"Accuracy": "accuracy", "F-score": "f1", "AUC": "auc"}
    return {title: experiment.score(metric) for title, metric in metrics.items()}


@mark_table_builder
def tabulate_claims(claims: pd.DataFrame, heading: str = "Result") -> ReportTable:
    """Make a row per subject and a column per metric. Each cell holds the claim, its measurement and its verdict.

    Parameters
    ----------
    claims : DataFrame
        From `JudgedClaims.select_claims`.
    heading : str, default="Result"
        The heading of the first column.

    Returns
    -------
    ReportTable
    """
    dataset_count = claims["dataset"][claims["dataset"] != ""].nunique()
    rows: dict[str, dict[str, Any]] = {}
    for claim in claims.itertuples():
        subject = claim.subject + (f", {get_title(claim.dataset)}" if dataset_count > 1 and claim.dataset else "")
        measured = make_score_cell(claim.measured, claim.low, claim.high) if pd.notna(claim.measured) else None
        column = capitalize_first(format_metric_name(strip_metric_qualifier(claim.metric)))
        cell = ClaimCell(claim.claimed, measured, claim.verdict, quoted=not claim.model)
        rows.setdefault(subject, {heading: subject})[column] = cell
    return ReportTable(pd.DataFrame(rows.values(), dtype=object), record_links.list_claim_records(claims))


@mark_table_builder
def tabulate_datasets(*experiments: Experiment) -> pd.DataFrame:
    """List each experiment's samples, and their source."""
    rows = []
    for experiment in experiments:
        source = SOURCES[experiment.cohort.dataset]
        row = {
            "Dataset": get_title(experiment.dataset),
            "Samples used": describe_class_counts(experiment.cohort_counts["used"]),
            "Source": f"{source.credit}. Licence: {source.licence}.",
            "Copy": COPY_DESCRIPTIONS[experiment.cohort_counts["copy"]],
        }
        rows.append(row)
    return _attach_sources(pd.DataFrame(rows), record_links.list_experiment_records(experiments))


@mark_table_builder
def tabulate_search(*experiments: Experiment) -> pd.DataFrame:
    """List each hyperparameter's range and chosen value, with a column for each experiment that has a search."""
    tunings = {format_title(experiment.name): experiment.tuning for experiment in experiments if experiment.tuning}
    space = {name: axis for tuning in tunings.values() for name, axis in tuning.search.space.items()}
    rows = [
        {"Hyperparameter": " ".join(name.replace("__", ": ").split("_")), "Range": str(axis)}
        | {title: str(tuning.best.get(name, "–")) for title, tuning in tunings.items()}
        for name, axis in space.items()
    ]
    totals = [
        {"Hyperparameter": name, "Range": "–"} for name in ("Trials", "Repeats, failures", "Best validation score")
    ]
    for title, tuning in tunings.items():
        counts = tuning.trials["status"].value_counts()
        totals[0][title] = str(counts.sum())
        totals[1][title] = f"{counts.get('repeat', 0)}, {counts.get('failed', 0)}"
        totals[2][title] = format_percentage(tuning.score)
    return _attach_sources(pd.DataFrame(rows + totals), record_links.list_search_records(experiments))


@mark_table_builder
def tabulate_readings(experiment_by_title: Mapping[str, Experiment]) -> pd.DataFrame:
    """List the best validation score of each reading of a method."""
    rows = [
        {"Reading": title, "Best validation score": format_percentage(experiment.tuning.score)}
        for title, experiment in experiment_by_title.items()
        if experiment.tuning
    ]
    return _attach_sources(pd.DataFrame(rows), record_links.list_search_records(experiment_by_title.values()))


@mark_table_builder
def tabulate_splits(*experiments: Experiment) -> ReportTable:
    """List held-out scores on each split, or pooled over repeated runs."""
    rows = []
    for experiment in experiments:
        prefix, runs = "macro_" if len(experiment.classes) > 2 else "", experiment.runs
        metrics = ("accuracy", *(prefix + metric for metric in ("sensitivity", "specificity", "auc")))
        for run in [None] if experiment.main_run is None else runs:
            title = f"{format_title(experiment.name)}, {run or (runs[0] if len(runs) == 1 else f'{len(runs)} runs')}"
            scores = {capitalize_first(format_metric_name(metric)): experiment.score(metric, run) for metric in metrics}
            rows.append({"Experiment": title, "Predictions": experiment.score(run=run).n} | scores)
    return tabulate_estimates(rows, sources=record_links.list_experiment_records(experiments))


@mark_table_builder
def tabulate_seeds(*results: PooledExperiment) -> ReportTable:
    """List the accuracy under each seed, pooled without the first seed, and pooled over all."""
    rows: dict[str, dict[str, Any]] = {}
    for result in results:
        scores = {f"Seed {experiment.seed}": experiment.accuracy for experiment in result.experiments}
        if len(result.experiments) > 1:
            scores |= {
                f"Pooled, without seed {result.first.seed}": result.later_seeds.accuracy,
                "Pooled": result.accuracy,
            }
        for title, accuracy in scores.items():
            rows.setdefault(title, {"Seeds": title})[get_title(result.first.dataset)] = accuracy
    experiments = (experiment for result in results for experiment in result.experiments)
    return tabulate_estimates(list(rows.values()), sources=record_links.list_experiment_records(experiments))


@mark_table_builder
def tabulate_fine_tuning(comparisons: Sequence[ModelComparison]) -> ReportTable:
    """List the accuracy of each fine-tuned model (`method`) and its frozen form (`other`), and the paired gain."""
    rows = []
    for comparison in comparisons:
        paired = comparison.paired
        reading = choose_direction_text(paired.difference, "it helps", "no clear difference", "it does harm")
        scores = {"Frozen": paired.other_score, "Fine-tuned": paired.score, "Gain": paired.difference}
        rows.append({"Dataset": comparison.title, **scores, "Reading": reading})
    return tabulate_estimates(rows, ["Gain"], _list_comparison_records(comparisons))


@mark_table_builder
def tabulate_comparators(comparisons: Sequence[ModelComparison], heading: str = "Comparator") -> ReportTable:
    """List other models' accuracies, and the method's paired lead over each. `heading` is the first column's."""
    rows = []
    for comparison in comparisons:
        paired, lead = comparison.paired, comparison.paired.difference
        reading = choose_direction_text(lead, "the method is ahead", "no clear difference", "the method is behind")
        scores = {"Its accuracy": paired.other_score, "The method, on the same splits": paired.score}
        rows.append({heading: comparison.title, **scores, "The method's lead": lead, "Reading": reading})
    return tabulate_estimates(rows, ["The method's lead"], _list_comparison_records(comparisons))


def tabulate_with_badges(rows: pd.DataFrame, *columns: str) -> ReportTable:
    """Make a table in which the verdicts or statuses in `columns` are coloured badges."""
    badges = {column: pd.Series(map(make_badge, rows[column]), rows.index, object) for column in columns}
    return ReportTable(rows.assign(**badges))


@mark_table_builder
def tabulate_findings(findings: Sequence[ArithmeticFinding]) -> ReportTable:
    """List the questions of an arithmetic audit, with their statuses and answers."""
    rows = [(finding.question, finding.status, finding.answer) for finding in findings]
    return tabulate_with_badges(pd.DataFrame(rows, columns=["Question", "Status", "Answer"]), "Status")


@mark_table_builder
def tabulate_verdict_counts(counts: pd.DataFrame) -> pd.DataFrame:
    """Add titles and a total row to the result of `JudgedClaims.count_verdicts`."""
    table = counts.rename(index=lambda exhibit: capitalize_first(format_location(exhibit)), columns=capitalize_first)
    table.loc["All"] = table.sum()
    return table.rename_axis("Where").reset_index()


@mark_table_builder
def tabulate_layers(layout: list[dict[str, Any]]) -> pd.DataFrame:
    """List the layers from `Experiment.layout`, with their output shapes and weight counts."""
    rows = [
        (layer["name"].replace("_", " "), " × ".join(map(str, layer["shape"])), layer["weights"]) for layer in layout
    ]
    return pd.DataFrame(rows, columns=["Layer", "Output", "Weights"])


@mark_table_builder
def tabulate_formulas(experiment: Experiment) -> pd.DataFrame:
    """List each score's formula with the experiment's counts, for its positive class against the rest."""
    if experiment.positive is None:
        raise UserError(f"experiment.positive must be one of {', '.join(experiment.classes)}; got None.")
    rows = [
        (score.name, score.formula, f"{score.numerator} / {score.denominator} = {format_percentage(score.value)}")
        for score in evaluate_formulas(experiment.confusion(experiment.main_run), experiment.positive)
    ]
    error = experiment.score("mean_squared_error", experiment.main_run).value
    rows.append(("Error rate", "mean of (output − target)², over images and classes", format_percentage(error)))
    table = pd.DataFrame(rows, columns=["Score", "Formula", "This run"])
    return _attach_sources(table, record_links.list_experiment_records([experiment]))

"""The datasets report: a card for each dataset, and the duplicates among them."""

from dataclasses import astuple
from typing import Any

import pandas as pd

from second_opinion.audit import duplicates
from second_opinion.audit.checks.case import BALANCED_ACCURACY
from second_opinion.audit.controls import SHORTCUT_INPUTS
from second_opinion.datasets import SOURCES
from second_opinion.datasets.sources import get_title
from second_opinion.evaluation import Experiment
from second_opinion.papers.controls.dataset_audit import DatasetControls
from second_opinion.papers.controls.reference_model import SELF_TRANS
from second_opinion.rendering.code_links import mark_table_builder
from second_opinion.rendering.estimates import tabulate_estimates
from second_opinion.rendering.formatting import SHORTCUTS, format_percentage
from second_opinion.rendering.table import ReportTable
from second_opinion.report import sentences, tables
from second_opinion.report.page import Report


def show_card(report: Report, controls: DatasetControls, patient_note: str) -> None:
    """Show one dataset's facts and shortcut baselines. `patient_note` states what is known of its patients."""
    experiment = next(iter(controls.baselines["published"].values()))
    source = SOURCES[experiment.cohort.dataset]
    facts = {
        "Full title": source.title,
        "Labelled and published by": source.credit,
        "Download": f"{source.origin}, into a directory called {experiment.cohort.dataset}",
        "Licence": f"{source.licence}, as others report it",
        "Our copy": tables.COPY_DESCRIPTIONS[experiment.cohort_counts["copy"]],
        "Make-up": sentences.describe_class_counts(experiment.cohort_counts["whole"]),
        "Patients": patient_note,
    }
    if experiment.cohort.size:
        facts["Duplicates"] = (
            f"{controls.exact_count} exact and {controls.near_count} near pairs; "
            f"{controls.conflict_count} with different labels"
        )
    table = pd.DataFrame(facts.items(), columns=["Fact", "Value"])
    searches = duplicates.list_step_names(experiment.cohort.dataset) if experiment.cohort.size else []
    report.table(None, f"The facts about {get_title(experiment.dataset)}.", table, of=[experiment, *searches])

    rows = [
        {"Model": SHORTCUTS.get(model, model), "Sees": SHORTCUT_INPUTS[model]}
        | {
            tables.PROTOCOL_TITLES[protocol]: baselines[model].score(BALANCED_ACCURACY)
            for protocol, baselines in controls.baselines.items()
        }
        for model in controls.baselines["published"]
    ]
    chance = format_percentage(1 / len(experiment.classes))
    caption = f"The shortcut baselines' balanced accuracy. Guessing gives {chance}."
    sources = [baseline for baselines in controls.baselines.values() for baseline in baselines.values()]
    report.table(None, caption, tabulate_estimates(rows), of=sources)


@mark_table_builder
def tabulate_overlaps(counts: pd.DataFrame) -> ReportTable:
    """Add titles to the result of `DatasetAudit.count_overlaps`."""
    table = counts.rename(index=get_title, columns=lambda name: f"In {get_title(name)}")
    return ReportTable(table.rename_axis("Images of").reset_index(), sources=duplicates.list_step_names(*counts.index))


def describe_largest_overlap(counts: pd.DataFrame) -> str:
    """State which two datasets share the most images, given the result of `DatasetAudit.count_overlaps`."""
    cells = counts.stack()
    off_diagonal = cells[[dataset != other_dataset for dataset, other_dataset in cells.index]]
    if not off_diagonal.any():
        return "No image was found in two datasets."
    title, other_title = map(get_title, off_diagonal.idxmax())
    return f"At least {off_diagonal.max():,} images of {title} recur in {other_title}."


def show_official_split(report: Report, tuned: Experiment, candidates: pd.DataFrame, metadata: Experiment) -> None:
    """Show the results of `tune_on_official_split`, beside the `metadata` baseline and the published best."""
    best = candidates.iloc[0]
    report.show_paragraph(
        f"Of {len(candidates)} candidates, the best on the validation set has {best['size']} pixels, blocks",
        f"{', '.join(map(str, best['dinov2__blocks']))} and C = {best['linear__C']:g}.",
        f"Its AUC there is {format_percentage(best['auc'])}.",
    )
    models = {"DINOv2 with a linear model, tuned on validation": tuned, "Image size and format alone": metadata}
    scores_by_model = {name: tables.get_official_scores(experiment) for name, experiment in models.items()}
    report.summary["official"] = {
        name: {title: astuple(score) for title, score in scores.items()} for name, scores in scores_by_model.items()
    }
    report.export_records("official", models.values())
    rows: list[dict[str, Any]] = [{"Method": name} | scores for name, scores in scores_by_model.items()]
    test_set = f"{get_title(tuned.dataset)}'s official test set"
    report.table(None, f"On {test_set}, in %.", tabulate_estimates([*rows, SELF_TRANS]), of=models.values())
    report.show_paragraph(
        f"On {test_set}, DINOv2 with a linear model has an accuracy of",
        f"{tuned.accuracy} and an AUC of {tuned.score('auc')}.",
        f"The best published figures that we know are {SELF_TRANS['Accuracy']}% and {SELF_TRANS['AUC']}%.",
        f"Image size and format alone give {format_percentage(metadata.accuracy.value)} and",
        f"{format_percentage(metadata.score('auc').value)}.",
    )

"""The index's table of verdicts and its card for each paper, from the papers' entries in `summary.json`."""

from collections.abc import Mapping

import pandas as pd
from markupsafe import Markup

from second_opinion.datasets.sources import get_title
from second_opinion.papers.claims import synthesis, verdicts
from second_opinion.papers.claims.synthesis import Summary
from second_opinion.papers.claims.validation_steps import EXTERNAL_CHANCE_LEVEL, OUTSIDE, UNSEEN
from second_opinion.papers.controls.patients import OFFICIAL_SPLIT_CAVEAT
from second_opinion.papers.registry import PAPERS, Paper
from second_opinion.rendering.cells import ScoreCell
from second_opinion.rendering.environment import render_macro
from second_opinion.rendering.formatting import format_claim, format_percentage
from second_opinion.rendering.table import ReportTable
from second_opinion.report.digest import CHANCE_LEVEL, get_disease_name

_SHORTCUT_INPUTS = {
    "border_only": "the image's border",
    "border_network": "the image's border",
    "metadata_only": "the file's size and format",
    "row_order": "a row's position in the file",
}


def tabulate_headlines(summary_by_paper: Mapping[str, Summary], href_by_paper: Mapping[str, str]) -> ReportTable:
    """Make a row for each headline claim, with its measurement, its best reading, its verdict and the reason."""
    rows = [
        {
            "Paper": render_macro("index.paper_cell", PAPERS[name], href_by_paper[name]),
            "Our data": get_title(row["dataset"]),
            "Claimed": f"{format_claim(row['claimed'])}%",
            "Held out": ScoreCell(row["measured"], row["low"], row["high"]),
            "Best reading": render_macro("index.reading_cell", row["best_reading"])
            if row.get("best_reading")
            else None,
            "Verdict and reason": render_macro("index.verdict", row["verdict"], _describe_verdict(PAPERS[name], row)),
        }
        for name, summary in summary_by_paper.items()
        for row in summary.get("headline", ())
    ]
    return ReportTable(pd.DataFrame(rows, dtype=object))


def describe_headline_table(summaries: list[Summary]) -> str:
    """Write the caption of `tabulate_headlines`."""
    counts = sorted({row.get("seed_count", 1) for summary in summaries for row in summary.get("headline", ())})
    seeds = "from one seed" if counts == [1] else f"means over {' or '.join(map(str, counts))} seeds"
    return f"Held-out scores are {seeds}. A best reading is what a paper allows, not what was done."


def render_card(paper: Paper, summary: Summary, href: str) -> Markup:
    """Render a paper's card, which links to its report at `href`."""
    headlines, findings = [], []
    for row in summary.get("headline", ()):
        # A ladder's title is its headline's, optionally followed by a comma and a qualifier.
        ladders = [item for item in summary.get("ladders", ()) if item["title"].partition(", ")[0] == row["title"]]
        texts = {
            "dataset_title": get_title(row["dataset"]),
            "reason": _describe_verdict(paper, row),
            "reading": _describe_best_reading(row.get("best_reading")),
            "caveats": _describe_controls(row, ladders) if ladders else [],
        }
        headlines.append(row | texts)
        findings += [finding for finding in row.get("arithmetic", ()) if finding not in findings]
    return render_macro("index.paper_card", paper, href, headlines, findings, summary.get("novelty"))


def _describe_verdict(paper: Paper, row: Summary) -> str:
    if not row["verdict"]:
        return "Generated data gives no verdict."
    if row["verdict"] == verdicts.INCONSISTENT:
        return "The paper's other figures rule this one out."
    position = "above" if row["claimed"] > row["high"] else "below" if row["claimed"] < row["low"] else "inside"
    comparison = f"The claim is {position} our interval"
    sentences = [
        f"{comparison}, but on other data: {paper.stand_in}."
        if row["verdict"] == verdicts.STAND_IN
        else f"{comparison}."
    ]
    if position == "above" and (reading := row.get("best_reading")) and reading["reaches"]:
        sentences.append("Its best reading reaches it.")
    if row.get("arithmetic"):
        sentences.append("Its arithmetic is ambiguous.")
    return " ".join(sentences)


def _describe_best_reading(reading: Summary | None) -> str:
    if not reading:
        return ""
    score = format_percentage(reading["value"])
    return f"Its best reading is {score}: {reading['name']}. {reading['basis']} That does not show what was done."


def _describe_patients(patients: Summary, grouped_score: float) -> list[str]:
    """Describe the patient overlap in the random split, and separately the score on a split by patient."""
    score = format_percentage(grouped_score)
    caveat = "The patients are inferred. " if patients.get("are_inferred") else ""
    sentences = [caveat + patients["overlap"]] if patients else []
    if patients.get("is_official_split"):
        official = f"On the publisher's split, which keeps patients apart, it scores {score}."
        return [*sentences, f"{official} {OFFICIAL_SPLIT_CAVEAT}"]
    return [*sentences, f"Trained again with patients kept apart, it scores {score}."]


def _describe_controls(row: Summary, ladders: list[Summary]) -> list[str]:
    """Describe a headline's controls. The first ladder has its metric, and a later one may add external validation."""
    sentences = []
    if grouped := ladders[0]["steps"].get(UNSEEN):
        sentences += _describe_patients(row.get("patients", {}), grouped[0])
    if shortcut := synthesis.find_best_shortcut(ladders[0]):
        name, score = shortcut
        sentence = f"A model that sees only {_SHORTCUT_INPUTS.get(name, name)} scores {format_percentage(score)}."
        if name == "row_order":
            sentence += " Our rebuild does not see that, and we cannot tell whether the paper's model did."
        sentences.append(sentence)
    if external := next((ladder["steps"][OUTSIDE] for ladder in ladders if OUTSIDE in ladder["steps"]), None):
        (value, low, high), disease = external, get_disease_name([{"headline": [row]}])
        sentence = f"On another dataset, asked {disease} or not, its balanced accuracy is {format_percentage(value)}"
        if low <= EXTERNAL_CHANCE_LEVEL <= high:
            sentences.append(f"{sentence}, which is about guessing ({CHANCE_LEVEL}).")
        else:
            sentences.append(f"{sentence}, where guessing gives {CHANCE_LEVEL}.")
    return sentences

"""The text of a manuscript check: the finding, `review.md` and `verdicts.csv`."""

import csv
import io
from collections import Counter

from second_opinion.manuscript.audit import ScoreAudit
from second_opinion.stats.consistency.uncertainty import ALPHA, Lead
from second_opinion.stats.consistency.verdict import IMPOSSIBLE, POSSIBLE, UNDETERMINED, RowVerdict, join_items
from second_opinion.stats.percentages import format_percent, format_percentage
from second_opinion.storage.csv_escaping import escape_formula


def describe_finding(audit: ScoreAudit) -> str:
    """Summarize the verdicts."""
    if len(audit) == 1:
        return {
            IMPOSSIBLE: "These figures cannot all be right. Arithmetic cannot say which is wrong, or why.",
            UNDETERMINED: "These figures can be neither confirmed nor ruled out without more from the authors.",
            POSSIBLE: "These figures can all be right. That does not show that they are.",
        }[audit.verdict]
    counts = Counter(row.verdict for row in audit.ranked)
    clauses = [f"{count:,} {'is' if count == 1 else 'are'} {verdict}" for verdict, count in counts.items()]
    return f"Of the {len(audit):,} results, {join_items(clauses)}."


def describe_intervals(row: RowVerdict) -> str:
    """Describe a row's confidence intervals; empty if the test size is unknown."""
    clauses = []
    for interval in row.intervals:
        digits = 1 if interval.high - interval.low > 0.01 else 2
        low, high = format_percent(interval.low, digits), format_percentage(interval.high, digits)
        clauses.append(f"{interval.figure.label} {low} to {high}")
    return f"A test of this size gives 95% intervals of: {'; '.join(clauses)}." if clauses else ""


def describe_predictive_values(row: RowVerdict) -> str:
    """Describe a row's predictive values; empty if it has none."""
    if not row.predictive_values or not row.row.prevalence:
        return ""
    prevalence = format_percentage(row.row.prevalence, None)
    ppv, npv = row.predictive_values
    return (
        f"At a prevalence of {prevalence}, the printed sensitivity and specificity mean that {format_percentage(ppv)} "
        f"of positive results are right (PPV), and {format_percentage(npv, 2)} of negative ones (NPV)."
    )


def describe_lead(lead: Lead) -> str:
    """State whether a lead could be chance."""
    if not lead.samples:
        return f"{lead.ahead} and {lead.behind} get the same number of samples right."
    sentence = (
        f"The lead of {lead.ahead} over {lead.behind} in {lead.metric} is {format_percent(lead.difference, 2)} "
        f"points, or {lead.samples:,} {'sample' if lead.samples == 1 else 'samples'}."
    )
    if lead.could_be_chance:
        return (
            f"{sentence} It could be chance, whichever errors they share (McNemar's p is at least {lead.least_p:.2f})."
        )
    if lead.could_be_chance is None:
        return f"{sentence} It could be chance or not, depending on how many errors they share."
    return f"{sentence} It is beyond chance, whichever errors they share (McNemar's p is below {ALPHA})."


def make_paragraphs(audit: ScoreAudit) -> list[str]:
    """Make the plain-text paragraphs of `review.md`, addressed to the authors."""
    paragraphs = [
        "I compared the reported scores with one another and with any stated test size, allowing for rounding."
    ]
    for row in audit.ranked:
        figures = "the reported figures" if len(audit) == 1 and row.name == "Result" else f"the figures for {row.name}"
        if row.verdict == IMPOSSIBLE:
            paragraphs.append(
                f"I could not reconcile {figures}. {row.reason} I may have misread how they were computed. "
                f"Could the authors check them, and give {row.ask}?"
            )
        elif row.verdict == UNDETERMINED:
            paragraphs.append(f"I could not confirm {figures}. {row.reason} Could the authors give {row.ask}?")
    if possible := [row.name for row in audit if row.verdict == POSSIBLE]:
        subject = "The figures" if len(possible) == len(audit) else f"The figures for {join_items(possible)}"
        paragraphs.append(f"{subject} are arithmetically possible.")

    not_ruled_out = [row for row in audit if row.verdict != IMPOSSIBLE]
    for row in not_ruled_out[:1] if len(audit) == 1 else _select_most_accurate(not_ruled_out):
        if description := " ".join(filter(None, [describe_intervals(row), describe_predictive_values(row)])):
            subject = f"{row.name} has the highest accuracy of the results that are not ruled out. "
            paragraphs.append(description if len(audit) == 1 else subject + description)
    for lead in audit.leads[:1]:
        if lead.could_be_chance is not False:
            request = "Could the authors report a paired test, or an interval for the gap?"
            paragraphs.append(f"{describe_lead(lead)} {request}")
    return paragraphs


def _select_most_accurate(rows: list[RowVerdict]) -> list[RowVerdict]:
    """Return a list of the row with the highest accuracy, which is empty if no row has an accuracy."""
    accuracies = {index: figure.value for index, row in enumerate(rows) if (figure := row.row.find("accuracy"))}
    return [rows[max(accuracies, key=accuracies.__getitem__)]] if accuracies else []


def format_verdicts_csv(audit: ScoreAudit) -> str:
    """Format `verdicts.csv`: one line per row, in input order."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(["name", "verdict", "reason"])
    for row in audit:
        reason = f"{row.reason} Ask the authors for {row.ask}." if row.verdict == UNDETERMINED else row.reason
        writer.writerow([escape_formula(row.name), row.verdict, reason])
    return buffer.getvalue()

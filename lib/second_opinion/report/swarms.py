"""Exhibits that compare a paper's optimizer with others, from the results of `tuning.compare_on_tuning_problem`."""

from collections.abc import Callable
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from second_opinion.datasets.sources import get_title
from second_opinion.evaluation.benchmarks import leads
from second_opinion.evaluation.benchmarks.comparators import NO_GATE
from second_opinion.evaluation.benchmarks.leads import Answer
from second_opinion.evaluation.benchmarks.problems import GRID_STEPS
from second_opinion.evaluation.benchmarks.tuning import BEST, PLANTED, RANDOM, REFERENCE, Design
from second_opinion.papers.registry import PAPERS
from second_opinion.rendering.cells import ScoreCell
from second_opinion.rendering.charts import layout, plots, style
from second_opinion.rendering.charts.deferred import defer_drawing
from second_opinion.rendering.code_links import mark_table_builder
from second_opinion.rendering.formatting import format_percent, format_percentage
from second_opinion.rendering.table import ReportTable
from second_opinion.stats.consistency.verdict import join_items

_DISPLAY_NAMES = {
    RANDOM: "random search",
    "ACOALO": "ACO-ALO",
    NO_GATE: "QSGOA without its gate",
    BEST: "The best hyperparameters known",
    PLANTED: "A planted lead (a constant added to the score, not an optimizer)",
}
_COMPARATOR_MARKS: dict[str, style.Mark] = {
    RANDOM: {"color": style.BLUE, "marker": "o"},
    "TPE": {"color": style.AMBER, "marker": "s"},
}
_PARENT_MARKS: tuple[style.Mark, ...] = ({"color": style.GREEN, "marker": "^"}, {"color": style.PURPLE, "marker": "v"})
_NO_GATE_MARK: style.Mark = {"color": style.BROWN, "marker": "X"}
_BEST_KNOWN_MARK: style.Mark = {"color": style.GREY, "ls": ":"}


def _get_display_name(optimizer: str) -> str:
    return _DISPLAY_NAMES.get(optimizer, optimizer)


def _format_points(fraction: float, signed: bool = False) -> str:
    return format_percent(fraction, 2, signed)


def _format_span(values: pd.Series, digits: int) -> str:
    return " to ".join(dict.fromkeys(format_percent(value, digits) for value in (values.min(), values.max())))


def _format_lead(row: Any) -> str:
    value, low, high = (_format_points(fraction, signed=True) for fraction in (row.difference, row.low, row.high))
    share = f", or {format_percentage(row.share, 0)} of the attainable gain" if pd.notna(row.share) else ""
    return f"{value} points ({low} to {high}) at {row.budget} trials{share}"


def _make_table(differences: pd.DataFrame, make_cell: Callable[[Any], ScoreCell]) -> ReportTable:
    rows: dict[str, dict[str, Any]] = {}
    for row in differences.itertuples():
        title = f"{_get_display_name(row.optimizer)}, over {_get_display_name(row.against)}"
        rows.setdefault(title, {"Lead of": title})[f"{row.budget} trials"] = make_cell(row)
    return ReportTable(pd.DataFrame(rows.values(), dtype=object))


@mark_table_builder
def make_comparison_table(differences: pd.DataFrame) -> ReportTable:
    """Make a table of leads in points, with a row for each pair of optimizers, and a column for each budget."""
    return _make_table(differences, lambda row: ScoreCell(row.difference, row.low, row.high, signed=True, digits=2))


@mark_table_builder
def make_share_table(differences: pd.DataFrame) -> ReportTable:
    """Make a table of the paper's optimizer's leads, as shares of the attainable gain."""
    rows = leads.exclude_controls(differences)
    return _make_table(rows, lambda row: ScoreCell(row.share, row.share_low, row.share_high, digits=0))


def describe_design(details: dict[str, Any], dataset: str, scoring: str) -> str:
    """Describe how the comparison was run. `scoring` is the display name of the compared score."""
    title = get_title(dataset)
    searches = f"Each optimizer searched with {details['seeds']} seeds, and we compare the {scoring} of its choice"
    if "fit" not in details:
        return (
            f"Every trial here is real, and is rounded to a grid of {GRID_STEPS + 1} values per hyperparameter. "
            f"We trained {details['real_trials']:,} candidates on {title}. {searches}."
        )
    fit = details["fit"]
    error, noise = _format_points(fit["median_error"]), _format_points(fit["trial_noise"])
    return (
        f"Thousands of searches would take too long, so we trained {details['real_trials']} candidates on {title} "
        "and fitted a Gaussian process to their validation scores. For candidates that it had not seen, it explains "
        f"{format_percentage(max(fit['r2'], 0), 0)} of the variance, with a median error of {error} points. "
        f"A simulated trial adds the noise of a real one, about {noise} points. {searches}, "
        "without that noise. The intervals hold for this model of the problem, and do not cover its error."
    )


def describe_power(differences: pd.DataFrame, seed_deviation: float) -> str:
    """Describe the largest possible gain, and whether the planted lead was detected. `seed_deviation` may be NaN."""
    best_known = leads.select_attainable_gains(differences).iloc[[0, -1]]
    planted = leads.summarize_leads(differences[differences["optimizer"] == PLANTED])
    gains = " and ".join(f"{_format_points(row.difference)} at {row.budget} trials" for row in best_known.itertuples())
    sentences = [
        f"The *attainable gain* is the lead of the best hyperparameters known over random search. "
        f"In points it is {gains}. It is an upper bound, unless better ones exist: noisy trials can hide them from "
        f"any optimizer. {_describe_reference(differences)}",
        f"The planted lead tests the comparison itself. It is random search with {_format_points(Design.planted)} "
        "points added to its score afterwards, so no candidate has that score and it can exceed the attainable gain. "
        f"It is detected at {planted.ahead_count} of {planted.comparison_count} budgets.",
    ]
    if pd.notna(seed_deviation):
        deviation = _format_points(seed_deviation)
        sentences.insert(1, f"From seed to seed, held-out accuracy has a deviation of {deviation} points.")
    return " ".join(sentences)


def _describe_reference(differences: pd.DataFrame) -> str:
    """State whether the reference optimizer beats random search on one problem."""
    summary = leads.summarize_leads(leads.select_reference_leads(differences))
    count = f"{summary.ahead_count} of {summary.comparison_count}" if summary.ahead_count else "none of the"
    deficit = f", and is behind it at {summary.behind_count}" if summary.behind_count else ""
    return f"{REFERENCE}, a standard tuner, beats random search there at {count} budgets{deficit}."


def describe_outcome(differences: pd.DataFrame) -> str:
    """Describe the optimizer's lead over random search, and over its other comparators."""
    rows = leads.exclude_controls(differences)
    name = _get_display_name(rows["optimizer"].iloc[0])
    over_random = "; and ".join(map(_format_lead, leads.select_random_search_rows(rows).iloc[[0, -1]].itertuples()))
    others = describe_against(differences, *rows.loc[rows["against"] != RANDOM, "against"].unique())
    return f"{name}'s lead over random search, in validation score, is {over_random}. {others}"


def describe_against(differences: pd.DataFrame, *comparators: str) -> str:
    """State at how many budgets the optimizer is ahead of and behind each comparator, and the largest possible lead."""
    rows, sentences = leads.exclude_controls(differences), []
    for comparator in comparators:
        summary = leads.summarize_leads(rows[rows["against"] == comparator])
        counts = {"ahead": summary.ahead_count, "behind": summary.behind_count}
        outcome = " and ".join(f"{direction} at {count}" for direction, count in counts.items() if count)
        outcome = f"is {outcome} of {summary.comparison_count} budgets" if outcome else "shows no clear difference"
        limit = f", and a lead of more than {_format_points(summary.max_lead)} points is ruled out"
        sentences.append(f"Against {_get_display_name(comparator)} it {outcome}{limit if summary.max_lead else ''}.")
    return " ".join(sentences)


def describe_answer(differences: pd.DataFrame, subject: str) -> str:
    """State the result of `leads.decide_answer` for one problem. `subject` names the optimizer."""
    rows, answer = leads.select_random_search_rows(differences), leads.decide_answer(differences)
    summary, gains = leads.summarize_leads(rows), leads.select_attainable_gains(differences)["difference"]
    gain = f"{_format_span(gains, 2)} points of validation score"
    budgets = f"of {summary.comparison_count} budgets"
    deficit = f" It is behind at {summary.behind_count} {budgets}." if summary.behind_count else ""
    if answer is Answer.YES:
        shares = rows.loc[rows["low"] > 0, "share"].dropna()
        size = f"by {_format_span(shares, 0)}% of" if len(shares) else "out of"
        lead = f"{subject} beats random search at {summary.ahead_count} {budgets}"
        return f"{lead}, {size} an attainable {gain}.{deficit}"
    if answer is Answer.NO:
        limit = f"a lead of more than {_format_points(summary.max_lead)} points is ruled out"
        comparison = f"{subject} does not beat random search: {limit}, where perfect tuning would gain {gain}."
        return f"{comparison}{deficit} {_describe_reference(differences)}"
    if answer is Answer.LITTLE_TO_GAIN:
        return f"{subject} had little to gain over random search, only {gain}, and shows no clear lead.{deficit}"
    return f"{subject} may or may not beat random search, with {gain} attainable: the test cannot tell.{deficit}"


def collect_differences(summaries: dict[str, Any]) -> pd.DataFrame:
    """Concatenate every paper's differences in `summary.json`, with its `paper` (the method's name) and `caveat`."""
    rows = [
        row | {"paper": paper.method, "caveat": paper.optimizer_caveat}
        for name, paper in PAPERS.items()
        for row in summaries.get(name, {}).get("swarms", {}).get("differences", ())
    ]
    return pd.DataFrame(rows)


def describe_paper_answers(differences: pd.DataFrame) -> list[str]:
    """State each paper's answer in `collect_differences`, followed by any caveat."""
    return [
        f"{describe_answer(rows, f'The swarm of {paper}')} {rows['caveat'].iloc[0]}".strip()
        for paper, rows in differences.groupby("paper", sort=False)
    ]


def describe_overall_verdict(differences: pd.DataFrame) -> str:
    """Group the papers in `collect_differences` by their answer, and give the upper limit of any lead."""
    answers = {str(paper): leads.decide_answer(rows) for paper, rows in differences.groupby("paper", sort=False)}
    rows = leads.select_random_search_rows(differences)
    ahead = rows[rows["low"] > 0]
    shares = ahead["share"].dropna()
    size = f", by {_format_span(shares, 0)}% of the attainable gain" if len(shares) else ""
    templates = {
        Answer.YES: f"Yes for {{}}: the swarm beats random search at tuning its paper's model{size}.",
        Answer.NO: "No for {}: a lead of half of what perfect tuning would gain over random search is ruled out.",
        Answer.LITTLE_TO_GAIN: "For {} there was little to gain over random search.",
        Answer.INCONCLUSIVE: "For {} the test cannot tell.",
    }
    sentences = [
        template.format(join_items(papers))
        for answer, template in templates.items()
        if (papers := [paper for paper in answers if answers[paper] is answer])
    ]
    max_gain = _format_points(leads.select_attainable_gains(differences)["difference"].max())
    sentences.append(
        f"The best hyperparameters known gain at most {max_gain} percentage points of validation score, and the "
        f"highest upper 95% limit of a swarm's lead is {_format_points(leads.summarize_leads(rows).max_lead)}."
    )
    reference_rows = leads.select_reference_leads(differences)
    sentences.append(
        f"{REFERENCE}, a standard tuner, beats random search on "
        f"{reference_rows.loc[reference_rows['low'] > 0, 'paper'].nunique()} of the {len(answers)} problems."
    )
    return " ".join([*sentences, *filter(None, differences["caveat"].unique())])


def describe_overall_counts(differences: pd.DataFrame) -> str:
    """Describe the leads and deficits in `collect_differences`, by type of comparator."""
    rows = leads.exclude_controls(differences)
    sentences = []
    for title, selected in {
        "random search": rows["against"] == RANDOM,
        "the optimizers that they modify": ~rows["against"].isin([RANDOM, "TPE", NO_GATE]),
        "TPE, a standard tuner": rows["against"] == "TPE",
    }.items():
        if selected.any():
            summary = leads.summarize_leads(rows[selected])
            sentences.append(
                f"Against {title}, the papers' swarms are ahead in {summary.ahead_count} and behind in "
                f"{summary.behind_count} of {summary.comparison_count} comparisons. The 95% intervals "
                f"put an upper limit of {_format_points(summary.max_lead)} points of validation score on any lead, "
                f"and of {_format_points(summary.max_deficit)} on any deficit."
            )
    return " ".join(sentences)


@defer_drawing
def draw_leads(differences: pd.DataFrame) -> Figure:
    """Draw each paper's leads in `collect_differences`, by budget."""
    papers = list(differences["paper"].unique())
    figure, axes = layout.make_panels(len(papers), 2.5, max_columns=3)
    marks = {f"Over {_get_display_name(comparator)}": mark for comparator, mark in _COMPARATOR_MARKS.items()}
    for ax, paper in zip(axes, papers, strict=True):
        paper_rows = differences[differences["paper"] == paper]
        swarm_rows, best_known = leads.exclude_controls(paper_rows), leads.select_attainable_gains(paper_rows)
        positions = pd.Series(range(len(best_known)), best_known["budget"])
        parents = [name for name in swarm_rows["against"].unique() if name not in (*_COMPARATOR_MARKS, NO_GATE)]
        parent_marks = dict(zip(parents, cycle(_PARENT_MARKS))) | {NO_GATE: _NO_GATE_MARK}
        for parent in parents[1:]:
            label = f"Over {_get_display_name(parent)}, where {parents[0]} is the upright triangle"
            marks[label] = parent_marks[parent]
        if (swarm_rows["against"] == NO_GATE).any():
            marks[f"Over {_get_display_name(NO_GATE)}"] = _NO_GATE_MARK
        for index, (comparator, rows) in enumerate(swarm_rows.groupby("against", sort=False)):
            mark = (_COMPARATOR_MARKS | parent_marks)[str(comparator)] | {"ms": 4}
            value, low, high = (100 * rows[column] for column in ("difference", "low", "high"))
            plots.draw_vertical_estimates(ax, positions[rows["budget"]] + 0.1 * (index - 1), value, low, high, mark)
        plots.draw_line(ax, positions, 100 * best_known["difference"], _BEST_KNOWN_MARK)
        ax.axhline(0, color=style.TEXT_COLOR, lw=0.8)
        ax.set(title=f"{paper}: {_get_display_name(swarm_rows['optimizer'].iloc[0])}", xlabel="Trials")
        ax.set_xticks(positions, positions.index)
    figure.supylabel("The swarm's lead, in points", size=9.5)
    marks["Over the optimizer that it modifies"] = _PARENT_MARKS[0]
    marks["The attainable gain over random search"] = _BEST_KNOWN_MARK
    layout.add_legend(figure, marks)
    figure.set_label(f"Dot chart of each swarm's lead, with 95% intervals. {describe_overall_counts(differences)}")
    return figure

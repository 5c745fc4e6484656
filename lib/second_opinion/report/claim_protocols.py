"""The exhibits that answer what it would take to reach a claim."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from second_opinion.papers.controls.claim_protocols import ClaimProtocols, ProtocolScore
from second_opinion.rendering.charts import layout, plots, style, ticks
from second_opinion.rendering.charts.deferred import defer_drawing
from second_opinion.rendering.code_links import mark_table_builder
from second_opinion.rendering.estimates import tabulate_estimates
from second_opinion.rendering.formatting import capitalize_first, format_claim, format_percentage
from second_opinion.rendering.table import ReportTable
from second_opinion.stats.consistency.verdict import join_items

_CLAIM_LINE: style.Mark = {"color": style.AMBER, "ls": "--", "lw": 1.2}
_NO_BASIS_MARK: style.Mark = style.ESTIMATE_MARK | {"color": style.GREY, "mfc": "white"}


@mark_table_builder
def tabulate_protocols(protocols: ClaimProtocols, has_verdicts: bool) -> ReportTable:
    """Make a row for each protocol, with its score and what in the paper allows it."""
    rows = [
        {"Protocol": capitalize_first(score.name), "Accuracy": score.estimate}
        | ({"Reaches the claim": "yes" if protocols.is_reached(score) else "no"} if has_verdicts else {})
        | {"Does the paper allow it?": f"Yes. {score.basis}" if score.basis else "Nothing in our copy points to it."}
        for score in protocols.scores
    ]
    return tabulate_estimates(rows)


@defer_drawing
def draw_protocols(protocols: ClaimProtocols) -> Figure:
    """Draw each protocol's score and interval against the claim."""
    figure, (ax,) = layout.make_panels(1, 0.3 * len(protocols.scores) + 0.9)
    positions = range(len(protocols.scores))
    for position, score in enumerate(protocols.scores):
        value, low, high = ([100 * getattr(score.estimate, field)] for field in ("value", "low", "high"))
        mark = style.ESTIMATE_MARK if score.basis else _NO_BASIS_MARK
        plots.draw_horizontal_estimates(ax, [position], value, low, high, mark)
    ax.axvline(100 * protocols.claimed, **_CLAIM_LINE)
    ax.set(ylim=(len(positions) - 0.5, -0.5), xlabel="Accuracy, %")
    ax.set_yticks(positions, [capitalize_first(score.name) for score in protocols.scores], size=style.SMALL_FONT)
    ticks.set_percent_ticks(ax, "x", 6)
    marks = {"The paper's claim": _CLAIM_LINE, "Measured, with 95% interval": style.ESTIMATE_MARK | {"ls": "-"}}
    if not all(score.basis for score in protocols.scores):
        marks["Nothing in our copy points to it"] = _NO_BASIS_MARK | {"ls": "-"}
    layout.add_legend(figure, marks)
    scores = ", ".join(f"{score.name} {format_percentage(score.estimate.value)}" for score in protocols.scores)
    figure.set_label(f"Dot chart of accuracy against a claim of {format_claim(protocols.claimed)}%: {scores}.")
    return figure


def describe_protocols(protocols: ClaimProtocols) -> str:
    """State which of the protocols that the paper allows reach the claim, and then which others do."""
    reaching = [score for score in protocols.scores if protocols.is_reached(score)]
    allowed, others = ([score for score in reaching if bool(score.basis) is flag] for flag in (True, False))

    if allowed:
        subject = "this protocol, which reaches" if len(allowed) == 1 else "these protocols, which reach"
        sentence = f"On {protocols.title}, the paper allows {subject} it: {_format_scores(allowed)}."
    else:
        sentence = f"On {protocols.title}, no protocol that the paper allows reaches it."
        if best := protocols.find_best_reading():
            sentence += f" The closest that it allows: {_format_scores([best])}."
    return f"{sentence} Nothing in our copy points to {_format_scores(others)}, which would." if others else sentence


def _format_scores(scores: Sequence[ProtocolScore]) -> str:
    return join_items([f"{score.name} ({format_percentage(score.estimate.value)})" for score in scores])

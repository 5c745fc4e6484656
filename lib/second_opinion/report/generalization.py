"""The generalisation chart: accuracy from a paper's claim to increasingly difficult tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from second_opinion.datasets import COVID
from second_opinion.papers.claims.synthesis import is_image_task
from second_opinion.papers.claims.validation_steps import EXTERNAL_CHANCE_LEVEL, OUTSIDE, REBUILT, UNSEEN
from second_opinion.rendering import formatting
from second_opinion.rendering.charts import layout, plots, style, ticks
from second_opinion.rendering.charts.deferred import defer_drawing
from second_opinion.rendering.charts.style import CLAIM_MARK, ESTIMATE_MARK, SMALL_FONT, Mark

_STEP_LABELS = {REBUILT: "Our\nrebuild", UNSEEN: "Unseen\npatients", OUTSIDE: "Another\ndataset"}
_NOT_TESTED_STYLE: dict[str, Any] = {"ha": "center", "size": SMALL_FONT, "color": style.GREY, "backgroundcolor": "w"}
_CHANCE_MARK: Mark = {"color": style.TEXT_COLOR, "ls": "--", "lw": 1}
_OTHER_SHORTCUT_MARK: Mark = {"color": style.TEXT_COLOR, "marker": "x", "ls": "none"}
_SHORTCUT_MARKS: dict[str, Mark] = {
    name: {"color": color, "marker": marker, "ms": 5, "ls": "none"}
    for name, color, marker in zip(formatting.SHORTCUTS, style.SERIES_COLORS[1:], "s^XvP", strict=True)
}


def describe_generalization_chart(panels: Sequence[dict[str, Any]], disease: str) -> str:
    """Write the chart's caption, with the caveats that apply to `panels`."""
    caption = (
        "The generalisation chart: accuracy from the paper's claim, through our rebuild under its protocol, to harder "
        "tests. Beside our results are the shortcut baselines."
    )
    if disease == COVID and any(map(is_image_task, panels)):
        caption += " A border can hold some lung, and a thumbnail can show a large opacity."
    if any(OUTSIDE in panel["steps"] for panel in panels):
        caption += f" Another dataset is scored as {disease} or not, by balanced accuracy."
    return caption


@defer_drawing
def draw_generalization(panels: Sequence[dict[str, Any]]) -> Figure:
    """Draw the chart from the `ladders` of `summary.json`, whose scores are fractions.

    A panel has a `title`, the `claimed` score, and `steps`, which maps any of `REBUILT`, `UNSEEN` and `OUTSIDE` to
    (value, low, high). `controls` and `grouped_controls` have the shortcut baselines' scores at the first two steps,
    and the optional `guess` is the chance level.
    """
    figure, axes = layout.make_panels(len(panels), 2.7, max_columns=2 if len(panels) == 4 else 3, sharey=True)
    marks = {"The paper's claim": CLAIM_MARK, "Measured, with 95% interval": ESTIMATE_MARK | {"ls": "-"}}
    for ax, panel in zip(axes, panels, strict=True):
        _draw_steps(ax, panel)
        marks |= _draw_chance_level(ax, panel) | _draw_shortcuts(ax, panel)
        ax.set(title=panel["title"], xlim=(-0.4, 3.4))
        ax.set_xticks(range(4), ["Claim", *_STEP_LABELS.values()], size=SMALL_FONT)
        ax.grid(axis="x", visible=False)
        if ax.get_subplotspec().is_first_col():
            ax.set_ylabel("Held-out accuracy, %")
    ticks.set_percent_ticks(axes[0], "y", 8)
    layout.add_legend(figure, marks, max_columns=3)
    figure.set_label(f"Step chart of accuracy. {'; '.join(map(_describe_panel, panels))}.".replace("\n", " "))
    return figure


def _describe_panel(panel: dict[str, Any]) -> str:
    steps = (
        f"{_STEP_LABELS[name].lower()} {formatting.format_percentage(value)}"
        for name, (value, _, _) in panel["steps"].items()
    )
    return f"{panel['title']}: claim {formatting.format_claim(panel['claimed'])}%, {', '.join(steps)}"


def _draw_steps(ax: Any, panel: dict[str, Any]) -> None:
    estimates = {}
    for x, name in enumerate(_STEP_LABELS, start=1):
        if name in panel["steps"]:
            estimates[x] = panel["steps"][name]
        else:
            ax.text(x, 0.5, "not\ntested", transform=ax.get_xaxis_transform(), **_NOT_TESTED_STYLE)
    values, lows, highs = 100 * np.reshape(list(estimates.values()), (-1, 3)).T
    ax.plot([0, *estimates], [100 * panel["claimed"], *values], color=style.BLUE, lw=0.7, alpha=0.5)
    plots.draw_points(ax, 0, 100 * panel["claimed"], CLAIM_MARK)
    plots.draw_vertical_estimates(ax, list(estimates), values, lows, highs)


def _draw_chance_level(ax: Any, panel: dict[str, Any]) -> dict[str, Mark]:
    """Draw the chance level if `panel` has one, and return its legend entry."""
    if (internal := panel.get("guess")) is None:
        return {}
    external = EXTERNAL_CHANCE_LEVEL if OUTSIDE in panel["steps"] else internal
    ax.plot([-0.4, 2.6, 2.6, 3.4], 100 * np.array([internal, internal, external, external]), **_CHANCE_MARK)
    return {"Guessing": _CHANCE_MARK}


def _draw_shortcuts(ax: Any, panel: dict[str, Any]) -> dict[str, Mark]:
    """Draw the shortcut baselines beside their steps, and return their legend entries."""
    points: dict[str, list[tuple[float, float]]] = {}
    for x, key in enumerate(("controls", "grouped_controls"), start=1):
        for index, (name, score) in enumerate(panel[key].items()):
            points.setdefault(name, []).append((x + 0.17 + 0.11 * index, 100 * score))
    marks = {}
    for name, coordinates in points.items():
        mark = marks[formatting.SHORTCUTS.get(name, name)] = _SHORTCUT_MARKS.get(name, _OTHER_SHORTCUT_MARK)
        x_values, y_values = np.transpose(coordinates)
        plots.draw_points(ax, x_values, y_values, mark)
    return marks

"""ROC curves and calibration curves."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from second_opinion.rendering.charts import layout, plots, style
from second_opinion.rendering.charts.deferred import defer_drawing
from second_opinion.rendering.charts.style import DIAGONAL_MARK, Mark

_INTERNAL_MARK: Mark = {"color": style.AMBER, "ls": "--", "marker": "s", "ms": 4}
_EXTERNAL_MARK: Mark = {"color": style.BLUE, "marker": "o", "ms": 4}


@defer_drawing
def draw_roc_and_calibration(roc: pd.DataFrame, reliability: pd.DataFrame | None) -> Figure:
    """Draw a ROC curve, above a calibration curve unless `reliability` is None.

    `roc` has `false_positive_rate` and `sensitivity`, and `reliability` has `predicted` and `observed`, as fractions.
    """
    panel_count = 1 if reliability is None else 2
    figure = Figure(figsize=(3.6, 3.1 * panel_count))
    figure.subplots_adjust(left=0.17, right=0.95, bottom=0.16 / panel_count, top=1 - 0.1 / panel_count, hspace=0.35)
    axes = figure.subplots(panel_count, squeeze=False)[:, 0]
    for ax in axes:
        ax.plot([0, 100], [0, 100], **DIAGONAL_MARK | {"lw": 0.8})
        ax.set(xticks=(0, 50, 100), yticks=(0, 50, 100))
    plots.draw_line(axes[0], 100 * roc["false_positive_rate"], 100 * roc["sensitivity"], {"color": style.BLUE})
    axes[0].set(title="ROC curve", xlabel="False positive rate, %", ylabel="Sensitivity, %")
    if reliability is not None:
        _draw_reliability(axes[1], reliability, _EXTERNAL_MARK)
        axes[1].set(title="Calibration", xlabel="Predicted chance, %", ylabel="Share that is positive, %")
    figure.set_label(" and ".join(ax.get_title() for ax in axes) + " of the headline's held-out predictions.")
    return figure


def draw_calibration_panels(panels: list[tuple[str, pd.DataFrame, pd.DataFrame]], disease: str) -> layout.Chart:
    """Draw a panel for each title, reliability table of internal validation, and that of external validation."""
    figure, axes = layout.make_panels(len(panels), 2.9, sharey=True)
    for ax, (title, internal, external) in zip(axes, panels, strict=True):
        _draw_reliability(ax, internal, _INTERNAL_MARK)
        _draw_reliability(ax, external, _EXTERNAL_MARK)
        ax.plot([0, 100], [0, 100], **DIAGONAL_MARK)
        ax.set(title=title, xlabel=f"Predicted chance of {disease}, %")
    axes[0].set_ylabel(f"Share with {disease}, %")
    marks = {"Internal validation": _INTERNAL_MARK, "External validation": _EXTERNAL_MARK}
    layout.add_legend(figure, marks | {"Perfect calibration": DIAGONAL_MARK})
    return figure


def _draw_reliability(ax: Any, reliability: pd.DataFrame, mark: Mark) -> None:
    plots.draw_line(ax, 100 * reliability["predicted"], 100 * reliability["observed"], mark)

"""Every call to a seaborn plot. Each draws the values that it is given, and aggregates, sorts and bootstraps none.

seaborn is imported at the first call, because it imports pyplot and `scipy.stats`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from second_opinion.rendering.charts.style import BLUE, ESTIMATE_MARK, TEXT_COLOR, Mark


def draw_line(ax: Any, x: ArrayLike, y: ArrayLike, mark: Mark) -> None:
    """Join points in the order given."""
    import seaborn as sns

    marker_edge = {"mec": mark["color"], "mew": 1}
    _call_plot(sns.lineplot, ax, x, y, estimator=None, errorbar=None, sort=False, **marker_edge | mark)


def draw_points(ax: Any, x: ArrayLike, y: ArrayLike, mark: Mark) -> None:
    """Draw points that look like the legend entry of `mark`."""
    import seaborn as sns

    options: dict[str, Any] = {name: mark[name] for name in ("color", "marker", "label") if name in mark}
    options |= {"s": mark.get("ms", 6) ** 2, "linewidth": mark.get("mew", 1), "zorder": mark.get("zorder", 2)}
    options |= {"facecolor": mark.get("mfc", mark["color"])}
    if mark["marker"] != "x":  # an unfilled marker has no separate edge
        options["edgecolor"] = mark["color"]
    _call_plot(sns.scatterplot, ax, x, y, **options)


def draw_horizontal_estimates(ax: Any, y: Any, value: Any, low: Any, high: Any, mark: Mark = ESTIMATE_MARK) -> None:
    """Draw a point at each `value`, on a horizontal line from `low` to `high`."""
    ax.hlines(y, low, high, color=mark["color"], lw=1.8)
    draw_points(ax, value, y, mark)


def draw_vertical_estimates(ax: Any, x: Any, value: Any, low: Any, high: Any, mark: Mark = ESTIMATE_MARK) -> None:
    """Draw a point at each `value`, on a vertical line from `low` to `high`."""
    ax.vlines(x, low, high, color=mark["color"], lw=1.8)
    draw_points(ax, x, value, mark)


def draw_heatmap(ax: Any, values: np.ndarray, labels: ArrayLike, max_value: float, font_size: float) -> None:
    """Shade cells from 0 to `max_value`, and write `labels` in them. The caller sets the ticks."""
    import seaborn as sns

    sns.heatmap(
        values,
        ax=ax,
        vmin=0,
        vmax=max_value,
        cmap=sns.blend_palette(["#f0f1f4", BLUE], as_cmap=True),
        cbar=False,
        annot=np.asarray(labels),
        fmt="",
        annot_kws={"size": font_size},
        linewidths=1,
        xticklabels=False,
        yticklabels=False,
    )
    for text, value in zip(ax.texts, values[~np.isnan(values)], strict=True):
        text.set_color("white" if value > 0.7 * max_value else TEXT_COLOR)  # seaborn uses white on too light a blue


def _call_plot(plot: Callable[..., Any], ax: Any, x: ArrayLike, y: ArrayLike, **options: Any) -> None:
    """Call a seaborn plot, and keep the axis labels.

    Where a label is empty, seaborn builds the ticks, which is slow, and hides the label of a shared axis, which the
    phone layout needs. A placeholder prevents both.
    """
    x_values, y_values = (np.atleast_1d(np.asarray(values, dtype=float)) for values in (x, y))
    if not len(x_values):
        return
    labels = {"xlabel": ax.get_xlabel(), "ylabel": ax.get_ylabel()}
    ax.set(xlabel="x", ylabel="y")
    plot(x=x_values, y=y_values, ax=ax, legend=False, **options)
    ax.set(**labels)

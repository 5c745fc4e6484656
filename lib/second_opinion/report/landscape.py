"""The exhibit of an optimizer's search of a function of two variables."""

import numpy as np
from matplotlib.figure import Figure

from second_opinion.evaluation.benchmarks import traces
from second_opinion.evaluation.benchmarks.traces import SearchTrace
from second_opinion.optimizers import Optimizer
from second_opinion.rendering.charts import layout, style
from second_opinion.rendering.charts.deferred import defer_drawing

_TRIAL_MARK: style.Mark = style.ESTIMATE_MARK | {"ms": 4, "alpha": 0.8, "clip_on": False}
_BEST_MARK: style.Mark = {
    "marker": "*",
    "ms": 11,
    "mfc": style.AMBER,
    "mec": style.TEXT_COLOR,
    "mew": 0.6,
    "ls": "none",
}


@defer_drawing
def draw_search_trace(trace: SearchTrace, points_per_panel: int) -> Figure:
    """Draw the first, middle and last points of a search on the contours of its objective."""
    levels = np.unique(np.quantile(trace.grid[2], [0.01, 0.05, 0.15, 0.3, 0.5, 0.75]))
    points_per_panel = min(points_per_panel, len(trace.points))
    last_start = len(trace.points) - points_per_panel
    figure, axes = layout.make_panels(3, 1.9, max_columns=1, sharex=True)
    figure.set_figwidth(style.NARROW_WIDTH)
    for ax, start in zip(axes, (0, last_start // 2, last_start), strict=True):
        end = start + points_per_panel
        best_index = trace.values[:end].argmin()
        ax.contour(*trace.grid, levels, colors=style.GREY, linewidths=0.6, linestyles="solid")
        ax.plot(*trace.points[start:end].T, **_TRIAL_MARK)
        ax.plot(*trace.points[best_index], **_BEST_MARK, zorder=4)
        ax.set(title=f"Trials {start + 1} to {end}: lowest so far {trace.values[best_index]:.2f}", ylabel="y")
        ax.grid(False)
    axes[-1].set_xlabel("x")
    layout.add_legend(figure, {"Point tried": _TRIAL_MARK, "Best so far": _BEST_MARK}, max_columns=2)
    figure.set_label("Three contour maps, with the points that the optimizer tried early, midway and late.")
    return figure


def describe_against_random_search(
    optimizer: Optimizer, objective: traces.Objective2D, trial_count: int, seed_count: int = 20
) -> str:
    """Describe the result of `traces.compute_median_minima`."""
    median, random_median = traces.compute_median_minima(optimizer, objective, trial_count, seed_count)
    return (
        f"One run can be lucky. Over {seed_count} runs of {trial_count} trials, the median of the lowest value found "
        f"is {median:.3f}. Random search, which draws every point afresh, gets {random_median:.3f}."
    )

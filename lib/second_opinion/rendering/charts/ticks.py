"""Tick positions and labels."""

from typing import Any, Literal

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator


def set_percent_ticks(ax: Any, axis: Literal["x", "y"], max_intervals: int) -> None:
    """Set ticks that enclose the percentages on `ax` and on the axes that share `axis`, and that stop at 100."""
    siblings = getattr(ax, f"get_shared_{axis}_axes")().get_siblings(ax)
    limits = np.ravel([getattr(sibling.dataLim, f"interval{axis}") for sibling in siblings])
    limits = limits[np.isfinite(limits)].round(6)
    if not len(limits):
        return
    low, high = min(limits.min(), limits.max() - 2), limits.max()
    if limits.min() >= 0:
        low = max(low, 0)
    steps = (step for step in (1, 2, 5, 10, 20, 25, 50) if np.ceil(high / step) - np.floor(low / step) <= max_intervals)
    step = next(steps, 100)
    ticks = step * np.arange(np.floor(low / step), max(np.ceil(high / step), np.floor(low / step) + 1) + 1)
    margin = 0.06 * (ticks[-1] - ticks[0])
    ax.set(**{f"{axis}ticks": ticks})
    ax.set(**{f"{axis}lim": (ticks[0] - margin, ticks[-1] + margin)})


def set_sparse_x_ticks(ax: Any) -> None:
    """Give a narrow panel a few ticks on its linear or logarithmic x axis, labelled without mathtext."""
    low, high = ax.get_xlim()
    ax.xaxis.set_minor_locator(NullLocator())
    if ax.get_xscale() == "log" and high / low > 12:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if high / low < 100 else (1,), numticks=4))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(lambda x, _: f"{x:.4g}".replace("e+0", "e").replace("e-0", "e-"))

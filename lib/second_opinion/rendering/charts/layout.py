"""Grids of panels, and their legends."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from second_opinion.rendering.charts.style import DESKTOP_WIDTH, Mark


class Chart(Figure):
    """A figure with its layout for a phone, and the names of the records that it shows."""

    phone_column_count: int = 1
    phone_row_height: float | None = None  # inches; None keeps the desktop's height
    sources: Collection[str] = ()


def make_panels(
    panel_count: int, row_height: float, max_columns: int | None = None, **subplot_options: Any
) -> tuple[Chart, list[Any]]:
    """Make a figure with a grid of axes, by default in one row. `row_height` is in inches."""
    column_count = min(max_columns or panel_count, panel_count)
    row_count = math.ceil(panel_count / column_count)
    width = DESKTOP_WIDTH if column_count > 1 else 0.8 * DESKTOP_WIDTH
    figure = Chart(figsize=(width, row_height * row_count + 0.3), layout="constrained")
    figure.phone_row_height = row_height
    axes = np.ravel(figure.subplots(row_count, column_count, squeeze=False, **subplot_options))
    for unused_ax in axes[panel_count:]:
        unused_ax.remove()
    return figure, list(axes[:panel_count])


def add_legend(figure: Figure, marks: dict[str, Mark], max_columns: int = 4) -> None:
    """Add one legend above all the panels, with as many columns as its labels allow. `marks` is by label."""
    handles = [Line2D([], [], **mark) for mark in marks.values()]
    entry_widths = sorted((0.65 + 0.068 * len(label) for label in marks), reverse=True)
    column_count = int(np.searchsorted(np.cumsum(entry_widths), figure.get_figwidth()))
    figure.legend(handles, list(marks), loc="outside upper center", ncols=max(1, min(max_columns, column_count)))

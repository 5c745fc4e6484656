"""One generated sample, drawn after each stage of a method."""

import textwrap
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from second_opinion.rendering.charts import style
from second_opinion.rendering.charts.deferred import defer_drawing

Stage = tuple[str, Any]  # a title, and the stage's output


@defer_drawing
def draw_stages(stages: Sequence[Stage]) -> Figure:
    """Draw the stages in order, each under its number, title and shape.

    A 2-D array is drawn as an image, a 3-D array as its first channel, a vector as a profile, and a Series as bars.
    """
    rows: list[list[Stage]] = []
    for is_image, group in groupby(stages, lambda stage: np.ndim(stage[1]) > 1):
        consecutive, column_count = list(group), 2 if is_image else 1
        rows += [consecutive[start : start + column_count] for start in range(0, len(consecutive), column_count)]
    heights = [_get_panel_height(row[0][1]) for row in rows]
    figure = Figure(figsize=(style.NARROW_WIDTH, sum(heights) + 0.3), layout="constrained")
    figure.suptitle("A generated sample, and not a patient's", size=9, color=style.GREY)
    subfigures = figure.subfigures(len(rows), squeeze=False, height_ratios=heights)[:, 0]
    number = 0
    for row, subfigure in zip(rows, subfigures, strict=True):
        for (title, output), ax in zip(row, subfigure.subplots(1, len(row), squeeze=False)[0], strict=True):
            number += 1
            _draw_output(ax, output)
            shape = " × ".join(map(str, np.shape(output))).replace(" ", "\N{NO-BREAK SPACE}")
            ax.set_title(textwrap.fill(f"{number}. {title} ({shape})", 44 // len(row)), size=9)
    figure.set_label(f"A generated sample after each stage: {'; '.join(title for title, _ in stages)}.")
    return figure


def _get_panel_height(output: Any) -> float:
    if isinstance(output, pd.Series):
        return 0.6 + 0.17 * len(output)
    return 2.0 if np.ndim(output) > 1 else 1.05


def _draw_output(ax: Any, output: Any) -> None:
    ax.grid(False)
    if isinstance(output, pd.Series):
        bars = ax.barh([str(name).replace("_", " ") for name in output.index], output, color=style.BLUE)
        ax.bar_label(bars, [f"{value:.2g}" for value in output], padding=3, size=9)
        ax.set(xticks=[], ylim=(len(output) - 0.4, -0.6))
        ax.margins(x=0.2)
    elif output.ndim == 1:
        ax.stairs(output, fill=True, color=style.BLUE)
        ax.set(xticks=[], xlim=(0, len(output)))
        ax.locator_params("y", nbins=3)
    elif output.dtype == np.uint8:
        ax.imshow(output, cmap="gray", vmin=0, vmax=255, interpolation="none")
        ax.axis("off")
    else:
        channel = output if output.ndim == 2 else output[..., 0]
        limit = np.abs(channel).max() or 1
        ax.imshow(channel, cmap="RdBu", vmin=-limit, vmax=limit, interpolation="none")
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(True)

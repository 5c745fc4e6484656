"""Reproducible SVG export of a figure, for a desktop and for a phone."""

import io
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import LayoutEngine, PlaceHolderLayoutEngine
from matplotlib.transforms import Bbox

from second_opinion.rendering.charts import phone_layout, style
from second_opinion.rendering.charts.deferred import resolve_figure

_POSITION_STEP = 2.0**-16  # a fraction of the figure's size, under 0.02 pixels
_WATERMARK_STYLE: dict[str, Any] = {"size": 22, "color": style.GREY, "alpha": 0.3, "rotation": 15, "in_layout": False}


@dataclass(frozen=True)
class SvgImage:
    """An SVG document, and its size in inches."""

    svg: str
    width: float
    height: float


class _RoundingLayoutEngine(PlaceHolderLayoutEngine):
    """Runs another layout engine, and rounds the positions that it sets.

    Constrained layout's solver orders its variables by memory address, so the last bits of its positions can
    differ between processes. The SVG back end hashes the unrounded positions into clip-path ids.
    """

    def __init__(self, engine: LayoutEngine) -> None:
        super().__init__(engine.adjust_compatible, engine.colorbar_gridspec)
        self._engine = engine

    def execute(self, fig: Figure) -> None:
        self._engine.execute(fig)
        _round_subfigure_positions(fig)
        for ax in fig.axes:
            in_layout = ax.get_in_layout()
            ax.set_position(Bbox(_round_corners(ax.get_position(original=True))))
            ax.set_in_layout(in_layout)  # `set_position` clears it


def _round_corners(box: Any) -> np.ndarray:
    return np.asarray(np.round(box.get_points() / _POSITION_STEP) * _POSITION_STEP + 0.0)  # + 0.0 turns -0.0 into 0.0


def _round_subfigure_positions(parent: Any) -> None:
    for subfigure in parent.subfigs:
        subfigure.bbox_relative.set_points(_round_corners(subfigure.bbox_relative))
        _round_subfigure_positions(subfigure)


def export_svg(figure: Figure, watermark: str = "") -> str:
    """Export a figure as an SVG document, which has the same bytes in every process."""
    figure, buffer = resolve_figure(figure), io.StringIO()
    with style.use_style(), ExitStack() as cleanup:
        if watermark:
            cleanup.callback(figure.text(0.5, 0.5, watermark, ha="center", va="center", **_WATERMARK_STYLE).remove)
        if engine := figure.get_layout_engine():
            phone_layout.set_temporarily(cleanup, figure, "layout_engine", _RoundingLayoutEngine(engine))
        figure.set_dpi(110)  # the resolution of embedded images
        # `savefig` would draw the figure twice.
        FigureCanvasSVG(figure).print_svg(buffer, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return buffer.getvalue()


def export_responsive_svgs(figure: Figure, watermark: str = "") -> list[SvgImage]:
    """Export a figure, and then its stacked layout if it is a grid of panels that is too wide for a phone.

    A figure that nearly fits a phone is exported once, at a phone's width. `figure` is left unchanged.
    """
    figure = resolve_figure(figure)

    def export_image() -> SvgImage:
        return SvgImage(export_svg(figure, watermark), figure.get_figwidth(), figure.get_figheight())

    width, height = figure.get_size_inches()
    if figure.get_layout_engine() and style.PHONE_WIDTH < width <= 1.25 * style.PHONE_WIDTH:
        with ExitStack() as cleanup:
            phone_layout.set_temporarily(
                cleanup, figure, "size_inches", (style.PHONE_WIDTH, height * style.PHONE_WIDTH / width)
            )
            return [export_image()]
    panels = [ax for ax in figure.axes if ax.get_subplotspec() and ax.get_label() != "<colorbar>"]
    images = [export_image()]
    is_one_grid = len({ax.get_gridspec() for ax in panels}) == 1  # subfigures and nested grids are only scaled
    if is_one_grid and width > style.PHONE_WIDTH:
        with style.use_style(), phone_layout.stack_panels(figure, panels):
            images.append(export_image())
    return images

"""Temporary changes that fit a figure to a phone."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FixedFormatter, FuncFormatter

from second_opinion.rendering.charts import style

_LINE_HEIGHT, _PANEL_PADDING = 0.16, 0.1  # inches
_TITLE_WIDTH, _TICK_LABEL_WIDTH, _LEGEND_WIDTH = 36, 20, 46  # characters per line


def set_temporarily(cleanup: ExitStack, artist: Any, property_name: str, value: Any) -> None:
    """Set a property of an artist until `cleanup` closes."""
    setter = getattr(artist, f"set_{property_name}")
    cleanup.callback(setter, getattr(artist, f"get_{property_name}")())
    setter(value)


@contextmanager
def stack_panels(figure: Figure, panels: list[Any]) -> Iterator[None]:
    """Stack the panels and wrap their text, inside a `with` block."""
    column_count = min(getattr(figure, "phone_column_count", 1), len(panels))
    row_count = math.ceil(len(panels) / column_count)
    row_height = getattr(figure, "phone_row_height", None) or figure.get_figheight() / panels[0].get_gridspec().nrows
    grid = figure.add_gridspec(row_count, column_count)
    with ExitStack() as cleanup:
        if figure.get_layout_engine() is None:
            cleanup.callback(figure.set_layout_engine, "none")
            figure.set_layout_engine("constrained")
        if isinstance(engine := figure.get_layout_engine(), ConstrainedLayoutEngine):
            cleanup.callback(engine.set, **engine.get())
            engine.set(h_pad=_PANEL_PADDING, hspace=0)
        for index, ax in enumerate(panels):
            set_temporarily(cleanup, ax, "subplotspec", grid[index])
            for text in (ax.title, ax.xaxis.label):
                set_temporarily(cleanup, text, "text", _wrap_text(text.get_text(), _TITLE_WIDTH // column_count))
            _label_shared_axes(cleanup, ax, panels[0], is_first_column=index % column_count == 0)
        row_height = max(row_height, _wrap_y_tick_labels(cleanup, panels))
        for text in figure.texts:
            if text.get_rotation() == 0:
                set_temporarily(cleanup, text, "text", _wrap_text(text.get_text(), _LEGEND_WIDTH))
        height = row_count * (row_height + _PANEL_PADDING) + 0.3 + _stack_legends(cleanup, figure)
        set_temporarily(cleanup, figure, "size_inches", (style.PHONE_WIDTH, height))
        yield


def _wrap_text(text: str, width: int) -> str:
    return "\n".join(textwrap.fill(line, width, break_long_words=False) for line in text.split("\n"))


def _label_shared_axes(cleanup: ExitStack, ax: Any, first_ax: Any, is_first_column: bool) -> None:
    """Label the shared axes of a panel for its position in the stack."""
    if len(ax.get_shared_y_axes().get_siblings(ax)) > 1:
        cleanup.callback(ax.tick_params, labelleft=ax.yaxis.get_tick_params()["labelleft"])
        ax.tick_params(labelleft=is_first_column)
        set_temporarily(cleanup, ax.yaxis.label, "text", first_ax.get_ylabel() if is_first_column else "")
    if len(ax.get_shared_x_axes().get_siblings(ax)) > 1:
        cleanup.callback(ax.tick_params, labelbottom=ax.xaxis.get_tick_params()["labelbottom"])
        ax.tick_params(labelbottom=True)


def _wrap_y_tick_labels(cleanup: ExitStack, panels: list[Any]) -> float:
    """Wrap categorical labels on the y axes, and return the minimum panel height in inches."""
    min_height = 0.0
    for ax in panels:
        formatter = ax.yaxis.get_major_formatter()
        if not isinstance(formatter, FixedFormatter | FuncFormatter):
            continue
        labels = formatter.format_ticks(list(ax.get_yticks()))
        wrapped_labels = [_wrap_text(label, _TICK_LABEL_WIDTH) for label in labels]
        if wrapped_labels != labels:
            set_temporarily(cleanup, ax.yaxis, "major_formatter", FixedFormatter(wrapped_labels))
            line_count = max(label.count("\n") + 1 for label in wrapped_labels)
            min_height = max(min_height, 0.7 + _LINE_HEIGHT * len(labels) * line_count)
    return min_height


def _stack_legends(cleanup: ExitStack, figure: Figure) -> float:
    """Merge the figure's legends into one column, and return its height in inches."""
    legends = list(figure.legends)
    handles = [handle for legend in legends for handle in legend.legend_handles if handle]
    labels = [_wrap_text(text.get_text(), _LEGEND_WIDTH) for legend in legends for text in legend.get_texts()]
    if not labels:
        return 0.0
    cleanup.callback(figure.legends.extend, legends)
    cleanup.callback(figure.legends.clear)
    figure.legends.clear()
    figure.legend(handles, labels, loc="outside upper left", fontsize=8.5, labelspacing=0.3)
    return _LINE_HEIGHT * sum(label.count("\n") + 1 for label in labels)

"""Layout and drawing of box-and-arrow diagrams."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.patches import FancyBboxPatch

from second_opinion.rendering.charts import style
from second_opinion.rendering.charts.layout import Chart

_LINE_HEIGHT, _ROW_GAP, _BOX_GAP, _LOOP_WIDTH = 0.145, 0.22, 0.07, 0.5  # inches
_TITLE_CHARS_PER_INCH, _DETAIL_CHARS_PER_INCH = 12.5, 15
_ARROW_STYLE = {"arrowstyle": "-|>", "color": style.GREY, "shrinkA": 0, "shrinkB": 0}
STEP_COLOR, TUNED_COLOR, TERMINAL_COLOR = "#e6f0f7", "#fdf0d5", "#f0f0f0"

Loop = tuple[int, int, str]  # a backward arrow: the indices of its source and target in a chain, and its label


@dataclass
class Box:
    """A node of a diagram. `parents` names the boxes with an arrow to it, which precede it in the list."""

    name: str
    title: str
    detail: str = ""
    parents: Sequence[str] = ()
    color: str = STEP_COLOR


@dataclass
class _BoxLayout:
    """A box with its wrapped text, and its position in inches from the top left."""

    box: Box
    x: float
    row: int
    width: float
    title_lines: list[str]
    detail_lines: list[str]
    top: float = 0.0
    bottom: float = 0.0


def draw_boxes(boxes: Sequence[Box], loop: Loop | None = None, max_box_width: float = 2.6) -> Chart:
    """Draw boxes from top to bottom, at the width of a phone. `max_box_width` is in inches."""
    layouts = _lay_out_boxes(boxes, style.PHONE_WIDTH - _LOOP_WIDTH if loop else style.PHONE_WIDTH, max_box_width)
    height = max(layout.bottom for layout in layouts.values()) + _BOX_GAP
    figure = Chart(figsize=(style.PHONE_WIDTH, height))
    ax = figure.add_axes((0, 0, 1, 1), xlim=(0, style.PHONE_WIDTH), ylim=(height, 0))
    ax.axis("off")
    for layout in layouts.values():
        _draw_box(ax, layout)
        for parent in (layouts[name] for name in layout.box.parents):
            tail_y, head_x = layout.top - _ROW_GAP, layout.x + 0.3 * (parent.x - layout.x)
            ax.plot([parent.x, parent.x], [parent.bottom, tail_y], color=style.GREY, lw=1)
            ax.annotate("", (head_x, layout.top), (parent.x, tail_y), arrowprops=_ARROW_STYLE)
    if loop:
        _draw_loop(ax, layouts, loop)
    figure.set_label(f"Diagram, from top to bottom: {'; '.join(box.title for box in boxes)}.")
    return figure


def _assign_grid_positions(boxes: Sequence[Box]) -> dict[str, tuple[float, int]]:
    """Return each box's column and row: centred below its parents, or beside the siblings of a single parent."""
    positions: dict[str, tuple[float, int]] = {}
    for box in boxes:
        column, row = float(sum(row == 0 for _, row in positions.values())), 0
        if box.parents:
            column = float(np.mean([positions[name][0] for name in box.parents]))
            row = 1 + max(positions[name][1] for name in box.parents)
        if len(box.parents) == 1:
            siblings = [other.name for other in boxes if list(other.parents) == list(box.parents)]
            column += siblings.index(box.name) - (len(siblings) - 1) / 2
        positions[box.name] = column, row
    return positions


def _wrap_text(text: str, width: float) -> list[str]:
    """Wrap to `width` characters. A longer CamelCase word is split before its capitals."""
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", word) if len(word) > width else word for word in text.split()]
    return textwrap.wrap(" ".join(words), max(int(width), 1), break_long_words=False)


def _lay_out_boxes(boxes: Sequence[Box], total_width: float, max_box_width: float) -> dict[str, _BoxLayout]:
    """Divide `total_width` among the columns. A box that is alone in its row may be wider than its column."""
    positions = _assign_grid_positions(boxes)
    columns = [column for column, _ in positions.values()]
    column_width = min(total_width / (max(columns) - min(columns) + 1), max_box_width + _BOX_GAP)
    rows = {name: row for name, (_, row) in positions.items()}
    rows_with_arrows = {row for box in boxes for name in box.parents for row in range(rows[name] + 1, rows[box.name])}
    layouts = {}
    for box in boxes:
        column, row = positions[box.name]
        x = total_width / 2 + column_width * (column - (min(columns) + max(columns)) / 2)
        width = column_width - _BOX_GAP
        if row not in rows_with_arrows and list(rows.values()).count(row) == 1:
            width = min(max_box_width, 2 * min(x, total_width - x) - _BOX_GAP)
        title_lines = _wrap_text(box.title, _TITLE_CHARS_PER_INCH * width)
        detail_lines = _wrap_text(box.detail, _DETAIL_CHARS_PER_INCH * width)
        layouts[box.name] = _BoxLayout(box, x, row, width, title_lines, detail_lines)
    top = _BOX_GAP
    for row in sorted(set(rows.values())):
        row_layouts = [layout for layout in layouts.values() if layout.row == row]
        height = 0.1 + _LINE_HEIGHT * max(len(layout.title_lines + layout.detail_lines) for layout in row_layouts)
        for layout in row_layouts:
            layout.top, layout.bottom = top, top + height
        top += height + _ROW_GAP
    return layouts


def _draw_box(ax: Any, layout: _BoxLayout) -> None:
    corner, height = (layout.x - layout.width / 2, layout.top), layout.bottom - layout.top
    box_style = "round,pad=0,rounding_size=0.06"
    ax.add_patch(FancyBboxPatch(corner, layout.width, height, box_style, fc=layout.box.color, ec="#999"))
    lines = [(line, "bold") for line in layout.title_lines] + [(line, "normal") for line in layout.detail_lines]
    for index, (line, weight) in enumerate(lines):
        y = (layout.top + layout.bottom) / 2 + _LINE_HEIGHT * (index - len(lines) / 2 + 0.78)
        ax.text(layout.x, y, line, ha="center", size=style.SMALL_FONT, weight=weight)


def _draw_loop(ax: Any, layouts: dict[str, _BoxLayout], loop: Loop) -> None:
    source, target, label = layouts[str(loop[0])], layouts[str(loop[1])], loop[2]
    source_y, target_y = (source.top + source.bottom) / 2, (target.top + target.bottom) / 2
    x = max(layout.x + layout.width / 2 for layout in layouts.values()) + 0.18
    ax.plot([source.x + source.width / 2, x, x], [source_y, source_y, target_y], color=style.GREY, lw=1)
    ax.annotate("", (target.x + target.width / 2, target_y), (x, target_y), arrowprops=_ARROW_STYLE)
    wrapped_label = textwrap.fill(label, max(24, len(label) // 2 + 6))
    ax.text(x + 0.04, (source_y + target_y) / 2, wrapped_label, va="center", rotation=270, size=style.SMALL_FONT)

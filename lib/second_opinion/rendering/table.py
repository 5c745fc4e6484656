"""The one table class, which gives both the HTML table and its CSV."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from html import unescape
from numbers import Integral
from typing import Any

import pandas as pd
from markupsafe import Markup

from second_opinion.rendering.cells import ClaimCell, ScoreCell
from second_opinion.rendering.environment import render_macro
from second_opinion.rendering.page_template import TABLE_WIDTHS
from second_opinion.storage.csv_escaping import escape_formula

BLANK = "–"

_CSV_FIELD_ORDER = ("claimed", "", "measured", "low", "high", "verdict")
_MAX_LABEL_LENGTH = 40  # in characters: a column with a longer cell is laid out as prose
_CHARACTER_EMS, _PADDING_EMS, _PROSE_EMS, _LABEL_EMS = 0.5, 1.0, 11.0, 5.5


@dataclass
class ReportTable:
    """Rows that a page shows and offers as a CSV download, with the same digits in both.

    A cell with several fields becomes several CSV columns, each with its unit in its name.

    Parameters
    ----------
    rows : DataFrame
        The first column is the row header. A cell is text, a number, `Markup`, a `ScoreCell` or a `ClaimCell`.
        A missing value is shown as a dash. Use `dtype=object` for `Markup`, or pandas converts it to plain text.
    sources : collection of str, optional
        The keys or step names of the records behind the table.

    Examples
    --------
    >>> rows = pd.DataFrame({"Model": ["SVM"], "Accuracy": [ScoreCell(0.9, 0.85, 0.94)]})
    >>> print(ReportTable(rows).to_csv(), end="")
    Model,Accuracy (%),Accuracy: low (%),Accuracy: high (%)
    SVM,90.0,85.0,94.0
    """

    rows: pd.DataFrame
    sources: Collection[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.sources, pd.DataFrame):
            raise TypeError("sources must be a collection of record keys or step names; got a DataFrame.")

    def list_scores(self) -> list[ScoreCell]:
        """List the measurements, including those inside a `ClaimCell`."""
        cells = [cell.measured if isinstance(cell, ClaimCell) else cell for cell in self.rows.to_numpy().flat]
        return [cell for cell in cells if isinstance(cell, ScoreCell)]

    def to_csv(self) -> str:
        """Format the table as CSV, with text that a spreadsheet would evaluate as a formula escaped."""
        columns = [column for name, cells in self._list_columns() for column in _make_csv_columns(name, cells)]
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        writer.writerows(map(escape_formula, row) for row in zip(*columns, strict=True))
        return buffer.getvalue()

    def render_html(self) -> Markup:
        """Render the table, below a key to its cells."""
        columns = self._list_columns()
        width = sum(_estimate_min_width(name, cells) for name, cells in columns)
        min_width = next((limit for limit in TABLE_WIDTHS if width <= limit), TABLE_WIDTHS[-1])
        attributes = [render_macro("table.cell_attributes", name, _is_prose(cells)) for name, cells in columns]
        rows = [list(zip(attributes, map(_format_cell, row), strict=True)) for row in self.rows.itertuples(index=False)]
        return render_macro("table.table", self._render_key(), self.rows.columns, rows, min_width)

    def _list_columns(self) -> list[tuple[str, list[Any]]]:
        return [(_to_text(name), list(cells)) for name, cells in self.rows.items()]

    def _render_key(self) -> Markup:
        scores = self.list_scores()
        has_intervals = any("low" in score.fields for score in scores)
        if claims := [cell for cell in self.rows.to_numpy().flat if isinstance(cell, ClaimCell)]:
            return render_macro(
                "table.claim_key",
                has_claims=any("claimed" in cell.fields and not cell.quoted for cell in claims),
                has_quotes=any("claimed" in cell.fields and cell.quoted for cell in claims),
                has_scores=bool(scores),
                has_intervals=has_intervals,
                has_verdicts=any(cell.verdict for cell in claims),
            )
        if not scores:
            return Markup()
        return render_macro(
            "table.score_key",
            has_scores=any(not score.signed for score in scores),
            has_differences=any(score.signed for score in scores),
            has_intervals=has_intervals,
        )


def _is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell == BLANK
    return bool(pd.api.types.is_scalar(cell) and pd.isna(cell))


def _to_text(cell: Any) -> str:
    """Return the visible text of a cell that has no fields."""
    if isinstance(cell, Markup):
        return unescape(re.sub(r"<[^>]*>", "", str(cell)))
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def _format_cell(cell: Any) -> str | ScoreCell | ClaimCell:
    """Return a cell's content for the template: plain text, or an object that has `__html__`."""
    if isinstance(cell, ScoreCell | ClaimCell | Markup):
        return cell
    if _is_blank(cell):
        return BLANK
    return f"{cell:,}" if isinstance(cell, Integral) and not isinstance(cell, bool) else _to_text(cell)


def _make_csv_columns(name: str, cells: list[Any]) -> list[list[str]]:
    """Split a table column into one CSV column per field, each starting with its heading."""
    units = {cell.unit for cell in cells if isinstance(cell, ScoreCell | ClaimCell)}
    if len(units) > 1:
        raise ValueError(f"The column {name!r} mixes scores with differences. Give each a column of its own.")
    rows: list[dict[str, str]] = []
    for cell in cells:
        if isinstance(cell, ScoreCell | ClaimCell):
            rows.append({field: text.replace("−", "-") for field, text in cell.fields.items()})
        else:
            rows.append({} if _is_blank(cell) else {"": _to_text(cell)})
    columns = []
    for field in [field for field in _CSV_FIELD_ORDER if any(field in row for row in rows)] or [""]:
        heading = f"{name}: {field}" if field else name
        if units and field != "verdict":
            heading += f" ({min(units)})"
        columns.append([heading, *(row.get(field, "") for row in rows)])
    return columns


def _is_prose(cells: list[Any]) -> bool:
    return any(isinstance(cell, str) and len(_to_text(cell)) > _MAX_LABEL_LENGTH for cell in cells)


def _estimate_min_width(name: str, cells: list[Any]) -> float:
    """Estimate the width in ems below which a column is hard to read."""
    if _is_prose(cells):
        return _PROSE_EMS
    words, min_width = name.split(), 0.0
    for cell in cells:
        if isinstance(cell, ScoreCell | ClaimCell):
            low, high, verdict = (cell.fields.get(field, "") for field in ("low", "high", "verdict"))
            small_text_length = max(len(f"{low} to {high}"), len(verdict) + 1)
            min_width = max(min_width, 0.85 * _CHARACTER_EMS * small_text_length)
        else:
            text = _to_text(cell)
            words += text.split()
            min_width = max(min_width, min(_LABEL_EMS, _CHARACTER_EMS * len(text)))
    return _PADDING_EMS + max(min_width, _CHARACTER_EMS * max(map(len, words), default=0))

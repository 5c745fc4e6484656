"""Read a table from the sheets of an xlsx workbook."""

import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from second_opinion.errors import UserError
from second_opinion.readers.cells import Layout, Table, check_size_limits, format_count
from second_opinion.readers.headers import (
    HEADER_SEARCH_ROW_COUNT,
    Rows,
    count_expected_names,
    deduplicate_names,
    find_header,
    measure_regularity,
    normalize_header,
    require_header_row,
)

_TEXT_OPTIONS: dict[str, Any] = {"header": None, "dtype": str, "na_filter": False}


def read_workbook(path: Path, expected_names: Sequence[str], sheet: str | None, previous_layout: Layout) -> Table:
    """Read the comma-separated sheets in `sheet` as one table, or by default the only sheet that holds the table.

    If several sheets hold one, those of `previous_layout` are read.
    """
    with zipfile.ZipFile(path) as archive:
        check_size_limits(path, bytes=sum(member.file_size for member in archive.infolist()))
    with pd.ExcelFile(path, engine="openpyxl") as workbook:
        head_frames = pd.read_excel(workbook, None, nrows=HEADER_SEARCH_ROW_COUNT, **_TEXT_OPTIONS)
        heads = {name: head.fillna("").to_numpy().tolist() for name, head in head_frames.items()}
        selected = (
            _find_named_sheets(path, list(heads), sheet)
            if sheet
            else _infer_sheets(path, heads, expected_names, previous_layout)
        )
        parts = [
            _read_sheet(path, workbook, name, require_header_row(path, heads[name], expected_names))
            for name in selected
        ]
    table = parts[0] if len(parts) == 1 else _concatenate_sheets(parts)
    check_size_limits(path, rows=len(table.cells), columns=table.cells.shape[1])
    if skipped := [name for name, head in heads.items() if head and name not in selected]:
        count = format_count(len(skipped), "other sheet")
        table.notes.append(f"Left out: {count} ({', '.join(skipped)}). The parameter sheet chooses.")
    return table


def _find_named_sheets(path: Path, sheets: list[str], requested: str) -> list[str]:
    by_name = {normalize_header(name): name for name in sheets}
    names = [requested] if normalize_header(requested) in by_name else requested.split(",")
    if missing := [name for name in names if normalize_header(name) not in by_name]:
        raise UserError(f"{path} has no sheet named {missing[0].strip()}. Its sheets are {', '.join(sheets)}.")
    return list(dict.fromkeys(by_name[normalize_header(name)] for name in names))


def _infer_sheets(
    path: Path, heads: dict[str, Rows], expected_names: Sequence[str], previous_layout: Layout
) -> list[str]:
    tables = {name: head for name, head in heads.items() if not _is_codebook(name, heads)} or heads
    match_counts = {name: count_expected_names(head, expected_names) for name, head in tables.items()}
    candidates = [name for name, count in match_counts.items() if count and 2 * count >= max(match_counts.values())]
    if not candidates:
        return [max(tables, key=lambda name: measure_regularity(tables[name]))]
    if len(candidates) == 1:
        return candidates
    if previous_layout.sheets and set(previous_layout.sheets) <= set(candidates):
        return list(previous_layout.sheets)
    raise UserError(
        f"{path} has a table on each of the sheets {', '.join(candidates)}. Choose one with the parameter sheet, "
        f'or read them as one table by setting it to "{",".join(candidates)}".'
    )


def _is_codebook(sheet: str, heads: dict[str, Rows]) -> bool:
    """Return whether one of a sheet's columns mostly lists the names in another sheet's header."""
    for other, head in heads.items():
        if other == sheet or (header_index := find_header(head, ())) is None:
            continue
        names = set(map(normalize_header, head[header_index]))
        for column in zip(*heads[sheet], strict=True):
            values = {normalize_header(cell) for cell in column if cell.strip()}
            if len(values & names) >= max(2, len(values) / 2):
                return True
    return False


def _read_sheet(path: Path, workbook: pd.ExcelFile, name: str, header_index: int) -> Table:
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    cells = pd.read_excel(workbook, name, **_TEXT_OPTIONS).fillna("")
    table = Table(cells, Layout((name,), header_index + 1))
    merged, uncomputed = _scan_sheet_xml(workbook.book[name])
    spans = [
        bounds for bounds in map(range_boundaries, merged) if header_index + 1 < bounds[1] < min(bounds[3], len(cells))
    ]
    if spans:
        grid = cells.to_numpy(object)
        for column, first_row, _, last_row in spans:
            if column <= grid.shape[1]:
                grid[first_row:last_row, column - 1] = grid[first_row - 1, column - 1]
        cells = pd.DataFrame(grid, dtype=str)
        table.notes.append(f"A merged cell holds for all its rows: {format_count(len(spans), 'cell')} in sheet {name}.")
    header = [cell.strip() for cell in cells.iloc[header_index]]
    for row, column in map(coordinate_to_tuple, reversed(uncomputed)):
        if row > header_index + 1 and column <= len(header):
            table.column_errors[header[column - 1]] = (
                f"{path}, row {row}: {header[column - 1]} is a formula whose result was not saved. "
                "Open the file in a spreadsheet and save it again, or exclude the column with the parameter drop."
            )
    table.cells = cells.set_axis(cells.index + 1).iloc[header_index + 1 :].set_axis(header, axis=1)
    return table


def _scan_sheet_xml(sheet: Any) -> tuple[list[str], list[str]]:
    """Return the merged ranges and the formula cells without a cached result, which openpyxl's streaming omits."""
    with sheet._get_source() as source:
        content = source.read()
    merged: list[str] = []
    uncomputed: list[str] = []
    if not re.search(rb"[<:](f[ >]|mergeCell )", content):
        return merged, uncomputed
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            merged.append(element.attrib["ref"])
        elif tag == "c" and element.find("{*}f") is not None:
            has_result = element.findtext("{*}v") or element.get("t") in ("str", "inlineStr")
            if not has_result and "r" in element.attrib:
                uncomputed.append(element.attrib["r"])
        elif tag == "row":
            element.clear()
    return merged, uncomputed


def _concatenate_sheets(parts: list[Table]) -> Table:
    """Concatenate sheets, matching columns by name. Each row's index includes the number of its sheet."""
    name_by_key: dict[str, str] = {}
    column_errors: dict[str, str] = {}
    frames = []
    for number, part in enumerate(parts, start=1):
        names = [name_by_key.setdefault(normalize_header(name), name) for name in deduplicate_names(list(part.cells))]
        rows = [f"{row} (sheet no. {number})" for row in part.cells.index]
        frames.append(part.cells.set_axis(names, axis=1).set_axis(rows))
        column_errors |= {
            name_by_key.get(normalize_header(name), name): error for name, error in part.column_errors.items()
        }
    layout = replace(parts[0].layout, sheets=tuple(part.layout.sheets[0] for part in parts))
    notes = [note for part in parts for note in part.notes]
    if incomplete := [name for name in name_by_key.values() if not all(name in frame for frame in frames)]:
        notes.append(f"Not on every sheet, and so empty for some rows: {', '.join(incomplete)}.")
    return Table(pd.concat(frames).fillna(""), layout, notes, column_errors)

"""Distinguish a table's header row from the title rows above it and the data rows below it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from second_opinion.errors import UserError

Rows = Sequence[Sequence[str]]

HEADER_SEARCH_ROW_COUNT = 30

_NUMBER_PATTERN = re.compile(r"[<>≤≥(+−-]?[\d.,\s]*\d[\d.,\s]*(e[+-]?\d+)?[)%+]?")


def normalize_header(name: str) -> str:
    """Normalize the letter case, underscores and spacing of a column name."""
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("_", " ").casefold().split())


def deduplicate_names(header: Sequence[str]) -> list[str]:
    """Make column names unique. A blank name becomes "unnamed 1", and a second "age" becomes "age (2)"."""
    names: dict[str, str] = {}
    for position, original in enumerate(header, start=1):
        name = base_name = original or f"unnamed {position}"
        occurrence = 1
        while normalize_header(name) in names:
            occurrence += 1
            name = f"{base_name} ({occurrence})"
        names[normalize_header(name)] = name
    return list(names.values())


def measure_header_similarity(row: Sequence[str], expected_names: Sequence[str]) -> tuple[int, int]:
    """Return the number of `expected_names` in a row, and its number of non-empty cells."""
    return len(set(map(normalize_header, row)) & set(map(normalize_header, expected_names))), _count_filled_cells(row)


def measure_regularity(rows: Rows) -> int:
    """Count the separators in the rows of the dominant length. The true separator gives the highest count."""
    lengths = Counter(len(row) for row in rows if row)
    return max(((length - 1) * count for length, count in lengths.items()), default=0)


def count_expected_names(rows: Rows, expected_names: Sequence[str]) -> int:
    """Count the `expected_names` in a table's header, or return 0 if it has no header."""
    index = find_header(rows, expected_names)
    return 0 if index is None else measure_header_similarity(rows[index], expected_names)[0]


def require_header_row(path: Path, rows: Rows, expected_names: Sequence[str]) -> int:
    """Return the result of `find_header`, or raise `UserError` if there is no header."""
    if not any(map(_count_filled_cells, rows)):
        raise UserError(f"{path} is empty.")
    if (index := find_header(rows, expected_names)) is None:
        raise UserError(f"{path} seems to have no header. Put a row of column names above its first row of values.")
    return index


def find_header(rows: Rows, expected_names: Sequence[str]) -> int | None:
    """Return the index of the header among a table's first rows, or None if there is none.

    The header precedes the first row that resembles the rows below it. A data row is therefore never selected, even
    if one of its values equals an expected name.
    """
    max_width = max(map(_count_filled_cells, rows), default=0)
    candidates: list[int] = []
    for index, row in enumerate(rows):
        if 2 * _count_filled_cells(row) <= max_width:  # a title, or an empty row
            continue
        if measure_header_similarity(row, expected_names)[0] == len(expected_names) > 1:
            return index
        rows_below = [other for other in rows[index + 1 :] if _count_filled_cells(other) and list(other) != list(row)]
        if _resembles_data(row, rows_below):
            if not candidates and _has_expected_name(row, rows_below, expected_names):  # the other columns are numbered
                return index
            break
        if _could_be_header(row, rows_below, expected_names):
            candidates.append(index)
    return max(candidates, key=lambda index: measure_header_similarity(rows[index], expected_names), default=None)


def _count_filled_cells(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _get_column_values(rows: Rows, position: int) -> list[str]:
    return [normalize_header(row[position]) for row in rows if position < len(row) and row[position].strip()]


def _mask_digits(cell: str) -> str:
    """Return "9" for a number. In other text, replace each run of digits by "9"."""
    return "9" if _NUMBER_PATTERN.fullmatch(cell) else re.sub(r"\d+", "9", cell)


def _resembles_data(row: Sequence[str], rows_below: Rows) -> bool:
    """Return whether at least as many of a row's cells match their column's patterns as clearly differ."""
    similar_count = distinct_count = 0
    for position, cell in enumerate(map(normalize_header, row)):
        patterns = [_mask_digits(value) for value in _get_column_values(rows_below, position)]
        if not cell or not patterns:
            continue
        if _mask_digits(cell) in patterns:
            similar_count += 1
        elif 2 * sum("9" in pattern for pattern in patterns) > len(patterns) or 2 * len(set(patterns)) <= len(patterns):
            distinct_count += 1  # above numbers, or above a few other categories
    return similar_count > 0 and similar_count >= distinct_count


def _could_be_header(row: Sequence[str], rows_below: Rows, expected_names: Sequence[str]) -> bool:
    """Return False for a row with no expected name that has a number above numbers, or a repeated last value."""
    cells, names = list(map(normalize_header, row)), set(map(normalize_header, expected_names))
    columns = [_get_column_values(rows_below, position) for position in range(len(cells))]
    pairs = list(zip(cells, columns, strict=True))
    if any(cell in names and (len(cell) > 1 or cell not in column) for cell, column in pairs):
        return True
    is_above_numbers = any(_mask_digits(cell) == "9" and "9" in map(_mask_digits, column) for cell, column in pairs)
    return not is_above_numbers and cells[-1] not in columns[-1]


def _has_expected_name(row: Sequence[str], rows_below: Rows, expected_names: Sequence[str]) -> bool:
    names = {normalize_header(name) for name in expected_names if len(name) > 1}  # a single letter may be a value
    return any(
        cell in names and cell not in _get_column_values(rows_below, position)
        for position, cell in enumerate(map(normalize_header, row))
    )

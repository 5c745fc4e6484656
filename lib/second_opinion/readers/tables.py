"""Read a table in any supported file format, and find its columns by name."""

import csv
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pyarrow as pa

from second_opinion.errors import UserError
from second_opinion.readers.cells import Layout, Table, check_size_limits, format_count
from second_opinion.readers.delimited import read_delimited
from second_opinion.readers.headers import normalize_header
from second_opinion.readers.workbooks import read_workbook

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".zip", ".parquet")
MAX_UNVERIFIED_COLUMNS = 5  # too few to be the patients of a transposed table
_PARSER_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, csv.Error, ElementTree.ParseError),
    *(EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError),
)


def read_table(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    """Read `columns`, matched in any letter case, as stripped text indexed by row number."""
    table = read_cells(path, columns)
    selected = table.cells.iloc[:, find_column_indices(path, table.cells, columns)]
    table.check_columns(list(selected))
    return selected[(selected != "").any(axis=1)].set_axis(list(columns), axis=1)


def find_column_indices(path: Path, cells: pd.DataFrame, columns: Sequence[str]) -> list[int]:
    """Return the index of each named column, or raise `UserError` if one is missing or duplicated."""
    names = [normalize_header(name) for name in cells.columns]
    if missing := [column for column in columns if normalize_header(column) not in names]:
        raise UserError(f"{path} has no column named {', '.join(missing[:4])}. {format_column_names(cells)}")
    if repeated := [column for column in columns if names.count(normalize_header(column)) > 1]:
        raise UserError(f"{path} has more than one column named {repeated[0]}.")
    return [names.index(normalize_header(column)) for column in columns]


def find_column(path: Path, cells: pd.DataFrame, name: str) -> str:
    """Return the name that the column `name` has in the table's header."""
    return str(cells.columns[find_column_indices(path, cells, [name])[0]])


def find_columns(path: Path, cells: pd.DataFrame, names: str | Sequence[str] | None) -> list[str]:
    """Apply `find_column` to a list or a comma-separated str. A single name may contain commas."""
    if not names:
        return []
    if isinstance(names, str):
        names = [names] if normalize_header(names) in map(normalize_header, cells.columns) else names.split(",")
    return list(cells.columns[find_column_indices(path, cells, list(map(str, names)))])


def may_be_transposed(cells: pd.DataFrame) -> bool:
    """Return whether the columns may be patients. Variables differ widely in their number of unique values."""
    value_counts = [count for count in cells.head(1_000).nunique() if count > 1]
    is_uniform = max(value_counts, default=0) < 10 * min(value_counts, default=1)
    return len(cells.columns) > MAX_UNVERIFIED_COLUMNS and is_uniform


def format_column_names(cells: pd.DataFrame) -> str:
    """List a table's first columns in a sentence, unless it may be transposed, with patients in its header."""
    names = [name[:30] for name in cells.columns if name and name.isprintable()]
    if not names:
        return "It has no header."
    if may_be_transposed(cells):
        return f"It has {len(names):,} columns. A table needs a row for each sample and a column for each variable."
    if len(names) > 12:
        return f"Its columns are {', '.join(names[:12])}, and {len(names) - 12} more."
    return f"Its columns are {', '.join(names)}."


def read_cells(
    path: Path,
    expected_names: Sequence[str],
    sheet: str | None = None,
    encoding: str | None = None,
    previous_layout: Layout | None = None,
) -> Table:
    """Read every column of a table as stripped text. `expected_names` are names that the header may hold.

    `sheet` is a comma-separated list. `previous_layout`, from an earlier file, resolves an ambiguous sheet or encoding.
    """
    suffix, previous_layout = path.suffix.lower(), previous_layout or Layout()
    if sheet and suffix != ".xlsx":
        raise UserError(f"{path} is not a workbook, so it has no sheet named {sheet}.")
    if encoding and suffix in (".xlsx", ".parquet"):
        raise UserError(f"{path} is not a text file, so it takes no encoding.")
    try:
        if suffix == ".xlsx":
            table = read_workbook(path, expected_names, sheet, previous_layout)
        elif suffix == ".parquet":
            table = _read_parquet(path)
        else:
            table = read_delimited(path, expected_names, encoding, previous_layout)
    except _PARSER_ERRORS as error:  # a parser's own message may quote a cell
        cause = getattr(error, "strerror", None) or f"it is damaged, or its format is not {suffix[1:]}"
        raise UserError(f"{path} cannot be read: {cause}.") from None
    return _clean_table(table)


def _clean_table(table: Table) -> Table:
    """Strip the cells, and drop empty rows, repeated headers and empty unnamed columns."""
    header = [name.strip() for name in table.cells.columns]
    stripped = {index: column.fillna("").str.strip() for index, (_, column) in enumerate(table.cells.items())}
    body = pd.DataFrame(stripped, table.cells.index)
    is_filled = body != ""
    is_empty, is_header_repeat = ~is_filled.any(axis=1), (body == header).all(axis=1)  # as in concatenated files
    for count, noun, reason in (
        ((table.layout.header_row or 1) - 1, "row", " above the header"),
        (is_empty.sum(), "empty row", ""),
        (is_header_repeat.sum(), "repeat", " of the header"),
    ):
        if count:
            table.notes.append(f"Left out: {format_count(count, noun)}{reason}.")
    selected = [index for index, name in enumerate(header) if name or is_filled[index].any()]
    if is_empty.any() or is_header_repeat.any():
        body = body[~is_empty & ~is_header_repeat]
    table.cells = body[selected].set_axis([header[index] for index in selected], axis=1)
    return table


def convert_frame(frame: pd.DataFrame, path: Path) -> Table:
    """Convert a DataFrame with unique column names as if it were a Parquet file. `path` names it in messages."""
    check_size_limits(path, rows=len(frame), columns=len(frame.columns))
    arrays = {
        name: pa.array(column.astype(str) if column.dtype in (object, "category") else column)
        for name, column in frame.items()
    }
    return _clean_table(_convert_arrow_tables([pa.table(arrays)]))


def _read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_size_limits(path, rows=file.metadata.num_rows, columns=file.metadata.num_columns)
        table = _convert_arrow_tables(
            file.read([name]) for name in file.schema_arrow.names if not name.startswith("__index_level_")
        )
    table.cells.index += 1
    return table


def _convert_arrow_tables(parts: Iterable[pa.Table]) -> Table:
    columns, notes, types = {}, [], pa.types
    for part in parts:
        while any(map(types.is_struct, part.schema.types)):
            part = part.flatten()
        for name, column in zip(part.column_names, part.columns, strict=True):
            if types.is_nested(column.type) or types.is_binary(column.type) or types.is_large_binary(column.type):
                notes.append(f"Left out: the column {name}, which holds lists or bytes and not single values.")
            else:
                columns[name] = column.cast("large_string").to_pandas()
    return Table(pd.DataFrame(columns), notes=notes)

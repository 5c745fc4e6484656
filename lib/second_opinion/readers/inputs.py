"""Read a table whose columns are not known in advance, from a file or from memory."""

from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.readers.cells import Layout, Table
from second_opinion.readers.headers import deduplicate_names, normalize_header
from second_opinion.readers.image_lists import read_headerless_list
from second_opinion.readers.tables import TABLE_SUFFIXES, convert_frame, find_column_indices, read_cells

INPUT_TABLE_SUFFIXES = (*TABLE_SUFFIXES, ".data", ".dat", ".tab")


def is_path(value: Any) -> TypeGuard[str | Path]:
    """Return whether a value is a path, as opposed to in-memory data."""
    return isinstance(value, str | Path)


def require_existing_path(path: str | Path) -> Path:
    """Expand `~` in a path, and raise `UserError` if it does not exist."""
    if not (path := Path(path).expanduser()).exists():
        raise UserError(f"{path} does not exist.")
    return path


def read_table_or_list(path: Path, expected_names: list[str], sheet: str | None, encoding: str | None) -> Table:
    """Read a headerless list of image files, or any other table."""
    return read_headerless_list(path) or read_input_table(path, expected_names, sheet, encoding)


def read_input_table(
    path: Path,
    expected_names: list[str],
    sheet: str | None,
    encoding: str | None,
    previous_layout: Layout | None = None,
) -> Table:
    """Read a table as `read_cells` does, and make its column names unique. An expected name may occur only once."""
    if path.suffix.lower() not in INPUT_TABLE_SUFFIXES:
        raise UserError(f"{path} must be a directory, or a table with a suffix in {', '.join(INPUT_TABLE_SUFFIXES)}.")
    table = read_cells(path, expected_names, sheet, encoding, previous_layout)
    if table.cells.empty and len(table.cells.columns):  # rows are read only if the header has an expected name
        table = read_cells(path, list(table.cells.columns), sheet, encoding, previous_layout)
    header = set(map(normalize_header, table.cells.columns))
    find_column_indices(path, table.cells, [name for name in expected_names if normalize_header(name) in header])
    table.cells = table.cells.set_axis(deduplicate_names(list(table.cells)), axis=1)
    return table


def read_frame(frame: pd.DataFrame, path: Path) -> tuple[Table, pd.DataFrame]:
    """Return a DataFrame's cells, and the DataFrame with their index and names. `path` names it in messages."""
    names = deduplicate_names([str(name).strip() for name in frame.columns])
    frame = frame.reset_index(drop=True).set_axis(names, axis=1)
    return convert_frame(frame, path), frame


def make_frame(data: Any, /, **columns: Any) -> pd.DataFrame:
    """Append `columns`, each of shape (n,), to a DataFrame or to an array of shape (n, d)."""
    if np.ndim(data) != 2:
        raise UserError(
            f"data must be a path, a DataFrame, an array of rows, or an array of images; got ndim={np.ndim(data)}."
        )
    frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data).add_prefix("x")
    for name, values in columns.items():
        if np.shape(values) != (len(frame),):
            raise UserError(
                f"{name} must have one value for each of the {len(frame):,} samples; got shape {np.shape(values)}."
            )
        if name in frame:
            raise UserError(
                f"data already has a column named {name}. Pass that name instead of an array, or rename it."
            )
    return frame.assign(**{name: np.asarray(values) for name, values in columns.items()})


def read_with_pandas(path: Path, table: Table, decimal: str) -> pd.DataFrame:
    """Read the rows of `table` from its file again, with pandas' defaults for everything but the layout."""
    layout, row_indices = table.layout, table.cells.index - 1
    if layout.header_row is None:
        return pd.read_parquet(path).iloc[row_indices]
    selected = {layout.header_row - 1, *row_indices}
    options: dict[str, Any] = {"skiprows": lambda index: index not in selected}
    if layout.sheets:
        return pd.read_excel(path, layout.sheets[0], **options)
    return pd.read_csv(path, sep=layout.separator, encoding=layout.encoding, decimal=decimal, **options)

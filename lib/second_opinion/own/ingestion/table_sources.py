"""The tables of a study: its main table, and any test, external or predictions table."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from second_opinion.errors import UserError
from second_opinion.own.ingestion.train_test_split import (
    SUBSET_BY_WORD,
    SUBSETS,
    convert_subset_names,
    find_subset_words,
)
from second_opinion.readers.cells import Table
from second_opinion.readers.inputs import (
    INPUT_TABLE_SUFFIXES,
    is_path,
    read_frame,
    read_table_or_list,
    require_existing_path,
)


@dataclass
class TableSource:
    """One of a study's tables."""

    role: str  # "" for the main table, or "test", "external" or "prediction"
    path: Path  # for in-memory data, only a name for messages
    table: Table
    frame: pd.DataFrame | None = None  # the user's DataFrame, indexed from 0 as the cells are


def open_source(
    role: str, data: str | Path | pd.DataFrame, expected_names: list[str], sheet: str | None, encoding: str | None
) -> TableSource:
    """Read a table from a file or a DataFrame. `expected_names` are names that its header may hold."""
    if not is_path(data):
        path = Path(f"{role or 'the'} data")
        return TableSource(role, path, *read_frame(data, path))
    if (path := require_existing_path(data)).is_dir():
        raise UserError(f"{path} is a directory, and data is a table. Give both in the same form.")
    table = read_table_or_list(path, expected_names, sheet, encoding)
    _add_sheet_column(table)
    return TableSource(role, path, table)


def _add_sheet_column(table: Table) -> None:
    """If each sheet is named like a subset of a split, add the column `sheet` with each row's subset."""
    words_by_sheet = [find_subset_words(name) for name in table.layout.sheets]
    if len(words_by_sheet) > 1 and all(len(words) == 1 for words in words_by_sheet) and "sheet" not in table.cells:
        sheet_numbers = table.cells.index.str.extract(r"sheet no\. (\d+)", expand=False).astype(int)
        subsets = pd.array([SUBSET_BY_WORD[word] for (word,) in words_by_sheet], dtype=str)
        table.cells["sheet"] = subsets.take(sheet_numbers - 1)


def find_split_tables(directory: Path) -> tuple[Path, Path] | None:
    """Return the training and test tables, such as train.txt and test.txt, of a directory with no subdirectory."""
    entries = [path for path in sorted(directory.iterdir()) if not path.name.startswith(".")]
    subset_by_path = {}
    for path in entries:
        subsets = {SUBSET_BY_WORD[word] for word in find_subset_words(path.stem)}
        if path.suffix.lower() in INPUT_TABLE_SUFFIXES and len(subsets) == 1:
            subset_by_path[path] = subsets.pop()
    if any(path.is_dir() for path in entries) or convert_subset_names(pd.Series(subset_by_path, dtype=str)) is None:
        return None
    if len(subset_by_path) > 2:
        raise UserError(
            f"{directory} holds {len(subset_by_path)} tables of a split. Give one as data, and one as test."
        )
    train, test = sorted(subset_by_path, key=lambda path: SUBSETS.index(subset_by_path[path]))
    return train, test

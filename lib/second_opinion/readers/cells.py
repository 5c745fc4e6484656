"""A table's cells as text, their layout in the file, and error messages that do not reveal their values."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.errors import UserError

LIMITS = {"bytes": 2_000_000_000, "rows": 5_000_000, "columns": 1_000, "cells": 200_000_000}


@dataclass(frozen=True)
class Layout:
    """The location of a table in its file. Fields that do not apply are empty. Saved pipelines pickle it."""

    sheets: tuple[str, ...] = ()
    header_row: int | None = None  # counted from 1, in the first sheet
    encoding: str | None = None
    separator: str | None = None


@dataclass
class Table:
    """A parsed table."""

    cells: pd.DataFrame  # text, with the header as column names and the file's row numbers as the index
    layout: Layout = field(default_factory=Layout)
    notes: list[str] = field(default_factory=list)  # sentences on what was excluded or assumed
    column_errors: dict[str, str] = field(default_factory=dict)  # an error message for each unusable column

    def check_columns(self, names: list[str]) -> None:
        """Raise `UserError` if any of these columns is unusable."""
        for name in names:
            if name in self.column_errors:
                raise UserError(self.column_errors[name])


def check_size_limits(path: Path, **sizes: int) -> None:
    """Raise `UserError` if `bytes`, `rows`, `columns` or the number of cells exceeds its limit."""
    sizes["cells"] = sizes.get("rows", 0) * sizes.get("columns", 0)
    for name, size in sizes.items():
        if size > LIMITS[name]:
            raise UserError(f"{path} is past the limit of {LIMITS[name]:,} {name}.")


def factorize_column(text: pd.Series, exact: bool = True) -> tuple[pd.Series, np.ndarray]:
    """Return a column's unique values, indexed by the row of their first occurrence, and each cell's position in them.

    With `exact=False`, a long column with almost no repeats is returned unchanged, which avoids hashing it.
    """
    if not exact and len(text) > 20_000:
        sample = text.iloc[:: len(text) // 5_000]
        if sample.nunique() > 0.99 * len(sample):
            return text, np.arange(len(text))
    codes = pd.factorize(text)[0]
    is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    return text[is_first], codes


def mask_value(value: str) -> str:
    """Truncate a value, and replace each digit by 9 and everything else but spaces and punctuation by "a".

    Examples
    --------
    >>> mask_value("about 3.5")
    'aaaaa 9.9'
    """
    return re.sub(r"[^9 !-/:-@\[-`{-~]", "a", re.sub(r"\d", "9", value[:24]))


def reject_cells(path: Path, invalid: pd.Series, cause: str) -> None:
    """Raise `UserError` with the row, column and masked value of the first `invalid` cell, if there is one.

    `invalid` has its column's name and is indexed by row number. `cause` completes the message's sentence.
    """
    if len(invalid):
        location, masked = f"{path}, row {invalid.index[0]}", mask_value(invalid.iloc[0])
        raise UserError(f"{location}: {invalid.name} has a value of the form {masked!r}, {cause}.")


def format_count(count: int, noun: str) -> str:
    """Format a count with a singular noun, which is pluralized as needed."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"

"""The schema: every decision made in reading a dataset. Reports show it, and new files are read by it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.readers.cells import Layout, Table, factorize_column
from second_opinion.readers.column_kinds import infer_column, sample_values
from second_opinion.readers.columns import DATE, IDENTIFIER, INPUT_KINDS, NUMBER, PAIR, Column, split_number_pairs
from second_opinion.readers.dates import resolve_date_formats
from second_opinion.readers.numbers import convert_numbers, resolve_number_formats
from second_opinion.readers.pixel_scaling import Rendering
from second_opinion.readers.tables import find_column

DECIMAL_MARKS = {"decimal-point": ".", "decimal-comma": ","}
DATE_ORDERS = {"day-first": True, "month-first": False}
# The keywords of the parameter `kinds`, and the kind that each implies.
KIND_BY_KEYWORD = (
    {kind: kind for kind in (*INPUT_KINDS, IDENTIFIER)}
    | dict.fromkeys(DECIMAL_MARKS, NUMBER)
    | dict.fromkeys(DATE_ORDERS, DATE)
)


@dataclass(frozen=True)
class Schema:
    """A table's layout and all of its columns in order, and the rendering of images. Saved pipelines pickle it."""

    layout: Layout = field(default_factory=Layout)
    columns: tuple[Column, ...] = ()
    rendering: Rendering | None = None

    def resolve_formats(self, table: Table, path: Path, keywords: dict[str, str]) -> "Schema":
        """Resolve the remaining number and date formats from `table`. `keywords` is the result of `parse_kinds`."""
        number_values, date_values, number_formats, date_formats = {}, {}, {}, {}
        for column in self.columns:
            if column.kind not in (NUMBER, PAIR, DATE):
                continue
            name, keyword = column.name, keywords.get(column.name, "")
            uniques = factorize_column(table.cells[name], exact=False)[0]
            if column.kind == DATE:
                date_values[name] = column.drop_missing(uniques)
                date_formats[name] = replace(column.date, day_first=DATE_ORDERS.get(keyword, column.date.day_first))
            else:
                sample = column.drop_missing(sample_values(uniques))
                number_values[name] = sample if column.kind == NUMBER else pd.concat(split_number_pairs(sample))
                number_formats[name] = replace(column.number, decimal=DECIMAL_MARKS.get(keyword, column.number.decimal))
        number_formats = resolve_number_formats(
            number_values,
            number_formats,
            path,
            table.layout.separator,
            explicit_columns=[name for name, keyword in keywords.items() if keyword in DECIMAL_MARKS],
            has_new_separator=table.layout.separator != self.layout.separator,
        )
        date_formats = resolve_date_formats(date_values, date_formats, path)
        columns = (
            replace(
                column,
                number=number_formats.get(column.name, column.number),
                date=date_formats.get(column.name, column.date),
            )
            for column in self.columns
        )
        return replace(self, columns=tuple(columns))

    def encode(self, cells: pd.DataFrame, path: Path) -> tuple[pd.DataFrame, list[str]]:
        """Return the input columns as float32 features, and notes for the report."""
        features, notes = {}, []
        for column in self.columns:
            if column.features:
                column_features, column_notes = column.encode(cells[column.name], path)
                features.update(column_features)
                notes += column_notes
        return pd.DataFrame(features), notes

    def select_features(self, features: Collection[str]) -> "Schema":
        """Keep only the columns from which `features` are encoded."""
        return replace(self, columns=tuple(column for column in self.columns if set(column.features) & set(features)))


def infer_schema(
    table: Table, path: Path, role_columns: dict[str, Column], keywords: dict[str, str], forced_inputs: Collection[str]
) -> Schema:
    """Infer the kind and format of every column that is not in `role_columns`. No forced input is an identifier."""
    columns = (
        role_columns.get(name)
        or infer_column(text, path, KIND_BY_KEYWORD.get(keywords.get(name, "")), name in forced_inputs)
        for name, text in table.cells.items()
    )
    return Schema(table.layout, tuple(columns)).resolve_formats(table, path, keywords)


def read_number_column(table: Table, text: pd.Series, path: Path) -> np.ndarray:
    """Convert `text`, some rows of a column of `table`, to float64, with NaN for missing values."""
    (column,) = Schema(table.layout, (infer_column(text, path, NUMBER),)).resolve_formats(table, path, {}).columns
    uniques, codes = factorize_column(text)
    values = convert_numbers(column.drop_missing(uniques), column.number, path)[0]
    return np.asarray(values.reindex(uniques.index).to_numpy()[codes])


def parse_kinds(kinds: str | None, cells: pd.DataFrame, path: Path) -> dict[str, str]:
    """Parse the parameter `kinds`, such as "ward=category, ferritin=decimal-comma", to a keyword for each column."""
    keywords, remainder = {}, (kinds or "").strip()
    while remainder:
        match = re.match(rf"(.+?)=\s*({'|'.join(KIND_BY_KEYWORD)})\s*(,|$)", remainder, re.IGNORECASE)
        if not match:
            raise UserError(
                f"kinds must be a comma-separated list of COLUMN=KIND, where KIND is one of "
                f"{', '.join(KIND_BY_KEYWORD)}; got kinds={kinds!r}."
            )
        keywords[find_column(path, cells, match[1].strip())] = match[2].lower()
        remainder = remainder[match.end() :].strip()
    return keywords

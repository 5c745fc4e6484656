"""The kind and format of one table column, and the encoding of its cells as numbers."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.readers import cell_text
from second_opinion.readers.cells import factorize_column, format_count, reject_cells
from second_opinion.readers.dates import DateFormat, convert_dates
from second_opinion.readers.numbers import NumberFormat, convert_numbers

NUMBER, PAIR, DATE, TIME, CATEGORY = INPUT_KINDS = ("number", "pair", "date", "time", "category")
IDENTIFIER, CONSTANT = "identifier", "constant"
ROLE_KINDS = ("label", "patient", "split", "file", "dropped", "beside images")
LABEL, PATIENT, SPLIT, FILE, DROPPED, METADATA = ROLE_KINDS

PAIR_PATTERN = r"^([<>]?[\d.,]+) ?/ ?([<>]?[\d.,]+[^\d/]*)$"
TIME_PATTERN = r"^(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(am|pm|)$"


@dataclass(frozen=True)
class Column:
    """How one column is read. Saved pipelines pickle it. Fields that hold cell values are excluded from `repr`."""

    name: str
    kind: str  # one of `INPUT_KINDS` or `ROLE_KINDS`, `IDENTIFIER` or `CONSTANT`
    categories: tuple[str, ...] = field(default=(), repr=False)  # a category's code is its index
    aliases: tuple[str, ...] = field(default=(), repr=False)  # categories followed by a period
    gaps: tuple[str, ...] = field(default=(), repr=False)  # additional tokens for a missing number, date or time
    number: NumberFormat = NumberFormat()  # noqa: RUF009, since it is frozen
    date: DateFormat = DateFormat()  # noqa: RUF009
    reason: str = ""  # why it is not an input

    @property
    def is_nominal(self) -> bool:
        """Whether it is encoded as more than two unordered category codes."""
        return len(self.categories) > 2

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the features that it is encoded as."""
        if self.kind == PAIR:
            return f"{self.name} (before /)", f"{self.name} (after /)"
        return (self.name,) if self.kind in INPUT_KINDS else ()

    def list_assumptions(self) -> list[str]:
        """List the assumptions of its format, as sentences for the report."""
        notes = []
        if self.kind == PAIR:
            notes.append(f"{self.name} is read as two numbers, one on each side of its slash.")
        if self.number.unit:
            notes.append(f"{self.name} is read without its unit, which is taken to be the same in every row.")
        if self.date.serial:
            notes.append(f"The numbers in {self.name} are read as a spreadsheet's dates.")
        if self.date.short_years and (latest := self.date.latest_year):
            notes.append(f"Years of two digits in {self.name} are taken to lie from {latest - 99} to {latest}.")
        return notes

    def drop_missing(self, text: pd.Series) -> pd.Series:
        """Drop the missing values of a column of numbers, dates or times."""
        return cell_text.drop_missing(text, self.gaps)

    def encode(self, text: pd.Series, path: Path) -> tuple[dict[str, np.ndarray], list[str]]:
        """Return a float32 array for each feature, and notes for the report. No value depends on another row.

        Missing values and unknown categories are NaN, dates are days since 2020-01-01, and times are hours.
        """
        uniques, codes = factorize_column(text, exact=False)
        is_limit = None
        if self.kind == CATEGORY:
            features, unparsed = self._encode_categories(uniques)
            special_cases = [(unparsed, "with an unknown category, read as a gap")]
        else:
            present = self.drop_missing(uniques)
            features, is_limit = self._encode_measurements(present, path)
            missing = uniques[~uniques.index.isin(present.index)] if len(present) < len(uniques) else uniques[:0]
            unparsed = missing[~missing.str.lower().isin(cell_text.MISSING_TOKENS)]
            special_cases = [(unparsed, "with a word or a sign in place of a value, read as a gap")]
        if is_limit is not None:
            special_cases.append((is_limit[is_limit], "with a limit, such as <x or x+, read as the limit itself"))
        notes = [
            f"{self.name} has {format_count(int(uniques.index.isin(values.index)[codes].sum()), 'row')} {description}. "
            f"The first is row {values.index[0]}."
            for values, description in special_cases
            if len(values)
        ]
        arrays = [feature.reindex(uniques.index).to_numpy(np.float32)[codes] for feature in features]
        return dict(zip(self.features, arrays, strict=True)), notes

    def _encode_categories(self, uniques: pd.Series) -> tuple[list[pd.Series], pd.Series]:
        """Return the codes of the known categories, and the values that are unknown."""
        values = cell_text.normalize_values(uniques)
        values = values.where(~values.isin(self.aliases), values.str.removesuffix("."))
        codes = pd.Series(pd.Index(self.categories, dtype=str).get_indexer(values), values.index)
        return [codes[codes >= 0]], values[(codes < 0) & (values != "")]

    def _encode_measurements(self, text: pd.Series, path: Path) -> tuple[list[pd.Series], pd.Series | None]:
        """Return each feature's values and, for numbers, a mask of those that are limits."""
        if self.kind == DATE:
            return [(convert_dates(text, self.date, path) - pd.Timestamp("2020-01-01")) / pd.Timedelta(days=1)], None
        if self.kind == TIME:
            return [_convert_times(text, path)], None
        if self.kind == NUMBER:
            values, is_limit = convert_numbers(text, self.number, path)
            return [values], is_limit
        reject_cells(path, text[~text.str.match(PAIR_PATTERN)], "but the column holds two numbers with / between")
        (first, is_first_limit), (second, is_second_limit) = (
            convert_numbers(part, self.number, path) for part in split_number_pairs(text)
        )
        return [first, second], is_first_limit | is_second_limit


def split_number_pairs(text: pd.Series) -> list[pd.Series]:
    """Split pairs of numbers, such as blood pressures, into the parts before and after the slash."""
    return [text.str.replace(PAIR_PATTERN, group, regex=True) for group in (r"\1", r"\2")]


def _convert_times(text: pd.Series, path: Path) -> pd.Series:
    """Convert times of day to hours since midnight."""
    parts = text.str.lower().str.extract(TIME_PATTERN)
    reject_cells(path, text[parts[0].isna()], "but the column holds times")
    hours, minutes, seconds = (parts[index].astype(float).fillna(0) for index in range(3))
    hours = hours.where(parts[3] == "", hours % 12 + 12 * (parts[3] == "pm"))
    return hours + minutes / 60 + seconds / 3600

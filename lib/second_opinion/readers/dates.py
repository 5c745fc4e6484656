"""Parse dates in their common formats, and reject an ambiguous order of day and month."""

import datetime
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.readers.cells import factorize_column, reject_cells

MISSING_DATE_TOKENS = ("", "9999-99-99")
SERIAL_DATE_PATTERN = r"\d{1,5}(?:\.\d+)?"  # a spreadsheet's days since 1899-12-30
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DAY_AND_MONTH = rf"(?:\d\d?[-/.] ?\d\d?[-/.] ?|{_DAY}[-/ ]?{_MONTH_NAME}[-/, ]*|{_MONTH_NAME} {_DAY},? )"
_YEAR_FIRST = r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
DATE_PATTERN = rf"(?:{_YEAR_FIRST}|{_DAY_AND_MONTH}(?:\d{{4}}|\d\d))(?:(?:,? |t).*)?"  # for lower-case text
_YEAR_LAST = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b"
_TWO_DIGIT_YEAR = rf"^({_DAY_AND_MONTH})(\d\d)((?:,? |t).*|)$"


@dataclass(frozen=True)
class DateFormat:
    """The date format of a column. None means unresolved. Saved pipelines pickle it."""

    day_first: bool | None = None  # whether 01/02/2020 is in February
    latest_year: int | None = None  # a two-digit year is in the 100 years that end with this one
    short_years: bool = False  # whether `latest_year` was inferred from two-digit years
    serial: bool = False  # whether every number is a serial date, and not only those from 1982 to 2036


def resolve_date_formats(
    columns: dict[str, pd.Series], previous_formats: dict[str, DateFormat], path: Path
) -> dict[str, DateFormat]:
    """Resolve, from each column's unique values, the fields that `previous_formats` leaves as None.

    A column whose values do not determine `day_first` follows the other columns, if they agree.
    """
    lowered = {name: uniques.str.lower() for name, uniques in columns.items()}
    parts_by_column = {name: _extract_groups(text, _YEAR_LAST).astype(int) for name, text in lowered.items()}
    orders_by_column = {  # the values of `day_first` for which a number above 12 is evidence
        name: {position == 0 for position in (0, 1) if (parts[position] > 12).any()}
        for name, parts in parts_by_column.items()
    }
    file_orders = set().union(*orders_by_column.values())
    formats = {}
    for name, parts in parts_by_column.items():
        uniques, orders = columns[name], orders_by_column[name] or file_orders
        date_format = previous_formats.get(name, DateFormat())
        if date_format.day_first is None and len(orders) == 1:
            date_format = replace(date_format, day_first=min(orders))
            if parts[2].max() <= 31 and parts[2].nunique() > 4 * parts[0].nunique() + 10:
                reject_cells(path, uniques[parts.index], "which may put the year first or last. Use YYYY-MM-DD")
        if date_format.day_first is None:
            reject_cells(
                path,
                uniques.loc[parts.index[parts[0] != parts[1]]],
                "and the column does not show whether it puts the day or the month first. "
                f'Save it as YYYY-MM-DD, or set kinds to "{name}=day-first" or "{name}=month-first"',
            )
        if date_format.latest_year is None and len(years := _extract_groups(lowered[name], _TWO_DIGIT_YEAR)[1]):
            latest_year = _infer_latest_year(np.unique(years.astype(int)), name, path)
            date_format = replace(date_format, latest_year=latest_year, short_years=True)
        elif date_format.latest_year is None and len(uniques):  # later files get the century centred on these dates
            years = convert_dates(uniques.iloc[:: len(uniques) // 100 + 1], date_format, path).dt.year
            date_format = replace(date_format, latest_year=int(years.min() + years.max()) // 2 + 50)
        formats[name] = date_format
    return formats


def _extract_groups(text: pd.Series, pattern: str) -> pd.DataFrame:
    return text[text.str.match(pattern)].str.extract(pattern)


def _infer_latest_year(two_digit_years: np.ndarray, column_name: str, path: Path) -> int:
    """Return the middle of the gap between years that contains the present, unless another gap is twice as wide."""
    current_year = datetime.date.today().year
    past_years = np.sort(current_year - (current_year - two_digit_years) % 100)
    gaps = np.diff(past_years, append=past_years[0] + 100)
    index = len(gaps) - 1 if 2 * gaps[-1] > gaps.max() else gaps.argmax()
    if gaps[index] < 3:
        raise UserError(
            f"{path}: {column_name} has two-digit years that span a century, so each may be 19xx or 20xx. "
            "Use YYYY-MM-DD."
        )
    last_year = past_years[index]
    if last_year + 100 <= current_year + 10:  # appointment dates may be in the near future
        last_year += 100
    return int(last_year + gaps[index] // 2)


def convert_dates(uniques: pd.Series, date_format: DateFormat, path: Path) -> pd.Series:
    """Convert non-missing values to datetime64, each independently of the other rows."""
    text, latest_year = uniques.str.lower(), date_format.latest_year
    if latest_year and (has_short_year := text.str.match(_TWO_DIGIT_YEAR)).any():
        prefix, year, suffix = (part for _, part in text[has_short_year].str.extract(_TWO_DIGIT_YEAR).items())
        text[has_short_year] = prefix + (latest_year - (latest_year - year.astype(int)) % 100).astype(str) + suffix
    text = text.str.replace(_YEAR_LAST, r"\3-\2-\1" if date_format.day_first else r"\3-\1-\2", regex=True)
    text = text.str.replace("[年月]", "-", regex=True).str.replace("日", "")
    is_numeric = text.str.fullmatch(SERIAL_DATE_PATTERN)
    is_serial = is_numeric if date_format.serial else text.str.fullmatch(r"[34]\d{4}(?:\.\d+)?")
    has_invalid_month = text.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)-")  # pandas would silently swap month and day
    with warnings.catch_warnings(action="ignore"):
        formatted = text[~is_numeric & ~has_invalid_month].str.upper()
        formatted_dates = pd.to_datetime(formatted, errors="coerce", format="mixed", utc=True)
    serial_dates = pd.to_datetime(text[is_serial].astype(float), unit="D", origin="1899-12-30", utc=True)
    dates = pd.concat([part.dt.tz_localize(None).dt.as_unit("s") for part in (formatted_dates, serial_dates)])
    dates = dates.reindex(text.index)
    order = {None: "", True: " with the day first", False: " with the month first"}[date_format.day_first]
    reject_cells(path, uniques[~dates.dt.year.between(1850, 2200)], f"which is not a date{order}")
    return dates


def parse_dates(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Infer the formats of text columns, and convert them to datetime64."""
    factorized = {str(name): factorize_column(text) for name, text in table.items()}
    present = {name: uniques[~uniques.isin(MISSING_DATE_TOKENS)] for name, (uniques, _) in factorized.items()}
    formats = resolve_date_formats(present, {}, path)
    dates = {
        name: convert_dates(present[name], formats[name], path).reindex(uniques.index).to_numpy()[codes]
        for name, (uniques, codes) in factorized.items()
    }
    return pd.DataFrame(dates, table.index)

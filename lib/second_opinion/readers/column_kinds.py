"""Infer a column's kind, from its values first and then from its name."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.readers import cell_text, numbers
from second_opinion.readers.cells import factorize_column, reject_cells
from second_opinion.readers.columns import (
    CATEGORY,
    CONSTANT,
    DATE,
    IDENTIFIER,
    NUMBER,
    PAIR,
    PAIR_PATTERN,
    TIME,
    TIME_PATTERN,
    Column,
    split_number_pairs,
)
from second_opinion.readers.dates import DATE_PATTERN, SERIAL_DATE_PATTERN, DateFormat
from second_opinion.readers.numbers import NumberFormat

INFERENCE_SAMPLE_SIZE = 1_000  # the unique values from which a column's kind and format are inferred
LOW_CARDINALITY = 10  # with up to this many unique values, a column loses no information as categories
MIN_UNIQUE_CODE_COUNT = 30  # fewer values may all differ by chance
RUNNING_NUMBER_REASON = "it is a running number"

_PERSON_WORD = r"(patient|paciente|subject|participant|person)"
_ID_SUFFIX = r"( ?(id|no|nr|nbr|num|number|code|key|name))"
_PATIENT_ID_NAME = re.compile(rf"(id )?{_PERSON_WORD}{_ID_SUFFIX}?|(pat|pt){_ID_SUFFIX}|mrn|pid|id")
_IDENTIFIER_NAME = re.compile(
    rf"{_PATIENT_ID_NAME.pattern}|id .*|(.* )?(id|uid|uuid|mrn|ssn|e ?mail|phone|address|accession)( number)?"
    rf"|(case|record|row|sample|study|encounter|nhs|hospital|chart){_ID_SUFFIX}|((first|last|full|sur) ?)?name"
)
_POSSIBLE_IDENTIFIER_NAME = re.compile(r"case|record|row|sample|study|index|unnamed \d+")
_DATE_NAME = re.compile(r"\b(date|dob|dod|born|birth(day|date)?|admitted|discharged|onset|fecha|datum)\b")
# A decimal among a few other characters; a short number and a word; or two numbers, as in a range or feet and inches.
_MEASUREMENT_PATTERN = (
    r"(\D{0,11}[\s(=:~])?\d{1,6}[.,]\d+([^\d.,@].{0,15})?|\d{1,3}( [^\d\s]{1,10})?|\d{1,3} ?[-–x'’±] ?\d{1,3}\D{0,8}"
)
_FRACTION_OR_LIMIT_PATTERN = r"[.,]\d{1,2}(?:\D|$)|[.,]\d{4}|^-?0[.,]|^[<>≤≥]"  # no identifier matches it


def split_name(name: str) -> str:
    """Split a column name at punctuation and camel case, into lower-case words separated by spaces."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_patient_id_name(name: str) -> bool:
    """Return whether a column is named like a patient id."""
    return bool(_PATIENT_ID_NAME.fullmatch(split_name(name)))


def is_identifier_name(name: str) -> bool:
    """Return whether a column is named like a personal identifier. Names such as `class_id` are not."""
    words = split_name(name)
    is_class_name = re.search("class|label|target|diagnos|categor|outcome", words)
    return bool(_IDENTIFIER_NAME.fullmatch(words)) and not is_class_name


def sample_values(values: pd.Series) -> pd.Series:
    """Take up to `INFERENCE_SAMPLE_SIZE` evenly spaced values."""
    return values.iloc[:: len(values) // INFERENCE_SAMPLE_SIZE + 1]


def infer_column(text: pd.Series, path: Path, kind: str | None = None, is_forced_input: bool = False) -> Column:
    """Infer a column's kind, unless `kind` gives it, and the part of its format that other columns do not affect.

    With `is_forced_input`, the column is never inferred to be an identifier.
    """
    name = str(text.name)
    if kind == IDENTIFIER:
        return Column(name, kind, reason="you called it an identifier")
    uniques, codes = factorize_column(text, exact=False)
    row_counts = pd.Series(np.bincount(codes), uniques.index)
    present = cell_text.drop_missing(uniques)
    has_digit = present.str.contains(r"[0-9０-９]")
    words, sample = present[~has_digit].str.lower(), sample_values(present[has_digit])
    is_explicit, is_plain = kind is not None, numbers.are_plain_numbers(sample)
    if kind is None:
        if len(uniques) <= LOW_CARDINALITY and (values := cell_text.normalize_values(uniques)).nunique() < 2:
            return Column(name, CONSTANT, reason="it never varies" if (values != "").any() else "it is empty")
        kind = _infer_kind(name, sample, len(words), len(present) - len(words), is_plain)
        present_count = len(text) if len(present) == len(uniques) else int(row_counts[present.index].sum())
        if not is_forced_input and (reason := _detect_identifier(name, kind, present, present_count, len(text), path)):
            return Column(name, IDENTIFIER, reason=reason)
    if kind == CATEGORY:
        values = cell_text.normalize_values(uniques)
        aliases = cell_text.find_trailing_periods(values)
        return Column(name, kind, tuple(sorted(set(values) - {"", *aliases})), aliases)
    column = Column(name, kind, gaps=tuple(sorted(set(words))))
    if kind == DATE:
        return replace(column, date=DateFormat(serial=bool(sample.str.fullmatch(SERIAL_DATE_PATTERN).mean() > 0.1)))
    if kind == TIME or is_plain:
        return column
    if kind == PAIR:
        sample = split_number_pairs(sample)[1]
    unit = _infer_unit(sample, row_counts, path, allow_rare_unit=is_explicit or kind == PAIR)
    return replace(column, number=NumberFormat(unit=unit))


def _infer_kind(name: str, sample: pd.Series, word_count: int, numeric_count: int, is_plain: bool) -> str:
    """`sample` holds values with digits. The counts are of all unique values without digits, and with them."""
    if word_count >= numeric_count:
        return CATEGORY
    normalized = cell_text.normalize_text(sample)
    if _are_dates(name, normalized):
        return DATE
    if is_plain:
        return NUMBER if not word_count or numeric_count > LOW_CARDINALITY else CATEGORY
    if numeric_count > LOW_CARDINALITY:
        if normalized.str.match(PAIR_PATTERN).mean() > 0.5:
            return PAIR
        if normalized.str.match(TIME_PATTERN).mean() > 0.9:
            return TIME
    parts = numbers.parse_numbers(sample)
    is_number = parts["is_number"]
    unit_count = parts["unit"][is_number].nunique()
    if is_number.mean() <= 0.5 or unit_count > 5:
        return CATEGORY
    # As numbers, the stages 2 and 2a would be equal, and so would the answers <50 and >50.
    is_uniform = not word_count and is_number.all() and unit_count == 1 and not parts["is_limit"].any()
    return NUMBER if is_uniform or is_number.sum() > LOW_CARDINALITY else CATEGORY


def _are_dates(name: str, sample: pd.Series) -> bool:
    """Return whether lower-case values are formatted dates or spreadsheet serial dates."""
    if not sample.str.contains(r"\d{5}|\d\D+\d+\D|[a-z]").any():  # the fast path for most numeric columns
        return False
    is_formatted, is_serial = sample.str.fullmatch(DATE_PATTERN), sample.str.fullmatch(SERIAL_DATE_PATTERN)
    if sample.str.fullmatch(r"\d{8}").all():
        return bool(is_formatted.all())
    days = sample[is_serial].astype(float)
    if (is_formatted & ~sample.str.isdigit()).any():
        return bool(is_formatted.sum() + (days > 10_000).sum() > len(sample) / 2)
    if not is_serial.all():
        return False
    if _DATE_NAME.search(split_name(name)) and "weight" not in split_name(name):
        return bool(days.median() > 10_000 and days.max() < 60_000)
    next_year = (pd.Timestamp.now() - pd.Timestamp("1899-12-30")).days + 366
    return len(days) > LOW_CARDINALITY and bool(days.between(40_000, next_year).all())  # day 40,000 is in mid-2009


def _detect_identifier(name: str, kind: str, uniques: pd.Series, present_count: int, row_count: int, path: Path) -> str:
    """Return the reason why a column is an identifier, or "". `present_count` rows hold one of `uniques`."""
    sample, words, high_cardinality = sample_values(uniques), split_name(name), max(20, present_count / 2)
    rarely_repeats, never_repeats = len(uniques) > high_cardinality, len(uniques) == present_count
    is_integer = kind == NUMBER and sample.str.fullmatch(r"\d{1,18}([.,]0+)?").all()
    if kind == NUMBER and not is_integer and sample.str.contains(_FRACTION_OR_LIMIT_PATTERN).any():
        return ""
    if len(uniques) > 2 and _IDENTIFIER_NAME.fullmatch(words):  # a boolean named `patient` identifies nobody
        return "it is named like an identifier"
    if rarely_repeats and _POSSIBLE_IDENTIFIER_NAME.fullmatch(words) and (kind == CATEGORY or never_repeats):
        return "it is named like an identifier, and rarely repeats"
    if is_integer and never_repeats and present_count >= MIN_UNIQUE_CODE_COUNT and uniques.is_unique:
        digits = sample.str.replace(r"[.,]0+$", "", regex=True)
        if np.ptp(digits.astype("int64")) < 2 * row_count:
            return RUNNING_NUMBER_REASON
        lengths = digits.str.len()
        is_long = lengths.min() >= 9 and not digits.str.endswith("0").all()
        if lengths.nunique() == 1 and (is_long or (lengths.min() >= 5 and digits.str.startswith("0").any())):
            return "it is a code of fixed length that never repeats"
    if kind == CATEGORY and rarely_repeats and cell_text.normalize_values(uniques).nunique() > high_cardinality:
        if (is_measurement := sample.str.fullmatch(_MEASUREMENT_PATTERN)).mean() > 0.25:
            reject_cells(
                path,
                sample[is_measurement],
                "which is ambiguous: it can be read as a measurement or as an identifier. "
                f'Write it as one plain number, or set kinds to "{name}=identifier" or "{name}=category"',
            )
        return "it is text that rarely repeats"
    return ""


def _infer_unit(sample: pd.Series, row_counts: pd.Series, path: Path, allow_rare_unit: bool) -> str:
    """Return the most frequent unit. One that few rows have may mark an exception, as months do among years."""
    units = numbers.parse_numbers(sample)["unit"]
    counts = row_counts[sample.index].groupby(units).sum()
    if (unit_counts := counts.drop("", errors="ignore")).empty:
        return ""
    if not allow_rare_unit and len(unit_counts) == 1 and unit_counts.max() < counts.get("", 0):
        reject_cells(
            path,
            sample[units != ""],
            "with a unit that most rows lack. They may be in that unit or in another. "
            f'If it is the same, set kinds to "{sample.name}=number"',
        )
    return str(unit_counts.idxmax())

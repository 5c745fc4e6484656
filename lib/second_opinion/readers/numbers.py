"""Parse numbers with either decimal mark, with a unit, or as a limit of detection."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from second_opinion.readers.cell_text import normalize_text, replace_patterns
from second_opinion.readers.cells import reject_cells

_POINT_PATTERN = r"((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)(e[+-]?\d+)?"
_COMMA_PATTERN = r"((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?"
_PLAIN_PATTERN = r"-?\d+(\.\d+)?(e[+-]?\d+)?"
_AMBIGUOUS_PATTERN = r"[1-9]\d{0,2}[.,]\d{3}"
_UNIT_PATTERN = r"(?:(?:[x×*] ?)?10[\^*]\d+ ?)?(?:[\pL°/](?:[\pL\d°/^*.]| [\pL/])*)?"
_VALUE_PATTERN = (
    r"^(?P<limit>[<>≤≥]=?|=[<>]|) *(?P<sign>[+-]?) *(?P<digits>[\d.,]+(?:e[+-]?\d+)?)"
    rf" *(?P<plus>\+?) *(?P<unit>{_UNIT_PATTERN})$"
)
_REPLACEMENTS = (
    (r"^=\"(.*)\"$|^'(.*)$", r"\1\2"),  # spreadsheets' text markers
    ("[%$€£¥\u200b\ufeff]|\\*+$", ""),
    ("[−–]", "-"),
    (r"(\d)[ '’](\d{3})\b", r"\1\2"),
    (r"(\d)[ '’](\d{3})\b", r"\1\2"),  # matches cannot overlap, so each pass joins alternate digit groups
    (r"^\s*\((.*)\)$|^(.+)-$", r"-\1\2"),  # negative numbers in accounting notation
    (r"(\d) ?(?:y|yrs?|years?)(?: old|/?o)?\.?$", r"\1 y"),
    (r"(\d) ?(day|week|month|hour|min|kg|lb)s$", r"\1 \2"),
)


@dataclass(frozen=True)
class NumberFormat:
    """The number format of a column. Saved pipelines pickle it."""

    decimal: str | None = None  # the mark, "." or ",", that disambiguates 1,234 and 1.234; None if unresolved
    both_marks: bool = False  # whether the column uses both marks, as in 1.5 and 2,5
    unit: str = field(default="", repr=False)  # the only unit that may follow a number


def are_plain_numbers(text: pd.Series) -> bool:
    """Return whether every value is a float literal, and so needs no further parsing."""
    return bool(text.str.fullmatch(_PLAIN_PATTERN).all())


def parse_numbers(text: pd.Series) -> pd.DataFrame:
    """Split each value into the text columns `sign`, `digits` and `unit`, and classify it in boolean columns.

    `is_limit` marks values such as <5 and 80+. `is_number` marks those that are valid with a decimal point
    (`fits_point`) or with a decimal comma (`fits_comma`).
    """
    normalized = normalize_text(replace_patterns(text, ("([⁰¹²³⁴-⁹]+)", r"^\1")))
    normalized = replace_patterns(normalized, *_REPLACEMENTS).str.strip()
    groups = compute.extract_regex(pa.array(normalized, pa.large_string()), _VALUE_PATTERN)
    parts = pa.table({"": groups}).flatten().to_pandas().fillna("").set_axis(text.index)
    parts.columns = parts.columns.str.removeprefix(".")
    fits_point, fits_comma = _match_notations(parts["digits"])
    return parts[["sign", "digits"]].assign(
        unit=parts["unit"].str.replace(" ", "").str.rstrip("."),
        is_limit=(parts["limit"] != "") | (parts["plus"] != ""),
        fits_point=fits_point,
        fits_comma=fits_comma,
        is_number=fits_point | fits_comma,
    )


def resolve_number_formats(
    columns: dict[str, pd.Series],
    previous_formats: dict[str, NumberFormat],
    path: Path,
    separator: str | None,
    explicit_columns: Collection[str],
    has_new_separator: bool,
) -> dict[str, NumberFormat]:
    """Resolve each column's decimal mark from a sample of its values, and reject an ambiguous column.

    `previous_formats` hold unless this file contradicts them, and always hold for `explicit_columns`. `separator` is
    None for a binary format. `has_new_separator` says that `previous_formats` came from a file with a different one.
    """
    digits_by_column = {name: _extract_digits(text) for name, text in columns.items()}
    marks_by_column = {name: _detect_decimal_marks(digits) for name, digits in digits_by_column.items()}
    all_marks = set().union(*marks_by_column.values())
    file_mark = min(all_marks) if len(all_marks) == 1 else None
    contradicted = {
        name
        for name, previous in previous_formats.items()
        if previous.decimal and not previous.both_marks and marks_by_column[name] - {previous.decimal}
    }
    formats = {}
    for name, digits in digits_by_column.items():
        number_format, marks = previous_formats[name], marks_by_column[name]
        is_ambiguous = digits.str.fullmatch(_AMBIGUOUS_PATTERN).to_numpy()
        ambiguous = digits[is_ambiguous]
        if name in explicit_columns:
            is_resolved = True
            if marks - {number_format.decimal}:
                number_format = replace(number_format, both_marks=True)
        elif number_format.decimal:
            has_thousands = not ambiguous.str.contains(number_format.decimal, regex=False).all()
            is_file_suspect = bool(contradicted - set(explicit_columns)) or (has_new_separator and has_thousands)
            is_resolved = name not in contradicted and (bool(marks) or not is_file_suspect)
        elif number_format.both_marks or len(marks) > 1:
            number_format, is_resolved = replace(number_format, both_marks=True), False
        elif marks or ambiguous.empty:
            decimal = min(marks, default=file_mark or _get_default_mark(separator))
            number_format, is_resolved = replace(number_format, decimal=decimal), True
        else:
            number_format = replace(number_format, decimal=_infer_mark(digits, ambiguous, file_mark, separator))
            is_resolved = number_format.decimal is not None
        if not is_resolved:
            _reject_ambiguous_numbers(path, columns[name][is_ambiguous])
        formats[name] = number_format
    return formats


def _extract_digits(text: pd.Series) -> pd.Series:
    return text.str.lstrip("-") if are_plain_numbers(text) else parse_numbers(text)["digits"]


def _match_notations(digits: pd.Series) -> tuple[pd.Series, pd.Series]:
    return digits.str.fullmatch(_POINT_PATTERN), digits.str.fullmatch(_COMMA_PATTERN)


def _detect_decimal_marks(digits: pd.Series) -> set[str]:
    """Return the marks that can only be decimal in at least one value."""
    fits_point, fits_comma = (mask.to_numpy() for mask in _match_notations(digits))
    return {mark for mark, mask in ((".", fits_point & ~fits_comma), (",", fits_comma & ~fits_point)) if mask.any()}


def _get_default_mark(separator: str | None) -> str:
    return "," if separator == ";" else "."


def _infer_mark(digits: pd.Series, ambiguous: pd.Series, file_mark: str | None, separator: str | None) -> str | None:
    """Infer, from the rest of the file, the decimal mark of a column in which three digits follow every mark."""
    marks = set(ambiguous.str[-4])
    if len(marks) > 1:
        return None
    if file_mark and file_mark not in marks:
        return file_mark
    expected = file_mark or _get_default_mark(separator)
    if expected not in marks:
        return None
    # In a column with integers such as 468, true decimals would sometimes have fewer than three digits.
    min_count = 30 if file_mark or separator in (",", None) else 1
    if len(ambiguous) >= min_count and digits.str.fullmatch(r"[1-9]\d\d?").any():
        return None
    return expected


def _reject_ambiguous_numbers(path: Path, ambiguous: pd.Series) -> None:
    reject_cells(
        path,
        ambiguous,
        "which is ambiguous: its mark may be decimal, or may separate thousands. "
        f'Set kinds to "{ambiguous.name}=decimal-point" or "{ambiguous.name}=decimal-comma"',
    )


def convert_numbers(text: pd.Series, number_format: NumberFormat, path: Path) -> tuple[pd.Series, pd.Series]:
    """Convert non-missing values to floats, each independently of the other rows, and mark those that are limits.

    A limit converts to its number. A value outside the range of float32 converts to NaN.
    """
    is_plain = text.str.fullmatch(_PLAIN_PATTERN if number_format.decimal == "." else r"-?\d+")
    literals, is_limit = text, pd.Series(False, text.index)
    if not is_plain.all():
        formatted = text[~is_plain]
        parts = parse_numbers(formatted)
        hint = "Correct it, or exclude the column with the parameter drop"
        reject_cells(path, formatted[~parts["is_number"]], f"but the column holds numbers. {hint}")
        has_other_unit = ~parts["unit"].isin(["", number_format.unit])
        reject_cells(path, formatted[has_other_unit], f"in another unit than the rest. {hint}")
        digits = parts["digits"]
        if number_format.decimal is None:
            _reject_ambiguous_numbers(path, formatted[digits.str.fullmatch(_AMBIGUOUS_PATTERN)])
        uses_comma = parts["fits_comma"] & (~parts["fits_point"] | (number_format.decimal == ","))
        from_comma = digits.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
        from_point = digits.str.replace(",", "", regex=False)
        converted = parts["sign"].replace("+", "") + from_comma.where(uses_comma, from_point)
        literals = pd.concat([text[is_plain], converted]).reindex(text.index)
        is_limit[~is_plain] = parts["is_limit"].to_numpy()
    values = literals.astype("float64[pyarrow]").astype(float)
    return values.where(values.abs() < np.finfo(np.float32).max), is_limit

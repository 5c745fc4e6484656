"""Normalize the text of cells, and recognize missing values."""

import pandas as pd
import pyarrow as pa
from pyarrow import compute

from second_opinion.readers.cells import factorize_column

MISSING_TOKENS = ("", "na", "n/a", "nan", "nat", "null", "#n/a", "?", "9999-99-99")
# These are no class, number or date. In a categorical input, such as smoking status, each is a category.
NO_RESULT_TOKENS = (
    *("unknown", "unk", "not known", "missing", "pending", "awaited", "tbd", "inconclusive", "invalid", "n.a.", "n/d"),
    *("not done", "not tested", "untested", "not available", "not recorded", "not applicable", "no result", "no data"),
    *("unlabelled", "unlabeled", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "--", "??"),
    *("desconocido", "pendiente", "desconhecido", "inconnu", "unbekannt", "неизвестно", "未知", "不明"),
)
# Missing values in a column of numbers or dates. In a column of text, the additional tokens may be classes.
NUMERIC_MISSING_TOKENS = (
    *MISSING_TOKENS,
    *NO_RESULT_TOKENS,
    *("-", "–", "—", ".", "none", "nd", "inf", "-inf", "infinity", "-infinity"),
)


def normalize_values(text: pd.Series) -> pd.Series:
    """Map equivalent values, such as `Yes` and `YES` or `1` and `1.0`, to one string, and missing values to ""."""
    uniques, codes = factorize_column(text)
    values = replace_patterns(normalize_text(uniques), (r"\s\s+|[\t\n\f\r]", " ")).str.strip()
    values = replace_patterns(values, (r"^(-?\d+)[.,]0+$", r"\1"))
    return values.where(~values.isin(MISSING_TOKENS), "").take(codes).set_axis(text.index)


def normalize_value(value: str) -> str:
    """Apply `normalize_values` to one string."""
    return str(normalize_values(pd.Series([value], dtype=str)).item())


def replace_patterns(text: pd.Series, *replacements: tuple[str, str]) -> pd.Series:
    """Apply (pattern, replacement) pairs in order. Searching first is much faster than replacing unconditionally."""
    for pattern, replacement in replacements:
        if compute.any(compute.match_substring_regex(pa.array(text, pa.large_string()), pattern)).as_py():
            text = text.str.replace(pattern, replacement, regex=True)
    return text


def normalize_text(text: pd.Series) -> pd.Series:
    """Convert text to Unicode's NFKC form, in lower case."""
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC")
    return text.str.lower()


def drop_missing(text: pd.Series, extra_tokens: tuple[str, ...] = ()) -> pd.Series:
    """Drop the missing values of a column of numbers, dates or times."""
    return text[~text.str.lower().isin([*NUMERIC_MISSING_TOKENS, *extra_tokens])]


def find_trailing_periods(values: pd.Series) -> tuple[str, ...]:
    """Return the values that equal another value followed by a period."""
    uniques = set(values.unique()) - {""}
    return tuple(sorted(value for value in uniques if value.endswith(".") and value[:-1] in uniques))

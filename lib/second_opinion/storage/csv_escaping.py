"""Prepare CSV text for a spreadsheet, which must decode it as UTF-8 and evaluate none of its cells."""

import re
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?%?")


def add_byte_order_mark(csv_text: str) -> str:
    """Prefix a byte-order mark to non-ASCII text, which Excel would otherwise decode in a legacy code page."""
    return csv_text if csv_text.isascii() else f"\ufeff{csv_text}"


def escape_formula(value: Any) -> Any:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula. Other values are unchanged.

    Examples
    --------
    >>> escape_formula("=1+1"), escape_formula("-0.5")
    ("'=1+1", '-0.5')
    """
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value

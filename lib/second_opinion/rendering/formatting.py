"""Formatters and display names shared by tables, charts and sentences."""

from collections.abc import Sequence

from second_opinion.stats.percentages import format_percent, format_percentage

# Display names of the shortcut baselines, and of the optimizers whose class names are not shown as they are.
SHORTCUTS = {
    "border_only": "Border only",
    "thumbnail": "Thumbnail only",
    "metadata_only": "File properties only",
    "row_order": "Row number only",
    "border_network": "Border only, by a network",
}
OPTIMIZERS = {
    "RandomSearch": "Random",
    "ACOALO": "ACO-ALO",
    "CMAES": "CMA-ES",
    "QSGOA-no-gate": "QSGOA without its gate",
}


def format_claim(fraction: float) -> str:
    """Format a claimed score in percent, with up to two decimals and without the unit."""
    return format_percent(fraction, 2).rstrip("0").rstrip(".")


def format_range(fractions: Sequence[float]) -> str:
    """Format the minimum and maximum of at least one score, as in "45.0% to 57.0%"."""
    return " to ".join(dict.fromkeys(map(format_percentage, (min(fractions), max(fractions)))))


def capitalize_first(text: str) -> str:
    """Convert the first character to upper case, and leave the rest unchanged."""
    return text[:1].upper() + text[1:]

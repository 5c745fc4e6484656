"""The ways in which a row's scores may have been rounded, or computed from rounded scores."""

import re
from collections.abc import Iterator
from dataclasses import replace

from second_opinion.stats.consistency.figures import EPSILON, OPEN_BOUND_MARGIN, Figure
from second_opinion.stats.consistency.matrices import compute_harmonic_mean
from second_opinion.stats.consistency.rows import Row, Variant

_REPEATED_ROUNDING = 5 / 9  # the error of rounding one digit at a time, in units of the last: 0.5 + 0.05 + ...
# The offsets of a true value from the printed one, in units of the last digit.
_RULES = (
    (-0.5, 0.5, ()),
    (0, 1 - 1e-5, ("they were truncated",)),
    (-1, 0, ("they were rounded upwards",)),
    (-_REPEATED_ROUNDING, _REPEATED_ROUNDING, ("they were rounded twice",)),
    (0, 1, ("a round score was printed one too low in its last digit",)),
)
_FOLD_UNITS = (0.001, 0.01)  # the last digits to which software prints the scores of a fold
_USUAL_FOLD_COUNTS = range(2, 11)


def list_roundings(row: Row) -> Iterator[Variant]:
    """Yield the row under each rounding rule, the commonest first. One rule applies to all of its figures."""
    if not any(figure.unit for figure in row.figures):
        yield row, ()
    else:
        for below, above, clauses in _RULES:
            yield _set_offsets(row, below, above), clauses
    if unpadded := _remove_padding(row):
        yield unpadded, ("their trailing zeros were added after rounding",)


def list_mean_roundings(row: Row) -> Iterator[Variant]:
    """Yield the roundings of a mean, whose terms may have been rounded before it was."""
    yield row, ()
    yield from list_roundings(row)
    clauses = ("each fold's scores were rounded first",)
    for below, above in ((-1, 1), (0, 2), (-2, 0)):
        yield _set_offsets(row, below, above), clauses
    for fold_unit in _FOLD_UNITS:
        steps = [fold_unit / fold_count for fold_count in ([row.folds] if row.folds else _USUAL_FOLD_COUNTS)]
        if any(all(_is_multiple(figure, step) for figure in row.figures) for step in steps):
            margin = fold_unit / 2
            figures = tuple(f._replace(low=f.low - f.unit / 2 - margin, high=f.high + margin) for f in row.figures)
            yield replace(row, figures=figures), clauses


def merge_roundings(roundings: list[Variant]) -> Row:
    """Return the row with ranges that cover all of `roundings`. What rules it out rules out each of them."""
    rows = [row for row, _ in roundings]
    figures = tuple(
        versions[0]._replace(low=min(f.low for f in versions), high=max(f.high for f in versions))
        for versions in zip(*(row.figures for row in rows), strict=True)
    )
    return replace(rows[0], figures=figures)


def drop_derived_scores(row: Row) -> Variant:
    """Remove an F-score or a balanced accuracy that follows from two other figures, rounded or averaged as they are."""
    derived = {}
    for figure in row.figures:
        if figure.metric not in ("f1", "balanced_accuracy"):
            continue
        is_f_score = figure.metric == "f1"
        sensitivity, other = row.find("sensitivity"), row.find("precision" if is_f_score else "specificity")
        if not sensitivity or not other or len({figure.average, sensitivity.average, other.average} - {""}) > 1:
            continue
        low = high = (sensitivity.value + other.value) / 2
        if is_f_score:  # the harmonic mean of two averages is in use too, before they are rounded
            low = compute_harmonic_mean(max(sensitivity.low, 0), max(other.low, 0))
            high = compute_harmonic_mean(sensitivity.high, other.high)
        if low - EPSILON <= figure.high and figure.low <= high + EPSILON:
            derived[figure] = f"the {figure.label} was computed from the printed {other.label} and {sensitivity.label}"
    return replace(row, figures=tuple(f for f in row.figures if f not in derived)), tuple(derived.values())


def restore_zeros(row: Row, unit: float) -> Row:
    """Give the figures that were passed as floats the trailing zeros down to `unit`, or to the row's finest digit."""
    unit = min(unit, *(figure.unit for figure in row.figures))
    return replace(row, figures=tuple(f.with_unit(unit) if f.from_float else f for f in row.figures))


def _set_offsets(row: Row, below: float, above: float) -> Row:
    """Set each figure's range to offsets from its value, in units of its last digit."""
    figures = []
    for figure in row.figures:
        if not figure.unit or figure.text.startswith("-"):  # its range already covers every rule
            figures.append(figure)
            continue
        low, high = figure.value + below * figure.unit, figure.value + above * figure.unit
        # Software holds 0.29 as 0.2899..., and may truncate that to 0.28. It holds 0.75 and 1 exactly.
        if below == -1 and not above and _is_exact_in_binary(low):
            low += OPEN_BOUND_MARGIN
        if above == 1 and not below and _is_exact_in_binary(high):
            high -= OPEN_BOUND_MARGIN
        if figure.text.startswith((">", "≥")):
            high = figure.high
        if figure.text.startswith(("<", "≤")) or not figure.value:
            low = min(low, figure.low)
        figures.append(figure._replace(low=low, high=high))
    return replace(row, figures=tuple(figures))


def _is_exact_in_binary(value: float) -> bool:
    return (round(value, 9) * 1024).is_integer()


def _is_multiple(figure: Figure, step: float) -> bool:
    return abs(figure.value - step * round(figure.value / step)) < figure.unit


def _remove_padding(row: Row) -> Row | None:
    """Scores that were rounded to 98 and 99 are often set as 98.00 and 99.00, to match the others in a table."""
    denominators = {"accuracy": row.total} | dict(zip(("sensitivity", "specificity"), row.sizes, strict=False))
    zero_counts, widened = [], {}
    for figure in row.figures:
        size = denominators.get(figure.metric)
        is_exact = figure.value in (0, 1) or (size and abs(figure.value * size - round(figure.value * size)) < 1e-6)
        printed = re.fullmatch(r"(\d+)\.(\d*?)(0+)%?", figure.text)
        if is_exact or not printed:
            continue
        scale = figure.value / float(figure.text.rstrip("%"))
        half_unit = min(scale * 10.0 ** -len(printed[2]), 0.01) / 2  # nobody rounds more coarsely than to whole points
        if figure.value - half_unit < figure.low - OPEN_BOUND_MARGIN:
            zero_counts.append(len(printed[3]))
            widened[figure] = figure._replace(low=figure.value - half_unit, high=figure.value + half_unit)
    if len(zero_counts) < 3 and sum(count >= 2 for count in zero_counts) < 2:  # so few may be chance
        return None
    return replace(row, figures=tuple(widened.get(figure, figure) for figure in row.figures))

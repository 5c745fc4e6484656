"""One reported result: its scores, and what the manuscript says of the test behind them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from second_opinion.errors import UserError
from second_opinion.stats.consistency.figures import (
    AVERAGES,
    BINARY,
    METRICS,
    PER_CLASS,
    Figure,
    is_missing,
    read_count,
    read_figure,
)

Matrix = tuple[tuple[int, ...], ...]  # a row per true class, and the positive class first

CELLS = ("tp", "fn", "fp", "tn")
SCORES = {metric: (metric, "") for metric in METRICS} | {
    f"{average}_{metric}": (metric, average) for average in AVERAGES[1:] for metric in PER_CLASS
}
SETTING = ("positives", "negatives", "total", "folds", "classes", "class_sizes", "average", "prevalence")
FIELDS = ("name", *SCORES, *SETTING, *CELLS, "matrix")
MAX_CLASS_COUNT = 1000


@dataclass(frozen=True)
class Row:
    """One reported result.

    Attributes
    ----------
    figures : tuple of Figure
        Its scores.
    name : str
        Its name in the manuscript.
    sizes : tuple of int
        The size of each class, with the positive one first, or () if they are not stated.
    total, classes, folds : int or None
        The number of test samples, of classes and of cross-validation folds, where stated. One fold is a single test.
    matrix : tuple of tuple of int
        A printed confusion matrix, with a row per true class, or ().
    prevalence : float or None
        Where to work out the predictive values.
    """

    figures: tuple[Figure, ...]
    name: str = ""
    sizes: tuple[int, ...] = ()
    total: int | None = None
    classes: int | None = None
    folds: int | None = None
    matrix: Matrix = ()
    prevalence: float | None = None

    @property
    def is_mean(self) -> bool:
        """Whether the row states folds, or has a spread that suggests a mean of runs."""
        return self.folds > 1 if self.folds else any(figure.spread for figure in self.figures)

    @property
    def is_single_test(self) -> bool:
        """Whether the row states that its scores are not means."""
        return self.folds == 1

    @property
    def is_multiclass(self) -> bool:
        """Whether there are said to be more than two classes."""
        return (self.classes or 2) > 2

    @property
    def may_be_multiclass(self) -> bool:
        """Whether nothing in the row settles the number of classes."""
        return not self.classes and all(figure.average != BINARY for figure in self.figures)

    def find(self, metric: str, average: str | None = None) -> Figure | None:
        """Return the first figure with this `metric` and `average`, or None."""
        return next(
            (figure for figure in self.figures if figure.metric == metric and average in (None, figure.average)), None
        )

    def averaged(self, average: str, metrics: tuple[str, ...] = PER_CLASS) -> "Row":
        """Return the row with `average` set on the `metrics` that state none."""
        figures = (
            figure._replace(average=average) if figure.metric in metrics and not figure.average else figure
            for figure in self.figures
        )
        return replace(self, figures=tuple(figures))


Variant = tuple[Row, tuple[str, ...]]  # a row under some assumptions, and a clause for each to follow the word "if"


def read_row(cells: Mapping[str, object]) -> Row:
    """Parse and validate one reported result.

    Parameters
    ----------
    cells : mapping
        Values as printed, under the names in `FIELDS`.

    Returns
    -------
    Row
    """
    stated_cells = {field: cell for field, cell in cells.items() if not is_missing(cell)}
    figures = tuple(
        read_figure(metric, stated_cells[key], score_average)
        for key, (metric, score_average) in SCORES.items()
        if key in stated_cells
    )
    sizes, total = _read_sizes(stated_cells)
    matrix = _read_matrix(stated_cells)
    classes = {len(counts) for counts in (sizes, matrix) if counts}
    if "classes" in stated_cells:
        classes.add(read_count("classes", stated_cells["classes"], minimum=2))
    if len(classes) > 1:
        raise UserError(f"The number of classes is given as both {min(classes)} and {max(classes)}.")
    if max(classes, default=2) > MAX_CLASS_COUNT:
        raise UserError(f"There may be {MAX_CLASS_COUNT:,} classes at most.")
    folds = read_count("folds", re.sub(r"(?i)[- ]?folds?$", "", str(stated_cells.get("folds", 1))))
    if total and max(folds, *classes, 2) > total:
        raise UserError(f"A total of {total} is too few for that many folds or classes.")
    row = Row(
        figures,
        name=" ".join(str(cells.get("name") or "").split()),
        sizes=sizes,
        total=total,
        classes=min(classes, default=None),
        folds=folds if "folds" in stated_cells else None,
        matrix=matrix,
        prevalence=_read_prevalence(stated_cells["prevalence"]) if "prevalence" in stated_cells else None,
    )
    if "average" not in stated_cells:
        return row
    average = re.sub(r"[- _]?(avg\.?|averaged?)$", "", str(stated_cells["average"]).strip().casefold())
    if average not in AVERAGES:
        raise UserError(f"average must be one of {', '.join(AVERAGES)}, not {average[:40]!r}.")
    if average == BINARY and row.is_multiclass:
        raise UserError("For one class against the rest, give positives and negatives in place of the classes.")
    return row.averaged(average)


def _read_counts(name: str, printed: object, minimum: int) -> list[int]:
    """Parse several counts in one cell. A comma is the separator only if there is no other."""
    text = re.sub(r"[\[\]()]", " ", str(printed))
    parts = re.split(r"[\s;/+|]+", re.sub(r",\s", " ", text).strip())
    if len(parts) == 1:
        parts = parts[0].split(",")
    if not all(re.fullmatch(r"\d{1,3}(,\d{3})+|[^,]*", part) for part in parts):
        parts = [count for part in parts for count in part.split(",")]
    return [read_count(name, part, minimum) for part in parts if part]


def _read_sizes(stated_cells: Mapping[str, object]) -> tuple[tuple[int, ...], int | None]:
    counts = {
        name: read_count(name, stated_cells[name])
        for name in ("positives", "negatives", "total")
        if name in stated_cells
    }
    positives, negatives, total = counts.get("positives"), counts.get("negatives"), counts.get("total")
    if positives and negatives:
        sizes = [positives, negatives]
    elif class_size := positives or negatives:
        if not total:
            raise UserError("Give both positives and negatives, or one of them with the total.")
        if class_size >= total:
            raise UserError(f"A class of {class_size:,} leaves no room for another in a total of {total:,}.")
        sizes = [class_size, total - class_size] if positives else [total - class_size, class_size]
    else:
        sizes = []
    if "class_sizes" in stated_cells:
        listed_sizes = _read_counts("class_sizes", stated_cells["class_sizes"], minimum=1)
        if len(listed_sizes) < 2 or sizes not in ([], listed_sizes):
            raise UserError("class_sizes must list every class, as in '200 200 150', and agree with any other sizes.")
        sizes = listed_sizes
    if sizes and total not in (None, sum(sizes)):
        raise UserError(f"The classes add up to {sum(sizes):,}, and the total is given as {total:,}.")
    return tuple(sizes), sum(sizes) or total


def _read_matrix(stated_cells: Mapping[str, object]) -> Matrix:
    cells = [read_count(name, stated_cells[name], minimum=0) for name in CELLS if name in stated_cells]
    if cells and (len(cells) < len(CELLS) or "matrix" in stated_cells):
        raise UserError("Give a confusion matrix as all of tp, fn, fp and tn, or as matrix.")
    if "matrix" in stated_cells:
        cells = _read_counts("matrix", stated_cells["matrix"], minimum=0)
    class_count = math.isqrt(len(cells))
    if class_count**2 != len(cells) or class_count == 1:
        raise UserError("matrix must be square, with a row per true class, as in '48 2; 5 45'.")
    matrix = tuple(tuple(cells[class_count * row : class_count * (row + 1)]) for row in range(class_count))
    if not all(map(sum, matrix)):
        raise UserError("Each true class of the confusion matrix needs at least one sample.")
    return matrix


def _read_prevalence(printed: object) -> float:
    prevalence = read_figure("prevalence", printed).value
    if not 0 < prevalence < 1:
        raise UserError(f"prevalence must lie between 0 and 100%, as 5% or 0.05 does, not {printed}.")
    return prevalence

"""The verdict on one row, with its evidence."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

from second_opinion.stats.consistency import rounding, two_class, uncertainty
from second_opinion.stats.consistency.figures import BINARY, FINEST_UNIT, METRICS, Figure
from second_opinion.stats.consistency.matrices import ConfusionMatrices, SearchResult
from second_opinion.stats.consistency.readings import (
    MEANS_CLAUSE,
    Reading,
    generate_other_readings,
    list_means,
    list_stated_readings,
    make_mean_reading,
)
from second_opinion.stats.consistency.rows import Matrix, Row
from second_opinion.stats.percentages import format_percentage

POSSIBLE, IMPOSSIBLE, UNDETERMINED = "possible", "impossible", "undetermined"
_USUAL_TEST_SHARES = (0.5, 0.4, 0.3, 0.25, 0.2, 0.1)
_MAX_SUGGESTED_SIZE = 100_000
_MAX_INCONCLUSIVE = 3
_USUAL_UNIT = 1e-4  # the last digit of 92.60%


def judge_row(row: Row) -> "RowVerdict":
    """Decide whether any test could give a row's figures."""
    result = _judge_printed_digits(row)
    if result.verdict == POSSIBLE and _depends_on_zeros(row, POSSIBLE, _USUAL_UNIT):
        return replace(result, verdict=UNDETERMINED)
    return result


def _depends_on_zeros(row: Row, verdict: str, unit: float) -> bool:
    """Tell whether trailing zeros down to `unit`, on the scores that were passed as floats, change `verdict`."""
    if not any(figure.from_float for figure in row.figures):
        return False
    return _judge_printed_digits(rounding.restore_zeros(row, unit)).verdict != verdict


def _judge_printed_digits(row: Row) -> "RowVerdict":
    if not row.figures:
        return RowVerdict(row, UNDETERMINED)
    undetermined_result = None
    for reading in list_stated_readings(row):
        fit = reading.fit()
        if fit.matrices:
            is_undetermined = _is_underdetermined(row) or _has_matrix_size_mismatch(row)
            return RowVerdict(row, UNDETERMINED if is_undetermined else POSSIBLE, reading, fit)
        if not fit.ruled_out and not undetermined_result:
            undetermined_result = RowVerdict(row, UNDETERMINED, reading, fit)
    if undetermined_result:
        return undetermined_result
    inconclusive = []
    for reading in generate_other_readings(row):
        fit = reading.fit()
        if fit.ruled_out:
            continue
        result = RowVerdict(row, UNDETERMINED, reading, fit, as_stated=False)
        if fit.matrices or not reading.searches_all_tests:
            return result
        inconclusive.append(result)  # the verdict is settled, but a later reading may explain it better
        if len(inconclusive) == _MAX_INCONCLUSIVE:
            break
    return inconclusive[0] if inconclusive else RowVerdict(row, IMPOSSIBLE, as_stated=False)


@dataclass(frozen=True, repr=False)
class RowVerdict:
    """Whether a row's figures can all be true. The evidence is computed on first access.

    Attributes
    ----------
    row : Row
    verdict : str
        "possible" if a test that gives the figures was found, "impossible" if every reasonable reading is ruled
        out, and otherwise "undetermined".
    reading : Reading or None
        The first reading that fits, or else the first that is not ruled out.
    fit : SearchResult
        What the search found under it.
    as_stated : bool
        False if the row is ruled out as the manuscript describes it.
    """

    row: Row
    verdict: str
    reading: Reading | None = None
    fit: SearchResult = SearchResult()  # noqa: RUF009 (it is frozen)
    as_stated: bool = True

    def __repr__(self) -> str:
        return f"{self.name or 'Result'}: {self.verdict}. {self.reason}"

    @property
    def name(self) -> str:
        """The row's name."""
        return self.row.name

    @cached_property
    def matrices(self) -> tuple[Matrix, ...]:
        """Confusion matrices that give the figures, as ((tp, fn), (fp, tn)) for two classes."""
        return self._smallest_tests.matrices or self.fit.matrices

    @cached_property
    def conflict(self) -> tuple[Figure, ...]:
        """The smallest set of figures that conflict as stated (and as means, if the row is impossible), or ()."""
        if self.as_stated:
            return ()
        figures = tuple(sorted(self.row.figures, key=lambda figure: list(METRICS).index(figure.metric)))
        required_figures = [
            f for f in figures if not self._is_ruled_out(tuple(other for other in figures if other is not f))
        ]
        optional_figures = [figure for figure in figures if figure not in required_figures]
        for count in range(len(optional_figures)):
            for selected in itertools.combinations(optional_figures, count):
                subset = tuple(figure for figure in figures if figure in required_figures or figure in selected)
                if self._is_ruled_out(subset):
                    return subset
        return figures

    @cached_property
    def fitting_sizes(self) -> list[tuple[int, int]]:
        """For a row that its stated size rules out, other numbers of positives and negatives that would fit.

        The smallest comes first. If it is much larger than stated, any dataset follows of which the stated test set
        would be a usual share. All have the stated proportion of positives, if there is one.
        """
        row = self.row
        if self.as_stated or not row.total or row.is_multiclass or row.is_mean or row.matrix:
            return []
        figures = row.averaged(BINARY).figures
        prevalence = None
        if row.sizes:
            prevalence = (row.sizes[0] - 0.99) / row.total, (row.sizes[0] + 0.99) / row.total
        smallest = two_class.find_smallest_tests(figures, range(2, _MAX_SUGGESTED_SIZE), prevalence)
        if not smallest.matrices:
            return []
        matrices = [smallest.matrices[0]]
        min_total = sum(map(sum, matrices[0]))
        for share in _USUAL_TEST_SHARES if min_total > 1.25 * row.total else ():
            totals = range(math.ceil((row.total - 1) / share), math.floor((row.total + 1) / share) + 1)
            if totals[-1] >= min_total:
                matrices += two_class.find_smallest_tests(figures, totals, prevalence).matrices[:1]
        return list(dict.fromkeys((sum(matrix[0]), sum(matrix[1])) for matrix in matrices))

    @cached_property
    def intervals(self) -> list[uncertainty.WilsonInterval]:
        """The 95% intervals that the test's size allows."""
        return uncertainty.compute_intervals(self.row)

    @cached_property
    def predictive_values(self) -> tuple[float, float] | None:
        """The positive and negative predictive values at the stated prevalence."""
        return uncertainty.compute_predictive_values(self.row)

    @cached_property
    def reason(self) -> str:
        """The evidence, in a few sentences."""
        if not self.row.figures:
            return "The row has no score to check."
        if self.verdict == IMPOSSIBLE:
            sentences = [*self._describe_conflict(), *self._describe_fitting_sizes(), *self._list_premises()]
        elif not self.as_stated:
            modal_verb = "can" if self.fit.matrices else "may"
            sentences = [*self._describe_conflict(), f"They {modal_verb} hold together{self._describe_assumptions()}."]
            sentences += [*self._describe_means(), *self._describe_fitting_sizes()]
        elif _has_matrix_size_mismatch(self.row):
            counted = _format_test_size(tuple(map(sum, self.row.matrix)), None)
            stated = _format_test_size(self.row.sizes, self.row.total)
            sentences = [f"The scores follow from the confusion matrix, but it has {counted}, and the test {stated}."]
        elif _is_underdetermined(self.row):
            sentences = ["With no test size, so few scores are almost always compatible, so little could be checked."]
        elif self.fit.matrices:
            sentences = self._describe_match()
        else:
            sentences = [f"No test that gives them was found{self._describe_assumptions()}, but none is ruled out."]
            if self.row.is_mean:
                sentences = ["No single confusion matrix was found to give them, but a mean over folds or runs may."]
            sentences.append(self.fit.remark)
        return " ".join(filter(None, [*sentences, self._describe_lost_zeros()]))

    @cached_property
    def ask(self) -> str:
        """What the authors could supply to settle it, or "" for a possible row."""
        row = self.row
        if self.verdict == POSSIBLE:
            return ""
        if not row.figures:
            return "the scores of this result"
        if self.as_stated and self.fit.matrices and not (_is_underdetermined(row) or _has_matrix_size_mismatch(row)):
            return "the scores with all their printed digits"
        requests = []
        if row.is_mean:
            requests.append("the confusion matrix of each fold or run")
        elif not self.as_stated and not row.is_single_test:
            requests.append("the confusion matrix (of each fold or run, if there were several)")
        elif row.matrix:
            requests.append("the test set that the confusion matrix describes")
        else:
            requests.append("the confusion matrix")
        if not row.sizes and not row.matrix:
            requests.append("the number of test samples in each class")
        if not self.as_stated or row.is_multiclass:
            requests.append("how each score was computed (positive class or average over classes, and rounding)")
        return join_items(requests)

    @cached_property
    def _smallest_tests(self) -> SearchResult:
        """The smallest matching tests, if the row states no size."""
        row = self.reading.row if self.reading else self.row
        if row.total or row.matrix or row.is_multiclass or not self.fit.matrices:
            return SearchResult()
        return two_class.find_smallest_tests(row.figures, range(2, _MAX_SUGGESTED_SIZE))

    def _is_ruled_out(self, figures: tuple[Figure, ...]) -> bool:
        if not figures:
            return False
        row = replace(self.row, figures=figures)
        if self.verdict == IMPOSSIBLE and not row.is_single_test and any(list_means(row)):
            return False
        return all(reading.fit(examples=False).ruled_out for reading in list_stated_readings(row))

    def _describe_assumptions(self) -> str:
        if self.reading and self.reading.clauses:
            return f" if {join_items(list(self.reading.clauses))}"
        return ""

    def _list_premises(self) -> list[str]:
        """Say what else an impossible verdict has ruled out, and what it assumes."""
        row = self.row
        premises = [] if row.classes else ["two classes"]
        if row.is_single_test:
            if row.may_be_multiclass:
                return [
                    "No other rounding, and no average over the two classes, gives the row either.",
                    "This assumes a single test, as stated, and two classes: if it had more, state classes.",
                ]
            premises.append("a single test, as stated")
            return ["No other rounding or averaging gives the row either.", f"This assumes {join_items(premises)}."]
        if row.may_be_multiclass:
            premises = ["at most ten classes"]
        premises.append("that a fold's undefined score counts as 0")
        if len(row.sizes) == 2 or (row.matrix and not row.is_mean):
            premises.append("that no fold is under half or over twice the average size")
        if not any(figure.has_range for figure in row.figures):
            premises.append("that the scores are not medians")
        return [
            "No mean over folds or runs gives the row either, with any rounding or averaging.",
            f"This assumes {join_items(premises)}.",
        ]

    def _describe_means(self) -> list[str]:
        """Say whether means over folds could explain an undetermined row, and how to exclude them."""
        if self.row.is_single_test or not self.reading:
            return []
        if MEANS_CLAUSE in self.reading.clauses:
            hint = "If the manuscript reports a single test, state folds=1."
            return [self.fit.remark, "" if self.row.is_mean else hint]
        if make_mean_reading(self.row).fit(examples=False).ruled_out:
            return []
        return ["They may also be means over folds or runs."]

    def _describe_lost_zeros(self) -> str:
        """Warn if trailing zeros, which a float does not keep, could change the verdict."""
        floats = [figure for figure in self.row.figures if figure.from_float]
        if not floats or self.verdict == IMPOSSIBLE:
            return ""
        verdict = _judge_printed_digits(self.row).verdict
        if not any(_depends_on_zeros(self.row, verdict, unit) for unit in (_USUAL_UNIT, FINEST_UNIT)):
            return ""
        return (
            f"Trailing zeros could change the verdict, and a float keeps none: "
            f"pass {join_items(list(map(str, floats)))} as text, with every printed digit."
        )

    def _describe_match(self) -> list[str]:
        first, count = self.matrices[0], len(self.matrices)
        if self.row.matrix:
            return [f"The scores follow from the printed confusion matrix{self._describe_assumptions()}."]
        if self.fit.per_fold:
            return [f"{count} stratified folds give these scores{self._describe_assumptions()}."]
        if not self.row.total:
            qualifier = "The smallest" if self._smallest_tests.matrices else "One"
            return [
                f"The scores agree with each other{self._describe_assumptions()}.",
                "No test size was given to check them against.",
                f"{qualifier} test that gives them has {sum(map(sum, first)):,} samples: {describe_matrix(first)}.",
            ]
        test = f"on {_format_test_size(self.row.sizes, self.row.total)}{self._describe_assumptions()}"
        if self.fit.complete and count == 1:
            return [f"Exactly one confusion matrix gives these scores {test}: {describe_matrix(first)}."]
        if self.fit.complete:
            return [f"{count} confusion matrices give these scores {test}. One is {describe_matrix(first)}."]
        return [f"These scores can arise {test}. One confusion matrix that gives them is {describe_matrix(first)}."]

    def _describe_conflict(self) -> list[str]:
        row, conflict_text = self.row, join_items([str(figure) for figure in self.conflict])
        readings = list(list_stated_readings(replace(row, figures=self.conflict)))
        if row.matrix:
            confusion = ConfusionMatrices(row.matrix)
            actual = [
                f"{f.label} {format_percentage(float(confusion.score(f.metric, f.average)), 2)}"
                for f in readings[0].row.figures
            ]
            return [f"The printed confusion matrix does not give {conflict_text}. It gives {join_items(actual)}."]
        test = f"test of {row.classes} classes" if row.is_multiclass else "two-class test"
        size = f"with {_format_test_size(row.sizes, row.total)}" if row.total else "of any size"
        mean = ", nor does a mean over folds" if row.is_mean else ""
        if mean and self.verdict != IMPOSSIBLE:
            mean += " with the scores read as stated"
        together = " together" if len(self.conflict) > 1 else ""
        rule = readings[1 if row.is_mean else 0].fit(examples=False).remark
        return [f"No single {test} {size} gives {conflict_text}{together}{mean}.", rule]

    def _describe_fitting_sizes(self) -> list[str]:
        sentences = []
        if self.fitting_sizes and self.row.total:
            smallest, *datasets = self.fitting_sizes
            proportion_clause = ", in these proportions," if self.row.sizes else ""
            sentences.append(
                f"The smallest test{proportion_clause} that would fit has {_format_test_size(smallest, None)}."
            )
            if datasets:
                dataset_sizes = [f"{sum(sizes):,}" for sizes in datasets]
                shares = [f"{format_percentage(self.row.total / sum(sizes), 0)}" for sizes in datasets]
                sentences.append(
                    f"So would a whole dataset of about {join_items(dataset_sizes, 'or')}, "
                    f"of which the stated test set is {join_items(shares, 'or')}, "
                    "though a large set fits many figures by chance."
                )
        return sentences


def join_items(items: list[str], conjunction: str = "and") -> str:
    """Join items with commas and a final `conjunction`."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def describe_matrix(matrix: Matrix) -> str:
    """Format a confusion matrix: its four named cells, or for more classes its rows."""
    if len(matrix) == 2:
        (tp, fn), (fp, tn) = matrix
        return f"TP {tp}, FN {fn}, FP {fp}, TN {tn}"
    return f"[{'; '.join(' '.join(map(str, row)) for row in matrix)}]"


def _format_test_size(sizes: tuple[int, ...], total: int | None) -> str:
    if len(sizes) == 2:
        return f"{sizes[0]:,} positives and {sizes[1]:,} negatives"
    if sizes:
        return f"{' + '.join(f'{size:,}' for size in sizes)} samples"
    return f"{total:,} samples"


def _is_underdetermined(row: Row) -> bool:
    return not row.total and not row.matrix and len(row.figures) < 3


def _has_matrix_size_mismatch(row: Row) -> bool:
    if not row.matrix or not row.total:
        return False
    counts = [sorted(map(sum, lines)) for lines in (row.matrix, zip(*row.matrix, strict=True))]
    return sum(counts[0]) != row.total or bool(row.sizes and sorted(row.sizes) not in counts)

"""The ways to read a row. It is impossible only if every one of them is ruled out."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from second_opinion.stats.consistency import folds, means, rounding, rules, two_class
from second_opinion.stats.consistency.figures import ANY, AVERAGES, BINARY, MACRO, MICRO, PER_CLASS, WEIGHTED, Figure
from second_opinion.stats.consistency.matrices import (
    F1_OF_MEANS,
    ONE_VS_REST_ACCURACY,
    SearchResult,
    find_example,
    matches_figures,
)
from second_opinion.stats.consistency.rows import Matrix, Row, Variant

MEANS_CLAUSE = "they are means over folds or runs"
_POOLED_CLAUSE = "the folds' predictions were pooled"
_MORE_CLASSES_CLAUSE = "they are averages over more than two classes"
_USUAL_CLASSES = range(3, 11)
_EXAMPLE_CLASS_SIZE = 2_000


@dataclass(frozen=True)
class Reading:
    """One interpretation of a row, with the test that applies to it.

    Attributes
    ----------
    row : Row
        The row so understood, with every average chosen.
    test : callable
        Takes that row, and `Reading.fit`'s `examples`. Returns a `Fit`.
    clauses : tuple of str
        What the reading assumes, each to follow the word "if".
    """

    row: Row
    test: Callable[[Row, bool], SearchResult]
    clauses: tuple[str, ...] = ()

    @property
    def searches_all_tests(self) -> bool:
        """Whether `fit` ends with a matrix or a proof, unless it reaches its limit."""
        return self.test is _test_two_classes

    def fit(self, examples: bool = True) -> SearchResult:
        """Run the reading's test. `examples=False` only asks whether it is ruled out."""
        return self.test(self.row, examples)


def list_stated_readings(row: Row) -> Iterator[Reading]:
    """List the readings that agree with all that the manuscript says, the plainest first."""
    for scaled, unit_clauses in _list_unit_variants(row):
        if not row.is_multiclass:
            yield from _list_readings(scaled.averaged(BINARY), unit_clauses)
        elif _has_unstated_average(row):
            for average in _rank_averages(row):
                yield from _list_readings(scaled.averaged(average), (*unit_clauses, f"they are {average} averages"))
        else:
            yield from _list_readings(scaled, unit_clauses)


def generate_other_readings(row: Row) -> Iterator[Reading]:
    """Yield the readings that the manuscript does not state, with those that explain most first.

    They combine a labelling of the classes, a rounding rule and an average for each score, for a single test and
    then for a mean over folds. Whole groups that one test rules out are skipped.
    """
    variants = [
        (labelled, (*label_clauses, *unit_clauses))
        for scaled, unit_clauses in _list_unit_variants(row)
        for labelled, label_clauses in _list_labellings(scaled)
    ]
    pooled = (_POOLED_CLAUSE,) if row.is_mean and not row.matrix else ()
    admitted_variants = []
    for variant, clauses in variants:
        if _admits_single_test(single_test := replace(variant, folds=1)):
            admitted_variants.append((single_test, (*clauses, *pooled)))
            yield from _list_usual_averages(*admitted_variants[-1])
    yield from _list_multiclass_readings(replace(row, folds=1))
    for single_test, clauses in admitted_variants:
        yield from _list_mixed_averages(single_test, clauses)
    if row.is_single_test:
        return
    for variant, clauses in variants:
        yield from list_means(variant, clauses)
    if row.may_be_multiclass:  # the bounds for the most classes cover fewer
        readings = list_means(replace(row, classes=_USUAL_CLASSES[-1]), (_MORE_CLASSES_CLAUSE,))
        yield from (reading for reading in readings if not reading.row.find(ONE_VS_REST_ACCURACY))
    if any(figure.has_range for figure in row.figures):
        widest = rounding.merge_roundings(list(rounding.list_roundings(row)))
        yield Reading(widest.averaged(ANY), _test_medians, ("they are medians over folds or runs",))


def make_mean_reading(row: Row) -> Reading:
    """Return the reading in which the scores are means, and nothing else differs from what is stated."""
    return Reading(row.averaged(ANY if row.is_multiclass else BINARY), _test_mean, (MEANS_CLAUSE,))


def _add_derived_variants(roundings: list[Variant]) -> list[Variant]:
    """Return each rounding, followed by those with a score that is derived from the others."""
    derived = [(*rounding.drop_derived_scores(row), clauses) for row, clauses in roundings]
    return roundings + [(row, (*clauses, *dropped)) for row, dropped, clauses in derived if dropped]


def _relax_roundings(roundings: list[Variant]) -> Row:
    """Return the row that covers every rounding and derived score."""
    return rounding.drop_derived_scores(rounding.merge_roundings(roundings))[0]


def _admits_single_test(row: Row) -> bool:
    """Tell whether a single test may give the row, under some rounding and some averages."""
    relaxed = _relax_roundings(list(rounding.list_roundings(row)))
    if any(_list_averagings(relaxed, examples=False)):
        return True
    if row.is_multiclass:
        return False
    averages = (MICRO, MACRO, WEIGHTED) if _has_second_f_score(row) else (MICRO,)  # what `ANY` does not cover
    readings = (reading for average in averages for reading in _list_readings(relaxed.averaged(average), ()))
    return not all(reading.fit(examples=False).ruled_out for reading in readings)


def _list_usual_averages(row: Row, clauses: tuple[str, ...]) -> Iterator[Reading]:
    """Yield one average for the whole row, then the usual mixtures, which explain more than one that fits by chance."""
    averages = _rank_averages(row) if row.is_multiclass else AVERAGES
    for rounded, rounding_clauses in _add_derived_variants(list(rounding.list_roundings(row))):
        for averaged in dict.fromkeys(map(rounded.averaged, averages)):
            yield from _list_readings(averaged, (*clauses, *_describe_averages(rounded, averaged), *rounding_clauses))
    if not row.is_multiclass and row.find("f1", ""):
        for metrics, average in itertools.product((("f1",), ("precision", "f1")), (MACRO, WEIGHTED)):
            averaged = next(rounding.list_roundings(row))[0].averaged(average, metrics).averaged(BINARY)
            yield Reading(averaged, _choose_single_test(row), (*clauses, *_describe_averages(row, averaged)))


def _list_mixed_averages(row: Row, clauses: tuple[str, ...]) -> Iterator[Reading]:
    for rounded, rounding_clauses in _add_derived_variants(list(rounding.list_roundings(row))):
        for averaged, extra_clauses in _list_averagings(rounded, examples=True):
            assumptions = (*clauses, *_describe_averages(rounded, averaged), *extra_clauses, *rounding_clauses)
            yield Reading(averaged, _choose_single_test(row), assumptions)


def _list_averagings(row: Row, examples: bool) -> Iterator[Variant]:
    """Yield choices of an average for each score that a single test may give, and nothing if all are ruled out."""
    for defined, clauses in _list_definition_variants(row.averaged(ANY)):
        if row.matrix:
            if averaged := _match_averages(defined, row.matrix):
                yield averaged, clauses
        elif row.is_multiclass:
            yield from ((averaged, clauses) for averaged in _list_multiclass_averagings(defined))
        elif not (result := _test_two_classes(defined, examples)).ruled_out:
            matches = (_match_averages(defined, matrix) for matrix in result.matrices if examples)
            yield next(filter(None, matches), defined), clauses


def _has_second_f_score(row: Row) -> bool:
    """Whether the F-score may be the harmonic mean of averages that the row does not both print."""
    return bool(row.find("f1", "")) and not (row.find("precision") and row.find("sensitivity"))


def _match_averages(row: Row, matrix: Matrix) -> Row | None:
    """Give each `ANY` figure the first average under which `matrix` gives it."""
    averages = AVERAGES[row.is_multiclass :]
    figures = []
    for figure in row.figures:
        options = [figure._replace(average=average) for average in averages] if figure.average == ANY else [figure]
        if not (match := next((option for option in options if matches_figures([matrix], [option])), None)):
            return None
        figures.append(match)
    return replace(row, figures=tuple(figures))


def _list_multiclass_averagings(row: Row) -> Iterator[Row]:
    options = [
        [figure._replace(average=average) for average in AVERAGES[1:]] if figure.average == ANY else [figure]
        for figure in row.figures
    ]
    for figures in itertools.product(*options):
        if not _test_rules(averaged := replace(row, figures=figures), examples=False).ruled_out:
            yield averaged


def list_means(row: Row, clauses: tuple[str, ...] = ()) -> Iterator[Reading]:
    """Yield the readings of a row as means over folds, under any rounding and averages, that break no bound."""
    if row.matrix:
        clauses = (*clauses, "the matrix is one fold's, or their sum" if row.is_mean else "the matrix sums the folds")
    roundings = list(rounding.list_mean_roundings(row))
    if not row.is_multiclass and (averaged := means.choose_averages(row.averaged(BINARY))):
        yield Reading(averaged, _test_mean, (MEANS_CLAUSE, *clauses))
    if not any(
        means.choose_averages(defined)
        for defined, _ in _list_definition_variants(_relax_roundings(roundings).averaged(ANY))
    ):
        return
    for average in (MACRO, WEIGHTED, ANY) if row.is_multiclass else (BINARY, ANY):
        for rounded, rounding_clauses in _add_derived_variants(roundings):
            for defined, extra_clauses in _list_definition_variants(rounded.averaged(average)):
                if averaged := means.choose_averages(defined):
                    assumptions = (*_describe_averages(rounded, averaged), *extra_clauses, *rounding_clauses)
                    yield Reading(averaged, _test_mean, (MEANS_CLAUSE, *clauses, *assumptions))


def _describe_averages(row: Row, averaged: Row) -> tuple[str, ...]:
    """Name the averages that `averaged` chooses where `row` states none."""
    labels = defaultdict(list)
    for figure, choice in zip(row.figures, averaged.figures, strict=True):
        if figure.metric in PER_CLASS and not figure.average:
            labels[choice.average].append(figure.label)
    if ANY in labels:
        return ("each score has its own average over the classes",)
    clauses = []
    for average, names in labels.items():
        if average == BINARY:
            continue
        if len(names) == 1:
            clauses.append(f"the {names[0]} is a {average} average")
        elif len(labels) == 1:
            clauses.append(f"they are {average} averages{'' if row.is_multiclass else ' over the two classes'}")
        else:
            clauses.append(f"{', '.join(names[:-1])} and {names[-1]} are {average} averages")
    return tuple(clauses)


def _has_unstated_average(row: Row) -> bool:
    return any(figure.metric in PER_CLASS and not figure.average for figure in row.figures)


def _is_equal_to_accuracy(row: Row, metric: str) -> bool:
    accuracy, other = row.find("accuracy"), row.find(metric)
    return bool(accuracy and other and math.isclose(accuracy.value, other.value))


def _rank_averages(row: Row) -> tuple[str, ...]:
    if _is_equal_to_accuracy(row, "precision"):
        return MICRO, WEIGHTED, MACRO
    if _is_equal_to_accuracy(row, "sensitivity"):
        return WEIGHTED, MACRO, MICRO
    return MACRO, WEIGHTED, MICRO


def _list_unit_variants(row: Row) -> Iterator[Variant]:
    """Yield the row under each unit. Beside percentages, a bare 0.8 is most likely 80%, but may be 0.8%."""
    yield row, ()
    bare = [figure for figure in row.figures if figure.bare]
    if len(bare) in (0, len(row.figures)):
        return
    choices = dict.fromkeys([tuple(bare), tuple(f for f in bare if f.metric != "mcc"), *((f,) for f in bare)])
    for selected in filter(None, choices):
        figures = tuple(figure.as_percentage() if figure in selected else figure for figure in row.figures)
        yield replace(row, figures=figures), tuple(f"{figure} is a percentage" for figure in selected)


def _list_definition_variants(row: Row) -> Iterator[Variant]:
    """Yield the row under the alternative definitions of an averaged F-score and of accuracy."""
    yield row, ()
    alternatives = {}
    for figure in row.figures:
        if figure.metric == "f1" and figure.average in (MACRO, WEIGHTED):
            alternatives[figure] = (
                F1_OF_MEANS,
                "the F-score is the harmonic mean of the averaged precision and sensitivity",
            )
        if figure.metric == "accuracy" and row.is_multiclass:
            alternatives[figure] = ONE_VS_REST_ACCURACY, "accuracy is the mean of each class against the rest"
    for count in range(1, len(alternatives) + 1):
        for selected in itertools.combinations(alternatives, count):
            figures = tuple(f._replace(metric=alternatives[f][0]) if f in selected else f for f in row.figures)
            yield replace(row, figures=figures), tuple(dict.fromkeys(alternatives[figure][1] for figure in selected))


def _list_readings(row: Row, clauses: tuple[str, ...]) -> Iterator[Reading]:
    for defined, extra_clauses in _list_definition_variants(row):
        pooled = (_POOLED_CLAUSE,) if row.folds and row.is_mean and not row.matrix else ()
        yield Reading(defined, _choose_single_test(row), (*clauses, *extra_clauses, *pooled))
        if row.is_mean and not row.matrix:
            yield Reading(defined, _test_mean, (*clauses, *extra_clauses, MEANS_CLAUSE))


def _choose_single_test(row: Row) -> Callable[[Row, bool], SearchResult]:
    if row.matrix:
        return _test_printed_matrix
    return _test_multiclass if row.is_multiclass else _test_two_classes


def _list_labellings(row: Row) -> Iterator[Variant]:
    """Yield the row with the other positive class, a transposed matrix, or one class against the rest."""
    yield row, ()
    other_class = "the other class was taken as positive"
    if row.matrix:
        matrix, transposed = np.array(row.matrix), "the matrix has a row per predicted class"
        layouts: list[tuple[np.ndarray, tuple[str, ...]]] = [(matrix.T, (transposed,))]
        if not row.is_multiclass:
            layouts.append((matrix[::-1, ::-1], (other_class,)))
        for layout, clauses in layouts:
            yield replace(row, matrix=tuple(map(tuple, layout.tolist()))), clauses
    elif len(row.sizes) == 2 and row.sizes[0] != row.sizes[1]:
        yield replace(row, sizes=row.sizes[::-1]), (other_class,)
    if row.is_multiclass:
        for binary in _list_one_against_the_rest(row):
            yield binary, ("they are for one class against the rest",)


def _list_one_against_the_rest(row: Row) -> Iterator[Row]:
    """Yield two-class rows for each class. Accuracy is dropped, as it may cover all classes."""
    class_figures = tuple(figure for figure in row.figures if figure.metric in PER_CLASS and not figure.average)
    if len(class_figures) < 3:  # too few to tell this reading from a coincidence
        return
    binary = replace(row, figures=class_figures, classes=2).averaged(BINARY)
    if row.matrix:
        matrix = np.array(row.matrix)
        for tp, actual, predicted in zip(matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0), strict=True):
            cells = (int(tp), int(actual - tp)), (int(predicted - tp), int(matrix.sum() - actual - predicted + tp))
            yield replace(binary, matrix=cells)
    elif row.sizes:
        for size in sorted(set(row.sizes))[: _USUAL_CLASSES.stop]:
            yield replace(binary, sizes=(size, sum(row.sizes) - size))
    else:
        yield binary


def _list_multiclass_readings(row: Row) -> Iterator[Reading]:
    """Yield readings as an average over more than two classes, if the class count is unstated.

    Classes of very unequal size can give almost any figures. So a row with a specificity, the mark of a two-class
    test, is read in this way only if it names its average or has such an average's pattern.
    """
    if not row.may_be_multiclass:
        return
    balanced, sensitivity = row.find("balanced_accuracy"), row.find("sensitivity")
    if balanced and sensitivity and _is_two_class_mean(balanced, sensitivity, row.find("specificity")):
        return
    names_average = any(figure.average for figure in row.figures)
    allows_any_sizes = names_average or not (row.find("specificity") or row.find("npv")) or _has_multiclass_pattern(row)
    roundings = list(rounding.list_roundings(row))
    if not means.choose_averages(replace(_relax_roundings(roundings), classes=_USUAL_CLASSES[-1]).averaged(ANY)):
        allows_any_sizes = False
    for rounded, clauses in _add_derived_variants(roundings):
        for classes in _USUAL_CLASSES:
            multiclass_row = replace(rounded, classes=classes)
            if allows_any_sizes:
                for averaged in _list_multiclass_averagings(multiclass_row.averaged(ANY)):
                    yield Reading(averaged, _test_rules, (_MORE_CLASSES_CLAUSE, *clauses))
            if all(map(row.find, ("accuracy", "sensitivity", "specificity"))) and not row.find("npv"):
                balanced_row = replace(multiclass_row, sizes=(11, *[10] * (classes - 2), 9)).averaged(MACRO)
                for defined, extra_clauses in _list_definition_variants(balanced_row):
                    assumptions = (
                        f"they are averages over {classes} classes of similar size",
                        *extra_clauses,
                        *clauses,
                    )
                    yield Reading(defined, _test_rules, assumptions)


def _is_two_class_mean(balanced: Figure, sensitivity: Figure, specificity: Figure | None) -> bool:
    """Among several classes, balanced accuracy is the macro sensitivity. Among two, it lies short of specificity."""
    if not specificity or sensitivity.average:
        return False
    return sensitivity.high < balanced.low and balanced.high < specificity.low


def _has_multiclass_pattern(row: Row) -> bool:
    """Return whether 1 - specificity is well under the error rate, as among several classes."""
    accuracy, sensitivity, specificity = map(row.find, ("accuracy", "sensitivity", "specificity"))
    if not (accuracy and sensitivity and specificity) or 1 - specificity.value >= 0.75 * (1 - accuracy.value):
        return False
    return _is_equal_to_accuracy(row, "sensitivity") or (not row.total and sensitivity.value < accuracy.value)


def _test_printed_matrix(row: Row, examples: bool) -> SearchResult:
    return SearchResult((row.matrix,) if matches_figures([row.matrix], row.figures) else (), complete=True)


def _test_two_classes(row: Row, examples: bool) -> SearchResult:
    if not row.sizes and (violation := _check_two_class_rules(row)):  # they spare a long search
        return SearchResult(complete=True, remark=violation)
    result = two_class.search_matrices(row.figures, row.total, row.sizes[0] if row.sizes else None)
    if result.matrices or (result.ruled_out and examples):
        return result
    violation = _check_two_class_rules(row)
    return SearchResult(complete=result.complete or bool(violation), remark=violation)


def _check_two_class_rules(row: Row) -> str:
    selected = replace(row, figures=tuple(figure for figure in row.figures if figure.average != ANY))
    return rules.check_accuracy(selected) or rules.check_f_score(selected, averaged=False)


def _test_rules(row: Row, examples: bool) -> SearchResult:
    violation = rules.check_f_score(row, averaged=False) or rules.check_error_rate(row)
    return SearchResult(
        complete=bool(violation) or not means.choose_averages(row), remark=violation
    )  # one test is a mean of one


def _test_multiclass(row: Row, examples: bool) -> SearchResult:
    result = _test_rules(row, examples)
    if result.ruled_out or not examples:
        return result
    classes = row.classes or 2
    sizes = row.sizes or folds.compute_stratified_sizes((row.total or classes * _EXAMPLE_CLASS_SIZE,), classes)[:, 0]
    return SearchResult(find_example(row.figures, np.array([sizes]), fixed_sizes=bool(row.sizes)))


def _test_mean(row: Row, examples: bool) -> SearchResult:
    if not means.choose_averages(row):
        return SearchResult(complete=True, remark=rules.check_f_score(row, averaged=True))
    if not examples:
        return SearchResult()
    result = folds.search_folds(row)
    if not result.matrices and not row.is_multiclass and rules.check_accuracy(row):
        return SearchResult(
            remark="The folds would have to differ in their shares of positives, as small or grouped ones can."
        )
    return result


def _test_medians(row: Row, examples: bool) -> SearchResult:
    return SearchResult(complete=not means.admits_medians(row))

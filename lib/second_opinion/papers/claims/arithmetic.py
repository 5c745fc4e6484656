"""The arithmetic checks that apply to any claims file. Each reports the consistent figures too."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from second_opinion.papers.claims.loading import (
    TOLERANCE,
    add_method_column,
    format_location,
    format_metric_name,
    format_printed,
)
from second_opinion.stats.consistency.figures import BINARY, Figure
from second_opinion.stats.consistency.matrices import ConfusionMatrices
from second_opinion.stats.consistency.rows import SCORES, Row
from second_opinion.stats.consistency.verdict import IMPOSSIBLE, POSSIBLE, RowVerdict, join_items, judge_row

CONSISTENT, AMBIGUOUS, INCONSISTENT = "consistent", "ambiguous", "inconsistent"
_TEST_KEY = ["experiment", "method", "run", "split"]  # claims that share these describe one test of one model
_ROW_KEY = ["exhibit", "subject", "experiment", "run", "split"]


@dataclass(frozen=True)
class ArithmeticFinding:
    """The answer to one question about a paper's figures."""

    question: str
    status: str  # AMBIGUOUS if it holds only under an interpretation that the paper does not state
    answer: str
    claims: tuple[int, ...] = ()  # the indices of the claims that it concerns
    whole_dataset: bool = False  # whether it shows that the paper's counts cover its whole dataset


def is_rounding_of(claims: pd.DataFrame, value: float | pd.Series) -> pd.Series:
    """Return a mask of the claims that could be roundings of `value`."""
    return (claims["claimed"] - value).abs() <= claims["slack"] + TOLERANCE


def recompute_scores(claims: pd.DataFrame) -> pd.Series:
    """Recompute each score whose two-class confusion counts the paper also gives. The index is that of `claims`."""
    values: dict[int, float] = {}
    for _, rows in add_method_column(claims).groupby(_TEST_KEY):
        counts = _get_counts(rows)
        if not {"sensitivity", "specificity"} <= counts.keys() or _count_classes(rows) not in (None, 2):
            continue
        for index, claim in _select_scores(rows).iterrows():
            metric, average = SCORES[claim["score"]]
            matrix = ConfusionMatrices(_make_matrix(counts, is_negative_first=bool(claim["label"])))
            values[index] = float(matrix.score(metric, average or BINARY))
    return pd.Series(values, dtype=float)


def check_against_counts(claims: pd.DataFrame) -> Iterator[ArithmeticFinding]:
    """Yield a finding for each row that its confusion counts do not give, and one for the scores that they do."""
    values = recompute_scores(claims)
    rows = claims.loc[values.index]
    mismatches = rows[~is_rounding_of(rows, values)]
    counts = {test: _get_counts(test_claims) for test, test_claims in add_method_column(claims).groupby(_TEST_KEY)}
    for _, row in add_method_column(mismatches).groupby(_ROW_KEY, sort=False):
        expected = " and ".join(f"{values[index]:.4f}" for index in row.index)
        answer = f"No: {_format_row_scores(row)}. The counts give {expected}."
        row_scores = _select_scores(rows[(rows[_ROW_KEY] == row.iloc[0][_ROW_KEY]).all(axis=1)])
        status, explanation = _judge_against_counts(row_scores, counts[tuple(row.iloc[0][_TEST_KEY])])
        yield ArithmeticFinding(
            f"Does {_format_row_name(row)} follow from its counts?", status, answer + explanation, tuple(row.index)
        )
    if match_count := len(rows) - len(mismatches):
        question = f"Do the {'other ' if len(mismatches) else ''}scores follow from the paper's own confusion counts?"
        yield ArithmeticFinding(question, CONSISTENT, f"Yes, all {match_count} that can be recomputed.")


def check_against_tables(claims: pd.DataFrame, skip: frozenset[int] = frozenset()) -> Iterator[ArithmeticFinding]:
    """Compare each score in the prose with the same score in a table, except the claims at the indices `skip`."""
    pairs = _match_prose_to_tables(claims).drop(index=list(skip), errors="ignore")
    tolerance = pairs[["slack", "slack_table"]].max(axis=1) + TOLERANCE
    is_different = (pairs["claimed"] - pairs["claimed_table"]).abs() > tolerance
    for _, row in pairs[is_different].groupby(_ROW_KEY, sort=False):
        answer = f"No: {_format_row_scores(row)}. The table gives {' and '.join(row['printed_table'])}."
        yield ArithmeticFinding(
            f"Does {_format_row_name(row)} repeat its table?", INCONSISTENT, answer, tuple(row.index)
        )
    if not is_different.all():
        question = f"Does the {'rest of the ' if is_different.any() else ''}prose repeat the tables correctly?"
        yield ArithmeticFinding(question, CONSISTENT, f"Yes, in all {(~is_different).sum()} places.")


def check_averages(claims: pd.DataFrame) -> Iterator[ArithmeticFinding]:
    """Compare each table's average row with the mean of its runs."""
    scores = add_method_column(claims[claims["exhibit"].str.startswith("table") & (claims["unit"] != "count")])
    for (exhibit, *_), table in scores.groupby(["exhibit", "experiment", "method", "split"], sort=False):
        runs = table[~table["run"].isin(["mean", "best"])].groupby("metric")
        averages = table[(table["run"] == "mean") & table["metric"].isin(runs.groups)]
        if averages.empty:
            continue
        difference = (averages["claimed"] - averages["metric"].map(runs["claimed"].mean())).abs()
        tolerance = averages["slack"] + averages["metric"].map(runs["slack"].mean()) / 2 + TOLERANCE
        mismatches = averages[difference > tolerance]
        question = f"Is the average row of {format_location(exhibit)} the mean of the others?"
        if mismatches.empty:
            yield ArithmeticFinding(question, CONSISTENT, f"Yes, in all {len(averages)} columns.")
        else:
            yield ArithmeticFinding(
                question, INCONSISTENT, f"No: {_format_row_scores(mismatches)}.", tuple(mismatches.index)
            )


def check_row_consistency(claims: pd.DataFrame, skip: frozenset[int] = frozenset()) -> Iterator[ArithmeticFinding]:
    """Judge each row of scores as a manuscript's, on the class sizes that the paper's counts give.

    The claims at the indices `skip` are skipped, as is prose that repeats a table.
    """
    counts = {test: _get_counts(rows) for test, rows in add_method_column(claims).groupby(_TEST_KEY)}
    classes, skipped = _count_classes(claims), skip | set(_match_prose_to_tables(claims).index)
    for exhibit, scores in _select_scores(add_method_column(claims)).groupby("exhibit", sort=False):
        possible_count, unchecked_count, findings = 0, 0, []
        for _, rows in scores.groupby(_ROW_KEY, sort=False):
            if skipped.issuperset(rows.index):
                continue
            sizes = counts[tuple(rows.iloc[0][_TEST_KEY])]
            dataset_sizes = _find_dataset_sizes(claims, rows["experiment"].iloc[0])
            results = [
                (class_scores, _judge_class_scores(class_scores, sizes, classes, dataset_sizes))
                for class_scores in _split_by_class(rows, classes)
            ]
            conflicts = [
                _make_conflict_finding(class_scores, result) for class_scores, result in results if not result.as_stated
            ]
            findings += conflicts
            if not conflicts and results and all(result.verdict == POSSIBLE for _, result in results):
                possible_count += 1
            elif not conflicts:
                unchecked_count += 1
        yield from findings
        if possible_count:
            yield _make_summary_finding(
                exhibit, possible_count, unchecked_count, bool(findings) or not skip.isdisjoint(scores.index)
            )


def judge_claim_row(
    row: pd.DataFrame, sizes: tuple[int, ...] = (), classes: int | None = None, folds: int | None = None
) -> RowVerdict:
    """Judge one row of claims as `audit_scores` does. The positive class is first in `sizes`."""
    total = sum(sizes) or None
    return judge_row(Row(to_figures(row), sizes=sizes, total=total, classes=len(sizes) or classes, folds=folds))


def to_figures(row: pd.DataFrame, average: str = "") -> tuple[Figure, ...]:
    """Convert one test's scores to figures. If given, `average` replaces the averaging of every per-class score."""
    figures = []
    for _, claim in _select_scores(row).iterrows():
        metric, claim_average = SCORES[claim["score"]]
        if f"macro_{metric}" in SCORES:
            claim_average = average or claim_average
        low, high = claim["claimed"] - claim["slack"], claim["claimed"] + claim["slack"]
        figures.append(
            Figure(metric, format_printed(claim), claim["claimed"], low, high, claim_average, claim["run"] == "mean")
        )
    return tuple(figures)


def _select_scores(claims: pd.DataFrame) -> pd.DataFrame:
    """Select the claims that a confusion matrix gives, and split `precision[Normal]` into `score` and `label`."""
    scores = claims.assign(
        score=claims["metric"].str.replace(r"\[.*", "", regex=True),
        label=claims["metric"].str.extract(r"\[(.*)\]", expand=False).fillna(""),
    )
    return scores[scores["score"].isin(SCORES) & (scores["unit"] != "count")]


def _get_counts(claims: pd.DataFrame) -> dict[str, tuple[int, int]]:
    counts = claims[claims["unit"] == "count"]
    return {claim.metric: (int(claim.printed), int(claim.out_of)) for claim in counts.itertuples()}


def _make_matrix(counts: dict[str, tuple[int, int]], is_negative_first: bool) -> tuple[tuple[int, int], ...]:
    """Make the two-class confusion matrix from the (correct, total) counts of sensitivity and specificity."""
    (tp, positive_count), (tn, negative_count) = counts["sensitivity"], counts["specificity"]
    fn, fp = positive_count - tp, negative_count - tn
    return ((tn, fp), (fn, tp)) if is_negative_first else ((tp, fn), (fp, tn))


def _count_classes(claims: pd.DataFrame) -> int | None:
    """Return the number of classes, or None if the claims name none. The positive class may be unnamed."""
    scores = _select_scores(claims)
    labelled = scores[scores["label"] != ""]
    if labelled.empty:
        return None
    label_counts = (
        scores[scores["score"].isin(set(labelled["score"]) - {"accuracy"})].groupby("score")["label"].nunique()
    )
    return max(2, labelled["label"].nunique(), *label_counts)


def _split_by_class(row: pd.DataFrame, classes: int | None) -> list[pd.DataFrame]:
    """Split a row into the scores of each class. With two classes, accuracy and MCC belong to both."""
    is_shared = row["metric"].isin(["accuracy", "mcc", "balanced_accuracy"]) & (classes == 2)
    groups = [row[is_shared | (row["label"] == label)] for label in row["label"][~is_shared].unique()]
    return groups or [row]


def _judge_against_counts(row: pd.DataFrame, counts: dict[str, tuple[int, int]]) -> tuple[str, str]:
    """Return the status of a row that its counts do not give as stated, and a sentence on any reading that does."""
    explanations = []
    for class_scores in _split_by_class(row, 2):
        matrix = _make_matrix(counts, is_negative_first=(class_scores["label"] != "").any())
        result = judge_row(Row(to_figures(class_scores), classes=2, folds=_count_folds(class_scores), matrix=matrix))
        if result.verdict == IMPOSSIBLE:
            return INCONSISTENT, ""
        if result.reading and result.reading.clauses:
            explanations.append(f" They may agree if {join_items(list(result.reading.clauses))}.")
    return AMBIGUOUS, "".join(dict.fromkeys(explanations))


def _count_folds(row: pd.DataFrame) -> int | None:
    """Return 1 for a row that has counts, since it describes a single test, or None if it is a mean."""
    return None if row["run"].iloc[0] == "mean" else 1


def _find_dataset_sizes(claims: pd.DataFrame, experiment: str) -> tuple[int, ...]:
    """Return the two class sizes on which all of an experiment's counts agree, or ()."""
    counts = claims[(claims["unit"] == "count") & (claims["experiment"] == experiment)]
    sizes = [set(counts["out_of"][counts["metric"] == metric]) for metric in ("sensitivity", "specificity")]
    return tuple(int(min(size)) for size in sizes) if experiment and all(len(size) == 1 for size in sizes) else ()


def _judge_class_scores(
    class_scores: pd.DataFrame, counts: dict[str, tuple[int, int]], classes: int | None, dataset_sizes: tuple[int, ...]
) -> RowVerdict:
    has_label = (class_scores["label"] != "").any()
    if classes in (None, 2) and {"sensitivity", "specificity"} <= counts.keys():
        sizes = counts["sensitivity"][1], counts["specificity"][1]
        return judge_claim_row(class_scores, sizes[::-1] if has_label else sizes, folds=_count_folds(class_scores))
    if has_label:  # the label names the class, so its scores are not averages
        return judge_row(Row(to_figures(class_scores), classes=2).averaged(BINARY))
    result = judge_claim_row(class_scores, classes=classes)
    if result.as_stated:
        return result
    if dataset_sizes and (on_dataset := judge_claim_row(class_scores, dataset_sizes)).verdict == IMPOSSIBLE:
        return on_dataset
    is_quoted = not class_scores["model"].iloc[0]  # another study may have had other classes
    return judge_claim_row(class_scores) if is_quoted else result


def _match_prose_to_tables(claims: pd.DataFrame) -> pd.DataFrame:
    """Join each score in the prose to the same score in a table, whose columns get the suffix `_table`."""
    scores = add_method_column(claims[claims["unit"] != "count"])
    key, in_table = [*_TEST_KEY, "metric"], scores["exhibit"].str.startswith("table")
    table_scores = scores[in_table].drop_duplicates(key)
    pairs = scores[~in_table].reset_index().merge(table_scores, on=key, suffixes=("", "_table"))
    return pairs.set_index("index")


def _make_conflict_finding(row: pd.DataFrame, result: RowVerdict) -> ArithmeticFinding:
    """Make a finding on all conflicting figures, since arithmetic cannot show which of them is wrong."""
    indices = [index for index, figure in zip(row.index, result.row.figures, strict=True) if figure in result.conflict]
    status = INCONSISTENT if result.verdict == IMPOSSIBLE else AMBIGUOUS
    return ArithmeticFinding(
        f"Can the scores of {_format_row_name(row)} hold together?", status, result.reason, tuple(indices)
    )


def _make_summary_finding(
    exhibit: str, possible_count: int, unchecked_count: int, has_exceptions: bool
) -> ArithmeticFinding:
    rows = "other rows" if has_exceptions else "rows"
    answer = "Yes, one row." if possible_count == 1 else f"Yes, {possible_count} rows."
    if unchecked_count:
        rows += " with enough figures"
        answer += f" {unchecked_count} more could not be checked."
    question = f"Can the {rows} in {_format_source(exhibit)} each come from a confusion matrix?"
    return ArithmeticFinding(question, CONSISTENT, answer)


def _format_source(exhibit: str) -> str:
    """Format a claim's location. A figure's values come from the text, since our copies lack the images."""
    return format_location(f"text-on-{exhibit}" if exhibit.startswith("figure") else exhibit)


def _format_row_name(row: pd.DataFrame) -> str:
    return f"{row['subject'].iloc[0]} in {_format_source(row['exhibit'].iloc[0])}"


def _format_row_scores(row: pd.DataFrame) -> str:
    scores = " and ".join(
        f"{format_printed(claim)} for {format_metric_name(claim.metric)}" for _, claim in row.iterrows()
    )
    return f"{_format_source(row['exhibit'].iloc[0])} gives {scores} ({row['subject'].iloc[0]})"

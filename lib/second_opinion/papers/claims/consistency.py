"""The arithmetic audit of a paper: the general checks, and the checks that are specific to its text."""

from collections.abc import Callable, Iterator

import pandas as pd

from second_opinion.papers.claims import arithmetic
from second_opinion.papers.claims.arithmetic import (
    AMBIGUOUS,
    CONSISTENT,
    INCONSISTENT,
    ArithmeticFinding,
    is_rounding_of,
    judge_claim_row,
    to_figures,
)
from second_opinion.papers.claims.loading import format_location, format_metric_name, format_printed, select_claims
from second_opinion.stats.consistency import two_class
from second_opinion.stats.consistency.figures import BINARY, MACRO
from second_opinion.stats.consistency.verdict import IMPOSSIBLE, describe_matrix
from second_opinion.stats.percentages import format_percentage


def audit_claims(paper: str, claims: pd.DataFrame) -> list[ArithmeticFinding]:
    """Audit a paper's figures without its data. A paper that is not in `_PAPER_CHECKS` gets only the general checks.

    Examples
    --------
    >>> from second_opinion.papers.claims.loading import load_claims
    >>> any(finding.whole_dataset for finding in audit_claims("qsgoa_dl", load_claims("qsgoa_dl")))
    True
    """
    paper_findings = list(_PAPER_CHECKS[paper](claims)) if paper in _PAPER_CHECKS else []
    covered = frozenset(index for finding in paper_findings for index in finding.claims)
    return [
        *arithmetic.check_against_counts(claims),
        *arithmetic.check_against_tables(claims, skip=covered),
        *arithmetic.check_averages(claims),
        *arithmetic.check_row_consistency(claims, skip=covered),
        *paper_findings,
    ]


def _is_feasible(row: pd.DataFrame, average: str, total: int, positives: int | None = None) -> bool:
    """Return whether a two-class test of `total` samples can give the row, with scores averaged as in `average`."""
    return not two_class.search_matrices(to_figures(row, average), total, positives).ruled_out


def _get_class_sizes(counts: pd.DataFrame) -> tuple[int, int]:
    """Return the numbers of positive and of negative samples."""
    sizes = counts.drop_duplicates("metric").set_index("metric")["out_of"]
    return int(sizes["sensitivity"]), int(sizes["specificity"])


def _count_correct(counts: pd.DataFrame) -> pd.Series:
    """Count the correctly classified samples of each confusion matrix."""
    return counts["printed"].astype(int).groupby(counts["subject"]).sum()


def _check_egso_hdlm(claims: pd.DataFrame) -> Iterator[ArithmeticFinding]:
    for table, run, expected_sizes in (("table-1", "70/30", (7000, 3000)), ("table-2", "80/20", (8000, 2000))):
        sizes = [
            _get_class_sizes(select_claims(claims, "figure-3", run=run, split=split)) for split in ("train", "test")
        ]
        is_match = tuple(map(sum, sizes)) == expected_sizes
        yield ArithmeticFinding(
            f"Can {format_location(table)} come from 5,000 + 5,000 people, split {run}?",
            CONSISTENT if is_match else INCONSISTENT,
            f"{'Yes' if is_match else 'No'}. Its counts imply {sizes[0][0]:,} + {sizes[0][1]:,} for training and "
            f"{sizes[1][0]:,} + {sizes[1][1]:,} for testing.",
        )
    positive_count, negative_count = _get_class_sizes(select_claims(claims, "figure-3", run="80/20", split="test"))
    total = positive_count + negative_count
    interpretations = (BINARY, total, positive_count), (BINARY, total, negative_count), (MACRO, total, None)
    comparators = select_claims(claims, "table-3").query("model != 'egso_hdlm'")
    rows = comparators.groupby("subject", sort=False)
    infeasible = [name for name, row in rows if not any(_is_feasible(row, *test) for test in interpretations)]
    yield ArithmeticFinding(
        f"Can the comparators in Table 3 come from the same {total:,} test samples?",
        AMBIGUOUS if infeasible else CONSISTENT,
        f"{len(infeasible)} of {len(rows)} cannot, whether their scores are for one class or averaged. "
        "They can come from other test sets, and the table's caption cites another study."
        if infeasible
        else "Yes.",
        tuple(comparators.index[comparators["subject"].isin(infeasible)]),
    )


def _check_edlfm_si(claims: pd.DataFrame) -> Iterator[ArithmeticFinding]:
    for runs, comparison, figure in (("table-1", "table-2", "figure-4"), ("table-3", "table-4", "figure-9")):
        counts, table = select_claims(claims, figure), select_claims(claims, runs)
        (positive_count, negative_count), min_correct = _get_class_sizes(counts), _count_correct(counts).min()
        total = positive_count + negative_count
        is_whole_dataset = min_correct > total / 2
        yield ArithmeticFinding(
            f"Are the counts of {format_location(figure)} those of a held-out test set?",
            AMBIGUOUS if is_whole_dataset else CONSISTENT,
            f"Each matrix has at least {min_correct:,} images correct, and the whole dataset has {total:,}. "
            + (
                "So the scores cover the whole dataset. Either they pool the folds of a cross-validation, "
                "which our copy does not mention, or they include training images."
                if is_whole_dataset
                else "That leaves room for a training set."
            ),
            tuple(counts.index),
            whole_dataset=bool(is_whole_dataset),
        )
        row = select_claims(claims, comparison, model="edlfm_si")
        yield _check_best_row(row, table[table["run"] != "mean"], total, positive_count)


def _check_best_row(row: pd.DataFrame, runs: pd.DataFrame, total: int, positive_count: int) -> ArithmeticFinding:
    question = f"Is the paper's own row in {format_location(row['exhibit'].iloc[0])} the result of one run?"
    sources = {
        claim.metric: list(runs.query("metric == @claim.metric and printed == @claim.printed")["run"])
        for claim in row.itertuples()
    }
    if shared := set.intersection(*map(set, sources.values())):
        accuracy = select_claims(runs, metric="accuracy").set_index("run")["claimed"]
        rank = "the best" if accuracy[min(shared)] == accuracy.max() else "one"
        return ArithmeticFinding(question, CONSISTENT, f"Yes: it is {min(shared)}, {rank} of the {len(accuracy)}.")
    origins = "; ".join(
        f"{format_metric_name(metric)} from {' or '.join(run_names)}" for metric, run_names in sources.items()
    )
    is_column_maximum = is_rounding_of(row, row["metric"].map(runs.groupby("metric")["claimed"].max())).all()
    answer = f"No. Its columns come from different runs: {origins}."
    if not _is_feasible(row, BINARY, total, positive_count):
        answer += " No single outcome on this dataset gives all four."
    if is_column_maximum:
        answer += " Each is the highest in its column."
    return ArithmeticFinding(question, AMBIGUOUS if is_column_maximum else INCONSISTENT, answer, tuple(row.index))


def _check_aco_alo_svm(claims: pd.DataFrame) -> Iterator[ArithmeticFinding]:
    row = select_claims(claims, "table-3", model="aco_alo_svm")
    result = judge_claim_row(row, classes=2)
    status = INCONSISTENT if result.verdict == IMPOSSIBLE else AMBIGUOUS
    answer = result.reason
    if result.as_stated:
        status = CONSISTENT
    elif result.matrices:
        answer += f" The paper's eq. 18-20 take one class as positive. {describe_matrix(result.matrices[0])} would fit."
    yield ArithmeticFinding("Can the five scores of Table 3 hold together?", status, answer, tuple(row.index))

    feasible_sizes = [size for size in (300, 750, 1500) if _is_feasible(row, MACRO, size)]
    yield ArithmeticFinding(
        "Can they come from a test set of the stated size: 20% or 50% of 1,500 images, or all of them?",
        CONSISTENT if feasible_sizes else AMBIGUOUS,
        f"Yes, from {feasible_sizes[0]}."
        if feasible_sizes
        else "Not from a single test of 300, 750 or 1,500. They can from a test of another size, or as a mean of runs.",
    )
    stated = select_claims(claims, model="aco_alo_svm", metric="accuracy")
    yield _check_single_accuracy(stated, "The higher may be the LSTM's own accuracy, and the lower the SVM's.")

    gains = select_claims(claims, "text-on-table-3")
    table = select_claims(claims, "table-3").pivot(index="metric", columns="subject", values="claimed")
    leads = table.rsub(table["Proposed method"], axis=0).drop(columns="Proposed method")
    matched = [
        f"{format_metric_name(gain.metric)} of {gain.printed} is the lead over {subject}"
        for gain in gains.itertuples()
        for subject, lead in leads.loc[gain.metric.removesuffix("_gain")].items()
        if abs(lead - gain.claimed) <= gain.slack
    ]
    yield ArithmeticFinding(
        "Do the gains in the text follow from Table 3?",
        CONSISTENT if len(matched) == len(gains) else INCONSISTENT,
        f"{len(matched)} of {len(gains)} do: the {'; the '.join(matched)}. The text cites the second study as [18].",
    )


def _check_single_accuracy(stated: pd.DataFrame, explanation: str) -> ArithmeticFinding:
    question = "Does the paper give one accuracy for its method?"
    if stated["claimed"].nunique() == 1:
        return ArithmeticFinding(question, CONSISTENT, f"Yes: {format_printed(stated.iloc[0])}.")
    listing = "; ".join(
        f"{format_metric_name(claim.metric)} {format_printed(claim)} in {format_location(claim.exhibit)}"
        for _, claim in stated.iterrows()
    )
    return ArithmeticFinding(question, AMBIGUOUS, f"No: {listing}. {explanation}", tuple(stated.index))


def _check_shmdnn(claims: pd.DataFrame) -> Iterator[ArithmeticFinding]:
    method_claims = select_claims(claims, model="shmdnn")
    stated = method_claims[
        method_claims["metric"].str.match("accuracy") & ~method_claims["exhibit"].str.startswith("text")
    ]
    yield _check_single_accuracy(stated, "They could be different classes or subsets. Our copy does not say which.")

    def is_feasible(row: pd.DataFrame) -> bool:  # on CT or X-ray alone, or on both
        return any(
            judge_claim_row(row, (size,) * 3).as_stated or _is_feasible(row, BINARY, 3 * size, size)
            for size in (200, 400)
        )

    table, figures = (
        select_claims(method_claims, "table-8"),
        select_claims(method_claims, *(f"figure-{number}" for number in range(3, 8))),
    )
    value = table.set_index("metric")["claimed"]
    denial = "Neither as averages over the three classes, nor with COVID-19 as positive."
    status, answer = CONSISTENT, "Yes."
    if not is_feasible(table):
        status = INCONSISTENT
        answer = (
            f"{denial} An accuracy of {format_percentage(value['accuracy'])} leaves too few errors for a "
            f"sensitivity of {format_percentage(value['macro_sensitivity'], 0)} and a "
            f"specificity of {format_percentage(value['macro_specificity'])}."
        )
        if any(judge_claim_row(table, (size,) * 3).verdict != IMPOSSIBLE for size in (200, 400)):
            status = AMBIGUOUS
            answer += (
                " Only a mean over tests whose classes are far from equal is not ruled out. The text mentions tests "
                "on 10 to 90 images, and our copy does not say how they were drawn."
            )
    question = "Can the paper's own row in Table 8 come from Table 4's test sets?"
    yield ArithmeticFinding(question, status, answer, tuple(table.index))
    yield ArithmeticFinding(
        "Can the scores of Figures 3 to 7 come from Table 4's test sets?",
        CONSISTENT if is_feasible(figures) else AMBIGUOUS,
        "Yes."
        if is_feasible(figures)
        else f"{denial} The text mentions tests on 10 to 90 images, so they may be means of those.",
        tuple(figures.index),
    )
    error_fraction = 1 - select_claims(method_claims, "table-7")["claimed"].mean()
    error = select_claims(method_claims, metric="error_rate")
    # Over three outputs, a wrong answer costs from 1/6 (two outputs tie) to 2/3, and a right one up to 2/9.
    min_error, max_error = error_fraction / 6, 2 * error_fraction / 3 + 2 * (1 - error_fraction) / 9
    yield ArithmeticFinding(
        "Can the error rate of Figure 8 go with the sensitivities of Table 7?",
        CONSISTENT if min_error <= error["claimed"].iloc[0] <= max_error else AMBIGUOUS,
        "Table 5 defines the error rate as a mean squared error. On equal classes Table 7 implies "
        f"{format_percentage(error_fraction)} of images wrong, which allows one from {format_percentage(min_error)} "
        f"to {format_percentage(max_error)}. Figure 8 gives {format_printed(error.iloc[0])}.",
    )
    accuracies = select_claims(method_claims, "table-6")
    implied = (1 - accuracies["claimed"]).sum() / 2  # each error counts against two classes
    is_close = (
        abs(implied - error_fraction)
        <= accuracies["slack"].sum() / 2 + select_claims(method_claims, "table-7")["slack"].mean()
    )
    yield ArithmeticFinding(
        "Do Tables 6 and 7 describe the same errors?",
        CONSISTENT if is_close else AMBIGUOUS,
        f"By Table 5's formula, Table 6 implies {format_percentage(implied)} of images wrong, "
        f"and Table 7 {format_percentage(error_fraction)}."
        + ("" if is_close else " They may come from different runs or test sets."),
        tuple(accuracies.index),
    )


def _check_qsgoa_dl(claims: pd.DataFrame) -> Iterator[ArithmeticFinding]:
    counts = select_claims(claims, "figure-3")
    (positive_count, negative_count), correct_counts = _get_class_sizes(counts), _count_correct(counts)
    is_whole_dataset = correct_counts.max() < 1.5 * correct_counts.min()
    yield ArithmeticFinding(
        "Are the counts of Figure 3 those of held-out test sets?",
        AMBIGUOUS if is_whole_dataset else CONSISTENT,
        f"A 40% test set is twice as large as a 20% one, and the matrices have {correct_counts['60/40']:,} and "
        f"{correct_counts['80/20']:,} images correct."
        + (
            f" All three fit the same {positive_count:,} + {negative_count:,} images. "
            "So the scores cover the whole dataset, training images included, "
            "or one fixed set that our copy does not describe."
            if is_whole_dataset
            else ""
        ),
        tuple(counts.index),
        whole_dataset=bool(is_whole_dataset),
    )
    test_size = round((positive_count + negative_count) / 5)
    quoted = select_claims(claims, "table-2", model="", metric="accuracy").drop_duplicates("printed")
    fit_count = int(is_rounding_of(quoted, (quoted["claimed"] * test_size).round() / test_size).sum())
    chance = float((2 * quoted["slack"] * test_size).clip(upper=1).prod())
    is_match = fit_count == len(quoted)
    yield ArithmeticFinding(
        f"Can the accuracies that Table 2 quotes come from a fifth of those images, or {test_size:,}?",
        CONSISTENT if is_match else AMBIGUOUS,
        f"{fit_count} of the {len(quoted)} distinct figures can."
        + (
            f" All would by chance {format_percentage(chance)} of the time, so the studies probably share a dataset."
            if is_match
            else " The others may come from another test set."
        ),
    )


_PAPER_CHECKS: dict[str, Callable[[pd.DataFrame], Iterator[ArithmeticFinding]]] = {
    "egso_hdlm": _check_egso_hdlm,
    "edlfm_si": _check_edlfm_si,
    "aco_alo_svm": _check_aco_alo_svm,
    "shmdnn": _check_shmdnn,
    "qsgoa_dl": _check_qsgoa_dl,
}

"""Honest means, mixed averages and other roundings are never impossible, and the bounds for means are sound."""

import itertools

import numpy as np
import pytest

import reported
from second_opinion import audit_scores
from second_opinion.stats.consistency import means
from second_opinion.stats.consistency.figures import PER_CLASS, Figure
from second_opinion.stats.consistency.matrices import F1_OF_MEANS, ONE_VS_REST_ACCURACY, ConfusionMatrices
from second_opinion.stats.consistency.rows import Row


def find_accused_rows(make_row, row_count, *arguments):
    random = np.random.default_rng(0)
    rows = [make_row(random, *arguments) for _ in range(row_count)]
    return [row for row in rows if audit_scores(**row).verdict == "impossible"]


@pytest.mark.parametrize(("row_count", "use_sklearn"), [(80, False), (25, True)])
def test_honest_means_are_never_impossible(row_count, use_sklearn):
    assert not find_accused_rows(reported.make_mean_row, row_count, use_sklearn)


@pytest.mark.parametrize("rule", reported.ROUNDING_RULES)
def test_single_tests_are_never_impossible_under_any_rounding_and_averages(rule):
    assert not find_accused_rows(reported.make_single_test_row, 50, rule)


def score_every_quantity(matrix, drop_absent_classes):
    """Return every score under every average. scikit-learn drops a class that is neither true nor predicted."""
    is_true = matrix.sum(axis=1) > 0
    is_present = is_true | (matrix.sum(axis=0) > 0)
    confusion = ConfusionMatrices(matrix)
    averaged = ConfusionMatrices(matrix[np.ix_(is_present, is_present)]) if drop_absent_classes else confusion
    scores = {(metric, ""): confusion.score(metric, "") for metric in ("accuracy", "mcc", "balanced_accuracy")}
    scores[ONE_VS_REST_ACCURACY, ""] = confusion.score(ONE_VS_REST_ACCURACY, "")
    for metric, average in itertools.product(PER_CLASS, ("binary", "macro", "weighted", "micro")):
        is_sklearn_average = average == "macro" and metric in ("sensitivity", "precision", "f1")
        scores[metric, average] = (averaged if is_sklearn_average else confusion).score(metric, average)
    if drop_absent_classes:
        scores["balanced_accuracy", ""] = np.mean(matrix.diagonal()[is_true] / matrix.sum(axis=1)[is_true])
        scores |= {("f1", average): averaged.score(F1_OF_MEANS, average) for average in ("macro", "weighted")}
    return scores


@pytest.mark.parametrize("drop_absent_classes", [False, True])
@pytest.mark.parametrize("class_count", [2, 3, 5])
def test_no_bound_is_broken_by_a_mean_of_extreme_folds(class_count, drop_absent_classes):
    random = np.random.default_rng(0)
    for _ in range(400):
        folds = random.choice([0, 0, 0, 1, 2, 7, 500], (random.integers(1, 4), class_count, class_count))
        scores = [score_every_quantity(fold, drop_absent_classes) for fold in folds if fold.any()]
        figures = []
        for metric, average in scores[0] if scores else ():
            mean = float(np.mean([fold_scores[metric, average] for fold_scores in scores]))
            figures.append(Figure(metric, "", mean, mean, mean, average))
        assert means.choose_averages(Row(tuple(figures), classes=class_count)) is not None, folds


def test_three_equal_folds_give_an_accuracy_above_both_rates():
    """Their shares of positives are 34%, 71% and 53%."""
    folds = [[[71, 3], [0, 143]], [[154, 0], [3, 60]], [[114, 0], [0, 103]]]
    row = {
        metric: f"{100 * np.mean([reported.score_matrix(fold)[metric] for fold in folds]):.2f}"
        for metric in ("accuracy", "sensitivity", "specificity")
    }
    assert row == {"accuracy": "99.08", "sensitivity": "98.65", "specificity": "98.41"}
    assert audit_scores(**row).verdict == "undetermined"
    assert audit_scores(**row, folds=1).verdict == "impossible"


def test_one_fold_overrides_a_spread():
    row = {"sensitivity": "91.0 ± 2.0", "positives": 50, "negatives": 50, "average": "binary"}
    assert audit_scores(**row).verdict == "undetermined"
    assert audit_scores(**row, folds=1).verdict == "impossible"


def test_a_mean_of_rounded_scores_is_not_impossible():
    """The F-score is 0.4 points above its bound, which scores of each fold that have two places can cause."""
    row = {"precision": "90.00", "sensitivity": "80.20", "f1": "85.20", "average": "binary"}
    assert "rounded first" in audit_scores(**row).reason


@pytest.mark.parametrize(
    ("bracket", "verdict"), [("(50.0–80.0)", "undetermined"), ("(95% CI 50.0–80.0)", "impossible"), ("", "impossible")]
)
def test_medians_are_considered_if_a_score_has_quartiles(bracket, verdict):
    """Folds with precision and sensitivity of (1, 0.6), (0.6, 1) and (0.5, 0.5) have these medians."""
    audit = audit_scores(precision=f"60.0 {bracket}", sensitivity="60.0", f1="75.0", average="binary")
    assert audit.verdict == verdict
    assert "medians" in audit.reason

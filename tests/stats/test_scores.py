"""The verdicts on reported scores, against scikit-learn, mlscorecheck, enumeration and cases worked by hand."""

import itertools
import logging
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold

import reported
from second_opinion import audit_scores
from second_opinion.stats.consistency import folds, two_class

PUBLISHED = {"accuracy": "99.082", "sensitivity": "98.650", "specificity": "98.412", "folds": 1}
# Run 1 of edlfm_si's Table 1, whose dataset has 1,252 + 1,230 images.
WHOLE = {"precision": "0.9872", "sensitivity": "0.9856", "specificity": "0.9870", "accuracy": "0.9863", "f1": "0.9864"}


def get_conflicting_metrics(row):
    return {figure.metric for figure in row.conflict}


@pytest.mark.parametrize(("classes", "average"), [(2, "binary"), (2, "weighted"), (4, "macro"), (3, "micro")])
def test_the_generator_scores_as_scikit_learn_does(classes, average):
    truth, predicted_counts = np.random.default_rng(classes).integers(classes, size=(2, 90))
    options = {"average": average} | ({"pos_label": 0} if average == "binary" else {})
    precision, sensitivity, f1, _ = metrics.precision_recall_fscore_support(truth, predicted_counts, **options)
    expected = {"precision": precision, "sensitivity": sensitivity, "f1": f1}
    expected |= {
        "mcc": metrics.matthews_corrcoef(truth, predicted_counts),
        "accuracy": metrics.accuracy_score(truth, predicted_counts),
    }
    expected |= {"balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted_counts)}
    scores = reported.score_matrix(metrics.confusion_matrix(truth, predicted_counts), average)
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("kind", reported.KINDS)
def test_true_rows_are_never_impossible_and_their_examples_give_them(kind):
    """`python tests/reported.py` does the first half of this on 1,000 rows of each kind."""
    random, verdicts = np.random.default_rng(0), Counter()
    for _ in range(40 if "folds" in kind or "more" in kind else 400):
        row = reported.make_true_row(random, kind)
        (result,) = audit_scores(**row)
        assert result.verdict != "impossible", row
        verdicts[result.verdict] += 1
        if result.verdict == "possible":
            example = result.fit.matrices if result.fit.per_fold else result.fit.matrices[:1]
            if "total" in row:
                assert np.sum(example) == row["total"]
            elif "positives" in row:
                assert np.sum(example, axis=(0, 2)).tolist() == [row["positives"], row["negatives"]]
            elif "class_sizes" in row:
                assert " ".join(map(str, np.sum(example, axis=(0, 2)))) == row["class_sizes"]
            for figure in result.reading.row.figures:
                if figure.metric in reported.METRICS:
                    item = [reported.score_matrix(m, figure.average or "binary")[figure.metric] for m in example]
                    assert figure.low - 1e-9 <= np.mean(item) <= figure.high + 1e-9, row
    assert verdicts["possible"] / verdicts.total() >= (1 if kind in ("class sizes", "total") else 0.25)


@pytest.mark.parametrize(("count", "largest", "total_only", "rate"), [(3000, 120, False, 0.99), (400, 35, True, 0.96)])
def test_altered_single_tests_are_impossible_when_enumeration_rules_them_out(count, largest, total_only, rate):
    random, ruled_out = np.random.default_rng(0), Counter()
    for _ in range(count):
        row, tests, _ = reported.make_altered_row(random, largest, total_only)
        (result,) = audit_scores(**row)
        if len(tests):
            assert result.verdict == "possible"
            assert set(result.matrices) == {((tp, fn), (fp, tn)) for tp, fn, fp, tn in tests.tolist()}
        else:
            ruled_out[result.verdict] += 1
    assert not ruled_out["possible"]
    assert ruled_out["impossible"] >= rate * ruled_out.total() > count / 2


def test_the_search_agrees_with_enumeration_without_sensitivity_or_specificity():
    random, tests, verdicts = np.random.default_rng(0), reported.enumerate_tests(150, 110), Counter()
    scores = reported.score_cells(*tests.T)
    for _ in range(150):
        true = random.choice(np.flatnonzero(scores["mcc"] > 0.2))
        names = random.choice(["accuracy", "precision", "npv", "f1", "mcc", "balanced_accuracy"], 3, replace=False)
        units = {str(name): round(scores[name][true] * 1000) - int(random.integers(3)) for name in names}
        printed = {name: reported.format_units(value, 3, False) for name, value in units.items()}
        (result,) = audit_scores(**printed, positives=150, negatives=110, average="binary", folds=1)
        assert (result.verdict == "possible") == bool(len(reported.filter_matching_tests(tests, units, 3))), printed
        verdicts[result.verdict] += 1
    assert min(verdicts["possible"], verdicts["impossible"]) > 10


def test_what_mlscorecheck_rules_out_on_large_tests_is_never_possible():
    from mlscorecheck.check.binary import check_1_testset_no_kfold

    logging.getLogger("mlscorecheck").setLevel(logging.WARNING)
    names = {"accuracy": "acc", "sensitivity": "sens", "precision": "ppv", "f1": "f1p"}
    random, verdicts = np.random.default_rng(0), Counter()
    for _ in range(200):
        p, n = random.integers(300, 4000, 2).tolist()
        scores = reported.score_matrix(reported.draw_confusion_matrix(random, [p, n], [0.7, 0.7]))
        scores[random.choice(list(names))] -= random.choice([0, 0.0005, 0.002])
        printed = {name: f"{scores[name]:.4f}" for name in names}
        reference_result = {names[name]: float(text) for name, text in printed.items()}
        verdict = audit_scores(**printed, positives=p, negatives=n, folds=1).verdict
        if check_1_testset_no_kfold({"p": p, "n": n}, reference_result, 1e-4)["inconsistency"]:
            verdicts[verdict] += 1
    assert not verdicts["possible"]
    assert verdicts["impossible"] > 80


@pytest.mark.parametrize("sizes", [{}, {"total": 1_000_000}, {"positives": 1252, "negatives": 1230}])
def test_an_accuracy_above_both_rates_is_impossible(sizes):
    assert audit_scores(**PUBLISHED, **sizes).verdict == "impossible"


def test_the_conflict_is_the_smallest():
    (row,) = audit_scores(**PUBLISHED, precision="98.0", npv="98.9", total=1_000_000)
    assert get_conflicting_metrics(row) == {"accuracy", "sensitivity", "specificity"}
    (row,) = audit_scores(accuracy="90.0", sensitivity="91.0", specificity="88.0", positives=50, negatives=50)
    assert get_conflicting_metrics(row) == {"sensitivity"}
    (row,) = audit_scores(precision="0.0916", sensitivity="0.9553", accuracy="0.9738", f1="0.9731", average="binary")
    assert get_conflicting_metrics(row) == {"precision", "f1"}


def test_no_smaller_set_conflicts_by_enumeration():
    random, sizes = np.random.default_rng(0), Counter()
    for _ in range(150):
        row, *_ = reported.make_altered_row(random, 250)
        (result,) = audit_scores(**row)
        if result.verdict == "impossible":
            tests = reported.enumerate_tests(row["positives"], row["negatives"])
            decimals = round(-np.log10(result.conflict[0].high - result.conflict[0].value))
            units = {figure.metric: round(figure.value * 10**decimals) for figure in result.row.figures}
            conflicting = {name: units[name] for name in get_conflicting_metrics(result)}
            assert not len(reported.filter_matching_tests(tests, conflicting, decimals))
            for smaller in itertools.combinations(units.items(), len(result.conflict) - 1):
                assert len(reported.filter_matching_tests(tests, dict(smaller), decimals))
            sizes[len(result.conflict)] += 1
    assert {1, 2, 3} <= set(sizes)


@pytest.mark.parametrize(
    ("sensitivity", "verdict"),
    [("66.7", "possible"), ("66.6", "possible"), ("66.8", "impossible"), ("66.70", "impossible"), ("67", "possible")],
)
def test_the_printed_digits_set_the_tolerance(sensitivity, verdict):
    assert audit_scores(sensitivity=sensitivity, positives=3, negatives=3, average="binary", folds=1).verdict == verdict


@pytest.mark.parametrize(
    ("row", "expected_text"),
    [
        ("accuracy=86.67 sensitivity=95.71 specificity=78.75 positives=80 negatives=70", "other class"),
        ("accuracy=90.18 sensitivity=87.38 specificity=87.38 precision=84.27 f1=85.67", "macro averages over the two"),
        ("accuracy=89.6 sensitivity=89.92 specificity=96.4 precision=90 f1=89.8", "4 classes"),
        ("accuracy=92.0 precision=88.1 sensitivity=85.2 f1=85.1 total=600", "more than two classes"),
        ("accuracy=98.53 sensitivity=99.00 specificity=98.00 positives=645 negatives=645", "trailing zeros"),
        ("sensitivity=0.28 positives=100 negatives=100 tp=29 fn=71 fp=0 tn=100", "one too low"),
        ("sensitivity=81.8 precision=90.0 matrix=45,5;10,40", "row per predicted class"),
        ("accuracy=99.08 sensitivity=98.65 specificity=98.41 folds=5", "mean over folds"),
        ("accuracy=85 tp=45 fn=5 fp=10 tn=40 total=20", "it has 50 positives and 50 negatives, and the test 20"),
        ("accuracy=98.6", "no test size"),
        ("accuracy=99.08 sensitivity=98.65 specificity=98.41", "means over folds or runs"),
        ("f1=0.635 sensitivity=0.841 specificity=0.741 precision=0.289 npv=0.974 folds=1", "F-score is a macro"),
        ("sensitivity=33.4 specificity=66.7 positives=3 negatives=3 folds=1", "rounded upwards"),
        ("sensitivity=45.46 specificity=33.33 positives=110 negatives=3 folds=1", "rounded twice"),
        ("sensitivity=0.67 precision=0.25 f1=0.3641 positives=3 negatives=9 folds=1", "computed from the printed"),
        ("accuracy=85.0 sensitivity=92.0 tp=45 fn=5 fp=10 tn=40", "the matrix sums the folds"),
    ],
)
def test_a_row_that_some_reading_saves_is_undetermined(row, expected_text):
    (result,) = audit_scores(**dict(pair.split("=") for pair in row.split()))
    assert result.verdict == "undetermined"
    assert expected_text in result.reason
    assert "confusion matrix" in result.ask


@pytest.mark.parametrize(
    ("row", "expected_text"),
    [
        ("accuracy=99.9 sensitivity=96 specificity=97.5 class_sizes=200,200,200 folds=1", "to be wrong"),
        ("accuracy=95.0 mcc=80.0 class_sizes=100,100,100 folds=1", "to be wrong"),
        ("accuracy=0.990 sensitivity=0.901 specificity=0.932 folds=1", "always lies between"),
        ("accuracy=91.50 classes=3 total=50 folds=1", "out of 50"),
        ("accuracy=95.1 sensitivity=85.2 classes=4 average=weighted", "to be wrong"),
        ("macro_precision=80.1 macro_sensitivity=70.2 macro_f1=79.9 classes=5", "at most 74.92%"),
        ("precision=90.2 sensitivity=80.1 f1=86.5 average=binary folds=10", "at most 84.95%"),
        ("accuracy=75.0 precision=80.0 sensitivity=70.0 f1=90.0", "No mean over folds or runs"),
        ("accuracy=70.0 sensitivity=95.0 specificity=90.0 average=binary folds=4", "nor does a mean"),
        ("accuracy=85.0 sensitivity=90.0 specificity=80.0 balanced_accuracy=96.0 classes=2", "not medians"),
        ("accuracy=97.4 precision=9.2 positives=1252 negatives=1230", "half or over twice the average size"),
        ("accuracy=85.0 sensitivity=92.0 tp=45 fn=5 fp=10 tn=40 folds=1", "It gives sensitivity 90.00%"),
        ("accuracy=95.0 sensitivity=90.0 tp=45 fn=5 fp=10 tn=40", "It gives accuracy 85.00%"),
        ("accuracy=80.0 macro_sensitivity=71.0 matrix=8,1,1;0,9,1;2,1,7 folds=1", "It gives macro sensitivity 80.00%"),
    ],
)
def test_each_kind_of_row_can_be_impossible(row, expected_text):
    result = audit_scores(**dict(pair.split("=") for pair in row.split()))
    assert result.verdict == "impossible"
    assert expected_text in result.reason


def test_folds_are_stratified_as_by_scikit_learn():
    labels = np.repeat([0, 1, 2], [23, 41, 18])
    reference_result = [np.bincount(labels[test]).tolist() for _, test in StratifiedKFold(5).split(labels, labels)]
    assert folds.compute_stratified_sizes((23, 41, 18), 5).tolist() == reference_result


@pytest.mark.parametrize(("sensitivity", "verdict"), [("0.7500", "possible"), ("0.7777", "undetermined")])
def test_mlscorecheck_settles_means_that_no_single_matrix_gives(monkeypatch, sensitivity, verdict):
    """With 2 of 4 and 3 of 3 positives right, the mean is 3/4, and no seventh."""
    monkeypatch.setattr(folds, "find_example", lambda *arguments: ())
    (result,) = audit_scores(sensitivity=sensitivity, specificity="0.9000", positives=7, negatives=20, folds=2)
    assert result.verdict == verdict
    if verdict == "possible":
        assert [matrix[0] for matrix in result.matrices] == [(2, 2), (3, 0)]
    else:
        assert "not the means of 2 stratified folds" in result.reason


def test_a_search_that_reaches_its_limit_accuses_nobody(monkeypatch):
    row = {"precision": "0.987213", "accuracy": "0.986311", "mcc": "0.97271", "npv": "0.985511", "total": 10**6}
    row |= {"average": "binary", "folds": 1}
    assert audit_scores(**row).verdict == "impossible"
    monkeypatch.setattr(two_class, "_MAX_BOX_COUNT", 0)
    assert audit_scores(**row).verdict == "undetermined"


def test_the_sizes_that_fit_lead_to_the_whole_dataset():
    assert audit_scores(**WHOLE, positives=1252, negatives=1230)[0].matrices == (((1234, 18), (16, 1214)),)
    (row,) = audit_scores(**WHOLE, positives=250, negatives=246, folds=1)
    assert row.verdict == "impossible"
    assert any(abs(sum(sizes) - 2482) < 10 for sizes in row.fitting_sizes)
    for positives, negatives in row.fitting_sizes:
        assert audit_scores(**WHOLE, positives=positives, negatives=negatives).verdict == "possible"


def test_with_no_size_the_example_is_the_smallest_test():
    printed = {"accuracy": "81.8", "sensitivity": "85.7", "specificity": "75.0"}
    assert audit_scores(**printed)[0].matrices[0] == ((6, 1), (1, 3))


def test_intervals_and_predictive_values():
    (row,) = audit_scores(
        accuracy="93.0", sensitivity="90", specificity="95", positives=40, negatives=60, prevalence="2%"
    )
    for interval, counts in zip(row.intervals, [(93, 100), (36, 40), (57, 60)], strict=True):
        assert (interval.low, interval.high) == pytest.approx(stats.binomtest(*counts).proportion_ci(method="wilson"))
    assert row.predictive_values == pytest.approx((180 / (180 + 490), 9310 / (9310 + 20)))  # in 10,000 people


@pytest.mark.parametrize(
    ("total", "errors", "chance"),
    [(200, (5, 8), True), (200, (10, 18), None), (200, (2, 30), False), (100_000, (5000, 5150), None)],
)
def test_a_lead_is_bounded_by_mcnemars_test_over_every_overlap(tmp_path, total, errors, chance):
    small_result, large_result = errors
    (path := tmp_path / "scores.csv").write_text(
        f"name,accuracy\nB,{1 - large_result / total:.4f}\nA,{1 - small_result / total:.4f}\n"
    )
    (lead,) = audit_scores(path, total=total).leads
    shared = np.arange(small_result + 1)
    p_values = np.minimum(1, 2 * stats.binom.cdf(small_result - shared, small_result + large_result - 2 * shared, 0.5))
    assert (lead.ahead, lead.behind, lead.samples, lead.could_be_chance) == (
        "A",
        "B",
        large_result - small_result,
        chance,
    )
    assert (lead.least_p, lead.most_p) == pytest.approx((p_values.min(), p_values.max()), rel=1e-3)

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.stats import binomtest
from sklearn import metrics as sklearn_metrics

from second_opinion.audit.external_validation import estimate_predictive_values
from second_opinion.stats import scores
from second_opinion.stats.metrics import (
    estimate_difference,
    estimate_mean,
    estimate_mean_squared_error,
    estimate_scores,
)
from second_opinion.stats.scores import compute_scores_from_counts


def predictions(is_right, groups=""):
    truth = np.arange(len(is_right)) % 2 == 0
    predicted_counts = truth == np.asarray(is_right, bool)
    names = np.array(["non-COVID", "COVID-19"])
    rows = {"sample": np.arange(len(is_right)).astype(str), "group": groups, "label": names[truth * 1]}
    return pd.DataFrame(
        rows
        | {
            "predicted": names[predicted_counts * 1],
            "score_COVID-19": predicted_counts * 1.0,
            "score_non-COVID": 1.0 - predicted_counts,
        }
    )


def make_table(labels, predicted, classes="ab", groups="", class_scores=None):
    rows = pd.DataFrame({"sample": np.arange(len(labels)).astype(str), "group": groups, "label": list(labels)})
    rows = rows.assign(predicted=list(predicted))
    for index, name in enumerate(classes):
        rows[f"score_{name}"] = 1.0 * (rows["predicted"] == name) if class_scores is None else class_scores[:, index]
    return rows


def draw_table(rng, row_count, classes, patient_count=0):
    """Draw predictions with tied scores. A patient has samples of several classes."""
    truth, names = rng.integers(len(classes), size=row_count), np.array(list(classes))
    class_scores = (rng.random((row_count, len(classes))) + rng.random() * np.eye(len(classes))[truth]).round(1) / 2
    groups = rng.integers(patient_count, size=row_count).astype(str) if patient_count else ""
    return make_table(names[truth], names[class_scores.argmax(axis=1)], classes, groups, class_scores)


def get_limits(estimate):
    return estimate.low, estimate.high


def compute_wilson(count, total):
    return tuple(binomtest(count, total).proportion_ci(method="wilson"))


def test_proportions_of_independent_samples_get_wilsons_interval():
    rows = make_table("a" * 600 + "b" * 400, "a" * 420 + "b" * 180 + "a" * 140 + "b" * 260)
    results = estimate_scores(rows, positive="a")
    counts = {"accuracy": (680, 1000), "sensitivity": (420, 600), "specificity": (260, 400), "precision": (420, 560)}
    for name, (count, total) in counts.items():
        assert get_limits(results[name]) == pytest.approx(compute_wilson(count, total))
    assert get_limits(results["f1"]) == pytest.approx([2 * j / (1 + j) for j in compute_wilson(420, 740)])


def test_a_perfect_score_still_has_an_interval():
    assert get_limits(estimate_scores(predictions(np.ones(100)))["sensitivity"]) == pytest.approx(
        compute_wilson(50, 50)
    )


def test_with_one_error_in_ten_the_limits_are_the_exact_one_sided_ones():
    accuracy = estimate_scores(predictions(np.arange(10) > 0))["accuracy"]
    assert get_limits(accuracy) == pytest.approx(
        (binomtest(9, 10, alternative="greater").proportion_ci(0.965).low, 0.965**0.1)
    )


@pytest.mark.parametrize("total", [5, 10, 30])
def test_exact_coverage_of_a_proportion_is_never_under_93_percent(total):
    counts, proportions = np.arange(total + 1), np.linspace(0.001, 0.999, 999)[:, None]
    low, high = np.transpose([get_limits(estimate_scores(predictions(counts[1:] <= k))["accuracy"]) for k in counts])
    coverage = (stats.binom.pmf(counts, total, proportions) * ((low <= proportions) & (proportions <= high))).sum(1)
    assert coverage.min() >= 0.93
    assert coverage.mean() < 0.99


def test_balanced_accuracy_allows_for_ten_positives():
    balanced = estimate_scores(make_table("a" * 10 + "b" * 90, "a" * 15 + "b" * 85))["macro_sensitivity"]
    margins = 1 - 0.035**0.1, 85 / 90 - compute_wilson(85, 90)[0]
    assert balanced.low == pytest.approx((1 + 85 / 90) / 2 - np.hypot(*margins) / 2)


def test_an_unpaired_difference_is_newcombes():
    first = predictions(np.arange(700) < 560)
    second = predictions(np.arange(800) < 480).assign(sample=lambda rows: "other-" + rows["sample"])
    (first_low, first_high), (second_low, second_high) = compute_wilson(560, 700), compute_wilson(480, 800)
    expected = 0.2 - np.hypot(0.8 - first_low, second_high - 0.6), 0.2 + np.hypot(first_high - 0.8, 0.6 - second_low)
    assert get_limits(estimate_difference(first, second)) == pytest.approx(expected)


@pytest.mark.parametrize("correct_count", [500, 700, 1000])
def test_identical_predictions_leave_open_the_limit_for_no_disagreements(correct_count):
    rows, limit = predictions(np.arange(1000) < correct_count), compute_wilson(0, 1000)[1]
    assert get_limits(estimate_difference(rows, rows)) == pytest.approx((-limit, limit))


def test_patients_without_errors_count_as_one_sample_each():
    rows = predictions(np.ones(200), groups=np.repeat(np.arange(10), 20).astype(str))
    assert get_limits(estimate_scores(rows)["accuracy"]) == pytest.approx((0.035**0.1, 1))


@pytest.mark.parametrize(("classes", "patient_count"), [("ab", 0), ("abc", 400)])
def test_in_a_large_test_set_every_interval_agrees_with_a_bootstrap_of_patients(classes, patient_count):
    rng = np.random.default_rng(0)
    rows = draw_table(rng, 1200, classes, patient_count)
    units = pd.factorize(rows["group" if patient_count else "sample"])[0]
    truth, predicted = (rows[column].map(classes.index).to_numpy() for column in ("label", "predicted"))
    resamples = []
    for _ in range(600):
        weights = np.bincount(rng.integers(units.max() + 1, size=units.max() + 1), minlength=units.max() + 1)[units]
        confusion = np.bincount(truth * len(classes) + predicted, weights).reshape(len(classes), -1)
        auc = sklearn_metrics.roc_auc_score(truth == 0, rows["score_a"], sample_weight=weights)
        resamples.append(compute_scores_from_counts(confusion, list(classes)) | {"auc[a]": auc})
    results = estimate_scores(rows)
    for name, deviation in pd.DataFrame(resamples).astype(float).std().items():
        assert results[name].high - results[name].low == pytest.approx(3.92 * deviation, rel=0.12), name


@pytest.mark.parametrize("classes", ["ab", "abcd"])
def test_point_estimates_are_scikit_learns(classes):
    rows = draw_table(np.random.default_rng(1), 300, classes, 40)
    truth, predicted = rows["label"], rows["predicted"]
    precision, sensitivity, f1, _ = sklearn_metrics.precision_recall_fscore_support(truth, predicted)
    auc = [sklearn_metrics.roc_auc_score(truth == name, rows[f"score_{name}"]) for name in classes]
    expected = {"accuracy": (truth == predicted).mean(), "mcc": sklearn_metrics.matthews_corrcoef(truth, predicted)}
    for family, values in {"precision": precision, "sensitivity": sensitivity, "f1": f1, "auc": auc}.items():
        expected |= dict(
            zip(scores.list_score_names(family, list(classes), None), [*values, np.mean(values)], strict=True)
        )
    results = estimate_scores(rows)
    assert {name: results[name].value for name in expected} == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_on_tiny_test_sets_an_interval_contains_its_estimate_or_both_are_undefined():
    rng, undefined_count = np.random.default_rng(0), 0
    for _ in range(200):
        classes, row_count = "abc"[: rng.integers(2, 4)], rng.integers(1, 9)
        rows, other = (draw_table(rng, row_count, classes, rng.integers(4)) for _ in range(2))
        results = estimate_scores(rows)
        confusion = sklearn_metrics.confusion_matrix(rows["label"], rows["predicted"], labels=list(classes))
        expected = {name: float(value) for name, value in compute_scores_from_counts(confusion, list(classes)).items()}
        assert {name: results[name].value for name in expected} == pytest.approx(expected, nan_ok=True)
        gaps = [estimate_difference(rows, other, name) for name in rng.choice(list(results), 3)]
        for estimate in (
            *results.values(),
            *gaps,
            *estimate_predictive_values(rows, 0.1, "a"),
            estimate_mean_squared_error(rows),
        ):
            if np.isnan(estimate.value):
                undefined_count += 1
                assert np.isnan(get_limits(estimate)).all()
            else:
                assert estimate.low <= estimate.value <= estimate.high
                assert estimate.low < estimate.high
    assert undefined_count


def test_predictive_values_follow_bayes_rule_and_the_likelihood_ratios_interval():
    rows = make_table("a" * 1000 + "b" * 1000, "a" * 800 + "b" * 200 + "a" * 300 + "b" * 700)
    ppv, npv = estimate_predictive_values(rows, 0.1, "a")
    assert (ppv.value, npv.value) == pytest.approx((0.08 / (0.08 + 0.27), 0.63 / (0.63 + 0.02)))
    odds = np.array(stats.contingency.relative_risk(800, 1000, 300, 1000).confidence_interval()) / 9
    assert get_limits(ppv) == pytest.approx(odds / (1 + odds), abs=1e-3)


def test_an_unbounded_mean_gets_students_interval_over_patients():
    values = pd.Series(np.random.default_rng(0).normal(5, 2, 24))
    rows = predictions(np.ones(24), groups=np.repeat(np.arange(8), 3).astype(str))
    values += np.repeat(np.arange(8), 3)
    expected = stats.ttest_1samp(values.groupby(rows["group"]).mean(), 0).confidence_interval()
    assert get_limits(estimate_mean(values, rows)) == pytest.approx(tuple(expected))


def test_a_mean_of_zeros_and_ones_is_a_proportion():
    is_correct = np.arange(500) < 300
    mean = estimate_mean(pd.Series(is_correct), predictions(is_correct))
    assert get_limits(mean) == pytest.approx(compute_wilson(300, 500))


def test_intervals_cover_the_truth_only_when_patients_are_the_units():
    patients, covered = np.repeat(np.arange(50), 8), []
    for seed in range(60):
        is_right = (np.random.default_rng(seed).random(50) < 0.7)[patients]
        actual = [estimate_scores(predictions(is_right, groups))["accuracy"] for groups in (patients.astype(str), "")]
        covered.append([item.low <= 0.7 <= item.high for item in actual])
    by_patient, by_sample = np.mean(covered, axis=0)
    assert by_patient > 0.88 > 0.7 > by_sample


@pytest.mark.parametrize("has_groups", [False, True])
def test_a_large_test_set_keeps_the_interval(has_groups):
    is_correct = np.random.default_rng(0).random(60_000) < 0.7
    rows = predictions(is_correct, (np.arange(60_000) // 3).astype(str) if has_groups else "")
    accuracy = estimate_scores(pd.concat([rows] * 2), auc=False)["accuracy"]
    assert get_limits(accuracy) == pytest.approx(compute_wilson(is_correct.sum(), 60_000), abs=1e-4)


@pytest.mark.parametrize("patient_count", [0, 30])
def test_repeating_a_run_or_reordering_rows_changes_no_interval(patient_count):
    once = draw_table(np.random.default_rng(0), 200, "abc", patient_count)
    repeated = estimate_scores(pd.concat([once] * 10).sample(frac=1, random_state=0))
    for name, estimate in estimate_scores(once).items():
        assert get_limits(repeated[name]) == pytest.approx(get_limits(estimate)), name


def test_runs_that_disagree_on_the_same_samples_do_not_narrow_the_interval():
    runs = [predictions(np.roll(np.arange(200) < 120, 20 * shift)) for shift in range(10)]
    once, pooled = estimate_scores(runs[0]), estimate_scores(pd.concat(runs))
    for name in ("accuracy", "macro_sensitivity", "f1", "mcc", "auc"):
        assert pooled[name].high - pooled[name].low > 0.95 * (once[name].high - once[name].low), name


def test_pairing_detects_a_lead_that_separate_intervals_hide():
    better, worse = (predictions(np.arange(400) < n) for n in (310, 300))
    assert estimate_scores(better)["accuracy"].low < estimate_scores(worse)["accuracy"].value
    gap = estimate_difference(better, worse.sample(frac=1, random_state=0))
    assert 0 < gap.low < gap.value == pytest.approx(0.025)


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("cancer", "normal"),
        (1, 0),
        (True, False),
        ("pneumonia", "healthy"),
        ("Detected", "Not detected"),
        ("abnormal", "normal"),
    ],
)
def test_the_positive_class_is_the_one_named_like_a_disease(positive, negative):
    label, predicted = [positive] * 4 + [negative] * 4, [positive] + [negative] * 7
    rows = pd.DataFrame({"sample": list("abcdefgh"), "group": "", "label": label, "predicted": predicted})
    rows = rows.assign(**{f"score_{name}": 1.0 * (rows["predicted"] == name) for name in sorted([positive, negative])})
    assert (estimate_scores(rows)["sensitivity"].value, estimate_scores(rows)["specificity"].value) == (0.25, 1)
    assert estimate_scores(rows, positive=negative)["sensitivity"].value == 1
    assert estimate_mean_squared_error(rows).value == 3 / 8


def test_no_class_is_taken_for_positive_if_the_names_do_not_say():
    rows = pd.DataFrame({"sample": list("ab"), "group": "", "label": ["cat", "dog"], "predicted": "cat"})
    scores = estimate_scores(rows.assign(score_cat=1.0, score_dog=0.0))
    assert "sensitivity" not in scores
    assert (scores["sensitivity[cat]"].value, scores["sensitivity[dog]"].value) == (1, 0)

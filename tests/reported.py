"""Generated results, printed as journals print them. The scores are worked out here, apart from the library.

`python tests/reported.py [ROWS]` judges that many rows (1,000 by default) of each kind, true and altered.
"""

import itertools
import math
import sys
import time
import warnings
from collections import Counter, defaultdict

import numpy as np

from second_opinion import audit_scores

METRICS = ("accuracy", "sensitivity", "specificity", "precision", "npv", "f1", "mcc", "balanced_accuracy")
KINDS = (
    *("class sizes", "total", "no sizes", "two-class average", "more classes"),
    *("stratified folds", "random folds", "folds of more classes", "matrix", "large"),
)
ROUNDING_RULES = ("nearest", "truncated", "upwards", "twice", "derived")
STEP_RANGES = {1: "01 unit", 2: "02 units", 10: "03 to 10 units", 30: "11 to 30 units"}


def divide(numerator, denominator):
    return np.divide(
        numerator,
        denominator,
        out=np.zeros(np.broadcast(numerator, denominator).shape),
        where=np.asarray(denominator) != 0,
    )


def score_cells(tp, fn, fp, tn):
    """The textbook formulas."""
    tp, fn, fp, tn = (np.asarray(cell, float) for cell in (tp, fn, fp, tn))
    return {
        "accuracy": divide(tp + tn, tp + fn + fp + tn),
        "sensitivity": divide(tp, tp + fn),
        "specificity": divide(tn, tn + fp),
        "precision": divide(tp, tp + fp),
        "npv": divide(tn, tn + fn),
        "f1": divide(2 * tp, 2 * tp + fp + fn),
        "mcc": divide(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
        "balanced_accuracy": (divide(tp, tp + fn) + divide(tn, tn + fp)) / 2,
    }


def score_matrix(matrix, average="binary"):
    matrix = np.asarray(matrix, float)
    tp, actual, predicted_counts, total = matrix.diagonal(), matrix.sum(1), matrix.sum(0), matrix.sum()
    cells = tp, actual - tp, predicted_counts - tp, total - actual - predicted_counts + tp
    item = score_cells(*cells)
    if average == "micro":
        scores = score_cells(*(cell.sum() for cell in cells))
    else:
        weights = {"binary": np.arange(len(tp)) == 0, "macro": np.ones(len(tp)), "weighted": actual}[average]
        scores = {metric: values @ weights / weights.sum() for metric, values in item.items()}
    spread = math.sqrt((total**2 - predicted_counts @ predicted_counts) * (total**2 - actual @ actual))
    scores["mcc"] = divide(tp.sum() * total - actual @ predicted_counts, spread)
    scores |= {"accuracy": tp.sum() / total, "balanced_accuracy": item["sensitivity"].mean()}
    return {metric: float(value) for metric, value in scores.items()}


def round_to_units(value, decimals, truncate):
    """A score in units of its last digit."""
    return int(value * 10**decimals + 1e-9) if truncate else math.floor(value * 10**decimals + 0.5)


def format_units(units, decimals, percent):
    return f"{units / 10 ** (decimals - 2):.{decimals - 2}f}" if percent else f"{units / 10**decimals:.{decimals}f}"


def draw_confusion_matrix(random, sizes, skill):
    rows = []
    for true, size in enumerate(sizes):
        chances = random.dirichlet(np.ones(len(sizes))) * (1 - skill[true])
        chances[true] += skill[true]
        rows.append(random.multinomial(size, chances / chances.sum()))
    return np.array(rows)


def make_true_row(random, kind):
    """The arguments of `audit_scores` for a test that did take place."""
    multiclass_rows = "more classes" in kind or (kind == "matrix" and random.random() < 0.4)
    classes = int(random.integers(3, 6)) if multiclass_rows else 2
    sizes = (10 ** random.uniform(*((4, 6) if kind == "large" else (1.2, 3.3)), classes)).astype(int)
    skill = 1 - 10 ** random.uniform(-2.3, 0, classes)
    average = "binary"
    if multiclass_rows or kind == "two-class average":
        average = str(random.choice(["macro", "weighted", "micro"]))
    stated_fields = {"class sizes": 0, "total": 1, "no sizes": 2}.get(kind, random.choice(3, p=[0.6, 0.2, 0.2]))
    row = [{"class_sizes": " ".join(map(str, sizes))}, {"total": int(sizes.sum())}, {}][stated_fields]
    if stated_fields == 0 and classes == 2:
        row = {"positives": int(sizes[0]), "negatives": int(sizes[1])}
    if multiclass_rows:
        row["classes"] = classes
    if average != "binary" and random.random() < 0.6:
        row["average"] = average

    parts, marks = [sizes], ["", "", "*", " †", "ᵃ"]
    if "folds" in kind:
        count = int(random.choice([3, 5, 10]))
        labels = np.repeat(np.arange(classes), sizes)
        if kind == "random folds":
            random.shuffle(labels)
        parts = [np.bincount(labels[fold::count], minlength=classes) for fold in range(count)]
        if random.random() < 0.8:
            row["folds"] = count
        else:
            marks = [" ± 0.4"]
    matrices = [draw_confusion_matrix(random, numerator, skill) for numerator in parts]
    if kind == "matrix":
        row["matrix"] = "; ".join(" ".join(map(str, line)) for line in matrices[0])
    item = [score_matrix(matrix, average) for matrix in matrices]
    decimals, percent, truncate = int(random.integers(2, 6)), random.random() < 0.6, random.random() < 0.3
    for metric in random.choice(METRICS, random.integers(2, 7), replace=False):
        units = round_to_units(np.mean([scores[metric] for scores in item]), decimals, truncate)
        sign = "%" if percent and (abs(units) <= 10 ** (decimals - 2) or random.random() < 0.3) else ""
        row[str(metric)] = format_units(units, decimals, percent) + sign + str(random.choice(marks))
    return row


def enumerate_tests(positives, negatives):
    """Every confusion matrix of those class sizes, as rows of (tp, fn, fp, tn)."""
    tp, tn = np.mgrid[: positives + 1, : negatives + 1].reshape(2, -1)
    return np.array([tp, positives - tp, negatives - tn, tn]).T


def filter_matching_tests(tests, units, decimals):
    """The tests whose scores round or truncate to the figures."""
    for metric, printed in units.items():
        scaled = score_cells(*tests.T)[metric] * 10**decimals
        tests = tests[(np.abs(scaled - printed) <= 0.5 + 1e-9) | (np.trunc(scaled + 1e-9) == printed)]
    return tests


def make_altered_row(random, largest=120, total_only=False):
    """A single two-class test with one figure changed by 1 to 30 units, the tests that still give it, and the step."""
    sizes = random.integers(15, largest, 2)
    scores = score_matrix(draw_confusion_matrix(random, sizes, random.uniform(0.4, 0.95, 2)))
    decimals, percent = int(random.integers(3, 5)), random.random() < 0.5
    metrics = [*METRICS[:3], *random.choice(METRICS[3:], random.integers(0, 4), replace=False)]
    units = {str(metric): round_to_units(scores[metric], decimals, False) for metric in metrics}
    changed = str(random.choice(metrics))
    step = int(random.integers(1, 31) * random.choice([-1, 1]))
    units[changed] += step if units[changed] + step <= 10**decimals else -step
    row = {metric: format_units(value, decimals, percent) + "%" * percent for metric, value in units.items()} | {
        "folds": 1
    }
    total = int(sizes.sum())
    if total_only:
        tests = np.concatenate([enumerate_tests(positives, total - positives) for positives in range(1, total)])
        return row | {"total": total}, filter_matching_tests(tests, units, decimals), abs(step)
    row |= {"positives": int(sizes[0]), "negatives": int(sizes[1])}
    return row, filter_matching_tests(enumerate_tests(*sizes), units, decimals), abs(step)


def round_score(value, decimals, rule):
    """Round to `decimals` places by one of `ROUNDING_RULES`."""
    if rule == "twice":
        value = round_score(value, decimals + 1, "nearest")
    scaled = value * 10**decimals
    units = {"upwards": math.ceil(scaled), "truncated": int(scaled)}.get(rule, math.floor(scaled + 0.5 + 1e-9))
    return units / 10**decimals


def format_row(random, scores, rule):
    """Print `scores` by `rule`. The rule "derived" computes the F-score and balanced accuracy from rounded scores."""
    decimals = int(random.integers(2, 5))
    rounded = {metric: round_score(value, decimals, rule) for metric, value in scores.items()}
    if rule == "derived" and {"precision", "sensitivity", "f1"} <= rounded.keys():
        precision, sensitivity = rounded["precision"], rounded["sensitivity"]
        rounded["f1"] = float(divide(2 * precision * sensitivity, precision + sensitivity))
    if rule == "derived" and {"sensitivity", "specificity", "balanced_accuracy"} <= rounded.keys():
        rounded["balanced_accuracy"] = (rounded["sensitivity"] + rounded["specificity"]) / 2
    return {metric: f"{min(value, 1):.{decimals}f}" for metric, value in rounded.items()}


def choose_averages(random, class_count):
    """Choose 3 to 8 metrics, each with its average. A third of the rows mix them."""
    is_mixed = random.random() < 1 / 3
    options = ["macro", "weighted"] + ["binary"] * 5 * (class_count == 2)
    if class_count > 2 or not is_mixed:
        options.append("micro")
    metrics = random.choice(METRICS, random.integers(3, 9), replace=False)
    averages = random.choice(options, len(metrics) if is_mixed else 1)
    return dict(zip(metrics.tolist(), np.resize(averages, len(metrics)).tolist(), strict=True))


def describe_sizes(random, *candidates):
    """State the class sizes or the total of one of `candidates`, or no size."""
    sizes = candidates[random.integers(len(candidates))]
    row = {"classes": len(sizes)} if len(sizes) > 2 else {}
    choice = random.integers(3)
    if choice == 0 and min(sizes) > 0:
        row["class_sizes"] = " ".join(map(str, sizes))
    elif choice == 1 and sum(sizes) >= len(sizes):
        row["total"] = int(sum(sizes))
    return row


def make_single_test_row(random, rule):
    """A true single test with `folds=1`, any mixture of averages, and scores rounded by `rule`."""
    class_count = int(random.choice([2, 2, 2, 3, 4]))
    sizes = (10 ** random.uniform(1, 3, class_count)).astype(int)
    matrix = draw_confusion_matrix(random, sizes, 1 - 10 ** random.uniform(-2, 0, class_count))
    averages = choose_averages(random, class_count)
    scores = {metric: score_matrix(matrix, average)[metric] for metric, average in averages.items()}
    row = format_row(random, scores, rule) | describe_sizes(random, sizes) | {"folds": 1}
    if random.random() < 0.15 and not {"class_sizes", "total"} & row.keys():
        row["matrix"] = "; ".join(" ".join(map(str, counts)) for counts in matrix)
    return row


def choose_splits(random, labels, groups):
    """Split by one of scikit-learn's splitters. Leave-few-out designs keep their first 40 splits."""
    from sklearn import model_selection

    fold_count, seed = int(random.integers(3, 11)), int(random.integers(2**31))
    splitters = [
        model_selection.KFold(fold_count, shuffle=True, random_state=seed),
        model_selection.StratifiedKFold(fold_count, shuffle=True, random_state=seed),
        model_selection.RepeatedKFold(n_splits=fold_count, n_repeats=3, random_state=seed),
        model_selection.GroupKFold(fold_count),
        model_selection.LeaveOneGroupOut(),
        model_selection.ShuffleSplit(fold_count, test_size=0.2, random_state=seed),
        model_selection.KFold(len(labels) // int(random.integers(1, 5)), shuffle=True, random_state=seed),
    ]
    splits = splitters[random.integers(len(splitters))].split(labels, labels, groups)
    return list(itertools.islice(splits, 40))


def score_fold(truth, predicted, class_count, averages, use_sklearn):
    """Score one fold. scikit-learn leaves out of an average any class that the fold neither has nor predicts."""
    matrix = np.bincount(truth * class_count + predicted, minlength=class_count**2).reshape(class_count, -1)
    by_average = {average: score_matrix(matrix, average) for average in set(averages.values())}
    scores = {metric: by_average[average][metric] for metric, average in averages.items()}
    if use_sklearn:
        from sklearn import metrics

        functions = {"sensitivity": metrics.recall_score, "precision": metrics.precision_score, "f1": metrics.f1_score}
        for metric in functions.keys() & averages.keys():
            scores[metric] = functions[metric](truth, predicted, average=averages[metric], pos_label=0, zero_division=0)
        if "balanced_accuracy" in averages:
            scores["balanced_accuracy"] = metrics.balanced_accuracy_score(truth, predicted)
    return scores


def make_mean_row(random, use_sklearn=False, summarize=np.mean):
    """An honest mean over folds, printed without a spread or a fold count.

    With `use_sklearn`, a classifier is fitted on each training split and scikit-learn scores it.
    """
    from sklearn.naive_bayes import GaussianNB

    class_count = int(random.choice([2, 2, 2, 3, 5]))
    group_count, group_size = int(random.integers(12, 60)), int(10 ** random.uniform(0.3, 1.5))
    groups = np.repeat(np.arange(group_count), random.integers(1, 2 * group_size, group_count))
    shares = random.dirichlet(np.full(class_count, 2.0))
    labels = random.choice(class_count, len(groups), p=shares)
    if random.random() < 0.4:  # each patient has one class
        labels = random.choice(class_count, group_count, p=shares)[groups]
    sizes = np.bincount(labels, minlength=class_count)
    if sizes.min() < 2 or sizes.max() < 10:
        return make_mean_row(random, use_sklearn, summarize)
    noise = random.normal(size=(len(labels), class_count)) + random.normal(size=(group_count, class_count))[groups]
    features = np.eye(class_count)[labels] * random.uniform(0.5, 7) + noise
    averages, rule = choose_averages(random, class_count), str(random.choice(ROUNDING_RULES))
    fold_scores = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about folds that lack a class
        splits = choose_splits(random, labels, groups)
        for train, test in splits:
            if use_sklearn:
                predicted = GaussianNB().fit(features[train], labels[train]).predict(features[test])
            else:
                predicted = (features[test] + np.log(shares)).argmax(axis=1)
            fold_scores.append(score_fold(labels[test], predicted, class_count, averages, use_sklearn))
    scores = {metric: float(summarize([fold[metric] for fold in fold_scores])) for metric in averages}
    first_fold_sizes = np.bincount(labels[splits[0][1]], minlength=class_count)
    row = format_row(random, scores, rule) | describe_sizes(random, sizes, first_fold_sizes)
    if random.random() < 0.3:
        row.pop("classes", None)
    return row


def make_median_row(random, with_quartiles):
    """Honest medians over folds. The quartiles' values are not checked, so any range marks them."""
    row = make_mean_row(random, summarize=np.median)
    return {key: f"{cell} (0.0–1.0)" if with_quartiles and key in METRICS else cell for key, cell in row.items()}


def report_true_rows(title, rows):
    rows, verdicts = list(rows), Counter()
    started = time.process_time()
    for row in rows:
        result = audit_scores(**row)
        verdicts[result.verdict] += 1
        if result.verdict == "impossible":
            print(" ", row)
    print(f"{title}: {dict(verdicts)}, in {time.process_time() - started:.1f} s of CPU", flush=True)


def report_altered_rows(title, rows):
    verdicts = defaultdict(Counter)
    for row, tests, step in rows:
        verdict = audit_scores(**row).verdict
        step_range = next(name for limit, name in STEP_RANGES.items() if step <= limit)
        for subset in ("all", f"changed by {step_range}", *(() if len(tests) else ("ruled out by enumeration",))):
            verdicts[subset][verdict] += 1
    for subset, counts in sorted(verdicts.items()):
        print(f"{title}, {subset}: {counts['impossible'] / counts.total():.1%} caught, {dict(counts)}", flush=True)


def main(count):
    def repeat(make_row, *arguments, row_count=count):
        random = np.random.default_rng(1)
        return [make_row(random, *arguments) for _ in range(row_count)]

    report_true_rows("means, simulated", repeat(make_mean_row))
    report_true_rows("means, by scikit-learn", repeat(make_mean_row, True, row_count=count // 4))
    report_true_rows("medians with quartiles", repeat(make_median_row, True))
    report_true_rows("medians alone", repeat(make_median_row, False))
    for rule in ROUNDING_RULES:
        report_true_rows(f"single tests, {rule}", repeat(make_single_test_row, rule))
    for kind in KINDS:
        report_true_rows(f"as stated, {kind}", repeat(make_true_row, kind))
    report_altered_rows("altered, class sizes", repeat(make_altered_row, row_count=30 * count))
    report_altered_rows("altered, total", repeat(make_altered_row, 35, True))
    rows = repeat(make_altered_row)
    report_altered_rows("altered, without folds=1", [(row | {"folds": None}, *remainder) for row, *remainder in rows])


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000)

"""Rules for charts. Each takes the exhibit, its `Links` and a panel, and returns the panel's `Drawing`."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics

from exhibits import labels, scores
from exhibits.pages import parse_numbers

REFERENCE_LINE = None  # a claim, the diagonal, or another line that shows no further measurement
SHORTCUT_MODELS = ("metadata_only", "border_only", "thumbnail", "border_network", "row_order")
NETWORK_BY_PHRASE = {"Capsule": "capsnet", "Cascade": "cascade"}


class Drawing(NamedTuple):
    """A panel's expected marks, as (x, y) in data units, with the `scales` of its axes.

    `numbers` are those expected in `text`, which defaults to the panel's.
    """

    points: Any = ()
    intervals: Any = ()
    lines: Any = ()
    bands: Any = ()
    numbers: Any = ()
    text: str | None = None
    scales: tuple = ("linear", "linear")


def make_dot_chart(estimate_by_row, scale="linear", **marks):
    """Expect a point on a horizontal interval for each row index and its (value, low, high)."""
    points = [(value, y) for y, (value, _, _) in estimate_by_row.items()]
    intervals = [[(low, y), (high, y)] for y, (_, low, high) in estimate_by_row.items()]
    return Drawing(points, intervals, scales=(scale, "index"), **marks)


def make_vertical_estimates(estimate_by_x):
    points = [(x, value) for x, (value, _, _) in estimate_by_x.items()]
    return points, [[(x, low), (x, high)] for x, (_, low, high) in estimate_by_x.items()]


def recompute_claims(exhibit, links, panel):
    rows = {y: row for y, row in enumerate(panel.y.labels) if labels.parse_model(row)}
    return make_dot_chart({y: labels.estimate_labelled_claim(exhibit, links, rows[y], panel.title) for y in rows})


def recompute_protocols(exhibit, links, panel):
    estimates = (labels.estimate_labelled_protocol(links, row) for row in panel.y.labels)
    return make_dot_chart(dict(enumerate(estimates)), lines=[REFERENCE_LINE])


def recompute_generalization(exhibit, links, panel):
    record = links.select_one(panel.title, report=labels.parse_report_name(panel.title))
    metric = f"accuracy[{scores.POSITIVE}]" if "or not" in panel.title else "accuracy"
    estimates = {1: labels.estimate_claimed_score(links, record, metric)}
    if grouped := labels.select_related(links, record, "grouped", "method"):
        estimates[2] = scores.estimate_score(grouped, metric)
    if "three classes" not in panel.title and (outside := labels.select_related(links, record, "outside", "method")):
        estimates[3] = scores.estimate_score(outside, scores.BALANCED_ACCURACY)
    points, intervals = make_vertical_estimates(estimates)
    for x, protocol in enumerate(("published", "grouped"), start=1):
        baselines = filter(None, (labels.select_related(links, record, protocol, model) for model in SHORTCUT_MODELS))
        for index, baseline in enumerate(baselines):
            points.append((x + 0.17 + 0.11 * index, scores.estimate_score(baseline, metric)[0]))
    return Drawing(points, intervals, [REFERENCE_LINE] * 2, scales=((-0.4, 3.4), "linear"))


def recompute_confusion_matrix(exhibit, links, panel):
    record = links.select_one(panel.title, model=labels.parse_model(panel.title))
    run = panel.title.lower() if panel.title.startswith("Run") else labels.parse_test_size(panel.title)
    rows = scores.select_predictions(record, run, "train" if "training" in panel.title else "test")
    assert panel.y.labels == scores.list_classes(rows), f"the rows of {panel.title} are {panel.y.labels}"
    return Drawing(numbers=scores.count_confusion(rows).ravel())


def recompute_epochs(exhibit, links, panel):
    record = links.select_one(panel.title, model="full_capsnet" if "That network" in exhibit.caption else "method")
    epochs = scores.select_runs(record.read_table("epochs"), labels.parse_test_size(f"{panel.title} {exhibit.caption}"))
    if epochs["network"].nunique() > 1:
        (network,) = (name for phrase, name in NETWORK_BY_PHRASE.items() if phrase.lower() in panel.title.lower())
        epochs = epochs[epochs["network"] == network]
    measure, factor = ("accuracy", 100) if "accuracy" in exhibit.caption.lower() else ("loss", 1)
    lines, bands = [], []
    for split in ("train", "test"):
        values = (factor * epochs[f"{split}_{measure}"]).groupby(epochs["epoch"])
        mean, low, high = (curve.reset_index().to_numpy() for curve in (values.mean(), values.min(), values.max()))
        lines.append(mean)
        bands.append(np.r_[high[:1], low, high[::-1]])
    return Drawing(lines=lines, bands=bands)


def recompute_curves(exhibit, links, panel):
    record, run = links.select_one(panel.title), labels.parse_test_size(panel.title)
    rows, lines, numbers = scores.select_predictions(record, run), [], []
    for label in scores.list_classes(rows):
        arguments = rows["label"] == label, rows[f"score_{label}"]
        if "ROC" in exhibit.caption:
            x, y, _ = metrics.roc_curve(*arguments)
            numbers += [*scores.estimate_score(record, f"auc[{label}]", run)]
        else:
            y, x, _ = metrics.precision_recall_curve(*arguments)
            numbers.append(100 * metrics.average_precision_score(*arguments))
        lines.append(100 * np.c_[x, y])
    return Drawing(lines=[*lines, REFERENCE_LINE], numbers=numbers)


def recompute_convergence(exhibit, links, panel):
    trials = links.select_one(panel.title, model=r".+\.search").read_table("trials")
    x, y = trials["trial"].to_numpy(), 100 * trials["score"].to_numpy()
    running_best = np.c_[x.repeat(2)[1:], np.fmax.accumulate(y).repeat(2)[:-1]]
    handover = [REFERENCE_LINE] * (exhibit.report == "aco_alo_svm")
    return Drawing(np.c_[x, y][~np.isnan(y)], lines=[running_best, *handover])


def recompute_calibration(exhibit, links, panel):
    record = links.select_one(panel.title.partition(" to ")[0], "outside")
    tables = (scores.compute_reliability(record, split) for split in ("home", "test"))
    lines = [100 * bins.loc[bins["row_count"] >= 10, ["predicted", "observed"]].to_numpy() for bins in tables]
    return Drawing(lines=[*lines, REFERENCE_LINE])


def recompute_occlusion_map(exhibit, links, panel):
    record = links.select_one(panel.title, "occlusion")
    (shares,) = (shares for label, shares in record.details["maps"].items() if panel.title.endswith(f" {label}"))
    return Drawing(lines=[REFERENCE_LINE], numbers=100 * np.ravel(shares))


def recompute_network(exhibit, links, panel):
    """Expect each layer's name, shape and weight count. The numbers of a flow chart beside them are settings."""
    layouts = links.select_one().details["layouts"]
    numbers = []
    for layer in layouts["capsnet" if "capsule" in exhibit.caption else "model"]:
        numbers += [*parse_numbers(layer["name"].replace("_", " ")), *layer["shape"], *filter(None, [layer["weights"]])]
    text = panel.text.partition("Scatter the wolves")[0]
    return Drawing(lines=[REFERENCE_LINE] * len(panel.marks["lines"]), numbers=numbers, text=text)

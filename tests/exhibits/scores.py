"""Scores in percent, as arrays of (value, low, high). Values are computed here, and limits by `stats`."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import special
from sklearn.metrics import matthews_corrcoef, roc_auc_score

from second_opinion.stats import intervals, metrics

POSITIVE = "COVID-19"
BALANCED_ACCURACY = "macro_sensitivity"


def select_runs(table, run=None):
    """Select the rows of `run`. By default, select those of all numbered runs, or else of the first test size."""
    first_run = table["run"].iloc[0]
    return table if run is None and first_run == "run 1" else table[table["run"] == (run or first_run)]


@cache
def select_predictions(record, run=None, split="test"):
    rows = select_runs(record.read_table("predictions"), run)
    return rows if split == "all" else rows[rows["split"] == split]


def list_classes(rows):
    return [column.removeprefix("score_") for column in rows.columns if column.startswith("score_")]


def count_confusion(rows):
    """Count the predictions by true class (row) and predicted class (column)."""
    classes = pd.Index(list_classes(rows))
    codes = classes.get_indexer(rows["label"]) * len(classes) + classes.get_indexer(rows["predicted"])
    return np.bincount(codes, minlength=len(classes) ** 2).reshape(len(classes), -1)


def count_fractions(rows):
    """Map each score of one class against the rest to its (numerators, denominators), with an entry for each class."""
    matrix = count_confusion(rows)
    hits, actual, predicted = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    rejections = len(rows) - actual - predicted + hits
    return {
        "accuracy": (hits + rejections, np.full(len(hits), len(rows))),
        "sensitivity": (hits, actual),
        "specificity": (rejections, len(rows) - actual),
        "precision": (hits, predicted),
        "f1": (2 * hits, actual + predicted),
    }


def compute_score(rows, metric):
    """Compute a fraction. `metric` is named as in results.csv."""
    classes = list_classes(rows)
    if metric == "accuracy":
        return (rows["label"] == rows["predicted"]).mean()
    if metric == "mcc":
        return matthews_corrcoef(*(pd.Index(classes).get_indexer(rows[name]) for name in ("label", "predicted")))
    if metric == "mean_squared_error":
        return np.mean([(rows[f"score_{label}"] - (rows["label"] == label)) ** 2 for label in classes])
    family, _, label = metric.removeprefix("macro_").removesuffix("]").partition("[")
    labels = classes if metric.startswith("macro_") else [label or POSITIVE]
    if family == "auc":
        return np.mean([roc_auc_score(rows["label"] == label, rows[f"score_{label}"]) for label in labels])
    numerators, denominators = count_fractions(rows)[family]
    return (numerators / denominators.clip(1))[list(map(classes.index, labels))].mean()


def estimate_rows(rows, metric="accuracy"):
    if metric == "mean_squared_error":
        interval = metrics.estimate_mean_squared_error(rows)
    else:
        name = metric if metric.startswith("accuracy") else metric.removesuffix(f"[{POSITIVE}]")
        (interval,) = metrics.compute_score_intervals([rows], [name], POSITIVE)
    return 100 * np.array([compute_score(rows, metric), interval.low, interval.high])


@cache
def estimate_score(record, metric="accuracy", run=None, split="test"):
    return estimate_rows(select_predictions(record, run, split), metric)


def compute_t_margin(values):
    return special.stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(len(values))


@cache
def estimate_seed_mean(records, metric="accuracy"):
    """Estimate the mean over seeds. Each margin adds the seeds' t margin to that of all predictions, in quadrature."""
    if len(records) == 1:
        return estimate_score(records[0], metric)
    tables = [select_predictions(record) for record in records]
    values = [100 * compute_score(rows, metric) for rows in tables]
    value, low, high = estimate_rows(pd.concat(tables, ignore_index=True), metric)
    below, above = np.hypot(compute_t_margin(values), [value - low, high - value])
    return np.minimum(np.mean(values) + np.array([0, -below, above]), 100)


def estimate_difference(first, second, metric="accuracy"):
    interval = metrics.estimate_difference(first, second, metric)
    return 100 * np.array([compute_score(first, metric) - compute_score(second, metric), interval.low, interval.high])


@cache
def estimate_pair(record, other_record, metric="accuracy", run=None):
    """Estimate the score of each record, and their difference, on the test sets that both have."""
    runs, other_runs = map_test_sets(record, run), map_test_sets(other_record, run)
    tables = [pd.concat(by_set[key] for key in runs if key in other_runs) for by_set in (runs, other_runs)]
    value, other_value = (compute_score(rows, metric) for rows in tables)
    first, second = metrics.compute_score_intervals(tables, [metric], POSITIVE)
    difference = value - other_value, *intervals.compute_difference_limits(first, second)
    return 100 * np.array([(value, first.low, first.high), (other_value, second.low, second.high), difference])


@cache
def map_test_sets(record, run):
    """Map the set of test samples of each run to its predictions."""
    return {frozenset(rows["sample"].tolist()): rows for _, rows in select_predictions(record, run).groupby("run")}


@cache
def estimate_patient_gap(record, grouped_record):
    """Estimate the accuracy on a random split and on a split by patient, and their difference. Units are patients."""
    patient_by_sample = read_patient_ids(grouped_record)
    tables = [select_predictions(record), select_predictions(grouped_record)]
    tables = [rows.assign(group=rows["sample"].map(patient_by_sample)) for rows in tables]
    return *map(estimate_rows, tables), estimate_difference(*tables)


@cache
def read_patient_ids(grouped_record):
    return grouped_record.read_table("predictions").drop_duplicates("sample").set_index("sample")["group"]


@cache
def compute_reliability(record, split):
    """Compute the mean probability, the positive fraction and the row count in each of five bins of equal width."""
    rows = select_predictions(record, split=split)
    table = pd.DataFrame({"predicted": rows[f"score_{POSITIVE}"], "observed": rows["label"] == POSITIVE})
    bins = table.groupby((5 * table["predicted"]).astype(int).clip(upper=4).to_numpy())
    return bins.mean().assign(row_count=bins.size())

"""Rules for tables of scores. Each takes the exhibit, its `Links` and a cell, and returns the cell's numbers."""

import math

import numpy as np

from exhibits import labels, scores
from exhibits.labels import parse_metric, parse_model, parse_protocol
from exhibits.pages import parse_numbers
from second_opinion.audit.external_validation import estimate_predictive_values

PREVALENCE = 0.05


def recompute_claim(exhibit, links, cell):
    return labels.estimate_labelled_claim(exhibit, links, cell.row, cell.column)


def recompute_protocol(exhibit, links, cell):
    return labels.estimate_labelled_protocol(links, cell.row)


def recompute_whole_dataset(exhibit, links, cell):
    return labels.estimate_labelled_protocol(links, cell.column, cell.row)


def recompute_headline(exhibit, links, cell):
    estimate = labels.estimate_labelled_protocol(links, cell.text, cell.row_text, labels.parse_report_name(cell.row))
    return estimate if cell.column == "Held out" else estimate[:1]


def recompute_split(exhibit, links, cell):
    record, run = links.select_one(cell.row), labels.parse_test_size(cell.row)
    if cell.column == "Predictions":
        return [len(scores.select_predictions(record, run))]
    return scores.estimate_score(record, "macro_" * cell.column.startswith("Macro") + parse_metric(cell.column), run)


def recompute_seed(exhibit, links, cell):
    if cell.row.startswith("Seed"):
        return scores.estimate_score(links.select_one(cell.column, seed=cell.row.removeprefix("Seed ")))
    records = links.select_seeds(links.select_one(cell.column))
    return scores.estimate_seed_mean(records[1:] if "without seed 0" in cell.row else records)


def recompute_official_split(exhibit, links, cell):
    record = links.select_one("", "grouped", parse_model(cell.row), report=labels.parse_report_name(cell.row))
    return scores.estimate_score(record, parse_metric(cell.column))


def recompute_shortcut(exhibit, links, cell):
    record = links.select_one("", parse_protocol(cell.column), parse_model(cell.row))
    return scores.estimate_score(record, parse_metric(exhibit.caption))


def recompute_ceiling(exhibit, links, cell):
    if model := parse_model(cell.column):
        return scores.estimate_score(links.select_one(cell.row, model=model))
    details = links.select_one(cell.row, "ceiling", "").details
    return [details["distinct"], details["rows"]] if cell.column == "Distinct rows" else [100 * details["ceiling"]]


def recompute_patient_gap(exhibit, links, cell):
    estimates = scores.estimate_patient_gap(links.select_one(), links.select_one(protocol="grouped"))
    return estimates[["Random split", "Unseen patients", "Gap"].index(cell.column)]


def select_paired_column(estimates, columns, cell):
    """`columns` has the heading of each row of `estimate_pair`. A reading states the bound that is ruled out."""
    if cell.column == "Reading":
        return [math.ceil(10 * abs(estimates[2, 1:]).max()) / 10]
    return estimates[columns.index(cell.column)]


def recompute_fine_tuning(exhibit, links, cell):
    estimates = scores.estimate_pair(links.select_one(cell.row, model="fine_tuned"), links.select_one(cell.row))
    return select_paired_column(estimates, ["Fine-tuned", "Frozen", "Gain"], cell)


def recompute_comparator(exhibit, links, cell):
    method = links.select_one(cell.row, model="full_capsnet" if "full-size" in exhibit.caption else "method")
    other = links.select_one(cell.row, model=parse_model(cell.row))
    estimates = scores.estimate_pair(method, other, run=labels.parse_test_size(exhibit.caption))
    return select_paired_column(
        estimates, ["The method, on the same splits", "Its accuracy", "The method's lead"], cell
    )


def recompute_reference_model(exhibit, links, cell):
    dataset_title, test_title = cell.row.split(", ")
    records = (links.select_one(dataset_title, parse_protocol(test_title), model) for model in ("method", "dinov2"))
    estimates = scores.estimate_pair(*records, parse_metric(test_title) or "accuracy")
    return estimates[{"DINOv2": 1, "The method's lead": 2}.get(cell.column, 0)]


def recompute_change(exhibit, links, cell):
    estimates = scores.estimate_pair(links.select_one(model="(?!method).+"), links.select_one())
    return estimates[["Changed", "Original", "Change"].index(cell.column)]


def recompute_external_validation(exhibit, links, cell):
    training_title, test_title = cell.row.split(", then ")
    record, split = links.select_one(training_title, "outside"), "home" if "first split" in test_title else "test"
    if cell.column == "Calibration error":
        bins = scores.compute_reliability(record, split)
        return [100 * np.average(abs(bins["predicted"] - bins["observed"]), weights=bins["row_count"])]
    if metric := parse_metric(cell.column):
        return scores.estimate_score(record, metric, split=split)
    rows, index = scores.select_predictions(record, split=split), ["PPV", "NPV"].index(cell.column)
    prevalences = np.array([PREVALENCE, 1 - PREVALENCE])
    correct = prevalences * [scores.compute_score(rows, metric) for metric in ("sensitivity", "specificity")]
    values = correct / (correct + (prevalences - correct)[::-1])
    interval = estimate_predictive_values(rows, PREVALENCE)[index]
    return 100 * np.array([values[index], interval.low, interval.high])


def recompute_formula(exhibit, links, cell):
    rows, metric = scores.select_predictions(links.select_one()), parse_metric(cell.row)
    if metric == "mean_squared_error":
        return [100 * scores.compute_score(rows, metric)]
    index = scores.list_classes(rows).index(scores.POSITIVE)
    numerator, denominator = (counts[index] for counts in scores.count_fractions(rows)[metric])
    return [numerator, denominator, 100 * numerator / denominator]


def recompute_search(exhibit, links, cell):
    trials = links.select_one(cell.column, model=r".+\.search").read_table("trials")
    trials = trials.rename(columns=lambda name: name.replace("__", ": ").replace("_", " "))
    settings = sorted(trials.loc[:, :"score"].columns.drop(["trial", "score"]))
    best = trials[trials["score"] == trials["score"].max()].sort_values(settings).iloc[0]  # a tie goes by grid order
    totals = {
        "Trials": [len(trials)],
        "Repeats, failures": [(trials["status"] == status).sum() for status in ("repeat", "failed")],
        "Best validation score": [100 * best["score"]],
    }
    return totals.get(cell.row) or parse_numbers(str(best[cell.row]))


def recompute_reading(exhibit, links, cell):
    return [100 * links.select_one(model=f"{parse_model(cell.row)}.search").read_table("trials")["score"].max()]

"""Rules for tables of counts, and for captions. Their signature is that of the rules in `score_tables`."""

from functools import cache

import numpy as np
import pandas as pd

from exhibits import labels, scores
from exhibits.pages import PAGES_DIRECTORY
from second_opinion import paths
from second_opinion.datasets import SOURCES
from second_opinion.datasets.sources import get_title
from second_opinion.papers.claims.loading import format_location

DATASET_BY_TITLE = {get_title(name): name for name in SOURCES}


def list_class_counts(record, scope):
    counts = record.cohorts[record.dataset][scope].values()
    return [count for entry in counts for count in (entry["samples"], entry["patients"]) if count]


def select_duplicates(links, dataset, other_dataset):
    """Select the pairs with `sample` in `dataset` and `other_sample` in `other_dataset`, in both directions."""
    records = [record for record in links.records if record.fields["experiment"] == "duplicates"]
    (record,) = (record for record in records if dataset in record.cohorts)
    links.used.add(record)
    pairs = record.read_table("pairs")
    names = {name: f"other_{name}" for name in ("dataset", "sample", "label")}
    pairs = pd.concat([pairs, pairs.rename(columns=names | {other: name for name, other in names.items()})])
    return pairs[(pairs["dataset"] == dataset) & (pairs["other_dataset"] == other_dataset)]


def recompute_cohort(exhibit, links, cell):
    return list_class_counts(links.select_one(cell.row), "used")


def recompute_dataset_fact(exhibit, links, cell):
    record = links.select_one(model="metadata_only|row_order")
    assert get_title(record.dataset) in exhibit.caption, f"{record.step} is of another dataset"
    if cell.row == "Make-up":
        return list_class_counts(record, "whole")
    pairs = select_duplicates(links, record.dataset, record.dataset)
    return [mask.sum() / 2 for mask in (pairs["exact"], ~pairs["exact"], pairs["label"] != pairs["other_label"])]


def recompute_overlap(exhibit, links, cell):
    datasets = (DATASET_BY_TITLE[title] for title in (cell.row, cell.column.removeprefix("In ")))
    return [select_duplicates(links, *datasets)["sample"].nunique()]


def recompute_class_size(exhibit, links, cell):
    dataset_title, label = cell.row.split(", ")
    split = "train" if cell.column.startswith("Training") else "test"
    return [(scores.select_predictions(links.select_one(dataset_title), split=split)["label"] == label).sum()]


def recompute_confusion_count(exhibit, links, cell):
    rows = scores.select_predictions(links.select_one(), labels.parse_test_size(exhibit.caption))
    return [((rows["label"] == cell.row) & (rows["predicted"] == cell.column.removeprefix("Predicted "))).sum()]


def recompute_layer(exhibit, links, cell):
    layer = {layer["name"]: layer for layer in links.select_one().details["layouts"]["model"]}[
        cell.row.replace(" ", "_")
    ]
    return layer["shape"] if cell.column == "Output" else [layer["weights"]]


@cache
def read_judged_claims(report):
    """Read a report's rows of claims.csv, with the `model`, `run` and `split` that data/claims gives for each."""
    claims = pd.read_csv(PAGES_DIRECTORY / "claims.csv").query("report == @report")
    printed = pd.read_csv(paths.ROOT / f"data/claims/{report}.csv", na_filter=False)
    keys = ["exhibit", "subject", "metric"]
    return claims.assign(subject=claims["reason"].str.partition(": ")[0]).merge(
        printed.drop_duplicates(keys), "left", keys
    )


def recompute_verdict(links, claim):
    """Check a claim's measurement in claims.csv, and decide its verdict. Those that need no score are kept."""
    if not claim.model:
        return claim.verdict
    record = links.select_one(get_title(claim.dataset), model=claim.model.replace(claim.report, "method"))
    metric = claim.metric.replace("error_rate", "mean_squared_error")
    estimate = (
        labels.estimate_claimed_score(links, record, metric, labels.parse_test_size(claim.run), claim.split) / 100
    )
    assert abs(estimate - [claim.measured, claim.low, claim.high]).max() < 2e-6, f"claims.csv has {claim}"
    if claim.verdict not in ("reproduced", "not reached"):
        return claim.verdict
    return "reproduced" if claim.claimed <= estimate[2] else "not reached"


def recompute_verdict_count(exhibit, links, cell):
    claims = [
        claim
        for claim in read_judged_claims(exhibit.report).itertuples()
        if claim.verdict == cell.column.lower() and cell.row.lower() in ("all", format_location(claim.exhibit).lower())
    ]
    return [sum(recompute_verdict(links, claim) == cell.column.lower() for claim in claims)]


def count_index_verdicts(exhibit, links, cell):
    """Count rows of claims.csv, which is the exhibit's link. `recompute_verdict` traces each row to its records."""
    return [(read_judged_claims(labels.REPORT_BY_METHOD[cell.column])["verdict"] == cell.row).sum()]


def recompute_error_count(exhibit, links, cell):
    rows = scores.select_predictions(links.select_one())
    return [np.sum(rows["label"] != rows["predicted"]), len(rows)]


def recompute_excluded_count(exhibit, links, cell):
    external_title, _, training_title = cell.text.removeprefix("Of ").partition(", the ")
    training_title = training_title.partition(" duplicate in ")[2].removesuffix(" are left out")
    pairs = select_duplicates(links, DATASET_BY_TITLE[external_title], DATASET_BY_TITLE[training_title])
    return [pairs["sample"].nunique()]

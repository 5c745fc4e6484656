"""The rule for a check's evidence, which its result and the leakage checklist both show."""

import re

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph

from exhibits import scores
from exhibits.count_tables import DATASET_BY_TITLE, select_duplicates
from exhibits.pages import parse_numbers, read_record_rows
from exhibits.records import filter_records
from exhibits.scores import BALANCED_ACCURACY
from second_opinion.stats.metrics import estimate_mean

BASELINES_BY_INPUT = {"outer tenth": "border_.+", "width, height": "metadata_only", "row's position": "row_order"}


def compute_chance_level(record):
    return 100 / len(scores.list_classes(record.read_table("predictions")))


def cluster_duplicates(links, record):
    """Map each image of the dataset of `record` that has a duplicate to its connected component."""
    pairs = select_duplicates(links, record.dataset, record.dataset)
    codes, samples = pd.factorize(pd.concat([pairs["sample"], pairs["other_sample"]]))
    graph = coo_array((np.ones(len(pairs)), tuple(codes.reshape(2, -1))), shape=(len(samples),) * 2)
    return pd.Series(csgraph.connected_components(graph, directed=False)[1], samples)


def recompute_overlap(links, title, text):
    record = links.select_one(title)
    if "have a duplicate" in text:
        unit_by_sample = cluster_duplicates(links, record)
    else:
        unit_by_sample = scores.read_patient_ids(links.select_one(title, "grouped"))
    rows = scores.select_predictions(record, split="all")
    is_training, units = rows["split"] == "train", rows["sample"].map(unit_by_sample)
    has_overlap = is_training.groupby([rows["run"], units]).transform("any").eq(True)
    test_count, run_count, others = (~is_training).sum(), rows["run"].nunique(), rows[~is_training & ~has_overlap]
    overlap_count = test_count - len(others)
    numbers = [test_count, *[run_count] * (run_count > 1), overlap_count, 100 * overlap_count / test_count]
    numbers += [*scores.estimate_score(record)]
    if others["label"].nunique() == rows["label"].nunique():
        return [*numbers, test_count, *scores.estimate_rows(others), len(others)]
    return numbers + [test_count, len(others), (others["label"] == others["predicted"]).sum()] * (len(others) > 0)


def recompute_duplicates(links, title, text):
    record = links.select_one(title)
    images = scores.select_predictions(record, split="all").drop_duplicates("sample")
    clusters = images.groupby(images["sample"].map(cluster_duplicates(links, record)))["label"]
    conflict_count = (clusters.nunique() - 1).sum()
    return [(clusters.size() - 1).sum(), len(images), *[conflict_count] * bool(conflict_count)]


def recompute_patient_gain(links, title, text):
    grouped = links.select_one(title, "grouped")
    patient_ids, (*_, gap) = (
        scores.read_patient_ids(grouped),
        scores.estimate_patient_gap(links.select_one(title), grouped),
    )
    return [len(patient_ids), patient_ids.nunique(), *gap]


def recompute_shortcut(links, title, text):
    """The score is the highest of the report's baselines with that input, so each of them needs a link."""
    (models,) = (models for phrase, models in BASELINES_BY_INPUT.items() if phrase in text)
    baselines = filter_records(read_record_rows(links.records[0].report).values(), model=models)
    records = [links.select_one(**record.fields) for record in baselines if record.dataset == DATASET_BY_TITLE[title]]
    if "do not vary" in text:
        assert all(scores.select_predictions(record)["predicted"].nunique() == 1 for record in records)
        return []
    best = max((scores.estimate_score(record, BALANCED_ACCURACY) for record in records), key=lambda score: score[0])
    return [*best, compute_chance_level(records[0])]


def recompute_shuffled_labels(links, title, text):
    record = links.select_one(title, model="shuffled_labels")
    estimate, chance_level = scores.estimate_score(record, BALANCED_ACCURACY), compute_chance_level(record)
    return [*estimate, chance_level, max(estimate[2] - chance_level, 0)]


def recompute_external_drop(links, title, text):
    record, splits = links.select_one(title, "outside"), ("home", "test")
    internal, external = (scores.estimate_score(record, BALANCED_ACCURACY, split=split) for split in splits)
    drop = scores.estimate_difference(
        *(scores.select_predictions(record, split=split) for split in splits), BALANCED_ACCURACY
    )
    return [*internal, *external, *(drop if "It falls" in text else drop[2:])]


def recompute_edge_share(links, title, text):
    record = links.select_one(title, "occlusion")
    images, size = record.read_table("images"), len(record.details["maps"][scores.POSITIVE])
    interval = estimate_mean(images["edge_share"], images)
    fractions = [images["edge_share"].mean(), interval.low, interval.high, 1 - ((size - 2) / size) ** 2]
    return 100 * np.array(fractions + [interval.high] * ("rules out" in text))


def recompute_prevalence(links, title, text):
    record = links.select_one(model="row_order")
    counts = {label: entry["samples"] for label, entry in record.cohorts[record.dataset]["whole"].items()}
    return [100 * counts[scores.POSITIVE] / sum(counts.values())]


RULE_BY_PHRASE = {
    "test samples.* in training": recompute_overlap,
    "duplicates of others": recompute_duplicates,
    "samples come from": recompute_patient_gain,
    "sees only|do not vary": recompute_shortcut,
    "labels shuffled": recompute_shuffled_labels,
    "on the external one": recompute_external_drop,
    "outer ring holds": recompute_edge_share,
    "the whole file": recompute_prevalence,
}


def recompute_evidence(exhibit, links, cell):
    """A result names its dataset in its title. The checklist has "DATASET: " before each check's evidence."""
    titles = "|".join(DATASET_BY_TITLE)
    first_title = match[0] if (match := re.search(titles, cell.row)) else ""
    parts, numbers = [first_title, *re.split(f"({titles}): ", cell.text)], []
    for title, text in zip(parts[::2], parts[1::2], strict=True):
        if rule := next((rule for phrase, rule in RULE_BY_PHRASE.items() if re.search(phrase, text)), None):
            numbers += [*rule(links, title, text)]
        elif parse_numbers(text):
            raise LookupError(f"no rule covers {text!r}")
    return numbers

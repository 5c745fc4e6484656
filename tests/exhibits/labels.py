"""What the labels in an exhibit mean: the model, protocol, split and metric of the score beside them."""

import re
from functools import cache

from exhibits import scores
from exhibits.records import filter_records
from second_opinion.papers.registry import PAPERS
from second_opinion.rendering.formatting import SHORTCUTS

REPORT_BY_METHOD = {paper.method: name for name, paper in PAPERS.items()}
# The first pattern that matches the start of a label applies.
MODEL_BY_PATTERN = {
    "|".join(REPORT_BY_METHOD): "method",
    r"Proposed method|Our small capsule|Run \d|Average|\d\d/\d\d|Training,|Testing,": "method",
    **{f"{title}$": model for model, title in SHORTCUTS.items()},
    "Image size and format alone": "metadata_only",
    "DINOv2 with a linear model, tuned": "dinov2_tuned",
    "DINOv2": "dinov2",
    "Decision tree, rerun": "decision_tree",
    "ResNet-50(, rerun)?$": "resnet50",
    "Gradient boosting": "gradient_boosting",
    "Hybrid DNN": "hybrid_dnn",
    "Without AGWO": "untuned",
    "No LSTM": "no_lstm",
    "No (feature|entropy) selection": "no_selection",
    "No capsule network": "no_capsnet",
    "No MobileNetV2": "no_mobilenet",
    "One branch": "one_branch",
    "One ELM layer": "one_layer",
    "No ELM": "no_elm",
    "ReLU": "no_sigmoid",
    "4 × 4 maps": "padded",
    r"(ELM|MLP|SGD|LSTM|ACO)(, rerun)?$": r"\1",
    r"(DNN|DBN|RNN)\b": r"\1",
    r"(\d) steps?, (\d+),?(\d*) epochs": r"steps_\1_epochs_\2\3",
}
METRIC_BY_TITLE = {
    "balanced accuracy": scores.BALANCED_ACCURACY,
    "f-score": "f1",
    "error rate": "mean_squared_error",
    **{name: name for name in ("accuracy", "sensitivity", "specificity", "precision", "mcc", "auc")},
}
PROTOCOL_BY_PHRASE = {
    "unseen patients": "grouped",
    "split by patient": "grouped",
    "scored on": "outside",
    "cross-validation": "pooled_folds",
    "augmentation before": "augmented_first",
    "as an id": "id_column",
}


@cache
def parse_model(label):
    """Return the model that `label` names, or None for a model of another study."""
    matches = ((re.match(pattern, label), model) for pattern, model in MODEL_BY_PATTERN.items())
    return next((match.expand(model).lower() for match, model in matches if match), None)


def parse_metric(label):
    return next((metric for title, metric in METRIC_BY_TITLE.items() if title in label.lower()), None)


def parse_protocol(label):
    return next((protocol for phrase, protocol in PROTOCOL_BY_PHRASE.items() if phrase in label.lower()), "published")


def parse_test_size(label):
    return match[0] if (match := re.search(r"\d\d/\d\d", label)) else None


def parse_report_name(label):
    """Return the report of the method that `label` starts with, or else a pattern for any report."""
    return REPORT_BY_METHOD.get(label.partition(" ")[0], ".+")


def estimate_claimed_score(links, record, metric, run=None, split="test"):
    """Estimate a score that is set beside a claim: the mean over seeds, for the test set of the first test size."""
    if "[Pneumonia]" in metric:  # a stand-in dataset has another name for that class
        (label,) = set(scores.list_classes(record.read_table("predictions"))) - {scores.POSITIVE, "Normal"}
        metric = metric.replace("Pneumonia", label)
    if split == "test" and (run is None or run == record.read_table("predictions")["run"].iloc[0]):
        return scores.estimate_seed_mean(links.select_seeds(record), metric)
    return scores.estimate_score(record, metric, run, split)


def estimate_labelled_claim(exhibit, links, row, column):
    """Estimate the score in a table or a chart of claims. `column` is a column's heading or a panel's title."""
    record = links.select_one(f"{row} {column}", model=parse_model(row))
    metric = parse_metric(column) or parse_metric(exhibit.caption)
    has_many_classes = len(scores.list_classes(record.read_table("predictions"))) > 2
    if ", " in column:
        metric += f"[{column.partition(', ')[2]}]"
    elif metric not in ("accuracy", "mcc", "mean_squared_error"):
        if row.endswith("negative"):
            metric += "[non-COVID]"
        elif has_many_classes or row.endswith(", average") or re.search("six models|both classes", exhibit.caption):
            metric = f"macro_{metric}"
    split = "train" if row.startswith("Training") else "test"
    return estimate_claimed_score(links, record, metric, parse_test_size(f"{row} {exhibit.caption}"), split)


def estimate_labelled_protocol(links, protocol_label, dataset_label="", report=".+"):
    """Estimate the accuracy of a paper's method under the protocol that `protocol_label` names."""
    record = links.select_one(dataset_label, parse_protocol(protocol_label), report=report)
    if "included" in protocol_label:
        return scores.estimate_score(record, run=parse_test_size(dataset_label), split="all")
    metric = f"accuracy[{scores.POSITIVE}]" if "against the rest" in protocol_label else "accuracy"
    return estimate_claimed_score(links, record, metric, parse_test_size(dataset_label))


def select_related(links, record, protocol, model):
    """Select the record of `protocol` and `model` with the report and the dataset of `record`, or None."""
    candidates = filter_records(links.records, report=record.report, protocol=protocol, model=model)
    related = [candidate for candidate in candidates if candidate.dataset == record.dataset]
    links.used.update(related[:1])
    return related[0] if related else None

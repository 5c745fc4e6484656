"""Simulated test sets whose true scores are known, and how often the 95% intervals contain them.

`python tests/interval_coverage.py [REPLICATES]` prints the tables of docs/methods.md.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from second_opinion.audit.external_validation import PREVALENCE, estimate_predictive_values
from second_opinion.stats import metrics

POSITIVE = "c0"
SCORES = {
    "Accuracy": "accuracy",
    "Balanced accuracy": "macro_sensitivity",
    "Sensitivity": "sensitivity",
    "F1": "f1",
    "AUC": "auc",
    "Specificity": "specificity",
    "Precision": "precision",
    "Macro F1": "macro_f1",
    "MCC": "mcc",
    "PPV": "ppv",
    "NPV": "npv",
}
DIFFERENCES = {title: SCORES[title] for title in ("Accuracy", "Balanced accuracy", "F1", "AUC")}


@dataclass(frozen=True)
class Design:
    """A population, and the size of a test set from it.

    Each sample has a standard normal latent value, and is classified correctly if that is under the quantile of its
    class's `recall`. Otherwise it is given another class at random. `icc` is the intraclass correlation of the latent
    value, or with `is_beta_binomial` that of being correct. `score_scale` multiplies the first class's margins.
    """

    patient_counts: tuple
    recall: float | tuple
    samples_per_patient: int = 1
    icc: float = 0.0
    is_beta_binomial: bool = False
    has_unequal_sizes: bool = False
    has_mixed_patients: bool = False
    score_scale: float = 1.0

    @property
    def recalls(self):
        return np.broadcast_to(self.recall, len(self.patient_counts))

    @property
    def classes(self):
        return [f"c{index}" for index in range(len(self.patient_counts))]


PATIENTS = Design((10, 10), 0.9, 20, 0.5)
CORRELATED_PATIENTS = Design((10, 10), 0.95, 20, 0.8)
MAIN_DESIGNS = {
    "100 + 100 at 98%": Design((100, 100), 0.98),
    "10 + 90 at 90%": Design((10, 90), 0.9),
    "10 + 90 at 95%": Design((10, 90), 0.95),
    "10 + 10 patients at 90%, ICC 0.5": PATIENTS,
    "10 + 10 patients at 95%, ICC 0.8": CORRELATED_PATIENTS,
}
DESIGNS = MAIN_DESIGNS | {
    "the same, beta-binomial": replace(CORRELATED_PATIENTS, is_beta_binomial=True),
    "10 + 10 patients at 90%, ICC 0.5, beta-binomial": replace(PATIENTS, is_beta_binomial=True),
    "the same, of unequal sizes": replace(PATIENTS, is_beta_binomial=True, has_unequal_sizes=True),
    "20 patients with both classes at 90%, ICC 0.5": replace(PATIENTS, has_mixed_patients=True),
    "10 + 10 patients at 90%, ICC 0": replace(PATIENTS, icc=0),
    "100 + 100 at 80%": Design((100, 100), 0.8),
    "5 + 95 at 80%": Design((5, 95), 0.8),
    "10 + 90 at 75% and 98%": Design((10, 90), (0.75, 0.98)),
    "10 + 90 at 80%, positives' scores 3 times as spread": Design((10, 90), 0.8, score_scale=3),
    "10 + 30 + 60 at 90%": Design((10, 30, 60), 0.9),
    "20 classes of 10 at 95%": Design((10,) * 20, 0.95),
}
# The first model's design, the second's recall, and the correlation of their latent values. None is other samples.
PAIRS = {
    "100 + 100, 85% and 80%, paired": (Design((100, 100), 0.85), 0.8, 0.7),
    "100 + 100, 98% and 96%, nested errors": (Design((100, 100), 0.98), 0.96, 1),
    "10 + 90, 95% and 85%, paired": (Design((10, 90), 0.95), 0.85, 0.7),
    "10 + 10 patients, ICC 0.5, 90% and 90%, paired": (PATIENTS, 0.9, 0.7),
    "10 + 10 patients, ICC 0.8, 95% and 80%, unpaired": (CORRELATED_PATIENTS, 0.8, None),
    "10 + 90, 95% and 70%, unpaired": (Design((10, 90), 0.95), 0.7, None),
}


def draw_samples(design, rng):
    """Give each sample's patient and class."""
    labels = np.repeat(np.arange(len(design.patient_counts)), design.patient_counts)
    sizes = np.full(len(labels), design.samples_per_patient)
    if design.has_unequal_sizes:
        sizes = rng.geometric(1 / sizes)
    patients = np.repeat(np.arange(len(labels)), sizes)
    return patients, rng.permutation(labels[patients]) if design.has_mixed_patients else labels[patients]


def draw_latent_values(design, patients, labels, rng):
    patient_count = patients.max() + 1
    if not design.is_beta_binomial:
        patient_effect = rng.normal(size=patient_count)[patients]
        return np.sqrt(design.icc) * patient_effect + np.sqrt(1 - design.icc) * rng.normal(size=len(patients))
    concentration, recall = 1 / design.icc - 1, design.recall
    patient_recall = rng.beta(recall * concentration, (1 - recall) * concentration, patient_count)[patients]
    is_correct = rng.random(len(labels)) < patient_recall
    return stats.norm.ppf(rng.uniform(np.where(is_correct, 0, recall), np.where(is_correct, recall, 1)))


def make_predictions(design, patients, labels, latent, rng, prefix=""):
    """Score a sample's own class by its margin, and every other class by minus that."""
    class_count, classes = len(design.classes), np.array(design.classes)
    margin = (stats.norm.ppf(design.recalls)[labels] - latent) * np.where(labels == 0, design.score_scale, 1)
    predicted = np.where(margin > 0, labels, (labels + rng.integers(1, class_count, len(labels))) % class_count)
    columns = {
        "sample": np.char.add(f"{prefix}s", np.arange(len(labels)).astype(str)),
        "group": np.char.add(f"{prefix}p", patients.astype(str)) if design.samples_per_patient > 1 else "",
        "label": classes[labels],
        "predicted": classes[predicted],
    }
    scores = {f"score_{name}": np.where(labels == index, margin, -margin) for index, name in enumerate(classes)}
    return pd.DataFrame(columns | scores)


def draw_predictions(design, rng, prefix=""):
    patients, labels = draw_samples(design, rng)
    return make_predictions(design, patients, labels, draw_latent_values(design, patients, labels, rng), rng, prefix)


def compute_true_scores(design):
    """Work out the population's scores from their definitions, without the library."""
    recalls, shares = design.recalls, np.divide(design.patient_counts, sum(design.patient_counts))
    is_diagonal = np.eye(len(shares), dtype=bool)
    confusion = shares[:, None] * np.where(is_diagonal, recalls[:, None], (1 - recalls[:, None]) / (len(shares) - 1))
    correct, called = confusion.diagonal(), confusion.sum(axis=0)
    f1, specificity = 2 * correct / (shares + called), 1 - (called[0] - correct[0]) / (1 - shares[0])
    quantiles = stats.norm.ppf(recalls)
    pair_aucs = stats.norm.cdf((design.score_scale * quantiles[0] + quantiles[1:]) / np.hypot(design.score_scale, 1))
    true_positive, true_negative = PREVALENCE * recalls[0], (1 - PREVALENCE) * specificity
    return {
        "accuracy": correct.sum(),
        "macro_sensitivity": recalls.mean(),
        "sensitivity": recalls[0],
        "f1": f1[0],
        "auc": np.average(pair_aucs, weights=shares[1:]),
        "specificity": specificity,
        "precision": correct[0] / called[0],
        "macro_f1": f1.mean(),
        "mcc": (correct.sum() - shares @ called) / np.sqrt((1 - shares @ shares) * (1 - called @ called)),
        "ppv": true_positive / (true_positive + 1 - PREVALENCE - true_negative),
        "npv": true_negative / (true_negative + PREVALENCE - true_positive),
    }


def summarize_intervals(replicates, true_scores):
    """Give each score's coverage and mean width. A replicate in which the score is undefined counts as a miss."""
    rows = {}
    for name in replicates[0]:
        low, high = np.array([(estimates[name].low, estimates[name].high) for estimates in replicates]).T
        is_covered = (low <= true_scores[name]) & (true_scores[name] <= high)
        rows[name] = {"coverage": is_covered.mean(), "width": np.nanmean(high - low)}
    return pd.DataFrame(rows).T


def simulate_scores(design, replicate_count):
    rng, replicates = np.random.default_rng(0), []
    for _ in range(replicate_count):
        predictions = draw_predictions(design, rng)
        estimates = metrics.estimate_scores(predictions, positive=POSITIVE)
        estimates["ppv"], estimates["npv"] = estimate_predictive_values(predictions, positive=POSITIVE)
        replicates.append({name: estimates[name] for name in SCORES.values()})
    return summarize_intervals(replicates, compute_true_scores(design))


def simulate_differences(design, other_recall, correlation, replicate_count):
    rng, other_design, replicates = np.random.default_rng(0), replace(design, recall=other_recall), []
    names = {name: f"{name}[{POSITIVE}]" if name in ("f1", "auc") else name for name in DIFFERENCES.values()}
    for _ in range(replicate_count):
        patients, labels = draw_samples(design, rng)
        latent, noise = (draw_latent_values(design, patients, labels, rng) for _ in range(2))
        first = make_predictions(design, patients, labels, latent, rng)
        if correlation is None:
            second = draw_predictions(other_design, rng, prefix="other-")
        else:
            other_latent = correlation * latent + np.sqrt(1 - correlation**2) * noise
            second = make_predictions(other_design, patients, labels, other_latent, rng)
        replicates.append({name: metrics.estimate_difference(first, second, metric) for name, metric in names.items()})
    true_scores, other_scores = compute_true_scores(design), compute_true_scores(other_design)
    return summarize_intervals(replicates, {name: true_scores[name] - other_scores[name] for name in names})


def print_row(title, cells):
    print("|", " | ".join([title, *cells]), "|", flush=True)


def print_header(titles):
    print()
    print_row("Test set", titles)
    print("|---" * (len(titles) + 1) + "|")


if __name__ == "__main__":
    threadpool_limits(1)
    replicate_count, summaries = int(sys.argv[1]) if sys.argv[1:] else 2000, {}
    print_header(SCORES)
    for title, design in DESIGNS.items():
        summaries[title] = simulate_scores(design, replicate_count)
        print_row(title, [f"{100 * coverage:.1f}" for coverage in summaries[title]["coverage"]])
    print_row(
        "Mean width, 100 + 100 at 80%", [f"{100 * width:.1f}" for width in summaries["100 + 100 at 80%"]["width"]]
    )
    print_header(DIFFERENCES)
    for title, pair in PAIRS.items():
        print_row(
            title, [f"{100 * coverage:.1f}" for coverage in simulate_differences(*pair, replicate_count)["coverage"]]
        )

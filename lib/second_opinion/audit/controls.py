"""Shortcut baselines and other controls, which measure how much of a score needs no diagnostic information.

A shortcut baseline's input is a file's properties, an image's border, a thumbnail or a row's position. A high score
shows that the shortcut is available to a full model, and not that the model uses it.
"""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from second_opinion.audit.originals import OriginalFilesView
from second_opinion.datasets.cohort import Cohort, Samples, View
from second_opinion.datasets.dataset import Dataset
from second_opinion.evaluation import Experiment, Published, Study
from second_opinion.features import Backbone, Flatten, Resize
from second_opinion.features.base import ImageStep
from second_opinion.models import MLP
from second_opinion.readers.pixels import resize_image
from second_opinion.stats import metrics
from second_opinion.stats.metrics import Estimate
from second_opinion.storage.records import Outcome

SHORTCUT_INPUTS = {
    "metadata_only": "the file's width, height, mode and format",
    "border_only": "the outer tenth of the image",
    "border_network": "the outer tenth of the image (through MobileNetV2)",
    "thumbnail": "the image at 8 × 8 pixels",
    "row_order": "the row's position in the file",
    "shuffled_labels": "everything, but with the labels shuffled",
}


class BorderPixels(ImageStep):
    """The outer 3 pixels of the image at 32 × 32, which no interior pixel affects."""

    takes_colour = True

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Return the border pixels as a vector, scaled to [0, 1]."""
        is_border = np.pad(np.zeros((26, 26), bool), 3, constant_values=True)
        return np.asarray(resize_image(image, 32)[is_border].ravel() / np.float32(255))


class InteriorMask(ImageStep):
    """The image with all but its outer tenth set to zero."""

    takes_colour = True

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Return a copy of the image with its interior set to zero."""
        rows, columns = (n // 10 for n in image.shape[:2])
        masked = image.copy()
        masked[rows : -rows or None, columns : -columns or None] = 0
        return masked


def make_border_network(pretrained: bool) -> Any:
    """Make a shortcut baseline that classifies a frozen MobileNetV2's features of the image's outer tenth."""
    return make_pipeline(
        InteriorMask(), Backbone(pretrained=pretrained), StandardScaler(), MLP(epochs=15, batch_size=64)
    )


@dataclass(frozen=True)
class MetadataView(OriginalFilesView):
    """A cohort whose features are the properties of the source files."""

    def load_samples(self, data: Dataset) -> Samples:
        """Load the width, height, aspect ratio, and codes for the colour mode and the file format."""
        files = super().load_samples(data).index
        codes = [
            files[column].map(lambda name: zlib.crc32(name.upper().encode()) % 1000) for column in ("mode", "format")
        ]
        X = np.c_[files["width"], files["height"], files["width"] / files["height"], *codes]
        return Samples(X, files)


@dataclass(frozen=True)
class RowOrderView(View):
    """A cohort whose only feature is the row number."""

    def load_samples(self, data: Dataset) -> Samples:
        """Load each sample's position in the dataset."""
        return Samples(self.select_rows(data)[:, None].astype(float), self.cohort.load_samples(data).index)


@dataclass(frozen=True)
class RowNumberColumnView(View):
    """A table cohort with each sample's position in the dataset as its last column, as an `id` column gives it."""

    def load_samples(self, data: Dataset) -> Samples:
        """Load the samples, and append their positions."""
        samples = self.cohort.load_samples(data)
        return Samples(np.c_[samples.X, self.select_rows(data)], samples.index)


@dataclass(frozen=True)
class ShuffledLabelsView(View):
    """A cohort with randomly permuted labels."""

    def load_samples(self, data: Dataset) -> Samples:
        """Load the samples, and permute their labels with the cohort's seed."""
        samples = self.cohort.load_samples(data)
        return Samples(samples.X, samples.index.assign(label=np.random.default_rng(self.seed).permutation(samples.y)))


@dataclass(frozen=True)
class ReshuffledLabelsView(View):
    """A cohort whose labels have a different permutation for each `draw`."""

    draw: int = 1

    def load_samples(self, data: Dataset) -> Samples:
        """Load the samples, and permute their labels with the cohort's seed and `draw`."""
        samples = self.cohort.load_samples(data)
        labels = np.random.default_rng([self.seed, self.draw]).permutation(samples.y)
        return Samples(samples.X, samples.index.assign(label=labels))


def make_shortcut_baselines(cohort: Cohort | View) -> dict[str, tuple[Any, Cohort | View]]:
    """Return the unfitted estimator and the cohort of each shortcut baseline that applies, by name.

    Images get no "row_order" baseline: they are stored by class, so their order always predicts the label.
    """
    trees = ExtraTreesClassifier(100, min_samples_leaf=2, class_weight="balanced")
    if cohort.size is None:
        return {"row_order": (trees, RowOrderView(cohort))}
    return {
        "metadata_only": (trees, MetadataView(cohort)),
        "border_only": (make_pipeline(BorderPixels(), trees), cohort),
        "thumbnail": (make_pipeline(Resize(8), Flatten(), trees), cohort),
    }


def run_shortcut_baselines(
    study: Study, name: str, cohort: Cohort | View, protocol: Published
) -> dict[str, Experiment]:
    """Fit and score the shortcut baselines of the experiment `name`, on the splits of `protocol`."""
    return {
        model: study.run(name, estimator, baseline_cohort, protocol, model, keep_training=False)
        for model, (estimator, baseline_cohort) in make_shortcut_baselines(cohort).items()
    }


def run_with_shuffled_labels(study: Study, result: Experiment, draw: int = 0, **settings: Any) -> Experiment:
    """Refit an experiment's pipeline on one split with permuted labels. A score above chance indicates leakage.

    `draw` numbers the permutation. `settings` override parameters of the pipeline, such as its epochs.
    """
    cohort = ReshuffledLabelsView(result.cohort, draw) if draw else ShuffledLabelsView(result.cohort)
    model = f"shuffled_labels_{draw + 1}" if draw else "shuffled_labels"
    return study.run(result.name, result.estimator, cohort, limit_protocol(result.splitter), model, settings, False)


def limit_protocol(protocol: Published, runs: int = 1) -> Published:
    """Restrict a protocol to its first test size and its first `runs` runs."""
    return replace(protocol, test_sizes=protocol.test_sizes[:1], runs=min(runs, protocol.runs))


def compare_with_chance(predictions: pd.DataFrame) -> tuple[Estimate, bool]:
    """Return the balanced accuracy, and whether its whole interval is above chance."""
    balanced_accuracy = metrics.estimate_scores(predictions, auc=False)["macro_sensitivity"]
    return balanced_accuracy, balanced_accuracy.low > 1 / len(metrics.get_classes(predictions))


def compute_accuracy_ceiling(samples: Samples) -> Outcome:
    """Compute the highest accuracy that any model can reach on these rows: each distinct row gets its modal label.

    Missing values are equal to each other. The details are `ceiling`, and the counts of `distinct` and of all `rows`.
    """
    codes = np.unique(np.nan_to_num(samples.X, nan=np.inf), axis=0, return_inverse=True)[1]
    counts = pd.crosstab(codes, samples.y)
    return Outcome(
        {}, {"ceiling": float(counts.max(axis=1).sum() / len(codes)), "distinct": len(counts), "rows": len(codes)}
    )

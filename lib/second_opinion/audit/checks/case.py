"""The interface through which checks access an experiment under audit."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from second_opinion.evaluation import Experiment
from second_opinion.stats.metrics import Estimate

BALANCED_ACCURACY = "macro_sensitivity"
TABLE, IMAGES, LIST = "table", "images", "list"


@dataclass
class Copies:
    """The duplicate pairs among the samples."""

    pairs: pd.DataFrame  # sample, label, other_sample, other_label
    noun: str  # "image", "row" or "file"
    sample_count: int
    is_certain: bool = True  # False if chance could explain this many equal rows
    detectable_fraction: float = 1.0  # the fraction of samples whose copy would be detected


@dataclass
class Inspection:
    """The samples, for the checks that read the data and not the predictions."""

    index: pd.DataFrame  # sample, label, group, fold, and tested: the test mask of the headline's first split
    inputs: pd.DataFrame  # the feature columns; none for images
    coded: set[str] = field(default_factory=set)  # the inputs that are nominal codes
    metadata_ranks: dict[str, np.ndarray] = field(default_factory=dict)  # the ranks of the other columns, such as ids
    has_own_split: bool = False  # whether `tested` is the study's own test set, and not a cross-validation fold
    class_names: dict[str, str] = field(default_factory=dict)  # the display name of each label


class Case:
    """An experiment under audit. A member that a subclass cannot provide is empty or None.

    Attributes
    ----------
    kind : {"table", "images", "list"}
        A list has labels and file names, but neither feature columns nor images.
    metric : str
        The score to compare: "accuracy", or "macro_sensitivity" for balanced accuracy.
    patient_source : str
        How patients were identified, as a phrase for a report, or "".
    patients_were_discovered : bool
        Whether the patients were inferred, and not declared by the data.
    grouped_split_caveat : str
        How the split by patient differs from the random one in more than its grouping, as a sentence, or "".
    """

    kind = TABLE
    metric = BALANCED_ACCURACY
    patient_source = ""
    patients_were_discovered = False
    grouped_split_caveat = ""

    @property
    def metric_name(self) -> str:
        """The display name of `metric`."""
        return "balanced accuracy" if self.metric == BALANCED_ACCURACY else self.metric

    @property
    def predictions(self) -> pd.DataFrame | None:
        """The held-out predictions whose score is under audit."""
        return None

    @property
    def train_test_samples(self) -> dict[str, tuple[pd.Series, pd.Series]]:
        """The training and the test sample names of each of the study's own splits, by split name."""
        return {}

    @property
    def patient_by_sample(self) -> pd.Series | None:
        """The patient ids, indexed by sample name."""
        return None

    @property
    def copies(self) -> Copies | None:
        """The duplicates among the samples."""
        return None

    @property
    def inspection(self) -> Inspection | None:
        """The samples and their feature columns."""
        return None

    @property
    def adjacent_neighbour_fraction(self) -> float:
        """The fraction of images whose nearest neighbour is within three positions in file order."""
        return 0.0

    @property
    def random_and_grouped_predictions(self) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
        """By model name, the predictions on a random split and on a grouped split, both with patient ids."""
        return {}

    @property
    def external(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """One model's predictions on its internal test set, and on an external one."""
        return None

    @property
    def occlusion(self) -> tuple[dict[str, np.ndarray], Estimate, float] | None:
        """The result of `occlusion.compute_average_maps`."""
        return None

    @property
    def fitted_counts(self) -> dict[str, int]:
        """The training sample count of each step of a fitted model that records one."""
        return {}

    @property
    def refitted_predictions(self) -> pd.DataFrame | None:
        """The held-out predictions of a fitted model, after a refit on its training set alone."""
        return None

    @property
    def reference_predictions(self) -> list[pd.DataFrame]:
        """The held-out predictions of each baseline, on the split of a fitted model for tabular data."""
        return []

    def run_shortcut_baseline(self, model: str) -> list[Experiment]:
        """Score the shortcut baseline named `model`, and return one experiment for each protocol."""
        return []

    def run_with_shuffled_labels(self, draw: int) -> Experiment | None:
        """Fit and score the model on permuted labels. `draw` numbers the permutation, from 0."""
        return None

    def compute_summary_features(self, rows: np.ndarray) -> pd.DataFrame:
        """Return low-dimensional features of the samples at the positions `rows` of `inspection`."""
        return pd.DataFrame()

    def get_sample_name(self, sample: str) -> str:
        """Return the name that a message may use for a sample, or "" if it must not be named."""
        return ""

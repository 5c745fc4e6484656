"""Patient ids for grouped splits: inferred from the images, or fixed by a dataset's official split."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, pair_confusion_matrix

from second_opinion.datasets.cohort import Cohort, Samples, View
from second_opinion.datasets.dataset import Dataset
from second_opinion.errors import UserError
from second_opinion.evaluation import Experiment, Grouped
from second_opinion.features import GLCM, Moments
from second_opinion.storage.records import Outcome

OFFICIAL_SPLIT_CAVEAT = (
    "The publisher's split has other training and test sets, so the difference need not come from shared patients."
)
SLICES_PER_GROUP = 40  # about two patients: merging patients is harmless, and splitting one leaks


def infer_groups(images: np.ndarray, labels: np.ndarray, per_group: int = SLICES_PER_GROUP) -> np.ndarray:
    """Infer patient-like groups of CT slices, which must be in file order. No group spans two classes.

    Texture depends on the scanner and the patient, and changes little between adjacent slices. So Ward's method merges
    adjacent slices of each class, until the clusters hold `per_group` slices on average.
    """
    texture = np.c_[GLCM().transform(images), Moments().transform(images)]
    texture = (texture - texture.mean(axis=0)) / (texture.std(axis=0) + 1e-9)
    groups = np.empty(len(images), object)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        neighbours = sparse.diags([1.0, 1.0], [-1, 1], (len(rows), len(rows)))
        clustering = AgglomerativeClustering(max(1, round(len(rows) / per_group)), connectivity=neighbours)
        groups[rows] = [f"{label}/inferred {n}" for n in pd.factorize(clustering.fit_predict(texture[rows]))[0]]
    return groups.astype(str)


@dataclass(frozen=True)
class InferredPatientsView(View):
    """The same samples, with groups inferred from the order and the texture of the slices."""

    per_group: int = SLICES_PER_GROUP

    def load_samples(self, data: Dataset) -> Samples:
        """Load the samples, with inferred groups in place of patients."""
        ordered_images = Cohort(self.dataset, size=128).read_rows(data, np.arange(len(data.index)))
        groups = infer_groups(ordered_images, data.index["label"].to_numpy(str), self.per_group)
        samples = self.cohort.load_samples(data)
        return Samples(samples.X, samples.index.assign(group=groups[self.select_rows(data)]))


def score_grouping(patients: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """Score inferred groups against the true patients, over all pairs of slices.

    `kept_together` is the fraction of same-patient pairs that share a group; the others can leak across a split.
    `purity` is the fraction of same-group pairs that are of one patient.
    """
    (_, merged), (split, both) = pair_confusion_matrix(patients, groups).tolist()
    return {
        "kept_together": both / max(both + split, 1),
        "purity": both / max(both + merged, 1),
        "adjusted_rand": float(adjusted_rand_score(patients, groups)),
    }


def score_inference(inferred: Samples, known: Samples) -> Outcome:
    """Score the groups of `inferred` on the files whose `sha256` is also in `known`, which has patient ids."""
    both = inferred.index.merge(known.index.drop_duplicates("sha256"), on="sha256", suffixes=("", "_known"))
    scores = score_grouping(both["group_known"].to_numpy(str), both["group"].to_numpy(str))
    counts = {
        "images": len(both),
        "patients": both["group_known"].nunique(),
        "groups": inferred.index["group"].nunique(),
    }
    return Outcome({"groups": both[["sample", "group", "group_known"]]}, scores | counts)


@dataclass(frozen=True)
class Official(Grouped):
    """The publisher's own test set, whose patients are in neither its training nor its validation set."""

    name: ClassVar[str] = "grouped"

    def test_sets(self, index: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return the mask of the publisher's test set, as the run "official"."""
        if "official_split" not in index:
            raise UserError(
                "Official requires a dataset with an `official_split` column; this one has no official split."
            )
        return {"official": (index["official_split"] == "test").to_numpy()}


def get_patient_ids(grouped: Experiment) -> pd.Series:
    """Return the patient id or inferred group of each sample in an experiment that was split by patient."""
    return grouped.predictions(split="all").drop_duplicates("sample").set_index("sample")["group"]

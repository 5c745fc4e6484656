"""The controls that are run on the datasets themselves: shortcut baselines, and counts of duplicates."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from second_opinion.audit import controls, duplicates
from second_opinion.audit.originals import OriginalFilesView
from second_opinion.datasets.cohort import Cohort, View
from second_opinion.evaluation import Experiment, Published, Study
from second_opinion.papers.controls import patients
from second_opinion.papers.controls.paper_case import select_internal_pairs


@dataclass(frozen=True)
class DatasetControls:
    """One dataset's shortcut baselines, and its numbers of duplicate pairs."""

    baselines: dict[str, dict[str, Experiment]]  # by protocol, then by model
    exact_count: int
    near_count: int
    conflict_count: int  # pairs whose labels differ


class DatasetAudit:
    """Finds the duplicates among the image datasets `names`, and runs the controls on any dataset."""

    def __init__(self, study: Study, names: list[str]) -> None:
        self.study, self.names = study, names
        self.pairs = duplicates.find_duplicate_pairs(study, *names)
        self.controls: dict[str, DatasetControls] = {}

    def count_overlaps(self) -> pd.DataFrame:
        """Count the images of each dataset (row) that have a duplicate in each dataset (column)."""
        swapped = self.pairs.rename(
            columns=lambda name: name.removeprefix("other_") if name.startswith("other_") else f"other_{name}"
        )
        images = pd.concat([self.pairs, swapped])[["dataset", "sample", "other_dataset"]].drop_duplicates()
        counts = pd.crosstab(images["dataset"], images["other_dataset"])
        return counts.reindex(self.names, columns=self.names, fill_value=0)

    def score_inferred_patients(self, inferred: View, labelled: Cohort) -> dict[str, Any]:
        """Score the groups of `inferred` against the patient ids of `labelled`, as `score_inference` does."""
        cohorts = {"inferred": OriginalFilesView(inferred), "known": OriginalFilesView(labelled)}
        return self.study.step(f"{inferred.dataset}/inference", patients.score_inference, **cohorts).details

    def run_controls(self, cohort: Cohort, grouped: tuple[Cohort | View, Published] | None = None) -> DatasetControls:
        """Score the shortcut baselines on a random split, and on the cohort and protocol in `grouped`."""
        name, protocol = cohort.dataset, Published(seed=self.study.seed)
        baselines = {"published": controls.run_shortcut_baselines(self.study, name, cohort, protocol)}
        if grouped:
            baselines["grouped"] = controls.run_shortcut_baselines(self.study, name, *grouped)
        pairs = select_internal_pairs(self.pairs, name)
        exact_count, conflict_count = int(pairs["exact"].sum()), int((pairs["label"] != pairs["other_label"]).sum())
        self.controls[name] = DatasetControls(baselines, exact_count, len(pairs) - exact_count, conflict_count)
        return self.controls[name]

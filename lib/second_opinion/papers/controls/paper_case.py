"""The evidence that checks require of a paper's experiment. It comes from records, so it needs no data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.audit import controls, duplicates, external_validation, occlusion
from second_opinion.audit.checks import Case
from second_opinion.audit.checks.case import BALANCED_ACCURACY, IMAGES, TABLE, Copies
from second_opinion.audit.checks.metadata import Metadata, has_constant_scores
from second_opinion.errors import UserError
from second_opinion.evaluation import Experiment, Study
from second_opinion.papers.controls import patients, reference_model
from second_opinion.stats.metrics import Estimate


@dataclass
class PaperCase(Case):
    """A headline experiment, and the control experiments that have been run on it so far."""

    study: Study
    headline: Experiment
    grouped: Experiment | None = None  # the same method, split by patient
    external_test: Experiment | None = None  # the same method, scored on another dataset
    baselines: dict[str, dict[str, Experiment]] = field(default_factory=dict)  # by protocol, then by model
    references: dict[str, Experiment] = field(default_factory=dict)  # the reference model, by protocol
    shuffled_settings: dict[str, Any] = field(default_factory=dict)  # overrides for the runs on shuffled labels
    shuffled_runs: dict[int, Experiment] = field(default_factory=dict)  # by permutation number
    occlusion_sample_count: int = 0  # per class

    metric = "accuracy"  # as in the papers

    def __post_init__(self) -> None:
        self.kind = TABLE if self.headline.cohort.size is None else IMAGES

    @property
    def patient_source(self) -> str:  # type: ignore[override]
        """The source of the grouped experiment's patient ids, as text."""
        if self.grouped and isinstance(self.grouped.cohort, patients.InferredPatientsView):
            return "inference from the order and texture of the slices, which may join several into one"
        return "the dataset's own ids"

    @property
    def grouped_split_caveat(self) -> str:  # type: ignore[override]
        """The caveat of a publisher's split, which is not drawn as the random splits are."""
        is_official = self.grouped is not None and isinstance(self.grouped.splitter, patients.Official)
        return patients.OFFICIAL_SPLIT_CAVEAT if is_official else ""

    @property
    def predictions(self) -> pd.DataFrame:
        """The held-out predictions that give the headline's accuracy."""
        return self.headline.predictions(self.headline.main_run)

    @cached_property
    def train_test_samples(self) -> dict[str, tuple[pd.Series, pd.Series]]:
        """The training samples and the test samples of each run in `predictions`."""
        runs = self.headline.predictions(self.headline.main_run, "all").groupby("run", sort=False)
        return {
            str(run): (rows.loc[rows["split"] == "train", "sample"], rows.loc[rows["split"] == "test", "sample"])
            for run, rows in runs
        }

    @property
    def patient_by_sample(self) -> pd.Series | None:
        """Each sample's patient id in the grouped experiment."""
        return patients.get_patient_ids(self.grouped) if self.grouped else None

    @cached_property
    def copies(self) -> Copies | None:
        """The duplicates among the headline's images."""
        if self.kind == TABLE:
            return None
        dataset, predictions = self.headline.cohort.dataset, self.headline.predictions(split="all")
        pairs = duplicates.find_duplicate_pairs(self.study, dataset)
        # Clusters are formed first, since an image outside the cohort can link two that are inside it.
        clusters = duplicates.group_duplicate_pairs(select_internal_pairs(pairs, dataset))
        clusters = clusters[clusters.index.isin(predictions["sample"])]
        repeats = clusters[clusters.duplicated()]
        originals = repeats.map(pd.Series(clusters.index, clusters.array).groupby(level=0).first())
        labels = predictions.drop_duplicates("sample").set_index("sample")["label"]
        pairs = pd.DataFrame({"sample": originals.to_numpy(), "other_sample": repeats.index}, dtype=str)
        pairs = pairs.assign(label=pairs["sample"].map(labels), other_label=pairs["other_sample"].map(labels))
        return Copies(pairs, "image", len(labels))

    @property
    def random_and_grouped_predictions(self) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
        """The method's predictions on the paper's split, and on the split by patient."""
        if self.grouped is None:
            return {}
        tables, patient_ids = (self.predictions, self.grouped.predictions()), self.patient_by_sample
        published, grouped = (rows.assign(group=rows["sample"].map(patient_ids)) for rows in tables)
        return {"the method": (published, grouped)}

    @property
    def external(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """The predictions of the first split's model on its test set, and on the external dataset."""
        if self.external_test is None:
            return None
        return self.external_test.predictions(split="home"), self.external_test.predictions()

    @property
    def occlusion(self) -> tuple[dict[str, np.ndarray], Estimate, float] | None:
        """The occlusion maps of the first split's model."""
        if not self.occlusion_sample_count:
            return None
        return occlusion.compute_average_maps(self.study, self.headline, self.occlusion_sample_count)

    @property
    def experiments(self) -> list[Experiment]:
        """The headline, and the grouped experiment if there is one."""
        return [self.headline, *([self.grouped] if self.grouped else [])]

    @property
    def best_shortcut(self) -> Experiment:
        """The most accurate shortcut baseline. The thumbnail is excluded, because it can show the disease."""
        if self.headline.protocol not in self.baselines:
            raise UserError(f"{self.headline.name} has no shortcut baselines; call run_shortcut_controls first.")
        baselines = self.baselines[self.headline.protocol].values()
        candidates = (baseline for baseline in baselines if baseline.model != "thumbnail")
        return max(candidates, key=lambda baseline: baseline.accuracy.value)

    @property
    def external_score(self) -> Estimate:
        """The balanced accuracy on the external dataset, whose classes may differ in size."""
        if self.external_test is None:
            raise UserError(f"{self.headline.name} has no external test; call run_external_validation first.")
        return self.external_test.score(BALANCED_ACCURACY)

    def run_shortcut_baseline(self, model: str) -> list[Experiment]:
        """Return the shortcut baseline `model` under each protocol that `run_baselines` has scored."""
        return [baselines[model] for baselines in self.baselines.values() if model in baselines]

    def run_with_shuffled_labels(self, draw: int) -> Experiment:
        """Train the headline's pipeline on permutation number `draw` of the labels."""
        result = controls.run_with_shuffled_labels(self.study, self.headline, draw, **self.shuffled_settings)
        self.shuffled_runs[draw] = result
        return result

    def run_baselines(self, network: bool) -> None:
        """Score the shortcut baselines under each protocol. `network` adds the slow pretrained border baseline."""
        self.baselines = {}
        for experiment in self.experiments:
            name, cohort = experiment.name, experiment.cohort
            protocol = controls.limit_protocol(experiment.splitter, runs=experiment.splitter.runs)
            baselines = controls.run_shortcut_baselines(self.study, name, cohort, protocol)
            if network:
                estimator, model = controls.make_border_network(not self.study.demo), "border_network"
                baselines[model] = self.study.run(name, estimator, cohort, protocol, model, keep_training=False)
            self.baselines[experiment.protocol] = baselines

    def select_informative_baselines(self, protocol: str) -> dict[str, Experiment]:
        """Select a protocol's shortcut baselines, without that of file properties if those are constant."""
        return {
            model: baseline
            for model, baseline in self.baselines.get(protocol, {}).items()
            if model not in Metadata.baseline_names or not has_constant_scores(baseline)
        }

    def run_references(self) -> list[tuple[Experiment, Experiment]]:
        """Score the reference model under each of the method's protocols. Return (method, reference) pairs."""
        pairs = [(method, reference_model.run_reference_model(self.study, method)) for method in self.experiments]
        if self.external_test:
            cohort = reference_model.resize_cohort(self.study, self.external_test.cohort)
            pairs.append((self.external_test, external_validation.validate_externally(self.study, pairs[0][1], cohort)))
        self.references = {method.protocol: reference for method, reference in pairs}
        return pairs


def select_internal_pairs(pairs: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """Select the duplicate pairs whose two samples are both in `dataset`."""
    return pairs[(pairs["dataset"] == dataset) & (pairs["other_dataset"] == dataset)]

"""One headline's method under each evaluation protocol that could have produced its claim."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from second_opinion.audit.controls import RowNumberColumnView, limit_protocol
from second_opinion.evaluation import Experiment, claim_protocols
from second_opinion.evaluation.seeds import PooledExperiment
from second_opinion.evaluation.steps import evaluate_held_out
from second_opinion.papers.controls.paper_case import PaperCase
from second_opinion.papers.controls.patients import Official
from second_opinion.rendering.record_links import Source
from second_opinion.stats.metrics import Estimate

OWN_SPLIT = "its own split"
AUGMENTATION_BASIS = "It augments, and our copy does not say whether before the split."
_WHOLE_DATASET_COUNTS = "Its counts are as large as its whole dataset."


@dataclass(frozen=True)
class ProtocolScore:
    """A score under one protocol. `basis` is what in the paper allows the protocol, or "" if nothing does."""

    name: str
    estimate: Estimate
    basis: str
    source: Source


@dataclass(frozen=True)
class ClaimProtocols:
    """A claim and its scores. `omissions` has a sentence for each protocol that cannot be run."""

    title: str
    claimed: float
    scores: list[ProtocolScore]
    omissions: list[str]

    def is_reached(self, score: ProtocolScore) -> bool:
        """Return whether the claim is inside or below the score's interval, as the verdict "reproduced" requires."""
        return self.claimed <= score.estimate.high

    def find_best_reading(self) -> ProtocolScore | None:
        """Return the highest score that the paper allows, or None if that is the score on its own split."""
        best = max((score for score in self.scores if score.basis), key=lambda score: score.estimate.value)
        return None if best.name == OWN_SPLIT else best


def list_recorded_scores(
    case: PaperCase, result: PooledExperiment, claim: pd.Series, class_metrics: list[str], has_whole_counts: bool
) -> list[ProtocolScore]:
    """List the scores that need no further fit. `class_metrics` are those for which the paper repeats the claim."""
    run = claim["run"] if claim["run"] in result.first.runs else None
    scores = [
        ProtocolScore(OWN_SPLIT, result.score(claim["metric"], run), "This is our reading of its protocol.", result)
    ]
    if case.grouped:
        name = "the publisher's split by patient" if isinstance(case.grouped.splitter, Official) else "split by patient"
        basis = "Our copy does not say whether patients are kept apart."
        scores.insert(0, ProtocolScore(name, case.grouped.score(claim["metric"]), basis, case.grouped))
    for metric in class_metrics:
        name = f"{metric.removeprefix('accuracy[').removesuffix(']')} against the rest"
        scores.append(ProtocolScore(name, result.score(metric, run), "It gives the same figure for that task.", result))
    estimate, basis = result.first.score(claim["metric"], run, "all"), _WHOLE_DATASET_COUNTS * has_whole_counts
    return [*scores, ProtocolScore("training samples included", estimate, basis, result.first)]


def run_further_protocols(
    case: PaperCase, metric: str, has_whole_counts: bool, fold_count: int, id_column_basis: str, augmentation_basis: str
) -> list[ProtocolScore]:
    """Refit the headline's tuned pipeline under each remaining protocol. An empty `id_column_basis` omits that one."""
    headline, scores = case.headline, []
    first_split = limit_protocol(headline.splitter)

    def run_protocol(protocol_name: str, name: str, basis: str, function: Any, **arguments: Any) -> None:
        arguments = {"estimator": headline.estimator, "samples": headline.cohort} | arguments
        record = case.study.step(f"{headline.name}/{protocol_name}.{headline.model}", function, **arguments)
        # It stays out of `study.experiments`, and so out of results.csv, whose scores are all held out.
        result = Experiment(
            headline.name, headline.model, protocol_name, headline.cohort, record, positive=headline.positive
        )
        scores.append(ProtocolScore(name, result.score(metric), basis, result))

    name, basis = f"pooled {fold_count}-fold cross-validation", _WHOLE_DATASET_COUNTS * has_whole_counts
    function: Any = claim_protocols.evaluate_pooled_folds
    run_protocol("pooled_folds", name, basis, function, fold_count=fold_count, seed=headline.seed)
    if claim_protocols.find_sampler_index(headline.estimator) is not None:
        name, function = "augmentation before the split", claim_protocols.evaluate_augmented_before_split
        run_protocol("augmented_first", name, augmentation_basis, function, protocol=first_split)
    if id_column_basis:
        name, cohort = "row number as an id", RowNumberColumnView(headline.cohort)
        run_protocol("id_column", name, id_column_basis, evaluate_held_out, samples=cohort, protocol=first_split)
    return scores


def list_omissions(case: PaperCase) -> list[str]:
    """Describe the protocols that do not apply to a headline."""
    omissions = []
    if not case.grouped:
        has_patients = (case.predictions["group"] != "").any()
        reason = "this notebook runs none" if has_patients else "our data does not link samples to one"
        omissions.append(f"There is no split by patient, because {reason}.")
    if claim_protocols.find_sampler_index(case.headline.estimator) is None:
        omissions.append("The method has no augmentation to move before the split.")
    return omissions

"""The results of the control experiments, as `PaperAudit` returns them and a report shows them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from second_opinion.audit.checks import Result
from second_opinion.evaluation import Experiment
from second_opinion.rendering.record_links import Source
from second_opinion.stats.comparison import Comparison
from second_opinion.stats.metrics import Estimate


class CheckOutcome(NamedTuple):
    """A check's result, the experiment that was checked, and the sources of the result's numbers."""

    experiment: Experiment
    result: Result
    sources: list[Source]


@dataclass(frozen=True)
class ModelComparison:
    """The paper's method against another model. `paired.difference` is the method's lead."""

    title: str
    method: Experiment
    other: Experiment
    paired: Comparison


@dataclass(frozen=True)
class ShortcutControls:
    """The shortcut baselines on one experiment's splits, and the checks that use them."""

    experiments: list[Experiment]  # the method under each protocol, the published one first
    baselines: dict[str, dict[str, Experiment]]  # by protocol, then by model
    best_baseline: Experiment
    lead: Estimate  # of the method's accuracy over that of `best_baseline`
    outcomes: list[CheckOutcome]


@dataclass(frozen=True)
class OfficialSplit:
    """The method and the reference model on a dataset's official test set."""

    method: Experiment
    reference: Experiment


@dataclass(frozen=True)
class ExternalTest:
    """One model on its internal test set (the split "home") and on an external dataset (the split "test")."""

    training: Experiment
    external: Experiment
    scores: dict[str, dict[str, Estimate]]  # by split, then by title
    calibration_errors: dict[str, float]  # by split
    duplicate_count: int  # external images that are excluded because the training dataset has a duplicate


@dataclass(frozen=True)
class ExternalValidation:
    """External tests, and the check of each one's drop in score."""

    tests: list[ExternalTest]
    outcomes: list[CheckOutcome]


@dataclass(frozen=True)
class Occlusion:
    """Occlusion maps, each averaged over `per_class` held-out images, and the check of their edges."""

    maps: dict[tuple[str, str], np.ndarray]  # by dataset and class
    per_class: int
    outcomes: list[CheckOutcome]


@dataclass(frozen=True)
class OptimizerComparison:
    """The paper's optimizer against others, on one experiment's tuning problem."""

    experiment: Experiment
    differences: pd.DataFrame  # from `leads.add_shares`
    details: dict[str, Any]
    scoring: str  # the validation metric
    seed_deviation: float  # the standard deviation of held-out accuracy over seeds; NaN for one seed


@dataclass(frozen=True)
class Generalization:
    """The data of the generalisation chart."""

    panels: list[dict[str, Any]]  # the `ladders` of `summary.json`
    experiments: list[Experiment]  # those whose scores the panels hold


@dataclass(frozen=True)
class FilledChecklist:
    """The leakage checklist, with a row for each kind of leakage."""

    rows: pd.DataFrame
    same_data: bool  # whether our dataset is known to be the paper's
    sources: list[Source]  # of the numbers in its evidence

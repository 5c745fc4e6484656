"""Pool an experiment's scores over seeds. Each seed has its own cohort draw, split and search."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from second_opinion.evaluation.experiment import Experiment
from second_opinion.stats import metrics
from second_opinion.stats.metrics import Estimate
from second_opinion.stats.t_interval import compute_t_interval


def pool_seed_scores(seed_scores: Sequence[float], combined: Estimate, minimum: float = 0.0) -> Estimate:
    """Return the mean of `seed_scores`, with a 95% interval that is clipped to `minimum` and 1.

    Each side adds two margins in quadrature: the t interval's, and that of `combined`, the score of all seeds'
    predictions. Seeds also differ in their test samples, so that variance counts twice and the result is conservative.
    """
    if len(seed_scores) == 1:
        return combined
    mean, seed_margin, _ = compute_t_interval(seed_scores)
    low_margin, high_margin = np.hypot(seed_margin, [combined.value - combined.low, combined.high - combined.value])
    return Estimate(mean, float(max(mean - low_margin, minimum)), float(min(mean + high_margin, 1)), combined.n)


@dataclass(repr=False)
class PooledExperiment:
    """One experiment per seed, from `Study.repeat`. The first gives the name, and may have more splits."""

    experiments: list[Experiment]
    _combined_scores: dict[bool, dict[str, Estimate]] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"<{self.first.model} on {self.first.name}, {len(self.experiments)} seeds: accuracy {self.accuracy}>"

    @property
    def first(self) -> Experiment:
        """The experiment with the study's seed."""
        return self.experiments[0]

    @property
    def later_seeds(self) -> "PooledExperiment":
        """The other seeds, on which no design choice was made."""
        return PooledExperiment(self.experiments[1:])

    @property
    def accuracy(self) -> Estimate:
        """Held-out accuracy on the main split."""
        return self.score()

    def select_experiments(self, run: str | None = None, split: str = "test") -> list[Experiment]:
        """Select the seeds that a score pools. Only the first has training predictions and further test sizes."""
        is_main_split = run is None or self.first.main_runs == [run]
        return self.experiments if is_main_split and split == "test" else [self.first]

    def score(self, metric: str = "accuracy", run: str | None = None, split: str = "test") -> Estimate:
        """Pool `Experiment.score` over the seeds of `select_experiments`."""
        if len(self.select_experiments(run, split)) == 1:
            return self.first.score(metric, run, split)
        seed_scores = [experiment.score(metric).value for experiment in self.experiments]
        predictions = pd.concat([experiment.predictions() for experiment in self.experiments], ignore_index=True)
        if metric == "mean_squared_error":
            return pool_seed_scores(seed_scores, metrics.estimate_mean_squared_error(predictions))
        needs_auc = "auc" in metric
        if needs_auc not in self._combined_scores:
            self._combined_scores[needs_auc] = metrics.estimate_scores(predictions, needs_auc, self.first.positive)
        return pool_seed_scores(
            seed_scores, self._combined_scores[needs_auc][metric], minimum=-1 if metric == "mcc" else 0
        )

    @property
    def accuracy_std(self) -> float:
        """The standard deviation of held-out accuracy between seeds, or NaN for one seed."""
        return float(pd.Series([experiment.accuracy.value for experiment in self.experiments]).std())

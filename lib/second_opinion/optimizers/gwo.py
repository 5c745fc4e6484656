"""The grey wolf optimizer, and the adaptive variant of shmdnn."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from second_opinion.optimizers.driver import Optimizer, Run, select_best


@dataclass(frozen=True)
class GWO(Optimizer):
    """Each wolf moves to the mean of three steps, one about each of the three best points so far."""

    smallest_population: ClassVar[int] = 3

    def compute_coefficient(self, elapsed: float, values: np.ndarray) -> np.ndarray | float:
        """Compute the coefficient a. Above 1, a wolf may overshoot its leader."""
        return 2 * (1 - elapsed)

    def moves(self, run: Run) -> None:
        """Propose points to `run` until its budget is spent."""
        x, values = run.evaluate(run.scatter(self.population))
        leaders = select_best(3, (x, values))
        while True:
            u = run.rng.random((2, 3, *x.shape))
            leader_points = leaders[0][:, None]
            steps = (
                self.compute_coefficient(run.elapsed, values) * (2 * u[0] - 1) * np.abs(2 * u[1] * leader_points - x)
            )
            x, values = run.evaluate((leader_points - steps).mean(axis=0))
            leaders = select_best(3, leaders, (x, values))


@dataclass(frozen=True)
class AGWO(GWO):
    """GWO whose coefficient a adapts to each wolf's rank: from a / 2 for the best to 3a / 2 for the worst.

    This adaptation is ours. The paper defines AGWO, and its "random support" fitness, in an algorithm and
    equations that our copy lacks.
    """

    def compute_coefficient(self, elapsed: float, values: np.ndarray) -> np.ndarray | float:
        """Return the coefficient a for each wolf, from its rank among `values`."""
        rank = values.argsort(kind="stable").argsort() / (len(values) - 1)
        return super().compute_coefficient(elapsed, values) * (0.5 + rank[:, None])

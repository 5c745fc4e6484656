"""Ant colony optimization, and its hybrid with ant lions from aco_alo_svm (section 5.5)."""

from dataclasses import dataclass

import numpy as np

from second_opinion.optimizers.alo import run_alo
from second_opinion.optimizers.driver import Optimizer, Run


@dataclass(frozen=True)
class ACO(Optimizer):
    """Ants choose one of `levels` equal cells per coordinate, then a point inside it.

    A cell is chosen in proportion to its pheromone times the share of ants that last chose it,
    raised to `beta` (eq. 16); one extra ant, spread evenly, keeps every cell possible. Chosen cells
    relax towards `tau0` at rate `phi` (eq. 17). That alone never moves the pheromone, so the best
    point's cells are also reinforced at rate `rho`. The defaults are the paper's Table 2.

    Parameters
    ----------
    levels : int, default=20
        The cells that each coordinate's range is cut into.
    rho : float, default=0.7
        The rate at which the best point's cells are reinforced.
    beta : float, default=0.8
        The power to which a cell's share of the last ants is raised.
    phi : float, default=0.3
        The rate at which a visited cell's pheromone returns to `tau0`.
    tau0 : float, default=0.2
        The pheromone of every cell at the start.
    """

    levels: int = 20
    rho: float = 0.7
    beta: float = 0.8
    phi: float = 0.3
    tau0: float = 0.2

    def initialize_colony(self, run: Run) -> np.ndarray:
        """Evaluate and return the points that the colony starts from."""
        return run.evaluate(run.scatter(self.population))[0]

    def moves(self, run: Run) -> None:
        """Propose points to `run` until its budget is spent."""
        n, d = self.population, len(run.low)
        cell_width = np.where(run.width > 0, run.width, 1.0) / self.levels
        row_starts = np.arange(d) * self.levels

        def count_visits(points: np.ndarray) -> np.ndarray:
            cells = np.minimum(((points - run.low) / cell_width).astype(int), self.levels - 1)
            return np.bincount((cells + row_starts).ravel(), minlength=d * self.levels).reshape(d, -1)

        pheromone = np.full((d, self.levels), self.tau0)
        ants = self.initialize_colony(run)
        while True:
            visit_counts = count_visits(ants)
            pheromone = self.tau0 + (pheromone - self.tau0) * (1 - self.phi) ** visit_counts
            pheromone += self.rho * (1 - pheromone) * count_visits(run.best_x)
            cumulative_weights = (pheromone * ((visit_counts + 1 / self.levels) / (n + 1)) ** self.beta).cumsum(axis=1)
            cell_indices = (run.rng.random((n, d, 1)) * cumulative_weights[:, -1:] > cumulative_weights).sum(axis=2)
            ants, _ = run.evaluate(run.low + (cell_indices + run.rng.random((n, d))) * cell_width)


@dataclass(frozen=True)
class ACOALO(ACO):
    """ALO spends the first half of the budget, and its best ants start the colony (section 5.5.1).

    Both halves run on any budget of three or more. Under four generations' worth, there are
    fewer antlions, so that ALO still iterates once.
    """

    def initialize_colony(self, run: Run) -> np.ndarray:
        """Evaluate and return the points that the colony starts from."""
        antlion_count = max(1, min(self.population, run.budget // 4))
        return run_alo(run, antlion_count, iteration_count=max(1, run.budget // (2 * antlion_count) - 1))[0]

"""The water strider algorithm of edlfm_si (section 3.3)."""

from dataclasses import dataclass

import numpy as np

from second_opinion.optimizers.driver import Optimizer, Run


@dataclass(frozen=True)
class WSA(Optimizer):
    """Water striders (eq. 6-10). All territories move at once.

    Parameters
    ----------
    territory_size : int, default=2
        Striders per territory; any left over join the first territories.
    attraction : float, default=0.5
        The probability p of eq. 7 that the female accepts the keystone.
    """

    territory_size: int = 2
    attraction: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= self.territory_size <= self.population:
            raise ValueError(
                f"territory_size must be from 2 to population={self.population}; got {self.territory_size}."
            )

    def moves(self, run: Run) -> None:
        """Propose points to `run` until its budget is spent."""
        n, rng = self.population, run.rng
        territory_count = n // self.territory_size
        # Row j holds the ranks assigned to territory j; a short row repeats its last rank.
        ranks = np.arange(territory_count)[:, None] + territory_count * np.arange(-(-n // territory_count))
        ranks = np.where(ranks < n, ranks, ranks - territory_count)
        x, values = run.evaluate(run.scatter(n))
        while True:
            members = values.argsort(kind="stable")[ranks]
            territories, keystone = x[members], members[:, -1]
            previous_values = values[keystone]

            step = rng.random(x[keystone].shape) + (rng.random((territory_count, 1)) >= self.attraction)
            x[keystone], values[keystone] = run.evaluate(x[keystone] + (territories[:, 0] - x[keystone]) * step)

            failed_mating = values[keystone] >= previous_values
            i = keystone[failed_mating]
            x[i], values[i] = run.evaluate(x[i] + 2 * rng.random(x[i].shape) * (run.best_x - x[i]))

            failed_feeding = values[keystone] >= previous_values
            i, low, high = (
                keystone[failed_feeding],
                territories[failed_feeding].min(axis=1),
                territories[failed_feeding].max(axis=1),
            )
            x[i], values[i] = run.evaluate(low + rng.random(low.shape) * (high - low))

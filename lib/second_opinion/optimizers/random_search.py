"""Random search: the baseline that a swarm has to beat."""

from dataclasses import dataclass
from typing import ClassVar

from second_opinion.optimizers.driver import Optimizer, Run


@dataclass(frozen=True)
class RandomSearch(Optimizer):
    """Independent uniform draws. `population` only sets how many are evaluated at once."""

    smallest_population: ClassVar[int] = 1

    def moves(self, run: Run) -> None:
        """Propose points to `run` until its budget is spent."""
        while True:
            run.evaluate(run.scatter(self.population))

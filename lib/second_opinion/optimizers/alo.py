"""The ant lion optimizer of aco_alo_svm (section 4)."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from second_opinion.optimizers.driver import Optimizer, Run, select_best

STEPS_PER_LOOKUP = 12  # steps of a walk drawn at once; the tables for this many fit the processor's cache


@cache
def _tabulate_walks(steps: int) -> np.ndarray:
    """Return the end, minimum and maximum of every walk of `steps` steps from zero, in shape (3, 2**steps)."""
    path = (2 * (np.arange(2**steps)[:, None] >> np.arange(steps) & 1) - 1).cumsum(axis=1)
    return np.array([path[:, -1], path.min(axis=1, initial=0), path.max(axis=1, initial=0)], np.int32)


def sample_walk_positions(rng: np.random.Generator, size: int, t: int, length: int) -> np.ndarray:
    """Return each random walk's position, as a fraction of its range (eq. 1-3).

    Only a walk's extremes and one position matter, so it advances a table look-up at a time.
    """
    position, low, high = np.zeros((3, size), np.int32)
    segment_ends = []
    for segment_length in (t, length - t):
        full_count, remainder = divmod(segment_length, STEPS_PER_LOOKUP)
        for steps, lookup_count in ((STEPS_PER_LOOKUP, full_count), (remainder, int(remainder > 0))):
            if lookup_count:
                walk_indices = rng.integers(2**steps, size=(lookup_count, size), dtype=np.uint16)
                end, minimum, maximum = _tabulate_walks(steps).take(walk_indices, axis=1)
                start = position + end.cumsum(axis=0, dtype=np.int32) - end
                low = np.minimum(low, (start + minimum).min(axis=0))
                high = np.maximum(high, (start + maximum).max(axis=0))
                position = start[-1] + end[-1]
        segment_ends.append(position)
    return (segment_ends[0] - low) / (high - low)


def compute_shrink_ratio(elapsed: float) -> float:
    """Compute the ratio I of eq. 4-5, by which the traps narrow."""
    stage = sum(elapsed > threshold for threshold in (0.1, 0.5, 0.75, 0.9, 0.95))
    return 1 + 10 ** (stage + 1) * elapsed if stage else 1.0


def run_alo(run: Run, n: int, iteration_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Initialize the antlions at random, and iterate the ant lion update."""
    antlions, values = select_best(n, run.evaluate(run.scatter(n)))
    rank_weights = np.arange(n, 0, -1) / (n * (n + 1) / 2)  # roulette by 1 / f would fail at f <= 0
    for t in range(1, iteration_count + 1):
        walks = sample_walk_positions(run.rng, 2 * antlions.size, t, iteration_count).reshape(2, n, -1)
        centres = (antlions[run.rng.choice(n, n, p=rank_weights)] + antlions[0]) / 2
        ants = centres + (walks.mean(axis=0) - 0.5) * run.width / compute_shrink_ratio(t / iteration_count)
        antlions, values = select_best(n, (antlions, values), run.evaluate(ants))
    return antlions, values


@dataclass(frozen=True)
class ALO(Optimizer):
    """Each ant is the mean of two random walks: round a roulette-chosen antlion, and round the elite."""

    def moves(self, run: Run) -> None:
        """Propose points to `run` until its budget is spent."""
        run_alo(run, self.population, iteration_count=(run.budget - 1) // self.population)

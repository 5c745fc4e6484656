"""Traces of optimizers on small problems that can be drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from second_opinion.optimizers import ACO, Optimizer, RandomSearch
from second_opinion.optimizers.alo import compute_shrink_ratio

Objective2D = Callable[[Any, Any], Any]  # takes arrays of x and of y

BOUNDS = ((-6.0, 6.0), (-3.0, 3.0))


@dataclass(frozen=True)
class SearchTrace:
    """A search of an `Objective2D` inside `BOUNDS`."""

    points: np.ndarray  # shape (trial_count, 2), in order of evaluation
    values: np.ndarray  # shape (trial_count,)
    grid: tuple[np.ndarray, np.ndarray, np.ndarray]  # x, y and the objective on a regular mesh


def trace_search(optimizer: Optimizer, objective: Objective2D, trial_count: int, seed: int) -> SearchTrace:
    """Minimize `objective`, and record every evaluated point."""
    batches = []

    def evaluate_batch(points: np.ndarray) -> Any:
        batches.append(points)
        return objective(*points.T)

    optimizer.minimize(evaluate_batch, BOUNDS, trial_count, seed, vectorized=True)
    points = np.concatenate(batches)
    x, y = np.meshgrid(np.linspace(*BOUNDS[0], 61), np.linspace(*BOUNDS[1], 31))
    return SearchTrace(points, objective(*points.T), (x, y, objective(x, y)))


def compute_median_minima(
    optimizer: Optimizer, objective: Objective2D, trial_count: int, seed_count: int
) -> tuple[float, float]:
    """Return the median over seeds of the minimum that `optimizer` finds, and that of random search."""

    def compute_median(searcher: Optimizer) -> float:
        results = (
            searcher.minimize(lambda points: objective(*points.T), BOUNDS, trial_count, seed, vectorized=True)
            for seed in range(seed_count)
        )
        return float(np.median([result.fun for result in results]))

    return compute_median(optimizer), compute_median(RandomSearch(trial_count))


def trace_ant_routes(colony: ACO, generation_count: int, seed: int) -> list[tuple[np.ndarray, float]]:
    """Minimize the length of a route through three waypoints, between two end points at y = 0.

    Returns each generation's y coordinates, of shape (population, 5), and its mean route length.
    """
    generations = []

    def compute_lengths(waypoints: np.ndarray) -> np.ndarray:
        routes = np.pad(waypoints, ((0, 0), (1, 1)))
        lengths = np.asarray(np.hypot(1, np.diff(routes)).sum(axis=1))
        generations.append((routes, float(lengths.mean())))
        return lengths

    colony.minimize(compute_lengths, [(-2, 2)] * 3, generation_count * colony.population, seed, vectorized=True)
    return generations


def simulate_trapped_walk(step_count: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a random walk, the radius of ALO's trap at each step, and the walk rescaled into that trap."""
    walk = np.r_[0, np.random.default_rng(seed).choice([-1, 1], step_count).cumsum()]
    radius = 1 / np.array([compute_shrink_ratio(step / step_count) for step in range(step_count + 1)])
    return walk, radius, (2 * (walk - walk.min()) / np.ptp(walk) - 1) * radius

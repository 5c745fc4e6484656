"""Gravitational search, and the enhanced variant of egso_hdlm (section 2.3)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from second_opinion.optimizers.driver import Optimizer, Run

Draw = Callable[[tuple[int, ...]], np.ndarray]


def compute_masses(values: np.ndarray) -> np.ndarray:
    """Compute the agents' masses (eq. 23-24). The worst agent, and any that failed, has mass 0."""
    finite = np.isfinite(values)
    if not finite.any():
        return np.full(len(values), 1 / len(values))
    best, worst = values[finite].min(), values[finite].max()
    mass = np.where(finite, (worst - values) / (worst - best) if worst > best else 1.0, 0.0)
    return mass / mass.sum()


class CatMap:
    """Eq. 31 as a source of uniform draws: each element of a draw follows an orbit of its own."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.x, self.y = x, y

    def __call__(self, shape: tuple[int, ...]) -> np.ndarray:
        size = int(np.prod(shape))
        x, y = self.x[:size], self.y[:size]
        x += y
        x -= np.floor(x)
        y += x  # x + 2y, since x has already moved
        y -= np.floor(y)
        return x.reshape(shape).copy()


@dataclass(frozen=True)
class GSA(Optimizer):
    """Gravitational search (eq. 22-30).

    Parameters
    ----------
    population : int, default=30
    gravity : float, default=0.5
        The gravitational constant G at the start, as a share of the box's diagonal. G is a length:
        the usual fixed 100 stalls when the optimum is far from the middle of a wide box.
    decay : float or None, default=20.0
        G falls as exp(-decay t / T), as in the original GSA. With None it falls linearly (eq. 21),
        as in the paper's own plain GSA, which is EGSO's parent.
    """

    gravity: float = 0.5
    decay: float | None = 20.0

    def _compute_gravity_factor(self, elapsed: float) -> float:
        if self.decay is None:
            return 1 - elapsed
        return float(np.exp(-self.decay * elapsed))

    def make_random_source(self, run: Run) -> Draw:
        """Return the source of uniform random numbers for `run`."""
        return run.rng.random

    def moves(self, run: Run) -> None:
        """Propose points to `run` until its budget is spent."""
        n, d = self.population, len(run.low)
        draw = self.make_random_source(run)
        scale = np.where(run.width > 0, run.width, 1.0)
        x, values = run.evaluate(run.low + run.width * draw((n, d)))
        g0 = self.gravity * np.sqrt(d) * run.width
        velocity = np.zeros((n, d))
        while True:
            mass = compute_masses(values)
            k = round(n - (n - max(1, 0.02 * n)) * run.elapsed)
            heaviest_indices = np.argsort(-mass, kind="stable")[:k]
            normalized = x / scale
            offset = normalized[heaviest_indices] - normalized[:, None]
            distance = np.sqrt(np.einsum("ijd,ijd->ij", offset, offset))
            offset *= draw(offset.shape)
            acceleration = np.einsum("ij,ijd->id", mass[heaviest_indices] / (distance + np.finfo(float).eps), offset)
            velocity = draw((n, d)) * velocity + g0 * self._compute_gravity_factor(run.elapsed) * acceleration
            x, values = run.evaluate(x + velocity)


@dataclass(frozen=True)
class EGSO(GSA):
    """The paper's GSA, in which G falls linearly (eq. 21), with every draw taken from the cat map (eq. 31).

    Parameters
    ----------
    decay : float, optional
        As for `GSA`. None is the paper's linear fall.
    """

    decay: float | None = None

    def make_random_source(self, run: Run) -> Draw:
        """Return the cat map as the source of uniform random numbers for `run`."""
        return CatMap(*run.rng.random((2, self.population**2 * len(run.low))))

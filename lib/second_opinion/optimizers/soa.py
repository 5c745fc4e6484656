"""The seagull optimizer as the prose of qsgoa_dl describes it (section 3.3), and its quantum variant."""

from dataclasses import dataclass

import numpy as np

from second_opinion.optimizers.driver import Optimizer, Run


@dataclass(frozen=True)
class SOA(Optimizer):
    """The seagull optimizer as reconstructed from the paper's prose. It differs from the code in circulation.

    Our copy of the paper lacks its displayed equations.

    Parameters
    ----------
    population : int, default=30
    alpha, beta : float, default=1.0 and 0.1
        The spiral's radius is r = α exp(β k), for an angle k up to 2π. Our copy gives neither constant.
        The defaults favour the paper: at β = 1 the spiral is so wide that most moves end on a bound.
    """

    alpha: float = 1.0
    beta: float = 0.1

    def _compute_positions(self, run: Run, x: np.ndarray) -> np.ndarray:
        """Apply migration, then the spiral attack on the best point. An agent draws one B and one angle."""
        a = 2 * (1 - run.elapsed)
        u, k = run.rng.random((2, len(x), 1))
        k *= 2 * np.pi
        distance = np.abs(a * x + 2 * a**2 * u * (run.best_x - x))
        r = self.alpha * np.exp(self.beta * k)
        return distance * (r**3 * np.cos(k) * np.sin(k) * k) + run.best_x

    def moves(self, run: Run) -> None:
        """Propose points to `run` until its budget is spent."""
        x, _ = run.evaluate(run.scatter(self.population))
        while True:
            x, _ = run.evaluate(self._compute_positions(run, x))


@dataclass(frozen=True)
class QSGOA(SOA):
    """SOA with a Q-bit for each coordinate of each seagull.

    Our copy of the paper does not show how bits and positions are coupled. Here, observing 1 lets the coordinate
    take its seagull move, and 0 leaves it at the best point's value; a seagull always moves in at
    least one. The rotation gate then turns each Q-bit that differs from the bits behind the best
    point by `rotation` towards them. A Q-bit is held as the angle of (α, β) = (cos, sin), so the
    gate is an addition and α² + β² stays 1.

    Parameters
    ----------
    rotation : float, optional
        The angle by which the gate turns a Q-bit, in radians. Our copy gives none. By default it is π / 2 divided by
        the number of generations, within 0.01π to π / 6, so that the gate acts on any budget. 0 disables the gate.
    margin : float, default=0.05 * np.pi
        The least angle between a Q-bit and either pure state, which keeps both observations possible.
    """

    rotation: float | None = None
    margin: float = 0.05 * np.pi

    def compute_rotation(self, budget: int) -> float:
        """Return the gate's angle for a search of `budget` evaluations."""
        if self.rotation is not None:
            return self.rotation
        generation_count = max(1, (budget - 1) // self.population)
        return float(np.clip(np.pi / 2 / generation_count, 0.01 * np.pi, np.pi / 6))

    def moves(self, run: Run) -> None:
        """Propose points to `run` until its budget is spent."""
        x, _ = run.evaluate(run.scatter(self.population))
        n, d = x.shape
        angles, rotation = np.full((n, d), np.pi / 4), self.compute_rotation(run.budget)
        best_bits = None
        while True:
            bits = run.rng.random((n, d)) >= np.cos(angles) ** 2
            all_zero_rows = np.flatnonzero(~bits.any(axis=1))
            bits[all_zero_rows, run.rng.integers(d, size=len(all_zero_rows))] = True
            previous_best = run.best_f
            x, values = run.evaluate(np.where(bits, self._compute_positions(run, x), run.best_x))
            if best_bits is None or run.best_f < previous_best:
                best_bits = bits[values.argmin()]
            angles = np.clip(angles + rotation * (best_bits.astype(int) - bits), self.margin, np.pi / 2 - self.margin)

"""The driver that owns the budget, the bounds, the history and the random generator."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    """The outcome of `Optimizer.minimize`.

    Attributes
    ----------
    x : ndarray of shape (d,)
        The best point.
    fun : float
        Its value.
    nfev : int
        Evaluations spent: always the whole budget.
    history : ndarray
        The best value so far, after each evaluation.
    failures : list of tuple
        For each evaluation that raised or gave NaN, its number (from 0) and the cause.
    """

    x: np.ndarray
    fun: float
    nfev: int
    history: np.ndarray
    failures: list[tuple[int, str]]


class _BudgetExhaustedError(Exception):
    """Ends an algorithm's loop from inside `Run.evaluate`."""


class Run:
    """The state of one minimisation: its bounds, its random generator, and `evaluate`.

    Parameters
    ----------
    objective : callable
        The function to minimise.
    box : ndarray of shape (d, 2)
        The low and high bound of each coordinate.
    budget : int
        The number of evaluations.
    seed : int or None
        Seeds `rng`.
    vectorized : bool
        Whether `objective` takes many points at once.

    Attributes
    ----------
    low, high, width : ndarray of shape (d,)
        The bounds, and the distance between them.
    rng : Generator
        The source of every random number.
    spent : int
        The evaluations so far.
    best_x : ndarray of shape (d,)
        The best point so far.
    best_f : float
        Its value.
    """

    def __init__(
        self, objective: Callable[..., Any], box: np.ndarray, budget: int, seed: int | None, vectorized: bool
    ) -> None:
        self.low, self.high = box[:, 0], box[:, 1]
        self.width = self.high - self.low
        self.budget = budget
        self.rng = np.random.default_rng(seed)
        self.spent = 0
        self.best_x = self.low + self.width / 2
        self.best_f = np.inf
        self.values = np.empty(budget)
        self.failures: list[tuple[int, str]] = []
        self._objective = objective
        self._vectorized = vectorized

    @property
    def elapsed(self) -> float:
        """The papers' t / T: the share of the budget spent."""
        return self.spent / self.budget

    def scatter(self, n: int) -> np.ndarray:
        """Draw points uniformly from the box.

        Parameters
        ----------
        n : int
            How many.

        Returns
        -------
        ndarray of shape (n, d)
            They are not evaluated.
        """
        return self.low + self.width * self.rng.random((n, len(self.low)))

    def evaluate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Evaluate points. Once the budget is spent, this ends the algorithm's loop.

        Parameters
        ----------
        points : ndarray of shape (n, d)
            They may lie outside the box.

        Returns
        -------
        tuple of ndarray
            The points clipped to the box, and their values. A failure's value is infinite.
        """
        points = np.clip(points, self.low, self.high)[: self.budget - self.spent]
        if not len(points):
            return points, np.empty(0)
        values = self._compute_values(points.copy())
        self.values[self.spent : self.spent + len(values)] = values
        self.spent += len(values)
        best_index = values.argmin()
        if values[best_index] < self.best_f:
            self.best_x, self.best_f = points[best_index].copy(), values[best_index]
        if self.spent == self.budget:
            raise _BudgetExhaustedError
        return points, values

    def _compute_values(self, points: np.ndarray) -> np.ndarray:
        errors: dict[int, Exception] = {}
        if self._vectorized:
            values = np.array(self._objective(points), dtype=float)
            if values.shape != (len(points),):
                raise ValueError(f"A vectorized objective must return shape (n,); got {values.shape}.")
        else:
            values = np.full(len(points), np.nan)
            for i, point in enumerate(points):
                try:
                    values[i] = self._objective(point)
                except Exception as error:
                    errors[i] = error
        for index in np.flatnonzero(np.isnan(values)).tolist():
            cause = errors.get(index) or FloatingPointError("the value is NaN")
            self.failures.append((self.spent + index, f"{type(cause).__name__}: {cause}"))
            logger.info("Evaluation %d failed: %s", *self.failures[-1])
            values[index] = np.inf
        return values


@dataclass(frozen=True)
class Optimizer(ABC):
    """Base class of all optimizers. A subclass holds its settings as fields and implements `moves`.

    Parameters
    ----------
    population : int, default=30
        The number of agents.
    """

    population: int = 30
    smallest_population: ClassVar[int] = 2

    def __post_init__(self) -> None:
        if not isinstance(self.population, int | np.integer) or self.population < self.smallest_population:
            raise ValueError(
                f"{type(self).__name__} needs an integer population of at least "
                f"{self.smallest_population}; got population={self.population!r}."
            )

    @abstractmethod
    def moves(self, run: Run) -> None:
        """Pass points to `run.evaluate` for ever. The driver ends the loop when the budget is spent.

        Parameters
        ----------
        run : Run
            The minimisation: its bounds, its random generator and `evaluate`.
        """

    def minimize(
        self,
        f: Callable[..., Any],
        bounds: ArrayLike,
        max_evaluations: int = 15_000,
        seed: int | None = 0,
        vectorized: bool = False,
    ) -> Result:
        """Minimise `f` inside `bounds`, with exactly `max_evaluations` evaluations.

        Parameters
        ----------
        f : callable
            Takes a point of shape (d,) and returns a number. If `vectorized`, takes (n, d) and
            returns (n,). A point that gives NaN, or raises on its own, ranks last.
        bounds : array-like
            One (low, high) pair per dimension.
        max_evaluations : int, default=15000
            The budget.
        seed : int or None, default=0
            Seeds a local generator. Global random state is neither read nor changed.
        vectorized : bool, default=False
            Whether `f` takes many points at once.

        Returns
        -------
        Result
            The best point, and the history of the search.

        Examples
        --------
        >>> from second_opinion.optimizers import GWO
        >>> result = GWO(population=10).minimize(lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 2, 500)
        >>> result.x.round(1).tolist(), result.nfev
        ([1.0, 1.0], 500)
        """
        box = np.asarray(bounds, dtype=float)
        if box.ndim != 2 or box.shape[1] != 2 or not len(box):
            raise ValueError("bounds must be a sequence of (low, high) pairs.")
        if not np.isfinite(box).all() or (box[:, 0] > box[:, 1]).any():
            raise ValueError("Each bound must be finite, with low <= high.")
        if not isinstance(max_evaluations, int | np.integer) or max_evaluations < 1:
            raise ValueError(f"max_evaluations must be a positive integer; got max_evaluations={max_evaluations!r}.")
        run = Run(f, box, int(max_evaluations), seed, vectorized)
        with suppress(_BudgetExhaustedError):
            self.moves(run)
        if run.spent < run.budget:
            raise RuntimeError(f"{type(self).__name__}.moves returned before the budget was spent.")
        if len(run.failures) == run.budget:
            raise RuntimeError(f"Every evaluation failed. The first: {run.failures[0][1]}")
        history = np.minimum.accumulate(run.values)
        return Result(run.best_x, float(run.best_f), run.spent, history, run.failures)


def select_best(n: int, *populations: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Merge several populations, and keep the best points. Earlier points win ties."""
    points, values = (np.concatenate(part) for part in zip(*populations, strict=True))
    order = values.argsort(kind="stable")[:n]
    return points[order], values[order]

"""Comparison of an optimizer with baselines, on a user's objective."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.evaluation.benchmarks.comparators import make_baselines, make_parents
from second_opinion.evaluation.benchmarks.rank_tests import adjust_p_values
from second_opinion.optimizers import Optimizer
from second_opinion.runtime import progress
from second_opinion.stats.t_interval import compute_t_interval


def compare_optimizers(
    objective: Callable[[np.ndarray], float],
    bounds: Sequence[tuple[float, float]],
    optimizer: Optimizer,
    against: Mapping[str, Optimizer] | None = None,
    budgets: Sequence[int] = (30, 100),
    seeds: int = 20,
    vectorized: bool = False,
) -> pd.DataFrame:
    """Compare the minima that an optimizer and its comparators find with equal budgets, paired by seed.

    The objective is evaluated `seeds * sum(budgets)` times for each optimizer. If it is a validation
    score, the comparison shows which optimizer tunes it best, and not how the tuned model does on new data.

    Parameters
    ----------
    objective : callable
        Maps a point to the value to minimize.
    bounds : sequence of (low, high)
        The range of each coordinate.
    optimizer : Optimizer
        The optimizer under test.
    against : dict of str to Optimizer, optional
        The comparators, by name. By default the optimizer's parents, random search and TPE.
    budgets : sequence of int, default=(30, 100)
        The evaluation counts at which to compare.
    seeds : int, default=20
        The number of searches per optimizer and budget. At least 3.
    vectorized : bool, default=False
        Whether `objective` takes an array of points.

    Returns
    -------
    DataFrame
        For each comparator and budget: the `difference` by which the optimizer's minimum is lower on average,
        its 95% interval from `low` to `high`, and the `p` of a paired t test after Holm's correction.
        `outcome` is "better", "worse" or "no clear difference", and `ruled_out` is the largest absolute
        difference inside the interval.

    Examples
    --------
    >>> from second_opinion.optimizers import GWO, RandomSearch
    >>> table = compare_optimizers(lambda x: (x**2).sum(), [(-5, 9)] * 4, GWO(10), {"random": RandomSearch()}, [200])
    >>> table["outcome"].item()
    'better'
    """
    comparators = dict(make_parents(optimizer) | make_baselines(optimizer.population) if against is None else against)
    if seeds < 3:
        raise UserError(f"seeds must be at least 3; got seeds={seeds}")
    if not comparators:
        raise UserError(f"against must have at least 1 optimizer; got against={against!r}")
    if not budgets:
        raise UserError(f"budgets must have at least 1 value; got budgets={budgets!r}")

    def find_minima(searcher: Optimizer, budget: int) -> np.ndarray:
        results = [searcher.minimize(objective, bounds, budget, seed, vectorized=vectorized) for seed in range(seeds)]
        progress_bar.update()
        return np.array([result.fun for result in results])

    rows = []
    with progress.make_progress_bar("searches", len(budgets) * (len(comparators) + 1)) as progress_bar:
        for budget in budgets:
            minima = find_minima(optimizer, budget)
            for name, comparator in comparators.items():
                mean, margin, p_value = compute_t_interval(find_minima(comparator, budget) - minima)
                rows.append((type(optimizer).__name__, name, budget, mean, mean - margin, mean + margin, p_value))
    table = pd.DataFrame(rows, columns=["optimizer", "against", "budget", "difference", "low", "high", "p"])
    table["p"] = adjust_p_values(table["p"].to_numpy())
    outcome = np.where(table["p"] < 0.05, np.where(table["difference"] > 0, "better", "worse"), "no clear difference")
    return table.assign(outcome=outcome, ruled_out=table[["low", "high"]].abs().max(axis=1))

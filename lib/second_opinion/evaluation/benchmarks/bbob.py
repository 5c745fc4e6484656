"""The 24 noiseless functions of the BBOB suite (Hansen et al., 2009), through IOHexperimenter.

`runs` has one row per search, with its `function`, `instance`, `optimizer` and `best`, the smallest error found.
"""

import numpy as np
import pandas as pd

from second_opinion.optimizers import Optimizer
from second_opinion.runtime import progress
from second_opinion.stats.t_interval import compute_t_interval
from second_opinion.storage.records import Outcome

FUNCTION_IDS = range(1, 25)
TARGET_PRECISION = 1e-8  # the suite's final target: smaller errors tie


def minimize_bbob_functions(optimizer: Optimizer, dimensions: int, budget: int, instances: range) -> Outcome:
    """Minimize each instance of each function once. An instance shifts and rotates its function, and seeds a search."""
    import ioh

    rows = []
    with progress.make_progress_bar(type(optimizer).__name__, len(FUNCTION_IDS)) as bar:
        for function_id in FUNCTION_IDS:
            for instance in instances:
                problem = ioh.get_problem(function_id, instance, dimensions, ioh.ProblemClass.BBOB)
                bounds, seed = np.c_[problem.bounds.lb, problem.bounds.ub], 1000 * instance + function_id
                minimum = optimizer.minimize(problem, bounds, budget, seed, vectorized=True).fun
                error = max(minimum - problem.optimum.y, TARGET_PRECISION)
                rows.append({"function": function_id, "instance": instance, "best": error})
            bar.update()
    return Outcome({"runs": pd.DataFrame(rows)})


def _estimate_over_functions(values: pd.Series) -> dict[str, float]:
    """Return the `mean` of `values` and its 95% t interval. The unit is the function, whose instances are alike."""
    mean, margin, _ = compute_t_interval(values.groupby(level="function").mean())
    return {"mean": mean, "low": mean - margin, "high": mean + margin}


def _pivot_errors(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.pivot_table("best", ["function", "instance"], "optimizer", sort=False)


def estimate_mean_ranks(runs: pd.DataFrame) -> pd.DataFrame:
    """Estimate each optimizer's rank on an instance, where 1 is best. The rows are sorted by `mean`."""
    ranks = _pivot_errors(runs).rank(axis=1)
    rows = [{"optimizer": name} | _estimate_over_functions(ranks[name]) for name in ranks]
    return pd.DataFrame(rows).sort_values("mean", kind="stable", ignore_index=True)


def estimate_win_rates(runs: pd.DataFrame, pairs: list[tuple[str, str]]) -> pd.DataFrame:
    """Estimate the fraction of instances on which each pair's `optimizer` beats its `comparator`. A tie counts half."""
    errors, rows = _pivot_errors(runs), []
    for optimizer, comparator in pairs:
        difference = errors[comparator] - errors[optimizer]
        wins = (difference > 0) + (difference == 0) / 2
        rows.append({"optimizer": optimizer, "comparator": comparator} | _estimate_over_functions(wins))
    return pd.DataFrame(rows).assign(
        low=lambda table: table["low"].clip(0), high=lambda table: table["high"].clip(0, 1)
    )

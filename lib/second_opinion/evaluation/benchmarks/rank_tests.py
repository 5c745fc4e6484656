"""Rank-based summaries and significance tests of benchmark runs.

`runs` has one row per run, with its `problem`, its `optimizer` and the `best` value found. Lower is better.
"""

from collections import Counter

import numpy as np
import pandas as pd
from scipy import stats

from second_opinion.evaluation.benchmarks.comparators import PARENTS

_BASELINES = ("RandomSearch", "TPE")


def summarize_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Compute each problem and optimizer's `median`, and its 10th and 90th percentiles as `low` and `high`."""
    groups = runs.groupby(["problem", "optimizer"], sort=False)["best"]
    summary = pd.DataFrame({"median": groups.median(), "low": groups.quantile(0.1), "high": groups.quantile(0.9)})
    return summary.reset_index()


def adjust_p_values(p_values: np.ndarray) -> np.ndarray:
    """Apply Holm's correction to a family of p-values, and keep their order."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1)), 1)
    return adjusted


def run_rank_tests(runs: pd.DataFrame) -> pd.DataFrame:
    """Test each variant against each of its comparators on each problem, by Mann-Whitney with Holm's correction.

    A variant is any optimizer but random search, TPE and the parents of those in `runs`. Its comparators are its
    parents, random search and TPE, or all the other optimizers if none of those ran.

    Returns a row per `problem`, `variant` and `comparator`. `wins` is the probability that a run of the variant beats
    one of the comparator, with a 95% interval from `wins_low` to `wins_high`. `p` is two-sided. `outcome` is "better"
    or "worse" if `corrected_p`, over the whole table, is below 0.05, and otherwise "unclear".
    """
    rows = []
    for problem, problem_runs in runs.groupby("problem", sort=False):
        minima = {
            str(name): values.to_numpy() for name, values in problem_runs.groupby("optimizer", sort=False)["best"]
        }
        non_variants = {*_BASELINES, *(parent for name in minima for parent in PARENTS.get(name, ()))}
        for variant in (name for name in minima if name not in non_variants):
            comparators = [name for name in (*PARENTS.get(variant, ()), *_BASELINES) if name in minima]
            for comparator in comparators or sorted(minima.keys() - {variant}):
                names = {"problem": problem, "variant": variant, "comparator": comparator}
                rows.append(names | _test_pair(minima[variant], minima[comparator]))
    if not rows:
        raise ValueError(
            f"runs must have a variant and a comparator; got optimizers {list(runs['optimizer'].unique())}"
        )
    tests = pd.DataFrame(rows)
    tests["corrected_p"] = adjust_p_values(tests["p"].to_numpy())
    direction = np.where(tests["wins"] > 0.5, "better", "worse")
    return tests.assign(outcome=np.where(tests["corrected_p"] >= 0.05, "unclear", direction))


def _test_pair(variant: np.ndarray, comparator: np.ndarray) -> dict[str, float]:
    """Compute the win probability, with a tie as half a win, its DeLong interval and its Mann-Whitney p-value."""
    wins = (1 + np.sign(comparator - variant[:, None])) / 2
    standard_error = np.sqrt(sum(wins.mean(axis=axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    low, high = np.clip(wins.mean() + 1.96 * standard_error * np.array([-1, 1]), 0, 1)
    statistic, p_value = stats.mannwhitneyu(comparator, variant)
    return {"wins": statistic / wins.size, "p": np.nan_to_num(p_value, nan=1), "wins_low": low, "wins_high": high}


def count_outcomes(tests: pd.DataFrame) -> Counter[str]:
    """Count the rows of `run_rank_tests` by `outcome`."""
    return Counter(tests["outcome"])


def compute_detection_limit(tests: pd.DataFrame) -> float | None:
    """Compute the highest win probability, of either optimizer, that an unclear test allows. None if all are clear."""
    unclear = tests[tests["outcome"] == "unclear"]
    return None if unclear.empty else float(max(unclear["wins_high"].max(), 1 - unclear["wins_low"].min()))

"""Summaries of the tables of `tuning.compare_on_problem`.

A lead is a difference in mean validation score. The attainable gain is the lead of the best known point over random
search, at the same budget. It is an upper bound, since noisy trials may hide that point from every optimizer. A share
is a lead divided by the attainable gain.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd
from scipy import special

from second_opinion.evaluation.benchmarks.tuning import BEST, PLANTED, RANDOM, REFERENCE, Design

MIN_SHARE = 0.5  # the share that must be ruled out at every budget, for `Answer.NO`


class Answer(Enum):
    """Whether an optimizer beats random search on one problem."""

    YES = auto()
    NO = auto()
    LITTLE_TO_GAIN = auto()
    INCONCLUSIVE = auto()


@dataclass(frozen=True)
class LeadSummary:
    """How many 95% intervals lie above 0 and below it, and the bounds that they put on any lead and any deficit."""

    comparison_count: int
    ahead_count: int
    behind_count: int
    max_lead: float
    max_deficit: float


def exclude_controls(differences: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows of the planted optimizer, the best known point and the reference optimizer."""
    return differences[~differences["optimizer"].isin([PLANTED, BEST, REFERENCE])]


def summarize_leads(differences: pd.DataFrame) -> LeadSummary:
    """Summarize at least one row. Neither bound is below 0."""
    low, high = differences["low"], differences["high"]
    return LeadSummary(len(low), int((low > 0).sum()), int((high < 0).sum()), max(high.max(), 0), max(-low.min(), 0))


def select_random_search_rows(differences: pd.DataFrame) -> pd.DataFrame:
    """Select the comparisons of a paper's optimizer with random search."""
    return exclude_controls(differences[differences["against"] == RANDOM])


def select_attainable_gains(differences: pd.DataFrame) -> pd.DataFrame:
    """Select the leads of the best known point over random search."""
    return differences[differences["optimizer"] == BEST]


def select_reference_leads(differences: pd.DataFrame) -> pd.DataFrame:
    """Select the leads of the reference optimizer over random search."""
    return differences[differences["optimizer"] == REFERENCE]


def estimate_ratio(numerators: pd.Series, denominators: pd.Series) -> tuple[float, float, float]:
    """Return the ratio of the means of paired values, and Fieller's 95% limits.

    All three are NaN if the interval of the denominators' mean contains 0, which leaves the ratio unbounded.
    """
    pairs, count = np.array([numerators, denominators]), len(numerators)
    means = pairs.mean(axis=1)
    (a, b), (_, c) = np.outer(means, means) - special.stdtrit(count - 1, 0.975) ** 2 * np.cov(pairs) / count
    if c <= 0:
        return math.nan, math.nan, math.nan
    root = math.sqrt(max(b**2 - a * c, 0))
    return means[0] / means[1], (b - root) / c, (b + root) / c


def add_shares(differences: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Add each lead's `share`, with its limits `share_low` and `share_high`, paired by the seeds of `runs`."""
    scores, shares = runs.pivot_table("score", ["budget", "seed"], "optimizer"), []
    for optimizer, comparator, budget in differences[["optimizer", "against", "budget"]].to_numpy():
        by_seed = scores.loc[budget]
        shares.append(estimate_ratio(by_seed[optimizer] - by_seed[comparator], by_seed[BEST] - by_seed[RANDOM]))
    return differences.join(pd.DataFrame(shares, differences.index, ["share", "share_low", "share_high"]))


def decide_answer(differences: pd.DataFrame) -> Answer:
    """Decide from one problem's rows of `add_shares`. The first case that applies decides.

    1. The interval of the lead over random search is above 0 at some budget: `YES`.
    2. The attainable gain exceeds that interval's half-width at some budget, so a lead was detectable, and a share of
       `MIN_SHARE` is ruled out at every budget: `NO`.
    3. The attainable gain is below the planted lead, which the design is sized to detect, at every budget:
       `LITTLE_TO_GAIN`.
    """
    rows = select_random_search_rows(differences).set_index("budget")
    gains = select_attainable_gains(differences).set_index("budget")["difference"]
    if (rows["low"] > 0).any():
        return Answer.YES
    if gains.gt(rows["high"] - rows["difference"]).any() and (rows["share_high"] < MIN_SHARE).all():
        return Answer.NO
    return Answer.LITTLE_TO_GAIN if gains.max() < Design.planted else Answer.INCONCLUSIVE

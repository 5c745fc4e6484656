"""The paired comparison of two models' predictions for the same held-out samples."""

import math
from dataclasses import dataclass

import pandas as pd

from second_opinion.errors import UserError
from second_opinion.stats import intervals, metrics
from second_opinion.stats.metrics import Estimate
from second_opinion.stats.percentages import format_percent


@dataclass(frozen=True, repr=False)
class Comparison:
    """The paired comparison that `Experiment.compare` returns. Its `repr` is a sentence.

    Attributes
    ----------
    metric : str
        The name of the compared score.
    score, other_score : Estimate
        Each result's score, on the splits that both were scored on.
    difference : Estimate
        `score` minus `other_score`, with its paired 95% interval.
    gained, lost : int
        The number of predictions that are correct in this result only, and in the other only.
    """

    metric: str
    score: Estimate
    other_score: Estimate
    difference: Estimate
    gained: int
    lost: int

    def __repr__(self) -> str:
        return f"{self.score} against {self.other_score}. {self.describe_effect('The change')}"

    def describe_effect(self, subject: str) -> str:
        """Describe the difference in a sentence. If its interval contains 0, state the sizes that are ruled out.

        Parameters
        ----------
        subject : str
            The sentence's subject: the component that this result has and the other lacks.

        Returns
        -------
        str
        """
        value, low, high = self.difference.value, self.difference.low, self.difference.high
        if low > 0:
            verb, magnitudes = "raises", (value, low, high)
        elif high < 0:
            verb, magnitudes = "lowers", (-value, -high, -low)
        else:
            bounds = f"a gain of more than {format_upper_bound(high)} points or a loss of more than "
            bounds += format_upper_bound(-low)
            return f"{subject} makes no clear difference to {self.metric}: {bounds} is ruled out."
        size, smallest, largest = map(format_percent, magnitudes)
        return f"{subject} {verb} {self.metric} by {size} points ({smallest} to {largest})."


def get_absolute_bound(difference: Estimate) -> float:
    """Return the largest absolute value in the interval of `difference`."""
    return max(-difference.low, difference.high)


def format_upper_bound(fraction: float) -> str:
    """Format an upper bound in percentage points, rounded up so that the printed value is still a bound."""
    return format_percent(math.ceil(1000 * fraction) / 1000)


def match_shared_splits(predictions: pd.DataFrame, other_predictions: pd.DataFrame) -> dict[str, str]:
    """Map each run of `predictions` to the run of `other_predictions` with the same samples and labels, if any."""
    other_runs = {test_set: run for run, test_set in _get_test_sets(other_predictions).items()}
    test_sets = _get_test_sets(predictions)
    return {run: other_runs[test_set] for run, test_set in test_sets.items() if test_set in other_runs}


def _get_test_sets(predictions: pd.DataFrame) -> dict[str, frozenset[tuple[str, str]]]:
    splits = predictions.groupby("run", sort=False)
    return {str(run): frozenset(zip(rows["sample"], rows["label"], strict=True)) for run, rows in splits}


def compare_predictions(
    predictions: pd.DataFrame, other_predictions: pd.DataFrame, metric: str, positive: str | None = None
) -> Comparison:
    """Compare two tables of held-out predictions on their shared splits. Raise `UserError` if they share none."""
    matches = match_shared_splits(predictions, other_predictions)
    if not matches:
        raise UserError(
            "These results were scored on different samples, so they cannot be paired. "
            "Run both with the same samples, protocol and seed."
        )
    first = predictions[predictions["run"].isin(matches)]
    index = pd.MultiIndex.from_arrays([first["run"].map(matches), first["sample"]], names=["run", "sample"])
    second = other_predictions.set_index(["run", "sample"]).loc[index].reset_index()
    second = second.assign(group=first["group"].to_numpy())
    pair = metrics.compute_score_intervals([first, second], [metric], positive)
    score, other_score = (Estimate(interval.value, interval.low, interval.high, len(first)) for interval in pair)
    difference = Estimate(score.value - other_score.value, *intervals.compute_difference_limits(*pair), len(first))
    is_correct, is_other_correct = ((rows["label"] == rows["predicted"]).to_numpy() for rows in (first, second))
    gained, lost = int((is_correct & ~is_other_correct).sum()), int((is_other_correct & ~is_correct).sum())
    return Comparison(metric, score, other_score, difference, gained, lost)

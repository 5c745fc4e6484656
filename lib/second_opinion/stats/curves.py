"""The coordinates of performance curves: ROC, precision-recall, learning and convergence."""

import pandas as pd
from sklearn import metrics


def compute_roc_curve(is_positive: pd.Series, scores: pd.Series) -> pd.DataFrame:
    """Compute the `false_positive_rate` and `sensitivity` at each threshold."""
    false_positive_rate, sensitivity, _ = metrics.roc_curve(is_positive, scores)
    return pd.DataFrame({"false_positive_rate": false_positive_rate, "sensitivity": sensitivity})


def compute_precision_recall_curve(is_positive: pd.Series, scores: pd.Series) -> tuple[pd.DataFrame, float]:
    """Compute the `sensitivity` and `precision` at each threshold, and the average precision."""
    precision, sensitivity, _ = metrics.precision_recall_curve(is_positive, scores)
    curve = pd.DataFrame({"sensitivity": sensitivity, "precision": precision})
    return curve, float(metrics.average_precision_score(is_positive, scores))


def compute_learning_curve(history: pd.DataFrame, column: str) -> pd.DataFrame:
    """Compute the `mean`, `min` and `max` of `column` over runs, indexed by `epoch`."""
    return history.groupby("epoch")[column].agg(["mean", "min", "max"])


def compute_running_best(scores: pd.Series) -> pd.Series:
    """Compute the highest score up to each trial. A failed trial, which scores NaN, keeps the previous value."""
    return scores.cummax().ffill()

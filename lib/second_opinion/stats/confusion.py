"""Summaries of a confusion matrix, which has a row per true class."""

import numpy as np
import pandas as pd


def compute_row_shares(counts: pd.DataFrame) -> np.ndarray:
    """Divide each row by its total. A class with no samples has shares of 0."""
    return counts.div(counts.sum(axis=1).clip(lower=1), axis=0).to_numpy()

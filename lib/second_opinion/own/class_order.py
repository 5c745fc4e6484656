"""The class of each column of scores, verified against labels, for both predictions and models.

An order is a tuple that holds, for each column, the index of its class.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import optimize, stats

from second_opinion.errors import UserError
from second_opinion.own.role_inference import Evidence
from second_opinion.readers.cell_text import normalize_values

Order = tuple[int, ...]

# In standard errors of an AUC: the margin that confirms an order, and the deficits that refute a proposed one.
CONFIRMING_Z = 2.58
NAMED_TOLERANCE, POSITIONAL_TOLERANCE = 1.645, 0.0


def sort_classes(class_names: Sequence[str]) -> Order:
    """Return the order in which scikit-learn and Keras number the classes."""
    numbers = pd.to_numeric(pd.Series(class_names), errors="coerce")
    keys = numbers.to_numpy() if numbers.notna().all() else np.array(class_names)
    return tuple(np.argsort(keys, kind="stable").tolist())


def find_class_indices(values: pd.Series, class_names: Sequence[str]) -> np.ndarray:
    """Return the index of the class that each value names in any spelling, or -1."""
    names = normalize_values(pd.Series(class_names, dtype=str))
    index_by_name = {f"{name}.": index for index, name in names.items()} | {
        name: index for index, name in names.items()
    }
    return np.asarray(normalize_values(values.astype(str)).map(index_by_name).fillna(-1), int)


def parse_class_order(class_order: str | Sequence[object], class_names: Sequence[str]) -> Order:
    """Parse the parameter `class_order`."""
    names = class_order.split(",") if isinstance(class_order, str) else list(map(str, class_order))
    order = tuple(find_class_indices(pd.Series(names, dtype=str), class_names).tolist())
    if sorted(order) != list(range(len(class_names))):
        raise UserError(f"class_order must name each of the {len(class_names)} classes once; got {class_order!r}.")
    return order


def format_class_order(order: Order, class_names: Sequence[str]) -> str:
    """Format an order as a value of the parameter `class_order`."""
    return ", ".join(class_names[index] for index in order)


def reorder_columns(scores: np.ndarray, order: Order) -> np.ndarray:
    """Rearrange columns that are in `order`, so that column i is for class i."""
    return scores[:, np.argsort(order)]


class OrderEvidence:
    """The AUC of every column of `scores` for every class of `labels`, and the order that fits them best."""

    def __init__(self, scores: np.ndarray, labels: np.ndarray) -> None:
        row_count, class_count = scores.shape
        positives = np.bincount(labels, minlength=class_count)[:, None]
        pair_counts = np.maximum(positives * (row_count - positives), 1)
        ranks = stats.rankdata(scores, axis=0) - (row_count + 1) / 2
        rank_sums = np.transpose([np.bincount(labels, column, class_count) for column in ranks.T])
        self.auc = 0.5 + rank_sums / pair_counts  # by class, and then by column
        self._z = (self.auc - 0.5) / np.sqrt((row_count + 1) / (12 * pair_counts))  # Mann-Whitney, under the null
        self.best_order: Order = tuple(optimize.linear_sum_assignment(self._z.T, maximize=True)[1].tolist())

    def get_auc(self, order: Order) -> float:
        """Return the mean AUC over classes that an order gives."""
        return float(np.mean(self.auc[list(order)].diagonal()))

    def get_z(self, order: Order) -> float:
        """Return the mean number of standard errors by which an order's AUCs exceed 0.5."""
        return float(np.mean(self._z[list(order)].diagonal()))

    def evaluate_order(self, order: Order, tolerance: float) -> Evidence:
        """Refute an order that is `tolerance` standard errors below the best alternative; confirm one clearly above."""
        z = self._z[list(order)]
        diagonal = z.diagonal()
        swap_margins = (diagonal[:, None] + diagonal - z - z.T)[np.triu_indices(len(order), 1)] / 4
        margin = swap_margins.min()
        if (is_different := np.not_equal(order, self.best_order)).any():
            margin = min(margin, (diagonal - self._z[list(self.best_order)].diagonal())[is_different].mean() / 2)
        if margin > CONFIRMING_Z:
            return Evidence.CONFIRMED
        return Evidence.INCONCLUSIVE if margin > -tolerance else Evidence.REFUTED

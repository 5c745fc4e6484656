"""The textbook formulas of the two-class scores, evaluated as unreduced fractions."""

from typing import NamedTuple

import pandas as pd


class WorkedFormula(NamedTuple):
    """A score's formula, with the counts substituted."""

    name: str
    formula: str
    numerator: int
    denominator: int

    @property
    def value(self) -> float:
        """The score, or 0 if the denominator is 0."""
        return self.numerator / max(self.denominator, 1)


def evaluate_formulas(confusion: pd.DataFrame, positive: str) -> list[WorkedFormula]:
    """Evaluate each formula for `positive` against the rest. The rows of `confusion` are the true classes."""
    tp, total = confusion.loc[positive, positive], confusion.to_numpy().sum()
    fn, fp = confusion.loc[positive].sum() - tp, confusion[positive].sum() - tp
    tn = total - tp - fn - fp
    return [
        WorkedFormula("Accuracy", "(TP + TN) / all", tp + tn, total),
        WorkedFormula("Sensitivity, or recall", "TP / (TP + FN)", tp, tp + fn),
        WorkedFormula("Specificity", "TN / (TN + FP)", tn, tn + fp),
        WorkedFormula("Precision", "TP / (TP + FP)", tp, tp + fp),
        WorkedFormula("F-score", "2 TP / (2 TP + FP + FN)", 2 * tp, 2 * tp + fp + fn),
    ]

"""The validation folds of a search."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np
from sklearn import model_selection

Split = tuple[np.ndarray, np.ndarray]


class ValidationFolds(model_selection.BaseCrossValidator):
    """The splitter for a numeric `cv`. Given `groups`, it keeps each group on one side."""

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, cv: float, stratified: bool, seed: int) -> None:
        self.cv = cv
        self.stratified = stratified
        self.seed = seed

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the folds."""
        return max(1, int(self.cv))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Divide samples into folds."""
        splitter = model_selection.check_cv(max(2, int(self.cv)), y, classifier=self.stratified)
        stratified = isinstance(splitter, model_selection.StratifiedKFold)
        if self.cv < 1 and stratified and groups is not None:
            return iter([self._hold_out_groups(X, y, groups)])
        if self.cv < 1:
            splitter_class = model_selection.StratifiedShuffleSplit if stratified else model_selection.ShuffleSplit
            splitter_class = splitter_class if groups is None else model_selection.GroupShuffleSplit
            splitter = splitter_class(1, test_size=self.cv, random_state=self.seed)
        elif groups is not None:
            splitter_class = model_selection.StratifiedGroupKFold if stratified else model_selection.GroupKFold
            splitter = splitter_class(int(self.cv), shuffle=True, random_state=self.seed)
        return iter(splitter.split(X, y, groups))

    def _hold_out_groups(self, X: Any, y: Any, groups: Any) -> Split:
        """Hold out the fraction `cv`. scikit-learn stratifies groups only into equal folds, so 2/5 joins 2 of 5."""
        max_fold_count = max(2, min(20, len(np.unique(groups))))
        fraction = min(max(self.cv, 1 / max_fold_count), 1 - 1 / max_fold_count)
        joined_count, fold_count = Fraction(fraction).limit_denominator(max_fold_count).as_integer_ratio()
        splitter = model_selection.StratifiedGroupKFold(fold_count, shuffle=True, random_state=self.seed)
        folds = [validation_indices for _, validation_indices in splitter.split(X, y, groups)]
        return np.sort(np.concatenate(folds[joined_count:])), np.sort(np.concatenate(folds[:joined_count]))


class FixedFolds:
    """Caches a splitter's folds, so that every trial uses the same ones even if the splitter is unseeded."""

    def __init__(self, splitter: Any) -> None:
        self.splitter = splitter
        self.splits: list[Split] = []

    def split(self, X: Any, y: Any = None, **metadata: Any) -> list[Split]:
        """Return the folds, which are drawn on the first call."""
        self.splits = self.splits or list(self.splitter.split(X, y, **metadata))
        return self.splits

"""Feature selection: by entropy for edlfm_si, and by ant colony for a comparator of egso_hdlm."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import KFold
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from second_opinion.optimizers import ACO


class _Selector(SelectorMixin, BaseEstimator):
    support_: np.ndarray

    def _validate_training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        rows, labels = validate_data(self, X, y, ensure_min_samples=2)
        check_classification_targets(labels)
        return rows, np.unique(labels, return_inverse=True)[1]

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class EntropySelector(_Selector):
    """Keep the `k` features with the best entropy score (edlfm_si, section 3.2.3).

    Parameters
    ----------
    k : int, default=1186
        How many features to keep.
    criterion : str, default="gain"
        Our copy of the paper does not define its score.
        "shannon" is the entropy of the feature's histogram;
        "gain" is how far that entropy falls once the label is known.
    bins : int, default=16
        Equal bins between the feature's least and greatest training value.

    Attributes
    ----------
    scores_
        In bits, per feature.
    """

    def __init__(self, k: int = 1186, criterion: str = "gain", bins: int = 16) -> None:
        self.k = k
        self.criterion = criterion
        self.bins = bins

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the features.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
        y : array-like of shape (n,)
            The classes.

        Returns
        -------
        self
        """
        if self.criterion not in ("shannon", "gain"):
            raise ValueError(f'criterion must be "shannon" or "gain"; got criterion={self.criterion!r}.')
        rows, labels = self._validate_training_data(X, y)
        n, d = rows.shape
        span = np.ptp(rows, axis=0)
        bin_indices = ((rows - rows.min(axis=0)) / np.where(span > 0, span, 1) * self.bins).astype(np.int32)
        bin_indices = np.minimum(bin_indices, self.bins - 1) + np.arange(d, dtype=np.int32) * self.bins
        counts = np.array(
            [np.bincount(bin_indices[labels == c].ravel(), minlength=d * self.bins) for c in np.unique(labels)]
        ).reshape(-1, d, self.bins)
        self.scores_ = _compute_entropy(counts.sum(axis=0))
        if self.criterion == "gain":
            self.scores_ -= np.bincount(labels) / n @ _compute_entropy(counts)
        self.support_ = np.isin(np.arange(d), np.argsort(-self.scores_, kind="stable")[: self.k])
        return self


def _compute_entropy(counts: np.ndarray) -> np.ndarray:
    return np.asarray(entr(counts / counts.sum(axis=-1, keepdims=True)).sum(axis=-1) / np.log(2))


class ACOSelector(_Selector):
    """Ants keep or drop each feature, and are judged by a ridge classifier's cross-validated error.

    Parameters
    ----------
    ants : int, default=10
        The size of the colony.
    evaluations : int, default=100
        How many subsets of the features are tried.
    random_state : int, optional
        Seeds the ants and the folds. None takes a `Study`'s seed, and is 0 elsewhere.
    """

    def __init__(self, ants: int = 10, evaluations: int = 100, random_state: int | None = None) -> None:
        self.ants = ants
        self.evaluations = evaluations
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the features.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
        y : array-like of shape (n,)
            The classes.

        Returns
        -------
        self
        """
        rows, labels = self._validate_training_data(X, y)
        seed = self.random_state or 0
        targets, folds = np.eye(labels.max() + 1)[labels], []
        for train, valid in KFold(min(3, len(rows)), shuffle=True, random_state=seed).split(rows):
            centred = rows - rows[train].mean(axis=0)  # every subset's equations are rows and columns of these
            gram, moments = centred[train].T @ centred[train] + np.eye(rows.shape[1]), centred[train].T @ targets[train]
            folds.append((gram, moments, targets[train].mean(axis=0), centred[valid], labels[valid]))

        def decode_subset(point: np.ndarray) -> np.ndarray:
            return np.asarray(point >= min(0.5, point.max()))

        def compute_negative_accuracy(point: np.ndarray) -> float:
            is_selected, accuracy_sum = decode_subset(point), 0.0
            for gram, moments, prior, valid, validation_labels in folds:
                scores = (
                    valid[:, is_selected]
                    @ np.linalg.solve(gram[np.ix_(is_selected, is_selected)], moments[is_selected])
                    + prior
                )
                accuracy_sum += (scores.argmax(axis=1) == validation_labels).mean()
            return -accuracy_sum

        colony = ACO(population=self.ants, levels=2)
        best = colony.minimize(compute_negative_accuracy, [(0, 1)] * rows.shape[1], self.evaluations, seed)
        self.support_ = decode_subset(best.x)
        return self

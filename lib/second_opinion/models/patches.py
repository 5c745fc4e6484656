"""One reading of shmdnn's "patch": the network sees small pieces of the image, and they vote."""

from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils.validation import check_is_fitted

from second_opinion.features.base import validate_images


class PatchVote(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Train a classifier on patches that carry their image's label, and average their probabilities.

    Parameters
    ----------
    estimator : classifier
        Takes images of `size` × `size`, and gives probabilities.
    size : int, default=16
        The side of a patch, in pixels.
    stride : int, default=8
        The distance between the patches that vote.
    per_image : int, optional
        Train on this many patches of each image, cut at random positions. By default, on those that vote.
    calibrated : bool, default=False
        Whether to divide each class's vote by its mean over the training patches, taking the classes
        equally. One patch says little, so a slight bias towards a class can otherwise win every vote.
    random_state : int, optional
        Seeds the positions. None takes a `Study`'s seed, and is 0 elsewhere.

    Attributes
    ----------
    estimator_ : classifier
        The fitted copy of `estimator`.
    usual_vote_ : ndarray of shape (n_classes,)
        What each class's vote is divided by.
    """

    def __init__(
        self,
        estimator: Any,
        size: int = 16,
        stride: int = 8,
        per_image: int | None = None,
        calibrated: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.size = size
        self.stride = stride
        self.per_image = per_image
        self.calibrated = calibrated
        self.random_state = random_state

    def _make_windows(self, X: ArrayLike) -> np.ndarray:
        return np.asarray(sliding_window_view(validate_images(X), (self.size, self.size), axis=(1, 2)))

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on patches of the images.

        Parameters
        ----------
        X : array-like of shape (n, height, width)
            The images.
        y : array-like of shape (n,)
            Their classes.

        Returns
        -------
        self
        """
        windows = self._make_windows(X)
        if self.per_image is None:
            patches = windows[:, :: self.stride, :: self.stride]
        else:
            rng, shape = np.random.default_rng(self.random_state or 0), (len(windows), self.per_image)
            rows, columns = (rng.integers(offset_count, size=shape) for offset_count in windows.shape[1:3])
            patches = windows[np.arange(len(windows))[:, None], rows, columns]
        patches = patches.reshape(-1, self.size, self.size)
        labels = np.repeat(y, len(patches) // len(windows))
        self.estimator_ = clone(self.estimator).fit(patches, labels)
        self.classes_ = self.estimator_.classes_
        self.usual_vote_ = np.ones(len(self.classes_))
        if self.calibrated:
            subsample = slice(None, None, 1 + len(patches) // 5000)  # enough for a mean
            votes, labels = self.estimator_.predict_proba(patches[subsample]), labels[subsample]
            self.usual_vote_ = np.mean([votes[labels == label].mean(axis=0) for label in self.classes_], axis=0)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Count the patches' votes.

        Parameters
        ----------
        X : array-like of shape (n, height, width)
            The images.

        Returns
        -------
        ndarray of shape (n, n_classes)
            Each class's share.
        """
        check_is_fitted(self)
        patches = self._make_windows(X)[:, :: self.stride, :: self.stride]
        votes = self.estimator_.predict_proba(patches.reshape(-1, self.size, self.size))
        votes = votes.reshape(len(patches), -1, len(self.classes_)).mean(axis=1) / self.usual_vote_
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class with the most votes.

        Parameters
        ----------
        X : array-like of shape (n, height, width)
            The images.

        Returns
        -------
        ndarray of shape (n,)
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

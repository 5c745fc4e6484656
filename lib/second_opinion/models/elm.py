"""Extreme learning machines: the multilayer one of qsgoa_dl (section 3.4), and the plain one."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


def solve_ridge(H: np.ndarray, targets: np.ndarray, C: float) -> np.ndarray:
    """Solve a ridge regression, B = (H'H + I / C)^-1 H' targets, in the smaller of H's two dimensions."""
    is_tall = H.shape[0] >= H.shape[1]
    gram = H.T @ H if is_tall else H @ H.T
    gram[np.diag_indices_from(gram)] += 1 / C
    factor = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, H.T @ targets) if is_tall else H.T @ linalg.cho_solve(factor, targets))


def _draw_random_layer(rng: np.random.Generator, X: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw weights and biases, scaled so that tanh is neither saturated nor linear on `X`."""
    return rng.normal(size=(X.shape[1], width)) / _compute_rms_norm(X), rng.uniform(-1, 1, width)


def _compute_rms_norm(X: np.ndarray) -> float:
    return float(np.linalg.norm(X) / np.sqrt(len(X))) or 1.0


class _BaseELM(ClassifierMixin, BaseEstimator):
    """Layers of tanh units, then output weights by ridge."""

    C: float
    balanced: bool
    random_state: int | None

    def _build_layers(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Fill `layers_`, and return the last layer's output."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Draw the hidden layers, and solve for the output weights.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The samples.
        y : array-like of shape (n,)
            Their classes.

        Returns
        -------
        self
        """
        rows, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        self.mean_ = rows.mean(axis=0)
        self.layers_: list[tuple[np.ndarray, np.ndarray | float]] = []
        hidden = self._build_layers(rows - self.mean_, np.random.default_rng(self.random_state or 0))
        targets = np.where(labels[:, None] == self.classes_, 1.0, -1.0)
        weights = compute_sample_weight("balanced" if self.balanced else None, labels)[:, None]
        self.intercept_ = (weights * targets).mean(axis=0)
        self.coef_ = solve_ridge(np.sqrt(weights) * hidden, np.sqrt(weights) * (targets - self.intercept_), self.C)
        return self

    def _compute_margins(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        hidden = validate_data(self, X, dtype=float, reset=False) - self.mean_
        for weights, bias in self.layers_:
            hidden = np.tanh(hidden @ weights + bias)
        return np.asarray(hidden @ self.coef_ + self.intercept_)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Compute each class's margin.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The samples.

        Returns
        -------
        ndarray of shape (n, n_classes), or (n,) for the second of two classes
        """
        scores = self._compute_margins(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class with the largest margin.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The samples.

        Returns
        -------
        ndarray of shape (n,)
        """
        class_indices = self._compute_margins(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])


class ELM(_BaseELM):
    """An extreme learning machine: one random hidden layer, and output weights by ridge regression.

    Parameters
    ----------
    width : int, default=256
        Units in the hidden layer.
    C : float, default=1.0
        The inverse of the ridge penalty.
    random_state : int, optional
        Seeds the random layers. None takes a `Study`'s seed, and is 0 elsewhere.
    balanced : bool, default=False
        Whether to weight the classes equally.
    """

    def __init__(
        self, width: int = 256, C: float = 1.0, random_state: int | None = None, balanced: bool = False
    ) -> None:
        self.width = width
        self.C = C
        self.random_state = random_state
        self.balanced = balanced

    def _build_layers(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        weights, bias = _draw_random_layer(rng, X, self.width)
        self.layers_.append((weights, bias))
        return np.tanh(X @ weights + bias)


class MELM(_BaseELM):
    """Stacked ELM autoencoders.

    In each layer, H = g(X W + b) with random W and b; B = (H'H + I / C)^-1 H'X; the next X is
    g(X B'). g is tanh, and B is scaled so that its inputs have unit variance.

    Parameters
    ----------
    width, last_width : int
        Units in the layers before the last, and in the last.
    depth : int, default=2
        The number of layers.
    C : float, default=1.0
        The inverse of the ridge penalty, in every layer and at the output.
    random_state : int, optional
        Seeds the random layers. None takes a `Study`'s seed, and is 0 elsewhere.
    balanced : bool, default=False
        Whether to weight the classes equally at the output.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> MELM().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        width: int = 128,
        last_width: int = 256,
        depth: int = 2,
        C: float = 1.0,
        random_state: int | None = None,
        balanced: bool = False,
    ) -> None:
        self.width = width
        self.last_width = last_width
        self.depth = depth
        self.C = C
        self.random_state = random_state
        self.balanced = balanced

    def _build_layers(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        for width in [self.width] * (self.depth - 1) + [self.last_width]:
            weights, bias = _draw_random_layer(rng, X, width)
            encoder = solve_ridge(np.tanh(X @ weights + bias), X, self.C).T
            projected = X @ encoder
            scale = np.sqrt(width) / _compute_rms_norm(projected)
            self.layers_.append((encoder * scale, 0.0))
            X = np.tanh(projected * scale)
        return X

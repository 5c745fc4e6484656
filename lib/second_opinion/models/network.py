"""The base of every Keras estimator: scikit-learn's conventions outside, a shared engine inside."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from second_opinion.features.base import validate_images
from second_opinion.runtime import progress

if TYPE_CHECKING:
    from second_opinion.models.engine import Engine

_engine_lock = threading.RLock()  # a process's networks share their engines


@dataclass(eq=False, repr=False, kw_only=True)
class Network(ClassifierMixin, TransformerMixin, BaseEstimator):
    """A Keras classifier. `transform` gives the features before its output, so it is also an extractor.

    A subclass adds its settings as fields and writes `build`. Training runs for exactly `epochs`
    and sees only what `fit` is given. A fitted network holds NumPy arrays alone, and can be pickled.

    Parameters
    ----------
    epochs, batch_size, learning_rate
        The rate follows a cosine decay. An epoch's last batch is filled from its first samples.
    momentum : float, default=0.9
        SGD's momentum, or Adam's first beta.
    weight_decay : float, default=0.0
        Decoupled: each step shrinks the weights by this times the learning rate.
    balanced : bool, default=False
        Whether to weight the classes equally in the loss.
    keep_epochs : bool, default=False
        Whether to keep each epoch's weights, for `epoch_scores`.
    random_state : int, optional
        Seeds the weights, the dropout and the batches. None takes a `Study`'s seed, and is 0 elsewhere.

    Attributes
    ----------
    history_
        Per epoch, the loss and accuracy during training.
    layout_
        The layers whose names start with a capital letter, for diagrams.
    """

    epochs: int = 20
    batch_size: int = 32
    learning_rate: float = 1e-3
    momentum: float = 0.9
    weight_decay: float = 0.0
    balanced: bool = False
    keep_epochs: bool = False
    random_state: int | None = None

    takes_images: ClassVar[bool] = False
    takes_colour: ClassVar[bool] = False  # otherwise colour images are turned grey
    solver: ClassVar[str] = "adam"
    xla: ClassVar[bool] = False  # on TensorFlow; it speeds up many tiny steps, and slows 2-D convolutions
    allows_padded_batches: ClassVar[bool] = False  # True only if no layer or penalty combines a batch's samples

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers.

        Parameters
        ----------
        inputs : KerasTensor
            A batch of samples.
        n_classes : int
            The number of classes.

        Returns
        -------
        tuple of KerasTensor
            The class scores, and the features that `transform` gives.
        """
        raise NotImplementedError

    def loss(self) -> Any:
        """Return the loss, as Keras names it or as a function.

        Returns
        -------
        str or callable
            What Keras is to minimise.
        """
        return "categorical_crossentropy"

    def pretrain(self, model: Any, X: np.ndarray) -> None:
        """Set weights before training starts.

        Parameters
        ----------
        model : keras.Model
            The network, newly built.
        X : ndarray
            The training samples.
        """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train from new weights.

        Parameters
        ----------
        X : array-like
            The samples.
        y : array-like of shape (n,)
            Their classes.

        Returns
        -------
        self
        """
        if self.epochs < 1 or self.batch_size < 1:
            raise ValueError(f"epochs and batch_size must be at least 1; got {self.epochs} and {self.batch_size}.")
        samples, labels = validate_data(self, self._convert_input(X), y, **self._get_validation_options())
        check_classification_targets(labels)
        self.classes_, class_counts = np.unique(labels, return_counts=True)
        if len(self.classes_) < 2:
            raise ValueError("y must have at least two classes; got only one class.")
        self.input_shape_ = samples.shape[1:]
        targets = self._encode_labels(labels)
        class_weights = class_counts.mean() / class_counts if self.balanced else np.ones(len(class_counts))
        with _engine_lock:
            self._train_engine(samples, targets, (targets @ class_weights).astype(np.float32))
        return self

    def _train_engine(self, samples: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray) -> None:
        engine, seed, data = self._get_engine(), self.random_state or 0, (samples, targets, sample_weights)
        engine.reset_state(seed, self.momentum, self.weight_decay)
        self.pretrain(engine.model, samples)
        rng, batch_count = np.random.default_rng(seed), -(-len(samples) // self.batch_size)
        self.history_: list[dict[str, float]] = []
        self.epoch_weights_ = []
        with progress.make_progress_bar(f"{type(self).__name__} epochs", self.epochs) as bar:
            for epoch in range(self.epochs):
                learning_rate = self.learning_rate * (1 + np.cos(np.pi * epoch / self.epochs)) / 2
                batches = np.resize(rng.permutation(len(samples)), (batch_count, self.batch_size))
                self.history_.append(engine.trainer.train_epoch(data, batches, learning_rate))
                if not np.isfinite(self.history_[-1]["loss"]):
                    raise FloatingPointError(f"Training diverged in epoch {epoch + 1}.")
                if self.keep_epochs:
                    self.epoch_weights_.append(engine.model.get_weights())
                bar.update()
        self.weights_ = engine.model.get_weights()
        self.layout_ = engine.layout

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Estimate each class's probability.

        Parameters
        ----------
        X : array-like
            The samples.

        Returns
        -------
        ndarray of shape (n, n_classes)
        """
        scores = self._compute_outputs(X)[0][:, : len(self.classes_)].astype(float)
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the likeliest class.

        Parameters
        ----------
        X : array-like
            The samples.

        Returns
        -------
        ndarray of shape (n,)
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Give the features that feed the output layer.

        Parameters
        ----------
        X : array-like
            The samples.

        Returns
        -------
        ndarray of shape (n, n_features)
        """
        return self._compute_outputs(X)[1]

    def epoch_scores(self, X: ArrayLike, y: ArrayLike) -> list[dict[str, float]]:
        """Score the weights that were kept after each epoch. Training is over, so this cannot steer it.

        Parameters
        ----------
        X : array-like
            Held-out samples.
        y : array-like
            Their classes.

        Returns
        -------
        list of dict
            The `loss` and `accuracy` after each epoch.
        """
        samples, targets = self._validate_samples(X), self._encode_labels(y)
        with _engine_lock:
            engine = self._get_engine()
            return [engine.score_weights(weights, samples, targets) for weights in self.epoch_weights_]

    def _convert_input(self, X: ArrayLike) -> ArrayLike:
        return validate_images(X, self.takes_colour) if self.takes_images else X

    def _get_validation_options(self) -> dict[str, Any]:
        return {"allow_nd": True, "dtype": None} if self.takes_images else {"dtype": np.float32, "order": "C"}

    def _encode_labels(self, y: ArrayLike) -> np.ndarray:
        return np.asarray(np.asarray(y)[:, None] == self.classes_, np.float32)

    def _validate_samples(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        samples = validate_data(self, self._convert_input(X), reset=False, **self._get_validation_options())
        if samples.shape[1:] != self.input_shape_:
            raise ValueError(f"X must have samples of shape {self.input_shape_}, as in fit; got {samples.shape[1:]}.")
        return np.asarray(samples)

    def _compute_outputs(self, X: ArrayLike) -> list[np.ndarray]:
        samples = self._validate_samples(X)
        with _engine_lock:
            return self._get_engine().compute_outputs(self.weights_, samples)

    def _get_engine(self) -> "Engine":
        from second_opinion.models.engine import get_engine

        return get_engine(clone(self), tuple(Network.__dataclass_fields__), self.input_shape_, len(self.classes_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = not self.takes_images, self.takes_images
        return tags

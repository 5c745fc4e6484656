"""The training loop's interface, and the part that the compiled loops of TensorFlow and JAX share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from second_opinion.runtime.backend import keras

MAX_CHUNK_VALUES = 1 << 20  # input values per call of a compiled loop
ADAM_BETA_2, ADAM_EPSILON = 0.999, 1e-7  # Keras's defaults

TrainingData = tuple[np.ndarray, np.ndarray, np.ndarray]  # samples, one-hot targets and sample weights


def compute_accuracy(targets: Any, outputs: Any) -> Any:
    """Return 1 or 0 for each sample. Columns of `outputs` after the class scores are ignored."""
    scores = keras.ops.slice(outputs, (0, 0), keras.ops.shape(targets))
    return keras.ops.cast(keras.ops.argmax(targets, axis=1) == keras.ops.argmax(scores, axis=1), "float32")


class Trainer(ABC):
    """Trains `model` with the `loss`, `solver` and compilation options of a `Network`."""

    def __init__(self, model: Any, network: Any) -> None:
        self.model, self.loss, self.solver = model, keras.losses.get(network.loss()), network.solver
        self.max_chunk_size = 128  # batches

    def reset_optimizer(self, momentum: float, weight_decay: float) -> None:
        """Reset the optimizer's state for a new fit."""
        self.momentum, self.weight_decay, self.step_count = momentum, weight_decay, 0

    def train_epoch(self, data: TrainingData, batches: np.ndarray, learning_rate: float) -> dict[str, float]:
        """Take a step for each row of indices in `batches`, and return the mean `loss` and `accuracy`."""
        totals = self._train_batches(data, batches, learning_rate)
        return dict(zip(("loss", "accuracy"), (np.asarray(totals, float) / len(batches)).tolist(), strict=True))

    @abstractmethod
    def _train_batches(self, data: TrainingData, batches: np.ndarray, learning_rate: float) -> Any:
        """Return the sums over `batches` of the loss and the accuracy."""

    def _iterate_chunks(
        self, data: TrainingData, batches: np.ndarray, learning_rate: float, fixed_shape: bool
    ) -> Iterator[tuple[list[np.ndarray], np.ndarray, np.ndarray]]:
        """Yield the data of consecutive batches, the optimizer's hyperparameters, and the number of those batches.

        The hyperparameters are arguments of the compiled loop, so one compilation serves a whole search. With
        `fixed_shape`, every chunk is padded to the same number of batches, because XLA compiles once per shape.
        """
        chunk_size = int(np.clip(MAX_CHUNK_VALUES // (batches.shape[1] * data[0][0].size), 1, self.max_chunk_size))
        for start in range(0, len(batches), chunk_size):
            chunk = batches[start : start + chunk_size]
            indices = np.resize(chunk, (chunk_size, chunk.shape[1])) if fixed_shape else chunk
            hyperparameters = np.array([learning_rate, self.momentum, self.weight_decay, self.step_count], np.float32)
            yield [array[indices] for array in data], hyperparameters, np.array(len(chunk), np.int32)
            self.step_count += len(chunk)


class KerasTrainer(Trainer):
    """Keras's own optimizers and `train_on_batch`, for any other back end. Every fit compiles again."""

    def reset_optimizer(self, momentum: float, weight_decay: float) -> None:
        """Compile the model with a new optimizer."""
        if self.solver == "sgd":
            optimizer = keras.optimizers.SGD(momentum=momentum, weight_decay=weight_decay)
        else:
            optimizer = keras.optimizers.Adam(beta_1=momentum, weight_decay=weight_decay)
        self.model.compile(optimizer, self.loss, metrics=[compute_accuracy], auto_scale_loss=False)

    def _train_batches(self, data: TrainingData, batches: np.ndarray, learning_rate: float) -> Any:
        self.model.optimizer.learning_rate.assign(learning_rate)
        logs = [self.model.train_on_batch(*(array[batch].astype(np.float32) for array in data)) for batch in batches]
        return np.sum(logs, axis=0)

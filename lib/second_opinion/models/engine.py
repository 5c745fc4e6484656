"""One compiled Keras model, shared by every fit of the same architecture.

Compiling takes longer than a short trial, and TensorFlow is slow to free what it has compiled.
So a fit resets the engine, trains it, and copies its weights to NumPy arrays.
"""

import itertools
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from second_opinion.models.trainers import KerasTrainer, Trainer, compute_accuracy
from second_opinion.runtime.backend import build_with_seed, keras, make_predict_function
from second_opinion.storage import cache
from second_opinion.storage.keys import make_key

MAX_PREDICT_VALUES = 1 << 19  # input values per batch of predictions
ENGINES_PER_SESSION = 12

_engine_counter = itertools.count(1)


class Engine:
    """A compiled model with its optimizer and training loop. It is not thread-safe."""

    def __init__(self, network: Any, sample_shape: tuple[int, ...], n_classes: int) -> None:
        self.accessed_params: dict[str, Any] = {}
        self._network = _track_param_access(network, self.accessed_params)
        self._sample_shape, self._n_classes = sample_shape, n_classes
        inputs, outputs, features = build_with_seed(self._build_layers, 0)
        self.model = keras.Model(inputs, outputs)
        self._predict_batch = make_predict_function(keras.Model(inputs, [outputs, features]))
        self._initial_seed, self._initial_state = 0, _copy_state(self.model)
        self.trainer = _get_trainer_class()(self.model, self._network)

    def _build_layers(self) -> tuple[Any, Any, Any]:
        inputs = keras.Input(self._sample_shape, name="Input")
        outputs, features = self._network.build(inputs, self._n_classes)
        return inputs, outputs, features

    def reset_state(self, seed: int, momentum: float, weight_decay: float) -> None:
        """Return to the state of a model newly built under `seed`."""
        if seed != self._initial_seed:
            inputs, outputs, _ = build_with_seed(self._build_layers, seed)
            self._initial_seed, self._initial_state = seed, _copy_state(keras.Model(inputs, outputs))
        for variable, value in zip(_list_state_variables(self.model), self._initial_state, strict=True):
            variable.assign(value)
        self.trainer.reset_optimizer(momentum, weight_decay)

    def compute_outputs(self, weights: list[np.ndarray], X: np.ndarray) -> list[np.ndarray]:
        """Return the outputs and features for `X`. Batches have a fixed size, so rows cannot affect each other."""
        self.model.set_weights(weights)
        batch_size = int(np.clip(MAX_PREDICT_VALUES // X[0].size, 4, 512 if X.ndim == 2 else 128))
        batch_outputs = []
        for start in range(0, len(X), batch_size):
            batch = X[start : start + batch_size]
            if len(batch) < batch_size:
                batch = np.resize(batch, (batch_size, *X.shape[1:]))
            batch_outputs.append(self._predict_batch(batch.astype(np.float32, copy=False)))
        return [np.concatenate(output)[: len(X)] for output in zip(*batch_outputs, strict=True)]

    def score_weights(self, weights: list[np.ndarray], X: np.ndarray, targets: np.ndarray) -> dict[str, float]:
        """Return the mean `loss` and `accuracy` of `weights` against one-hot `targets`."""
        tensors = [keras.ops.convert_to_tensor(array) for array in (targets, self.compute_outputs(weights, X)[0])]
        metrics = {"loss": self.trainer.loss, "accuracy": compute_accuracy}
        return {name: float(keras.ops.mean(metric(*tensors))) for name, metric in metrics.items()}

    @cached_property
    def layout(self) -> list[dict[str, Any]]:
        """The named layers, with their shapes and their nearest named predecessors, for diagrams."""
        return [
            {
                "name": layer.name,
                "shape": [int(size) for size in layer.output.shape[1:]],
                "weights": int(layer.count_params()),
                "after": _list_named_predecessors(layer),
            }
            for layer in self.model.layers
            if _is_named(layer)
        ]


def _get_trainer_class() -> type[Trainer]:
    if keras.backend.backend() == "tensorflow":
        from second_opinion.models.tensorflow_trainer import TensorFlowTrainer

        return TensorFlowTrainer
    if keras.backend.backend() == "jax":
        from second_opinion.models.jax_trainer import JaxTrainer

        return JaxTrainer
    return KerasTrainer


def _list_state_variables(model: Any) -> list[Any]:
    """List the weights, then the states of the dropout generators."""
    seed_states = (variable for layer in model.layers for variable in layer.variables if "seed" in variable.name)
    return [*model.weights, *seed_states]


def _copy_state(model: Any) -> list[np.ndarray]:
    return [np.array(variable.numpy()) for variable in _list_state_variables(model)]


def _is_named(operation: Any) -> bool:
    return bool(operation.name[:1].isupper())  # the names that Keras generates are in lower case


def _list_named_predecessors(operation: Any) -> list[str]:
    names: list[str] = []
    for tensor in keras.tree.flatten(operation.input):
        predecessor = tensor._keras_history.operation
        names += [predecessor.name] if _is_named(predecessor) else _list_named_predecessors(predecessor)
    return list(dict.fromkeys(names))


def _track_param_access(network: Any, accessed_params: dict[str, Any]) -> Any:
    """Copy a network, and record in `accessed_params` each parameter that the copy reads."""
    params = dict(vars(network))

    def record_access(self: Any, name: str) -> Any:
        if name in params:
            accessed_params[name] = params[name]
        elif name == "__dict__":
            accessed_params.update(params)
        return object.__getattribute__(self, name)

    tracked = copy(network)
    tracked.__class__ = type(type(network).__name__, (type(network),), {"__getattribute__": record_access})
    return tracked


def get_engine(network: Any, training_params: tuple[str, ...], sample_shape: tuple[int, ...], n_classes: int) -> Engine:
    """Get or compile the engine for a network. Networks that differ only in `training_params` share one."""
    architecture = {name: value for name, value in vars(network).items() if name not in training_params}
    cache_key = "engine", make_key(kind=type(network), architecture=architecture, shape=sample_shape, count=n_classes)
    engine: Engine | None = cache.get(cache_key)
    if engine is None or any(
        value != getattr(network, name) for name, value in engine.accessed_params.items() if name in training_params
    ):
        if next(_engine_counter) % ENGINES_PER_SESSION == 0:
            keras.backend.clear_session()  # frees the kernels of evicted engines
        engine = Engine(network, sample_shape, n_classes)
        cache.put(cache_key, engine, 60_000_000 + 16 * engine.model.count_params())  # its graphs, weights and moments
    return engine

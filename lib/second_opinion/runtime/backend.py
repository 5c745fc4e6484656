"""Keras, configured so that results do not depend on the number of cores.

Importing this takes seconds, so estimators import it only when they compute. TensorFlow decides by the CPU whether to
use oneDNN. Forcing it on an AVX2 CPU makes a convolution's gradient and a batched product about 10 times slower.
"""

import os
import random
import threading
from collections.abc import Callable
from typing import Any, TypeVar

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# One thread per operation fixes the order of every sum. Cores are used by running operations concurrently.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")

import second_opinion.runtime._quiet_import  # noqa: F401  # isort: skip
import keras

__all__ = ["build_with_seed", "get_values", "keras", "make_predict_function"]

T = TypeVar("T")

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")  # it misreports one graph per architecture as retracing


def get_values(variables: list[Any]) -> list[Any]:
    """Return the back end's tensors of Keras variables, without copying them to the host."""
    return [variable.value for variable in variables]


def make_predict_function(model: Any) -> Callable[..., Any]:
    """Return a compiled, thread-safe function that predicts one batch with the model's current weights."""
    if keras.backend.backend() == "tensorflow":
        return tf.function(lambda batch: model(batch, training=False), autograph=False)
    if keras.backend.backend() != "jax":
        return model.predict_on_batch
    import jax

    # `predict_on_batch` donates the weights' buffers, which deletes them under any other thread's call.
    compiled = jax.jit(lambda *arguments: model.stateless_call(*arguments, training=False)[0])
    return lambda batch: compiled(
        get_values(model.trainable_variables), get_values(model.non_trainable_variables), batch
    )


def build_with_seed(build: Callable[[], T], seed: int) -> T:
    """Call `build` so that its layers' initial weights and dropout depend only on `seed`.

    Keras draws their seeds from Python's global generator, whose state is restored afterwards. In a Dask worker, other
    threads draw from it too, so outside the main thread `build` is repeated until two consecutive calls end in the
    same generator state.
    """
    original_state, previous_state = random.getstate(), None
    try:
        while True:
            random.seed(seed)
            result = build()
            if threading.current_thread() is threading.main_thread() or random.getstate() == previous_state:
                return result
            previous_state = random.getstate()
    finally:
        random.setstate(original_state)

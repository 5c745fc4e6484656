"""Inference with a frozen network: through Keras, or converted for LiteRT, whose CPU kernels are faster."""

import os
import queue
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from second_opinion.features.base import ImageStep
from second_opinion.runtime.parallel import map_in_threads
from second_opinion.storage import cache
from second_opinion.storage.keys import make_key

MIN_LITERT_PIXELS = 96 * 96  # for smaller images, converting takes longer than it saves
BATCH_SIZE = 8  # every Keras batch is padded to this size, so an image's features do not depend on its batch

Predictor = Callable[[list[np.ndarray]], np.ndarray]


class FrozenNetwork(ImageStep):
    """Base class of steps that map an image to a vector through a frozen network. A subclass has `build_model`."""

    cache_on_disk: ClassVar[bool] = True
    takes_colour: ClassVar[bool] = True

    def build_model(self, image_shape: tuple[int, ...]) -> Any:
        """Build the Keras model, which maps a batch of images to a batch of vectors."""
        raise NotImplementedError

    def apply_to_images(self, images: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield the feature vector of each image, in order."""
        image_shape = images[0].shape
        cache_key = make_key(step=self, shape=image_shape)
        predict = cache.get_or_compute(
            ("backbone", cache_key), lambda: self._make_predictor(image_shape, cache_key), lambda _: 200_000_000
        )
        batches = (images[start : start + BATCH_SIZE] for start in range(0, len(images), BATCH_SIZE))
        for features in map_in_threads(predict, batches):
            yield from features

    def _make_predictor(self, image_shape: tuple[int, ...], cache_key: str | None) -> Predictor:
        is_tensorflow = os.environ.get("KERAS_BACKEND", "tensorflow") == "tensorflow"
        if image_shape[0] * image_shape[1] < MIN_LITERT_PIXELS or not is_tensorflow:
            return self._make_keras_predictor(image_shape)
        (flatbuffer,) = cache.load_or_compute("LiteRT", cache_key, [b"model"], lambda _: [self._convert(image_shape)])
        return _make_litert_predictor(flatbuffer)

    def _make_model_function(self, image_shape: tuple[int, ...]) -> Any:
        from second_opinion.runtime.backend import build_with_seed, make_predict_function

        return make_predict_function(build_with_seed(lambda: self.build_model(image_shape), 0))

    def _make_keras_predictor(self, image_shape: tuple[int, ...]) -> Predictor:
        model_function = self._make_model_function(image_shape)

        def predict_batch(images: list[np.ndarray]) -> np.ndarray:
            padded_batch = np.resize(np.array(images, np.float32), (BATCH_SIZE, *image_shape))
            return np.asarray(model_function(padded_batch))[: len(images)]

        predict_batch([np.zeros(image_shape)])  # compiles before threads share the function
        return predict_batch

    def _convert(self, image_shape: tuple[int, ...]) -> bytes:
        model_function = self._make_model_function(image_shape)  # configures TensorFlow before the import below
        import tensorflow as tf

        graph = model_function.get_concrete_function(tf.TensorSpec((1, *image_shape)))
        return bytes(tf.lite.TFLiteConverter.from_concrete_functions([graph]).convert())


def _make_litert_predictor(flatbuffer: bytes) -> Predictor:
    from ai_edge_litert.interpreter import Interpreter

    idle_interpreters: queue.SimpleQueue[Any] = queue.SimpleQueue()  # an interpreter is not thread-safe

    def predict_batch(images: list[np.ndarray]) -> np.ndarray:
        try:
            interpreter = idle_interpreters.get_nowait()
        except queue.Empty:
            interpreter = Interpreter(model_content=flatbuffer, num_threads=1)
            interpreter.allocate_tensors()
        (input_details,), (output_details,) = interpreter.get_input_details(), interpreter.get_output_details()
        rows = []
        for image in images:
            interpreter.set_tensor(input_details["index"], image[None].astype(np.float32))
            interpreter.invoke()
            rows.append(interpreter.get_tensor(output_details["index"])[0])
        idle_interpreters.put(interpreter)
        return np.array(rows)

    return predict_batch

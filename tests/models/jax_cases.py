"""Tests that need Keras's JAX back end. test_paper_profile.py runs this file in a process that has it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from test_models import IMAGE_LABELS, IMAGES, test_the_graph_trains_as_keras_fit_does  # noqa: F401

from second_opinion.models import DNN
from second_opinion.runtime.backend import keras, make_predict_function


def test_a_search_compiles_once_for_batch_sizes_up_to_a_power_of_two():
    for batch_size, learning_rate in [(17, 0.01), (24, 0.02), (32, 0.03)]:
        model = DNN(hidden=(4,), epochs=1, batch_size=batch_size, learning_rate=learning_rate)
        model.fit(IMAGES[batch_size:], IMAGE_LABELS[batch_size:])
    assert model._get_engine().trainer.compiled_loop._cache_size() == 1


def test_threads_can_share_a_predict_function():
    inputs = keras.Input((300,))
    model = keras.Model(inputs, keras.layers.Dense(300)(inputs))
    predict, batch = make_predict_function(model), np.ones((64, 300), np.float32)
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda _: np.asarray(predict(batch)), range(200)))
    assert all(np.allclose(output, batch @ model.get_weights()[0], atol=1e-4) for output in outputs)

"""Each part of a paper's method acts: disabling it changes what is computed."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone

from second_opinion.datasets.generated import generate_dataset
from second_opinion.features import Resize
from second_opinion.optimizers import QSGOA
from second_opinion.papers import aco_alo_svm, edlfm_si, qsgoa_dl, shmdnn

DATA = generate_dataset("covid-ct")
IMAGES, LABELS = Resize(32).transform(DATA.pixels[::3]), DATA.index["label"].to_numpy(str)[::3]


def test_the_ants_drop_texture_features_before_the_lstm():
    pipeline = aco_alo_svm.make_pipeline(aco_alo_svm.PAPER.make_settings("demo"))[:-2]
    without_selection = clone(pipeline).set_params(select="passthrough").fit_transform(IMAGES, LABELS)
    assert 10 < pipeline.fit_transform(IMAGES, LABELS).shape[1] < without_selection.shape[1] == 100


def test_the_readings_cover_the_recurrent_lstm_and_both_epoch_counts():
    readings = aco_alo_svm.list_readings(aco_alo_svm.PAPER.make_settings())
    networks = [aco_alo_svm.make_pipeline(reading)["lstm"] for reading in readings]
    assert {(lstm.steps, lstm.epochs) for lstm in networks} == {(1, 100), (1, 1000), (5, 100), (5, 1000)}


@pytest.mark.parametrize(("steps", "is_recurrent"), [(1, False), (2, True)])
def test_only_an_lstm_of_several_steps_uses_its_recurrent_weights(steps, is_recurrent):
    X = np.random.default_rng(0).normal(size=(len(LABELS), 6))
    lstm = aco_alo_svm.make_pipeline(aco_alo_svm.PAPER.make_settings(lstm_steps=steps, lstm_units=3, epochs=2))["lstm"]
    states = lstm.fit(X, LABELS).transform(X)
    assert not np.array_equal(clone(lstm).set_params(epochs=3).fit(X, LABELS).transform(X), states)
    lstm.weights_[1][:] = 0
    assert np.array_equal(lstm.transform(X), states) != is_recurrent


@pytest.mark.parametrize(("pad_all", "sides"), [(False, [12, 6, 2, 1, 1]), (True, [16, 8, 8, 4, 4])])
def test_shmdnn_ends_in_the_papers_maps_unless_every_convolution_is_padded(pad_all, sides):
    from second_opinion.runtime.backend import keras

    assert not shmdnn.PAPER.make_settings().pad_all
    network, inputs = shmdnn.make_pipeline(shmdnn.PAPER.make_settings(pad_all=pad_all))[-1], keras.Input((16, 16))
    layers = keras.Model(inputs, network.build(inputs, 3)).layers
    assert [layer.output.shape[1] for layer in layers if layer.name.startswith(("Conv", "Max"))] == sides


def test_the_full_size_capsule_network_has_the_papers_first_maps():
    from second_opinion.runtime.backend import keras

    resize, capsnet = edlfm_si.make_full_size_capsules(edlfm_si.PAPER.make_settings(), epochs=1)
    inputs = keras.Input((resize.size, resize.size))
    convolution = keras.Model(inputs, capsnet.build(inputs, 2)).get_layer("Convolution")
    assert (convolution.kernel.shape, convolution.output.shape[1:]) == ((13, 13, 1, 256), (15, 15, 256))


def test_the_rotation_gate_acts_within_the_standard_search():
    """At 0.01π, the usual angle, few of the last generation's coordinates differ from those without a gate."""
    settings = qsgoa_dl.PAPER.make_settings()
    optimizer = qsgoa_dl.PAPER.compose_method(settings)[0].optimizer

    def list_last_generations(optimizer):
        generations = []

        def evaluate_generation(points):
            generations.append(points)
            return ((points - 0.3) ** 2).sum(axis=1)

        for seed in range(30):
            optimizer.minimize(evaluate_generation, [(-1, 1)] * 8, settings.trials, seed, vectorized=True)
        return np.array(generations[3::4])

    without_gate = list_last_generations(replace(optimizer, rotation=0.0))
    assert (list_last_generations(optimizer) != without_gate).mean() > 0.3
    assert (list_last_generations(replace(optimizer, rotation=0.01 * np.pi)) != without_gate).mean() < 0.15
    assert QSGOA(30).compute_rotation(15_000) == 0.01 * np.pi

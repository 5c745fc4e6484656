import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import estimator_checks

from second_opinion import features, models
from second_opinion.datasets.generated import generate_dataset
from second_opinion.evaluation import Categorical, Real, SwarmSearchCV
from second_opinion.features import ACOSelector, EntropySelector, Resize
from second_opinion.models import CNNGRU, ELM, LSTM, MELM, MLP, CapsNet, CascadeForward, PatchVote, SigmoidNet
from second_opinion.models.elm import solve_ridge

ROWS = np.random.default_rng(0).random((200, 4))
ROW_LABELS = np.where(ROWS[:, 0] > ROWS[:, 2], "yes", "no")
IMAGES = Resize(16).transform(generate_dataset("covid-ct").pixels)
IMAGE_LABELS = generate_dataset("covid-ct").index["label"].to_numpy(str)


@pytest.mark.parametrize(
    "estimator",
    [
        ELM(),
        MELM(width=32, last_width=32),
        EntropySelector(k=2),
        ACOSelector(ants=2, evaluations=3),
        SwarmSearchCV(LogisticRegression(), {"C": Real(0.1, 10)}, n_trials=2, cv=2),
        CascadeForward(hidden=8, learning_rate=0.05, epochs=8),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks(estimator):
    estimator_checks.check_estimator(estimator)


@pytest.mark.parametrize("name", [*models.__all__, *features.__all__])
def test_every_estimator_keeps_its_parameters_as_given(name):
    kind = getattr(models, name, None) or getattr(features, name)
    estimator = kind(SigmoidNet()) if kind is PatchVote else kind()
    estimator_checks.check_no_attributes_set_in_init(name, estimator)
    estimator_checks.check_get_params_invariance(name, estimator)
    estimator_checks.check_set_params(name, estimator)


@pytest.mark.parametrize(
    "model",
    [
        CNNGRU(widths=(2, 3), filters=8, units=8, epochs=8, learning_rate=0.01),
        LSTM(units=8, steps=3, epochs=15, learning_rate=0.03),
        MLP(hidden=16, epochs=15, learning_rate=0.03),
        CapsNet(filters=8, epochs=15, learning_rate=0.01),
        SigmoidNet(filters=(4, 4, 4), epochs=8),
        PatchVote(SigmoidNet(filters=(4, 4, 4), epochs=8)),
        models.DNN(epochs=8),
        models.DBN(epochs=30, learning_rate=0.1),
        models.RNN(epochs=10),
        models.HybridDNN(epochs=10, learning_rate=0.05),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_network_learns_repeats_and_pickles(model):
    X, y = (IMAGES, IMAGE_LABELS) if getattr(model, "takes_images", True) else (ROWS, ROW_LABELS)
    with pytest.raises(NotFittedError):
        model.predict(X)
    state = random.getstate()
    fitted = clone(model).fit(X[::2], y[::2])
    scores = fitted.predict_proba(X)
    assert fitted.score(X[1::2], y[1::2]) > 0.75
    assert random.getstate() == state

    reseeded = clone(model).set_params(**{k: 1 for k in model.get_params() if k.endswith("random_state")})
    assert not np.allclose(reseeded.fit(X[::2], y[::2]).predict_proba(X), scores)  # and it shares the engine
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), scores)
    assert np.array_equal(clone(model).fit(X[::2], y[::2]).predict_proba(X), scores)


def test_fine_tuning_moves_the_backbone(monkeypatch):
    from second_opinion.features import architectures

    monkeypatch.setattr(architectures, "MOBILENET_V2", ((1, 3, 1, 16, 1), (6, 3, 2, 24, 2)))  # tracing all is slow
    model = models.FineTuned(pretrained=False, epochs=2, keep_epochs=True).fit(IMAGES[::10], IMAGE_LABELS[::10])
    assert model.transform(IMAGES[:3]).shape == (3, 1280)
    assert not np.allclose(model.epoch_weights_[0][0], model.epoch_weights_[1][0])


@pytest.mark.parametrize("regularized", [False, True])
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_the_graph_trains_as_keras_fit_does(solver, regularized):
    from second_opinion.models.engine import _get_trainer_class
    from second_opinion.models.trainers import KerasTrainer
    from second_opinion.runtime.backend import build_with_seed, keras

    limits = {
        "kernel_regularizer": keras.regularizers.L2(0.05),
        "activity_regularizer": keras.regularizers.L1(0.01),
        "kernel_constraint": keras.constraints.MaxNorm(0.6),
    }

    def build():
        inputs = keras.Input((4,))
        hidden = keras.layers.Dense(3, activation="tanh", **(limits if regularized else {}))(inputs)
        return keras.Model(inputs, keras.layers.Dense(2, activation="softmax")(hidden))

    X, targets, weights = data = ROWS, np.eye(2)[(ROW_LABELS == "yes").astype(int)], 0.5 + ROWS[:, 1]
    reference = build_with_seed(build, 0)
    if solver == "sgd":
        optimizer = keras.optimizers.SGD(0.1, momentum=0.8, weight_decay=0.3)
    else:
        optimizer = keras.optimizers.Adam(0.1, beta_1=0.8, weight_decay=0.3)
    reference.compile(optimizer, "categorical_crossentropy")
    losses = reference.fit(X, targets, 20, 2, verbose=0, sample_weight=weights, shuffle=False).history["loss"]
    for kind in (_get_trainer_class(), KerasTrainer):
        model = build_with_seed(build, 0)
        trainer = kind(
            model, type("Plan", (models.Network,), {"solver": solver, "allows_padded_batches": not regularized})()
        )
        trainer.reset_optimizer(momentum=0.8, weight_decay=0.3)
        history = [trainer.train_epoch(data, np.arange(200).reshape(-1, 20), 0.1) for _ in losses]
        assert [epoch["loss"] for epoch in history] == pytest.approx(losses, abs=1e-4)
        for actual_values, reference_values in zip(model.get_weights(), reference.get_weights(), strict=True):
            assert actual_values == pytest.approx(reference_values, abs=1e-4)


def test_an_engine_follows_the_globals_and_the_settings_that_build_reads():
    cell = {"__name__": "__main__", "Network": models.Network, "WIDTH": 3}
    exec(
        "class Own(Network):\n"
        "    def build(self, inputs, n_classes):\n"
        "        from second_opinion.runtime.backend import keras\n"
        "        penalty = keras.regularizers.L2(10 * self.batch_size - 200.0)\n"
        "        x = keras.layers.Dense(WIDTH, kernel_regularizer=penalty)(inputs)\n"
        "        return keras.layers.Dense(n_classes, activation='softmax')(x), x\n",
        cell,
    )

    def fitted(**settings):
        return cell["Own"](**{"batch_size": 20, "epochs": 5, "learning_rate": 0.05} | settings).fit(ROWS, ROW_LABELS)

    unregularized = fitted()
    assert fitted(learning_rate=0.01)._get_engine() is unregularized._get_engine()
    assert np.abs(fitted(batch_size=21).weights_[0]).max() < np.abs(unregularized.weights_[0]).max() / 10
    cell["WIDTH"] = 5
    assert fitted().transform(ROWS).shape == (200, 5)


def test_patches_are_cut_from_the_whole_image_and_a_biased_voter_is_calibrated():
    class Biased(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_, self.shape_ = np.unique(y), X.shape
            return self

        def predict_proba(self, X):
            bright = 0.1 + X.mean(axis=(1, 2)) / 2550  # never as much as a half
            return np.c_[1 - bright, bright]

    images, labels = np.repeat(np.uint8([50, 200]), 5 * 64 * 64).reshape(10, 64, 64), np.repeat([0, 1], 5)
    voting = PatchVote(Biased(), stride=16, per_image=7)
    assert (voting.fit(images, labels).estimator_.shape_, voting.score(images, labels)) == ((70, 16, 16), 0.5)
    assert voting.set_params(calibrated=True).fit(images, labels).score(images, labels) == 1


def compute_outputs_and_gradients(function, inputs, weights):
    import tensorflow as tf

    inputs = tf.constant(inputs)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = function(inputs)
        loss = tf.reduce_sum(tf.sin(outputs))
    return [item.numpy() for item in (outputs, *tape.gradient(loss, [inputs, *(w.value for w in weights)]))]


@pytest.mark.parametrize("size", [2, 5])
def test_our_convolution_is_keras_s(size):
    from second_opinion.models.convolutions import WindowConv1D

    rng, kind, shape = np.random.default_rng(0), WindowConv1D, (9, 4)
    layers = [item(4, size, padding="same", activation="tanh") for item in (kind, kind.__base__)]
    for layer in layers:
        layer.build((None, *shape))
    weights = [0.2 * rng.normal(size=w.shape) for w in layers[0].weights]
    for layer in layers:
        layer.set_weights(weights)
    inputs = rng.normal(size=(3, *shape)).astype("f4")
    for actual_values, reference_values in zip(
        *(compute_outputs_and_gradients(item, inputs, item.weights) for item in layers), strict=True
    ):
        assert actual_values == pytest.approx(reference_values, abs=2e-4)


def test_parallel_grus_are_keras_s():
    from second_opinion.models.recurrence import ParallelGRU
    from second_opinion.runtime.backend import keras

    rng, actual_values = np.random.default_rng(0), ParallelGRU(4)
    actual_values.build([(None, 6, 3)] * 2)
    kernel, recurrent, *biases = weights = [0.5 * rng.normal(size=w.shape) for w in actual_values.weights]
    actual_values.set_weights(weights)
    inputs = rng.normal(size=(2, 5, 6, 3)).astype("f4")
    states, by_inputs, *by_weights = compute_outputs_and_gradients(
        lambda x: actual_values([x[0], x[1]]), inputs, actual_values.weights
    )
    for i in range(2):
        gru = keras.layers.GRU(4, return_sequences=True)
        gru.build((None, 6, 3))
        gru.set_weights([kernel[i], recurrent[i], np.concatenate([bias[i] for bias in biases])])
        by_biases = np.r_[by_weights[2][i], by_weights[3][i]]
        actual = [states[..., 4 * i : 4 * i + 4], by_inputs[i], by_weights[0][i], by_weights[1][i], by_biases]
        for first_result, expected in zip(
            actual, compute_outputs_and_gradients(gru, inputs[i], gru.weights), strict=True
        ):
            assert first_result == pytest.approx(expected, abs=1e-4)


def test_seeding_is_safe_from_other_users_of_pythons_generator():
    from second_opinion.runtime.backend import build_with_seed, keras

    def start(disturbances):
        def build():
            for _ in range(next(disturbances, 0)):
                random.random()
            return np.array(keras.initializers.GlorotUniform()((3, 3)))

        return build_with_seed(build, 0)

    with ThreadPoolExecutor(1) as worker:
        assert np.array_equal(worker.submit(start, iter([1, 0, 2])).result(), start(iter([])))


def test_layers_by_hand():
    from second_opinion.models.layers import Routing, SigmoidNormalization, compute_capsule_loss, squash

    assert np.array(squash(np.float32([3, 4]))) == pytest.approx(np.array([0.6, 0.8]) * 25 / 26)
    loss = compute_capsule_loss(np.float32([[1, 0]]), np.float32([[0.6, 0.3, 0.01, 9]]))
    assert float(loss[0]) == pytest.approx(0.3**2 + 0.5 * 0.2**2 + 0.01)
    maps = np.random.default_rng(0).normal(size=(2, 3, 3, 2)).astype("f4")
    squashed = 1 / (1 + np.exp(-maps[0]))
    assert np.array(SigmoidNormalization()(maps))[0] == pytest.approx(
        (squashed - squashed.mean()) / squashed.std(), abs=1e-3
    )

    # Two capsules agree about class 0 and cancel out about class 1, so routing sends them to class 0.
    lengths = []
    for rounds in (1, 2):
        layer = Routing(2, 1, rounds)
        layer.build((1, 2, 1))
        layer.set_weights([np.float32([1, 1, 1, -1]).reshape(2, 1, 2, 1)])
        lengths.append(np.array(layer(np.ones((1, 2, 1), "f4"))).ravel())
    total = 2 / (1 + np.exp(-0.5))
    assert np.array(lengths) == pytest.approx(np.array([[0.5, 0], [total**2 / (1 + total**2), 0]]), abs=1e-5)


def test_the_cascade_has_its_direct_link():
    model = CascadeForward(hidden=8, epochs=3, learning_rate=0.05).fit(ROWS, ROW_LABELS)
    weight = {w.shape: w for w in model.weights_}
    logits = ROWS @ weight[4, 2] + np.maximum(ROWS @ weight[4, 8] + weight[8,], 0) @ weight[8, 2] + weight[2,]
    assert model.predict_proba(ROWS)[:, 1] == pytest.approx(1 / (1 + np.exp(logits[:, 0] - logits[:, 1])), abs=1e-5)


@pytest.mark.parametrize("shape", [(30, 5), (5, 30)])
def test_ridge_matches_scikit_learn(shape):
    rng = np.random.default_rng(0)
    H, targets = rng.normal(size=shape), rng.normal(size=(shape[0], 2))
    assert solve_ridge(H, targets, C=4) == pytest.approx(Ridge(0.25, fit_intercept=False).fit(H, targets).coef_.T)


def test_memory_stays_flat_over_a_hundred_trials():
    memory = []

    def scorer(model, X, y):
        memory.append(psutil.Process().memory_info().rss / 1e6)
        return model.score(X, y)

    space = {"hidden": Categorical([8, 256]), "learning_rate": Real(1e-3, 0.1, log=True), "momentum": Real(0.5, 0.9)}
    SwarmSearchCV(CascadeForward(epochs=2), space, n_trials=110, cv=0.25, scoring=scorer).fit(ROWS, ROW_LABELS)
    assert len(memory) == 110
    assert memory[-1] - memory[9] < 30

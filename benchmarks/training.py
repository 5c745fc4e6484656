"""A CNN-GRU fit at batch 5 on 8,000 rows of ten columns, and a 50-trial search of an MLP. Compiling is included."""

import time
from typing import Any

import numpy as np

CASES = ("3 epochs", "search", "gradient")
TRIALS, WIDTHS, RATES = 50, [32, 128], (1e-4, 1e-2)


def get_peers(case: str) -> dict[str, str]:
    if case == "gradient":
        return {"keras_gru": "ours"}
    return {"optuna" if case == "search" else "keras": "ours"}


def make_data(case: str) -> tuple[np.ndarray, ...]:
    """Training rows and labels, then held-out ones."""
    rng, (n, width) = np.random.default_rng(0), (2_000, 100) if case == "search" else (8_000, 10)
    X = rng.random((n + 2_000, width), np.float32)
    y = (X[:, :3].sum(axis=1) - X[:, 3:6].sum(axis=1) + rng.normal(0, 0.3, len(X)) > 0).astype(int)
    return X[:n], y[:n], X[n:], y[n:]


def make_result(start_time: float, accuracy: float) -> dict[str, Any]:
    return {"seconds": round(time.perf_counter() - start_time, 1), "accuracy": round(float(accuracy), 3)}


def measure_ours(case: str, scratch_directory: str) -> dict[str, Any]:
    import second_opinion.runtime.backend  # noqa: F401, since the peers' import is not timed either
    from second_opinion.evaluation import Categorical, Real, SwarmSearchCV
    from second_opinion.models import CNNGRU, MLP

    (X, y, X_test, y_test), start_time = make_data(case), time.perf_counter()
    if case == "gradient":
        return _time_compiled_fit(CNNGRU(epochs=2))
    if case != "search":
        return make_result(start_time, CNNGRU(epochs=int(case.split()[0])).fit(X, y).score(X_test, y_test))
    space = {"hidden": Categorical(WIDTHS), "learning_rate": Real(*RATES, log=True)}
    fold = [tuple(np.split(np.arange(len(X) + len(X_test)), [len(X)]))]
    search = SwarmSearchCV(MLP(epochs=5), space, n_trials=TRIALS, cv=fold, refit=False)
    return make_result(start_time, search.fit(np.r_[X, X_test], np.r_[y, y_test]).best_score_)


def _time_compiled_fit(model: Any) -> dict[str, Any]:
    """CPU time once the model is compiled."""
    X, y, X_test, y_test = make_data("gradient")
    model.fit(X[:100], y[:100])
    start_time = time.process_time()
    model.fit(X, y)
    return {"cpu_seconds": round(time.process_time() - start_time, 2), "accuracy": model.score(X_test, y_test)}


def measure_keras_gru(case: str, scratch_directory: str) -> dict[str, Any]:
    """Our network and training loop, with only the GRUs and their gradient left to Keras."""
    from second_opinion.models import CNNGRU, recurrence
    from second_opinion.runtime.backend import keras

    def make_keras_grus(units: int, name: str) -> Any:
        return lambda xs: keras.layers.Concatenate()([keras.layers.GRU(units, return_sequences=True)(x) for x in xs])

    recurrence.ParallelGRU = make_keras_grus
    return _time_compiled_fit(CNNGRU(epochs=2))


def fit_and_score(model: Any, learning_rate: float, case: str, epochs: int, batch_size: int) -> float:
    import keras

    X, y, X_test, y_test = make_data(case)
    schedule = keras.optimizers.schedules.CosineDecay(learning_rate, epochs * -(-len(X) // batch_size))
    model.compile(keras.optimizers.Adam(schedule), "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(X, y, batch_size, epochs, verbose=0)
    return (model.predict(X_test, 512, verbose=0).argmax(axis=1) == y_test).mean()


def measure_keras(case: str, scratch_directory: str) -> dict[str, Any]:
    import keras
    from keras import layers

    start_time, inputs = time.perf_counter(), keras.Input((10,))
    sequence = layers.EinsumDense("bck,ckd->bcd", (10, 8), bias_axes="cd")(layers.Reshape((10, 1))(inputs))
    convolved = [layers.Conv1D(16, width, padding="same", activation="relu")(sequence) for width in (2, 3, 5)]
    fused = layers.Concatenate()(
        [layers.GlobalMaxPooling1D()(layers.GRU(16, return_sequences=True)(x)) for x in convolved]
    )
    model = keras.Model(inputs, layers.Dense(2, activation="softmax")(layers.Dropout(0.5)(fused)))
    return make_result(start_time, fit_and_score(model, 1e-3, case, int(case.split()[0]), 5))


def measure_optuna(case: str, scratch_directory: str) -> dict[str, Any]:
    import keras
    import optuna
    from keras import layers

    def evaluate_trial(trial: Any) -> float:
        hidden = layers.Dense(trial.suggest_categorical("hidden", WIDTHS), activation="relu")
        model = keras.Sequential(
            [keras.Input((100,)), hidden, layers.Dropout(0.2), layers.Dense(2, activation="softmax")]
        )
        return fit_and_score(model, trial.suggest_float("rate", *RATES, log=True), case, 5, 32)

    start_time, study = (
        time.perf_counter(),
        optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0)),
    )
    study.optimize(evaluate_trial, TRIALS)
    return make_result(start_time, study.best_value)

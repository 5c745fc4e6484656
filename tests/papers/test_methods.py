"""The papers' methods as scikit-learn classifiers, and the registry that finds them."""

import itertools
import pickle
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline

from second_opinion import papers
from second_opinion.datasets import Cohort
from second_opinion.errors import UserError
from second_opinion.evaluation import Real, SwarmSearchCV
from second_opinion.evaluation.edits import log_overwritten_edits
from second_opinion.features import Flatten, architectures
from second_opinion.own.methods import load_method
from second_opinion.papers import Paper, Settings, make_method, registry
from second_opinion.papers.registry import PAPERS
from second_opinion.runtime import progress

# The network's step in each pipeline, and its epochs in a trial when the final fit has FINAL_EPOCHS.
FINAL_EPOCHS = 5
NETWORKS = {
    "egso_hdlm": ("model", 2),
    "edlfm_si": ("cascade", FINAL_EPOCHS),
    "aco_alo_svm": ("lstm", FINAL_EPOCHS),
    "shmdnn": ("model", 4),
    "qsgoa_dl": ("top", 3),
}


def generate_samples(input_kind, classes=("mild", "none", "severe")):
    """Return 16 samples of each class. A class shifts the table's columns, or brightens one band of a colour image."""
    rng, class_indices = np.random.default_rng(0), np.tile(np.arange(len(classes)), 16)
    if input_kind == "table":
        X = rng.normal(3 * class_indices[:, None], size=(len(class_indices), 3))
        X[0, 0] = np.nan
    else:
        X = rng.integers(100, size=(len(class_indices), 30, 21, 3), dtype=np.uint8)
        for image, class_index in zip(X, class_indices, strict=True):
            image[: 10 * class_index] += 150
    return X, np.array(classes, dtype=object if isinstance(classes[0], str) else None)[class_indices]


@pytest.mark.parametrize("name", NETWORKS)
def test_a_method_fits_clones_pickles_and_cross_validates(name, monkeypatch, disable_graph_optimization):
    for constant in ("MOBILENET_V2", "EFFICIENTNET_B4"):  # one block per stage, because tracing a block takes seconds
        stages = tuple((*stage[:-1], 1) for stage in getattr(architectures, constant))
        monkeypatch.setattr(architectures, constant, stages)
    X, y = generate_samples(PAPERS[name].input_kind)
    method = make_method(name, "demo", trials=1, epochs=FINAL_EPOCHS, random_state=3)
    score_method = "decision_function" if name in ("aco_alo_svm", "qsgoa_dl") else "predict_proba"
    assert is_classifier(method) and hasattr(method, score_method)

    method.fit(X, y)
    assert list(method.classes_) == ["mild", "none", "severe"]
    assert len(method.trials_) == 1 and np.isfinite(method.best_score_)
    fitted_params = method.best_estimator_.get_params()
    assert method.best_params_ and method.best_params_.items() <= fitted_params.items()
    assert {value for key, value in fitted_params.items() if key.endswith("random_state")} - {"deprecated"} == {3}
    step_name, trial_epochs = NETWORKS[name]
    assert method.search_.estimator[step_name].epochs == trial_epochs
    assert len(method.best_estimator_[step_name].history_) == FINAL_EPOCHS

    scores = getattr(method, score_method)(X)
    assert scores.shape == (len(X), 3)
    assert np.array_equal(method.predict(X), method.classes_[scores.argmax(axis=1)])
    assert np.array_equal(getattr(pickle.loads(pickle.dumps(method)), score_method)(X), scores)

    unfitted = clone(method)
    assert unfitted.get_params() == method.get_params()
    with pytest.raises(NotFittedError):
        unfitted.predict(X)
    X, y = generate_samples(PAPERS[name].input_kind, classes=(-1, 7))
    unfitted.set_params(balanced=True)
    assert cross_val_score(unfitted, X, y, cv=2, scoring="roc_auc", error_score="raise").mean() > 0.7


def test_the_final_fit_of_patch_voting_has_its_own_parameters():
    method = make_method("shmdnn", "demo", trials=1, epochs=FINAL_EPOCHS, settings={"patch_voting": True})
    method.fit(*generate_samples("images"))
    trial, final = method.search_.estimator["model"], method.best_estimator_["model"]
    assert [(voting.per_image, voting.estimator.epochs) for voting in (trial, final)] == [(4, 1), (FINAL_EPOCHS, 4)]


@pytest.fixture
def linear_methods(monkeypatch):
    """Register two methods that fit in milliseconds: "linear_table" and "linear_images"."""
    for name, image_size, steps in (("linear_table", None, []), ("linear_images", 8, [("flatten", Flatten())])):
        paper = Paper(
            *(name, "An invented example", "none", 0, 0),
            profiles={"standard": Settings(trials=3, image_size=image_size)},
            make_pipeline=lambda settings, steps=steps: Pipeline([*steps, ("model", LogisticRegression())]),
            make_space=lambda settings: {"model__C": Real(1e-4, 1e-2, log=True)},
            make_search=lambda pipeline, space, settings: SwarmSearchCV(pipeline, space, n_trials=settings.trials),
        )
        monkeypatch.setitem(PAPERS, name, paper)


def test_the_search_keeps_each_group_on_one_side(linear_methods):
    X, y = generate_samples("images")
    groups = np.arange(len(X)) // 6
    for training, validation in make_method("linear_images").fit(X, y, list(groups)).search_.splits_:
        assert not set(groups[training]) & set(groups[validation])


def test_set_params_changes_the_next_fit(linear_methods):
    X, y = generate_samples("images")
    method = make_method("linear_images")
    first, repeated = (method.fit(X, y).best_params_ for _ in range(2))
    method.set_params(random_state=1, trials=2, balanced=True, settings={"image_size": 4}).fit(X, y)
    assert first == repeated != method.best_params_
    model = method.best_estimator_["model"]
    assert (len(method.trials_), model.n_features_in_, model.class_weight) == (2, 16, "balanced")
    assert method.search_.scoring == "balanced_accuracy"


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X / 255,
        lambda X: X.astype(float),
        lambda X: X.astype(np.int16) * 8 - 1000,
        lambda X: X[..., None],
        lambda X: np.stack([X] * 3, axis=-1),
        lambda X: [image.repeat(1 + index % 2, axis=0) for index, image in enumerate(X)],
    ],
    ids=["0 to 1", "0 to 255", "signed 16-bit", "one channel", "three channels", "different sizes"],
)
def test_equivalent_images_give_the_same_probabilities(linear_methods, convert):
    X, y = generate_samples("images")
    X = X[:, :8, :8, 0].copy()
    X[0, 0, :2] = 0, 255
    expected = make_method("linear_images").fit(X, y).predict_proba(X)
    method = make_method("linear_images").fit(convert(X), y)
    assert method.predict_proba(convert(X[1:])) == pytest.approx(expected[1:])  # without the brightest pixel


@pytest.mark.parametrize("outlier", [1.001, 200, 1e6, -1e3])
def test_an_outlying_pixel_does_not_compress_the_others(linear_methods, outlier):
    X, y = generate_samples("images")
    images = X[..., 0] / 255
    images[0, 0, 0] = outlier
    low, high = make_method("linear_images").fit(images, y).pixel_range_
    assert -0.01 < low < high < 1.01


@pytest.mark.parametrize(("rows", "value"), [(1, 5000), (8, -32768)], ids=["saturated", "padding"])
def test_many_pixels_of_one_extreme_value_do_not_compress_the_others(linear_methods, rows, value):
    X, y = generate_samples("images")
    images = X[..., 0].astype(float)
    images[:, :rows] = value
    method = make_method("linear_images").fit(images, y)
    assert np.ptp(method.pixel_range_) < 2 * 255
    assert method.predict(images).shape == y.shape


def test_a_narrower_scale_of_the_same_dtype_is_rejected(linear_methods):
    X, y = generate_samples("images")
    for training, test in ((X * 1.0, X / 250), (X.astype(np.uint16) * 16, X.astype(np.uint16))):
        with pytest.raises(ValueError, match="pixel scale of the training images"):
            make_method("linear_images").fit(training, y).predict(test)


def test_a_numpy_seed_and_a_column_of_mixed_groups_are_accepted(linear_methods):
    X, y = generate_samples("images")
    groups = np.array([index // 2 if index % 4 < 2 else f"p{index // 2}" for index in range(len(y))], object)
    method = make_method("linear_images", random_state=np.int64(3)).fit(X, y, groups[:, None])
    assert (
        method.best_params_ == make_method("linear_images", random_state=3).fit(X, y, groups.astype(str)).best_params_
    )


def test_a_failed_refit_leaves_the_method_unfitted(linear_methods):
    X, y = generate_samples("images")
    method = make_method("linear_images").fit(X / 255, y)
    with pytest.raises(ValueError, match="inconsistent"):
        method.fit(X, y[1:])
    with pytest.raises(NotFittedError):
        method.predict(X)


def test_invalid_groups_and_coded_columns_are_named(linear_methods):
    X, y = generate_samples("table")
    with pytest.raises(ValueError, match="at least 2 groups; got 1"):
        make_method("linear_table").fit(X, y, groups=y)
    with pytest.raises(ValueError, match="groups must have no missing values; got 1"):
        make_method("linear_table").fit(X, y, groups=[None, *map(str, range(1, len(y)))])
    with pytest.raises(ValueError, match="coded_columns must index the 3 columns"):
        make_method("egso_hdlm", settings={"coded_columns": [9]}).fit(X, y)


def test_an_edit_that_the_final_fit_overwrites_is_logged(monkeypatch):
    paper, messages = PAPERS["qsgoa_dl"], []
    monkeypatch.setattr(progress, "log_progress", messages.append)
    settings = paper.make_settings("demo")
    original, final_params = paper.make_pipeline(settings), paper.make_final_params(settings)
    log_overwritten_edits(clone(original).set_params(melm__depth=1), original, final_params)
    assert not messages
    log_overwritten_edits(clone(original).set_params(top__epochs=77), original, final_params)
    assert messages[0].startswith("top__epochs=77 has no effect on the scored fits")


def test_another_pixel_scale_is_rejected_after_fitting(linear_methods):
    X, y = generate_samples("images")
    for training, test in itertools.permutations((X, X / 255, X.astype(np.uint16) * 16), 2):
        with pytest.raises(ValueError, match="pixel scale of the training images"):
            make_method("linear_images").fit(training, y).predict(test)


def test_signed_pixels_are_not_mixed_with_unsigned_ones(linear_methods):
    X, y = generate_samples("images")
    for training, test in ((X / 128 - 1, X), (X / 255, X / 128 - 1)):
        with pytest.raises(ValueError, match="pixel scale of the training images"):
            make_method("linear_images").fit(training, y).predict(test)


def test_missing_labels_and_a_single_colour_image_are_rejected(linear_methods):
    X, y = generate_samples("images")
    with pytest.raises(ValueError, match="no missing labels; got 1"):
        make_method("linear_images").fit(X, [*map(str, y[1:]), np.nan])
    with pytest.raises(ValueError, match="with sides of at least"):
        make_method("linear_images").fit(X, y).predict(X[0])


def test_a_data_frame_must_keep_its_columns(linear_methods):
    X, y = generate_samples("table")
    table = pd.DataFrame(X[1:], columns=["a", "b", "c"])
    method = make_method("linear_table").fit(table, pd.Series(y[1:]))
    assert method.predict(table).shape == (len(table),)
    with pytest.raises(ValueError, match="same order"):
        method.predict(table[["c", "b", "a"]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "resnet"}, "no method called 'resnet'. The methods are aco_alo_svm, edlfm_si"),
        ({"name": "shmdnn", "profile": "fast"}, "profile must be one of demo, standard, paper; got profile='fast'"),
        ({"name": "shmdnn", "random_state": -1}, "random_state must be None or a non-negative integer; got -1"),
        ({"name": "egso_hdlm", "settings": {"coded_columns": 0}}, "got coded_columns=0"),
        ({"name": "shmdnn", "trials": 0}, "at least 1; got trials=0"),
        ({"name": "shmdnn", "epochs": 2.5}, "at least 1; got epochs=2.5"),
        (
            {"name": "SHMDNN", "settings": {"size": 8}},
            "SHMDNN has no setting 'size'. Its settings are trials, image_size",
        ),
    ],
)
def test_an_invalid_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        make_method(**arguments)


@pytest.mark.parametrize(
    ("name", "X", "y", "message"),
    [
        ("egso_hdlm", np.zeros((4, 8, 8)), [0, 1, 0, 1], r"takes a table .* got shape \(4, 8, 8\)"),
        ("egso_hdlm", pd.DataFrame({"name": ["Ann", "Bo"]}), [0, 1], "^X must be numeric; got text"),
        ("egso_hdlm", pd.DataFrame({"seen": pd.date_range("2020", periods=2)}), [0, 1], r"dates .* in \['seen'\]"),
        ("egso_hdlm", np.zeros((5, 2)), [0, 1, 0, 1, 2], "at least 2 samples; got 1"),
        ("shmdnn", np.zeros((4, 8)), [0, 1, 0, 1], r"takes images, .* of shape \(8,\)"),
        ("shmdnn", np.zeros((4, 3, 8, 8)), [0, 1, 0, 1], r"takes images, .* of shape \(3, 8, 8\)"),
        ("shmdnn", np.full((4, 8, 8), np.nan), [0, 1, 0, 1], "must hold finite numbers"),
        ("shmdnn", [], [], "at least 1 image"),
        ("shmdnn", np.zeros((4, 8, 8)), [0, 1, 0], "inconsistent numbers of samples"),
        ("shmdnn", np.zeros((4, 8, 8)), [1, 1, 1, 1], "at least 2 classes; got 1"),
        ("shmdnn", np.zeros((4, 8, 8)), [0.1, 0.2, 0.3, 0.4], "continuous"),
    ],
)
def test_invalid_input_is_rejected_before_the_search(name, X, y, message):
    with pytest.raises(ValueError, match=message):
        make_method(name).fit(X, y)


def test_own_data_gets_the_papers_method_with_equal_class_weights():
    method = load_method("EGSO-HDLM", "table", "standard", trials=7, epochs=None)
    search, final_params = method.compose(Cohort("own", columns=("age", "ward", "sex"), coded=("ward",)))
    assert (method.name, search.n_trials, search.scoring) == ("egso_hdlm", 7, "balanced_accuracy")
    assert search.estimator["model"].balanced and search.estimator["encode"].transformers[0][2] == [1]
    assert final_params == {"model__epochs": 50}
    with pytest.raises(UserError, match="shmdnn is for images, and this data is table"):
        load_method("shmdnn", "table", "standard")


def test_a_new_module_is_discovered_after_the_five(tmp_path, monkeypatch):
    monkeypatch.setattr(papers, "__path__", [*papers.__path__, str(tmp_path)])
    (tmp_path / "added.py").write_text("from second_opinion.papers.shmdnn import PAPER\n")
    (tmp_path / "_private.py").write_text("raise AssertionError\n")
    try:
        assert list(registry._discover_papers()) == [*NETWORKS, *sorted({"added", *PAPERS} - set(NETWORKS))]
        del papers.added.PAPER
        with pytest.raises(ImportError, match="added must assign a Paper to PAPER"):
            registry._discover_papers()
    finally:
        del sys.modules[papers.added.__name__], papers.added


def test_a_paper_needs_a_standard_profile():
    with pytest.raises(ValueError, match=r"must have the key 'standard'.*\['demo'\]"):
        replace(PAPERS["shmdnn"], profiles={"demo": Settings(trials=1)})

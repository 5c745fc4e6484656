"""A fitted model gets the score that `model.score` gives on its test rows, or a message."""

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from PIL import Image
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from test_own_predictions import CLASS_NAMES, choose_option, get_headline

from own_files import write_scans
from second_opinion import audit_data, own
from second_opinion.errors import UserError
from second_opinion.own.study import suppress_warnings
from second_opinion.own.user_model import UserModel
from support import SHARED_DIRECTORY

NUMERIC_COLUMNS = ["age", "crp", "ferritin"]
ESTIMATORS = (
    lambda: LogisticRegression(max_iter=300),
    lambda: LogisticRegression(max_iter=300, class_weight="balanced"),
    lambda: RandomForestClassifier(15, random_state=0),
    lambda: HistGradientBoostingClassifier(max_iter=15),
    KNeighborsClassifier,
    GaussianNB,
    SVC,
)


def generate_study(rng, names=(0, 1), categories=("None", "Mild", "Severe"), strength=1.5, row_count=300):
    inputs, smoking = rng.normal(size=(row_count, 3)), rng.integers(3, size=row_count)
    logits = strength * np.c_[inputs, smoking - 1] @ rng.choice([-1, -0.5, 0.5, 1], (4, len(names)))
    logits[:, 1] += strength * inputs[:, 0] * 2
    table = pd.DataFrame((inputs * [15, 2, 100] + [55, 8, 400]).round(2), columns=NUMERIC_COLUMNS)
    labels = np.take(names, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1))
    split = np.where(rng.random(row_count) < 0.3, "test", "train")
    return table.assign(smoking=np.take(categories, smoking), label=labels, split=split)


def split_rows(table):
    return table[table["split"] == "train"], table[table["split"] == "test"]


def make_preprocessor():
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((StandardScaler(), NUMERIC_COLUMNS), (encoder, ["smoking"]))


def score_model(path, model, **options):
    data = own.read(path)
    rows = np.flatnonzero(data.index["given"] == 0)
    with suppress_warnings():
        predictions = UserModel(model, data, **options).predict(rows)
    return np.mean(predictions.predicted == data.index["label"].to_numpy(str)[rows])


def check_model(seed, path):
    """Assert that a model in a random dialect gets its own score or a message. Return its form, and which it got."""
    rng = np.random.default_rng(seed)
    names = choose_option(rng, *CLASS_NAMES[choose_option(rng, 2, 2, 3)])
    categories = choose_option(
        rng, ("None", "Mild", "Severe"), (" never", " former", " current"), ("NA", "a", "A"), (1, 2, 9)
    )
    table = generate_study(rng, names, categories, choose_option(rng, 1, 2))
    if table["label"].value_counts().reindex(names, fill_value=0).min() < 30:
        return check_model([seed, 1] if np.ndim(seed) == 0 else [*seed, 1], path)
    layout = choose_option(rng, {}, {}, {"sep": ";", "decimal": ","}, {"sep": "\t"})
    table.to_csv(path, index=False, **layout)
    table = pd.read_csv(
        path, **layout, **choose_option(rng, {}, {}, {}, {"keep_default_na": False, "skipinitialspace": True})
    )
    codes = choose_option(rng, None, range(len(names)), rng.permutation(len(names)))
    y = table["label"] if codes is None else table["label"].map(dict(zip(names, codes, strict=True)))
    form, is_train = (
        choose_option(rng, "pipeline", "pipeline", "frame", "array", "missing scaler"),
        table["split"] == "train",
    )
    model, X = choose_option(rng, *ESTIMATORS)(), table[NUMERIC_COLUMNS]
    if form == "pipeline":
        model, X = make_pipeline(make_preprocessor(), model), table.drop(columns=["label", "split"])
    elif form == "missing scaler":
        X = StandardScaler().fit(X[is_train]).set_output(transform="pandas").transform(X)
    elif form == "array":
        X = X.to_numpy()
        table.drop(columns="smoking").to_csv(path, index=False, **layout)
    with suppress_warnings():
        expected = model.fit(X[is_train], y[is_train]).score(X[~is_train], y[~is_train])
    try:
        actual = score_model(path, model)
    except UserError as error:
        return form, str(error)
    assert actual == pytest.approx(expected), f"seed {seed}: {form}, {names}, {categories}, {model}"
    return form, "scored"


def test_random_models_get_their_own_score_or_a_message(tmp_path):
    outcomes = [check_model(seed, tmp_path / "study.csv") for seed in range(50)]
    assert np.mean([outcome == "scored" for form, outcome in outcomes if form != "missing scaler"]) > 0.85
    assert {"seems to be missing" in outcome for form, outcome in outcomes if form == "missing scaler"} == {True}


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["three-classes", "category-none", "category-spaces"])
def test_field_models_get_their_own_score(name):
    path = SHARED_DIRECTORY / f"field/models/{name}.csv"
    table = pd.read_csv(path)
    model = LogisticRegression(max_iter=500)
    if "smoking" in table:
        encoder = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), ["smoking"]), remainder="passthrough"
        )
        model = make_pipeline(encoder, model)
    else:
        table["label"] = table["label"].map({"normal": 0, "pneumonia": 1, "covid": 2})
    train, test = ((subset.drop(columns=["label", "split"]), subset["label"]) for subset in split_rows(table))
    expected = model.fit(*train).score(*test)
    assert get_headline(audit_data(path, model=model))["accuracy"] == pytest.approx(expected)


@pytest.fixture
def study_path(tmp_path):
    generate_study(np.random.default_rng(0), categories=("never", "former", "current")).to_csv(
        tmp_path / "study.csv", index=False
    )
    return tmp_path / "study.csv"


def test_boosters_with_category_columns_in_every_form(study_path, tmp_path):
    table = pd.read_csv(study_path).assign(ward=lambda rows: rows.index % 3 * 7)
    table.to_csv(study_path, index=False)
    table = table.astype({"smoking": "category", "ward": "category"})
    train, test = ((subset.drop(columns=["label", "split"]), subset["label"]) for subset in split_rows(table))
    xgb = xgboost.XGBClassifier(enable_categorical=True, n_estimators=10, n_jobs=1).fit(*train)
    lgb = lightgbm.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1).fit(*train)
    xgb.save_model(tmp_path / "xgb.json")
    xgb.save_model(tmp_path / "xgb.ubj")
    lgb.booster_.save_model(tmp_path / "lgb.txt")
    joblib.dump(lgb.booster_, tmp_path / "lgb.pkl")
    for model in (xgb, xgb.get_booster(), tmp_path / "xgb.json", tmp_path / "xgb.ubj"):
        assert score_model(study_path, model) == pytest.approx(xgb.score(*test))
    for model in (lgb, lgb.booster_, tmp_path / "lgb.txt", tmp_path / "lgb.pkl"):
        assert score_model(study_path, model) == pytest.approx(lgb.score(*test))
    unfitted = xgboost.XGBClassifier(enable_categorical=True, n_estimators=10, n_jobs=1)
    names = pd.read_csv(study_path).assign(label=lambda rows: rows["label"].map({0: "no", 1: "yes"}))
    assert get_headline(audit_data(names, model=unfitted))["accuracy"] > 0.7


def test_a_missing_scaler_is_detected_even_with_a_small_effect(study_path):
    table = pd.read_csv(study_path)
    table[NUMERIC_COLUMNS] = StandardScaler().fit_transform(table[NUMERIC_COLUMNS]) * 1.1 + 0.15
    train, _ = split_rows(table)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), LogisticRegression())
    with pytest.raises(UserError, match="reproduces it only with its columns standardized"):
        audit_data(table, model=pipeline.fit(train[NUMERIC_COLUMNS], train["label"])[-1])


@pytest.mark.parametrize(
    "model",
    [RandomForestClassifier(30, random_state=0), xgboost.XGBClassifier(n_estimators=30, n_jobs=1)],
    ids=["forest", "boosting"],
)
def test_a_missing_step_is_detected_and_a_validation_set_is_not_flagged(study_path, model):
    train, test = split_rows(pd.read_csv(study_path))
    model.fit(train[NUMERIC_COLUMNS].assign(age=np.log1p(train["age"].abs())), train["label"])
    with pytest.raises(UserError, match=r'seems to be missing.*--preprocessing "pandas"'):
        score_model(study_path, model)
    assert score_model(study_path, model, preprocessing="pandas") == pytest.approx(
        model.score(test[NUMERIC_COLUMNS], test["label"])
    )
    fitted_rows = train.sample(frac=0.75, random_state=0)
    model.fit(fitted_rows[NUMERIC_COLUMNS], fitted_rows["label"])
    assert score_model(study_path, model) == pytest.approx(model.score(test[NUMERIC_COLUMNS], test["label"]))


def test_unseen_rows_can_refute_a_class_order_and_never_choose_one(study_path):
    train, test = split_rows(pd.read_csv(study_path))
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(train[NUMERIC_COLUMNS], train["label"])
    inverted = test.drop(columns="split").assign(label=1 - test["label"])
    with pytest.raises(UserError, match=r'(?s)--class-order "0, 1".*--class-order "1, 0"'):
        audit_data(inverted, model=model, split="unseen")
    unrelated = inverted.assign(label=np.random.default_rng(3).permutation(test["label"]))
    accuracy = get_headline(audit_data(unrelated, model=model, split="unseen"))["accuracy"]
    assert accuracy == pytest.approx(model.score(unrelated[NUMERIC_COLUMNS], unrelated["label"]))


def test_categories_that_look_like_numbers_and_one_hot_columns(study_path):
    table = pd.read_csv(study_path).assign(smoking=lambda rows: rows["smoking"].map({"never": "01"}).fillna("02"))
    table.to_csv(study_path, index=False)
    train, test = ((subset.drop(columns=["label", "split"]), subset["label"]) for subset in split_rows(table))
    model = make_pipeline(make_preprocessor(), LogisticRegression()).fit(*train)
    assert score_model(study_path, model) == pytest.approx(model.score(*test))
    with pytest.raises(UserError, match="takes a one-hot column of smoking,"):
        score_model(study_path, HistGradientBoostingClassifier(max_iter=2).fit(pd.get_dummies(train[0]), train[1]))


def test_a_linear_keras_output_may_be_a_logit_or_a_regression(study_path):
    from second_opinion.runtime.backend import keras

    table = pd.read_csv(study_path).drop(columns="smoking")
    table.to_csv(study_path, index=False)
    train, test = ((subset[NUMERIC_COLUMNS], subset["label"]) for subset in split_rows(table))
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    for linear, threshold in ((LogisticRegression(max_iter=500), 0), (LinearRegression(), 0.5)):
        linear.fit(*train)
        model.set_weights([linear.coef_.reshape(3, 1), np.ravel(linear.intercept_)])
        predicted = test[0].to_numpy() @ linear.coef_.ravel() + linear.intercept_ > threshold
        assert score_model(study_path, model) == pytest.approx(np.mean(predicted == test[1]))


def test_a_model_that_cannot_be_refitted_is_scored_and_one_check_is_skipped(study_path, tmp_path):
    train, test = ((subset[NUMERIC_COLUMNS], subset["label"]) for subset in split_rows(pd.read_csv(study_path)))
    model = xgboost.XGBClassifier(early_stopping_rounds=3, learning_rate=1, n_jobs=1)
    model.fit(train[0][50:], train[1][50:], eval_set=[(train[0][:50], train[1][:50])], verbose=False)
    result = audit_data(study_path, model=model)
    assert get_headline(result)["accuracy"] == pytest.approx(model.score(*test))
    assert result.checks["PipelineLeak"].status == "not checked"
    model.save_model(tmp_path / "model.json")
    assert get_headline(audit_data(study_path, model=tmp_path / "model.json")) == pytest.approx(get_headline(result))


def test_a_model_that_cannot_be_refitted_is_not_scored_without_a_split(study_path):
    train, test = split_rows(pd.read_csv(study_path))
    forest = RandomForestClassifier(15, random_state=0).fit(train[NUMERIC_COLUMNS], train["label"])
    frozen = CalibratedClassifierCV(FrozenEstimator(forest)).fit(train[NUMERIC_COLUMNS], train["label"])
    booster = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(train[NUMERIC_COLUMNS], train["label"]).get_booster()
    for model in (frozen, booster):
        with pytest.raises(UserError, match=r'--split or --test.*--split "unseen"'):
            audit_data(study_path, model=model, split="none")
    result = audit_data(test.drop(columns="split"), model=forest, split="unseen")
    assert get_headline(result)["accuracy"] == pytest.approx(forest.score(test[NUMERIC_COLUMNS], test["label"]))


def test_a_saved_pipeline_is_scored_only_on_rows_that_it_has_not_seen(study_path, tmp_path):
    table, pipeline = pd.read_csv(study_path), tmp_path / "new" / "pipeline.pkl"
    expected = get_headline(audit_data(study_path, save=pipeline))
    assert get_headline(audit_data(study_path, model=pipeline)) == pytest.approx(expected)
    new_rows = split_rows(table)[1].drop(columns="split")
    assert get_headline(audit_data(new_rows, model=pipeline)) == pytest.approx(expected)
    for overlapping in (table.drop(columns="split"), table.assign(split=table["split"].to_numpy()[::-1])):
        with pytest.raises(UserError, match=r"was trained on .* of the"):
            audit_data(overlapping, model=pipeline)


def test_a_saved_image_pipeline_detects_its_training_images(tmp_path):
    directory = write_scans(tmp_path / "scans", n=48)
    audit_data(directory, save=tmp_path / "pipeline.pkl")
    with pytest.raises(UserError, match=r"was trained on 3\d of the 48"):
        audit_data(directory, model=tmp_path / "pipeline.pkl")


def test_a_model_fitted_on_its_test_rows_is_not_called_held_out(study_path):
    table = pd.read_csv(study_path)
    train, test = split_rows(table)
    result = audit_data(
        study_path, model=RandomForestClassifier(15, random_state=0).fit(table[NUMERIC_COLUMNS], table["label"])
    )
    accuracy = result.scores.query("metric == 'accuracy'").set_index(["experiment", "model"])["value"]
    refitted = RandomForestClassifier(15, random_state=0).fit(train[NUMERIC_COLUMNS], train["label"])
    assert ("held-out", "user") not in accuracy
    assert accuracy["held-out", "user_refitted"] == pytest.approx(refitted.score(test[NUMERIC_COLUMNS], test["label"]))
    assert "is not a held-out score" in repr(result)


def test_a_leak_that_is_only_suspected_is_not_stated_as_certain(study_path):
    table = pd.read_csv(study_path)
    model = HistGradientBoostingClassifier(min_samples_leaf=1, learning_rate=0.5, max_iter=30)
    result = audit_data(study_path, model=model.fit(table[NUMERIC_COLUMNS], table["label"]))
    assert result.checks["PipelineLeak"].status == "suspected"
    assert "may not be a held-out score" in repr(result)


def test_no_claim_is_made_about_steps_before_the_data_was_saved(study_path, tmp_path):
    train, _ = split_rows(pd.read_csv(study_path))
    model = make_pipeline(make_preprocessor(), LogisticRegression())
    assert audit_data(study_path, model=model).checks["PipelineLeak"].status == "not checked"
    result = audit_data(study_path, model=model.fit(train.drop(columns=["label", "split"]), train["label"]))
    review = result.save(tmp_path / "out").with_name("review.md").read_text("utf-8")
    assert result.checks["PipelineLeak"].status == "clear"
    assert result.checks["PipelineLeak"].evidence in review
    assert "Not examined: any step taken before the data was saved" in review
    assert "rules out a leak" not in review


def make_colour_model(offset, divisor, is_bgr):
    """Return images whose red exceeds their blue if positive, and a Keras model for them with one preprocessing."""
    from second_opinion.runtime.backend import keras

    rng = np.random.default_rng(0)
    labels = np.arange(200) % 2
    colours = rng.normal(128, 10, (200, 3)) + 14 * np.outer(2 * labels - 1, [1, 0.5, 0])
    images = (colours[:, None, None] + rng.normal(0, 20, (200, 8, 8, 3))).clip(0, 255).astype(np.uint8)
    X = (images[..., :: -1 if is_bgr else 1] - offset) / divisor
    linear = LogisticRegression(C=1e4).fit(X.mean(axis=(1, 2))[:140], labels[:140])
    layers = [keras.Input((8, 8, 3)), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1, "sigmoid")]
    model = keras.Sequential(layers)
    model.set_weights([linear.coef_.T, linear.intercept_])
    return images, labels, model, linear.score(X.mean(axis=(1, 2))[140:], labels[140:])


@pytest.mark.parametrize(("offset", "divisor", "is_bgr"), [(0.0, 255, True), (127.5, 127.5, False)])
def test_a_keras_model_with_other_preprocessing(tmp_path, offset, divisor, is_bgr):
    images, labels, model, expected = make_colour_model(offset, divisor, is_bgr)
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        path = tmp_path / "scans" / ("train", "test")[index >= 140] / ("normal", "cancer")[label] / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    flag = "0 to 1 bgr" if is_bgr else "-1 to 1"
    try:
        actual = score_model(tmp_path / "scans", model)
    except UserError as error:
        assert f'--preprocessing "{flag}"' in str(error)
        actual = score_model(tmp_path / "scans", model, preprocessing=flag)
    assert actual == pytest.approx(expected)


def test_a_medmnist_archive_and_labels_in_a_column_vector(tmp_path):
    images, labels, model, expected = make_colour_model(0.0, 255, is_bgr=False)
    parts = {"train": slice(110), "val": slice(110, 140), "test": slice(140, None)}
    arrays = {f"{subset}_images": images[rows] for subset, rows in parts.items()}
    np.savez(
        tmp_path / "mnist.npz", **arrays, **{f"{subset}_labels": labels[rows, None] for subset, rows in parts.items()}
    )
    assert score_model(tmp_path / "mnist.npz", model) == pytest.approx(expected)
    X = images.mean(axis=(1, 2))
    data = own.read(X[:140], labels[:140, None], test=(X[140:], pd.DataFrame(labels[140:])))
    assert metrics.adjusted_rand_score(labels, data.index["label"]) == 1
    np.savez(tmp_path / "other.npz", pictures=images)
    with pytest.raises(UserError, match="must hold the arrays"):
        own.read(tmp_path / "other.npz")


def train_booster(library, rows, **parameters):
    X, y = rows[NUMERIC_COLUMNS], pd.factorize(rows["label"], sort=True)[0]
    if library is lightgbm:
        parameters |= {"objective": "binary", "verbose": -1, "min_data_in_leaf": 2, "num_threads": 1}
        return lightgbm.train(parameters, lightgbm.Dataset(X, y), 40)
    parameters |= {"objective": "binary:logistic", "nthread": 1, "min_child_weight": 0}
    return xgboost.train(parameters, xgboost.DMatrix(X, y), 40)


@pytest.mark.parametrize(
    ("library", "parameters", "expected_status"),
    [(lightgbm, {}, "found"), (xgboost, {}, "found"), (xgboost, {"subsample": 0.9}, "suspected")],
)
def test_a_booster_that_was_trained_on_its_test_rows_is_not_called_held_out(
    study_path, tmp_path, library, parameters, expected_status
):
    table = pd.read_csv(study_path)
    path = tmp_path / ("model.txt" if library is lightgbm else "model.json")
    train_booster(library, table, **parameters).save_model(path)
    result = audit_data(study_path, model=path)
    assert (result.checks["PipelineLeak"].status, result.scores["experiment"][0]) == (expected_status, "possibly-seen")

    result = audit_data(study_path, model=train_booster(library, split_rows(table)[0], **parameters))
    assert (result.checks["PipelineLeak"].status, result.scores["experiment"][0]) == ("not checked", "held-out")
    assert "could not be verified" in repr(result)


@pytest.mark.parametrize("fill", [0, "mean", None])
def test_a_model_without_its_imputer_gets_no_score(study_path, fill):
    table = pd.read_csv(study_path)
    table[NUMERIC_COLUMNS] = table[NUMERIC_COLUMNS].mask(np.random.default_rng(0).random((len(table), 3)) < 0.15)
    filled = (
        table
        if fill is None
        else table.fillna(split_rows(table)[0][NUMERIC_COLUMNS].mean() if fill == "mean" else fill)
    )
    train, test = ((subset[NUMERIC_COLUMNS], subset["label"]) for subset in split_rows(filled))
    model = RandomForestClassifier(30, random_state=0).fit(*train)
    if fill is None:
        assert score_model(table, model) == pytest.approx(model.score(*test))
    else:
        with pytest.raises(UserError, match="with missing values set to"):
            score_model(table, model)

"""A user's split, predictions and model. scikit-learn is the reference for every score."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from own_files import write_scans
from planted import add_split, make_patients, make_visits
from second_opinion import audit_data, own
from second_opinion.audit import checks
from second_opinion.errors import UserError

LABS = ["lab0", "lab1", "lab2", "lab3"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return add_split(make_patients(rng), rng)


def get_headline(result):
    rows = result.scores
    first = rows.iloc[0]
    is_headline = (rows[["experiment", "protocol", "model"]] == first[["experiment", "protocol", "model"]]).all(axis=1)
    return (first["protocol"], first["model"]), dict(
        zip(rows["metric"][is_headline], rows["value"][is_headline], strict=True)
    )


def get_finding_kinds(result):
    return [item["kind"] for item in result.findings]


def make_user_pipeline():
    return make_pipeline(
        make_column_transformer((StandardScaler(), LABS), (OneHotEncoder(), ["sex"])), LogisticRegression()
    )


@pytest.mark.parametrize(
    ("positive", "negative"),
    [(1, 0), ("cancer", "normal"), ("Detected", "Not detected"), (True, False), ("cat", "dog")],
)
@pytest.mark.parametrize("score", ["positive", "negative", "confidence", "margin"])
def test_predictions_alone_score_as_in_scikit_learn(tmp_path, positive, negative, score):
    rng = np.random.default_rng(0)
    truth = rng.random(150) < 0.3
    probability = 1 / (1 + np.exp(-rng.normal(2 * truth - 1)))
    predictions = {
        "positive": probability,
        "negative": 1 - probability,
        "confidence": np.maximum(probability, 1 - probability),
        "margin": probability - 0.5,
    }
    class_columns = {
        name: np.where(item, positive, negative) for name, item in (("label", truth), ("predicted", probability > 0.5))
    }
    pd.DataFrame(class_columns).assign(score=predictions[score]).to_csv(tmp_path / "p.csv", index=False)
    name, scores_by_metric = get_headline(
        audit_data(predictions=tmp_path / "p.csv", positive="cat" if positive == "cat" else None)
    )
    expected = {
        "accuracy": metrics.accuracy_score(truth, probability > 0.5),
        "sensitivity": metrics.recall_score(truth, probability > 0.5),
        "specificity": metrics.recall_score(truth, probability > 0.5, pos_label=False),
        "precision": metrics.precision_score(truth, probability > 0.5),
        "f1": metrics.f1_score(truth, probability > 0.5),
        "mcc": metrics.matthews_corrcoef(truth, probability > 0.5),
        "auc": metrics.roc_auc_score(truth, probability),
    }
    assert name == ("given", "user")
    assert {metric: scores_by_metric[metric] for metric in expected} == pytest.approx(expected)


def test_three_classes_with_and_without_scores():
    rng, names = np.random.default_rng(0), np.array(["a_b", "b", "c"])
    labels = rng.integers(3, size=90)
    scores = rng.dirichlet(np.ones(3), 90) / 2 + np.eye(3)[np.where(rng.random(90) < 0.6, labels, 0)] / 2
    predictions = pd.DataFrame(scores, columns=names).add_prefix("score_").assign(label=names[labels])
    scores_by_metric = get_headline(audit_data(predictions=predictions))[1]
    assert scores_by_metric["macro_auc"] == pytest.approx(metrics.roc_auc_score(labels, scores, multi_class="ovr"))
    scores_by_metric = get_headline(
        audit_data(predictions=predictions[["label"]].assign(predicted=names[scores.argmax(axis=1)]))
    )[1]
    assert scores_by_metric["macro_f1"] == pytest.approx(
        metrics.f1_score(labels, scores.argmax(axis=1), average="macro")
    )
    assert not [metric for metric in scores_by_metric if "auc" in metric]


def test_a_score_that_could_be_for_either_class_is_refused():
    predictions = pd.DataFrame({"label": ["cat", "dog"] * 20, "score": np.linspace(0, 1, 40)})
    with pytest.raises(UserError, match=r'(?s)--score-for "dog".*--score-for "cat"'):
        audit_data(predictions=predictions)
    scores_by_metric = get_headline(audit_data(predictions=predictions, positive="cat"))[1]
    assert scores_by_metric["auc"] == pytest.approx(
        metrics.roc_auc_score(predictions["label"] == "cat", predictions["score"])
    )


def test_predictions_are_matched_by_id_and_scored_without_overlapping_patients():
    rng = np.random.default_rng(0)
    table = make_visits(rng, [2] * 40 + [1] * 200).assign(record_id=[f"r{i}" for i in range(280)])
    test_rows = table.sample(90, random_state=0)
    is_overlapping = test_rows["patient"].isin(table.drop(test_rows.index)["patient"])
    predictions = test_rows[["record_id", "label"]].assign(
        predicted=test_rows["label"].where(is_overlapping, rng.choice(["ill", "well"], 90))
    )
    overlap = audit_data(table, predictions=predictions).checks["PatientOverlap"]
    assert overlap.status == "found"
    assert overlap.flagged["crosses"].sum() == is_overlapping.sum()
    for title, rows in {"with them": predictions, "without them": predictions[~is_overlapping]}.items():
        assert overlap.estimates[title].value == pytest.approx(
            metrics.balanced_accuracy_score(rows["label"], rows["predicted"])
        )
    with pytest.raises(UserError, match="cannot be matched"):
        audit_data(table, predictions=predictions.assign(label=predictions["label"].to_numpy()[::-1]))


def test_every_way_to_give_a_split_gives_the_same_score(tmp_path, table):
    train, test = (table[table["split"] == split_name].drop(columns="split") for split_name in ("train", "test"))
    train.to_csv(tmp_path / "train.csv", index=False)
    test.rename(columns=str.upper).iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False, sep=";", decimal=",")
    table = pd.concat([train, test]).assign(split=["Training"] * len(train) + ["hold-out"] * len(test))
    flagged = table.assign(split=table["split"] == "Training").rename(columns={"split": "is_train"})
    results = [audit_data(table), audit_data(flagged), audit_data(train, test=test), audit_data(tmp_path)]
    assert get_headline(results[0])[0] == ("given", "gradient_boosting")
    assert all(get_headline(item) == get_headline(results[0]) and not item.findings for item in results)
    assert results[0].scores["n"][0] == len(test)
    assert "split" not in own.read(table, split="none").table


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t["split"].map({"train": "A", "test": "B"}), "does not say which rows"),
        (lambda t: t["split"].replace("test", "tets"), "none of train, validation and test"),
        (lambda t: np.where(t["label"] == "ill", t["split"], "train"), "test set has no sample of class 'well'"),
    ],
)
def test_an_invalid_split_is_refused(table, change, message):
    with pytest.raises(UserError, match=message):
        audit_data(table.assign(split=change(table)), split="split")


def test_each_of_the_users_folds_is_tested(table):
    result = audit_data(table.drop(columns="split").assign(fold=np.arange(len(table)) % 4))
    assert result.scores.iloc[0][["protocol", "n"]].tolist() == ["given", len(table)]


@pytest.mark.parametrize("encoded", [False, True])
def test_a_saved_model_is_scored_as_it_is(tmp_path, table, encoded):
    train, test = (table[table["split"] == split_name] for split_name in ("train", "test"))
    truth = (test["label"] == "ill").to_numpy()
    model = make_user_pipeline().fit(
        train.drop(columns=["label", "split"]), (train["label"] == "ill") * 1 if encoded else train["label"]
    )
    joblib.dump(model, tmp_path / "model.joblib")
    table.to_csv(tmp_path / "people.csv", index=False)
    result = audit_data(tmp_path / "people.csv", model=tmp_path / "model.joblib")
    name, scores_by_metric = get_headline(result)
    probability = model.predict_proba(test)[:, int(encoded)]
    assert name == ("given", "user")
    assert scores_by_metric["auc"] == pytest.approx(metrics.roc_auc_score(truth, probability))
    assert scores_by_metric["accuracy"] == pytest.approx(metrics.accuracy_score(truth, probability > 0.5))
    assert not result.findings
    assert "runs its code" in result._repr_html_()


def test_a_model_fitted_on_its_test_set_is_detected(table):
    X = table.drop(columns=["label", "split"])
    leak = audit_data(table, model=make_user_pipeline().fit(X, table["label"])).checks["PipelineLeak"]
    assert (leak.status, "StandardScaler" in leak.evidence) == ("found", True)
    forest = RandomForestClassifier(20, random_state=0).fit(X[LABS][1:], table["label"][1:])
    assert "pipeline_leak" in get_finding_kinds(audit_data(table, model=forest))


def test_a_model_with_no_split_is_refitted_on_the_assigned_folds(table):
    table = table.drop(columns="split")
    result = audit_data(table, model=RandomForestClassifier(20, random_state=0).fit(table[LABS], table["label"]))
    folds, predicted = result.folds["fold"].to_numpy(), np.empty(len(table), object)
    for fold in range(5):
        forest = RandomForestClassifier(20, random_state=0).fit(
            table[LABS][folds != fold], table["label"][folds != fold]
        )
        predicted[folds == fold] = forest.predict(table[LABS][folds == fold])
    assert get_headline(result)[1]["accuracy"] == pytest.approx(metrics.accuracy_score(table["label"], predicted))


def test_a_models_own_error_shows_no_value(table):
    with pytest.raises(UserError, match="raised ValueError") as error_info:
        audit_data(table.assign(sex=table["sex"].map({"f": "zqx", "m": "zqy"})), model=LogisticRegression())
    assert "zq" not in str(error_info.value)


def test_a_keras_model_is_scored_on_train_and_test_directories(tmp_path):
    from second_opinion.runtime.backend import keras

    for seed, split_name in enumerate(("train", "test")):
        for patient in list(write_scans(tmp_path / "scans" / split_name, seed, n=48).glob("*/*")):
            patient.rename(patient.with_name(f"{split_name} {patient.name}"))
    weights = np.zeros((48, 48, 1), np.float32)
    weights[20:28, 20:28] = -1  # it outputs the probability of the second class, from inputs in [0, 1]
    model = keras.Sequential([keras.Input((48, 48, 1)), keras.layers.Flatten(), keras.layers.Dense(1, "sigmoid")])
    model.set_weights([weights.reshape(-1, 1), np.array([64 * 130 / 255])])
    model.save(tmp_path / "model.keras")
    files = sorted((tmp_path / "scans/test").rglob("*.png"))
    probability = model.predict(np.stack([np.asarray(Image.open(file)) for file in files])[..., None] / 255, verbose=0)[
        :, 0
    ]
    expected = metrics.accuracy_score([file.parts[-3] == "non-COVID" for file in files], probability > 0.5)
    result = audit_data(tmp_path / "scans", model=tmp_path / "model.keras")
    assert get_headline(result)[1]["accuracy"] == pytest.approx(expected)
    assert expected > 0.9
    assert result.checks["PatientOverlap"].status == "clear"


def test_an_external_set_excludes_duplicates_and_its_lower_score_is_reported():
    rng = np.random.default_rng(0)
    table, other = make_patients(rng, strength=1.5), make_patients(rng, strength=0)
    result = audit_data(table, external=pd.concat([other, table.head(50)]))
    assert get_finding_kinds(result) == ["external_drop"]
    assert set(result.scores.query("protocol == 'outside'")["n"]) == {len(other)}


def test_a_list_of_files_needs_neither_images_nor_a_header(tmp_path):
    for split_name, start in (("train", 0), ("test", 95)):
        lines = [
            f"case {i} {split_name}-{i}.png {('negative', 'positive')[i % 2]} {'ab'[i % 2 if start else i // 50]}"
            for i in range(start, start + 100)
        ]
        (tmp_path / f"{split_name}.txt").write_text("\n".join(lines))
    result = audit_data(tmp_path)
    assert result.checks["PatientOverlap"].flagged["crosses"].sum() == 5
    assert result.checks["SourceConfound"].evidence.startswith("In the test set, the column source")
    assert result.scores.empty


def test_arrays_and_the_files_that_are_saved(tmp_path):
    table = make_visits(np.random.default_rng(0), [3] * 60)
    table = pd.concat([table, table.head(4).assign(patient=[100, 101, 102, 103])], ignore_index=True)
    result = audit_data(table[LABS].to_numpy(), label=(table["label"] == "ill") * 1, group=table["patient"], positive=1)
    result.save(tmp_path / "out")
    folds = pd.read_csv(tmp_path / "out/folds.csv")
    assert list(folds) == ["sample", "group", "fold"]
    assert folds["fold"].groupby(table["patient"]).nunique().max() == 1
    assert list(folds["group"][:4]) == list(folds["group"][-4:])
    assert json.loads((tmp_path / "out/findings.json").read_text()) == result.findings
    assert "4 rows are duplicates" in (tmp_path / "out/review.md").read_text()
    (tmp_path / "review.md").write_text("mine")
    with pytest.raises(UserError, match="not from an earlier run"):
        result.save(tmp_path)


def test_a_checks_threshold_can_be_changed_and_one_added(table):
    class CustomCheck(checks.Check):
        kind, title = "mine", "Mine"

        def run(self, case):
            return self.result(checks.FOUND, f"{len(case.inspection.index)} rows.")

    result = audit_data(
        table, drop=["height"], checks=[checks.LeakingColumn(measurement=0.5, z_threshold=0), CustomCheck()]
    )
    assert get_finding_kinds(result) == ["mine", "leaking_column"]

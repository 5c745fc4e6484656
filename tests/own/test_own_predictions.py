"""A table of predictions gives scikit-learn's scores, or a message whose flags lead to them."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics

from second_opinion import audit_data
from second_opinion.errors import UserError
from second_opinion.own.ingestion.read_options import ReadOptions
from second_opinion.own.predictions import PredictionOptions, PredictionTable
from second_opinion.readers.labels import infer_positive_class
from support import SHARED_DIRECTORY

FIELD_DIRECTORY = SHARED_DIRECTORY / "field/predictions"
CLASS_NAMES = {
    2: [
        *((0, 1), (1, 2), (-1, 1), (False, True), ("no", "yes"), ("Normal", "COVID-19"), ("non-COVID", "COVID")),
        *(("survivor", "non-survivor"), ("disease-free", "relapse"), ("B", "M"), ("stable", "progressive")),
    ],
    3: [(0, 1, 2), (1, 2, 3), ("normal", "pneumonia", "covid"), ("Mild", "Moderate", "Critical")],
}


def generate_predictions(rng, class_count=2, row_count=200, strength=1.5):
    labels = rng.choice(class_count, row_count, p=rng.dirichlet(np.full(class_count, 12)))
    logits = rng.normal(size=(row_count, class_count)) + strength * np.eye(class_count)[labels]
    return labels, special.softmax(logits, axis=1)


def choose_option(rng, *options):
    return options[rng.integers(len(options))]


def generate_score_columns(rng, probabilities, predicted, names, has_prediction):
    """Generate score columns in one of the layouts and scales that libraries write."""
    class_count, scale = len(names), choose_option(rng, "probability", "probability", "percent", "logit")
    convert = {"probability": lambda p: p, "percent": lambda p: 100 * p, "logit": special.logit}[scale]
    layouts = ["named", "numbered", *(["single"] * 2 * (class_count == 2)), *(["confidence"] * has_prediction)]
    layout = choose_option(rng, *layouts)
    if layout == "confidence":
        confidence = probabilities[np.arange(len(predicted)), predicted] * choose_option(rng, 1, 100)
        return {choose_option(rng, "confidence", "Score", "prediction_score", "prob"): confidence}
    if layout == "single":
        return {
            choose_option(rng, "score", "y_prob", "Probability", "y_score"): convert(probabilities[:, rng.integers(2)])
        }
    values = (
        np.log(probabilities) + rng.normal(size=(len(predicted), 1)) if scale == "logit" else convert(probabilities)
    )
    prefix = choose_option(
        rng, "score_", ".pred_", "prob_", "prediction_score_", "p_", "logit " if scale == "logit" else "Prob."
    )
    if layout == "named":
        return {f"{prefix}{names[index]}": values[:, index] for index in rng.permutation(class_count)}
    order = np.argsort(names) if 0 in names or rng.random() < 0.6 else rng.permutation(class_count)
    return {f"{prefix}{number}": values[:, index] for number, index in enumerate(order)}


def generate_dialect(rng):
    """Return a table in a random dialect, the class names, and the test rows' labels, predictions and scores."""
    class_count = choose_option(rng, 2, 2, 3)
    names = np.array(choose_option(rng, *CLASS_NAMES[class_count]))
    labels, probabilities = generate_predictions(
        rng, class_count, choose_option(rng, 120, 400), choose_option(rng, 1, 1.5, 2.5)
    )
    predicted, has_prediction = probabilities.argmax(axis=1), rng.random() < 0.7
    if has_prediction and class_count == 2 and rng.random() < 0.3:
        predicted = (probabilities[:, 1] > 0.3).astype(int)
    truth_name = choose_option(rng, "label", "y_true", "target", "Actual", "diagnosis", "died", "True Class", "Outcome")
    columns = {truth_name: names[labels]} | generate_score_columns(
        rng, probabilities, predicted, list(names), has_prediction
    )
    if has_prediction:
        options = ["predicted", "y_pred", ".pred_class", "prediction_label", "Pred Label", "rf", "Label", "class"]
        is_coded = names.dtype.kind == "U" and rng.random() < 0.2
        name = choose_option(
            rng, *(option for option in options[: 5 if is_coded else None] if option.lower() != truth_name)
        )
        columns[name] = (np.argsort(np.argsort(names)) if is_coded else names)[predicted]
    row_count, is_tested = len(labels), np.ones(len(labels), bool)
    extras = {"age": rng.integers(18, 90, row_count), "sex": rng.integers(2, size=row_count)}
    extras |= {"patient_id": rng.permutation(row_count) + 1000, "crp": rng.random(row_count).round(3)}
    extras |= {"sofa_score": rng.integers(20, size=row_count)}
    columns |= {name: values for name, values in extras.items() if rng.random() < 0.3}
    if rng.random() < 0.3:
        is_tested = rng.random(row_count) < 0.6
        name, spellings = choose_option(
            rng, ("split", ["train", "test"]), ("set", ["Training", "Val"]), ("is_test", [0, 1])
        )
        columns[name] = np.take(spellings, is_tested.astype(int))
    table = pd.DataFrame(columns)
    is_confidence = class_count > 2 and not any(str(names[1]) in name or name.endswith("1") for name in table)
    table = table[rng.permutation(table.columns)]
    return table, names, labels[is_tested], predicted[is_tested], None if is_confidence else probabilities[is_tested]


def score_table(path, names, **options):
    """Return the confusion matrix and each class's AUC, as the reader resolves them."""
    table = PredictionTable(path, PredictionOptions(**options))
    data, predictions = table.read_as_data(ReadOptions(split=options.get("split")))
    code_by_name = {name: code for code, name in data.classes.names.items()}
    codes = [code_by_name.get(str(name).lower()) for name in names]
    if None in codes:  # another column was taken for the truth
        return None
    labels = data.index["label"].to_numpy(str)[predictions.rows]
    matrix = metrics.confusion_matrix(labels, predictions.predicted, labels=codes)
    if predictions.scores is None:
        return matrix.tolist(), None
    return matrix.tolist(), [metrics.roc_auc_score(labels == code, predictions.scores[code]) for code in codes]


def list_offered_options(error):
    lines = str(error).splitlines()[1:]
    return [{name.replace("-", "_"): v for name, v in re.findall(r'--([\w-]+) "(.*?)"', line)} for line in lines]


def list_reachable_scores(path, names, **options):
    """Follow every flag that the messages offer."""
    try:
        yield score_table(path, names, **options)
    except UserError as error:
        for offered in list_offered_options(error):
            if offered.keys() - options.keys():
                yield from list_reachable_scores(path, names, **options | offered)


def check_dialect(seed, path):
    """Assert that a dialect gives the right scores, directly or through an offered flag. Return whether directly."""
    table, names, labels, predicted, probabilities = generate_dialect(np.random.default_rng(seed))
    table.to_csv(path, index=False)
    aucs = None
    if probabilities is not None:
        aucs = [metrics.roc_auc_score(labels == index, probabilities[:, index]) for index in range(len(names))]
    expected = metrics.confusion_matrix(labels, predicted).tolist(), aucs and pytest.approx(aucs, abs=1e-3)
    try:
        actual = score_table(path, names)
    except UserError as error:
        assert expected in list_reachable_scores(path, names), f"seed {seed}: {list(table)}: {error}"
        return False
    assert actual == expected, f"seed {seed}: {list(table)}"
    return True


def test_random_dialects_give_scikit_learns_scores_or_a_message(tmp_path):
    scored = [check_dialect(seed, tmp_path / "predictions.csv") for seed in range(50)]
    assert 0.7 < np.mean(scored) < 1


def get_headline(result):
    rows = result.scores
    is_headline = (rows[["experiment", "protocol", "model"]] == rows.iloc[0][["experiment", "protocol", "model"]]).all(
        axis=1
    )
    return dict(zip(rows["metric"][is_headline], rows["value"][is_headline], strict=True)) | {"n": rows["n"][0]}


EXPECTED_SCORES = {"auc": 0.762, "sensitivity": 0.379, "specificity": 0.908}


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        *(
            (name, {}, EXPECTED_SCORES)
            for name in ("two-labels", "pycaret", "survivor", "disease-free", "confidence-percent")
        ),
        ("one-two", {"positive": 2}, EXPECTED_SCORES),
        ("one-two", {}, {f"{metric}[2]": value for metric, value in EXPECTED_SCORES.items()}),
        ("pred-label", {}, {"sensitivity": 0.655, "specificity": 0.711}),
        ("logits", {}, {"macro_auc": 0.822}),
        ("both-sides", {}, {"macro_sensitivity": 0.540, "auc": 0.656, "n": 98}),
        (
            "both-sides",
            {"data": FIELD_DIRECTORY / "both-sides-data.csv"},
            {"macro_sensitivity": 0.540, "auc": 0.656, "n": 98},
        ),
        ("tidymodels", {}, {"auc": 0.836}),
    ],
)
def test_field_files_give_the_expected_scores(name, options, expected):
    actual = get_headline(audit_data(predictions=FIELD_DIRECTORY / f"{name}.csv", **options))
    assert {metric: actual[metric] for metric in expected} == pytest.approx(expected, abs=6e-4)


@pytest.fixture
def table():
    labels, probabilities = generate_predictions(np.random.default_rng(0))
    return pd.DataFrame({"label": labels, "score": probabilities[:, 1]})


def test_a_clearly_inverted_score_raises_an_error_and_is_never_flipped(table):
    inverted, auc = table.assign(score=1 - table["score"]), metrics.roc_auc_score(table["label"], table["score"])
    with pytest.raises(UserError, match=rf'(?s)AUC {1 - auc:.3f}.*--score-for "1".*AUC {auc:.3f}.*--score-for "0"'):
        audit_data(predictions=inverted)
    assert get_headline(audit_data(predictions=inverted, score_for=0))["auc"] == pytest.approx(auc)
    assert get_headline(audit_data(predictions=inverted, score_for=1))["auc"] == pytest.approx(1 - auc)


def test_without_a_positive_class_the_page_gives_each_class_and_states_each_role(table):
    result = audit_data(predictions=table.assign(label=table["label"].map({0: "cat", 1: "dog"})))
    scores, page = get_headline(result), result._repr_html_()
    assert "sensitivity" not in scores
    assert scores["sensitivity[dog]"] == pytest.approx(metrics.recall_score(table["label"], table["score"] > 0.5))
    for sentence in ("column label holds the true", "No class is clearly positive", "probabilities for the class dog"):
        assert sentence in page
    assert "scores for each class against the rest" in page
    assert "paragraphs are in review.md" not in page


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["ckd", "notckd"], "ckd"),
        (["alive", "dead"], "dead"),
        (["cancer-free", "recurred"], "recurred"),
        (["covid negative", "covid positive"], "covid positive"),
        (["nodule", "normal"], "nodule"),
        (["infected", "uninfected"], "infected"),
        (["benign", "malignant", "normal"], "malignant"),
        (["glioma", "no_tumor", "pituitary_tumor"], None),
        (["0", "1", "2"], None),
    ],
)
def test_the_positive_class_is_inferred_from_names(names, expected):
    assert infer_positive_class(names) == infer_positive_class(names[::-1]) == expected


def test_training_rows_are_never_scored(table):
    is_tested = table.index % 4 == 0
    folds = [table.assign(fold=k, phase=np.where(table.index % 4 == k, "val", "train")) for k in range(4)]
    assert get_headline(audit_data(predictions=pd.concat(folds)))["n"] == len(table)
    assert get_headline(audit_data(predictions=table.assign(x=np.where(is_tested, "test", "val"))))["n"] == 50
    for columns, message in (
        ({"train": ~is_tested}, '--split "train=VALUE"'),
        ({"subset": "train"}, "every prediction is for a training row"),
        ({"part": np.where(is_tested, "external", "train")}, '--split "part=VALUE"'),
    ):
        with pytest.raises(UserError, match=message):
            audit_data(predictions=table.assign(**columns))


@pytest.mark.parametrize(
    "values", [("Training cohort", "Validation cohort"), ("development", "test"), ("X_train", "X_test")]
)
def test_subset_names_are_detected_among_other_words(table, values):
    assert get_headline(audit_data(predictions=table.assign(x=np.repeat(values, [150, 50]))))["n"] == 50


def test_a_split_is_read_from_any_value_or_from_sheets(table, tmp_path):
    table["cohort"] = np.repeat(["train", "external"], [150, 50])
    assert get_headline(audit_data(predictions=table, split="cohort=External"))["n"] == 50
    assert get_headline(audit_data(table.assign(cohort=table.index < 150), split="cohort=False"))["n"] == 50
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        table[["label", "score"]][:150].to_excel(book, sheet_name="Train set", index=False)
        table[["label", "score"]][150:].to_excel(book, sheet_name="Test set", index=False)
    assert get_headline(audit_data(predictions=tmp_path / "book.xlsx", sheet="Train set,Test set"))["n"] == 50


def test_stacked_models_are_rejected_under_any_column_name(table):
    stacked = pd.concat([table.assign(mtry=2), table.assign(mtry=5, score=table["score"] ** 2)], ignore_index=True)
    numbered = stacked.assign(rowIndex=stacked.index % len(table)).sample(frac=1, random_state=0)
    for predictions in (stacked, numbered, numbered.rename(columns={"mtry": "model"})):
        with pytest.raises(UserError, match="predicts the same samples 2 times"):
            audit_data(predictions=predictions)
    result = audit_data(predictions=numbered, drop="mtry")
    assert (get_headline(result)["n"], result.folds["group"].nunique()) == (400, 200)
    visits = stacked.assign(patient_id=stacked.index % len(table)).rename(columns={"mtry": "visit"})
    assert get_headline(audit_data(predictions=visits))["n"] == 400


@pytest.mark.parametrize("outputs", ["prediction_label", "score"])
@pytest.mark.parametrize("input_values", [(0, 1), ("flu", "cold", "asthma")])
def test_an_input_that_is_named_like_a_class_is_not_taken_for_the_truth(table, outputs, input_values):
    predictions = pd.DataFrame({"result": np.random.default_rng(1).choice(input_values, 200), "death": table["label"]})
    predictions[outputs] = table["score"] if outputs == "score" else (table["score"] > 0.5).astype(int)
    expected = metrics.accuracy_score(table["label"], table["score"] > 0.5)
    try:
        result = audit_data(predictions=predictions)
    except UserError as error:
        assert '--label "death"' in str(error)
        result = audit_data(predictions=predictions, label="death", predicted="none" if outputs == "score" else None)
    assert get_headline(result)["accuracy"] == pytest.approx(expected)


def test_a_dropped_column_is_no_candidate_for_the_score(table):
    predictions = table[["label"]].assign(
        prob_old=(table["score"] + table["score"].to_numpy()[::-1]) / 2, prob=table["score"]
    )
    with pytest.raises(UserError, match="prob_old"):
        audit_data(predictions=predictions)
    scores = get_headline(audit_data(predictions=predictions, drop="prob_old"))
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(table["label"], table["score"]))


def test_two_columns_of_classes_and_no_score_are_both_offered(table):
    predictions = pd.DataFrame({"PCR": table["label"], "result": (table["score"] > 0.7).astype(int)})
    with pytest.raises(UserError, match=r'(?s)--label "result".*--label "PCR"'):
        audit_data(predictions=predictions)
    sensitivity = get_headline(audit_data(predictions=predictions, label="PCR"))["sensitivity"]
    assert sensitivity == pytest.approx(metrics.recall_score(predictions["PCR"], predictions["result"]))


def test_one_hot_pycaret_2_and_caret_layouts_are_read(table, tmp_path):
    label, score = table["label"], table["score"]
    predicted, confidence = (score > 0.5).astype(int), np.maximum(score, 1 - score)
    for columns in (
        {"true_0": 1 - label, "true_1": label, "pred_0": 1 - score, "pred_1": score},
        {"Outcome": label, "Label": predicted, "Score": confidence},
        {"pred": predicted, "obs": label, "0": 1 - score, "1": score},
    ):
        pd.DataFrame(columns).to_csv(tmp_path / "predictions.csv", index=False)
        scores = get_headline(audit_data(predictions=tmp_path / "predictions.csv"))
        expected = metrics.recall_score(label, predicted), metrics.roc_auc_score(label, score)
        assert (scores["sensitivity"], scores["auc"]) == pytest.approx(expected)


def test_a_code_for_a_missing_label_is_not_scored_as_a_class(table):
    predictions = table.assign(
        predicted=(table["score"] > 0.5).astype(int), label=table["label"].mask(table.index < 20, -1)
    )
    for columns in (["label", "predicted", "score"], ["label", "predicted"]):
        with pytest.raises(UserError, match="predicts only two"):
            audit_data(predictions=predictions[columns])


def test_no_message_about_predictions_names_a_patient(table):
    table["predicted"] = (table["score"] > 0.5).astype(int)
    transposed = table[["label", "predicted"]].T.add_prefix("Zqx ").reset_index(names="variable")
    named = table.assign(name=np.resize(["Zqx A", "Zqx B"], 200))
    for predictions, label in ((transposed, None), (named, "name")):
        with pytest.raises(UserError) as raised:
            audit_data(predictions=predictions, label=label)
        assert "Zqx" not in str(raised.value)


def test_tidymodels_resamples_are_folds_and_not_patients(table):
    predictions = pd.DataFrame({"id": [f"Fold{index % 10:02}" for index in table.index], ".row": table.index + 1})
    predictions = predictions.assign(
        **{".pred_no": 1 - table["score"], ".pred_yes": table["score"], ".config": "Model1"}
    )
    result = audit_data(predictions=predictions.assign(stroke=table["label"].map({0: "no", 1: "yes"})))
    assert get_headline(result)["auc"] == pytest.approx(metrics.roc_auc_score(table["label"], table["score"]))
    assert result.folds["group"].nunique() == len(table)


def test_printed_arrays_are_parsed(table):
    auc = metrics.roc_auc_score(table["label"], table["score"])
    one_hot, both = np.eye(2)[table["label"]], np.c_[1 - table["score"], table["score"]]
    for y_true, y_pred in ((table["label"], table[["score"]].to_numpy()), (one_hot, both)):
        predictions = pd.DataFrame({"y_true": list(map(str, y_true)), "y_pred": list(map(str, y_pred))})
        assert get_headline(audit_data(predictions=predictions))["auc"] == pytest.approx(auc)


def test_the_data_supplies_the_truth_by_identifier_or_by_row_number(table):
    data = pd.DataFrame({"record_id": table.index + 500, "x": table["score"].round(1)})
    data["outcome"] = table["label"].map({0: "benign", 1: "malignant"})
    tested = table.sample(80, random_state=0)
    auc = metrics.roc_auc_score(tested["label"], tested["score"])
    for predictions in (tested[["score"]].assign(record_id=data["record_id"]), tested.reset_index()):
        scores = get_headline(audit_data(data, predictions=predictions))
        assert (scores["auc"], scores["n"]) == (pytest.approx(auc), 80)


def test_a_parameter_that_would_be_ignored_is_rejected(table):
    for options in ({"trials": 3}, {"epochs": 3}, {"samples": 50}, {"score": "x"}, {"split": "unseen"}):
        with pytest.raises(UserError, match="needs the parameter"):
            audit_data(table, **options)


def append_training_rows(table, column, training_value, test_value, is_memorized=True):
    training = table.assign(score=0.1 + 0.8 * table["label"] if is_memorized else table["score"].to_numpy() ** 0.9)
    return pd.concat([training.assign(**{column: training_value}), table.assign(**{column: test_value})])


@pytest.mark.parametrize(
    ("column", "training_value", "test_value", "is_memorized"),
    [
        ("cohort", "internal", "external", False),
        ("sample", "in-sample", "out-of-sample", False),
        ("fold", 0, -1, False),
        ("wave", 2020, 2021, True),
    ],
)
def test_possible_training_rows_are_not_silently_pooled(table, column, training_value, test_value, is_memorized):
    predictions = append_training_rows(table, column, training_value, test_value, is_memorized).sample(
        frac=1, random_state=0
    )
    with pytest.raises(UserError, match=f'(?s)--split "{column}=.*--split "none"'):
        audit_data(predictions=predictions)
    scores = get_headline(audit_data(predictions=predictions, split=f"{column}={test_value}"))
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(table["label"], table["score"]))
    assert get_headline(audit_data(predictions=predictions, split="none"))["n"] == 400


def test_neither_a_weak_subgroup_nor_an_error_flag_is_inferred_to_be_a_split(table):
    is_female = np.arange(200) % 2 == 0
    predictions = table.assign(sex=np.where(is_female, "F", "M"), score=table["score"].mask(is_female, 0.4))
    predictions["correct"] = np.where((predictions["score"] > 0.5) == predictions["label"], "right", "wrong")
    assert get_headline(audit_data(predictions=predictions))["n"] == 200


@pytest.mark.parametrize("test_folds", [0, np.arange(200) % 2, np.arange(200) % 3 * 1.0])
def test_the_training_rows_of_a_predefined_split_are_not_scored(table, test_folds):
    scores = get_headline(audit_data(predictions=append_training_rows(table, "test_fold", -1, test_folds)))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(table["label"], table["score"] > 0.5))


def test_a_regression_on_zero_and_one_is_not_thresholded_at_zero(table):
    values = 1.3 * table["score"] - 0.15
    with pytest.raises(UserError, match="logits, a regression"):
        audit_data(predictions=table.assign(score=values))
    scores = get_headline(audit_data(predictions=table[["label"]].assign(logit=values)))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(table["label"], values > 0))


@pytest.mark.parametrize("class_names", [(0, 1), ("no", "yes")])
def test_predicted_labels_with_other_names_are_detected_with_their_confidence(table, class_names):
    predictions = pd.DataFrame(
        {
            "target": np.take(class_names, table["label"]),
            "label": np.where(table["score"] > 0.5, "LABEL_1", "LABEL_0"),
            "score": np.maximum(table["score"], 1 - table["score"]),
        }
    )
    scores = get_headline(audit_data(predictions=predictions))
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(table["label"], table["score"]))
    with pytest.raises(UserError, match='--predicted "COLUMN"'):
        audit_data(predictions=predictions.rename(columns={"label": "answer"}))


@pytest.mark.parametrize("column", ["case_id", "slide_id", "eye_id"])
def test_a_repeated_identifier_widens_the_intervals_as_a_patient_does(table, column):
    predictions = table[:40].assign(patient_id=np.arange(40) + 1_000).loc[np.repeat(np.arange(40), 5)]
    expected, actual = (
        audit_data(predictions=variant).scores[["low", "high"]]
        for variant in (predictions, predictions.rename(columns={"patient_id": column}))
    )
    pd.testing.assert_frame_equal(actual, expected)

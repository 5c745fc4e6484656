"""The API of `Experiment` and `Study`, with scikit-learn and SciPy as the reference."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from second_opinion.datasets import COVID, NON_COVID, Cohort
from second_opinion.datasets.generated import generate_dataset
from second_opinion.errors import UserError
from second_opinion.evaluation import Integer, Published, Study, SwarmSearchCV
from second_opinion.evaluation.recorder import STORED
from second_opinion.features import Flatten, Resize
from second_opinion.report import PaperReport
from second_opinion.runtime import progress
from second_opinion.runtime.run_config import RunConfig
from second_opinion.stats.comparison import compare_predictions
from second_opinion.stats.metrics import Estimate
from second_opinion.storage import cache

PEOPLE = Cohort("mexico", columns=("age", "pneumonia", "obesity"))
SLICES = Cohort("covid-ct", size=64)
SIZES = Published((0.2, 0.4))


@pytest.fixture
def study(request):
    return Study(request.node.name, "demo")


def make_linear_pipeline():
    return Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])


def make_tree(depth):
    return DecisionTreeClassifier(max_depth=depth, random_state=0)


def fit_reference(estimator, result, run):
    """Fit on a split's training rows. Return the fitted estimator, and the test rows and labels by sample."""
    data = generate_dataset("mexico")
    X, y = data.table[list(PEOPLE.columns)].set_axis(data.index["sample"]), data.index.set_index("sample")["label"]
    test = X.index.isin(result.predictions(run)["sample"])
    return estimator.fit(X[~test].to_numpy(), y[~test].to_numpy(str)), X[test], y[test]


@pytest.mark.parametrize("run", [None, "60/40"])
def test_a_result_from_a_record_is_refitted_on_its_own_training_samples(study, run, tmp_path):
    study.run("people", make_linear_pipeline(), PEOPLE, SIZES)
    cache.clear("fit")
    second_study = Study(study.name, "demo")
    result = second_study.run("people", make_linear_pipeline(), PEOPLE, SIZES)
    assert {step.origin for step in second_study.steps.values()} == {STORED}
    expected, *_ = fit_reference(make_linear_pipeline(), result, run or "80/20")
    assert result.fitted(run)["model"].coef_ == pytest.approx(expected["model"].coef_, abs=1e-6)
    assert "differ" not in (tmp_path / "progress.txt").read_text()


def test_a_refit_that_differs_from_its_record_logs_a_message(study, tmp_path):
    result = study.run("people", make_tree(4), PEOPLE, Published())
    result.estimator = make_tree(1)
    (deep, X, _), (shallow, *_) = (fit_reference(make_tree(depth), result, None) for depth in (4, 1))
    count = (deep.predict(X.to_numpy()) != shallow.predict(X.to_numpy())).sum()
    result.fitted()
    assert f"{count} of this fit's 200 held-out predictions differ" in (tmp_path / "progress.txt").read_text()


def test_the_errors_are_the_misclassified_samples_with_their_own_rows(study):
    result = study.run("people", make_linear_pipeline(), PEOPLE, SIZES)
    model, X, y = fit_reference(make_linear_pipeline(), result, "80/20")
    misclassified = X[model.predict(X.to_numpy()) != y]
    errors = result.errors()
    assert sorted(errors["sample"]) == sorted(misclassified.index)
    assert np.array_equal(result.inputs(errors), misclassified.loc[errors["sample"]])
    confidence = model.predict_proba(misclassified.loc[errors["sample"]].to_numpy()).max(axis=1)
    assert (np.diff(confidence) < 1e-5).all()
    assert result.inputs(errors[:0]).shape == (0, 3)


@pytest.mark.parametrize("publish", [False, True])
def test_errors_show_the_misclassified_images_unless_published(publish, monkeypatch):
    study = Study("aco_alo_svm", "demo", config=RunConfig(publish=publish))
    pixels = Pipeline([("shrink", Resize(2)), ("flatten", Flatten()), ("tree", make_tree(1))])
    result, data = study.run("errors", pixels, SLICES, Published()), generate_dataset("covid-ct")
    images = dict(zip(data.index["sample"], data.pixels, strict=True))
    errors = result.errors()
    assert np.array_equal(result.inputs(errors), [images[name] for name in errors["sample"]])

    page = []
    report = PaperReport(study)
    monkeypatch.setattr(report.page, "add", page.append)
    report.errors(result)
    assert ("<img" in page[0], "so-withheld" in page[0]) == (not publish, publish)


def test_a_comparison_of_many_samples_agrees_with_scipys_paired_bootstrap(study):
    result = study.run("people", make_linear_pipeline(), PEOPLE, Published((0.5, 0.6)), "linear")
    other = study.run("people", make_tree(2), PEOPLE, Published((0.5,)), "tree")
    (first, X, y), (second, *_) = (
        fit_reference(make_linear_pipeline(), result, "50/50"),
        fit_reference(make_tree(2), other, None),
    )
    predicted_classes = [model.predict(X.to_numpy()) for model in (first, second)]
    is_correct, is_other_correct = (np.asarray(predicted == y) for predicted in predicted_classes)
    gains = is_correct.astype(float) - is_other_correct
    expected = stats.bootstrap([gains], np.mean, method="percentile", rng=0).confidence_interval

    comparison = result.compare(other)
    assert (comparison.gained, comparison.lost) == ((gains > 0).sum(), (gains < 0).sum())
    assert (comparison.score.value, comparison.difference.value) == pytest.approx((is_correct.mean(), gains.mean()))
    assert (comparison.difference.low, comparison.difference.high) == pytest.approx(tuple(expected), abs=0.005)
    assert other.compare(result).difference.low == pytest.approx(-comparison.difference.high)
    for positive in (COVID, NON_COVID):
        result.positive = positive
        recalls = [recall_score(y, predicted, pos_label=positive) for predicted in predicted_classes]
        assert result.compare(other, "sensitivity").difference.value == pytest.approx(recalls[0] - recalls[1])


def make_predictions(misclassified, n=100):
    labels = np.resize([COVID, NON_COVID], n)
    predicted = np.where(np.isin(np.arange(n), misclassified), np.roll(labels, 1), labels)
    rows = pd.DataFrame({"sample": np.arange(n).astype(str), "group": "", "run": "a", "label": labels})
    return rows.assign(predicted=predicted, **{f"score_{c}": (predicted == c) * 1.0 for c in (COVID, NON_COVID)})


@pytest.mark.parametrize(
    ("error_rows", "other_error_rows", "expected"),
    [
        ([], range(20), "It raises accuracy by 20.0 points"),
        (range(20), [], "It lowers accuracy by 20.0 points"),
        ([], [], "a gain of more than 3.7 points or a loss of more than 3.7 is"),  # Wilson's limit for 0 of 100
    ],
)
def test_a_comparison_is_described_in_a_sentence(error_rows, other_error_rows, expected):
    renamed = make_predictions(other_error_rows).assign(run="b").iloc[::-1]
    assert expected in compare_predictions(make_predictions(error_rows), renamed, "accuracy").describe_effect("It")


def test_an_unclear_comparison_bounds_the_gain_and_the_loss_separately():
    paired = compare_predictions(make_predictions([0]), make_predictions([]), "accuracy")
    text = replace(paired, difference=Estimate(-0.034, -0.0771, 0.009, 100)).describe_effect("It")
    assert "a gain of more than 0.9 points or a loss of more than 7.8 is ruled out" in text


def test_a_variant_that_fixes_every_searched_parameter_runs_no_search(study):
    search = SwarmSearchCV(make_tree(2), {"max_depth": [1, 2]}, n_trials=2)
    variant = study.vary(study.run("people", search, PEOPLE, Published()), search=True, max_depth=4)
    assert (variant.tuning, variant.estimator.max_depth) == (None, 4)
    with pytest.raises(UserError, match="at least 1 axis"):
        study.run("people", search.set_params(space={}), PEOPLE, Published())


def test_a_comparison_can_be_on_any_shared_split(study):
    result, other = (study.run("people", make_tree(n), PEOPLE, Published((0.2, 0.4)), f"depth{n}") for n in (1, 3))
    paired = result.compare(other, run="60/40")
    assert (paired.score, paired.other_score) == (result.score(run="60/40"), other.score(run="60/40"))
    with pytest.raises(UserError, match=r"run must be one of .*60/40.*; got '50/50'"):
        result.compare(other, run="50/50")


@pytest.mark.parametrize(("runs", "main_runs"), [(1, ["80/20"]), (2, ["80/20 run 1", "80/20 run 2"])])
def test_defaults_use_the_first_test_size_and_pool_its_repeated_runs(study, runs, main_runs):
    result = study.run("people", make_tree(2), PEOPLE, Published((0.2, 0.4), runs=runs))
    rows = result.predictions()
    assert (list(rows["run"].unique()), len(rows)) == (main_runs, 200 * runs)
    assert result.score() == result.scores()["accuracy"] == result.accuracy == result.compare(result).score
    assert result.score().value == (rows["label"] == rows["predicted"]).mean()
    assert result.confusion().to_numpy().sum() == result.score("mean_squared_error").n == len(rows)
    assert result.score(run=result.runs[-1]).n == 400
    pooled = study.repeat(result, 2)
    assert pooled.score().n == 2 * len(rows)
    assert pooled.score().value == pytest.approx(np.mean([seed.accuracy.value for seed in pooled.experiments]))


def test_results_on_different_samples_are_not_paired(study):
    result, other = (study.run(f"seed-{seed}", make_linear_pipeline(), PEOPLE, Published(seed=seed)) for seed in (0, 1))
    with pytest.raises(UserError, match="different samples"):
        result.compare(other)


def test_a_variant_keeps_the_tuned_settings_or_searches_the_rest_again(study):
    space = {"max_depth": Integer(2, 6), "min_samples_leaf": Integer(1, 30)}
    search = SwarmSearchCV(make_tree(None), space, n_trials=4, cv=2)
    result = study.run("people", search, PEOPLE, SIZES)
    assert result.trials["score"].max() == pytest.approx(result.tuning.score, abs=1e-6)
    search.set_params(estimator__criterion="entropy")  # a later edit must not reach the result

    fixed_variant = study.vary(result, max_depth=1)
    assert fixed_variant.estimator.get_params() == result.estimator.get_params() | {"max_depth": 1}
    assert (fixed_variant.runs, fixed_variant.trials.empty) == (["80/20"], True)
    searched = study.vary(result, search=True, max_depth=1)
    assert (searched.estimator.max_depth, searched.estimator.criterion) == (1, "gini")
    assert ("max_depth" in searched.trials, len(searched.trials)) == (False, 4)
    assert searched.previous is fixed_variant
    assert study.experiments["people", "published", study.name] is result


def test_previous_is_kept_within_a_study_and_not_shared_between_studies(study, tmp_path):
    original = study.run("people", make_tree(1), PEOPLE, Published())
    assert Study(study.name, "demo").run("people", make_tree(3), PEOPLE, Published()).previous is None
    assert "has changed" not in (tmp_path / "progress.txt").read_text()
    for _ in range(2):  # an unchanged cell that runs again keeps the same `previous`
        assert study.run("people", make_tree(2), PEOPLE, Published()).previous is original
    assert (tmp_path / "progress.txt").read_text().count("has changed") == 1


def test_the_environment_is_read_once_and_only_without_a_config(monkeypatch):
    with monkeypatch.context() as patch:
        for name, value in RunConfig(recompute=True).to_environment().items():
            patch.setenv(name, value)
        explicit, implicit = Study("explicit", config=RunConfig()), Study("implicit")
    assert (explicit.config.recompute, implicit.config.recompute) == (False, True)


def test_a_result_takes_its_datasets_positive_class(study):
    assert study.run("people", make_tree(1), PEOPLE, Published()).positive == COVID


def test_a_variant_that_was_already_run_needs_no_step(study):
    result = study.run("people", make_tree(4), PEOPLE, Published())
    stump = study.run("people", make_tree(1), PEOPLE, Published(), "stump")
    steps = set(study.steps)
    assert study.vary(result, max_depth=1) is stump
    assert set(study.steps) == steps
    assert study.vary(result, max_depth=2).estimator.max_depth == 2


def test_repeating_with_fewer_seeds_removes_the_others(study):
    result = study.run("people", make_tree(2), PEOPLE, Published())
    study.repeat(result, 3)
    study.repeat(result, 2)
    assert [experiment.seed for experiment in study.experiments.values()] == [0, 1]
    assert len(study.steps) == 2


@pytest.mark.parametrize(("params", "message_count"), [({"model__C": 5}, 1), ({"model__max_iter": 50}, 0)])
def test_a_value_that_the_search_overwrites_is_reported(study, params, message_count, monkeypatch):
    messages = []
    monkeypatch.setattr(progress, "log_progress", messages.append)
    search = SwarmSearchCV(make_linear_pipeline().set_params(**params), {"model__C": Integer(1, 3)}, n_trials=2, cv=2)
    study.run("people", search, PEOPLE, Published((0.2,)))
    assert sum("the search overwrites it" in message for message in messages) == message_count
    assert sum(message.startswith("model__C=5 ") for message in messages) == message_count

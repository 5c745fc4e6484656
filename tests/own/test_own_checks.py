"""Each check detects its injected fault and no other, and no split separates a patient or a duplicate pair."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from own_files import list_finding_kinds, make_patient_table, write_scans
from planted import make_patients, make_postcodes, make_visits
from second_opinion import audit_data, own
from second_opinion.audit.equal_rows import find_equal_rows
from second_opinion.errors import UserError
from second_opinion.evaluation import Study
from second_opinion.own import example
from second_opinion.own.sample_subset import SampleSubset
from second_opinion.own.splits import GROUPED_FOLD
from second_opinion.papers.registry import PAPERS
from second_opinion.storage import cache
from second_opinion.storage.records import Outcome


def write_table(tmp_path, table):
    table.to_csv(tmp_path / "people.csv", index=False)
    return tmp_path / "people.csv"


@pytest.mark.parametrize("fault", [None, "duplicates", "row_order", "leaking_column", "group_leakage"])
def test_a_fault_in_a_table_is_detected(tmp_path, fault):
    assert list_finding_kinds(write_table(tmp_path, make_patient_table(fault=fault))) == [fault] * bool(fault)


@pytest.mark.parametrize("fault", [None, "duplicates", "metadata", "border", "group_leakage"])
def test_a_fault_in_images_is_detected(tmp_path, fault):
    assert list_finding_kinds(write_scans(tmp_path / "scans", fault=fault)) == [fault] * bool(fault)


def test_the_held_out_fold_does_not_affect_column_selection(tmp_path):
    study = own.OwnStudy(own.read(write_table(tmp_path, make_patient_table(fault="leaking_column"))))
    data = own.read(tmp_path / "people.csv")
    data.table.loc[study.data.index[GROUPED_FOLD] == 0, "ward"] = 0
    assert own.OwnStudy(data).single_columns().equals(study.single_columns())


@pytest.mark.parametrize(
    "make_id_column",
    [
        lambda patient_ids, rng: {"q7": 5000 + 3 * rng.permutation(100)[patient_ids]},
        lambda patient_ids, rng: {"q7": [f"s{i}_take{n}" for n, i in enumerate(patient_ids)]},
        lambda patient_ids, rng: {"q7": [f"{n}-P{i}" for n, i in enumerate(patient_ids)]},
        lambda patient_ids, rng: {},
    ],
    ids=["a number", "the start of an id", "the end of an id", "no id"],
)
def test_unnamed_patients_are_detected(make_id_column):
    rng = np.random.default_rng(0)
    table = make_visits(rng, [4] * 100)
    patient_ids = table.pop("patient").to_numpy()
    data = own.read(table.assign(**make_id_column(patient_ids, rng)))
    assert data.patients_were_discovered
    assert data.index["group"].groupby(patient_ids).nunique().max() == 1
    assert data.index["group"].nunique() > 95


@pytest.mark.parametrize("seed", range(10))
def test_a_postcode_or_a_ward_is_not_a_patient_id(seed):
    assert not own.read(make_postcodes(np.random.default_rng(seed))).patient_source


def test_slices_in_consecutive_files_are_suspected(tmp_path):
    for file in list(write_scans(tmp_path / "scans", fault="group_leakage").rglob("*.png")):
        file.rename(file.parents[1] / file.name)
    assert list_finding_kinds(tmp_path / "scans") == ["group_leakage"]


def test_a_column_is_left_out_only_if_its_leak_is_certain_and_it_is_not_kept(tmp_path):
    table = make_patient_table(fault="leaking_column")
    path = write_table(tmp_path, table.assign(died=table["seen"].where(table["label"] == "Positive")))
    for keep, expected in ((None, {"ward"}), ("died", {"ward", "died"})):
        study = own.OwnStudy(own.read(path, keep=keep))
        assert set(study.exclusion_results["LeakingColumn"].flagged) == {"ward", "died"}
        assert {"ward", "died"} & set(study.cohort.columns) == expected


def test_a_suspected_column_stays_in_the_headline_and_the_pipeline(tmp_path):
    table = make_patients(rng := np.random.default_rng(0))
    table["anosmia"] = (table["label"] == "ill") & (rng.random(len(table)) < 0.7)
    result = audit_data(table, save=tmp_path / "pipeline")
    scores = result.scores.query("metric == 'macro_sensitivity' and model == 'gradient_boosting'")
    score_with_column, score_without_column = scores.set_index("experiment")["value"][
        ["held-out", "without-suspected-columns"]
    ]
    score_after_drop = audit_data(table, drop="anosmia").scores.query("metric == 'macro_sensitivity'")["value"].iloc[0]
    assert result.checks["LeakingColumn"].status == "suspected"
    assert score_with_column > 0.8 > score_without_column == pytest.approx(score_after_drop)
    assert "anosmia" in own.Saved.load(tmp_path / "pipeline").inputs
    assert "Without the suspected column anosmia" in repr(result)


@pytest.mark.parametrize("fold", [0, 3])
def test_each_fold_chooses_its_columns_without_its_own_rows(fold):
    """The column equals the label except in one fold, so only that fold's training rows show a certain leak."""
    table = make_patients(np.random.default_rng(0))
    is_test = own.OwnStudy(own.read(table)).data.index[GROUPED_FOLD] == fold
    table["ward"] = (table["label"] == "ill") ^ (is_test & (table.index % 2 == 0))
    study = own.OwnStudy(own.read(table))
    assert ["ward" not in study.select_columns(study.protocol, index) for index in range(5)] == [
        index == fold for index in range(5)
    ]
    predictions = [audit_data(table, drop=drop).predictions.set_index("run") for drop in (None, "ward")]
    is_equal = (predictions[0]["score_ill"] == predictions[1]["score_ill"]).groupby("run").all()
    assert is_equal.tolist() == [index == fold for index in range(5)]


def test_different_people_with_equal_rows_are_not_duplicates():
    rng = np.random.default_rng(0)
    age = rng.integers(90, size=3000)
    table = pd.DataFrame({"age": age, "old": age > 60, "frail": rng.random(3000) < age / 100}, dtype=float)
    assert table.duplicated().mean() > 0.9
    assert not len(find_equal_rows(table).pairs)


def test_copies_are_found_beside_a_block_of_imputed_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 6)).round(2)).assign(age=rng.integers(90, size=2000))
    table.iloc[:300, :6] = 0.005
    assert not len(find_equal_rows(table).pairs)
    assert find_equal_rows(pd.concat([table, table.tail(2)])).pairs.tolist() == [[1998, 2000], [1999, 2001]]


@pytest.mark.parametrize("seed", range(5))
def test_patients_and_duplicates_share_a_fold_under_a_sample_limit(tmp_path, seed):
    table = make_patient_table(seed, n=400, fault="duplicates")
    table.loc[table.duplicated(), "patient"] = [f"alias {i}" for i in range(8)]
    table.loc[table["patient"].str.endswith("7"), "label"] = "rare"
    study = own.OwnStudy(own.read(write_table(tmp_path, table)), seed=seed)
    folds = study.data.index[GROUPED_FOLD]
    assert folds.groupby(table["patient"]).nunique().max() == folds.groupby(table["record_id"]).nunique().max() == 1
    assert pd.crosstab(folds, table["label"]).all(axis=None)
    rows = SampleSubset("own", limit=90, fold_column=GROUPED_FOLD, seed=seed).select_rows(study.data)
    assert set(folds.index[folds == 0]) <= set(rows)
    assert table["label"][rows][folds != 0].value_counts().between(25, 35).all()
    assert len(rows) == 90 + (folds == 0).sum()


@pytest.mark.parametrize("name", PAPERS)
def test_every_method_takes_three_classes_and_its_pipeline_can_be_saved(tmp_path, name):
    if name == "egso_hdlm":
        table = make_patient_table()
        path = write_table(tmp_path, table.assign(label=table["label"].where(table["age"] < 62, "Old")))
    else:
        path = write_scans(tmp_path / "scans", n=40)
        (write_scans(tmp_path / "more", seed=1, n=40) / "COVID").rename(path / "other")
    study = own.OwnStudy(own.read(path), "demo")
    with pytest.raises(UserError, match="is for"):
        study.choose_method("shmdnn" if name == "egso_hdlm" else "egso_hdlm")
    study.choose_method(name, trials=1)
    result = study.run_method()
    study.save(result, tmp_path / "pipeline")
    reloaded_predictions = own.Saved.load(tmp_path / "pipeline").predict(path)
    held_out = result.predictions()
    rows = study.data.index.reset_index().set_index("sample")["index"][held_out["sample"]]
    assert reloaded_predictions.filter(like="score_").to_numpy()[rows] == pytest.approx(
        held_out.filter(like="score_").to_numpy(), abs=1e-4
    )
    assert list(reloaded_predictions["predicted"][rows]) == list(
        held_out["predicted"].map(study.data.classes.spellings)
    )
    assert (result.protocol, len(result.classes)) == ("grouped", 3)


def test_baselines_use_the_papers_step_and_write_nothing_to_the_store(tmp_path):
    study = own.OwnStudy(own.read(make_patient_table()))
    protocol = replace(study.protocol, runs=5)
    baseline = study.run_baselines(protocol)["logistic_regression"]
    assert not [path for path in (tmp_path / "store").rglob("*") if path.is_file()]
    cache.clear("fit")
    recorded = study.run("recorded", baseline.estimator, baseline.cohort, protocol, keep_training=False)
    assert recorded.record.directory.is_relative_to(tmp_path / "store")
    pd.testing.assert_frame_equal(baseline.predictions(), recorded.predictions(), check_dtype=False, atol=1e-5)


def emit_warning(text):
    warnings.warn(text, stacklevel=1)
    return Outcome({})


def test_a_recorded_step_suppresses_warnings_only_on_private_data(recwarn):
    own.OwnStudy(own.read(make_patient_table()), checks=[]).step("warning", emit_warning, text="private")
    Study("example", "demo").step("warning", emit_warning, text="public")
    assert [str(warning.message) for warning in recwarn] == ["public"]


def test_the_smallest_table_that_is_accepted_can_be_scored(tmp_path):
    table = make_patient_table(n=30).assign(label=["yes", "no", "no"] * 10, patient=[f"p{i % 15}" for i in range(30)])
    study = own.OwnStudy(own.read(write_table(tmp_path, table)), "demo")
    study.choose_method(trials=1)
    assert [experiment.accuracy.n for experiment in (study.run_method(), *study.run_baselines().values())] == [6] * 4


def test_a_saved_pipeline_overwrites_no_other_file_and_a_damaged_one_is_named(tmp_path):
    empty_pipeline, path = own.Saved(None, {}, [], None), write_table(tmp_path, make_patient_table())
    with pytest.raises(UserError, match="not overwritten"):
        empty_pipeline.save(path)
    empty_pipeline.save(tmp_path / "pipeline")
    (tmp_path / "pipeline").write_bytes((tmp_path / "pipeline").read_bytes()[:-1])
    with pytest.raises(UserError, match="pipeline is damaged"):
        own.Saved.load(tmp_path / "pipeline")
    with pytest.raises(UserError, match="not overwritten"):
        empty_pipeline.save(tmp_path / "pipeline")
    with pytest.raises(UserError, match="not overwritten"):
        example.write(path)

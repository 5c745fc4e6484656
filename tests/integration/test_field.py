"""Real datasets with well-known leaks, and irregular ones without leaks."""

import shutil

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import ADASYN, SMOTE
from sklearn.datasets import load_breast_cancer, load_diabetes

from second_opinion import audit_data
from support import SHARED_DIRECTORY

REAL_DIRECTORY, TABLE_DIRECTORY = SHARED_DIRECTORY / "field/real", SHARED_DIRECTORY / "field/tables"


def get_statuses(result):
    return {finding["kind"]: finding["status"] for finding in reversed(result.findings)}


def get_balanced_accuracy(result, experiment="held-out"):
    return result.scores.query("metric == 'macro_sensitivity' and experiment == @experiment")["value"].iloc[0]


@pytest.mark.real_data
def test_heart_disease_duplicates_cross_the_split():
    result = audit_data(REAL_DIRECTORY / "heart.csv")
    assert get_statuses(result) == {"duplicates": "found", "split_overlap": "found"}
    assert result.checks["Duplicates"].evidence.startswith("723 rows")
    assert result.checks["CopyOverlap"].flagged["crosses"].agg(["sum", "size"]).tolist() == [199, 205]


@pytest.mark.real_data
@pytest.mark.parametrize("oversampler", [SMOTE, ADASYN])
def test_oversampling_is_detected_with_integer_columns(oversampler):
    table = pd.read_csv(REAL_DIRECTORY / "heart.csv").drop(columns=["split", "age group"]).drop_duplicates()
    assert not audit_data(table).findings
    table = pd.concat([table.query("target == 0"), table.query("target == 1").head(50)])
    X, y = oversampler(random_state=0).fit_resample(table.drop(columns="target"), table["target"])
    assert get_statuses(audit_data(X.assign(target=y).sample(frac=1, random_state=0))) == {"synthetic_samples": "found"}


@pytest.mark.real_data
def test_parkinsons_speakers_are_detected_in_any_row_order():
    shuffled = pd.read_csv(REAL_DIRECTORY / "parkinsons.data").sample(frac=1, random_state=0)
    for data in (REAL_DIRECTORY / "parkinsons.data", shuffled):
        result = audit_data(data, "status")
        assert get_statuses(result) == {"group_leakage": "found"}
        assert result.folds["group"].nunique() == 32


@pytest.mark.real_data
def test_augmented_images_are_detected_after_renaming(tmp_path):
    files = sorted((REAL_DIRECTORY / "brain-augmented").glob("*/*.jpg"))
    for number, index in enumerate(np.random.default_rng(0).permutation(len(files))):
        (tmp_path / files[index].parent.name).mkdir(exist_ok=True)
        shutil.copy(files[index], tmp_path / files[index].parent.name / f"{number}.jpg")
    result = audit_data(tmp_path)
    assert get_statuses(result) == {"duplicates": "found"}
    assert 35 <= result.folds["group"].nunique() <= 40  # a few of the 40 sources are copies themselves


@pytest.mark.real_data
def test_covidx_lists_have_a_split_confound():
    result = audit_data(REAL_DIRECTORY / "covidx8b")
    assert get_statuses(result) == {"split_confound": "found"}
    assert result.checks["PatientOverlap"].status == "clear"


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("visits.csv", {"group_leakage": "found"}),
        ("merged-ids.xlsx", {"group_leakage": "found"}),
        ("smote.csv", {"synthetic_samples": "found"}),
        ("treatment.csv", {"leaking_column": "suspected"}),
        ("clean-missing-labs.csv", {}),
        ("clean-flags.csv", {}),
    ],
)
def test_field_tables_give_the_expected_findings(name, expected):
    result = audit_data(TABLE_DIRECTORY / name)
    assert get_statuses(result) == expected
    experiment = "without-suspected-columns" if "leaking_column" in expected else "held-out"
    assert not expected or get_balanced_accuracy(result, experiment) < 0.62  # without the leak they hold only noise


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "expected"), [("honest-symptom.csv", 0.793), ("honest-marker.csv", 0.98)])
def test_a_legitimate_predictor_is_scored_with_and_without_its_column(name, expected):
    result = audit_data(TABLE_DIRECTORY / name)
    assert get_statuses(result) == {"leaking_column": "suspected"}
    assert get_balanced_accuracy(result) == pytest.approx(expected, abs=0.02)
    assert get_balanced_accuracy(result, "without-suspected-columns") < 0.6


def test_scikit_learn_datasets_have_no_findings():
    diabetes = load_diabetes(as_frame=True, scaled=False).frame
    cancer = load_breast_cancer(as_frame=True).frame.sample(frac=1, random_state=0)
    assert not audit_data(diabetes.assign(target=diabetes["target"] > 140)).findings
    assert not audit_data(cancer).findings

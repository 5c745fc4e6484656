"""A dataset that is not about COVID-19 is declared once, and then works like a built-in one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from second_opinion.audit import controls, duplicates, external_validation
from second_opinion.datasets import (
    SOURCES,
    Cohort,
    DatasetSpec,
    load,
    load_image_dataset,
    locate,
    make_table_dataset,
    register_dataset,
)
from second_opinion.datasets.generated import generate_dataset
from second_opinion.errors import UserError
from second_opinion.evaluation import Published, Study
from second_opinion.features import Flatten, Resize

COLUMNS = ("mean radius", "mean texture", "mean area", "mean smoothness", "mean concavity")


def load_biopsies(rows=slice(None), classes=("malignant", "benign")):
    table, target = load_breast_cancer(return_X_y=True, as_frame=True)
    return make_table_dataset(table[list(COLUMNS)][rows], np.take(classes, target[rows]))


TABLE_SPEC = DatasetSpec(
    "biopsies",
    title="Biopsies",
    credit="Wolberg et al.",
    licence="CC BY 4.0",
    modality="table",
    classes=("malignant", "benign"),
    positive="malignant",
    disease="breast cancer",
    loader=lambda directory: load_biopsies(slice(300)),
    columns=COLUMNS,
    requires_files=False,
)
IMAGE_SPEC = replace(
    TABLE_SPEC,
    name="films",
    modality="x-ray",
    classes=("clear", "tuberculosis", "virus"),
    positive="tuberculosis",
    disease="tuberculosis",
    loader=lambda directory: load_image_dataset(directory, {"A": "clear", "B": "tuberculosis"}, True),
    columns=(),
    requires_files=True,
)


@pytest.fixture(autouse=True)
def isolate_registry():
    names = set(SOURCES)
    yield
    for name in set(SOURCES) - names:
        del SOURCES[name]
    generate_dataset.cache_clear()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "My data"}, "got name='My data'"),
        ({"classes": (0, 1), "positive": 1}, r"got classes=\(0, 1\)"),
        ({"positive": "cancer"}, "got positive='cancer'"),
        ({"columns": ()}, "modality='table' and 0 columns"),
        ({"name": "mexico"}, "name must be unique"),
    ],
)
def test_an_invalid_declaration_is_rejected(changes, message):
    with pytest.raises(ValueError, match=message):
        register_dataset(replace(TABLE_SPEC, **changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"loader": lambda directory: pd.DataFrame()}, "must return a Dataset; got DataFrame"),
        ({"loader": lambda directory: load_biopsies(classes=("malignant", "B"))}, "got 357 others"),
        ({"loader": lambda directory: make_table_dataset(pd.DataFrame({"id": ["a"]}), ["benign"])}, "non-numeric"),
        ({"loader": lambda directory: make_table_dataset(pd.DataFrame({"x": [1]}), [])}, "each of 1 rows; got 0"),
        ({"columns": COLUMNS[1:]}, r"differ in \['mean radius'\]"),
        ({"requires_files": True}, r"(?s)no files to download.*data.biopsies"),
    ],
)
def test_loading_reports_what_contradicts_the_declaration(changes, message):
    register_dataset(replace(TABLE_SPEC, **changes))
    with pytest.raises(UserError, match=message):
        load("biopsies")


def test_an_unregistered_name_lists_the_datasets():
    with pytest.raises(UserError, match=r"no dataset called 'biopsies'.*mexico"):
        generate_dataset("biopsies")


def test_a_custom_generator_is_marked_as_generated():
    register_dataset(replace(TABLE_SPEC, generator=lambda rng: load_biopsies(slice(50))))
    assert (generate_dataset("biopsies").copy, len(generate_dataset("biopsies").index)) == ("generated", 50)


def test_scores_are_for_the_declared_positive_class():
    register_dataset(replace(TABLE_SPEC, positive="benign"))  # the class names alone would select "malignant"
    result = Study("declared").run("rows", SVC(), Cohort("biopsies"), Published())
    rows = result.predictions()
    recalls = (rows["label"] == rows["predicted"]).groupby(rows["label"]).mean()
    assert result.score("sensitivity").value == pytest.approx(recalls["benign"])
    assert recalls["benign"] != pytest.approx(recalls["malignant"])


def test_a_table_is_validated_externally_without_its_copied_rows():
    classes = ("cancer", "other")
    register_dataset(TABLE_SPEC)
    external_spec = replace(TABLE_SPEC, name="clinic", classes=classes, positive="cancer")
    register_dataset(replace(external_spec, loader=lambda directory: load_biopsies(slice(280, None), classes)))
    assert locate.is_local("biopsies")
    study = Study("declared")
    result = study.run("rows", SVC(), Cohort("biopsies"), Published())
    external = external_validation.validate_externally(study, result, Cohort("clinic"))
    rows = external.predictions()
    assert set(rows["sample"].astype(int)) == set(range(21, 290))  # the first 20 are in both datasets
    assert (external.positive, set(rows["label"])) == ("malignant", {"malignant", "benign"})
    assert (rows["label"] == "malignant").sum() == (load_breast_cancer().target[300:] == 0).sum()
    assert external_validation.estimate_diagnostic_scores(rows, positive="malignant")["AUC"].value > 0.9
    with pytest.raises(UserError, match="must have the training columns"):
        external_validation.validate_externally(study, result, Cohort("clinic", columns=COLUMNS[::-1]))
    with pytest.raises(UserError, match="got disease='COVID-19'"):
        external_validation.validate_externally(study, result, Cohort("mexico"))
    weighted = study.run("weighted", SVC(class_weight={"malignant": 2}), Cohort("biopsies"), Published())
    home_rows = external_validation.validate_externally(study, weighted, Cohort("clinic")).predictions(split="home")
    assert home_rows["predicted"].tolist() == weighted.predictions()["predicted"].tolist()


def test_external_validation_repeats_the_split_and_the_fit_of_three_classes(monkeypatch):
    monkeypatch.setattr("second_opinion.datasets.generated.PER_CLASS", 8)
    register_dataset(IMAGE_SPEC)
    register_dataset(replace(IMAGE_SPEC, name="other-films"))
    study, cohort = Study("declared", "demo"), Cohort("films", size=32)
    result = study.run("films", make_pipeline(Resize(8), Flatten(), ExtraTreesClassifier(10)), cohort, Published())
    external = external_validation.validate_externally(study, result, Cohort("other-films", size=32))
    assert set(external.classes) == {"tuberculosis", "not tuberculosis"}
    columns = ["sample", "score_tuberculosis"]
    assert (
        external.predictions(split="home")[columns].to_numpy().tolist()
        == result.predictions()[columns].to_numpy().tolist()
    )
    assert "duplicates/films-and-other-films" in study.steps
    baselines = controls.run_shortcut_baselines(study, "films", cohort, Published())
    assert [baseline.classes for baseline in baselines.values()] == [result.classes] * 3


def test_image_files_are_listed_by_patient_and_searched_alone(tmp_path):
    register_dataset(IMAGE_SPEC)
    assert not locate.is_local("films")
    images = np.random.default_rng(0).integers(256, size=(3, 64, 64), dtype=np.uint8)
    for name, image_index in {"A/p1/1": 0, "A/p1/2": 1, "A/p2/1": 2, "B/p1/1": 0}.items():
        path = tmp_path / f"data/films/{name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[image_index]).save(path)
    assert load("films").index["group"].tolist() == ["A/p1", "A/p1", "A/p2", "B/p1"]
    pairs = duplicates.find_duplicate_pairs(Study("declared"), "films")
    assert sorted(pairs[["sample", "other_sample"]].to_numpy().ravel()) == ["A/p1/1", "B/p1/1"]

"""The header of a saved pipeline, its errors under other libraries, and its predictions for data in memory."""

import hashlib
import importlib
import pickle
import re
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import sklearn.base
from PIL import Image
from sklearn.dummy import DummyClassifier

from second_opinion import own
from second_opinion.cli.main import main
from second_opinion.errors import UserError
from second_opinion.own import Saved, pipeline_file, pipeline_versions

ROW_COUNT = 60
LABELS = np.resize(["ill", "well"], ROW_COUNT)
SKLEARN_VERSION = version("scikit-learn")


def make_table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "marker": np.where(rng.random(ROW_COUNT) < 0.1, np.nan, rng.normal(LABELS == "ill").round(3)),
            "age": rng.integers(20, 90, ROW_COUNT),
            "city": rng.choice(np.array(["León", "Tepic", None]), ROW_COUNT),
            "smoker": rng.random(ROW_COUNT) < 0.5,
            "visit": pd.Timestamp("2020-03-01") + pd.to_timedelta(rng.integers(90, size=ROW_COUNT), "D"),
            "label": LABELS,
        }
    )


def make_images(channel_shape=(), dtype=np.uint8, maximum=255):
    return np.random.default_rng(0).uniform(0, maximum, (ROW_COUNT, 20, 24, *channel_shape)).astype(dtype)


def save_baseline(path, data, **read_options):
    """Save logistic regression, and return its experiment."""
    study = own.OwnStudy(own.read(data, **read_options), checks=[])
    result = study.run_in_memory("held-out", "logistic_regression", study.cohort, study.protocol)
    study.save(result, path)
    return result


def write_old_format(path, content):
    checksum = hashlib.sha256(content).hexdigest()
    path.write_bytes(f"second-opinion pipeline format=2 0.3.0 {checksum}\n".encode() + content)


def pickle_with_old_imputer(saved, monkeypatch):
    """Imitate scikit-learn 1.7.2, whose SimpleImputer lacks an attribute that later versions read in `transform`."""
    del saved.pipeline["simpleimputer"]._fill_dtype
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.7.2")
        return pickle.dumps(Saved(saved.pipeline, saved.classes, saved.inputs, saved.size, saved.schema))


@pytest.fixture
def pipeline_path(tmp_path):
    save_baseline(tmp_path / "pipeline.pkl", make_table())
    return tmp_path / "pipeline.pkl"


@pytest.fixture
def removed_model(tmp_path, monkeypatch):
    """An instance of a class in the installed distribution acme-models, and a function that uninstalls that."""
    metadata_directory = tmp_path / "site/acme_models-1.2.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Name: acme-models\nVersion: 1.2\n")
    (metadata_directory / "top_level.txt").write_text("acme\n")
    (tmp_path / "site/acme.py").write_text("class Model: ...\n")
    monkeypatch.syspath_prepend(tmp_path / "site")

    def uninstall():
        sys.path.remove(str(tmp_path / "site"))
        del sys.modules["acme"]

    return importlib.import_module("acme").Model(), uninstall


def test_the_header_names_the_pickled_libraries_and_earlier_releases_can_parse_it(pipeline_path, tmp_path):
    header, _, content = pipeline_path.read_bytes().partition(b"\n")
    assert header.decode().split() == [
        *("second-opinion", "pipeline", "format=3"),
        *(f"{name}=={version(name)}" for name in ("numpy", "scikit-learn")),
        version("second-opinion"),
        hashlib.sha256(content).hexdigest(),
    ]
    Saved.load(pipeline_path).save(pipeline_path)
    assert b"SavedEnvironment" not in pipeline_path.read_bytes()
    assert not (tmp_path / "progress.txt").exists()


def test_the_header_stays_within_its_limit(tmp_path, monkeypatch):
    versions = {f"library-{index}": "1.0" for index in range(200)}
    monkeypatch.setattr(pipeline_file, "pickle_with_versions", lambda value: (pickle.dumps(value), versions))
    Saved(None, {}, ["age"], None).save(tmp_path / "pipeline")
    assert 980 < (tmp_path / "pipeline").read_bytes().index(b"\n") < 1_000
    assert Saved.load(tmp_path / "pipeline").inputs == ["age"]


def test_a_missing_library_is_named_with_its_version(tmp_path, removed_model):
    model, uninstall = removed_model
    Saved(model, {}, [], None).save(tmp_path / "new")
    write_old_format(tmp_path / "old", pickle.dumps(Saved(model, {}, [], None)))
    uninstall()
    with pytest.raises(UserError, match=r"(?s)module acme is missing.*installed: none.*pip install acme-models==1\.2$"):
        Saved.load(tmp_path / "new")
    with pytest.raises(UserError, match=r"(?s)pip install acme\n.*second-opinion 0\.3\.0.*requirements\.txt"):
        Saved.load(tmp_path / "old")


@pytest.mark.parametrize("has_versions", [True, False])
def test_an_incompatible_library_that_fails_only_in_predict_is_named(pipeline_path, monkeypatch, has_versions):
    content = pickle_with_old_imputer(Saved.load(pipeline_path), monkeypatch)
    if has_versions:
        monkeypatch.setattr(pipeline_file, "pickle_with_versions", lambda value: (content, {"scikit-learn": "1.7.2"}))
        pipeline_file.write_pipeline_file(pipeline_path, None)
    else:
        write_old_format(pipeline_path, content)
    advice = f"1.7.2 (installed: {SKLEARN_VERSION}). To install the same, run: pip install scikit-learn==1.7.2"
    saved = Saved.load(pipeline_path)
    assert advice in pipeline_path.with_name("progress.txt").read_text()
    with pytest.raises(UserError, match=f"(?s)failed to predict.*{re.escape(advice)}"):
        saved.predict(make_table())


def test_the_scikit_learn_version_is_read_from_a_pickle():
    assert pipeline_versions.find_embedded_versions(pickle.dumps(DummyClassifier())) == {
        "scikit-learn": SKLEARN_VERSION
    }
    assert pipeline_versions.find_embedded_versions(pickle.dumps([])) == {}


@pytest.mark.parametrize("csv_options", [{}, {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}])
def test_a_dataframe_predicts_as_its_file_does(tmp_path, csv_options):
    table = make_table()
    table.to_csv(tmp_path / "people.csv", index=False, **csv_options)
    save_baseline(tmp_path / "pipeline", tmp_path / "people.csv")
    saved = Saved.load(tmp_path / "pipeline")
    assert {"marker", "age", "smoker", "visit"} <= set(saved.inputs)
    expected = saved.predict(tmp_path / "people.csv").assign(sample=range(ROW_COUNT))
    reordered = table.drop(columns="label").iloc[:, ::-1].set_axis([f"name {row}" for row in range(ROW_COUNT)])
    for frame in (table, reordered, table.astype({"age": float, "city": "category"})):
        pd.testing.assert_frame_equal(saved.predict(frame), expected, check_exact=True)
    for row in range(8):  # a single row can have an ambiguous date, or a missing value in a whole column
        assert saved.predict(table.iloc[[row]])["score_ill"][0] == pytest.approx(expected["score_ill"][row], abs=1e-6)


def test_a_category_that_pandas_reads_as_missing_is_not_lost(tmp_path):
    path = tmp_path / "people.csv"
    make_table().assign(Pain=np.resize(["None", "mild", "severe"], ROW_COUNT)).to_csv(path, index=False)
    save_baseline(tmp_path / "pipeline", path)
    saved = Saved.load(tmp_path / "pipeline")
    with pytest.raises(UserError, match=r"Pain has NaN.*keep_default_na=False"):
        saved.predict(pd.read_csv(path))
    scores = saved.predict(pd.read_csv(path, keep_default_na=False))["score_ill"]
    assert scores.tolist() == saved.predict(path)["score_ill"].tolist()


def test_invalid_table_input_is_refused(pipeline_path):
    saved = Saved.load(pipeline_path)
    for data, message in (
        (make_table().drop(columns="age"), "age"),
        (make_table()[:0], "no rows"),
        (make_images(), r"got the shape \(60, 20, 24\)"),
        (None, "must be a path, a DataFrame"),
    ):
        with pytest.raises(UserError, match=message):
            saved.predict(data)


@pytest.mark.parametrize(("channel_shape", "dtype", "maximum"), [((3,), np.uint8, 255), ((), np.uint16, 4_000)])
def test_an_image_array_predicts_as_its_files_do(tmp_path, channel_shape, dtype, maximum):
    images = make_images(channel_shape, dtype, maximum)
    for index, (image, label) in enumerate(zip(images, LABELS, strict=True)):
        (tmp_path / "scans" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "scans" / label / f"{index}.png")
    save_baseline(tmp_path / "pipeline", tmp_path / "scans")
    saved = Saved.load(tmp_path / "pipeline")
    expected = saved.predict(tmp_path / "scans")
    order = expected["sample"].str.extract(r"(\d+)\.png", expand=False).astype(int)
    pd.testing.assert_frame_equal(saved.predict(images[order]), expected.assign(sample=range(ROW_COUNT)))
    for data, message in ((images / maximum, "dtype uint8"), (images[:0], "shape"), (make_table(), "shape")):
        with pytest.raises(UserError, match=message):
            saved.predict(data)


@pytest.mark.parametrize(
    "X",
    [make_images((3,)), make_images((1,), np.float32, 1), make_images()[:, 0, :4] / 7],
    ids=["colour images", "float images", "rows"],
)
def test_a_pipeline_trained_on_an_array_reproduces_its_held_out_scores(tmp_path, X):
    held_out = save_baseline(tmp_path / "pipeline", X, label=LABELS, group="none").predictions()
    predictions = Saved.load(tmp_path / "pipeline").predict(X[held_out["sample"].astype(int)])
    assert predictions.filter(like="score_").to_numpy() == pytest.approx(
        held_out.filter(like="score_").to_numpy(), abs=1e-3
    )


def test_a_pipeline_can_be_saved_in_a_new_output_directory(tmp_path):
    make_table().to_csv(tmp_path / "people.csv", index=False)
    output_directory = tmp_path / "new"
    arguments = [
        "--data",
        tmp_path / "people.csv",
        "--save",
        output_directory / "p.pkl",
        "--output-dir",
        output_directory,
    ]
    assert main(["own_data", *map(str, arguments)]) == 0
    assert (output_directory / "own_data.html").is_file()
    assert len(Saved.load(output_directory / "p.pkl").predict(make_table())) == ROW_COUNT

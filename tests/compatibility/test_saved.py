"""Pipelines that a released version saved load, and predict what they predicted there.

Each directory in `pipelines/` is named after the commit, release or format that wrote it, and is never regenerated.
It holds pipelines that were trained on generated data, and their predictions for the inputs in this module.
"""

import io
import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from own_files import write_dicom
from second_opinion.datasets.generated import generate_phantoms
from second_opinion.errors import UserError
from second_opinion.own import Saved, pipeline_file
from second_opinion.readers.decoding import decode_image

FIXTURE_DIRECTORY = Path(__file__).parent / "pipelines"
# Every estimator and schema class that formats 1 and 2 could contain, by its module in the release that saved it.
RELEASED_CLASSES = {
    "datasets.cells": "Layout",
    "datasets.dates": "DateFormat",
    "datasets.rendering": "Rendering",
    "evaluation.search": "SwarmSearchCV",
    "evaluation.space": "Categorical Integer Real",
    "features.augment": "Augment",
    "features.backbones": "Backbone",
    "features.base": "ImageStep",
    "features.bins": "QuantileBins",
    "features.dinov2": "DINOv2",
    "features.filters": "AdaptiveGaussian EqualizeHistogram Flatten MedianFilter Resize",
    "features.gradients": "Gradients",
    "features.selection": "ACOSelector EntropySelector",
    "features.texture": "GLCM Gabor Moments",
    "models.capsnet": "CapsNet",
    "models.cascade": "CascadeForward",
    "models.cnn_gru": "CNNGRU",
    "models.comparators": "DBN DNN HybridDNN RNN",
    "models.dense": "MLP",
    "models.elm": "ELM MELM",
    "models.fine_tuning": "FineTuned",
    "models.lstm": "LSTM",
    "models.network": "Network",
    "models.patches": "PatchVote",
    "models.rivals": "DBN DNN HybridDNN RNN",
    "models.sigmoid_net": "SigmoidNet SmallImageNetwork",
    "optimizers.aco": "ACO ACOALO",
    "optimizers.alo": "ALO",
    "optimizers.driver": "Optimizer Result Run",
    "optimizers.gsa": "CatMap EGSO GSA",
    "optimizers.gwo": "AGWO GWO",
    "optimizers.random_search": "RandomSearch",
    "optimizers.soa": "QSGOA SOA",
    "optimizers.wsa": "WSA",
    "own.columns": "Column",
    "own.numbers": "NumberFormat",
    "own.saved": "Saved",
    "own.schema": "Schema",
}


def decompress_fixture(archive_path, directory):
    (directory / "old.pkl").write_bytes(lzma.decompress(archive_path.read_bytes()))
    return directory / "old.pkl"


def write_phantom_images(directory):
    dataset = generate_phantoms(np.random.default_rng(5), ("COVID-19", "Normal"), 24)
    for index, (image, label) in enumerate(zip(dataset.pixels, dataset.index["label"], strict=True)):
        (directory / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(directory / label / f"{index}.png")
    return directory


@pytest.mark.parametrize(
    "archive_path", sorted(FIXTURE_DIRECTORY.glob("*/*.pkl.xz")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_released_pipeline_predicts_the_same(archive_path, tmp_path):
    pipeline = Saved.load(decompress_fixture(archive_path, tmp_path))
    dataset = write_phantom_images(tmp_path / "scans") if pipeline.size else FIXTURE_DIRECTORY / "generated-people.csv"
    expected = pd.read_csv(archive_path.with_name(archive_path.name.replace(".pkl.xz", ".csv")))
    pipeline.save(tmp_path / "new.pkl")
    for loaded in (pipeline, Saved.load(tmp_path / "new.pkl")):
        predictions = loaded.predict(dataset)
        assert list(predictions["predicted"]) == list(expected["predicted"])
        assert predictions[expected.columns[1:]].to_numpy() == pytest.approx(expected.iloc[:, 1:].to_numpy(), abs=1e-3)


def test_format_1_gains_a_schema_and_reads_as_it_was_trained(tmp_path):
    pipeline = Saved.load(decompress_fixture(FIXTURE_DIRECTORY / "92bee04/egso_hdlm.pkl.xz", tmp_path))
    assert [column.name for column in pipeline.schema.columns] == pipeline.inputs
    table = pd.read_csv(FIXTURE_DIRECTORY / "generated-people.csv", parse_dates=["seen"])
    table.to_csv(tmp_path / "european.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%y")
    assert pipeline.predict(tmp_path / "european.csv").equals(
        pipeline.predict(FIXTURE_DIRECTORY / "generated-people.csv")
    )
    pipeline.save(tmp_path / "new.pkl")
    assert b" format=3 " in (tmp_path / "new.pkl").read_bytes()[:40]

    rendering = Saved.load(
        decompress_fixture(FIXTURE_DIRECTORY / "92bee04/aco_alo_svm.pkl.xz", tmp_path)
    ).schema.rendering
    ramp = np.arange(256, dtype=np.uint16).reshape(16, 16)
    Image.fromarray(16 * ramp).save(tmp_path / "deep.png")
    Image.fromarray(np.dstack([0 * ramp, ramp]).astype(np.uint8)).save(tmp_path / "lines.png")
    write_dicom(tmp_path / "curve.dcm", ramp, WindowCenter=128, WindowWidth=256, VOILUTFunction="SIGMOID")
    for name, expected in {"deep.png": (16 * ramp / 257).round(), "lines.png": 0 * ramp, "curve.dcm": ramp}.items():
        assert np.array_equal(decode_image(tmp_path / name, rendering), expected), name


def test_every_released_class_resolves():
    for module_name, class_names in RELEASED_CLASSES.items():
        for class_name in class_names.split():
            content = f"csecond_opinion.{module_name}\n{class_name}\n.".encode()  # the opcodes GLOBAL and STOP
            assert pipeline_file._MigratingUnpickler(io.BytesIO(content)).load().__name__ == class_name


def test_a_later_format_is_refused(tmp_path, monkeypatch):
    pipeline = Saved.load(decompress_fixture(FIXTURE_DIRECTORY / "92bee04/egso_hdlm.pkl.xz", tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(pipeline_file, "FORMAT", pipeline_file.FORMAT + 1)
        pipeline.save(tmp_path / "later.pkl")
    with pytest.raises(UserError, match="newer release"):
        Saved.load(tmp_path / "later.pkl")

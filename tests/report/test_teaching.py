"""The parts of the papers' notebooks that teach."""

import importlib
import inspect
import os
import subprocess
import sys

import nbformat
import numpy as np
import pytest
from bs4 import BeautifulSoup

from second_opinion import paths
from second_opinion.evaluation import Study
from second_opinion.evaluation.benchmarks import traces
from second_opinion.models import untrained
from second_opinion.optimizers import GWO, QSGOA
from second_opinion.papers import shmdnn
from second_opinion.papers.registry import PAPERS
from second_opinion.report import PaperReport, source
from second_opinion.runtime.run_config import RunConfig
from support import run_cells

RUN_UNTIL_TRAINING = """
import json, sys
from second_opinion.report import Report
labels = []
Report.figure = lambda report, number, caption, figure, **options: labels.append(figure.get_label()[:13])
for notebook in sys.argv[1:]:
    variables = {}
    for cell in json.load(open(notebook, encoding="utf-8"))["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "code" and "study.run(" in source:
            break
        if cell["cell_type"] == "code":
            exec(source, variables)
print(labels, {"keras", "tensorflow"} & set(sys.modules))
"""


def test_each_notebook_shows_a_sample_and_its_optimizer_with_no_data_and_no_tensorflow(tmp_path):
    notebooks = [paths.NOTEBOOKS / f"{name}.ipynb" for name in PAPERS]
    command, environment = (
        [sys.executable, "-c", RUN_UNTIL_TRAINING, *notebooks],
        {"PYTHONPATH": str(paths.ROOT / "lib")},
    )
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr
    assert process.stdout.splitlines()[-1] == f"{['A generated s', 'Three contour'] * len(PAPERS)} set()"
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("name", PAPERS)
def test_no_code_cell_exceeds_24_lines(name):
    cells = nbformat.read(paths.NOTEBOOKS / f"{name}.ipynb", 4).cells
    assert max(len(cell.source.splitlines()) for cell in cells if cell.cell_type == "code") <= 24


def test_the_listings_show_the_source_and_the_overridden_settings(monkeypatch):
    listings = []
    monkeypatch.setattr(source, "display", lambda html: listings.append(BeautifulSoup(html.data, "html.parser").pre))
    source.show_source(shmdnn.make_pipeline)
    source.show_settings(shmdnn.PAPER.make_settings("demo", trials=7, epochs=None))
    assert listings[0].text == inspect.getsource(shmdnn.make_pipeline) and listings[0].select("span[style]")
    assert {"trials = 7", "epochs = 8", "patch_voting = False"} <= set(listings[1].text.splitlines())


def test_teaching_exhibits_are_not_computed_when_no_report_is_rendered():
    def fail_if_called(*arguments):
        pytest.fail("it was run")

    study = Study("shmdnn", "demo")
    study.config = RunConfig(check=True)
    PaperReport(study).follow("", map(fail_if_called, [1]))
    PaperReport(study).swarm_on(fail_if_called, GWO(5))


def test_the_recorded_points_are_those_that_the_optimizer_evaluates():
    def compute_objective(x, y):
        return (x - 2) ** 2 + np.cosh(y + 1)

    points = traces.trace_search(GWO(5), compute_objective, 60, seed=3).points
    result = GWO(5).minimize(lambda point: compute_objective(*point), traces.BOUNDS, 60, seed=3)
    assert np.minimum.accumulate(compute_objective(*points.T)) == pytest.approx(result.history)


def test_the_numpy_layers_compute_what_the_methods_layers_do():
    from second_opinion.models.layers import Routing
    from second_opinion.runtime.backend import keras

    def run_keras_layer(layer, sample, *weights):
        layer(sample[None].astype("f4"))
        layer.set_weights([*weights, *map(np.zeros_like, layer.get_weights()[len(weights) :])])
        return pytest.approx(np.asarray(layer(sample[None].astype("f4")))[0], abs=1e-4)

    rng, numpy_layers, keras_layers = np.random.default_rng(0), untrained.RandomLayers(), keras.layers
    image, sequence, weights = rng.normal(size=(9, 9, 2)), rng.normal(size=(6, 4)), numpy_layers.weights
    assert numpy_layers.convolve(image, 3, 5) == run_keras_layer(
        keras_layers.Conv2D(3, 5, padding="same"), image, weights[0].reshape(5, 5, 2, 3)
    )
    assert numpy_layers.convolve(image, 3, 5, 2, False) == run_keras_layer(
        keras_layers.Conv2D(3, 5, 2), image, weights[1].reshape(5, 5, 2, 3)
    )
    assert numpy_layers.convolve(sequence, 3, 2) == run_keras_layer(
        keras_layers.Conv1D(3, 2, padding="same"), sequence, weights[2].reshape(2, 4, 3)
    )
    assert numpy_layers.apply_gru(sequence, 5) == run_keras_layer(
        keras_layers.GRU(5, return_sequences=True), sequence, *weights[3:]
    )
    assert numpy_layers.apply_lstm_step(sequence[0], 5) == run_keras_layer(
        keras_layers.LSTM(5), sequence[:1], weights[5]
    )
    assert numpy_layers.route_capsules(5 * sequence, 2, 3, 3) == run_keras_layer(
        Routing(2, 3, 3), 5 * sequence, weights[6]
    )
    assert untrained.max_pool(image) == run_keras_layer(keras_layers.MaxPooling2D(2), image)


@pytest.fixture
def report():
    return PaperReport(Study("qsgoa_dl", "demo"))


def test_departures_come_from_the_paper_module_unless_rows_are_given(report, monkeypatch):
    tables = []
    monkeypatch.setattr(report, "table", lambda number, caption, table: tables.append(table))
    report.departures(("Says one thing.", "Do {another}.", "A reason."))
    for profile in ("standard", "paper"):
        report.study.profile = profile
        report.departures(
            rotation_degrees=30,
            trial_epochs=3,
            final_epochs=10,
            samples_per_class=1234,
            image_size=224,
            hyperparameter_count=8,
            optimizer=QSGOA(beta=0.25),
        )
    explicit, standard, paper = (" ".join(table["We"]) for table in tables)
    assert explicit == "Do {another}."
    assert "1,234 + 1,234 radiographs" in standard and "β = 0.25" in standard
    assert [("Freeze it" in text, "Fine-tune it" in text) for text in (standard, paper)] == [
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize(
    ("name", "params", "removed_title"),
    [
        ("aco_alo_svm", {"texture__gabor": "drop"}, "Features: gabor"),
        ("aco_alo_svm", {"equalise": "passthrough", "scale": None, "lstm": "passthrough"}, "Equalised"),
        ("edlfm_si", {"fusion__capsules": "drop", "median": "passthrough"}, "Shrunk, for the capsules"),
        ("edlfm_si", {"fusion__mobilenet": "drop", "augment": "passthrough"}, "As MobileNetV2: one of its maps"),
        ("qsgoa_dl", {"augment": "passthrough"}, "A copy, for training only"),
        ("shmdnn", {"filter": "passthrough"}, "Adaptive filter"),
    ],
)
def test_the_stages_omit_a_disabled_step(name, params, removed_title, monkeypatch):
    titles, module = [], importlib.import_module(f"second_opinion.papers.{name}")
    original = module.make_pipeline

    def make_pipeline(settings):
        return original(settings).set_params(**params)

    monkeypatch.setattr(module, "make_pipeline", make_pipeline)
    monkeypatch.setattr(PaperReport, "follow", lambda report, caption, stages: titles.extend(dict(stages)))
    run_cells(name, until="### The search", profile="demo")
    assert len(titles) >= 4 and removed_title not in titles

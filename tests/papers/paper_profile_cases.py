"""Every notebook under the `paper` profile: its own models and pipelines, on generated data, at tiny sizes.

A process has one Keras back end, so test_paper_profile.py runs this file in another, under JAX.
"""

from dataclasses import replace
from functools import cache

import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from second_opinion.audit import controls, duplicates
from second_opinion.datasets import generated
from second_opinion.evaluation import Study, recorder, sample_sources
from second_opinion.features import architectures
from second_opinion.papers import edlfm_si
from second_opinion.papers.registry import PAPERS
from second_opinion.report.page import Report
from support import run_cells

FINE_TUNED = {"edlfm_si", "qsgoa_dl"}
# By the demo's and the standard value: the samples per class, and the trials that the surrogate adds.
SMALLER_VALUES = {(100, 3224): 25, (100, 750): 40, (4, 48): 2, (2, 64): 1}


def shrink_paper_settings(paper):
    """Return the demo's budgets, with the paper profile's choice of fine-tuning."""
    settings = paper.make_settings("demo")
    if hasattr(settings, "fine_tune"):
        return replace(settings, fine_tune=paper.make_settings("paper").fine_tune, image_size=16)
    return settings


def apply_one_convolution(builder, x):
    return [builder.apply_conv(x, "conv1", "bn1", 8, 3, 2)]


@pytest.mark.parametrize("name", [*PAPERS, "datasets", "optimizers"])
def test_a_notebook_runs_under_the_paper_profile(name, monkeypatch):
    def choose_small_value(study, demo, standard, paper=None):
        return SMALLER_VALUES.get((demo, standard), demo) if isinstance(demo, int) else demo

    if name in PAPERS:
        monkeypatch.setitem(PAPERS[name].profiles, "paper", shrink_paper_settings(PAPERS[name]))
    monkeypatch.setattr(Study, "choose", choose_small_value)
    monkeypatch.setattr(recorder.Recorder, "demo", True)
    monkeypatch.setattr(recorder, "make_profile_source", lambda profile: sample_sources.make_profile_source("demo"))
    for exhibit in ("figure", "table"):  # test_demo.py renders them
        monkeypatch.setattr(Report, exhibit, lambda *arguments, **options: None)
    # The shortcut baselines and duplicate detection are slow, and depend on neither the profile nor the back end.
    monkeypatch.setattr(controls, "ExtraTreesClassifier", lambda count, **options: ExtraTreesClassifier(3, **options))
    no_pairs = pd.DataFrame(
        columns=[prefix + column for prefix in ("", "other_") for column in ("dataset", "sample", "label")], dtype=str
    )
    monkeypatch.setattr(duplicates, "find_duplicate_pairs", lambda study, *names: no_pairs.assign(exact=False))
    if name in FINE_TUNED:
        # Compiling takes seconds for each block. test_features.py compares the full backbones with timm's.
        for constant in ("MOBILENET_V2", "EFFICIENTNET_B4"):
            monkeypatch.setattr(architectures, constant, ((2, 3, 2, 8, 1),))
        monkeypatch.setattr(architectures.BackboneBuilder, "apply_resnet50", apply_one_convolution)
        for field_name in edlfm_si.FULL_SIZE_CAPSULES:
            monkeypatch.setitem(edlfm_si.FULL_SIZE_CAPSULES, field_name, getattr(edlfm_si.PROFILES["demo"], field_name))
        monkeypatch.setattr(generated, "PER_CLASS", 25)
        monkeypatch.setattr(sample_sources, "generate_dataset", cache(generated.generate_dataset.__wrapped__))
    parameters = {"trials": 1, "epochs": 1, "seeds": 1, "runs": 1}
    variables = run_cells(name, profile="paper", **parameters)
    study = variables["study"]
    assert all("jax" in step.record.metadata["provenance"]["versions"] for step in study.steps.values())
    if name == "edlfm_si":
        assert {"fusion__mobilenet__learning_rate", "fusion__mobilenet__weight_decay"} < set(variables["space"])
        tuned, untuned = variables["covid_ct"], variables["ablations"]["covid-ct", "untuned_mobilenet"]
        assert (tuned.predictions()["score_COVID-19"].to_numpy() != untuned.predictions()["score_COVID-19"]).any()
    assert {step.record.metadata["provenance"]["profile"] for step in study.steps.values()} == {"paper"}
    assert any("FineTuned" in str(step.record.metadata["recipe"]) for step in study.steps.values()) == (
        name in FINE_TUNED
    )

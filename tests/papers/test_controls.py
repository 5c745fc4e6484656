"""The control experiments on a paper, and the leakage checklist that they fill in."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from second_opinion.audit import controls, duplicates
from second_opinion.datasets import COVID, NON_COVID, Cohort
from second_opinion.datasets.generated import generate_dataset
from second_opinion.errors import UserError
from second_opinion.evaluation import Grouped, Published, Study
from second_opinion.features import Flatten
from second_opinion.papers.claims.arithmetic import AMBIGUOUS, ArithmeticFinding
from second_opinion.papers.controls import reference_model
from second_opinion.papers.controls.leakage_checklist import LeakageChecklist
from second_opinion.papers.controls.paper_audit import PaperAudit
from second_opinion.stats.metrics import Estimate
from support import make_samples


def test_the_references_settings_are_chosen_without_the_test_set():
    data = generate_dataset("covid-ct")
    samples, candidates = make_samples(data.pixels.copy(), data.index["label"]), [{"logisticregression__C": 1e-4}, {}]
    samples.index["official_split"] = data.index["official_split"]
    model = make_pipeline(Flatten(), LogisticRegression())
    before = reference_model.score_on_official_validation(model, candidates, samples).tables["scores"]
    samples.X[samples.index["official_split"] == "test"] = 0
    assert reference_model.score_on_official_validation(model, candidates, samples).tables["scores"].equals(before)


def make_noise_dataset(faulty):
    """Make images with no signal. If `faulty`, each occurs four times, and one class has a marker."""
    rng, labels = np.random.default_rng(0), np.repeat([COVID, NON_COVID], 160)
    pixels = rng.integers(200, size=(320, 32, 32), dtype=np.uint8)
    if faulty:
        pixels = np.repeat(pixels[::4], 4, axis=0)
        pixels[:160, :2, :8] = 255
    patients = np.arange(320) // 4 if faulty else np.arange(320)
    index = pd.DataFrame({"sample": np.arange(320).astype(str), "label": labels, "group": patients.astype(str)})
    return replace(generate_dataset("covid-ct"), index=index, pixels=pixels)


@pytest.mark.parametrize(
    ("faulty", "expected"),
    [(True, ["found", "suspected", "found"]), (False, ["clear", "not checked", "clear"])],
    ids=["faulty", "clean"],
)
def test_the_statuses_that_the_checks_give(faulty, expected, monkeypatch):
    study, data = Study("edlfm_si", "demo"), make_noise_dataset(faulty)
    monkeypatch.setattr(study, "load_dataset", lambda name: data)
    monkeypatch.setattr(duplicates, "MODALITIES", {})
    audit, model = PaperAudit(study), make_pipeline(Flatten(), KNeighborsClassifier(1))
    cohort = Cohort("covid-ct", size=32)
    published, grouped = (study.run("ct", model, cohort, protocol()) for protocol in (Published, Grouped))
    audit.check_patients(published, grouped)
    audit.check_duplicates(published)
    audit.run_shortcut_controls(published)
    statuses = audit.leakage.tabulate_evidence([], same_data=True, selects=False).set_index("Kind")["In our rebuild"]
    kinds = ["Duplicates", "Illegitimate features", "Training and test samples not independent"]
    assert list(statuses[kinds]) == expected
    assert statuses["Pre-processing fitted on test data"] == "clear"

    monkeypatch.setattr(controls, "compare_with_chance", lambda rows: (Estimate(0.9, 0.8, 1, 64), True))
    audit.run_shortcut_controls(published)
    statuses = audit.leakage.tabulate_evidence([], same_data=True, selects=True).set_index("Kind")["In our rebuild"]
    assert list(statuses[["Pre-processing fitted on test data", "Features selected on test data"]]) == ["found"] * 2


def test_a_selection_that_we_omit_is_not_checked_in_the_paper():
    rows = LeakageChecklist().tabulate_evidence([], same_data=False, selects=False, omits_selection=True)
    row = rows.set_index("Kind").loc["Features selected on test data"]
    assert row["In the paper"] == "not checked" and "We have not built" in row["Evidence"]


def test_a_fault_in_our_data_is_not_attributed_to_the_paper():
    checklist = LeakageChecklist()
    for kind in ("duplicates", "independence"):
        checklist.add_evidence(kind, "found", "Seen.")
    findings = [ArithmeticFinding("Any question?", AMBIGUOUS, "", whole_dataset=True)]
    same_data, stand_in = (
        checklist.tabulate_evidence(findings, is_same, selects=True).set_index("Kind") for is_same in (True, False)
    )
    assert len(same_data) == 8
    assert same_data.loc["Duplicates"].tolist() == ["found", "suspected", "Seen."]
    assert same_data.loc["Training and test samples not independent", "In the paper"] == "not checked"
    assert set(stand_in["In the paper"]) == {"not checked"}


@pytest.mark.parametrize(
    ("attribute", "method"), [("best_shortcut", "run_shortcut_controls"), ("external_score", "run_external_validation")]
)
def test_a_result_of_a_control_that_has_not_run_names_the_method_to_call(attribute, method):
    study = Study("egso_hdlm", "demo")
    result = study.run("people", LogisticRegression(), Cohort("mexico", columns=("age", "pneumonia")), Published())
    with pytest.raises(UserError, match=method):
        getattr(PaperAudit(study).get_case(result), attribute)

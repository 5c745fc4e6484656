"""`report/` and `rendering/` show results, and start no training."""

import ast

import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from second_opinion import paths
from second_opinion.audit import duplicates
from second_opinion.datasets import Cohort
from second_opinion.errors import UserError
from second_opinion.evaluation import Grouped, Integer, Published, Study, SwarmSearchCV
from second_opinion.evaluation.recorder import Recorder
from second_opinion.features import Flatten, Resize
from second_opinion.optimizers import GWO
from second_opinion.papers.controls import reference_model
from second_opinion.papers.controls.paper_audit import PaperAudit
from second_opinion.papers.controls.patients import Official
from second_opinion.report import PaperReport, sentences
from second_opinion.report.checks import Checks

PACKAGE = paths.ROOT / "lib" / "second_opinion"
TRAINING_METHODS = {"fit", "fit_transform", "fit_predict", "fit_resample", "partial_fit", "fitted"}
STUDY_METHODS = {"run", "step", "vary", "repeat", "verify"}
COMPUTING_PACKAGES = ("audit", "evaluation", "papers")


def list_calls(tree):
    """List the (receiver, name) of each call in a syntax tree. A plain function has the receiver ""."""
    functions = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return [ast.unparse(function).rpartition(".")[::2] for function in functions]


def is_training_call(receiver, name, entry_points):
    if name in STUDY_METHODS:  # `np.repeat` is not a study's method
        return receiver not in ("np", "itertools")
    return name in TRAINING_METHODS or name in entry_points


@pytest.fixture(scope="module")
def entry_points():
    """The names of the functions, and of the audits' methods, that train directly or through each other."""
    definitions = [
        (node.name, list_calls(node))
        for package in COMPUTING_PACKAGES
        for path in (PACKAGE / package).rglob("*.py")
        for module in [ast.parse(path.read_text("utf-8"))]
        for parent in [module, *(node for node in module.body if getattr(node, "name", "").endswith(("Audit", "Case")))]
        for node in parent.body
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("__")
    ]
    names = set()
    while True:
        callers = {name for name, calls in definitions if any(is_training_call(*call, names) for call in calls)}
        if callers == names:
            return (names | {"PaperAudit", "DatasetAudit"}) - {"compare"}  # `Experiment.compare` only reads records
        names = callers


def find_training_calls(source, entry_points):
    return [name for receiver, name in list_calls(ast.parse(source)) if is_training_call(receiver, name, entry_points)]


def test_no_module_of_report_or_rendering_calls_a_training_entry_point(entry_points):
    files = [path for package in ("report", "rendering") for path in (PACKAGE / package).rglob("*.py")]
    calls = {path.name: find_training_calls(path.read_text("utf-8"), entry_points) for path in files}
    assert len(files) > 20
    assert not {name: names for name, names in calls.items() if names}


@pytest.mark.parametrize(
    "source",
    ["model.fit(X, y)", "self.study.step(name)", "run_reference_model(study, result)", "audit.check_patients(result)"],
)
def test_a_training_call_is_detected(source, entry_points):
    assert find_training_calls(source, entry_points)


def test_a_finished_audit_is_shown_without_running_a_step(monkeypatch):
    estimator = Pipeline([("shrink", Resize(4)), ("flatten", Flatten()), ("model", KNeighborsClassifier())])
    monkeypatch.setattr(reference_model, "make_reference_pipeline", lambda study: estimator)
    no_pairs = pd.DataFrame(columns=["dataset", "sample", "other_dataset", "other_sample"], dtype=str)
    monkeypatch.setattr(duplicates, "find_duplicate_pairs", lambda study, *names: no_pairs)  # the search is slow
    study = Study("aco_alo_svm", "demo")
    audit, cohort = PaperAudit(study), Cohort("covid-ct", size=32)
    search = SwarmSearchCV(estimator, {"model__n_neighbors": Integer(1, 9)}, GWO(3), n_trials=4, cv=2)
    result = study.run("ct", search, cohort, Published())
    judged = audit.judge_claims(result)
    claim = judged.select_claims("table-3", model="aco_alo_svm", metric="accuracy")
    results_by_method = {
        "show_results": audit.check_patients(result, study.run("ct", estimator, cohort, Grouped())),
        "show_official_split": audit.run_official_split(study.run("covid-ct", estimator, cohort, Official())),
        "show_shortcuts": audit.run_shortcut_controls(result),
        "show_external_validation": audit.run_external_validation((result, Cohort("sarscov2-ct", size=32))),
        "show_occlusion": audit.run_occlusion(result, per_class=1),
        "show_ablations": audit.compare_models(("One neighbour", result, study.vary(result, model__n_neighbors=1))),
        "show_reference_model": audit.run_reference_model(result),
        "show_optimizers": audit.compare_optimizers(result, real=True),
        "show_generalization": audit.summarize_generalization(("CT", claim, result)),
        "show_claim_protocols": (protocols := audit.score_claim_protocols("CT", claim)),
        "describe_claim_protocols": protocols,
        "show_checklist": audit.fill_checklist(judged),
    }
    assert set(results_by_method) == {name for name in vars(Checks) if not name.startswith("_")}

    monkeypatch.setattr(Recorder, "step", lambda self, name, *arguments, **options: pytest.fail(f"{name} was run"))
    report = PaperReport(study)
    report.require_steps(result, "shrink")
    with pytest.raises(UserError, match="describe the step 'lstm', which this pipeline lacks"):
        report.require_steps(result, "shrink", "lstm")
    for method, argument in results_by_method.items():
        getattr(Checks(report), method)(argument)
    report.show_arithmetic(judged)
    report.show_verdicts(judged)
    report.answers([], [], [sentences.describe_baselines(audit.get_case(result))])
    assert "DINOv2" in report.summary["finding"][2]
    assert len(report.summary["ladders"][0]["steps"]) == 3
    assert {"official", "swarms"} <= report.summary.keys()
    assert report.collect_results()["claims"]

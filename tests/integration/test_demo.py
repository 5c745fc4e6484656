"""The five methods, trained on generated data by their notebooks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy.stats import binomtest
from sklearn.neighbors import KNeighborsClassifier

from second_opinion import paths
from second_opinion.datasets import Samples
from second_opinion.datasets.generated import generate_dataset
from second_opinion.evaluation import Published
from second_opinion.evaluation.steps import evaluate_all_samples, run_search
from second_opinion.papers.registry import PAPERS
from second_opinion.storage.records import Record
from support import REPORT_NAMES, copy_project, make_samples, run_all, run_cells

pytestmark = pytest.mark.xdist_group("demo")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("demo"))
    # These steps and the second seed are slow. test_copies.py, test_controls.py and test_verdicts.py cover them,
    # and test_command.py builds the charts' phone layouts.
    for name, old, new in [
        ("audit/duplicates.py", "find_copies(images,", "find_copies(images[:60],"),
        ("audit/controls.py", "ExtraTreesClassifier(100,", "ExtraTreesClassifier(10,"),
        ("rendering/charts/svg_export.py", "if is_one_grid and", "if False and"),
    ]:
        source = (path := project / "lib/second_opinion" / name).read_text("utf-8")
        assert old in source
        path.write_text(source.replace(old, new), "utf-8")
    process = run_all(project, "--profile", "demo", "-p", "seeds", 1, "--output-dir", project / "runs/demo")
    assert process.returncode == 0, process.stderr
    return project


@pytest.fixture(scope="module", params=PAPERS)
def notebook(request, project):
    """A notebook's variables at the end of its method, read from the demo's records."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(paths.STORE_VARIABLE, str(project / ".store"))
        return run_cells(request.param, until="## Departures", profile="demo", seeds=1)


def test_the_demo_is_labelled_as_generated_and_gives_no_verdict(project):
    output_directory = project / "runs/demo"
    assert not (project / "reports").exists()
    assert {page.stem for page in output_directory.glob("*.html")} == set(REPORT_NAMES)
    for path in output_directory.glob("*.html"):
        page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
        assert "generated data" in page.select_one(".so-notice").text
        assert not page.select(".so-stderr")
        assert all(
            "generated data" in caption.text for caption in page.select(".so-exhibit:not(.so-records) figcaption")
        )
        assert all(link["download"].startswith("generated-") for link in page.select("a.so-csv"))
        assert path.stem == "index" or not page.select(".so-reproduced, .so-not-reached, .so-stand-in-data")
    assert BeautifulSoup((output_directory / "edlfm_si.html").read_text("utf-8"), "html.parser").select_one(
        "#figure-3 img"
    )
    assert pd.read_csv(output_directory / "claims.csv")["verdict"].isna().all()
    results = pd.read_csv(output_directory / "results.csv")
    assert results["dataset"].str.startswith("generated-").all()
    method_results = results.query("report == model and metric == 'auc' and protocol == 'published'")
    assert (method_results.groupby("report")["value"].max() > 0.7).to_dict() == dict.fromkeys(PAPERS, True)


def is_above_chance(estimator, samples):
    rows = evaluate_all_samples(estimator, samples, Published((0.5,))).tables["predictions"].query("split == 'test'")
    chance = rows["label"].value_counts(normalize=True).max()
    return binomtest(int((rows["label"] == rows["predicted"]).sum()), len(rows), chance, "greater").pvalue < 0.001


def test_with_shuffled_labels_every_pipeline_scores_at_chance(notebook):
    first_by_model = {result.model: result for result in reversed(notebook["study"].experiments.values())}
    for experiment in first_by_model.values():
        samples = experiment.cohort.load_samples(generate_dataset(experiment.cohort.dataset))
        # Among dozens of pipelines one permutation can pass by chance. A leak passes under a second one too.
        permutations = (np.random.default_rng(seed).permutation(samples.y) for seed in (0, 1))
        shuffled = (Samples(samples.X, samples.index.assign(label=labels)) for labels in permutations)
        assert not all(is_above_chance(experiment.estimator, draw) for draw in shuffled), experiment


def test_the_shuffled_label_test_catches_copies_made_before_the_split():
    rng = np.random.default_rng(0)
    X, labels = rng.random((100, 5)), rng.choice(["a", "b"], 100)
    assert is_above_chance(KNeighborsClassifier(1), make_samples(np.tile(X, (2, 1)), np.tile(labels, 2)))


def test_a_recompute_agrees_and_test_samples_change_nothing_fitted(notebook, tmp_path):
    """Recomputes, in another process and with no cache, on data whose test samples are noise."""
    study, protocol = notebook["study"], notebook["protocol"]
    experiment = next(result for result in study.experiments.values() if result.model == study.name)
    samples = experiment.cohort.load_samples(generate_dataset(experiment.cohort.dataset))

    def replace_with_noise(rows):
        X = samples.X.copy()
        X[rows] = np.random.default_rng(0).integers(256, size=X[rows].shape)
        return Samples(X, samples.index)

    search_outcome = run_search(
        experiment.tuning.search, replace_with_noise(~protocol.make_search_mask(samples.index)), protocol
    )
    assert search_outcome.details == experiment.tuning.record.details

    first_run = replace(protocol, test_sizes=protocol.test_sizes[:1], runs=1)
    (test,) = first_run.test_sets(samples.index).values()
    recomputed = Record.save(
        tmp_path / "again", evaluate_all_samples(experiment.estimator, replace_with_noise(test), first_run), {}
    )
    expected, actual = (
        rows.filter(like="score_").to_numpy()
        for rows in (experiment.predictions(experiment.runs[0], "all"), recomputed.tables["predictions"])
    )
    assert np.array_equal(expected[~test], actual[~test])
    assert not np.array_equal(expected[test], actual[test])

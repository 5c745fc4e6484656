"""The committed records and reports."""

import base64
import io
import json
import re

import nbformat
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn import metrics

from second_opinion import paths
from second_opinion.datasets import BUILTIN_DATASETS
from second_opinion.datasets.sources import get_title
from second_opinion.papers.claims.loading import load_claims
from second_opinion.papers.claims.verdicts import VERDICTS, find_repeats
from second_opinion.papers.controls.headlines import SEED_MEAN_SUFFIX
from second_opinion.papers.registry import PAPERS
from second_opinion.storage import outputs
from second_opinion.storage.manifest import MANIFEST_NAME
from support import REPORT_NAMES

IMAGE_FIGURES = {"edlfm_si": {3}, "aco_alo_svm": {4, 7}, "qsgoa_dl": {2}}


def read_table(path):
    return pd.read_csv(path, dtype={"sample": str, "group": str})


def test_all_79_exhibits_are_there_and_differ():
    contents = []
    for name, paper in PAPERS.items():
        page = BeautifulSoup((paths.REPORTS / f"{name}.html").read_text("utf-8"), "html.parser")
        assert not page.select("[data-pixels]"), "dataset images must not be committed"
        for number in range(1, paper.tables + 1):
            (exhibit,) = page.select(f"#table-{number}")
            table = pd.read_csv(io.BytesIO(base64.b64decode(exhibit.select_one("a[download]")["href"].split(",")[1])))
            assert min(len(table), len(exhibit.select("tbody tr"))) >= 2
            contents.append(str(exhibit.table))
        for number in range(1, paper.figures + 1):
            (exhibit,) = page.select(f"#figure-{number}")
            if number in IMAGE_FIGURES.get(name, ()):
                assert exhibit.select(".so-withheld")
                assert not exhibit.img
                contents.append((name, number))
            else:
                svg = base64.b64decode(exhibit.img["src"].split(",")[1])
                assert len(exhibit.img["alt"]) > 30
                assert svg.count(b"<path") + svg.count(b"<text") > 20
                assert b"<image" not in svg
                contents.append(svg)
    assert len(contents) == len(set(contents)) == 79


def test_the_manifest_lets_a_fresh_clone_replace_every_report():
    outputs.verify_reports(paths.REPORTS, REPORT_NAMES)
    listed_names = json.loads((paths.REPORTS / MANIFEST_NAME).read_bytes())["files"]
    assert set(listed_names) == {path.name for path in paths.REPORTS.glob("[!.]*")}


def score_with_scikit_learn(rows):
    """Compute every score of the predictions in `rows`, by its name in results.csv."""
    classes = sorted(rows["label"].unique())
    truth, predicted = (rows[column].map(classes.index).to_numpy(int) for column in ("label", "predicted"))
    precision, sensitivity, f1, _ = metrics.precision_recall_fscore_support(truth, predicted, zero_division=0)
    tables = metrics.multilabel_confusion_matrix(truth, predicted)
    by_class = {
        "precision": precision,
        "sensitivity": sensitivity,
        "f1": f1,
        "specificity": tables[:, 0, 0] / tables[:, 0].sum(axis=1),
        "accuracy": [metrics.accuracy_score(truth == index, predicted == index) for index in range(len(classes))],
        "auc": [metrics.roc_auc_score(truth == index, rows[f"score_{label}"]) for index, label in enumerate(classes)],
    }
    scores = {}
    for name, values in by_class.items():
        scores |= {f"{name}[{label}]": value for label, value in zip(classes, values, strict=True)}
        scores |= {name: scores[f"{name}[COVID-19]"], f"macro_{name}": np.mean(values)}
    return scores | {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "mcc": metrics.matthews_corrcoef(truth, predicted),
    }


def test_every_score_follows_from_the_published_predictions():
    results = pd.read_csv(paths.REPORTS / "results.csv")
    assert set(PAPERS) <= set(results["report"])
    results = results[~results["experiment"].str.endswith(SEED_MEAN_SUFFIX)]
    for (report, experiment, protocol, model), scores in results.groupby(["report", "experiment", "protocol", "model"]):
        name, _, run = experiment.partition(" ")
        rows = read_table(paths.PUBLISHED / report / name / f"{protocol}.{model}" / "predictions.csv.gz")
        rows = rows[(rows["split"] == "test") & ((rows["run"] == run) | (run == ""))]
        expected = score_with_scikit_learn(rows)
        for score in scores.itertuples():
            assert score.value == pytest.approx(expected[score.metric], abs=2e-6), score
            assert score.n == len(rows)
            assert score.low <= score.high


def test_each_mean_over_seeds_follows_from_the_rows_of_its_seeds():
    results = pd.read_csv(paths.REPORTS / "results.csv").query("report == model and protocol == 'published'")
    means = results[results["experiment"].str.endswith(SEED_MEAN_SUFFIX)]
    assert set(means["report"]) == set(PAPERS)
    assert means["seed"].isna().all()
    for (report, experiment), scores in means.groupby(["report", "experiment"]):
        pattern = rf"{experiment.removesuffix(SEED_MEAN_SUFFIX)}(-seed-\d+)?( .*)?"
        rows = results[(results["report"] == report) & results["experiment"].str.fullmatch(pattern)]
        by_metric = rows.drop_duplicates(["seed", "metric"]).groupby("metric")  # a seed's main split is its first
        for score in scores.itertuples():
            seed_rows = by_metric.get_group(score.metric)
            assert score.value == pytest.approx(seed_rows["value"].mean(), abs=2e-6), score
            assert score.n == seed_rows["n"].sum()


def test_no_search_saw_a_sample_that_is_scored():
    searches = list(paths.PUBLISHED.glob("*/*/*.search"))
    assert len(searches) > 20
    for search in searches:
        scored = read_table(search.with_suffix("") / "predictions.csv.gz").query("split == 'test'")
        assert not set(read_table(search / "samples.csv.gz")["sample"]) & set(scored["sample"]), search
        assert len(read_table(search / "trials.csv.gz")) >= 30


def test_every_claim_has_a_verdict():
    claims = pd.read_csv(paths.REPORTS / "claims.csv")
    assert set(claims["verdict"]) <= set(VERDICTS)
    for name in PAPERS:
        assert (claims["report"] == name).sum() >= (~find_repeats(load_claims(name))).sum()
    reached = claims[claims["verdict"].isin(["reproduced", "not reached"])]
    assert ((reached["claimed"] <= reached["high"] + 1e-6) == (reached["verdict"] == "reproduced")).all()


def test_every_headline_has_its_seeds_and_each_seed_its_own_split():
    results = pd.read_csv(paths.REPORTS / "results.csv").query("report == model and metric == 'accuracy'")
    for name, summary in json.loads((paths.REPORTS / "summary.json").read_bytes()).items():
        for headline in summary.get("headline", ()):
            rows = results[(results["report"] == name) & (results["dataset"] == headline["dataset"])].query("seed > 0")
            directories = {paths.PUBLISHED / name / experiment.partition(" ")[0] for experiment in rows["experiment"]}
            test_sets = {
                frozenset(read_table(directory / f"published.{name}/predictions.csv.gz")["sample"])
                for directory in directories
            }
            assert len(test_sets) == rows["seed"].nunique() >= 2


def test_the_swarm_comparisons_are_narrow_and_detect_the_planted_optimizer():
    swarms = pd.read_csv(paths.REPORTS / "swarms.csv")
    assert swarms.query("optimizer != 'TPE'").eval("high - low").max() < 0.005
    assert set(swarms.query("optimizer == 'planted' and low > 0").groupby("report").size().items()) == {
        (name, 3) for name in PAPERS
    }


def read_readme_rows():
    """Read the README's table of findings, with one dictionary per row."""
    lines = (paths.ROOT / "README.md").read_text("utf-8").splitlines()
    headings, *rows = (
        [cell.strip(" `*") for cell in line.split("|")[1:-1]]
        for line in lines
        if line.startswith(("| Notebook", "| `"))
    )
    return [dict(zip(headings, row, strict=True)) for row in rows]


def test_the_index_the_readme_and_the_result_files_agree_on_each_headline():
    page = BeautifulSoup((paths.REPORTS / "index.html").read_text("utf-8"), "html.parser")
    content = base64.b64decode(page.select_one("a.so-csv")["href"].split(",")[1])
    index_rows = pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False).to_dict("records")
    claims = pd.read_csv(paths.REPORTS / "claims.csv").fillna({"dataset": ""})
    claims["title"] = claims["dataset"].map(get_title)
    means = pd.read_csv(paths.REPORTS / "results.csv").query("seed != seed and metric == 'accuracy'")
    name_by_method = {paper.method: name for name, paper in PAPERS.items()}
    assert {row["Paper"].split()[0] for row in index_rows} == set(name_by_method)

    verdict_by_row = {}
    for readme_row in read_readme_rows():
        name, title = readme_row["Notebook"], readme_row["Data"].partition(", ")[0]
        metric = "accuracy[COVID-19]" if readme_row["Data"].endswith("or not") else "accuracy"
        rows = claims[(claims["report"] == name) & (claims["title"] == title) & (claims["metric"] == metric)]
        rows = rows[np.isclose(100 * rows["claimed"], float(readme_row["Claimed"]))]
        assert set(rows["verdict"]) == {readme_row["Verdict"]}, readme_row
        if metric == "accuracy":
            verdict_by_row[name, title] = readme_row, rows.iloc[0]

    for row, card_badge in zip(index_rows, page.select(".so-card .so-verdict .so-badge"), strict=True):
        name = name_by_method[row["Paper"].split()[0]]
        readme_row, claim = verdict_by_row.pop((name, row["Our data"]))
        assert row["Verdict and reason"].startswith(claim["verdict"])
        assert card_badge.text == claim["verdict"]
        assert float(row["Claimed"].removesuffix("%")) == float(readme_row["Claimed"])
        assert row["Best reading"].partition("%")[0] == readme_row["Best reading"].partition(",")[0]
        mean = means[(means["report"] == name) & (means["dataset"] == claim["dataset"])].squeeze()
        assert [mean["value"], mean["low"], mean["high"]] == [claim["measured"], claim["low"], claim["high"]]
        assert row["Held out (%)"] == readme_row["Held out"] == f"{mean['value']:.1%}".removesuffix("%")
    assert verdict_by_row == {}


def test_the_index_states_the_readmes_limits():
    limits = re.search(r"## Limits\n\n(.*?)\n\n", (paths.ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    assert f"## Limits\n\n{limits}" in [cell.source for cell in nbformat.read(paths.NOTEBOOKS / "index.ipynb", 4).cells]


def test_the_datasets_page_lists_each_papers_datasets():
    text = "\n".join(cell.source for cell in nbformat.read(paths.NOTEBOOKS / "datasets.ipynb", 4).cells)
    datasets_by_report = pd.read_csv(paths.REPORTS / "results.csv").groupby("report")["dataset"].agg(set)
    for name, paper in PAPERS.items():
        (line,) = re.findall(rf"^- \*\*{paper.method}\*\*: .*", text, re.MULTILINE)
        assert {dataset for dataset in BUILTIN_DATASETS if get_title(dataset) in line} == datasets_by_report[name]


def test_no_chart_is_titled_by_an_experiments_identifier():
    names = set(pd.read_csv(paths.REPORTS / "results.csv")["experiment"])
    for path in paths.REPORTS.glob("*.html"):
        for encoded in re.findall(r'src="data:image/svg\+xml;base64,([^"]*)', path.read_text("utf-8")):
            assert names.isdisjoint(re.findall(r">([^<>]+)</text>", base64.b64decode(encoded).decode())), path.name


def test_the_readmes_findings_are_the_published_ones():
    summary = json.loads((paths.REPORTS / "summary.json").read_bytes())
    ladders = [(name, ladder) for name in PAPERS for ladder in summary[name]["ladders"]]
    for row, (name, ladder) in zip(read_readme_rows(), ladders, strict=True):
        shortcut = max(score for control, score in ladder["controls"].items() if control != "thumbnail")
        expected = [f"{100 * value:.1f}" for value in (*(step[0] for step in ladder["steps"].values()), shortcut)]
        cells = (row[heading] for heading in ("Held out", "Unseen patients", "External", "Best shortcut baseline"))
        assert (row["Notebook"], re.findall(r"\d+\.\d", " ".join(cells))) == (name, expected)
    readme = " ".join((paths.ROOT / "README.md").read_text("utf-8").split())
    for pattern in (
        r"(?<=[Ff]or )[A-Z][\w-]+(?:(?:,| and) [A-Z][\w-]+)* there was little to gain",
        r"gain at most [\d.]+",
        r"a swarm's lead is \d\.\d+",
    ):
        (phrase,) = re.findall(pattern, readme)
        assert phrase in summary["optimizers"]["finding"][0]


def test_what_is_committed_is_small_and_clean():
    files = [file for file in paths.PUBLISHED.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 25e6
    assert all(file.name == "record.json" or file.name.endswith(".csv.gz") for file in files)
    assert {json.loads(file.read_bytes())["provenance"]["profile"] for file in files if file.suffix == ".json"} == {
        "standard"
    }
    for path in paths.NOTEBOOKS.glob("*.ipynb"):
        assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells), path

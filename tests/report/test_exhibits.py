"""A report's exhibits, on small inputs."""

from pathlib import Path

import pandas as pd
from bs4 import BeautifulSoup
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from second_opinion import paths
from second_opinion.datasets import BUILTIN_DATASETS, Cohort
from second_opinion.datasets.sources import get_title
from second_opinion.evaluation import Published, Study
from second_opinion.evaluation.seeds import PooledExperiment
from second_opinion.features import Flatten
from second_opinion.rendering.estimates import tabulate_estimates
from second_opinion.report import Report, tables
from second_opinion.runtime.run_config import RunConfig


def test_a_cell_of_several_lines_has_a_key():
    row = {"subject": "A network with a long name", "model": "m", "experiment": "e", "dataset": "covid-ct"}
    row |= {"claimed": 0.9755, "measured": 0.6965, "low": 0.6865, "high": 0.6965 + 0.004, "verdict": "not reached"}
    claims = pd.DataFrame([row | {"metric": metric} for metric in ("accuracy", "f1", "mcc")])
    table = tables.tabulate_claims(claims, "Model")
    key = BeautifulSoup(table.render_html(), "html.parser").p.text
    assert "the paper's claim; our measurement; its 95% interval; the verdict" in key
    assert table.to_csv().splitlines()[1].startswith("A network with a long name,97.55,69.7,68.7,70.0,not reached,")


def test_an_exhibit_links_to_its_declared_records_and_its_builder(monkeypatch, tmp_path):
    study = Study("local", "demo", config=RunConfig(output_dir=str(tmp_path)))
    report, cohort, blocks = Report(study), Cohort("covid-ct", size=8), []
    model = make_pipeline(Flatten(), LogisticRegression(max_iter=5, tol=1e9))
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    monkeypatch.setattr(report.page, "add", blocks.append)
    first, second = (study.run(name, model, cohort, Published(seed=seed)) for seed, name in enumerate("ab"))
    report.table(1, "Declared by the builder.", tables.tabulate_datasets(second))
    table = tabulate_estimates([{"Model": "b", "Accuracy": second.accuracy}])
    report.table(2, "Pooled.", table, of=[PooledExperiment([first, second])])
    report.table(3, "A step name.", table, of=["a/published.local"])
    report.table(4, "Undeclared.", table)
    report.finish()
    html = BeautifulSoup("".join(blocks), "html.parser")
    links = [[link["href"] for link in trace.select("span > span a")] for trace in html.select(".so-trace")]
    assert links == [["#record-2"], ["#record-1", "#record-2"], ["#record-1"], []]
    row = html.select_one("#record-2").find_parent("tr")
    assert (paths.ROOT / row.code.text).resolve() == second.record.directory.resolve()
    assert (tmp_path / row.a["href"]).resolve() == second.record.directory.resolve()
    (builder,) = html.select(".so-builder")
    assert builder.text == "tables.tabulate_datasets()"
    assert (tmp_path / builder["href"]).samefile(tables.__file__)


def test_every_dataset_has_a_title():
    assert not {get_title(name) for name in BUILTIN_DATASETS} & set(BUILTIN_DATASETS)
    assert (get_title("generated-covid-ct"), get_title("generated-mine")) == ("generated COVID-CT", "generated-mine")

"""The index's cards and sentences, from small summaries."""

import json
import shutil
from dataclasses import replace

import nbformat
import pytest
from bs4 import BeautifulSoup

from second_opinion import paths
from second_opinion.datasets import SOURCES
from second_opinion.papers.claims.validation_steps import OUTSIDE, REBUILT, UNSEEN
from second_opinion.papers.registry import PAPERS
from second_opinion.rendering import notebook_page
from second_opinion.report import digest, paper_cards
from second_opinion.report.overview import Overview
from second_opinion.runtime.run_config import RunConfig


def make_summary(shortcut=0.9, external=0.51, dataset="sarscov2-ct"):
    steps = {REBUILT: (0.98, 0.97, 0.99), UNSEEN: (0.9, 0.86, 0.94)}
    steps[OUTSIDE] = (external, external - 0.03, external + 0.03)
    ladder = {"title": "CT", "claimed": 0.9883, "guess": 0.5, "steps": steps}
    ladder |= {"controls": {"border_only": shortcut, "thumbnail": 0.97}, "grouped_controls": {"border_only": 0.6}}
    headline = {"title": "CT", "dataset": dataset, "claimed": 0.9883, "measured": 0.98, "low": 0.97, "high": 0.99}
    headline["verdict"] = "reproduced"
    return {"profile": "standard", "headline": [headline], "ladders": [ladder], "novelty": "It adds <nothing>."}


@pytest.fixture
def outputs(tmp_path, monkeypatch):
    """Make `tmp_path` the output directory, and return the list that receives every displayed output."""
    outputs = []
    monkeypatch.setattr(notebook_page, "display", lambda output, **options: outputs.append(output.data))
    monkeypatch.setattr(RunConfig, "from_environment", lambda: RunConfig(output_dir=str(tmp_path)))
    return outputs


def test_a_card_gives_the_reasons_beside_the_verdict():
    text = BeautifulSoup(
        paper_cards.render_card(PAPERS["edlfm_si"], make_summary(), "edlfm_si.html"), "html.parser"
    ).text
    paper = PAPERS["edlfm_si"]
    expected = (paper.title, paper.doi, "Dutta et al., 2022", "98.83%", "inside our interval", "patients kept apart")
    expected += ("about guessing", "<nothing>")
    assert [phrase for phrase in expected if phrase not in text] == []
    stand_in = make_summary()
    stand_in["headline"][0]["verdict"] = "stand-in data"
    assert PAPERS["egso_hdlm"].stand_in in paper_cards.render_card(PAPERS["egso_hdlm"], stand_in, "").striptags()
    assert PAPERS["shmdnn"].byline == "Anilkumar, Srividya and Sowjanya, 2022"


def test_a_card_separates_patient_overlap_from_the_official_split_and_gives_the_arithmetic():
    summary = make_summary()
    summary["headline"][0] |= {
        "patients": {"overlap": "It scores 86.6% without them.", "is_official_split": True},
        "arithmetic": [["ambiguous", "Is Table 8 possible?", "Only as a mean."]],
    }
    text = paper_cards.render_card(PAPERS["edlfm_si"], summary, "").striptags()
    assert "86.6% without them." in text
    assert "On the publisher's split, which keeps patients apart, it scores 90.0%" in text
    assert "Its arithmetic is ambiguous." in text
    assert "ambiguous Is Table 8 possible? Only as a mean." in text


@pytest.mark.parametrize(("value", "is_reached"), [(0.999, True), (0.992, False)])
def test_the_reason_says_whether_the_best_reading_reaches_the_claim(value, is_reached):
    summary = make_summary()
    reading = {"value": value, "name": "training samples included", "basis": "Its counts.", "reaches": is_reached}
    summary["headline"][0] |= {"claimed": 0.995, "verdict": "not reached", "best_reading": reading}
    row = paper_cards.tabulate_headlines({"edlfm_si": summary}, {"edlfm_si": ""}).to_csv()
    assert f"{value:.1%} training samples included,not reached The claim is above our interval." in row
    assert ("Its best reading reaches it" in row) == is_reached


def test_the_finding_counts_papers_apart_from_claims():
    unreached = make_summary()
    unreached["headline"] = [unreached["headline"][0] | {"claimed": 0.999, "verdict": "inconsistent"}] * 2
    text = digest.describe_headline_verdicts({"edlfm_si": make_summary(), "shmdnn": unreached})
    assert "the data of 1 paper, and reproduce 1 of its 1 headline claim." in text
    assert "For 1 paper we have only stand-in data" in text
    assert "and reach no headline claim, best readings aside" in text


def test_the_common_finding_follows_the_results():
    passing = make_summary(shortcut=0.55, external=0.93)
    shortcut, external_drop = make_summary(external=0.93), make_summary(shortcut=0.55)
    assert digest.describe_common_findings([shortcut, external_drop])[0].startswith("For all 2 methods")
    assert digest.describe_common_findings([shortcut, passing])[0].startswith("For 1 of the 2 methods")
    assert digest.describe_common_findings([external_drop])[0].startswith("For this method")
    assert digest.describe_common_findings([passing]) == ["The checks show no weakness that these papers share."]


def test_in_jupyterlab_the_index_links_to_notebooks_and_embeds_its_files(outputs, tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"edlfm_si": make_summary(), "datasets": {}}))
    (tmp_path / "results.csv").write_text("report\n")
    index = Overview("standard")
    for show in (index.show_cards, index.show_other_reports, index.show_files):
        show()
    links = {link["href"] for link in BeautifulSoup("".join(outputs), "html.parser")("a")}
    assert links == {"edlfm_si.ipynb", "datasets.ipynb", "data:text/csv;base64,cmVwb3J0Cg=="}


def test_a_paper_with_only_a_finding_is_assigned_no_disease():
    assert "COVID" not in digest.describe_papers([make_summary(), {"finding": ["None."]}])


def test_the_index_takes_a_sixth_paper_on_another_disease(outputs, tmp_path, monkeypatch):
    dataset = replace(SOURCES["covid-ct"], name="moles", short_title="Moles", disease="melanoma")
    monkeypatch.setitem(SOURCES, "moles", dataset)
    monkeypatch.setitem(PAPERS, "sixth", replace(PAPERS["edlfm_si"], method="SIXTH", does="Classifies moles."))
    published = json.loads((paths.REPORTS / "summary.json").read_bytes())
    summaries = {name: published[name] for name in ("egso_hdlm", "edlfm_si", "aco_alo_svm", "shmdnn", "qsgoa_dl")}
    summaries["sixth"] = make_summary(dataset="moles")
    (tmp_path / "summary.json").write_text(json.dumps(summaries))
    shutil.copy(paths.REPORTS / "claims.csv", tmp_path)
    namespace = {}
    for cell in nbformat.read(paths.NOTEBOOKS / "index.ipynb", 4).cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
        else:
            outputs.append(cell.source)

    html = BeautifulSoup("".join(outputs), "html.parser")
    *_, card = cards = html.select(".so-cards .so-card")
    assert len(cards) == 6
    assert "asked melanoma or not" in card.text
    assert "COVID" not in card.text
    for expected in (
        "Six papers claim high accuracy at diagnosing COVID-19 or melanoma",
        "For all 6 methods, a high score on one dataset does not show that the model detects the disease.",
        "Another dataset is scored as the disease or not",
        "all four image methods below",
        "Each paper in the comparison of swarms",
    ):
        assert expected in html.text
    assert "five" not in html.text.lower().replace("five scores", "")  # those of a paper's table
    assert "SIXTH" in html.select("table")[0].select("tr")[-1].text
    assert "SIXTH" in html.select("table")[-1].thead.text

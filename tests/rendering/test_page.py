"""The page builder, the document around it and the glossary."""

import subprocess
import sys

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from markupsafe import Markup
from matplotlib.figure import Figure

from second_opinion.audit.checks import Result
from second_opinion.papers.claims.verdicts import VERDICTS
from second_opinion.rendering import glossary, notebook_page
from second_opinion.rendering.page import Page
from second_opinion.rendering.table import ReportTable

USER_TEXT = "\"'><script>{{ 7 * 7 }}</script>&amp;"


def add_every_block(page):
    table = ReportTable(pd.DataFrame({USER_TEXT: [USER_TEXT]}))
    page.add_notice(USER_TEXT)
    page.add_finding(USER_TEXT)
    page.add_finding({USER_TEXT: USER_TEXT})
    page.add_heading(USER_TEXT)
    page.add_paragraph(USER_TEXT)
    page.add_list([USER_TEXT, (USER_TEXT, USER_TEXT)])
    page.add_table(USER_TEXT, USER_TEXT, table)
    page.add_figure(USER_TEXT, Figure())
    page.add_withheld_figure(USER_TEXT, USER_TEXT)
    result = Result("kind", USER_TEXT, "found", USER_TEXT, USER_TEXT, caption=USER_TEXT)
    page.add_check_result(result, USER_TEXT, check_name=USER_TEXT, table=table)
    page.add_review([USER_TEXT])


def test_every_block_escapes_its_text():
    page = Page("name")
    add_every_block(page)
    document = BeautifulSoup(page.render_document(USER_TEXT), "html.parser")
    assert not document.script
    assert document.main.text.count(USER_TEXT) == 24
    assert document.img["alt"] == USER_TEXT
    assert document.select_one(".so-csv")["download"] == f"name-{USER_TEXT}.csv"


def test_a_notebook_displays_the_same_blocks_as_the_file(monkeypatch):
    outputs, page = [], Page("name")
    monkeypatch.setattr(notebook_page, "display", lambda output: outputs.append(output.data))
    add_every_block(page)
    add_every_block(notebook_page.NotebookPage("name"))
    assert "".join(outputs) == page.render_output()
    assert isinstance(page.render_output(), Markup)


def test_generated_data_is_labelled_in_captions_and_file_names():
    page = Page("name", is_generated=True)
    page.add_table("scores", "Scores.", ReportTable(pd.DataFrame({"a": [1]})))
    html = BeautifulSoup(page.render_output(), "html.parser")
    assert (html.figcaption.text, html.a["download"]) == (
        "Scores. (Demo, on generated data.)",
        "generated-name-scores.csv",
    )


def test_the_document_takes_its_title_and_contents_from_the_body():
    page = Page("name")
    page.add_heading("One")
    document = BeautifulSoup(page.render_document("A {b} <i>"), "html.parser")
    assert document.title.text == "A {b} <i> · Second Opinion"
    assert {link["href"] for link in document.select("nav a")} == {"#one"}
    assert not document.select("main style, header a[href], input")


def test_a_term_is_defined_once():
    terms = glossary.Glossary()
    assert "area under the ROC curve" in terms.render_new_terms("<th>AUC</th>")
    assert terms.render_new_terms('<th>AUC</th><img alt="MCC"> a process on a glossy sauce') == ""
    assert set(glossary.VERDICTS) == set(VERDICTS)


@pytest.mark.parametrize(
    ("modules", "slow_modules"),
    [
        ("rendering.page", "pandas matplotlib nbconvert IPython"),
        ("own.report.page", "IPython seaborn matplotlib nbconvert"),
        ("rendering.charts.curves rendering.charts.occlusion", "IPython seaborn matplotlib.pyplot"),
    ],
)
def test_the_study_audits_page_imports_no_slow_library(modules, slow_modules):
    imports = ", ".join(f"second_opinion.{module}" for module in modules.split())
    code = f"import sys, {imports}; print(*set({slow_modules.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []

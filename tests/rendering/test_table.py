"""`ReportTable` as HTML and as CSV."""

import base64
import csv
import io

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from second_opinion.rendering.cells import make_badge
from second_opinion.rendering.environment import render_macro
from second_opinion.rendering.estimates import make_score_cell, tabulate_estimates
from second_opinion.rendering.table import ReportTable
from second_opinion.stats.metrics import Estimate


def test_a_csv_has_every_shown_column_in_its_stated_unit():
    accuracy, gap = Estimate(0.7537, 0.6667, 0.8273, 9), Estimate(-0.02, -0.05, 0.01, 9)
    rows = [{"Method": "ours", "n": 1200, "Accuracy": accuracy, "Gap": gap}, {"Method": "quoted", "Accuracy": "86"}]
    assert tabulate_estimates(rows, ["Gap"]).to_csv().splitlines() == [
        "Method,n,Accuracy (%),Accuracy: low (%),Accuracy: high (%),Gap (points),Gap: low (points),Gap: high (points)",
        "ours,1200,75.4,66.7,82.7,-2.0,-5.0,+1.0",
        "quoted,,86,,,,,",
    ]


@pytest.mark.parametrize(("text", "expected"), [("3 x 3", b"Size\n3 x 3\n"), ("3 × 3", "\ufeffSize\n3 × 3\n".encode())])
def test_a_download_has_a_byte_order_mark_unless_it_is_ascii(text, expected):
    html = render_macro(
        "inline.download_link", ReportTable(pd.DataFrame({"Size": [text]})).to_csv(), "a.csv", "CSV", ""
    )
    assert base64.b64decode(BeautifulSoup(html, "html.parser").a["href"].split(",")[1]) == expected


def test_a_column_cannot_mix_units():
    rows = pd.DataFrame({"Row": ["a", "b"], "Score": [make_score_cell(0.9), make_score_cell(0.1, signed=True)]})
    with pytest.raises(ValueError, match="mixes scores with differences"):
        ReportTable(rows).to_csv()


def test_user_text_is_escaped_in_the_html_and_in_the_csv():
    texts = ['"><img src=x>', "=1+1", "<!--code-->", "1,000", "{{ 1 + 1 }}"]
    table = ReportTable(pd.DataFrame(dict.fromkeys(texts, texts)))
    html = BeautifulSoup(table.render_html(), "html.parser")
    assert not html.img
    assert [cell.text for cell in html.select("tbody th")] == [cell["data-label"] for cell in html.tbody.tr] == texts
    assert next(csv.reader(io.StringIO(table.to_csv()))) == [texts[0], "'=1+1", *texts[2:]]


def test_markup_is_kept_in_the_html_and_stripped_from_the_csv():
    table = ReportTable(pd.DataFrame({"Status": [make_badge("a <b>")]}, dtype=object))
    assert BeautifulSoup(table.render_html(), "html.parser").select_one(".so-badge").text == "a <b>"
    assert table.to_csv() == "Status\na <b>\n"

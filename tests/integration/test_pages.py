"""The reports in a browser. SECOND_OPINION_PAGES names another directory of them, such as runs/demo."""

import base64
import codecs
import csv
import io
import json
import os
import re
import shutil
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest

from second_opinion import paths
from second_opinion.datasets import BUILTIN_DATASETS
from second_opinion.datasets.sources import get_title
from second_opinion.papers.registry import PAPERS
from second_opinion.rendering.cells import ClaimCell, ScoreCell, make_badge
from second_opinion.rendering.page import Page
from second_opinion.rendering.table import ReportTable
from support import REPORT_NAMES

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

PAGES_DIRECTORY = Path(os.environ.get("SECOND_OPINION_PAGES") or paths.REPORTS).resolve()
PHONE, TABLET, DESKTOP, PRINT = (390, 844), (820, 1100), (1280, 800), (718, 1040)  # the last is A4 less its margins

# The elements that overflow the main column, or have a horizontal scroll bar.
FIND_OVERFLOWS = """() => {
    const main = document.querySelector('main').getBoundingClientRect();
    const parts = 'table, th, td, img, pre, math[display=block], .so-card, .so-bars, .so-exhibit';
    return [...document.querySelectorAll(`main :is(${parts})`)]
        .filter(e => e.getBoundingClientRect().right > main.right - 14 || e.scrollWidth > e.clientWidth + 1)
        .map(e => `${e.tagName} ${e.closest('figure')?.innerText.slice(0, 50) ?? e.textContent.slice(0, 50)}`);
}"""
GET_MIN_FONT_SIZE = """() => Math.min(...[...document.querySelectorAll('main :is(.so-exhibit, .so-card) *')]
    .map(e => parseFloat(getComputedStyle(e).fontSize)))"""
# For each displayed SVG, at its rendered size: the minimum font size, and any text outside its bounding box.
MEASURE_CHARTS = """async () => {
    const charts = [];
    for (const image of document.querySelectorAll('picture img')) {
        await image.decode();
        const bytes = Uint8Array.from(atob(image.currentSrc.split(',')[1]), c => c.charCodeAt(0));
        const parsed = new DOMParser().parseFromString(new TextDecoder().decode(bytes), 'image/svg+xml');
        const svg = document.body.appendChild(parsed.documentElement);
        svg.style = `width: ${image.width}px; height: auto`;
        const edge = svg.getBoundingClientRect(), texts = [...svg.querySelectorAll('text')];
        const scale = image.width / svg.viewBox.baseVal.width;
        const outside = texts.filter(text => {
            const box = text.getBoundingClientRect();
            return Math.max(edge.left - box.left, box.right - edge.right, edge.top - box.top) > 2;
        });
        const sizes = texts.map(text => scale * parseFloat(getComputedStyle(text).fontSize));
        const alt = image.alt.slice(0, 60);
        charts.push({alt, minFontSize: Math.min(99, ...sizes), outside: outside.map(text => text.textContent)});
        svg.remove();
    }
    return charts;
}"""
# The finding's first three sentences, and their lower edge less the height of the demo's notice.
MEASURE_ANSWER = """() => {
    const node = document.querySelector('.so-finding').firstChild, range = document.createRange();
    const text = node.data.split('. ').slice(0, 3).join('. ');
    range.setStart(node, 0);
    range.setEnd(node, text.length);
    const extra = document.querySelector('.so-notice')?.offsetHeight ?? 0;
    return {text, bottom: range.getBoundingClientRect().bottom - extra};
}"""
READ_TABLES = """() => [...document.querySelectorAll('.so-table')].map(table => ({
    rows: [...table.rows].map(row => [...row.cells].map(cell => cell.textContent)),
    csv: table.parentElement.nextElementSibling.href,
}))"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture(scope="module")
def open_report(browser):
    """Return a function that loads a report once, and resizes its viewport on each call."""
    page_by_name = {}

    def open_page(name, size, media="screen"):
        if name not in page_by_name:
            page = page_by_name[name] = browser.new_page(viewport={"width": size[0], "height": size[1]})
            page.requested_urls, page.console_messages = [], []
            page.on("request", lambda request: page.requested_urls.append(request.url))
            page.on("console", lambda message: page.console_messages.append(message.text))
            page.goto((PAGES_DIRECTORY / f"{name}.html").as_uri())
        page = page_by_name[name]
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.emulate_media(media=media)
        page.evaluate(
            "async () => { scrollTo(0, 0); for (const _ of [1, 2]) await new Promise(requestAnimationFrame) }"
        )
        return page

    return open_page


@pytest.mark.parametrize("name", REPORT_NAMES)
def test_nothing_overflows_and_text_is_legible_on_a_phone(open_report, name):
    page = open_report(name, PHONE)
    assert page.evaluate(FIND_OVERFLOWS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE[0]
    assert page.evaluate(GET_MIN_FONT_SIZE) >= 12
    assert [chart for chart in page.evaluate(MEASURE_CHARTS) if chart["minFontSize"] < 10.5 or chart["outside"]] == []


@pytest.mark.parametrize("name", REPORT_NAMES)
def test_nothing_overflows_on_a_tablet_on_a_desktop_or_in_print(open_report, name):
    for size, media in ((TABLET, "screen"), (PRINT, "print"), (DESKTOP, "screen")):
        assert open_report(name, size, media).evaluate(FIND_OVERFLOWS) == [], size
    assert [chart for chart in open_report(name, DESKTOP).evaluate(MEASURE_CHARTS) if chart["outside"]] == []


@pytest.mark.parametrize("name", REPORT_NAMES)
def test_a_page_is_self_contained_and_every_link_and_path_exists(open_report, name):
    page = open_report(name, DESKTOP)
    assert [url for url in page.requested_urls if not url.startswith("data:")] == [
        (PAGES_DIRECTORY / f"{name}.html").as_uri()
    ]
    assert page.console_messages == []
    text = page.inner_text("body")
    assert not re.search(r"\$|\\[a-z]{3,}|Warning|Traceback|\bnan\b|appears here", text)
    assert not page.query_selector(".so-stderr, .so-stdout")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")

    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(e => e.id)")
    for link in set(
        page.evaluate("[...document.querySelectorAll('a[href]:not([download])')].map(a => a.getAttribute('href'))")
    ):
        if link.startswith("#"):
            assert ids.count(link[1:]) == 1, link
        else:
            link = link.partition("#")[0]  # test_exhibit_sources.py follows the links to other reports' records
            assert (PAGES_DIRECTORY / unquote(link) / ("record.json" if link.endswith("/") else "")).is_file(), link
    directories = page.locator(".so-path").all_inner_texts()
    assert directories or name == "index"
    for directory in directories:
        assert (paths.ROOT / Path(directory).expanduser() / "record.json").is_file(), directory
    for cited in re.findall(r"\b(?:docs|data|notebooks|lib)/[\w./-]*\w", text):
        assert (paths.ROOT / cited).exists(), cited


@pytest.mark.parametrize("name", REPORT_NAMES)
def test_every_exhibit_links_to_its_code_and_its_data(open_report, name):
    page = open_report(name, DESKTOP)
    exhibits = page.locator(".so-exhibit:not(.so-records)")
    assert page.locator('.so-trace > a[href^="#code-"]').count() == exhibits.count() > 0
    assert exhibits.filter(has=page.locator("small"), has_not=page.locator(".so-trace > span a")).count() == 0
    hidden = page.locator(".so-source:not(.so-shown):visible")
    assert hidden.count() == 0


def test_code_is_shown_on_request_and_fits_a_phone(open_report):
    page = open_report("shmdnn", PHONE)
    visible_code = page.locator(".so-source:not(.so-shown):visible")
    page.locator("#table-6").get_by_text("Code", exact=True).dispatch_event("click")
    assert "table-6" in visible_code.inner_text()
    visible_code.get_by_text("Hide").dispatch_event("click")
    assert visible_code.count() == 0
    page.locator("#show-code").dispatch_event("click")
    assert visible_code.count() > 10
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE[0]
    page.locator("#show-code").dispatch_event("click")


def test_the_list_of_exhibits_can_be_reached_on_a_phone(open_report):
    page = open_report("shmdnn", PHONE)
    page.evaluate("scrollTo(0, 9000)")
    assert 0 < page.locator(".so-up").bounding_box()["y"] < PHONE[1]
    page.locator(".so-top summary").dispatch_event("click")
    assert page.locator(".so-jump a:visible").count() == PAPERS["shmdnn"].tables + PAPERS["shmdnn"].figures


def split_tokens(text):
    """Split a cell into words and numbers, without separators and markers."""
    text = re.sub(r"(?<=\d),(?=\d{3})|^'", "", text.replace("−", "-"))
    return [word for word in text.split() if word not in ("◇", "to", "–")]


@pytest.mark.parametrize("name", REPORT_NAMES)
def test_every_csv_equals_its_table(open_report, name):
    tables = open_report(name, DESKTOP).evaluate(READ_TABLES)
    assert tables
    for table in tables:
        headings, *page_rows = table["rows"]
        content = base64.b64decode(table["csv"].split(",")[1])
        assert content.isascii() or content.startswith(codecs.BOM_UTF8)
        names, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig")))
        base_names = [
            re.sub(r"(: (claimed|measured|low|high))? \((%|points)\)$|: verdict$", "", text) for text in names
        ]
        assert list(dict.fromkeys(base_names)) == headings or names == headings
        for on_page, in_file in zip(page_rows, rows, strict=True):
            assert [*chain(*map(split_tokens, on_page))] == [*chain(*map(split_tokens, in_file))]
        for index, heading in enumerate(names):
            if heading.endswith("(%)"):
                assert all(re.fullmatch(r"-?[\d.]*|undefined", row[index]) for row in rows), heading
            if all(re.fullmatch(r"\d+\.\d+", row[index]) for row in rows):
                assert re.search(r"%|points", heading), f"the column {heading!r} has no unit"


def get_viewport_text(page):
    """Return the text inside the initial viewport, extended by the height of the demo's notice."""
    return page.evaluate(
        """() => {
        const extra = document.querySelector('.so-notice')?.offsetHeight ?? 0;
        return [...document.querySelectorAll('main :is(p, li, figcaption, tr)')]
            .filter(e => e.offsetHeight && e.getBoundingClientRect().bottom <= innerHeight + extra)
            .map(e => e.innerText).join('\\n');
    }"""
    )


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_each_page_answers_its_question_in_the_initial_viewport(open_report, size):
    index = open_report("index", size)
    assert index.locator(".so-cards .so-card").count() == len(PAPERS)
    assert re.search(r"(?s)means over \d+ seeds.*Ragab et al\., 2022.*97\.55%", get_viewport_text(index))
    datasets = get_viewport_text(open_report("datasets", size))
    assert [name for name in BUILTIN_DATASETS if f"{get_title(name)}: " not in datasets] == []
    answer = open_report("optimizers", size).evaluate(MEASURE_ANSWER)
    assert re.match(r"Yes for|No for|For .* (little to gain|cannot tell)|Generated data gives no", answer["text"])
    assert answer["bottom"] <= size[1]


def test_every_verdict_and_its_reason_is_in_the_initial_viewport_of_the_index(open_report):
    text = get_viewport_text(open_report("index", DESKTOP))
    summaries = json.loads((PAGES_DIRECTORY / "summary.json").read_bytes())
    for name, paper in PAPERS.items():
        for headline in summaries[name]["headline"]:
            reason = r"\s+The (claim|paper)" if headline["verdict"] else "Generated data gives no verdict"
            cells = (paper.method, paper.byline, get_title(headline["dataset"]), headline["verdict"])
            assert re.search("(?s)" + ".{0,120}".join(map(re.escape, cells)) + reason, text), cells


def test_in_print_a_caption_stays_with_its_exhibit(open_report):
    page = open_report("shmdnn", PRINT, "print")
    rules = page.evaluate("[...document.querySelectorAll('.so-exhibit')].map(e => getComputedStyle(e).breakInside)")
    assert set(rules) == {"avoid"}


def test_outputs_are_legible_on_jupyterlabs_dark_theme(browser):
    cells = {
        "Model": ["a", "b"],
        "Score": [ClaimCell(0.9, ScoreCell(0.8, 0.7, 0.85), "not reached"), ClaimCell(0.5, None, "", True)],
    }
    report_page = Page("dark")
    report_page.add_table("scores", "Scores.", ReportTable(pd.DataFrame(cells)))
    for status in ("found", "suspected", "clear", "not checked"):
        report_page.add(make_badge(status))
    page = browser.new_page()
    page.set_content(
        f'<body data-jp-theme-light="false" style="background: #111; color: #fff">{report_page.render_output()}</body>'
    )
    contrasts = page.evaluate(
        """() => {
        const getLuminance = colour => {
            const [r, g, b] = colour.match(/[\\d.]+/g).map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
            return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
        };
        return [...document.querySelectorAll('span, small, b, a, p')].map(e => {
            const background = getComputedStyle(e.matches('.so-badge') ? e : document.body).backgroundColor;
            const ratio = getLuminance(getComputedStyle(e).color) / getLuminance(background);
            return Math.max(ratio, 1 / ratio);
        });
    }"""
    )
    assert min(contrasts) >= 4.5

"""The exhibits of the published reports. SECOND_OPINION_PAGES names another directory of standard-profile reports."""

import base64
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bs4 import BeautifulSoup

from exhibits.records import Record
from exhibits.svg import Panel, read_panels
from second_opinion import paths

PAGES_DIRECTORY = Path(os.environ.get("SECOND_OPINION_PAGES") or paths.REPORTS).resolve()
NUMBER_PATTERN = re.compile(r"(?<![\w.-])[+−-]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[+-]?\d+)?")


class Cell(NamedTuple):
    """A table cell, without the claims in it. `row_text` is the text of its whole row."""

    row: str
    column: str
    text: str
    row_text: str = ""


@dataclass(frozen=True)
class Exhibit:
    """A table, a figure, or a check's result. The last has the builder "check", and its evidence as its one cell."""

    report: str
    builder: str
    caption: str
    records: tuple[Record, ...]
    cells: tuple[Cell, ...] = ()
    panels: tuple[Panel, ...] = ()

    def __str__(self):
        return f"{self.builder}: {self.caption}"


def parse_numbers(text):
    return [float(number.replace("−", "-").replace(",", "")) for number in NUMBER_PATTERN.findall(text)]


@cache
def parse_report(name):
    """Parse a report's exhibits and check results, without the CSV downloads and the charts' phone layouts."""
    html = (PAGES_DIRECTORY / f"{name}.html").read_text("utf-8")
    blocks = re.findall(r'<figure class="so-exhibit.*?</figure>|<div class="so-result.*?</div>', html, re.DOTALL)
    assert len(blocks) == len(re.findall(r'class="so-(?:exhibit|result)\b', html))
    return BeautifulSoup(re.sub(r' (srcset|href)="data:[^"]*"', "", "".join(blocks)), "html.parser")


@cache
def read_record_rows(name):
    """Map the id of each row of a report's table of records to its record."""
    return {
        row.span["id"]: Record(name, row.span.text.partition(" ")[2], paths.ROOT / Path(row.code.text).expanduser())
        for table in parse_report(name).find_all(class_="so-records")
        for row in table.tbody("tr")
    }


def follow_links(name, element):
    records = []
    for link in element("a", href=re.compile("#record-")):
        page, _, anchor = link["href"].partition("#")
        records.append(read_record_rows(page.removesuffix(".html") or name)[anchor])
        assert records[-1].step == link["title"], f"{link['href']} leads to {records[-1].step}, not {link['title']}"
    return tuple(records)


def read_cells(element):
    for row in element.tbody("tr") if element.tbody else ():
        for cell in row("td"):
            strings = (text for text in cell.strings if not {"so-claim", "so-quote"} & {*text.parent.get("class", ())})
            yield Cell(row.th.text, cell["data-label"], "".join(strings), row.get_text(" "))


@cache
def read_exhibits(name):
    exhibits = []
    for element in parse_report(name).find_all(class_=["so-exhibit", "so-result"]):
        records = follow_links(name, element)
        if "so-result" in element["class"]:
            cells = (Cell(element.b.text, "Evidence", element.find(class_="so-own").text),)
            exhibits.append(Exhibit(name, "check", element.b.text, records, cells))
        elif "so-records" not in element["class"]:
            builder = link.text.removesuffix("()") if (link := element.find(class_="so-builder")) else "notebook"
            svg = element.img and base64.b64decode(element.img["src"].partition(",")[2])
            panels = read_panels(svg, has_titles=not builder.startswith("diagrams.")) if svg else ()
            exhibits.append(
                Exhibit(name, builder, element.figcaption.text, records, (*read_cells(element),), (*panels,))
            )
    return exhibits

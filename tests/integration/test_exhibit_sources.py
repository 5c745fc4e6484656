"""Each exhibit's measured numbers, recomputed by the rules in tests/exhibits/ from the records that it links to."""

import re
from dataclasses import replace
from decimal import Decimal
from urllib.parse import unquote

import pytest

from exhibits import verification
from exhibits.pages import NUMBER_PATTERN, PAGES_DIRECTORY, Cell, Exhibit, parse_report, read_exhibits, read_record_rows
from exhibits.records import read_metadata
from exhibits.verification import compare_exhibit, list_errors
from support import REPORT_NAMES

# Under `--dist loadgroup`, one worker runs these tests, which share the parsed reports and the estimates.
pytestmark = pytest.mark.xdist_group("exhibit_sources")
# Several records can truly hold these exhibits' numbers: a cohort's counts, patient ids, layers, or tests' outcomes.
SHARED_VALUE_EXHIBITS = re.compile(
    "The facts|tabulate_(datasets|layers|outcomes)|draw_(network|side_by_side)|^check:|show_checklist"
)


def list_linked_exhibits(name):
    exhibits = [exhibit for exhibit in read_exhibits(name) if exhibit.records]
    assert exhibits
    return exhibits


def alter_numbers(text):
    """Add 2 to the last digit of each number. Adding 1 could give the other rounding of a tie."""

    def alter_number(match):
        number = Decimal(match[0].replace("−", "-").replace(",", ""))
        return f"{number + Decimal(2).scaleb(number.as_tuple().exponent):f}"

    return NUMBER_PATTERN.sub(alter_number, text)


def alter_panel(panel):
    """Alter the numbers in a panel's text, and move each mark by half a pixel."""
    marks = {kind: [mark + 0.5 for mark in kind_marks] for kind, kind_marks in panel.marks.items()}
    return replace(panel, text=alter_numbers(panel.text), marks=marks)


@pytest.mark.parametrize("name", REPORT_NAMES)
def test_each_exhibits_numbers_follow_from_exactly_its_linked_records(name):
    assert list_linked_exhibits(name)
    errors = [f"{exhibit}\n    {error}" for exhibit in read_exhibits(name) for error in list_errors(exhibit)[:3]]
    assert not errors, "\n".join(errors)


@pytest.mark.parametrize("name", REPORT_NAMES)
def test_no_exhibit_or_column_that_is_exempt_has_a_score(name):
    for element in parse_report(name).find_all(class_="so-exhibit"):
        builder = link.text if (link := element.find(class_="so-builder")) else "notebook"
        is_exempt = verification.UNMEASURED_EXHIBITS.search(f"{builder}: {element.figcaption.text}")
        for span in element.find_all("span", class_="so-m"):
            if span["class"] == ["so-m"]:
                cell = Cell(span.find_parent("tr").th.text, span.find_parent("td")["data-label"], span.text)
                assert verification.is_measured(cell) and not is_exempt, (element.figcaption.text, cell)


@pytest.mark.parametrize("name", REPORT_NAMES)
def test_each_altered_number_and_each_moved_mark_is_rejected(name):
    results = []
    for exhibit in read_exhibits(name):
        cells = [cell._replace(text=alter_numbers(cell.text)) for cell in exhibit.cells]
        caption = re.sub("|".join(verification.CAPTION_RULES), lambda match: alter_numbers(match[0]), exhibit.caption)
        altered = replace(exhibit, caption=caption, cells=cells, panels=[*map(alter_panel, exhibit.panels)])
        results += [(str(exhibit), result) for result in compare_exhibit(altered)]
    assert results
    assert not [(caption, result) for caption, result in results if result.is_equal or result.kind == "faults"]


@pytest.mark.parametrize("name", REPORT_NAMES)
def test_a_missing_swapped_or_superfluous_link_is_rejected(name):
    """Each exhibit has one link mutated. A swap keeps the step's name, so that only the numbers can reveal it."""
    survivors = []
    for index, exhibit in enumerate(list_linked_exhibits(name)):
        records = list(exhibit.records)
        position = index % len(records)
        record, before, after = records[position], records[:position], records[position + 1 :]
        unlinked = [other for other in read_record_rows(record.report).values() if other not in records]
        mutations = {"missing": before + after, "superfluous": [*records, unlinked[index % len(unlinked)]]}
        if not SHARED_VALUE_EXHIBITS.search(str(exhibit)) and (other := find_similar_record(record)):
            mutations["swapped"] = [*before, replace(record, directory=other.directory), *after]
        survivors += [
            (kind, record.step, str(exhibit))
            for kind, mutated in mutations.items()
            if all(result.is_equal for result in compare_exhibit(replace(exhibit, records=tuple(mutated))))
        ]
    assert not survivors, "\n".join(map(str, survivors))


def find_similar_record(record):
    """Find the nearest record with the same tables and the same experiment, such as another model or another seed."""
    candidates = (
        other
        for other in read_record_rows(record.report).values()
        if other.fields["experiment"] == record.fields["experiment"]
        and read_metadata(other.directory)["tables"] != read_metadata(record.directory)["tables"]
        and read_metadata(other.directory)["tables"].keys() >= read_metadata(record.directory)["tables"].keys()
    )
    return next(candidates, None)


def test_an_exhibit_with_numbers_and_no_rule_is_rejected():
    (chart, *_) = (exhibit for exhibit in read_exhibits("optimizers") if exhibit.panels)
    table = Exhibit("optimizers", "tables.tabulate_new", "New.", (), (Cell("Model", "Accuracy", "91.0"),))
    evidence = replace(table, builder="check", cells=(Cell("New check", "Evidence", "It scores 91.0%."),))
    for exhibit in (replace(chart, builder="charts.draw_new"), table, evidence):
        (error,) = list_errors(exhibit)
        assert "no rule covers" in error


@pytest.mark.parametrize("name", REPORT_NAMES)
def test_the_links_to_directories_and_to_functions_are_relative_and_resolve(name):
    page = parse_report(name)
    rows = [row for table in page.find_all(class_="so-records") for row in table.tbody("tr")]
    for row in rows:
        href, record = row.a["href"], read_record_rows(name)[row.span["id"]]
        assert href.startswith("../")
        assert (PAGES_DIRECTORY / unquote(href)).resolve() == record.directory.resolve()
    links = page.find_all(class_="so-builder")
    assert links
    for link in links:
        function_name = link.text.removesuffix("()").rpartition(".")[2]
        assert link["href"].startswith("../")
        assert f"def {function_name}(" in (PAGES_DIRECTORY / unquote(link["href"])).read_text("utf-8")

"""HTML comes only from the templates, and percentages only from the formatters."""

import ast
import re

import pytest

from second_opinion import paths

PACKAGE_DIRECTORY = paths.ROOT / "lib" / "second_opinion"


def find_nodes(package, predicate):
    return [
        f"{path.relative_to(PACKAGE_DIRECTORY)}:{node.lineno}"
        for path in sorted((PACKAGE_DIRECTORY / package).rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if predicate(node)
    ]


def is_html_f_string(node):
    return isinstance(node, ast.JoinedStr) and bool(re.search(r"<(\w+)\b.*</\1>", ast.unparse(node)))


def is_inline_percentage(node):
    if isinstance(node, ast.Constant):  # a template for `str.format`
        return bool(re.search(r"\{\w*:[+.\d]*%\}", str(node.value)))
    if not isinstance(node, ast.FormattedValue) or node.format_spec is None:
        return False
    is_scaled = re.search(r"(?<![\w.])100 \*|\* 100\b", ast.unparse(node.value))
    return bool(is_scaled) or ast.unparse(node.format_spec).endswith("%'")


@pytest.mark.parametrize(
    ("predicate", "source", "expected"),
    [
        (is_html_f_string, "f'<p class={kind}>{text}</p>'", True),
        (is_html_f_string, "f'<{label}>'", False),
        (is_inline_percentage, "f'{score:.1%}'", True),
        (is_inline_percentage, "f'{score:.{digits}%}'", True),
        (is_inline_percentage, "f'{100 * score:.1f}'", True),
        (is_inline_percentage, "'{:.0%}'.format(score)", True),
        (is_inline_percentage, "f'{format_percent(score)}% in {minutes:.1f}'", False),
    ],
)
def test_the_predicates_detect_inline_forms(predicate, source, expected):
    assert any(map(predicate, ast.walk(ast.parse(source)))) == expected


def test_no_f_string_builds_html():
    assert find_nodes(".", is_html_f_string) == []


@pytest.mark.parametrize("package", ["report", "rendering", "own/report", "manuscript", "papers"])
def test_no_percentage_is_formatted_inline(package):
    assert find_nodes(package, is_inline_percentage) == []

"""Export an executed notebook as one self-contained HTML page."""

import re
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from markupsafe import Markup
from nbconvert.exporters import Exporter
from nbconvert.filters import markdown2html_mistune, strip_ansi
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from second_opinion import paths
from second_opinion.rendering.environment import render_macro, render_template
from second_opinion.rendering.glossary import Glossary
from second_opinion.rendering.page import CODE_LINK_PLACEHOLDER
from second_opinion.rendering.page_template import render_page

_EXHIBIT = re.compile(r'(<figure class="so-exhibit".*)(</figure>)$', re.DOTALL)
_FINDING = re.compile(r'<\w+ class="so-finding"')
_HEADING = re.compile(r'<h(\d) id=".*?">(.*?)<a class="anchor-link".*?</h\1>')
_CODE_OR_MATH = re.compile(r"(`+).+?\1|\$\$(?P<block>.+?)\$\$|\$(?P<inline>[^$\s][^$\n]*?)\$", re.DOTALL)


def render_markdown(markdown: str) -> Markup:
    """Convert Markdown to HTML, and its formulas to MathML, which needs neither a script nor a web font."""
    formulas: list[str] = []

    def extract_formula(match: re.Match[str]) -> str:
        if match[1]:
            return match[0]
        formula = convert(match["block"] or match["inline"], display="block" if match["block"] else "inline")
        formulas.append(re.sub(r' xmlns="[^"]*"', "", formula))
        return f"FORMULA{len(formulas) - 1}END"

    def render_heading(match: re.Match[str]) -> str:
        title = Markup(match[2])
        anchor = re.sub(r"\W+", "-", title.striptags().lower()).strip("-")
        return render_macro("page.heading", match[1], anchor, title)

    html = _HEADING.sub(render_heading, markdown2html_mistune(_CODE_OR_MATH.sub(extract_formula, markdown)))
    return Markup(re.sub(r"FORMULA(\d+)END", lambda match: formulas[int(match[1])], html))


def _highlight_python(code: str) -> Markup:
    return Markup(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)))


def _has_exhibit(outputs: list[Any]) -> bool:
    return any(CODE_LINK_PLACEHOLDER in output.get("data", {}).get("text/html", "") for output in outputs)


def _annotate_output(glossary: Glossary, html: str, cell_number: int) -> Markup:
    """Link an exhibit to its cell's code, and define the terms that an exhibit or a finding is the first to use."""
    html = html.replace(CODE_LINK_PLACEHOLDER, render_macro("inline.link", f"#code-{cell_number}", "Code"))
    if exhibit := _EXHIBIT.match(html):
        return Markup(exhibit[1]) + glossary.render_new_terms(html) + Markup(exhibit[2])
    if _FINDING.match(html):
        return Markup(html) + glossary.render_new_terms(html)
    return Markup(html)


class ReportExporter(Exporter):
    """An nbconvert exporter that renders through the project's Jinja environment, since nbconvert's does not escape."""

    output_mimetype = "text/html"

    def from_notebook_node(self, nb: Any, resources: Any = None, **kw: Any) -> tuple[Any, dict[str, Any]]:
        """Return the page and the resources. `resources["has_index"]` adds a link to `index.html`."""
        notebook, resources = super().from_notebook_node(nb, resources, **kw)
        body = render_template(
            "notebook.html.j2",
            cells=notebook.cells,
            code_css=Markup(HtmlFormatter(style="xcode").get_style_defs(".so-code")),
            render_markdown=render_markdown,
            highlight_python=_highlight_python,
            strip_ansi=strip_ansi,
            has_exhibit=_has_exhibit,
            annotate_output=partial(_annotate_output, Glossary()),
        )
        return render_page(body, resources.get("has_index", False)), resources


def redact_local_paths(notebook: Any, data_directory: Path) -> None:
    """Replace this machine's directories by placeholders in what the cells printed, such as a warning's source file."""
    directories = {
        "home": Path.home(),
        "tmp": Path(tempfile.gettempdir()),
        "python": Path(sys.base_prefix),
        "environment": Path(sys.prefix),
        "project": paths.ROOT,
        "store": paths.get_store_directory(),
        "data": data_directory,
    }
    labels = {
        str(path): label
        for label, directory in directories.items()
        for path in (directory.absolute(), directory.resolve())
        if path != path.parent
    }
    pattern = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, sorted(labels, key=len, reverse=True)))})(?![\w-])")
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            for container, key in ((output, "text"), (output, "evalue"), (output.get("data", {}), "text/plain")):
                if key in container:
                    container[key] = pattern.sub(lambda match: f"<{labels[match[1]]}>", container[key])


def export_notebook(notebook: Any, has_index: bool = True) -> Markup:
    """Export an executed notebook. Code is hidden by default, except in cells tagged `show-code`."""
    exporter = ReportExporter(default_preprocessors=[])
    return Markup(exporter.from_notebook_node(notebook, {"has_index": has_index})[0])

"""The HTML document around a report: its head, style sheets and table of contents."""

import re
from functools import cache

from markupsafe import Markup

from second_opinion.rendering.environment import render_template

TABLE_WIDTHS = (12, 16, 20, 24, 30, 36, 42, 48, 54, 999)  # in ems: below its own breakpoint, a table stacks its rows

_TITLE = re.compile(r"<h1[^>]*>(.*?)</h1>", re.DOTALL)
_SECTION = re.compile(r'<h2 id="([^"]+)">(.+?)</h2>', re.DOTALL)


@cache
def render_styles() -> Markup:
    """Render the `<style>` element for tables, figures, badges and findings, which JupyterLab outputs need too."""
    return render_template("styles.html.j2", table_widths=TABLE_WIDTHS)


def render_page(body: Markup, has_index: bool = False) -> Markup:
    """Wrap `body` in a self-contained document that runs no script.

    The `<h1>` gives the title, and each `<h2 id="...">` an entry of the contents. `has_index` adds a link to
    `index.html`.
    """
    title = _TITLE.search(body)
    return render_template(
        "document.html.j2",
        title=Markup(title[1]).striptags() if title else "Report",
        styles=render_styles(),
        has_index=has_index,
        has_code='<div class="so-source' in body,
        sections=[(Markup(anchor), Markup(heading).striptags()) for anchor, heading in _SECTION.findall(body)],
        exhibit_numbers={
            kind: sorted(map(int, re.findall(rf'<figure class="so-exhibit" id="{kind.lower()}-(\d+)"', body)))
            for kind in ("Table", "Figure")
        },
        body=body.replace(render_styles(), ""),
    )

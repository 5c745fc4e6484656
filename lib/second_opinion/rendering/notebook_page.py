"""A page that is displayed block by block while a notebook runs."""

from collections.abc import Mapping
from typing import Any

from IPython.display import HTML, Markdown, display
from markupsafe import Markup

from second_opinion.rendering.page import Page
from second_opinion.rendering.page_template import render_styles


class NotebookPage(Page):
    """A `Page` whose blocks become cell outputs. The HTML file is exported from those outputs."""

    def __init__(self, name: str, is_generated: bool = False, has_user_text: bool = False) -> None:
        super().__init__(name, is_generated, has_user_text)
        self._finding_handle: Any = None
        display(HTML(render_styles()))

    def add(self, block: Markup) -> None:
        """Display a rendered block."""
        display(HTML(self._disable_math(block)))

    def add_markdown(self, markdown: str) -> None:
        """Display Markdown. It is not escaped, so it must hold no text from a user's files."""
        display(Markdown(markdown))

    def reserve_finding(self) -> None:
        """Display a placeholder, which `add_finding` replaces."""
        self._finding_handle = display(HTML(self._render_finding("The finding appears here.")), display_id=True)

    def add_finding(self, finding: str | Mapping[str, str]) -> None:
        """Display the finding, in place of the placeholder if there is one."""
        if self._finding_handle:
            self._finding_handle.update(HTML(self._disable_math(self._render_finding(finding))))
        else:
            super().add_finding(finding)

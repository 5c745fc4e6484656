"""The one page builder. It imports pandas, Matplotlib and IPython only where its caller already needs them."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from second_opinion.rendering.environment import render_macro
from second_opinion.rendering.page_template import render_page, render_styles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from second_opinion.audit.checks import Result
    from second_opinion.rendering.table import ReportTable

CODE_LINK_PLACEHOLDER = "<!--code-->"  # the exhibit macro writes it, and the exporter replaces it

_PIXELS_PER_INCH = 100
_PHONE_PIXELS_PER_INCH = 125  # a chart drawn at phone width may be enlarged


class Page:
    """A report as a sequence of blocks. Every `str` argument is plain text, and is escaped.

    Parameters
    ----------
    name : str
        The prefix of the file names of its CSV downloads.
    is_generated : bool, default=False
        Whether the data is generated. Captions, figures and file names then say so.
    has_user_text : bool, default=False
        Whether it shows text from a user's files, which JupyterLab must not typeset as mathematics.
    """

    def __init__(self, name: str, is_generated: bool = False, has_user_text: bool = False) -> None:
        self.name, self.is_generated, self.has_user_text = name, is_generated, has_user_text
        self._blocks: list[Markup] = []

    @property
    def watermark(self) -> str:
        """The text drawn across each figure, so that it stays with any copy."""
        return "generated data" if self.is_generated else ""

    def add(self, block: Markup) -> None:
        """Append a rendered block."""
        self._blocks.append(block)

    def add_heading(self, title: str) -> None:
        """Start a section."""
        self.add(render_macro("page.heading", 2, title.lower().replace(" ", "-"), title))

    def add_paragraph(self, *sentences: str) -> None:
        """Append a paragraph, omitting empty sentences."""
        self.add(render_macro("page.paragraph", " ".join(filter(None, sentences))))

    def add_list(self, items: Iterable[str | tuple[str, str]]) -> None:
        """Append a bulleted list. An item is a text, or a bold label and a text."""
        self.add(render_macro("page.bullet_list", [("", item) if isinstance(item, str) else item for item in items]))

    def add_notice(self, text: str) -> None:
        """Append a highlighted warning."""
        self.add(render_macro("page.paragraph", text, "so-notice"))

    def add_finding(self, finding: str | Mapping[str, str]) -> None:
        """Append the page's main result: a text, or a mapping of questions to answers."""
        self.add(self._render_finding(finding))

    def add_review(self, paragraphs: Iterable[str]) -> None:
        """Append the paragraphs of `review.md`."""
        self.add(render_macro("page.review", paragraphs))

    def add_table(self, name: str, caption: str, table: "ReportTable", **options: Any) -> None:
        """Append a table, with a CSV download named after `name`. `options` are those of the `exhibit` macro."""
        self._add_exhibit(caption, self._render_table(name, table), options)

    def add_figure(self, caption: str, figure: "Figure", **options: Any) -> None:
        """Append a figure, whose label is its alt text. `options` are those of the `exhibit` macro."""
        from second_opinion.rendering.charts import style, svg_export

        images = []
        for drawing in svg_export.export_responsive_svgs(figure, self.watermark):
            scale = _PHONE_PIXELS_PER_INCH if drawing.width <= style.PHONE_WIDTH else _PIXELS_PER_INCH
            width, height = round(scale * drawing.width), round(scale * drawing.height)
            images.append({"svg": drawing.svg, "width": width, "height": height})
        self._add_exhibit(caption, render_macro("page.picture", str(figure.get_label() or caption), *images), options)

    def add_withheld_figure(self, caption: str, reason: str, **options: Any) -> None:
        """Append a figure's caption above the reason why it is not shown."""
        self._add_exhibit(caption, render_macro("page.paragraph", reason, "so-withheld"), options)

    def add_check_result(
        self,
        result: "Result",
        subject: str = "",
        show_remedy: bool = True,
        check_name: str = "",
        table: "ReportTable | None" = None,
        data_links: str = "",
    ) -> None:
        """Append a check's result on `subject`. `check_name` gives the block's anchor and the file name of `table`."""
        exhibit = render_macro("page.exhibit", result.caption, self._render_table(check_name, table)) if table else ""
        anchor = check_name and f"check-{check_name}"
        self.add(render_macro("page.check_result", result, subject, show_remedy, anchor, exhibit, data_links))

    def render_output(self) -> Markup:
        """Render the blocks with their styles, as one notebook output."""
        return render_styles() + self._disable_math(Markup().join(self._blocks))

    def render_document(self, title: str) -> Markup:
        """Render the blocks as a self-contained HTML file."""
        return render_page(render_macro("page.heading", 1, "title", title) + self.render_output())

    def _disable_math(self, html: Markup) -> Markup:
        return render_macro("page.without_math", html) if self.has_user_text else html

    def _render_finding(self, finding: str | Mapping[str, str]) -> Markup:
        if isinstance(finding, str):
            return render_macro("page.paragraph", finding, "so-finding")
        return render_macro("page.answers", finding)

    def _render_table(self, name: str, table: "ReportTable") -> Markup:
        prefix = "generated-" if self.is_generated else ""
        return render_macro("page.table_with_download", table, f"{prefix}{self.name}-{name}.csv")

    def _add_exhibit(self, caption: str, body: Markup, options: dict[str, Any]) -> None:
        if self.is_generated:
            caption += " (Demo, on generated data.)"
        self.add(render_macro("page.exhibit", caption, body, **options))

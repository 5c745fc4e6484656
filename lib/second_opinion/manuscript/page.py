"""The content of a manuscript check's page."""

from collections.abc import Callable

from markupsafe import Markup

from second_opinion.manuscript import review
from second_opinion.manuscript.audit import ScoreAudit
from second_opinion.rendering.environment import render_template
from second_opinion.rendering.markdown import format_markdown
from second_opinion.rendering.notebook_page import NotebookPage
from second_opinion.runtime.run_config import RunConfig
from second_opinion.stats.consistency.verdict import POSSIBLE, RowVerdict, describe_matrix

_EXAMPLE_NOTICE = "Example: these figures are invented. They come from no manuscript."
_FILES_WRITTEN = "These paragraphs are also in review.md, and the verdicts are in verdicts.csv, beside this page."
_NO_FILES_WRITTEN = "No file was written. To save the review and the verdicts, run: second-opinion manuscript"
_NO_RESULT = "There is no result: correct the error in the input above, and run the notebook again."
_MAX_PRINTED_ROWS = 10


class ManuscriptReport:
    """The report on `audit`. It displays its finding when it is constructed.

    `is_example` labels the page and the review as invented. `config` defaults to the one that the command gave
    this kernel.
    """

    def __init__(self, audit: ScoreAudit, is_example: bool = False, config: RunConfig | None = None) -> None:
        self.audit, self.config = audit, config or RunConfig.from_environment()
        self._notices = [_EXAMPLE_NOTICE] if is_example else []
        self._review_paragraphs = [*self._notices, *review.make_paragraphs(audit)]
        self.page = _make_page()
        for notice in self._notices:
            self.page.add_notice(notice)
        self.page.add_finding(review.describe_finding(audit))
        for note in audit.notes:
            self.page.add_paragraph(note)

    def show_verdicts(self) -> None:
        """Show each row's verdict and evidence, the most severe first."""
        self.page.add(Markup().join(map(_render_verdict, self.audit.ranked)))

    def show_intervals(self) -> None:
        """Show the confidence intervals that each test size implies."""
        self._show_list(
            [(row.name, review.describe_intervals(row)) for row in self.audit],
            "An interval needs the test's size, and an accuracy, a sensitivity or a specificity.",
        )

    def show_leads(self) -> None:
        """Show whether each lead over the next best result could be chance."""
        self._show_list(
            [("", review.describe_lead(lead)) for lead in self.audit.leads],
            "A comparison needs two results with the same stated test size, neither of them impossible.",
        )

    def show_predictive_values(self) -> None:
        """Show the predictive values at the stated prevalence."""
        self._show_list(
            [(row.name, review.describe_predictive_values(row)) for row in self.audit],
            "These need a sensitivity, a specificity and a prevalence, such as --prevalence 5%.",
        )

    def show_review(self) -> None:
        """Show the paragraphs of `review.md`."""
        self.page.add_review(self._review_paragraphs)

    def finish(self) -> None:
        """Send `verdicts.csv`, `review.md` and the finding to the command, or say that no file is written."""
        self.page.add_paragraph(_FILES_WRITTEN if self.config.is_batch_run else _NO_FILES_WRITTEN)
        event_log = self.config.event_log
        event_log.append("file", name="verdicts.csv", text=review.format_verdicts_csv(self.audit))
        event_log.append("file", name="review.md", text=format_markdown(self._review_paragraphs))
        rows = [row for row in self.audit.ranked if row.verdict != POSSIBLE or len(self.audit) == 1]
        lines = [*self._notices, *map(repr, rows[:_MAX_PRINTED_ROWS]), review.describe_finding(self.audit)]
        event_log.append("verdicts", text="\n".join("".join(filter(str.isprintable, line)) for line in lines))

    def _show_list(self, items: list[tuple[str, str]], fallback_text: str) -> None:
        """Show the (row name, text) pairs that have a text, or `fallback_text` if none has."""
        if items := [(name if len(self.audit) > 1 else "", text) for name, text in items if text]:
            self.page.add_list(items)
        else:
            self.page.add_paragraph(fallback_text)


class MissingReport:
    """The notebook's report until its input is valid, so that no cell shows a previous manuscript's result."""

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("_") or not hasattr(ManuscriptReport, name):
            raise AttributeError(name)
        return lambda: _make_page().add_notice(_NO_RESULT)


def _make_page() -> NotebookPage:
    return NotebookPage("manuscript", has_user_text=True)


def _render_verdict(row: RowVerdict) -> Markup:
    show_matrices = len(row.matrices) > 1 or (row.verdict != POSSIBLE and not row.row.matrix)
    title = "All the confusion matrices that fit" if row.fit.complete else "Some confusion matrices that fit"
    return render_template(
        "manuscript.html.j2",
        row=row,
        matrices=[describe_matrix(matrix) for matrix in row.matrices] if show_matrices else [],
        matrices_title="One set of folds that fits" if row.fit.per_fold else title,
    )

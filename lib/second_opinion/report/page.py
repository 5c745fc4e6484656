"""The report that a research notebook writes: exhibits linked to their records, and a summary for the index."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from markupsafe import Markup

from second_opinion import paths
from second_opinion.evaluation import Study
from second_opinion.evaluation.provenance import get_peak_memory
from second_opinion.rendering import code_links, record_links
from second_opinion.rendering.environment import render_macro
from second_opinion.rendering.notebook_page import NotebookPage
from second_opinion.rendering.record_links import ForeignRecord, Source
from second_opinion.rendering.table import ReportTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from second_opinion.audit.checks import Result

_DEMO_NOTICE = (
    "Demo: every measurement and picture here comes from generated data and tiny settings. "
    "It shows that the code runs. It says nothing about any paper, so no verdict is given."
)
_WITHHELD_REASON = (
    "This figure shows images from the dataset, which we may not republish. To see them, run the notebook in "
    "JupyterLab with the data on your machine, or: python run_all.py --data-dir DIR --output-dir runs/local"
)


class Report:
    """A study's report. It opens with a placeholder, which `finding` fills in.

    Parameters
    ----------
    study : Study
    introduction : str, optional
        Plain text to show above the finding.

    Attributes
    ----------
    page : NotebookPage
    summary : dict
        This report's entry in `summary.json`, from which the index is built.
    """

    def __init__(self, study: Study, introduction: str = "") -> None:
        self.study = study
        self.summary: dict[str, Any] = {"profile": study.profile, "seed": study.seed}
        self._unnumbered_table_count = 0
        self.page = NotebookPage(study.name, study.generated)
        if introduction:
            self.page.add_paragraph(introduction)
        if study.demo:
            self.page.add_notice(_DEMO_NOTICE)
        self.page.reserve_finding()

    @property
    def output_directory(self) -> Path:
        """The directory that this build writes its reports to."""
        profile = self.study.profile
        return Path(self.study.config.output_dir or (paths.REPORTS if profile == "standard" else paths.RUNS / profile))

    def read_summaries(self) -> dict[str, Any]:
        """Read the summaries of the reports built in `output_directory`, by notebook name."""
        path = self.output_directory / "summary.json"
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def export_records(self, topic: str, sources: Iterable[Source]) -> None:
        """List in the summary the records behind its entry `topic`, so that another report can link to them."""
        self.summary.setdefault("records", {})[topic] = list(record_links.find_steps(self.study, sources).items())

    def read_foreign_records(self, topic: str) -> list[ForeignRecord]:
        """Read the records that the other reports exported under `topic`, for the `of` of an exhibit."""
        return [
            ForeignRecord(name, number, step)
            for name, summary in self.read_summaries().items()
            for number, step in summary.get("records", {}).get(topic, ())
        ]

    def show_paragraph(self, *sentences: str) -> None:
        """Show a paragraph of Markdown sentences, omitting empty ones."""
        self.page.add_markdown(" ".join(filter(None, sentences)))

    def table(
        self,
        number: int | None,
        caption: str,
        table: ReportTable | pd.DataFrame,
        of: Iterable[Source | ForeignRecord] = (),
    ) -> None:
        """Show a table, with links to its CSV, its code and its records.

        Parameters
        ----------
        number : int or None
            The table's number in the paper, or None if the paper has no such table.
        caption : str
            Plain text.
        table : ReportTable or DataFrame
        of : iterable of Experiment, PooledExperiment, ForeignRecord or str, optional
            The results or step names whose records hold its numbers, besides those that the table declares.
            The functions of `report.tables` declare theirs.
        """
        if number is None:
            self._unnumbered_table_count += 1
        if self.study.config.published_only:
            return
        if not isinstance(table, ReportTable):
            table = ReportTable(table)
        name = f"table-{number}" if number else f"extra-{self._unnumbered_table_count}"
        sources = [*of, *table.sources, *record_links.list_frame_records([table.rows])]
        options = self._make_exhibit_options("Table", number, code_links.find_builder(table), sources)
        self.page.add_table(name, caption, table, **options)

    def figure(
        self,
        number: int | None,
        caption: str,
        figure: "Figure",
        pixels: bool = False,
        of: Iterable[Source | ForeignRecord] = (),
    ) -> None:
        """Show a figure, with links to its code and its records.

        Parameters
        ----------
        number : int or None
            The figure's number in the paper, or None if the paper has no such figure.
        caption : str
            Plain text.
        figure : Figure
            Its label is its alt text.
        pixels : bool, default=False
            Whether it shows images from a dataset. In `reports/`, a note then replaces it.
        of : iterable of Experiment, PooledExperiment, ForeignRecord or str, optional
            The results or step names whose records hold its numbers, besides those that the figure declares.
            The functions of `report.charts` declare theirs.
        """
        if self.study.config.published_only:
            return
        if pixels and self.study.config.for_publication:
            self._withhold_figure(number, caption, of)
            return
        sources = [*of, *getattr(figure, "sources", ())]
        options = self._make_exhibit_options("Figure", number, code_links.find_builder(figure), sources)
        self.page.add_figure(caption, figure, has_dataset_images=pixels, **options)

    def show_check_result(self, result: "Result", subject: str, of: Iterable[Source] = ()) -> None:
        """Show a check's result on `subject`, without the remedy, which a published paper cannot apply."""
        data_links = self._render_data_links(list(of))
        self.page.add_check_result(result, subject, show_remedy=False, data_links=data_links)

    def finding(self, *sentences: str) -> None:
        """Show the finding at the top of the page, and add it to the summary.

        Parameters
        ----------
        *sentences : str
            Plain text.
        """
        self.summary["finding"] = list(sentences)
        self.page.add_finding(" ".join(sentences))

    def show_answers(self, answer_by_question: Mapping[str, str]) -> None:
        """Show the finding at the top of the page, as a paragraph for each question."""
        self.page.add_finding(answer_by_question)

    def collect_results(self) -> dict[str, Any]:
        """Collect the rows of `results.csv` and `claims.csv`, and the summary."""
        results = [
            row
            for experiment in self.study.experiments.values()
            for row in experiment.make_result_rows(experiment.model == self.study.name)
        ]
        return {"results": results, "claims": [], "summary": self.summary}

    def finish(self) -> None:
        """Show the table of records, and send this report's results to the command."""
        if self.study.config.published_only:
            return
        self._show_records()
        self.study.config.event_log.append("report", **self.collect_results(), peak_memory=get_peak_memory())

    def _withhold_figure(self, number: int | None, caption: str, of: Iterable[Source | ForeignRecord] = ()) -> None:
        options = self._make_exhibit_options("Figure", number, sources=of)
        self.page.add_withheld_figure(caption, _WITHHELD_REASON, **options)

    def _make_exhibit_options(
        self,
        kind: str,
        number: int | None,
        builder: code_links.Builder | None = None,
        sources: Iterable[Source | ForeignRecord] = (),
    ) -> dict[str, str]:
        numbering = {"anchor": f"{kind.lower()}-{number}", "label": f"{kind} {number}"} if number else {}
        return numbering | {
            "builder_link": code_links.render_builder_link(builder, self.study.config) if builder else "",
            "data_links": self._render_data_links(list(sources)),
        }

    def _render_data_links(self, sources: Sequence[Source | ForeignRecord]) -> Markup:
        return record_links.render_links(self.study, sources)

    def _show_records(self) -> None:
        if not self.study.steps:
            self.page.add(render_macro("records.no_records", record_links.ANCHOR))
            return
        self.show_paragraph(record_links.describe_provenance(self.study))
        caption = "The record of each step. A relative path starts at the project's directory."
        table = record_links.make_steps_table(self.study)
        self.page.add_table("records", caption, table, anchor=record_links.ANCHOR, css_class="so-records")

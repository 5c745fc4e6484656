"""The index page, built from the files that the other reports wrote to the output directory."""

from collections.abc import Sequence

import pandas as pd
from markupsafe import Markup

from second_opinion.evaluation import Study
from second_opinion.papers.claims import synthesis
from second_opinion.papers.controls.reference_model import SELF_TRANS
from second_opinion.papers.registry import PAPERS
from second_opinion.rendering import glossary
from second_opinion.rendering.charts import svg_export
from second_opinion.rendering.environment import render_macro
from second_opinion.rendering.estimates import tabulate_estimates
from second_opinion.rendering.formatting import capitalize_first
from second_opinion.rendering.record_links import ForeignRecord, Source, format_report_href
from second_opinion.report import digest, generalization, paper_cards, tables
from second_opinion.report.page import Report
from second_opinion.stats.metrics import Estimate

_RESULT_FILES = {
    "results.csv": "each experiment's held-out scores under each seed, and each headline's means over seeds",
    "claims.csv": "each figure that a paper states, with our measurement, the verdict and its reason",
    "swarms.csv": "each swarm's lead over other optimizers on its paper's problem, with its interval",
}
_REPORT_TITLES = {"datasets": "What is in the datasets?", "optimizers": "Does the swarm help?"}


class Overview(Report):
    """The index of the reports built with `profile`. It reads `summary.json` and `claims.csv`, and trains nothing."""

    def __init__(self, profile: str) -> None:
        self.study = Study("index", profile)
        self.summary_by_report = {name: summary for name, summary in self.read_summaries().items() if name != "index"}
        self.summary_by_paper = {
            name: self.summary_by_report[name] for name in PAPERS if name in self.summary_by_report
        }
        self.paper_summaries = list(self.summary_by_paper.values())
        super().__init__(self.study, digest.describe_papers(self.paper_summaries) if self.paper_summaries else "")

    def show_headlines(self) -> None:
        """Fill in the finding, and show every paper's headline claims with their verdicts in one table."""
        summaries = self.paper_summaries
        if not summaries:
            self.finding("No paper's report has been built in this directory yet.")
            return
        if self.study.demo:
            self.finding("These methods were trained on generated data. The standard profile has the answer.")
        else:
            verdicts = digest.describe_headline_verdicts(self.summary_by_paper)
            self.finding(verdicts, digest.describe_common_findings(summaries)[0])
        href_by_paper = {name: self._get_href(name) for name in self.summary_by_paper}
        table = paper_cards.tabulate_headlines(self.summary_by_paper, href_by_paper)
        if not table.rows.empty:
            caption = paper_cards.describe_headline_table(summaries)
            self.table(None, caption, table, of=self.read_foreign_records("headline"))

    def show_cards(self) -> None:
        """Show a card for each paper."""
        cards = [
            paper_cards.render_card(PAPERS[name], summary, self._get_href(name))
            for name, summary in self.summary_by_paper.items()
        ]
        self.page.add(render_macro("index.paper_cards", cards))

    def show_common_findings(self) -> None:
        """Show what the papers have in common."""
        if self.study.demo or not self.paper_summaries:
            self.show_paragraph("That is worked out from the papers' reports on real data.")
            return
        conclusion, *evidence = digest.describe_common_findings(self.paper_summaries)
        self.page.add(render_macro("index.common_finding", conclusion, evidence))

    def show_generalization(self) -> None:
        """Show every paper's generalization chart, and send it to the command as `findings.svg` for the README."""
        ladders = [
            ladder | {"title": f"{PAPERS[name].method}\n{ladder['title']}"}
            for name, summary in self.summary_by_paper.items()
            for ladder in summary.get("ladders", ())
        ]
        if ladders and not self.study.config.published_only:
            chart = generalization.draw_generalization(ladders)
            caption = generalization.describe_generalization_chart(
                ladders, digest.get_disease_name(self.paper_summaries)
            )
            self.figure(None, caption, chart, of=self.read_foreign_records("ladders"))
            svg = svg_export.export_svg(chart, self.page.watermark)
            self.study.config.event_log.append("file", name="findings.svg", text=svg)

    def show_official_split(self) -> None:
        """Show the methods that were scored on COVID-CT's official split, side by side."""
        if introduction := digest.describe_official_split(self.paper_summaries):
            self.page.add_paragraph(introduction)
        scores_by_method = {
            PAPERS[name].method: summary["official"]
            for name, summary in self.summary_by_paper.items()
            if "official" in summary
        }
        scores_by_method |= self.summary_by_report.get("datasets", {}).get("official", {})
        rows = [
            {"Method": method} | {metric: Estimate(*fields) for metric, fields in scores.items()}
            for method, scores in scores_by_method.items()
        ]
        if rows:
            caption, table = "Scores on COVID-CT's official test set.", tabulate_estimates([*rows, SELF_TRANS])
            self.table(None, caption, table, of=self.read_foreign_records("official"))

    def show_other_reports(self) -> None:
        """Show the finding of each report that is not about one paper."""
        self.page.add_paragraph(digest.describe_optimizers(self.paper_summaries))
        for name, summary in self.summary_by_report.items():
            if name not in PAPERS:
                title, finding = _REPORT_TITLES.get(name, capitalize_first(name)), " ".join(summary.get("finding", ()))
                self.page.add(render_macro("index.report_card", title, self._get_href(name), finding))

    def show_verdicts(self) -> None:
        """Show what each verdict means, and how many of each paper's claims get it."""
        rows = pd.DataFrame(glossary.VERDICTS.items(), columns=["Verdict", "Meaning"], dtype=object)
        if self.summary_by_paper and not self.study.demo:
            claims = pd.read_csv(self.output_directory / "claims.csv")
            for name in self.summary_by_paper:
                rows[PAPERS[name].method] = synthesis.count_claim_verdicts(claims, name, list(glossary.VERDICTS))
        caption = (
            "The verdicts, and how many figures get each. "
            "One that is printed several times counts once, and one that we set beside two datasets twice."
        )
        self.table(None, caption, tables.tabulate_with_badges(rows, "Verdict"))

    def show_files(self) -> None:
        """Link to the result files. In JupyterLab, each link embeds its file."""
        files = {path: text for name, text in _RESULT_FILES.items() if (path := self.output_directory / name).exists()}
        self.page.add(render_macro("index.result_files", files, embed=not self.study.config.is_batch_run))

    def _get_href(self, name: str) -> str:
        return format_report_href(name, self.study.config)

    def _render_data_links(self, sources: Sequence[Source | ForeignRecord]) -> Markup:
        """Link to the records, or to the result files for an exhibit that counts their rows."""
        return super()._render_data_links(sources) or render_macro("inline.link", "#result-files", "Result files")

    def _show_records(self) -> None:
        """Show nothing: each report lists its own records."""

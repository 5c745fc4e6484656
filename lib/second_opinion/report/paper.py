"""The report on one paper: its claims beside our measurements."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from second_opinion.errors import UserError
from second_opinion.evaluation import Experiment, Study
from second_opinion.evaluation.seeds import PooledExperiment
from second_opinion.papers.claims.arithmetic import AMBIGUOUS, CONSISTENT, INCONSISTENT
from second_opinion.papers.claims.verdicts import JudgedClaims
from second_opinion.papers.controls.headlines import make_seed_mean_rows
from second_opinion.papers.registry import PAPERS
from second_opinion.rendering.record_links import list_claim_records
from second_opinion.report import tables
from second_opinion.report.method import MethodReport, is_enabled
from second_opinion.storage.outputs import COLUMNS


class PaperReport(MethodReport):
    """A report that shows a paper's departures, claims and verdicts. `PaperAudit` computes them.

    Parameters
    ----------
    study : Study
        Its name is a key of `PAPERS`.

    Attributes
    ----------
    paper : Paper
    """

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.paper = PAPERS[study.name]
        self._claim_rows: list[dict[str, Any]] = []
        self._pooled_results: dict[tuple[str, str], PooledExperiment] = {}  # by experiment and model

    def show_seeds(self, *results: PooledExperiment) -> None:
        """Show the accuracy of each result of `Study.repeat`, under each seed and pooled."""
        caption = (
            "Held-out accuracy in %. Each seed has its own draw of samples, split and search. "
            "A pooled interval covers both the test samples and the seeds. "
            "Below, claims are set beside the pooled score, and comparisons and checks use the first seed."
        )
        self._pooled_results |= {(result.first.name, result.first.model): result for result in results}
        self.table(None, caption, tables.tabulate_seeds(*results))

    def departures(self, *rows: tuple[str, str, str], **values: Any) -> None:
        """Show the departures from the paper and their reasons. A last row gives the search budget.

        Parameters
        ----------
        *rows : tuple of str
            What the paper says, what we do, and why. By default, the departures in the paper's module.
        **values
            The values of the format fields in the module's departures.
        """
        departures = [*(rows or self.paper.format_departures(self.study.profile, **values)), *self._describe_budget()]
        if self.paper.missing_parts:
            self.show_paragraph(
                f"**Our copy of the paper lacks {self.paper.missing_parts}.**",
                "So a detail that this report finds missing may be in the published paper.",
            )
        table = pd.DataFrame(departures, columns=["Our copy of the paper", "We", "Why"])
        self.table(None, "Every choice that our copy of the paper leaves open, or that we make differently.", table)

    def require_steps(self, result: Experiment, *step_names: str) -> None:
        """Raise `UserError` unless the pipeline of `result` has each step, which the paper's exhibits describe."""
        parameters = result.estimator.get_params()
        for name in step_names:
            if not is_enabled(parameters.get(name)):
                raise UserError(
                    f"The paper's exhibits describe the step {name!r}, which this pipeline lacks. The scores above "
                    "hold for the edited method. To run the rest, restore the step, and disable it with study.vary."
                )

    def _describe_budget(self) -> list[tuple[str, str, str]]:
        """Return the departure that describes the method's first search, if that has an optimizer."""
        results = self.study.experiments.values()
        searches = [result.tuning.search for result in results if result.tuning and result.model == self.study.name]
        if not searches or searches[0].optimizer is None:
            return []
        trial_count, population = searches[0].n_trials, searches[0].optimizer.population
        generation_count = max(0, math.ceil(trial_count / population) - 1)
        return [
            (
                "Credits its swarm with the choice of hyperparameters.",
                f"Give the search {trial_count} trials. With {population} agents, that is a random start and "
                f"{generation_count} more {'generation' if generation_count == 1 else 'generations'}.",
                "Each trial trains a model. Swarms are usually run for hundreds of generations, so a search this "
                "short says little about the swarm itself.",
            )
        ]

    def show_arithmetic(self, judged: JudgedClaims) -> None:
        """Show whether the paper's figures are consistent with each other."""
        counts = Counter(finding.status for finding in judged.findings)
        self.show_paragraph(
            f"We put {counts.total()} questions to the paper's own figures. The answers: {counts[CONSISTENT]}",
            f"consistent, {counts[AMBIGUOUS]} possible only under a reading that our copy does not give, and",
            f"{counts[INCONSISTENT]} inconsistent.",
            "That a mistake would produce a figure does not show that one was made.",
        )
        caption = "The arithmetic audit. It uses the paper's figures alone."
        self.table(None, caption, tables.tabulate_findings(judged.findings))

    def show_verdicts(self, judged: JudgedClaims) -> None:
        """Show the verdict counts by exhibit, except in the demo, and add the claims to `claims.csv`.

        Parameters
        ----------
        judged : JudgedClaims
            From `PaperAudit.judge_claims`.
        """
        self._claim_rows = judged.to_csv_rows()
        if not self.study.demo:
            caption = (
                "Verdicts on the paper's figures. One that it prints several times counts once. claims.csv lists them."
            )
            self.table(
                None,
                caption,
                tables.tabulate_verdict_counts(judged.count_verdicts()),
                of=list_claim_records(judged.rows),
            )

    def record_headlines(self, headlines: list[dict[str, Any]]) -> None:
        """Add the claims that represent the paper on the index to the summary.

        Parameters
        ----------
        headlines : list of dict
            From `PaperAudit.make_headlines`.
        """
        self.summary["headline"] = [{key: row[key] for key in row if key != "sources"} for row in headlines]
        self.export_records("headline", (source for row in headlines for source in row.get("sources", ())))

    def answers(
        self, reached: Sequence[str], novelty: Sequence[str], diagnosis: Sequence[str], card: Sequence[str] = ()
    ) -> None:
        """Show the finding at the top of the page, as the answers to three questions.

        Parameters
        ----------
        reached, novelty, diagnosis : sequence of str
            Sentences on whether the paper's number is reached, whether its novelty adds anything, and whether
            its score is diagnosis.
        card : sequence of str, optional
            One or two short sentences on the novelty, for the index. By default, the first two of `novelty`.
        """
        self.summary["novelty"] = " ".join(filter(None, card or novelty[:2]))
        questions = ("Is the number reached?", "Does its novelty add anything?", "Is it diagnosis?")
        paragraphs = (" ".join(filter(None, sentences)) for sentences in (reached, novelty, diagnosis))
        answers = dict(zip(questions, paragraphs, strict=True))
        self.summary |= {"answers": answers, "finding": list(answers.values())}
        self.show_answers(answers)

    def collect_results(self) -> dict[str, Any]:
        """Add the rows of `claims.csv` and `swarms.csv` to the results that the command writes."""
        outputs = super().collect_results() | {"claims": self._claim_rows}
        outputs["results"] += [row for result in self._pooled_results.values() for row in make_seed_mean_rows(result)]
        if swarms := self.summary.get("swarms"):
            rows = pd.DataFrame(swarms["differences"]).assign(problem=swarms["problem"])
            outputs["swarms"] = rows.filter(COLUMNS["swarms"]).to_dict("records")
        return outputs

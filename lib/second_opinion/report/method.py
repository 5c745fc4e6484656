"""The exhibits that teach a method: its stages, its optimizer, its input images and its errors."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from second_opinion.datasets import Cohort
from second_opinion.errors import UserError
from second_opinion.evaluation import Experiment
from second_opinion.evaluation.benchmarks import traces
from second_opinion.optimizers import Optimizer
from second_opinion.rendering.estimates import tabulate_estimates
from second_opinion.report import landscape, mistakes, pictures
from second_opinion.report.page import Report
from second_opinion.report.stages import Stage, draw_stages


def is_enabled(step: Any) -> bool:
    """Return whether a pipeline step is an estimator, and not None, "drop" or "passthrough"."""
    return step is not None and not isinstance(step, str)


class MethodReport(Report):
    """A report with the exhibits that teach a method. None of them depends on a paper's claims."""

    def swarm_on(self, height: traces.Objective2D, optimizer: Optimizer, trials: int = 200) -> None:
        """Show an optimizer's search of a two-dimensional function, and compare it with random search.

        Parameters
        ----------
        height : callable
            The objective to minimise. It takes arrays of x, from -6 to 6, and of y, from -3 to 3.
        optimizer : Optimizer
        trials : int, default=200
            The number of evaluations.
        """
        if self.study.config.published_only:
            return
        trace = traces.trace_search(optimizer, height, trials, self.study.seed)
        caption = "One run on a test function. The grey lines join points of equal height, as on a map."
        self.figure(None, caption, landscape.draw_search_trace(trace, 2 * optimizer.population))
        self.show_paragraph(landscape.describe_against_random_search(optimizer, height, trials))

    def follow(self, caption: str, stages: Iterable[Stage]) -> None:
        """Show a generated sample after each stage of the method.

        Parameters
        ----------
        caption : str
        stages : iterable of tuple
            Each stage's title and output. A generator is not consumed under --check or --verify.
        """
        if self.study.config.published_only:
            return
        outputs = list(stages)
        if any(np.ndim(output) > 1 and output.dtype != np.uint8 for _, output in outputs):
            caption += " Brackets give each stage's shape. In coloured panels blue is positive and red negative."
        self.figure(None, caption, draw_stages(outputs))

    def compare(self, changed: Experiment, original: Experiment) -> None:
        """Show the effect of a change on held-out accuracy, with a paired interval.

        Parameters
        ----------
        changed, original : Experiment
            They must have held out the same samples, as for `Experiment.compare`.
        """
        if self.study.config.published_only:
            return
        paired = changed.compare(original)
        scores = {"Original": paired.other_score, "Changed": paired.score, "Change": paired.difference}
        caption = "Accuracy in %, and the paired change in points, on the splits that both were scored on."
        self.table(
            None, caption, tabulate_estimates([{"Score": "Accuracy", **scores}], ["Change"]), of=[changed, original]
        )
        self.show_paragraph(
            f"Of {paired.score.n:,} held-out predictions, the change corrects {paired.gained:,}",
            f"and turns {paired.lost:,} into errors.",
            paired.describe_effect("It"),
        )

    def errors(self, result: Experiment, count: int = 4) -> None:
        """Show the held-out images that a model misclassified with the highest confidence.

        A note replaces them if the data is absent, or if the report is written to `reports/`.

        Parameters
        ----------
        result : Experiment
            An experiment on images. For a table, `Experiment.inputs` returns the rows, which no report shows.
        count : int, default=4
            The maximum number of images.
        """
        if self.study.config.published_only:
            return
        if result.cohort.size is None:
            raise UserError("A report shows no patient's row. To see them, use result.inputs(result.errors()).")
        errors = result.errors()
        caption = f"The most confident of {len(errors):,} errors in {result.accuracy.n:,} held-out predictions."
        if errors.empty:
            self.show_paragraph("Every held-out prediction is correct.")
        elif self._can_show_images([result.cohort.dataset]):
            worst = errors.drop_duplicates("sample").head(count)
            chart = mistakes.draw_misclassified(worst, result.inputs(worst))
            self.figure(None, caption, chart, pixels=not self.study.demo, of=[result])
        else:
            self._withhold_figure(None, caption, of=[result])

    def show_images(self, number: int, caption: str, cohorts: Sequence[Cohort], **options: Any) -> None:
        """Show images from `cohorts` as the paper's figure `number`, or a note. `options` go to `draw_samples`."""
        if self._can_show_images([cohort.dataset for cohort in cohorts]):
            chart = pictures.draw_samples(self.study, cohorts, **options)
            self.figure(number, caption, chart, pixels=not self.study.demo)
        else:
            self._withhold_figure(number, caption)

    def _can_show_images(self, datasets: Sequence[str]) -> bool:
        if self.study.config.for_publication or self.study.config.published_only:
            return False
        return all(self.study.has_data(name) for name in datasets)

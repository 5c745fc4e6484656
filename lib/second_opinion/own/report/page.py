"""The content of a study audit's page."""

import math
from typing import Any

from markupsafe import Markup

from second_opinion.audit import controls
from second_opinion.audit.checks import CLEAR, FOUND, NOT_CHECKED, SUSPECTED
from second_opinion.audit.checks.case import BALANCED_ACCURACY
from second_opinion.evaluation import Experiment
from second_opinion.own import aggregates
from second_opinion.own.audit import Audit
from second_opinion.own.case import USER, USER_REFITTED
from second_opinion.own.report import findings_text, reading_summary
from second_opinion.own.report.findings_text import filter_by_status, format_model_name
from second_opinion.readers.cells import format_count
from second_opinion.rendering.environment import render_macro
from second_opinion.rendering.estimates import tabulate_estimates
from second_opinion.rendering.formatting import capitalize_first, format_percentage
from second_opinion.rendering.page import Page
from second_opinion.rendering.table import ReportTable
from second_opinion.report import tables

_TITLE = "Is your accuracy real?"
_DEMO_METHOD_NOTICE = (
    "Demo: this is your data, but the method ran with tiny settings and no pretrained weights. The checks are whole."
)
_CLASS_METRICS = {"Sensitivity": "sensitivity", "Specificity": "specificity", "Precision": "precision", "AUC": "auc"}


class OwnPage:
    """The sections on a finished audit: the finding, the faults, the data, the scores, the checks and the review.

    Predictive values are given at `prevalence`. `show_images` adds a few images of each class.
    """

    def __init__(self, audit: Audit, prevalence: float, show_images: bool) -> None:
        self.audit, self.data, self.prevalence, self.show_images = audit, audit.data, prevalence, show_images

    def render_document(self) -> Markup:
        """Render the HTML file, which is written beside `review.md`."""
        return self._build_page(has_files=True).render_document(_TITLE)

    def render_output(self, has_files: bool) -> Markup:
        """Render a notebook output. `has_files` says whether `review.md` and the other files are written too."""
        return self._build_page(has_files).render_output()

    def _build_page(self, has_files: bool) -> Page:
        page = Page("own_data", self.audit.study.generated, has_user_text=True)
        self._add_finding(page)
        self._add_faults(page)
        self._add_data(page)
        if self.audit.headline is not None:
            self._add_scores(page, self.audit.headline)
        self._add_checks(page)
        self._add_review(page, has_files)
        return page

    def _add_finding(self, page: Page) -> None:
        if self.audit.study.generated:
            page.add_notice(findings_text.GENERATED)
        elif self.audit.study.demo and self.audit.has_method:
            page.add_notice(_DEMO_METHOD_NOTICE)
        page.add_finding(findings_text.describe_finding(self.audit))

    def _add_faults(self, page: Page) -> None:
        page.add_heading("What to fix")
        if faults := filter_by_status(self.audit, FOUND, SUSPECTED):
            page.add(render_macro("own_data.result_list", "ol", faults, "message"))
        elif clear := filter_by_status(self.audit, CLEAR):
            page.add_paragraph(f"No fault was seen by the {format_count(len(clear), 'check')} that this data allows.")
        else:
            page.add_paragraph("This data allows none of the checks.")
        if skipped := filter_by_status(self.audit, NOT_CHECKED):
            page.add_paragraph("These could not be checked, so such a fault may still be there:")
            page.add(render_macro("own_data.result_list", "ul", skipped, "remedy"))
        page.add_paragraph(findings_text.SCOPE)

    def _add_data(self, page: Page) -> None:
        data, study, notes = self.data, self.audit.study, list(self.data.notes)
        if excluded_count := aggregates.count_excluded_external_samples(data):
            samples = format_count(excluded_count, "sample")
            notes.append(f"Left out of the external test: {samples}, for having a duplicate in the data.")
        page.add_heading("Your data")
        class_counts = ReportTable(aggregates.count_samples_by_class(data))
        page.add_table("classes", f"The classes of {data.path.name}.", class_counts)
        page.add_list(reading_summary.describe_roles(data))
        if sentences := reading_summary.describe_format(data):
            page.add_paragraph(*sentences)
        if notes:
            page.add_list(notes)
        if data.schema.columns:
            table = reading_summary.make_column_table(data.schema, study.cohort.columns or ())
            page.add_table("columns", "How each column was read. The parameter kinds overrules it.", ReportTable(table))
        if self.show_images and data.thumbnails is not None:
            from second_opinion.report import pictures  # Matplotlib is slow to import

            legend = "; ".join(f"{code} is {name}" for code, name in data.classes.spellings.items())
            caption = f"Images of each class, as the checks see them: {legend}."
            page.add_figure(caption, pictures.draw_samples(study, [study.cohort], 4), has_dataset_images=True)

    def _add_scores(self, page: Page, headline: Experiment) -> None:
        classes = self.data.classes
        page.add_heading("Scores")
        page.add_paragraph(
            "Balanced accuracy is the mean of the classes' sensitivities, so naming the commonest class earns nothing.",
            "Sensitivity, specificity and AUC are for the positive class against the rest."
            if classes.positive
            else "The AUC is the mean over classes, each against the rest.",
            "Our own models are untuned, and weight the classes equally." if self.audit.baselines else "",
        )
        self._add_model_scores(page, headline)
        if classes.positive is None or len(classes.spellings) > 2:
            self._add_class_scores(page, headline)
        if self.audit.shortcuts:
            self._add_shortcut_scores(page)
        counts = headline.confusion().rename(
            index=classes.spellings, columns=lambda code: f"Predicted {classes.spellings[code]}"
        )
        table = ReportTable(counts.rename_axis("True class").reset_index())
        page.add_table("confusion", "The headline's predictions.", table)
        if classes.positive:
            self._add_predictive_values(page)
            self._add_curves(page)
        if self.audit.has_method:
            self._add_search(page, headline)

    def _has_auc(self, experiment: Experiment) -> bool:
        return self.audit.has_scores or experiment.model not in (USER, USER_REFITTED)

    def _make_score_row(self, experiment: Experiment, qualifier: str) -> dict[str, Any]:
        metrics = {"Balanced accuracy": BALANCED_ACCURACY, "Accuracy": "accuracy"}
        if self.data.classes.positive:
            metrics |= {"Sensitivity": "sensitivity", "Specificity": "specificity"}
        if self._has_auc(experiment):
            metrics["AUC"] = "auc" if self.data.classes.positive else "macro_auc"
        title = capitalize_first(format_model_name(experiment.model)) + qualifier
        return {"Model": title} | {heading: experiment.score(metric) for heading, metric in metrics.items()}

    def _add_model_scores(self, page: Page, headline: Experiment) -> None:
        audit = self.audit
        qualified_experiments = [
            (headline, ""),
            (audit.refitted_experiment, ""),
            *((baseline, "") for baseline in audit.baselines.values() if baseline is not headline),
            (audit.without_suspected, f", without the {findings_text.describe_suspected_inputs(audit)}"),
            (audit.grouped_baseline, ", on folds that keep patients and copies together"),
            (audit.external_test, ", on the external set"),
        ]
        rows = [self._make_score_row(experiment, text) for experiment, text in qualified_experiments if experiment]
        predictions = format_count(headline.accuracy.n, "prediction")
        caption = f"Scores on {findings_text.describe_test_set(audit, headline)}: {predictions}."
        page.add_table("scores", caption, tabulate_estimates(rows))

    def _add_class_scores(self, page: Page, headline: Experiment) -> None:
        metrics = {title: name for title, name in _CLASS_METRICS.items() if name != "auc" or self._has_auc(headline)}
        rows = []
        for code, spelling in self.data.classes.spellings.items():
            suffix = "" if code == self.data.classes.positive else f"[{code}]"
            rows.append({"Class": spelling} | {title: headline.score(name + suffix) for title, name in metrics.items()})
        caption = "The headline's scores for each class against the rest."
        page.add_table("class-scores", caption, tabulate_estimates(rows))

    def _add_shortcut_scores(self, page: Page) -> None:
        baselines = self.audit.shortcuts
        rows = [
            {
                "Shortcut baseline": format_model_name(baseline.model),
                "Sees": controls.SHORTCUT_INPUTS[baseline.model],
                "Balanced accuracy": baseline.score(BALANCED_ACCURACY),
            }
            for baseline in baselines
        ]
        caption = "These see little or none of the disease. A real model may have scored in the same way."
        if any(baseline.model == "thumbnail" for baseline in baselines):
            caption += " A thumbnail can show real disease, so its score is never a finding."
        page.add_table("shortcuts", caption, tabulate_estimates(rows))

    def _add_predictive_values(self, page: Page) -> None:
        ppv, npv = self.audit.estimate_predictive_values(self.prevalence)
        clause = "no prediction was positive" if math.isnan(ppv.value) else f"{ppv} of positive predictions are correct"
        if not math.isnan(npv.value):
            clause += f", and {npv} of negative ones"
        prevalence = format_percentage(self.prevalence, None)
        page.add_paragraph(f"If {prevalence} of the people tested are positive, {clause}.")

    def _add_curves(self, page: Page) -> None:
        if curves := self.audit.curves:
            from second_opinion.rendering.charts.curves import draw_roc_and_calibration  # Matplotlib is slow to import

            caption = "The ROC curve trades false positives for sensitivity, and guessing follows the dotted line."
            if curves[1] is not None:
                caption += " So does a calibrated model in the second chart, whose bands hold ten samples or more."
            page.add_figure(caption, draw_roc_and_calibration(*curves))

    def _add_search(self, page: Page, headline: Experiment) -> None:
        used_count, available_count = aggregates.count_training_samples(self.data, headline)
        if used_count < available_count:
            page.add_paragraph(
                f"The method learned from {used_count:,} of {available_count:,} samples.",
                "The parameter samples raises that.",
            )
        table = ReportTable(tables.tabulate_search(headline).rename(columns={headline.name: "Chosen"}))
        page.add_table("search", "What the swarm searched and chose, by balanced accuracy on training folds.", table)

    def _add_checks(self, page: Page) -> None:
        page.add_heading("Every check")
        for name, result in self.audit.results.items():
            table = tabulate_estimates(result.table, result.signed) if result.table else None
            page.add_check_result(result, check_name=name, table=table)
            if name == "EdgeReliance" and result.flagged:
                from second_opinion.rendering.charts.occlusion import draw_occlusion_maps

                page.add_figure(
                    "How far covering each cell moves the answer, as % of the total, averaged over held-out images.",
                    draw_occlusion_maps({"All classes": aggregates.average_occlusion_maps(result.flagged)}),
                )

    def _add_review(self, page: Page, has_files: bool) -> None:
        page.add_heading("For your review")
        page.add_paragraph(
            "These paragraphs are in review.md. folds.csv has a split that keeps patients and copies together."
            if has_files
            else "No file has been written yet. The result's method save writes these paragraphs to review.md."
        )
        page.add_review(findings_text.make_review_paragraphs(self.audit))

"""The checks' section of a paper's report. Each method shows a result from `PaperAudit`."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import Any

from second_opinion.audit import duplicates
from second_opinion.audit.controls import SHORTCUT_INPUTS
from second_opinion.audit.external_validation import PREVALENCE
from second_opinion.datasets import COVID, get_dataset_spec
from second_opinion.datasets.sources import get_title
from second_opinion.evaluation.benchmarks import tuning
from second_opinion.papers.claims.loading import format_metric_name
from second_opinion.papers.controls import reference_model
from second_opinion.papers.controls.claim_protocols import ClaimProtocols
from second_opinion.papers.controls.results import (
    CheckOutcome,
    ExternalValidation,
    FilledChecklist,
    Generalization,
    ModelComparison,
    Occlusion,
    OfficialSplit,
    OptimizerComparison,
    ShortcutControls,
)
from second_opinion.rendering.cells import ScoreCell
from second_opinion.rendering.charts.occlusion import draw_occlusion_maps
from second_opinion.rendering.estimates import tabulate_estimates
from second_opinion.rendering.formatting import SHORTCUTS, capitalize_first, format_claim, format_percentage
from second_opinion.report import charts, claim_protocols, swarms, tables
from second_opinion.report.generalization import describe_generalization_chart, draw_generalization
from second_opinion.report.paper import PaperReport


class Checks:
    """Shows the results of a paper's control experiments.

    Parameters
    ----------
    report : PaperReport
        The report that the exhibits are added to.
    """

    def __init__(self, report: PaperReport) -> None:
        self.report = report

    def show_results(self, outcomes: Iterable[CheckOutcome]) -> None:
        """Show each check's status, evidence and table."""
        for experiment, result, sources in outcomes:
            self.report.show_check_result(result, get_title(experiment.dataset), of=sources)
            if result.table:
                table = tabulate_estimates(result.table, result.signed)
                self.report.table(None, result.caption, table, of=sources)

    def show_official_split(self, official: OfficialSplit) -> None:
        """Show the method on an official test set, beside the reference model and any published best result."""
        dataset, experiments = official.method.cohort.dataset, [official.method, official.reference]
        method_scores, reference_scores = map(tables.get_official_scores, experiments)
        rows: list[dict[str, Any]] = [
            {"Method": self.report.paper.method} | method_scores,
            {"Method": "DINOv2 with a linear model, untuned"} | reference_scores,
        ]
        if dataset == reference_model.BENCHMARK_DATASET:
            self.report.summary["official"] = {title: astuple(score) for title, score in method_scores.items()}
            self.report.export_records("official", [official.method])
            rows.append(reference_model.SELF_TRANS)
        caption = f"Scores on {get_title(dataset)}'s official test set."
        self.report.table(None, caption, tabulate_estimates(rows), of=experiments)

    def show_shortcuts(self, results: Iterable[ShortcutControls]) -> None:
        """Show the shortcut baselines beside the method, and the checks that use them.

        Parameters
        ----------
        results : iterable of ShortcutControls
            From `PaperAudit.run_shortcut_controls`.
        """
        for controls in results:
            headline, sources = controls.experiments[0], list(controls.experiments)
            method_row: dict[str, Any] = {"Model": self.report.paper.method, "Sees": "everything"}
            baseline_rows: dict[str, dict[str, Any]] = {}
            for experiment in controls.experiments:
                column = tables.PROTOCOL_TITLES[experiment.protocol]
                method_row[column] = experiment.accuracy
                for model, baseline in controls.baselines[experiment.protocol].items():
                    row = baseline_rows.setdefault(model, {"Model": SHORTCUTS[model], "Sees": SHORTCUT_INPUTS[model]})
                    row[column] = baseline.accuracy
                    sources.append(baseline)
            chance = format_percentage(1 / len(headline.classes), 0)
            caption = f"Accuracy on {get_title(headline.dataset)}. Guessing gives {chance}."
            self.report.table(None, caption, tabulate_estimates([method_row, *baseline_rows.values()]), of=sources)
            self.report.show_paragraph(
                f"The method's lead over the model that sees only {SHORTCUT_INPUTS[controls.best_baseline.model]} is",
                f"{controls.lead.points} points.",
                "If such a model scores well, a shortcut is there to take. That does not show that the method took it.",
            )
            self.show_results(controls.outcomes)

    def show_external_validation(self, validation: ExternalValidation) -> None:
        """Show each model's scores and calibration, on its internal test set and on the external dataset."""
        rows, notes, searches = [], [], []
        for test in validation.tests:
            training_title, external_title = get_title(test.training.dataset), get_title(test.external.dataset)
            for split, test_title in {"home": "the test set of its first split", "test": external_title}.items():
                rows.append(
                    {"Trained, then scored, on": f"{training_title}, then {test_title}"}
                    | test.scores[split]
                    | {"Calibration error": ScoreCell(test.calibration_errors[split])}
                )
            if test.duplicate_count:
                searches += duplicates.list_step_names(test.training.cohort.dataset, test.external.cohort.dataset)
                notes.append(
                    f"Of {external_title}, the {test.duplicate_count:,} images with a duplicate in {training_title} "
                    "are left out, with any others of their patients."
                )
        experiments = [test.external for test in validation.tests]
        disease = get_dataset_spec(validation.tests[0].training.dataset).disease
        prevalence = format_percentage(PREVALENCE, 0)
        caption = (
            f"{capitalize_first(disease)} against everything else. PPV and NPV are how often a positive and a "
            f"negative prediction are correct if {prevalence} of people have it; guessing gives a PPV of {prevalence}."
        )
        self.report.table(None, " ".join([caption, *notes]), tabulate_estimates(rows), of=[*experiments, *searches])
        caption = (
            "Calibration, in five bands. Bands of under ten images are left out. An SVM's or ELM's margins become "
            "probabilities by a curve fitted on its own test set, and cross-validated there."
        )
        self.report.figure(None, caption, charts.draw_calibration(experiments))
        self.show_results(validation.outcomes)

    def show_occlusion(self, occlusion: Occlusion) -> None:
        """Show the check of the image edges, and the occlusion maps."""
        self.show_results(occlusion.outcomes)
        dataset = occlusion.outcomes[0].experiment.dataset
        caveat = ", so it can include some lung" if get_dataset_spec(dataset).disease == COVID else ""
        caption = (
            f"How far covering each cell moves the answer, as % of the total, averaged over {occlusion.per_class} "
            f"held-out images per class. The outer ring is a sixth of the image wide{caveat}."
        )
        chart = draw_occlusion_maps({"\n".join(key): cells for key, cells in occlusion.maps.items()})
        self.report.figure(
            None, caption, chart, of=[source for outcome in occlusion.outcomes for source in outcome.sources]
        )

    def show_ablations(self, comparisons: Sequence[ModelComparison], split: str = "") -> None:
        """Show the method's accuracy beside that of each variant that lacks one component. `split` names the test."""
        table = tables.tabulate_comparators(comparisons, "Variant")
        self.report.table(None, f"Accuracy{split and f' on the {split} split'}, and the paired difference.", table)

    def show_reference_model(self, comparisons: Sequence[ModelComparison]) -> None:
        """Show the method beside the reference model, under each protocol."""
        rows, sources = [], []
        for comparison in comparisons:
            method, paired = comparison.method, comparison.paired
            test_title = f"scored on {get_title(method.dataset)} (balanced accuracy)"
            if method.protocol in tables.PROTOCOL_TITLES:
                test_title = tables.PROTOCOL_TITLES[method.protocol].lower()
            scores = {self.report.paper.method: paired.score, "DINOv2": paired.other_score}
            rows.append({"Test": f"{comparison.title}, {test_title}", **scores, "The method's lead": paired.difference})
            sources += [method, comparison.other]
        caption = (
            "Accuracy on the splits that both were scored on, which are at most the first three. The lead is paired."
        )
        self.report.table(None, caption, tabulate_estimates(rows, ["The method's lead"]), of=sources)

    def show_optimizers(self, comparison: OptimizerComparison) -> None:
        """Show the lead of the paper's optimizer over others, and add it to the summary."""
        experiment, differences = comparison.experiment, comparison.differences
        self.report.summary["swarms"] = {"problem": experiment.dataset, "differences": differences.to_dict("records")}
        scoring = f"validation {format_metric_name(comparison.scoring)}"
        self.report.show_paragraph(swarms.describe_design(comparison.details, experiment.dataset, scoring))
        caption = f"Leads in points of {scoring}, with 95% intervals that are not corrected for their number."
        sources = [tuning.format_step_name(experiment)]
        self.report.export_records("swarms", sources)
        self.report.table(None, caption, swarms.make_comparison_table(differences), of=sources)
        caption = "The same leads, in % of the attainable gain over random search, with Fieller's 95% intervals."
        self.report.table(None, caption, swarms.make_share_table(differences), of=sources)
        power = swarms.describe_power(differences, comparison.seed_deviation)
        self.report.show_paragraph(swarms.describe_outcome(differences), power)

    def show_generalization(self, generalization: Generalization) -> None:
        """Show the generalisation chart, and add its data to the summary.

        Parameters
        ----------
        generalization : Generalization
            From `PaperAudit.summarize_generalization`.
        """
        self.report.summary["ladders"] = generalization.panels
        self.report.export_records("ladders", generalization.experiments)
        disease = get_dataset_spec(generalization.experiments[0].dataset).disease
        caption = describe_generalization_chart(generalization.panels, disease)
        self.report.figure(None, caption, draw_generalization(generalization.panels), of=generalization.experiments)

    def show_claim_protocols(self, *claims: ClaimProtocols) -> None:
        """Show a chart and a table of each claim's protocols, and which of them reach it."""
        for protocols in claims:
            sources = [score.source for score in protocols.scores]
            subject = f"{protocols.title}, against a claim of {format_claim(protocols.claimed)}%"
            chart = claim_protocols.draw_protocols(protocols)
            self.report.figure(None, f"Accuracy under each protocol on {subject}.", chart, of=sources)
            caption = (
                f"Accuracy on {subject}. A protocol reaches the claim if its interval does. Held-out scores on its own "
                "split are means over seeds, and the others are from the first seed."
            )
            table = claim_protocols.tabulate_protocols(protocols, has_verdicts=not self.report.study.demo)
            self.report.table(None, caption, table, of=sources)
            self.report.show_paragraph(self.describe_claim_protocols(protocols), *protocols.omissions)

    def describe_claim_protocols(self, *claims: ClaimProtocols) -> str:
        """State which protocols reach each claim. Empty for the demo, which gives no verdict."""
        return "" if self.report.study.demo else " ".join(map(claim_protocols.describe_protocols, claims))

    def show_checklist(self, checklist: FilledChecklist) -> None:
        """Show Kapoor and Narayanan's leakage checklist."""
        unavailable = "its code" if checklist.same_data else "its code or certainty about its data"
        self.report.show_paragraph(
            "Kapoor and Narayanan (doi:10.1016/j.patter.2023.100804) list eight ways in which a study can leak.",
            "*In our rebuild* is what we measured under the paper's protocol.",
            f"*In the paper* is what we can infer from that and from its text, without {unavailable}.",
        )
        table = tables.tabulate_with_badges(checklist.rows, "In our rebuild", "In the paper")
        self.report.table(None, "The leakage checklist.", table, of=checklist.sources)

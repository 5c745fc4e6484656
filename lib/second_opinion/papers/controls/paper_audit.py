"""The entry point for the control experiments and the verdicts of one paper."""

from dataclasses import astuple
from typing import Any

import pandas as pd

from second_opinion.audit import checks, external_validation
from second_opinion.audit.checks.case import BALANCED_ACCURACY
from second_opinion.datasets import Cohort
from second_opinion.datasets.sources import get_title
from second_opinion.errors import UserError
from second_opinion.evaluation import Experiment, Study
from second_opinion.evaluation.benchmarks import leads, tuning
from second_opinion.evaluation.seeds import PooledExperiment
from second_opinion.papers.claims import verdicts
from second_opinion.papers.claims.consistency import audit_claims
from second_opinion.papers.claims.loading import load_claims
from second_opinion.papers.claims.validation_steps import OUTSIDE, REBUILT, UNSEEN
from second_opinion.papers.claims.verdicts import JudgedClaims
from second_opinion.papers.controls import claim_protocols, headlines, reference_model
from second_opinion.papers.controls.check_sources import list_check_sources
from second_opinion.papers.controls.claim_protocols import ClaimProtocols
from second_opinion.papers.controls.leakage_checklist import LeakageChecklist
from second_opinion.papers.controls.paper_case import PaperCase
from second_opinion.papers.controls.results import (
    CheckOutcome,
    ExternalTest,
    ExternalValidation,
    FilledChecklist,
    Generalization,
    ModelComparison,
    Occlusion,
    OfficialSplit,
    OptimizerComparison,
    ShortcutControls,
)
from second_opinion.papers.registry import PAPERS


class PaperAudit:
    """Runs a paper's control experiments and judges its claims. A report shows the results that it returns.

    It holds one case for each dataset, so running a control again replaces that control's evidence.

    Parameters
    ----------
    study : Study
        Its name is a key of `PAPERS`.

    Attributes
    ----------
    leakage : LeakageChecklist
        The evidence from the checks so far. A notebook may add its own.
    """

    def __init__(self, study: Study) -> None:
        self.study, self.leakage = study, LeakageChecklist()
        self._cases: dict[str, PaperCase] = {}
        self._judged = JudgedClaims(pd.DataFrame(), [])
        self._results: dict[tuple[str, str], PooledExperiment] = {}  # of `judge_claims`, by experiment and model
        self._protocols: dict[tuple[str, float], ClaimProtocols] = {}  # by the headline's key and the claimed value

    def get_case(self, result: Experiment) -> PaperCase:
        """Return the case of `result`. It replaces the case and the evidence of any other model on that dataset."""
        dataset = result.cohort.dataset
        case = self._cases.get(dataset)
        if case is None or case.headline.record.metadata["key"] != result.record.metadata["key"]:
            case = self._cases[dataset] = PaperCase(self.study, result)
            self.leakage.remove_evidence(dataset)
        return case

    def judge_claims(self, *results: Experiment | PooledExperiment, departures: str = "") -> JudgedClaims:
        """Audit the arithmetic of the paper's claims, and give each claim a verdict. The demo's verdicts are empty.

        Parameters
        ----------
        *results : Experiment or PooledExperiment
            The results of every model that the claims name.
        departures : str, default=""
            The departures that could explain a shortfall, as the end of a sentence.

        Returns
        -------
        JudgedClaims
        """
        name = self.study.name
        claims = load_claims(name)
        findings, pooled = audit_claims(name, claims), [_to_pooled(result) for result in results]
        rows = verdicts.judge_all_claims(claims, findings, pooled, PAPERS[name].stand_in, departures)
        if self.study.demo:
            rows = rows.assign(verdict="", reason="The demo gives no verdict.")
        self._judged = JudgedClaims(rows, findings)
        self._results |= {(result.first.name, result.first.model): result for result in pooled}
        return self._judged

    def score_claim_protocols(
        self,
        title: str,
        claim: pd.DataFrame,
        fold_count: int = 5,
        id_column_basis: str = "",
        augmentation_basis: str = claim_protocols.AUGMENTATION_BASIS,
    ) -> ClaimProtocols:
        """Score a claim's tuned method under each protocol that could have produced the claim.

        Call it after `check_patients`, whose split by patient it includes, and before `make_headlines`.

        Parameters
        ----------
        title : str
            Names the data in sentences.
        claim : DataFrame
            One accuracy from `JudgedClaims.select_claims`.
        fold_count : int, default=5
            The folds of the pooled cross-validation. The demo uses 2.
        id_column_basis : str, default=""
            For a table, a sentence on why the paper's model may have seen an id that follows the order of the rows.
            If given, the method is also scored with the row number as a further column.
        augmentation_basis : str, optional
            A sentence on why the paper may have augmented before its split, or "" if its text says otherwise.

        Returns
        -------
        ClaimProtocols
            For `Checks.show_claim_protocols`.
        """
        if len(claim) != 1:
            raise UserError(f"{title} needs one claim; got {len(claim)}. Pass `metric` to `select_claims`.")
        row = claim.iloc[0]
        case, protocols = self._collect_recorded_protocols(title, row)
        has_whole_counts = headlines.has_whole_dataset_counts(row, self._judged, load_claims(self.study.name))
        protocols.scores[-1:-1] = claim_protocols.run_further_protocols(
            case, row["metric"], has_whole_counts, self.study.choose(2, fold_count), id_column_basis, augmentation_basis
        )
        self._protocols[case.headline.record.metadata["key"], row["claimed"]] = protocols
        return protocols

    def _collect_recorded_protocols(self, title: str, claim: pd.Series) -> tuple[PaperCase, ClaimProtocols]:
        pooled = self._results[claim["experiment"], claim["model"]]
        case, class_metrics = self.get_case(pooled.first), headlines.list_class_metrics(claim, self._judged)
        has_whole_counts = headlines.has_whole_dataset_counts(claim, self._judged, load_claims(self.study.name))
        scores = claim_protocols.list_recorded_scores(case, pooled, claim, class_metrics, has_whole_counts)
        return case, ClaimProtocols(title, float(claim["claimed"]), scores, claim_protocols.list_omissions(case))

    def make_headlines(self, *titled_claims: tuple[str, pd.DataFrame]) -> list[dict[str, Any]]:
        """Summarize the accuracy claims that represent the paper on the index. Under --verify, refit their models.

        Parameters
        ----------
        *titled_claims : tuple of str and DataFrame
            A short title, and one claim from `JudgedClaims.select_claims`.

        Returns
        -------
        list of dict
            For `PaperReport.record_headlines`.
        """
        claims = [(title, rows.iloc[0]) for title, rows in titled_claims]
        if self.study.config.verify:
            for _, claim in claims:
                result = self.study.experiments[claim["experiment"], "published", claim["model"]]
                self.study.config.event_log.append("verified", name=result.name, **self.study.verify_record(result))
        printed, summaries = load_claims(self.study.name), []
        for title, claim in claims:
            pooled = self._results[claim["experiment"], claim["model"]]
            case, recorded_protocols = self._collect_recorded_protocols(title, claim)
            protocols = self._protocols.get(
                (case.headline.record.metadata["key"], claim["claimed"]), recorded_protocols
            )
            summary = headlines.summarize_headline(claim, self._judged, printed, pooled, protocols)
            best_reading = protocols.find_best_reading()
            summary["sources"] = [*claim["sources"], *([best_reading.source] if best_reading else [])]
            summaries.append({"title": title} | summary | headlines.summarize_patient_checks(case))
        return summaries

    def compare_models(
        self, *rows: tuple[str, Experiment, Experiment], run: str | None = None
    ) -> list[ModelComparison]:
        """Compare accuracies, paired by sample. Each row is a title, the method, and a comparator or an ablation.

        `run` selects one split, as in `Experiment.compare`.
        """
        return [ModelComparison(title, method, other, method.compare(other, run=run)) for title, method, other in rows]

    def run_checks(self, result: Experiment, *selected_checks: checks.Check) -> list[CheckOutcome]:
        """Run the checks that apply to the kind of data in `result`, and add their evidence to the checklist."""
        case, outcomes = self.get_case(result), []
        for check in selected_checks:
            if case.kind in check.data_kinds:
                check_result, sources = check.run(case), list_check_sources(check, case)
                outcomes.append(CheckOutcome(result, check_result, sources))
                title = get_title(result.dataset)
                self.leakage.add_check_result(check, check_result, result.cohort.dataset, title, sources)
        return outcomes

    def check_patients(self, result: Experiment, grouped: Experiment | None = None) -> list[CheckOutcome]:
        """Check for patient overlap. `grouped` is the method split by patient, or None if patients are unknown."""
        self.get_case(result).grouped = grouped
        return self.run_checks(result, checks.PatientOverlap(), *([checks.GroupLeakage()] if grouped else []))

    def check_duplicates(self, *results: Experiment) -> list[CheckOutcome]:
        """Check for duplicates among each experiment's images, and across its split."""
        duplicate_checks = checks.Duplicates(), checks.CopyOverlap()
        return [outcome for result in results for outcome in self.run_checks(result, *duplicate_checks)]

    def run_official_split(self, result: Experiment) -> OfficialSplit:
        """Score the reference model beside `result`, whose protocol is `Official`."""
        return OfficialSplit(result, reference_model.run_reference_model(self.study, result))

    def run_shortcut_controls(
        self, *results: Experiment, network: bool = False, **shuffled_settings: Any
    ) -> list[ShortcutControls]:
        """Score the shortcut baselines on each experiment's splits, and its pipeline on shuffled labels.

        Parameters
        ----------
        *results : Experiment
        network : bool, default=False
            Whether to add the slow baseline that applies a pretrained network to the image border.
        **shuffled_settings
            Overrides of the pipeline's parameters for the runs on shuffled labels, such as fewer epochs.

        Returns
        -------
        list of ShortcutControls
            For `Checks.show_shortcuts`.
        """
        shortcut_checks = checks.Metadata(), checks.Border(), checks.RowOrder(), checks.PipelineLeak()
        controls = []
        for result in results:
            case = self.get_case(result)
            case.shuffled_settings = shuffled_settings
            case.run_baselines(network)
            lead, outcomes = result.compare(case.best_shortcut).difference, self.run_checks(result, *shortcut_checks)
            controls.append(ShortcutControls(case.experiments, case.baselines, case.best_shortcut, lead, outcomes))
        return controls

    def run_external_validation(self, *pairs: tuple[Experiment, Cohort]) -> ExternalValidation:
        """Train as in each experiment's first split, and score on the cohort that is paired with it."""
        tests = [self._run_external_test(result, cohort) for result, cohort in pairs]
        outcomes = [outcome for result, _ in pairs for outcome in self.run_checks(result, checks.ExternalDrop())]
        return ExternalValidation(tests, outcomes)

    def _run_external_test(self, result: Experiment, cohort: Cohort) -> ExternalTest:
        external = external_validation.validate_externally(self.study, result, cohort)
        self.get_case(result).external_test = external
        scores, calibration_errors = {}, {}
        for split in ("home", "test"):
            rows, positive = external.predictions(split=split), external.positive
            scores[split] = external_validation.estimate_diagnostic_scores(rows, positive=positive)
            calibration_errors[split] = external_validation.compute_calibration_error(rows, positive=positive)
        duplicate_count = len(external_validation.find_training_duplicates(self.study, result, cohort))
        return ExternalTest(result, external, scores, calibration_errors, duplicate_count)

    def run_occlusion(self, *results: Experiment, per_class: int) -> Occlusion:
        """Compute each experiment's occlusion maps, averaged over `per_class` held-out images of each class."""
        outcomes = []
        for result in results:
            self.get_case(result).occlusion_sample_count = per_class
            outcomes += self.run_checks(result, checks.EdgeReliance())
        maps = {
            (experiment.dataset, label): cells
            for experiment, check_result, _ in outcomes
            for label, cells in check_result.flagged.items()
        }
        return Occlusion(maps, per_class, outcomes)

    def run_reference_model(self, *results: Experiment) -> list[ModelComparison]:
        """Compare each experiment with the reference model, under every protocol that has been run for it."""
        comparisons = []
        for result in results:
            case = self.get_case(result)
            for method, reference in case.run_references():
                paired = method.compare(reference, BALANCED_ACCURACY if method is case.external_test else "accuracy")
                comparisons.append(ModelComparison(get_title(result.dataset), method, reference, paired))
        return comparisons

    def compare_optimizers(self, result: Experiment | PooledExperiment, real: bool = False) -> OptimizerComparison:
        """Compare the paper's optimizer with others on the tuning problem of `result`.

        With `real`, every trial is trained and no surrogate is used. That suits a search of a pipeline's last step.
        """
        pooled = _to_pooled(result)
        experiment = pooled.first
        differences, details = tuning.compare_on_tuning_problem(self.study, experiment, real)
        assert experiment.tuning is not None
        scoring = str(experiment.tuning.search.scoring or "accuracy").removeprefix("roc_")
        runs = self.study.steps[tuning.format_step_name(experiment)].record.tables["runs"]
        differences = leads.add_shares(tuning.add_reference_leads(differences, runs), runs)
        return OptimizerComparison(experiment, differences, details, scoring, pooled.accuracy_std)

    def summarize_generalization(
        self, *rows: tuple[str, pd.DataFrame, Experiment | PooledExperiment]
    ) -> Generalization:
        """Collect each claim, its measurement and the scores of the controls so far, all in the claim's metric.

        An external test has two classes, so it is omitted for accuracy over more than two.

        Parameters
        ----------
        *rows : tuple of str, DataFrame and Experiment or PooledExperiment
            A title, one claim from `JudgedClaims.select_claims`, and the result that measures it.

        Returns
        -------
        Generalization
            For `Checks.show_generalization`.
        """
        panels, experiments = [], []
        for title, claim, result in rows:
            if len(claim) != 1:
                raise UserError(f"{title} needs one claim; got {len(claim)}. Pass `metric` to `select_claims`.")
            pooled = _to_pooled(result)
            case = self.get_case(pooled.first)
            panel: dict[str, Any] = {"title": title, "claimed": float(claim["claimed"].item())}
            panels.append(panel | _collect_scores(case, pooled, claim["metric"].item()))
            experiments += [*pooled.select_experiments(case.headline.main_run), *case.experiments]
            for protocol in case.baselines:
                experiments += case.select_informative_baselines(protocol).values()
            if case.external_test and OUTSIDE in panels[-1]["steps"]:
                experiments.append(case.external_test)
        return Generalization(panels, experiments)

    def fill_checklist(
        self, judged: JudgedClaims, same_data: bool = False, selects: bool = False, omits_selection: bool = False
    ) -> FilledChecklist:
        """Fill in the leakage checklist from the checks so far. `LeakageChecklist.tabulate_evidence` has the flags."""
        rows = self.leakage.tabulate_evidence(judged.findings, same_data, selects, omits_selection)
        return FilledChecklist(rows, same_data, self.leakage.list_sources())


def _to_pooled(result: Experiment | PooledExperiment) -> PooledExperiment:
    return result if isinstance(result, PooledExperiment) else PooledExperiment([result])


def _collect_scores(case: PaperCase, pooled: PooledExperiment, metric: str) -> dict[str, Any]:
    """Collect the chance level, the baselines' scores and the method's scores for one generalisation panel."""
    class_count = len(case.headline.classes)
    steps = {REBUILT: pooled.score(metric, case.headline.main_run)}
    if case.grouped:
        steps[UNSEEN] = case.grouped.score(metric, case.grouped.main_run)
    if case.external_test and (class_count == 2 or metric != "accuracy"):
        steps[OUTSIDE] = case.external_score
    # For one class against the rest, the best constant prediction is the negative one.
    scores: dict[str, Any] = {"guess": 1 / class_count if metric == "accuracy" else 1 - 1 / class_count}
    for protocol, key in {"published": "controls", "grouped": "grouped_controls"}.items():
        baselines = case.select_informative_baselines(protocol)
        scores[key] = {model: baseline.score(metric, baseline.main_run).value for model, baseline in baselines.items()}
    return scores | {"steps": {name: astuple(estimate)[:3] for name, estimate in steps.items()}}

"""A paper's headline claims as `summary.json` holds them, and their means over seeds as `results.csv` does."""

from typing import Any

import pandas as pd

from second_opinion.audit.checks import PatientOverlap
from second_opinion.evaluation.seeds import PooledExperiment
from second_opinion.papers.claims.arithmetic import CONSISTENT, INCONSISTENT
from second_opinion.papers.claims.verdicts import JudgedClaims
from second_opinion.papers.controls.claim_protocols import ClaimProtocols
from second_opinion.papers.controls.paper_case import PaperCase
from second_opinion.papers.controls.patients import InferredPatientsView, Official

SEED_MEAN_SUFFIX = "-seed-mean"


def summarize_headline(
    claim: pd.Series, judged: JudgedClaims, printed: pd.DataFrame, result: PooledExperiment, protocols: ClaimProtocols
) -> dict[str, Any]:
    """Summarize the row `claim` of `judged`, which `result` measures. `printed` is the table of `load_claims`.

    `claims.csv` omits repeats, so the verdict is `INCONSISTENT` if that of any statement of the same figure is.
    """
    same_figure = _select_same_figure(judged.rows, claim)
    is_inconsistent = (same_figure.loc[same_figure["metric"] == claim["metric"], "verdict"] == INCONSISTENT).any()
    statements = _select_same_figure(printed, claim).index
    findings = [finding for finding in judged.findings if statements.isin(finding.claims).any()]
    best = protocols.find_best_reading()
    return claim[["dataset", "claimed", "measured", "low", "high"]].to_dict() | {
        "verdict": INCONSISTENT if is_inconsistent else claim["verdict"],
        "seed_count": len(result.experiments),
        "best_reading": best
        and {
            "value": best.estimate.value,
            "name": best.name,
            "basis": best.basis,
            "reaches": protocols.is_reached(best),
        },
        "arithmetic": [[item.status, item.question, item.answer] for item in findings if item.status != CONSISTENT],
    }


def _select_same_figure(claims: pd.DataFrame, claim: pd.Series) -> pd.DataFrame:
    """Select the accuracies, overall or of one class, that give the value of `claim` for its model and test."""
    columns = ["model", "run", "split", "claimed"]
    is_same_test = (claims[columns] == claim[columns]).all(axis=1) & claims["experiment"].isin(
        ["", claim["experiment"]]
    )
    return claims[is_same_test & claims["metric"].str.startswith("accuracy")]


def list_class_metrics(claim: pd.Series, judged: JudgedClaims) -> list[str]:
    """List the accuracies of one class against the rest for which the paper gives the value of `claim`."""
    return [
        metric for metric in _select_same_figure(judged.rows, claim)["metric"].unique() if metric != claim["metric"]
    ]


def has_whole_dataset_counts(claim: pd.Series, judged: JudgedClaims, printed: pd.DataFrame) -> bool:
    """Return whether the paper's counts for the experiment of `claim` are as large as its whole dataset."""
    return any(
        finding.whole_dataset and printed.loc[list(finding.claims), "experiment"].isin(["", claim["experiment"]]).any()
        for finding in judged.findings
    )


def summarize_patient_checks(case: PaperCase) -> dict[str, Any]:
    """Return a headline's entry `patients`, or nothing if `case` has no split by patient."""
    if case.grouped is None:
        return {}
    patients = {
        "overlap": PatientOverlap().run(case).evidence,
        "is_official_split": isinstance(case.grouped.splitter, Official),
        "are_inferred": isinstance(case.grouped.cohort, InferredPatientsView),
    }
    return {"patients": patients}


def make_seed_mean_rows(result: PooledExperiment) -> list[dict[str, Any]]:
    """Make the rows of `results.csv` for the mean over seeds of each score but AUC. One seed gives none."""
    if len(result.experiments) == 1:
        return []
    first = result.first
    columns = {"dataset": first.dataset, "protocol": first.protocol, "model": first.model, "seed": ""}
    return [
        {"experiment": first.name + SEED_MEAN_SUFFIX, "metric": metric} | columns | vars(result.score(metric))
        for metric in first.scores(auc=False)
        if "auc" not in metric
    ]

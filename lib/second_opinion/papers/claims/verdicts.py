"""The one rule that turns a claim and a measurement into a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.evaluation.experiment import Experiment
from second_opinion.evaluation.seeds import PooledExperiment
from second_opinion.papers.claims.arithmetic import INCONSISTENT, ArithmeticFinding
from second_opinion.papers.claims.loading import TOLERANCE, add_method_column, select_claims
from second_opinion.rendering.record_links import list_experiment_records
from second_opinion.stats.metrics import Estimate

REPRODUCED, NOT_REACHED, STAND_IN, QUOTED = "reproduced", "not reached", "stand-in data", "quoted"
VERDICTS = (REPRODUCED, NOT_REACHED, STAND_IN, INCONSISTENT, QUOTED)


@dataclass(frozen=True, repr=False)
class JudgedClaims:
    """A paper's claims with their measurements and verdicts, and the findings of its arithmetic audit."""

    rows: pd.DataFrame
    findings: list[ArithmeticFinding]

    def select_claims(self, *exhibits: str, **conditions: str | list[str]) -> pd.DataFrame:
        """Select claims for a table or a chart. Raise `KeyError` if none matches.

        Parameters
        ----------
        *exhibits : str
            Locations in the paper, such as "table-2". By default, all.
        **conditions : str or list of str
            The required value or values of other columns, such as `metric="accuracy"`.

        Returns
        -------
        DataFrame
        """
        return select_claims(self.rows, *exhibits, **conditions)

    def count_verdicts(self) -> pd.DataFrame:
        """Count the claims of each exhibit (row) that have each verdict (column). Repeats are not counted."""
        rows = self.rows[~self.rows["repeat"]]
        counts = pd.crosstab(rows["exhibit"], rows["verdict"]).loc[rows["exhibit"].unique()]
        return counts[[verdict for verdict in VERDICTS if verdict in counts]]

    def to_csv_rows(self) -> list[dict[str, Any]]:
        """Return the rows of `claims.csv`, which omits repeats."""
        rows = self.rows[~self.rows["repeat"]]
        rows = rows.assign(reason=rows["subject"] + ": " + rows["reason"])
        columns = ["exhibit", "dataset", "metric", "claimed", "measured", "low", "high", "verdict", "reason"]
        return list(rows[columns].to_dict("records"))


def decide_verdict(
    claimed: float,
    measured: Estimate | None,
    *,
    impossible: str = "",
    stand_in: str = "",
    departures: str = "",
    lower_is_better: bool = False,
) -> tuple[str, str]:
    """Return a claim's verdict and its reason. The first case that applies decides.

    1. `impossible` gives the reason why the paper's own arithmetic rules the claim out: `INCONSISTENT`.
    2. `measured` is None, because the paper quotes the figure from another study: `QUOTED`.
    3. The claim, the score or its interval is NaN: `NOT_REACHED`.
    4. `stand_in` gives the reason why our data is not the paper's: `STAND_IN`.
    5. The claim is better than the whole interval: `NOT_REACHED`, with `departures` as possible explanations.
    6. The claim is inside the interval, or worse than it: `REPRODUCED`.
    """
    if impossible:
        return INCONSISTENT, impossible
    if measured is None:
        return QUOTED, "It rests on another study's figure."
    if np.isnan([claimed, measured.value, measured.low, measured.high]).any():
        return NOT_REACHED, "Our score is undefined on this test set, so it cannot support the claim."
    is_claim_better = claimed < measured.low if lower_is_better else claimed > measured.high
    relation = "better than" if is_claim_better else "worse than"
    position = f"The claim is {'inside' if measured.low <= claimed <= measured.high else relation} our interval"
    if stand_in:
        return STAND_IN, f"{position}, but on other data: {stand_in}."
    if is_claim_better:
        return NOT_REACHED, f"{position}. Departures that could explain it: {departures}."
    return REPRODUCED, f"{position}."


def measure_claim(result: PooledExperiment, metric: str, run: str, split: str) -> Estimate:
    """Estimate the score that corresponds to a claim.

    The paper's numbered runs are not ours, so each of them, their mean and their best are compared with our pooled
    runs. A mean over test sizes is compared with our first test size.
    """
    experiment = result.first
    if metric == "error_rate":  # as shmdnn's Table 5 defines it
        metric = "mean_squared_error"
    if "Pneumonia" not in experiment.classes:  # a stand-in dataset has another name for that class
        aliases = (label for label in experiment.classes if "infection" in label or "pneumonia" in label)
        metric = metric.replace("[Pneumonia]", f"[{next(aliases, 'Pneumonia')}]")
    return result.score(metric, _get_test_size(result, run), split)


def _get_test_size(result: PooledExperiment, run: str) -> str | None:
    return run if run in result.first.runs and not run.startswith("run ") else None


def find_repeats(claims: pd.DataFrame) -> pd.Series:
    """Return a mask of the claims that restate an earlier one. Claims in tables count as earlier than those in prose.

    A repeat is the same score of the same model, equal within rounding: in prose and in a table, as a count and as a
    fraction, or as one class's sensitivity and the other's specificity.
    """
    labels = claims["metric"].str.extract(r"\[(.*)\]", expand=False).dropna().unique()
    synonyms = {}
    if len(labels) == 1:  # plain metrics are the positive class's, so the only named class is the negative one
        synonyms = {f"sensitivity[{labels[0]}]": "specificity", f"specificity[{labels[0]}]": "sensitivity"}
    claims = add_method_column(claims).assign(
        metric=claims["metric"].replace(synonyms), in_prose=~claims["exhibit"].str.startswith("table")
    )
    is_repeat = pd.Series(False, claims.index)
    for _, rows in claims.sort_values("in_prose", kind="stable").groupby(["experiment", "method", "split", "metric"]):
        group = list(rows.itertuples())
        for index, claim in enumerate(group):
            is_repeat[claim.Index] = any(_is_restatement(claim, earlier) for earlier in group[:index])
    return is_repeat


def _is_restatement(claim: Any, earlier: Any) -> bool:
    is_same_run = claim.run in (earlier.run, "best")
    return bool(is_same_run and abs(claim.claimed - earlier.claimed) <= max(claim.slack, earlier.slack) + TOLERANCE)


def judge_all_claims(
    claims: pd.DataFrame,
    findings: Sequence[ArithmeticFinding],
    results: Sequence[PooledExperiment],
    stand_in: str,
    departures: str,
) -> pd.DataFrame:
    """Make a row for each claim and each result that it matches, with `verdict`, `reason` and `repeat`.

    A result matches by its model, and by its experiment if the claim names one.
    """
    inconsistent = (finding for finding in findings if finding.status == INCONSISTENT)
    inconsistencies = {index: finding.answer for finding in inconsistent for index in finding.claims}
    is_repeat = find_repeats(claims)
    rows: list[dict[str, Any]] = []
    for index, claim in claims.iterrows():
        matches: list[PooledExperiment | None] = [
            result
            for result in results
            if result.first.model == claim.model and claim.experiment in ("", result.first.name)
        ]
        if claim.model and not matches:
            raise KeyError(
                f"No result has model={claim.model!r} and experiment={claim.experiment!r}, "
                f"which the claim for {claim.subject} in {claim.exhibit} requires."
            )
        for result in matches or [None]:
            measured = measure_claim(result, claim.metric, claim.run, claim.split) if result else None
            verdict, reason = decide_verdict(
                claim.claimed,
                measured,
                impossible=inconsistencies.get(index, ""),
                stand_in=stand_in,
                departures=departures,
                lower_is_better=claim.metric == "error_rate",
            )
            judgement = {"verdict": verdict, "reason": reason, "repeat": is_repeat[index] and verdict != INCONSISTENT}
            rows.append(claim.to_dict() | _make_measurement(result, measured, claim.run, claim.split) | judgement)
    return pd.DataFrame(rows)


def add_measurements(claims: pd.DataFrame, models: Sequence[tuple[str, Experiment]]) -> pd.DataFrame:
    """Append a row for each (title, result) in `models` and each metric in `claims` that has no claim for it."""
    claimed = set(claims[["model", "experiment", "metric"]].itertuples(index=False, name=None))
    rows = [
        {"subject": title, "model": result.model, "metric": metric, "claimed": np.nan, "verdict": ""}
        | _make_measurement(
            PooledExperiment([result]), measure_claim(PooledExperiment([result]), metric, result.main_run or "", "test")
        )
        for title, result in models
        for metric in claims["metric"].unique()
        if (result.model, result.name, metric) not in claimed
    ]
    return pd.concat([claims, pd.DataFrame(rows)], ignore_index=True)


def _make_measurement(
    result: PooledExperiment | None, measured: Estimate | None, run: str = "", split: str = "test"
) -> dict[str, Any]:
    """Make the columns that hold a claim's measurement. They are empty for a quoted claim."""
    if result is None or measured is None:
        return {"dataset": "", "measured": np.nan, "low": np.nan, "high": np.nan, "sources": ()}
    keys = list_experiment_records(result.select_experiments(_get_test_size(result, run), split))
    source = {"dataset": result.first.dataset, "experiment": result.first.name, "sources": tuple(sorted(keys))}
    return source | {"measured": measured.value, "low": measured.low, "high": measured.high}

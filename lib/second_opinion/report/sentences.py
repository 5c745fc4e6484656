"""The sentences in which a report states its results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from second_opinion.audit.checks.case import BALANCED_ACCURACY
from second_opinion.audit.controls import SHORTCUT_INPUTS
from second_opinion.datasets.sources import get_title
from second_opinion.papers.claims.loading import format_metric_name
from second_opinion.papers.claims.verdicts import STAND_IN
from second_opinion.papers.controls.results import ModelComparison, OptimizerComparison
from second_opinion.rendering.formatting import format_percentage
from second_opinion.stats.comparison import format_upper_bound, get_absolute_bound
from second_opinion.stats.consistency.verdict import join_items
from second_opinion.stats.metrics import Estimate

if TYPE_CHECKING:
    from second_opinion.papers.controls.paper_case import PaperCase


def describe_verdict(claims: pd.DataFrame) -> str:
    """Describe a claim's verdict, as the end of a sentence.

    Parameters
    ----------
    claims : DataFrame
        From `JudgedClaims.select_claims`. Only the first row is used.

    Returns
    -------
    str
    """
    claim = claims.iloc[0]
    if claim.verdict == STAND_IN:
        position = "within reach" if claim.claimed <= claim.high else "out of our reach"
        return f"the claim is {position} on this stand-in, which cannot refute it"
    return f"the claim is {claim.verdict}" if claim.verdict else "generated data gives no verdict"


def describe_met_claims(claims: pd.DataFrame, subject: str) -> str:
    """State which claimed scores are inside or below our interval. Empty for the demo, which gives no verdict.

    `claims` must be scores for which higher is better. `subject` names them, such as "Table 3's other scores".
    """
    if not claims["verdict"].astype(bool).any():
        return ""
    met = claims[claims["claimed"] <= claims["high"]]
    if met.empty:
        return f"We meet none of {subject}."
    if len(met) == len(claims) and (met["claimed"] >= met["low"]).all():
        return f"All {len(claims)} of {subject} lie inside our intervals."
    descriptions = []
    for metric, rows in met.groupby("metric", sort=False):
        name = format_metric_name(str(metric)).replace(", ", " for ")
        is_met_everywhere = len(rows) == (claims["metric"] == metric).sum()
        datasets = join_items([get_title(dataset) for dataset in rows["dataset"]])
        descriptions.append(name if is_met_everywhere else f"{name} (on {datasets} only)")
    return f"Of {subject}, we meet {join_items(descriptions)}."


def describe_class_counts(counts_by_class: dict[str, dict[str, int]]) -> str:
    """List each class's numbers of `samples` and `patients`."""
    return "; ".join(
        f"{counts['samples']:,} {label}" + (f" from {counts['patients']:,} patients" if counts["patients"] else "")
        for label, counts in counts_by_class.items()
    )


def _describe_detection_limit(difference: Estimate) -> str:
    return f"a difference of more than {format_upper_bound(get_absolute_bound(difference))} points is ruled out"


def choose_direction_text(difference: Estimate, above: str, unclear: str, below: str) -> str:
    """Choose the text for an interval above, containing or below 0. `unclear` is followed by the size ruled out."""
    if difference.low > 0:
        return above
    if difference.high < 0:
        return below
    return f"{unclear} ({_describe_detection_limit(difference)})"


def describe_leads(comparisons: Sequence[ModelComparison]) -> str:
    """State how many comparators the method is better than, worse than and not clearly different from."""
    leads = [comparison.paired.difference for comparison in comparisons]
    counts = {"better than": sum(lead.low > 0 for lead in leads), "worse than": sum(lead.high < 0 for lead in leads)}
    clauses = [f"{relation} {count}" for relation, count in counts.items() if count]
    if unclear := [lead for lead in leads if lead.low <= 0 <= lead.high]:
        quantity = "any" if len(unclear) == len(leads) else len(unclear)
        limit = _describe_detection_limit(max(unclear, key=get_absolute_bound))
        clauses.append(f"not clearly different from {quantity} ({limit})")
    return f"Of the {len(leads)} comparators that we reran, it is {' and '.join(clauses)}."


def describe_shortcut(case: "PaperCase") -> str:
    """State the input and the accuracy of the best shortcut baseline."""
    baseline = case.best_shortcut
    score = format_percentage(baseline.accuracy.value)
    return f"On {get_title(baseline.dataset)}, a model that sees only {SHORTCUT_INPUTS[baseline.model]} scores {score}."


def describe_baselines(case: "PaperCase") -> str:
    """State the score of the best shortcut baseline, and those of the reference model if it has an external test."""
    external = case.references.get("outside")
    if external is None:
        return describe_shortcut(case)
    internal_score = format_percentage(case.references[case.headline.protocol].accuracy.value)
    external_score = format_percentage(external.score(BALANCED_ACCURACY).value)
    return (
        f"{describe_shortcut(case)} DINOv2, a modern reference, scores {internal_score} there. "
        f"Trained there and scored on {get_title(external.dataset)}, its balanced accuracy is {external_score}."
    )


def describe_optimizer(comparison: OptimizerComparison) -> str:
    """State whether the paper's optimizer beats random search."""
    from second_opinion.report import swarms  # it imports Matplotlib and every paper, which `own_data` does not need

    return swarms.describe_answer(comparison.differences, "Its swarm")

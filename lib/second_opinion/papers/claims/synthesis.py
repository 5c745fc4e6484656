"""Statistics across papers, computed from their entries in `summary.json` and from `claims.csv`.

A ladder is one panel of the generalization chart: a task's scores from the rebuild to external validation, with
its shortcut baselines.
"""

from typing import Any

import pandas as pd

from second_opinion.datasets import SOURCES
from second_opinion.papers.claims import verdicts
from second_opinion.papers.claims.validation_steps import EXTERNAL_CHANCE_LEVEL, OUTSIDE, REBUILT

Summary = dict[str, Any]


def count_reproduced_claims(summaries: list[Summary]) -> tuple[int, int]:
    """Count the papers' headline claims that are reproduced, and all of them."""
    rows = [row for summary in summaries for row in summary["headline"]]
    return sum(row["verdict"] == verdicts.REPRODUCED for row in rows), len(rows)


def count_reached_papers(summaries: list[Summary]) -> int:
    """Count the papers with a headline claim that is at most the upper limit of our interval."""
    return sum(any(row["claimed"] <= row["high"] for row in summary["headline"]) for summary in summaries)


def count_claim_verdicts(claims: pd.DataFrame, report_name: str, verdict_names: list[str]) -> list[int]:
    """Count one report's rows of `claims.csv` with each of `verdict_names`."""
    counts = claims.loc[claims["report"] == report_name, "verdict"].value_counts()
    return [counts.get(verdict, 0) for verdict in verdict_names]


def list_datasets(summary: Summary) -> list[str]:
    """List the datasets of a paper's headline claims."""
    return [row["dataset"].removeprefix("generated-") for row in summary.get("headline", ())]


def list_diseases(summaries: list[Summary]) -> list[str]:
    """List the distinct diseases of the papers' datasets, or none if that of any paper is unknown."""
    names = [name for summary in summaries for name in list_datasets(summary) or [""]]
    diseases = [SOURCES[name].disease if name in SOURCES else "" for name in names]
    return list(dict.fromkeys(diseases)) if all(diseases) else []


def is_image_task(ladder: Summary) -> bool:
    """Whether a ladder's inputs are images, which alone have a thumbnail baseline."""
    return "thumbnail" in ladder["controls"]


def find_best_shortcut(ladder: Summary) -> tuple[str, float] | None:
    """Return the name and score of the best shortcut baseline but the thumbnail, which can show a large opacity."""
    scores = [(name, score) for name, score in ladder["controls"].items() if name != "thumbnail"]
    return max(scores, key=lambda item: item[1], default=None)


def fails_controls(ladder: Summary) -> bool:
    """Whether a shortcut attains half of the model's lead over chance, or external validation removes half of it."""
    chance_level = ladder.get("guess", EXTERNAL_CHANCE_LEVEL)
    half_lead = (ladder["steps"][REBUILT][0] - chance_level) / 2
    if half_lead <= 0:
        return False
    shortcut, external = find_best_shortcut(ladder), ladder["steps"].get(OUTSIDE)
    if shortcut and shortcut[1] - chance_level >= half_lead:
        return True
    return external is not None and external[2] - EXTERNAL_CHANCE_LEVEL <= half_lead

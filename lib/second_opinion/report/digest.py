"""The index's sentences across papers, from their entries in `summary.json`."""

from collections.abc import Mapping

from second_opinion.papers.claims import synthesis
from second_opinion.papers.claims.synthesis import Summary
from second_opinion.papers.claims.validation_steps import EXTERNAL_CHANCE_LEVEL, OUTSIDE, REBUILT
from second_opinion.papers.registry import PAPERS
from second_opinion.rendering.formatting import format_percentage, format_range
from second_opinion.stats.consistency.verdict import join_items

_NUMBER_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
CHANCE_LEVEL = format_percentage(EXTERNAL_CHANCE_LEVEL, 0)


def get_disease_name(summaries: list[Summary]) -> str:
    """Return the papers' disease, or "the disease" if they have several or it is unknown."""
    diseases = synthesis.list_diseases(summaries)
    return diseases[0] if len(diseases) == 1 else "the disease"


def describe_papers(summaries: list[Summary]) -> str:
    """Introduce the papers, with their number and their diseases."""
    subject = "One paper claims" if len(summaries) == 1 else f"{_spell_number(len(summaries)).title()} papers claim"
    diseases = synthesis.list_diseases(summaries)
    task = f"diagnosing {join_items(diseases, 'or')}" if diseases else "diagnosis"
    return f"{subject} high accuracy at {task}. We rebuilt each."


def describe_official_split(summaries: list[Summary]) -> str:
    """Introduce the table of the methods that were scored on the official split; empty if none was."""
    scored = [summary for summary in summaries if "official" in summary]
    if not scored:
        return ""
    methods = "image methods"
    unscored = [summary for summary in summaries if "official" not in summary]
    if any(synthesis.is_image_task(ladder) for summary in unscored for ladder in summary.get("ladders", ())):
        methods += " below"
    action = "also tuned and scored each on one split that keeps patients apart"
    if set.intersection(*(set(synthesis.list_datasets(summary)) for summary in scored)) or len(scored) == 1:
        return f"To compare the {methods}, we {action}."
    return f"No dataset is common to all {_spell_number(len(scored))} {methods}, so we {action}."


def describe_optimizers(summaries: list[Summary]) -> str:
    """Introduce the swarm optimizers, which only a paper with a comparison of optimizers is known to use."""
    qualifier = "" if all("swarms" in summary for summary in summaries) else " in the comparison of swarms"
    return (
        f"Each paper{qualifier} chooses its model's hyperparameters with a swarm optimizer: "
        "a search that moves many candidates at once, in imitation of ants, wolves or the like."
    )


def describe_headline_verdicts(summary_by_paper: Mapping[str, Summary]) -> str:
    """State how many papers were tested on their own data and on stand-in data, and the outcome for each group."""
    judged = {name: summary for name, summary in summary_by_paper.items() if summary.get("headline")}
    sentences = []
    if same_data := [summary for name, summary in judged.items() if not PAPERS[name].stand_in]:
        reproduced_count, claim_count = synthesis.count_reproduced_claims(same_data)
        sentences.append(
            f"We have the data of {_format_count(len(same_data), 'paper')}, and reproduce "
            f"{reproduced_count or 'none'} of {'its' if len(same_data) == 1 else 'their'} "
            f"{_format_count(claim_count, 'headline claim')}."
        )
    if stand_in := [summary for name, summary in judged.items() if PAPERS[name].stand_in]:
        reached_count = synthesis.count_reached_papers(stand_in)
        outcome = f"a claim of {_format_count(reached_count, 'paper')}" if reached_count else "no headline claim"
        sentences.append(
            f"For {_format_count(len(stand_in), 'paper')} we have only stand-in data, which refutes nothing, "
            f"and reach {outcome}, best readings aside."
        )
    return " ".join(sentences)


def describe_common_findings(summaries: list[Summary]) -> list[str]:
    """State the weakness that the papers share, if any: the conclusion first, then its evidence."""
    checked = [summary for summary in summaries if summary.get("ladders")]
    failed = [summary for summary in checked if all(map(synthesis.fails_controls, summary["ladders"]))]
    if not failed:
        return ["The checks show no weakness that these papers share."]
    subject = f"all {len(failed)} methods"
    if len(failed) < len(checked):
        subject = f"{len(failed)} of the {len(checked)} methods"
    elif len(failed) == 1:
        subject = "this method"
    sentences = [
        f"For {subject}, a high score on one dataset does not show that the model detects {get_disease_name(failed)}.",
        "For each, a shortcut in its data gives at least half of its lead over guessing, "
        "or half of that lead is lost on another dataset.",
    ]
    ladders = [ladder for summary in failed for ladder in summary["ladders"]]
    if shortcut_scores := [shortcut[1] for shortcut in map(synthesis.find_best_shortcut, ladders) if shortcut]:
        sentences.append(
            "Given only an image's border, a file's properties or a row's number, "
            f"the best shortcut baseline on each task scores {format_range(shortcut_scores)}. "
            "A high score there shows that a shortcut is there to take, and not that a paper took it."
        )
    if validated := [ladder for ladder in ladders if OUTSIDE in ladder["steps"]]:
        models = "Image models" if all(map(synthesis.is_image_task, validated)) else "Models"
        internal, external = (
            format_range([ladder["steps"][step][0] for ladder in validated]) for step in (REBUILT, OUTSIDE)
        )
        sentences.append(
            f"{models} that score {internal} on the dataset that they learned from score {external} on another, "
            f"where guessing gives {CHANCE_LEVEL}."
        )
    return sentences


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _spell_number(count: int) -> str:
    return _NUMBER_WORDS[count] if count < len(_NUMBER_WORDS) else str(count)

"""The summary of a headline claim."""

from types import SimpleNamespace

import pandas as pd
import pytest

from second_opinion.papers.claims.arithmetic import INCONSISTENT, ArithmeticFinding
from second_opinion.papers.claims.verdicts import STAND_IN, JudgedClaims
from second_opinion.papers.controls import headlines
from second_opinion.papers.controls.claim_protocols import (
    OWN_SPLIT,
    ClaimProtocols,
    ProtocolScore,
    list_recorded_scores,
)
from second_opinion.report.claim_protocols import describe_protocols
from second_opinion.stats.metrics import Estimate

CLAIM = {"model": "m", "experiment": "ct", "run": "", "split": "test", "metric": "accuracy", "claimed": 0.999}
CLAIM |= {"dataset": "covid-ct", "measured": 0.8, "low": 0.7, "high": 0.9, "verdict": STAND_IN}


def make_estimate(value):
    return Estimate(value, value - 0.02, value + 0.02, 100)


def score(metric, run, split="test"):
    return make_estimate(0.95 if split == "all" else {"accuracy": 0.8, "accuracy[COVID-19]": 0.86}[metric])


def summarize_first_claim(other_claim, finding):
    """Summarize `CLAIM`, beside a second claim with the changes in `other_claim`."""
    rows = pd.DataFrame([CLAIM, CLAIM | other_claim])
    claim, judged, experiment = rows.iloc[0], JudgedClaims(rows, [finding]), SimpleNamespace(runs=[], score=score)
    result = SimpleNamespace(first=experiment, experiments=[experiment], score=score)
    evidence = headlines.list_class_metrics(claim, judged), headlines.has_whole_dataset_counts(claim, judged, rows)
    scores = list_recorded_scores(SimpleNamespace(grouped=None), result, claim, *evidence)
    return headlines.summarize_headline(claim, judged, rows, result, ClaimProtocols("CT", 0.999, scores, []))


@pytest.mark.parametrize(("claimed", "verdict", "finding_count"), [(0.999, INCONSISTENT, 1), (0.99, STAND_IN, 0)])
def test_a_headline_is_inconsistent_if_a_restatement_of_it_is(claimed, verdict, finding_count):
    finding = ArithmeticFinding("Is it possible?", INCONSISTENT, "No.", (1,))
    headline = summarize_first_claim({"claimed": claimed, "verdict": INCONSISTENT}, finding)
    assert (headline["verdict"], len(headline["arithmetic"])) == (verdict, finding_count)


@pytest.mark.parametrize(
    ("other_claim", "whole_dataset", "expected"),
    [
        ({}, False, None),
        ({}, True, (0.95, "training samples included")),
        ({"experiment": "x-ray"}, True, None),
        ({"metric": "accuracy[COVID-19]", "measured": 0.86}, False, (0.86, "COVID-19 against the rest")),
        ({"metric": "accuracy[COVID-19]", "measured": 0.86, "claimed": 0.9}, False, None),
    ],
)
def test_a_best_reading_needs_support_in_the_papers_figures(other_claim, whole_dataset, expected):
    finding = ArithmeticFinding("Are they held out?", "ambiguous", "No.", (1,), whole_dataset)
    reading = summarize_first_claim(other_claim, finding)["best_reading"]
    assert (reading and (reading["value"], reading["name"])) == expected


@pytest.mark.parametrize(
    ("claimed", "expected"),
    [
        (0.81, "the paper allows these protocols, which reach it: its own split (80.0%) and pooled (90.0%). Not"),
        (0.91, "the paper allows this protocol, which reaches it: pooled (90.0%). Nothing in our copy points to leaky"),
        (
            0.96,
            "allows reaches it. The closest that it allows: pooled (90.0%). Nothing in our copy",
        ),
    ],
)
def test_the_sentence_separates_the_protocols_that_the_paper_allows(claimed, expected):
    rows = [(OWN_SPLIT, 0.8, "Its text."), ("pooled", 0.9, "Its counts."), ("leaky", 0.95, "")]
    scores = [ProtocolScore(name, make_estimate(value), basis, "") for name, value, basis in rows]
    assert expected in describe_protocols(ClaimProtocols("CT", claimed, scores, []))
    assert "leaky" not in describe_protocols(ClaimProtocols("CT", 0.98, scores, []))

"""The sentences that state a paper's results."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from second_opinion.evaluation import Study
from second_opinion.evaluation.benchmarks import leads, tuning
from second_opinion.evaluation.benchmarks.comparators import NO_GATE
from second_opinion.report import PaperReport, ranking, sentences, swarms
from second_opinion.stats.metrics import Estimate
from second_opinion.stats.t_interval import compute_t_interval


def test_an_unclear_difference_states_the_size_that_is_ruled_out():
    text = sentences.choose_direction_text(Estimate(0.001, -0.0123, 0.009, 9), "up", "unclear", "down")
    assert text == "unclear (a difference of more than 1.3 points is ruled out)"


def make_differences(gain, share, noise=0.001, paper="A", reference_share=0):
    """Simulate 20 seeds of an optimizer that obtains `share` of the attainable `gain`, with an error of ±`noise`."""
    errors = np.resize([1, -1], 20)
    scores = {tuning.RANDOM: 0.8 + 0 * errors, "WSA": 0.8 + gain * share + noise * errors, tuning.BEST: 0.8 + gain}
    scores[tuning.REFERENCE] = 0.8 + gain * reference_share - noise * errors
    runs = pd.DataFrame(scores).rename_axis("seed").reset_index().melt("seed", var_name="optimizer", value_name="score")
    runs = runs.assign(budget=30)
    differences = tuning._estimate_differences(runs, [("WSA", tuning.RANDOM), (tuning.BEST, tuning.RANDOM)])
    differences = tuning.add_reference_leads(differences, runs)
    return leads.add_shares(differences, runs).assign(paper=paper, caveat=f"Caveat {paper}.")


@pytest.mark.parametrize(
    ("gain", "share", "noise", "expected", "expected_overall"),
    [
        (0.008, 0.45, 0.001, "beats random search at 1 of 1 budgets, by 45% of an attainable 0.80", "Yes for A"),
        (0.008, 0, 0.001, "more than 0.05 points is ruled out, where perfect tuning would gain 0.80", "No for A"),
        (0.008, -1, 0.001, "score. It is behind at 1 of 1 budgets", "No for A"),
        (0.001, 0, 0.004, "little to gain over random search, only 0.10", "For A there was little"),
        (0.001, -5, 0.004, "little to gain", "For A there was little"),
        (0.008, 0, 0.02, "the test cannot tell", "For A the test cannot tell"),
    ],
)
def test_the_answer_on_a_swarm_follows_the_attainable_gain(gain, share, noise, expected, expected_overall):
    differences = make_differences(gain, share, noise)
    assert swarms.describe_overall_verdict(differences).startswith(expected_overall)
    report, comparison = PaperReport(Study("qsgoa_dl", "demo")), SimpleNamespace(differences=differences)
    report.answers([], ["One.", sentences.describe_optimizer(comparison), "Three."], [])
    assert report.summary["novelty"].startswith("One. Its swarm")
    assert expected in report.summary["novelty"]
    assert "Three" not in report.summary["novelty"]


def test_the_overall_answer_labels_its_upper_limit_and_keeps_every_caveat():
    differences = pd.concat([make_differences(0.008, 0.5), make_differences(0.006, 0, paper="B", reference_share=1)])
    answer = swarms.describe_overall_verdict(differences)
    assert "Yes for A" in answer and "No for B" in answer
    assert "upper 95% limit of a swarm's lead is 0.45." in answer
    assert answer.endswith("beats random search on 1 of the 2 problems. Caveat A. Caveat B.")


@pytest.mark.parametrize(
    ("reference_share", "expected"),
    [(0, "at none of the budgets"), (1, "at 1 of 1 budgets"), (-1, "and is behind it at 1")],
)
def test_a_negative_answer_says_whether_a_standard_tuner_gains(reference_share, expected):
    assert expected in swarms.describe_answer(make_differences(0.008, 0, reference_share=reference_share), "It")


@pytest.mark.parametrize(
    ("share", "expected"),
    [
        (0.5, "is ahead at 1 of 1 budgets"),
        (-0.5, "is behind at 1 of 1 budgets."),
        (0, "shows no clear difference, and"),
    ],
)
def test_the_standing_against_a_comparator_follows_the_intervals(share, expected):
    assert expected in swarms.describe_against(make_differences(0.008, share), tuning.RANDOM)


@pytest.mark.parametrize(("mean", "expected"), [(0.7, "helps"), (0.3, "harms"), (0.55, "no clear difference")])
def test_the_gate_is_described_by_its_win_rate(mean, expected):
    win_rates = pd.DataFrame({"comparator": ["SOA", NO_GATE], "mean": [0.9, mean]})
    assert expected in ranking.describe_gate(win_rates.assign(low=mean - 0.1, high=mean + 0.1), 100)


def test_fiellers_limits_are_the_ratios_at_which_the_paired_t_test_has_a_p_value_of_5_percent():
    numerators, denominators = np.random.default_rng(0).normal([1, 3], 1, (15, 2)).T
    ratio, low, high = leads.estimate_ratio(numerators, denominators)
    assert low < ratio < high and ratio == pytest.approx(numerators.mean() / denominators.mean())
    p_values = [compute_t_interval(numerators - limit * denominators).p_value for limit in (low, high)]
    assert p_values == pytest.approx([0.05, 0.05])
    assert np.isnan(leads.estimate_ratio(numerators, denominators - denominators.mean())).all()


@pytest.mark.parametrize(
    ("claimed", "verdict", "expected"),
    [
        ([0.85] * 4, "stand-in data", "All 4 of these lie inside our intervals."),
        ([0.95] * 4, "stand-in data", "We meet none of these."),
        ([0.85, 0.7, 0.95, 0.7], "stand-in data", "Of these, we meet accuracy for Normal and F-score (on B only)."),
        ([0.85] * 4, "", ""),
    ],
)
def test_the_met_claims_follow_the_intervals(claimed, verdict, expected):
    columns = {"metric": np.repeat(["accuracy[Normal]", "f1"], 2), "dataset": ["A", "B"] * 2, "claimed": claimed}
    claims = pd.DataFrame(columns).assign(low=0.8, high=0.9, verdict=verdict)
    assert sentences.describe_met_claims(claims, "these") == expected

"""Pooling over seeds, and judging each figure once."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from second_opinion.datasets import COVID, NON_COVID, Cohort
from second_opinion.evaluation import Published, Real, Study, SwarmSearchCV
from second_opinion.evaluation.seeds import pool_seed_scores
from second_opinion.papers.claims import verdicts
from second_opinion.papers.claims.loading import load_claims, select_claims
from second_opinion.stats.metrics import Estimate


def test_pooling_matches_a_manual_calculation():
    pooled = pool_seed_scores([0.7, 0.8, 0.9], Estimate(0.81, 0.78, 0.83, 600))
    seed_margin = 4.3027 * 0.1 / 3**0.5  # Student's t for two degrees of freedom
    assert (pooled.value, pooled.low, pooled.high) == pytest.approx(
        (0.8, 0.8 - np.hypot(seed_margin, 0.03), 1), abs=1e-4
    )


def test_a_pooled_interval_covers_the_true_mean_when_seeds_differ():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        values = rng.binomial(500, rng.normal(0.8, 0.04, 3)) / 500
        margin = 1.96 * np.sqrt(0.8 * 0.2 / 1500)
        pooled = pool_seed_scores(values, Estimate(values.mean(), values.mean() - margin, values.mean() + margin, 1500))
        covered.append((pooled.low <= 0.8 <= pooled.high, abs(values.mean() - 0.8) <= margin))
    pooled_coverage, unpooled_coverage = np.mean(covered, axis=0)
    assert pooled_coverage > 0.94
    assert unpooled_coverage < 0.7


def test_a_later_seed_is_what_a_study_under_that_seed_gives():
    def run_study(seed):
        study = Study("toy", "demo", seed)
        cohort = Cohort("mexico", {COVID: 100, NON_COVID: 100}, columns=("age", "pneumonia"), seed=seed)
        search = SwarmSearchCV(LogisticRegression(), {"C": Real(1e-3, 1, log=True)}, n_trials=3)
        return study, study.run("people", search, cohort, Published((0.2, 0.4), seed=seed))

    study, first = run_study(0)
    pooled, standalone = study.repeat(first, seeds=3), run_study(2)[1]
    assert pooled.experiments[2].tuning.best == standalone.tuning.best != first.tuning.best
    assert (
        pooled.experiments[2].predictions().to_numpy().tolist() == standalone.predictions("80/20").to_numpy().tolist()
    )
    assert pooled.accuracy.value == pytest.approx(np.mean([result.accuracy.value for result in pooled.experiments]))
    assert pooled.score(run="60/40") == first.score(run="60/40")
    assert [row["seed"] for row in pooled.experiments[2].make_result_rows(False)][:1] == [2]


def test_a_figure_that_is_printed_again_is_judged_once():
    claims = load_claims("edlfm_si")
    claims["repeat"] = verdicts.find_repeats(claims)
    assert not select_claims(claims, "table-1", "table-3")["repeat"].any()
    assert select_claims(claims, "figure-4", "figure-9")["repeat"].all()  # counts of the tables' runs
    assert select_claims(claims, "table-4", model="edlfm_si")["repeat"].all()  # the best run
    assert not select_claims(claims, "table-4", model="")["repeat"].any()


def test_an_undefined_score_reproduces_nothing():
    assert verdicts.decide_verdict(0.9, Estimate(np.nan, np.nan, np.nan, 5))[0] == "not reached"


@pytest.mark.parametrize(("labels", "expected"), [(["benign"], True), (["benign", "cyst"], False)])
def test_the_only_other_classes_sensitivity_repeats_the_specificity(labels, expected):
    metrics = ["specificity", *(f"sensitivity[{label}]" for label in labels)]
    claims = pd.DataFrame({"metric": metrics}).assign(
        exhibit="table-1", subject="Ours", experiment="", model="ours", run="", split="test", claimed=0.9, slack=0.01
    )
    assert verdicts.find_repeats(claims).tolist()[:2] == [False, expected]


@pytest.mark.parametrize("label", ["Pneumonia", "Viral pneumonia"])
def test_a_claim_on_pneumonia_is_measured_on_that_class(label):
    experiment = SimpleNamespace(runs=["80/20"], classes=["Normal", label])
    result = SimpleNamespace(first=experiment, score=lambda metric, run, split: metric)
    assert verdicts.measure_claim(result, "sensitivity[Pneumonia]", "", "test") == f"sensitivity[{label}]"

"""A short run of `interval_coverage.py`."""

from dataclasses import replace

import numpy as np
import pytest

import interval_coverage as simulation
from second_opinion.stats.metrics import estimate_scores

REPLICATE_COUNT = 200
MIN_COVERAGE = 0.905  # 95%, less three standard errors of so few replicates


@pytest.mark.parametrize("title", simulation.MAIN_DESIGNS)
def test_every_score_is_covered(title):
    coverage = simulation.simulate_scores(simulation.DESIGNS[title], REPLICATE_COUNT)["coverage"]
    assert coverage.min() >= MIN_COVERAGE, coverage


def test_a_paired_difference_is_covered():
    coverage = simulation.simulate_differences(simulation.PATIENTS, 0.8, 0.7, REPLICATE_COUNT)["coverage"]
    assert coverage.min() >= MIN_COVERAGE, coverage


def test_an_ordinary_test_sets_intervals_are_no_wider_than_its_sampling_error_needs():
    design, rng = simulation.DESIGNS["100 + 100 at 80%"], np.random.default_rng(0)
    replicates = [
        estimate_scores(simulation.draw_predictions(design, rng), positive=simulation.POSITIVE) for _ in range(600)
    ]
    for name in ("accuracy", "macro_sensitivity", "sensitivity", "auc"):
        value, width = np.transpose([(row[name].value, row[name].high - row[name].low) for row in replicates])
        assert width.mean() < 1.1 * 3.92 * value.std(), name


@pytest.mark.parametrize(
    "design",
    [
        simulation.Design((10, 30, 60), (0.7, 0.8, 0.9), score_scale=3),
        simulation.Design((40, 60), 0.8, 2, 0.5, is_beta_binomial=True, has_unequal_sizes=True),
    ],
)
def test_the_true_scores_are_those_of_a_large_sample(design):
    large = replace(design, patient_counts=tuple(1000 * count for count in design.patient_counts))
    measured = estimate_scores(
        simulation.draw_predictions(large, np.random.default_rng(0)), positive=simulation.POSITIVE
    )
    expected = {name: value for name, value in simulation.compute_true_scores(design).items() if name in measured}
    assert {name: measured[name].value for name in expected} == pytest.approx(expected, abs=0.01)

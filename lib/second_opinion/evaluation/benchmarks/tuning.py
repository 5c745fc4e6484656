"""Comparison of a paper's optimizer with its parents, random search and TPE, on its tuning problem."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from second_opinion.datasets.cohort import Samples
from second_opinion.evaluation.benchmarks.comparators import (
    TPE,
    HaltonSearch,
    make_ablations,
    make_baselines,
    make_parents,
)
from second_opinion.evaluation.benchmarks.problems import Problem, RealTrials, Surrogate, encode_candidates
from second_opinion.evaluation.experiment import Experiment
from second_opinion.evaluation.protocols import Published
from second_opinion.evaluation.space import Space
from second_opinion.evaluation.steps import run_search
from second_opinion.evaluation.study import Study
from second_opinion.optimizers import Optimizer, RandomSearch
from second_opinion.runtime import progress
from second_opinion.stats.t_interval import compute_t_interval
from second_opinion.storage.records import Outcome

RANDOM, PLANTED, BEST = "RandomSearch", "planted", "best_possible"
REFERENCE = TPE.__name__  # shows what a real optimizer gains on the same noisy trials


@dataclass(frozen=True)
class Design:
    """The budgets and the stopping rule of a comparison.

    Seeds are added in batches of `min_seeds`, from `first_seed` and up to `max_seeds`, until every 95% interval is
    narrower than `width`. The rule depends on the intervals' widths only, never on their positions. `planted` is the
    lead of the positive control: random search on other seeds, with that fraction added to its scores.
    """

    budgets: tuple[int, ...] = (30, 100, 200)
    width: float = 0.0048
    planted: float = 0.005
    min_seeds: int = 10
    max_seeds: int = 1000
    first_seed: int = 0


def _score_search(
    problem: Problem, optimizer: Optimizer, dimensions: int, budgets: tuple[int, ...], seed: int
) -> list[float]:
    """Return the noise-free score of the optimizer's best trial at each budget."""
    bounds = [(-1, 1)] * dimensions

    def run_trials(budget: int) -> tuple[np.ndarray, np.ndarray]:
        score, points, scores = problem.make_objective(seed), [], []

        def evaluate_generation(generation: np.ndarray) -> np.ndarray:
            points.append(generation)
            scores.append(score(generation))
            return -scores[-1]

        optimizer.minimize(evaluate_generation, bounds, budget, seed, vectorized=True)
        return np.concatenate(points), np.concatenate(scores)

    if isinstance(optimizer, RandomSearch | TPE):  # independent of the budget, so a shorter search is a prefix
        runs = [run_trials(max(budgets))] * len(budgets)
    else:
        runs = [run_trials(budget) for budget in budgets]
    return [
        problem.evaluate_candidate(points[scores[:n].argmax()])
        for n, (points, scores) in zip(budgets, runs, strict=True)
    ]


def _estimate_differences(runs: pd.DataFrame, pairs: list[tuple[str, str]]) -> pd.DataFrame:
    """Estimate each pair's mean difference at each budget, paired by seed, with Student's 95% interval."""
    rows = []
    for budget, budget_runs in runs.groupby("budget"):
        by_seed = budget_runs.pivot_table("score", "seed", "optimizer")
        for optimizer, comparator in pairs:
            mean, margin, _ = compute_t_interval(by_seed[optimizer] - by_seed[comparator])
            rows.append((optimizer, comparator, budget, mean, mean - margin, mean + margin))
    return pd.DataFrame(rows, columns=["optimizer", "against", "budget", "difference", "low", "high"])


def compare_on_problem(problem: Problem, optimizer: Optimizer, dimensions: int, design: Design) -> Outcome:
    """Compare an optimizer with its parents, its ablations, random search and TPE.

    The table `runs` has each search's `score`. `differences` has the optimizer's lead over each comparator, and the
    leads over random search of the planted optimizer and of the best known point. The detail `seeds` is their count.
    """
    variant_name = type(optimizer).__name__
    comparators = make_parents(optimizer) | make_ablations(optimizer) | make_baselines(optimizer.population)
    pairs = [*((variant_name, name) for name in comparators), (PLANTED, RANDOM), (BEST, RANDOM)]
    rows: list[tuple[str, int, int, float]] = []
    with progress.make_progress_bar("seeds", None) as bar:
        for count, seed in enumerate(range(design.first_seed, design.first_seed + design.max_seeds), start=1):
            scores = {
                name: _score_search(problem, searcher, dimensions, design.budgets, seed)
                for name, searcher in ({variant_name: optimizer} | comparators).items()
            }
            independent_scores = _score_search(problem, comparators[RANDOM], dimensions, design.budgets, seed + 10**6)
            scores[PLANTED] = [score + design.planted for score in independent_scores]
            scores[BEST] = [0.0] * len(design.budgets)  # filled in below; a constant does not change a width
            rows += [(name, n, seed, x) for name, xs in scores.items() for n, x in zip(design.budgets, xs, strict=True)]
            bar.update()
            runs = pd.DataFrame(rows, columns=["optimizer", "budget", "seed", "score"])
            if (
                count % design.min_seeds == 0
                and _estimate_differences(runs, pairs).eval("high - low").max() < design.width
            ):
                break
    is_search = ~runs["optimizer"].isin([PLANTED, BEST])
    runs.loc[runs["optimizer"] == BEST, "score"] = max(problem.find_best_score(), runs["score"][is_search].max())
    return Outcome({"runs": runs, "differences": _estimate_differences(runs, pairs)}, {"seeds": count})


def compare_with_real_trials(search: Any, samples: Samples, protocol: Published, design: Design) -> Outcome:
    """Compare optimizers on `RealTrials`. The detail `real_trials` counts the distinct candidates trained."""
    problem = RealTrials(search, samples, protocol)
    outcome = compare_on_problem(problem, search.optimizer, len(search.space), design)
    return Outcome(outcome.tables, outcome.details | {"real_trials": len(problem.scores)})


def compare_with_surrogate(space: Space, trials: dict[str, list[Any]], optimizer: Optimizer, design: Design) -> Outcome:
    """Compare optimizers on a `Surrogate` of `trials`, which has a list per hyperparameter and one named "score".

    The details include the count `real_trials`, and the `fit` of `Surrogate.cross_validate`.
    """
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # from an inert hyperparameter
        problem = Surrogate(space, encode_candidates(space, dict(trials)), np.array(trials["score"]))
        fit = problem.cross_validate()
    outcome = compare_on_problem(problem, optimizer, len(space), design)
    return Outcome(outcome.tables, outcome.details | {"real_trials": len(trials["score"]), "fit": fit})


def add_reference_leads(differences: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Append the lead of the `REFERENCE` optimizer over random search, at each budget."""
    rows = pd.concat([differences, _estimate_differences(runs, [(REFERENCE, RANDOM)])])
    return rows.sort_values("budget", kind="stable", ignore_index=True)


def format_step_name(experiment: Experiment) -> str:
    """Return the name of the step that holds the comparison on an experiment's tuning problem."""
    return f"{experiment.name}/swarms"


def compare_on_tuning_problem(
    study: Study, experiment: Experiment, real: bool = False
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the `differences` and the details of `compare_on_problem`, for an experiment's tuning problem.

    If `real`, every candidate is trained. Otherwise a surrogate is fitted to the experiment's trials, to quasi-random
    trials and to trials chosen by TPE.
    """
    if experiment.tuning is None or (optimizer := experiment.tuning.search.optimizer) is None:
        raise ValueError(f"experiment must be tuned by an optimizer; got {experiment.name!r}, which is not")
    search, data = experiment.tuning.search, {"samples": experiment.cohort, "protocol": experiment.splitter}
    demo_design = Design(budgets=(4, 8), min_seeds=3, max_seeds=3, first_seed=study.seed)
    design = study.choose(demo=demo_design, standard=Design(first_seed=study.seed))
    if real:
        record = study.step(
            format_step_name(experiment), compare_with_real_trials, search=search, **data, design=design
        )
        return record.tables["differences"], record.details
    tables = [experiment.tuning.trials]
    for step_name, sampler, trial_count in (
        ("table", HaltonSearch(), study.choose(4, 48)),
        ("table-tpe", TPE(16), study.choose(2, 64)),
    ):
        sampling_search = clone(search).set_params(optimizer=sampler, n_trials=trial_count)
        record = study.step(f"{experiment.name}/{step_name}", run_search, search=sampling_search, **data)
        tables.append(record.tables["trials"])
    trials = pd.concat(tables)[[*search.space, "score"]].drop_duplicates(list(search.space))
    trials["score"] = trials["score"].fillna(trials["score"].min())  # a failed trial gets the lowest score
    arguments = {"space": search.space, "trials": trials.to_dict("list"), "optimizer": optimizer}
    record = study.step(format_step_name(experiment), compare_with_surrogate, **arguments, design=design)
    return record.tables["differences"], record.details

"""Baseline optimizers, and the standard test functions that optimizers are compared on."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from second_opinion.optimizers import (
    ACO,
    ACOALO,
    AGWO,
    ALO,
    EGSO,
    GSA,
    GWO,
    QSGOA,
    SOA,
    WSA,
    Optimizer,
    RandomSearch,
    Run,
)
from second_opinion.runtime import progress
from second_opinion.storage.records import Outcome

NO_GATE = "QSGOA-no-gate"
VARIANTS = (EGSO, WSA, ACOALO, AGWO, QSGOA)
PARENTS = {"EGSO": ("GSA",), "ACOALO": ("ALO", "ACO"), "AGWO": ("GWO",), "QSGOA": ("SOA",)}


def _evaluate_sphere(x: np.ndarray) -> Any:
    return (x**2).sum(1)


def _evaluate_rastrigin(x: np.ndarray) -> Any:
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(1)


def _evaluate_rosenbrock(x: np.ndarray) -> Any:
    return (100 * (x[:, 1:] + 1 - (x[:, :-1] + 1) ** 2) ** 2 + x[:, :-1] ** 2).sum(1)


def _evaluate_ackley(x: np.ndarray) -> Any:
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(1))) - np.exp(np.cos(2 * np.pi * x).mean(1))


# Each function, and the half-width of its bounds. Its minimum is 0, at the origin.
FUNCTIONS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float]] = {
    "sphere": (_evaluate_sphere, 100),
    "rastrigin": (_evaluate_rastrigin, 5.12),
    "rosenbrock": (_evaluate_rosenbrock, 30),
    "ackley": (_evaluate_ackley, 32),
}


@dataclass(frozen=True)
class TPE(Optimizer):
    """Optuna's tree-structured Parzen estimator (TPE). It starts with `population` random trials."""

    def moves(self, run: Run) -> None:
        """Evaluate one point at a time, conditioned on the previous values."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        seed = int(run.rng.integers(2**31))
        sampler = optuna.samplers.TPESampler(n_startup_trials=self.population, seed=seed, multivariate=True)
        search = optuna.create_study(sampler=sampler)
        distributions = {
            str(i): optuna.distributions.FloatDistribution(*bounds)
            for i, bounds in enumerate(zip(run.low, run.high, strict=True))
        }
        while True:
            trial = search.ask(distributions)  # type: ignore[arg-type]
            search.tell(trial, run.evaluate(np.array([[trial.params[name] for name in distributions]]))[1][0])


@dataclass(frozen=True)
class CMAES(Optimizer):
    """The covariance matrix adaptation evolution strategy of the `cmaes` package, restarted whenever it converges.

    It starts at a random point, with a step size of a fifth of the bounds and its own default population size.
    """

    def moves(self, run: Run) -> None:
        """Evaluate one generation at a time, in coordinates scaled to the unit cube."""
        from cmaes import CMA

        dimensions = len(run.low)
        unit_cube = np.array([(0.0, 1.0)] * dimensions)
        while True:
            strategy = CMA(run.rng.uniform(0.1, 0.9, dimensions), 0.2, unit_cube, seed=int(run.rng.integers(2**31)))
            while not strategy.should_stop():
                points = np.array([strategy.ask() for _ in range(strategy.population_size)])
                strategy.tell(list(zip(points, run.evaluate(run.low + run.width * points)[1], strict=True)))


@dataclass(frozen=True)
class HaltonSearch(Optimizer):
    """A quasi-random sampler, which covers a search space evenly and ignores the objective's values."""

    def moves(self, run: Run) -> None:
        """Evaluate one batch of Halton points, of the size of the budget."""
        run.evaluate(run.low + run.width * sample_halton(len(run.low), run.budget))


def sample_halton(dimensions: int, n: int) -> np.ndarray:
    """Return the first `n` points of a fixed scrambled Halton sequence in the unit cube."""
    return np.asarray(qmc.Halton(dimensions, rng=np.random.default_rng(0)).random(n))


def make_all_optimizers(population: int) -> dict[str, Optimizer]:
    """Make the five variants in `optimizers`, their parents, random search and TPE, by class name."""
    optimizers: dict[str, Optimizer] = {}
    for variant_class in VARIANTS:
        variant = variant_class(population)
        optimizers |= {variant_class.__name__: variant} | make_parents(variant)
    return optimizers | make_baselines(population)


def make_bbob_optimizers(population: int, include_tpe: bool) -> dict[str, Optimizer]:
    """Make the optimizers of `make_all_optimizers`, QSGOA's ablation and CMA-ES, by name."""
    optimizers = make_all_optimizers(population) | make_ablations(QSGOA(population)) | {"CMAES": CMAES()}
    return {name: optimizer for name, optimizer in optimizers.items() if include_tpe or name != "TPE"}


def list_comparisons(optimizers: dict[str, Optimizer]) -> list[tuple[str, str]]:
    """Pair the name of each variant with those of its parents, its ablations and the baselines in `optimizers`."""
    return [
        (name, comparator)
        for name, variant in optimizers.items()
        if name in (variant_class.__name__ for variant_class in VARIANTS)
        for comparator in (*make_parents(variant), *make_ablations(variant), "RandomSearch", "TPE", "CMAES")
        if comparator in optimizers
    ]


def make_parents(variant: Optimizer) -> dict[str, Optimizer]:
    """Make the optimizers that `variant` modifies, by class name.

    A parent takes every parameter that it shares with the variant, so that only the paper's changes
    are compared. For example, GSA gets EGSO's linear decay of the gravitational constant.
    """
    classes = {parent.__name__: parent for parent in (GSA, ALO, ACO, GWO, SOA)}
    return {
        name: classes[name](**{field.name: getattr(variant, field.name) for field in fields(classes[name])})
        for name in PARENTS.get(type(variant).__name__, ())
    }


def make_ablations(variant: Optimizer) -> dict[str, Optimizer]:
    """Make the copies of `variant` that have one of its parts disabled, by name."""
    return {NO_GATE: replace(variant, rotation=0.0)} if isinstance(variant, QSGOA) else {}


def make_baselines(population: int) -> dict[str, Optimizer]:
    """Make the two baselines of every comparison, random search and TPE, by class name."""
    return {"RandomSearch": RandomSearch(population), "TPE": TPE(population)}


def minimize_test_functions(
    optimizer: Optimizer, functions: list[str], dimensions: int, budget: int, seeds: range
) -> Outcome:
    """Minimize standard test functions, each with its optimum at the centre and then shifted.

    The shift depends on the seed, and removes the advantage of an optimizer that is biased towards the centre of its
    bounds. The table `runs` has the `problem` (such as "sphere, shifted"), the `seed` and the `best` value found.
    """
    rows = []
    with progress.make_progress_bar(type(optimizer).__name__, len(seeds)) as bar:
        for seed in seeds:
            offset = np.random.default_rng([seed, 1]).uniform(-0.8, 0.8, dimensions)
            for name in functions:
                function, half_width = FUNCTIONS[name]
                for position, shift in (("centred", 0 * offset), ("shifted", half_width * offset)):
                    bounds = [(-half_width, half_width)] * dimensions
                    result = optimizer.minimize(lambda x, f=function, s=shift: f(x - s), bounds, budget, seed, True)
                    rows.append({"problem": f"{name}, {position}", "seed": seed, "best": result.fun})
            bar.update()
    return Outcome({"runs": pd.DataFrame(rows)})

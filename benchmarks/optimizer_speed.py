"""30 agents, 30 dimensions, 15,000 evaluations of a shifted sphere. CPU seconds, and the median best value."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

AGENTS, DIMENSIONS, BUDGET, SEEDS = 30, 30, 15_000, 3
SHIFT = np.random.default_rng(0).uniform(-50, 50, DIMENSIONS)

# Each case: our optimizers, then mealpy's and NiaPy's. The peers lack the papers' variants, which are compared with
# their base algorithm, and WSA, which is compared with the fastest peer algorithm.
CASES = {
    "GWO": (["GWO", "AGWO", "WSA"], "GWO.OriginalGWO", "GreyWolfOptimizer"),
    "GSA": (["GSA", "EGSO"], None, "GravitationalSearchAlgorithm"),
    "SOA": (["SOA", "QSGOA"], "SOA.OriginalSOA", None),
    "ALO": (["ALO", "ACOALO"], "ALO.DevALO", None),
    "ACO": (["ACO"], "ACOR.OriginalACOR", None),
}


def get_peers(case: str) -> dict[str, str]:
    return {name: "peers" for name, algorithm in zip(("mealpy", "niapy"), CASES[case][1:], strict=True) if algorithm}


def evaluate_sphere(x: np.ndarray) -> Any:
    return ((x - SHIFT) ** 2).sum(axis=-1)


def time_workload(solve: Callable[[int], float]) -> tuple[float, float]:
    start_time = time.process_time()
    best_value = [solve(seed) for seed in range(SEEDS)]
    return round((time.process_time() - start_time) / SEEDS, 4), float(f"{np.median(best_value):.3g}")


def measure_ours(case: str, scratch_directory: str) -> dict[str, Any]:
    from second_opinion import optimizers

    results: dict[str, Any] = {}
    for name in CASES[case][0]:
        optimizer, bounds = getattr(optimizers, name)(AGENTS), [(-100, 100)] * DIMENSIONS
        for mode, is_vectorized in (("vectorized", True), ("per-point", False)):
            results[f"{name} {mode} seconds"], results[f"{name} best"] = time_workload(
                lambda seed, o=optimizer, b=bounds, w=is_vectorized: o.minimize(evaluate_sphere, b, BUDGET, seed, w).fun
            )
    return results


def _measure_peer(case: str, solve: Callable[[int], float]) -> dict[str, Any]:
    """The peers evaluate one point at a time, so one run is compared with both of our modes."""
    seconds, best_value = time_workload(solve)
    modes = ("vectorized", "per-point")
    return {"best": best_value} | {f"{name} {mode} seconds": seconds for name in CASES[case][0] for mode in modes}


def measure_mealpy(case: str, scratch_directory: str) -> dict[str, Any]:
    import mealpy

    module, class_name = CASES[case][1].split(".")
    bounds = mealpy.FloatVar([-100] * DIMENSIONS, [100] * DIMENSIONS)
    problem = {"obj_func": evaluate_sphere, "bounds": bounds, "minmax": "min", "log_to": None}
    options = {"sample_count": AGENTS} if case == "ACO" else {}

    def solve(seed: int) -> float:
        optimizer = getattr(getattr(mealpy, module), class_name)(BUDGET // AGENTS - 1, AGENTS, **options)
        return optimizer.solve(problem, seed=seed).target.fitness

    return _measure_peer(case, solve)


def measure_niapy(case: str, scratch_directory: str) -> dict[str, Any]:
    from niapy.problems import Problem
    from niapy.task import Task
    from niapy.util.factory import get_algorithm

    class Sphere(Problem):
        def _evaluate(self, x: np.ndarray) -> float:
            return evaluate_sphere(x)

    def solve(seed: int) -> float:
        task = Task(Sphere(DIMENSIONS, -100, 100), max_evals=BUDGET)
        return get_algorithm(CASES[case][2], population_size=AGENTS, seed=seed).run(task)[1]

    return _measure_peer(case, solve)

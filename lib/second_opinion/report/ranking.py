"""Tables and sentences for the optimizers report, from the results of `rank_tests.run_rank_tests`."""

import pandas as pd

from second_opinion.evaluation.benchmarks import rank_tests
from second_opinion.evaluation.benchmarks.comparators import NO_GATE, VARIANTS
from second_opinion.rendering.cells import ScoreCell
from second_opinion.rendering.code_links import mark_table_builder
from second_opinion.rendering.formatting import OPTIMIZERS, format_percent, format_percentage
from second_opinion.rendering.table import ReportTable

_FULL_NAMES = {
    "EGSO": "Enhanced gravitational search optimization, the swarm of EGSO-HDLM",
    "GSA": "The gravitational search algorithm, which EGSO modifies",
    "WSA": "The water strider algorithm, the swarm of EDLFM-SI",
    "ACO-ALO": "ALO and then ACO, the swarm of ACO-ALO-SVM",
    "ACO": "Ant colony optimization",
    "ALO": "The ant lion optimizer",
    "AGWO": "Adaptive grey wolf optimization, the swarm of SHMDNN",
    "GWO": "The grey wolf optimizer, which AGWO modifies",
    "QSGOA": "The quantum seagull optimization algorithm, the swarm of QSGOA-DL",
    "SOA": "The seagull optimization algorithm, which QSGOA modifies",
    "Random": "Random search, the plainest comparator",
    "TPE": "The tree-structured Parzen estimator, a standard tuner from Optuna",
    "CMA-ES": "The covariance matrix adaptation evolution strategy, a standard optimizer of continuous functions",
}


@mark_table_builder
def tabulate_optimizer_names() -> pd.DataFrame:
    """Make a table of the optimizers' abbreviations and full names."""
    return pd.DataFrame(_FULL_NAMES.items(), columns=["Name", "In full"])


@mark_table_builder
def tabulate_outcomes(tests: pd.DataFrame) -> ReportTable:
    """Make a table of each comparison's outcome counts, on centred and on shifted problems."""
    problem_types, rows = tests["problem"].str.rpartition(", ")[2].str.capitalize(), []
    for pair, pair_tests in tests.groupby(["variant", "comparator"], sort=False):
        row: dict[str, str] = {"Comparison": " against ".join(OPTIMIZERS.get(name, name) for name in pair)}
        for problem_type, type_tests in pair_tests.groupby(problem_types, sort=False):
            counts = rank_tests.count_outcomes(type_tests)
            outcomes = (outcome for outcome in ("better", "unclear", "worse") if counts[outcome])
            row[problem_type] = ", ".join(f"{counts[outcome]} {outcome}" for outcome in outcomes)
        rows.append(row)
    return ReportTable(pd.DataFrame(rows))


@mark_table_builder
def tabulate_win_rates(win_rates: pd.DataFrame) -> ReportTable:
    """Make a table of the rows of `bbob.estimate_win_rates`."""
    rows = [
        {
            "Comparison": " against ".join(OPTIMIZERS.get(name, name) for name in (optimizer, comparator)),
            "Wins": ScoreCell(mean, low, high, digits=0),
            "Reading": "better" if low > 0.5 else "worse" if high < 0.5 else "no clear difference",
        }
        for optimizer, comparator, mean, low, high in win_rates.itertuples(index=False)
    ]
    return ReportTable(pd.DataFrame(rows, dtype=object))


def describe_gate(win_rates: pd.DataFrame, budget: int) -> str:
    """State whether QSGOA beats itself without its rotation gate, from the rows of `bbob.estimate_win_rates`."""
    (row,) = win_rates[win_rates["comparator"] == NO_GATE].to_dict("records")
    effect = "helps" if row["low"] > 0.5 else "harms" if row["high"] < 0.5 else "makes no clear difference to"
    mean, low, high = (format_percent(row[column], 0) for column in ("mean", "low", "high"))
    return (
        f"After {budget:,} trials the rotation gate, with our angle, {effect} QSGOA: with it, QSGOA wins {mean}% "
        f"of the instances ({low} to {high}) against itself without it."
    )


def describe_bbob_ranks(ranks: pd.DataFrame, budget: int) -> str:
    """State the mean ranks of the papers' swarms and of the baselines, from `bbob.estimate_mean_ranks`."""
    means = ranks.set_index("optimizer")["mean"]
    swarm_means = means[[variant.__name__ for variant in VARIANTS]]
    return (
        f"On the 24 functions of the standard benchmark, BBOB, after {budget:,} trials, the swarms' mean ranks among "
        f"{len(means)} optimizers run from {swarm_means.min():.1f} to {swarm_means.max():.1f}, where 1 is best. "
        f"Random search has {means['RandomSearch']:.1f}, and the standard optimizers TPE and CMA-ES have "
        f"{means['TPE']:.1f} and {means['CMAES']:.1f}."
    )


def describe_detection_limit(tests: pd.DataFrame) -> str:
    """Describe the largest difference that the unclear tests allow."""
    if (limit := rank_tests.compute_detection_limit(tests)) is None:
        return "Every difference is clear."
    return (
        "Where there is no clear difference, 95% intervals rule out that either optimizer wins more than "
        f"{format_percentage(limit, 0)} of the time."
    )


def describe_against_comparator(tests: pd.DataFrame, comparator: str) -> str:
    """Describe the variants' outcomes against `comparator`, as part of a sentence."""
    counts = rank_tests.count_outcomes(tests[tests["comparator"] == comparator])
    return f"better in {counts['better']} and worse in {counts['worse']} of {counts.total()} comparisons"

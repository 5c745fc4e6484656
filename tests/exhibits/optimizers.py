"""Rules for the comparisons of optimizers: leads on a paper's tuning problem, BBOB, and the test functions."""

import re
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

from exhibits.charts import REFERENCE_LINE, Drawing, make_dot_chart, make_vertical_estimates
from exhibits.labels import REPORT_BY_METHOD
from exhibits.pages import parse_numbers
from exhibits.scores import compute_t_margin
from second_opinion.evaluation.benchmarks.tuning import BEST, PLANTED, RANDOM
from second_opinion.rendering.formatting import OPTIMIZERS

NAME_BY_TITLE = {title: name for name, title in OPTIMIZERS.items()} | {
    "random search": RANDOM,
    "The best hyperparameters known": BEST,
    "A planted lead": PLANTED,
}


def parse_optimizers(label):
    titles = (title.partition(" (")[0] for title in re.split(", over | against ", label))
    return [NAME_BY_TITLE.get(title, title) for title in titles]


def estimate_mean(values):
    return np.mean(values) + compute_t_margin(values) * np.array([0, -1, 1])


@cache
def compute_leads(record, budget, optimizer, comparator):
    """Compute the lead under each seed, in points."""
    runs = record.read_table("runs")
    scores = runs[runs["budget"] == budget].pivot(index="seed", columns="optimizer", values="score")
    return 100 * (scores[optimizer] - scores[comparator]).to_numpy()


def recompute_lead(exhibit, links, cell):
    record = links.select_one("", "swarms", "")
    return estimate_mean(compute_leads(record, *parse_numbers(cell.column), *parse_optimizers(cell.row)))


def recompute_share(exhibit, links, cell):
    """Fieller's limits are the ratios r at which the t interval of `leads - r * gains` ends at 0."""
    record, (budget,) = links.select_one("", "swarms", ""), parse_numbers(cell.column)
    leads, gains = (compute_leads(record, budget, *pair) for pair in (parse_optimizers(cell.row), (BEST, RANDOM)))
    ratios = [-1, 0, 1]  # three points determine the quadratic
    excess = [np.mean(leads - r * gains) ** 2 - compute_t_margin(leads - r * gains) ** 2 for r in ratios]
    return 100 * np.array([leads.mean() / gains.mean(), *np.sort(np.roots(np.polyfit(ratios, excess, 2)).real)])


def recompute_lead_chart(exhibit, links, panel):
    method, optimizer_title = panel.title.split(": ")
    record = links.select_one("", "swarms", "", report=REPORT_BY_METHOD[method])
    (optimizer,), budgets = parse_optimizers(optimizer_title), list(enumerate(map(int, panel.x.labels)))
    comparators = record.read_table("differences").query("optimizer == @optimizer")["against"].unique()
    estimates = {
        x + 0.1 * (index - 1): estimate_mean(compute_leads(record, budget, optimizer, comparator))
        for index, comparator in enumerate(comparators)
        for x, budget in budgets
    }
    gains = [(x, compute_leads(record, budget, BEST, RANDOM).mean()) for x, budget in budgets]
    return Drawing(*make_vertical_estimates(estimates), [gains, REFERENCE_LINE], scales=("index", "linear"))


def read_errors(links, optimizer):
    """Read an optimizer's best value in each run, by function and instance or by problem and seed."""
    return read_runs(links.select_one("", optimizer, ""))


@cache
def read_runs(record):
    runs = record.read_table("runs")
    return runs.set_index([column for column in runs if column != "best"])["best"].sort_index()


def recompute_mean_ranks(exhibit, links, panel):
    errors = pd.concat([read_errors(links, *parse_optimizers(label)) for label in panel.y.labels], axis=1)
    ranks = errors.rank(axis=1).groupby("function").mean().to_numpy().T
    chart = make_dot_chart(dict(enumerate(map(estimate_mean, ranks))))
    return chart._replace(lines=[REFERENCE_LINE])


def recompute_win_rate(exhibit, links, cell):
    errors, other_errors = (read_errors(links, name) for name in parse_optimizers(cell.row))
    wins = 50 * (1 + np.sign(other_errors - errors))
    return estimate_mean(wins.groupby("function").mean()).clip(0, 100)


def recompute_benchmark(exhibit, links, panel):
    errors = (read_errors(links, *parse_optimizers(label))[panel.title.lower()] for label in panel.y.labels)
    percentiles = dict(enumerate(np.percentile(values, [50, 10, 90]) for values in errors))
    return make_dot_chart(percentiles, "log", lines=[REFERENCE_LINE])


@cache
def decide_outcomes(record_pairs):
    """Map each pair of records and problem to the outcome of Mann-Whitney's test, with Holm's correction over all."""
    tests = []
    for pair in record_pairs:
        errors, other_errors = (read_runs(record).unstack() for record in pair)
        statistics, p_values = stats.mannwhitneyu(other_errors, errors, axis=1)
        directions = np.where(statistics > errors.shape[1] ** 2 / 2, "better", "worse")
        tests += zip(np.nan_to_num(p_values, nan=1), [pair] * len(errors), errors.index, directions, strict=True)
    outcomes, is_significant = {}, True
    for index, (p_value, pair, problem, direction) in enumerate(sorted(tests, key=lambda test: test[0])):
        is_significant &= p_value * (len(tests) - index) < 0.05
        outcomes[pair, problem] = direction if is_significant else "unclear"
    return outcomes


def recompute_outcome_counts(exhibit, links, cell):
    rows = dict.fromkeys(other_cell.row for other_cell in exhibit.cells)
    pairs = {row: tuple(links.select_one("", name, "") for name in parse_optimizers(row)) for row in rows}
    counts = Counter(
        outcome
        for (pair, problem), outcome in decide_outcomes(tuple(pairs.values())).items()
        if pair == pairs[cell.row] and problem.endswith(cell.column.lower())
    )
    return [counts[outcome] for outcome in dict.fromkeys([*re.findall("[a-z]+", cell.text), *counts])]

"""The optimizers' results on benchmark functions."""

import pandas as pd
from matplotlib.figure import Figure

from second_opinion.rendering import formatting
from second_opinion.rendering.charts import layout, plots, style, ticks
from second_opinion.rendering.charts.deferred import defer_drawing

_RANDOM_SEARCH_MARK: style.Mark = {"color": style.AMBER, "ls": "--"}


@defer_drawing
def draw_benchmark_results(summary: pd.DataFrame) -> Figure:
    """Draw the table of `rank_tests.summarize_runs` on logarithmic axes. Each problem must have RandomSearch."""
    problems, optimizer_count = list(summary["problem"].unique()), summary["optimizer"].nunique()
    row_counts = summary["problem"].value_counts()
    same_rows = all(row_counts == optimizer_count)
    figure, axes = layout.make_panels(len(problems), 0.17 * row_counts.max() + 0.9, 4, sharey=same_rows)
    figure.phone_column_count = 2 if same_rows else 1
    for ax, problem in zip(axes, problems, strict=True):
        rows = summary[summary["problem"] == problem].set_index("optimizer")
        y = range(len(rows))
        plots.draw_horizontal_estimates(ax, y, rows["median"], rows["low"], rows["high"])
        ax.axvline(rows["median"]["RandomSearch"], **_RANDOM_SEARCH_MARK, lw=1)
        ax.set(ylim=(len(y) - 0.4, -0.6), xscale="log")
        ax.autoscale(axis="x")
        ax.set_title(formatting.capitalize_first(problem).replace(", ", ",\n"), size=9)
        ax.set_yticks(y, [formatting.OPTIMIZERS.get(name, name) for name in rows.index], size=style.SMALL_FONT)
        ax.tick_params(axis="x", labelsize=style.SMALL_FONT)
        ticks.set_sparse_x_ticks(ax)
    figure.supxlabel("Best value found; lower is better", size=9.5)
    marks = {"Median, and the middle 80% of seeds": style.ESTIMATE_MARK | {"ls": "-"}}
    layout.add_legend(figure, marks | {"Random search's median": _RANDOM_SEARCH_MARK})
    figure.set_label(f"Dot chart of {optimizer_count} optimizers on: {'; '.join(problems)}.".replace("\n", " "))
    return figure


@defer_drawing
def draw_mean_ranks(ranks: pd.DataFrame) -> Figure:
    """Draw the table of `bbob.estimate_mean_ranks`, which must have RandomSearch."""
    figure, (ax,) = layout.make_panels(1, 0.2 * len(ranks) + 0.8)
    y, names = range(len(ranks)), [formatting.OPTIMIZERS.get(name, name) for name in ranks["optimizer"]]
    plots.draw_horizontal_estimates(ax, y, ranks["mean"], ranks["low"], ranks["high"])
    ax.axvline(ranks.set_index("optimizer")["mean"]["RandomSearch"], **_RANDOM_SEARCH_MARK, lw=1)
    ax.set(ylim=(len(y) - 0.4, -0.6), xlim=(0.5, len(y) + 0.5), xlabel="Mean rank; 1 is best")
    ax.set_yticks(y, names, size=style.SMALL_FONT)
    marks = {"Mean, with 95% interval": style.ESTIMATE_MARK | {"ls": "-"}, "Random search": _RANDOM_SEARCH_MARK}
    layout.add_legend(figure, marks)
    figure.set_label(f"Dot chart of mean rank. From best to worst: {', '.join(names)}.")
    return figure

"""Two illustrations of the ant algorithms, from their traces."""

from matplotlib.figure import Figure

from second_opinion.evaluation.benchmarks import traces
from second_opinion.optimizers import ACO
from second_opinion.rendering.charts import layout, style
from second_opinion.rendering.charts.deferred import defer_drawing

_GENERATIONS = (1, 5, 40)


@defer_drawing
def draw_ant_routes(colony: ACO, seed: int) -> Figure:
    """Draw three generations of `traces.trace_ant_routes`."""
    generations = traces.trace_ant_routes(colony, _GENERATIONS[-1], seed)
    figure, axes = layout.make_panels(len(_GENERATIONS), 2.2, sharey=True)
    for ax, generation in zip(axes, _GENERATIONS, strict=True):
        routes, mean_length = generations[generation - 1]
        ax.plot(routes.T, color=style.BLUE, alpha=0.45)
        ax.plot([0, 4], [0, 0], "o", color=style.TEXT_COLOR)
        ax.set_title(f"Generation {generation}\nmean length {mean_length:.2f}")
        ax.set_xticks([0, 4], ["Nest", "Food"])
    axes[0].set_ylabel("Detour")
    figure.set_label("Three panels of ants' routes from nest to food, in early and late generations.")
    return figure


@defer_drawing
def draw_trapped_walk(seed: int, step_count: int = 200) -> Figure:
    """Draw the result of `traces.simulate_trapped_walk`."""
    walk, radius, trapped_walk = traces.simulate_trapped_walk(step_count, seed)
    figure, (walk_ax, trap_ax) = layout.make_panels(2, 2.7)
    walk_ax.plot(walk, color=style.BLUE)
    walk_ax.set(title="The walk (eq. 1)", xlabel="Iteration", ylabel="Position")
    trap_ax.fill_between(range(len(walk)), -radius, radius, color=style.AMBER, alpha=0.25, lw=0, label="The trap")
    trap_ax.plot(trapped_walk, color=style.BLUE, label="The ant")
    trap_ax.set(title="Rescaled into the trap (eq. 3-5)", xlabel="Iteration", ylabel="Offset from the antlion")
    trap_ax.legend()
    figure.set_label("A random walk, and the same walk inside a trap that narrows round the antlion.")
    return figure

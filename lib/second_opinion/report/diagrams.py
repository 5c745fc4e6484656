"""Diagrams of a pipeline, a fitted network or an optimizer's steps."""

from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.figure import Figure
from sklearn.pipeline import FeatureUnion, Pipeline

from second_opinion.datasets.sources import get_title
from second_opinion.evaluation import Experiment
from second_opinion.rendering.charts import style
from second_opinion.rendering.charts.box_diagram import STEP_COLOR, TERMINAL_COLOR, TUNED_COLOR, Box, Loop, draw_boxes
from second_opinion.rendering.charts.deferred import defer_drawing

_DISPLAYED_PARAMETERS = ("name", "size", "copies", "k", "units", "orientations", "levels", "sigma", "strategy")


def make_chain(*steps: tuple[str, str]) -> list[Box]:
    """Make consecutive boxes from pairs of a title and a detail. Each box is named by its index."""
    terminals = (0, len(steps) - 1)
    return [
        Box(str(i), title, detail, [str(i - 1)] if i else [], TERMINAL_COLOR if i in terminals else STEP_COLOR)
        for i, (title, detail) in enumerate(steps)
    ]


def make_layer_boxes(layers: list[dict[str, Any]]) -> list[Box]:
    """Make a box for each layer of `Experiment.layout`, with its output shape and weight count."""
    boxes = []
    for layer in layers:
        detail = " × ".join(map(str, layer["shape"]))
        if layer["weights"]:
            detail += f"; {layer['weights']:,} weights"
        color = STEP_COLOR if layer["after"] else TERMINAL_COLOR
        boxes.append(Box(layer["name"], layer["name"].replace("_", " "), detail, layer["after"], color))
    return boxes


@defer_drawing
def draw_flow_chart(*steps: tuple[str, str], loop: Loop | None = None) -> Figure:
    """Draw a flow chart from pairs of a title and a detail."""
    return draw_boxes(make_chain(*steps), loop, max_box_width=style.PHONE_WIDTH)


@defer_drawing
def draw_side_by_side(left: Sequence[Box], right: Sequence[Box], loop: Loop | None = None) -> Figure:
    """Draw two chains of boxes in two columns."""
    return draw_boxes([*left, *right], loop)


@defer_drawing
def draw_network(layers: list[dict[str, Any]]) -> Figure:
    """Draw the layers of a fitted network, from `Experiment.layout`."""
    return draw_boxes(make_layer_boxes(layers))


@defer_drawing
def draw_pipeline(experiment: Experiment) -> Figure:
    """Draw the steps of an experiment's pipeline. A tuned step is amber, and lists its tuned hyperparameters."""
    tuning, cohort = experiment.tuning, experiment.cohort
    search_paths = [name.rpartition("__") for name in (tuning.search.space if tuning else ())]
    optimizer_name = type(tuning.search.optimizer).__name__ if tuning else ""
    shape = f"{cohort.size} × {cohort.size} pixels" if cohort.size else f"{len(cohort.columns or ())} columns"
    boxes = [Box("data", get_title(experiment.dataset), shape, color=TERMINAL_COLOR)]

    def add_boxes(step: Any, path: str, parents: list[str]) -> Iterator[str]:
        """Append the boxes of `step`, and yield the names of its outputs."""
        if isinstance(step, Pipeline):
            for name, child in step.steps:
                parents = list(add_boxes(child, f"{path}__{name}".lstrip("_"), parents))
            yield from parents
        elif isinstance(step, FeatureUnion):
            branches = (add_boxes(child, f"{path}__{name}", parents) for name, child in step.transformer_list)
            boxes.append(Box(path, "Concatenate", parents=[output for branch in branches for output in branch]))
            yield path
        elif step is None or isinstance(step, str):  # "drop" or "passthrough"
            yield from () if step == "drop" else parents
        else:
            tuned = [parameter.replace("_", " ") for step_path, _, parameter in search_paths if step_path == path]
            detail = f"{optimizer_name} tunes {', '.join(tuned)}" if tuned else _format_parameters(step)
            title = type(step.transformers[0][1] if hasattr(step, "transformers") else step).__name__
            boxes.append(Box(path, title, detail, parents, TUNED_COLOR if tuned else STEP_COLOR))
            yield path

    outputs = list(add_boxes(experiment.estimator, "", ["data"]))
    boxes.append(Box("class", "Predicted class", ", ".join(experiment.classes), outputs, TERMINAL_COLOR))
    figure = draw_boxes(boxes, max_box_width=3.2)
    return figure


def _format_parameters(step: Any) -> str:
    parameters = step.get_params(deep=False).items()
    return ", ".join(
        f"{name} {value}".removeprefix("name ") for name, value in parameters if name in _DISPLAYED_PARAMETERS
    )


@defer_drawing
def draw_gru_cell(units: int) -> Figure:
    """Draw the gates of one step of a gated recurrent unit."""
    return draw_boxes(
        [
            Box("in", "Input x, and last state h", f"h has {units} units", color=TERMINAL_COLOR),
            Box("reset", "Reset gate", "r = σ(Wr x + Ur h)", ["in"]),
            Box("update", "Update gate", "z = σ(Wz x + Uz h)", ["in"]),
            Box("new", "Candidate state", "h′ = tanh(W x + r · U h)", ["reset"]),
            Box("out", "Next state", "z · h + (1 − z) · h′", ["new", "update"], TERMINAL_COLOR),
        ]
    )

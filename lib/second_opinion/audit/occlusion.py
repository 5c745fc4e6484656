"""Occlusion maps: mask one cell of an image at a time, and measure the change in the model's score."""

from typing import Any

import numpy as np

from second_opinion.datasets.cohort import Samples
from second_opinion.evaluation import Experiment, Published, Study
from second_opinion.evaluation.steps import compute_class_scores, fit_estimator
from second_opinion.stats import metrics
from second_opinion.stats.metrics import Estimate
from second_opinion.storage.records import Outcome


def make_edge_mask(grid: int) -> np.ndarray:
    """Return the mask of the edge cells of a `grid` × `grid` map."""
    return np.pad(np.zeros((grid - 2, grid - 2), bool), 1, constant_values=True)


def compute_occlusion_map(fitted: Any, image: np.ndarray, label: str, fill_image: np.ndarray, grid: int) -> np.ndarray:
    """Return each cell's share of the total absolute change in the score of the true class `label`.

    Each cell is replaced in turn with the pixels of `fill_image`. Probabilities are compared as log odds.
    """
    rows, columns = (np.arange(n) * grid // n for n in image.shape[:2])
    cell_indices = rows[:, None] * grid + columns
    occluded = np.repeat(image[None], grid**2 + 1, axis=0)  # the first image stays unmasked
    for cell_index in range(grid**2):
        occluded[cell_index + 1, cell_indices == cell_index] = fill_image[cell_indices == cell_index]
    scores = compute_class_scores(fitted, occluded)
    is_true_class = np.asarray(fitted.classes_) == label
    score = scores[:, is_true_class].sum(axis=1)
    if hasattr(fitted, "predict_proba"):  # log odds, since probabilities saturate
        score = np.log(score + 1e-12) - np.log(scores[:, ~is_true_class].sum(axis=1) + 1e-12)
    change = np.abs(score[1:] - score[0]) + 1e-12
    return np.asarray(change / change.sum()).reshape(grid, grid)


def run_occlusion(estimator: Any, samples: Samples, protocol: Published, per_class: int, grid: int = 6) -> Outcome:
    """Fit on a protocol's first split, and map up to `per_class` test images of each class.

    Cells are filled from the mean training image. The table `images` has each image's `edge_share`, the share of its
    map in the outer ring. The detail `maps` has each class's average map.
    """
    is_test = next(iter(protocol.test_sets(samples.index).values()))
    fitted = fit_estimator(estimator, samples, is_test)
    fill_image = samples.X[~is_test].mean(axis=0).round().astype(np.uint8)
    selected = samples.index[is_test].groupby("label").head(per_class)
    maps = np.array(
        [compute_occlusion_map(fitted, samples.X[i], label, fill_image, grid) for i, label in selected["label"].items()]
    )
    averages = {
        label: maps[selected["label"] == label].mean(axis=0).round(5).tolist() for label in np.unique(samples.y)
    }
    shares = selected[["sample", "group", "label"]].assign(edge_share=maps[:, make_edge_mask(grid)].sum(axis=1))
    return Outcome({"images": shares}, {"maps": averages})


def format_step_name(result: Experiment) -> str:
    """Return the name of the step that holds an experiment's occlusion maps."""
    return f"{result.name}/occlusion.{result.model}"


def compute_average_maps(
    study: Study, result: Experiment, per_class: int, grid: int = 6
) -> tuple[dict[str, np.ndarray], Estimate, float]:
    """Return each class's average occlusion map, the outer ring's mean share of a map, and its share of the area."""
    arguments = {"estimator": result.estimator, "samples": result.cohort, "protocol": result.splitter}
    record = study.step(format_step_name(result), run_occlusion, **arguments, per_class=per_class, grid=grid)
    maps = {label: np.array(cells) for label, cells in record.details["maps"].items()}
    images = record.tables["images"]
    return maps, metrics.estimate_mean(images["edge_share"], images), float(make_edge_mask(grid).mean())

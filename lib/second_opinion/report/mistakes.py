"""Misclassified images. They come from a dataset, so only local builds show them."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from second_opinion.rendering.charts import style
from second_opinion.rendering.charts.deferred import defer_drawing


@defer_drawing
def draw_misclassified(errors: pd.DataFrame, images: np.ndarray) -> Figure:
    """Draw the images of some rows of `Experiment.errors`, each under its true and predicted class."""
    row_count = math.ceil(len(errors) / 2)
    figure = Figure(figsize=(style.NARROW_WIDTH, 2.3 * row_count), layout="constrained")
    for index, (error, image) in enumerate(zip(errors.itertuples(), images, strict=True), start=1):
        ax = figure.add_subplot(row_count, 2, index)
        ax.imshow(image, cmap="gray", vmin=0, vmax=255)
        ax.set_title(f"True: {error.label}\nPredicted: {error.predicted}", size=9)
        ax.axis("off")
    figure.set_label(f"{len(errors)} misclassified images, each with its true class and its predicted one.")
    return figure

"""Sample images. They come from a dataset, so only local builds show them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from second_opinion.datasets import Cohort
from second_opinion.datasets.sources import get_title
from second_opinion.evaluation import Study
from second_opinion.rendering.charts import layout
from second_opinion.rendering.charts.deferred import defer_drawing


@defer_drawing
def draw_samples(
    study: Study, cohorts: Sequence[Cohort], per_class: int = 2, class_name: str | None = None, transformer: Any = None
) -> Figure:
    """Draw the first images of every class, or of `class_name`, each beside the output of any `transformer`."""
    panels = []
    for cohort in cohorts:
        dataset = study.load_dataset(cohort.dataset)
        rows = cohort.select_rows(dataset)
        labels = dataset.index["label"].to_numpy()[rows]
        for label in [class_name] if class_name else np.unique(labels):
            for image in cohort.read_rows(dataset, rows[labels == label][:per_class]):
                panels.append((f"{get_title(cohort.dataset)}\n{label}", image))
                if transformer is not None:
                    panels.append((f"after\n{type(transformer).__name__}", transformer.transform(image[None])[0]))
    figure, axes = layout.make_panels(len(panels), 2.3, max_columns=4)
    figure.phone_column_count, figure.phone_row_height = 2, 2.1
    for ax, (title, image) in zip(axes, panels, strict=True):
        ax.imshow(image, cmap="gray", vmin=0, vmax=255)
        ax.set_title(title, size=9)
        ax.axis("off")
    figure.set_label(f"{len(panels)} images from {' and '.join(get_title(cohort.dataset) for cohort in cohorts)}.")
    return figure

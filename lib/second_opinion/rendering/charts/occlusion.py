"""Occlusion maps."""

import numpy as np
from matplotlib.figure import Figure

from second_opinion.datasets.sources import get_title
from second_opinion.rendering.charts import layout, plots, style
from second_opinion.rendering.charts.deferred import defer_drawing
from second_opinion.rendering.formatting import format_percent, format_percentage

_RING_MARK: style.Mark = {"color": style.TEXT_COLOR, "lw": 1}


@defer_drawing
def draw_occlusion_maps(maps: dict[str, np.ndarray]) -> Figure:
    """Draw a heat map for each title. A map is a square array of fractions that sum to 1."""
    figure, axes = layout.make_panels(len(maps), 2.9, max_columns=3 if len(maps) % 3 == 0 else 2)
    maps = {"\n".join(map(get_title, title.split("\n"))): shares for title, shares in maps.items()}
    max_share = max(shares.max() for shares in maps.values())
    for ax, (title, shares) in zip(axes, maps.items(), strict=True):
        labels = [[format_percent(share) for share in row] for row in shares]
        plots.draw_heatmap(ax, shares, labels, max_share, style.SMALL_FONT)
        edge = len(shares) - 1
        ax.plot([1, edge, edge, 1, 1], [1, 1, edge, edge, 1], **_RING_MARK)
        ax.set(title=title, aspect="equal")
        ax.axis("off")
    layout.add_legend(figure, {"The inner edge of the outer ring": _RING_MARK})
    peaks = (f"{title} peaks at {format_percentage(shares.max())}" for title, shares in maps.items())
    figure.set_label(f"Occlusion maps on a grid over the image: {'; '.join(peaks)}.".replace("\n", " "))
    return figure

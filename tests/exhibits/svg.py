"""The data in a chart's SVG: the position of each mark, and the ticks that give those positions their values."""

import re
from dataclasses import dataclass, replace
from xml.etree import ElementTree

import numpy as np

KIND_BY_ARTIST = {
    "PathCollection": "points",
    "LineCollection": "intervals",
    "line2d": "lines",
    "FillBetweenPolyCollection": "bands",
}


@dataclass(frozen=True)
class Axis:
    """The labels and pixel positions of the ticks, and the pixel positions of the two ends."""

    labels: list[str]
    positions: list[float]
    ends: tuple[float, float]

    def convert_to_pixels(self, values, scale):
        """`scale` is "linear", "log", "index" (tick i has the value i), or the pair of values at the two ends."""
        if isinstance(scale, tuple):
            return np.polyval(np.polyfit(scale, self.ends, 1), values)
        ticks = range(len(self.labels)) if scale == "index" else [float(x.replace("−", "-")) for x in self.labels]
        if scale == "log":
            ticks, values = np.log10(ticks), np.log10(values)
        return np.polyval(np.polyfit(ticks, self.positions, 1), values)


@dataclass(frozen=True)
class Panel:
    """One Matplotlib axes. `marks` has arrays of pixel coordinates by kind, and `text` its annotations and legend."""

    title: str
    x: Axis
    y: Axis
    marks: dict[str, list[np.ndarray]]
    text: str

    def convert_to_pixels(self, coordinates, scales):
        """Convert an array whose last dimension is (x, y). `scales` has the scale of each axis."""
        x, y = np.moveaxis(np.asarray(coordinates, float), -1, 0)
        return np.stack([self.x.convert_to_pixels(x, scales[0]), self.y.convert_to_pixels(y, scales[1])], axis=-1)


def list_groups(parent, artist):
    return [group for group in parent.iterfind("{*}g") if re.fullmatch(rf"{artist}_\d+", group.get("id", ""))]


def read_text(group):
    return " ".join(text.text or "" for text in group.iterfind(".//{*}text"))


def read_vertices(path):
    return np.array(re.findall(r"-?[\d.]+(?:e-?\d+)?", path.get("d", "")), float).reshape(-1, 2)


def read_marks(group, kind):
    """Read the coordinates of an artist's marks. Unfilled markers are the papers' claims, and are omitted."""
    uses = group.findall(".//{*}use")
    offsets = [np.array([[float(use.get("x")), float(use.get("y"))]]) for use in uses]
    paths = group.findall(".//{*}path" if kind == "bands" else "{*}path")
    if kind == "points":
        is_unfilled = all(re.search("fill: none|fill-opacity: 0;", mark.get("style")) for mark in uses + paths)
        assert is_unfilled or not paths, "filled markers must be <use> elements"
        return [] if is_unfilled else offsets
    offset = offsets[0] if kind == "bands" and offsets else 0
    return [vertices + offset for vertices in map(read_vertices, paths) if len(vertices)]


def read_axis(axes, dimension):
    ticks = [
        tick for axis in list_groups(axes, "matplotlib.axis") for tick in list_groups(axis, "xy"[dimension] + "tick")
    ]
    grid_lines = [path for tick in ticks for path in tick.iterfind("{*}g/{*}path")]
    frames = [read_vertices(patch[0])[:, dimension] for patch in list_groups(axes, "patch")]
    ends = (frames[0].min(), frames[0].max()) if frames else ()
    labels = list(filter(None, map(read_text, ticks)))
    return Axis(labels, [read_vertices(path)[0, dimension] for path in grid_lines], ends)


def read_panels(svg, has_titles):
    """Read a figure's panels. A shared axis without labels takes those of the panel before it."""
    panels = []
    for axes in list_groups(ElementTree.fromstring(svg).find("{*}g"), "axes"):
        annotations = [read_text(group) for group in list_groups(axes, "text")]
        title = annotations.pop() if has_titles and annotations else ""
        annotations += map(read_text, list_groups(axes, "legend"))
        x, y = read_axis(axes, 0), read_axis(axes, 1)
        if panels and not y.labels:
            y = replace(y, labels=panels[-1].y.labels)
        artists = {group.get("id", "").rpartition("_")[0] for group in axes.iterfind("{*}g")}
        marks = {
            KIND_BY_ARTIST.get(artist, artist): [
                mark for group in list_groups(axes, artist) for mark in read_marks(group, KIND_BY_ARTIST.get(artist))
            ]
            for artist in artists - {"", "patch", "matplotlib.axis", "text", "legend", "QuadMesh"}
        }
        text = " ".join(line for line in annotations if not line.startswith("←"))  # "←" precedes an off-scale claim
        panels.append(Panel(title, x, y, marks, text))
    return panels

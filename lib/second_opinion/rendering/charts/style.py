"""The theme, colours and marks that all figures share."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
from matplotlib.rcsetup import cycler

Mark = dict[str, Any]  # keyword arguments of `Line2D`

DESKTOP_WIDTH, PHONE_WIDTH = 8.4, 3.6  # inches: the width of the text column
NARROW_WIDTH = 4.2  # inches: a figure this wide is scaled to fit a phone, and is not restacked
SMALL_FONT = 8  # points, or 11 pixels on a phone: the minimum for any text

# Indices into the colour cycle, which `use_style` sets to seaborn's "colorblind" palette.
BLUE, AMBER, GREEN, VERMILION, PURPLE, BROWN = "C0", "C1", "C2", "C3", "C4", "C5"
TEXT_COLOR, GREY = "#222222", "#767676"
SERIES_COLORS = (BLUE, AMBER, GREEN, PURPLE, BROWN, GREY)  # vermilion is reserved for claims
SERIES_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (1, 3)))

CLAIM_MARK: Mark = {"marker": "D", "ms": 6.5, "color": VERMILION, "mfc": "none", "mew": 1.6, "ls": "none", "zorder": 4}
QUOTE_MARK: Mark = CLAIM_MARK | {"color": GREY, "mew": 1.1}
ESTIMATE_MARK: Mark = {"marker": "o", "ms": 5, "color": BLUE, "ls": "none", "zorder": 3}
DIAGONAL_MARK: Mark = {"color": GREY, "ls": ":", "lw": 1.3}

_THEME_OVERRIDES: dict[str, Any] = {
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # text is measured in the first, and the second is equally wide
    "font.size": 9.5,
    "text.color": TEXT_COLOR,
    "text.parse_math": False,
    "axes.labelcolor": TEXT_COLOR,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # automatic placement would measure the ticks at every draw
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#bbbbbb",
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "patch.force_edgecolor": False,
    "xtick.color": TEXT_COLOR,
    "ytick.color": TEXT_COLOR,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "svg.fonttype": "none",  # text elements draw faster than paths, at a third of the size
    "svg.hashsalt": "second-opinion",  # the default salt of element ids is random
}


def use_style() -> AbstractContextManager[None]:
    """Apply seaborn's theme and palette inside a `with` block, and restore the user's `rcParams` after it."""
    import seaborn as sns

    palette = {"axes.prop_cycle": cycler(color=sns.color_palette("colorblind"))}
    rc_params: Any = {**sns.axes_style("whitegrid"), **palette, **_THEME_OVERRIDES}
    return mpl.rc_context(rc_params)

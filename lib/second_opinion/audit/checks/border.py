"""Check whether the image border predicts the label."""

from second_opinion.audit.checks.case import IMAGES, LIST
from second_opinion.audit.checks.shortcut import Shortcut


class Border(Shortcut):
    """Scores a model whose only input is the outer tenth of each image.

    Parameters
    ----------
    z_threshold, min_effect_size, max_detection_limit : float
        The thresholds of `Shortcut`.
    """

    kind = "border"
    title = "Image border"
    data_kinds = (IMAGES, LIST)
    baseline_names = ("border_only", "border_network")
    input_description = "the outer tenth of each image"
    missing_input_remedy = "Supply the images."
    remedy = (
        "Look there for markers, text and padding. Unless the disease itself reaches the edge, the classes differ in "
        "their source, which cropping would hide and not remove: draw every class from the same scanners."
    )

"""Check whether a row's position in the file predicts the label."""

from second_opinion.audit.checks.base import SUSPECTED
from second_opinion.audit.checks.case import TABLE
from second_opinion.audit.checks.shortcut import Shortcut


class RowOrder(Shortcut):
    """Scores a model whose only input is the row number. Sorting alone is harmless, so a fault is only suspected.

    Parameters
    ----------
    z_threshold, min_effect_size, max_detection_limit : float
        The thresholds of `Shortcut`.
    """

    kind = "row_order"
    title = "Order of the rows"
    data_kinds = (TABLE,)
    fault_status = SUSPECTED
    baseline_names = ("row_order",)
    input_description = "the row's position in the file"
    remedy = (
        "Find out why. If neighbouring rows come from one patient, site or batch, name that column as the group: "
        "shuffling would hide that leak, and not remove it. If the file is only sorted by class, keep row numbers "
        "and running ids out of the inputs."
    )

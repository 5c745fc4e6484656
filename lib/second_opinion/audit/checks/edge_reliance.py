"""Check whether the model relies on the edge of the image."""

from dataclasses import dataclass
from functools import partial

from second_opinion.audit.checks.base import CLEAR, NOT_CHECKED, SUSPECTED, Check, Result
from second_opinion.audit.checks.case import IMAGES, Case
from second_opinion.stats.percentages import format_percentage


@dataclass(frozen=True)
class EdgeReliance(Check):
    """Compares the outer ring's share of the occlusion maps with its share of the image area.

    Parameters
    ----------
    min_effect_size : float, default=0.1
        The minimum difference between the two shares, for a suspected fault.
    """

    min_effect_size: float = 0.1

    kind = "border"
    title = "Occlusion map"
    data_kinds = (IMAGES,)

    def run(self, case: Case) -> Result:
        """Evaluate the occlusion maps. The result flags each class's average map."""
        if case.occlusion is None:
            return self.result(NOT_CHECKED, "Occlusion maps are drawn for a paper's method.", "Name one as method.")
        maps, edge_share, edge_area = case.occlusion
        evidence = (
            f"The outer ring holds {edge_share} of the effect of covering a cell, and "
            f"{format_percentage(edge_area, 0)} of the area."
        )
        make_result = partial(self.result, estimates={"share of the effect": edge_share}, flagged=maps)
        if edge_share.low > edge_area and edge_share.value > edge_area + self.min_effect_size:
            remedy = "The ring is a sixth of the image wide. Unless the disease lies there, look for markers and text."
            return make_result(SUSPECTED, evidence, remedy)
        return make_result(
            CLEAR, f"{evidence} That rules out a share of more than {format_percentage(edge_share.high)}."
        )

"""Table cells and tables that show estimates with their confidence intervals."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from second_opinion.rendering.cells import ScoreCell
from second_opinion.rendering.table import ReportTable
from second_opinion.stats.metrics import Estimate


def make_score_cell(value: float, low: float = math.nan, high: float = math.nan, signed: bool = False) -> ScoreCell:
    """Make a cell from a fraction and the limits of its interval. `signed` marks a difference."""
    return ScoreCell(float(value), float(low), float(high), signed)


def make_estimate_cell(estimate: Estimate, signed: bool = False) -> ScoreCell:
    """Make a cell from an estimate. `signed` marks a difference."""
    return ScoreCell(estimate.value, estimate.low, estimate.high, signed)


def tabulate_estimates(
    rows: Sequence[dict[str, Any]], signed: Sequence[str] = (), sources: Collection[str] = ()
) -> ReportTable:
    """Make a table from rows that map headings to cells or estimates. `signed` names the columns of differences."""
    cell_rows = [
        {
            heading: make_estimate_cell(value, heading in signed) if isinstance(value, Estimate) else value
            for heading, value in row.items()
        }
        for row in rows
    ]
    return ReportTable(pd.DataFrame(cell_rows, dtype=object), sources)

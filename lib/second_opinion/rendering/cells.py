"""Table cells other than text. The page and the CSV both take their digits from a cell's `fields`."""

import math
from dataclasses import dataclass
from functools import cached_property

from markupsafe import Markup

from second_opinion.rendering.environment import render_macro
from second_opinion.rendering.formatting import format_claim, format_percent


def make_badge(status: str) -> Markup:
    """Render a verdict or a check's status, which the style sheet colours."""
    return render_macro("inline.badge", status)


@dataclass(frozen=True)
class ScoreCell:
    """A score in percent, or if `signed` a difference in percentage points, above its 95% interval.

    `value`, `low` and `high` are fractions.
    """

    value: float
    low: float = math.nan
    high: float = math.nan
    signed: bool = False
    digits: int = 1

    @property
    def unit(self) -> str:
        """Either "%" or "points"."""
        return "points" if self.signed else "%"

    @cached_property
    def fields(self) -> dict[str, str]:
        """The formatted value under the key "", and any limits under "low" and "high"."""
        if math.isnan(self.value):
            return {"": "undefined"}
        fractions = {"": self.value}
        if not math.isnan(self.low):
            fractions |= {"low": self.low, "high": self.high}
        return {name: format_percent(fraction, self.digits, self.signed) for name, fraction in fractions.items()}

    def __html__(self) -> Markup:
        return render_macro("table.score_cell", self.fields)


@dataclass(frozen=True)
class ClaimCell:
    """A claimed fraction or NaN, our measurement or None, and the verdict or "".

    `quoted` marks a figure that the paper takes from another study.
    """

    claimed: float
    measured: ScoreCell | None
    verdict: str
    quoted: bool = False
    unit = "%"

    @cached_property
    def fields(self) -> dict[str, str]:
        """The formatted values of those of "claimed", "measured", "low", "high" and "verdict" that are present."""
        fields = {}
        if not math.isnan(self.claimed):
            fields["claimed"] = format_claim(self.claimed)
        if self.measured:
            fields |= {name or "measured": text for name, text in self.measured.fields.items()}
        if self.verdict:
            fields["verdict"] = self.verdict
        return fields

    def __html__(self) -> Markup:
        return render_macro("table.claim_cell", self)

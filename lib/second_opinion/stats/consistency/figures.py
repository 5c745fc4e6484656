"""Read a score or a count as a journal prints it."""

import math
import re
from numbers import Integral, Real
from typing import NamedTuple

from second_opinion.errors import UserError

METRICS = {
    "accuracy": "accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
    "npv": "NPV",
    "f1": "F-score",
    "mcc": "MCC",
    "balanced_accuracy": "balanced accuracy",
}
PER_CLASS = ("sensitivity", "specificity", "precision", "npv", "f1")
BINARY, MACRO, WEIGHTED, MICRO = AVERAGES = ("binary", "macro", "weighted", "micro")
ANY = "any"  # in place of an average: whichever of them fits
MAX_COUNT = 10**9
EPSILON = 1e-12  # covers floating-point error at the ends of a figure's range
OPEN_BOUND_MARGIN = 1e-11  # truncation to 80 covers all that is short of 81, and not 81 itself

FINEST_UNIT = 1e-6  # later digits may be the noise of single precision
_MISSING = re.compile(r"[-–—−_.?/×x]*|n\.?/?[ard]\.?|nan|none|null|#n/a|not (reported|available|applicable)")
_MARKS = r"(?:[\s*†‡§¶#^↑↓,¹²³⁰⁴-⁹ᵃ-ᶻʰ-ʸª]|\(?[a-z]\)?(?![a-z])|\[[\w,\s–-]+\])*"
_FIGURE = re.compile(
    r"[*\s'~≈]*(?P<bound>[<>≤≥]=?)?\s*(?P<sign>[-−–+])?"
    r"(?P<whole>\d*)(?:[.,·](?P<decimals>\d*))?(?:e(?P<exponent>[-+]?\d\d?))?\s*(?P<percent>%)?"
    rf"{_MARKS}(?P<spread>(?:±|\+/?[-−]|\\pm)\s*[\d.,·]+\s*%?|\(\s*(?:±|sd)?\s*[\d.,·]+\s*%?\s*\))?"
    rf"\s*(?P<bracket>[(\[][^()\[\]]*[)\]])?\s*(?P<late_percent>%)?{_MARKS}",
    re.ASCII,
)
_QUARTILES = re.compile(r"(?!.*\bci\b).*\d[\s%]*(?:[-–—−,;]|to)\s*\d.*")


class Figure(NamedTuple):
    """One printed score, and the range that its true value lies in.

    Attributes
    ----------
    metric : str
        A key of `METRICS`.
    text : str
        The number as printed.
    value, low, high : float
        The number, and the ends of its range, as fractions.
    average : str
        One of `AVERAGES`, or "" if the manuscript does not say.
    spread : bool
        Whether it came with a standard deviation, which suggests a mean of several runs.
    bare : bool
        Whether it was read as a fraction only because it is at most 1 and has no % sign.
    unit : float
        The value of its last digit, or 0 if its range already covers every way of rounding.
    has_range : bool
        Whether it came with a range that is not called a confidence interval, as a median does.
    from_float : bool
        Whether it was passed as a float, which keeps no trailing zeros.
    """

    metric: str
    text: str
    value: float
    low: float
    high: float
    average: str = ""
    spread: bool = False
    bare: bool = False
    unit: float = 0.0
    has_range: bool = False
    from_float: bool = False

    def __str__(self) -> str:
        return f"{self.label} {self.text}"

    @property
    def label(self) -> str:
        """The metric in words, such as "macro F-score"."""
        if self.average in ("", BINARY, ANY):
            return METRICS[self.metric]
        return f"{self.average} {METRICS[self.metric]}"

    def as_percentage(self) -> "Figure":
        """Read a bare number as a percentage."""
        percentage = read_figure(self.metric, f"{self.text}%", self.average)
        return percentage._replace(spread=self.spread, has_range=self.has_range, from_float=self.from_float)

    def with_unit(self, unit: float) -> "Figure":
        """Return the figure as if it were printed with trailing zeros down to a digit worth `unit`."""
        if self.unit < 2 * unit or "e" in self.text:
            return self._replace(from_float=False)
        whole, _, decimals = self.text.partition(".")
        digit_count = round(-math.log10(unit)) - (0 if self.bare else 2)
        return read_figure(self.metric, f"{whole}.{decimals.ljust(digit_count, '0')}", self.average)


def is_missing(cell: object) -> bool:
    """Return whether a cell holds no value."""
    return cell is None or bool(_MISSING.fullmatch(str(cell).strip().casefold()))


def read_figure(metric: str, printed: object, average: str = "") -> Figure:
    """Read a score. Its range allows for both rounding and truncation at its last digit.

    Examples
    --------
    >>> figure = read_figure("accuracy", "98.6 ± 0.4*")
    >>> round(figure.low, 4), round(figure.high, 4)
    (0.9855, 0.987)
    """
    text = " ".join(str(printed).split())
    from_float = isinstance(printed, Real) and not isinstance(printed, Integral)
    if from_float:
        text = text.removesuffix(".0")  # Python writes this zero whether or not the manuscript does
    match = _FIGURE.fullmatch(text.casefold()) if len(text) <= 80 else None
    if not match or not (match["whole"] or match["decimals"]):
        raise UserError(f"{metric} must be a score such as 98.6 or 0.986, not {text[:40]!r}.")
    whole, decimals = _strip_float_noise(match["whole"] or "0", match["decimals"] or "")
    exponent = int(match["exponent"] or 0)
    sign = "-" if match["sign"] in ("-", "−", "–") else ""
    digits = f"{sign}{whole}.{decimals}".rstrip(".")
    if exponent:
        digits += f"e{exponent}"
    number, unit = float(digits), 10.0 ** (exponent - len(decimals))
    minimum = -100 if metric == "mcc" else 0
    if not minimum <= number <= 100:
        raise UserError(f"{metric} must be from {minimum} to 100, not {digits}.")

    percent = "%" if match["percent"] or match["late_percent"] else ""
    is_bare = not percent and abs(number) <= 1
    if not is_bare:
        number, unit = number / 100, unit / 100
    elif unit >= 1:  # a fraction is never rounded to a whole number: a spreadsheet has dropped the zeros of 1.00
        unit = 0.01
    unit = max(unit, FINEST_UNIT)
    if sign:  # truncation goes towards zero, or downwards
        low, high = number - unit, number + unit
    elif number == 0:
        low, high = -unit, unit - OPEN_BOUND_MARGIN
    else:
        low, high = number - unit / 2, number + unit - OPEN_BOUND_MARGIN
    bound = match["bound"] or ""
    if bound.startswith((">", "≥")):
        high = 1.0
    elif bound:
        low = -1.0
    figure = Figure(
        metric, f"{bound}{digits}{percent}", number, low, high, average, bool(match["spread"]), is_bare, unit
    )
    return figure._replace(has_range=bool(_QUARTILES.fullmatch(match["bracket"] or "")), from_float=from_float)


def _strip_float_noise(whole: str, decimals: str) -> tuple[str, str]:
    """Remove floating-point noise: a rounded 98.63 may be written as 98.63000000000001 or 98.62999725."""
    if len(decimals) < 8:
        return whole, decimals
    number = float(f"{whole}.{decimals}")
    for decimal_count in range(2, 6 if number <= 1 else 4):
        if abs(round(number, decimal_count) - number) <= 1e-7 * number:
            whole, _, decimals = f"{number:.{decimal_count}f}".partition(".")
            break
    return whole, decimals


def read_count(name: str, printed: object, minimum: int = 1) -> int:
    """Parse an integer, with or without thousands separators."""
    text = " ".join(str(printed).split()).strip("*†‡")
    if re.fullmatch(r"[1-9]\d{0,2}\.000", text):
        raise UserError(f"{name} of {text} can be read in two ways. Write {text[:-4]} or {text[:-4]}000.")
    if re.fullmatch(r"[1-9]\d{0,2}(\D\d\d)*([,. '’_]\d{3})+", text):
        text = re.sub(r"\D", "", text)
    match = re.fullmatch(r"\+?([0-9]{1,12})([.,]0*)?", text)
    if not match or not minimum <= int(match[1]) <= MAX_COUNT:
        raise UserError(f"{name} must be a whole number from {minimum} to {MAX_COUNT:,}, not {str(printed)[:40]!r}.")
    return int(match[1])

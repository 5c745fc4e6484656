"""The percentage formatters. Tables, charts, sentences and messages all round a score through them."""


def format_percent(fraction: float, digits: int | None = 1, signed: bool = False) -> str:
    """Format a fraction in percent or percentage points, without the unit.

    The fraction is first rounded to the six decimals of `results.csv`: two computations of one score can differ in
    their last bits, and would otherwise round to either side of a tie. `digits=None` is for a parameter rather than
    a measurement, and gives up to six significant digits with no trailing zeros.

    Examples
    --------
    >>> format_percent(0.6965), format_percent(0.69649999999), format_percent(-0.082, signed=True)
    ('69.7', '69.7', '−8.2')
    """
    sign = "+" if signed else ""
    text = f"{100 * fraction:{sign}g}" if digits is None else f"{round(float(fraction), 6):{sign}.{digits}%}"
    return text.removesuffix("%").replace("-", "−")


def format_percentage(fraction: float, digits: int | None = 1) -> str:
    """Format a fraction as `format_percent` does, followed by the % sign.

    Examples
    --------
    >>> format_percentage(0.6965), format_percentage(0.5, 0), format_percentage(0.005, None)
    ('69.7%', '50%', '0.5%')
    """
    return f"{format_percent(fraction, digits)}%"

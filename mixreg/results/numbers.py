"""Numbers as text. A missing one is blank."""

import math
from collections.abc import Iterable, Sequence


def significant(value: float, digits: int = 4) -> str:
    """Write a number to so many significant digits, without an exponent unless it is extreme."""
    if math.isnan(value):
        return ""
    if value == 0 or math.isinf(value):
        return f"{value:g}"
    magnitude = math.floor(math.log10(abs(value)))
    if not -5 < magnitude < 9:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(0, digits - 1 - magnitude)}f}"


def to_error(value: float, error: float) -> str:
    """Write an estimate to the third digit of its standard error, or else to four digits."""
    if not (0 < error < math.inf and math.isfinite(value) and value != 0):
        return significant(value)
    decimals = 2 - math.floor(math.log10(error))
    if -7 < decimals < 8:
        return fixed(value, max(0, decimals))
    return significant(value, min(12, max(2, math.floor(math.log10(abs(value))) + decimals + 1)))


def fixed(value: float, decimals: int = 2) -> str:
    """Write a number to so many decimals."""
    if abs(value) >= 1e9:
        return significant(value)
    return "" if math.isnan(value) else f"{value:.{decimals}f}"


def p_value(value: float) -> str:
    """Write a p-value to three decimals."""
    return "<0.001" if value < 0.001 else fixed(value, 3)


def count(value: float) -> str:
    """Write a count with separators, and with decimals only if it has them."""
    return f"{value:,.0f}" if float(value).is_integer() else f"{value:,.1f}"


def counted(value: float, noun: str) -> str:
    """Write "1 row" or "2 rows"."""
    return f"{count(value)} {noun}{'' if value == 1 else 's'}"


def listed(items: Iterable[object], most: int = 5) -> str:
    """Write "a, b and c", cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def span(values: Sequence[int]) -> str:
    """Write rising whole numbers, as "1..9" if none is skipped."""
    if len(values) > 2 and values[-1] - values[0] == len(values) - 1:
        return f"{values[0]}..{values[-1]}"
    return ", ".join(map(str, values))

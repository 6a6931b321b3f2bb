"""R's functions of numbers and of constants, where NumPy's differ or are missing."""

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np

from mixreg.core import limits
from mixreg.formula.values import Basis, Factor, as_count, as_line, as_list, as_numbers, elementwise


def log(x: Any, base: Any = np.e) -> Any:
    """R's log, which is exact at the powers of 2 and of 10."""
    exact = (
        {np.e: np.log, 2: np.log2, 10: np.log10}.get(base)
        if isinstance(base, int | float)
        else None
    )
    if exact is not None:
        return elementwise(exact)(x)
    return elementwise(lambda values, bases: np.log(values) / np.log(bases))(x, base)


def rounded(x: Any, digits: Any = 0) -> Any:
    """R's round: to the nearer decimal, so that 0.15, which is stored a little low, gives 0.1."""
    x, unit = as_numbers(x), 10.0 ** np.floor(as_numbers(digits) + 0.5)
    steps = np.floor(x * unit)
    down, up = steps / unit, np.ceil(x * unit) / unit
    is_down = (x - down < up - x) | ((x - down == up - x) & (steps % 2 == 0))
    nearest = np.where(is_down, down, up)
    return np.where(np.abs(steps) < 1e15, np.rint(nearest) if np.all(unit <= 1) else nearest, x)[()]


def significant(x: Any, digits: Any = 6) -> Any:
    """R's signif."""
    x = as_numbers(x)
    places = as_count(digits, "digits") - 1 - np.floor(np.log10(np.where(x == 0, 1, np.abs(x))))
    unit = 10.0 ** np.abs(places)
    return np.where(places > 0, np.rint(x * unit) / unit, np.rint(x / unit) * unit)[()]


def combine(*values: Any) -> list[Any]:
    """R's c."""
    combined: list[Any] = []
    for value in values:
        combined += as_list(value)
        _check_length(len(combined))
    return combined


def sequence(from_: Any, to: Any = None, by: Any = None, length_out: Any = None) -> list[Any]:
    """R's seq, which also counts down, and never passes its end."""
    if not all(part is None or np.isscalar(part) for part in (from_, to, by)):
        raise TypeError("the ends of a sequence must be single numbers")
    if length_out is not None:
        count = as_count(length_out, "length.out")
        _check_length(count)
        if to is not None and by is not None:
            raise TypeError("seq() takes two of to, by and length.out")
        if to is not None:
            return np.linspace(from_, to, count).tolist()
        return (from_ + np.arange(count) * (1 if by is None else by)).tolist()
    if to is None:
        from_, to = 1, from_
    step = (1 if to >= from_ else -1) if by is None else by
    steps = np.floor(as_numbers(to - from_) / step + 1e-10) if to != from_ else 0
    if not steps >= 0:
        raise ValueError("the step of seq() leads away from its end")
    _check_length(steps + 1)
    values = from_ + np.arange(int(steps) + 1) * step
    return (values if by is None else values.clip(*sorted([from_, to]))).tolist()


def _check_length(count: float) -> None:
    limits.check("constants", count, "A sequence in the formula has")


def bind(*values: Any) -> Basis:
    """R's cbind."""
    lines = [line for value in values for line in np.atleast_2d(as_numbers(value))]
    limits.check("columns", len(lines), "cbind() makes")
    return Basis.numbered(np.broadcast_arrays(*lines))


def across(summary: Callable[..., Any]) -> Callable[[Basis], Any]:
    """Return R's rowSums or rowMeans."""
    return lambda x: summary(np.atleast_2d(as_numbers(x)), axis=0)


def find_interval(x: Any, vec: Any) -> Any:
    """R's findInterval."""
    x, breaks = as_line(x), as_numbers(as_list(vec))
    if (np.diff(breaks) < 0).any():
        raise ValueError("the breaks must be sorted")
    return np.where(np.isnan(x), np.nan, np.searchsorted(breaks, x, side="right"))


def as_date(x: Any) -> Any:
    """R's as.Date, in the days in which dates are read."""
    if not isinstance(x, str):
        return np.floor(as_numbers(x))
    return (datetime.date.fromisoformat(x.replace("/", "-")) - datetime.date(1970, 1, 1)).days


def survival(time: Any, event: Any = True, *more: Any, type: str = "right", _state: Any) -> Basis:
    """R's Surv: the times, and 1 where the event was seen or 0 where the time is censored."""
    if more or type != "right":
        raise TypeError("only right-censoring, Surv(time, event), is fitted. See also censored=")
    if isinstance(event, Factor):
        raise TypeError("the event is text or a factor. Say which value it is: status == 'dead'")
    time, event = np.broadcast_arrays(as_line(time), as_numbers(event))
    if not _state:
        _state["censored"] = int(event.max() == 2)
    seen = event - _state["censored"]
    if (is_other := (seen != 0) & (seen != 1)).any():
        raise ValueError(
            f"the event must be 0 and 1, 1 and 2, or logical, but is also {event[is_other][0]:g}. "
            "Say which value it is, as in status == 1"
        )
    return Basis(np.array([time, seen]), ["time", "event"])


def special(name: str) -> Callable[[Any], Any]:
    """Return one of SciPy's special functions, which are slow to import."""

    def applied(x: Any) -> Any:
        from scipy import special

        return elementwise(getattr(special, name))(x)

    return applied


def summary(statistic: Callable[..., Any]) -> Callable[..., Any]:
    """Return a statistic of a whole column, which keeps its value at the fit."""

    def learnt(x: Any, *more: Any, na_rm: bool = True, _state: Any) -> Any:
        if more and statistic not in (np.min, np.max, np.sum):
            raise TypeError("it takes one column")
        if not _state:
            values = np.concatenate([np.ravel(as_numbers(each)) for each in (x, *more)])
            _state["value"] = np.asarray(statistic(values)).tolist()
        return _state["value"]

    return learnt


def quantile(
    x: Any,
    probs: Any = (0, 0.25, 0.5, 0.75, 1),
    na_rm: bool = True,
    names: bool = True,
    *,
    _state: Any,
) -> Any:
    """R's quantile, which keeps its value at the fit."""
    if not _state:
        _state["value"] = quantiles(as_line(x), as_numbers(probs)).tolist()
    return _state["value"]


def quantiles(x: Any, probabilities: Any) -> Any:
    """Return quantiles by R's default rule, with its rounding, which decides the side of ties."""
    if not np.all((probabilities >= 0) & (probabilities <= 1)):
        raise ValueError("probs must lie between 0 and 1")
    rank = 1 + (len(x) - 1) * probabilities
    below, above = (side(rank).astype(int) - 1 for side in (np.floor, np.ceil))
    ordered, share = np.partition(x, np.union1d(below, above)), rank % 1
    low, high = ordered[below], ordered[above]
    return np.where(low == high, low, (1 - share) * low + share * high)

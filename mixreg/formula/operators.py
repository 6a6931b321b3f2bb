"""Arithmetic, comparisons and logic inside a call, as R does them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mixreg.formula.functions import sequence
from mixreg.formula.tokens import RANGE
from mixreg.formula.values import (
    Factor,
    Logical,
    as_character,
    as_list,
    as_numbers,
    as_text,
    elementwise,
)


def _arithmetic(function: np.ufunc, left: Any, right: Any) -> Any:
    # In floats, no power can take long. Whole results stay whole, for the caller's functions.
    result = elementwise(function)(left, right)
    are_whole = isinstance(left, int) and isinstance(right, int) and function is not np.divide
    return int(result) if are_whole and abs(result) < 2**53 and result % 1 == 0 else result


def _logical(truth: Any, unknown: Any = False) -> Any:
    values = np.where(unknown, np.nan, truth)
    return Logical(values) if values.ndim or np.isnan(values) else bool(values)


def _as_number(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    try:
        return {"TRUE": 1.0, "FALSE": 0.0}[text] if text in ("TRUE", "FALSE") else float(text)
    except ValueError:
        raise ValueError(
            f"numbers are compared with the text {text!r}. For a date, write as.Date({text!r})"
        ) from None


def _compare(function: np.ufunc, left: Any, right: Any) -> Any:
    factors = [side for side in (left, right) if isinstance(side, Factor)]
    if not factors:
        left, right = (as_numbers(_as_number(side)) for side in (left, right))
        return _logical(function(left, right), np.isnan(left) | np.isnan(right))
    is_ranked = function not in (np.equal, np.not_equal) and not factors[0].is_text
    if not is_ranked:
        sides = [as_character(left), as_character(right)]
        levels = sorted({*sides[0].levels, *sides[1].levels})
    elif factors[0].is_ordered:
        sides, levels = [Factor.of(left), Factor.of(right)], factors[0].levels
    else:
        raise TypeError("the levels of this factor have no order. See ordered()")
    ranks = [side.positions(levels) for side in sides]
    if min(rank.min() for rank in ranks) < 0:
        raise ValueError(f"the factor is compared with none of its levels, {levels}")
    return _logical(function(*ranks))


def _is_in(values: Any, choices: Any) -> Any:
    choices = as_list(choices)
    if isinstance(values, Factor | str):
        return _logical(as_character(values).positions(list(map(as_text, choices))) >= 0)
    return _logical(np.isin(as_numbers(values), as_numbers(list(map(_as_number, choices)))))


def truth_of(value: Any) -> Any:
    """Return 1 where a value is not 0, and NaN where it is NaN."""
    return value.truth if isinstance(value, Logical) else np.sign(np.abs(as_numbers(value)))


def _connect(deciding: int, left: Any, right: Any) -> Any:
    # One false side decides "and", and one true side decides "or", even if the other is unknown.
    left, right = truth_of(left), truth_of(right)
    is_decided = (left == deciding) | (right == deciding)
    return _logical(is_decided == deciding, ~is_decided & np.isnan(left + right))


def _negate(value: Any) -> Any:
    return _logical(1 - truth_of(value))


def exclusive_or(x: Any, y: Any) -> Any:
    """R's xor."""
    return _logical(np.abs(truth_of(x) - truth_of(y)))


def as_logical(x: Any) -> Any:
    """R's as.logical, of numbers."""
    return _logical(truth_of(x))


_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "%": np.mod, "%/%": np.floor_divide, "//": np.floor_divide}
_ORDER = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_ORDER |= {"==": np.equal, "!=": np.not_equal}

INFIX: dict[str, Callable[[Any, Any], Any]] = {
    **{symbol: partial(_arithmetic, function) for symbol, function in _ARITHMETIC.items()},
    **{symbol: partial(_compare, function) for symbol, function in _ORDER.items()},
    "&": partial(_connect, 0),
    "|": partial(_connect, 1),
    "%in%": _is_in,
    "in": _is_in,
    RANGE: sequence,
}
PREFIX: dict[str, Callable[[Any], Any]] = {
    "+": partial(INFIX["*"], 1),
    "-": partial(INFIX["*"], -1),
    "!": _negate,
    "~": _negate,
}

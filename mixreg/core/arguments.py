"""Checks of arguments, with messages that name the argument."""

import functools
import inspect
import math
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

from mixreg.core import limits
from mixreg.core.errors import MixregError, UnknownKeyword, suggestion

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is among the `choices`."""
    if isinstance(value, str) and value in choices:
        return value
    listed = ", ".join(map(repr, choices))
    raise MixregError(f"{name} must be one of {listed}, not {value!r}.{suggestion(value, choices)}")


def whole_number(name: str, value: object, least: int = 1) -> int:
    """Return `value` as an int, if it is a whole number of at least `least`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        whole = isinstance(value, Integral) or float(value).is_integer()
        if whole and (count := int(value)) >= least:  # type: ignore[call-overload]
            return count
    raise MixregError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def number(
    name: str, value: object, low: float = 0.0, high: float = math.inf, *, closed: bool = False
) -> float:
    """Return `value` as a float between `low` and `high`, where `closed` admits `low` itself."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    given = float(value) if is_number else math.nan  # type: ignore[arg-type]
    if low < given < high or (closed and given == low):
        return given
    bounds = f"{'of at least' if closed else 'above'} {low:g}"
    if high < math.inf:
        bounds += f" and below {high:g}"
    raise MixregError(f"{name} must be a number {bounds}, not {value!r}.")


def seed_of(seed: object) -> int:
    """Return a checked seed."""
    return whole_number("seed", seed, least=0)


def component_counts(K: object) -> list[int]:
    """Return the numbers of components that `K` asks for, once each and in rising order."""
    is_many = isinstance(K, Iterable) and not isinstance(K, str) and getattr(K, "ndim", 1) > 0
    given = islice(K, limits.LIMITS["models"]) if is_many else [K]  # type: ignore[call-overload]
    counts = sorted({whole_number("K", value) for value in given})
    if not counts:
        raise MixregError("K is empty. Give a number of components, or several: range(1, 10).")
    limits.check("components", counts[-1], "K asks for")
    return counts


def alternatives(given: Any, argument: str) -> list[Any]:
    """Return a list of names or formulas without repeats, and anything else as a list of one."""
    if not (isinstance(given, list | tuple) and all(isinstance(item, str) for item in given)):
        return [given]
    if not given:
        raise MixregError(f"{argument} is an empty list.")
    return list(dict.fromkeys(given))


def suggesting_keywords(verb: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Make a function answer a mistyped keyword with the one that was probably meant."""
    known = inspect.signature(verb).parameters

    @functools.wraps(verb)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
        for name in keywords.keys() - known:
            raise UnknownKeyword(f"{verb.__name__}() has no {name}=.{suggestion(name, known)}")
        return verb(*arguments, **keywords)

    return checked

"""R's functions that make factors and text, or take them apart.

A function with a `_state` learns into it at the fit, and repeats what it learnt for new rows.
`_name` is its first argument, for messages.
"""

import math
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core import limits
from mixreg.core.errors import MixregError
from mixreg.formula import contrasts as codings
from mixreg.formula.operators import truth_of
from mixreg.formula.values import (
    Factor,
    Logical,
    as_character,
    as_count,
    as_line,
    as_list,
    as_numbers,
    as_text,
)


def factor(
    x: Any, levels: Any = None, labels: Any = None, *, ordered: Any = None, _state: Any, _name: str
) -> Factor:
    """R's factor."""
    given = Factor.of(x, _name)
    if not _state:
        _state["levels"] = _levels(given, levels, _name)
        if labels is not None:
            _state["labels"] = _labels(labels, len(_state["levels"]))
    coded = given.recoded(_state["levels"], _name)
    coded = coded.renamed(_state["labels"]) if "labels" in _state else coded
    is_ordered = given.is_ordered if ordered is None else bool(ordered)
    contrasts = codings.polynomial if ordered else None
    return Factor(coded.codes, coded.levels, False, is_ordered, contrasts)


def _levels(given: Factor, levels: Any, name: str) -> list[Any]:
    if levels is None:
        # Numbers that agree to 15 digits are one level.
        return list({as_text(level): level for level in given.observed}.values())
    # Where a level occurs, it keeps the data's own spelling: 3 rather than "3" or 3.0.
    own = {as_text(level): level for level in given.levels}
    levels = [own.get(as_text(level), as_text(level)) for level in as_list(levels)]
    if len(set(levels)) < len(levels):
        raise ValueError("a level is given twice")
    if (positions := given.positions(levels)).min() < 0:
        raise MixregError(
            f"{name} has the value {given.levels[given.codes.flat[positions.argmin()]]!r}, which "
            "is not among its levels=. Add it there, or leave those rows out of the data."
        )
    return levels


def _labels(labels: Any, count: int) -> list[str]:
    if len(labels := as_list(labels)) != count:
        raise ValueError(f"it needs {count} labels, not {len(labels)}")
    return list(map(as_text, labels))


def ordered(x: Any, levels: Any = None, labels: Any = None, *, _state: Any, _name: str) -> Factor:
    """R's ordered, whose contrasts are polynomial."""
    return factor(x, levels, labels, ordered=True, _state=_state, _name=_name)


def as_factor(x: Any, levels: Any = None, *, _state: Any, _name: str) -> Factor:
    """R's as.factor, which leaves a factor its unused levels."""
    if isinstance(x, Factor) and not x.is_text and levels is None:
        return x
    return factor(x, levels, _state=_state, _name=_name)


def with_contrasts(
    x: Any,
    contrasts: Any = None,
    how_many: Any = None,
    *,
    levels: Any = None,
    _state: Any,
    _name: str,
    **options: Any,
) -> Factor:
    """R's C, which as in patsy also makes a factor of numbers, and takes levels."""
    if isinstance(contrasts, list) and np.ndim(contrasts) == 1:
        contrasts, levels = None, contrasts
    coded = as_factor(x, levels, _state=_state, _name=_name)
    if contrasts is None and how_many is None and not options:
        return coded
    return replace(coded, contrasts=codings.chosen(contrasts, how_many, options))


def relevel(x: Any, ref: Any, *, _state: Any, _name: str) -> Factor:
    """R's relevel. A number is a position among the levels, unless `x` itself holds numbers."""
    coded = as_factor(x, _state=_state, _name=_name)
    levels, texts = coded.levels, list(map(as_text, coded.levels))
    if isinstance(x, Factor) and not isinstance(ref, str | bool):
        at = as_count(ref, "ref") - 1
    else:
        at = texts.index(as_text(ref)) if as_text(ref) in texts else len(levels)
    if at >= len(levels):
        raise MixregError(
            f"relevel() was given ref={ref!r}, which is not among the levels {texts[:20]}. "
            "A number is a position among them, and text in quotes is a level."
        )
    first = coded.recoded([levels[at], *levels[:at], *levels[at + 1 :]], _name)
    return Factor(first.codes, first.levels)


def levels_of(x: Any, *, _state: Any) -> list[Any]:
    """R's levels."""
    return _state.setdefault("levels", Factor.of(x).levels)


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
    *,
    _state: Any,
) -> Any:
    """R's cut, with pandas's names for the intervals."""
    x = as_line(x)
    if not _state:
        _state |= _intervals(x, breaks, bool(right), bool(include_lowest), dig_lab)
        if labels is not None and labels is not False:
            _state["labels"] = _labels(labels, len(_state["labels"]))
    breaks = np.array(_state["breaks"], float)
    codes = np.searchsorted(breaks, x, "left" if right else "right") - 1
    if include_lowest:
        codes = np.where(x == breaks[0 if right else -1], 0 if right else len(breaks) - 2, codes)
    if (outside := (codes < 0) | (codes > len(breaks) - 2)).any():
        value = x[outside.argmax()]
        advice = " Pass include.lowest=TRUE." if value in breaks else ""
        raise MixregError(
            f"cut() has the value {value:g} outside its breaks, {breaks.tolist()}.{advice}"
        )
    if labels is False:
        return codes + 1.0
    contrasts = codings.polynomial if ordered_result else None
    bins = Factor(codes, _state["labels"], False, bool(ordered_result), contrasts)
    return bins.renamed(bins.levels)


def _intervals(x: Any, breaks: Any, right: bool, is_closed: bool, digits: int) -> dict[str, Any]:
    given = np.sort(as_numbers(as_list(breaks)))
    bins = given if len(given) > 1 else as_count(given[0], "the number of intervals", 2)
    limits.check("columns", len(given) - 1 or given[0], "cut() makes")
    empty, edges = pd.cut([x.min(), x.max()], bins, right, retbins=True, precision=digits)
    labels = list(map(str, empty.categories))
    if is_closed and right:
        labels[0] = f"[{labels[0][1:]}"
    elif is_closed:
        labels[-1] = f"{labels[-1][:-1]}]"
    return {"breaks": edges.astype(float).tolist(), "labels": labels}


def interaction(
    *factors: Any, drop: bool = False, sep: str = ".", lex_order: bool = False, _state: Any
) -> Factor:
    """R's interaction, in which the first factor changes fastest."""
    coded = [
        as_factor(each, _state=_state.setdefault(str(at), {}), _name="interaction()")
        for at, each in enumerate(factors)
    ]
    slowest_first = coded if lex_order else coded[::-1]
    sizes = [len(each.levels) for each in slowest_first]
    limits.check("levels", math.prod(sizes), "interaction() makes")
    cells = product(*(map(as_text, each.levels) for each in slowest_first))
    names = [sep.join(cell if lex_order else cell[::-1]) for cell in cells]
    codes = np.ravel_multi_index([each.codes for each in slowest_first], sizes)
    crossed = Factor(codes, names).renamed(names)
    if not drop:
        return crossed
    return factor(crossed, _state=_state.setdefault("kept", {}), _name="interaction()")


def paste(*values: Any, sep: str = " ") -> Factor:
    """R's paste."""

    def joined(left: Factor, right: Factor) -> Factor:
        pairs = Factor.of(np.atleast_1d(left.codes * len(right.levels) + right.codes))
        cells = (divmod(pair, len(right.levels)) for pair in pairs.levels)
        return pairs.renamed([left.levels[i] + sep + right.levels[j] for i, j in cells], sort=True)

    return reduce(joined, map(as_character, values))


def if_else(test: Any, yes: Any, no: Any) -> Any:
    """R's ifelse."""
    truth, branches = truth_of(test), (yes, no)
    if any(isinstance(branch, Factor) and not branch.is_text for branch in branches):
        raise TypeError(
            "R would give the codes of the factor. Wrap it in as.character() or as.numeric()"
        )
    if any(isinstance(branch, Factor | str) for branch in branches):
        if np.isnan(truth).any():
            raise ValueError("the test is missing (NaN) in some row")
        first, second = map(as_character, branches)
        codes = np.where(truth == 1, first.codes, second.codes + len(first.levels))
        names = first.levels + second.levels
        return Factor(codes, names, is_text=True).renamed(names, sort=True)
    values = np.where(np.isnan(truth), np.nan, np.where(truth == 1, *map(as_numbers, branches)))
    is_logical = all(isinstance(branch, Logical | bool) for branch in branches)
    return Logical(values) if is_logical else values


def as_numeric(x: Any) -> Any:
    """R's as.numeric: the codes of a factor, and the numbers that text spells."""
    if not isinstance(x, Factor | str):
        return as_numbers(x)
    if not (x := Factor.of(x)).is_text:
        return x.codes + 1.0
    numbers = np.asarray(pd.to_numeric(np.array(x.levels, object), errors="coerce"), float)[x.codes]
    if np.isnan(numbers).any():
        text = x.levels[x.codes.flat[np.isnan(numbers).argmax()]]
        raise ValueError(f"{text!r} is not a number. For codes, write as.numeric(factor(...))")
    return numbers

"""What an expression in a formula can be.

Numbers are floats, or arrays of them. Constants are Python's own numbers, text and lists. The other
kinds are here.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mixreg.core import limits
from mixreg.core.arrays import Floats, Ints
from mixreg.formula.columns import plain_level, unseen_level


@dataclass(frozen=True)
class Logical:
    """Truth as 1 and 0. As in R, it is unknown (NaN) where a NaN was compared."""

    truth: Floats


@dataclass(frozen=True)
class Basis:
    """Several columns of numbers, as `lines`, and what tells their names apart."""

    lines: Floats
    labels: list[Any]

    @classmethod
    def numbered(cls, lines: Any, first: int = 1) -> Self:
        """Label lines by their positions."""
        return cls(np.asarray(lines, float), list(range(first, first + len(lines))))


@dataclass(frozen=True)
class Factor:
    """Positions among levels, some of which may not occur.

    R's character vectors are factors too, with `is_text` set: their levels say nothing.
    `contrasts` turns levels into a line per column, and the columns' labels.
    """

    codes: Ints
    levels: list[Any]
    is_text: bool = False
    is_ordered: bool = False
    contrasts: Callable[[list[Any]], tuple[Floats, list[str]]] | None = None

    @classmethod
    def of(cls, value: Any, name: str = "") -> "Factor":
        """Return any value as a factor, with the sorted values as its levels if it has none."""
        if isinstance(value, Factor):
            return value
        if isinstance(value, str | int | float):
            return cls(np.zeros((), int), [plain_level(value)], is_text=True)
        values = value.truth if isinstance(value, Logical) else value
        if isinstance(value, Basis) or np.ndim(values) != 1:
            raise TypeError("a factor needs one value per row")
        codes, distinct = pd.factorize(np.asarray(values), sort=True)
        if (codes < 0).any():
            raise ValueError("a value is missing (NaN), so it has no level")
        cause = f"{name!r} has" if name else "A factor in the formula has"
        limits.check("levels", len(distinct), cause, " If it is an ID, leave it out.")
        level = bool if isinstance(value, Logical) else plain_level
        return cls(codes, list(map(level, distinct.tolist())), is_text=True)

    @property
    def observed(self) -> list[Any]:
        """The levels that occur."""
        counts = np.bincount(self.codes.ravel(), minlength=len(self.levels))
        return [self.levels[at] for at in np.flatnonzero(counts)]

    def positions(self, levels: list[Any]) -> Ints:
        """Return where each row's value is among other levels, or -1. As in R, 3 matches "3"."""
        known = {level: at for at, level in enumerate(levels)}
        if any(level not in known for level in self.levels):
            known = {as_text(level): at for at, level in enumerate(levels)} | known
        found = [known[v] if v in known else known.get(as_text(v), -1) for v in self.levels]
        return np.array(found, int)[self.codes]

    def recoded(self, levels: list[Any], name: str) -> Self:
        """Return the same values among other levels. Any other value is an error."""
        if levels == self.levels:
            return self
        codes = self.positions(levels)
        if (codes < 0).any():
            raise unseen_level(name, self.levels[self.codes.flat[codes.argmin()]], levels)
        return replace(self, codes=codes, levels=levels)

    def renamed(self, names: list[Any], sort: bool = False) -> Self:
        """Give each level a new name. Those with one name become one."""
        levels = sorted(set(names)) if sort else list(dict.fromkeys(names))
        return replace(self, levels=names).recoded(levels, "")


def as_text(level: Any) -> str:
    """Return a level as R spells it, which is to 15 digits."""
    if isinstance(level, bool):
        return str(level).upper()
    level = plain_level(level)
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def as_character(x: Any) -> Factor:
    """Return any value as text."""
    factor = Factor.of(x)
    texts = list(map(as_text, factor.levels))
    return Factor(factor.codes, factor.levels, is_text=True).renamed(texts, sort=True)


def as_numbers(value: Any) -> Any:
    """Return floats for arithmetic, in which a logical is 0 or 1."""
    if isinstance(value, Factor | str):
        raise TypeError("text or a factor is used as a number. For its codes, see as.numeric()")
    if isinstance(value, Logical | Basis):
        return value.truth if isinstance(value, Logical) else value.lines
    if value is None or callable(value):
        raise TypeError("it needs a number")
    return np.asarray(value, float)[()]


def as_line(value: Any) -> Floats:
    """Return one number for each row."""
    numbers = as_numbers(value)
    if np.ndim(numbers) != 1 and np.shape(numbers)[:-1] != (1,):
        raise TypeError("it needs one number per row")
    return np.ravel(numbers)


def as_list(value: Any) -> list[Any]:
    """Return a constant, or several, as a list."""
    if isinstance(value, Factor):
        return [value.levels[code] for code in value.codes.ravel()]
    if isinstance(value, list | tuple):
        return list(value)
    return np.ravel(
        value if isinstance(value, str | int | np.ndarray) else as_numbers(value)
    ).tolist()


def as_count(value: Any, argument: str, least: int = 1) -> int:
    """Return an argument that must be a whole number."""
    if not (isinstance(value, int | float | np.integer) and value >= least and value % 1 == 0):
        raise ValueError(f"{argument} must be a whole number of at least {least}")
    return int(value)


def elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function of floats as one of values."""

    def applied(*values: Any) -> Any:
        result = function(*map(as_numbers, values))
        bases = [value for value in values if isinstance(value, Basis)]
        return Basis(result, bases[0].labels) if bases else result

    return applied


def to_python(value: Any, is_per_row: bool) -> Any:
    """Return a value as the caller's functions and NumPy's get it: a column is a Series."""
    if isinstance(value, Factor):
        return pd.Series(pd.Categorical.from_codes(value.codes, pd.Index(value.levels, object)))
    if isinstance(value, Basis):
        return value.lines.T
    if isinstance(value, Logical):
        value = value.truth == 1
    return pd.Series(value) if is_per_row and np.ndim(value) == 1 else value


def from_python(result: Any) -> Any:
    """Return what such a function gave as a value."""
    result = getattr(result, "__wrapped__", result) if not callable(result) else result
    if isinstance(result, dict | pd.DataFrame):
        return Basis(np.array([result[key] for key in result], float), list(result))
    if not isinstance(result, pd.Series | pd.Index | np.ndarray | pd.api.extensions.ExtensionArray):
        return result.item() if isinstance(result, np.generic) else result
    if result.ndim == 2:
        return Basis.numbered(result.T, first=0)
    if result.dtype.kind in "fiub" or result.ndim != 1:
        numbers = np.asarray(result, float)
        return Logical(numbers) if result.dtype.kind == "b" else numbers
    factor = pd.Categorical(result)
    if (factor.codes < 0).any():
        raise ValueError("a value is missing, so it has no level")
    levels = list(map(plain_level, factor.categories.tolist()))
    return Factor(factor.codes, levels, result.dtype != "category", bool(factor.ordered))

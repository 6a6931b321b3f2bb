"""One variable of a formula, such as x, g or poly(x, 2), as columns of a design."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mixreg.core import limits
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Rows
from mixreg.formula.evaluator import Evaluator, blaming, reads_columns
from mixreg.formula.syntax import tree_of
from mixreg.formula.tokens import COLUMN, alias, aliased, brief, restore
from mixreg.formula.values import Basis, Factor, Logical, as_line, as_numbers


@dataclass(frozen=True, eq=False)
class Variable:
    """The value of `source` on some rows: a factor, a basis, or one line of numbers."""

    source: str
    value: Factor | Basis | Floats

    @classmethod
    def learn(cls, source: str, value: Any, rows: Rows) -> Self:
        """Return a variable of the fitted rows. A logical is a factor, and unused levels go."""
        if not reads_columns(tree_of(source)):
            raise MixregError(f"{brief(source)} uses no column, so it has not one value per row.")
        count = _check_length(source, value, rows)
        levels = [False, True] if isinstance(value, Logical) else None
        if isinstance(value, Factor) and len(levels := value.observed) == count > 10:
            raise MixregError(
                f"Every row has its own level of {brief(source)!r}. "
                f"It has {count:,} levels: if it is an ID, leave it out."
            )
        return cls.repeat(source, value, levels, rows)

    @classmethod
    def repeat(cls, source: str, value: Any, levels: list[Any] | None, rows: Rows) -> Self:
        """Return a variable of any rows, among the `levels` that it had at the fit."""
        if isinstance(value, Logical) and (unknown := np.isnan(value.truth)).any():
            raise MixregError(
                f"{brief(source)} compares a NaN in row {rows.label(unknown.argmax())}. "
                "Change the term, or leave the row out."
            )
        if isinstance(value, int | float):  # format 1 allowed a term such as 2:x
            value = np.full(len(rows.clean), value)
        _check_length(source, value, rows)
        with blaming(source):
            if isinstance(value, Logical) and levels is not None:
                value = Factor(value.truth.astype(int), [False, True])
            if levels is not None:
                return cls(source, Factor.of(value).recoded(levels, source))
            return cls(source, value if isinstance(value, Factor | Basis) else as_line(value))

    @property
    def levels(self) -> list[Any] | None:
        """The levels of a factor."""
        return self.value.levels if isinstance(self.value, Factor) else None

    @cached_property
    def _contrasts(self) -> tuple[Floats, list[str]] | None:
        """A factor's contrasts, unless they are plain indicators of all levels but the first."""
        value = self.value
        if not isinstance(value, Factor) or value.contrasts is None or len(value.levels) == 1:
            return None
        limits.check("columns", len(value.levels) - 1, f"{brief(self.source)} makes")
        with blaming(self.source):
            return value.contrasts(value.levels)

    def width(self, has_contrasts: bool) -> int:
        """Return the number of columns."""
        if has_contrasts and self._contrasts:
            return len(self._contrasts[1])
        if isinstance(self.value, Factor):
            return len(self.value.levels) - has_contrasts
        return len(self.value.lines) if isinstance(self.value, Basis) else 1

    def names(self, has_contrasts: bool) -> list[str]:
        """Return the names of the columns."""
        value, labels = self.value, [""]
        if has_contrasts and self._contrasts:
            labels = self._contrasts[1]
        elif has_contrasts and isinstance(value, Factor):
            labels = [f"[T.{level}]" for level in value.levels[1:]]
        elif isinstance(value, Factor | Basis):
            labels = [
                f"[{v}]" for v in (value.levels if isinstance(value, Factor) else value.labels)
            ]
        name = restore(self.source)
        return [name + label for label in labels]

    def lines(self, has_contrasts: bool) -> Any:
        """Return the columns, a line each."""
        value = self.value
        if not isinstance(value, Factor):
            return value.lines if isinstance(value, Basis) else value[None]
        if has_contrasts and self._contrasts:
            return self._contrasts[0][:, value.codes]
        return value.codes == np.arange(has_contrasts, len(value.levels))[:, None]

    def check_rows_are_independent(self, evaluator: Evaluator, rows: Rows) -> None:
        """Refuse the like of x - x.mean(), which has another value for a row on its own."""
        if tree_of(self.source).kind == "name" or not (lines := self._plain_lines).size:
            return
        sizes = np.maximum(lines.max(axis=1), -lines.min(axis=1)) + 1e-300
        blend = (np.sqrt(np.arange(2, len(lines) + 2)) / sizes) @ lines
        keys = [alias(COLUMN, name) for name in aliased(COLUMN, self.source)]
        for row in {blend.argmin(), blend.argmax()}:
            clean = pd.DataFrame({key: rows.clean[key].array[row : row + 1] for key in keys})
            try:
                value = replace(evaluator, clean=clean)(self.source)
                alone = self.repeat(self.source, value, self.levels, rows._replace(clean=clean))
                is_same = len(alone._plain_lines) == len(lines) and np.all(
                    np.abs(alone._plain_lines[:, 0] - lines[:, row]) <= 1e-9 * sizes
                )
            except MixregError:
                is_same = False
            if not is_same:
                raise MixregError(
                    f"{brief(self.source)} depends on the other rows, so it would mean something "
                    "else for new data. Use center(x) or scale(x), or make it a column."
                )

    @property
    def _plain_lines(self) -> Any:
        return self.value.codes[None] if isinstance(self.value, Factor) else self.lines(False)


def _check_length(source: str, value: Any, rows: Rows) -> int:
    with blaming(source):
        shape = np.shape(value.codes if isinstance(value, Factor) else as_numbers(value))
    if shape[-1:] != (len(rows.clean),):
        raise MixregError(f"{brief(source)} does not give one value per row.")
    return shape[-1]

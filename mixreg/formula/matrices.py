"""Design matrices, which code new rows exactly as they coded the fitted ones."""

import copy
import functools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.errors import FormulaicError

from mixreg.core import limits
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Rows
from mixreg.formula.tokens import CALLER, COLUMN, TEXT, alias, aliased, restore
from mixreg.formula.vocabulary import FACTOR_FUNCTIONS, VOCABULARY

_AS_FACTOR = re.compile(rf"\b(?:{'|'.join(FACTOR_FUNCTIONS)}|as_numeric|as_integer)\((\w+)[,)]")
_STEPS = re.compile(
    r"[<>%]|[=!]=|//|(\bC|factor|cut|floor|ceil|ceiling|round|sign|is_in|as_integer)\("
)


@functools.lru_cache(maxsize=256)
def terms_of(source: str) -> Any:
    """Parse translated source into formulaic's terms."""
    try:
        return Formula(source)
    except (FormulaicError, ValueError, TypeError, AttributeError, StopIteration) as error:
        reason = restore(str(error).splitlines()[0]) if isinstance(error, FormulaicError) else ""
        raise MixregError(f"Cannot read the terms {restore(source)!r}. {reason}") from error


def columns_of(sources: Iterable[str]) -> list[str]:
    """Return the columns that the terms use. One that is only subtracted does not count."""
    return aliased(COLUMN, " ".join(str(term) for source in sources for term in terms_of(source)))


def declared_factors(sources: Iterable[str]) -> list[str]:
    """Return the columns whose type the user has settled, by C() or the like."""
    return aliased(COLUMN, " ".join(_AS_FACTOR.findall(" ".join(sources))))


def is_offset(term: str) -> bool:
    """Say whether a term has a known coefficient of 1."""
    return term.startswith("offset(")


def makes_steps(terms: Iterable[str], name: str) -> bool:
    """Say whether a column of numbers enters a term through a comparison, a factor or rounding."""
    factors = (factor for term in terms for factor in term.split(":"))
    return any(alias(COLUMN, name) in factor and _STEPS.search(factor) for factor in factors)


@dataclass(frozen=True, eq=False)
class Design:
    """Terms, with all that they learnt from the fitted rows.

    Attributes
    ----------
    source : str
        The translated formula.
    captured : dict
        The caller's functions and constants, as they were at the fit.
    state : dict
        Centres, knots and levels, by the call that learnt them.
    names, terms : list of str
        For each column of the matrix, its name and the source of its term.
    """

    source: str
    captured: dict[str, Any]
    state: dict[str, Any]
    names: list[str]
    terms: list[str]

    @classmethod
    def learn(cls, source: str, captured: dict[str, Any], rows: Rows) -> tuple[Self, Floats]:
        """Return the design of these rows, and their matrix with a line per column."""
        _check_width(source, rows.clean)
        used = {name: captured[name] for name in aliased(CALLER, source)}
        blank = cls(source, used, {}, [], [])
        matrix, spec = blank._materialise(rows.clean)
        terms = [str(part.term) for part in spec.structure for _ in part.columns]
        design = replace(blank, state=spec.transform_state, names=_names(spec), terms=terms)
        limits.check("columns", len(terms), f"The terms {restore(source)!r} make")
        design._check_finite(matrix, rows)
        design._check_sizes(matrix)
        if "(" in "".join(terms):
            design._check_rows_are_independent(matrix, rows.clean)
        return design, matrix

    @property
    def columns(self) -> list[str]:
        """The columns of the data that the design reads."""
        return columns_of([self.source])

    def matrix(self, rows: Rows) -> Floats:
        """Return the matrix of new rows, with a line per column."""
        if len(rows.clean) == 0:
            return np.zeros((len(self.names), 0))
        matrix = self._repeat(rows.clean)
        self._check_finite(matrix, rows)
        return matrix

    def _repeat(self, clean: pd.DataFrame) -> Floats:
        matrix, spec = self._materialise(clean)
        if _names(spec) != self.names or spec.transform_state.keys() != self.state.keys():
            raise MixregError(f"The terms {restore(self.source)!r} code these rows differently.")
        return matrix

    def _materialise(self, clean: pd.DataFrame) -> tuple[Floats, Any]:
        context = VOCABULARY | {alias(TEXT, text): text for text in aliased(TEXT, self.source)}
        context |= {alias(CALLER, name): value for name, value in self.captured.items()}
        state = copy.deepcopy(self.state)
        spec = ModelSpec(
            terms_of(self.source), na_action="ignore", output="numpy", transform_state=state
        )
        try:
            with np.errstate(all="ignore"):
                made = spec.get_model_matrix(clean, context=context)
            matrix = np.asarray(made.__wrapped__, float).T
        except (FormulaicError, ValueError, TypeError, IndexError, AttributeError) as error:
            if isinstance(error.__cause__, MixregError):
                raise error.__cause__ from None
            reason = restore(str(error.__cause__ or error))
            raise MixregError(f"Cannot evaluate {restore(self.source)!r}: {reason}") from error
        return matrix, made.model_spec

    def _check_finite(self, matrix: Floats, rows: Rows) -> None:
        if matrix.shape[1] != len(rows.clean):
            raise MixregError(f"The terms {restore(self.source)!r} do not give one value per row.")
        if not np.isfinite(matrix).all():
            line, row = np.argwhere(~np.isfinite(matrix))[0]
            raise MixregError(
                f"{self.names[line]} is {matrix[line, row]} in row {rows.label(row)}. "
                "Change the term, or leave the row out."
            )

    def _check_sizes(self, matrix: Floats) -> None:
        # Squares of such numbers overflow or vanish.
        for name, size in zip(
            self.names, np.maximum(matrix.max(axis=1), -matrix.min(axis=1)), strict=True
        ):
            if size > 1e100 or 0 < size < 1e-100:
                raise MixregError(
                    f"{name} reaches {size:.3g}, outside the sizes 1e-100 to 1e100 that can be "
                    "fitted. Rescale it, or set a code for missing values to NaN."
                )

    def _check_rows_are_independent(self, matrix: Floats, clean: pd.DataFrame) -> None:
        # A term such as x - x.mean() gives another value when a row is evaluated on its own.
        sizes = np.abs(matrix).max(axis=1) + 1e-300
        blend = (np.sqrt(np.arange(2, len(matrix) + 2)) / sizes) @ matrix
        for row in (blend.argmin(), blend.argmax()):
            try:
                alone = self._repeat(clean.iloc[[row]].reset_index(drop=True))[:, 0]
            except MixregError:
                alone = np.full(len(matrix), np.nan)
            differs = ~(np.abs(alone - matrix[:, row]) <= 1e-9 * sizes)
            if differs.any():
                calls = [term for term in np.array(self.terms)[differs] if "(" in term]
                raise MixregError(
                    f"{restore(calls[0])} depends on the other rows, so it would mean something "
                    "else for new data. Use center(x) or scale(x), or make it a column."
                )


def _names(spec: Any) -> list[str]:
    return [restore(name) for part in spec.structure for name in part.columns]


def _check_width(source: str, clean: pd.DataFrame) -> None:
    # Refuse before the matrix is made: a factor of IDs would fill the memory.
    for term in terms_of(source):
        counts = {}
        for factor in term.factors:
            for name in [factor.expr, *_AS_FACTOR.findall(factor.expr)]:
                if name in clean and (name != factor.expr or clean[name].dtype == "category"):
                    is_number = factor.expr.startswith(("as_numeric", "as_integer"))
                    counts[restore(name)] = 1 if is_number else clean[name].nunique()
        if counts:
            name, levels = max(counts.items(), key=lambda item: item[1])
            advice = f" Column {name!r} has {levels:,} levels: if it is an ID, leave it out."
            if levels == len(clean) > 10:
                raise MixregError(f"Every row has its own level of {restore(str(term))}.{advice}")
            cause = f"The term {restore(str(term))} makes"
            limits.check("columns", math.prod(counts.values()), cause, advice)
            limits.check_memory(16 * math.prod(counts.values()) * len(clean), cause, advice)

"""Design matrices, which code new rows exactly as they coded the fitted ones."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np

from mixreg.core import limits
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Rows
from mixreg.formula.evaluator import Evaluator
from mixreg.formula.syntax import COMPARISONS, tree_of
from mixreg.formula.terms import Term, expand, is_offset, is_smooth
from mixreg.formula.tokens import CALLER, COLUMN, alias, aliased, brief, restore, unalias
from mixreg.formula.variables import Variable
from mixreg.formula.vocabulary import FACTOR_MAKERS, STEPPING, TYPE_SETTERS

__all__ = ["Design", "columns_of", "declared_factors", "is_offset", "makes_steps", "terms_of"]

_STEPPING_OPERATORS = {*COMPARISONS, "&", "|", "%", "//", "%%", "%/%", "%in%"}


def terms_of(source: str) -> list[str]:
    """Return the sources of the terms, with "1" for the intercept and ":" in interactions."""
    return [_spelt(term) for term in expand(source).terms]


def columns_of(sources: Iterable[str]) -> list[str]:
    """Return the columns that the terms use. One that is only subtracted does not count."""
    return list(dict.fromkeys(name for source in sources for name in _columns(source)))


@functools.lru_cache(maxsize=256)
def _columns(source: str) -> list[str]:
    return aliased(COLUMN, " ".join(terms_of(source)))


def declared_factors(sources: Iterable[str]) -> list[str]:
    """Return the columns whose type the user has settled, by C() or the like."""
    arguments = [
        unalias(argument.text)
        for source in sources
        for node in tree_of(source).walk()
        if node.function in TYPE_SETTERS
        for argument in node.parts[1 : 2 if node.function in FACTOR_MAKERS else None]
    ]
    return list(dict.fromkeys(name for kind, name in arguments if kind == COLUMN))


def makes_steps(terms: Iterable[str], name: str) -> bool:
    """Say whether a column of numbers enters a term through a comparison, a factor or rounding."""
    return any(
        alias(COLUMN, name) in node.source
        and (node.function in STEPPING or not _STEPPING_OPERATORS.isdisjoint(node.operators))
        for term in terms
        for node in tree_of(term).walk()
    )


@dataclass(frozen=True, eq=False)
class Design:
    """Terms, with all that they learnt from the fitted rows.

    Attributes
    ----------
    source : str
        The translated formula.
    captured : dict
        The caller's functions and constants, and the columns' types, as they were at the fit.
    state : dict
        Centres, knots and levels, by the call that learnt them.
    levels : dict
        The levels of the variables that are factors.
    blocks : list of dict
        The products that make up the matrix: their variables, and whether each takes contrasts.
        The first variable's columns change fastest.
    names, terms : list of str
        For each column of the matrix, its name and the source of its term.
    """

    source: str
    captured: dict[str, Any]
    state: dict[str, Any]
    levels: dict[str, list[Any]]
    blocks: list[dict[str, bool]]
    names: list[str]
    terms: list[str]

    @classmethod
    def learn(cls, source: str, captured: dict[str, Any], rows: Rows) -> tuple[Self, Floats]:
        """Return the design of these rows, and their matrix with a line per column."""
        keys = aliased(CALLER, source) + [alias(COLUMN, name) for name in columns_of([source])]
        used = {key: captured[key] for key in keys if key in captured}
        evaluator, expansion = Evaluator(rows.clean, used, {}, is_learning=True), expand(source)
        variables = _learn_variables(expansion.terms, evaluator, rows)
        levels = {key: each.levels for key, each in variables.items() if each.levels}
        blocks = expansion.blocks({key for key in levels if len(levels[key]) > 1})
        # A factor of one level is the intercept again, or else changes nothing.
        for block in blocks:
            block |= {key: True for key in block if len(levels.get(key, ())) == 1 == len(block)}
        _check_width(expansion.terms, blocks, variables, rows)
        names: list[str] = []
        terms: list[str] = []
        for term, block in zip(expansion.terms, blocks, strict=True):
            names += _names(term, block, variables)
            terms += [_spelt(term)] * (len(names) - len(terms))
        design = cls(source, used, evaluator.state, levels, blocks, names, terms)
        matrix = design._assemble(variables, rows)
        design._check_sizes(matrix)
        for variable in variables.values():
            variable.check_rows_are_independent(replace(evaluator, is_learning=False), rows)
        return design, matrix

    @property
    def columns(self) -> list[str]:
        """The columns of the data that the design reads."""
        return columns_of([self.source])

    @property
    def term_positions(self) -> dict[str, list[int]]:
        """For each term, the positions of its columns in the matrix."""
        positions: dict[str, list[int]] = {}
        for at, term in enumerate(self.terms):
            positions.setdefault(term, []).append(at)
        return positions

    @property
    def penalised(self) -> dict[str, list[int]]:
        """For each s(), the positions of its curves. Its first column, the line, is not one."""
        return {term: at[1:] for term, at in self.term_positions.items() if is_smooth(term)}

    def matrix(self, rows: Rows) -> Floats:
        """Return the matrix of new rows, with a line per column."""
        if len(rows.clean) == 0:
            return np.zeros((len(self.names), 0))
        evaluator = Evaluator(rows.clean, self.captured, self.state)
        variables = {
            key: Variable.repeat(key, evaluator(key), self.levels.get(key), rows)
            for key in dict.fromkeys(key for block in self.blocks for key in block)
        }
        if sum(_width(block, variables) for block in self.blocks) != len(self.names):
            raise MixregError(f"The terms {brief(self.source)!r} code these rows differently.")
        return self._assemble(variables, rows)

    def _assemble(self, variables: dict[str, Variable], rows: Rows) -> Floats:
        matrix, at = np.empty((len(self.names), len(rows.clean))), 0
        with np.errstate(all="ignore"):
            for block in self.blocks:
                *inner, last = [variables[key].lines(block[key]) for key in block] or [_ONE]
                lines = functools.reduce(_crossed, inner, _ONE) if len(inner) != 1 else inner[0]
                shape = len(last), len(lines), matrix.shape[1]
                target = matrix[at : (at := at + shape[0] * shape[1])].reshape(shape)
                np.multiply(last[:, None], lines, out=target)
        if not np.isfinite(matrix).all():
            line, row = np.argwhere(~np.isfinite(matrix))[0]
            raise MixregError(
                f"{self.names[line]} is {matrix[line, row]} in row {rows.label(row)}. "
                "Change the term, or leave the row out."
            )
        return matrix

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


_ONE = np.ones((1, 1))


def _crossed(fast: Floats, slow: Floats) -> Floats:
    return (slow[:, None] * fast).reshape(len(slow) * len(fast), max(slow.shape[1], fast.shape[1]))


def _spelt(term: Term) -> str:
    return ":".join(term) or "1"


def _width(block: dict[str, bool], variables: dict[str, Variable]) -> int:
    return math.prod(variables[key].width(has_contrasts) for key, has_contrasts in block.items())


def _names(term: Term, block: dict[str, bool], variables: dict[str, Variable]) -> list[str]:
    slowest_first = list(block)[::-1]
    cells = product(*(variables[key].names(block[key]) for key in slowest_first))
    typed = [slowest_first.index(key) for key in term]
    return [":".join(cell[at] for at in typed) or "Intercept" for cell in cells]


def _learn_variables(terms: list[Term], evaluator: Evaluator, rows: Rows) -> dict[str, Variable]:
    cause, variables = "The formula makes at least", {}
    limits.check("columns", least := len(terms), cause)
    for key in dict.fromkeys(key for term in terms for key in term):
        variables[key] = variable = Variable.learn(key, evaluator(key), rows)
        if not variable.levels:
            limits.check("columns", least := least + variable.width(False) - 1, cause)
    return variables


def _check_width(
    terms: list[Term], blocks: list[dict[str, bool]], variables: dict[str, Variable], rows: Rows
) -> None:
    # Refuse before the matrix is made: a factor of IDs would fill the memory.
    widths = [_width(block, variables) for block in blocks]
    widest = max(zip(widths, terms, strict=True), default=(0, ()))[1]
    advice = f" The widest term is {brief(_spelt(widest))}."
    for key in widest:
        if (count := len(variables[key].levels or ())) > 50:
            advice += f" {restore(key)!r} has {count:,} levels: if it is an ID, leave it out."
    limits.check("columns", sum(widths), "The formula makes", advice)
    limits.check_memory(16 * sum(widths) * len(rows.clean), "The formula makes", advice)

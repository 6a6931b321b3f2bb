"""R's rules for the terms that a formula stands for, and for the coding of their factors."""

import functools
from collections.abc import Collection, Iterable
from itertools import chain, product
from typing import NamedTuple

from mixreg.core.errors import MixregError
from mixreg.core.limits import LIMITS
from mixreg.formula.syntax import COMPARISONS, Node, tree_of
from mixreg.formula.tokens import brief

Term = tuple[str, ...]
"""The sources of the variables in a product, as they were typed. The intercept has none."""

_Terms = dict[int, Term]  # by a bit for each variable, so that a:b and b:a are one
_MOST_PRODUCTS = 100 * LIMITS["terms"]


def is_offset(term: str) -> bool:
    """Say whether a term has a known coefficient of 1."""
    return term.startswith("offset(")


def is_smooth(term: str) -> bool:
    """Say whether a term is a penalised spline."""
    return term.startswith("s(")


def is_variable(node: Node) -> bool:
    """Say whether a node among the terms is computed, as a column, a call or (x > 0) is."""
    if node.kind == "group":
        inner = node.parts[0]
        return inner.kind in ("chain", "prefix") and inner.text.split()[0] in (*COMPARISONS, *"&!")
    return node.kind in ("name", "quoted", "call")


class Expansion(NamedTuple):
    """The terms by their degree, and the variables in the order in which they first appear."""

    terms: list[Term]
    variables: list[str]

    def blocks(self, factors: Collection[str]) -> list[dict[str, bool]]:
        """Return each term's variables, and whether each takes contrasts.

        A factor does if an earlier term contains the rest of its term. Otherwise it has a column
        for every level, and so has the first factor of a formula with no intercept.
        """
        place = {variable: at for at, variable in enumerate(self.variables)}
        sets = [set(term) for term in self.terms]
        blocks: list[dict[str, bool]] = []
        lacks_intercept = () not in self.terms
        for at, term in enumerate(self.terms):
            block = dict.fromkeys(sorted(term, key=place.__getitem__), False)
            for factor in filter(factors.__contains__, list(block)):
                rest = sets[at] - {factor}
                is_spanned = not rest or any(map(rest.issubset, sets[:at]))
                block[factor], lacks_intercept = is_spanned and not lacks_intercept, False
            blocks.append(block)
        return blocks


@functools.lru_cache(maxsize=256)
def expand(source: str) -> Expansion:
    """Work out the operators between the terms of translated source."""
    algebra = _Algebra()
    terms: dict[Term, None] = {}
    for term in algebra.terms(tree_of(source), is_added=True).values():
        # An offset counts once, whatever it was crossed with.
        offsets: list[Term] = [(variable,) for variable in term if is_offset(variable)]
        terms |= dict.fromkeys(offsets or [term])
    intercept: list[Term] = [()] if algebra.has_intercept else []
    return Expansion(intercept + sorted(terms, key=len), list(algebra.bits))


class _Algebra:
    def __init__(self) -> None:
        self.bits: dict[str, int] = {}
        self.has_intercept = True
        self.products = 0

    def terms(self, node: Node, is_added: bool) -> _Terms:
        if is_variable(node):
            if is_offset(node.source) and not is_added:
                raise MixregError(
                    f"{brief(node.source)} cannot be subtracted: R would add it all the same. "
                    "Put the minus inside, or leave the offset out."
                )
            return {self.bits.setdefault(node.source, 1 << len(self.bits)): (node.source,)}
        if node.kind == "number" and float(node.text) in (0, 1):
            # The last 0 or 1 decides, however deep it lies.
            self.has_intercept = (float(node.text) == 1) == is_added
            return {}
        if node.kind == "group" or (node.kind == "prefix" and node.text in "+-"):
            inner = self.terms(node.parts[0], is_added != (node.text == "-"))
            return {} if node.text == "-" else inner
        if node.kind != "chain":
            raise MixregError(
                f"{brief(node.source)} is not a term. Put arithmetic and comparisons in I()."
            )
        terms = self.terms(node.parts[0], is_added)
        for operator, operand in zip(node.operators, node.parts[1:], strict=True):
            if operator == "^":
                terms = self.power(terms, operand)
            else:
                right = self.terms(operand, is_added != (operator == "-"))
                terms = self.combine(terms, operator, right, node)
            _check_count(len(terms))
        return terms

    def combine(self, left: _Terms, operator: str, right: _Terms, node: Node) -> _Terms:
        if operator == "+":
            return _extended(left, right.items())
        if operator == "-":
            for bits in right:
                left.pop(bits, None)
            return left
        if not left or (operator == ":" and not right):
            raise MixregError(
                f"In {brief(node.source)}, one side of {operator!r} has no term. "
                "For arithmetic, write it in I(), as in I(1/x)."
            )
        if operator == ":":
            return self.crossed(left, right)
        if operator == "*":
            crossed = self.crossed(left, right)
            return _extended(left, chain(right.items(), crossed.items()))
        if operator == "/":
            return _extended(left, self.crossed(self.merged(left), right).items())
        if operator == "%in%":
            return self.crossed(left, self.merged(right))
        raise MixregError(f"{operator!r} has no meaning between terms. Put it in I().")

    def power(self, terms: _Terms, exponent: Node) -> _Terms:
        degree = float(exponent.text) if exponent.kind == "number" else 0.0
        if degree < 1 or not degree.is_integer():
            raise MixregError(
                f"Between terms, ^{brief(exponent.source)} must be a whole number of at least 1. "
                "For a power of a column, write it in I(), as in I(x^0.5)."
            )
        powered = terms
        for _ in range(min(int(degree) - 1, len(terms))):
            powered = self.crossed(terms, powered)
        return powered

    def merged(self, terms: _Terms) -> _Terms:
        variables = tuple(dict.fromkeys(chain(*terms.values())))
        return {sum(map(self.bits.__getitem__, variables)): variables}

    def crossed(self, left: _Terms, right: _Terms) -> _Terms:
        self.products += len(left) * len(right)
        _check_count(0 if self.products <= _MOST_PRODUCTS else self.products)
        crossed: _Terms = {}
        for first, second in product(left, right):
            if first | second not in crossed:
                crossed[first | second] = tuple(dict.fromkeys(left[first] + right[second]))
                _check_count(len(crossed))
        return crossed


def _extended(terms: _Terms, more: Iterable[tuple[int, Term]]) -> _Terms:
    for bits, term in more:
        terms.setdefault(bits, term)
    return terms


def _check_count(terms: int) -> None:
    if terms > LIMITS["terms"]:
        raise MixregError(
            f"The formula expands to more than {LIMITS['terms']:,} terms, and the limit is "
            f"{LIMITS['columns']:,} columns. Cross fewer variables, or lower the power."
        )

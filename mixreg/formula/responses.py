"""The left side of a formula."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Rows
from mixreg.formula.evaluator import Evaluator
from mixreg.formula.matrices import Design
from mixreg.formula.syntax import tree_of
from mixreg.formula.tokens import COLUMN, TEXT, alias, aliased, restore
from mixreg.formula.values import Factor, Logical, as_text

DECLARED_FACTOR = re.compile(r"(?:C|factor|as_factor)\((col0x\w+)\)")


def time_of(response: str) -> str:
    """Return the time in a call of Surv. Any other response stays as it is."""
    if (tree := tree_of(response)).function != "Surv":
        return response
    named = [p.parts[0] for p in tree.parts if p.kind == "keyword" and p.text.startswith("ti")]
    return [*named, *(p for p in tree.parts[1:] if p.kind != "keyword"), tree][0].source


@dataclass(frozen=True, eq=False)
class Responses:
    """The names of the responses, and the design that evaluates them."""

    names: list[str]
    design: Design

    @classmethod
    def learn(
        cls, expressions: list[str], captured: dict[str, Any], rows: Rows, binary: bool = False
    ) -> Self:
        """Learn translated expressions. If `binary`, a factor of two levels counts its second."""
        if tree_of(expressions[0]).function == "Surv":
            design, _ = Design.learn(f"0 + {expressions[0]}", captured, rows)
            return cls([restore(time_of(expressions[0])), "event"], design)
        names, terms = [restore(expression) for expression in expressions], []
        if len(set(names)) < len(names):
            raise MixregError(f"A response is named twice in {names}.")
        evaluator = Evaluator(rows.clean, captured, {}, is_learning=True)
        for at, expression in enumerate(expressions):
            value = evaluator(expression)
            if binary and (declared := DECLARED_FACTOR.fullmatch(expression)):
                column = rows.clean[declared[1]]
                if column.dtype != "category" and column.isin([0, 1]).all():
                    expression, value = declared[1], evaluator(declared[1])
            if isinstance(value, Factor):
                if not (binary and len(levels := value.observed) == 2):
                    raise MixregError(
                        f"The response {names[at]!r} is text or a factor, with values such as "
                        f"{value.observed[0]!r}. It must be numbers, or two levels for a binomial."
                    )
                names[at] += f"[{levels[1]}]"
                expression = f"{expression} == {alias(TEXT, as_text(levels[1]))}"
            if isinstance(value, Factor | Logical):
                expression = f"as.numeric({expression})"
            is_term = tree_of(expression).kind in ("name", "call")
            terms.append(expression if is_term else f"I({expression})")
        design, _ = Design.learn(" + ".join(["0", *terms]), captured, rows)
        if design.terms != terms or any(name.endswith("]") for name in design.names):
            raise MixregError(f"Each response in {names} must give one number per row.")
        return cls(names, design)

    @property
    def is_survival(self) -> bool:
        """Whether the responses are Surv's: a time, and 1 for an event or 0 if it is censored."""
        return self.design.terms[0].startswith("Surv(")

    @property
    def columns(self) -> list[str]:
        """The columns of the data that the responses need."""
        return aliased(COLUMN, self.design.source)

    def matrix(self, rows: Rows) -> Floats:
        """Return the responses of these rows, a line each."""
        return self.design.matrix(rows)

    def totals(self, rows: Rows) -> Floats:
        """Return the responses' sum from rows that may lack a column on which it does not depend.

        In cbind(deaths, total - deaths), new rows need `total` alone.
        """
        absent = [name for name in self.columns if alias(COLUMN, name) not in rows.clean]
        sums = []
        for guess in (0.0, 1.0):
            filled = rows.clean.assign(**{alias(COLUMN, name): guess for name in absent})
            sums.append(self.matrix(rows._replace(clean=filled)).sum(axis=0))
        if not np.allclose(*sums):
            raise MixregError(
                f"The number of trials needs the columns {absent}, which the data lack."
            )
        return sums[0]

"""The left side of a formula."""

import ast
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Rows
from mixreg.formula.matrices import Design
from mixreg.formula.tokens import COLUMN, alias, aliased, restore

DECLARED_FACTOR = re.compile(r"(?:C|factor|as_factor)\((\w+)\)")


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
        names, terms = [restore(expression) for expression in expressions], []
        if len(set(names)) < len(names):
            raise MixregError(f"A response is named twice in {names}.")
        for at, expression in enumerate(expressions):
            if binary and (declared := DECLARED_FACTOR.fullmatch(expression)):
                expression = declared[1]
            if expression in rows.clean and rows.clean[expression].dtype == "category":
                levels = rows.clean[expression].cat.categories.tolist()
                if not (binary and len(levels) == 2):
                    raise MixregError(
                        f"The response {names[at]!r} is text or a factor, with values such as "
                        f"{levels[0]!r}. It must be numbers, or two levels for a binomial."
                    )
                names[at] += f"[{levels[1]}]"
                expression = f"is_second_level({expression})"
            is_term = isinstance(ast.parse(expression, mode="eval").body, ast.Name | ast.Call)
            terms.append(expression if is_term else f"I({expression})")
        design, _ = Design.learn(" + ".join(["0", *terms]), captured, rows)
        if len(design.names) != len(names) or any(name.endswith("]") for name in design.names):
            raise MixregError(f"Each response in {names} must give one number per row.")
        return cls(names, design)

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

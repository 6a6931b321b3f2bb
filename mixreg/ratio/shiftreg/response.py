"""The response of `shiftreg`: numbers, or classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Rows, as_levels, observed_levels
from mixreg.formula.responses import DECLARED_FACTOR, Responses
from mixreg.formula.tokens import restore
from mixreg.results.numbers import listed

MOST_CLASSES = 200
FAMILIES = ("auto", "gaussian", "binomial", "multinomial")


@dataclass(frozen=True, eq=False)
class ShiftResponse:
    """The response's name and fitted values. With `classes`, the values are positions in those."""

    name: str
    values: Floats
    classes: list[Any]

    @classmethod
    def learn(cls, expression: str, captured: dict[str, Any], rows: Rows, family: str) -> Self:
        """Evaluate a translated response. Under "auto", a factor or 0 and 1 are classes."""
        one_of("family", family, FAMILIES)
        declared = DECLARED_FACTOR.fullmatch(expression)
        inner = declared[1] if declared and declared[1] in rows.clean else expression
        name = restore(inner)
        is_factor = inner in rows.clean and (declared or rows.clean[inner].dtype == "category")
        if is_factor and family != "gaussian":
            values = rows.clean[inner]
        else:
            values = pd.Series(Responses.learn([expression], captured, rows).matrix(rows)[0])
            if family == "gaussian" or (family == "auto" and not values.isin([0, 1]).all()):
                return cls(name, values.to_numpy(), [])
        classes = observed_levels(values)
        if not 2 <= len(classes) <= (2 if family == "binomial" else MOST_CLASSES):
            need = "2" if family == "binomial" else f"from 2 to {MOST_CLASSES}"
            raise MixregError(
                f"The response {name!r} must have {need} classes, but has {len(classes):,}: "
                f"{listed(map(repr, classes), 3)}."
            )
        return cls(name, np.asarray(as_levels(values, classes, name).codes, float), classes)

    @property
    def family(self) -> str:
        """The family that the classes imply."""
        return {0: "gaussian", 2: "binomial"}.get(len(self.classes), "multinomial")

    @property
    def label(self) -> str:
        """What a prediction is."""
        return f"P({self.name} = {self.classes[1]})" if self.family == "binomial" else self.name

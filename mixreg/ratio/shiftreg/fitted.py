"""A weighted regression with its samples: what the result, its views and its file share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from mixreg.core.arrays import Floats
from mixreg.core.state import State, require
from mixreg.formula.columns import Rows, Schema, observed_levels
from mixreg.formula.responses import DECLARED_FACTOR
from mixreg.formula.state import read_rows, read_schema, rows_state
from mixreg.formula.tokens import restore
from mixreg.ratio.densratio.fitted import FittedRatio
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.regression.flattening import Flattening, checked_weights, flattened
from mixreg.ratio.estimators.state import read_tuning
from mixreg.ratio.features.columns import Levels
from mixreg.ratio.shiftreg.models import KernelModel, TermsModel
from mixreg.ratio.shiftreg.response import ShiftResponse


@dataclass(frozen=True, eq=False)
class FittedShift:
    """A `model` of the `response`, fitted with the `importance` weights after `flattening`.

    `ratio` is the estimate behind those weights, or None if they were given as numbers.
    """

    formula: str
    schema: Schema
    response: ShiftResponse
    model: TermsModel | KernelModel
    flattening: Flattening
    ratio: FittedRatio | None
    importance: Floats
    train: Rows
    test: Rows

    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps."""
        return {
            "formula": self.formula,
            "levels": self.schema.levels,
            "response": vars(self.response),
            "terms" if isinstance(self.model, TermsModel) else "kernel": self.model.to_state(),
            "flatten": self.flattening.power,
            "tuning": vars(self.flattening.tuning),
            "ratio": self.ratio and self.ratio.to_state(),
            "importance": self.importance,
            "train": rows_state(self.train),
            "test": rows_state(self.test),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild the fit, and check all of it."""
        train = read_rows(state.part("train"))
        test = read_rows(state.part("test"))
        y = state.part("response")
        values = y.array("values", len(train.clean))
        importance = state.array("importance", len(train.clean))
        response = ShiftResponse(y.get("name", str), values, y.get("classes", list))
        name, kind = ("terms", TermsModel) if state.has("terms") else ("kernel", KernelModel)
        model, power = kind.from_state(state.part(name)), state.number("flatten")
        weights = flattened(checked_weights(importance), power)
        flattening = Flattening(power, weights, read_tuning(state.part("tuning")))
        ratio = FittedRatio.from_state(state.part("ratio")) if state.has("ratio") else None
        formula, schema = state.get("formula", str), read_schema(state.part("levels"))
        require(set(model.columns) <= set(schema.levels) & set(map(restore, train.clean)))
        return cls(formula, schema, response, model, flattening, ratio, importance, train, test)

    @property
    def tuning(self) -> Tuning:
        """The candidates and their scores."""
        return self.flattening.tuning

    @property
    def notes(self) -> list[str]:
        """What to know before trusting the fit."""
        return list(dict.fromkeys([*(self.ratio.notes if self.ratio else []), *self.model.notes]))

    @cached_property
    def levels(self) -> Levels:
        """Each column's levels or None, where numbers that the formula calls a factor have some."""
        if isinstance(self.model, KernelModel):
            return self.schema.levels | self.model.coding.plain
        pieces = (piece for term in self.model.design.terms for piece in term.split(":"))
        declared = {found[1] for found in map(DECLARED_FACTOR.fullmatch, pieces) if found}
        known = {
            restore(key): observed_levels(self.train.clean[key])
            for key in declared
            if key in self.train.clean
        }
        return self.schema.levels | known

    def predict(self, rows: Rows) -> Floats:
        """Return the mean, the chance of the second of two classes, or that of each of more."""
        return self.model.predict(rows, self.response.family)

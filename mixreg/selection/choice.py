"""What a criterion made of the candidates."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.state import State, require
from mixreg.selection.candidates import Candidates


@dataclass(frozen=True, eq=False)
class Choice:
    """A score for each model, of which the least wins. A figure that it does not have is NaN.

    Attributes
    ----------
    title : str
        The rule that chose, in words.
    values : ndarray
        Each model's penalised contrast. It is NaN for one that was passed over.
    kappa, kappa_range, minimal_slope, jump_slope, fitted_slope, guards
        As in `Selection`.
    criterion : str or float
        What was asked for.
    rulings : tuple of str
        What the guards did, in words.
    notes : tuple of str
        What should make the reader doubt the choice.
    """

    title: str
    values: Floats
    kappa: float = math.nan
    kappa_range: tuple[float, float] = (math.nan, math.nan)
    minimal_slope: float = math.nan
    jump_slope: float = math.nan
    fitted_slope: float = math.nan
    criterion: str | float = ""
    guards: tuple[str, ...] = ()
    rulings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def index(self) -> int:
        """The position of the chosen model."""
        return int(np.nanargmin(self.values))

    def with_values(self, values: Floats, models: Candidates) -> Self:
        """Return the choice by other scores, with the range of κ that leaves it unchanged."""
        if math.isnan(self.kappa):
            return replace(self, values=values)
        chosen = np.nanargmin(values)
        extra, gain = models.n_params - models.n_params[chosen], models.llf - models.llf[chosen]
        larger, smaller = (side & np.isfinite(values) for side in (extra > 0, extra < 0))
        low = np.max(gain[larger] / extra[larger], initial=0.0)
        high = np.min(gain[smaller] / extra[smaller], initial=np.inf)
        return replace(self, values=values, kappa_range=(float(low), float(high)))

    def with_kappa(self, kappa: float, models: Candidates) -> Self:
        """Return the choice by the penalty κ per parameter."""
        return replace(self, kappa=kappa).with_values(kappa * models.n_params - models.llf, models)

    def to_state(self) -> dict[str, Any]:
        """Return all of it, since a later release's rules might choose otherwise."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: State, models: int) -> Self:
        """Rebuild a choice among so many models."""
        values, (low, high) = (
            state.array("values", models, finite=False),
            state.items("kappa_range", float),
        )
        require(np.isfinite(values).any())
        return cls(
            state.get("title", str),
            values,
            state.number("kappa"),
            (low, high),
            state.number("minimal_slope"),
            state.number("jump_slope"),
            state.number("fitted_slope"),
            state.get("criterion", str | float),
            tuple(state.items("guards", str)),
            tuple(state.items("rulings", str)),
            tuple(state.items("notes", str)),
        )


def penalised(models: Candidates, kappa: float, title: str = "") -> Choice:
    """Choose with the penalty κ per parameter."""
    return Choice(title, models.llf).with_kappa(kappa, models)

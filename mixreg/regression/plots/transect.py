"""A fit along one covariate, with the others held at given or typical values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.formula.columns import observed_levels
from mixreg.formula.matrices import columns_of, declared_factors
from mixreg.formula.tokens import COLUMN, alias
from mixreg.mixture.sample import Sample
from mixreg.regression.asking import Askable
from mixreg.results.numbers import listed, significant

GRID_POINTS, MOST_NUMERIC_LEVELS, LONGEST_HELD = 241, 30, 38


@dataclass(frozen=True, eq=False)
class Transect:
    """The horizontal axis of a plot.

    Attributes
    ----------
    name : str
        The covariate, or "" if the model has none.
    grid : ndarray
        Where the curves are evaluated. Levels stand at 0, 1, 2 and so on.
    levels : list, optional
        The values of a covariate that has only a few.
    held : dict
        The values of the other covariates.
    """

    fit: Askable
    name: str
    grid: Floats
    levels: list[Any] | None
    held: dict[str, Any]

    @classmethod
    def of(cls, fit: Askable, x: str | None, at: Any, of_weights: bool = False) -> Self:
        """Choose the axis: by default the first number among the means' terms, or the weights'.

        Smooth terms come before the others.
        """
        variant = fit.variant
        terms = [variant.mean.terms[column] for column in variant.own + variant.shared]
        sides = [
            columns_of([*variant.mean.penalised, *terms]),
            columns_of([*variant.gate.penalised, variant.gate.source]),
        ][:: -1 if of_weights else 1]
        if x is not None:
            name = one_of("x", x, variant.columns)
        else:
            names = next(filter(None, sides), [""])
            name = next((each for each in names if each and not _levels(fit, each)), names[0])
        if at is not None and not isinstance(at, Mapping):
            raise MixregError("at must be a dict of other covariates' values, such as {'z': 1}.")
        others = [other for other in variant.columns if other != name]
        held = {other: _typical(fit, other) for other in others}
        for other, value in (at or {}).items():
            if np.ndim(value) or pd.isna(value):
                raise MixregError(f"at must give one value for {other!r}, not {value!r}.")
            held = {one_of("A name in at", other, others): None} | held | {other: value}
        levels = _levels(fit, name) if name else None
        if levels or not name:
            return cls(fit, name, np.arange(len(levels or [0]), dtype=float), levels, held)
        values = _column(fit, name)
        grid = np.linspace(values.min(), values.max(), GRID_POINTS)
        if name in _declared(fit):
            # Only the values that occur can be coded.
            grid = np.unique(np.quantile(values, np.linspace(0, 1, GRID_POINTS), method="lower"))
        return cls(fit, name, grid, None, held)

    def positions(self, rows: Ints) -> Floats:
        """Return where some of the data's complete rows stand on the axis."""
        if not self.name:
            return np.zeros(len(rows))
        values = _column(self.fit, self.name).iloc[rows]
        return (
            pd.Index(self.levels).get_indexer(values) if self.levels else values.to_numpy()
        ) * 1.0

    def sample(self, positions: Floats, trials: float = 1.0) -> Sample:
        """Return the predictors at these positions."""
        columns = {name: [value] * len(positions) for name, value in self.held.items()}
        if self.name:
            levels = self.levels
            columns[self.name] = (
                [levels[int(at)] for at in positions] if levels else list(positions)
            )
        frame = pd.DataFrame(columns, pd.RangeIndex(len(positions)))
        rows = self.fit.coding.schema.read(frame, columns)
        sample = self.fit.variant.sample(rows)
        return replace(sample, trials=np.full(len(positions), trials))

    def held_among(self, names: list[str]) -> str:
        """Return those of the held values that belong to these covariates, in words."""
        words = [
            f"{name} = {_short(value) if isinstance(value, float) else value}"
            for name, value in self.held.items()
            if name in names
        ]
        options = [listed(words, most) for most in (3, 2, 1)]
        return next((text for text in options if len(text) <= LONGEST_HELD), options[-1])


def _short(value: float) -> str:
    return f"{value:.0f}" if value.is_integer() else significant(value)


def _column(fit: Askable, name: str) -> pd.Series:
    return fit.data.rows.clean[alias(COLUMN, name)]


def _declared(fit: Askable) -> list[str]:
    variant = fit.variant
    return declared_factors(design.source for design in variant.designs)


def _levels(fit: Askable, name: str) -> list[Any] | None:
    values, most = _column(fit, name), MOST_NUMERIC_LEVELS if name in _declared(fit) else 2
    if values.dtype != "category" and any(v.nunique() > most for v in (values[:1000], values)):
        return None
    return observed_levels(values)


def _typical(fit: Askable, name: str) -> Any:
    values = _column(fit, name)
    if values.dtype == "category":
        return values.value_counts().idxmax()
    return float(np.quantile(values, 0.5, method="lower"))

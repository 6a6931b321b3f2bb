"""The two models of `shiftreg`: a formula's terms, and Gaussian kernels."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from mixreg.core.arrays import Bools, Floats
from mixreg.core.errors import MixregError
from mixreg.core.linear import kept_columns, whitening
from mixreg.core.linear import triangle as factored
from mixreg.core.state import State
from mixreg.core.workers import Workers
from mixreg.formula.columns import Rows
from mixreg.formula.matrices import Design, is_offset
from mixreg.formula.state import design_state, read_design
from mixreg.formula.tokens import restore
from mixreg.ratio.estimators.regression.flattening import (
    Flattening,
    choose_flattening,
    steady_logistic,
)
from mixreg.ratio.estimators.regression.kernel_regression import KernelRegression
from mixreg.ratio.estimators.state import read_basis, read_scaling
from mixreg.ratio.features.coding import FeatureCoding
from mixreg.ratio.shiftreg.response import ShiftResponse
from mixreg.results.coefficients import wald_table
from mixreg.results.numbers import listed


class _Solution(NamedTuple):
    """Coefficients, their covariance, and the unit directions in which they would grow for ever."""

    coef: Floats
    covariance: Floats
    runaway: Floats


def _solve(
    basis: Floats, y: Floats, offset: Floats, weights: Floats, family: str, workers: Workers
) -> _Solution:
    runaway = np.empty((0, basis.shape[1]))
    if family == "gaussian":
        hat = np.linalg.pinv(basis * np.sqrt(weights)[:, None]) * np.sqrt(weights)
        spread = hat * (y - offset - basis @ (coef := hat @ (y - offset)))
        return _Solution(coef, spread @ spread.T * len(y) / (len(y) - len(coef)), runaway)
    coef, sums = steady_logistic(basis, y, offset, weights, np.zeros(basis.shape[1]), workers)
    bread = np.linalg.pinv(sums[1:, 1:], hermitian=True)
    step = bread @ sums[0, 1:]
    # Where classes are separated, each of Newton's steps adds about 1 to the log-odds.
    if (moves := np.abs(basis @ step)).max() > 0.5:
        settled = basis[moves < 0.01]
        support, directions = np.linalg.eigh(settled.T @ settled)
        runaway = directions.T[support < max(1e-10, support[0] * 1.01)]
    else:
        coef = coef - step
    spread = basis * (weights * (y - expit(basis @ coef + offset)))[:, None] @ bread
    return _Solution(coef, spread.T @ spread, runaway)


@dataclass(frozen=True, eq=False)
class TermsModel:
    """A linear or logistic regression. Its arrays have an entry per column of the design.

    An offset has coefficient 1 and an aliased column 0, and neither is `free`. Variances that
    would mislead are NaN.
    """

    design: Design
    free: Bools
    coef: Floats
    covariance: Floats
    unweighted: Floats
    notes: list[str]

    @classmethod
    def fit(
        cls,
        design: Design,
        matrix: Floats,
        response: ShiftResponse,
        weights: Floats,
        flatten: object,
        workers: Workers,
    ) -> tuple[Self, Flattening]:
        """Choose how far to flatten the `weights`, and fit the `matrix` of the design with them."""
        names, y, family = np.array(design.names), response.values, response.family
        offsets = np.array([is_offset(term) for term in design.terms], bool)
        offset, free = matrix[offsets].sum(axis=0), ~offsets
        if free.any():
            free[free] = kept_columns(whitening(factored(matrix[free].T)))
        if not free.any():
            raise MixregError("The formula has no term to estimate. Give one, such as 1.")
        # The fit sees orthonormal columns, so that a time in seconds does no harm.
        basis, triangle = np.linalg.qr(matrix[free].T)
        undo = np.linalg.inv(triangle)
        flattening = choose_flattening(
            basis, y, weights, family=family, flatten=flatten, offset=offset, workers=workers
        )
        fit = plain = _solve(basis, y, offset, flattening.weights, family, workers)
        if flattening.power:
            plain = _solve(basis, y, offset, np.ones(len(y)), family, workers)

        aliased = listed(names[~free & ~offsets])
        notes = [f"Aliased with earlier terms, and dropped: {aliased}."] if aliased else []
        unsure = np.zeros(len(undo), bool)
        alone = basis[np.einsum("ij,ij->i", basis, basis) > 1 - 1e-8]
        reasons = {
            "A single row decides a term": alone,
            "The classes are separated, or nearly": fit.runaway,
        }
        for reason, directions in reasons.items():
            shifts = np.abs(undo @ directions.T) / np.linalg.norm(undo, axis=1)[:, None]
            if (moved := (shifts > 1e-3).any(axis=1)).any():
                notes.append(f"{reason}, so there is no error for {listed(names[free][moved])}.")
                unsure |= moved
        covariance = np.full((len(names), len(names)), np.nan)
        covariance[np.ix_(free, free)] = np.where(
            unsure | unsure[:, None], np.nan, undo @ fit.covariance @ undo.T
        )
        coef, unweighted = offsets.astype(float), offsets.astype(float)
        coef[free], unweighted[free] = undo @ fit.coef, undo @ plain.coef
        return cls(design, free, coef, covariance, unweighted, notes), flattening

    def to_state(self) -> dict[str, Any]:
        """Return the terms and their estimates."""
        return vars(self) | {"design": design_state(self.design)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild the model."""
        count = len((design := read_design(state.part("design"))).names)
        free = state.array("free", count, dtype=bool)
        covariance = state.array("covariance", count, count, finite=False)
        coef, plain = state.array("coef", count), state.array("unweighted", count)
        return cls(design, free, coef, covariance, plain, state.items("notes", str))

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row per coefficient, with the `unweighted` estimate beside it."""
        estimate, plain = np.where(self.free, [self.coef, self.unweighted], np.nan)
        error = np.sqrt(np.maximum(self.covariance.diagonal(), 0.0))
        table = wald_table(estimate, error, level).assign(unweighted=plain)
        table.insert(0, "term", self.design.names)
        return table[[not is_offset(term) for term in self.design.terms]].reset_index(drop=True)

    @property
    def columns(self) -> list[str]:
        """The columns that new rows need."""
        return self.design.columns

    def predict(self, rows: Rows, family: str, coef: Floats | None = None) -> Floats:
        """Return the mean, or the chance of the second class, at each row."""
        linear = (self.coef if coef is None else coef) @ self.design.matrix(rows)
        return linear if family == "gaussian" else expit(linear)


@dataclass(frozen=True, eq=False)
class KernelModel:
    """Ridge regression on kernels, with the coding of its features and any `offset`."""

    coding: FeatureCoding
    offset: Design | None
    regression: KernelRegression

    @property
    def columns(self) -> list[str]:
        """The columns that new rows need."""
        return list(
            dict.fromkeys(self.coding.columns + (self.offset.columns if self.offset else []))
        )

    def to_state(self) -> dict[str, Any]:
        """Return the features, the kernels and their coefficients."""
        offset = self.offset and design_state(self.offset)
        return asdict(self.regression) | {"features": self.coding.to_state(), "offset": offset}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild the model."""
        width = len((coding := FeatureCoding.from_state(state.part("features"))).names)
        scaling = read_scaling(state.part("scaling"), width)
        basis = read_basis(state.part("basis"), width)
        intercept = state.array("intercept", None)
        coef = state.array("coef", len(basis.centers), len(intercept))
        offset = read_design(state.part("offset")) if state.has("offset") else None
        return cls(coding, offset, KernelRegression(scaling, basis, coef, intercept))

    @property
    def notes(self) -> list[str]:
        """What was left out."""
        return self.coding.notes

    def predict(self, rows: Rows, family: str) -> Floats:
        """Return the mean, the chance of the second of two classes, or that of each of more."""
        values = self.regression.predict(
            self.coding.code(rows.clean.rename(columns=restore)).matrix
        )
        if self.offset:
            values += self.offset.matrix(rows).sum(axis=0)
        return values[:, 1] if family == "binomial" else values

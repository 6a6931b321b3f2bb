"""The two models of `shiftreg`: a formula's terms, and Gaussian kernels."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from mixreg.api.ratio.features import FeatureCoding
from mixreg.api.ratio.shift_response import ShiftResponse
from mixreg.core.arrays import Bools, Floats
from mixreg.core.errors import MixregError
from mixreg.core.linear import kept_columns, whitening
from mixreg.core.linear import triangle as factored
from mixreg.core.workers import Workers
from mixreg.formula.columns import Rows, Schema
from mixreg.formula.matrices import Design, is_offset
from mixreg.ratio import Flattening, KernelRegression, choose_flattening
from mixreg.ratio.flattening import steady_logistic
from mixreg.results.numbers import listed


def weighted_fit(
    x: Any, y: Any, offset: Floats, weights: Floats, family: str, start: Floats | None = None
) -> Any:
    """Return statsmodels' weighted fit, with sandwich errors. A logistic one begins at `start`."""
    if family == "binomial":
        from statsmodels.genmod.families import Binomial
        from statsmodels.genmod.generalized_linear_model import GLM

        return GLM(y, x, Binomial(), offset, var_weights=weights).fit(start, cov_type="HC0")
    from statsmodels.regression.linear_model import WLS

    with np.errstate(all="ignore"):  # a perfect fit has no log-likelihood
        return WLS(y - offset, x, weights).fit(cov_type="HC1")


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
        fit = weighted_fit(basis, y, offset, weights, family)
        return _Solution(fit.params, fit.cov_params(), runaway)
    # statsmodels' iteration overflows, or meets a singular matrix, on nearly separated classes.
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

    schema: Schema
    design: Design
    free: Bools
    coef: Floats
    covariance: Floats
    unweighted: Floats
    flattening: Flattening
    notes: list[str]

    @classmethod
    def fit(
        cls,
        schema: Schema,
        design: Design,
        lines: Floats,
        response: ShiftResponse,
        weights: Floats,
        flatten: object,
        workers: Workers,
    ) -> Self:
        """Choose how far to flatten the `weights`, and fit the `lines` of the design with them."""
        names, y, family = np.array(design.names), response.values, response.family
        offsets = np.array([is_offset(term) for term in design.terms], bool)
        offset, free = lines[offsets].sum(axis=0), ~offsets
        if free.any():
            free[free] = kept_columns(whitening(factored(lines[free].T)))
        if not free.any():
            raise MixregError("The formula has no term to estimate. Give one, such as 1.")
        # statsmodels sees orthonormal columns: its pseudo-inverse fails on a time in seconds.
        basis, triangle = np.linalg.qr(lines[free].T)
        undo = np.linalg.inv(triangle)
        flattening = choose_flattening(
            basis, y, weights, family=family, flatten=flatten, offset=offset, workers=workers
        )
        fit = plain = _solve(basis, y, offset, flattening.weights, family, workers)
        if flattening.power:
            plain = _solve(basis, y, offset, np.ones(len(y)), family, workers)

        aliased = names[~free & ~offsets]
        notes = [f"Aliased with earlier terms, and dropped: {listed(aliased)}."] * bool(
            aliased.size
        )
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
        return cls(schema, design, free, coef, covariance, unweighted, flattening, notes)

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

    schema: Schema
    coding: FeatureCoding
    offset: Design | None
    regression: KernelRegression

    @property
    def columns(self) -> list[str]:
        """The columns that new rows need."""
        return list(
            dict.fromkeys(self.coding.columns + (self.offset.columns if self.offset else []))
        )

    @property
    def flattening(self) -> Flattening:
        """The weights of the fit, and the scores of every candidate."""
        return self.regression.flattening

    @property
    def notes(self) -> list[str]:
        """What was left out."""
        return self.coding.notes

    def predict(self, rows: Rows, family: str) -> Floats:
        """Return the mean, the chance of the second of two classes, or that of each of more."""
        values = self.regression.predict(self.coding.code(rows).matrix)
        if self.offset:
            values += self.offset.matrix(rows).sum(axis=0)
        return values[:, 1] if family == "binomial" else values

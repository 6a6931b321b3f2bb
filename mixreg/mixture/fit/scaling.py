"""The coordinates that the engine works in, and the way back to the user's units.

The designs are made orthonormal, and the least-squares fit is taken out of the responses. Both are
exact changes of parameters, so the fit does not depend on units, origins or correlated columns.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.linear import kept_columns, triangle, whitening
from mixreg.core.partitions import Partitions
from mixreg.mixture.engine.covariance import IDENTITY, UNIT_DEPENDENT
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

WIDEST_UNITS = 140


class DegenerateResponse(MixregError):
    """The arguments are the response's position and what is wrong, for a caller that has names."""


class Totals(NamedTuple):
    """How much data there is. A unit is a group, or else a row."""

    rows: int
    units: int
    weight: float
    unit_weight: float


class Factors(NamedTuple):
    """The R of the weighted QR factorisations of [design, responses] and of the gate's design.

    With them come the design's mean row, the span of each response, and its least and greatest
    value on the scale of the predictor.
    """

    means: Floats
    gate: Floats
    design_mean: Floats
    spans: Floats
    extremes: Floats
    totals: Totals

    @classmethod
    def of(cls, model: Model, partitions: Partitions) -> Self:
        """Factor the data, piece by piece."""
        means, gates, sums, ends, counts = zip(
            *partitions.collect(partial(_factor, model)), strict=True
        )
        totals = Totals(*map(sum, zip(*counts, strict=True)))
        return cls(
            triangle(np.vstack(means)) / np.sqrt(totals.weight),
            triangle(np.vstack(gates)) / np.sqrt(totals.unit_weight),
            np.sum(sums, axis=0) / totals.weight,
            np.ptp(np.vstack(ends)[:, : model.p], axis=0),
            np.sort(np.vstack(ends)[:, model.p :], axis=0)[[0, -1]],
            totals,
        )

    def residual_sd(self, coef: Floats) -> Floats:
        """Return each response's residual standard deviation about a regression (p, q)."""
        q = coef.shape[1]
        return np.linalg.norm(self.means[:, q:] - self.means[:, :q] @ coef.T, axis=0)

    def check_responses(self, model: Model) -> None:
        """Refuse a response that has no variance, alone or given the earlier ones."""
        responses = self.means[:, model.q :]
        for j, response in enumerate(responses.T):
            if self.spans[j] == 0:
                raise DegenerateResponse(j, "is constant")
            # The responses' own triangle, once the design has been taken out.
            rest, alone = response[model.q + j], np.linalg.norm(response[model.q :])
            is_correlated = model.structure.orientation != IDENTITY
            if is_correlated and j > 0 and rest < 1e-6 * alone and self.totals.rows > model.q + j:
                raise DegenerateResponse(
                    j, "is a linear function of the other responses and the terms"
                )


@dataclass(frozen=True, eq=False)
class Scaling:
    """Linear maps from the user's columns to the engine's.

    Attributes
    ----------
    design, gate : ndarray, (rank, columns)
        They make the designs orthonormal, and are 0 on aliased columns. `gate` is None for a gate
        that is not linear in its lines.
    base : ndarray, (p, q)
        The least-squares coefficients.
    scales : ndarray, (p,)
        The unit of each response.
    """

    design: Floats
    gate: Floats | None
    base: Floats
    scales: Floats

    @classmethod
    def of(cls, model: Model, factors: Factors) -> Self:
        """Find the scaling of a model, from the factors of its data."""
        q = model.q
        design = whitening(factors.means[:, :q])
        columns, responses = factors.means[:, :q] @ design.T, factors.means[:, q:]
        fitted = responses.T @ columns
        scales = np.linalg.norm(responses - columns @ fitted.T, axis=0)
        scales = np.maximum(scales, 1e-7 * factors.spans + 1e-150)
        if model.covariance in UNIT_DEPENDENT:
            scales[:] = np.sqrt(np.mean(scales**2))
        if not model.family.is_elliptical:
            scales[:] = 1.0
        gate = whitening(factors.gate) if isinstance(model.gate, Logistic) else None
        units = np.outer(
            scales, np.r_[np.abs(design).max(axis=0, initial=0), scales[: model.p - 1]]
        )
        if (np.abs(np.log10(units[units > 0])) > WIDEST_UNITS).any():
            raise MixregError(
                f"The estimates would be beyond 1e±{WIDEST_UNITS}, where their variances are no "
                "longer floats. Rescale the response or the covariates."
            )
        return cls(design, gate, fitted @ design, scales)

    def inner_model(self, model: Model) -> Model:
        """Return the model without its aliased columns."""
        own = kept_columns(self.design)[: model.q - model.shared].sum()
        gate = model.gate if self.gate is None else Logistic(len(self.gate))
        return replace(model, q=len(self.design), shared=len(self.design) - int(own), gate=gate)

    def inner_sample(self, model: Model, sample: Sample) -> Sample:
        """Return the sample in the engine's coordinates."""
        fitted = self.base @ sample.design + (0.0 if sample.offset is None else sample.offset)
        gate_design = sample.gate_design if self.gate is None else self.gate @ sample.gate_design
        inner = replace(sample, design=self.design @ sample.design, gate_design=gate_design)
        if not model.family.is_elliptical:
            return replace(inner, offset=fitted[0])
        return replace(inner, response=(sample.y - fitted) / self.scales[:, None], offset=None)

    def outer(self, inner: Mixture) -> Mixture:
        """Return a mixture in the user's units."""
        scales = self.scales[:, None]
        changes: dict[str, Any] = (
            {} if self.gate is None else {"gate": inner.gate @ self.gate, "gate_model": None}
        )
        coef = self.base + scales * (inner.coef @ self.design)
        return replace(inner, coef=coef, sigma=scales * inner.sigma, **changes)

    def inner(self, outer: Mixture) -> Mixture:
        """Return a mixture in the engine's coordinates."""
        scales = self.scales[:, None]
        changes: dict[str, Any] = {}
        if self.gate is not None:
            changes = {"gate": _undo(self.gate, outer.gate), "gate_model": None}
        coef = _undo(self.design, outer.coef - self.base) / scales
        return replace(outer, coef=coef, sigma=outer.sigma / scales, limits=None, **changes)


def _factor(model: Model, sample: Sample) -> tuple[Floats, Floats, Floats, Floats, Totals]:
    offset = 0.0 if sample.offset is None else sample.offset
    lines = np.vstack([sample.design, model.family.linked_response(sample) - offset])
    weights, unit_weights = sample.row_weights, sample.unit_weights
    responses = np.vstack([sample.y, lines[model.q :]])
    units = int(np.count_nonzero(unit_weights))
    return (
        triangle((lines * np.sqrt(weights)).T),
        triangle((sample.gate_design * np.sqrt(unit_weights)).T),
        sample.design @ weights,
        np.array([responses.min(axis=1), responses.max(axis=1)]),
        Totals(len(sample), units, float(weights.sum()), float(unit_weights.sum())),
    )


def _undo(whitener: Floats, coefficients: Floats) -> Floats:
    kept = kept_columns(whitener)
    return np.linalg.solve(whitener[:, kept].T, coefficients[..., kept, None])[..., 0].astype(
        float, copy=False
    )

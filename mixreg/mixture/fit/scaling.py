"""The coordinates that the engine works in, and the way back to the user's units.

The designs are made orthonormal, and the least-squares fit is taken out of the responses. Both are
exact changes of parameters, so the fit does not depend on units, origins or correlated columns. A
penalised term is kept apart from the others, so that its penalty stays on its own coefficients.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.linear import kept_columns, lower_root, triangle, whitening
from mixreg.core.partitions import Partitions
from mixreg.mixture.engine.covariance import IDENTITY, UNIT_DEPENDENT
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

WIDEST_UNITS = 140


class DegenerateResponse(MixregError):
    """The arguments are the response's position and what is wrong, for a caller that has names."""

    def named(self, responses: list[str]) -> MixregError:
        """Return the error for the user."""
        name, fault = responses[self.args[0]], self.args[1]
        return MixregError(f"The response {name} {fault}, so it has no distribution to fit.")


class Totals(NamedTuple):
    """How much data there is. A unit is a group, or else a row."""

    rows: int
    units: int
    weight: float
    unit_weight: float


class Factors(NamedTuple):
    """The R of the weighted QR factorisations of [design, responses] and of the other designs.

    With them come the design's mean row, the span of each response, and its least and greatest
    value on the scale of the predictor.
    """

    means: Floats
    gate: Floats
    spread: Floats
    design_mean: Floats
    spans: Floats
    extremes: Floats
    totals: Totals

    @classmethod
    def of(cls, model: Model, partitions: Partitions) -> Self:
        """Factor the data, piece by piece."""
        means, gates, spreads, sums, ends, counts = zip(
            *partitions.collect(partial(_factor, model)), strict=True
        )
        totals = Totals(*map(sum, zip(*counts, strict=True)))
        if not len(np.vstack(ends)):
            raise DegenerateResponse(0, "has no value but that of inflate=")
        return cls(
            triangle(np.vstack(means)) / np.sqrt(totals.weight),
            triangle(np.vstack(gates)) / np.sqrt(totals.unit_weight),
            triangle(np.vstack(spreads)) / np.sqrt(totals.weight),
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
    spread : ndarray, (rank, columns), optional
        The same as `design`, for the spread's design. That of a dispersion starts with 1.
    """

    design: Floats
    gate: Floats | None
    base: Floats
    scales: Floats
    spread: Floats | None = None

    @classmethod
    def of(cls, model: Model, factors: Factors) -> Self:
        """Find the scaling of a model, from the factors of its data."""
        q, r = model.q, model.gate.columns
        design = _whitening(factors.means[:, :q], model.blocks[r:])
        free = design[_numbers(design, model.blocks[r:]) < 0]
        columns, responses = factors.means[:, :q] @ free.T, factors.means[:, q:]
        fitted = responses.T @ columns
        scales = np.linalg.norm(responses - columns @ fitted.T, axis=0)
        scales = np.maximum(scales, 1e-7 * factors.spans + 1e-150)
        if model.covariance in UNIT_DEPENDENT:
            scales[:] = np.sqrt(np.mean(scales**2))
        if not model.family.is_scaled:
            scales[:] = 1.0
        is_linear = isinstance(model.gate, Logistic)
        gate = _whitening(factors.gate, model.blocks[:r]) if is_linear else None
        units = np.outer(
            scales, np.r_[np.abs(design).max(axis=0, initial=0), scales[: model.p - 1]]
        )
        if (np.abs(np.log10(units[units > 0])) > WIDEST_UNITS).any() and factors.spans.all():
            raise MixregError(
                f"The estimates would be beyond 1e±{WIDEST_UNITS}, where their variances are no "
                "longer floats. Rescale the response or the covariates."
            )
        spread = whitening(factors.spread) if model.spread_columns else None
        return cls(design, gate, fitted @ free, scales, spread)

    def inner_model(self, model: Model) -> Model:
        """Return the model without its aliased columns."""
        own = kept_columns(self.design)[: model.q - model.shared].sum()
        gate = model.gate if self.gate is None else Logistic(len(self.gate))
        q, r, blocks = len(self.design), model.gate.columns, model.blocks
        if blocks and self.gate is not None:
            sides = _numbers(self.gate, blocks[:r]), _numbers(self.design, blocks[r:])
            blocks = tuple(np.concatenate(sides).tolist())
        columns = 0 if self.spread is None else len(self._spread_map(model.family.is_mixed))
        return replace(
            model, q=q, shared=q - int(own), gate=gate, spread_columns=columns, blocks=blocks
        )

    def roughness(self, model: Model) -> Floats:
        """Return the diagonal that a penalised term's sum of squares has in the engine's columns.

        Each term's least entry is 1, and a free column has 0.
        """
        assert self.gate is not None
        whitener, blocks = linalg.block_diag(self.gate, self.design), np.array(model.blocks)
        squares, numbers = (
            (whitener[:, blocks >= 0] ** 2).sum(axis=1),
            _numbers(whitener, model.blocks),
        )
        for number in set(numbers) - {-1}:
            squares[numbers == number] /= squares[numbers == number].min()
        return squares

    def inner_sample(self, model: Model, sample: Sample) -> Sample:
        """Return the sample in the engine's coordinates."""
        sample = model.encoded(sample)
        fitted = self.base @ sample.design + (0.0 if sample.offset is None else sample.offset)
        changes: dict[str, Any] = {"design": self.design @ sample.design, "offset": fitted[0]}
        if self.gate is not None:
            changes["gate_design"] = self.gate @ sample.gate_design
        if self.spread is not None:
            changes["spread_design"] = self._spread_map(model.family.is_mixed) @ sample.spread_lines
        if model.family.is_scaled:
            changes |= {"response": (sample.y - fitted) / self.scales[:, None], "offset": None}
        if sample.known is not None:
            # Every row's likelihood is later divided by the unit, though not all are densities.
            gains = np.ones_like(sample.known)
            gains[-1] = 0.0 if sample.sides is None else np.abs(sample.sides)
            changes["known"] = sample.known + gains * np.log(self.scales).sum()
        return replace(sample, **changes)

    def outer(self, inner: Mixture) -> Mixture:
        """Return a mixture in the user's units."""
        scales = self.scales[:, None]
        changes: dict[str, Any] = (
            {} if self.gate is None else {"gate": inner.gate @ self.gate, "gate_model": None}
        )
        if self.spread is not None and inner.effects is not None:
            rank, m = self.spread.shape
            changes["effects"] = scales * self.spread.T @ inner.effects @ np.eye(rank, m)
        elif self.spread is not None:
            slopes = np.zeros((inner.K, 0)) if inner.dispersion is None else inner.dispersion
            changes["dispersion"] = slopes @ self.spread[1:]
        coef = self.base + scales * (inner.coef @ self.design)
        return replace(inner, coef=coef, sigma=scales * inner.sigma, **changes)

    def inner(self, outer: Mixture) -> Mixture:
        """Return a mixture in the engine's coordinates."""
        scales = self.scales[:, None]
        changes: dict[str, Any] = {
            "sigma": outer.sigma / scales,
            "dispersion": None,
            "effects": None,
        }
        if self.gate is not None:
            changes |= {"gate": _undo(self.gate, outer.gate), "gate_model": None}
        if self.spread is not None and outer.effects is not None:
            roots = _undo(self.spread, outer.effects.mT) / scales
            changes["effects"] = lower_root(roots.mT)
        elif self.spread is not None and outer.dispersion is not None:
            slopes = _undo(self.spread, outer.dispersion)
            changes["dispersion"] = slopes[:, 1:] if len(self.spread) > 1 else None
            changes["sigma"] *= np.exp(slopes[:, :1, None] * self.spread[0, 0])
        coef = _undo(self.design, outer.coef - self.base) / scales
        return replace(outer, coef=coef, limits=None, **changes)

    def _spread_map(self, is_mixed: bool) -> Floats:
        # The intercept of a dispersion is the component's own variance.
        assert self.spread is not None
        return self.spread if is_mixed else self.spread[1:]


def _whitening(factor: Floats, blocks: Sequence[int]) -> Floats:
    # Each penalised term is made orthonormal on its own, and orthogonal to the free columns before
    # it. It is turned so that the sum of its squared coefficients stays diagonal.
    if not blocks:
        return whitening(factor)
    numbers, rows = np.array(blocks), []
    for number in dict.fromkeys([-1, *blocks]):
        is_own = numbers == number
        before = (numbers < 0) & (np.arange(len(numbers)) < is_own.argmax())
        used = np.flatnonzero(is_own | before)
        own = whitening(triangle(factor[:, used])) @ np.eye(len(numbers))[used]
        own = own[own[:, is_own].any(axis=1)]
        if number >= 0 and len(own):
            own = np.linalg.svd(own[:, is_own])[0].T[::-1] @ own
        rows += list(own)
    rows.sort(key=lambda row: np.flatnonzero(row)[-1])
    return np.array(rows).reshape(-1, len(numbers))


def _numbers(whitener: Floats, blocks: Sequence[int]) -> Ints:
    # The penalised term of each of the engine's columns, or -1.
    numbers = np.array(blocks or [-1] * whitener.shape[1], int)
    return np.where(whitener != 0, numbers, -1).max(axis=1, initial=-1)


def _factor(model: Model, sample: Sample) -> tuple[Floats, Floats, Floats, Floats, Floats, Totals]:
    sample = model.encoded(sample)
    offset = 0.0 if sample.offset is None else sample.offset
    lines = np.vstack([sample.design, model.family.linked_response(sample) - offset])
    weights, unit_weights = sample.row_weights, sample.unit_weights
    responses, regressed = np.vstack([sample.y, lines[model.q :]]), weights
    if sample.known is not None:
        responses, regressed = responses[:, sample.is_regressed], weights * sample.is_regressed
    ends = [responses.min(axis=1), responses.max(axis=1)] if responses.size else []
    units = int(np.count_nonzero(unit_weights))
    return (
        triangle((lines * np.sqrt(regressed)).T),
        triangle((sample.gate_design * np.sqrt(unit_weights)).T),
        triangle((sample.spread_lines * np.sqrt(regressed)).T),
        sample.design @ weights,
        np.array(ends).reshape(-1, len(responses)),
        Totals(len(sample), units, float(weights.sum()), float(unit_weights.sum())),
    )


def _undo(whitener: Floats, coefficients: Floats) -> Floats:
    kept = kept_columns(whitener)
    return np.linalg.solve(whitener[:, kept].T, coefficients[..., kept, None])[..., 0].astype(
        float, copy=False
    )

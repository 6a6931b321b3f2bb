"""What Gaussian and Student components share: a density that falls with Mahalanobis distance."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.compiled import inlined
from mixreg.core.simd import Pack, fill, load, store
from mixreg.mixture.engine.layout import Layout
from mixreg.mixture.engine.linear import combination
from mixreg.mixture.families.family import Derivatives, Family, Marginals
from mixreg.mixture.sample import Sample


class Distance(NamedTuple):
    """Each row's squared distance δ, and its gradient in the coefficients and the spread."""

    value: Floats
    gradient: Floats
    residuals: Floats


class Elliptical(Family):
    """A family with log-density h(δ) - log|Σ|/2.

    For derivatives, a spread is Σ = D exp(Ω) diag(exp λ) exp(-Ω) Dᵀ near Ω = 0, with D its axes
    and Ω skew-symmetric. Each of the 14 structures is linear in λ and Ω.
    """

    def linked_response(self, sample: Sample) -> Floats:
        """Return the response itself."""
        return sample.y

    def mean(self, marginals: Marginals) -> Floats:
        """Return the components' centres."""
        return marginals.predictor

    def bracket(self, marginals: Marginals, level: Floats) -> tuple[Floats, Floats]:
        """Return the components' quantiles, twice."""
        quantiles = marginals.predictor + marginals.scale * self.standard_quantile(marginals, level)
        return quantiles, quantiles

    @abstractmethod
    def standard_quantile(self, marginals: Marginals, level: Floats) -> Floats:
        """Return the quantile at centre 0 and scale 1."""

    @staticmethod
    def distance(sample: Sample, component: Any) -> Distance:
        """Return δ and its gradient. The residuals are along the component's axes."""
        axes, precisions = component.axes, 1 / component.variances[:, None]
        residuals = axes.T @ (sample.y - component.predictor(sample))
        scaled = precisions * residuals
        a, b = component.planes
        by_coefficient = -2 * (axes @ scaled)[:, None] * sample.design
        by_turn = 2 * (residuals[a] * scaled[b] - residuals[b] * scaled[a])
        parts = [by_coefficient.reshape(-1, len(sample)), -residuals * scaled, by_turn]
        return Distance((residuals * scaled).sum(axis=0), np.concatenate(parts), residuals)

    @staticmethod
    def chain(
        sample: Sample, component: Any, distance: Distance, slope: Any, weights: Floats
    ) -> Derivatives:
        """Return the scores, and the part of the Hessian that is due to h′, the `slope`."""
        axes, (a, b), design = component.axes, component.planes, sample.design
        p, q = len(axes), len(design)
        precision = 1 / component.variances
        weighted = distance.residuals * (weights * slope)
        scatter, cross = weighted @ distance.residuals.T, weighted @ design.T
        # The first derivatives of the precision matrix, in λ and then in Ω.
        turns = np.zeros((len(a), p, p))
        turns[np.arange(len(a)), a, b], turns[np.arange(len(a)), b, a] = 1, -1
        stretches = -precision[:, None, None] * (np.eye(p)[:, None] * np.eye(p))
        firsts = np.concatenate([stretches, turns * (precision - precision[:, None])])
        mixed = -2 * (axes @ firsts @ cross).reshape(len(firsts), p * q)
        turned = (
            firsts.reshape(-1, p * p) @ (scatter @ turns - turns @ scatter).reshape(-1, p * p).T
        )
        spread = np.block(
            [
                [np.diag(precision * scatter.diagonal()), turned[:p]],
                [turned[:p].T, (turned[p:] + turned[p:].T) / 2],
            ]
        )
        means = 2 * np.kron(axes * precision @ axes.T, design * (weights * slope) @ design.T)
        scores = distance.gradient * slope
        scores[p * q : p * q + p] -= 0.5
        return Derivatives(scores, np.block([[means, mixed.T], [mixed, spread]]))


@inlined
def prepare_precisions(layout: Layout, theta: Floats, constants: Floats, k: int) -> float:
    """Write component k's inverse variances to `constants`, and return log |Σ|."""
    log_determinant = 0.0
    for j in range(layout.p):
        log_variance = theta[k, layout.spread_at + j * (layout.spread_stride + 1)]
        constants[k, j] = math.exp(-log_variance)
        log_determinant += log_variance
    return log_determinant


@inlined
def squared_distance(
    layout: Layout, theta: Floats, constants: Floats, work: Floats, k: int, i: int
) -> Pack:
    """Write component k's residuals for one pack of rows, and return their δ."""
    p, q = layout.p, layout.q
    residuals = layout.residual_line + k * p
    squares = fill(0.0)
    for j in range(p):
        residual = load(work, q + j, i) - combination(work, 0, i, theta, k, layout.r + j * q, q)
        store(work, residuals + j, i, residual)
        if j > 0 and not layout.diagonal:
            residual += combination(work, residuals, i, theta, k, layout.spread_at + j * p, j)
        squares += residual * residual * constants[k, j]
    return squares

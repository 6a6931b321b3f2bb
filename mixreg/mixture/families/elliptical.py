"""What Gaussian and Student components share: a density that falls with Mahalanobis distance."""

import math
from abc import abstractmethod

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements, inlined
from mixreg.core.simd import WIDE, Pack, fill, load, store
from mixreg.mixture.engine import drivers, tied
from mixreg.mixture.engine.covariance import update_covariances
from mixreg.mixture.engine.drivers import Driver
from mixreg.mixture.engine.layout import EXTRAS, SIZE, Layout
from mixreg.mixture.engine.linear import combination, predictor
from mixreg.mixture.engine.regression import add_grams
from mixreg.mixture.engine.state import Space
from mixreg.mixture.families.family import Component, Derivatives, Family, Marginals, Spread, Terms
from mixreg.mixture.sample import Sample


class Elliptical(Family):
    """A family with log-density h(δ) - log|Σ|/2.

    For derivatives, a spread is Σ = D exp(Ω) diag(exp λ) exp(-Ω) Dᵀ near Ω = 0, with D its axes
    and Ω skew-symmetric. Each of the 14 structures is linear in λ and Ω.
    """

    spread = Spread("sigma")
    is_elliptical = True
    least_sigma = 1e-10

    @staticmethod
    @abstractmethod
    def terms(distance: Pack, df: Pack, p: int) -> Terms:
        """Return h less its `normaliser`, with the derivatives in δ and in log df."""

    def log_density(self, marginals: Marginals, y: Floats) -> Floats:
        """Return the logs of the components' densities at y."""
        df, standard = marginals.tail, (y - marginals.predictor) / marginals.scale
        peak = self.normaliser(df, 1)[0] - np.log(marginals.scale)
        return peak + self.terms(standard**2, df, 1)[0]

    def bracket(self, marginals: Marginals, level: Floats) -> tuple[Floats, Floats]:
        """Return the components' quantiles, twice."""
        quantiles = marginals.predictor + marginals.scale * self.standard_quantile(marginals, level)
        return quantiles, quantiles

    @abstractmethod
    def standard_quantile(self, marginals: Marginals, level: Floats) -> Floats:
        """Return the quantile at centre 0 and scale 1."""

    def derivatives(self, sample: Sample, component: Component, weights: Floats) -> Derivatives:
        """Apply the chain rule, through δ."""
        axes, (a, b), df = component.axes, component.planes, component.df
        p, q = len(axes), len(sample.design)
        residuals = axes.T @ (sample.y - component.predictor(sample))
        scaled = residuals / component.variances[:, None]
        by_coefficient = -2 * (axes @ scaled)[:, None] * sample.design
        by_turn = 2 * (residuals[a] * scaled[b] - residuals[b] * scaled[a])
        gradient = np.vstack(
            [by_coefficient.reshape(-1, len(sample)), -residuals * scaled, by_turn]
        )
        _, slope, by_tail, bend, mixed, corner = self.terms((residuals * scaled).sum(axis=0), df, p)
        scores = gradient * slope
        scores[p * q : p * q + p] -= 0.5
        hessian = _curvature(sample.design, residuals, component, weights * slope)
        if np.any(bend):
            hessian += gradient * (weights * bend) @ gradient.T
        if not self.free_tails:
            return Derivatives(scores, hessian)
        (_, first, second), mixed = self.normaliser(df, p), gradient @ (weights * mixed)
        hessian = np.block([[hessian, mixed[:, None]], [mixed, weights @ (corner + second)]])
        return Derivatives(np.vstack([scores, by_tail + first]), hessian)

    @classmethod
    def implement_kernels(cls) -> None:
        """Compile the terms into weighted least squares, and a step in any tail."""
        terms, normaliser, has_tail = cls.terms, cls.normaliser, cls.tail is not None
        cls.extras = 2 * has_tail  # the row's weight, and the derivative in log df

        @implements(drivers.prepare_densities, cls.driver_type)
        def prepare(family: Driver, layout: Layout, theta: Floats, constants: Floats) -> None:
            p = layout.p
            for k in range(layout.K):
                df = constants[k, p + 1] = _tail(family, theta[k, layout.tail_at])
                log_determinant = _prepare_precisions(layout, theta, constants, k)
                constants[k, p] = normaliser(df, p)[0] - 0.5 * log_determinant
            tied.whiten_coefficients(family.structure, layout, theta, constants)

        @implements(drivers.log_densities, cls.driver_type)
        def log_densities(
            family: Driver,
            layout: Layout,
            theta: Floats,
            constants: Floats,
            work: Floats,
            rows: int,
        ) -> None:
            p = layout.p
            tied.write_distances(family.structure, layout, theta, constants, work, rows)
            for k in range(layout.K):
                shared, df = constants[k, p], constants[k, p + 1]
                for i in range(0, rows, WIDE):
                    if layout.tied:
                        distance = load(work, layout.posterior_line + k, i)
                    else:
                        distance = _squared_distance(layout, theta, constants, work, k, i)
                    found = terms(distance, df, p)
                    store(work, layout.posterior_line + k, i, shared + found[0])
                    if has_tail:
                        store(work, layout.extra_line + 2 * k, i, -2.0 * found[1])
                        store(work, layout.extra_line + 2 * k + 1, i, found[2])

        @implements(drivers.add_sums, cls.driver_type)
        def add_sums(
            family: Driver,
            layout: Layout,
            theta: Floats,
            constants: Floats,
            work: Floats,
            rows: int,
            sums: Floats,
        ) -> None:
            add_grams(layout, work, rows, sums)
            tied.add_products(family.structure, layout, theta, work, rows, sums)

        @implements(drivers.update_spreads, cls.driver_type)
        def update(family: Driver, layout: Layout, space: Space, fresh: bool) -> None:
            tied.pool(family.structure, layout, space.sums, space.grams)
            update_covariances(family.structure, family.floors, layout, space, fresh, True)
            tied.hand_out(family.structure, layout, space.proposal, space.floors, space.floored)
            if has_tail:
                p, at = layout.p, layout.tail_at
                for k in range(layout.K):
                    df, size = _tail(family, space.trial[k, at]), space.sums[k, SIZE]
                    slope = size * normaliser(df, p)[1] + space.sums[k, EXTRAS + 1]
                    # A scoring step, where EM's own would crawl. The information is rough.
                    bend = size * p * (p + 6) / (2 * (df + 1) * (df + 1 + p * (p + 6) / (df + 7)))
                    step = 0.0 if fresh else min(0.5, max(-0.5, slope / bend))
                    updated = _tail(family, math.log(df) + step)
                    space.proposal[k, at] = math.log(updated)
                    space.gradient[k, at] = slope if updated != df else 0.0


def _curvature(design: Floats, residuals: Floats, component: Component, weights: Floats) -> Floats:
    # The weighted sum of the Hessians of δ, given the residuals along the component's axes.
    axes, (a, b), precision = component.axes, component.planes, 1 / component.variances
    p, q, weighted = len(axes), len(design), residuals * weights
    scatter, cross = weighted @ residuals.T, weighted @ design.T
    # The first derivatives of the precision matrix, in λ and then in Ω.
    turns = np.zeros((len(a), p, p))
    turns[np.arange(len(a)), a, b], turns[np.arange(len(a)), b, a] = 1, -1
    stretches = -precision[:, None, None] * (np.eye(p)[:, None] * np.eye(p))
    firsts = np.concatenate([stretches, turns * (precision - precision[:, None])])
    mixed = -2 * (axes @ firsts @ cross).reshape(len(firsts), p * q)
    turned = firsts.reshape(-1, p * p) @ (scatter @ turns - turns @ scatter).reshape(-1, p * p).T
    spread = np.block(
        [
            [np.diag(precision * scatter.diagonal()), turned[:p]],
            [turned[:p].T, (turned[p:] + turned[p:].T) / 2],
        ]
    )
    means = 2 * np.kron(axes * precision @ axes.T, design * weights @ design.T)
    return np.block([[means, mixed.T], [mixed, spread]])


@inlined
def _tail(family: Driver, stored: float) -> float:
    return min(family.most_tail, max(family.least_tail, math.exp(stored)))


@inlined
def _prepare_precisions(layout: Layout, theta: Floats, constants: Floats, k: int) -> float:
    """Write component k's inverse variances to `constants`, and return log |Σ|."""
    log_determinant = 0.0
    for j in range(layout.p):
        log_variance = theta[k, layout.spread_at + j * (layout.spread_stride + 1)]
        constants[k, j] = math.exp(-log_variance)
        log_determinant += log_variance
    return log_determinant


@inlined
def _squared_distance(
    layout: Layout, theta: Floats, constants: Floats, work: Floats, k: int, i: int
) -> Pack:
    """Write component k's residuals for one pack of rows, and return their δ."""
    p, q = layout.p, layout.q
    residuals = layout.residual_line + k * p
    squares = fill(0.0)
    for j in range(p):
        residual = load(work, q + j, i) - predictor(work, i, theta, k, layout.r + j * q, q)
        store(work, residuals + j, i, residual)
        if j > 0 and not layout.diagonal:
            residual += combination(work, residuals, i, theta, k, layout.spread_at + j * p, j)
        squares += residual * residual * constants[k, j]
    return squares

"""Families of one response, whose mean has a link and which may have a spread."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements, inlined
from mixreg.core.simd import WIDE, Pack, larger, load, store
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.covariance import EQUAL, update_covariances
from mixreg.mixture.engine.drivers import Driver
from mixreg.mixture.engine.layout import EXTRAS, SIZE, Layout
from mixreg.mixture.engine.linear import combination
from mixreg.mixture.engine.state import Space
from mixreg.mixture.families.family import Component, Derivatives, Family, Marginals, Terms
from mixreg.mixture.sample import Sample

LONGEST_STEP = 2.0


class Scalar(Family):
    """A log-density of three parts: the `terms`, the `normaliser`, and a constant of the row."""

    own_lines = 4
    predictor_limit: ClassVar[float] = 100.0

    @staticmethod
    @abstractmethod
    def terms(y: Pack, aside: Pack, a: Pack, b: Pack, precision: Pack) -> Terms:
        """Return the terms in the predictor a and in b = log sigma², where precision is exp(-b).

        They must be concave in a.
        """

    @abstractmethod
    def row_parts(self, y: Floats, trials: Any) -> tuple[Floats, Floats]:
        """Return what `terms` needs aside from y, and the part that has no parameter."""

    def table_lines(self, sample: Sample, offset: Floats) -> list[Floats]:
        """Return the fixed part of the predictor, the response, and its `row_parts`."""
        return [offset, sample.y[0], *self.row_parts(sample.y[0], sample.trials)]

    def mean(self, marginals: Marginals) -> Floats:
        """Return the components' means."""
        return self.link.inverse(np.minimum(marginals.predictor, self.predictor_limit))

    def density(self, marginals: Marginals, y: Floats) -> Floats:
        """Return the components' densities, or probabilities, at y."""
        b, holds = 2 * np.log(marginals.scale), self.support.holds(y)
        y = np.where(holds, y, 1.0)
        aside, constant = self.row_parts(y, marginals.trials)
        value = self._terms(y, aside, marginals.predictor, b)[0] + self.normaliser(b, 1)[0]
        return np.exp(value + constant) * holds

    def derivatives(self, sample: Sample, component: Component, weights: Floats) -> Derivatives:
        """Return a generalised linear model's scores and Hessian."""
        y, design, b = sample.y[0], sample.design, math.log(component.variances[0])
        aside = self.row_parts(y, sample.trials)[0]
        _, by_a, by_b, aa, ab, bb = self._terms(y, aside, component.predictor(sample)[0], b)
        scores, hessian = design * by_a, design * (weights * aa) @ design.T
        if self.spread is None:
            return Derivatives(scores, hessian)
        (_, first, second), mixed = self.normaliser(b, 1), design @ (weights * ab)
        hessian = np.block([[hessian, mixed[:, None]], [mixed, weights @ (bb + second)]])
        return Derivatives(np.vstack([scores, by_b + first]), hessian)

    def _terms(self, y: Floats, aside: Floats, a: Floats, b: Any) -> Terms:
        return self.terms(
            y, aside, a.clip(-self.predictor_limit, self.predictor_limit), b, np.exp(-b)
        )

    @classmethod
    def implement_kernels(cls) -> None:
        """Compile the terms into a step of iterated least squares, and one in the spread."""
        terms, normaliser, limit = cls.terms, cls.normaliser, cls.predictor_limit
        has_spread = cls.spread is not None
        cls.extras = 3 if has_spread else 1  # the row's weight, and the derivatives in b

        @implements(drivers.prepare_densities, cls.driver_type)
        def prepare(family: Driver, layout: Layout, theta: Floats, constants: Floats) -> None:
            for k in range(layout.K):
                b = theta[k, layout.spread_at]
                constants[k, 0], constants[k, 1] = math.exp(-b), normaliser(b, 1)[0]

        @implements(drivers.log_densities, cls.driver_type)
        def log_densities(
            family: Driver,
            layout: Layout,
            theta: Floats,
            constants: Floats,
            work: Floats,
            rows: int,
        ) -> None:
            line = layout.family_line
            for k in range(layout.K):
                b, precision, shared = theta[k, layout.spread_at], constants[k, 0], constants[k, 1]
                extra, variance = layout.extra_line + k * layout.extras, 1.0 / precision
                for i in range(0, rows, WIDE):
                    a = load(work, line, i) + combination(work, 0, i, theta, k, layout.r, layout.q)
                    a = 0.0 - larger(-limit, 0.0 - larger(-limit, a))
                    y, aside = load(work, line + 1, i), load(work, line + 2, i)
                    value, by_a, by_b, aa, _, bb = terms(y, aside, a, b, precision)
                    weight = 1e-60 - aa  # a binomial row may have no trials
                    store(
                        work, layout.posterior_line + k, i, value + load(work, line + 3, i) + shared
                    )
                    store(work, layout.residual_line + k, i, by_a / weight)
                    # The engine divides the regression's weights by the variance.
                    store(work, extra, i, weight * variance)
                    if has_spread:
                        store(work, extra + 1, i, by_b)
                        store(work, extra + 2, i, bb)

        @implements(drivers.update_spreads, cls.driver_type)
        def update(family: Driver, layout: Layout, space: Space, fresh: bool) -> None:
            _shorten_steps(layout, space)
            if has_spread:
                for k in range(layout.K):
                    _, first, second = normaliser(space.trial[k, layout.spread_at], 1)
                    size, sums = space.sums[k, SIZE], space.sums[k]
                    space.gradient[k, layout.spread_at] = sums[EXTRAS + 1] + size * first
                    space.constants[k, 2] = -sums[EXTRAS + 2] - size * second
                _step_spreads(family, layout, space, fresh)


def count_bracket(mean: Floats, variance: Floats, level: Floats) -> tuple[Floats, Floats]:
    """Bound the quantiles of a sum of small independent counts, by Bernstein's inequality."""
    rarity = -np.log(np.minimum(level, 1 - level))
    reach = np.sqrt(2 * variance * rarity) + 2 * rarity / 3
    return np.floor(mean - reach).clip(0), np.ceil(mean + reach)


@inlined
def _shorten_steps(layout: Layout, space: Space) -> None:
    # Newton overshoots where a mean is far from its responses.
    longest = LONGEST_STEP
    for k in range(layout.K):
        for j in range(layout.r, layout.spread_at):
            longest = max(longest, abs(space.proposal[k, j] - space.trial[k, j]))
    for k in range(layout.K):
        for j in range(layout.r, layout.spread_at):
            step = space.proposal[k, j] - space.trial[k, j]
            space.proposal[k, j] = space.trial[k, j] + step * (LONGEST_STEP / longest)


@inlined
def _step_spreads(family: Driver, layout: Layout, space: Space, fresh: bool) -> None:
    # The new variance poses as a scatter of residuals, so that it meets the same floors and ties.
    at = layout.spread_at
    for k in range(layout.K):
        slope = bend = 0.0
        for other in range(layout.K):
            if other == k or family.structure.volume == EQUAL:
                slope, bend = slope + space.gradient[other, at], bend + space.constants[other, 2]
        # Newton's step for -u b - v exp(-b), the Gaussian's form, which holds far from the top.
        ratio = (
            bend / (bend - slope) if bend > max(slope, 0.0) else math.exp(math.copysign(1, slope))
        )
        variance = math.exp(space.trial[k, at]) * min(max(ratio, 0.01), 100.0)
        space.grams[k, layout.q, layout.q] = space.sums[k, SIZE] * variance
    update_covariances(family.structure, family.floors, layout, space, fresh)

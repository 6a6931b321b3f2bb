"""Families of one response, whose mean has a link and which may have a spread."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements, inlined, kernel
from mixreg.core.simd import WIDE, Pack, exp, fill, larger, load, store
from mixreg.core.special import clamped
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.covariance import EQUAL, update_covariances
from mixreg.mixture.engine.drivers import Driver
from mixreg.mixture.engine.layout import EXTRAS, SIZE, Layout
from mixreg.mixture.engine.linear import combination, dot, multiply, predictor
from mixreg.mixture.engine.regression import add_grams
from mixreg.mixture.engine.slopes import step_slopes
from mixreg.mixture.engine.state import Space
from mixreg.mixture.families.family import Component, Derivatives, Family, Marginals, Sizes, Terms
from mixreg.mixture.sample import Sample

LONGEST_STEP = 2.0
# How far a row's log-variance may lie from the typical one, and the largest typical variance.
DISPERSION_LIMIT, MOST_VARIANCE = 14.0, 1e8


class Scalar(Family):
    """A log-density of three parts: the `terms`, the `normaliser`, and a constant of the row.

    With a spread, the slopes make b = log sigma² linear in the spread's design.
    """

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

    def kernel_rows(self, sample: Sample) -> tuple[Floats, Floats, Floats]:
        """Return the y and the aside of `terms`, and the part that has no parameter."""
        return sample.y[0], *self.row_parts(sample.y[0], sample.trials)

    def sizes(self, q: int, spread_columns: int) -> Sizes:
        """Return the room for the lines of `table_lines`."""
        return Sizes(4 + spread_columns, spread_columns, 0)

    def table_lines(self, sample: Sample, offset: Floats) -> list[Floats]:
        """Return the fixed part of the predictor, the `kernel_rows`, and the spread's design."""
        return [offset, *self.kernel_rows(sample), sample.spread_lines]

    def mean(self, marginals: Marginals) -> Floats:
        """Return the components' means."""
        return self.link.inverse(np.minimum(marginals.predictor, self.predictor_limit))

    def log_density(self, marginals: Marginals, y: Floats) -> Floats:
        """Return the logs of the components' densities, or probabilities, at y."""
        b, holds = 2 * np.log(marginals.scale), self.support.holds(y)
        rows = Sample(y, y, np.where(holds, y, 1.0)[None], trials=marginals.trials)
        given, aside, constant = self.kernel_rows(rows)
        value = self._terms(given, aside, marginals.predictor, b)[0] + self.normaliser(b, 1)[0]
        return np.where(holds, value + constant, -np.inf)

    def derivatives(self, sample: Sample, component: Component, weights: Floats) -> Derivatives:
        """Return a generalised linear model's scores and Hessian."""
        (y, aside, _), design = self.kernel_rows(sample), sample.design
        tilts = component.slopes @ sample.spread_lines
        b = math.log(component.variances[0]) + tilts.clip(-DISPERSION_LIMIT, DISPERSION_LIMIT)
        _, by_a, by_b, aa, ab, bb = self._terms(y, aside, component.predictor(sample)[0], b)
        scores, hessian = design * by_a, design * (weights * aa) @ design.T
        if self.spread is None:
            return Derivatives(scores, hessian)
        _, first, second = self.normaliser(b, 1)
        lines = np.vstack([np.ones(len(y)), sample.spread_lines * (abs(tilts) < DISPERSION_LIMIT)])
        mixed, corner = design * (weights * ab) @ lines.T, lines * (weights * (bb + second))
        hessian = np.block([[hessian, mixed], [mixed.T, corner @ lines.T]])
        return Derivatives(np.vstack([scores, lines * (by_b + first)]), hessian)

    def _terms(self, y: Floats, aside: Floats, a: Floats, b: Any) -> Terms:
        return self.terms(
            y, aside, a.clip(-self.predictor_limit, self.predictor_limit), b, np.exp(-b)
        )

    @classmethod
    def implement_kernels(cls) -> None:
        """Compile the terms into a step of iterated least squares, and one in the spread."""
        terms, normaliser, limit = cls.terms, cls.normaliser, cls.predictor_limit
        has_spread, is_density = cls.spread is not None, not cls.support.is_discrete
        cls.extras = 3 if has_spread else 1  # the row's weight, and the derivatives in b

        @implements(drivers.prepare_densities, cls.driver_type)
        def prepare(family: Driver, layout: Layout, theta: Floats, constants: Floats) -> None:
            for k in range(layout.K):
                constants[k, 0], constants[k, 1], constants[k, 2] = normaliser(
                    theta[k, layout.spread_at], 1
                )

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
                typical, extra = theta[k, layout.spread_at], layout.extra_line + k * layout.extras
                variance = math.exp(typical)
                for i in range(0, rows, WIDE):
                    a = load(work, line, i) + predictor(work, i, theta, k, layout.r, layout.q)
                    b, precision = fill(typical), fill(1.0 / variance)
                    shared = fill(constants[k, 0])
                    first, second = fill(constants[k, 1]), fill(constants[k, 2])
                    if has_spread:  # noqa: SIM102 - numba drops a branch on a lone constant
                        if layout.slopes:
                            b += _tilts(layout, theta, k, work, i)
                            precision, found = exp(0.0 - b), normaliser(b, 1)
                            shared, first = fill(0.0) + found[0], fill(0.0) + found[1]
                            second = fill(0.0) + found[2]
                    y, aside = load(work, line + 1, i), load(work, line + 2, i)
                    value, by_a, by_b, aa, _, bb = terms(
                        y, aside, clamped(a, -limit, limit), b, precision
                    )
                    weight = 1e-60 - aa  # a binomial row may have no trials
                    value += load(work, line + 3, i) + shared
                    store(work, layout.posterior_line + k, i, value)
                    store(work, layout.residual_line + k, i, by_a / weight)
                    # The engine divides the regression's weights by the variance.
                    store(work, extra, i, weight * variance)
                    if has_spread:
                        store(work, extra + 1, i, by_b + first)
                        store(work, extra + 2, i, bb + second)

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
            if has_spread:
                _add_slope_sums(layout, theta, work, rows, sums)

        @implements(drivers.update_spreads, cls.driver_type)
        def update(family: Driver, layout: Layout, space: Space, fresh: bool) -> None:
            _shorten_steps(layout, space)
            if has_spread:
                _step_variances(family, layout, space)
                step_slopes(family.structure, layout, space, fresh)
                update_covariances(
                    family.structure, family.floors, layout, space, fresh, is_density
                )
                if is_density:
                    _bound_slopes(layout, space)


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
def _tilts(layout: Layout, theta: Floats, k: int, work: Floats, i: int) -> Pack:
    tilts = combination(work, layout.family_line + 4, i, theta, k, layout.slope_at, layout.slopes)
    return clamped(tilts, -DISPERSION_LIMIT, DISPERSION_LIMIT)


@kernel
def _add_slope_sums(layout: Layout, theta: Floats, work: Floats, rows: int, sums: Floats) -> None:
    size, design = layout.slopes + 1, layout.family_line + 3
    scores, bends, spare = layout.spare_line, layout.spare_line + 1, layout.spare_line + 2
    for k in range(layout.K if layout.slopes else 0):
        extra = layout.extra_line + k * layout.extras
        for i in range(0, rows, WIDE):
            # A row at the limit no longer moves with the slopes.
            tilts = _tilts(layout, theta, k, work, i)
            free = clamped(1e9 * (DISPERSION_LIMIT**2 - tilts * tilts), 0.0, 1.0)
            weight = (
                free * load(work, layout.posterior_line + k, i) * load(work, layout.weight_line, i)
            )
            score = load(work, extra + 1, i)
            store(work, scores, i, weight * score)
            # A row need not be concave in b, and then its score stands in for the curvature.
            bend = larger(0.0 - load(work, extra + 2, i), clamped(0.5 * score * score, 1e-9, 0.25))
            store(work, bends, i, weight * bend)
        for i in range(0, rows, WIDE):
            store(work, spare + 2, i, fill(1.0))
        for a in range(size):
            left = design + a if a else spare + 2
            at = layout.system_at + size * (size + 1) + a
            sums[k, at] += multiply(work, rows, spare, scores, left)
            multiply(work, rows, spare, bends, left)
            for b in range(a + 1):
                at, right = layout.system_at + a * (size + 1) + b, design + b if b else spare + 2
                sums[k, at] += multiply(work, rows, spare + 1, spare, right)


@inlined
def _step_variances(family: Driver, layout: Layout, space: Space) -> None:
    # The new variance poses as a scatter of residuals, so that it meets the same floors and ties.
    at, sums = layout.spread_at, space.sums
    for k in range(layout.K):
        space.gradient[k, at], slope, bend = sums[k, EXTRAS + 1], 0.0, 0.0
        for other in range(layout.K):
            if other == k or family.structure.volume == EQUAL:
                slope, bend = slope + sums[other, EXTRAS + 1], bend - sums[other, EXTRAS + 2]
        # Newton's step for -u b - v exp(-b), the Gaussian's form, which holds far from the top.
        ratio = (
            bend / (bend - slope) if bend > max(slope, 0.0) else math.exp(math.copysign(1, slope))
        )
        variance = math.exp(space.trial[k, at]) * min(max(ratio, 0.01), 100.0)
        space.grams[k, layout.q, layout.q] = sums[k, SIZE] * min(variance, MOST_VARIANCE)


@inlined
def _bound_slopes(layout: Layout, space: Space) -> None:
    # Steep slopes would take a few rows below any floor. Like the soft floor, the bound eases as a
    # component gains rows.
    for k in range(layout.K if layout.K > 1 and layout.separable else 0):
        at, needed = layout.slope_at, layout.own + layout.slopes
        allowed = 1.0 + max(space.sums[k, SIZE] - needed, 0.0) / (3.0 + needed / 2)
        length = math.sqrt(dot(space.proposal, k, at, space.proposal, k, at, layout.slopes))
        space.floored[k] |= length > allowed
        for j in range(at, layout.tail_at if length > allowed else 0):
            space.proposal[k, j] *= allowed / length

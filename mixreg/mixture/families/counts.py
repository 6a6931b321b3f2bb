"""What Poisson and binomial components share: counts, with the canonical link.

The family's lines of the table are the fixed part of the predictor, the count, the part of the
log-density that has no parameter, and then any more that it needs.
"""

from abc import abstractmethod
from typing import Any, TypeVar

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements, inlined
from mixreg.core.simd import Pack, larger, load, store
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.layout import Layout
from mixreg.mixture.engine.linear import combination
from mixreg.mixture.families.family import Derivatives, Family, InvalidResponse, Marginals
from mixreg.mixture.sample import Sample

Driver = TypeVar("Driver", bound=type)

PREDICTOR_LIMIT = 100.0
LONGEST_STEP = 2.0


class Counts(Family):
    """A one-parameter exponential family on the whole numbers."""

    discrete = True
    extras = 1  # the variance, which weights each row in the regression

    @abstractmethod
    def variance(self, marginals: Marginals) -> Floats:
        """Return the components' variances."""

    def invalid_response(self, sample: Sample) -> InvalidResponse | None:
        """Find a count that is negative or fractional."""
        counts = (
            sample.y if sample.trials is None else np.vstack([sample.y, sample.trials - sample.y])
        )
        wrong = ((counts < 0) | (np.abs(counts - counts.round()) > 1e-7)).any(axis=0)
        return InvalidResponse(int(wrong.argmax()), "whole numbers from 0") if wrong.any() else None

    def bracket(self, marginals: Marginals, level: Floats) -> tuple[Floats, Floats]:
        """Bound the quantiles by Bernstein's inequality."""
        mean, rarity = self.mean(marginals), -np.log(np.minimum(level, 1 - level))
        reach = np.sqrt(2 * self.variance(marginals) * rarity) + 2 * rarity / 3
        return np.floor(mean - reach).clip(0), np.ceil(mean + reach)

    def derivatives(self, sample: Sample, component: Any, weights: Floats) -> Derivatives:
        """Return a generalised linear model's scores and Hessian."""
        predictor = component.predictor(sample)[0].clip(-PREDICTOR_LIMIT, PREDICTOR_LIMIT)
        rows, design = Marginals(predictor, *[np.ones(1)] * 2, sample.trials), sample.design  # type: ignore[call-arg]
        hessian = -design * (weights * self.variance(rows)) @ design.T
        return Derivatives(design * (sample.y[0] - self.mean(rows)), hessian)


@inlined
def linear_predictor(layout: Layout, theta: Floats, work: Floats, k: int, i: int) -> Pack:
    """Return component k's predictor for one pack of rows, within `PREDICTOR_LIMIT`."""
    value = load(work, layout.family_line, i) + combination(
        work, 0, i, theta, k, layout.r, layout.q
    )
    return 0.0 - larger(-PREDICTOR_LIMIT, 0.0 - larger(-PREDICTOR_LIMIT, value))


@inlined
def store_terms(
    layout: Layout,
    work: Floats,
    k: int,
    i: int,
    predictor: Pack,
    cumulant: Pack,
    mean: Pack,
    variance: Pack,
) -> None:
    """Write the log-density, and the residual and weight of iterated least squares."""
    count, constant = load(work, layout.family_line + 1, i), load(work, layout.family_line + 2, i)
    store(work, layout.posterior_line + k, i, count * predictor - cumulant + constant)
    store(work, layout.residual_line + k, i, (count - mean) / variance)
    store(work, layout.extra_line + k, i, variance)


def implement_counts(driver: Driver) -> Driver:
    """Give a driver the kernels that are the same for all counts."""
    implements(drivers.prepare_densities, driver)(_prepare_nothing)
    implements(drivers.update_spreads, driver)(_shorten_steps)
    return driver


def _prepare_nothing(family: Any, layout: Layout, theta: Floats, constants: Floats) -> None:
    pass


def _shorten_steps(family: Any, layout: Layout, space: Any, fresh: bool) -> None:
    # There is no spread to update. But Newton overshoots where a mean is far below its counts.
    longest = LONGEST_STEP
    for k in range(layout.K):
        for j in range(layout.r, layout.spread_at):
            longest = max(longest, abs(space.proposal[k, j] - space.trial[k, j]))
    for k in range(layout.K):
        for j in range(layout.r, layout.spread_at):
            step = space.proposal[k, j] - space.trial[k, j]
            space.proposal[k, j] = space.trial[k, j] + step * (LONGEST_STEP / longest)

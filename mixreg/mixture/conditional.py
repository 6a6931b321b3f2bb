"""The distribution of one response given the covariates: tails, quantiles and densest regions."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats, Ints
from mixreg.core.roots import solve_rising
from mixreg.mixture.families import Family
from mixreg.mixture.families.family import Marginals
from mixreg.mixture.fixed import NO_FIXED, Fixed
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample


@dataclass(frozen=True, eq=False)
class Conditional:
    """One univariate mixture for each of n rows. Arguments have one value per row.

    The `weights` of any `fixed` components, which are those of this response alone, come last. The
    whole law is censored at any `bounds`.
    """

    family: Family
    weights: Floats
    marginals: Marginals
    fixed: Fixed = NO_FIXED
    bounds: Floats | None = None

    @classmethod
    def of(cls, mixture: Mixture, sample: Sample, response: int = 0) -> Self:
        """Return the distributions of one response at the rows of a sample."""
        weights, marginals = mixture.mixing_weights(sample).T, mixture.marginals(sample, response)
        return cls(
            mixture.distribution, weights, marginals, mixture.fixed.of(response), sample.bounds
        )

    def take(self, rows: Ints | slice) -> "Conditional":
        """Return the distributions of these rows."""
        count, bounds = self.weights.shape[1], None if self.bounds is None else self.bounds[:, rows]
        parts = (part[..., rows] if part.shape[-1] == count else part for part in self.marginals)
        return Conditional(
            self.family, self.weights[:, rows], Marginals(*parts), self.fixed, bounds
        )

    def cdf(self, y: Floats, upper: bool = False) -> Floats:
        """Return P(Y ≤ y), or P(Y > y) if `upper`."""
        tails = self.family.cdf(self.marginals, y, upper)
        if self.fixed.names:
            below = self.fixed.cdf(y, self.family.support.is_discrete)
            tails = np.vstack([tails, 1 - below if upper else below])
        total = np.minimum(np.einsum("kn,kn->n", self.weights, tails), 1.0)
        if self.bounds is None:
            return total
        return np.where(y < self.bounds[0], upper, np.where(y >= self.bounds[1], not upper, total))

    def densities(self, y: Floats) -> Floats:
        """Return each component's density at y, (..., components, n). A jump has none."""
        densities = self.family.density(self.marginals, y := y[..., None, :])
        if self.fixed.names:
            fixed = self.fixed.density(y, self.family.support.is_discrete)
            fixed = np.broadcast_to(fixed, (*fixed.shape[:-1], densities.shape[-1]))
            densities = np.concatenate([densities, fixed], axis=-2)
        if self.bounds is None:
            return densities
        return densities * ((self.bounds[0] <= y) & (y <= self.bounds[1]))

    def density(self, y: Floats) -> Floats:
        """Return the density at y, which may have leading axes of its own."""
        return np.einsum("kn,...kn->...n", self.weights, self.densities(y))

    def normal_scores(self, y: Floats, uniforms: Floats, sides: Floats | None = None) -> Floats:
        """Return quantile residuals. The `uniforms` spread a value over any jump of the cdf there.

        A value with a side of 1 is spread over all that lies above it.
        """
        y = y if self.bounds is None else y.clip(*self.bounds)
        tails = [self.cdf(y, upper) for upper in (False, True)]
        is_discrete = self.family.support.is_discrete
        if is_discrete or self.fixed.names or self.bounds is not None or sides is not None:
            other = y - 1 if is_discrete else np.nextafter(y, -np.inf)
            other = other if sides is None else np.where(sides > 0, np.inf, other)
            ends = [self.cdf(other, upper) for upper in (False, True)]
            tails = [a + uniforms * (b - a) for a, b in zip(ends, tails, strict=True)]
        # The smaller tail keeps its digits.
        return np.copysign(special.ndtri(np.minimum(*tails).clip(1e-300)), tails[0] - tails[1])

    def quantile(self, level: float) -> Floats:
        """Return the least y whose cdf reaches a level between 0 and 1."""
        if self.bounds is not None:
            return replace(self, bounds=None).quantile(level).clip(*self.bounds)
        lows, highs = self.family.bracket(self.marginals, np.array(level))
        if self.fixed.names:
            ends = self.fixed.ends() + np.zeros(self.weights.shape[1])
            lows, highs = np.vstack([lows, ends[0]]), np.vstack([highs, ends[1]])
        # A component with no weight to speak of cannot move the quantile.
        matters = self.weights > 1e-13 * min(level, 1 - level)
        low, high = (
            np.where(matters, lows, np.inf).min(axis=0),
            np.where(matters, highs, -np.inf).max(axis=0),
        )
        if self.family.support.is_discrete:
            while (is_open := low < high).any():
                middle = np.floor((low + high) / 2)
                reached = self.cdf(middle) >= level * (1 - 1e-12)
                low, high = (
                    np.where(is_open & ~reached, middle + 1, low),
                    np.where(reached, middle, high),
                )
                if (middle + 1 == middle).any():
                    return high
            return low
        if (point := self.fixed.point) is not None:
            # The search stays on one side of the jump, or at it.
            above = self.cdf(np.full(len(low), point))
            below = above - self.weights[len(self.marginals.predictor)]
            low = np.where(level > below, np.maximum(low, point), low)
            high = np.where(level <= above, np.minimum(high, point), high)
        upper, target = level > 0.5, special.ndtri(level)

        def residual(y: Floats, rows: Ints | slice) -> tuple[Floats, Floats]:
            # As a normal score the cdf is straight wherever one Gaussian component rules.
            part = self.take(rows)
            score = special.ndtri(part.cdf(y, upper).clip(1e-300, 1 - 1e-16)) * (-1 if upper else 1)
            return score - target, part.density(y) * math.sqrt(2 * math.pi) * np.exp(score**2 / 2)

        return solve_rising(residual, low, high, self._apart_quantile(level).clip(low, high), 1e-10)

    def _apart_quantile(self, level: float) -> Floats:
        # The quantile if the components did not overlap.
        centres, scale, tail, trials = self.marginals
        weights = self.weights[: len(centres)] + 1e-300
        below = np.stack([((centres < centre) * weights).sum(axis=0) for centre in centres])
        k = np.where(below < level, centres, -np.inf).argmax(axis=0)
        at = k, np.arange(len(k))
        within = ((level - below[at]) / weights[at]).clip(0.5 * level, 0.5 + 0.5 * level)
        scale, tail = (np.broadcast_to(part, centres.shape)[at] for part in (scale, tail))
        return self.family.bracket(Marginals(centres[at], scale, tail, trials), within)[0]

"""Normal errors on the scale of a link: lognormal components, and censoring.

A Gaussian component takes these forms when its closed-form update no longer holds, as with
censoring or a spread that varies.
"""

from typing import Any

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.compiled import pointwise
from mixreg.core.simd import Pack, exp
from mixreg.core.special import HALF_LOG_TWO_PI, log_ndtr
from mixreg.mixture.families.family import LOG, POSITIVE, Marginals, Spread, Terms
from mixreg.mixture.families.gaussian import Gaussian
from mixreg.mixture.families.scalar import Scalar
from mixreg.mixture.sample import Sample


@pointwise
def _observed(y: Pack, a: Pack, b: Pack, precision: Pack) -> Terms:
    slope = (y - a) * precision
    half = 0.5 * slope * (y - a)
    return 0.0 - half - 0.5 * b, slope, half - 0.5, 0.0 * a - precision, 0.0 - slope, 0.0 - half


class Normal(Scalar):
    """One Gaussian response. What `terms` takes aside is the side on which a row is censored."""

    name, title, spread = Gaussian.name, Gaussian.title, Spread("sigma")
    predictor_limit, least_sigma = np.inf, 1e-8

    @staticmethod
    @pointwise
    def terms(y: Pack, side: Pack, a: Pack, b: Pack, precision: Pack) -> Terms:
        return _observed(y, a, b, precision)

    def row_parts(self, y: Floats, trials: Any) -> tuple[Floats, Floats]:
        return np.zeros_like(y), -HALF_LOG_TWO_PI - (0 * y if self.is_scaled else np.log(y))

    def kernel_rows(self, sample: Sample) -> tuple[Floats, Floats, Floats]:
        y, sides, constants = super().kernel_rows(sample)
        sides = sides if sample.sides is None else sample.sides
        return self.link.forward(y), sides, np.where(sides, 0.0, constants)

    def variance(self, marginals: Marginals) -> Floats:
        return Gaussian().variance(marginals)

    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        with np.errstate(divide="ignore"):
            return Gaussian().cdf(marginals, self.link.forward(y.clip(self.support.lower)), upper)

    def bracket(self, marginals: Marginals, level: Floats) -> tuple[Floats, Floats]:
        quantiles = self._unlinked(marginals.predictor + marginals.scale * special.ndtri(level))
        return quantiles, quantiles

    def draw(self, rng: np.random.Generator, rows: Marginals, noise: Floats) -> Floats:
        return self._unlinked(rows.predictor + noise)

    def _unlinked(self, values: Floats) -> Floats:
        return self.link.inverse(values.clip(-self.predictor_limit, self.predictor_limit))


class Lognormal(Normal):
    """Positive amounts whose log is Gaussian around each component's regression."""

    name = title = "lognormal"
    support, link, predictor_limit = POSITIVE, LOG, 300.0

    def mean(self, marginals: Marginals) -> Floats:
        return self._unlinked(marginals.predictor + marginals.scale**2 / 2)

    def variance(self, marginals: Marginals) -> Floats:
        return self.mean(marginals) ** 2 * np.expm1(np.minimum(marginals.scale**2, 100))

    def mean_below(self, marginals: Marginals, y: Floats) -> Floats:
        tilted = marginals._replace(predictor=marginals.predictor + marginals.scale**2)
        return self.mean(marginals) * self.cdf(tilted, y)


class CensoredNormal(Normal):
    """The same, where a row with a side of -1 lies at most at y, and one with 1 at least there."""

    @staticmethod
    @pointwise
    def terms(y: Pack, side: Pack, a: Pack, b: Pack, precision: Pack) -> Terms:
        value, by_a, by_b, aa, ab, bb = _observed(y, a, b, precision)
        cut, pace = side * side, side * exp(-0.5 * b)
        seen, t = 1.0 - cut, (a - y) * pace
        tail, first, second = log_ndtr(t)
        turn = second * t + first
        return (
            seen * value + cut * tail,
            seen * by_a + first * pace,
            seen * by_b - 0.5 * first * t,
            seen * aa + second * pace * pace,
            seen * ab - 0.5 * turn * pace,
            seen * bb + 0.25 * turn * t,
        )


class CensoredLognormal(Lognormal, CensoredNormal):
    """Lognormal amounts or times, some of them censored."""

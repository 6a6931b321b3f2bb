"""Gamma components, with the log link."""

from typing import Any

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.compiled import pointwise
from mixreg.core.simd import Pack, exp
from mixreg.core.special import log_gamma
from mixreg.mixture.families.family import LOG, POSITIVE, Marginals, Spread, Terms
from mixreg.mixture.families.scalar import Scalar


class Gamma(Scalar):
    """Positive amounts whose log-mean is each component's regression.

    Sigma is the coefficient of variation, so the shape is the precision.
    """

    name, title = "gamma", "Gamma"
    support, link, spread = POSITIVE, LOG, Spread("shape", power=-2)
    predictor_limit = 300.0

    @staticmethod
    @pointwise
    def terms(y: Pack, log_y: Pack, a: Pack, b: Pack, shape: Pack) -> Terms:
        ratio = exp(log_y - a)
        value, slope = shape * (log_y - a + 1.0 - ratio), shape * (ratio - 1.0)
        return value, slope, 0.0 - value, 0.0 - shape * ratio, 0.0 - slope, value

    @staticmethod
    @pointwise
    def normaliser(b: Pack, p: int) -> tuple[Pack, Pack, Pack]:
        shape = exp(0.0 - b)
        value, first, second = log_gamma(shape)
        slope = shape * (first + b)
        return 0.0 - shape * (b + 1.0) - value, slope, shape * (1.0 - shape * second) - slope

    def row_parts(self, y: Floats, trials: Any) -> tuple[Floats, Floats]:
        return np.log(y), -np.log(y)

    def variance(self, marginals: Marginals) -> Floats:
        return (marginals.scale * self.mean(marginals)) ** 2

    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        shape, tail = marginals.scale**-2, special.gammaincc if upper else special.gammainc
        return tail(shape, shape * np.maximum(y, 0) / self.mean(marginals))

    def bracket(self, marginals: Marginals, level: Floats) -> tuple[Floats, Floats]:
        shape = marginals.scale**-2
        quantiles = special.gammaincinv(shape, level) / shape * self.mean(marginals)
        return quantiles, quantiles

    def draw(self, rng: np.random.Generator, rows: Marginals, noise: Floats) -> Floats:
        # A small shape can draw a number too small for a float.
        return rng.gamma(rows.scale**-2, self.mean(rows) * rows.scale**2).clip(1e-100)

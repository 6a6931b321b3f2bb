"""Poisson components, with the log link."""

from typing import Any

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.compiled import pointwise
from mixreg.core.simd import Pack, exp
from mixreg.mixture.families.family import COUNTS, LOG, Marginals, Terms
from mixreg.mixture.families.scalar import Scalar, count_bracket
from mixreg.mixture.sample import Sample


class Poisson(Scalar):
    """Counts whose log-mean is each component's regression."""

    name, title = "poisson", "Poisson"
    support, link = COUNTS, LOG

    @staticmethod
    @pointwise
    def terms(y: Pack, aside: Pack, a: Pack, b: Pack, precision: Pack) -> Terms:
        mean = exp(a)
        return y * a - mean, y - mean, 0.0, 0.0 - mean, 0.0, 0.0

    def row_parts(self, y: Floats, trials: Any) -> tuple[Floats, Floats]:
        return y, -special.gammaln(y + 1)

    def linked_response(self, sample: Sample) -> Floats:
        return np.log(sample.y + 0.5)

    def variance(self, marginals: Marginals) -> Floats:
        return self.mean(marginals)

    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        tail = special.gammainc if upper else special.gammaincc
        return np.where(y < 0, upper, tail(np.floor(y).clip(0) + 1, self.mean(marginals)))

    def bracket(self, marginals: Marginals, level: Floats) -> tuple[Floats, Floats]:
        return count_bracket(self.mean(marginals), self.variance(marginals), level)

    def draw(self, rng: np.random.Generator, rows: Marginals, noise: Floats) -> Floats:
        # NumPy refuses a mean that could overflow an integer.
        return rng.poisson(self.mean(rows).clip(max=1e18)).astype(float)

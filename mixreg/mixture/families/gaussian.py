"""Gaussian components."""

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.compiled import pointwise
from mixreg.core.simd import Pack
from mixreg.core.special import HALF_LOG_TWO_PI
from mixreg.mixture.families.elliptical import Elliptical
from mixreg.mixture.families.family import Marginals, Terms


class Gaussian(Elliptical):
    """Normal errors around each component's regression."""

    name, title = "gaussian", "Gaussian"
    seed_scale = 1e-4  # so narrow that each row goes to its nearest line, as in the paper

    @staticmethod
    @pointwise
    def terms(distance: Pack, df: Pack, p: int) -> Terms:
        return -0.5 * distance, -0.5, 0.0, 0.0, 0.0, 0.0

    @staticmethod
    @pointwise
    def normaliser(df: Pack, p: int) -> tuple[Pack, Pack, Pack]:
        return -p * HALF_LOG_TWO_PI, 0.0, 0.0

    def variance(self, marginals: Marginals) -> Floats:
        return marginals.scale**2

    def mean_below(self, marginals: Marginals, y: Floats) -> Floats:
        lost = marginals.scale**2 * self.density(marginals, y)
        return marginals.predictor * self.cdf(marginals, y) - lost

    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        return special.ndtr((y - marginals.predictor) * ((-1 if upper else 1) / marginals.scale))

    def standard_quantile(self, marginals: Marginals, level: Floats) -> Floats:
        return special.ndtri(level)

    def draw(self, rng: np.random.Generator, rows: Marginals, noise: Floats) -> Floats:
        return rows.predictor + noise

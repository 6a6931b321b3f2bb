"""Student components, whose heavy tails take in outliers."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.compiled import pointwise
from mixreg.core.simd import Pack, log
from mixreg.core.special import log_gamma
from mixreg.mixture.families.elliptical import Elliptical
from mixreg.mixture.families.family import Marginals, Terms

# Estimated degrees of freedom stay in this range. Below it the likelihood is unbounded on a few
# rows, and above it the component is Gaussian for every purpose.
LEAST_DF, MOST_DF = 1.0, 200.0


@dataclass(frozen=True)
class Student(Elliptical):
    """Errors from a t distribution, whose degrees of freedom are estimated within bounds.

    Equal bounds fix them.
    """

    tail_range: tuple[float, float] = (LEAST_DF, MOST_DF)

    name, title, tail = "student", "Student", "df"
    # Gross outliers always fit better in a component of their own than in the others' tails.
    least_share = 0.05

    @staticmethod
    @pointwise
    def terms(distance: Pack, df: Pack, p: int) -> Terms:
        room = 1.0 + distance * (1.0 / df)
        decay, pull = log(room), (1.0 + p / df) / room
        by_tail, bend = 0.5 * (pull * distance - df * decay), 0.5 / room
        return (
            -0.5 * (df + p) * decay,
            -0.5 * pull,
            by_tail,
            pull * bend / df,
            (pull - 1.0) * bend,
            by_tail + (2.0 - pull) * bend * distance - 0.5 * pull * distance,
        )

    @staticmethod
    @pointwise
    def normaliser(df: Pack, p: int) -> tuple[Pack, Pack, Pack]:
        above, below = log_gamma(0.5 * (df + p)), log_gamma(0.5 * df)
        slope = 0.5 * df * (above[1] - below[1])
        value = above[0] - below[0] - 0.5 * p * log(df * math.pi)
        return value, slope - 0.5 * p, slope + 0.25 * df * df * (above[2] - below[2])

    def variance(self, marginals: Marginals) -> Floats:
        df = marginals.tail
        return marginals.scale**2 * np.where(df > 2, df / (df - 2).clip(1e-9), np.inf)

    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        standard = (y - marginals.predictor) / marginals.scale
        return special.stdtr(marginals.tail, -standard if upper else standard)

    def standard_quantile(self, marginals: Marginals, level: Floats) -> Floats:
        return special.stdtrit(marginals.tail, level)

    def draw(self, rng: np.random.Generator, rows: Marginals, noise: Floats) -> Floats:
        return rows.predictor + noise * np.sqrt(rows.tail / rng.chisquare(rows.tail))

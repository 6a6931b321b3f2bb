"""Negative binomial components, with the log link."""

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.compiled import pointwise
from mixreg.core.simd import Pack, exp, log
from mixreg.core.special import log_gamma
from mixreg.mixture.families.family import Marginals, Spread, Terms
from mixreg.mixture.families.poisson import Poisson
from mixreg.mixture.sample import Sample


class NegativeBinomial(Poisson):
    """Poisson counts whose rate has a Gamma factor, so that their variance is μ + μ²/θ.

    Sigma is the factor's coefficient of variation, so θ is the precision.
    """

    name, title = "negbin", "negative binomial"
    spread = Spread("theta", power=-2)
    seed_scale = 0.4

    @staticmethod
    @pointwise
    def terms(y: Pack, aside: Pack, a: Pack, b: Pack, theta: Pack) -> Terms:
        mean, total = exp(a), y + theta
        value, first, second = log_gamma(total)
        share = 1.0 / (mean + theta)
        decay, by_a = log(theta * share), (y - mean) * theta * share
        by_b = by_a - theta * (first + decay)
        ab = 0.0 - by_a * mean * share
        bb = theta * (theta * second + mean * share) + by_a * theta * share - by_b
        aa = 0.0 - total * mean * theta * share * share
        return value + total * decay + y * (a + b), by_a, by_b, aa, ab, bb

    @staticmethod
    @pointwise
    def normaliser(b: Pack, p: int) -> tuple[Pack, Pack, Pack]:
        theta = exp(0.0 - b)
        value, first, second = log_gamma(theta)
        return 0.0 - value, theta * first, 0.0 - theta * (first + theta * second)

    def sigma_floor(self, sample: Sample) -> float:
        # The Poisson limit: the factor then adds about 1e-5 of the variance.
        return float(np.clip(1e5 * sample.y.mean(), 1e5, 1e8) ** -0.5)

    def variance(self, marginals: Marginals) -> Floats:
        return (mean := self.mean(marginals)) + (marginals.scale * mean) ** 2

    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        mean, theta, counts = self.mean(marginals), marginals.scale**-2, np.floor(y).clip(0) + 1
        if upper:
            return np.where(y < 0, 1.0, special.betainc(counts, theta, mean / (mean + theta)))
        return np.where(y < 0, 0.0, special.betainc(theta, counts, theta / (mean + theta)))

    def bracket(self, marginals: Marginals, level: Floats) -> tuple[Floats, Floats]:
        # By Chernoff's bound, for a tail that falls no slower than the Gamma factor's.
        mean, rarity = self.mean(marginals), -np.log(np.minimum(level, 1 - level))
        reach = np.sqrt(2 * self.variance(marginals) * rarity)
        slow = rarity * (1 + mean * marginals.scale**2)
        return np.floor(mean - reach - rarity).clip(0), np.ceil(mean + reach + slow)

    def draw(self, rng: np.random.Generator, rows: Marginals, noise: Floats) -> Floats:
        factors = rng.gamma(rows.scale**-2, rows.scale**2).clip(1e-100)
        return super().draw(rng, rows._replace(predictor=rows.predictor + np.log(factors)), noise)

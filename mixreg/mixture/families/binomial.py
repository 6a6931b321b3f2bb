"""Binomial components, with the logit link."""

from typing import Any

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.compiled import pointwise
from mixreg.core.simd import Pack, exp, log
from mixreg.mixture.families.family import COUNTS, LOGIT, Marginals, Terms
from mixreg.mixture.families.scalar import Scalar, count_bracket
from mixreg.mixture.sample import Sample


class Binomial(Scalar):
    """Successes out of known trials, whose log-odds are each component's regression."""

    name = title = "binomial"
    support, link = COUNTS, LOGIT
    has_trials = True

    @staticmethod
    @pointwise
    def terms(y: Pack, trials: Pack, a: Pack, b: Pack, precision: Pack) -> Terms:
        odds = exp(a)
        failure = 1.0 / (1.0 + odds)
        mean = trials * odds * failure
        return y * a - trials * log(1.0 + odds), y - mean, 0.0, 0.0 - mean * failure, 0.0, 0.0

    def row_parts(self, y: Floats, trials: Any) -> tuple[Floats, Floats]:
        ways = (
            special.gammaln(trials + 1) - special.gammaln(y + 1) - special.gammaln(trials - y + 1)
        )
        return trials, ways

    def linked_response(self, sample: Sample) -> Floats:
        assert sample.trials is not None
        return np.log((sample.y + 0.5) / (sample.trials - sample.y + 0.5))

    def mean(self, marginals: Marginals) -> Floats:
        return marginals.trials * special.expit(marginals.predictor)

    def variance(self, marginals: Marginals) -> Floats:
        return self.mean(marginals) * special.expit(-marginals.predictor)

    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        successes = np.floor(y).clip(0) + 1
        failures = (marginals.trials - successes + 1).clip(1)
        if upper:
            tail = special.betainc(successes, failures, special.expit(marginals.predictor))
        else:
            tail = special.betainc(failures, successes, special.expit(-marginals.predictor))
        return np.where(y < 0, upper, np.where(y >= marginals.trials, not upper, tail))

    def bracket(self, marginals: Marginals, level: Floats) -> tuple[Floats, Floats]:
        return count_bracket(self.mean(marginals), self.variance(marginals), level)

    def draw(self, rng: np.random.Generator, rows: Marginals, noise: Floats) -> Floats:
        trials = rows.trials.round().astype(int)
        return rng.binomial(trials, special.expit(rows.predictor)).astype(float)

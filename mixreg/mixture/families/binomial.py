"""Binomial components, with the logit link."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements
from mixreg.core.simd import WIDE, exp, load, log
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.covariance import Structure
from mixreg.mixture.engine.layout import Layout
from mixreg.mixture.families.counts import Counts, implement_counts, linear_predictor, store_terms
from mixreg.mixture.families.family import Marginals
from mixreg.mixture.sample import Sample


@implement_counts
class BinomialDriver(NamedTuple):
    """Selects the kernels."""


@dataclass(frozen=True)
class Binomial(Counts):
    """Successes out of known trials, whose log-odds are each component's regression."""

    title = "binomial"
    has_trials = True
    own_lines = 4

    def linked_response(self, sample: Sample) -> Floats:
        assert sample.trials is not None
        return np.log((sample.y + 0.5) / (sample.trials - sample.y + 0.5))

    def table_lines(self, sample: Sample, offset: Floats) -> list[Floats]:
        assert sample.trials is not None
        return [offset, sample.y[0], _log_choose(sample.trials, sample.y[0]), sample.trials]

    def driver(self, structure: Structure, floors: Floats) -> BinomialDriver:
        return BinomialDriver()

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

    def density(self, marginals: Marginals, y: Floats) -> Floats:
        predictor, trials = marginals.predictor, marginals.trials
        return np.exp(
            _log_choose(trials, y) + y * predictor + trials * special.log_expit(-predictor)
        )

    def draw(
        self, rng: np.random.Generator, predictor: Floats, noise: Floats, rows: Marginals
    ) -> Floats:
        return rng.binomial(rows.trials.round().astype(int), special.expit(predictor)).astype(float)


def _log_choose(trials: Floats, y: Floats) -> Floats:
    return special.gammaln(trials + 1) - special.gammaln(y + 1) - special.gammaln(trials - y + 1)


@implements(drivers.log_densities, BinomialDriver)
def _log_densities(
    family: BinomialDriver,
    layout: Layout,
    theta: Floats,
    constants: Floats,
    work: Floats,
    rows: int,
) -> None:
    for k in range(layout.K):
        for i in range(0, rows, WIDE):
            predictor = linear_predictor(layout, theta, work, k, i)
            odds, trials = exp(predictor), load(work, layout.family_line + 3, i)
            failure = 1.0 / (1.0 + odds)
            mean = trials * odds * failure
            variance = mean * failure + 1e-60  # a row may have no trials
            store_terms(layout, work, k, i, predictor, trials * log(1.0 + odds), mean, variance)

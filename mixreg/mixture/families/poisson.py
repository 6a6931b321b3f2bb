"""Poisson components, with the log link."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements
from mixreg.core.simd import WIDE, exp
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.covariance import Structure
from mixreg.mixture.engine.layout import Layout
from mixreg.mixture.families.counts import (
    PREDICTOR_LIMIT,
    Counts,
    implement_counts,
    linear_predictor,
    store_terms,
)
from mixreg.mixture.families.family import Marginals
from mixreg.mixture.sample import Sample


@implement_counts
class PoissonDriver(NamedTuple):
    """Selects the kernels."""


@dataclass(frozen=True)
class Poisson(Counts):
    """Counts whose log-mean is each component's regression."""

    title = "Poisson"
    own_lines = 3

    def linked_response(self, sample: Sample) -> Floats:
        return np.log(sample.y + 0.5)

    def table_lines(self, sample: Sample, offset: Floats) -> list[Floats]:
        return [offset, sample.y[0], -special.gammaln(sample.y[0] + 1)]

    def driver(self, structure: Structure, floors: Floats) -> PoissonDriver:
        return PoissonDriver()

    def mean(self, marginals: Marginals) -> Floats:
        return np.exp(np.minimum(marginals.predictor, PREDICTOR_LIMIT))

    variance = mean

    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        tail = special.gammainc if upper else special.gammaincc
        return np.where(y < 0, upper, tail(np.floor(y).clip(0) + 1, self.mean(marginals)))

    def density(self, marginals: Marginals, y: Floats) -> Floats:
        mean = self.mean(marginals)
        return np.exp(special.xlogy(y, mean) - mean - special.gammaln(y + 1))

    def draw(
        self, rng: np.random.Generator, predictor: Floats, noise: Floats, rows: Marginals
    ) -> Floats:
        # NumPy refuses a mean that could overflow an integer.
        return rng.poisson(self.mean(rows).clip(max=1e18))[None].astype(float)


@implements(drivers.log_densities, PoissonDriver)
def _log_densities(
    family: PoissonDriver, layout: Layout, theta: Floats, constants: Floats, work: Floats, rows: int
) -> None:
    for k in range(layout.K):
        for i in range(0, rows, WIDE):
            predictor = linear_predictor(layout, theta, work, k, i)
            mean = exp(predictor)
            store_terms(layout, work, k, i, predictor, mean, mean, mean)

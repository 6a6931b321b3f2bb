"""Gaussian components."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements
from mixreg.core.simd import WIDE, store
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.covariance import Structure, update_covariances
from mixreg.mixture.engine.layout import Layout
from mixreg.mixture.families.elliptical import Elliptical, prepare_precisions, squared_distance
from mixreg.mixture.families.family import Derivatives, Marginals
from mixreg.mixture.sample import Sample


class GaussianDriver(NamedTuple):
    """The settings that the kernels see."""

    structure: Structure
    floors: Floats


@dataclass(frozen=True)
class Gaussian(Elliptical):
    """Normal errors around each component's regression."""

    title = "Gaussian"
    seed_scale = 1e-4  # so narrow that each row goes to its nearest line, as in the paper

    def driver(self, structure: Structure, floors: Floats) -> GaussianDriver:
        return GaussianDriver(structure, floors)

    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        return special.ndtr((y - marginals.predictor) * ((-1 if upper else 1) / marginals.scale))

    def density(self, marginals: Marginals, y: Floats) -> Floats:
        standard = (y - marginals.predictor) / marginals.scale
        return np.exp(-0.5 * standard**2) / (marginals.scale * math.sqrt(2 * math.pi))

    def characteristic(self, frequency: Floats, df: Floats) -> Floats:
        return np.exp(-(frequency**2) / 2)

    def standard_quantile(self, marginals: Marginals, level: Floats) -> Floats:
        return special.ndtri(level)

    def draw(
        self, rng: np.random.Generator, predictor: Floats, noise: Floats, rows: Marginals
    ) -> Floats:
        return predictor + noise

    def derivatives(self, sample: Sample, component: Any, weights: Floats) -> Derivatives:
        return self.chain(sample, component, self.distance(sample, component), -0.5, weights)


@implements(drivers.prepare_densities, GaussianDriver)
def _prepare(family: GaussianDriver, layout: Layout, theta: Floats, constants: Floats) -> None:
    for k in range(layout.K):
        log_determinant = prepare_precisions(layout, theta, constants, k)
        constants[k, layout.p] = -0.5 * (log_determinant + layout.p * math.log(2.0 * math.pi))


@implements(drivers.log_densities, GaussianDriver)
def _log_densities(
    family: GaussianDriver,
    layout: Layout,
    theta: Floats,
    constants: Floats,
    work: Floats,
    rows: int,
) -> None:
    for k in range(layout.K):
        for i in range(0, rows, WIDE):
            squares = squared_distance(layout, theta, constants, work, k, i)
            store(work, layout.posterior_line + k, i, constants[k, layout.p] - 0.5 * squares)


@implements(drivers.update_spreads, GaussianDriver)
def _update_spreads(family: GaussianDriver, layout: Layout, space: Any, fresh: bool) -> None:
    update_covariances(family.structure, family.floors, layout, space, fresh)

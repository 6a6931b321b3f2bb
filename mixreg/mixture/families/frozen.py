"""Gaussian components that stay as they are, so that a run fits the weights alone."""

from typing import NamedTuple

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.covariance import Structure
from mixreg.mixture.engine.drivers import Driver
from mixreg.mixture.engine.layout import Layout
from mixreg.mixture.engine.state import Space
from mixreg.mixture.families.gaussian import Gaussian


class FrozenDriver(NamedTuple):
    """The densities of the `inner` driver, with every update of its components undone."""

    inner: Driver


class FrozenGaussian(Gaussian):
    """Gaussian components that keep the parameters of the start."""

    def driver(self, structure: Structure, floors: Floats) -> FrozenDriver:  # type: ignore[override]
        """Return the named tuple that selects the kernels."""
        return FrozenDriver(super().driver(structure, floors))


@implements(drivers.prepare_densities, FrozenDriver)
def _prepare(family: FrozenDriver, layout: Layout, theta: Floats, constants: Floats) -> None:
    drivers.prepare_densities(family.inner, layout, theta, constants)


@implements(drivers.log_densities, FrozenDriver)
def _log_densities(
    family: FrozenDriver, layout: Layout, theta: Floats, constants: Floats, work: Floats, rows: int
) -> None:
    drivers.log_densities(family.inner, layout, theta, constants, work, rows)


@implements(drivers.update_spreads, FrozenDriver)
def _undo_update(family: FrozenDriver, layout: Layout, space: Space, fresh: bool) -> None:
    for k in range(layout.K):
        for j in range(layout.r, layout.tail_at + 1):
            space.proposal[k, j], space.gradient[k, j] = space.trial[k, j], 0.0

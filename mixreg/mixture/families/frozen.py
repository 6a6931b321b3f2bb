"""Gaussian components that stay as they are, so that a run fits the weights alone."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.covariance import Structure
from mixreg.mixture.engine.layout import Layout
from mixreg.mixture.families.gaussian import Gaussian


class HeldDriver(NamedTuple):
    """The densities of the `inner` driver, with every update of its components undone."""

    inner: Any


@dataclass(frozen=True)
class HeldGaussian(Gaussian):
    """Gaussian components that keep the parameters of the start."""

    def driver(self, structure: Structure, floors: Floats) -> Any:
        """Return the named tuple that selects the kernels."""
        return HeldDriver(super().driver(structure, floors))


@implements(drivers.prepare_densities, HeldDriver)
def _prepare(family: HeldDriver, layout: Layout, theta: Floats, constants: Floats) -> None:
    drivers.prepare_densities(family.inner, layout, theta, constants)


@implements(drivers.log_densities, HeldDriver)
def _log_densities(
    family: HeldDriver, layout: Layout, theta: Floats, constants: Floats, work: Floats, rows: int
) -> None:
    drivers.log_densities(family.inner, layout, theta, constants, work, rows)


@implements(drivers.update_spreads, HeldDriver)
def _undo_update(family: HeldDriver, layout: Layout, space: Any, fresh: bool) -> None:
    for k in range(layout.K):
        for j in range(layout.r, layout.tail_at + 1):
            space.proposal[k, j], space.gradient[k, j] = space.trial[k, j], 0.0

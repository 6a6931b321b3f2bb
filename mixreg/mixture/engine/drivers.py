"""What the engine asks of a family of components and of a gate, the model of the weights.

Each is a named tuple of its settings, and supplies these bodies with `implements`.
"""

from typing import NamedTuple

from mixreg.core.arrays import Floats
from mixreg.mixture.engine.covariance import Structure
from mixreg.mixture.engine.gate import Gate
from mixreg.mixture.engine.layout import Layout
from mixreg.mixture.engine.state import Space


class Driver(NamedTuple):
    """The settings of a family that its kernels see. Each family has its own copy of this type."""

    structure: Structure
    floors: Floats
    least_tail: float
    most_tail: float


def prepare_densities(family: Driver, layout: Layout, theta: Floats, constants: Floats) -> None:
    """Work out what all rows share, in a row of `constants` (at least p + 2 wide) per component."""


def log_densities(
    family: Driver, layout: Layout, theta: Floats, constants: Floats, work: Floats, rows: int
) -> None:
    """Write each component's log-density to its posterior line, and its residuals and extras.

    A weighted regression of the residuals on the design must give the step in the coefficients.
    If there are extras, the first multiplies the rows' weights in that regression.
    """


def add_sums(
    family: Driver,
    layout: Layout,
    theta: Floats,
    constants: Floats,
    work: Floats,
    rows: int,
    sums: Floats,
) -> None:
    """Add all that the regressions' updates need to `sums`, now that the posteriors are known."""


def update_spreads(family: Driver, layout: Layout, space: Space, fresh: bool) -> None:
    """Write the spreads, slopes and tails of ``space.proposal``, from the scatter in its Grams.

    Unless the run is `fresh`, the result must fit no worse than those of ``space.best``. A slope or
    tail that moves needs its entry of ``space.gradient``.
    """


def gate_scores(gate: Gate, layout: Layout, theta: Floats, work: Floats, rows: int) -> None:
    """Write each component's log-weight, up to a constant, to its prior line."""


def add_gate_sums(
    gate: Gate,
    layout: Layout,
    work: Floats,
    rows: int,
    sums: Floats,
    curvature: Floats,
    curved: bool,
) -> None:
    """Add the gradient to `sums`, and if `curved` the negative Hessian to `curvature`."""


def gate_step(gate: Gate, layout: Layout, space: Space) -> None:
    """Add a Newton step to the gate of ``space.proposal``.

    A gate with a penalty, or with a ridge in `space`, takes its gradient from ``space.gradient``.
    """


def gate_penalty(gate: Gate, layout: Layout, theta: Floats) -> float:
    """Return what the gate's roughness takes from the log-likelihood."""
    raise NotImplementedError

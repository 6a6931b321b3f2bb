"""The records and arrays that the compiled iteration works in."""

from typing import Any, NamedTuple

import numpy as np

from mixreg.core.arrays import Bools, Floats
from mixreg.core.compiled import passed_whole
from mixreg.core.simd import WIDE, aligned_lines
from mixreg.mixture.engine.gate import Gate
from mixreg.mixture.engine.layout import BLOCK, Layout
from mixreg.mixture.engine.linear import square_matrices

MEMORY = 10
"""Steps that BFGS keeps: each one's move, and its changes in the gradient and in the EM step."""

# How a run ended.
RUNNING, CONVERGED, STOPPED, FAILED = range(4)
# A start of the first two kinds need not satisfy the constraints, so it is updated but never
# kept. The update of a SEED leaves the gate alone.
SEED, RAW, FEASIBLE = range(3)

RUN = np.dtype(
    [
        *((name, "f8") for name in ("llf", "penalty")),
        *((name, "i8") for name in ("kind", "status", "iterations", "floored")),
    ]
)
"""The record of one start. Its `llf` is net of the `penalty`, and `floored` has a bit for
each component that rests on a floor."""

CURSOR = np.dtype(
    [
        *((name, "i8") for name in ("run", "wanted", "rejections", "stalls")),
        *((name, "i8") for name in ("remembered", "pinned", "newton", "has_axes")),
        *((name, "i8") for name in ("swept", "stint")),
        *((name, "f8") for name in ("length", "slope", "gate_objective")),
    ]
)
"""The state of the run in hand. `length` and `slope` describe the step to the trial, and `pinned`
has a bit for each component whose spread takes plain EM steps. The pass has `swept` so many blocks,
and pauses after each `stint` of them, unless that is 0."""


class Schedule(NamedTuple):
    """When a run stops, and how it steps."""

    iterations: int
    tolerance: float
    newton_steps: int = 1
    accelerate: bool = True


@passed_whole
class Space(NamedTuple):
    """The arrays of one thread."""

    # Shaped like theta: the point being evaluated, its EM update, step and gradient; then the
    # same for the best point so far.
    trial: Floats
    proposal: Floats
    step: Floats
    gradient: Floats
    best: Floats
    best_step: Floats
    best_gradient: Floats
    direction: Floats
    memory: Floats
    bends: Floats
    # The pass.
    sums: Floats
    curvature: Floats
    work: Floats
    nonzero: Floats
    constants: Floats
    groups: Floats
    report: Floats
    # The updates.
    grams: Floats
    scatter: Floats
    axes: Floats
    variances: Floats
    floors: Floats
    floored: Bools
    system: Floats
    gate_memory: Floats
    ridge: Floats
    cursor: Any
    total_weight: float


def allocate(
    layout: Layout,
    gate: Gate,
    groups: int,
    rows: int,
    reported: bool,
    total_weight: float | None,
    ridge: Floats | None = None,
) -> Space:
    """Return the arrays for a model on one table of `rows` in `groups`, which may be `reported`.

    Without a `total_weight`, there is room for a pass but not for the updates.
    """
    K, p, q = layout.total, layout.p, layout.q
    updated = 0 if total_weight is None else K
    points = np.zeros((8 + (3 * MEMORY if updated else 0), K, layout.tail_at + 1))
    side = max(gate.system_side(K), p * (q - layout.own) + 1, layout.slopes + 2) if updated else 0
    return Space(
        **dict(zip(Space._fields, points[:8], strict=False)),
        memory=points[8:],
        bends=np.zeros((MEMORY, 2)),
        sums=np.zeros((K, layout.gram_at + layout.gram_side**2)),
        curvature=np.zeros(gate.curvature_shape(K)),
        work=aligned_lines(layout.lines, BLOCK + 1),
        nonzero=np.ones((rows // BLOCK + 1, layout.residual_line)),
        constants=np.zeros((K, p + 2 + (1 + p * q + p) * layout.tied)),
        groups=np.zeros((groups, K)),
        report=np.empty((K + 1, (rows + WIDE) * reported)),
        grams=square_matrices(updated, q + p),
        scatter=square_matrices(updated, p),
        axes=np.zeros((updated, p, p)),
        variances=np.zeros((K, p + 1)),
        floors=np.zeros((K, p)),
        floored=np.zeros(K, dtype=bool),
        system=square_matrices(1, side),
        gate_memory=np.zeros((K, 2 * layout.r)),
        ridge=np.zeros((0 if ridge is None else K, layout.r + q)) + (0 if ridge is None else ridge),
        cursor=np.zeros(1, CURSOR),
        total_weight=total_weight or 0.0,
    )

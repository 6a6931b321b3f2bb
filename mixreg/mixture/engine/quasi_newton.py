"""Acceleration of EM: limited-memory BFGS, with the EM update as its preconditioner.

An EM step is the gradient times a matrix that is near the inverse Hessian, except along the flat
directions of an overfitted mixture. BFGS learns those from the last few steps (after Jamshidian
and Jennrich, 1997). The matrix itself is never needed: it is applied by combining EM steps.
"""

import math

from mixreg.core.arrays import Floats
from mixreg.core.compiled import inlined, kernel
from mixreg.mixture.engine.layout import SIZE, Layout
from mixreg.mixture.engine.linear import add_scaled, blend, copy, dot
from mixreg.mixture.engine.state import MEMORY, Space

MOVE, GRADIENT_CHANGE, STEP_CHANGE = 0, MEMORY, 2 * MEMORY


@kernel
def inner(left: Floats, right: Floats) -> float:
    """Return the inner product of two sets of parameters."""
    return dot(left, 0, 0, right, 0, 0, left.size)


@kernel
def write_gradient(
    layout: Layout, sums: Floats, theta: Floats, gradient: Floats, spare: Floats
) -> None:
    """Write the log-likelihood's gradient in the gate, the coefficients and the spread."""
    p, q = layout.p, layout.q
    for k in range(layout.total):
        is_written = layout.tied and 0 < k < layout.K  # by `tied.finish_sums`
        for j in range(layout.r if is_written else layout.spread_at):
            gradient[k, j] = sums[k, layout.gradient_at + j] if j < layout.r else 0.0
        for a in range(p if k < layout.K and not is_written else 0):
            # Row a of T makes an uncorrelated residual. The first row of `spare` gathers its
            # products with the design and with the residuals.
            row, first = layout.spread_at + a * layout.spread_stride, a if layout.diagonal else 0
            for b in range(q + a + 1):
                spare[0, b] = 0.0
            for c in range(first, a + 1):
                mix, at = (
                    theta[k, row + c] if c < a else 1.0,
                    layout.gram_at + (q + c) * layout.gram_side,
                )
                add_scaled(spare, 0, 0, mix, sums, k, at, q + c - first)
                spare[0, q + c] += mix * sums[k, at + q + c] + dot(
                    theta, k, row, sums, k, at + q, c - first
                )
            precision = math.exp(-theta[k, row + a])
            squares = spare[0, q + a] + dot(theta, k, row, spare, 0, q, a - first)
            for c in range(first, a + 1):
                mix = theta[k, row + c] if c < a else 1.0
                add_scaled(gradient, k, layout.r + c * q, mix * precision, spare, 0, 0, q)
                gradient[k, row + c] = -precision * spare[0, q + c]
            gradient[k, row + a] = 0.5 * (precision * squares - sums[k, SIZE])


@inlined
def remember(space: Space) -> bool:
    """Keep the move from the best point to the trial, if the likelihood was concave along it."""
    cursor, memory = space.cursor[0], space.memory
    rise = cursor.length * inner(space.direction, space.gradient)
    bend = cursor.length * cursor.slope - rise
    if not bend > 0.01 * cursor.length * cursor.slope:
        return False
    slot = cursor.remembered % MEMORY
    cursor.remembered += 1
    space.bends[slot, 0] = bend
    blend(memory[MOVE + slot], 0.0, space.direction, cursor.length)
    copy(memory[GRADIENT_CHANGE + slot], space.best_gradient)
    blend(memory[GRADIENT_CHANGE + slot], 1.0, space.gradient, -1.0)
    copy(memory[STEP_CHANGE + slot], space.best_step)
    blend(memory[STEP_CHANGE + slot], 1.0, space.step, -1.0)
    return True


@inlined
def write_direction(space: Space) -> None:
    """Write the direction to search from the best point: the EM step, if memory is empty."""
    memory, bends, direction, rest = space.memory, space.bends, space.direction, space.gradient
    newest = space.cursor[0].remembered
    oldest = max(0, newest - MEMORY)
    copy(direction, space.best_step)
    copy(rest, space.best_gradient)
    for age in range(newest - 1, oldest - 1, -1):
        slot = age % MEMORY
        bends[slot, 1] = inner(memory[MOVE + slot], rest) / bends[slot, 0]
        blend(rest, 1.0, memory[GRADIENT_CHANGE + slot], -bends[slot, 1])
        blend(direction, 1.0, memory[STEP_CHANGE + slot], -bends[slot, 1])
    if newest > 0:
        # Stretch the EM step by as much as it fell short along the last move.
        slot = (newest - 1) % MEMORY
        expected = inner(memory[GRADIENT_CHANGE + slot], memory[STEP_CHANGE + slot])
        stretch = min(100.0, max(1.0, bends[slot, 0] / expected))
        blend(direction, stretch, direction, 0.0)
    for age in range(oldest, newest):
        slot = age % MEMORY
        share = bends[slot, 1] - inner(memory[GRADIENT_CHANGE + slot], direction) / bends[slot, 0]
        blend(direction, 1.0, memory[MOVE + slot], share)

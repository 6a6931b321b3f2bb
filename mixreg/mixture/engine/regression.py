"""The update of the components' coefficients: weighted least squares from the Gram matrices."""

import math
from typing import NamedTuple

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements, inlined, kernel
from mixreg.mixture.engine.layout import EXTRAS, NONZERO, SIZE, TILE, Layout
from mixreg.mixture.engine.linear import (
    add_tile,
    back_substitute,
    eliminate,
    multiply,
    tile_lines,
)
from mixreg.mixture.engine.state import Space


class Separate(NamedTuple):
    """Every coefficient belongs to one component."""

    columns: int = 0


class Shared(NamedTuple):
    """The last `columns` of the design have one coefficient for all components."""

    columns: int


Sharing = Separate | Shared


def share_step(sharing: Sharing, layout: Layout, space: Space) -> None:
    """Step the shared coefficients, and take the step out of each component's Gram matrix."""


@kernel
def add_grams(layout: Layout, work: Floats, rows: int, sums: Floats) -> None:
    """Add each regression's size, extras and Gram matrix over a block of rows to the sums."""
    q, side, spare = layout.q, layout.gram_side, layout.spare_line
    for k in range(layout.K):
        sums[k, SIZE] += multiply(work, rows, spare, layout.posterior_line + k, layout.weight_line)
        if layout.frozen:
            continue
        for j in range(layout.floors):
            line, at = layout.gate_line - layout.floors + j, EXTRAS + layout.extras + j
            sums[k, at] += multiply(work, rows, spare + 1, spare, line)
        # The first extra comes last, to leave the regression's weights on the second spare line.
        for extra in range(layout.extras - 1, -1, -1):
            line = layout.extra_line + k * layout.extras + extra
            sums[k, EXTRAS + extra] += multiply(work, rows, spare + 1, spare, line)
        weight = spare + (layout.extras > 0)
        shift = layout.residual_line + k * layout.p - q
        # When tied, the residuals' lines stay 0, and their products are added elsewhere.
        for a in range(0, q if layout.tied else side, TILE):
            if is_blank(work, a, q):
                continue
            left = tile_lines(a, q, shift)
            for b in range(0, a + 1, TILE):
                if (b < q or b == a or not layout.diagonal) and not is_blank(work, b, q):
                    right, at = tile_lines(b, q, shift), layout.gram_at + a * side + b
                    add_tile(work, rows, weight, left, right, sums, k, at, side)


@inlined
def is_blank(work: Floats, a: int, q: int) -> bool:
    """Say whether a tile's lines are all 0 in this block, like most levels of a factor."""
    return a + TILE <= q and work[a, NONZERO] + work[a + 1, NONZERO] + work[a + 2, NONZERO] == 0.0


@kernel
def load_grams(layout: Layout, sums: Floats, grams: Floats) -> None:
    """Copy each Gram matrix out of the sums."""
    size = layout.q + layout.p
    for k in range(layout.K):
        for a in range(size):
            for b in range(a + 1):
                grams[k, a, b] = sums[k, layout.gram_at + a * layout.gram_side + b]
        for a in range(layout.own):
            # The design has unit variance, so this column is absent from the component.
            if grams[k, a, a] < 1e-13 * sums[k, SIZE]:
                grams[k, a, a] = 0.0


@inlined
def eliminate_own(layout: Layout, grams: Floats) -> None:
    """Eliminate each component's own columns from its Gram matrix."""
    for k in range(layout.K):
        eliminate(grams, k, layout.q + layout.p, layout.own)


@kernel
def own_step(layout: Layout, grams: Floats, proposal: Floats) -> None:
    """Add the regression of the residuals on the component's own columns to its coefficients."""
    for k in range(layout.K):
        for j in range(layout.p):
            back_substitute(grams, k, layout.own, layout.q + j)
            for b in range(layout.own):
                proposal[k, layout.r + j * layout.q + b] += grams[k, layout.q + j, b]


@implements(share_step, Separate)
def _nothing_shared(sharing: Separate, layout: Layout, space: Space) -> None:
    pass


@implements(share_step, Shared)
def _share_step(sharing: Shared, layout: Layout, space: Space) -> None:
    # Generalised least squares over all components, at the covariances of the trial.
    system, grams = space.system, space.grams
    p, q, own, count = layout.p, layout.q, layout.own, sharing.columns
    size = p * count
    for a in range(size + 1):
        for b in range(size + 1):
            system[0, a, b] = 0.0
    for k in range(layout.K):
        for u in range(p):
            for v in range(p):
                precision = _precision(layout, space.trial, k, u, v)
                for a in range(count):
                    system[0, size, u * count + a] += precision * grams[k, q + v, own + a]
                    for b in range(count):
                        product = grams[k, own + max(a, b), own + min(a, b)]
                        system[0, u * count + a, v * count + b] += precision * product
    eliminate(system, 0, size + 1, size)
    back_substitute(system, 0, size, size)
    for k in range(layout.K):
        for u in range(p):
            for a in range(count):
                step = system[0, size, u * count + a]
                space.proposal[k, layout.r + u * q + own + a] += step
                _shift_residual(grams, k, q + p, q + u, own + a, step)


@kernel
def _precision(layout: Layout, theta: Floats, k: int, u: int, v: int) -> float:
    value = 0.0
    for j in range(max(u, v), min(u, v) + 1 if layout.diagonal else layout.p):
        row = layout.spread_at + j * layout.spread_stride
        left = theta[k, row + u] if u < j else 1.0
        right = theta[k, row + v] if v < j else 1.0
        value += left * right * math.exp(-theta[k, row + j])
    return value


@kernel
def _shift_residual(
    grams: Floats, k: int, size: int, residual: int, column: int, step: float
) -> None:
    # The partly eliminated Gram matrix, after `step` times `column` is taken from `residual`.
    cross, square = grams[k, residual, column], grams[k, column, column]
    for b in range(size):
        if b != residual:
            product = grams[k, max(b, column), min(b, column)]
            grams[k, max(b, residual), min(b, residual)] -= step * product
    grams[k, residual, residual] += step * (step * square - 2.0 * cross)

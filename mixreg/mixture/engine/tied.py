"""One covariance for all components, at p² per row where each on its own would cost K p².

The responses are whitened once: T (y - B x) = T y - (T B) x. And only the pooled scatter is summed:
with residuals r and weights w, Σ w r rᵀ = (Σ w r) yᵀ - Σ (w r xᵀ) Bᵀ over the components, where the
last bracket is part of each Gram matrix. One factor is still a residual, so that components far
apart lose no more digits than their residuals do. The first component holds the pooled scatter.
"""

from collections.abc import Callable
from typing import Any

from mixreg.core.arrays import Bools, Floats
from mixreg.core.compiled import implements
from mixreg.core.simd import WIDE, fill, load, store
from mixreg.mixture.engine.covariance import Direct, Factored, Tied
from mixreg.mixture.engine.layout import EXTRAS, SIZE, TILE, Layout
from mixreg.mixture.engine.linear import add_tile, dot, predictor

SAME = 1e-18
"""A start's T may differ between components. One further than this from the first whitens alone."""


def _when_tied(body: Callable[..., None]) -> Callable[..., None]:
    # For any other structure the kernel does nothing, and its body is never compiled.
    def interface(*arguments: Any) -> None:
        pass

    implements(interface, Tied)(body)
    implements(interface, Direct, Factored)(lambda *arguments: None)
    return interface


@_when_tied
def whiten_coefficients(structure: Tied, layout: Layout, theta: Floats, constants: Floats) -> None:
    """After p + 2 constants, write the squared distance of each T from the first, and then T B."""
    p, q, at = layout.p, layout.q, layout.spread_at
    for k in range(layout.K):
        distance = 0.0
        for a in range(p if k > 0 else 0):
            for b in range(at + a * p, at + a * p + a):
                if theta[k, b] != theta[0, b]:
                    distance += (theta[k, b] - theta[0, b]) ** 2
        for j in range(q):
            # The end of the row holds this column of B meanwhile.
            column = p + 3 + p * q
            for a in range(p):
                own = constants[k, column + a] = theta[k, layout.r + a * q + j]
                earlier = dot(theta, 0, at + a * p, constants, k, column, a)
                constants[k, p + 3 + a * q + j] = own + earlier
        constants[k, p + 2] = distance


@_when_tied
def write_distances(
    structure: Tied, layout: Layout, theta: Floats, constants: Floats, work: Floats, rows: int
) -> None:
    """Write each component's residuals, and to its posterior line their δ under the first T."""
    p, q, whitened = layout.p, layout.q, layout.scratch_line
    for i in range(0, rows, WIDE):
        store(work, whitened, i, load(work, q, i))
        # Two rows of T at a time keep the multipliers busy.
        for a in range(1 + p % 2, p, 2):
            first, row = load(work, q + a - 1, i), layout.spread_at + a * p
            second = load(work, q + a, i) + theta[0, row + a - 1] * first
            for b in range(a - 1):
                values = load(work, q + b, i)
                first += theta[0, row - p + b] * values
                second += theta[0, row + b] * values
            store(work, whitened + a - 1, i, first)
            store(work, whitened + a, i, second)
        for k in range(layout.K):
            squares = fill(0.0)
            for a in range(p):
                fitted = predictor(work, i, theta, k, layout.r + a * q, q)
                store(work, layout.residual_line + k * p + a, i, load(work, q + a, i) - fitted)
                fitted = predictor(work, i, constants, k, p + 3 + a * q, q)
                residual = load(work, whitened + a, i) - fitted
                squares += residual * residual * constants[k, a]
            store(work, layout.posterior_line + k, i, squares)


@_when_tied
def add_scatter(structure: Tied, layout: Layout, work: Floats, rows: int, sums: Floats) -> None:
    """Add (Σ w r) yᵀ to the tiles of the first Gram matrix that hold no column of the design."""
    if layout.frozen:
        return
    p, q, side = layout.p, layout.q, layout.gram_side
    for a in range(p):
        for i in range(0, rows, WIDE):
            mean = fill(0.0)
            for k in range(layout.K):
                weight = load(work, layout.posterior_line + k, i)
                if layout.extras:
                    weight *= load(work, layout.extra_line + k * layout.extras, i)
                mean += weight * load(work, layout.residual_line + k * p + a, i)
            store(work, layout.scratch_line + a, i, mean * load(work, layout.weight_line, i))
    first = (q + TILE - 1) // TILE * TILE
    for a in range(first, side, TILE):
        for b in range(first, a + 1, TILE):
            left, at = layout.scratch_line + a - q, layout.gram_at + a * side + b
            add_tile(work, rows, left, (b, b + 1, b + 2), sums, 0, at, side)


@_when_tied
def finish_scatter(structure: Tied, layout: Layout, theta: Floats, sums: Floats) -> None:
    """Leave the pooled scatter in the first component's sums, and 0 in the others'."""
    q = layout.q
    first = (q + TILE - 1) // TILE * TILE
    for k in range(layout.K):
        for a in range(q, q + layout.p):
            row = layout.gram_at + a * layout.gram_side
            # These columns share a tile with the design, so each component has summed its own.
            for b in range(q, first if k > 0 else 0):
                sums[0, row + b] += sums[k, row + b]
                sums[k, row + b] = 0.0
            for j in range(q):
                for b in range(first, a + 1):
                    sums[0, row + b] -= sums[k, row + j] * theta[k, layout.r + (b - q) * q + j]


@_when_tied
def pool(structure: Tied, layout: Layout, sums: Floats, grams: Floats) -> None:
    """Give the first component its share of all the scatter that is left, and of the floors."""
    size, floors = 0.0, EXTRAS + layout.extras
    for k in range(layout.K):
        size += sums[k, SIZE]
    share = sums[0, SIZE] / size
    for k in range(layout.K):
        kept = 1.0 if k > 0 else 0.0
        for j in range(floors, floors + layout.floors):
            sums[0, j] = kept * sums[0, j] + share * sums[k, j]
        for a in range(layout.q, layout.q + layout.p):
            for b in range(layout.q, a + 1):
                grams[0, a, b] = kept * grams[0, a, b] + share * grams[k, a, b]


@_when_tied
def hand_out(
    structure: Tied, layout: Layout, theta: Floats, floors: Floats, floored: Bools
) -> None:
    """Copy the first component's spread and floors to the others."""
    for k in range(1, layout.K):
        floored[k] = floored[0]
        for a in range(layout.p):
            floors[k, a] = floors[0, a]
        for j in range(layout.spread_at, layout.slope_at):
            theta[k, j] = theta[0, j]

"""One covariance for all components, at p² per row where each on its own would cost K p².

The responses are whitened once: T (y - B x) = T y - (T B) x. And only the pooled scatter is summed:
with residuals r and weights w, Σ w r rᵀ = (Σ w r) yᵀ - Σ (w r xᵀ) Bᵀ over the components, where the
last bracket is part of each Gram matrix. One factor is still a residual, so that components far
apart lose no more digits than their residuals do. The first component holds the pooled scatter.

Residuals are worked out anew where they are needed: K p lines of them would not fit in the cache.
"""

import math
from collections.abc import Callable
from typing import Any

from mixreg.core.arrays import Bools, Floats
from mixreg.core.compiled import implements, inlined
from mixreg.core.simd import WIDE, fill, load, store
from mixreg.mixture.engine.covariance import Direct, Factored, Tied
from mixreg.mixture.engine.layout import EXTRAS, SIZE, TILE, Layout
from mixreg.mixture.engine.linear import add_scaled, add_tile, dot, multiply, predictor
from mixreg.mixture.engine.regression import is_blank
from mixreg.mixture.engine.state import Space

SAME = 1e-18
"""A start's T may differ between components. Within this squared distance, two count as one."""


def _when_tied(body: Callable[..., None]) -> Callable[..., None]:
    # For any other structure the kernel does nothing, and its body is never compiled.
    def interface(*arguments: Any) -> None:
        pass

    implements(interface, Tied)(body)
    implements(interface, Direct, Factored)(lambda *arguments: None)
    return interface


@_when_tied
def whiten_coefficients(structure: Tied, layout: Layout, theta: Floats, constants: Floats) -> None:
    """After p + 2 constants, write the squared distance of T from the one before, and then T B."""
    p, q, at = layout.p, layout.q, layout.spread_at
    column = p + 3 + p * q  # the end of the row holds one column of B at a time
    for k in range(layout.K):
        distance = 0.0 if k > 0 else math.inf
        for a in range(p if k > 0 else 0):
            for b in range(at + a * p, at + a * p + a):
                if theta[k, b] != theta[k - 1, b]:
                    distance += (theta[k, b] - theta[k - 1, b]) ** 2
        for j in range(q):
            for a in range(p):
                own = constants[k, column + a] = theta[k, layout.r + a * q + j]
                earlier = dot(theta, k, at + a * p, constants, k, column, a)
                constants[k, p + 3 + a * q + j] = own + earlier
        constants[k, p + 2] = distance


@_when_tied
def write_distances(
    structure: Tied, layout: Layout, theta: Floats, constants: Floats, work: Floats, rows: int
) -> None:
    """Write each component's δ to its posterior line."""
    p, q = layout.p, layout.q
    for i in range(0, rows, WIDE):
        for k in range(layout.K):
            if constants[k, p + 2] > SAME:
                _whiten(layout, theta, k, work, i)
            squares = fill(0.0)
            for a in range(p):
                fitted = predictor(work, i, constants, k, p + 3 + a * q, q)
                residual = load(work, layout.scratch_line + a, i) - fitted
                squares += residual * residual * constants[k, a]
            store(work, layout.posterior_line + k, i, squares)


@inlined
def _whiten(layout: Layout, theta: Floats, k: int, work: Floats, i: int) -> None:
    # T y goes to the scratch lines. Two rows of T at a time keep the multipliers busy.
    p, q, whitened = layout.p, layout.q, layout.scratch_line
    store(work, whitened, i, load(work, q, i))
    for a in range(1 + p % 2, p, 2):
        first, row = load(work, q + a - 1, i), layout.spread_at + a * p
        second = load(work, q + a, i) + theta[k, row + a - 1] * first
        for b in range(a - 1):
            values = load(work, q + b, i)
            first += theta[k, row - p + b] * values
            second += theta[k, row + b] * values
        store(work, whitened + a - 1, i, first)
        store(work, whitened + a, i, second)


@_when_tied
def add_products(
    structure: Tied, layout: Layout, theta: Floats, work: Floats, rows: int, sums: Floats
) -> None:
    """Add w r xᵀ to each Gram matrix, and (Σ w r) yᵀ to the first. This uses up the posteriors."""
    p, q, side, own, pooled = (
        layout.p,
        layout.q,
        layout.gram_side,
        layout.spare_line + 2,
        layout.scratch_line,
    )
    weight = layout.weight_line
    for k in range(layout.K if layout.extras else 0):
        posterior = layout.posterior_line + k
        multiply(work, rows, posterior, posterior, layout.extra_line + k * layout.extras)
    for first in range(0, 0 if layout.frozen else p, TILE):
        at = layout.gram_at + (q + first) * side
        for k in range(layout.K):
            for a in range(TILE):
                for i in range(0, rows, WIDE):
                    fitted = predictor(work, i, theta, k, layout.r + min(first + a, p - 1) * q, q)
                    weighted = load(work, q + first + a, i) - fitted
                    weighted *= load(work, layout.posterior_line + k, i)
                    store(work, own + a, i, weighted)
                    store(
                        work, pooled + a, i, weighted + load(work, pooled + a, i) if k else weighted
                    )
            for b in range(0, q, TILE):
                if not is_blank(work, b, q):
                    left, right = (own, own + 1, own + 2), (b, b + 1, b + 2)
                    add_tile(work, rows, weight, left, right, sums, k, at + b, side)
        for b in range((q + TILE - 1) // TILE * TILE, q + first + TILE, TILE):
            left, right = (pooled, pooled + 1, pooled + 2), (b, b + 1, b + 2)
            add_tile(work, rows, weight, left, right, sums, 0, at + b, side)


@_when_tied
def finish_sums(structure: Tied, layout: Layout, space: Space) -> None:
    """Leave all the scatter with the first component, and write the gradient of the others."""
    p, q, theta, sums = layout.p, layout.q, space.trial, space.sums
    for k in range(layout.K):
        for a in range(p):
            row = layout.gram_at + (q + a) * layout.gram_side
            # These columns share a tile with the design, so each component has summed its own.
            for b in range(row + q, row + (q + TILE - 1) // TILE * TILE if k > 0 else 0):
                sums[0, b] += sums[k, b]
                sums[k, b] = 0.0
            for j in range(q):
                product = sums[k, row + j]
                for b in range(a + 1):
                    sums[0, row + q + b] -= product * theta[k, layout.r + b * q + j]
        if k > 0:
            _write_gradient(layout, k, theta, sums, space.gradient, space.scatter[k])


@inlined
def _write_gradient(
    layout: Layout, k: int, theta: Floats, sums: Floats, gradient: Floats, spare: Floats
) -> None:
    # For the coefficients it is Tᵀ D⁻¹ T Σ w r xᵀ, a column at a time.
    p, q, at = layout.p, layout.q, layout.spread_at
    for j in range(at, layout.slope_at):
        gradient[k, j] = 0.0
    for a in range(p):
        gradient[k, at + a * (p + 1)] = -0.5 * sums[k, SIZE]
        spare[2, a] = math.exp(-theta[k, at + a * (p + 1)])
    for j in range(q):
        for a in range(p):
            spare[0, a] = sums[k, layout.gram_at + (q + a) * layout.gram_side + j]
            spare[1, a] = spare[2, a] * (spare[0, a] + dot(theta, k, at + a * p, spare, 0, 0, a))
            add_scaled(spare, 1, 0, spare[1, a], theta, k, at + a * p, a)
        for a in range(p):
            gradient[k, layout.r + a * q + j] = spare[1, a]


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

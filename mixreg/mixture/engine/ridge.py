"""A quadratic penalty on the coefficients, as smooth terms need.

``space.ridge`` has a row per component, with an entry λ for each column of the gate and of the
design. The penalty is Σ λ θ² / 2. With no rows there is none.
"""

import math

from mixreg.core.arrays import Floats
from mixreg.core.compiled import inlined, kernel
from mixreg.mixture.engine.layout import Layout
from mixreg.mixture.engine.state import Space


@kernel
def ridge_penalty(layout: Layout, ridge: Floats, theta: Floats) -> float:
    """Return what the ridge takes from the log-likelihood."""
    value = 0.0
    for k in range(len(ridge)):
        for j in range(layout.spread_at if k < layout.K else layout.r):
            column = j if j < layout.r else layout.r + (j - layout.r) % layout.q
            value += ridge[k, column] * theta[k, j] ** 2
    return value / 2


@inlined
def pull(layout: Layout, space: Space) -> None:
    """Add the penalty on the regressions to the gradient, and to the Gram matrices."""
    for k in range(min(layout.K, len(space.ridge))):
        _pull(layout, k, space.ridge, space.trial, space.gradient, space.grams[k], space.variances)


@inlined
def restore_scatter(layout: Layout, space: Space) -> None:
    """Put back the trial's own residuals, since the eliminated scatter holds the penalty too."""
    q = layout.q
    for k in range(min(layout.K, len(space.ridge))):
        for a in range(q, q + layout.p):
            for b in range(q, a + 1):
                space.grams[k, a, b] = space.sums[k, layout.gram_at + a * layout.gram_side + b]


@kernel
def _pull(
    layout: Layout,
    k: int,
    ridge: Floats,
    theta: Floats,
    gradient: Floats,
    gram: Floats,
    spare: Floats,
) -> None:
    # A Gram matrix is Σ times the derivatives, so the pull λβ enters as Σ λβ = T⁻¹ D T⁻ᵀ λβ.
    p, q, at, stride = layout.p, layout.q, layout.spread_at, layout.spread_stride
    for j in range(q):
        strength, widest = ridge[k, layout.r + j], 0.0
        for a in range(p - 1, -1, -1):
            spare[k, a] = strength * theta[k, layout.r + a * q + j]
            gradient[k, layout.r + a * q + j] -= spare[k, a]
            for b in range(a + 1, 0 if layout.diagonal else p):
                spare[k, a] -= theta[k, at + b * stride + a] * spare[k, b]
        for a in range(p):
            variance = math.exp(theta[k, at + a * stride + a])
            spare[k, a], widest = spare[k, a] * variance, max(widest, variance)
            for b in range(0 if layout.diagonal else a):
                spare[k, a] -= theta[k, at + a * stride + b] * spare[k, b]
            gram[q + a, j] -= spare[k, a]
        gram[j, j] += strength * widest

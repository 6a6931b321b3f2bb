"""Where everything sits in the flat arrays that the kernels share.

The data are a *table*, with one line per variable and one column per row of the data::

    mean design (q) | responses (p) | the family's | [floors] | gate | weight [| unit weight, group]

A set of parameters, *theta*, has one row per component::

    gate (r) | coefficients (p × q) | spread (p × p) | tail (1)

The spread holds a covariance Σ as T Σ Tᵀ = D, with T unit lower triangular: T below the diagonal
and log D on it. Every such array is a valid covariance, so that parameters can be extrapolated.
A diagonal covariance keeps log D alone: its rows lie 0 apart.
The tail is the family's, such as the log of Student's degrees of freedom.

The *sums* of a pass have one row per component too::

    size | log-likelihood (first row) | the family's extras | [floors] | gate gradient (r) | Gram

The Gram matrix is that of the mean design followed by the residuals.
"""

from typing import NamedTuple

from mixreg.core.arrays import Floats

BLOCK = 256
"""Rows that a pass holds in the cache at once."""
TILE = 3
"""Gram matrices are summed in tiles of this side, and padded to a multiple of it."""

FIRST_TAIL = 4.0
"""The tail of a start, before its log is taken."""

SIZE, LLF, EXTRAS = 0, 1, 2


class Layout(NamedTuple):
    """Sizes and offsets.

    `own` counts the leading design columns that are not shared. A `curved` covariance structure
    is one whose spreads do not form a linear space, and a `separable` one ties no two components.
    """

    K: int
    p: int
    q: int
    r: int
    own: int
    extras: int
    floors: int
    diagonal: bool
    curved: bool
    separable: bool
    frozen: bool
    # Lines of the table. The work array starts with a block of it. No groups: group_line is -1.
    family_line: int
    gate_line: int
    weight_line: int
    unit_line: int
    group_line: int
    # Further lines of the work array.
    residual_line: int
    extra_line: int
    prior_line: int
    posterior_line: int
    spare_line: int
    # Columns of theta, and of the sums.
    spread_at: int
    spread_stride: int
    tail_at: int
    gradient_at: int
    gram_at: int
    gram_side: int


def padded(side: int) -> int:
    """Round the side of a Gram matrix up to whole tiles."""
    return -(-side // TILE) * TILE


def coefficients(layout: Layout, theta: Floats) -> Floats:
    """View theta's coefficients as (..., K, p, q)."""
    return theta[..., layout.r : layout.spread_at].reshape(*theta.shape[:-1], layout.p, layout.q)


def log_variances(layout: Layout, theta: Floats) -> Floats:
    """View the log of each response's variance, given the earlier ones, as (..., K, p)."""
    return theta[..., layout.spread_at : layout.tail_at : layout.spread_stride + 1]

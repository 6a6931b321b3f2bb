"""Where everything sits in the flat arrays that the kernels share.

The data are a *table*, with one line per variable and one column per row of the data::

    mean design (q) | responses (p) | the family's | [known] | [floors] | gate | weight
    [| unit weight, group]

The known lines hold the log-density of each fixed component, and then a shift of all the others'.

A set of parameters, *theta*, has one row per regression, and then one per fixed component, of which
only the gate counts::

    gate (r) | coefficients (p × q) | spread (p × p) | slopes | tail (1)

The spread holds a covariance Σ as T Σ Tᵀ = D, with T unit lower triangular: T below the diagonal
and log D on it. Every such array is a valid covariance, so that parameters can be extrapolated.
A diagonal covariance keeps log D alone: its rows lie 0 apart.
The slopes and the tail are the family's. Slopes let the spread vary over the rows. A tail is, say,
the log of Student's degrees of freedom.

The *sums* of a pass have one row per component too::

    size | log-likelihood (first row) | extras | [floors] | [slopes] | gate gradient (r) | Gram

The Gram matrix is that of the mean design followed by the residuals. The slopes have the lower
triangle of a Newton system in the log-variance and the slopes, with its right side as a last row.
"""

from typing import NamedTuple

from mixreg.core.arrays import Floats
from mixreg.core.compiled import passed_whole

BLOCK = 256
"""Rows that a pass holds in the cache at once."""
NONZERO = BLOCK
"""The cell after a block of a line of the design: 0 if all the block is, and else positive."""
TILE = 3
"""Gram matrices are summed in tiles of this side, and padded to a multiple of it."""

FIRST_TAIL = 4.0
"""The tail of a start, before its log is taken."""

SIZE, LLF, EXTRAS = 0, 1, 2


@passed_whole
class Layout(NamedTuple):
    """Sizes and offsets.

    `K` counts the regressions, and `total` the fixed components too. `own` counts the leading
    design columns that are not shared. A `curved` covariance structure is one whose spreads do not
    form a linear space, and a `separable` one ties no two components. A `tied` covariance is worked
    out once for all components. The pass `pools` the rows of a group, unless the family has already
    made one column of them.
    """

    K: int
    total: int
    p: int
    q: int
    r: int
    own: int
    spread_columns: int
    slopes: int
    extras: int
    floors: int
    diagonal: bool
    tied: bool
    curved: bool
    separable: bool
    frozen: bool
    pools: bool
    # Lines of the table. The work array starts with a block of it. An absent one is -1.
    family_line: int
    known_line: int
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
    scratch_line: int
    lines: int
    # Columns of theta, and of the sums.
    spread_at: int
    spread_stride: int
    slope_at: int
    tail_at: int
    system_at: int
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
    return theta[..., layout.spread_at : layout.slope_at : layout.spread_stride + 1]


def slopes(layout: Layout, theta: Floats) -> Floats:
    """View theta's slopes as (..., K, slopes)."""
    return theta[..., layout.slope_at : layout.tail_at]

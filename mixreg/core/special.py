"""Special functions without branches, so that they serve packs as well as floats and arrays."""

import math

import numpy as np
from scipy import special

from mixreg.core.compiled import pointwise
from mixreg.core.simd import Pack, exp, larger, log

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


@pointwise
def log_gamma(x: Pack) -> tuple[Pack, Pack, Pack]:
    """Return log Γ(x) and its first two derivatives, for x from 1e-30 to 1e30."""
    # Stirling's series at x + 8, less the logs of x to x + 7. Those pair up as x(x + 7) + 0, 6, ...
    a = x * (x + 7.0)
    b, c, d = a + 6.0, a + 10.0, a + 12.0
    product, z, slope = a * b * c * d, x + 8.0, 2.0 * x + 7.0
    whole = 1.0 / (product * z)
    r, ab, cd = product * whole, c * d * z * whole, a * b * z * whole
    pairs = (a + b) * ab + (c + d) * cd
    squares = (a * a + b * b) * ab * ab + (c * c + d * d) * cd * cd
    s, log_z = r * r, log(z)
    value = 1 / 12 - s * (
        1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * (691 / 360360))))
    )
    first = 1 / 12 - s * (
        1 / 120 - s * (1 / 252 - s * (1 / 240 - s * (1 / 132 - s * (691 / 32760))))
    )
    second = 1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * (5 / 66 - s * (691 / 2730)))))
    return (
        (z - 0.5) * log_z - z + HALF_LOG_TWO_PI + r * value - log(product),
        log_z - 0.5 * r - s * first - slope * pairs,
        r + s * (0.5 + r * second) + slope * slope * squares - 2.0 * pairs,
    )


@pointwise
def clamped(x: Pack, low: float, high: float) -> Pack:
    """Return x within bounds."""
    return 0.0 - larger(-high, 0.0 - larger(low, x))


def _flattened_tail(u: Pack) -> Pack:
    # The normal tail beyond t, without its Gaussian decay and its 1/t, in u = (t - 5)/(t + 5).
    t = 5 * (1 + u) / (1 - u)
    return (1 + t) * special.erfcx(t / math.sqrt(2)) / 2


_TAIL = tuple(
    np.polynomial.chebyshev.cheb2poly(
        np.polynomial.chebyshev.chebinterpolate(_flattened_tail, 21)
    ).tolist()[::-1]
)


@pointwise
def log_ndtr(t: Pack) -> tuple[Pack, Pack, Pack]:
    """Return log Φ(t) and its first two derivatives."""
    size, below = larger(t, 0.0 - t), clamped(t * -1e200, 0.0, 1.0)
    u, tail = (size - 5.0) / (size + 5.0), 0.0 * t
    for coefficient in _TAIL:
        tail = tail * u + coefficient
    tail, decay = tail / (1.0 + size), -0.5 * t * t
    # Below 0 the decay stays out of the logarithm, where it would underflow.
    height = exp((1.0 - below) * decay)
    mass = below * tail + (1.0 - below) * (1.0 - height * tail)
    hazard = height / (mass * math.sqrt(2 * math.pi))
    return log(mass) + below * decay, hazard, 0.0 - hazard * larger(0.0, t + hazard)

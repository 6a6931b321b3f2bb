"""Special functions without branches, so that they serve packs as well as floats and arrays."""

import math

from mixreg.core.compiled import pointwise
from mixreg.core.simd import Pack, log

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

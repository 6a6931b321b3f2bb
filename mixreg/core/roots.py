"""Many one-dimensional equations at once."""

from collections.abc import Callable

import numpy as np

from mixreg.core.arrays import Floats, Ints

Residual = Callable[[Floats, Ints | slice], tuple[Floats, Floats | None]]


def solve_rising(
    residual: Residual,
    low: Floats,
    high: Floats,
    start: Floats,
    tolerance: float,
    first_slope: Floats | float = np.nan,
    last_step: bool = False,
    narrowest: float = 0.0,
) -> Floats:
    """Find where each of several rising functions crosses 0, between `low` and `high`.

    ``residual(x, which)`` returns the values of the functions `which`, and their slopes or None.
    Without slopes, `first_slope` is a guess for the first step. With `last_step`, a root within
    the `tolerance` takes one more step, which is not evaluated. A search also ends when its
    bracket is `narrowest`.
    Newton or secant steps are taken while they stay in the bracket and make headway, and the
    bracket is halved otherwise. SciPy's elementwise solver costs more than our functions do.
    """
    roots, x = start.copy(), start
    which: Ints | slice = slice(None)
    last_x, last_value = x, np.full(len(x), np.inf)
    for iteration in range(200):
        value, slope = residual(x, which)
        low, high = np.where(value < 0, x, low), np.where(value < 0, high, x)
        with np.errstate(all="ignore"):
            secant = (value - last_value) / (x - last_x) if iteration else first_slope
            step = value / (secant if slope is None else slope)
        is_good = (low < x - step) & (x - step < high) & (np.abs(value) < 0.7 * np.abs(last_value))
        following = np.where(is_good, x - step, (low + high) / 2)
        roots[which] = np.where(is_good, following, x) if last_step else x
        is_inside = (low < following) & (following < high) & (high - low > narrowest)
        open_ = np.flatnonzero((np.abs(value) > tolerance) & is_inside)
        if len(open_) == 0:
            break
        last_x, last_value, x = x, value, following
        if len(open_) < len(x):
            which = open_ if isinstance(which, slice) else which[open_]
            x, low, high, last_x, last_value = (
                a[open_] for a in (x, low, high, last_x, last_value)
            )
    return roots

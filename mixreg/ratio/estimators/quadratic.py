"""Quadratic programmes over bounded coefficients, and LSIF's path of them."""

from dataclasses import dataclass

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError

_RIDGE = 1e-10
_STEPS_PER_KERNEL = 20
_KKT_TOLERANCE = 1e-6
_FALLBACK_KNOTS = 60


def steadied(square: Floats) -> Floats:
    """Return a semidefinite matrix plus just enough of a ridge to be solved."""
    return square + _RIDGE * max(square.diagonal().max(), _RIDGE) * np.eye(len(square))


def nonnegative_minimum(square: Floats, linear: Floats) -> Floats:
    """Minimise ``x @ square @ x / 2 - linear @ x`` over x ≥ 0, for a definite `square`."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    root = np.linalg.cholesky(square)
    target = solve_triangular(root, linear, lower=True, check_finite=False)
    return nnls(root.T, target, maxiter=100 * len(linear))[0]


def constrained_minimum(
    square: Floats, linear: Floats, lower: Floats, upper: Floats, sums: Floats | None = None
) -> Floats:
    """Minimise the same, with bounds on x and then on ``sums @ x``."""
    import daqp

    sums = np.empty((0, len(linear))) if sums is None else sums
    size = square.diagonal().max()
    limit = 20 * len(linear) + 100
    x, _, status, _ = daqp.solve(
        square / size, -linear / size, sums, upper, lower, iter_limit=limit
    )
    if status < 1:
        raise MixregError("A quadratic programme did not converge. Give a larger penalty.")
    return x


@dataclass(frozen=True)
class LsifPath:
    """LSIF's coefficients at each knot. Between knots they are linear in the penalty.

    Attributes
    ----------
    penalties : array
        The knots, falling. Above the first, every coefficient is zero.
    coef : array
        Knot × kernel.
    exact : bool
        False if rounding defeated the tracking, and the last knots are a grid of direct solutions.
    """

    penalties: Floats
    coef: Floats
    exact: bool = True

    def at(self, penalties: Floats) -> Floats:
        """Return the coefficients at each of the `penalties`, as penalty × kernel."""
        knots = np.arange(len(self.penalties))
        position = np.interp(-penalties, -self.penalties, knots)
        before = position.astype(int)
        after, part = np.minimum(before + 1, knots[-1]), (position - before)[:, None]
        return (1 - part) * self.coef[before] + part * self.coef[after]


def track_path(square: Floats, mean: Floats, until: float = 0.0) -> LsifPath:
    """Follow the minimum of ``a @ square @ a / 2 - (mean - penalty) @ a`` as the penalty falls."""
    square = steadied(square)
    sides = np.column_stack([mean, np.ones_like(mean)])
    moved = int(mean.argmax())
    free = np.arange(len(mean)) == moved
    penalties, coefs = [float(mean[moved])], [np.zeros_like(mean)]
    tolerance = _KKT_TOLERANCE * penalties[0]
    for _ in range(_STEPS_PER_KERNEL * len(mean)):
        if penalties[-1] <= until:
            return LsifPath(np.array(penalties), np.array(coefs))
        # Each free coefficient, and each other's multiplier, is level - penalty * slope.
        rows = square[free]
        solution = np.linalg.solve(rows[:, free], sides[free])
        lines = rows.T @ solution - sides
        lines[free] = solution
        level, slope = lines.T
        events = np.divide(level, slope, out=np.full_like(mean, -np.inf), where=slope < 0)
        events[moved] = -np.inf
        moved = int(events.argmax())
        penalty = min(max(events[moved], until), penalties[-1])
        values = level - penalty * slope
        if (values * np.where(free, square.diagonal(), 1.0)).min() < -tolerance:
            break
        free[moved] ^= events[moved] > until
        if penalty < penalties[-1]:
            penalties.append(penalty)
            coefs.append(np.zeros_like(mean))
            solved = free.copy()
            solved[moved] &= events[moved] <= until
            coefs[-1][solved] = values[solved].clip(min=0.0)
    grid = until + (penalties[-1] - until) * np.linspace(1, 0, _FALLBACK_KNOTS)[1:] ** 4
    coefs += [nonnegative_minimum(square, mean - penalty) for penalty in grid]
    return LsifPath(np.concatenate([penalties, grid]), np.array(coefs), exact=False)

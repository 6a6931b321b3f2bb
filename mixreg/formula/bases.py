"""Scales, polynomials and splines. Each learns into its `_state` at the fit.

The libraries behind them are slow to import, so only a formula that needs one does.
"""

import math
from typing import Any

import numpy as np

from mixreg.core import limits
from mixreg.core.arrays import Floats
from mixreg.core.errors import warn
from mixreg.formula.functions import quantiles
from mixreg.formula.values import Basis, as_count, as_line, as_list, as_numbers, from_python

SMOOTH_KNOTS = 10


def scale(x: Any, center: Any = True, scale: Any = True, ddof: int = 1, *, _state: Any) -> Any:
    """R's scale."""
    from formulaic import transforms

    scaled = transforms.scale(as_numbers(x).T, center, scale, ddof, _state=_state).T
    return Basis(scaled, x.labels) if isinstance(x, Basis) else scaled


def center(x: Any, *, _state: Any) -> Any:
    """Subtract the mean."""
    return scale(x, scale=False, _state=_state)


def poly(x: Any, *more: Any, degree: Any = None, raw: bool = False, _state: Any) -> Basis:
    """R's poly and polym: of several columns, all products up to a total degree."""
    if len(more) == 1 and np.isscalar(more[0]) and degree is None:
        degree, more = more[0], ()
    degree = 1 if degree is None else as_count(degree, "the degree")
    lines = [as_line(line) for each in (x, *more) for line in np.atleast_2d(as_numbers(each))]
    if len({len(line) for line in lines}) > 1:
        raise TypeError("give the degree and raw by name, as in poly(x, z, degree=2, raw=TRUE)")
    _check_width("poly", degree, lines[0])
    _check_width("poly", math.comb(degree + len(lines), degree) - 1, lines[0])
    if len(lines) == 1:
        return Basis.numbered(_powers(lines[0], degree, raw, _state))
    powers = [
        _powers(line, degree, raw, _state.setdefault(str(at), {})) for at, line in enumerate(lines)
    ]
    cells = _exponents(len(lines), degree)[1:]
    products = [math.prod(powers[at][k - 1] for at, k in enumerate(cell) if k) for cell in cells]
    return Basis(np.array(products), [".".join(map(str, cell)) for cell in cells])


def _exponents(count: int, most: int) -> list[tuple[int, ...]]:
    cells: list[tuple[int, ...]] = [()]
    for _ in range(count):
        cells = [(*cell, k) for k in range(most + 1) for cell in cells if sum(cell) + k <= most]
    return cells


def _powers(x: Floats, degree: int, raw: bool, state: Any) -> Floats:
    from formulaic import transforms

    if not raw and not state and (distinct := len(np.unique(x))) <= degree:
        raise ValueError(f"the degree must be below the number of distinct values, {distinct}")
    return np.asarray(transforms.poly(x, degree, raw, _state=state)).T


def b_spline(
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: bool = False,
    boundary_knots: Any = None,
    *,
    extrapolation: str | None = None,
    lower_bound: Any = None,
    upper_bound: Any = None,
    include_intercept: bool = False,
    _state: Any,
) -> Basis:
    """R's bs, which also takes the arguments of formulaic's."""
    from formulaic import transforms

    x, degree = as_line(x), as_count(degree, "the degree", 0)
    intercept = bool(intercept or include_intercept)
    _check_width("bs", degree, x)
    if not _state:
        low, high = _boundary(x, boundary_knots, lower_bound, upper_bound)
        inner = _inner_knots("bs", x, df, knots, degree + intercept, low, high)
        padded = [low] * (degree + 1) + inner + [high] * (degree + 1)
        _state |= {"lower_bound": low, "upper_bound": high, "knots": padded}
    low, high = _state["lower_bound"], _state["upper_bound"]
    if extrapolation is None and (x.min() < low or x.max() > high):
        warn(f"bs() is extrapolated beyond its range, {low:g} to {high:g}. ns() is safer there.")
    options = {"include_intercept": intercept, "extrapolation": extrapolation or "extend"}
    return from_python(transforms.basis_spline(x, degree=degree, _state=_state, **options))


def natural_spline(
    x: Any,
    df: Any = None,
    knots: Any = None,
    intercept: bool = False,
    boundary_knots: Any = None,
    *,
    lower_bound: Any = None,
    upper_bound: Any = None,
    _state: Any,
) -> Basis:
    """R's ns: the cubic B-splines' combinations that have no curvature at the boundary."""
    from scipy.interpolate import BSpline

    x = as_line(x)
    if not _state:
        low, high = _boundary(x, boundary_knots, lower_bound, upper_bound)
        inner = _inner_knots("ns", x, df, knots, 1 + bool(intercept), low, high)
        padded = [low] * 4 + inner + [high] * 4
        kept = np.eye(len(inner) + 4)[:, 0 if intercept else 1 :]
        curvatures = BSpline(padded, kept, 3)([low, high], nu=2)
        straight = np.linalg.qr(curvatures.T, mode="complete").Q[:, 2:]
        _state |= {"knots": padded, "coefficients": kept @ straight}
    return Basis.numbered(_straight_beyond(x, _state["knots"], _state["coefficients"]))


def smooth(x: Any, *more: Any, k: Any = None, bs: str = "cr", _state: Any) -> Basis:
    """Mgcv's s with its cubic regression basis: a straight line, then k - 2 curves."""
    if more:
        raise TypeError("s() takes one column, and k by name, as in s(x, k=5)")
    if bs != "cr":
        raise ValueError(f"s() is a cubic regression spline, bs='cr', and has no bs={bs!r}")
    x = as_line(x)
    if not _state:
        low, high = _boundary(x, None, None, None)
        most = len(distinct := np.unique(x))
        count = max(min(SMOOTH_KNOTS, most), 3) if k is None else as_count(k, "k", 3)
        if count > most:
            raise ValueError(f"it needs {count} distinct values, and has {most}")
        _check_width("s", count - 1, x)
        knots = quantiles(distinct, np.linspace(0, 1, count))
        coefficients = _line_and_curves((x - low) / (high - low), (knots - low) / (high - low))
        coefficients[:, 0] *= high - low
        _state |= {"knots": np.pad(knots, 3, "edge"), "coefficients": coefficients}
    lines = _straight_beyond(x, _state["knots"], _state["coefficients"])
    return Basis(lines, ["linear", *range(1, len(lines))])


def _line_and_curves(x: Floats, knots: Floats) -> Floats:
    """Return the B-spline coefficients of natural splines that are orthogonal on `x`.

    The first is the centred line. The integral of the squared second derivative of a sum of the
    others is proportional to the sum of their squared weights.
    """
    from scipy.interpolate import BSpline

    # The second derivatives are broken lines that end at 0. Make them orthonormal, and integrate.
    gaps = np.diff(knots)
    overlaps = np.diag(gaps[:-1] + gaps[1:]) / 3 + np.diag(gaps[1:-1], -1) / 6
    heights = np.pad(np.linalg.inv(np.linalg.cholesky(overlaps)).T, ((1, 1), (0, 0)))
    curves = BSpline(np.pad(knots, 1, "edge"), heights, 1).antiderivative(2)
    line = np.convolve(curves.t[1:-1], np.ones(3) / 3, "valid") - x.mean()
    raw = np.column_stack([np.ones(len(line)), line, curves.c[: len(line)]])
    # Neither taking out a line nor a rotation changes the roughness.
    root: Any = np.linalg.qr(BSpline(curves.t, raw, 3)(x), mode="r")
    bent = raw[:, 2:] - raw[:, :2] @ np.linalg.solve(root[:2, :2], root[:2, 2:])
    _, sizes, rotation = np.linalg.svd(root[2:, 2:])
    bent = bent @ rotation.T * np.sqrt(len(x)) / sizes[0]
    return np.column_stack([line, bent * np.where(bent[0] < 0, -1, 1)])


def _straight_beyond(x: Floats, knots: Any, coefficients: Floats) -> Floats:
    from scipy.interpolate import BSpline

    spline = BSpline(knots, coefficients, 3)
    inside = x.clip(spline.t[0], spline.t[-1])
    values = spline(inside)
    if (beyond := x != inside).any():
        values[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], nu=1)
    return values.T


def cubic_spline(
    is_cyclic: bool, x: Any, df: Any = None, knots: Any = None, *, _state: Any, **options: Any
) -> Basis:
    """The spline cr or cc. It is centred, or else it would hold the intercept a second time."""
    from formulaic import transforms

    x, knots = as_line(x), knots if knots is None else as_list(knots)
    _check_width("cc" if is_cyclic else "cr", len(knots) if knots else as_count(df, "df"), x)
    spline = transforms.cyclic_cubic_spline if is_cyclic else transforms.natural_cubic_spline
    options = {"constraints": "center"} | options
    return from_python(spline(x, df and int(df), knots, _state=_state, **options))


def _boundary(x: Floats, given: Any, *bounds: Any) -> list[float]:
    if not np.isfinite(x).all():
        raise ValueError("a spline needs finite values")
    if len(given := as_list(bounds if given is None else given)) != 2:
        raise ValueError("Boundary.knots must be two numbers")
    ends = zip(given, (x.min(), x.max()), strict=True)
    low, high = sorted(float(found if end is None else end) for end, found in ends)
    if not -np.inf < low < high < np.inf:
        raise ValueError("a spline needs a range of values")
    return [low, high]


def _inner_knots(
    function: str, x: Floats, df: Any, knots: Any, least: int, low: float, high: float
) -> list[float]:
    if knots is not None:
        inner = np.sort(as_numbers(as_list(knots)))
        _check_width(function, len(inner) + least, x)
        if not ((low < inner) & (inner < high)).all():
            raise ValueError(f"the knots must lie inside the boundary, {low:g} to {high:g}")
        return inner.tolist()
    count = 0 if df is None else as_count(df, "df", least) - least
    _check_width(function, count + least, x)
    if count == 0:
        return []
    inner = quantiles(x[(low <= x) & (x <= high)], np.linspace(0, 1, count + 2)[1:-1])
    # Ties can put a quantile on the boundary. R moves it an eighth of the way to the next knot.
    for end in (low, high):
        if not (others := inner[inner != end]).size:
            raise ValueError(f"so many values are {end:g} that every knot would lie there")
        inner[inner == end] += (others[np.abs(others - end).argmin()] - end) / 8
    return inner.tolist()


def _check_width(function: str, columns: int, x: Floats) -> None:
    limits.check("columns", columns, f"{function}() makes")
    limits.check_memory(24 * columns * len(x), f"{function}() makes")

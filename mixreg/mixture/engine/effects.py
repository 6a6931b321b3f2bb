"""The kernels of random effects, whose notation is that of `families.mixed`.

A column of the table is a group. Its family lines are n, R, Qᵀ[X y], and the lower triangle of the
Gram matrix within groups. Each entry of a small matrix is a line, which is treated as a number.
"""

import math
from typing import NamedTuple

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements, inlined, kernel
from mixreg.core.simd import WIDE, fill, load, log, store, total
from mixreg.core.special import HALF_LOG_TWO_PI
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.covariance import update_covariances
from mixreg.mixture.engine.drivers import Driver
from mixreg.mixture.engine.layout import SIZE, Layout
from mixreg.mixture.engine.linear import multiply
from mixreg.mixture.engine.slopes import step_slopes
from mixreg.mixture.engine.state import Space

# The first scratch lines.
ONE, SPARE, WEIGHT, LOG_DETERMINANT, MATRICES = range(5)


class Lines(NamedTuple):
    """Where each matrix starts. `sides` has the rows of [QᵀX u R], for the residuals u.

    The rows are made uncorrelated, and `solved` has them over their variances. `within` has the
    residuals' products with [X u] within groups. Three squares are reused as work goes on.
    """

    one: int
    spare: int
    within: int
    sides: int
    solved: int
    first: int
    second: int
    third: int
    width: int


def scratch_lines(q: int, m: int) -> int:
    """Return the lines that the kernels need for q coefficients and m effects."""
    return MATRICES + q + 1 + 2 * m * (q + 1 + m) + 3 * m * (m + 1)


def implement(driver_type: type) -> None:
    """Give a family's type these kernels."""
    implements(drivers.prepare_densities, driver_type)(_prepare)
    implements(drivers.log_densities, driver_type)(_log_densities)
    implements(drivers.add_sums, driver_type)(_add_sums)
    implements(drivers.update_spreads, driver_type)(_update)


def _prepare(family: Driver, layout: Layout, theta: Floats, constants: Floats) -> None:
    pass


def _log_densities(
    family: Driver, layout: Layout, theta: Floats, constants: Floats, work: Floats, rows: int
) -> None:
    for k in range(layout.K):
        at, b = _decorrelate(layout, theta, k, work, rows), theta[k, layout.spread_at]
        _form(layout, at, work, rows, at.spare, layout.q, layout.q)
        for i in range(0, rows, WIDE):
            squares = load(work, at.spare, i) + load(work, at.within + layout.q, i)
            twice = math.exp(-b) * squares + load(work, at.one + LOG_DETERMINANT, i)
            level = load(work, layout.family_line, i) * (HALF_LOG_TWO_PI + b / 2)
            store(work, layout.posterior_line + k, i, -0.5 * twice - level)


def _add_sums(
    family: Driver,
    layout: Layout,
    theta: Floats,
    constants: Floats,
    work: Floats,
    rows: int,
    sums: Floats,
) -> None:
    q, m = layout.q, layout.spread_columns
    gram = layout.family_line + 1 + m * (m + q + 1)
    for k in range(layout.K):
        at = _decorrelate(layout, theta, k, work, rows)
        weight = at.one + WEIGHT
        multiply(work, rows, weight, layout.posterior_line + k, layout.unit_line)
        size = _sum(work, rows, weight, layout.family_line, at.one)
        sums[k, SIZE] += size
        for a in range(q + 1):
            for b in range(a + 1):
                _form(layout, at, work, rows, at.spare, a, b)
                within = at.within + b if a == q else gram + a * (a + 1) // 2 + b
                _add(work, rows, at.spare, 1.0, 1.0, within, at.one)
                product = _sum(work, rows, weight, at.spare, at.one)
                sums[k, layout.gram_at + a * layout.gram_side + b] += product
        sums[k, layout.system_at] += size / 2
        _add_slope_sums(layout, at, theta, k, work, rows, sums)


def _update(family: Driver, layout: Layout, space: Space, fresh: bool) -> None:
    step_slopes(family.structure, layout, space, fresh)
    update_covariances(family.structure, family.floors, layout, space, fresh, True)


@kernel
def _decorrelate(layout: Layout, theta: Floats, k: int, work: Floats, rows: int) -> Lines:
    q, m, one = layout.q, layout.spread_columns, layout.scratch_line
    width, R = q + 1 + m, layout.family_line + 1
    between, sides = R + m * m, one + MATRICES + q + 1
    gram, first = between + m * (q + 1), sides + 2 * m * width
    square = m * (m + 1)
    within, solved, second = one + MATRICES, sides + m * width, first + square
    at = Lines(one, one + SPARE, within, sides, solved, first, second, second + square, width)
    for i in range(0, rows, WIDE):
        store(work, one, i, fill(1.0))
        store(work, one + LOG_DETERMINANT, i, fill(0.0))
    for c in range(q + 1):
        _add(work, rows, at.within + c, 0.0, 1.0, gram + q * (q + 1) // 2 + c, one)
        for j in range(q):
            entry = gram + max(c, j) * (max(c, j) + 1) // 2 + min(c, j)
            _add(work, rows, at.within + c, 1.0, -theta[k, layout.r + j], entry, one)
    for j in range(q):
        _add(work, rows, at.within + q, 1.0, -theta[k, layout.r + j], at.within + j, one)
    # The first square is R L, and the second is V.
    for a in range(m):
        row = sides + a * width
        for c in range(width):
            source = between + a * (q + 1) + c if c <= q else R + a * m + c - q - 1
            _add(work, rows, row + c, 0.0, 1.0, source, one)
        for j in range(q):
            _add(work, rows, row + q, 1.0, -theta[k, layout.r + j], row + j, one)
        _times_root(layout, theta, k, work, rows, first + a * m, R + a * m)
        for b in range(a + 1):
            _add(work, rows, at.second + a * m + b, 0.0, 1.0 if a == b else 0.0, one, one)
            for j in range(m):
                left, right = first + a * m + j, first + b * m + j
                _add(work, rows, at.second + a * m + b, 1.0, 1.0, left, right)
    for a in range(m):
        pivot = at.second + a * m + a
        for i in range(0, rows, WIDE):
            variance = load(work, pivot, i)
            store(work, pivot, i, 1.0 / variance)
            logs = load(work, one + LOG_DETERMINANT, i) + log(variance)
            store(work, one + LOG_DETERMINANT, i, logs)
        for c in range(width):
            _add(work, rows, at.solved + a * width + c, 0.0, 1.0, sides + a * width + c, pivot)
        for b in range(a + 1, m):
            _add(work, rows, at.spare, 0.0, 1.0, at.second + b * m + a, pivot)
            for c in range(a + 1, b + 1):
                _add(work, rows, at.second + b * m + c, 1.0, -1.0, at.spare, at.second + c * m + a)
            for c in range(width):
                _add(work, rows, sides + b * width + c, 1.0, -1.0, at.spare, sides + a * width + c)
    return at


@kernel
def _add_slope_sums(
    layout: Layout, at: Lines, theta: Floats, k: int, work: Floats, rows: int, sums: Floats
) -> None:
    # The first square is A = Rᵀ V⁻¹ R, with a last row for s = Rᵀ V⁻¹ u. The second is A L.
    q, m, size, weight = layout.q, layout.spread_columns, layout.slopes + 1, at.one + WEIGHT
    A, AL, LAL, precision = at.first, at.second, at.third, math.exp(-theta[k, layout.spread_at])
    s, sL = A + m * m, AL + m * m
    for a in range(m + 1):
        for b in range(m):
            _form(layout, at, work, rows, A + a * m + b, q + 1 + a if a < m else q, q + 1 + b)
        _times_root(layout, theta, k, work, rows, AL + a * m, A + a * m)
    for j in range(m):
        for c in range(m):
            for a in range(j, m):
                root = theta[k, layout.slope_at + a * (a + 1) // 2 + j]
                _add(
                    work, rows, LAL + j * m + c, 1.0 if a > j else 0.0, root, AL + a * m + c, at.one
                )
    for a in range(m):
        # Fisher's information vanishes with L. What is left of the curvature is the gradient in
        # L Lᵀ, which this bounds.
        bound = 1e-9
        for b in range(m):
            expected = _sum(work, rows, weight, A + a * m + b, at.one)
            bound += abs(precision * _sum(work, rows, weight, s + a, s + b) - expected)
        for j in range(a + 1):
            row = 1 + a * (a + 1) // 2 + j
            system = layout.system_at + row * (size + 1)
            expected = _sum(work, rows, weight, AL + a * m + j, at.one)
            score = precision * _sum(work, rows, weight, s + a, sL + j) - expected
            sums[k, layout.system_at + size * (size + 1) + row] += score
            sums[k, system] += expected
            sums[k, system + row] += bound
            for b in range(a + 1):
                for c in range(j + 1 if b == a else b + 1):
                    information = _sum(work, rows, weight, A + a * m + b, LAL + j * m + c)
                    information += _sum(work, rows, weight, AL + a * m + c, AL + b * m + j)
                    sums[k, system + 1 + b * (b + 1) // 2 + c] += information


@inlined
def _times_root(
    layout: Layout, theta: Floats, k: int, work: Floats, rows: int, target: int, source: int
) -> None:
    """Write the row of lines from `source` on, times L."""
    for j in range(layout.spread_columns):
        for b in range(j, layout.spread_columns):
            root, keep = theta[k, layout.slope_at + b * (b + 1) // 2 + j], 1.0 if b > j else 0.0
            _add(work, rows, target + j, keep, root, source + b, layout.scratch_line)


@inlined
def _form(layout: Layout, at: Lines, work: Floats, rows: int, target: int, a: int, b: int) -> None:
    """Write xᵀ V⁻¹ y, for two columns of the sides."""
    for row in range(layout.spread_columns):
        left, right = at.sides + row * at.width + a, at.solved + row * at.width + b
        _add(work, rows, target, 1.0 if row else 0.0, 1.0, left, right)


@kernel
def _add(work: Floats, rows: int, target: int, keep: float, factor: float, a: int, b: int) -> None:
    """Add `factor` times the product of two lines to the `target`, which is kept or not."""
    for i in range(0, rows, WIDE):
        before = load(work, target, i) if keep else fill(0.0)
        store(work, target, i, before + factor * load(work, a, i) * load(work, b, i))


@kernel
def _sum(work: Floats, rows: int, a: int, b: int, c: int) -> float:
    """Return the sum of the product of three lines."""
    running = fill(0.0)
    for i in range(0, rows, WIDE):
        running += load(work, a, i) * load(work, b, i) * load(work, c, i)
    return total(running)

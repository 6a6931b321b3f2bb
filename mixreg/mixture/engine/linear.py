"""The linear algebra of the kernels: sums over a block of rows, and small symmetric systems."""

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.compiled import inlined, kernel
from mixreg.core.simd import (
    NARROW,
    WIDE,
    Pack,
    fill,
    fill_narrow,
    load,
    load_narrow,
    store,
    total,
)
from mixreg.mixture.engine.layout import NONZERO

ALIASED = 1e-11
"""A column is aliased when the earlier ones leave less than this share of its sum of squares."""


def square_matrices(count: int, side: int) -> Floats:
    """Return zeroed matrices, with room for a pack after the last."""
    return np.zeros(count * side**2 + WIDE)[:-WIDE].reshape(count, side, side)


@inlined
def combination(
    work: Floats, line: int, i: int, theta: Floats, k: int, at: int, count: int
) -> Pack:
    """Combine `count` lines from `line` on, with the coefficients ``theta[k, at:]``."""
    value = fill(0.0)
    for j in range(count):
        value += theta[k, at + j] * load(work, line + j, i)
    return value


@inlined
def predictor(work: Floats, i: int, theta: Floats, k: int, at: int, q: int) -> Pack:
    """Return the `combination` of the design's lines, skipping those that are 0 in this block."""
    value = fill(0.0)
    for j in range(q):
        if work[j, NONZERO] != 0.0:
            value += theta[k, at + j] * load(work, j, i)
    return value


@inlined
def multiply(work: Floats, rows: int, target: int, first: int, second: int) -> float:
    """Write the product of two lines to the line `target`, and return its sum."""
    running = fill(0.0)
    for i in range(0, rows, WIDE):
        product = load(work, first, i) * load(work, second, i)
        store(work, target, i, product)
        running += product
    return total(running)


@kernel
def add_tile(
    work: Floats,
    rows: int,
    weight: int,
    left: tuple[int, int, int],
    right: tuple[int, int, int],
    sums: Floats,
    k: int,
    at: int,
    side: int,
) -> None:
    """Add the weighted products of three lines by three to the matrix at ``sums[k, at:]``."""
    s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = fill_narrow(0.0)
    for i in range(0, rows, NARROW):
        w = load_narrow(work, weight, i)
        b0 = load_narrow(work, right[0], i)
        b1 = load_narrow(work, right[1], i)
        b2 = load_narrow(work, right[2], i)
        a = w * load_narrow(work, left[0], i)
        s00, s01, s02 = s00 + a * b0, s01 + a * b1, s02 + a * b2
        a = w * load_narrow(work, left[1], i)
        s10, s11, s12 = s10 + a * b0, s11 + a * b1, s12 + a * b2
        a = w * load_narrow(work, left[2], i)
        s20, s21, s22 = s20 + a * b0, s21 + a * b1, s22 + a * b2
    _add_totals(sums, k, at, s00, s01, s02)
    _add_totals(sums, k, at + side, s10, s11, s12)
    _add_totals(sums, k, at + 2 * side, s20, s21, s22)


@inlined
def _add_totals(sums: Floats, k: int, at: int, first: Pack, second: Pack, third: Pack) -> None:
    sums[k, at] += total(first)
    sums[k, at + 1] += total(second)
    sums[k, at + 2] += total(third)


@inlined
def tile_lines(first: int, split: int, shift: int) -> tuple[int, int, int]:
    """Return three lines from `first` on, where those from `split` on lie `shift` further."""
    return (
        first + shift * (first >= split),
        first + 1 + shift * (first + 1 >= split),
        first + 2 + shift * (first + 2 >= split),
    )


@inlined
def dot(
    left: Floats, a: int, left_at: int, right: Floats, b: int, right_at: int, count: int
) -> float:
    """Multiply `count` entries of ``left[a, left_at:]`` and ``right[b, right_at:]``, and add."""
    whole, value = count // NARROW * NARROW, 0.0
    if whole > 0:
        running = fill_narrow(0.0)
        for j in range(0, whole, NARROW):
            running += load_narrow(left, a, left_at + j) * load_narrow(right, b, right_at + j)
        value = total(running)
    for j in range(whole, count):
        value += left[a, left_at + j] * right[b, right_at + j]
    return value


@inlined
def add_scaled(
    target: Floats,
    a: int,
    at: int,
    factor: float,
    source: Floats,
    b: int,
    source_at: int,
    count: int,
) -> None:
    """Add `factor` times `count` entries of ``source[b, source_at:]`` to ``target[a, at:]``."""
    whole = count // NARROW * NARROW
    for j in range(0, whole, NARROW):
        added = load_narrow(target, a, at + j) + factor * load_narrow(source, b, source_at + j)
        store(target, a, at + j, added)
    for j in range(whole, count):
        target[a, at + j] += factor * source[b, source_at + j]


@kernel
def eliminate(matrices: Floats, k: int, size: int, count: int) -> None:
    """Factor the first `count` columns of ``matrices[k]`` as L D Lᵀ, in its lower triangle.

    The rest of the leading `size` columns becomes their Schur complement. An aliased column
    gets a pivot of 0 and takes no part. The upper triangle is scratch: it receives D Lᵀ. Packs run
    past the end of a row, so the array must come from `square_matrices`.
    """
    matrix = matrices[k]
    # A panel of the upper triangle stays in the cache while the rows of L stream past it.
    for panel in range(0, size, WIDE):
        end = min(panel + WIDE, size)
        for b in range(end):
            before, first, beyond = matrix[b, b], max(b, panel), load(matrix, b, size)
            store(matrix, b, first, combination(matrix, 0, first, matrix, b, 0, min(b, count)))
            store(matrix, b, size, beyond)
            if b == first:
                rest = before - matrix[b, b]
                matrix[b, b] = rest if b >= count or rest > ALIASED * before else 0.0
                first += 1
            scale = 1.0 if b >= count else 1.0 / matrix[b, b] if matrix[b, b] > 0.0 else 0.0
            for a in range(first, end):
                rest = matrix[a, b] - matrix[b, a]
                matrix[b, a], matrix[a, b] = rest, rest * scale


@kernel
def back_substitute(matrices: Floats, k: int, count: int, row: int) -> None:
    """Turn ``matrices[k, row, :count]`` into the regression of that row on the first columns.

    The matrix comes from `eliminate`. To solve A x = b, append b to A as a last row.
    """
    matrix = matrices[k]
    for j in range(count - 1, 0, -1):
        add_scaled(matrix, row, 0, -matrix[row, j], matrix, j, 0, j)


@kernel
def blend(target: Floats, keep: float, source: Floats, take: float) -> None:
    """Set a matrix to ``keep * target + take * source``. A factor of 0 discards even NaN."""
    # Both are contiguous, so their first rows run on through the others.
    whole = target.size // NARROW * NARROW
    for j in range(0, whole, NARROW):
        kept = keep * load_narrow(target, 0, j) if keep != 0.0 else fill_narrow(0.0)
        store(target, 0, j, kept + take * load_narrow(source, 0, j) if take != 0.0 else kept)
    for j in range(whole, target.size):
        rest = keep * target[0, j] if keep != 0.0 else 0.0
        target[0, j] = rest + take * source[0, j] if take != 0.0 else rest


@inlined
def copy(target: Floats, source: Floats) -> None:
    """Set a matrix to another."""
    blend(target, 0.0, source, 1.0)


@inlined
def clear(target: Floats) -> None:
    """Set a matrix to 0."""
    blend(target, 0.0, target, 0.0)

"""The 14 covariance structures Σ = L D A Dᵀ, and their one update.

A structure's three letters say whether the volume L, the shape A and the orientation D are
Equal across components, Variable, or the Identity.
"""

import math
from typing import NamedTuple

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements, inlined, kernel
from mixreg.mixture.engine.floors import soft_floor
from mixreg.mixture.engine.layout import EXTRAS, SIZE, Layout
from mixreg.mixture.engine.linear import add_scaled, back_substitute, dot, eliminate
from mixreg.mixture.engine.state import Space

IDENTITY, EQUAL, VARIABLE = 0, 1, 2
NAMES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}
CODES = "EII VII EEI VEI EVI VVI EEE VEE EVE VVE EEV VEV EVV VVV".split()  # noqa: SIM905
CURVED = {"EVE", "VVE", "EEV", "VEV"}
UNIT_DEPENDENT = {"EII", "VII", *CURVED}
FEWEST_TIED = 8


class Direct(NamedTuple):
    """A structure whose estimate is each component's scatter, or the pooled one."""

    volume: int
    shape: int
    orientation: int


class Factored(NamedTuple):
    """A structure whose estimate cycles over volume, shape and orientation."""

    volume: int
    shape: int
    orientation: int


class Tied(NamedTuple):
    """One full covariance of so many responses that it pays to work it out once. See `tied`."""

    volume: int
    shape: int
    orientation: int


Structure = Direct | Factored | Tied


def code_of(name: object, p: int) -> str:
    """Return the three letters for a name or code. One response has only a volume."""
    chosen = one_of("covariance", name, [*NAMES, *CODES])
    code = NAMES.get(chosen, chosen)
    return code[0] * 3 if p == 1 else code


def structure_of(code: str, p: int = 1) -> Structure:
    """Return the structure that three letters stand for, with p responses."""
    letters = ["IEV".index(letter) for letter in code]
    if code == "EEE" and p >= FEWEST_TIED:
        return Tied(*letters)
    return (Direct if code in ("VVV", "VVI", "EEE", "EEI") else Factored)(*letters)


def count_parameters(structure: Structure, K: int, p: int) -> int:
    """Return the free parameters of K covariances of side p."""
    sizes = (1, p - 1, p * (p - 1) // 2)
    return sum((0, 1, K)[letter] * size for letter, size in zip(structure, sizes, strict=True))


def constrain(structure: Structure, layout: Layout, space: Space) -> None:
    """Replace the covariances in ``space.scatter`` by the likeliest ones of the structure."""


@inlined
def update_covariances(
    structure: Structure, hard: Floats, layout: Layout, space: Space, fresh: bool, is_density: bool
) -> None:
    """Estimate the covariances from the scatter of the residuals, within their floors."""
    scatter, pivots, sums = space.scatter, space.variances, space.sums
    count = 1 if layout.tied else layout.K
    _factor_scatter(layout, count, sums, space.grams, scatter, pivots)
    # Under one volume and shape, a small component cannot collapse on its own.
    can_collapse = is_density and layout.K > 1 and VARIABLE in (structure.volume, structure.shape)
    rotates = structure.orientation == VARIABLE and structure.shape == VARIABLE
    for k in range(count):
        space.floored[k] = False
        for j in range(layout.p):
            soft = 0.0
            if can_collapse:
                soft = soft_floor(layout, sums, pivots, hard, k, j, layout.own + j * rotates)
            if layout.floors:
                soft = max(soft, (sums[k, EXTRAS + layout.extras + j] / sums[k, SIZE]) ** 2)
            # A floor that rose past the variance would lower the likelihood.
            at = layout.spread_at + j * (layout.spread_stride + 1)
            floor = max(hard[j], soft if fresh else min(soft, math.exp(space.best[k, at])))
            space.floored[k] |= pivots[k, j] < max(hard[j], soft)
            scatter[k, j, j], space.floors[k, j] = max(pivots[k, j], floor), math.log(floor)
    is_factored = layout.tied or (rotates and structure.volume == VARIABLE)
    if not is_factored:
        _multiply_out(layout, scatter)
        constrain(structure, layout, space)
    _write_spreads(layout, count, scatter, is_factored, hard, space.proposal)


@kernel
def _factor_scatter(
    layout: Layout, count: int, sums: Floats, grams: Floats, scatter: Floats, pivots: Floats
) -> None:
    p, q = layout.p, layout.q
    for k in range(count):
        for a in range(p):
            for b in range(a + 1):
                is_free = a == b or not layout.diagonal
                scatter[k, a, b] = grams[k, q + a, q + b] / sums[k, SIZE] if is_free else 0.0
        if not layout.diagonal:
            eliminate(scatter, k, p, p)
        for a in range(p):
            pivots[k, a] = scatter[k, a, a]


@kernel
def _multiply_out(layout: Layout, scatter: Floats) -> None:
    # From L and D back to the symmetric matrix, last row first. The first row is scratch.
    for k in range(0 if layout.diagonal else layout.K):
        matrix = scatter[k]
        for a in range(layout.p - 1, 0, -1):
            for b in range(a):
                matrix[0, b + 1] = matrix[a, b] * matrix[b, b]
            matrix[a, a] += dot(matrix, a, 0, matrix, 0, 1, a)
            for b in range(a):
                matrix[a, b] = matrix[0, b + 1] + dot(matrix, b, 0, matrix, 0, 1, b)
        for a in range(layout.p):
            for b in range(a):
                matrix[b, a] = matrix[a, b]


@kernel
def _write_spreads(
    layout: Layout, count: int, scatter: Floats, is_factored: bool, hard: Floats, theta: Floats
) -> None:
    p = layout.p
    for k in range(count):
        if not (layout.diagonal or is_factored):
            eliminate(scatter, k, p, p)
        for a in range(p - 1, -1, -1):
            row, pivot = layout.spread_at + a * layout.spread_stride, scatter[k, a, a]
            if not layout.diagonal:
                back_substitute(scatter, k, a, a)
                for b in range(a):
                    theta[k, row + b] = -scatter[k, a, b]
            theta[k, row + a] = math.log(pivot if pivot > 0.0 else hard[a])


@implements(constrain, Direct, Tied)
def _pool(structure: Direct | Tied, layout: Layout, space: Space) -> None:
    if structure.volume == EQUAL:
        for a in range(layout.p):
            for b in range(a + 1):
                pooled = size = 0.0
                for k in range(layout.K):
                    pooled += space.sums[k, SIZE] * space.scatter[k, a, b]
                    size += space.sums[k, SIZE]
                for k in range(layout.K):
                    space.scatter[k, a, b] = pooled / size


@implements(constrain, Factored)
def _cycle(structure: Factored, layout: Layout, space: Space) -> None:
    scatter, axes, variances, sums = space.scatter, space.axes, space.variances, space.sums
    K, p = layout.K, layout.p
    # A run keeps its axes from one iteration to the next, and then needs only a few cycles.
    cursor = space.cursor[0]
    is_warm, cursor.has_axes = cursor.has_axes != 0, structure.orientation != IDENTITY
    for k in range(K):
        for a in range(p):
            variances[k, a] = 1.0
            for b in range(0 if is_warm else p):
                axes[k, a, b] = a == b
        if is_warm:
            _express_along(axes[k], scatter[k], space.grams[k])
    # Otherwise start from the principal axes: each component's own, or the pooled scatter's.
    is_common = structure.orientation == EQUAL
    sharing = K if is_common else 1
    is_settled = structure.orientation == IDENTITY or (is_common and is_warm)
    for first in range(0, 0 if is_settled else K, sharing):
        for _ in range(2 + 100 // p if is_common else 30):
            if _turn_axes(scatter, axes, variances, sums, first, first + sharing, True) < 1e-6:
                break
    objective = math.inf
    for _ in range((min(4, 1 + 200 // p) if is_warm else 1 + 400 // p) if is_common else 200):
        before, objective = objective, _fit_variances(structure, scatter, variances, sums)
        if before - objective < 1e-11:
            break
        if is_common:
            _turn_axes(scatter, axes, variances, sums, 0, K, False)
    for k in range(K):
        for a in range(p):
            for b in range(a + 1):
                value = 0.0
                for j in range(a if layout.diagonal else 0, a + 1 if layout.diagonal else p):
                    value += axes[k, a, j] * variances[k, j] * axes[k, b, j]
                scatter[k, a, b] = value


@kernel
def _express_along(axes: Floats, matrix: Floats, spare: Floats) -> None:
    # Replace a symmetric matrix S by Dᵀ S D.
    p = len(axes)
    for a in range(p):
        for b in range(p):
            spare[a, b] = 0.0
        for j in range(p):
            add_scaled(spare, a, 0, axes[j, a], matrix, j, 0, p)
    for a in range(p):
        for b in range(p):
            matrix[a, b] = 0.0
        for j in range(p):
            add_scaled(matrix, a, 0, spare[a, j], axes, j, 0, p)


@kernel
def _fit_variances(structure: Factored, scatter: Floats, variances: Floats, sums: Floats) -> float:
    # One update of the shapes, then of the volumes, along the current axes. Column p holds the
    # volumes, and what is returned is their mean logarithm, which the cycle lowers.
    K, p = variances.shape[0], variances.shape[1] - 1
    for k in range(K):
        variances[k, p] = _geometric_mean(variances, k, p)
    for a in range(p):
        pooled = 0.0
        for k in range(K):
            pooled += sums[k, SIZE] * scatter[k, a, a] / variances[k, p]
        for k in range(K):
            variances[k, a] = (1.0, pooled, scatter[k, a, a])[structure.shape]
    pooled = size = objective = 0.0
    for k in range(K):
        norm, volume = _geometric_mean(variances, k, p), 0.0
        for a in range(p):
            variances[k, a] /= norm
            volume += scatter[k, a, a] / variances[k, a] / p
        variances[k, p] = volume
        pooled += sums[k, SIZE] * volume
        size += sums[k, SIZE]
    for k in range(K):
        volume = variances[k, p] if structure.volume == VARIABLE else pooled / size
        objective += sums[k, SIZE] * math.log(volume) / size
        for a in range(p):
            variances[k, a] *= volume
    return objective


@kernel
def _geometric_mean(values: Floats, k: int, count: int) -> float:
    logs = 0.0
    for a in range(count):
        logs += math.log(values[k, a])
    return math.exp(logs / count)


@kernel
def _turn_axes(
    scatter: Floats,
    axes: Floats,
    variances: Floats,
    sums: Floats,
    first: int,
    last: int,
    principal: bool,
) -> float:
    # Turn each pair of axes of components first..last by the one best angle: towards principal
    # axes in falling order, or the best for the given variances. Returns the largest angle.
    p, largest = axes.shape[1], 0.0
    for a in range(p):
        for b in range(a + 1, p):
            along = across = 0.0
            for k in range(first, last):
                pull = 1.0 if principal else 1.0 / variances[k, b] - 1.0 / variances[k, a]
                along += pull * sums[k, SIZE] * (scatter[k, a, a] - scatter[k, b, b])
                across += pull * sums[k, SIZE] * 2.0 * scatter[k, a, b]
            angle = 0.5 * math.atan2(across, along)
            cos, sin, largest = math.cos(angle), math.sin(angle), max(largest, abs(angle))
            for k in range(first, last):
                _turn_columns(axes[k], a, b, cos, sin)
                _turn_columns(scatter[k], a, b, cos, sin)
                for j in range(p):
                    u, v = scatter[k, a, j], scatter[k, b, j]
                    scatter[k, a, j], scatter[k, b, j] = cos * u + sin * v, cos * v - sin * u
    return largest


@inlined
def _turn_columns(matrix: Floats, a: int, b: int, cos: float, sin: float) -> None:
    for j in range(matrix.shape[0]):
        u, v = matrix[j, a], matrix[j, b]
        matrix[j, a], matrix[j, b] = cos * u + sin * v, cos * v - sin * u

"""The gate of an image: log-weights that are smooth surfaces over the pixels' positions.

Each surface is a bilinear spline on a square grid of knots, and pays for the squared differences
between adjacent knots. A pixel touches four knots, and a step is a few sweeps over the knots, so
an iteration takes time in proportion to the pixels.
"""

from typing import NamedTuple, Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements, inlined
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.layout import Layout
from mixreg.mixture.engine.state import Space

SPACING, STIFFNESS = 8, 3.0
SWEEPS = 4
# In log-odds. Where a class is absent the curvature vanishes, and a Newton step would overshoot.
LONGEST_STEP = 2.0


class Field(NamedTuple):
    """Log-weights interpolated between `down` × `across` knots, `spacing` pixels apart.

    The gate reads two lines of the table: each pixel's row and column. It is fastest when the
    pixels come row by row. A surface loses `stiffness` / 2 times the sum of its squared
    differences, which leaves it `dimension` effective parameters.
    """

    down: int
    across: int
    spacing: int
    stiffness: float
    dimension: int

    @classmethod
    def covering(cls, height: int, width: int, pixels: int) -> Self:
        """Return the field of an image, of which so many `pixels` have data."""
        down, across = (max(2, -(-(side - 1) // SPACING) + 1) for side in (height, width))
        # The trace of the smoother, at the curvature 1/4 of an even chance: unlike the trace at
        # the fitted curvature, it depends on the model alone. Cosines diagonalise the penalty.
        information = height * width / (4 * down * across)
        roughness = np.add.outer(
            *(2 - 2 * np.cos(np.pi * np.arange(m) / m) for m in (down, across))
        )
        trace = np.sum(information / (information + STIFFNESS * roughness))
        dimension = max(1, round(trace * pixels / (height * width)))
        return cls(down, across, SPACING, STIFFNESS, dimension)

    @property
    def columns(self) -> int:
        """Coefficients of one surface: its values at the knots, row by row."""
        return self.down * self.across

    @property
    def lines(self) -> int:
        """Lines of the table that the gate reads."""
        return 2

    def curvature_shape(self, K: int) -> tuple[int, int]:
        """Shape of the array that `add_gate_sums` fills: a diagonal for each surface."""
        return K, self.columns

    def system_side(self, K: int) -> int:
        """Side of the scratch matrix that `gate_step` needs, which is none."""
        return 0

    def level(self, lines: Floats) -> Floats:
        """Return the coefficients that add 1 to a log-weight at every pixel."""
        return np.ones(self.columns)

    def n_params(self, K: int) -> float:
        """Effective parameters."""
        return (K - 1) * self.dimension


@inlined
def _stretch(
    gate: Field, layout: Layout, work: Floats, first: int, rows: int
) -> tuple[int, int, float, float]:
    # The pixels from `first` on that share a row and a cell of the grid. Returns where they end,
    # the cell's top left knot, how far down the cell they lie, and the column of its left side.
    line = layout.gate_line
    row, column = work[line, first], work[line + 1, first]
    top = min(max(int(row / gate.spacing), 0), gate.down - 2)
    left = min(max(int(column / gate.spacing), 0), gate.across - 2)
    side, last = float(left * gate.spacing), first + 1
    while (
        last < rows
        and work[line, last] == row
        and 0.0 <= work[line + 1, last] - side < gate.spacing
    ):
        last += 1
    return last, top * gate.across + left, row / gate.spacing - top, side


@implements(drivers.gate_scores, Field)
def _scores(gate: Field, layout: Layout, theta: Floats, work: Floats, rows: int) -> None:
    first, per_pixel, columns = 0, 1.0 / gate.spacing, work[layout.gate_line + 1]
    while first < rows:
        last, knot, depth, side = _stretch(gate, layout, work, first, rows)
        below = knot + gate.across
        for k in range(layout.K):
            left = (1.0 - depth) * theta[k, knot] + depth * theta[k, below]
            right = (1.0 - depth) * theta[k, knot + 1] + depth * theta[k, below + 1]
            slope, scores = (right - left) * per_pixel, work[layout.prior_line + k]
            # Unsigned indices spare numba its test for negative ones.
            for i in range(np.uint64(first), np.uint64(last)):
                scores[i] = left + slope * (columns[i] - side)
        first = last


@inlined
def _share_out(
    gate: Field, sums: Floats, knot: int, depth: float, whole: float, moment: float
) -> None:
    right = moment / gate.spacing
    sums[knot] += (1.0 - depth) * (whole - right)
    sums[knot + 1] += (1.0 - depth) * right
    sums[knot + gate.across] += depth * (whole - right)
    sums[knot + gate.across + 1] += depth * right


@implements(drivers.add_gate_sums, Field)
def _add_sums(
    gate: Field,
    layout: Layout,
    work: Floats,
    rows: int,
    sums: Floats,
    curvature: Floats,
    curved: bool,
) -> None:
    first, columns, weights = 0, work[layout.gate_line + 1], work[layout.unit_line]
    while first < rows:
        last, knot, depth, side = _stretch(gate, layout, work, first, rows)
        for k in range(layout.K):
            priors, posteriors = work[layout.prior_line + k], work[layout.posterior_line + k]
            surprise = surprise_moment = bend = bend_moment = 0.0
            for i in range(np.uint64(first), np.uint64(last)):
                gap = weights[i] * (posteriors[i] - priors[i])
                variance = weights[i] * priors[i] * (1.0 - priors[i])
                surprise, bend = surprise + gap, bend + variance
                surprise_moment += gap * (columns[i] - side)
                bend_moment += variance * (columns[i] - side)
            _share_out(gate, sums[k], layout.gradient_at + knot, depth, surprise, surprise_moment)
            if curved:
                # Twice the row sums of the Hessian's diagonal blocks bound the whole of it.
                _share_out(gate, curvature[k], knot, depth, 2.0 * bend, 2.0 * bend_moment)
        first = last


@inlined
def _around(gate: Field, values: Floats, row: int, column: int) -> tuple[float, int]:
    # The sum of the values at the adjacent knots, and their number.
    knot, total, count = row * gate.across + column, 0.0, 0
    if row > 0:
        total, count = total + values[knot - gate.across], count + 1
    if row < gate.down - 1:
        total, count = total + values[knot + gate.across], count + 1
    if column > 0:
        total, count = total + values[knot - 1], count + 1
    if column < gate.across - 1:
        total, count = total + values[knot + 1], count + 1
    return total, count


@implements(drivers.gate_step, Field)
def _step(gate: Field, layout: Layout, space: Space) -> None:
    for k in range(layout.K):
        # `space.step` is free until the proposal is complete.
        surface, gradient, step = space.proposal[k], space.gradient[k], space.step[k]
        for row in range(gate.down):
            for column in range(gate.across):
                knot = row * gate.across + column
                total, count = _around(gate, surface, row, column)
                pull = gate.stiffness * (count * surface[knot] - total)
                gradient[knot], step[knot] = space.sums[k, layout.gradient_at + knot] - pull, 0.0
        # Gauss-Seidel on the Newton system, over the two colours of a chessboard in turn.
        for turn in range(2 * SWEEPS + 1):
            for row in range(gate.down):
                for column in range((row + turn) % 2, gate.across, 2):
                    knot = row * gate.across + column
                    total, count = _around(gate, step, row, column)
                    diagonal = space.curvature[k, knot] + gate.stiffness * count
                    step[knot] = (gradient[knot] + gate.stiffness * total) / diagonal
        for knot in range(layout.r):
            surface[knot] += min(max(step[knot], -LONGEST_STEP), LONGEST_STEP)


@implements(drivers.gate_penalty, Field)
def _penalty(gate: Field, layout: Layout, theta: Floats) -> float:
    squares = 0.0
    for k in range(layout.K):
        for row in range(gate.down):
            for column in range(gate.across):
                value = theta[k, row * gate.across + column]
                total, count = _around(gate, theta[k], row, column)
                squares += value * (count * value - total)
    return 0.5 * gate.stiffness * squares

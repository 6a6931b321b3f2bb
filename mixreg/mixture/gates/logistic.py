"""The gate of the paper: mixing weights that are multinomial-logistic in a design."""

import math
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.compiled import implements, kernel
from mixreg.core.simd import WIDE, fill, load, store, total
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.layout import TILE, Layout, padded
from mixreg.mixture.engine.linear import (
    add_tile,
    back_substitute,
    combination,
    eliminate,
    multiply,
)
from mixreg.mixture.engine.state import Space

# Keeps the Newton system regular: one shift of every component's gate changes nothing.
DAMPING = 1e-9
# Far from the optimum a Newton step overshoots. In log-odds per standard deviation.
LONGEST_STEP = 3.0
# Where the covariates separate two components, the likelihood rises as the weights turn into a
# step, which then gives new rows no chance at all. A ridge holds back the part of a component's
# coefficients that is longer than FREE_LENGTH, and leaves every ordinary fit exactly as it is.
# It grows only as a logarithm, so it yields to data that really ask for steep weights.
FREE_LENGTH, RIDGE = 15.0, 0.004


class Logistic(NamedTuple):
    """Log-weights that are linear in `columns` lines of the table.

    The ridge measures coefficients in log-odds per `unit` of those lines. With 0 there is none.
    """

    columns: int
    unit: float = 0.0

    @property
    def lines(self) -> int:
        return self.columns

    def curvature_shape(self, K: int) -> tuple[int, int]:
        """Shape of the array that `add_gate_sums` fills: a Gram matrix per pair of components."""
        return K * (K - 1) // 2, padded(self.columns) ** 2

    def system_side(self, K: int) -> int:
        return K * self.columns + 1

    def level(self, lines: Floats) -> Floats:
        return np.linalg.lstsq(lines @ lines.T, lines.sum(axis=1))[0]

    def ridged(self, lines: Floats) -> "Logistic":
        """Return the gate with a ridge, for orthonormal lines made from these raw ones.

        Beside a few far values the bulk of a covariate is narrow, and ordinary coefficients look
        large. So the unit is the least spread of a bulk, in standard deviations, where a bulk is
        the shortest interval that holds half the rows.
        """
        rising, half = np.sort(lines, axis=1), lines.shape[1] // 2
        spreads = (rising[:, half:] - rising[:, : lines.shape[1] - half]).min(axis=1) / 1.35
        ratios = spreads[spreads > 0] / lines[spreads > 0].std(axis=1)
        return self._replace(unit=float(ratios.min(initial=1.0)))

    def n_params(self, K: int) -> float:
        return (K - 1) * self.columns


@implements(drivers.gate_scores, Logistic)
def _scores(gate: Logistic, layout: Layout, theta: Floats, work: Floats, rows: int) -> None:
    for k in range(layout.total):
        for i in range(0, rows, WIDE):
            score = combination(work, layout.gate_line, i, theta, k, 0, layout.r)
            store(work, layout.prior_line + k, i, score)


@implements(drivers.add_gate_sums, Logistic)
def _add_sums(
    gate: Logistic,
    layout: Layout,
    work: Floats,
    rows: int,
    sums: Floats,
    curvature: Floats,
    curved: bool,
) -> None:
    design, prior, spare = layout.gate_line, layout.prior_line, layout.spare_line
    side = (layout.r + TILE - 1) // TILE * TILE
    for k in range(layout.total):
        for j in range(layout.r):
            running = fill(0.0)
            for i in range(0, rows, WIDE):
                surprise = load(work, layout.posterior_line + k, i) - load(work, prior + k, i)
                running += surprise * load(work, layout.unit_line, i) * load(work, design + j, i)
            sums[k, layout.gradient_at + j] += total(running)
        if not curved:
            continue
        # The weights sum to 1, so the Hessian's diagonal blocks follow from the pairs.
        multiply(work, rows, spare + 1, prior + k, layout.unit_line)
        for other in range(k):
            multiply(work, rows, spare, spare + 1, prior + other)
            pair = k * (k - 1) // 2 + other
            for a in range(0, side, TILE):
                left = (design + a, design + a + 1, design + a + 2)
                for b in range(0, a + 1, TILE):
                    right = (design + b, design + b + 1, design + b + 2)
                    add_tile(work, rows, spare, left, right, curvature, pair, a * side + b, side)


@implements(drivers.gate_step, Logistic)
def _step(gate: Logistic, layout: Layout, space: Space) -> None:
    system, sums, curvature, proposal = space.system, space.sums, space.curvature, space.proposal
    r = layout.r
    size, side = layout.total * r, (r + TILE - 1) // TILE * TILE
    for a in range(size + 1):
        for b in range(a + 1):
            system[0, a, b] = 0.0
    for k in range(layout.total):
        excess = _excess(gate, proposal, k)
        stiffness = RIDGE * gate.unit**2 / (1.0 + RIDGE * excess**2 / r) if excess > 0.0 else 0.0
        for a in range(r):
            smoothing = space.ridge[k, a] if len(space.ridge) else 0.0
            pull = (stiffness * excess / (excess + FREE_LENGTH) + smoothing) * proposal[k, a]
            if space.cursor[0].newton <= 2:  # the iteration's first step
                space.gradient[k, a] -= pull
            system[0, size, k * r + a] = sums[k, layout.gradient_at + a] - pull
            system[0, k * r + a, k * r + a] += DAMPING * space.total_weight + stiffness + smoothing
            for other in range(k):
                for b in range(r):
                    value = curvature[k * (k - 1) // 2 + other, max(a, b) * side + min(a, b)]
                    system[0, k * r + a, other * r + b] = -value
                    system[0, k * r + a, k * r + b] += value
                    system[0, other * r + a, other * r + b] += value
    eliminate(system, 0, size + 1, size)
    back_substitute(system, 0, size, size)
    overshoot = 1.0
    for j in range(size):
        allowed = LONGEST_STEP + 0.5 * abs(proposal[j // r, j % r])
        overshoot = max(overshoot, abs(system[0, size, j]) / allowed)
    for j in range(size):
        proposal[j // r, j % r] += system[0, size, j] / overshoot


@implements(drivers.gate_penalty, Logistic)
def _penalty(gate: Logistic, layout: Layout, theta: Floats) -> float:
    logs = 0.0
    for k in range(layout.total):
        logs += math.log1p(RIDGE * _excess(gate, theta, k) ** 2 / layout.r)
    return layout.r / 2 * logs


@kernel
def _excess(gate: Logistic, theta: Floats, k: int) -> float:
    squares = 0.0
    for j in range(gate.columns):
        squares += theta[k, j] ** 2
    return max(0.0, gate.unit * math.sqrt(squares) - FREE_LENGTH)

"""Parameters to start from: random regressions, and the neighbours of a fit."""

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.mixture import runner
from mixreg.mixture.engine.layout import FIRST_TAIL, Layout, coefficients, log_variances
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.mixture import cholesky_factors
from mixreg.mixture.model import Model

BIRTHS, SIDELINES = 12, 40
NARROWING = 0.15


class Starts:
    """Draws starts for a model from the rows of its table. Each method returns (starts, K, ...)."""

    def __init__(self, model: Model, table: Floats):
        self.model, self.table = model, table
        layout = model.layout(1)
        self._gate_lines = table[layout.gate_line : layout.weight_line]
        self._level = model.gate.level(self._gate_lines)
        responses = table[model.q : model.q + model.p]
        # Quartiles, since one outlier would dominate a standard deviation.
        quartiles = np.sort(responses)[:, [table.shape[1] // 4, 3 * table.shape[1] // 4]]
        self._spread = np.maximum(quartiles[:, 1] - quartiles[:, 0], 1e-3 * responses.std(axis=1))
        self._spread[self._spread == 0] = 1.0

    def pooled(self, K: int) -> Floats:
        """Return K copies of the least-squares fit, as a single set of parameters."""
        theta = np.zeros((K, self.model.layout(K).tail_at + 1))
        theta[:, -1] = np.log(FIRST_TAIL)
        return theta

    def random_regressions(self, K: int, count: int, rng: np.random.Generator) -> Floats:
        """Draw K regressions, each through as many random rows as it has coefficients."""
        layout, family = self.model.layout(K), self.model.family
        thetas = np.tile(self.pooled(K), (count, 1, 1))
        rows = rng.integers(self.table.shape[1], size=(count, K, layout.own))
        coefficients(layout, thetas)[..., : layout.own] = self._through(rows)
        if family.spread:
            log_variances(layout, thetas)[:] = 2 * np.log(family.seed_scale * self._spread)
        return thetas

    def splits(self, theta: Floats, rng: np.random.Generator) -> Floats:
        """Split each component in two: side by side, and again along the weights' covariates."""
        layout, K = self.model.layout(len(theta)), len(theta)
        roots = cholesky_factors(layout, theta)
        moves = np.zeros((2, K, theta.shape[1]))
        shifts = coefficients(layout, moves)[..., : layout.own]
        jitter = rng.standard_normal(shifts.shape) / np.sqrt(max(1, layout.own))
        shifts[:] = 0.2 * roots @ jitter
        if layout.own:
            shifts[0, :, :, 0] = 0.7 * _main_axes(roots)
        if layout.r > 1 and isinstance(self.model.gate, Logistic):
            moves[1, :, : layout.r] = self._frontiers(layout, theta, rng)
        else:
            shifts[1] *= 3.0
        parents = np.tile(np.arange(K), 2)
        return self._divided(theta, parents, moves.reshape(2 * K, -1), 0.5)

    def births(self, theta: Floats, rng: np.random.Generator) -> Floats:
        """Add a narrow component through random rows, or through the worst-fitted one."""
        layout = self.model.layout(len(theta))
        posteriors, log_densities = runner.report(self.model, theta, self.table)
        rows = rng.integers(self.table.shape[1], size=(BIRTHS, max(1, layout.own)))
        rows[0] = log_densities.argmin()
        worst = np.argsort(log_densities)[: max(4 * layout.own, len(log_densities) // 20, 1)]
        rows[1:3] = rng.choice(worst, rows[1:3].shape)
        parents = posteriors[:, rows[:, 0]].argmax(axis=0)
        # The other rows come from the first one's component, where a regression has most to find.
        for birth in range(3, BIRTHS if layout.own > 1 else 0):
            mass = posteriors[parents[birth]].cumsum()
            rows[birth, 1:] = mass.searchsorted(mass[-1] * rng.random(layout.own - 1))
        thetas = self._divided(theta, parents, np.zeros((BIRTHS, theta.shape[1])), 0.1)
        coefficients(layout, thetas[:, -1])[..., : layout.own] = self._through(
            rows[:, : layout.own]
        )
        if self.model.family.spread:
            log_variances(layout, thetas[:, -1])[:] += 2 * np.log(NARROWING) / layout.p
        return thetas

    def sidelines(self, theta: Floats, rng: np.random.Generator) -> Floats:
        """Add a rare component through badly fitted rows: parallel to their own, or at random."""
        layout = self.model.layout(len(theta))
        posteriors, log_densities = runner.report(self.model, theta, self.table)
        worst = np.argsort(log_densities)[: max(4 * layout.own, len(log_densities) // 25, 1)]
        rows = rng.choice(worst, (SIDELINES, max(1, layout.own)))
        parents = posteriors[:, rows[:, 0]].argmax(axis=0)
        thetas = self._divided(theta, parents, np.zeros((SIDELINES, theta.shape[1])), 0.005)
        added, half = coefficients(layout, thetas[:, -1]), SIDELINES // 2
        added[:half, :, : layout.own] = self._through(rows[:half, : layout.own])
        if layout.own:
            design, responses = np.split(
                self.table[: layout.q + layout.p].T[rows[half:, 0]], [layout.q], 1
            )
            misses = responses - np.einsum("spq,sq->sp", added[half:], design)
            added[half:, :, 0] += misses * np.sign(design[:, :1])
        if self.model.family.spread:
            log_variances(layout, thetas[:, -1])[:] += 2 * np.log(2 * NARROWING) / layout.p
        return thetas

    @staticmethod
    def removals(theta: Floats) -> Floats:
        """Remove each component in turn, which merges its rows into the others."""
        others = np.nonzero(~np.eye(len(theta), dtype=bool))[1]
        return theta[others.reshape(len(theta), -1)]

    def largest(self, theta: Floats) -> int:
        """Return the component with the most rows."""
        return int(runner.report(self.model, theta, self.table).posteriors.sum(axis=1).argmax())

    def duplicate(self, theta: Floats) -> Floats:
        """Return the same mixture with its largest component halved, as one set of parameters."""
        parent = np.array([self.largest(theta)])
        return self._divided(theta, parent, np.zeros_like(theta[:1]), 0.5)[0]

    def _divided(self, theta: Floats, parents: Ints, moves: Floats, share: float) -> Floats:
        # The child takes `share` of its parent's weight, and they move in opposite directions.
        level = np.zeros(theta.shape[1])
        level[: len(self._level)] = self._level
        thetas = np.empty((len(parents), len(theta) + 1, theta.shape[1]))
        thetas[:, :-1] = theta
        thetas[:, -1] = theta[parents] + moves + np.log(share) * level
        thetas[np.arange(len(parents)), parents] += np.log1p(-share) * level - moves
        return thetas

    def _frontiers(self, layout: Layout, theta: Floats, rng: np.random.Generator) -> Floats:
        # For each component, log-odds that cross zero at its centre, in a random direction.
        posteriors, lines = (
            runner.report(self.model, theta, self.table).posteriors,
            self._gate_lines,
        )
        shares = posteriors / posteriors.sum(axis=1, keepdims=True)
        directions = rng.standard_normal((len(theta), layout.r))
        directions[:, 0] = 0.0
        scores = directions @ lines
        centres = (shares * scores).sum(axis=1, keepdims=True)
        widths = np.sqrt((shares * (scores - centres) ** 2).sum(axis=1, keepdims=True))
        return (directions - centres * self._level) / np.maximum(widths, 1e-4)

    def _through(self, rows: Ints) -> Floats:
        # Coefficients (..., p, own). The ridge settles what the rows leave open at the pooled fit.
        q, p, own = self.model.q, self.model.p, rows.shape[-1]
        design, responses = self.table[:own].T[rows], self.table[q : q + p].T[rows]
        gram = design.mT @ design + 1e-6 * np.eye(own)
        return np.linalg.solve(gram, design.mT @ responses).mT.astype(float, copy=False)


def _main_axes(roots: Floats) -> Floats:
    if roots.shape[1] == 1:
        return roots[:, 0]
    axes, lengths, _ = np.linalg.svd(roots)
    return axes[:, :, 0] * lengths[:, :1]

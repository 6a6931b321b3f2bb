"""Parameters to start from: random regressions, and the neighbours of a fit."""

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.mixture import runner
from mixreg.mixture.engine.layout import FIRST_TAIL, Layout, coefficients, log_variances, slopes
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.mixture import cholesky_factors
from mixreg.mixture.model import Model
from mixreg.mixture.sample import IMPOSSIBLE

BIRTHS, SIDELINES = 12, 40
NARROWING = 0.15
PENALISED_POINTS, FIRST_FIXED_ODDS = 4, 0.1
# The entries of the systems that are solved in one call: it stays in the cache, and ends soon.
AT_ONCE = 2**16


class Starts:
    """Draws starts for a model from the rows of its table. Each method returns (starts, K, ...)."""

    def __init__(self, model: Model, table: Floats, workers: Workers | None = None):
        self.model, self.table, self._workers = model, table, workers or Workers()
        self._by_row = table[: model.q + model.p].T.copy()
        layout = model.layout(1)
        self._gate_lines = table[layout.gate_line : layout.weight_line]
        self._level = np.zeros(layout.tail_at + 1)
        self._level[: layout.r] = model.gate.level(self._gate_lines)
        self._rows = np.arange(table.shape[1])
        if layout.known_line >= 0:
            self._rows = np.flatnonzero(table[layout.known_line + model.n_fixed] > IMPOSSIBLE / 2)
        # Starts are drawn through as many rows as they have free coefficients, and a few more.
        self._is_free = np.array(model.blocks[layout.r :] or [-1] * model.q)[: layout.own] < 0
        self._points = min(layout.own, self._is_free.sum() + PENALISED_POINTS)
        responses = table[model.q : model.q + model.p, self._rows]
        # Quartiles, since one outlier would dominate a standard deviation.
        quartiles = np.sort(responses)[:, [len(self._rows) // 4, 3 * len(self._rows) // 4]]
        self._spread = np.maximum(quartiles[:, 1] - quartiles[:, 0], 1e-3 * responses.std(axis=1))
        self._spread[self._spread == 0] = 1.0

    def pooled(self, K: int) -> Floats:
        """Return K copies of the least-squares fit, as a single set of parameters."""
        layout = self.model.layout(K)
        theta = np.zeros((layout.total, layout.tail_at + 1))
        theta[:, -1] = np.log(FIRST_TAIL)
        theta[K:] += np.log(K * FIRST_FIXED_ODDS) * self._level
        if self.model.family.is_mixed:
            m = layout.spread_columns
            slopes(layout, theta)[:] = np.eye(m)[np.tril_indices(m)]
        return theta

    def random_regressions(self, K: int, count: int, rng: np.random.Generator) -> Floats:
        """Draw K regressions, each through as many random rows as it has coefficients."""
        layout, family = self.model.layout(K), self.model.family
        thetas = np.tile(self.pooled(K), (count, 1, 1))
        rows = self._random_rows(rng, count, K, self._points)
        coefficients(layout, thetas[:, :K])[..., : layout.own] = self._through(rows)
        if family.spread:
            # A fixed component would take every row from regressions with no width.
            scale = max(family.seed_scale, 0.3 * (self.model.n_fixed > 0))
            log_variances(layout, thetas)[:] = 2 * np.log(scale * self._spread)
        return thetas

    def splits(self, theta: Floats, rng: np.random.Generator) -> Floats:
        """Split each component in two: side by side, and again along the weights' covariates."""
        layout = self.model.layout_of(theta)
        K, roots = layout.K, cholesky_factors(layout, theta[: layout.K])
        if self.model.family.is_mixed:
            roots *= np.sqrt(1 + (slopes(layout, theta) ** 2).sum(axis=1))[:, None, None]
        elif self.model.family.support.is_discrete:
            roots = roots.clip(0.5, 1.0)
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
        posteriors, worst = self._misfits(theta, 20)
        rows = self._random_rows(rng, BIRTHS, max(1, self._points))
        rows[0] = worst[0]
        rows[1:3] = rng.choice(worst, rows[1:3].shape)
        parents = posteriors[:, rows[:, 0]].argmax(axis=0)
        # The other rows come from the first one's component, where a regression has most to find.
        for birth in range(3, BIRTHS if self._points > 1 else 0):
            mass = posteriors[parents[birth]].cumsum()
            rows[birth, 1:] = mass.searchsorted(mass[-1] * rng.random(self._points - 1))
        return self._born(theta, parents, rows, 0.1, NARROWING)

    def sidelines(self, theta: Floats, rng: np.random.Generator) -> Floats:
        """Add a rare component through badly fitted rows: at random, or parallel to their own."""
        layout, (posteriors, worst) = self.model.layout_of(theta), self._misfits(theta, 25)
        rows = rng.choice(worst, (SIDELINES, max(1, self._points)))
        parents = posteriors[:, rows[:, 0]].argmax(axis=0)
        thetas = self._born(theta, parents, rows, 0.005, 2 * NARROWING)
        if layout.own:
            lines, parallel = self.table.T[rows[::2, 0]], coefficients(layout, theta[parents[::2]])
            design, responses = lines[:, : layout.q], lines[:, layout.q : layout.family_line]
            misses = responses - np.einsum("spq,sq->sp", parallel, design)
            parallel[..., 0] += misses * np.sign(design[:, :1])
            coefficients(layout, thetas[::2, layout.K])[:] = parallel
        return thetas

    def removals(self, theta: Floats) -> Floats:
        """Remove each regression in turn, which merges its rows into the others."""
        K = self.model.K_of(theta)
        return theta[np.nonzero(~np.eye(K, len(theta), dtype=bool))[1].reshape(K, -1)]

    def largest(self, theta: Floats) -> int:
        """Return the regression with the most rows."""
        return int(self._misfits(theta, 1)[0].sum(axis=1).argmax())

    def duplicate(self, theta: Floats) -> Floats:
        """Return the same mixture with its largest component halved, as one set of parameters."""
        parent = np.array([self.largest(theta)])
        return self._divided(theta, parent, np.zeros_like(theta[:1]), 0.5)[0]

    def _random_rows(self, rng: np.random.Generator, *shape: int) -> Ints:
        return self._rows[rng.integers(len(self._rows), size=shape)]

    def _misfits(self, theta: Floats, one_in: int) -> tuple[Floats, Ints]:
        # The regressions' posteriors, and the worst-fitted rows, the very worst first.
        posteriors, log_densities = runner.report(self.model, theta, self.table)
        count = max(4 * self._points, len(self._rows) // one_in, 1)
        worst = self._rows[np.argsort(log_densities[self._rows])[:count]]
        return posteriors[: self.model.K_of(theta)], worst

    def _born(self, theta: Floats, parents: Ints, rows: Ints, share: float, width: float) -> Floats:
        layout = self.model.layout_of(theta)
        thetas = self._divided(theta, parents, np.zeros((len(parents), theta.shape[1])), share)
        children = thetas[:, layout.K]
        coefficients(layout, children)[..., : layout.own] = self._through(rows[:, : self._points])
        if self.model.family.spread and not self.model.family.support.is_discrete:
            log_variances(layout, children)[:] += 2 * np.log(width) / layout.p
        return thetas

    def _divided(self, theta: Floats, parents: Ints, moves: Floats, share: float) -> Floats:
        # The child takes `share` of its parent's weight, and they move in opposite directions.
        K, thetas = self.model.K_of(theta), np.empty((len(parents), len(theta) + 1, theta.shape[1]))
        thetas[:, :K], thetas[:, K + 1 :] = theta[:K], theta[K:]
        thetas[:, K] = theta[parents] + moves + np.log(share) * self._level
        thetas[np.arange(len(parents)), parents] += np.log1p(-share) * self._level - moves
        return thetas

    def _frontiers(self, layout: Layout, theta: Floats, rng: np.random.Generator) -> Floats:
        # For each component, log-odds that cross zero at its centre, in a random direction.
        posteriors = runner.report(self.model, theta, self.table).posteriors[: layout.K]
        shares, lines = posteriors / posteriors.sum(axis=1, keepdims=True), self._gate_lines
        directions = rng.standard_normal((layout.K, layout.r))
        directions[:, 0] = 0.0
        scores = directions @ lines
        centres = (shares * scores).sum(axis=1, keepdims=True)
        widths = np.sqrt((shares * (scores - centres) ** 2).sum(axis=1, keepdims=True))
        return (directions - centres * self._level[: layout.r]) / np.maximum(widths, 1e-4)

    def _through(self, rows: Ints) -> Floats:
        # Coefficients (..., p, own). The ridge settles what the rows leave open at the pooled fit.
        q, own, found = self.model.q, len(self._is_free), []
        ridge = np.diag(np.where(self._is_free, 1e-6, 1.0))
        draws, step = rows.reshape(np.prod(rows.shape[:-1]), -1), 1 + AT_ONCE // (1 + own**2)
        for first in range(0, len(draws), step):
            self._workers.checkpoint()
            lines = self._by_row[draws[first : first + step]]
            design, responses = lines[..., :own], lines[..., q:]
            found.append(np.linalg.solve(design.mT @ design + ridge, design.mT @ responses).mT)
        return np.concatenate(found).reshape(*rows.shape[:-1], self.model.p, own)


def _main_axes(roots: Floats) -> Floats:
    if roots.shape[1] == 1:
        return roots[:, 0]
    axes, lengths, _ = np.linalg.svd(roots)
    return axes[:, :, 0] * lengths[:, :1]

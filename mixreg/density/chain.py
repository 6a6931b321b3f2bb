"""A chain of mixtures on one fold's training rows, each grown by splitting the one before."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.density.average import Members
from mixreg.density.basis import Basis
from mixreg.density.shrinkage import shrunk_regression
from mixreg.density.splitting import holdings, split
from mixreg.mixture.engine import state
from mixreg.mixture.engine.layout import coefficients
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.scaling import Scaling
from mixreg.mixture.fit.starts import Starts
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample

ITERATIONS, TOLERANCE = 12, 1e-4
GATE_RIDGE = 0.003
MOST_TERMS = 64
# The further ridges, in the weights and the means, on a covariate that shows no effect. They halve
# where its relevance times the rows, a χ² of sorts, reaches EVIDENCE.
IDLE_GATE, IDLE_MEAN, EVIDENCE = 10.0, 300.0, 10.0
# The rows that a mixture is fitted to, if there are more, and those that place its splits.
FEWEST_ROWS, ROWS_PER_PARAMETER, SPLITTING_ROWS = 8192, 25, 4096
# A component with fewer rows is dropped.
KEPT_SIZE = 1.0
# The part of a component's coefficients that its rows pay for, given the ridge.
DOUBT = 0.7
# How far a predictor may go beyond the responses, for a log link and for log-odds.
LINKED, LOG_ODDS = 1.0, 6.0


class Style(NamedTuple):
    """A kind of member: its name, how many columns of the basis its means use, and their ridge."""

    name: str
    terms: int
    ridge: float


class Chain:
    """Starts from one shrunk regression. The components of later members are shrunk towards it.

    `problem` gives the model and the floors, and `rows` are on the basis, in a random order.
    """

    def __init__(
        self, problem: Problem, basis: Basis, style: Style, rows: Sample, rng: np.random.Generator
    ):
        self.problem, self.rng = problem, rng
        family, terms = problem.model.family, np.arange(style.terms)
        linked = family.linked_response(rows) - (0.0 if rows.offset is None else rows.offset)
        design = rows.design[terms]
        fits = [shrunk_regression(design, y, rows.row_weights, basis.blocks[terms]) for y in linked]
        coef, precisions, sigmas, dimensions = map(np.array, zip(*fits, strict=True))
        scales = sigmas if family.is_elliptical else np.ones(1)
        origin = np.zeros((len(coef), basis.size))
        origin[:, 0], coef[:, 0] = coef[:, 0], 0.0
        self._code(
            rows, Scaling(np.eye(basis.size)[terms], np.eye(1, basis.straight), origin, scales)
        )
        self.ridge = np.r_[0.0, (precisions * scales[:, None] ** 2).min(axis=0)]
        theta = Starts(self.model, self.table).pooled(1)
        coefficients(self.model.layout(1), theta)[:] = coef / scales[:, None]
        theta = self._run(theta)
        pooled = self._mixture(theta)
        self.first = self._member(pooled, dimensions.mean(keepdims=True) / rows.row_weights.sum())

        effects = ((pooled.coef[0] / sigmas[:, None]) ** 2).sum(axis=0)
        residuals = (linked - pooled.coef[0] @ rows.design) / sigmas[:, None]
        self._centre_on(
            pooled.coef[0], basis, style, rows, _relevance(basis, effects, residuals, rows)
        )
        self.theta = Starts(self.model, self.table).pooled(1)
        spread = self.theta.shape[1] - self.model.layout(1).spread_at
        self.theta[:, -spread:] = theta[:, -spread:]

    def grow(self, K: int) -> Members:
        """Split components until there are K, or as many as the rows allow, and refit."""
        some = self.table[:, :SPLITTING_ROWS]
        self.theta = self._run(split(self.model, self.theta, some, K, self.rng))
        sizes = holdings(self.model, self.theta, some).sum(axis=1)
        sizes *= self._rows(len(sizes))[self.model.layout(1).weight_line].sum() / sizes.sum()
        is_kept = sizes >= min(KEPT_SIZE, sizes.max())
        self.theta, sizes = self.theta[is_kept], sizes[is_kept]
        return self._member(self._mixture(self.theta), DOUBT * self.model.q / (sizes + 1))

    def _centre_on(
        self, base: Floats, basis: Basis, style: Style, rows: Sample, relevance: Floats
    ) -> None:
        """Draw the columns in which components may depart from the `base`, and set their ridges."""
        gates = self._drawn(relevance, gate_width(len(rows)))
        by_term = np.r_[relevance, relevance[basis.products].min(axis=0)][: style.terms - 1]
        terms = self._drawn(by_term, MOST_TERMS)
        # Each component may also rescale the waves, which can stand in for what it now explains.
        waves = base * (basis.blocks == 2)
        waves = waves[waves.any(axis=1)]
        waves /= (waves @ rows.design).std(axis=1, keepdims=True) + 1e-300
        means = np.vstack([np.eye(basis.size)[np.r_[0, 1 + terms]], waves])
        gate = np.eye(basis.straight)[np.r_[0, 1 + gates]]
        self._code(rows, Scaling(means, gate, base, self.scaling.scales))
        shown = (rows.row_weights.sum() * each for each in (relevance[gates], by_term[terms]))
        idle_gates, idle_terms = (1 / (1 + (each / EVIDENCE) ** 3) for each in shown)
        self.ridge = np.r_[
            0.01 * GATE_RIDGE,
            GATE_RIDGE + IDLE_GATE * idle_gates,
            0.0,
            style.ridge * 4.0 ** basis.blocks[1 + terms] + IDLE_MEAN * idle_terms,
            np.full(len(waves), style.ridge),
        ]

    def _member(self, mixture: Mixture, doubts: Floats) -> Members:
        """Keep the regressions near the responses: away from their rows, nothing else does."""
        low, high = self.problem.extremes
        margin = (high - low) / 2 if mixture.distribution.is_elliptical else LINKED
        if mixture.distribution.has_trials:
            margin = LOG_ODDS
        # The mean of counts may be far below the least of them but 0.
        below = LOG_ODDS if mixture.distribution.support.is_discrete else margin
        limited = replace(mixture, limits=np.c_[low - below, high + margin])
        return Members(limited, doubts, np.array([mixture.K]))

    def _code(self, rows: Sample, scaling: Scaling) -> None:
        assert scaling.gate is not None
        gate = Logistic(len(scaling.gate))
        self.model = replace(self.problem.model, q=len(scaling.design), gate=gate)
        self.scaling = scaling
        self.table = self.model.table(replace(self.problem, scaling=scaling).inner(rows))

    def _drawn(self, relevance: Floats, count: int) -> Ints:
        """Draw columns without replacement, with chances in proportion to their relevance."""
        keys = self.rng.exponential(size=len(relevance)) / relevance**0.75
        return np.sort(np.argsort(keys)[:count])

    def _rows(self, K: int) -> Floats:
        enough = max(FEWEST_ROWS, ROWS_PER_PARAMETER * self.model.n_params(K))
        return self.table[:, : int(enough) if K > 1 else None]

    def _run(self, theta: Floats) -> Floats:
        table, shared = np.ascontiguousarray(self._rows(len(theta))), self.problem.search
        weight = float(table[self.model.layout(1).weight_line].sum())
        floors = shared.floors * (self.problem.scaling.scales / self.scaling.scales) ** 2
        engine = replace(
            shared,
            model=self.model,
            data=table,
            floors=floors,
            total_weight=weight,
            ridge=self.ridge,
        )
        # A run that fails leaves its start, which the held-out rows will judge.
        runs = engine.run([theta], state.RAW, state.Schedule(ITERATIONS, TOLERANCE * weight))
        return next((run.theta for run in runs.ranked("", 1)), theta)

    def _mixture(self, theta: Floats) -> Mixture:
        return self.scaling.outer(Mixture.from_theta(self.model, theta))


def gate_width(rows: float) -> int:
    """Return the most covariates that one chain's weights depend on."""
    return int(np.clip(rows**0.5 / 2.5, 6, 16))


def _relevance(basis: Basis, effects: Floats, residuals: Floats, rows: Sample) -> Floats:
    """Score each covariate by its squared `effects`, and its hold on residuals and their size."""
    sizes = np.abs(residuals) - np.abs(residuals).mean(axis=1, keepdims=True)
    signals = np.vstack([sizes, residuals]) * rows.row_weights / rows.row_weights.sum()
    lines = np.vstack([rows.gate_design, rows.design[basis.straight :]])
    found = effects + 2 * ((signals @ lines.T) ** 2).sum(axis=0)
    scores = found[1 : basis.straight] + 1e-12
    for side, block in [*((side, 1) for side in basis.products), (basis.waves[0], 2)]:
        scores += np.bincount(side, found[basis.blocks == block], len(scores))
    return scores

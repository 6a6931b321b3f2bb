"""The fit: ladders of K that grow while the held-out loss falls, and the weights of their rungs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.density.average import Average, Members
from mixreg.density.basis import Basis
from mixreg.density.chain import Chain, Style, gate_width
from mixreg.density.folding import MOST_FITTED, Folding
from mixreg.density.shrinkage import shrunk_regression
from mixreg.density.stacking import stacked
from mixreg.mixture.fit.control import Control
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

KS = (2, 4, 8, 16, 32, 60)
# A rung needs so many rows for each component, and for each coefficient of the weights.
ROWS_PER_COMPONENT, ROWS_PER_WEIGHT = 7, 2
# In nats a row: what a rung must take off the loss of the others for its ladder to grow on.
LEAST_GAIN = 0.005
# The most ladders that grow on from a K. Each one's top rung needs this part of the best's share.
LADDERS_AFTER, KEEP = {4: 3, 8: 2, 16: 1}, 0.3
# A rung with a smaller share is not worth its time in each prediction.
LEAST_SHARE = 0.02
# Copies of the linear model with so many times its spread, for what no member has seen.
NETS = (3.0, 10.0)
LINEAR_RIDGE, CURVED_RIDGE = 0.7, 0.2
# The rounds of folds: more for a small table, whose members vary most and cost least.
ROUND_CELLS, FEWEST_ROUNDS, MOST_ROUNDS, MANY_ROWS = 12_000, 3, 6, 2500


class Rung(NamedTuple):
    """A member for each fold, and the held-out log-density of their average at each judge."""

    style: str
    K: int
    members: Members
    log_densities: Floats


@dataclass(frozen=True, eq=False)
class Ladders:
    """What the rungs of all the styles share. `judges` are on the basis."""

    problem: Problem
    basis: Basis
    folding: Folding
    judges: Sample
    spreads: Floats
    workers: Workers

    def rung(self, style: str, K: int, members: list[Members]) -> Rung:
        """Score each fold's member on the rows that it did not see."""

        def scored(fold: int) -> Floats:
            logs, rows = np.full(len(self.judges), -np.inf), np.flatnonzero(held[fold])
            if len(rows):
                alone = Average(self.basis, members[fold], np.ones(1), self.spreads)
                logs[rows] = alone.joint_logpdf(self.judges.take(rows)) + np.log(held[fold, rows])
            return logs

        held = self.folding.held / self.folding.held.sum(axis=0)
        logs = np.logaddexp.reduce(self.workers.map(scored, range(len(members))), axis=0)
        return Rung(style, K, Members.join(members), logs)

    def stacked(self, rungs: list[Rung]) -> tuple[Floats, float]:
        """Return the shares that make the held-out likelihood greatest, and the loss."""
        return stacked(np.array([rung.log_densities for rung in rungs]), self.judges.row_weights)

    def climb(self, sample: Sample, rows: float, seed: int) -> list[Rung]:
        """Grow the ladders side by side, as far as so many effective `rows` allow."""
        width = min(self.basis.straight, 1 + gate_width(rows))
        needed = max(ROWS_PER_COMPONENT, ROWS_PER_WEIGHT * width)
        Ks, growing = [K for K in KS if K == 2 or K * needed <= rows], self._chains(sample, seed)
        # The work doubles with K.
        self.workers.expect(len(growing) * len(self.folding.held) * sum(Ks))
        rungs = [self.rung(name, 1, [c.first for c in chains]) for name, chains in growing.items()]
        for factor in NETS if self.problem.model.family.is_elliptical else ():
            wide = [_widened(chain.first, factor) for chain in growing["linear"]]
            rungs.append(self.rung(f"linear, {factor:g} times as wide", 1, wide))
        loss = self.stacked(rungs)[1]
        for K in Ks:
            for name, chains in growing.items():
                rungs.append(self.rung(name, K, self.workers.map(partial(self._grown, K), chains)))
            before, (shares, loss) = loss, self.stacked(rungs)
            # A wave or a chequerboard shows only from several components on.
            if K >= 8 and before - loss < LEAST_GAIN:
                break
            tops = dict(zip(growing, shares[-len(growing) :], strict=True))
            for place, name in enumerate(sorted(tops, key=tops.__getitem__, reverse=True)):
                if K in LADDERS_AFTER and (
                    place >= LADDERS_AFTER[K] or tops[name] < KEEP * max(tops.values())
                ):
                    self.workers.advance(len(growing.pop(name)) * sum(k for k in Ks if k > K))
        return rungs

    def _chains(self, sample: Sample, seed: int) -> dict[str, tuple[Chain, ...]]:
        basis, styles = self.basis, [Style("linear", self.basis.straight, LINEAR_RIDGE)]
        curved = int(np.count_nonzero(basis.blocks < 2))
        styles += [Style("curved", curved, CURVED_RIDGE)] * (curved > basis.straight)
        styles += [Style("wavy", basis.size, CURVED_RIDGE)] * (basis.size > curved)
        styles += [Style("constant", 1, 0.0)] * (basis.straight > 1)

        def begun(fold: int) -> list[Chain]:
            rows = basis.expanded(self.folding.rest(sample, fold))
            return [
                Chain(self.problem, basis, style, rows, np.random.default_rng([seed, fold, at]))
                for at, style in enumerate(styles)
            ]

        by_style = zip(*self.workers.map(begun, range(len(self.folding.held))), strict=True)
        return {style.name: chains for style, chains in zip(styles, by_style, strict=True)}

    def _grown(self, K: int, chain: Chain) -> Members:
        member = chain.grow(K)
        self.workers.advance(K)
        return member


def fit_rungs(
    model: Model, sample: Sample, are_counts: bool, seed: int, workers: Workers
) -> tuple[Ladders, list[Rung], Floats]:
    """Return all the rungs that were fitted, with their shares. The linear model is the first."""
    rng, weights = np.random.default_rng(seed), sample.row_weights
    size = weights.sum() if are_counts else weights.sum() ** 2 / (weights @ weights)
    some = replace(sample.take(np.sort(rng.permutation(len(sample))[:MOST_FITTED])), groups=None)
    problem = Problem.of(model, some, 1, Control(ridge=False, subsample=False), seed, workers)
    basis, spreads = _basis(model, some, size)
    rounds = np.clip(ROUND_CELLS // (len(sample) * basis.straight), FEWEST_ROUNDS, MOST_ROUNDS)
    folding = Folding.of(sample, 2 if len(sample) > MANY_ROWS else rounds, are_counts, rng)
    judges = basis.expanded(replace(sample.take(folding.judges), groups=None))
    judges = replace(judges, weights=judges.row_weights * size / weights.sum())
    ladders = Ladders(problem, basis, folding, judges, spreads, workers)

    rungs = ladders.climb(sample, min(size, len(sample)), seed)
    shares = ladders.stacked(rungs)[0]
    kept = [at for at, rung in enumerate(rungs) if rung.K == 1 or shares[at] >= LEAST_SHARE]
    shares[:] = 0.0
    shares[kept] = ladders.stacked([rungs[at] for at in kept])[0]
    return ladders, rungs, shares


def _basis(model: Model, sample: Sample, size: float) -> tuple[Basis, Floats]:
    weights = sample.row_weights
    basis = Basis.of(sample.design, weights)
    rows = basis.expanded(sample)
    linked = model.family.linked_response(rows) - (0.0 if rows.offset is None else rows.offset)
    fits = [shrunk_regression(rows.design, y, weights, basis.blocks) for y in linked]
    residuals = [
        (y - fit.coef @ rows.design) / fit.sigma for y, fit in zip(linked, fits, strict=True)
    ]
    spreads = np.sqrt(np.atleast_2d(np.cov(linked, aweights=weights, ddof=0)).diagonal())
    return basis.enriched(rows.gate_design[1:], np.array(residuals) * weights, size), spreads


def _widened(member: Members, factor: float) -> Members:
    return member._replace(
        components=replace(member.components, sigma=factor * member.components.sigma)
    )

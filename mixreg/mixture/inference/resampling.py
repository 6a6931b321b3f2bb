"""Refits to resampled data: the bootstrap of one model, and the null law of a likelihood ratio."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.mixture import runner
from mixreg.mixture.engine import state
from mixreg.mixture.fit.control import Control
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.scaling import DegenerateResponse
from mixreg.mixture.fit.search import search
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

# Replicates that one task runs. The seeds follow the batches, so they must not follow n_jobs.
BATCH = 20
# Keeps a replicate's draws apart from data that were simulated with the same small seed.
SALT = 0x626F6F74


def redrawing(mixture: Mixture, sample: Sample) -> Callable[[np.random.Generator], dict[str, Any]]:
    """Return a function that draws the fields of a sample that depend on its response.

    A censored time keeps its end of follow-up. Any other draws a later one from their Kaplan-Meier
    estimate, as in Davison and Hinkley's conditional bootstrap.
    """
    draw, sides = mixture.sampler(sample), sample.sides
    if sides is None:
        return lambda rng: {"response": draw(rng)[0]}
    order = np.lexsort([sides, sample.y[0]])
    times, ranks = np.r_[sample.y[0, order], np.inf], np.argsort(order)
    hazards = -np.log((1 - sides[order] / np.arange(len(order), 0, -1)).clip(1e-300)).cumsum()

    def censored(rng: np.random.Generator) -> dict[str, Any]:
        later = times[hazards.searchsorted(hazards[ranks] + rng.exponential(size=len(ranks)))]
        ends, y = np.where(sides, sample.y[0], later), draw(rng)[0]
        return {"response": np.minimum(y, ends), "sides": 1.0 * (y[0] > ends)}

    return censored


@dataclass(frozen=True, eq=False)
class Resampler:
    """Refits a mixture to resamples of its data, each time from the fit itself.

    A case bootstrap draws clusters, groups or rows, whichever is the largest that the sample has.
    If the weights are `counts` of rows, the draw is from all the rows that they stand for.
    """

    problem: Problem
    sample: Sample
    mixture: Mixture
    parametric: bool
    counts: bool

    def refits(self, replicates: int, seed: int) -> list[Mixture | None]:
        """Return the refits, labelled as the fit is. One that lost a component is None."""
        batches = [
            (seed, first, min(BATCH, replicates - first)) for first in range(0, replicates, BATCH)
        ]
        return [
            refit
            for batch in self.problem.whole.workers.spread(self._batch, batches)
            for refit in batch
        ]

    @cached_property
    def _inner(self) -> Sample:
        return self.problem.inner(self.sample)

    def _batch(self, batch: tuple[int, int, int]) -> list[Mixture | None]:
        problem, rng = self.problem, np.random.default_rng([*batch[:2], SALT])
        model, theta, K = problem.model, problem.theta(self.mixture), self.mixture.K
        posteriors = runner.report(model, theta, problem.table).posteriors[:K]
        draw = redrawing(self.mixture, self.sample)
        refits: list[Mixture | None] = []
        for _ in range(batch[2]):
            if self.parametric:
                resample = problem.inner(replace(self.sample, **draw(rng)))
            else:
                resample = replace(self._inner, weights=self._weights(rng))
            engine = replace(problem.whole, data=model.table(resample))
            runs = engine.run([theta], state.RAW, problem.final_schedule).ranked("", 1)
            if not runs:
                refits.append(None)
                continue
            found = runner.report(model, runs[0].theta, problem.table).posteriors[:K]
            order = linear_sum_assignment(posteriors @ found.T, maximize=True)[1]
            refits.append(problem.mixture(runs[0].theta).reordered(order))
        return refits

    @cached_property
    def _units(self) -> Ints:
        codes = self.sample.groups if self.sample.clusters is None else self.sample.clusters
        return (
            np.arange(len(self.sample))
            if codes is None
            else np.unique(codes, return_inverse=True)[1]
        )

    def _weights(self, rng: np.random.Generator) -> Floats:
        sample, units = self.sample, self._units
        if self.counts and sample.weights is not None and sample.clusters is None:
            sizes = sample.weights[sample.unit_starts]
            return rng.multinomial(round(sizes.sum()), sizes / sizes.sum())[units].astype(float)
        count = int(units.max()) + 1
        return (
            sample.row_weights
            * np.bincount(rng.integers(count, size=count), minlength=count)[units]
        )


@dataclass(frozen=True, eq=False)
class NullRatios:
    """Twice the log-likelihood ratio of two models, in samples from the smaller one's fit.

    Each of the `models` comes with its K and its sample. Every replicate searches afresh, as the
    fits to the data did.
    """

    null: Mixture
    models: list[tuple[Model, int, Sample]]
    control: Control
    workers: Workers

    def draw(self, replicates: int, seed: int) -> Floats:
        """Return the statistics. A replicate in which a model cannot be fitted is NaN."""
        return np.array(
            self.workers.spread(self._statistic, [[seed, i] for i in range(replicates)])
        )

    def _statistic(self, seed: list[int]) -> float:
        drawn = redrawing(self.null, self.models[0][2])(np.random.default_rng([*seed, SALT]))
        llfs = []
        for model, K, sample in self.models:
            try:
                resample = replace(sample, **drawn)
                problem = Problem.of(model, resample, K, self.control, seed[1], self.workers)
            except DegenerateResponse:
                return np.nan
            llfs.append(search(problem, [K], seed[1])[0].llf)
        return 2 * (llfs[1] - llfs[0])

"""A whole analysis done again on other data: the search for every model, and the choice."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mixreg.core import limits
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.mixture.inference.divergences import divergences
from mixreg.mixture.inference.population import even_units, random_units, unweighted
from mixreg.mixture.inference.resampling import redrawing
from mixreg.mixture.sample import Sample
from mixreg.regression.analysis import Analysis, Settings
from mixreg.regression.data.prepared import Prepared
from mixreg.regression.data.rows import positive
from mixreg.regression.theory.truths import Truth
from mixreg.selection import criteria
from mixreg.selection.choice import Choice

RISK_ROWS, FEWEST_RISK_UNITS = 10_000, 500
SUBSAMPLE_SHARE = 0.8


class Replicate(NamedTuple):
    """Each model's risks against the truth, and the choice of each criterion."""

    risks: Floats
    choices: list[Choice]


class _Silent(Workers):
    """One thread within a task, which hears of an interruption but leaves the bar alone."""

    def __init__(self, outer: Workers):
        super().__init__()
        self._outer = outer

    def checkpoint(self) -> None:
        self._outer.checkpoint()

    def spread(self, task: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return self.map(task, items)


@dataclass(frozen=True, eq=False)
class Replicator:
    """Repeats an analysis. A replicate in which nothing can be chosen is None."""

    prepared: Prepared
    settings: Settings
    truth: Truth
    rules: Sequence[str | float]
    rho: float
    workers: Workers

    def __reduce__(self) -> tuple[type, tuple]:
        # The samples are quicker to code again than to send to another process.
        return Replicator, (
            self.prepared,
            self.settings,
            self.truth,
            self.rules,
            self.rho,
            self.workers,
        )

    @cached_property
    def _samples(self) -> list[Sample]:
        return [self.prepared.sample(kind) for kind in self.prepared.kinds]

    def check_size(self, n: float) -> None:
        """Refuse samples of n units that would not go into memory."""
        lines = sum(len(s.design) + len(s.gate_design) + len(s.y) for s in self._samples)
        limits.check_memory(32 * lines * n * self._rows_per_unit, f"Samples of {n:,.0f} need")

    def risks(self, fitted: Analysis, rng: np.random.Generator, effort: int = 1) -> Floats:
        """Return each model's divergences from the truth, averaged over the covariates."""
        count = effort * max(FEWEST_RISK_UNITS, round(RISK_ROWS / self._rows_per_unit))
        units = even_units(self.truth.sample, count, rng)
        fits = [
            (fit.mixture, rows)
            for each, sample in zip(fitted.searched, self._samples, strict=True)
            for rows in [unweighted(sample, units)]
            for fit in each.fits
        ]
        rows = unweighted(self.truth.sample, units)
        return divergences(self.truth.mixture, rows, fits, self.rho, rng)

    def fresh(self, task: tuple[int, int, int]) -> Replicate | None:
        """Draw covariates and responses anew. The task is a seed, n and the replicate's number."""
        rng = np.random.default_rng(task)
        units = random_units(self.truth.sample, task[1], rng)
        return self._simulated([unweighted(s, units) for s in self._all_samples], rng)

    def bootstrapped(self, task: tuple[int, int]) -> Replicate | None:
        """Draw new responses at the data's own covariates."""
        rng, samples = np.random.default_rng([*task, 1]), self._all_samples
        if self.settings.is_importance_weighted:
            return self._simulated([positive(sample) for sample in samples], rng)
        units = even_units(self.truth.sample, round(samples[0].unit_weights.sum()), rng)
        return self._simulated([unweighted(sample, units) for sample in samples], rng)

    def subsampled(self, task: tuple[int, int]) -> int | None:
        """Return the model that is chosen on a random part of the data.

        Rows drawn with replacement would repeat, and reward components that sit on the repeats.
        """
        rng, samples = np.random.default_rng([*task, 2]), [positive(s) for s in self._samples]
        first = samples[0]
        if first.weights is None or self.settings.is_importance_weighted:
            count = len(first.unit_starts)
            units = rng.permutation(count)[: round(SUBSAMPLE_SHARE * count)]
            samples = [sample.take_units(units) for sample in samples]
        else:
            # Each of the rows that a case weight stands for is kept or left out on its own.
            counts = first.weights[first.unit_starts]
            copies = np.ceil(counts).astype(np.int64)
            kept = rng.binomial(copies, SUBSAMPLE_SHARE) * counts / copies
            weights = np.repeat(kept, np.diff(first.unit_starts, append=len(first)))
            samples = [positive(replace(sample, weights=weights)) for sample in samples]
        with suppress(MixregError):
            return criteria.choose(self._refitted(samples, rng).candidates, self.rules[0]).index
        return None

    @property
    def _all_samples(self) -> list[Sample]:
        return [self.truth.sample, *self._samples]

    @property
    def _rows_per_unit(self) -> float:
        sample = positive(self.truth.sample)
        return len(sample) / len(sample.unit_starts)

    def _simulated(self, drawn: list[Sample], rng: np.random.Generator) -> Replicate | None:
        fields = redrawing(self.truth.mixture, drawn[0])(rng)
        with suppress(MixregError):
            fitted = self._refitted([replace(s, **fields) for s in drawn[1:]], rng)
            choices = [criteria.choose(fitted.candidates, rule) for rule in self.rules]
            return Replicate(self.risks(fitted, rng), choices)
        return None

    def _refitted(self, samples: list[Sample], rng: np.random.Generator) -> Analysis:
        settings, workers = (
            replace(self.settings, seed=int(rng.integers(2**31))),
            _Silent(self.workers),
        )
        analysis = Analysis.of(self.prepared, settings, samples, workers)
        analysis = replace(analysis, samples=samples, workers=workers)
        return analysis.cross_validated() if "cv" in self.rules else analysis

"""Every model that one call fitted, with the data and settings that it was fitted to."""

import math
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mixreg.core.errors import MixregError
from mixreg.core.partitions import Partitions
from mixreg.core.workers import Workers
from mixreg.formula.lazy import REFERENCE_ROWS
from mixreg.mixture.fit.control import Control
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.scaling import DegenerateResponse, Scaling, Totals
from mixreg.mixture.fit.search import Fit, search
from mixreg.mixture.fit.validation import HeldOut, cross_validate, quick
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample
from mixreg.regression.data.prepared import Kind, Prepared
from mixreg.regression.data.rows import positive
from mixreg.selection.candidates import Candidate, Candidates
from mixreg.selection.criteria import MARGIN

FEWEST_GROUPS = 1.5
# Folds are fitted unless each component has so many units per parameter, or the rows are so many.
# All the rows of a Dask frame up to that size are in memory.
REGULAR_UNITS, MOST_TRIED_ROWS = 20, REFERENCE_ROWS


@dataclass(frozen=True)
class Settings:
    """The arguments of the call that later work needs again."""

    Ks: list[int]
    control: Control
    cov_type: str
    is_importance_weighted: bool
    seed: int
    n_jobs: int | None
    progress: bool | str

    def workers(self, label: str = "mixreg") -> Workers:
        """Return workers as the call asked for them."""
        return Workers(self.n_jobs, self.progress, label)


def problem_of(
    prepared: Prepared,
    settings: Settings,
    model: Model,
    rows: Sample | Partitions,
    workers: Workers,
) -> Problem:
    """Prepare a model for the engine."""
    try:
        return Problem.of(model, rows, settings.Ks[-1], settings.control, settings.seed, workers)
    except DegenerateResponse as error:
        raise error.named(prepared.coding.response_names) from None


class Searched(NamedTuple):
    """One kind of model, fitted at each K. Its `model` has no aliased columns."""

    kind: Kind
    model: Model
    scaling: Scaling
    fits: list[Fit]


@dataclass(frozen=True, eq=False)
class Analysis:
    """What the results of one call share. A replicate has its own `samples` and `workers`."""

    prepared: Prepared
    settings: Settings
    totals: Totals
    searched: list[Searched]
    held_out: HeldOut | None = None
    samples: list[Sample] | None = None
    workers: Workers | None = None

    @classmethod
    def of(
        cls,
        prepared: Prepared,
        settings: Settings,
        rows: Iterable[Sample | Partitions],
        workers: Workers,
        fits_of: Callable[[Problem, Kind], list[Fit]] | None = None,
    ) -> Self:
        """Fit each kind to its own `rows`: by a search, unless `fits_of` knows where to start."""
        searched = []
        for kind, own in zip(prepared.kinds, rows, strict=True):
            problem = problem_of(prepared, settings, kind.model, own, workers)
            if fits_of and not problem.obstacle(settings.Ks[0]):
                fits = fits_of(problem, kind)
            else:
                fits = search(problem, settings.Ks, settings.seed)
            searched.append(Searched(kind, problem.model, problem.scaling, fits))
        if all(fit.mixture is None for each in searched for fit in each.fits):
            first = searched[0].fits[0]
            advice = "a smaller K" if first.K > 1 else "more rows"
            raise MixregError(
                f"K = {first.K} cannot be fitted: {first.reason}. Try {advice} or fewer terms."
            )
        return cls(prepared, settings, problem.totals, searched)

    @cached_property
    def models(self) -> list[tuple[Searched, Fit]]:
        """The models, in the order of the selection table."""
        return [(searched, fit) for searched in self.searched for fit in searched.fits]

    @cached_property
    def candidates(self) -> Candidates:
        """What the criteria need to know."""
        models = [
            Candidate(
                searched.kind.arguments,
                *(fit.K, fit.n_params, fit.llf, fit.entropy, fit.status, fit.reason),
                flaw=self._flaw(searched, fit),
                is_identified=self.most_identified >= fit.K,
                relative_entropy=fit.relative_entropy,
                smallest_share=fit.smallest_share,
            )
            for searched, fit in self.models
        ]
        theorem = self.settings.control.kappa, self.settings.control.C
        return Candidates(models, self.n_units, None, theorem, self.held_out, self.trial)

    @cached_property
    def most_identified(self) -> float:
        """The most components that the data could tell apart."""
        if not self.prepared.coding.family.has_trials:
            return math.inf
        # Teicher: a mixture of K binomials is identified by 2K - 1 trials.
        sample = self.sample(0)
        trials = np.add.reduceat(sample.trials, sample.unit_starts).max()  # type: ignore[arg-type]
        return (trials + 1 - len(self.prepared.coding.fixed.names)) // 2

    def _flaw(self, searched: Searched, fit: Fit) -> str:
        family = self.prepared.coding.family
        if fit.mixture is None or fit.K == 1:
            return ""
        if fit.status == "rough":
            return "it gains too little for so many rows"
        groups = fit.sizes[: fit.K].min() * self.n_units / self.totals.unit_weight
        if self.prepared.data.groups is not None and groups < FEWEST_GROUPS:
            return "one of its components holds a single group"
        if (
            any(len(smaller.floored) == smaller.K < fit.K for smaller in searched.fits)
            and not family.support.is_discrete
        ):
            return "fewer components already fit as closely as the data were recorded"
        if fit.smallest_share < min(family.least_share, 0.25 / fit.K):
            return f"a {family.title} component with {fit.smallest_share:.1%} only holds outliers"
        return ""

    def sample(self, kind: int) -> Sample:
        """Return the rows in memory that count, as one kind of model sees them."""
        if self.samples:
            return self.samples[kind]
        return positive(self.prepared.sample(self.prepared.kinds[kind]))

    def is_regular(self, index: int) -> bool:
        """Say whether a model has so many rows that folds would tell nothing new."""
        searched, fit = self.models[index]
        model = searched.model
        own = (model.n_params(2) - model.n_params(1) - model.gate.columns) / model.p
        return self.totals.rows > MOST_TRIED_ROWS or fit.sizes[: fit.K].min() >= REGULAR_UNITS * own

    def trial(self, index: int) -> HeldOut:
        """Return the held-out losses of a model and of the smaller ones of its kind."""
        kind, place = divmod(index, len(self.settings.Ks))
        if self.is_regular(index):
            # Akaike: a parameter costs 1 on new rows. A gain g has a variance near 2g, and gets a
            # margin because it is the best of many maxima.
            fits = self.searched[kind].fits[: place + 1]
            llf, n_params = np.array([(fit.llf, fit.n_params) for fit in fits]).T
            return HeldOut(n_params - llf, MARGIN * np.sqrt(2 * np.abs(llf - llf[:, None])))
        return self._validated([kind], self.settings.Ks[: place + 1], quick(self.settings.control))

    @property
    def n_units(self) -> float:
        """The n of the penalties: groups or rows, each counted as often as its case weight says."""
        totals = self.totals
        return totals.units if self.settings.is_importance_weighted else totals.unit_weight

    def cross_validated(self) -> Self:
        """Return the same models with their held-out losses."""
        if self.held_out is not None:
            return self
        self.prepared.require_memory("Cross-validation")
        kinds, settings = range(len(self.searched)), self.settings
        return replace(self, held_out=self._validated(kinds, settings.Ks, settings.control))

    def _validated(self, kinds: Iterable[int], Ks: list[int], control: Control) -> HeldOut:
        tasks = [(self.prepared.kinds[kind].model, self.sample(kind)) for kind in kinds]
        own = nullcontext(self.workers) if self.workers else self.settings.workers("validation")
        with own as workers:
            return cross_validate(
                tasks, Ks, control, workers, 1 + self.settings.is_importance_weighted
            )

"""Every model that one call fitted, with the data and settings that it was fitted to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from mixreg.core.errors import MixregError
from mixreg.core.partitions import Partitions
from mixreg.core.workers import Workers
from mixreg.mixture.fit.control import Control
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.scaling import DegenerateResponse, Scaling, Totals
from mixreg.mixture.fit.search import Fit, search
from mixreg.mixture.fit.validation import HeldOut, cross_validate
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample
from mixreg.regression.data.prepared import Kind, Prepared
from mixreg.regression.data.rows import positive
from mixreg.selection.candidates import Candidate, Candidates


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

    def problem(self, model: Model, rows: Sample | Partitions, workers: Workers) -> Problem:
        """Prepare a model for the engine."""
        return Problem.of(model, rows, self.Ks[-1], self.control, self.seed, workers)


class Searched(NamedTuple):
    """One kind of model, fitted at each K. Its `model` has no aliased columns."""

    kind: Kind
    model: Model
    scaling: Scaling
    fits: list[Fit]


@dataclass(frozen=True, eq=False)
class Analysis:
    """What the results of one call share."""

    prepared: Prepared
    settings: Settings
    totals: Totals
    searched: list[Searched]
    held_out: HeldOut | None = None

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
            try:
                problem = settings.problem(kind.model, own, workers)
            except DegenerateResponse as error:
                response, fault = prepared.coding.response_names[error.args[0]], error.args[1]
                raise MixregError(
                    f"The response {response} {fault}, so it has no distribution to fit."
                ) from None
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
        coding, control = self.prepared.coding, self.settings.control
        models = [
            Candidate(
                searched.kind.arguments,
                *(fit.K, fit.n_params, fit.llf, fit.entropy, fit.status, fit.reason),
                smallest_share=fit.smallest_share,
            )
            for searched, fit in self.models
        ]
        return Candidates(
            models,
            self.n_units,
            observations=self.totals.weight * len(coding.response_names),
            least_share=coding.family.least_share,
            theorem=(control.kappa, control.C),
            held_out=self.held_out,
        )

    @property
    def n_units(self) -> float:
        """The n of the penalties: groups or rows, each counted as often as its case weight says."""
        totals = self.totals
        return totals.units if self.settings.is_importance_weighted else totals.unit_weight

    def cross_validated(self, workers: Workers, samples: list[Sample] | None = None) -> Self:
        """Return the same models with their held-out losses. `samples` replace the data's own."""
        if self.held_out is not None:
            return self
        prepared, settings = self.prepared, self.settings
        prepared.require_memory("Cross-validation")
        samples = samples or [positive(prepared.sample(kind)) for kind in prepared.kinds]
        tasks = [(kind.model, sample) for kind, sample in zip(prepared.kinds, samples, strict=True)]
        power = 2 if settings.is_importance_weighted else 1
        held_out = cross_validate(
            tasks, settings.Ks, settings.control, settings.seed, workers, power
        )
        return replace(self, held_out=held_out)

"""Cross-validation, with a fresh search in every fold.

The folds and their searches depend on the data alone, so that they are no source of chance.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.mixture.fit.control import Control
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.search import search
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

# One wild row must not decide the choice. A model may lose to the best on a row by as much as if it
# were mixed with a share of that model that is n to this power, and no more.
RESCUE_POWER = -4


class HeldOut(NamedTuple):
    """Minus the held-out log-likelihood of each model, and the errors of their differences."""

    loss: Floats
    paired_error: Floats


class Fold(NamedTuple):
    """The weight that a fold holds out of each unit."""

    number: int
    weights: Floats

    def rest(self, sample: Sample) -> Sample:
        """Return the rows to fit."""
        weights = sample.row_weights - self.weights[np.cumsum(sample.starts_unit) - 1]
        return replace(sample, weights=weights).take_units(
            np.flatnonzero(weights[sample.unit_starts])
        )

    def own(self, sample: Sample) -> Sample:
        """Return the rows that are held out."""
        weights = self.weights[np.cumsum(sample.starts_unit) - 1]
        return replace(sample, weights=weights).take_units(np.flatnonzero(self.weights))

    def mixtures(
        self, model: Model, sample: Sample, Ks: Sequence[int], control: Control, workers: Workers
    ) -> list[Mixture | None]:
        """Search the rest at each K. A start from the fit to all the rows would leak them."""
        # A fold can be degenerate when the whole sample is not.
        with suppress(MixregError):
            if len(rest := self.rest(sample)):
                problem = Problem.of(model, rest, Ks[-1], control, self.number, workers)
                return [fit.mixture for fit in search(problem, Ks, self.number)]
        return [None] * len(Ks)


def folds_of(sample: Sample, count: int, are_counts: bool = True) -> list[Fold]:
    """Deal the units out in the order of their response. One that stands for several is shared."""
    order, weights = sample.fixed_order(), sample.row_weights[sample.unit_starts]
    copies = weights if are_counts and (weights == weights.round()).all() else np.ones(len(weights))
    ends, numbers = np.empty(len(order)), np.arange(count)[:, None]
    ends[order] = copies[order].cumsum()
    dealt = (ends + numbers) // count - (ends - copies + numbers) // count
    return [Fold(*fold) for fold in enumerate(dealt * (weights / copies)) if fold[1].any()]


def quick(control: Control) -> Control:
    """Return a search that is just good enough to tell which models predict."""
    tolerance, iterations = max(control.tolerance, 1e-4), min(control.max_iterations, 30)
    starts = -(-control.starts // 4)
    return replace(control, starts=starts, tolerance=tolerance, max_iterations=iterations)


def cross_validate(
    tasks: Sequence[tuple[Model, Sample]],
    Ks: Sequence[int],
    control: Control,
    workers: Workers,
    weight_power: int = 1,
) -> HeldOut:
    """Score each model at each K, in that order. The samples must have the same rows."""
    first = tasks[0][1]
    folds = folds_of(first, control.folds, weight_power == 1)
    jobs = [(model, sample, fold) for model, sample in tasks for fold in folds]
    scored = iter(workers.spread(partial(_losses, Ks, control, workers), jobs))
    losses = np.vstack([np.hstack([next(scored) for _ in folds]) for _ in tasks])
    held = np.concatenate([fold.weights[fold.weights > 0] for fold in folds])
    sizes = np.diff(first.unit_starts, append=len(first))
    sizes = np.concatenate([sizes[fold.weights > 0] for fold in folds])
    # With random effects, a wild group is one wild draw.
    margins = (
        -RESCUE_POWER * np.log(max(held.sum(), 2)) * sizes ** (not tasks[0][0].family.is_mixed)
    )
    losses = np.minimum(losses, np.fmin.reduce(losses, axis=0) + margins)
    totals = losses @ held
    centred = (losses - totals[:, None] / held.sum()) * held ** (weight_power / 2)
    products = centred @ centred.T
    variances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    return HeldOut(totals, np.sqrt(variances.clip(0)))


def _losses(
    Ks: Sequence[int], control: Control, workers: Workers, job: tuple[Model, Sample, Fold]
) -> Floats:
    model, sample, fold = job
    own = fold.own(sample)
    losses = np.full((len(Ks), len(own.unit_starts)), np.nan)
    for row, mixture in zip(
        losses, fold.mixtures(model, sample, Ks, control, workers), strict=True
    ):
        if mixture is not None:
            row[:] = -mixture.logpdf(own)[own.unit_starts]
    return losses

"""Cross-validation of a collection of models, with a fresh search in every fold."""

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
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample


class HeldOut(NamedTuple):
    """Minus the held-out log-likelihood of each model, and the errors of their differences."""

    loss: Floats
    paired_error: Floats


def cross_validate(
    tasks: Sequence[tuple[Model, Sample]],
    Ks: Sequence[int],
    control: Control,
    seed: int,
    workers: Workers,
    weight_power: int = 1,
) -> HeldOut:
    """Score each model at each K, in that order. The samples must have the same rows.

    Units are held out whole. A start from the fit to all the data would leak the held-out rows.
    """
    first = tasks[0][1]
    weights = first.row_weights[first.unit_starts]
    folds = _folds(weights, control.folds, weight_power == 1, np.random.default_rng(seed))
    jobs = [(model, sample, fold) for model, sample in tasks for fold in folds]
    scored = iter(workers.spread(partial(_losses, Ks, control, seed, workers), jobs))
    losses = np.vstack([np.hstack([next(scored) for _ in folds]) for _ in tasks])
    held = np.concatenate([fold[fold > 0] for fold in folds])
    # One wild row must not decide the choice. A model may lose to the best on a row by as much as
    # if it were mixed with a share 1/n² of that model, and no more.
    sizes = np.diff(first.unit_starts, append=len(first))
    margins = (
        2 * np.log(max(weights.sum(), 2)) * np.concatenate([sizes[fold > 0] for fold in folds])
    )
    losses = np.minimum(losses, np.fmin.reduce(losses, axis=0) + margins)
    totals = losses @ held
    centred = (losses - totals[:, None] / held.sum()) * held ** (weight_power / 2)
    products = centred @ centred.T
    variances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    return HeldOut(totals, np.sqrt(variances.clip(0)))


def _folds(weights: Floats, count: int, are_counts: bool, rng: np.random.Generator) -> list[Floats]:
    # The weight that each fold holds out of each unit. A unit that stands for several is shared.
    if are_counts and weights.max() > 1 and (weights == weights.round()).all():
        held = rng.multinomial(weights.astype(int), np.full(count, 1 / count)).T * 1.0
    else:
        held = weights * (rng.permutation(len(weights)) % count == np.arange(count)[:, None])
    return [fold for fold in held if fold.any()]


def _losses(Ks: Sequence[int], control: Control, seed: int, workers: Workers, job: tuple) -> Floats:
    model, sample, held = job
    rest = sample.row_weights - held[np.cumsum(sample.starts_unit) - 1]
    train = replace(sample, weights=rest).take_units(np.flatnonzero(rest[sample.unit_starts]))
    test = sample.take_units(np.flatnonzero(held))
    losses = np.full((len(Ks), np.count_nonzero(held)), np.nan)
    if len(train) == 0:
        return losses
    # A fold can be degenerate when the whole sample is not.
    with suppress(MixregError):
        fits = search(Problem.of(model, train, Ks[-1], control, seed, workers), Ks, seed)
        for row, fit in zip(losses, fits, strict=True):
            if fit.mixture is not None:
                row[:] = -fit.mixture.logpdf(test)[test.unit_starts]
    return losses

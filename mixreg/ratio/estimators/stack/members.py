"""The models of the stack, each with its held-out log ratios."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.kernels import KernelBasis, spacing
from mixreg.ratio.estimators.labelled import FOLDS, Labelled
from mixreg.ratio.estimators.loss import LARGEST_RATIO
from mixreg.ratio.estimators.models import Basis, LogisticRatio, RatioModel
from mixreg.ratio.estimators.named.ulsif import with_constant
from mixreg.ratio.estimators.pieces import ONE, TermBasis, line, logarithm
from mixreg.ratio.estimators.problem import RatioProblem
from mixreg.ratio.estimators.scaling import bounded
from mixreg.ratio.estimators.stack.stepwise import Dictionary, forward_search

_LEAST_RATIO = 0.05
"""A clipped ratio of zero at a test row would have infinite log-loss, so uLSIF stops here."""
_CENTERS = 24
_MANY_ROWS = 12_000


class Member(NamedTuple):
    """A model of bounded rows, and its log ratio at each row from a fit without that row."""

    model: RatioModel
    held: Floats


def least_squares(problem: RatioProblem, data: Labelled) -> tuple[Member, Tuning]:
    """Fit uLSIF, which is smooth in every column at once."""
    parts = list(zip(data.split(data.rows), data.unit_masses, strict=True))
    train, test = (Blocks.of(rows, mass if np.ndim(mass) else None) for rows, mass in parts)
    pilots = bounded(problem.pilots[0]), bounded(problem.pilots[1])
    own = replace(problem, train=train, test=test, pilots=pilots, centers=bounded(problem.centers))
    model, tuning, fit = with_constant(own)
    penalty = np.array([tuning.best("penalty")])
    held = [
        fit.left_out(model.basis.features(rows), is_test, penalty, mass)[0]
        for is_test, (rows, mass) in zip((False, True), parts, strict=True)
    ]
    logs = np.log(np.maximum(np.concatenate(held), _LEAST_RATIO))
    return Member(replace(model, floor=_LEAST_RATIO), logs), tuning


def log_linear(data: Labelled, columns: Ints, workers: Workers) -> Member:
    """Fit a ridge on the columns and the logs of skewed ones, for many small shifts."""
    pieces = [line(column) for column in columns]
    for column in columns:
        pieces += logarithm(column, np.sort(data.rows[:, column]))
    basis = TermBasis(np.array([(ONE, piece) for piece in pieces]))
    return _ridge(data, basis, 10.0 ** np.arange(3, -2.1, -0.5), workers)


def kernel_logistic(data: Labelled, columns: Ints, workers: Workers) -> Member:
    """Fit kernels in a few columns, where the others cannot blur the distances."""
    centers = np.vstack([rows[:_CENTERS] for rows in data.split(data.rows)])
    typical = spacing(data.rows[:: len(data.rows) // 128 + 1, columns], centers[:, columns]).typical
    bases = (KernelBasis(centers, typical * share, columns) for share in (1, 0.5, 0.25))
    penalties = 10.0 ** np.arange(1, -4.1, -1)
    return _descend(data, (_ridge(data, basis, penalties, workers) for basis in bases), 0.0)


def stepwise(data: Labelled, dictionary: Dictionary, workers: Workers) -> tuple[Member, Ints]:
    """Search afresh without each fold, and average. Also return the columns that most folds use."""
    folds = data.folds(FOLDS if len(data.rows) <= _MANY_ROWS else 3)
    held, count = np.empty(len(folds)), folds.max() + 1
    found = [
        forward_search(data, data.mass * (folds != k), dictionary, workers) for k in range(count)
    ]
    votes = np.zeros(data.rows.shape[1])
    for fold, (terms, coef) in enumerate(found):
        features = TermBasis(terms).features(data.rows[folds == fold])
        held[folds == fold] = coef[0] + features @ coef[1:] - data.prior
        votes[terms[(terms != ONE).any(axis=2)][:, 0].astype(int)] += 1
    terms, places = np.unique(np.vstack([terms for terms, _ in found]), axis=0, return_inverse=True)
    coef = np.bincount(places, np.concatenate([coef[1:] for _, coef in found]), len(terms)) / count
    intercept = float(np.mean([coef[0] for _, coef in found]) - data.prior)
    model = LogisticRatio(TermBasis(terms), coef, intercept, LARGEST_RATIO)
    return Member(model, held), np.flatnonzero(votes > count / 2)


def _ridge(data: Labelled, basis: Basis, penalties: Floats, workers: Workers) -> Member:
    path = data.ridge_path(basis.features(data.rows), penalties, 0.05, workers)
    members = (
        Member(LogisticRatio(basis, coef[1:], float(coef[0] - data.prior), LARGEST_RATIO), held)
        for coef, held in path
    )
    return _descend(data, members, 0.5)


def _descend(data: Labelled, members: Iterator[Member], patience: float) -> Member:
    """Return the best of ever more flexible members, once one does worse by over `patience`."""
    least = data.loss((best := next(members)).held)
    for member in members:
        if (loss := data.loss(member.held)) > least + patience:
            break
        if loss < least:
            best, least = member, loss
    return best

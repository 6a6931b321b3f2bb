"""LSIF: least squares with coefficients that may not be negative, under an L1 penalty."""

from functools import partial

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.grids import ladder
from mixreg.ratio.estimators.kernels import KernelBasis
from mixreg.ratio.estimators.loss import CONSTANT_LOSS, held_out_scores
from mixreg.ratio.estimators.models import KernelRatio
from mixreg.ratio.estimators.named.ulsif import CAUTION
from mixreg.ratio.estimators.problem import Estimate, RatioProblem, cross_validated
from mixreg.ratio.estimators.quadratic import nonnegative_minimum, steadied, track_path
from mixreg.ratio.estimators.ridge import paired_moments


def fit_lsif(problem: RatioProblem) -> Estimate:
    """Choose the bandwidth and the point on the path, then solve there with all rows."""
    by_folds, workers = problem.settings.criterion == "cv", problem.workers
    rows = problem.tuning_rows

    def at_bandwidth(bandwidth: float, penalties: Floats) -> Floats:
        basis = KernelBasis(problem.centers, bandwidth)
        features = basis.features(rows[0]), basis.features(rows[1])
        if by_folds:
            solve = partial(_solutions, penalties=penalties, workers=workers)
            scores = held_out_scores(*cross_validated(solve, *features))
        else:
            loss = information_criterion(*features, penalties)
            scores = np.column_stack([loss, CONSTANT_LOSS - loss, np.full_like(loss, np.nan)])
        # A ratio of zero everywhere has a score without noise, but is no answer.
        is_zero = penalties >= features[1].mean(axis=0).max()
        return scores if is_zero.all() else np.where(is_zero[:, None], np.nan, scores)

    # Kernels are at most 1, and so is the penalty at which the path starts.
    penalties = ladder(1.0, 10**0.25, -16, -1, reach=(-16, -1))
    criterion = "cross-validated loss" if by_folds else "information criterion"
    tuning = problem.tune(criterion, at_bandwidth, penalties, caution=CAUTION)
    basis = KernelBasis(problem.centers, tuning.best("bandwidth"))
    ((train, test),) = paired_moments(problem.train, problem.test, basis.bases, 0.0, workers)
    coef = nonnegative_minimum(steadied(train.square), test.mean - tuning.best("penalty"))
    return Estimate(KernelRatio(basis, coef), tuning)


def _solutions(train: Floats, test: Floats, penalties: Floats, workers: Workers) -> Floats:
    workers.checkpoint()
    path = track_path(train.T @ train / len(train), test.mean(axis=0), until=penalties.min())
    return path.at(penalties)


def information_criterion(train: Floats, test: Floats, penalties: Floats) -> Floats:
    """Return the fitted loss plus its optimism at each penalty, from the rows' features.

    The paper counts the noise of the training sample only. That of the test sample is added,
    since it is as large unless that sample is much the bigger.
    """
    square = steadied(train.T @ train / len(train))
    criteria = []
    for coef in _solutions(train, test, penalties, Workers()):
        free, ratios = coef > 0, train @ coef
        noise = np.zeros((free.sum(), free.sum()))
        for terms in (train[:, free] * ratios[:, None], test[:, free]):
            centred = terms - terms.mean(axis=0)
            noise += centred.T @ centred / len(terms) ** 2
        optimism = np.trace(np.linalg.solve(square[np.ix_(free, free)], noise))
        criteria.append(0.5 * np.mean(ratios**2) - np.mean(test @ coef) + optimism)
    return np.array(criteria)

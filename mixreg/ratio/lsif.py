"""LSIF: least squares with coefficients that may not be negative, under an L1 penalty."""

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.grids import each_bandwidth, ladder, search
from mixreg.ratio.kernels import KernelBasis, kernel_bases
from mixreg.ratio.loss import CONSTANT_LOSS, held_out_scores
from mixreg.ratio.models import KernelRatio
from mixreg.ratio.problem import Estimate, Problem, folds
from mixreg.ratio.quadratic import nonnegative_minimum, steadied, track_path
from mixreg.ratio.ridge import paired_moments
from mixreg.ratio.samples import Sample
from mixreg.ratio.ulsif import CAUTION


def fit_lsif(problem: Problem) -> Estimate:
    """Choose the bandwidth and the point on the path, then solve there with all rows."""
    by_folds, workers = problem.settings.criterion == "cv", problem.workers
    rows = problem.tuning_rows

    def at_bandwidth(bandwidth: float, penalties: Floats) -> Floats:
        basis = KernelBasis(problem.centers, bandwidth)
        features = basis.features(rows[0]), basis.features(rows[1])
        if by_folds:
            scores = cross_validate(*features, penalties, workers)
        else:
            loss = information_criterion(*features, penalties)
            scores = np.column_stack([loss, CONSTANT_LOSS - loss, np.full_like(loss, np.nan)])
        # A ratio of zero everywhere has a score without noise, but is no answer.
        is_zero = penalties >= features[1].mean(axis=0).max()
        return scores if is_zero.all() else np.where(is_zero[:, None], np.nan, scores)

    # Kernels are at most 1, and so is the penalty at which the path starts.
    penalties = problem.penalties(ladder(1.0, 10**0.25, -16, -1, reach=(-16, -1)))
    criterion = "cross-validated loss" if by_folds else "information criterion"
    score = each_bandwidth(at_bandwidth, workers)
    tuning = search(criterion, score, problem.bandwidths(), penalties, workers, caution=CAUTION)
    basis = KernelBasis(problem.centers, tuning.best("bandwidth"))
    square, mean = normal_equations(basis, problem.train, problem.test, workers)
    coef = nonnegative_minimum(steadied(square), mean - tuning.best("penalty"))
    return Estimate(KernelRatio(basis, coef), tuning)


def normal_equations(
    basis: KernelBasis, train: Sample, test: Sample, workers: Workers
) -> tuple[Floats, Floats]:
    """Return the kernels' mean outer product over `train` and their mean over `test`."""
    bases = kernel_bases(basis.centers, [basis.bandwidth])
    ((of_train, of_test),) = paired_moments(train, test, bases, 0.0, workers)
    return of_train.square, of_test.mean


def _solutions(train: Floats, test: Floats, penalties: Floats) -> Floats:
    path = track_path(train.T @ train / len(train), test.mean(axis=0), until=penalties.min())
    return path.at(penalties)


def cross_validate(train: Floats, test: Floats, penalties: Floats, workers: Workers) -> Floats:
    """Return `loss_scores` at each penalty, from the features of shuffled rows."""
    at_train, at_test = (np.empty((len(penalties), len(phi))) for phi in (train, test))
    for out_train, out_test in folds(len(train), len(test)):
        workers.checkpoint()
        coef = _solutions(np.delete(train, out_train, 0), np.delete(test, out_test, 0), penalties)
        at_train[:, out_train] = coef @ train[out_train].T
        at_test[:, out_test] = coef @ test[out_test].T
    return held_out_scores(at_train, at_test)


def information_criterion(train: Floats, test: Floats, penalties: Floats) -> Floats:
    """Return the fitted loss plus its optimism at each penalty, from the rows' features.

    The paper counts the noise of the training sample only. That of the test sample is added,
    since it is as large unless that sample is much the bigger.
    """
    square = steadied(train.T @ train / len(train))
    criteria = []
    for coef in _solutions(train, test, penalties):
        free, ratios = coef > 0, train @ coef
        noise = np.zeros((free.sum(), free.sum()))
        for terms in (train[:, free] * ratios[:, None], test[:, free]):
            centred = terms - terms.mean(axis=0)
            noise += centred.T @ centred / len(terms) ** 2
        optimism = np.trace(np.linalg.solve(square[np.ix_(free, free)], noise))
        criteria.append(0.5 * np.mean(ratios**2) - np.mean(test @ coef) + optimism)
    return np.array(criteria)

"""KLIEP: the positive sum of kernels that makes the test sample most likely."""

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks
from mixreg.ratio.estimators.kernels import KernelBasis, moments
from mixreg.ratio.estimators.loss import LARGEST_RATIO, checked_gain
from mixreg.ratio.estimators.models import KernelRatio
from mixreg.ratio.estimators.problem import Estimate, RatioProblem, cross_validated
from mixreg.ratio.estimators.quadratic import nonnegative_minimum, steadied

_LEAST_MASS = 0.01
"""A kernel with less than this over the whole training sample could take any coefficient."""
_MOST_STEPS = 100


def fit_kliep(problem: RatioProblem) -> Estimate:
    """Choose the bandwidth by cross-validation, then fit to all rows."""
    workers, rows, gains = problem.workers, problem.tuning_rows, {}

    def solve(train: Floats, test: Floats) -> Floats:
        return maximise(train.mean(axis=0), len(train), Blocks.of(test), 1e-3, workers)

    def cross_validate(bandwidth: float, _: Floats) -> Floats:
        held = cross_validated(solve, *map(KernelBasis(problem.centers, bandwidth).features, rows))
        at_train, at_test = (np.minimum(ratios, LARGEST_RATIO) for ratios in held)
        # Held-out training rows expose a fit that gains by piling weight where it saw none.
        loss = at_train.mean() - 1 - np.log(at_test).mean()
        error = (at_train.var() / len(at_train) + np.log(at_test).var() / len(at_test)) ** 0.5
        gains[bandwidth] = {"Kullback-Leibler loss": (-loss, error)}
        return np.array([[loss, *checked_gain(at_train, at_test)]])

    tuning = problem.tune("cross-validated Kullback-Leibler loss", cross_validate)
    basis = KernelBasis(problem.centers, tuning.best("bandwidth"))
    (train,) = moments(problem.train, basis.bases, workers, squares=False)
    likely = problem.test.mapped(basis.features, len(basis.centers))
    coef = maximise(train.mean, train.size, likely, 1e-7, workers)
    return Estimate(KernelRatio(basis, coef), tuning, gains=gains[basis.bandwidth])


def maximise(
    train_mean: Floats, train_size: int, test: Blocks, gap: float, workers: Workers
) -> Floats:
    """Maximise the mean log ratio over the `test` features, to within `gap`.

    The ratio's training mean is held at 1. In terms of each kernel's share of that mean, this is
    the likelihood of a mixture's proportions, and Newton steps on them converge in a few passes.
    """
    used = train_mean >= min(_LEAST_MASS / train_size, train_mean.max())
    means = train_mean[used]

    def expansion(shares: Floats) -> tuple[float, Floats, Floats]:
        def sums(block: Floats) -> Floats:
            parts = block[:, used] / means
            ratios = parts @ shares
            parts /= ratios[:, None]
            head = [np.log(ratios).sum()], parts.sum(axis=0), (parts.T @ parts).ravel()
            return np.concatenate(head)

        total = test.total(sums, workers) / len(test)
        count = len(shares)
        return total[0], total[1 : count + 1], total[count + 1 :].reshape(count, count)

    shares = np.full(len(means), 1 / len(means))
    value, slope, curvature = expansion(shares)
    for _ in range(_MOST_STEPS):
        if np.log(slope.max()) < gap:
            break
        scale = 1 / np.sqrt(np.maximum(curvature.diagonal(), 1e-6))
        square = steadied(curvature * np.outer(scale, scale))
        target = scale * nonnegative_minimum(square, scale * (2 * slope - 1))
        # A full step can leave a row with next to no ratio, from which Newton recovers slowly.
        for step in (0.99 if np.log(slope.max()) < 0.05 else 0.8) * 0.5 ** np.arange(12):
            trial = shares + step * (target - shares)
            trial /= trial.sum()
            if (found := expansion(trial))[0] > value:
                shares, (value, slope, curvature) = trial, found
                break
        else:
            break
    coef = np.zeros_like(train_mean)
    coef[used] = shares / means
    return coef

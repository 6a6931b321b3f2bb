"""KLIEP: the positive sum of kernels that makes the test sample most likely."""

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.grids import Axis, each_bandwidth, search
from mixreg.ratio.kernels import KernelBasis, kernel_bases, moments
from mixreg.ratio.loss import LARGEST_RATIO, checked_gain
from mixreg.ratio.models import KernelRatio
from mixreg.ratio.problem import Estimate, Problem, folds
from mixreg.ratio.quadratic import nonnegative_minimum, steadied
from mixreg.ratio.samples import ArraySample, MappedSample, Sample

_LEAST_MASS = 0.01
"""A kernel with less than this over the whole training sample could take any coefficient."""
_MOST_STEPS = 100


def fit_kliep(problem: Problem) -> Estimate:
    """Choose the bandwidth by cross-validation, then fit to all rows."""
    workers, rows = problem.workers, problem.tuning_rows

    def cross_validate(bandwidth: float, _: Floats) -> Floats:
        train, test = map(KernelBasis(problem.centers, bandwidth).features, rows)
        at_train, at_test = np.empty(len(train)), np.empty(len(test))
        for out_train, out_test in folds(len(train), len(test)):
            kept, likely = np.delete(train, out_train, 0), np.delete(test, out_test, 0)
            coef = maximise(kept.mean(axis=0), len(kept), ArraySample(likely), 1e-3, workers)
            at_train[out_train], at_test[out_test] = train[out_train] @ coef, test[out_test] @ coef
        at_train, at_test = np.minimum(at_train, LARGEST_RATIO), np.minimum(at_test, LARGEST_RATIO)
        # Held-out training rows expose a fit that gains by piling weight where it saw none.
        loss = at_train.mean() - 1 - np.log(at_test).mean()
        return np.array([[loss, *checked_gain(at_train, at_test)]])

    tuning = search(
        "cross-validated Kullback-Leibler loss",
        each_bandwidth(cross_validate, workers),
        problem.bandwidths(),
        Axis(np.array([np.nan])),
        workers,
    )
    basis = KernelBasis(problem.centers, tuning.best("bandwidth"))
    bases = kernel_bases(basis.centers, [basis.bandwidth])
    (train,) = moments(problem.train, bases, workers, squares=False)
    test = MappedSample(problem.test, basis.features, len(basis.centers))
    return Estimate(
        KernelRatio(basis, maximise(train.mean, train.size, test, 1e-7, workers)), tuning
    )


def maximise(
    train_mean: Floats, train_size: int, test: Sample, gap: float, workers: Workers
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

        total = test.total(sums, workers) / test.shape[0]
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

"""The ratio as the odds that a row is a test row, from a kernel logistic regression."""

from functools import partial

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.ratio.estimators.grids import ladder
from mixreg.ratio.estimators.kernels import KernelBasis
from mixreg.ratio.estimators.logistic import expansion, minimise, spared, with_intercept
from mixreg.ratio.estimators.loss import SQUARED_ERROR
from mixreg.ratio.estimators.models import LogisticRatio
from mixreg.ratio.estimators.problem import Estimate, RatioProblem

_PENALTIES = ladder(1.0, 10**0.5, -8, 6, reach=(-12, 6))
_PATIENCE = 2


def fit_logreg(problem: RatioProblem) -> Estimate:
    """Choose the bandwidth and the penalty by leave-one-out log-loss, then fit to all rows."""
    data, gains = problem.labelled, {}

    def at_bandwidth(bandwidth: float, penalties: Floats) -> Floats:
        features = KernelBasis(problem.centers, bandwidth).features(data.rows)
        path = data.ridge_path(features, penalties[::-1], 1e-3, problem.workers)
        scores, rises, total = np.full((len(penalties), 3), np.nan), 0, data.mass.sum()
        for index, (_, logs) in zip(reversed(range(len(penalties))), path, strict=True):
            found = gains[bandwidth, penalties[index]] = data.gains(logs)
            scores[index] = data.loss(logs) / total, *found[SQUARED_ERROR]
            rises += scores[index, 0] > np.nanmin(scores[:, 0]) + 1 / total
            if rises == _PATIENCE and not problem.settings.penalty:
                break
        return scores

    tuning = problem.tune("leave-one-out log-loss", at_bandwidth, _PENALTIES)
    bandwidth, penalty = tuning.best("bandwidth"), tuning.best("penalty")
    model = _fit_odds(problem, KernelBasis(problem.centers, bandwidth), penalty)
    return Estimate(model, tuning, gains=gains[bandwidth, penalty])


def _fit_odds(problem: RatioProblem, basis: KernelBasis, penalty: float) -> LogisticRatio:
    workers, data, (n, m) = problem.workers, problem.labelled, problem.sizes
    ((coef, _),) = data.ridge_path(basis.features(data.rows), np.array([penalty]), 1e-9, workers)
    prior = data.prior

    def expand(coef: Floats) -> Floats:
        def sums(label: float, block: Floats, mass: Floats) -> Floats:
            return expansion(with_intercept(basis.features(block)), label, coef, mass)

        of_train = problem.train.weighted_total(partial(sums, 0.0), workers)
        return of_train + problem.test.weighted_total(partial(sums, 1.0), workers)

    if len(data.rows) < n + m:
        coef[0] -= prior
        coef[0] += (prior := np.log(m / n))
        coef = minimise(expand, coef, spared(penalty, len(coef) - 1), workers, 1e-3).coef
    # The weights average 1, so n training rows can give no evidence of a ratio above n.
    return LogisticRatio(basis, coef[1:], float(coef[0] - prior), float(n))

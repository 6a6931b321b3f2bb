"""The ratio as the odds that a row is a test row, from a ridge logistic regression."""

from functools import partial

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.ratio.estimators.grids import Tuning, ladder
from mixreg.ratio.estimators.kernels import KernelBasis
from mixreg.ratio.estimators.logistic import (
    Optimum,
    expansion,
    left_out_odds,
    log_loss,
    minimise,
    spared,
    with_intercept,
)
from mixreg.ratio.estimators.loss import checked_gain, ratio_from_log
from mixreg.ratio.estimators.models import Basis, LogisticRatio
from mixreg.ratio.estimators.problem import ABSENT, Estimate, RatioProblem

CRITERION = "leave-one-out log-loss"
PENALTIES = ladder(1.0, 10**0.5, -8, 6, reach=(-12, 6))
_PATIENCE = 2


def fit_logreg(problem: RatioProblem) -> Estimate:
    """Fit kernel logistic regression."""
    tuning = tune_kernels(problem)
    basis = KernelBasis(problem.centers, tuning.best("bandwidth"))
    return Estimate(fit_odds(problem, basis, tuning.best("penalty")), tuning)


def tune_kernels(problem: RatioProblem) -> Tuning:
    """Choose the bandwidth and the penalty of kernel logistic regression."""

    def at_bandwidth(bandwidth: float, penalties: Floats) -> Floats:
        return score_odds(problem, penalties, KernelBasis(problem.centers, bandwidth))

    return problem.tune(CRITERION, at_bandwidth, PENALTIES)


def tune_penalty(problem: RatioProblem, basis: Basis) -> Tuning:
    """Choose the penalty for a basis that has no bandwidth."""
    return problem.tune(CRITERION, lambda _, at: score_odds(problem, at, basis), PENALTIES, ABSENT)


def labelled_rows(problem: RatioProblem) -> tuple[Floats, Floats]:
    """Return the tuning rows of both samples, and labels that are 1 for the test rows."""
    train, test = problem.tuning_rows
    return np.vstack([train, test]), np.repeat([0.0, 1.0], [len(train), len(test)])


def score_ratios(logs: Floats, labels: Floats) -> Floats:
    """Return the log-loss, the gain and its standard error, of held-out log ratios."""
    loss = log_loss(logs + _prior(labels.sum(), len(labels)), labels).mean()
    ratios = ratio_from_log(logs)
    return np.array([loss, *checked_gain(ratios[labels == 0], ratios[labels == 1])])


def _prior(tests: float, rows: float) -> float:
    return float(np.log(tests / (rows - tests)))


def score_odds(problem: RatioProblem, penalties: Floats, basis: Basis) -> Floats:
    """Return `score_ratios` at each penalty. The descent stops once scores are clearly rising."""
    rows, labels = labelled_rows(problem)
    design = with_intercept(basis.features(rows))
    prior, count = _prior(labels.sum(), len(labels)), design.shape[1] - 1
    # The samples' sizes are fixed by design, so a row's leaving must not move the prior odds.
    prior_shift = np.where(labels == 1, -1 / (labels.sum() - 1), 1 / ((1 - labels).sum() - 1))
    fit: Floats | Optimum = np.append(prior, np.zeros(count))
    scores, rises = np.full((len(penalties), 3), np.nan), 0
    for index in reversed(range(len(penalties))):
        ridge = spared(penalties[index], count)
        fit = minimise(partial(expansion, design, labels), fit, ridge, problem.workers, 1e-3)
        logs = left_out_odds(design, labels, fit, ridge) - prior - prior_shift
        scores[index] = score_ratios(logs, labels)
        rises += scores[index, 0] > np.nanmin(scores[:, 0]) + 1 / len(labels)
        if rises == _PATIENCE and not problem.settings.penalty:
            break
    return scores


def fit_odds(problem: RatioProblem, basis: Basis, penalty: float) -> LogisticRatio:
    """Fit the log-odds to all rows, by sums over blocks."""
    workers, (rows, labels) = problem.workers, labelled_rows(problem)
    design = with_intercept(basis.features(rows))
    ridge, prior = spared(penalty, design.shape[1] - 1), _prior(labels.sum(), len(labels))
    coef = np.append(prior, np.zeros(len(ridge) - 1))
    coef = minimise(partial(expansion, design, labels), coef, ridge, workers).coef

    def expand(coef: Floats) -> Floats:
        def sums(label: float, block: Floats) -> Floats:
            return expansion(with_intercept(basis.features(block)), label, coef)

        of_train = problem.train.total(partial(sums, 0.0), workers)
        return of_train + problem.test.total(partial(sums, 1.0), workers)

    if len(rows) < sum(problem.sizes):
        coef[0] -= prior
        coef[0] += (prior := _prior(problem.sizes[1], sum(problem.sizes)))
        coef = minimise(expand, coef, ridge, workers, 1e-3).coef
    # The weights average 1, so n training rows can give no evidence of a ratio above n.
    return LogisticRatio(basis, coef[1:], float(coef[0] - prior), float(problem.sizes[0]))

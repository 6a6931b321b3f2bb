"""Ridge logistic regression by Newton's method, with approximate leave-one-out log-odds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers

_MOST_STEPS = 60


def chance_of(odds: Floats) -> Floats:
    """Return the probability at these log-odds."""
    return 0.5 + 0.5 * np.tanh(0.5 * odds)


def log_loss(odds: Floats, labels: Floats | float) -> Floats:
    """Return each row's negative log-likelihood, from its log-odds."""
    return np.log1p(np.exp(-np.abs(odds))) + np.maximum(odds, 0.0) - labels * odds


def with_intercept(features: Floats) -> Floats:
    """Return the features after a column of ones."""
    return np.column_stack([np.ones(len(features)), features])


def spared(penalty: float, features: int) -> Floats:
    """Return a ridge that spares the intercept."""
    return np.append(0.0, np.full(features, penalty))


def expansion(
    design: Floats,
    labels: Floats | float,
    coef: Floats,
    weights: Floats | float = 1.0,
    offset: Floats | float = 0.0,
) -> Floats:
    """Return the loss, its gradient and its Hessian, as one bordered matrix that adds over rows."""
    odds = design @ coef + offset
    chance = chance_of(odds)
    rooted = design * np.sqrt(weights * chance * (1 - chance))[:, None]
    sums = np.zeros((len(coef) + 1, len(coef) + 1))
    sums[0, 0] = np.sum(weights * log_loss(odds, labels))
    sums[0, 1:] = (weights * (chance - labels)) @ design
    sums[1:, 1:] = rooted.T @ rooted
    return sums


class Optimum(NamedTuple):
    """Coefficients, and the `expansion` of the loss there."""

    coef: Floats
    sums: Floats

    def hessian(self, ridge: Floats) -> Floats:
        """Return the Hessian of the penalised loss."""
        square = self.sums[1:, 1:]
        return square + np.diag(2 * ridge + 1e-12 * (square.diagonal() + 1))


def minimise(
    expand: Callable[[Floats], Floats],
    start: Floats | Optimum,
    ridge: Floats,
    workers: Workers,
    tolerance: float = 1e-9,
    propose: Callable[[Floats, Floats, Floats], Floats] | None = None,
) -> Optimum:
    """Minimise the loss plus ``ridge @ coef**2``, until a step would gain under `tolerance`.

    Under constraints, `propose` takes the coefficients, slope and Hessian to the next coefficients.
    """
    best = start if isinstance(start, Optimum) else Optimum(start, expand(start))
    for _ in range(_MOST_STEPS):
        workers.checkpoint()
        value = best.sums[0, 0] + ridge @ best.coef**2
        slope = best.sums[0, 1:] + 2 * ridge * best.coef
        hessian = best.hessian(ridge)
        step = (
            best.coef - propose(best.coef, slope, hessian)
            if propose
            else np.linalg.solve(hessian, slope)
        )
        if step @ hessian @ step < 2 * tolerance + 1e-13 * value:
            break
        for length in 0.5 ** np.arange(30):
            coef = best.coef - length * step
            if (sums := expand(coef))[0, 0] + ridge @ coef**2 < value:
                best = Optimum(coef, sums)
                break
        else:
            break
    return best


def left_out_odds(
    design: Floats,
    labels: Floats,
    fit: Optimum,
    ridge: Floats,
    weights: Floats | float = 1.0,
    offset: Floats | float = 0.0,
) -> Floats:
    """Return each row's log-odds after one Newton step from `fit` towards the fit without it."""
    odds = design @ fit.coef + offset
    chance = chance_of(odds)
    reach = weights * np.einsum("ij,ij->i", design @ np.linalg.inv(fit.hessian(ridge)), design)
    return odds + reach * (chance - labels) / np.maximum(1 - reach * chance * (1 - chance), 1e-8)

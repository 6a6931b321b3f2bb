"""Importance-weighted cross-validation of how far to flatten the weights of a linear model.

Weights raised to the power 0 give the ordinary fit, and to the power 1 the fully weighted one,
which is consistent but noisier. Whatever the power, held-out losses carry the same weights.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import effective_size, sum_blocks
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.logistic import Optimum, expansion, left_out_odds, log_loss, minimise
from mixreg.ratio.estimators.ridge import spectrum
from mixreg.ratio.estimators.settings import grid

POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
_LEAST_SCORED = 20
_LEAST_WEIGHT = 1e-3
"""No row is lost altogether, so that weighting cannot make a term inestimable."""


class Flattening(NamedTuple):
    """The chosen `power`, the `weights` to fit with, whose mean is 1, and the scores."""

    power: float
    weights: Floats
    tuning: Tuning


def flattened(weights: Floats, power: float) -> Floats:
    """Return the weights to this power, with mean 1."""
    raised = np.maximum(weights / weights.mean(), _LEAST_WEIGHT) ** power
    return raised / raised.mean()


def scoring_weights(weights: Floats) -> Floats:
    """Return the weights of held-out losses: the full ones, unless they rest on a few rows.

    A choice made on two or three rows is luck, so such weights are flattened just enough.
    """
    least = min(_LEAST_SCORED, len(weights) / 4)
    flatter = (flattened(weights, power) for power in np.linspace(0.95, 0, 20))
    return next(w for w in chain([weights], flatter) if effective_size(w) >= least)


def checked_powers(flatten: object) -> tuple[float, ...]:
    """Return the powers to try, from a number, a grid or "auto"."""
    powers = grid("flatten", flatten, zero=True) or POWERS
    if powers[-1] > 1:
        raise MixregError(f"flatten must lie between 0 (no weights) and 1, not {flatten!r}.")
    return powers


def checked_weights(weights: Floats) -> Floats:
    """Return the importance weights with mean 1."""
    if len(weights) < 3:
        raise MixregError(f"A regression needs at least 3 complete rows, not {len(weights)}.")
    if weights.min() < 0 or not weights.any():
        raise MixregError("Importance weights must not be negative, nor all zero.")
    return weights / weights.mean()


def choose_flattening(
    basis: Floats,
    y: Floats,
    weights: Floats,
    *,
    family: str = "gaussian",
    flatten: object = "auto",
    offset: Floats | float = 0.0,
    workers: Workers | None = None,
) -> Flattening:
    """Choose the power of the `weights` for a regression of `y` on the columns of `basis`.

    `family` is "gaussian", scored by squared error, or "binomial" for a 0/1 response, scored by
    log-loss. Rows are left out one at a time: exactly for the first, by a Newton step for the
    second. The columns are orthonormal.
    """
    losses = {"gaussian": _squared_errors, "binomial": _log_losses}
    powers, crew = checked_powers(flatten), workers or Workers()
    weights, offsets = checked_weights(weights), np.broadcast_to(offset, y.shape)
    # A row that alone determines a term cannot be predicted without itself, by any weights.
    predictable = np.einsum("ij,ij->i", basis, basis) < 1 - 1e-8
    if not (weights @ predictable) > 0:
        raise MixregError("The model has as many terms as rows, so it cannot be cross-validated.")
    scoring = scoring_weights(weights) * predictable
    scoring /= scoring.sum()

    def score(power: float) -> float:
        loss = float(scoring @ losses[family](basis, y, offsets, flattened(weights, power), crew))
        crew.advance()
        return loss

    crew.expect(len(powers))
    scores = np.array(crew.map(score, powers))
    chosen = int(np.flatnonzero(scores <= scores.min() * (1 + 1e-9))[0])
    name = "squared error" if family == "gaussian" else "log-loss"
    table = {"flatten": np.array(powers), "score": scores}
    tuning = Tuning(f"importance-weighted leave-one-out {name}", table, chosen)
    return Flattening(powers[chosen], flattened(weights, powers[chosen]), tuning)


def _squared_errors(
    basis: Floats, y: Floats, offset: Floats, weights: Floats, workers: Workers
) -> Floats:
    rooted = basis * np.sqrt(weights)[:, None]
    values, vectors = spectrum(rooted.T @ rooted)
    rooted = rooted @ (vectors / np.sqrt(values))
    target = (y - offset) * np.sqrt(weights)
    residuals = (target - rooted @ (target @ rooted)) / np.sqrt(weights)
    return (residuals / np.maximum(1 - np.einsum("ij,ij->i", rooted, rooted), 1e-12)) ** 2


def steady_logistic(
    basis: Floats, y: Floats, offset: Floats, weights: Floats, ridge: Floats, workers: Workers
) -> Optimum:
    """Return a weighted logistic fit whose steps never overshoot, even if the classes separate."""
    rows = np.column_stack([y, weights, offset, basis])

    def expand(coef: Floats) -> Floats:
        def sums(block: Floats) -> Floats:
            return expansion(block[:, 3:], block[:, 0], coef, block[:, 1], block[:, 2])

        return sum_blocks(sums, rows, workers)

    return minimise(expand, np.zeros(basis.shape[1]), ridge, workers, 1e-6)


def _log_losses(
    basis: Floats, y: Floats, offset: Floats, weights: Floats, workers: Workers
) -> Floats:
    # The slightest of ridges keeps the left-out odds finite where the classes are separated.
    ridge = np.full(basis.shape[1], 1e-4 / len(y))
    fit = steady_logistic(basis, y, offset, weights, ridge, workers)
    return log_loss(left_out_odds(basis, y, fit, ridge, weights, offset), y)

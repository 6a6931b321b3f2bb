"""What a fitted ratio says about its samples: weights, balance and divergences."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks, draw
from mixreg.ratio.estimators.fitting import RatioFit
from mixreg.ratio.estimators.loss import SQUARED_ERROR
from mixreg.ratio.estimators.scaling import column_moments, quotient

_QUANTILE_ROWS = 100_000
_LIFTS = 10.0 ** np.arange(-6, 2.1, 0.5)
QUANTILE_LEVELS = (0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0)
BALANCE = ["train_mean", "weighted_mean", "test_mean", "before", "after"]
BALANCE += ["variance_ratio_before", "variance_ratio_after"]


class Diagnostics(NamedTuple):
    """The figures that take a pass over the samples. The first three describe the weights."""

    mean: float
    ess: float
    quantiles: Floats
    balance: dict[str, Floats]
    pearson: float
    kl: float


def diagnose(fit: RatioFit, train: Blocks, test: Blocks, workers: Workers) -> Diagnostics:
    """Make those passes. Of training rows in partitions, the quantiles rest on 100,000."""
    weighed, first, second = fit.weighed(train), fit.scaling.view(train), fit.scaling.view(test)
    plain, moved, target = (column_moments(sample, workers) for sample in (first, weighed, second))
    most = len(train) if fit.weights.size else _QUANTILE_ROWS
    weights = draw(
        weighed.packed().mapped(lambda rows: rows[:, -1:], 1), most, np.random.default_rng(0)
    )
    unit = np.sqrt((plain.variance + target.variance) / 2)
    unit[(unit == 0) & (plain.mean == target.mean)] = 1.0
    columns = (
        *(fit.scaling.undo(each.mean) for each in (plain, moved, target)),
        *(quotient(target.mean - each.mean, unit) for each in (plain, moved)),
        *(quotient(target.variance, each.variance) for each in (plain, moved)),
    )
    return Diagnostics(
        float(moved.mass / len(train)),
        float(moved.ess),
        np.quantile(weights, QUANTILE_LEVELS),
        dict(zip(BALANCE, columns, strict=True)),
        *_divergences(fit, first, second, workers),
    )


def _divergences(
    fit: RatioFit, train: Blocks, test: Blocks, workers: Workers
) -> tuple[float, float]:
    """Estimate half the training mean of (w - 1)², and the test mean of log w, from scaled rows.

    For RuLSIF, its mixture of the two laws takes the place of the training law.

    Both come from variational formulas, so they are finite, never negative, and low when the fit
    is poor. An untilted least-squares fit reports its held-out gain as the first, since on the
    fitted rows it is too high. KMM and a classifier plug their weights in.
    """
    if not fit.entry.predicts:
        mass = train.packed().take(np.arange(len(train)))[:, -1] / len(train)
        weights = fit.weights / (mass @ fit.weights)
        return float(mass @ (weights - 1) ** 2 / 2), max(
            float(mass @ special.xlogy(weights, weights)), 0.0
        )
    evaluate, share = replace(fit, weights=np.empty(0)).evaluate, fit.settings.relative

    def sums(rows: Floats, mass: Floats) -> Floats:
        ratios = evaluate(rows)[:, None]
        return mass @ np.hstack([ratios, ratios * ratios, np.log(ratios.clip(min=0.0) + _LIFTS)])

    of_train, of_test = (each.weighted_total(sums, workers) / len(each) for each in (train, test))
    mean, square = (1 - share) * of_train[:2] + share * of_test[:2]
    is_own = fit.entry.least_squares and not fit.tilted
    held_out = max(fit.gains[SQUARED_ERROR][0], 0.0) if is_own else np.inf
    # Any positive function gives a lower bound, so a ratio clipped at zero is lifted.
    bound = np.max(of_test[2:] - np.log(max(mean, 0.0) + _LIFTS))
    kl = float(np.clip(bound, 0.0, np.log1p(2 * held_out)))  # Jensen's inequality
    # The best blend of the ratio with a constant.
    lead, variance = max(of_test[0] - mean, 0.0), max(square - mean**2, 0.0)
    blend = lead / variance if lead < variance else 1.0
    pearson = float(blend * lead - blend**2 * variance / 2)
    return held_out if is_own else pearson, kl

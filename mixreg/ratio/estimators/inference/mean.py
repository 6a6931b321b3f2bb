"""The mean of a training value in the test population, with its error.

Estimated weights leave small gaps in the features, and those bias a weighted mean by as much as
its error. So a weighted regression on the features carries the mean across the gaps that remain.
The result is right if either the weights or the regression is, and its error counts both samples.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks
from mixreg.ratio.estimators.fitting import RatioFit
from mixreg.ratio.estimators.logistic import with_intercept
from mixreg.ratio.estimators.scaling import GROSS, bounded, column_moments


class MeanEstimate(NamedTuple):
    """The estimate, its standard error and degrees of freedom, and the plain weighted mean."""

    estimate: float
    error: float
    freedom: float
    weighted: float


def target_mean(
    fit: RatioFit, known: Blocks, test: Blocks, groups: Ints, workers: Workers
) -> MeanEstimate:
    """Estimate the mean of the last column of `known`, whose masses include the ratio.

    The regression is on the features, their squares and the log of the ratio. Features that share
    their number in `groups` indicate levels, and need no square.
    """
    light, width = replace(fit, weights=np.empty(0)), test.width
    curved = np.bincount(groups)[groups] == 1
    count = width + int(curved.sum()) + fit.entry.predicts

    def basis(rows: Floats) -> Floats:
        scaled = light.scaling.apply(rows[:, :width])
        logs = [light.evaluate(scaled, log=True).clip(-3, 3)] if light.entry.predicts else []
        return np.column_stack([bounded(scaled, GROSS), bounded(scaled[:, curved]) ** 2 / 2, *logs])

    def is_seen(rows: Floats) -> Floats:
        return 1.0 - np.isnan(rows[:, -1])

    def products(rows: Floats, mass: Floats) -> Floats:
        return (with_intercept(rows).T * mass) @ rows

    values = known.mapped(lambda rows: rows[:, -1:], 1).weighed(is_seen)
    if (level := column_moments(values, workers)).ess < 2:
        raise MixregError("A mean needs 2 effective rows with a weight and a value. See verdict.")
    # A second pass recovers the digits that a far origin costs.
    rest = column_moments(values.mapped(lambda rows: rows - level.mean, 1), workers)
    mean = float(level.mean[0] + rest.mean[0])
    train = known.mapped(lambda rows: np.column_stack([basis(rows), rows[:, -1] - mean]), count + 1)
    train = train.weighed(is_seen).mapped(np.nan_to_num, count + 1)
    sums = train.weighted_total(products, workers) / level.mass
    center = sums[0, :-1]
    # With nearly as many terms as rows, the regression must give way to the weights.
    ridge = max(1.0, count**2 / level.ess) / level.ess
    inverse = np.linalg.inv(sums[1:-1, :-1] - np.outer(center, center) + ridge * np.eye(count))
    coef = inverse @ sums[1:-1, -1]

    def fitted(rows: Floats) -> Floats:
        centred = basis(rows) - center
        return np.column_stack([centred, centred @ coef])

    target = column_moments(test.mapped(fitted, count + 1), workers)
    reach = inverse @ target.mean[:-1]

    def influence(rows: Floats, mass: Floats) -> Floats:
        centred, share = rows[:, :-1] - center, mass / level.mass
        leverage = share * (1 + np.einsum("ij,ij->i", centred @ inverse, centred))
        residuals = (rows[:, -1] - centred @ coef) / np.maximum(1 - leverage, 0.05) ** 0.75
        squares = (share * (1 + centred @ reach) * residuals / unit) ** 2
        return np.array([squares.sum(), squares @ squares])

    unit = float(np.sqrt(sums[-1, -1])) or 1.0
    variance, fourth = train.weighted_total(influence, workers)
    variance += (of_test := target.variance[-1] / unit**2 / max(target.ess - 1, 1))
    # Satterthwaite's rule: an error that rests on a few rows gets a wider interval.
    freedom = variance**2 / (fourth / 3 + of_test**2 / target.ess) if variance else np.inf
    error = unit * float(np.sqrt(variance))
    return MeanEstimate(mean + float(target.mean[-1]), error, max(freedom, 1.0), mean)

"""The mean of a training value in the test population, with its error.

Estimated weights leave small gaps in the features, and those bias a weighted mean by as much as
its error. So a weighted regression on the features carries the mean across the gaps that remain.
The result is right if either the weights or the regression is, and its error counts both samples.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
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


def target_mean(fit: RatioFit, known: Blocks, test: Blocks, workers: Workers) -> MeanEstimate:
    """Estimate the mean of the last column of `known`, whose masses include the ratio."""
    light, width = replace(fit, weights=np.empty(0)), test.width

    def basis(rows: Floats) -> Floats:
        scaled = light.scaling.apply(rows[:, :width])
        logs = [light.evaluate(scaled, log=True).clip(-3, 3)] if light.entry.predicts else []
        return np.column_stack([bounded(scaled, GROSS), bounded(scaled) ** 2 / 2, *logs])

    count = 2 * width + fit.entry.predicts
    values = known.mapped(lambda rows: rows[:, -1:], 1).weighed(
        lambda rows: rows[:, 0] == rows[:, 0]
    )
    level = column_moments(values, workers)
    if level.ess < 2:
        raise MixregError("The values are known at too few rows that have any weight.")
    mean = (
        column_moments(values.mapped(lambda rows: rows - level.mean, 1), workers).mean + level.mean
    )
    train = known.mapped(lambda rows: np.column_stack([basis(rows), rows[:, -1] - mean]), count + 1)
    train = train.weighed(lambda rows: rows[:, -1] == rows[:, -1]).mapped(np.nan_to_num, count + 1)
    sums = (
        train.weighted_total(lambda rows, mass: (with_intercept(rows).T * mass) @ rows, workers)
        / level.mass
    )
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
    freedom = variance**2 / (fourth / 3 + of_test**2 / target.ess) if variance else np.inf
    estimate = float(mean[0] + target.mean[-1])
    return MeanEstimate(
        estimate, unit * float(np.sqrt(variance)), max(freedom, 1.0), float(mean[0])
    )

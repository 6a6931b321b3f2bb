"""The least change to the weights, in entropy, that brings the features' means to the test's.

The weights are multiplied by ``exp(slopes @ features)``. To close each gap only as far as its
sampling error is an L1 penalty on the slopes, which leaves most of them at 0.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from mixreg.core.arrays import Bools, Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks
from mixreg.ratio.estimators.logistic import minimise, with_intercept
from mixreg.ratio.estimators.problem import RatioProblem
from mixreg.ratio.estimators.quadratic import constrained_minimum
from mixreg.ratio.estimators.scaling import GROSS, ColumnMoments, column_moments

_RIDGE, _RIDGE_ROWS = 0.005, 30
"""The slopes are shrunk, and more so in a small sample, whose few large weights are mostly luck."""
_MOST_GAP = 0.07
"""However few the rows, a mean that clearly moved ends this close, in standard deviations."""
_LEAST_KEPT = 1 / 3
"""A tilt that leaves less of the effective rows than this is chasing a mean out of reach."""
_ROUNDS = 4
MOSTLY_SEEN = 0.95


@dataclass(frozen=True)
class Tilt:
    """A factor on a ratio. It sees features up to `reach` from the `target`, and a gap at it."""

    target: Floats
    slopes: Floats
    intercept: float
    reach: float

    def centred(self, rows: Floats) -> Floats:
        """Return scaled rows less the target."""
        centred = np.clip(rows, -self.reach, self.reach) - self.target
        centred[np.isnan(centred)] = 0.0
        return centred

    def log_evaluate(self, rows: Floats) -> Floats:
        """Return the log of the factor at each scaled row."""
        return self.intercept + self.centred(rows) @ self.slopes


def fit_tilt(train: Blocks, problem: RatioProblem, exact: bool, is_flat: bool) -> Tilt:
    """Tilt weighted training rows to the test means, and to a mean weight of 1.

    Weights that are flat, since no model beat that, stay so unless some mean has clearly moved.
    """
    reach, workers, width = np.inf if exact else GROSS, problem.workers, train.width
    groups, unmarked = problem.layout
    plain, target = (
        column_moments(sample.mapped(lambda rows: rows.clip(-reach, reach), width), workers)
        for sample in (problem.train, problem.test)
    )
    tilt = Tilt(np.nan_to_num(target.mean), np.zeros(width), 0.0, reach)
    found = first = _moments(train, tilt, workers)
    unit = np.sqrt((np.fmax(plain.variance, 0) + np.fmax(target.variance, 0)) / 2)
    chance = -special.ndtri(0.005 / width) * _errors(plain, target)
    has_moved = np.abs(target.mean - plain.mean) > chance
    # A mean that clearly moved ends within half a standard error. Any other gap may be a whole
    # one, and more among many columns or levels: closing those would spend the weights on noise.
    tries, errors = np.sqrt(groups.max() + 1) * np.bincount(groups)[groups], _errors(found, target)
    near, far = np.minimum(errors / 2, _MOST_GAP * unit), errors * np.sqrt(1 + np.log(tries))
    allowed = np.where(has_moved, near, far) * (not exact)
    # A feature that is constant in the training rows has a mean that no weights can move.
    movable = (found.variance > 1e-12 * (unit**2 + found.mean**2) + 1e-30) & (target.share > 0)
    if not exact:
        # Where only test rows have gaps, the mean of their other values is not the one to reach.
        movable &= ~unmarked | (target.share > MOSTLY_SEEN)
        movable &= not is_flat or (has_moved & movable).any()
    active, ridge = np.zeros(width, bool), 0.0 if exact else max(_RIDGE, _RIDGE_ROWS / plain.ess)
    for _ in range(_ROUNDS):
        if not (wanted := movable & ~active & (np.abs(found.mean) > allowed + 1e-9 * unit)).any():
            break
        active |= wanted
        tilt = _solve(train, tilt, active, unit[active], allowed[active], ridge, workers)
        found = _moments(train, tilt, workers)
    while not exact and found.ess < _LEAST_KEPT * first.ess:
        tilt = replace(tilt, slopes=0.7 * tilt.slopes)
        found = _moments(train, tilt, workers)
    return replace(tilt, intercept=-float(np.log(found.mass / len(train))))


def _errors(*samples: ColumnMoments) -> Floats:
    """Return the standard error of the difference of two samples' means."""
    return np.sqrt(sum(np.nan_to_num(each.variance) * each.share / each.ess for each in samples))


def _factors(logs: Floats) -> Floats:
    return np.exp(logs.clip(-100, 100))


def _moments(train: Blocks, tilt: Tilt, workers: Workers) -> ColumnMoments:
    centred = train.mapped(tilt.centred, train.width)
    return column_moments(centred, workers, lambda rows: _factors(rows @ tilt.slopes))


def _solve(
    train: Blocks,
    tilt: Tilt,
    active: Bools,
    unit: Floats,
    allowed: Floats,
    ridge: float,
    workers: Workers,
) -> Tilt:
    bounds = allowed / unit

    def expand(coef: Floats) -> Floats:
        def sums(rows: Floats, mass: Floats) -> Floats:
            features = tilt.centred(rows)[:, active] / unit
            rooted = with_intercept(features) * np.sqrt(mass * _factors(features @ coef))[:, None]
            return rooted.T @ rooted

        total = train.weighted_total(sums, workers)
        table = total / total[0, 0]
        table[1:, 1:] -= np.outer(table[0, 1:], table[0, 1:])
        table[0, 0] = np.log(total[0, 0]) + bounds @ np.abs(coef)
        return table

    def propose(coef: Floats, slope: Floats, hessian: Floats) -> Floats:
        # The dual of the step finds the gaps that will remain, each within its bounds.
        inverse, aim = np.asarray(np.linalg.inv(hessian), float), hessian @ coef - slope
        remaining = constrained_minimum(inverse, inverse @ aim, -bounds, bounds)
        return inverse @ (aim - remaining)

    ridges, start = np.full(len(unit), ridge + 1e-10), tilt.slopes[active] * unit
    options: Any = (1e-8, propose) if ridge else (1e-15, None)
    slopes = np.zeros(len(active))
    slopes[active] = minimise(expand, start, ridges, workers, *options).coef / unit
    return replace(tilt, slopes=slopes)

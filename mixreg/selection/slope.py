"""The slope heuristic: estimates of the minimal slope κ̂, from the models that overfit.

Each function takes the models' dimensions and contrasts (minus the log-likelihoods). The chosen
model then minimises contrast + 2 κ̂ dimension.
"""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats, Ints

PLATEAU_SHARE = 0.15
FEWEST_MODELS = 5


class Path(NamedTuple):
    """The model that κ selects as it grows from 0: `models[i]` from `kappas[i]` to the next."""

    models: Ints
    kappas: Floats


class Jump(NamedTuple):
    """The κ at which the selected dimension drops most, the models passed, and whether it ties."""

    slope: float
    models_passed: int
    is_tied: bool


class Slope(NamedTuple):
    """A slope and its standard error."""

    estimate: float
    error: float


def best_per_dimension(dimensions: Floats, contrasts: Floats) -> Ints:
    """Return the index of the least contrast at each dimension, in rising order of dimension."""
    order = np.lexsort([contrasts, dimensions])
    return order[np.diff(dimensions[order], prepend=-np.inf) > 0]


def selection_path(dimensions: Floats, contrasts: Floats) -> Path:
    """Return the lower convex hull of the contrasts, from the best fit down to the least model."""
    candidates = best_per_dimension(dimensions, contrasts)
    sizes, values = dimensions[candidates], contrasts[candidates]
    steps, kappas = [int(values.argmin())], [0.0]
    while (current := steps[-1]) > 0:
        slopes = (values[:current] - values[current]) / (sizes[current] - sizes[:current])
        steps.append(int(slopes.argmin()))
        kappas.append(float(slopes.min()))
    return Path(candidates[steps], np.array(kappas))


def dimension_jump(dimensions: Floats, contrasts: Floats) -> Jump:
    """Return the κ of the largest drop in dimension, and the last of several, as capushe does."""
    path = selection_path(dimensions, contrasts)
    drops = -np.diff(dimensions[path.models])
    if len(drops) == 0:
        return Jump(0.0, 0, False)
    largest = np.flatnonzero(drops == drops.max())
    low, high = dimensions[path.models[[largest[-1] + 1, largest[-1]]]]
    passed = len(np.unique(dimensions[(low < dimensions) & (dimensions <= high)]))
    return Jump(float(path.kappas[largest[-1] + 1]), passed, len(largest) > 1)


def data_driven_slope(dimensions: Floats, contrasts: Floats) -> float:
    """Return capushe's DDSE, or NaN if no choice is stable.

    Robust lines are fitted to ever fewer of the largest models. The slope is the middle one of the
    last long run of lines that select the same model.
    """
    kept = best_per_dimension(dimensions, contrasts)
    sizes, values = dimensions[kept], contrasts[kept]
    slopes = [_bisquare_slope(sizes[first:], -values[first:]) for first in range(len(kept) - 1)]
    choices = [np.argmin(values + 2 * slope * sizes) for slope in slopes]
    estimate, start = math.nan, 0
    for _, run in groupby(choices):
        length = len(list(run))
        if length >= PLATEAU_SHARE * len(slopes):
            estimate = slopes[start + length // 2]
        start += length
    return estimate


def frontier(dimensions: Floats, contrasts: Floats) -> Ints:
    """Return the models that fit better than every smaller one, in rising order of dimension."""
    kept = best_per_dimension(dimensions, contrasts)
    return kept[np.diff(np.minimum.accumulate(contrasts[kept]), prepend=np.inf) < 0]


def upper_slope(dimensions: Floats, contrasts: Floats) -> Slope:
    """Return the gain per parameter over the upper half of a frontier of at least five models.

    The gains from one model to the next are taken as independent, with variances in proportion
    to the parameters added.
    """
    kept = frontier(dimensions, contrasts)
    upper = kept[len(kept) // 2 :]
    gains, added = -np.diff(contrasts[upper]), np.diff(dimensions[upper])
    slope = gains.sum() / added.sum()
    variance = ((gains - slope * added) ** 2 / added).sum() / (len(gains) - 1)
    return Slope(float(slope), math.sqrt(variance / added.sum()))


def _bisquare_slope(x: Floats, y: Floats) -> float:
    # Tukey's M-estimate by reweighted least squares, scaled by the median absolute residual.
    slope, residuals = _weighted_line(x, y, np.ones(len(x)))
    for _ in range(20):
        scale = np.median(np.abs(residuals)) / 0.6745
        if scale <= 1e-12 * np.abs(y).max():
            break
        weights = (1 - np.minimum(1, np.abs(residuals) / (4.685 * scale)) ** 2) ** 2
        before, (slope, residuals) = residuals, _weighted_line(x, y, weights)
        if np.linalg.norm(before - residuals) <= 1e-4 * np.linalg.norm(before):
            break
    return slope


def _weighted_line(x: Floats, y: Floats, weights: Floats) -> tuple[float, Floats]:
    x, y = x - weights @ x / weights.sum(), y - weights @ y / weights.sum()
    slope = float(weights @ (x * y) / (weights @ x**2))
    return slope, y - slope * x

"""Thousands of components to a row, merged into a few dozen that make nearly the same law."""

import math

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.compiled import entry, kernel

MOST_COMPONENTS = 48
LEAST_WEIGHT = 1e-10
# Only components whose widths are in one class are merged. A class spans this ratio.
CLASS_RATIO, CLASSES = 1.5, 128
# The most that one merge may cost, roughly in nats. It is raised for a row that needs too many.
FIRST_ALLOWANCE = 2e-4
WEIGHT, CENTRE, SQUARE, LIGHTNESS, WIDTH = range(5)


def merged(
    weights: Floats, centres: Floats, scales: Floats, tails: Floats, widths: Floats
) -> Floats:
    """Return weights, predictors, scales and tails, (4, MOST_COMPONENTS, n).

    A row's components are in the order of their predictors, and then come some of weight 0. A
    merge keeps the weight, and the mean and variance on the scale of the predictor. It joins
    components that are close in units of their `widths`.
    """
    parts = weights, centres, scales, tails, widths
    given = np.empty((centres.shape[1], 5, len(centres)))
    for at, part in enumerate(parts):
        given[:, at] = part.T
    found = np.empty((len(given), MOST_COMPONENTS, 5))
    _merge_rows(given, np.argsort(given[:, CENTRE], axis=1), found, np.empty(CLASSES, np.int64))
    order = np.argsort(np.where(found[..., WEIGHT] > 0, found[..., CENTRE], np.inf), axis=1)
    weights, centres, squares, lightness, _ = found[np.arange(len(found))[:, None], order].T
    return np.array([weights / weights.sum(axis=0), centres, np.sqrt(squares), 1 / lightness])


@entry
def _merge_rows(given: Floats, order: Ints, found: Floats, latest: Ints) -> None:
    for i in range(len(given)):
        allowance, ratio, count = FIRST_ALLOWANCE, CLASS_RATIO, 0
        for _ in range(60):
            count = _merge(given[i], order[i], found[i], latest, allowance, ratio)
            if count > 0:
                break
            allowance, ratio = 3 * allowance, 1.1 * ratio
        for k in range(count, MOST_COMPONENTS):
            for part in range(5):
                found[i, k, part] = 0.0 if part == WEIGHT else found[i, 0, part]


@kernel
def _merge(
    given: Floats, order: Ints, found: Floats, latest: Ints, allowance: float, ratio: float
) -> int:
    weights, centres, scales, tails, widths = given[0], given[1], given[2], given[3], given[4]
    # From left to right, each component joins the latest of its class or starts another.
    count, per_class, reference = 0, 1 / math.log(ratio), 1 / widths[0]
    for place in range(CLASSES):
        latest[place] = -1
    for k in order:
        weight, width = weights[k], widths[k]
        if not weight > LEAST_WEIGHT:
            continue
        place = int(
            min(max(CLASSES / 2 + 0.5 + per_class * math.log(width * reference), 0), CLASSES - 1)
        )
        at = latest[place]
        if at >= 0:
            total, gap = found[at, WEIGHT] + weight, centres[k] - found[at, CENTRE]
            share = weight / total
            apart = (gap / found[at, WIDTH]) ** 2
            if total * share * (1 - share) * apart * apart < allowance:
                found[at, WEIGHT] = total
                found[at, CENTRE] += share * gap
                found[at, SQUARE] += share * (
                    scales[k] ** 2 + (1 - share) * gap**2 - found[at, SQUARE]
                )
                found[at, LIGHTNESS] += share * (1 / tails[k] - found[at, LIGHTNESS])
                continue
        if count == MOST_COMPONENTS:
            return 0
        found[count, WEIGHT], found[count, CENTRE] = weight, centres[k]
        found[count, SQUARE], found[count, LIGHTNESS] = scales[k] ** 2, 1 / tails[k]
        found[count, WIDTH], latest[place] = width, count
        count += 1
    return count

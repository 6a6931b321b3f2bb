"""One linear regression, each of whose coefficients is shrunk as far as the evidence says."""

from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats, Ints

ITERATIONS = 6
# How many coefficients' worth of evidence holds each variance to that of its block.
POOLING = 2.0


class Shrunk(NamedTuple):
    """The coefficients, their priors' precisions, the residuals' sd and the effective dimension."""

    coef: Floats
    precisions: Floats
    sigma: float
    dimension: float


def shrunk_regression(design: Floats, y: Floats, weights: Floats, blocks: Ints) -> Shrunk:
    """Regress on 1 and standardised columns, which come in three `blocks` of falling promise.

    The priors are normal, with variances from MacKay's fixed point for the marginal likelihood.
    """
    rows, centre = weights.sum(), np.average(y, weights=weights)
    unit = max(np.abs(y - centre).max(), 1e-9 * abs(centre)) or 1.0
    y, weighted = (y - centre) / unit, design * weights
    gram, moments = weighted @ design.T, weighted @ y
    straight, blocks = np.count_nonzero(blocks == 0), blocks[1:]
    total = weights @ y**2 / rows + 1e-14
    variances = total * np.array([1.0, 0.1, 0.1])[blocks] / straight
    noise = total * min(1.0, 10 * len(design) / rows)
    for _ in range(ITERATIONS):
        ridge = np.r_[0.0, (noise / variances).clip(1e-11 * rows)]
        inverse = np.linalg.inv(gram + np.diag(ridge))
        coef = inverse @ moments
        spent = (1 - ridge * inverse.diagonal()).clip(1e-9, 1)
        squares = weights @ (y - coef @ design) ** 2
        noise = max(squares / max(rows - spent.sum(), 0.5), 1e-14 * total)
        sums = np.bincount(blocks, coef[1:] ** 2) + 0.1 * noise / straight
        typical = sums / (np.bincount(blocks, spent[1:]) + 0.5)
        variances = (coef[1:] ** 2 + POOLING * typical[blocks]) / (spent[1:] + POOLING)
    coef *= unit
    coef[0] += centre
    return Shrunk(coef, np.r_[0.0, 1 / variances] / unit**2, unit * noise**0.5, spent.sum())

"""The log-likelihood near a fit, as quadratics in the gate and in the regressions.

The posteriors are held fixed, so each is the problem that an iteration solves.
"""

from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.mixture.engine.layout import coefficients, log_variances, padded
from mixreg.mixture.runner import Runner


class Quadratic(NamedTuple):
    """The function βᵀ target - βᵀ information β / 2, with a column of β for each response.

    Attributes
    ----------
    places : ndarray of int, (components, columns)
        Each coefficient's position in β. A shared one has the same in every component.
    columns : slice
        Where those columns lie among the gate's and the design's together.
    """

    information: Floats
    target: Floats
    places: Ints
    columns: slice


def quadratics(runner: Runner, theta: Floats) -> tuple[Quadratic, Quadratic]:
    """Return the gate's quadratic and the regressions', from one pass over the data."""
    layout, (sums, curvature) = runner.model.layout_of(theta), runner.sums(theta)
    K, total, r, q, own = layout.K, layout.total, layout.r, layout.q, layout.own

    pairs = np.zeros((total, total, r, r))
    pairs[np.tril_indices(total, -1)] = _symmetric(curvature, padded(r), r)
    pairs += pairs.swapaxes(0, 1)
    pairs[np.diag_indices(total)] = -pairs.sum(axis=1)
    information = -pairs.swapaxes(1, 2).reshape(total * r, -1)
    gradient = sums[:, layout.gradient_at : layout.gram_at].ravel()
    target = (information @ theta[:, :r].ravel() + gradient)[:, None]
    gate = Quadratic(information, target, np.arange(total * r).reshape(total, r), slice(r))

    # Several responses count as if they had one variance.
    grams = _symmetric(sums[:K, layout.gram_at :], layout.gram_side, q + layout.p)
    grams *= np.exp(-log_variances(layout, theta[:K]).mean(axis=1))[:, None, None]
    targets = grams[:, :q, :q] @ coefficients(layout, theta[:K]).mT + grams[:, :q, q:]
    places = np.c_[
        np.arange(K * own).reshape(K, own), np.tile(K * own + np.arange(q - own), (K, 1))
    ]
    size = K * own + q - own
    means = Quadratic(np.zeros((size, size)), np.zeros((size, layout.p)), places, slice(r, None))
    for at, gram, target in zip(places, grams, targets, strict=True):
        means.information[np.ix_(at, at)] += gram[:q, :q]
        means.target[at] += target
    return gate, means


def _symmetric(lower: Floats, side: int, size: int) -> Floats:
    matrices = lower.reshape(-1, side, side)[:, :size, :size]
    return np.tril(matrices) + np.tril(matrices, -1).mT

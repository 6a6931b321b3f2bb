"""The squared-error loss of held-out ratios, on which all methods can be compared.

The loss, ``mean_train(w²)/2 - mean_test(w)``, is half the mean squared error less a constant.
Constant weights score -1/2, and a method's gain is the amount by which it does better.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mixreg.core.arrays import Floats

SQUARED_ERROR = "squared error"
CONSTANT_LOSS = -0.5
LARGEST_RATIO = 1e30
"""Ratios stop here, so that their fourth powers are finite."""


def ratio_from_log(logs: Floats) -> Floats:
    """Return the exponential, short of overflow."""
    return np.exp(np.minimum(logs, np.log(LARGEST_RATIO)))


def loss_sums(
    ratios: Floats, is_test: bool, relative: float = 0.0, mass: Floats | float = 1.0
) -> Floats:
    """Return the sums that `loss_scores` needs. Rows are on the last axis, and so are the sums."""

    def dot(a: Floats, b: Floats) -> Floats:
        return np.einsum("...i,...i->...", a, b)

    def weighed(losses: Floats, constant: float) -> Floats:
        # The masses average 1, so this is their weighted mean, without the masses' own variance.
        return mass * (losses - constant) + constant if np.ndim(mass) else losses

    if not is_test:
        losses = weighed(0.5 * (1.0 - relative) * ratios * ratios, 0.5 * (1.0 - relative))
        return np.stack([losses.sum(axis=-1), dot(losses, losses)], axis=-1)
    losses = (0.5 * relative * ratios - 1.0) * ratios if relative else -ratios
    losses = weighed(losses, 0.5 * relative - 1.0)
    squares = np.square(ratios - 1.0)
    sums = losses.sum(axis=-1), dot(losses, losses), squares.sum(axis=-1), dot(squares, squares)
    return np.stack(sums, axis=-1)


def loss_scores(train_sums: Floats, test_sums: Floats, sizes: tuple[int, int]) -> Floats:
    """Return the loss, the gain and their standard error, along the last axis.

    A spike of ratio on a few test rows costs nothing if no training row happens to lie under it,
    and the rows' own spread cannot show that luck. So the standard error also counts what one
    training row under the highest ratios would add.
    """
    peak = test_sums[..., 3] / np.maximum(test_sums[..., 2], 1e-300)
    loss, variance = np.zeros_like(peak), (peak / sizes[0]) ** 2
    for sums, size in zip((train_sums, test_sums), sizes, strict=True):
        mean = sums[..., 0] / size
        loss += mean
        variance += np.maximum(sums[..., 1] / size - mean**2, 0.0) / max(size - 1, 1)
    return np.stack([loss, CONSTANT_LOSS - loss, np.sqrt(variance)], axis=-1)


def held_out_scores(at_train: Floats, at_test: Floats, *, masses: Sequence[Any] = (1, 1)) -> Floats:
    """Return `loss_scores` of held-out ratios."""
    sums = loss_sums(at_train, False, 0.0, masses[0]), loss_sums(at_test, True, 0.0, masses[1])
    return loss_scores(*sums, (at_train.shape[-1], at_test.shape[-1]))


def checked_gain(at_train: Floats, at_test: Floats, masses: Sequence[Any] = (1, 1)) -> Floats:
    """Return the gain and its standard error, for a method that was not tuned to this loss.

    Nothing kept its ratios tame, so test rows get no credit beyond the training rows' largest.
    """
    at_train = np.minimum(at_train, len(at_train))
    return held_out_scores(at_train, np.minimum(at_test, max(at_train.max(), 1.0)), masses=masses)[
        1:
    ]

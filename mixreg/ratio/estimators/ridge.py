"""The least-squares ratio with a free constant, and its exact leave-one-out values.

The penalty spares the constant, so a heavy one leaves constant weights and not zero.
Eliminating the constant centres the features, and one eigendecomposition of their covariance
then serves every penalty.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks
from mixreg.ratio.estimators.kernels import Bases, Moments, moments
from mixreg.ratio.estimators.loss import LARGEST_RATIO, loss_scores, loss_sums


def spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues, none negative, and eigenvectors of a semidefinite matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values, 0.0), vectors


def ceiling(relative: float) -> float:
    """Return the largest value that a ratio can take."""
    return 1 / relative if relative else LARGEST_RATIO


class System(NamedTuple):
    """Normal equations in the eigenbasis, for a denominator of total weight `mass`."""

    mass: float
    center: Floats
    values: Floats
    vectors: Floats
    target: Floats

    def solve(self, penalty: float) -> tuple[float, Floats]:
        """Return the intercept and the coefficients."""
        coef = self.vectors @ (self.target / (self.values + penalty))
        return float(1 / self.mass - self.center @ coef), coef


def _system(train: Moments, test: Moments, train_share: float, test_share: float) -> System:
    mass = train_share + test_share
    center = (train_share * train.mean + test_share * test.mean) / mass
    square = train_share * train.square + (test_share * test.square if test_share else 0.0)
    values, vectors = spectrum(square - mass * np.outer(center, center))
    return System(mass, center, values, vectors, (test.mean - center) @ vectors)


class RidgeRatio(NamedTuple):
    """The systems of one basis: with all rows, and ready to lose a training or a test row."""

    whole: System
    short: tuple[System, System]
    sizes: tuple[int, int]
    relative: float

    def left_out(
        self, features: Floats, is_test: bool, penalties: Floats, mass: Floats | float = 1.0
    ) -> Floats:
        """Return the clipped ratio at each row from a fit without it, as penalty × row."""
        system, size = self.short[is_test], self.sizes[is_test]
        share = (self.relative if is_test else 1 - self.relative) / (size - 1)
        inverse = 1 / (system.values + penalties[:, None])
        features -= system.center
        rotated = features @ system.vectors
        ratios = (inverse * system.target) @ rotated.T + 1 / system.mass
        leverage = inverse @ np.square(rotated, out=rotated).T + 1 / system.mass
        if is_test:
            ratios += (ratios - leverage) * (mass / np.maximum(size - mass, 1))
        if share:
            ratios /= np.maximum(1 - share * mass * leverage, 1e-14)
        return np.clip(ratios, 0.0, ceiling(self.relative), out=ratios)


def _ridge_ratio(train: Moments, test: Moments, relative: float) -> RidgeRatio:
    whole = _system(train, test, 1 - relative, relative)
    grow_train, grow_test = (sample.size / (sample.size - 1) for sample in (train, test))
    if relative:
        short = (
            _system(train, test, (1 - relative) * grow_train, relative),
            _system(train, test, 1 - relative, relative * grow_test),
        )
    else:
        short = whole._replace(mass=grow_train, values=whole.values * grow_train), whole
    return RidgeRatio(whole, short, (train.size, test.size), relative)


def paired_moments(
    train: Blocks, test: Blocks, bases: Bases, relative: float, workers: Workers
) -> Iterator[tuple[Moments, Moments]]:
    """Return the training and test moments that a least-squares ratio needs, basis by basis."""
    of_test = moments(test, bases, workers, squares=relative > 0)
    return zip(moments(train, bases, workers), of_test, strict=True)


def ridge_ratios(
    train: Blocks, test: Blocks, bases: Bases, relative: float, workers: Workers
) -> list[RidgeRatio]:
    """Set up the fit in each basis, with one pass over each sample."""
    pairs = paired_moments(train, test, bases, relative, workers)
    return workers.map(lambda pair: _ridge_ratio(*pair, relative), pairs)


def leave_one_out(
    fits: list[RidgeRatio],
    train: Blocks,
    test: Blocks,
    bases: Bases,
    penalties: Floats,
    workers: Workers,
) -> Floats:
    """Return `loss_scores` for each basis and penalty, with one more pass over each sample."""

    def total(sample: Blocks, is_test: bool) -> Floats:
        weighted = sample.weighted

        def sums(block: Floats, mass: Any) -> Floats:
            pairs, mass = zip(fits, bases(block), strict=True), mass if weighted else 1.0
            ratios = np.array([fit.left_out(phi, is_test, penalties, mass) for fit, phi in pairs])
            return loss_sums(ratios, is_test, fits[0].relative, mass)

        return sample.weighted_total(sums, workers)

    return loss_scores(total(train, False), total(test, True), fits[0].sizes)

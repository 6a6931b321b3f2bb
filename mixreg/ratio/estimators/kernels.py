"""Gaussian kernels, and their moments over a sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks

Bases = Callable[[Floats], Iterator[Floats]]
"""From a block of rows to its features in each of several bases. Each may be overwritten."""

_LEAST_EXPONENT = -150.0
"""Kernels stop here: products of them then stay clear of subnormal numbers, which are slow."""


def squared_distances(rows: Floats, points: Floats) -> Floats:
    """Return the squared distance from each row to each point, by one matrix product."""
    left = np.empty((len(rows), rows.shape[1] + 2))
    left[:, :-2], left[:, -2], left[:, -1] = rows, np.einsum("ij,ij->i", rows, rows), 1.0
    right = np.empty((len(points), rows.shape[1] + 2))
    right[:, :-2], right[:, -2] = -2 * points, 1.0
    right[:, -1] = np.einsum("ij,ij->i", points, points)
    distances = left @ right.T
    return np.abs(distances, out=distances)


def gaussians(distances: Floats, bandwidths: Floats | list[float]) -> Iterator[Floats]:
    """Yield the kernel values at these squared distances for each bandwidth, in one buffer."""
    values, farthest = np.empty_like(distances), distances.max(initial=0.0)
    for bandwidth in bandwidths:
        rate = -0.5 / bandwidth**2
        np.multiply(distances, rate, out=values)
        if farthest * rate < _LEAST_EXPONENT:
            values[values < _LEAST_EXPONENT] = _LEAST_EXPONENT
        yield np.exp(values, out=values)


def log_kernel_sums(distances: Floats, bandwidth: float, weights: Floats) -> Floats:
    """Return the log of each row's weighted sum of kernels, however far away the row is."""
    nearest = distances.min(axis=1)
    (relative,) = gaussians(distances - nearest[:, None], [bandwidth])
    return np.log(relative @ weights) - nearest * (0.5 / bandwidth**2)


def kernel_bases(centers: Floats, bandwidths: Floats | list[float]) -> Bases:
    """Return the bases of kernels at `centers`, one for each bandwidth."""
    return lambda block: gaussians(squared_distances(block, centers), bandwidths)


def distinct(rows: Floats) -> Floats:
    """Return the first copy of each row, in order."""
    # Adding 0 turns -0.0 into 0.0, whose bytes differ.
    return np.array(list({row.tobytes(): row for row in rows + 0.0}.values()))


@dataclass(frozen=True)
class KernelBasis:
    """Gaussian kernels of one bandwidth, which may see only some `columns`."""

    centers: Floats
    bandwidth: float
    columns: Ints | None = None

    def features(self, rows: Floats) -> Floats:
        """Return each kernel's value at each row."""
        seen = slice(None) if self.columns is None else self.columns
        return next(kernel_bases(self.centers[:, seen], [self.bandwidth])(rows[:, seen]))

    def bases(self, rows: Floats) -> Iterator[Floats]:
        """Serve as `Bases` with this one basis."""
        yield self.features(rows)


class Spacing(NamedTuple):
    """The median distance from a row to a centre, and to its nearest centre."""

    typical: float
    nearest: float


def spacing(rows: Floats, centers: Floats) -> Spacing:
    """Measure how far `rows` lie from `centers`. Repeats of a centre do not count."""
    distances = squared_distances(rows, centers)
    apart = distances > 1e-12 * np.einsum("ij,ij->i", rows, rows)[:, None]
    if not apart.any():
        return Spacing(1.0, 1.0)
    nearest = np.where(apart, distances, np.inf).min(axis=1)[apart.any(axis=1)]
    return Spacing(float(np.median(distances[apart]) ** 0.5), float(np.median(nearest) ** 0.5))


class Moments(NamedTuple):
    """A sample's size, the mean of its features, and the mean of their outer products."""

    size: int
    mean: Floats
    square: Floats


def moments(sample: Blocks, bases: Bases, workers: Workers, squares: bool = True) -> list[Moments]:
    """Return the moments in each basis, in one pass. Without `squares`, those are left empty."""
    weighted = sample.weighted

    def sums(block: Floats, mass: Floats) -> Floats:
        if not squares:
            return np.array([mass[None] @ phi for phi in bases(block)])
        pairs = ((phi, phi * mass[:, None] if weighted else phi) for phi in bases(block))
        return np.array([np.vstack([mass[None] @ phi, heavy.T @ phi]) for phi, heavy in pairs])

    size = len(sample)
    tables = sample.weighted_total(sums, workers) / size
    return [Moments(size, table[0], table[1:]) for table in tables]

"""Smoothing that stops at edges: an iterated bilateral filter."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from mixreg.core.compiled import looped_entry
from mixreg.core.workers import Workers

Singles = NDArray[np.float32]

RADIUS = 2
ROWS_PER_TASK = 32
MOST_PASSES = 1000
# The first passes remove the noise of single pixels, and the others the texture that is left.
NOISE_PASSES = 2
# The passes are this many, over the share of the image's contrast that lies within a window.
PASSES_PER_GRAIN, USUAL_PASSES = 2.0, (4, 24)
# On the progress bar, where one step is a reading of the cube.
STEPS_PER_PASS = 0.05
# Anything less is the rounding error of features of order 1.
LEAST_TOLERANCE = 1e-10


def denoise(image: Singles, tolerance: float, passes: int, workers: Workers) -> Singles:
    """Replace each pixel, `passes` times, by a mean of those like it among the 5 × 5 around it.

    `image` is rows × columns × features, with NaN at the pixels that have no data. A neighbour at
    squared distance q in the features has weight (1 - q / (16 tolerance))¹⁶, which is close to
    exp(-q / tolerance), and none beyond 14 tolerance.
    """
    if not passes or tolerance < LEAST_TOLERANCE:
        return image
    workers.expect(passes * STEPS_PER_PASS)
    missing = np.isnan(image[:, :, 0])
    margin = (RADIUS, RADIUS)
    present = np.pad((~missing).astype(np.float32), RADIUS)
    planes = np.ascontiguousarray(np.pad(image.transpose(0, 2, 1), (margin, (0, 0), margin)))
    np.nan_to_num(planes, copy=False)
    smoothed = np.zeros_like(planes)
    for _ in range(passes):
        task = partial(_run_rows, planes, present, np.float32(1 / (16 * tolerance)), smoothed)
        workers.map(task, range(RADIUS, RADIUS + len(image), ROWS_PER_TASK))
        planes, smoothed = smoothed, planes
        workers.advance(STEPS_PER_PASS)
    result = planes[RADIUS:-RADIUS, :, RADIUS:-RADIUS].transpose(0, 2, 1).copy()
    result[missing] = np.nan
    return result


def texture(image: Singles) -> float:
    """Return the lower quartile of the squared distance between pixels a window's width apart."""
    return _typical_step(image, 2 * RADIUS + 1, 0.25)


def passes_for(image: Singles) -> int:
    """Return the passes that suit an image's grain: few if it changes much within a window."""
    noise, window = (_typical_step(image, lag, 0.5) for lag in (1, 2 * RADIUS + 1))
    glimpse = image[:: len(image) // 256 + 1]
    if not len(glimpse := glimpse[~np.isnan(glimpse[:, :, 0])]) or window <= noise:
        return USUAL_PASSES[1]
    contrast = 2 * glimpse.var(axis=0, dtype=float).sum() - noise
    return int(np.clip(PASSES_PER_GRAIN * contrast / (window - noise), *USUAL_PASSES))


def _typical_step(image: Singles, lag: int, level: float) -> float:
    """Return a quantile of the squared distance between pixels that are `lag` apart."""
    distances = []
    for values in (image, image.swapaxes(0, 1)):
        steps = values[lag:] - values[:-lag]
        squares = np.einsum("ijk,ijk->ij", steps, steps)
        distances.append(squares[~np.isnan(squares)])
    known = np.concatenate(distances)
    return float(np.quantile(known, level)) if len(known) else 0.0


def _run_rows(planes: Singles, present: Singles, rate: np.float32, out: Singles, top: int) -> None:
    weight, total = np.empty((2, planes.shape[2] - 2 * RADIUS), dtype=np.float32)
    bottom = min(top + ROWS_PER_TASK, len(planes) - RADIUS)
    _filter_rows(planes, present, rate, top, bottom, weight, total, out)


@looped_entry
def _filter_rows(
    planes: Singles,
    present: Singles,
    rate: np.float32,
    top: int,
    bottom: int,
    weight: Singles,
    total: Singles,
    out: Singles,
) -> None:
    width, features = len(weight), planes.shape[1]
    zero, one = np.float32(0), np.float32(1)
    for row in range(top, bottom):
        total[:] = zero
        out[row] = zero
        for other in range(row - RADIUS, row + RADIUS + 1):
            for shift in range(2 * RADIUS + 1):
                weight[:] = zero
                for feature in range(features):
                    own, near = planes[row, feature, RADIUS:], planes[other, feature, shift:]
                    for j in range(width):
                        weight[j] += (near[j] - own[j]) * (near[j] - own[j])
                counts = present[other, shift:]
                for j in range(width):
                    likeness = one - rate * weight[j]
                    # The cut keeps the powers clear of subnormals, which are slow.
                    likeness = likeness if likeness > np.float32(0.125) else zero
                    for _ in range(4):
                        likeness *= likeness
                    weight[j] = likeness * counts[j]
                    total[j] += weight[j]
                for feature in range(features):
                    sums, near = out[row, feature, RADIUS:], planes[other, feature, shift:]
                    for j in range(width):
                        sums[j] += weight[j] * near[j]
        for feature in range(features):
            sums = out[row, feature, RADIUS:]
            for j in range(width):
                sums[j] /= max(total[j], one)

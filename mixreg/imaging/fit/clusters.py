"""Small clusters of an image's features, and the borders that they share on the ground."""

from typing import Any

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.imaging.features.denoising import Singles

LLOYD_STEPS = 20
PIECE_VALUES = 2**16


def k_means(
    points: Floats,
    count: int,
    generator: np.random.Generator,
    steps: int = LLOYD_STEPS,
    eligible: np.ndarray | None = None,
) -> Floats:
    """Return at most `count` centres of the `eligible` points, from the seeds of k-means++.

    Each seed wins a race, so that a change to a few points leaves the other seeds as they were.
    """
    eligible = np.ones(len(points), dtype=bool) if eligible is None else eligible
    seeds: list[Floats] = []
    lines, distances = np.ascontiguousarray(points.T), eligible.astype(float)
    while len(seeds) < count and distances.any():
        seeds.append(points[np.argmax(distances / generator.exponential(size=len(points)))])
        gaps = lines - seeds[-1][:, None]
        latest = np.einsum("ij,ij->j", gaps, gaps) * eligible
        distances = np.minimum(distances, latest) if len(seeds) > 1 else latest
    return refined(points[eligible], np.array(seeds), steps)


def refined(points: Floats, centres: Floats, steps: int) -> Floats:
    """Move each centre, `steps` times, to the mean of the points that are nearest to it."""
    for _ in range(steps if len(centres) else 0):
        members, means = cluster_means(points, nearest(points, centres), len(centres))
        centres = np.where(members[:, None] > 0, means, centres)
    return centres


def nearest(points: np.ndarray, centres: Floats, scales: Any = 1.0) -> Ints:
    """Return the centre that is nearest to each point over the `scales`, along the last axis."""
    table, origin = points.reshape(-1, points.shape[-1]), centres.mean(axis=0)
    centres = centres - origin
    directions = (centres / scales).T.astype(table.dtype)
    levels = (np.square(centres).sum(axis=1) / 2 + centres @ origin).astype(table.dtype)
    found = np.empty(len(table), dtype=np.intp)
    for at in range(0, len(table), step := PIECE_VALUES // len(centres)):
        scores = table[at : at + step] @ directions
        scores -= levels
        scores.argmax(axis=1, out=found[at : at + step])
    return found.reshape(points.shape[:-1])


def squared_distances(points: np.ndarray, centres: np.ndarray) -> Floats:
    """Return points × centres of squared distances."""
    squares = points @ (-2 * centres.T)
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    squares += np.einsum("ij,ij->i", centres, centres)
    return np.maximum(squares, 0, out=squares)


def cluster_means(points: np.ndarray, labels: Ints, count: int) -> tuple[Floats, Floats]:
    """Return the size and the mean of each cluster."""
    members = np.bincount(labels, minlength=count).astype(float)
    sums = np.stack([np.bincount(labels, column, count) for column in points.T], axis=1)
    return members, sums / np.maximum(members, 1)[:, None]


def cluster_map(image: Singles, centres: Floats, scales: Any = 1.0) -> tuple[Ints, Floats]:
    """Return rows × columns of the nearest centres, with -1 for no data, and the centres in use.

    The centres are those of the features over their `scales`.
    """
    present = ~np.isnan(image[:, :, 0])
    found = nearest(image, centres, scales)[present]
    occupied = np.bincount(found, minlength=len(centres)) > 0
    clusters = np.full(present.shape, -1, dtype=np.int32)
    clusters[present] = (np.cumsum(occupied) - 1)[found]
    return clusters, centres[occupied]


def shared_borders(clusters: Ints, steps: list[Singles] | None = None) -> Floats:
    """Count the pixel sides between each two clusters.

    Given the squared `steps` down and across, a side counts for less the sharper its step is.
    """
    size, grid = int(clusters.max()) + 1, (np.s_[1:], np.s_[:-1])
    one, other = (np.concatenate([clusters[at], clusters[:, at]], axis=None) for at in grid)
    parted = (one != other) & (one >= 0) & (other >= 0)
    weights = None
    if steps is not None and parted.any():
        squares = np.concatenate(steps, axis=None)[parted]
        weights = np.exp(-squares / (np.median(squares) + 1e-12))
    borders = np.bincount(one[parted] * size + other[parted], weights, size * size)
    borders = borders.reshape(size, size)
    return (borders + borders.T).astype(float)

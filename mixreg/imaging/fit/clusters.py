"""Small clusters of an image's features, and the borders that they share on the ground."""

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.imaging.features.denoising import Singles

LLOYD_STEPS = 20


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


def nearest(points: np.ndarray, centres: Floats) -> Ints:
    """Return the centre that is nearest to each point."""
    from scipy.cluster.vq import vq

    # SciPy would hold the distances from all the points to all the centres.
    pieces = np.array_split(points, len(points) // 2048 + 1)
    return np.concatenate([vq(p, centres.astype(p.dtype), check_finite=False)[0] for p in pieces])


def cluster_means(points: np.ndarray, labels: Ints, count: int) -> tuple[Floats, Floats]:
    """Return the size and the mean of each cluster."""
    members = np.bincount(labels, minlength=count).astype(float)
    sums = np.stack([np.bincount(labels, column, count) for column in points.T], axis=1)
    return members, sums / np.maximum(members, 1)[:, None]


def cluster_map(image: Singles, centres: Floats) -> tuple[Ints, Floats]:
    """Return rows × columns of the nearest centres, with -1 for no data, and the centres in use."""
    present = ~np.isnan(image[:, :, 0])
    found = nearest(image[present], centres)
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
    borders = np.bincount(one[parted] * size + other[parted], weights, size * size).reshape(
        size, size
    )
    return (borders + borders.T).astype(float)

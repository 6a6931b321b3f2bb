"""Starting classes for an image: cut it into many small clusters, then merge them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.features.projection import MOST_FEATURES

FEWEST_CLUSTERS = 80
SAMPLE_PIXELS = 8000
LLOYD_STEPS = 20
# The pixels on edges are mixtures of two classes, and would otherwise make classes of their own.
EDGE_SHARE = 0.25
# In the units of `Features`. It keeps a flat cluster from being infinitely costly to merge.
VARIANCE_FLOOR = 0.3


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Nested partitions of an image.

    `clusters` is rows × columns, from 0 and with -1 for no data. `owners[K]` gives each cluster's
    class among K, and is absent if the image has fewer than K distinct pixels.
    """

    clusters: Ints
    owners: dict[int, Ints]

    def labels(self, K: int) -> Ints:
        """Return rows × columns of K classes from 0, with -1 for no data."""
        return np.append(self.owners[K], -1)[self.clusters]


def agglomerate(
    image: Singles,
    sizes: Iterable[int],
    generator: np.random.Generator,
    workers: Workers | None = None,
) -> Hierarchy:
    """Partition rows × columns × features into each of `sizes` classes.

    k-means makes the clusters. Each merge then takes the pair that loses least in Gaussian
    likelihood, over the square root of the share of border that they have in common.
    """
    from scipy.cluster.vq import vq

    sizes = set(sizes)
    count = max(FEWEST_CLUSTERS, 2 * max(sizes))
    present = ~np.isnan(image[:, :, 0])
    if image.shape[2] > MOST_FEATURES:
        image = _leading_components(image, present)
    inner = _interior(image, present)
    drawn = image[inner][generator.permutation(np.count_nonzero(inner))[:SAMPLE_PIXELS]]
    centres = _k_means(drawn.astype(float), count, generator)
    if len(centres) < count:
        # An image without noise: a thin class may lie on edges alone.
        inner = present
        centres = _k_means(np.unique(image[present], axis=0).astype(float), count, generator)
    nearest = vq(image[present], centres.astype(image.dtype), check_finite=False)[0]
    occupied = np.bincount(nearest, minlength=len(centres)) > 0
    clusters = np.full(present.shape, -1, dtype=np.int32)
    clusters[present] = (np.cumsum(occupied) - 1)[nearest]
    owners = _merge(image[inner], clusters[inner], _borders(clusters), sizes)
    (workers or Workers()).advance()
    return Hierarchy(clusters, owners)


def _leading_components(image: Singles, present: Bools) -> Singles:
    # A merge takes time as the cube of the features, and a small cluster cannot fill them all.
    places = np.flatnonzero(present)
    points = image.reshape(-1, image.shape[2])[places[:: -(-len(places) // SAMPLE_PIXELS)]]
    axes = np.linalg.eigh(np.cov(points, rowvar=False))[1][:, -MOST_FEATURES:]
    return image @ axes.astype(image.dtype)


def _interior(image: Singles, present: Bools) -> Bools:
    roughness = np.zeros(present.shape)
    for values, total in ((image, roughness), (image.swapaxes(0, 1), roughness.T)):
        steps = np.diff(values, axis=0)
        squares = np.nan_to_num(np.einsum("ijk,ijk->ij", steps, steps))
        total[1:] += squares
        total[:-1] += squares
    return present & (roughness <= np.quantile(roughness[present], 1 - EDGE_SHARE))


def _k_means(points: Floats, count: int, generator: np.random.Generator) -> Floats:
    """Return at most `count` centres. SciPy's seeding is quadratic in them, and fails on ties."""
    from scipy.cluster.vq import vq

    seeds = [points[generator.integers(len(points))]]
    distances = np.square(points - seeds[0]).sum(axis=1)
    while len(seeds) < count and distances.any():
        seeds.append(points[generator.choice(len(points), p=distances / distances.sum())])
        distances = np.minimum(distances, np.square(points - seeds[-1]).sum(axis=1))
    centres = np.array(seeds)
    for _ in range(LLOYD_STEPS):
        nearest = vq(points, centres, check_finite=False)[0]
        members, means = _means(points, nearest, len(centres))
        centres[members > 0] = means[members > 0]
    return centres


def _means(points: Floats | Singles, labels: Ints, count: int) -> tuple[Floats, Floats]:
    members = np.bincount(labels, minlength=count).astype(float)
    sums = np.stack([np.bincount(labels, column, count) for column in points.T], axis=1)
    return members, sums / np.maximum(members, 1)[:, None]


def _borders(clusters: Ints) -> Floats:
    """Count the pixel sides between each two clusters."""
    size = int(clusters.max()) + 2
    pairs = sum(
        np.bincount(((grid[1:] + 1) * size + grid[:-1] + 1).ravel(), minlength=size * size)
        for grid in (clusters, clusters.T)
    )
    borders = np.reshape(pairs, (size, size))[1:, 1:].astype(float)
    np.fill_diagonal(borders, 0)
    return borders + borders.T


def _merge(points: Singles, labels: Ints, borders: Floats, sizes: set[int]) -> dict[int, Ints]:
    count, floor = len(borders), VARIANCE_FLOOR * np.eye(points.shape[1])
    members, means = _means(points, labels, count)
    members = np.maximum(members, 1e-9)
    residuals = (points[labels == cluster] - means[cluster] for cluster in range(count))
    scatter = np.stack([residual.T @ residual for residual in residuals])

    def deviance(n: Floats, sums: Floats) -> Floats:
        return n * np.linalg.slogdet(sums / n[..., None, None] + floor)[1]

    def joined(one: int) -> tuple[Floats, Floats]:
        n, gaps = members + members[one], means - means[one]
        between = (members * members[one] / n)[:, None, None] * gaps[:, None] * gaps[:, :, None]
        return n, scatter + scatter[one] + between

    own = deviance(members, scatter)
    together = np.stack([deviance(*joined(cluster)) for cluster in range(count)])
    owner, alive = np.arange(count), np.ones(count, dtype=bool)
    owners: dict[int, Ints] = {}
    for remaining in range(count, min(sizes) - 1, -1):
        if remaining in sizes:
            owners[remaining] = np.unique(owner, return_inverse=True)[1]
        lengths = borders.sum(axis=1) + 1
        shared = (borders + 1) / np.minimum.outer(lengths, lengths)
        cost = (together - own - own[:, None]) / np.sqrt(shared)
        cost[~np.triu(np.outer(alive, alive), 1)] = np.inf
        kept, gone = divmod(int(cost.argmin()), count)
        n, sums = (part[gone] for part in joined(kept))
        means[kept] += members[gone] / n * (means[gone] - means[kept])
        members[kept], scatter[kept], own[kept] = n, sums, together[kept, gone]
        together[kept] = together[:, kept] = deviance(*joined(kept))
        borders[kept] += borders[gone]
        borders[:, kept] += borders[:, gone]
        borders[gone] = borders[:, gone] = borders[kept, kept] = 0
        owner[owner == gone], alive[gone] = kept, False
    return owners

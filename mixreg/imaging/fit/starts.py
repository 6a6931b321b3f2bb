"""Starting classes for an image: cut it into many small clusters, then merge them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.features.reduction import MOST_FEATURES
from mixreg.imaging.fit.clusters import cluster_map, cluster_means, k_means, shared_borders

FEWEST_CLUSTERS = 80
SAMPLE_PIXELS, GLIMPSE_PIXELS = 8000, 2000
# The pixels on edges are mixtures of two classes, and would otherwise make classes of their own.
# The starts leave out these shares of the pixels in turn.
EDGE_SHARES = (0.15, 0.3, 0.05)
# In the units of `Features`. It keeps a flat cluster from being infinitely costly to merge.
VARIANCE_FLOOR = 1.0
# The least solidity that counts: a class of scattered pixels is not for that reason a fringe.
THINNEST = 0.2


class MergeRule(NamedTuple):
    """The cost of a merge is its loss of Gaussian likelihood, with three factors to these powers.

    Attributes
    ----------
    size : float
        It is divided by the smaller cluster's size. The loss grows with that, so by itself it
        would split a large class before it kept a small one.
    border : float
        It is divided by the share of their borders that they have in common, in which a sharp edge
        counts for little. The shades of one class fade into each other on the ground.
    solidity : float
        It is multiplied by the share of the thinner one's neighbours that are its own. A fringe
        between two classes is no class.
    """

    size: float
    border: float
    solidity: float


MERGE_RULES = (MergeRule(0.5, 1.4, 2), MergeRule(0.5, 0.7, 1), MergeRule(0.35, 1, 0.5))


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
    starts: int,
    generator: np.random.Generator,
    workers: Workers,
) -> list[Hierarchy]:
    """Partition rows × columns × features into each of `sizes` classes, in several ways.

    k-means makes clusters for each start, and each of `MERGE_RULES` then merges those.
    """
    sizes, present = set(sizes), ~np.isnan(image[:, :, 0])
    if image.shape[2] > MOST_FEATURES:
        image = _leading_components(image, present)
    steps = [np.einsum("ijk,ijk->ij", *[np.diff(image, axis=axis)] * 2) for axis in (0, 1)]
    roughness = np.zeros(present.shape)
    for squares, total in (
        (np.nan_to_num(steps[0]), roughness),
        (np.nan_to_num(steps[1].T), roughness.T),
    ):
        total[1:] += squares
        total[:-1] += squares

    def hierarchies(start: tuple[int, np.random.Generator]) -> list[Hierarchy]:
        share = EDGE_SHARES[start[0] % len(EDGE_SHARES)]
        inner = present & (roughness <= np.quantile(roughness[present], 1 - share))
        clusters, inner = _clusters(image, inner, max(FEWEST_CLUSTERS, 2 * max(sizes)), start[1])
        merger = _Merger(image[inner], clusters[inner], clusters, steps)
        workers.advance()
        return [Hierarchy(clusters, merger.owners(rule, sizes)) for rule in MERGE_RULES]

    found = workers.map(hierarchies, enumerate(generator.spawn(starts)))
    return [hierarchy for some in found for hierarchy in some]


def most_typical(hierarchies: Sequence[Hierarchy], K: int) -> list[Hierarchy]:
    """Return those that have K classes, by falling agreement with the others."""
    from scipy.optimize import linear_sum_assignment

    able = [each for each in hierarchies if K in each.owners]
    places = np.flatnonzero(hierarchies[0].clusters >= 0)
    places = places[np.random.default_rng(0).integers(len(places), size=GLIMPSE_PIXELS)]
    labels = [each.owners[K][each.clusters.flat[places]] for each in able]
    agreement = [0] * len(able)
    for pair in combinations(range(len(able)), 2):
        counts = np.bincount(labels[pair[0]] * K + labels[pair[1]], minlength=K * K).reshape(K, K)
        for at in pair:
            agreement[at] += counts[linear_sum_assignment(counts, maximize=True)].sum()
    return [able[at] for at in np.argsort(np.negative(agreement), kind="stable")]


def _leading_components(image: Singles, present: Bools) -> Singles:
    # A merge takes time as the cube of the features, and a small cluster cannot fill them all.
    places = np.flatnonzero(present)
    points = image.reshape(-1, image.shape[2])[places[:: -(-len(places) // SAMPLE_PIXELS)]]
    axes = np.linalg.eigh(np.cov(points, rowvar=False))[1][:, -MOST_FEATURES:]
    return image @ axes.astype(image.dtype)


def _clusters(
    image: Singles, inner: Bools, count: int, generator: np.random.Generator
) -> tuple[Ints, Bools]:
    """Return rows × columns of clusters, and the pixels that they were made from."""
    places = np.flatnonzero(present := ~np.isnan(image[:, :, 0]))
    drawn = generator.choice(places, min(len(places), SAMPLE_PIXELS), replace=False)
    points = image.reshape(-1, image.shape[2])[drawn].astype(float)
    centres = k_means(points, count, generator, eligible=inner.reshape(-1)[drawn])
    if len(centres) < count:
        # An image without noise: a thin class may lie on edges alone.
        inner = present
        centres = k_means(np.unique(image[present], axis=0).astype(float), count, generator)
    return cluster_map(image, centres)[0], inner


class _Merger:
    """The moments of the clusters' inner `points`, and the clusters' places on the ground."""

    def __init__(self, points: Singles, labels: Ints, clusters: Ints, steps: list[Singles]):
        self.areas = np.bincount(clusters[clusters >= 0])
        count = len(self.areas)
        self.sides, self.joins = shared_borders(clusters), shared_borders(clusters, steps)
        members, self.means = cluster_means(points, labels, count)
        self.members = np.maximum(members, 1e-9)
        parts = np.split(points[np.argsort(labels)], np.cumsum(members[:-1]).astype(int))
        gaps = (part - mean for part, mean in zip(parts, self.means, strict=True))
        self.scatter = np.stack([gap.T @ gap for gap in gaps])
        moments = self.members, self.means, self.scatter
        self.together = np.zeros((count, count))
        for one in range(count):
            self.together[one, one:] = _deviance(*_joined(*moments, one, np.s_[one:]))
        self.together += np.triu(self.together, 1).T

    def owners(self, rule: MergeRule, sizes: set[int]) -> dict[int, Ints]:
        """Return each cluster's class, when each of so many classes is left."""
        members, means, scatter = self.members.copy(), self.means.copy(), self.scatter.copy()
        areas, sides, joins = self.areas.copy(), self.sides.copy(), self.joins.copy()
        own, together = _deviance(members, scatter), self.together.copy()
        owner = np.arange(len(areas))
        barred = np.where(np.tri(len(areas)), np.inf, 0)
        owners: dict[int, Ints] = {}
        for remaining in range(len(areas), min(sizes) - 1, -1):
            if remaining in sizes:
                owners[remaining] = np.unique(owner, return_inverse=True)[1]
            lengths = joins.sum(axis=1) + 1
            solidity = np.maximum(1 - sides.sum(axis=1) / (4 * areas), THINNEST) ** rule.solidity
            cost = (together - own - own[:, None]) * np.minimum.outer(solidity, solidity)
            cost /= (1 + np.outer(members, members) / np.add.outer(members, members)) ** rule.size
            cost /= ((joins + 1) / np.minimum.outer(lengths, lengths)) ** rule.border
            kept, gone = divmod(int(np.argmin(cost + barred)), len(areas))
            n, sums = (part[0] for part in _joined(members, means, scatter, kept, np.array([gone])))
            means[kept] += members[gone] / n * (means[gone] - means[kept])
            members[kept], scatter[kept], own[kept] = n, sums, together[kept, gone]
            owner[owner == gone], barred[gone], barred[:, gone] = kept, np.inf, np.inf
            alive = np.unique(owner)
            merged = _deviance(*_joined(members, means, scatter, kept, alive))
            together[kept, alive] = together[alive, kept] = merged
            areas[kept] += areas[gone]
            for borders in (sides, joins):
                borders[kept] += borders[gone]
                borders[:, kept] += borders[:, gone]
                borders[gone] = borders[:, gone] = borders[kept, kept] = 0
        return owners


def _joined(
    members: Floats, means: Floats, scatter: Floats, one: int, others: Ints | slice
) -> tuple[Floats, Floats]:
    """Return the sizes and scatters of one cluster joined with each of some others."""
    n, gaps = members[others] + members[one], means[others] - means[one]
    between = (members[others] * members[one] / n)[:, None, None] * gaps[:, None] * gaps[:, :, None]
    return n, scatter[others] + scatter[one] + between


def _deviance(n: Floats, scatter: Floats) -> Floats:
    floor = VARIANCE_FLOOR * np.eye(scatter.shape[-1])
    return n * np.linalg.slogdet(scatter / n[:, None, None] + floor)[1]

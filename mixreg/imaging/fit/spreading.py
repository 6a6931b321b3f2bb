"""From a few training pixels to the classes of the others.

A training patch shows one state of its class: a roof in the sun, or the dry end of a field. The
other states lie beside it on the ground, and fade into it. So the image is cut into small clusters,
which are linked where they are alike and share a border, and the labels spread along the links.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.fit.clusters import cluster_map, k_means, nearest, refined, shared_borders

CLUSTERS, REFINEMENTS = 300, 3
# Beside the borders, each cluster has links to the few that are most like it, wherever they lie.
LIKE_CLUSTERS, LIKENESS_WEIGHT = 4, 0.25
# The chance that a walk along the links stops at each step.
STOPPING = 0.002
# Of a pixel's nearness to the training pixels themselves, beside the walks.
NEARNESS_WEIGHT = 0.35
MOST_PROTOTYPES, PIXELS_PER_PROTOTYPE = 24, 30


def squared_distances(points: np.ndarray, centres: np.ndarray) -> Floats:
    """Return points × centres of squared distances."""
    lengths = np.add.outer(*(np.einsum("ij,ij->i", each, each) for each in (points, centres)))
    return np.maximum(lengths - 2 * points @ centres.T, 0)


def balanced(image: Singles, columns: list[slice]) -> Singles:
    """Return the features with each view scaled to the same total variance."""
    glimpse = image.reshape(-1, image.shape[2])
    glimpse = glimpse[~np.isnan(glimpse[:, 0])]
    variances = glimpse[:: len(glimpse) // 2**15 + 1].var(axis=0, dtype=float)
    for view in columns:
        variances[view] = variances[view].sum() or 1.0
    return image / np.sqrt(variances).astype(np.float32)


def nearness(points: Floats, examples: Floats, classes: Ints, patches: Ints) -> Floats:
    """Return points × classes of minus the log of the distance to the class's `examples`.

    Directions in which a class varies among its examples count for less.
    """
    generator, prototypes, residuals = np.random.default_rng(0), [], []
    for own in (classes == each for each in range(classes.max() + 1)):
        count = max(len(np.unique(patches[own])), own.sum() // PIXELS_PER_PROTOTYPE)
        prototypes.append(k_means(examples[own], min(count, MOST_PROTOTYPES), generator, 2))
        residuals.append(examples[own] - examples[own].mean(axis=0))
    scatter = np.vstack(residuals).T @ np.vstack(residuals)
    trust = max(0.5, 1 - 2 * len(scatter) / max(len(np.unique(patches)) - len(prototypes), 1))
    shape = trust * scatter / (np.trace(scatter) or 1) + (1 - trust + 1e-3) * np.eye(
        len(scatter)
    ) / len(scatter)
    metric = np.linalg.cholesky(np.linalg.inv(shape))
    points = points @ metric
    distances = np.transpose([squared_distances(points, p @ metric).min(1) for p in prototypes])
    return -np.log(distances + 0.1 * np.median(distances.min(axis=1)) + 1e-12)


@dataclass(frozen=True, eq=False)
class ClusterGraph:
    """The `centres` of an image's clusters, and where a walk from each of them `ends`.

    `ends[i, j]` is the chance of ending in j, over that of a walk from anywhere.
    """

    centres: Floats
    ends: Floats

    @classmethod
    def of(cls, image: Singles, points: Floats, generator: np.random.Generator) -> Self:
        """Link the clusters of an image, given a sample of its `points`."""
        seeds = points[generator.permutation(len(points))[:CLUSTERS]]
        clusters, centres = cluster_map(image, refined(points, seeds, REFINEMENTS))
        distances, borders = squared_distances(centres, centres), shared_borders(clusters)
        usual = np.sum(borders * distances) / (borders.sum() + 1) + 1e-12
        by_border = borders * np.exp(-distances / usual)
        radii = np.sort(distances, axis=1)[:, : LIKE_CLUSTERS + 1][:, -1:] + 1e-12
        by_likeness = np.exp(-4 * distances / radii) * (1 - np.eye(len(centres)))
        by_likeness += by_likeness.T
        links = by_border / (by_border.sum() or 1)
        links += LIKENESS_WEIGHT * by_likeness / (by_likeness.sum() or 1)
        degrees = links.sum(axis=1) + 1e-9
        system = np.diag(degrees * (1 + STOPPING)) - links
        return cls(centres, STOPPING * degrees.sum() * np.linalg.inv(system))

    def classify(self, points: Floats, examples: Floats, classes: Ints, patches: Ints) -> Ints:
        """Return each point's class, given the `classes` and the `patches` of the `examples`."""
        seeds = np.zeros((len(self.centres), classes.max() + 1))
        np.add.at(seeds, (nearest(examples, self.centres), classes), 1)
        reached = np.log(np.maximum(self.ends @ (seeds / seeds.sum(axis=0)), 1e-9))
        walks = reached[nearest(points, self.centres)]
        walks /= walks.std(axis=1).mean() or 1
        return np.argmax(walks + NEARNESS_WEIGHT * nearness(points, examples, classes, patches), 1)

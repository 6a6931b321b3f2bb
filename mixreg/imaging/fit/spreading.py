"""From a few training pixels to the classes of the others.

A training patch shows one state of its class: a roof in the sun, or the dry end of a field. The
other states lie beside it on the ground, and fade into it. So the image is cut into small clusters,
which are linked where they are alike and share a border, and the labels spread along the links.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.fit.clusters import (
    cluster_map,
    refined,
    shared_borders,
    squared_distances,
)
from mixreg.imaging.fit.examples import Examples, resemblance
from mixreg.imaging.fit.pixels import LEAST_SIGMA

CLUSTERS, REFINEMENTS = 300, 3
# Beside the borders, each cluster has links to the few that are most like it, wherever they lie.
LIKE_CLUSTERS, LIKENESS_WEIGHT = 4, 0.25
# The chance that a walk along the links stops at each step.
STOPPING = 0.002
# Where classes mingle, walks from all of them end alike, and their differences are not magnified.
LEAST_CONTRAST = 0.2
# Of a pixel's resemblance to the training pixels, beside the walks. Where a class has many patches
# they show all its states, so the weight is multiplied by their number to this power.
RESEMBLANCE_WEIGHT, PATCH_POWER = 0.5, 0.75


@dataclass(frozen=True, eq=False)
class ClusterGraph:
    """Rows × columns of an image's `clusters`, and where a walk from each cluster `ends`.

    `ends[i, j]` is the chance of ending in j, over that of a walk from anywhere.
    """

    clusters: Ints
    ends: Floats

    @classmethod
    def of(cls, image: Singles, points: Floats, scales: Floats) -> Self:
        """Link an image's clusters, given `points` in random order and the features' `scales`."""
        points = points / scales
        centres = refined(points, points[:CLUSTERS], REFINEMENTS)
        clusters, centres = cluster_map(image, centres, scales)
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
        return cls(clusters, STOPPING * degrees.sum() * np.linalg.inv(system))

    def reach(self, places: Ints, known: Examples) -> Floats:
        """Return places × classes of the log-chance that a walk from the class ends there."""
        seeds = np.zeros((len(self.ends), known.classes.max() + 1))
        np.add.at(seeds, (self.clusters.flat[known.places], known.classes), 1)
        chances = self.ends @ (seeds / seeds.sum(axis=0))
        walks = np.log(np.maximum(chances, 1e-9))[self.clusters.flat[places]]
        return walks / max(walks.std(axis=1).mean(), LEAST_CONTRAST)


def view_scales(points: Floats, views: list[slice]) -> Floats:
    """Return what to divide each feature by, for each view to have a total variance of 1."""
    variances = points.var(axis=0)
    for view in views:
        variances[view] = variances[view].sum() or 1.0
    return np.sqrt(variances)


def linked(
    image: Singles, points: Floats, views: list[slice], workers: Workers
) -> list[ClusterGraph]:
    """Return two graphs: in one each view weighs the same, and in the other each feature."""
    scales = view_scales(points, views), np.maximum(points.std(axis=0), LEAST_SIGMA)
    tasks = zip((points, points[::-1]), scales, strict=True)
    return workers.map(lambda task: ClusterGraph.of(image, *task), tasks)


def spread(table: Singles, graphs: list[ClusterGraph], places: Ints, known: Examples) -> Ints:
    """Return the classes of some pixels, given pixels × features."""
    walks = np.mean([graph.reach(places, known) for graph in graphs], axis=0)
    points, examples = table[places].astype(float), table[known.places].astype(float)
    likeness = resemblance(points, examples, known.classes)
    patches = len(np.unique(known.patches)) / walks.shape[1]
    return np.argmax(walks + RESEMBLANCE_WEIGHT * patches**PATCH_POWER * likeness, axis=1)

"""The mixture of an image that has training pixels.

The labels are spread over a sample of the image, each class is given a few Gaussian components for
the pixels that it reached, and EM then fits the classes' weights to the whole image. The components
stay: left to EM, they would drift from the analyst's classes to the image's largest contrasts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from mixreg.core import limits
from mixreg.core.arrays import Ints
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.fit.clusters import k_means, nearest
from mixreg.imaging.fit.pixels import Labels, Pixels
from mixreg.imaging.fit.search import STEPS_PER_CLASS, ImageFit, components_of, place_classes
from mixreg.imaging.fit.spreading import ClusterGraph, balanced, squared_distances

SAMPLE_PIXELS, MOST_EXAMPLES = 12_000, 1000
MOST_COMPONENTS, PIXELS_PER_COMPONENT = 6, 30
# The pixels that stand for a class which nobody labelled, and those that are tried as its centre.
SEED_PIXELS, SEED_TRIALS = 10, 400


class Examples(NamedTuple):
    """Training pixels: their `places` in the flattened image, and classes and patches from 0."""

    places: Ints
    classes: Ints
    patches: Ints

    @classmethod
    def of(cls, training: Labels, most: int = MOST_EXAMPLES) -> Self:
        """Take up to `most` of each class. A patch is a connected area of one class."""
        from scipy.ndimage import label

        generator, parts, count = np.random.default_rng(0), [], 0
        for number in range(int(training.max())):
            areas, found = label(training == number + 1, np.ones((3, 3)))
            places = np.sort(generator.permutation(np.flatnonzero(areas))[:most])
            parts.append([places, np.full(len(places), number), count + areas.flat[places] - 1])
            count += found
        return cls(*np.hstack(parts))


def partitions(
    image: Singles,
    views: list[slice],
    training: Labels,
    Ks: Sequence[int],
    generator: np.random.Generator,
) -> Iterator[tuple[int, Ints, Ints]]:
    """Yield K, rows × columns of components for some of the pixels, and each component's class.

    The classes that were labelled come first. It stops early if the image has no more to offer.
    """
    scaled = balanced(image, views)
    table, present = scaled.reshape(-1, scaled.shape[2]), np.flatnonzero(~np.isnan(image[:, :, 0]))
    drawn = generator.choice(present, min(len(present), SAMPLE_PIXELS), replace=False)
    points, known = table[drawn].astype(float), Examples.of(training)
    graph = ClusterGraph.of(scaled, points, generator)
    for K in range(int(training.max()), Ks[-1] + 1):
        if training.max() < K:
            seeds = _least_explained(points, table[known.places], training.flat[drawn] == 0)
            if not len(seeds):
                return
            added = [drawn[seeds], 0 * seeds + K - 1, 0 * seeds + known.patches.max() + 1]
            known = Examples(*np.hstack([known, added]))
        if K in Ks:
            classes = np.full(training.shape, -1)
            classes.flat[drawn] = graph.classify(
                points, table[known.places].astype(float), *known[1:]
            )
            classes.flat[known.places] = known.classes
            yield K, *_split(table, classes, K)


def fit_guided(
    pixels: Pixels, parts: Ints, owners: Ints, training: Labels, workers: Workers
) -> ImageFit:
    """Fit the components of a partition, and the weights of their classes.

    The candidate's figures are those of one Gaussian for each class. Further components would
    take up whatever a missing class leaves, and hide it from the criteria.
    """
    K = int(owners.max()) + 1
    components = components_of(pixels.image, parts, pixels.covariance)
    mixture, labels, status = place_classes(pixels, components, owners, training, workers)
    plain = replace(pixels, covariance="EII")
    classes = components_of(pixels.image, np.append(owners, -1)[parts], plain.covariance)
    gate = np.array([np.logaddexp.reduce(mixture.gate[owners == at]) for at in range(K)])
    if pixels.spatial != "smooth":
        gate[:, 1:] = mixture.gate[np.unique(owners, return_index=True)[1], 1:]
    _, llf, entropy = plain.classify(
        replace(classes, gate=gate, gate_model=mixture.gate_model), workers
    )
    workers.advance(K * STEPS_PER_CLASS)
    candidate = pixels.candidate(K, plain.model.n_params(K), llf, entropy, status)
    return ImageFit(candidate, mixture, labels, owners)


def _least_explained(points: np.ndarray, examples: np.ndarray, is_free: np.ndarray) -> Ints:
    """Return the points around the centre that would bring most of the others much nearer."""
    gaps = np.square(points - examples[nearest(points, examples)]).sum(axis=1)
    free = np.flatnonzero(is_free & (gaps > 0))
    if not len(free):
        return free
    some, slack = free[:4000], np.median(gaps) * 0.1 + 1e-12
    distances = squared_distances(points[some], points[free[:SEED_TRIALS]])
    gains = np.sqrt(gaps[some, None] + slack) - np.sqrt(distances + slack)
    return some[np.argsort(distances[:, np.maximum(gains, 0).sum(axis=0).argmax()])[:SEED_PIXELS]]


def _split(table: Singles, classes: Ints, K: int) -> tuple[Ints, Ints]:
    most = min(MOST_COMPONENTS, limits.LIMITS["components"] // K)
    parts, generator = np.full(classes.shape, -1), np.random.default_rng(0)
    owners: list[int] = []
    for number in range(K):
        points = table[places := np.flatnonzero(classes == number)].astype(float)
        centres = k_means(
            points, np.clip(len(points) // PIXELS_PER_COMPONENT, 1, most), generator, 5
        )
        used, part = np.unique(nearest(points, centres), return_inverse=True)
        parts.flat[places] = len(owners) + part
        owners += [number] * len(used)
    return parts, np.array(owners)

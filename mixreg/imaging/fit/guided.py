"""The mixture of an image that has training pixels.

The labels are spread over a sample of the image, each class is given a few Gaussian components for
the pixels that it reached, and EM then fits the classes' weights to the whole image. The components
stay: left to EM, they would drift from the analyst's classes to the image's largest contrasts.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mixreg.core import limits
from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.fit.clusters import k_means, nearest, squared_distances
from mixreg.imaging.fit.components import components_of
from mixreg.imaging.fit.examples import Examples
from mixreg.imaging.fit.pixels import Labels, Pixels
from mixreg.imaging.fit.placing import place_classes
from mixreg.imaging.fit.search import STEPS_PER_CLASS, ImageFit, too_few_spectra
from mixreg.imaging.fit.spreading import linked, spread, view_scales

SAMPLE_PIXELS = 12_000
MOST_COMPONENTS, PIXELS_PER_COMPONENT = 6, 30
# The pixels that stand for a class which nobody labelled, and those that are tried as its centre.
SEED_PIXELS, SEED_TRIALS = 10, 400


def partitions(
    image: Singles,
    views: list[slice],
    training: Labels,
    Ks: Sequence[int],
    generator: np.random.Generator,
    workers: Workers,
) -> dict[int, tuple[Ints, Ints]]:
    """Return for each K rows × columns of components at some pixels, and each component's class.

    The classes that were labelled come first. A K is absent if the image has too few spectra.
    """
    table, present = image.reshape(-1, image.shape[2]), np.flatnonzero(~np.isnan(image[:, :, 0]))
    drawn = generator.choice(present, min(len(present), SAMPLE_PIXELS), replace=False)
    points, known = table[drawn].astype(float), Examples.of(training)
    graphs, scales = linked(image, points, views, workers), view_scales(points, views)
    found, is_free = {}, training.flat[drawn] == 0
    for K in range(int(training.max()), Ks[-1] + 1):
        if training.max() < K:
            seeds = _least_explained(points / scales, table[known.places] / scales, is_free)
            if not len(seeds):
                break
            added = np.broadcast_arrays(drawn[seeds], K - 1, known.patches.max() + 1)
            known = Examples(*np.hstack([known, added]))
        if K in Ks:
            classes = training.astype(int) - 1
            classes.flat[drawn[is_free]] = spread(table, graphs, drawn, known)[is_free]
            classes.flat[known.places] = known.classes
            found[K] = _split(table, scales, classes, K)
        workers.checkpoint()
    return found


def fit_guided(
    pixels: Pixels, K: int, partition: tuple[Ints, Ints] | None, training: Labels, workers: Workers
) -> ImageFit:
    """Fit the components of a partition, and the weights of their classes.

    The candidate's figures are those of one Gaussian for each class. Further components would
    take up whatever a missing class leaves, and hide it from the criteria.
    """
    plain = replace(pixels, covariance="EII")
    candidate = partial(pixels.candidate, K, plain.model.n_params(K))
    if partition is None:
        return ImageFit(candidate(np.nan, np.nan, "infeasible", too_few_spectra(K)))
    parts, owners = partition
    components = components_of(pixels.image, parts, pixels.covariance)
    mixture, labels, status = place_classes(pixels, components, owners, training, workers)
    classes = components_of(pixels.image, np.append(owners, -1)[parts], plain.covariance)
    # The components of a class differ in their weights by constants alone.
    leaders = mixture.gate[np.unique(owners, return_index=True)[1]]
    totals = [np.logaddexp.reduce(mixture.gate[owners == at, 0]) for at in range(K)]
    classes = pixels.unplaced(classes, totals - leaders[:, 0])
    _, llf, entropy = plain.classify(replace(classes, gate=leaders + classes.gate), workers)
    workers.advance(K * STEPS_PER_CLASS)
    return ImageFit(candidate(llf, entropy, status), mixture, labels, owners)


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


def _split(table: Singles, scales: Floats, classes: Ints, K: int) -> tuple[Ints, Ints]:
    most = min(MOST_COMPONENTS, limits.LIMITS["components"] // K)
    parts, generator = np.full(classes.shape, -1), np.random.default_rng(0)
    owners: list[int] = []
    for number in range(K):
        places = generator.permutation(np.flatnonzero(classes == number))[:SAMPLE_PIXELS]
        points = table[places] / scales
        centres = k_means(
            points, np.clip(len(points) // PIXELS_PER_COMPONENT, 1, most), generator, 5
        )
        used, part = np.unique(nearest(points, centres), return_inverse=True)
        parts.flat[places] = len(owners) + part
        owners += [number] * len(used)
    return parts, np.array(owners)

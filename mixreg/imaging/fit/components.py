"""The Gaussians that describe the parts of an image."""

from dataclasses import replace

import numpy as np

from mixreg.core.arrays import Ints
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.fit.clusters import cluster_means
from mixreg.imaging.fit.pixels import Pixels
from mixreg.mixture.mixture import Mixture

# The pixels from which the spreads are estimated: in all, and at least of each part.
SPREAD_PIXELS, FEWEST_SPREAD_PIXELS = 2**13, 200


def components_of(image: Singles, parts: Ints, covariance: str) -> Mixture:
    """Return a Gaussian for each part of an image, with their shares as constant weights.

    `parts` is rows × columns, from 0 and with -1 for pixels that are in none.
    """
    places = np.flatnonzero(parts >= 0)
    owners, features = parts.reshape(-1)[places], image.reshape(-1, image.shape[2])[places]
    sizes, means = cluster_means(features, owners, owners.max() + 1)
    start = Mixture(means[:, :, None], np.log(sizes)[:, None], sigma=1.0)
    chances = np.maximum(SPREAD_PIXELS / len(places), FEWEST_SPREAD_PIXELS / sizes)
    drawn = np.random.default_rng(0).random(len(places)) < chances[owners]
    # One sphere for all is the mean of a shared diagonal, whose kernel the weights use anyway.
    is_spherical = covariance == "EII"
    some = Pixels(features[None, drawn], "smooth", "EEI" if is_spherical else covariance)
    scaling, runner = some.prepared(Workers())
    if not isinstance(runner.data, np.ndarray):
        runner = replace(runner, data=np.hstack(runner.data.collect(np.asarray)))
    theta = scaling.inner(some.unplaced(start)).theta(runner.model.layout(start.K))
    theta = runner.from_posteriors(np.eye(start.K)[owners[drawn]], theta)
    sigma = scaling.outer(Mixture.from_theta(runner.model, theta)).sigma
    if is_spherical:
        return replace(start, sigma=np.sqrt(np.mean(np.diag(sigma[0]) ** 2)))
    return replace(start, sigma=sigma)

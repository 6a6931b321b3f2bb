"""The search for an image's classes: EM from a few agglomerations, at each K.

There are no random starts. On real scenes the highest likelihood often splits a large, varied
class and merges two small ones. Denoised pixels are not independent draws of their classes, and
there EM drifts that way from a better start. So their classes keep the start's means and spreads.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.imaging.fit.components import components_of
from mixreg.imaging.fit.pixels import Labels, Pixels
from mixreg.imaging.fit.placing import Climber, Summit, fit_weights
from mixreg.imaging.fit.starts import MERGE_RULES, Hierarchy, most_typical
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.runner import Runner
from mixreg.selection.candidates import Candidate

# On the progress bar, where one step is a reading of the cube.
STEPS_PER_CLASS = 0.2


@dataclass(frozen=True, eq=False)
class ImageFit:
    """One model of the collection, and its best fit if it has one.

    The `candidate`'s status is "converged"; "stopped" at the limit of iterations; or "infeasible"
    or "failed", with a reason and no fit. Its log-likelihood is that of the features, without the
    field's penalty. `owners` has each component's class from 0, and `labels` each pixel's from 1.
    `spectra` is K × bands of the classes' means, in the cube's units.
    """

    candidate: Candidate
    mixture: Mixture | None = None
    labels: Labels | None = None
    owners: Ints | None = None
    spectra: Floats | None = None


def fit_classes(
    pixels: Pixels,
    Ks: Sequence[int],
    hierarchies: Sequence[Hierarchy],
    frozen: bool,
    workers: Workers,
) -> list[ImageFit]:
    """Fit each number of classes. The progress bar gets `STEPS_PER_CLASS` for each class.

    Classes that are `frozen` are those of the most typical hierarchy, and only their weights are
    fitted. Otherwise EM climbs from as many as there are starts, and the best fit is kept.
    """
    climber = Climber.on(pixels, workers, frozen)

    def fit(K: int) -> ImageFit:
        able = most_typical(hierarchies, K)
        tried = able[: 1 if frozen else len(hierarchies) // len(MERGE_RULES)]

        def climb(hierarchy: Hierarchy) -> Summit | None:
            return climber.climb(_start_from(pixels, hierarchy.labels(K), workers))

        reason = _shortage(pixels, K) if able else too_few_spectra(K)
        summits = [] if reason else _each(climber.runner, len(tried))(climb, tried)
        best = max(filter(None, summits), key=lambda summit: summit.height, default=None)
        if best and not climber.is_smooth:
            # At steep frontiers BFGS can stall well short of the top, which a fresh run reaches.
            best = climber.climb(best.mixture) or best
        workers.advance(K * STEPS_PER_CLASS)
        candidate = partial(pixels.candidate, K, pixels.model.n_params(K))
        if best is None:
            why = ("infeasible", reason) if reason else ("failed", "every start lost a class")
            return ImageFit(candidate(np.nan, np.nan, *why))
        mixture = best.mixture.reordered(np.argsort(best.mixture.coef[:, 0, 0], kind="stable"))
        labels, llf, entropy = pixels.classify(mixture, workers)
        return ImageFit(candidate(llf, entropy, best.status), mixture, labels, np.arange(K))

    # The largest first, so that the threads finish together.
    return list(_each(climber.runner, len(Ks))(fit, Ks[::-1]))[::-1]


def too_few_spectra(K: int) -> str:
    """Return the reason why an image could not be cut into K classes."""
    return f"the image has fewer than {K} distinct spectra"


def _start_from(pixels: Pixels, labels: Ints, workers: Workers) -> Mixture:
    """Return the classes of a partition, with weights one step towards their places."""
    classes = components_of(pixels.image, labels, pixels.covariance)
    K = classes.K
    # In an image of the labels themselves, narrow components leave no doubt of any pixel's class.
    marks = np.where(labels < 0, np.nan, labels + 1).astype(np.float32)[:, :, None]
    certain = Mixture(1 + np.arange(K)[:, None], np.zeros((K, 1)), sigma=0.01)
    placed = fit_weights(marks, pixels.spatial, certain, workers, iterations=1)[0]
    return replace(placed, coef=classes.coef, sigma=classes.sigma)


def _each(runner: Runner, tasks: int) -> Callable[..., Iterable[Any]]:
    # On a large image the threads can share each pass, which is better when the tasks are few.
    if not isinstance(runner.data, np.ndarray) and tasks < 2 * runner.workers.count:
        return map
    return runner.workers.map


def _shortage(pixels: Pixels, K: int) -> str:
    n_params, found = pixels.model.n_params(K), len(pixels.places)
    if (needed := np.ceil(n_params / pixels.model.p)) > found:
        return f"{n_params:g} parameters need {needed:g} pixels, and there are {found}"
    return ""

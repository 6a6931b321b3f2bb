"""The search for an image's classes: EM from a few agglomerations, at each K.

There are no random starts. On real scenes the highest likelihood often splits a large, varied
class and merges two small ones, and the agglomerations lead to the better-placed maxima.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.fit.pixels import LEAST_SIGMA, Labels, Pixels
from mixreg.imaging.fit.starts import Hierarchy
from mixreg.mixture.engine import state
from mixreg.mixture.fit.scaling import Scaling
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.runner import Run, Runner
from mixreg.selection.candidates import Candidate

MOST_ITERATIONS = 200
# Gains in log-likelihood per pixel. A polynomial gate has few parameters, so the choice of K
# turns on smaller differences.
SMOOTH_TOLERANCE, POLYNOMIAL_TOLERANCE = 1e-4, 1e-5
# On the progress bar, where one step is a reading of the cube.
STEPS_PER_CLASS = 0.2
ANCHOR_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class ImageFit:
    """One model of the collection, and its best fit if it has one.

    The `candidate`'s status is "converged"; "stopped" at the limit of iterations; or "infeasible"
    or "failed", with a reason and no fit. Its log-likelihood is that of the features, without the
    field's penalty. `spectra` is K × bands of the classes' means, in the cube's units.
    """

    candidate: Candidate
    mixture: Mixture | None = None
    labels: Labels | None = None
    spectra: Floats | None = None


def fit_classes(
    pixels: Pixels, Ks: Sequence[int], hierarchies: Sequence[Hierarchy], workers: Workers
) -> list[ImageFit]:
    """Fit each number of classes. The progress bar gets `STEPS_PER_CLASS` for each start's."""
    scaling, runner = pixels.prepared(workers)

    def climb(task: tuple[int, Hierarchy]) -> Run | None:
        K, hierarchy = task
        run = None
        if K in hierarchy.owners and not _shortage(runner, K):
            run = _climb(pixels, scaling, runner, _start(pixels, hierarchy.labels(K), K, workers))
        workers.advance(K * STEPS_PER_CLASS)
        return run

    def fit(K: int) -> ImageFit:
        starts = [(K, hierarchy) for hierarchy in hierarchies]
        runs = [run for run in _each(runner, len(starts))(climb, starts) if run]
        candidate = partial(pixels.candidate, K, runner.model.n_params(K))
        if not runs:
            reason = _shortage(runner, K)
            if all(K not in hierarchy.owners for hierarchy in hierarchies):
                reason = f"the image has fewer than {K} distinct spectra"
            why = ("infeasible", reason) if reason else ("failed", "every start lost a class")
            return ImageFit(candidate(np.nan, np.nan, *why))
        best = max(runs, key=lambda run: run.llf)
        mixture = scaling.outer(Mixture.from_theta(runner.model, best.theta))
        mixture = mixture.reordered(np.argsort(mixture.coef[:, 0, 0], kind="stable"))
        labels, llf, entropy = pixels.classify(mixture, workers)
        status = "converged" if best.status == state.CONVERGED else "stopped"
        return ImageFit(candidate(llf, entropy, status), mixture, labels)

    # The largest first, so that the threads finish together.
    return list(_each(runner, len(Ks))(fit, Ks[::-1]))[::-1]


def fit_weights(
    image: Singles,
    spatial: str,
    mixture: Mixture,
    workers: Workers,
    iterations: int = MOST_ITERATIONS,
) -> Mixture:
    """Return a mixture with the same components, and weights that are fitted to this image."""
    pixels = Pixels(image, spatial, "full" if np.tril(mixture.sigma, -1).any() else "diag")
    gate = pixels.model.gate
    even = replace(mixture, gate=np.zeros((mixture.K, gate.columns)), gate_model=gate)
    # A run stops when a component has no rows. A trace of a pixel at each mean keeps it going
    # in an image that lacks some of the classes.
    anchors = replace(
        pixels.sample(pixels.places[np.full(mixture.K, len(pixels.places) // 2)]),
        response=mixture.coef[:, :, 0].T,
        weights=np.full(mixture.K, ANCHOR_WEIGHT),
    )
    scaling, runner = pixels.prepared(workers, anchors)
    held = replace(runner, model=replace(runner.model, frozen=True))
    run = _climb(pixels, scaling, held, even, iterations)
    assert run is not None
    return replace(even, gate=scaling.outer(Mixture.from_theta(runner.model, run.theta)).gate)


def _start(pixels: Pixels, labels: Ints, K: int, workers: Workers) -> Mixture:
    """Return the classes' means and pooled variance, and weights one step towards their places."""
    classes = labels.reshape(-1)[pixels.places]
    sizes, means, variances = np.bincount(classes, minlength=K), [], []
    for feature in pixels.image.transpose(2, 0, 1):
        values = feature.reshape(-1)[pixels.places]
        means.append(np.bincount(classes, values, K) / sizes)
        variances.append(np.mean(np.square(values - means[-1][classes])))
    sigma = max(np.sqrt(np.mean(variances)), LEAST_SIGMA)
    # In an image of the labels themselves, narrow components leave no doubt of any pixel's class.
    marks = np.where(labels < 0, np.nan, labels).astype(np.float32)[:, :, None]
    certain = Mixture(np.arange(K)[:, None], np.zeros((K, 1)), sigma=0.01)
    placed = fit_weights(marks, pixels.spatial, certain, workers, iterations=1)
    return replace(placed, coef=np.transpose(means)[:, :, None], sigma=np.full(K, sigma))


def _climb(
    pixels: Pixels,
    scaling: Scaling,
    runner: Runner,
    start: Mixture,
    iterations: int = MOST_ITERATIONS,
) -> Run | None:
    is_smooth = pixels.spatial == "smooth"
    tolerance = (SMOOTH_TOLERANCE if is_smooth else POLYNOMIAL_TOLERANCE) * runner.total_weight
    # BFGS saves the field few passes, and its long steps can leave the start's maximum.
    schedule = state.Schedule(iterations, tolerance, accelerate=not is_smooth)
    theta = scaling.inner(start).theta(runner.model.layout(start.K))
    if not isinstance(runner.data, np.ndarray):
        runner.workers.expect(1)  # a run on partitions takes a step of its own
    return next(iter(runner.run([theta], state.RAW, schedule).ranked("agglomeration", 1)), None)


def _each(runner: Runner, tasks: int) -> Callable[..., Iterable[Any]]:
    # On a large image the threads can share each pass, which is better when the tasks are few.
    if not isinstance(runner.data, np.ndarray) and tasks < 2 * runner.workers.count:
        return map
    return runner.workers.map


def _shortage(runner: Runner, K: int) -> str:
    n_params = runner.model.n_params(K)
    if (needed := np.ceil(n_params / runner.model.p)) > runner.total_weight:
        return (
            f"{n_params:g} parameters need {needed:g} pixels, and there are {runner.total_weight:g}"
        )
    return ""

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
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.fit.clusters import cluster_means
from mixreg.imaging.fit.pixels import Labels, Pixels
from mixreg.imaging.fit.starts import MERGE_RULES, Hierarchy, most_typical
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
LEAST_CHANCE = 1e-30
# The pixels from which a partition's spreads are estimated: in all, and at least of each part.
SPREAD_PIXELS, FEWEST_SPREAD_PIXELS = 2**13, 200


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
    fitted. Otherwise EM climbs from a hierarchy of each start, and the best fit is kept.
    """
    scaling, runner = pixels.prepared(workers)
    runner = replace(runner, model=replace(runner.model, frozen=frozen))

    def climb(task: tuple[int, Hierarchy]) -> Run | None:
        K, hierarchy = task
        return _climb(pixels, scaling, runner, start_from(pixels, hierarchy.labels(K), workers))

    def fit(K: int) -> ImageFit:
        able, reason = most_typical(hierarchies, K), _shortage(runner, K)
        tried = able[:1] if frozen else [h for h in hierarchies[:: len(MERGE_RULES)] if h in able]
        starts = [(K, hierarchy) for hierarchy in tried if not reason]
        runs = [run for run in _each(runner, len(starts))(climb, starts) if run]
        workers.advance(K * STEPS_PER_CLASS)
        candidate = partial(pixels.candidate, K, runner.model.n_params(K))
        if not runs:
            if not able:
                reason = f"the image has fewer than {K} distinct spectra"
            why = ("infeasible", reason) if reason else ("failed", "every start lost a class")
            return ImageFit(candidate(np.nan, np.nan, *why))
        best = max(runs, key=lambda run: run.llf)
        mixture = scaling.outer(Mixture.from_theta(runner.model, best.theta))
        mixture = mixture.reordered(np.argsort(mixture.coef[:, 0, 0], kind="stable"))
        labels, llf, entropy = pixels.classify(mixture, workers)
        return ImageFit(candidate(llf, entropy, _status(best)), mixture, labels, np.arange(K))

    # The largest first, so that the threads finish together.
    return list(_each(runner, len(Ks))(fit, Ks[::-1]))[::-1]


def fit_weights(
    image: Singles,
    spatial: str,
    mixture: Mixture,
    workers: Workers,
    iterations: int = MOST_ITERATIONS,
) -> tuple[Mixture, str]:
    """Return the same components with weights that are fitted to this image, and the status."""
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
    fitted = scaling.outer(Mixture.from_theta(runner.model, run.theta))
    return replace(even, gate=fitted.gate), _status(run)


def place_classes(
    pixels: Pixels, mixture: Mixture, owners: Ints, training: Labels | None, workers: Workers
) -> tuple[Mixture, Labels, str]:
    """Fit the classes' weights to an image. Return the mixture, its labels and EM's status.

    The components of a class keep their shares of it. A pixel whose class is in `training` has it.
    """
    K, firsts = owners.max() + 1, np.unique(owners, return_index=True)[1]
    if K == mixture.K and training is None:
        placed, status = fit_weights(pixels.image, pixels.spatial, mixture, workers)
        return placed, pixels.classify(placed, workers)[0], status
    shares = np.exp(mixture.gate[:, 0] - mixture.gate[firsts[owners], 0])
    offsets = np.log(shares / np.bincount(owners, shares)[owners])[:, None]
    even = Mixture(mixture.coef, offsets, mixture.sigma)
    scores = replace(pixels, spatial="none").probabilities(even, owners, workers)
    if training is not None:
        scores[training > 0] = np.eye(K)[training[training > 0] - 1]
    np.log(np.maximum(scores, LEAST_CHANCE, out=scores), out=scores)
    # Unit Gaussians at the corners of the space of the scores have those scores as their
    # log-densities, up to a constant. So the many components are evaluated once, not at each step.
    corners = Mixture(np.eye(K)[:, :, None], np.zeros((K, 1)), sigma=1.0)
    placed, status = fit_weights(scores, pixels.spatial, corners, workers)
    labels = Pixels(scores, pixels.spatial, "diag").classify(placed, workers)[0]
    level = np.ones(1) if pixels.spatial == "smooth" else np.eye(placed.gate.shape[1])[0]
    gate = placed.gate[owners] + offsets * level
    return replace(mixture, gate=gate, gate_model=placed.gate_model), labels, status


def components_of(image: Singles, parts: Ints, covariance: str) -> Mixture:
    """Return a Gaussian for each part of an image, with their shares as constant weights.

    `parts` is rows × columns, from 0 and with -1 for pixels that are in none.
    """
    places = np.flatnonzero(parts >= 0)
    owners, features = parts.reshape(-1)[places], image.reshape(-1, image.shape[2])
    sizes, means = cluster_means(features[places], owners, owners.max() + 1)
    chances = np.maximum(SPREAD_PIXELS / len(places), FEWEST_SPREAD_PIXELS / sizes)
    drawn = np.random.default_rng(0).random(len(places)) < chances[owners]
    some = Pixels(features[places[drawn]][:, None], "none", covariance)
    scaling, runner = some.prepared(Workers())
    if not isinstance(runner.data, np.ndarray):
        runner = replace(runner, data=np.hstack(runner.data.collect(np.asarray)))
    start = Mixture(means[:, :, None], np.log(sizes)[:, None], sigma=1.0)
    theta = scaling.inner(start).theta(runner.model.layout(start.K))
    posteriors = np.eye(start.K)[owners[drawn]]
    fitted = Mixture.from_theta(runner.model, runner.from_posteriors(posteriors, theta))
    return replace(start, sigma=scaling.outer(fitted).sigma)


def start_from(pixels: Pixels, labels: Ints, workers: Workers) -> Mixture:
    """Return the classes of a partition, with weights one step towards their places."""
    classes = components_of(pixels.image, labels, pixels.covariance)
    K = classes.K
    # In an image of the labels themselves, narrow components leave no doubt of any pixel's class.
    marks = np.where(labels < 0, np.nan, labels).astype(np.float32)[:, :, None]
    certain = Mixture(np.arange(K)[:, None], np.zeros((K, 1)), sigma=0.01)
    placed = fit_weights(marks, pixels.spatial, certain, workers, iterations=1)[0]
    return replace(placed, coef=classes.coef, sigma=classes.sigma)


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


def _status(run: Run) -> str:
    return "converged" if run.status == state.CONVERGED else "stopped"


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

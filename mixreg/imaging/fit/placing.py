"""Where classes lie in an image: EM on their weights, with or without their components."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from mixreg.core.arrays import Ints
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.fit.pixels import Labels, Pixels
from mixreg.mixture.engine import state
from mixreg.mixture.fit.scaling import Scaling
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.runner import Runner

MOST_ITERATIONS = 200
# Gains in log-likelihood per pixel. A polynomial gate has few parameters, so the choice of K
# turns on smaller differences.
SMOOTH_TOLERANCE, POLYNOMIAL_TOLERANCE = 1e-4, 1e-5
ANCHOR_WEIGHT = 0.01
LEAST_CHANCE = 1e-30


class Summit(NamedTuple):
    """Where EM ended: the `mixture`, its penalised log-likelihood, and the status as a word."""

    mixture: Mixture
    height: float
    status: str


class Climber(NamedTuple):
    """EM on the pixels of an image, from any number of starts."""

    scaling: Scaling
    runner: Runner
    is_smooth: bool

    @classmethod
    def on(
        cls, pixels: Pixels, workers: Workers, frozen: bool, anchors: Mixture | None = None
    ) -> Self:
        """Prepare the pixels. If the components are `frozen`, only their weights are fitted.

        A run stops when a component has no rows. A trace of a pixel at each mean of the `anchors`
        keeps it going in an image that lacks some of the classes.
        """
        extra = None
        if anchors is not None:
            extra = replace(
                pixels.sample(pixels.places[np.full(anchors.K, len(pixels.places) // 2)]),
                response=anchors.coef[:, :, 0].T,
                weights=np.full(anchors.K, ANCHOR_WEIGHT),
            )
        scaling, runner = pixels.prepared(workers, extra)
        model = pixels.held(runner.model) if frozen else runner.model
        return cls(scaling, replace(runner, model=model), pixels.spatial == "smooth")

    def climb(self, start: Mixture, iterations: int = MOST_ITERATIONS) -> Summit | None:
        """Return the fit from a start, or None if it lost a class."""
        scaling, runner, is_smooth = self
        tolerance = (SMOOTH_TOLERANCE if is_smooth else POLYNOMIAL_TOLERANCE) * runner.total_weight
        # BFGS saves the field few passes, and its long steps can leave the start's maximum.
        schedule = state.Schedule(iterations, tolerance, accelerate=not is_smooth)
        theta = scaling.inner(start).theta(runner.model.layout(start.K))
        if not isinstance(runner.data, np.ndarray):
            runner.workers.expect(1)  # a run on partitions takes a step of its own
        for run in runner.run([theta], state.RAW, schedule).ranked("agglomeration", 1):
            mixture = scaling.outer(Mixture.from_theta(runner.model, run.theta))
            status = "converged" if run.status == state.CONVERGED else "stopped"
            return Summit(mixture, run.llf, status)
        return None


def fit_weights(
    image: Singles,
    spatial: str,
    mixture: Mixture,
    workers: Workers,
    iterations: int = MOST_ITERATIONS,
) -> tuple[Mixture, str]:
    """Return the same components with weights that are fitted to this image, and the status."""
    pixels = Pixels(image, spatial, "full" if np.tril(mixture.sigma, -1).any() else "diag")
    even = pixels.unplaced(mixture, np.zeros(mixture.K))
    summit = Climber.on(pixels, workers, True, mixture).climb(even, iterations)
    assert summit is not None
    return replace(even, gate=summit.mixture.gate), summit.status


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
    even = pixels.unplaced(mixture, np.log(shares / np.bincount(owners, shares)[owners]))
    scores = pixels.probabilities(even, owners, workers)
    if training is not None:
        scores[training > 0] = np.eye(K)[training[training > 0] - 1]
    np.log(np.maximum(scores, LEAST_CHANCE, out=scores), out=scores)
    # Unit Gaussians at the corners of the space of the scores have those scores as their
    # log-densities, up to a constant. So the many components are evaluated once, not at each step.
    corners = Mixture(np.eye(K)[:, :, None], np.zeros((K, 1)), sigma=1.0)
    placed, status = fit_weights(scores, pixels.spatial, corners, workers)
    labels = Pixels(scores, pixels.spatial, "diag").classify(placed, workers)[0]
    return replace(even, gate=placed.gate[owners] + even.gate), labels, status

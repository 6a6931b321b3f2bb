"""An image of features as the engine's rows: a pixel's position is x, and its features are y."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixreg.core import limits
from mixreg.core.arrays import Floats, Ints
from mixreg.core.partitions import InMemory
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import RADIUS, Singles
from mixreg.mixture.engine.covariance import code_of
from mixreg.mixture.families import Gaussian
from mixreg.mixture.fit.scaling import Factors, Scaling
from mixreg.mixture.gates.field import Field
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model
from mixreg.mixture.runner import Report, Runner, report
from mixreg.mixture.sample import Sample
from mixreg.selection.candidates import Candidate

Labels = NDArray[np.uint8]

# Every piece has sums for the whole field, so their number is bounded to keep the cost linear.
PIECE_PIXELS, MOST_PIECES = 2**17, 32
# The noise left in the mean of one denoising window, where a pixel's own is 1. A narrower class
# would fit the ripples that smoothing leaves, or collapse onto repeated pixels.
LEAST_SIGMA = 1 / (2 * RADIUS + 1)
# The powers of x and y in each polynomial model. They run from 0 to 1 across and down the image.
_TERMS = {
    "affine": ((0, 0), (1, 0), (0, 1)),
    "quadratic": ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)),
    "none": ((0, 0),),
}
SPATIAL_MODELS = ("smooth", *_TERMS)


def check_memory(shape: tuple[int, ...], features: int, K: int, models: int) -> None:
    """Refuse an image whose features, tables and maps would not go into memory."""
    per_pixel = 24 * features + 150 + 3 * K + models
    limits.check_memory(
        shape[0] * shape[1] * per_pixel,
        f"An image of {shape[0]:,} × {shape[1]:,} pixels needs",
        " Segment a part of it, and call predict on the other parts.",
    )


@dataclass(frozen=True, eq=False)
class Pixels:
    """The pixels that have data, row by row, under one model of the weights and covariances.

    `image` is rows × columns × features, with NaN where there are no data.
    """

    image: Singles
    spatial: str
    covariance: str

    @cached_property
    def places(self) -> Ints:
        """Where the pixels are in the flattened image."""
        return np.flatnonzero(~np.isnan(self.image[:, :, 0]))

    @cached_property
    def model(self) -> Model:
        """The mixture's shape: the means are constants, and only the weights see the position."""
        (height, width, p), terms = self.image.shape, _TERMS.get(self.spatial)
        gate = Logistic(len(terms)) if terms else Field.covering(height, width, len(self.places))
        return Model(Gaussian(), gate, p, 1, code_of(self.covariance, p))

    @property
    def pieces(self) -> list[Ints]:
        """The places, in pieces that are quick to interrupt and that do not depend on threads."""
        count = min(-(-len(self.places) // PIECE_PIXELS), MOST_PIECES)
        if self.spatial not in ("smooth", "none"):
            # A polynomial's sums are small, but its Hessian makes a pixel dearer.
            count = -(-4 * len(self.places) // PIECE_PIXELS)
        return np.array_split(self.places, count + count % 2 if count > 1 else 1) if count else []

    def candidate(self, K: int, *figures: Any) -> Candidate:
        """Return the model of K classes, for the criteria."""
        return Candidate({"spatial": self.spatial, "covariance": self.covariance}, K, *figures)

    def held(self, model: Model) -> Model:
        """Return a model whose components are frozen, so that one kernel serves any structure."""
        covariance = code_of("diag" if model.layout(1).diagonal else "full", model.p)
        return replace(model, covariance=covariance, frozen=True)

    def unplaced(self, mixture: Mixture, log_shares: Floats | None = None) -> Mixture:
        """Return the mixture with the same weights at every pixel: by default its first ones."""
        gate, log_shares = self.model.gate, mixture.gate[:, 0] if log_shares is None else log_shares
        level = np.ones(gate.columns) if self.spatial == "smooth" else np.eye(gate.columns)[0]
        return replace(mixture, gate=np.outer(log_shares, level), gate_model=gate)

    def sample(self, places: Ints) -> Sample:
        """Return the rows of these pixels."""
        rows, columns = np.divmod(places, self.image.shape[1])
        features = np.array(self.image[rows, columns].T, dtype=float, order="C")
        positions = np.array([rows, columns], dtype=float)
        if self.spatial != "smooth":
            y, x = (positions + 0.5) / np.array(self.image.shape[:2])[:, None]
            positions = np.array([x**across * y**down for across, down in _TERMS[self.spatial]])
        return Sample(np.ones((1, len(places))), positions, features)

    def prepared(self, workers: Workers, extra: Sample | None = None) -> tuple[Scaling, Runner]:
        """Return the engine's coordinates, and a runner on the pixels and any `extra` rows."""
        samples = [*workers.map(self.sample, self.pieces), *([] if extra is None else [extra])]
        factors = Factors.of(self.model, InMemory(samples, workers))
        # The features share one unit, and some may be constant, so they also share one scale.
        scaling = Scaling.of(replace(self.model, covariance="EII"), factors)
        model = scaling.inner_model(self.model)
        tables = workers.map(lambda rows: model.table(scaling.inner_sample(model, rows)), samples)
        data = np.hstack(tables) if len(self.pieces) == 1 else InMemory(tables, workers)
        floors = (LEAST_SIGMA / scaling.scales) ** 2
        return scaling, Runner(model, data, floors, factors.totals.weight, workers)

    def report_on(
        self, places: Ints, mixture: Mixture, owners: Ints | None, gate_only: bool = False
    ) -> Report:
        """Return the posteriors and log-densities of some pixels.

        Given each component's class in `owners`, the posteriors are those of the classes.
        """
        model = self.held(replace(self.model, gate=mixture.gate_model))
        theta, table = mixture.theta(model.layout(mixture.K)), model.table(self.sample(places))
        posteriors, log_densities = report(model, theta, table, gate_only=gate_only)
        if owners is not None and (np.diff(owners) != 1).any():
            posteriors = np.eye(owners.max() + 1)[owners].T @ posteriors
        return Report(posteriors, log_densities)

    def probabilities(
        self, mixture: Mixture, owners: Ints, workers: Workers, gate_only: bool = False
    ) -> Singles:
        """Return rows × columns × classes of posteriors, or with `gate_only` of weights."""
        K = owners.max() + 1
        values = np.full((*self.image.shape[:2], K), np.nan, dtype=np.float32)

        def fill(places: Ints) -> None:
            values.reshape(-1, K)[places] = self.report_on(places, mixture, owners, gate_only)[0].T

        workers.map(fill, self.pieces)
        return values

    def classify(self, mixture: Mixture, workers: Workers) -> tuple[Labels, float, float]:
        """Return the likeliest components from 1, the log-likelihood, and their entropy."""
        labels = np.zeros(self.image.shape[:2], dtype=np.uint8)

        def label(places: Ints) -> tuple[float, float]:
            posteriors, log_densities = self.report_on(places, mixture, None)
            labels.reshape(-1)[places] = posteriors.argmax(axis=0) + 1
            return log_densities.sum(), -np.log(posteriors.max(axis=0)).sum()

        llf, entropy = np.sum([(0, 0), *workers.map(label, self.pieces)], axis=0)
        return labels, float(llf), float(entropy)

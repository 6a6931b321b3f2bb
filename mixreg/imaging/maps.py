"""The maps of one image under one model: those of the fit, or those that `predict` makes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixreg.core.arrays import Ints
from mixreg.core.workers import Workers
from mixreg.imaging.anomaly import Yardstick
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.fit.pixels import Labels, Pixels
from mixreg.imaging.naming import Legend
from mixreg.mixture.mixture import Mixture

KINDS = ("labels", "probabilities", "uncertainty", "anomaly")


@dataclass(frozen=True, eq=False)
class Maps:
    """Each of `KINDS` is an attribute.

    `owners` gives each of the mixture's components its fitted class from 0, and `found` each pixel
    its fitted class from 1. That class is certain where `training` is not 0. The `yardstick` is by
    default that of this image.
    """

    pixels: Pixels
    residuals: Singles
    mixture: Mixture
    owners: Ints
    found: Labels
    legend: Legend
    training: Labels | None = None
    given_yardstick: Yardstick | None = None

    @property
    def groups(self) -> Ints:
        """Each component's class on the map, as a position from 0."""
        return self.legend.groups[self.owners]

    @cached_property
    def labels(self) -> Ints:
        """Rows × columns of the number of each pixel's likeliest class. No data is 0."""
        return self.legend.numbers(self.found)

    @cached_property
    def positions(self) -> Labels:
        """The same, with each class's position from 1 in place of its number."""
        return self.legend.positions(self.found)

    @cached_property
    def probabilities(self) -> Singles:
        """Rows × columns × classes of posterior probabilities, with NaN for no data."""
        values = self.pixels.probabilities(self.mixture, self.groups, Workers())
        if self.training is not None:
            known = self.training > 0
            values[known] = np.eye(values.shape[2])[self.positions[known] - 1]
        return values

    @property
    def mixing_weights(self) -> Singles:
        """Rows × columns × classes of the probabilities that position alone gives."""
        return self.pixels.probabilities(self.mixture, self.groups, Workers(), gate_only=True)

    @cached_property
    def uncertainty(self) -> Singles:
        """Rows × columns of the probability that the pixel is not of its likeliest class."""
        values = np.full(self.found.shape, np.nan, dtype=np.float32)
        for places in self.pixels.pieces:
            posteriors = self.pixels.report_on(places, self.mixture, self.groups).posteriors
            # The sum of the others keeps small values apart, where 1 less the largest would not.
            posteriors[self.positions.flat[places] - 1, np.arange(len(places))] = 0
            values.flat[places] = posteriors.sum(axis=0)
        return values if self.training is None else values * (self.training == 0)

    @cached_property
    def yardstick(self) -> Yardstick:
        """What anomalies are measured by."""
        return self.given_yardstick or Yardstick.of(self.pixels.image, self.residuals, self.mixture)

    @cached_property
    def anomaly(self) -> Singles:
        """Rows × columns of how badly each pixel fits every class: its distance to the nearest."""
        return self.yardstick.anomaly(self.pixels.image, self.residuals)

"""The models that one call of `segment` fitted, and the one in hand."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.features.projection import Features
from mixreg.imaging.fit.pixels import Labels, Pixels
from mixreg.imaging.fit.search import ImageFit
from mixreg.imaging.io.legends import ClassName
from mixreg.imaging.io.mosaic import Tile
from mixreg.imaging.maps import Maps
from mixreg.imaging.naming import Legend
from mixreg.imaging.overview import Overview
from mixreg.selection.candidates import Candidates
from mixreg.selection.selection import Selection

# On a real scene the likelihood never levels off, and the slope's estimate is erratic. A class
# that gains this much log-likelihood per pixel is kept, whatever that estimate is.
DECISIVE_GAIN = 0.25


def candidates_of(fits: list[ImageFit], image: Singles) -> Candidates:
    """Return what the criteria need to know of the fits, which come K by K for each kind."""
    models, pixels = [fit.candidate for fit in fits], np.count_nonzero(~np.isnan(image[:, :, 0]))
    Ks = sorted({model.K for model in models})
    added = np.ptp(np.reshape([model.n_params for model in models], (-1, len(Ks))), axis=1).max()
    per_class = added / np.ptp(Ks) if added else 1.0
    return Candidates(models, int(pixels), ceiling=DECISIVE_GAIN * pixels / per_class)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """An image of features, all the models that were fitted to it, and the one selected.

    Attributes
    ----------
    image, residuals : ndarray
        The denoised features, and what they leave of each spectrum. Several cubes make one mosaic.
    trained : tuple of ClassName
        The classes that had training pixels.
    training : ndarray or None
        Rows × columns of their positions from 1 at those pixels, and otherwise 0.
    legend : Legend
        That of the selected model.
    shown : int or None
        The one cube of several that maps and tables are about.
    """

    overview: Overview
    features: Features
    image: Singles
    residuals: Singles
    trained: tuple[ClassName, ...]
    training: Labels | None
    fits: list[ImageFit]
    selection: Selection
    legend: Legend
    shown: int | None = None

    found = property(lambda self: self.fits[self.selection.index])
    candidate = property(lambda self: self.found.candidate)

    @cached_property
    def maps(self) -> Maps:
        """The selected model's maps, of the whole mosaic."""
        fit, pixels = self.found, Pixels(self.image, **self.candidate.kind)
        return Maps(
            pixels, self.residuals, fit.mixture, fit.owners, fit.labels, self.legend, self.training
        )

    @property
    def tiles(self) -> tuple[Tile, ...]:
        """The cubes that are shown."""
        return self.overview.tiles if self.shown is None else (self.overview.tiles[self.shown],)

    def cut(self, whole: np.ndarray) -> list[np.ndarray]:
        """Return each shown cube's part of a map."""
        return [whole[tile.window] for tile in self.tiles]

    def class_totals(self, values: Any = None) -> list[np.ndarray]:
        """Return for each shown cube the sum of a map over each class, or else its pixels."""
        parts = [None] * len(self.tiles) if values is None else map(np.ravel, self.cut(values))
        return [
            np.bincount(positions.ravel(), part, len(self.legend.classes) + 1)[1:]
            for positions, part in zip(self.cut(self.maps.positions), parts, strict=True)
        ]

    @property
    def spectra(self) -> pd.DataFrame:
        """Each class's mean spectrum in the cube's units, under wavelengths or bands from 1."""
        bands: pd.Index = pd.RangeIndex(1, self.features.n_bands + 1, name="band")
        if self.features.wavelengths is not None:
            bands = pd.Index(self.features.wavelengths, name="wavelength")
        means, groups = self.found.spectra, self.legend.groups
        if len(self.legend.classes) < len(groups):
            pixels = np.bincount(self.found.labels.ravel(), minlength=len(groups) + 1)[1:]
            members = np.eye(groups.max() + 1)[groups].T * pixels
            counts = members @ np.isfinite(means)
            means = members @ np.nan_to_num(means) / np.where(counts > 0, counts, np.nan)
        return pd.DataFrame(means, pd.Index(self.legend.titles, name="class"), bands, copy=True)

    @property
    def areas(self) -> pd.DataFrame:
        """Each class's `pixels` and `share`, and its `area` in the map's own units, squared.

        If classes have names, those are the index, and `label` has their numbers.
        """
        counts = np.array(self.class_totals())
        columns = {"pixels": counts.sum(axis=0), "share": counts.sum(axis=0) / max(counts.sum(), 1)}
        if any(each.name for each in self.legend.classes):
            columns = {"label": [each.number for each in self.legend.classes], **columns}
        sizes: Any = [tile.georeference.pixel_area for tile in self.tiles]
        in_degrees = {tile.georeference.is_geographic for tile in self.tiles}
        if None not in sizes and len(in_degrees) == 1:
            columns["area"] = np.array(sizes) @ counts
        return pd.DataFrame(columns, pd.Index(self.legend.titles, name="class"))

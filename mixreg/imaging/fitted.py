"""The models that one call of `segment` fitted, and the one in hand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.features.projection import Features
from mixreg.imaging.fit.pixels import Pixels
from mixreg.imaging.fit.search import ImageFit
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
    """A cube's `overview`, its `image` of `features`, all the `fits`, and the one selected."""

    overview: Overview
    features: Features
    image: Singles
    fits: list[ImageFit]
    selection: Selection

    found = property(lambda self: self.fits[self.selection.index])
    candidate = property(lambda self: self.found.candidate)
    labels = property(lambda self: self.found.labels)
    mixture = property(lambda self: self.found.mixture)

    @property
    def pixels(self) -> Pixels:
        """The image under the model in hand."""
        return Pixels(self.image, **self.candidate.kind)

    @cached_property
    def uncertainty(self) -> Singles:
        """Rows × columns of the probability that the pixel is not of its likeliest class."""
        values = np.full(self.labels.shape, np.nan, dtype=np.float32)
        for places, (posteriors, _) in self.pixels.reports(self.mixture):
            values.reshape(-1)[places] = 1 - posteriors.max(axis=0)
        return values

    @property
    def spectra(self) -> pd.DataFrame:
        """Each class's mean spectrum in the cube's units, under wavelengths or bands from 1."""
        bands: pd.Index = pd.RangeIndex(1, self.features.n_bands + 1, name="band")
        if self.features.wavelengths is not None:
            bands = pd.Index(self.features.wavelengths, name="wavelength")
        return pd.DataFrame(self.found.spectra, self.areas.index, bands, copy=True)

    @property
    def areas(self) -> pd.DataFrame:
        """Each class's `pixels` and `share`, and its `area` in the map's own units, squared."""
        pixels = np.bincount(self.labels.ravel(), minlength=self.candidate.K + 1)[1:]
        classes = pd.RangeIndex(1, len(pixels) + 1, name="class")
        table = pd.DataFrame({"pixels": pixels, "share": pixels / pixels.sum()}, classes)
        size = self.overview.georeference.pixel_area
        return table if size is None else table.assign(area=pixels * size)

"""The models that one call of `segment` fitted, and the choice among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixreg.core.arguments import one_of
from mixreg.imaging.denoising import Singles
from mixreg.imaging.features import Features
from mixreg.imaging.fitting import ImageFit
from mixreg.imaging.overview import Overview
from mixreg.selection import criteria
from mixreg.selection.candidates import Candidate, Candidates

# On a real scene the likelihood never levels off, and the slope's estimate is erratic. A class
# that gains this much log-likelihood per pixel is kept, whatever that estimate is.
DECISIVE_GAIN = 0.25
CRITERIA = ("slope", "jump", "ddse", "bic", "aic", "icl")


def checked_criterion(criterion: object) -> str | float:
    """Return a criterion that applies to images, or a penalty per parameter."""
    if isinstance(criterion, str):
        return one_of("criterion", criterion.lower(), CRITERIA)
    return criteria.checked(criterion)


@dataclass(frozen=True, eq=False)
class ImageModels:
    """A cube's `overview`, its `image` of `features`, and every model that was fitted to it."""

    overview: Overview
    features: Features
    image: Singles
    candidates: list[ImageFit]

    @cached_property
    def n_pixels(self) -> int:
        """The pixels that have data."""
        return int(np.count_nonzero(~np.isnan(self.image[:, :, 0])))

    @cached_property
    def Ks(self) -> list[int]:
        """The numbers of classes that were asked for."""
        return sorted({each.K for each in self.candidates})

    @cached_property
    def collection(self) -> Candidates:
        """What the criteria need to know."""
        models = [
            Candidate(
                {"spatial": m.spatial, "covariance": m.covariance},
                m.K,
                m.n_params,
                m.llf,
                m.entropy,
                m.status,
                m.reason,
            )
            for m in self.candidates
        ]
        # The candidates come K by K for each spatial model and covariance.
        added = np.ptp(np.reshape([m.n_params for m in models], (-1, len(self.Ks))), axis=1).max()
        per_class = added / np.ptp(self.Ks) if added else 1.0
        return Candidates(models, self.n_pixels, ceiling=DECISIVE_GAIN * self.n_pixels / per_class)

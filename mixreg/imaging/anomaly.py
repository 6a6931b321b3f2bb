"""How badly a spectrum fits every class.

The features keep what parts the classes, and drop the rest of the spectrum, where an anomaly often
shows. So the distance to the nearest class has both: the features, and the residual.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.fit.clusters import nearest, squared_distances
from mixreg.mixture.mixture import Mixture

SAMPLE_PIXELS, PIECE_PIXELS = 2**15, 2**13
# A pixel is like no class if it lies this many times as far out as 99% of the fitted pixels do.
STRANGENESS = 2.0


@dataclass(frozen=True, eq=False)
class Yardstick:
    """The fitted image's own scatter about its components.

    Attributes
    ----------
    means, shares : ndarray
        Of the components.
    metric : ndarray
        It whitens the scatter, to which it adds a pixel's noise: denoising took that out.
    usual, limit : float
        The anomaly that 90% of the fitted pixels are within, and that beyond which one is unknown.
    """

    means: Floats
    shares: Floats
    metric: Floats
    usual: float = np.nan
    limit: float = np.nan

    @classmethod
    def of(cls, image: Singles, residuals: Singles, mixture: Mixture) -> Self:
        """Measure an image of features against its mixture."""
        places = np.flatnonzero(~np.isnan(image[:, :, 0]))
        places = places[:: len(places) // SAMPLE_PIXELS + 1]
        points, means = image.reshape(-1, image.shape[2])[places], mixture.coef[:, :, 0]
        found = nearest(points.astype(float), means)
        gaps, counts = points - means[found], 1 + np.bincount(found, minlength=len(means))
        scatter = gaps.T @ gaps / len(gaps) + np.eye(gaps.shape[1])
        rough = cls(means, counts / counts.sum(), np.linalg.cholesky(np.linalg.inv(scatter)))
        usual, rare = np.quantile(rough.anomaly(points, residuals.flat[places]), [0.9, 0.99])
        return replace(rough, usual=float(usual), limit=STRANGENESS * float(rare))

    def anomaly(self, features: Singles, residuals: Singles) -> Singles:
        """Return the distances to the nearest component, of which a rare one counts as further."""
        table, centres = features.reshape(-1, features.shape[-1]), self.means @ self.metric
        squares = [
            (squared_distances(piece @ self.metric, centres) - 2 * np.log(self.shares)).min(axis=1)
            for piece in np.array_split(table, len(table) // PIECE_PIXELS + 1)
        ]
        return np.sqrt(np.concatenate(squares).reshape(residuals.shape) + residuals, dtype="f4")

"""The result of `segment`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Ints
from mixreg.core.errors import MixregError, warn
from mixreg.core.files import PathLike
from mixreg.core.workers import Workers
from mixreg.imaging import summary
from mixreg.imaging.collection import ImageModels, checked_criterion
from mixreg.imaging.denoising import Singles
from mixreg.imaging.fitting import ImageFit
from mixreg.imaging.pixels import Pixels, check_memory
from mixreg.imaging.prediction import KINDS, LABEL_TYPE, Predictor
from mixreg.imaging.reading import read_cube, read_map
from mixreg.imaging.scoring import score_map
from mixreg.imaging.writing import write_map
from mixreg.mixture.mixture import Mixture
from mixreg.results.result import Result
from mixreg.results.summary import Summary, note_blocks
from mixreg.selection import criteria
from mixreg.selection.selection import Selection

if TYPE_CHECKING:
    from mixreg.results.figures import Draw
    from mixreg.results.report import Section


@dataclass(frozen=True, eq=False, repr=False)
class SegmentResult(Result):
    """An image's classes, with the collection of models that they were chosen from.

    Classes count from 1, in rising order of the first feature. The kinds of `plot` are "image"
    (false colour), "labels", "spectra", "uncertainty", "frontiers" (where each weight is the
    largest), and "slope", "jump" and "criteria" for the choice of model.
    """

    models: ImageModels
    choice: criteria.Choice
    index: int

    @classmethod
    def chosen(cls, models: ImageModels, criterion: str | float) -> Self:
        """Return the model that a checked criterion chooses."""
        choice = criteria.choose(models.collection, criterion)
        maps = cls(models, choice, choice.index)
        if message := summary.short_range(maps):
            warn(message)
        return maps

    @property
    def _candidate(self) -> ImageFit:
        return self.models.candidates[self.index]

    @property
    def _pixels(self) -> Pixels:
        return Pixels(self.models.image, self.spatial, self.covariance)

    @property
    def K(self) -> int:
        """The number of classes."""
        return self._candidate.K

    @property
    def spatial(self) -> str:
        """The model of the weights."""
        return self._candidate.spatial

    @property
    def covariance(self) -> str:
        """The structure of the classes' covariances."""
        return self._candidate.covariance

    @property
    def nobs(self) -> int:
        """The number of pixels that have data."""
        return self.models.n_pixels

    @property
    def n_params(self) -> float:
        """The dimension of the model, in which a smooth field counts its effective parameters."""
        return self._candidate.n_params

    @property
    def llf(self) -> float:
        """The log-likelihood of the features, without the field's penalty."""
        return self._candidate.llf

    @property
    def converged(self) -> bool:
        """Whether EM met its tolerance."""
        return self._candidate.status == "converged"

    @property
    def fit(self) -> Mixture:
        """The mixture of the features, whose component k - 1 is class k."""
        assert self._candidate.mixture is not None
        return self._candidate.mixture

    @property
    def features(self) -> Singles:
        """Rows × columns × the features that the mixture was fitted to."""
        return _frozen(self.models.image)

    @cached_property
    def labels(self) -> Ints:
        """Rows × columns of each pixel's likeliest class, from 1. No data is 0."""
        return _frozen(np.array(self._candidate.labels, dtype=LABEL_TYPE))

    @cached_property
    def probabilities(self) -> Singles:
        """Rows × columns × classes of posterior probabilities, with NaN for no data."""
        return _frozen(self._pixels.probabilities(self.fit))

    @cached_property
    def uncertainty(self) -> Singles:
        """Rows × columns of the probability that the pixel is not of its likeliest class."""
        values = np.full(self.labels.shape, np.nan, dtype=np.float32)
        for places, (posteriors, _) in self._pixels.reports(self.fit):
            values.reshape(-1)[places] = 1 - posteriors.max(axis=0)
        return _frozen(values)

    def mixing_weights(self) -> Singles:
        """Return rows × columns × classes of the probabilities that position alone gives."""
        return self._pixels.probabilities(self.fit, gate_only=True)

    @property
    def spectra(self) -> pd.DataFrame:
        """Each class's mean spectrum in the cube's units, under wavelengths or bands from 1."""
        features = self.models.features
        bands: pd.Index = pd.RangeIndex(1, features.n_bands + 1, name="band")
        if features.wavelengths is not None:
            bands = pd.Index(features.wavelengths, name="wavelength")
        return pd.DataFrame(self._candidate.spectra, self._classes, bands, copy=True)

    @property
    def areas(self) -> pd.DataFrame:
        """Each class's `pixels` and `share`, and its `area` in the map's own units, squared."""
        pixels = np.bincount(self.labels.ravel(), minlength=self.K + 1)[1:]
        table = pd.DataFrame({"pixels": pixels, "share": pixels / self.nobs}, self._classes)
        size = self.models.overview.georeference.pixel_area
        return table if size is None else table.assign(area=pixels * size)

    @property
    def _classes(self) -> pd.Index:
        return pd.RangeIndex(1, self.K + 1, name="class")

    @property
    def selection(self) -> Selection:
        """The table of all the models, and the penalty that chose among them."""
        return Selection(self.models.collection, self.choice, self.index)

    @property
    def notes(self) -> list[str]:
        """What you should know before you trust the map."""
        return summary.notes_on(self)

    def select(
        self,
        K: int | None = None,
        *,
        criterion: str | float | None = None,
        spatial: str | None = None,
        covariance: str | None = None,
    ) -> Self:
        """Return another model of the collection, without fitting anything.

        Parameters
        ----------
        K, spatial, covariance : optional
            What the model must have. If several models do, the criterion chooses among them.
        criterion : str or float, optional
            As for `segment`. By default, the one in hand.

        Returns
        -------
        SegmentResult
        """
        maps = self if criterion is None else self.chosen(self.models, checked_criterion(criterion))
        return replace(
            maps, index=maps.selection.of(K=K, spatial=spatial, covariance=covariance).index
        )

    def score(self, truth: Any) -> pd.Series:
        """Compare the labels with true classes, however those are numbered or named.

        Parameters
        ----------
        truth : array_like, path or Scene
            Rows × columns, in which 0, NaN and "" are unlabelled.

        Returns
        -------
        Series
            `accuracy` under the best one-to-one matching of classes, the adjusted Rand index
            `ari`, the normalised mutual information `nmi`, and the `pixels` that were scored.
        """
        return score_map(self.labels, read_map(truth))

    def predict(
        self,
        cube: Any,
        *,
        mask: Any = None,
        kind: str = "labels",
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> Any:
        """Find these classes in another cube with the same bands and units.

        The features and the classes stay as they were fitted. The weights say where each class
        lies, so they are fitted anew.

        Parameters
        ----------
        cube, mask, n_jobs, progress
            As for `segment`.
        kind : {"labels", "probabilities"}

        Returns
        -------
        ndarray or Dask array
            Like the attribute of that name. It is lazy if the cube is a Dask array.
        """
        kind, workers = one_of("kind", kind, KINDS), Workers(n_jobs, progress, "predict")
        other, features = read_cube(cube), self.models.features
        check_memory(other.shape, features.dimension, self.K, 1)
        return Predictor(features, self._pixels, self.fit, kind)(other, mask, workers)

    def write(self, path: PathLike, cube: Any = None, *, mask: Any = None) -> Path:
        """Write the labels as a map, with the cube's georeferencing and a colour table.

        Parameters
        ----------
        path : str or path
            GeoTIFF if it ends in .tif or .tiff, and ENVI if it ends in .hdr or .img.
        cube, mask : optional
            Write what `predict` finds in this cube instead, with this cube's georeferencing.

        Returns
        -------
        pathlib.Path
            The file that holds the pixels.
        """
        from mixreg.display.image_plots import class_colours

        labels, overview = self.labels, self.models.overview
        place, keep = overview.georeference, overview.files
        if cube is not None:
            other = read_cube(cube)
            labels = np.asarray(self.predict(other, mask=mask))
            place, keep = other.georeference, keep + other.files
        elif mask is not None:
            raise MixregError("mask goes with cube. To mask the fitted map, pass its cube again.")
        return write_map(path, labels, class_colours(self.K), place, keep=keep)

    def summary(self) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""
        parts = summary.description(self), summary.choice(self), summary.classes(self)
        return Summary([*(block for part in parts for block in part), *note_blocks(self.notes)])

    def _headline(self) -> str:
        return summary.title(self)

    def _plots(self) -> dict[str, "Draw"]:
        from mixreg.imaging.views import plots

        return plots(self)

    def _default_plots(self) -> Sequence[str]:
        return ("image", "labels", "spectra", "uncertainty")

    def _sections(self) -> Sequence["Section"]:
        from mixreg.imaging.views import sections

        return sections(self)


def _frozen(values: np.ndarray) -> Any:
    view = values.view()
    view.flags.writeable = False
    return view

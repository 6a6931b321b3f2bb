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
from mixreg.core.errors import MixregError
from mixreg.core.files import PathLike
from mixreg.core.state import State
from mixreg.core.workers import Workers
from mixreg.imaging import state, summary
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.fit.pixels import check_memory
from mixreg.imaging.fitted import Segmentation
from mixreg.imaging.io.reading import open_cube, read_map
from mixreg.imaging.io.writing import write_map
from mixreg.imaging.prediction import KINDS, LABEL_TYPE, Labeller
from mixreg.imaging.scoring import score_map
from mixreg.results.result import Result
from mixreg.results.summary import Summary, note_blocks
from mixreg.selection import criteria
from mixreg.selection.selection import Selection

if TYPE_CHECKING:
    from mixreg.results.figures import Draw
    from mixreg.results.report import Section

CRITERIA = ("slope", "jump", "ddse", "bic", "aic", "icl")


def checked_criterion(criterion: object) -> str | float:
    """Return a criterion that applies to images, or a penalty per parameter."""
    is_name = isinstance(criterion, str)
    return criteria.checked(
        one_of("criterion", str(criterion).lower(), CRITERIA) if is_name else criterion
    )


@dataclass(frozen=True, eq=False, repr=False)
class SegmentResult(Result):
    """An image's classes, with the collection of models that they were chosen from.

    Classes count from 1, in rising order of the first feature. The kinds of `plot` are "image"
    (false colour), "labels", "spectra", "uncertainty", "frontiers" (where each weight is the
    largest), and "slope", "jump" and "criteria" for the choice of model.
    """

    fitted: Segmentation
    saved_as = "segment"

    K = property(lambda self: self.fitted.candidate.K, doc="The number of classes.")
    spatial = property(lambda self: self.fitted.pixels.spatial, doc="The model of the weights.")
    covariance = property(
        lambda self: self.fitted.pixels.covariance, doc="The structure of the classes' covariances."
    )
    nobs = property(lambda self: self.selection.candidates.n, doc="The pixels that have data.")
    n_params = property(
        lambda self: self.fitted.candidate.n_params,
        doc="The dimension of the model, in which a smooth field counts its effective parameters.",
    )
    llf = property(
        lambda self: self.fitted.candidate.llf,
        doc="The log-likelihood of the features, without the field's penalty.",
    )
    converged = property(
        lambda self: self.fitted.candidate.status == "converged",
        doc="Whether EM met its tolerance.",
    )
    fit = property(
        lambda self: self.fitted.mixture,
        doc="The mixture of the features, whose component k - 1 is class k.",
    )
    features = property(
        lambda self: _frozen(self.fitted.image),
        doc="Rows × columns × the features that the mixture was fitted to.",
    )
    uncertainty = property(
        lambda self: _frozen(self.fitted.uncertainty), doc=Segmentation.uncertainty.__doc__
    )
    spectra = property(lambda self: self.fitted.spectra, doc=Segmentation.spectra.__doc__)
    areas = property(lambda self: self.fitted.areas, doc=Segmentation.areas.__doc__)
    selection = property(lambda self: self.fitted.selection, doc="All the models, and the choice.")
    notes = property(lambda self: summary.notes_on(self.fitted), doc=summary.notes_on.__doc__)

    @cached_property
    def labels(self) -> Ints:
        """Rows × columns of each pixel's likeliest class, from 1. No data is 0."""
        return _frozen(np.array(self.fitted.labels, dtype=LABEL_TYPE))

    @cached_property
    def probabilities(self) -> Singles:
        """Rows × columns × classes of posterior probabilities, with NaN for no data."""
        return _frozen(self.fitted.pixels.probabilities(self.fit))

    def mixing_weights(self) -> Singles:
        """Return rows × columns × classes of the probabilities that position alone gives."""
        return self.fitted.pixels.probabilities(self.fit, gate_only=True)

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
        selection = self.selection
        if criterion is not None:
            selection = Selection.by(selection.candidates, checked_criterion(criterion))
        selection = selection.of(K=K, spatial=spatial, covariance=covariance)
        return type(self)(replace(self.fitted, selection=selection))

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
        return score_map(
            self.labels,
            read_map("truth", truth, self.labels.shape, self.fitted.overview.georeference),
        )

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
        other, features = open_cube(cube), self.fitted.features
        check_memory(other.shape, features.dimension, self.K, 1)
        return Labeller(self.fitted, kind)(other, mask, workers)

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
        from mixreg.imaging.plots import class_colours

        labels, overview = self.labels, self.fitted.overview
        place, keep = overview.georeference, overview.files
        if cube is not None:
            other = open_cube(cube)
            labels = np.asarray(self.predict(other, mask=mask))
            place, keep = other.georeference, keep + other.files
        elif mask is not None:
            raise MixregError("mask goes with cube. To mask the fitted map, pass its cube again.")
        return write_map(
            path,
            {"class": labels},
            place,
            {k: ("", c) for k, c in enumerate(class_colours(self.K), 1)},
            keep,
        )

    def summary(self) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""
        parts = [*summary.description(self.fitted), *summary.classes(self.fitted)]
        return Summary([*parts, *note_blocks(self.notes)])

    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps."""
        return state.to_state(self.fitted)

    @classmethod
    def from_state(cls, saved: State) -> Self:
        """Rebuild a result, and check all of it."""
        return cls(state.from_state(saved))

    def _headline(self) -> str:
        return summary.title(self.fitted)

    def _plots(self) -> dict[str, "Draw"]:
        from mixreg.imaging.plots import plots

        return plots(self.fitted)

    def _default_plots(self) -> Sequence[str]:
        return ("image", "labels", "spectra", "uncertainty")

    def _sections(self) -> Sequence["Section"]:
        from mixreg.imaging.plots import sections

        return sections(self.fitted)


def _frozen(values: np.ndarray) -> Any:
    view = values.view()
    view.flags.writeable = False
    return view

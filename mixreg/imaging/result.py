"""The result of `segment`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from mixreg.core.arguments import one_of
from mixreg.core.errors import MixregError
from mixreg.core.files import PathLike
from mixreg.core.state import State
from mixreg.core.workers import Workers
from mixreg.imaging import prediction, state, summary
from mixreg.imaging.fitted import Segmentation
from mixreg.imaging.io.reading import is_list_of_cubes, open_cube, read_map
from mixreg.imaging.io.writing import write_map
from mixreg.imaging.maps import KINDS, Maps
from mixreg.imaging.naming import Legend
from mixreg.imaging.scoring import score_map
from mixreg.imaging.subject import for_each_cube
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


def _map_property(kind: str) -> Any:
    return property(
        lambda self: self._cut(getattr(self.fitted.maps, kind)), doc=getattr(Maps, kind).__doc__
    )


@dataclass(frozen=True, eq=False, repr=False)
class SegmentResult(Result):
    """An image's classes, with the collection of models that they were chosen from.

    Classes count from 1, in rising order of the first feature, unless labels gave them numbers.
    Probabilities and the rows of tables are in the order of `classes`. Of several cubes, each map
    is a list, and ``maps[0]`` is the result for the first alone.

    The kinds of `plot` are "image" (false colour), "labels", "spectra", "uncertainty", "anomaly",
    "frontiers" (where each weight is the largest), "training", and "slope", "jump" and "criteria"
    for the choice of model.
    """

    fitted: Segmentation
    saved_as = "segment"

    K = property(lambda self: len(self.classes), doc="The number of classes.")
    classes = property(
        lambda self: {each.number: each.title for each in self.fitted.legend.classes},
        doc="Each class's name, or else its number as text, by its number.",
    )
    spatial = property(
        lambda self: self.fitted.maps.pixels.spatial, doc="The model of the weights."
    )
    covariance = property(
        lambda self: self.fitted.maps.pixels.covariance,
        doc="The structure of the classes' covariances.",
    )
    nobs = property(lambda self: int(self.areas["pixels"].sum()), doc="The pixels that have data.")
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
        lambda self: self.fitted.maps.mixture,
        doc="The mixture of the features, whose components are in `component_classes`.",
    )
    component_classes = property(
        lambda self: self.fitted.legend.numbers(self.fitted.maps.owners + 1),
        doc="The class of each component. Without labels or merging, component k - 1 is class k.",
    )
    features = property(
        lambda self: self._cut(self.fitted.image),
        doc="Rows × columns × the features that the mixture was fitted to.",
    )
    labels, probabilities, uncertainty, anomaly = map(_map_property, KINDS)
    spectra = property(lambda self: self.fitted.spectra, doc=Segmentation.spectra.__doc__)
    areas = property(lambda self: self.fitted.areas, doc=Segmentation.areas.__doc__)
    selection = property(lambda self: self.fitted.selection, doc="All the models, and the choice.")
    notes = property(lambda self: summary.notes_on(self.fitted), doc=summary.notes_on.__doc__)

    def __getitem__(self, cube: int) -> Self:
        """Return the result for one of several cubes, counted from 0."""
        cubes = range(len(self.fitted.overview.tiles))
        shown = (cubes if self.fitted.shown is None else [self.fitted.shown])[cube]
        return type(self)(replace(self.fitted, shown=int(shown)))

    def mixing_weights(self) -> Any:
        """Return rows × columns × classes of the probabilities that position alone gives."""
        return self._cut(self.fitted.maps.mixing_weights, True)

    def select(
        self,
        K: int | None = None,
        *,
        criterion: str | float | None = None,
        spatial: str | None = None,
        covariance: str | None = None,
    ) -> Self:
        """Return another model of the collection, without fitting anything.

        What `merge` and `rename` did stays with the model that it was done to.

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
        fitted, legend = self.fitted, self.fitted.legend
        if selection.index != fitted.selection.index:
            legend = Legend.of(fitted.trained, fitted.fits[selection.index].candidate.K)
        return type(self)(replace(fitted, selection=selection, legend=legend))

    def merge(self, groups: Mapping[str, Any]) -> Self:
        """Return the map with some classes joined, without fitting anything.

        Parameters
        ----------
        groups : dict
            The classes, by number or name, under each new name: ``{"soil": [2, 5]}``. A group
            takes its lowest number, and the other classes keep theirs.

        Returns
        -------
        SegmentResult
        """
        return type(self)(replace(self.fitted, legend=self.fitted.legend.merged(groups)))

    def rename(
        self, names: Mapping[Any, str] | None = None, *, colours: Mapping[Any, Any] | None = None
    ) -> Self:
        """Return the map with names or colours for its classes, in its plots, tables and files.

        Parameters
        ----------
        names : dict, optional
            New names, by the classes' numbers or present names: ``{1: "water"}``.
        colours : dict, optional
            Colours as matplotlib takes them, by number or name: ``{"water": "navy"}``.

        Returns
        -------
        SegmentResult
        """
        legend = self.fitted.legend.renamed(names or {}, colours or {})
        return type(self)(replace(self.fitted, legend=legend))

    def score(self, truth: Any) -> pd.Series:
        """Compare the labels with true classes, however those are numbered or named.

        Parameters
        ----------
        truth : array_like, path or Scene
            Rows × columns, in which 0, NaN and "" are unlabelled. For several cubes, a list.

        Returns
        -------
        Series
            `accuracy` under the best one-to-one matching of classes, the adjusted Rand index
            `ari`, the normalised mutual information `nmi`, and the `pixels` that were scored.
            With labels, `held_out` is the accuracy on those that were not training pixels.
        """
        fitted = self.fitted
        truths = [
            read_map("truth", each, (tile.height, tile.width), tile.georeference).ravel()
            for each, tile in zip(
                for_each_cube("truth", truth, len(fitted.tiles)), fitted.tiles, strict=True
            )
        ]
        labels, trained = (
            None if whole is None else np.concatenate(fitted.cut(whole), axis=None)
            for whole in (fitted.maps.labels, fitted.training)
        )
        return score_map(labels, np.ma.concatenate(truths), trained)

    def predict(
        self,
        cube: Any,
        *,
        mask: Any = None,
        kind: str = "labels",
        unknown: bool = True,
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> Any:
        """Find these classes in another cube, or a table of spectra, with the same bands and units.

        The features and the classes stay as they were fitted. The weights say where each class
        lies, so they are fitted anew.

        Parameters
        ----------
        cube : cube, DataFrame or array_like
            As for `segment`, or a row for each spectrum.
        mask, n_jobs, progress
            As for `segment`.
        kind : {"labels", "probabilities", "uncertainty", "anomaly"}
        unknown : bool
            Whether a pixel that is like no class gets label 0 and probabilities of NaN, and a cube
            that would fit if it were rescaled is refused. If not, each takes its likeliest class.

        Returns
        -------
        ndarray, Dask array, Series or DataFrame
            Like the attribute of that name. It is lazy if the cube is a Dask array.
        """
        labeller = prediction.Labeller(self.fitted, one_of("kind", kind, KINDS), bool(unknown))
        return labeller(cube, mask, Workers(n_jobs, progress, "predict"))

    def write(
        self,
        path: PathLike | Sequence[PathLike],
        cube: Any = None,
        *,
        mask: Any = None,
        kind: str = "labels",
        unknown: bool = True,
    ) -> Any:
        """Write a map, with the cube's georeferencing. Labels have their names and colours.

        Parameters
        ----------
        path : str or path
            GeoTIFF if it ends in .tif or .tiff, and ENVI if it ends in .hdr or .img. For several
            cubes, a list.
        cube, mask, unknown : optional
            Write what `predict` finds in this cube instead, with this cube's georeferencing.
        kind : {"labels", "probabilities", "uncertainty", "anomaly"}
            Probabilities have a band for each class.

        Returns
        -------
        pathlib.Path
            The file that holds the pixels, or a list of them.
        """
        fitted, keep = self.fitted, self.fitted.overview.files
        one_of("kind", kind, KINDS)
        if cube is None and mask is not None:
            raise MixregError("mask goes with cube. To mask the fitted map, pass its cube again.")
        if cube is None:
            paths = for_each_cube("path", path, len(fitted.tiles))
            places = [tile.georeference for tile in fitted.tiles]
            maps = fitted.cut(getattr(fitted.maps, kind))
        else:
            others = [open_cube(each) for each in (cube if is_list_of_cubes(cube) else [cube])]
            paths = for_each_cube("path", path, len(others))
            places = [other.georeference for other in others]
            keep += tuple(name for other in others for name in other.files)
            maps = list(
                map(np.asarray, self.predict(others, mask=mask, kind=kind, unknown=unknown))
            )
        titles = list(self.classes.values()) if kind == "probabilities" else [kind]
        key = fitted.legend.coloured if kind == "labels" else ()
        layers = (np.atleast_3d(values).transpose(2, 0, 1) for values in maps)
        written = [
            write_map(each, dict(zip(titles, planes, strict=True)), place, key, keep)
            for each, planes, place in zip(paths, layers, places, strict=True)
        ]
        return written if len(written) > 1 else written[0]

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

    def _cut(self, whole: np.ndarray, is_own: bool = False) -> Any:
        parts = self.fitted.cut(whole)
        for part in parts:
            part.flags.writeable = is_own
        return parts if len(parts) > 1 else parts[0]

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

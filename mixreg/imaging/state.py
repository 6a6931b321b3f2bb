"""A segmentation as a saved file holds it. A model's shape follows from the image's own."""

import re
from typing import Any

import numpy as np

from mixreg.core import limits
from mixreg.core.state import State, require
from mixreg.imaging.features.denoising import MOST_PASSES, Singles
from mixreg.imaging.features.projection import TRANSFORMS, Features, View
from mixreg.imaging.features.reduction import REDUCTIONS
from mixreg.imaging.fit.pixels import SPATIAL_MODELS, Pixels
from mixreg.imaging.fit.search import ImageFit
from mixreg.imaging.fitted import Segmentation, candidates_of
from mixreg.imaging.io.georeference import Georeference
from mixreg.imaging.io.legends import LARGEST_NUMBER, ClassName
from mixreg.imaging.io.mosaic import Tile
from mixreg.imaging.naming import Legend
from mixreg.imaging.overview import Overview
from mixreg.mixture.state import mixture_state, read_mixture
from mixreg.selection.candidates import Candidate
from mixreg.selection.choice import Choice
from mixreg.selection.selection import Selection


def to_state(fitted: Segmentation) -> dict[str, Any]:
    """Return the features, every model with its map, and the choice."""
    overview, features = fitted.overview, fitted.features
    tiles = [tile._asdict() | {"georeference": vars(tile.georeference)} for tile in overview.tiles]
    return {
        "cube": vars(overview) | {"tiles": tiles},
        "reduction": vars(features) | {"views": [vars(view) for view in features.views]},
        "features": fitted.image,
        "residuals": fitted.residuals,
        "trained": [each._asdict() for each in fitted.trained],
        "training": fitted.training,
        "classes": [each._asdict() for each in fitted.legend.classes],
        "merged_into": fitted.legend.groups,
        "shown": fitted.shown,
        "models": [_model_state(fit) for fit in fitted.fits],
        "choice": fitted.selection.choice.to_state(),
        "selected": fitted.selection.index,
    }


def from_state(state: State) -> Segmentation:
    """Rebuild a segmentation, and check all of it."""
    features = _read_features(state.part("reduction"))
    image = state.array("features", None, None, features.dimension, dtype="f4", finite=False)
    require((np.isfinite(image) != np.isnan(image[:, :, :1])).all())
    fits = [_read_model(part, image, features.n_bands) for part in state.parts("models")]
    models, choice = candidates_of(fits, image), Choice.from_state(state.part("choice"), len(fits))
    selection = Selection(models, choice, state.whole("selected", most=len(fits) - 1))
    require(fits[selection.index].mixture and fits[choice.index].mixture)
    overview = _read_overview(state.part("cube"), image, features.n_bands)
    residuals = np.zeros(image.shape[:2], dtype=np.float32)
    if state.has("residuals"):
        residuals = state.array("residuals", *image.shape[:2], dtype="f4", finite=False)
        require(not (residuals < 0).any())
    trained, training = _read_classes(state, "trained"), None
    if trained:
        training = state.array("training", *image.shape[:2], dtype=np.uint8)
        require(training.max() == len(trained) <= models.Ks[0])
        require(not np.isnan(image[training > 0]).any())
    classes = _read_classes(state, "classes")
    groups = state.array("merged_into", fits[selection.index].candidate.K, dtype=int)
    require(np.array_equal(np.unique(groups), range(len(classes))))
    shown = state.whole("shown", most=len(overview.tiles) - 1) if state.has("shown") else None
    return Segmentation(
        overview,
        features,
        image,
        residuals,
        trained,
        training,
        fits,
        selection,
        Legend(classes, groups),
        shown,
    )


def _read_classes(state: State, name: str) -> tuple[ClassName, ...]:
    classes = tuple(
        ClassName(
            part.whole("number", 1, LARGEST_NUMBER), part.get("name", str), part.get("colour", str)
        )
        for part in state.parts(name)
    )
    require(all(re.fullmatch("(#[0-9a-fA-F]{6})?", each.colour) for each in classes))
    require((np.diff([each.number for each in classes]) > 0).all())
    return classes


def _model_state(fit: ImageFit) -> dict[str, Any]:
    figures = {name: getattr(fit.candidate, name) for name in Candidate._fields[1:7]}
    maps = {"labels": fit.labels, "component_classes": fit.owners, "spectra": fit.spectra}
    return fit.candidate.kind | figures | maps | {"fit": fit.mixture and mixture_state(fit.mixture)}


def _read_model(state: State, image: Singles, bands: int) -> ImageFit:
    K, spatial = (
        state.whole("K", 1, limits.LIMITS["components"]),
        state.choice("spatial", SPATIAL_MODELS),
    )
    pixels = Pixels(image, spatial, state.get("covariance", str))
    figures = (state.number(name) for name in ("n_params", "llf", "entropy"))
    candidate = pixels.candidate(K, *figures, state.get("status", str), state.get("reason", str))
    if np.isnan(candidate.llf):
        return ImageFit(candidate)
    labels = state.array("labels", *image.shape[:2], dtype=np.uint8)
    require(labels.max() <= K and np.array_equal(np.flatnonzero(labels), pixels.places))
    owners = state.array("component_classes", None, dtype=int)
    require(
        np.array_equal(np.unique(owners), range(K)) and len(owners) <= limits.LIMITS["components"]
    )
    mixture = read_mixture(state.part("fit"), pixels.model, len(owners))
    return ImageFit(
        candidate, mixture, labels, owners, state.array("spectra", K, bands, finite=False)
    )


def _read_features(state: State) -> Features:
    count = state.whole("n_bands", 1, limits.LIMITS["bands"])
    bands, unused = _bands(state, "bands", count), state.part("left_out")
    views = tuple(_read_view(part, len(bands)) for part in state.parts("views"))
    require([view.normalise for view in views] in ([False], [True], [False, True]))
    return Features(
        count,
        state.array("wavelengths", count, finite=False) if state.has("wavelengths") else None,
        bands,
        {why: _bands(unused, why, count) for why in ("bad", "unchosen", "empty", "constant")},
        state.choice("transform", TRANSFORMS),
        state.number("floor"),
        state.choice("reduction", REDUCTIONS),
        views,
        state.array("whitener", len(bands), None, dtype="f4") if state.has("whitener") else None,
        state.whole("passes", most=MOST_PASSES),
        state.get("is_patternless", bool),
    )


def _read_view(state: State, bands: int) -> View:
    sizes = [state.number(name) for name in ("reach", "noise_tolerance", "texture_tolerance")]
    require(sizes[0] > 0 and np.isfinite(sizes[1:]).all())
    centre, loadings = state.array("centre", bands), state.array("loadings", bands, None)
    return View(state.get("normalise", bool), centre, loadings, *sizes)


def _read_tile(state: State, height: int, width: int) -> Tile:
    place, top = state.part("georeference"), state.whole("top", most=height)
    transform = place.array("transform", 6) if place.has("transform") else None
    points = place.array("control_points", None, 5) if place.has("control_points") else None
    size = state.whole("height", 1, height - top), state.whole("width", 1, width)
    return Tile(top, *size, Georeference(place.get("crs", str), transform, points))


def _read_overview(state: State, image: Singles, bands: int) -> Overview:
    tiles = tuple(_read_tile(part, *image.shape[:2]) for part in state.parts("tiles"))
    require(tiles)
    return Overview(
        state.array("picture", *image.shape[:2], 4, dtype=np.uint8),
        _bands(state, "shown_bands", bands),
        state.get("wavelength_units", str),
        tiles,
        tuple(state.items("files", str)),
    )


def _bands(state: State, name: str, count: int) -> np.ndarray:
    require(np.isin(bands := state.array(name, None, dtype=int), range(count)).all())
    return bands

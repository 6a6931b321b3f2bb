"""A segmentation as a saved file holds it. A model's shape follows from the image's own."""

from typing import Any

import numpy as np

from mixreg.core import limits
from mixreg.core.state import State, require
from mixreg.imaging.features.denoising import MOST_PASSES, Singles
from mixreg.imaging.features.projection import REDUCTIONS, Features
from mixreg.imaging.fit.pixels import SPATIAL_MODELS, Pixels
from mixreg.imaging.fit.search import ImageFit
from mixreg.imaging.fitted import Segmentation, candidates_of
from mixreg.imaging.io.georeference import Georeference
from mixreg.imaging.overview import Overview
from mixreg.mixture.state import mixture_state, read_mixture
from mixreg.selection.candidates import Candidate
from mixreg.selection.choice import Choice
from mixreg.selection.selection import Selection


def to_state(fitted: Segmentation) -> dict[str, Any]:
    """Return the features, every model with its map, and the choice."""
    return {
        "cube": vars(fitted.overview) | {"georeference": vars(fitted.overview.georeference)},
        "reduction": vars(fitted.features),
        "features": fitted.image,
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
    return Segmentation(overview, features, image, fits, selection)


def _model_state(fit: ImageFit) -> dict[str, Any]:
    figures = {name: getattr(fit.candidate, name) for name in Candidate._fields[1:7]}
    maps = {"labels": fit.labels, "spectra": fit.spectra}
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
    mixture = read_mixture(state.part("fit"), pixels.model, K)
    return ImageFit(candidate, mixture, labels, state.array("spectra", K, bands, finite=False))


def _read_features(state: State) -> Features:
    count = state.whole("n_bands", 1, limits.LIMITS["bands"])
    bands, unused = _bands(state, "bands", count), state.part("left_out")
    return Features(
        state.choice("reduction", REDUCTIONS),
        state.get("normalise", bool),
        count,
        state.array("wavelengths", count, finite=False) if state.has("wavelengths") else None,
        bands,
        {why: _bands(unused, why, count) for why in ("bad", "empty", "constant")},
        state.array("centre", len(bands)),
        state.array("loadings", len(bands), None),
        state.number("noise_tolerance"),
        state.number("texture_tolerance"),
        state.whole("passes", most=MOST_PASSES),
        state.get("is_patternless", bool),
    )


def _read_overview(state: State, image: Singles, bands: int) -> Overview:
    place = state.part("georeference")
    transform = place.array("transform", 6) if place.has("transform") else None
    points = place.array("control_points", None, 5) if place.has("control_points") else None
    return Overview(
        state.array("picture", *image.shape[:2], 4, dtype=np.uint8),
        _bands(state, "shown_bands", bands),
        state.get("wavelength_units", str),
        Georeference(place.get("crs", str), transform, points),
        tuple(state.items("files", str)),
    )


def _bands(state: State, name: str, count: int) -> np.ndarray:
    require(np.isin(bands := state.array(name, None, dtype=int), range(count)).all())
    return bands

"""The verb `segment`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from mixreg.core import limits
from mixreg.core.arguments import alternatives, component_counts, one_of, seed_of, whole_number
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.features.projection import (
    DENOISING_PASSES,
    FEWEST_FEATURES,
    fit_features,
)
from mixreg.imaging.fit.pixels import SPATIAL_MODELS, Pixels, check_memory
from mixreg.imaging.fit.search import STEPS_PER_CLASS, fit_classes
from mixreg.imaging.fit.starts import agglomerate
from mixreg.imaging.fitted import Segmentation, candidates_of
from mixreg.imaging.io.reading import open_cube, with_axes_checked
from mixreg.imaging.overview import survey
from mixreg.imaging.result import SegmentResult, checked_criterion
from mixreg.mixture.engine.covariance import code_of
from mixreg.selection.selection import Selection


def segment(
    cube: Any,
    K: int | Iterable[int] = range(2, 20),
    *,
    spatial: str | Sequence[str] = "smooth",
    mask: Any = None,
    covariance: str | Sequence[str] = "EII",
    criterion: str | float = "slope",
    reduction: str = "mnf",
    dimension: int | None = None,
    normalise: bool = False,
    denoise: bool = True,
    starts: int = 3,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> SegmentResult:
    """Divide a hyperspectral or multispectral image into classes, without labelled pixels.

    Each spectrum is reduced to a few features. They follow a Gaussian mixture whose components
    are the classes, and whose weights vary with the pixel's position.

    Parameters
    ----------
    cube : path, array, xarray.DataArray, Scene or Cube
        Anything that `read_cube` opens. Files and Dask arrays are read a few rows at a time.
    K : int or iterable of int
        The numbers of classes to fit.
    spatial : str or list of str
        How the log-weights vary: ``"smooth"`` (a penalised spline, for classes of any shape),
        ``"affine"`` (straight frontiers), ``"quadratic"`` (conic ones) or ``"none"``.
    mask : array_like or path, optional
        Rows × columns that are True, or not 0, at the pixels to use.
    covariance : str or list of str
        The covariance of the features within a class, named as for `mixreg`. The default is
        spherical, and the same for every class.
    criterion : str or float
        How to choose among the product of the lists above: ``"slope"``, ``"jump"``, ``"ddse"``,
        ``"bic"``, ``"aic"``, ``"icl"``, or a penalty per parameter. BIC, AIC and ICL take the
        pixels as independent, and choose too many classes in real scenes.
    reduction : str
        ``"mnf"`` (the minimum noise fraction), ``"pca"``, or ``"none"`` to keep every band.
    dimension : int, optional
        The number of features. By default, those that stand out from the noise: 3 to 20.
    normalise : bool
        Whether to scale each spectrum to unit length first, which removes shading.
    denoise : bool
        Whether to smooth the features, without crossing edges. If no model is ``"smooth"``,
        only the starts use the smoothed features.
    starts : int
        The starting partitions for each model. The one that leads to the best fit is kept.
    seed : int
        One seed gives one answer, whatever `n_jobs` is.
    n_jobs : int, optional
        Threads to use. By default, every core.
    progress : bool or "auto"
        "auto" shows a bar on a terminal or in a notebook, once work passes two seconds.

    Returns
    -------
    SegmentResult

    Examples
    --------
    >>> import numpy as np
    >>> from mixreg import segment
    >>> cube = np.random.default_rng(0).normal(size=(40, 40, 6))
    >>> cube[:, 30:] += 4
    >>> segment(cube, K=2).areas["pixels"].tolist()
    [1200, 400]
    """
    Ks, chosen_by = component_counts(K), checked_criterion(criterion)
    spatials = [
        one_of("spatial", name, SPATIAL_MODELS) for name in alternatives(spatial, "spatial")
    ]
    covariances = _distinct(alternatives(covariance, "covariance"))
    starts, generator = whole_number("starts", starts), np.random.default_rng(seed_of(seed))
    variants = list(product(spatials, covariances))
    limits.check("models", len(Ks) * len(variants), "The collection has")
    passes = DENOISING_PASSES if _flag("denoise", denoise) else 0
    normalise, workers = _flag("normalise", normalise), Workers(n_jobs, progress, "segment")
    cube = with_axes_checked(open_cube(cube))
    limits.check("bands", cube.shape[2], "The cube has", " Its bands must be its last axis.")
    least = cube.shape[2] if reduction == "none" else min(cube.shape[2], FEWEST_FEATURES)
    check_memory(cube.shape, least, Ks[-1], len(Ks) * len(variants))

    with workers:
        workers.expect(1 + starts * (1 + len(variants) * sum(Ks) * STEPS_PER_CLASS))
        features, image = fit_features(
            cube,
            mask,
            reduction=reduction,
            dimension=dimension,
            normalise=normalise,
            passes=passes,
            workers=workers,
        )
        check_memory(cube.shape, features.dimension, Ks[-1], len(Ks) * len(variants))
        hierarchies = [agglomerate(image, Ks, generator, workers) for _ in range(starts)]
        if features.passes and "smooth" not in spatials:
            # Smoothed pixels are far from independent, and a rigid gate would explain what they
            # share by adding classes.
            features = replace(features, passes=0)
            image = features.project(cube, mask, workers)
        kinds = (Pixels(image, *variant) for variant in variants)
        fits = [fit for pixels in kinds for fit in fit_classes(pixels, Ks, hierarchies, workers)]
        overview, fits = survey(cube, features, fits, workers)
    selection = Selection.by(candidates_of(fits, image), chosen_by)
    return SegmentResult(Segmentation(overview, features, image, fits, selection))


def _distinct(covariances: list[Any]) -> list[str]:
    by_code: dict[str, str] = {}
    for name in covariances:
        by_code.setdefault(code_of(name, p=2), name)
    return list(by_code.values())


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise MixregError(f"{name} must be True or False, not {value!r}.")
    return bool(value)

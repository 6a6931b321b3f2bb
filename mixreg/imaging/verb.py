"""The verb `segment`."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np

from mixreg.core import limits
from mixreg.core.arguments import alternatives, component_counts, one_of, seed_of, whole_number
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import MOST_PASSES
from mixreg.imaging.features.projection import TRANSFORMS
from mixreg.imaging.features.reduction import REDUCTIONS, Recipe
from mixreg.imaging.fit.pixels import SPATIAL_MODELS
from mixreg.imaging.fit.tuning import options_for
from mixreg.imaging.result import SegmentResult, checked_criterion
from mixreg.imaging.segmenting import Job
from mixreg.imaging.subject import Subject
from mixreg.mixture.engine.covariance import code_of

USUAL_K = range(2, 20)


def segment(
    cube: Any,
    K: int | Iterable[int] | None = None,
    *,
    labels: Any = None,
    spatial: str | Sequence[str] = "smooth",
    mask: Any = None,
    covariance: str | Sequence[str] | None = None,
    criterion: str | float = "slope",
    bands: Any = None,
    transform: str | None = None,
    reduction: str = "mnf",
    dimension: int | None = None,
    normalise: bool | None = None,
    denoise: bool | int = True,
    starts: int = 3,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> SegmentResult:
    """Divide a hyperspectral or multispectral image into classes, with or without labels.

    Each spectrum is reduced to a few features. They follow a Gaussian mixture whose components
    are the classes, and whose weights vary with the pixel's position.

    Parameters
    ----------
    cube : path, array, xarray.DataArray, Scene, Cube or list
        Anything that `read_cube` opens. Files and Dask arrays are read a few rows at a time. A list
        of cubes with the same bands gets one set of classes.
    K : int or iterable of int, optional
        The numbers of classes to fit: by default 2 to 19, or as many as `labels` has. A larger K
        than that finds further classes.
    labels : array_like, path, GeoJSON or dict, optional
        Training pixels: rows × columns of numbers or names with 0 for unknown, as an array or a
        raster; polygons or points with a property "class", as GeoJSON or anything with
        ``__geo_interface__``; or ``{name: polygons or mask}``. The map keeps their numbers and
        names. For several cubes, give a list, or polygons for them all.
    spatial : str or list of str
        How the log-weights vary: ``"smooth"`` (a penalised spline, for classes of any shape),
        ``"affine"`` (straight frontiers), ``"quadratic"`` (conic ones) or ``"none"``.
    mask : array_like or path, optional
        Rows × columns that are True, or not 0, at the pixels to use. For several cubes, a list.
    covariance : str or list of str, optional
        The covariance of the features within a class, named as for `mixreg`. The default is
        ``"EII"``: spherical, and the same for every class. With `labels` it is ``"full"``.
    criterion : str or float
        How to choose among the product of the lists above: ``"slope"``, ``"jump"``, ``"ddse"``,
        ``"bic"``, ``"aic"``, ``"icl"``, or a penalty per parameter. BIC, AIC and ICL take the
        pixels as independent, and choose too many classes in real scenes.
    bands : list, slice or tuple, optional
        The bands to use: positions from 0, wavelengths, or (low, high) ranges of wavelengths.
    transform : {"none", "sqrt", "log"}, optional
        Applied to the values first. By default "sqrt" if the image has shadows and otherwise
        "none", unless the labels show that another is better.
    reduction : str
        ``"mnf"`` (the minimum noise fraction), ``"pca"``, or ``"none"`` to keep every band.
    dimension : int, optional
        The number of features. By default, those that stand out from the noise: 3 to 20.
    normalise : bool, optional
        Whether to scale each spectrum to unit length, which removes shading. By default not; with
        `labels`, the features of both are used.
    denoise : bool or int
        Whether to smooth the features, without crossing edges, or in how many passes. True sets
        them by the image's grain. If no model is ``"smooth"``, only the starts are then smoothed.
    starts : int
        The starting partitions for each model, if there are no labels. The best fit is kept.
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
    Ks, chosen_by = None if K is None else component_counts(K), checked_criterion(criterion)
    spatials = [
        one_of("spatial", name, SPATIAL_MODELS) for name in alternatives(spatial, "spatial")
    ]
    if covariance is None:
        covariance = "EII" if labels is None else "full"
    kinds = list(product(spatials, _distinct(alternatives(covariance, "covariance"))))
    limits.check("models", len(Ks or USUAL_K) * len(kinds), "The collection has")
    recipe = _recipe(reduction, dimension, transform, normalise, denoise, labels is not None)
    starts, generator = whole_number("starts", starts), np.random.default_rng(seed_of(seed))
    workers = Workers(n_jobs, progress, "segment")
    subject = Subject.of(cube, mask, labels, bands)
    if len(subject.tiles) > 1 and {"affine", "quadratic"}.intersection(spatials):
        raise MixregError("Polynomial weights describe one image. For several, use 'smooth'.")

    Ks, minds_shade = _class_counts(Ks, len(subject.trained)), transform is None and not normalise
    job = Job(subject, Ks, kinds, minds_shade, generator, workers)
    with workers:
        if labels is None:
            reduced, fits = job.unguided(recipe, starts)
        else:
            reduced, fits = job.guided(recipe, options_for(recipe, transform is None))
        return SegmentResult(job.finished(reduced, fits, chosen_by))


def _recipe(
    reduction: str, dimension: Any, transform: Any, normalise: Any, denoise: Any, is_guided: bool
) -> Recipe:
    if dimension is not None and reduction == "none":
        raise MixregError("reduction='none' keeps every band, so it takes no dimension.")
    if not isinstance(normalise, bool | np.bool_ | None):
        raise MixregError(f"normalise must be True or False, not {normalise!r}.")
    if isinstance(denoise, bool | np.bool_):
        passes = None if denoise else 0
    elif isinstance(denoise, int | np.integer) and 0 <= denoise <= MOST_PASSES:
        passes = int(denoise)
    else:
        raise MixregError(
            f"denoise must be True or False, or up to {MOST_PASSES:,} passes, not {denoise!r}."
        )
    has_both = is_guided and normalise is None and reduction != "none"
    return Recipe(
        one_of("reduction", reduction, REDUCTIONS),
        None if dimension is None else whole_number("dimension", dimension),
        "none" if transform is None else one_of("transform", transform, TRANSFORMS),
        (False, True) if has_both else (bool(normalise),),
        passes,
    )


def _class_counts(Ks: list[int] | None, trained: int) -> list[int]:
    if Ks is None and trained == 1:
        raise MixregError("labels has one class. Label another, or find others with a larger K.")
    if Ks is None:
        return [trained] if trained else list(USUAL_K)
    if Ks[-1] < trained:
        raise MixregError(f"labels has {trained} classes, so K must be at least {trained}.")
    return [K for K in Ks if trained <= K]


def _distinct(covariances: list[Any]) -> list[str]:
    by_code: dict[str, str] = {}
    for name in covariances:
        by_code.setdefault(code_of(name, p=2), name)
    return list(by_code.values())

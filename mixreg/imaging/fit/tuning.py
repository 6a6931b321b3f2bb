"""The features that suit the training pixels, by cross-validation on the ground around them."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from mixreg.core.arrays import Bools, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import RADIUS, Singles
from mixreg.imaging.features.projection import TRANSFORMS, Features
from mixreg.imaging.features.reduction import Recipe, fit_denoising, fit_projection
from mixreg.imaging.features.sampling import Neighbours
from mixreg.imaging.fit.examples import Examples, resemblance
from mixreg.imaging.fit.pixels import Labels
from mixreg.imaging.io.cube import Cube, Spectra

CHIP, CHIP_VALUES, MOST_CHIPS = 32, 2**24, 36
MOST_EXAMPLES, FOLDS, SAMPLE_PIXELS = 1000, 3, 2**12
# A change must lower the held-out error by this many standard errors.
MARGIN = 1.5


def options_for(recipe: Recipe, may_transform: bool) -> list[dict[str, Any]]:
    """Return the changes to a recipe that the labels may make: to what the caller left open."""
    options: list[dict[str, Any]] = []
    if recipe.reduction != "none" and recipe.dimension is None:
        options.append({"is_wide": True})
    if recipe.passes is None:
        # A faint feature may show only where it is not smoothed away.
        options += [{"passes": 0}, *(wide | {"passes": 0} for wide in options)]
    return options + [{"transform": name} for name in TRANSFORMS if may_transform]


def tuned(
    recipe: Recipe,
    options: list[dict[str, Any]],
    sample: Neighbours,
    cube: Cube,
    used: Bools,
    training: Labels,
    workers: Workers,
) -> Recipe:
    """Return the recipe with those of the changes in `options`, in turn, that clearly help."""
    chips, marks = _chips(cube, used, training, workers)
    marks[np.isnan(chips[:, :, sample.bands]).any(axis=2)] = 0
    if not np.bincount(marks.ravel(), minlength=training.max() + 1)[1:].all():
        return recipe
    known, few = Examples.of(marks, MOST_EXAMPLES), sample.thinned(SAMPLE_PIXELS)
    folds, units = _folds(known, marks.shape[1])

    @cache
    def projected(trial: Recipe) -> tuple[Features, Singles]:
        features = replace(fit_projection(few, trial, workers), whitener=None)
        return features, features.of_spectra(chips)

    def errors(trial: Recipe) -> Bools:
        image = fit_denoising(*projected(trial._replace(passes=None)), trial.passes, workers)[1]
        points = image.reshape(-1, image.shape[2])[known.places].astype(float)
        wrong = np.zeros(len(folds), dtype=bool)
        for out in (folds == fold for fold in np.unique(folds[folds >= 0])):
            scores = resemblance(points[out], points[~out], known.classes[~out])
            wrong[out] = scores.argmax(axis=1) != known.classes[out]
        workers.checkpoint()
        return wrong

    least = errors(recipe)
    for change in options:
        # The pixels of a patch are right or wrong together, so each patch counts once.
        if len(np.unique(units[least])) <= MARGIN**2:
            break
        if (trial := recipe._replace(**change)) == recipe:
            continue
        try:
            wrong = errors(trial)
        except MixregError:  # such as the logarithms of negative values
            continue
        gains = np.bincount(units, least * 1.0 - wrong) / np.maximum(np.bincount(units), 1)
        if gains.sum() > MARGIN * np.sqrt(np.sum(gains**2)):
            recipe, least = trial, wrong
    return recipe


def _folds(known: Examples, width: int) -> tuple[Ints, Ints]:
    """Return each example's fold, and its patch. A class of one patch is cut in two."""
    folds, units = np.full(len(known.places), -1), 2 * known.patches
    for own in (np.flatnonzero(known.classes == at) for at in np.unique(known.classes)):
        patches = np.unique(known.patches[own], return_inverse=True)[1]
        if patches.any():
            folds[own] = patches % FOLDS
        elif len(own) > 1:
            along = max(np.divmod(known.places[own], width), key=np.ptp)
            folds[own] = along > along.mean()
            units[own] += folds[own]
    return folds, units


def _chips(cube: Cube, used: Bools, training: Labels, workers: Workers) -> tuple[Spectra, Labels]:
    """Return squares of the cube in one image, and their labels."""
    rows, columns = np.nonzero(training)
    classes, across = training[rows, columns], -(-cube.shape[1] // CHIP)
    cells, generator = rows // CHIP * across + columns // CHIP, np.random.default_rng(0)
    # The classes take turns to name a square, so that a rare one has its own.
    queues = [generator.permutation(np.unique(cells[classes == at])) for at in np.unique(classes)]
    turns = np.concatenate([np.arange(len(queue)) for queue in queues])
    named = dict.fromkeys(np.concatenate(queues)[np.argsort(turns, kind="stable")].tolist())
    room = max(len(queues), min(MOST_CHIPS, CHIP_VALUES // (CHIP**2 * cube.shape[2])))
    corners = CHIP * np.transpose(np.divmod(sorted(list(named)[:room]), across))
    chips = np.full((len(corners), CHIP + RADIUS, CHIP, cube.shape[2]), np.nan, cube.float_type)
    marks = np.zeros(chips.shape[:3], dtype=training.dtype)
    for top in np.unique(corners[:, 0]):
        strip = cube.storage.read(lines := slice(top, min(top + CHIP, cube.shape[0])))
        for at in np.flatnonzero(corners[:, 0] == top):
            window = lines, slice(corners[at, 1], corners[at, 1] + CHIP)
            inside: Any = (at, *map(slice, used[window].shape))
            chips[inside] = np.where(
                used[window][:, :, None], cube.decode(strip[:, window[1]]), np.nan
            )
            marks[inside] = training[window]
        workers.checkpoint()
    return chips.reshape(-1, *chips.shape[2:]), marks.reshape(-1, CHIP)

"""The features that suit the training pixels, by cross-validation on the ground around them."""

from dataclasses import replace
from typing import Any

import numpy as np

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import RADIUS, Singles
from mixreg.imaging.features.reduction import Recipe, fit_denoising, fit_projection
from mixreg.imaging.features.sampling import Neighbours
from mixreg.imaging.fit.guided import Examples
from mixreg.imaging.fit.pixels import Labels
from mixreg.imaging.fit.spreading import balanced, nearness
from mixreg.imaging.io.cube import Cube, Spectra

CHIP, CHIP_VALUES, MOST_CHIPS = 32, 2**24, 36
MOST_EXAMPLES, FOLDS, SAMPLE_PIXELS = 300, 3, 2**13
# A change must lower the held-out error by this many standard errors.
MARGIN = 1.5


def tuned(
    recipe: Recipe,
    options: list[dict[str, Any]],
    sample: Neighbours,
    cube: Cube,
    used: Bools,
    training: Labels,
    workers: Workers,
) -> Recipe:
    """Return the recipe with those of the changes in `options`, in turn, that clearly help.

    The change {"contrasts": True} stands for the classes' mean spectra.
    """
    chips, marks, means = _chips(cube, used, training, workers)
    known, few = Examples.of(marks, MOST_EXAMPLES), sample.thinned(SAMPLE_PIXELS)
    folds, units = _folds(known, marks.shape[1])
    spectra = chips.reshape(-1, chips.shape[2])[known.places][:, sample.bands]

    def errors(trial: Recipe) -> Bools:
        wrong, image = np.zeros(len(folds), dtype=bool), None
        for fold in np.unique(folds[folds >= 0]):
            out = folds == fold
            if trial.contrasts is not None:
                kept = [spectra[~out & (known.classes == at)] for at in range(len(means))]
                image = _features(
                    few, trial._replace(contrasts=np.array([k.mean(0) for k in kept])), chips
                )
            elif image is None:
                image = _features(few, trial, chips)
            points = image.reshape(-1, image.shape[2])[known.places].astype(float)
            found = nearness(points[out], points[~out], known.classes[~out], known.patches[~out])
            wrong[out] = found.argmax(axis=1) != known.classes[out]
        return wrong

    if marks.max() < training.max() or not np.isfinite(spectra).all():
        return recipe
    least = errors(recipe)
    for change in options:
        if least.sum() <= MARGIN**2:
            break
        trial = recipe._replace(**change)
        if trial.contrasts is not None:
            trial = trial._replace(contrasts=means[:, sample.bands])
        try:
            wrong = errors(trial)
        except MixregError:  # such as the logarithms of negative values
            continue
        # The pixels of a patch are right or wrong together, so each patch counts once.
        gains = np.bincount(units, least * 1.0 - wrong) / np.maximum(np.bincount(units), 1)
        if gains.sum() > MARGIN * np.sqrt(np.sum(gains**2)):
            recipe, least = trial, wrong
    return recipe


def _features(sample: Neighbours, recipe: Recipe, chips: Spectra) -> Singles:
    features = replace(fit_projection(sample, recipe), whitener=None)
    features, image = fit_denoising(features, features.of_spectra(chips), recipe.passes, Workers())
    return balanced(image, features.columns)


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


def _chips(
    cube: Cube, used: Bools, training: Labels, workers: Workers
) -> tuple[Spectra, Labels, Floats]:
    """Return squares of the cube in one image, their labels, and each class's mean spectrum."""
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
        strip = cube.storage.read(band := slice(top, min(top + CHIP, cube.shape[0])))
        for at in np.flatnonzero(corners[:, 0] == top):
            window = band, slice(corners[at, 1], corners[at, 1] + CHIP)
            inside: Any = (at, *map(slice, used[window].shape))
            chips[inside] = np.where(
                used[window][:, :, None], cube.decode(strip[:, window[1]]), np.nan
            )
            marks[inside] = training[window]
        workers.checkpoint()
    means = np.array([chips[marks == at].mean(axis=0, dtype=float) for at in np.unique(classes)])
    return chips.reshape(-1, *chips.shape[2:]), marks.reshape(-1, CHIP), means

"""A sample of a cube's spectra, each with those of two neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mixreg.core.arrays import Bools, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.io.cube import Cube, Spectra
from mixreg.imaging.io.reading import read_map

SAMPLE_PIXELS = 2**15


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Pixels × bands of `spectra`, and of the pixels `above` and `left` (NaN if there is none).

    It holds only the usable `bands`, and pixels that have them all. `left_out` lists the other
    bands under the reasons "bad", "empty" and "constant".
    """

    spectra: Spectra
    above: Spectra
    left: Spectra
    bands: Ints
    left_out: dict[str, Ints]


def pixel_mask(mask: Any, cube: Cube) -> Bools:
    """Return rows × columns that are True where a pixel is to be used."""
    if mask is None:
        return np.ones(cube.shape[:2], dtype=bool)
    given = read_map("mask", mask, cube.shape, cube.georeference)
    if given.dtype.kind not in "biuf":
        raise MixregError(f"mask must be True at the pixels to use, but has dtype {given.dtype}.")
    return np.nan_to_num(given.filled(0)) != 0


def draw_sample(cube: Cube, mask: Bools, workers: Workers) -> Neighbours:
    """Sample the pixels that have data, in one pass, however few of the image's they are."""
    triples = _reservoir(cube, mask & ~cube.border, workers)
    if not len(triples):
        raise MixregError("No pixel has data: all are NaN, no-data or outside the mask.")
    bad = np.isin(np.arange(cube.shape[2]), cube.bad_bands)
    gaps = np.isnan(triples[:, 0])
    empty = ~bad & (gaps.mean(axis=0) > 0.5)
    complete = ~gaps[:, ~bad & ~empty].any(axis=1)
    if not complete.any() or (bad | empty).all():
        raise MixregError("No pixel has a whole spectrum: each lacks some of the bands.")
    constant = ~bad & ~empty & (np.ptp(triples[complete, 0], axis=0) == 0)
    bands = np.flatnonzero(~(bad | empty | constant))
    if not len(bands):
        raise MixregError("Every pixel has the same spectrum, so there is nothing to segment.")
    reasons = {"bad": bad, "empty": empty, "constant": constant}
    spectra, above, left = (triples[complete, which].take(bands, axis=1) for which in range(3))
    return Neighbours(
        spectra, above, left, bands, {k: np.flatnonzero(v) for k, v in reasons.items()}
    )


def _reservoir(cube: Cube, mask: Bools, workers: Workers) -> Spectra:
    # Each pixel draws a key, and the lowest keys stay. The generator is fixed because the
    # features must be the same for every seed, and the draws do not depend on the windows.
    generator = np.random.default_rng(0)
    good = np.delete(np.arange(cube.shape[2]), cube.bad_bands)
    keys, pieces, limit = np.empty(0), [], 1.0
    previous = None
    for rows, window in cube.windows():
        window[~mask[rows]] = np.nan
        drawn = generator.random(window.shape[:2])
        row, column = np.nonzero(drawn <= limit)
        has_data = ~np.isnan(window[row, column][:, good]).all(axis=1)
        row, column = row[has_data], column[has_data]
        piece = np.stack(
            [window[row, column], window[row - 1, column], window[row, column - 1]], axis=1
        )
        piece[row == 0, 1] = np.nan if previous is None else previous[column[row == 0]]
        piece[column == 0, 2] = np.nan
        previous = window[-1]
        keys = np.append(keys, drawn[row, column])
        pieces.append(piece)
        is_last = rows.stop == cube.shape[0]
        if len(keys) > SAMPLE_PIXELS * (1 if is_last else 1.5):
            limit = np.partition(keys, SAMPLE_PIXELS - 1)[SAMPLE_PIXELS - 1]
            stays = np.split(keys <= limit, np.cumsum([len(piece) for piece in pieces])[:-1])
            pieces = [piece[stay] for piece, stay in zip(pieces, stays, strict=True)]
            keys = keys[keys <= limit]
        workers.advance(len(window) / cube.shape[0])
    return np.concatenate(pieces)

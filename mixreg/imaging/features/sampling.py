"""A sample of a cube's spectra, each with those of two neighbours."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.io.cube import Cube, Spectra

SAMPLE_PIXELS = 2**15
# A pixel is wild if it lies this many times further out than 99% do, and its neighbours do not.
WILDNESS = 3


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Pixels × bands of `spectra`, and of the pixels `above` and `left` (NaN if there is none).

    It holds only the usable `bands`, and pixels that have them all. `left_out` lists the other
    bands under the reasons "bad", "unchosen", "empty" and "constant". `rows` has each pixel's row.
    """

    spectra: Spectra
    above: Spectra
    left: Spectra
    rows: Ints
    n_bands: int
    wavelengths: Floats | None
    bands: Ints
    left_out: dict[str, Ints]

    def thinned(self, pixels: int) -> Self:
        """Return at most so many of the pixels."""
        some = slice(None, None, -(-len(self.spectra) // pixels))
        return replace(
            self,
            **{name: getattr(self, name)[some] for name in ("spectra", "above", "left", "rows")},
        )


def draw_sample(cube: Cube, mask: Bools, chosen: Bools, workers: Workers) -> Neighbours:
    """Sample the pixels that have data, in one pass, however few of the image's they are."""
    bad = np.isin(np.arange(cube.shape[2]), cube.bad_bands)
    wanted = chosen & ~bad
    triples, rows = _reservoir(cube, mask, wanted, workers)
    if not len(rows):
        raise MixregError("No pixel has data: all are NaN, no-data or outside the mask.")
    gaps = np.isnan(triples[0])
    empty = wanted & (gaps.mean(axis=0) > 0.5)
    complete = ~gaps[:, wanted & ~empty].any(axis=1)
    if not complete.any() or not (wanted & ~empty).any():
        raise MixregError("No pixel has a whole spectrum: each lacks some of the bands.")
    if not complete.all():
        triples, rows = triples[:, complete], rows[complete]
    constant = wanted & ~empty & (np.ptp(triples[0], axis=0) == 0)
    bands = np.flatnonzero(wanted & ~empty & ~constant)
    if not len(bands):
        raise MixregError("Every pixel has the same spectrum, so there is nothing to segment.")
    reasons = {"bad": bad, "unchosen": ~bad & ~chosen, "empty": empty, "constant": constant}
    left_out: dict[str, Ints] = {why: np.flatnonzero(which) for why, which in reasons.items()}
    if len(bands) < len(wanted):
        triples = triples.take(bands, axis=2)
    tame = _tame(triples)
    spectra, above, left = triples[:, tame]
    return Neighbours(
        spectra, above, left, rows[tame], cube.shape[2], cube.wavelengths, bands, left_out
    )


def _tame(parts: Spectra) -> Bools | slice:
    """Return the pixels that are not wild, and blank the wild among their neighbours."""
    # One glint would pass for the noise of the whole image, and hide the feature that it lies on.
    glimpse = parts[0][:: parts.shape[1] // 1000 + 1]
    centre, spread = np.median(glimpse, axis=0), glimpse.std(axis=0, dtype=float)
    scales = (1 / np.maximum(spread, np.ptp(parts[0], axis=0) / 100)).astype(centre.dtype)
    pieces = np.array_split(parts, parts.size // 2**17 + 1, axis=1)
    distances = np.hstack([np.linalg.norm((piece - centre) * scales, axis=2) for piece in pieces])
    is_far = distances > WILDNESS * np.quantile(distances[0], 0.99)
    is_wild = is_far[0] & ~is_far[1:].any(axis=0)
    if not is_far.any() or not np.ptp(parts[0][~is_wild], axis=0).any():
        return slice(None)
    parts[1:][is_far[1:] & ~is_far[0]] = np.nan
    return ~is_wild if is_wild.any() else slice(None)


def _reservoir(cube: Cube, mask: Bools, good: Bools, workers: Workers) -> tuple[Spectra, Ints]:
    """Return 3 × pixels × bands of spectra with those above and left, and the pixels' rows."""
    # Each pixel draws a key, and the lowest keys stay. The generator is fixed because the
    # features must be the same for every seed, and the draws do not depend on the windows.
    generator = np.random.default_rng(0)
    keys, lines, pieces, limit = np.empty(0), np.empty(0, dtype=int), [], 1.0
    previous = None
    for rows, window in cube.windows():
        window[~mask[rows]] = np.nan
        drawn = generator.random(window.shape[:2])
        row, column = np.nonzero(drawn <= limit)
        piece = window[[row, row - 1, row], [column, column, column - 1]]
        piece[1, row == 0] = np.nan if previous is None else previous[column[row == 0]]
        piece[2, column == 0] = np.nan
        if not (has_data := (~np.isnan(piece[0]) & good).any(axis=1)).all():
            row, column, piece = row[has_data], column[has_data], piece[:, has_data]
        previous = window[-1]
        keys, lines = np.append(keys, drawn[row, column]), np.append(lines, rows.start + row)
        pieces.append(piece)
        is_last = rows.stop == cube.shape[0]
        if len(keys) > SAMPLE_PIXELS * (1 if is_last else 1.5):
            limit = np.partition(keys, SAMPLE_PIXELS - 1)[SAMPLE_PIXELS - 1]
            stays = np.split(keys <= limit, np.cumsum([piece.shape[1] for piece in pieces])[:-1])
            pieces = [piece[:, stay] for piece, stay in zip(pieces, stays, strict=True)]
            keys, lines = keys[keys <= limit], lines[keys <= limit]
        workers.advance(len(window) / cube.shape[0])
    return np.concatenate(pieces, axis=1), lines

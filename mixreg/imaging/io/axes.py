"""Which axes of an array are its rows, its columns and its bands."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from mixreg.core.errors import MixregError

ROW_NAMES = ("y", "row", "rows", "line", "lines", "lat", "latitude", "northing", "downtrack")
COLUMN_NAMES = (
    "x", "col", "cols", "column", "columns", "sample", "samples", "lon", "longitude", "easting",
    "crosstrack",
)  # fmt: skip
WAVELENGTH_NAMES = ("wavelength", "wavelengths", "wl")
BAND_NAMES = ("band", "bands", "channel", "channels", *WAVELENGTH_NAMES)
ORDERS = ("bands, rows, columns", "rows, bands, columns", "rows, columns, bands")
# Along the ground, steps rise about as often as they fall. From one band to the next, most pixels
# step the same way. An axis looks spectral if it has this much agreement, and this many times that
# of the others.
LEAST_AGREEMENT, CLEAR_LEAD = 0.03, 4
# It takes more to doubt a last axis that is much the shortest, or a block that is small.
STRONG_AGREEMENT, SMALL_SIDE = 0.3, 24
FEWEST_STEPS = 200


def named_axes(names: Sequence[Any]) -> list[int | None]:
    """Return the positions of the rows, columns and bands, as far as their names tell."""
    return [
        next((at for at, name in enumerate(names) if str(name).lower() in known), None)
        for known in (ROW_NAMES, COLUMN_NAMES, BAND_NAMES)
    ]


def stated_axes(axes: Any) -> list[int | None]:
    """Return the positions of the rows, columns and bands in the argument `axes`."""
    names = re.findall(r"\w+", axes) if isinstance(axes, str) else np.ravel(axes).tolist()
    if len(names) != 3 or None in (positions := named_axes(names)):
        raise MixregError(
            f"axes names the array's three axes in their order, as in {ORDERS[0]!r}, not {axes!r}."
        )
    return positions


def check_bands_are_last(block: np.ndarray, shape: tuple[int, ...]) -> None:
    """Refuse an array with unnamed axes if a `block` of it says that its bands are elsewhere."""
    leanings = [_leanings(block, axis) for axis in range(3)]
    agreement = np.array([np.median(each**2) for each in leanings])
    suspect = int(agreement[:2].argmax())
    is_doubtful = 2 * shape[2] <= min(shape[:2]) or shape[1 - suspect] < SMALL_SIDE
    least = STRONG_AGREEMENT if is_doubtful else LEAST_AGREEMENT
    least = max(least, CLEAR_LEAD * np.delete(agreement, suspect).max())
    # Light that fades across the ground agrees too, but only one way. A spectrum rises and falls.
    signs = np.sign(leanings[suspect][leanings[suspect] ** 2 >= least])
    is_fading = is_doubtful and len(signs) >= SMALL_SIDE / 2 and not np.ptp(signs)
    if agreement[suspect] < least or is_fading:
        suspect = int(np.argmin(shape))
        is_sliver = 10 * shape[suspect] <= np.delete(shape, suspect).min() and shape[suspect] > 1
        if suspect == 2 or not is_sliver or agreement[2] > LEAST_AGREEMENT:
            return
    raise MixregError(
        f"This array is {' × '.join(map(str, shape))}, and its bands seem to lie along its "
        f"{('first', 'second')[suspect]} axis. Pass read_cube(..., axes={ORDERS[suspect]!r}), "
        f"or axes={ORDERS[2]!r} if they are last."
    )


def _leanings(block: np.ndarray, axis: int) -> np.ndarray:
    """Return the mean sign of each step along an axis."""
    signs = np.nan_to_num(np.sign(np.diff(np.moveaxis(block, axis, 0), axis=0)))
    moved = np.count_nonzero(signs, axis=(1, 2))
    shares = signs.sum(axis=(1, 2))[moved >= FEWEST_STEPS] / moved[moved >= FEWEST_STEPS]
    # In an image without noise, the few steps that there are say nothing of the others.
    return shares if 2 * len(shares) > len(moved) else np.zeros(1)

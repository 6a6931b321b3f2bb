"""The bands that the argument `bands` names, by their positions or their wavelengths."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from mixreg.core.arrays import Bools, Floats
from mixreg.core.errors import MixregError
from mixreg.imaging.io.cube import Cube

# One cube may be in nanometres and another in micrometres.
UNITS = (1, 1e3, 1e-3)


def chosen_bands(bands: Any, cube: Cube) -> Bools:
    """Return which bands to use."""
    count = cube.shape[2]
    chosen = np.full(count, bands is None)
    if bands is None:
        return chosen
    is_one = isinstance(bands, slice | Real | str) or _is_range(bands, count)
    items = [bands] if is_one or not np.iterable(bands) else list(bands)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != count:
            raise MixregError(f"bands has {len(items)} flags, but the cube has {count} bands.")
        chosen[:], items = items, []
    by_wavelength = any(isinstance(item, Real) and not _is_position(item, count) for item in items)
    for item in items:
        if _is_range(item, count):
            ends = (item.start, item.stop) if isinstance(item, slice) else item
            chosen |= _between(cube, ends[0] or 0, np.inf if ends[1] is None else ends[1])
        elif isinstance(item, Real) and by_wavelength:
            chosen[_nearest(cube, float(item))] = True
        elif isinstance(item, Integral | slice):
            chosen[item] = True
        elif isinstance(item, range):
            chosen |= chosen_bands(item, cube)
        else:
            raise MixregError(
                "bands takes positions from 0, wavelengths, slices of either, or (low, high) "
                f"ranges of wavelengths, not {item!r}."
            )
    if not np.delete(chosen, cube.bad_bands).any():
        raise MixregError("bands leaves no usable band.")
    return chosen


def _is_position(value: Any, count: int) -> bool:
    return value is None or (isinstance(value, Integral) and -count <= int(value) < count)


def _is_range(item: Any, count: int) -> bool:
    if isinstance(item, slice):
        return not _is_position(item.start, count) or isinstance(item.stop, float)
    is_pair = isinstance(item, tuple) and len(item) == 2 and all(isinstance(x, Real) for x in item)
    return is_pair and not all(_is_position(end, count) for end in item)


def _centres(cube: Cube, asked: float) -> Floats:
    if cube.wavelengths is None:
        raise MixregError(
            f"bands has {asked:g}, which is no position from 0 to {cube.shape[2] - 1}, and the "
            "cube has no wavelengths. Give them with read_cube(..., wavelengths=)."
        )
    return cube.wavelengths


def _between(cube: Cube, low: float, high: float) -> Bools:
    centres = _centres(cube, high if np.isfinite(high) else low)
    for unit in UNITS:
        if (inside := (low <= centres * unit) & (centres * unit <= high)).any():
            return inside
    raise MixregError(f"No band lies from {low:g} to {high:g}. {_span(centres)}")


def _nearest(cube: Cube, wavelength: float) -> int:
    centres = _centres(cube, wavelength)
    spacing = np.median(np.diff(np.sort(centres))) if len(centres) > 1 else 0
    for unit in UNITS:
        gaps = np.abs(centres - wavelength * unit)
        if gaps.min() <= max(spacing, 0.01 * wavelength * unit) and wavelength > 0:
            return int(gaps.argmin())
    raise MixregError(f"No band lies near {wavelength:g}. {_span(centres)}")


def _span(centres: Floats) -> str:
    return (
        f"The cube's wavelengths run from {centres.min():g} to {centres.max():g}, and its "
        f"positions from 0 to {len(centres) - 1}."
    )

"""One cube from the bands of several."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from mixreg.core.errors import MixregError
from mixreg.imaging.io.cube import Cube, Storage
from mixreg.imaging.io.georeference import Georeference


def stacked(parts: Sequence[Cube]) -> Cube:
    """Return the cube that has the bands of all the parts, in their order."""
    first, counts = parts[0], [part.shape[2] for part in parts]
    if len(parts) == 1:
        return first
    for number, part in enumerate(parts, 1):
        name = part.files[0] if part.files else f"Part {number}"
        check_grid(name, part.shape[:2], part.georeference, first.shape[:2], first.georeference)
    starts, centres = np.cumsum([0, *counts]).tolist(), [part.wavelengths for part in parts]
    units = {part.wavelength_units for part in parts}
    has_centres = len(units) == 1 and all(each is not None for each in centres)

    def by_band(name: str) -> Any:
        return np.concatenate([np.broadcast_to(getattr(p, name), p.shape[2]) for p in parts])

    dtype = np.result_type(*(part.storage.dtype for part in parts))
    tallest = max(part.storage.chunk_rows for part in parts)
    return Cube(
        Storage(partial(_read_rows, parts), (*first.shape[:2], starts[-1]), dtype, tallest),
        by_band("wavelengths") if has_centres else None,
        units.pop() if has_centres else "",
        tuple(
            at + band for at, part in zip(starts, parts, strict=False) for band in part.bad_bands
        ),
        scale=by_band("scale"),
        offset=by_band("offset"),
        georeference=first.georeference,
        files=tuple(name for part in parts for name in part.files),
    )


def check_grid(
    name: str,
    shape: tuple[int, ...],
    place: Georeference,
    image_shape: tuple[int, ...],
    image_place: Georeference,
) -> None:
    """Refuse something whose pixels are not the image's."""
    advice = " Resample it to the image's grid, as gdalwarp does." * (place.transform is not None)
    if shape != image_shape:
        raise MixregError(f"{name} has shape {shape}, but the image has {image_shape}.{advice}")
    # Programs differ by half a pixel on whether a coordinate means a pixel's centre or its corner.
    if not (offset := image_place.offset(place, shape)) < 0.75:
        far = f"up to {offset:,.0f} pixels" if np.isfinite(offset) else "far"
        raise MixregError(f"{name} lies {far} away from the image.{advice}")


def _read_rows(parts: Sequence[Cube], rows: slice) -> Any:
    pieces = [part.storage.read(rows) for part in parts]
    gaps = [part.declared_missing(piece) for part, piece in zip(parts, pieces, strict=True)]
    return np.ma.array(np.concatenate(pieces, axis=2), mask=np.concatenate(gaps, axis=2))

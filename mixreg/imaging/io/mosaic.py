"""Several cubes as one, which lie one below another with no data between them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mixreg.imaging.io.cube import Cube, Storage
from mixreg.imaging.io.georeference import Georeference

# Rows between two cubes. Neither denoising nor the smooth field reaches far across them.
GAP = 24


class Tile(NamedTuple):
    """Where a cube lies in the mosaic, and on the ground."""

    top: int
    height: int
    width: int
    georeference: Georeference

    @property
    def window(self) -> tuple[slice, slice]:
        """Its rows and columns."""
        return slice(self.top, self.top + self.height), slice(0, self.width)


def tiles_of(cubes: Sequence[Cube]) -> tuple[Tile, ...]:
    """Lay the cubes out."""
    tops = np.cumsum([0, *(cube.shape[0] + GAP for cube in cubes)]).tolist()
    return tuple(
        Tile(top, cube.shape[0], cube.shape[1], cube.georeference)
        for top, cube in zip(tops, cubes, strict=False)
    )


def pasted(tiles: Sequence[Tile], maps: Sequence[np.ndarray]) -> Any:
    """Return the mosaic of a map for each cube, with zeros between them."""
    whole = np.zeros(_extent(tiles), dtype=maps[0].dtype)
    for tile, part in zip(tiles, maps, strict=True):
        whole[tile.window] = part
    return whole


def mosaic(cubes: Sequence[Cube]) -> Cube:
    """Return the cube of all the cubes, which have the same bands."""
    if len(cubes) == 1:
        return cubes[0]
    tiles, bands = tiles_of(cubes), cubes[0].shape[2]
    dtype = np.result_type(np.float32, *(cube.storage.dtype for cube in cubes))
    shape = (*_extent(tiles), bands)
    described = next((cube for cube in cubes if cube.wavelengths is not None), cubes[0])
    return Cube(
        Storage(partial(_read_rows, cubes, tiles, shape, dtype), shape, dtype),
        described.wavelengths,
        described.wavelength_units,
        tuple(sorted({band for cube in cubes for band in cube.bad_bands})),
        files=tuple(name for cube in cubes for name in cube.files),
    )


def _extent(tiles: Sequence[Tile]) -> tuple[int, int]:
    return tiles[-1].top + tiles[-1].height, max(tile.width for tile in tiles)


def _read_rows(
    cubes: Sequence[Cube], tiles: Sequence[Tile], shape: tuple[int, ...], dtype: Any, rows: slice
) -> np.ndarray:
    values = np.full((rows.stop - rows.start, *shape[1:]), np.nan, dtype=dtype)
    for cube, tile in zip(cubes, tiles, strict=True):
        top, bottom = max(rows.start, tile.top), min(rows.stop, tile.top + tile.height)
        if top < bottom:
            stored = cube.storage.read(slice(top - tile.top, bottom - tile.top))
            values[top - rows.start : bottom - rows.start, : tile.width] = cube.decode(stored)
    return values

"""Cubes from GeoTIFF and the other rasters that GDAL reads."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.imaging.io.cube import Cube, Storage
from mixreg.imaging.io.extra import require
from mixreg.imaging.io.georeference import Georeference
from mixreg.imaging.io.stacking import stacked

WAVELENGTH_AS_NAME = re.compile(
    r"(?<![\d.])(\d+\.?\d*|\.\d+) *(nm|nanometers|um|µm|micrometers)", re.IGNORECASE
)
GLIMPSE = 512  # pixels on a side


@contextmanager
def open_raster(path: Path | str, mode: str = "r", **profile: Any) -> Iterator[Any]:
    """Open a raster with rasterio, and turn its failures into a `MixregError`."""
    rasterio = require("rasterio")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with rasterio.open(path, mode, **profile) as raster:
                yield raster
    except (rasterio.errors.RasterioError, rasterio.errors.CRSError) as error:
        verb = "read" if mode == "r" else "written"
        raise MixregError(f"{path} cannot be {verb}: {error.__cause__ or error}") from error


def read_raster(path: Path) -> Cube:
    """Open a raster. The pages of a TIFF are its bands, apart from any of another size."""
    with open_raster(path) as raster:
        cube = _describe(str(path), raster)
        count = len(raster.subdatasets) if raster.driver == "GTiff" and raster.count == 1 else 0
    pages = [cube]
    for name in (f"GTIFF_DIR:{number}:{path}" for number in range(2, count + 1)):
        with open_raster(name) as page:
            pages.append(replace(_describe(name, page), files=()))
    return stacked([page for page in pages if page.shape == cube.shape])


def named_wavelengths(names: list[str]) -> tuple[Floats | None, str]:
    """Return the wavelengths and their units, if every band is named like "550 nm"."""
    found = [match for name in names if (match := WAVELENGTH_AS_NAME.search(name))]
    if not names or len(found) < len(names):
        return None, ""
    return np.array([float(match[1]) for match in found]), found[0][2]


def _describe(path: str, raster: Any) -> Cube:
    roles = zip(raster.indexes, raster.colorinterp, strict=True)
    alpha = [band for band, role in roles if role.name == "alpha" and _is_opacity(raster, band)]
    bands = [band for band in raster.indexes if band not in alpha]
    if not bands:
        raise MixregError(f"{path} has no bands of its own. Open it with xarray, and pass that.")
    positions = np.array(bands) - 1
    dtype = np.result_type(*(name.replace("complex_int16", "complex64") for name in raster.dtypes))
    read, shape = partial(_read_rows, path, bands, alpha), (raster.height, raster.width, len(bands))
    nodata = np.array(raster.nodatavals, dtype=float)[positions]
    return Cube(
        Storage(read, shape, dtype, raster.block_shapes[0][0]),
        *_tagged_wavelengths(raster, bands),
        nodata=raster.nodatavals[positions[0]] if len(np.unique(nodata)) == 1 else nodata,
        scale=np.array(raster.scales)[positions],
        offset=np.array(raster.offsets)[positions],
        georeference=Georeference.of(raster),
        files=tuple(raster.files),
    )


def _is_opacity(raster: Any, band: int) -> bool:
    # GDAL calls any fourth band of bytes alpha. A real one is opaque at most of what it shows.
    if raster.dtypes[band - 1] != "uint8":
        return True
    values = raster.read(band, out_shape=tuple(min(side, GLIMPSE) for side in raster.shape))
    return bool(2 * np.count_nonzero(values == values.max()) >= np.count_nonzero(values))


def _read_rows(path: str, bands: list[int], alpha: list[int], rows: slice) -> Any:
    # Closing the file after each read empties GDAL's cache, which may grow to 5% of the memory.
    with open_raster(path) as raster:
        window = ((rows.start, rows.stop), (0, raster.width))
        if len(set(raster.dtypes)) > 1:
            stored = np.dstack([raster.read(band, window=window) for band in bands])
        else:
            stored = np.moveaxis(raster.read(bands, window=window), 0, -1)
        if alpha:
            opacity = raster.read(alpha[0], window=window)
        elif [flag.name for flag in raster.mask_flag_enums[0]] == ["per_dataset"]:
            opacity = raster.read_masks(1, window=window)
        else:
            return stored
    return np.ma.array(stored, mask=np.broadcast_to(opacity[:, :, None] == 0, stored.shape))


def _tagged_wavelengths(raster: Any, bands: list[int]) -> tuple[Floats | None, str]:
    tags = [raster.tags(band) for band in bands]
    try:
        centres = np.array([float(tag["wavelength"]) for tag in tags])
    except (KeyError, ValueError):
        names = raster.descriptions
        return named_wavelengths([names[band - 1] or "" for band in bands])
    return centres, tags[0].get("wavelength_units", "")

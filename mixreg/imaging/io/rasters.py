"""Cubes from ENVI, GeoTIFF and the other rasters that GDAL reads."""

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
from mixreg.core.errors import MixregError, warn
from mixreg.imaging.io.cube import Cube, Georeference, Storage
from mixreg.imaging.io.extra import require

HEADERLESS_SUFFIXES = (".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".envi")
# ERDAS also uses .img, for files that describe themselves.
ENVI_SUFFIXES = ("", ".img", *HEADERLESS_SUFFIXES)
OTHER_SUFFIXES = (".hdr", ".tif", ".tiff", ".mat", ".npy", ".png", ".jpg", ".txt", ".html")
WAVELENGTH_AS_NAME = re.compile(r"([\d.]+) *(nm|nanometers|um|µm|micrometers)", re.IGNORECASE)


@contextmanager
def open_raster(path: Path, mode: str = "r", **profile: Any) -> Iterator[Any]:
    """Open a raster with rasterio, and turn its failures into a `MixregError`."""
    rasterio = require("rasterio")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with rasterio.open(path, mode, **profile) as raster:
                yield raster
    except rasterio.errors.RasterioError as error:
        verb = "read" if mode == "r" else "written"
        raise MixregError(f"{path} cannot be {verb}: {error.__cause__ or error}") from error


def data_files(header: Path) -> list[Path]:
    """List the files that an ENVI header may describe."""
    if header.with_suffix("").is_file():
        return [header.with_suffix("")]
    namesakes = sorted(
        path for path in header.parent.iterdir() if path.stem == header.stem and path.is_file()
    )
    usual = [path for path in namesakes if path.suffix.lower() in ENVI_SUFFIXES]
    return usual or [path for path in namesakes if path.suffix.lower() not in OTHER_SUFFIXES]


def read_raster(path: Path) -> Cube:
    """Open a raster by the path of its data, or of its ENVI header."""
    if path.suffix.lower() == ".hdr":
        path = _only_data_file(path)
    elif path.suffix.lower() in HEADERLESS_SUFFIXES and not _headers(path):
        raise MixregError(f"{path} has no header beside it: {path.stem}.hdr is missing.")
    with open_raster(path) as raster:
        cube = _describe(path, raster)
        if raster.driver != "ENVI":
            return cube
    header = next(Path(name) for name in cube.files if name.lower().endswith(".hdr"))
    return _apply_header(cube, path, _header_fields(header))


def _headers(path: Path) -> list[Path]:
    names = (
        path.with_name(stem + end) for stem in (path.stem, path.name) for end in (".hdr", ".HDR")
    )
    return [name for name in names if name.is_file()]


def _only_data_file(header: Path) -> Path:
    found = data_files(header)
    if not found:
        raise MixregError(f"{header} has no data file beside it, such as {header.stem}.img.")
    if len(found) > 1:
        names = " or ".join(path.name for path in found)
        raise MixregError(f"{header} may describe {names}. Pass the path of the data file.")
    return found[0]


def _describe(path: Path, raster: Any) -> Cube:
    roles = zip(raster.indexes, raster.colorinterp, strict=True)
    alpha = [band for band, role in roles if role.name == "alpha"]
    bands = [band for band in raster.indexes if band not in alpha]
    if not bands:
        raise MixregError(f"{path} has no bands of its own. Open it with xarray, and pass that.")
    positions = np.array(bands) - 1
    dtype = np.dtype(raster.dtypes[0].replace("complex_int16", "complex64"))
    read, shape = partial(_read_rows, path, bands, alpha), (raster.height, raster.width, len(bands))
    return Cube(
        Storage(read, shape, dtype, raster.block_shapes[0][0]),
        *((None, "") if raster.driver == "ENVI" else _tagged_wavelengths(raster, bands)),
        nodata=raster.nodata,
        scale=np.array(raster.scales)[positions],
        offset=np.array(raster.offsets)[positions],
        georeference=_georeference(raster),
        files=tuple(raster.files),
    )


def _read_rows(path: Path, bands: list[int], alpha: list[int], rows: slice) -> Any:
    # Closing the file after each read empties GDAL's cache, which may grow to 5% of the memory.
    with open_raster(path) as raster:
        window = ((rows.start, rows.stop), (0, raster.width))
        stored = np.moveaxis(raster.read(bands, window=window), 0, -1)
        if alpha:
            opacity = raster.read(alpha[0], window=window)
        elif any(flag.name == "per_dataset" for flag in raster.mask_flag_enums[0]):
            opacity = raster.read_masks(1, window=window)
        else:
            return stored
    return np.ma.array(stored, mask=np.broadcast_to(opacity[:, :, None] == 0, stored.shape))


def _georeference(raster: Any) -> Georeference:
    points, points_crs = raster.gcps
    crs = raster.crs or points_crs
    text = crs.to_wkt() if crs else ""
    if not raster.transform.is_identity:
        return Georeference(text, np.array(raster.transform[:6]))
    table = np.array([(point.row, point.col, point.x, point.y, point.z or 0) for point in points])
    return Georeference(text, control_points=table if points else None)


def _tagged_wavelengths(raster: Any, bands: list[int]) -> tuple[Floats | None, str]:
    tags = [raster.tags(band) for band in bands]
    try:
        centres = np.array([float(tag["wavelength"]) for tag in tags])
    except (KeyError, ValueError):
        names = raster.descriptions
        return _named_wavelengths([names[band - 1] or "" for band in bands])
    return centres, tags[0].get("wavelength_units", "")


def _named_wavelengths(names: list[str]) -> tuple[Floats | None, str]:
    found = [match for name in names if (match := WAVELENGTH_AS_NAME.search(name))]
    if not names or len(found) < len(names):
        return None, ""
    return np.array([float(match[1]) for match in found]), found[0][2]


def _header_fields(header: Path) -> dict[str, str]:
    # rasterio drops the fields that are not UTF-8, and GDAL those on very long lines.
    # The only letter beyond ASCII that matters is µ, whose UTF-8 reads as "Âµ" in Latin-1.
    text = header.read_text(encoding="latin-1").replace("Âµ", "µ")
    fields = re.findall(r"^[ \t]*([^=;\n]+?)[ \t]*=[ \t]*(\{[^}]*\}|.*)", text, re.MULTILINE)
    return {key.lower(): value.strip("{} \t\n") for key, value in fields}


def _apply_header(cube: Cube, path: Path, fields: dict[str, str]) -> Cube:
    bands = cube.shape[2]

    def numbers(key: str, count: int, default: float) -> Floats:
        try:
            listed = np.array(fields.get(key, "").replace(",", " ").split(), dtype=float)
        except ValueError as error:
            raise MixregError(f"In the header of {path}, '{key}' is not numeric.") from error
        if len(listed) not in (0, count):
            raise MixregError(
                f"In the header of {path}, '{key}' has {len(listed)} values instead of {count}."
            )
        return listed if len(listed) else np.full(count, default)

    if fields.get("interleave", "bsq").lower() not in ("bsq", "bil", "bip"):
        raise MixregError(f"In the header of {path}, 'interleave' is none of bsq, bil and bip.")
    if not numbers("file compression", 1, 0)[0]:
        _check_size(cube, path, int(numbers("header offset", 1, 0)[0]))
    good = numbers("bbl", bands, 1)
    if not good.any():
        raise MixregError(f"In the header of {path}, 'bbl' marks every band as bad.")
    centres: Floats | None
    if fields.get("wavelength"):
        centres, units = numbers("wavelength", bands, 0), fields.get("wavelength units", "")
    else:
        names = fields.get("band names", "").split(",")
        centres, units = _named_wavelengths(names if len(names) == bands else [])
    factor = numbers("reflectance scale factor", 1, 1)[0] or 1.0
    return replace(
        cube,
        wavelengths=centres,
        wavelength_units=units,
        bad_bands=tuple(np.flatnonzero(good == 0).tolist()),
        scale=cube.scale / factor,
        offset=cube.offset / factor,
    )


def _check_size(cube: Cube, path: Path, skipped: int) -> None:
    rows, columns, bands = cube.shape
    itemsize = cube.storage.dtype.itemsize
    expected, found = skipped + rows * columns * bands * itemsize, path.stat().st_size
    mismatch = (
        f"{path} has {found:,} bytes, but its header describes {expected:,} "
        f"({rows} lines × {columns} samples × {bands} bands of {cube.storage.dtype})."
    )
    if found < expected:
        raise MixregError(f"{mismatch} The file is cut short, or the header is wrong.")
    if found >= expected + min(rows, bands) * columns * itemsize:
        warn(f"{mismatch} If the header is wrong, so are the values.")

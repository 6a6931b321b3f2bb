"""Class maps as GeoTIFF and ENVI files."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mixreg.core.arrays import Ints
from mixreg.core.errors import MixregError
from mixreg.core.files import PathLike
from mixreg.imaging.io.cube import Georeference
from mixreg.imaging.io.extra import require
from mixreg.imaging.io.rasters import ENVI_SUFFIXES, data_files, open_raster


def write_map(
    path: PathLike,
    labels: Ints,
    colours: Sequence[Any],
    georeference: Georeference,
    *,
    keep: Sequence[str] = (),
) -> Path:
    """Write a class map, with its place on the ground and a colour table.

    Parameters
    ----------
    path : path
        GeoTIFF if it ends in .tif or .tiff. ENVI if it ends in .hdr, .img, .dat and the like.
    labels : ndarray
        Rows × columns of classes from 1, where 0 is no data.
    colours : sequence
        A matplotlib colour for each class.
    georeference : Georeference
    keep : sequence of str
        Files that must not be replaced, such as the cube's own.

    Returns
    -------
    Path
        The file that holds the pixels.
    """
    data, *header = targets = _targets(Path(path).expanduser().absolute())
    for target in targets:
        if target.exists() and any(os.path.exists(own) and target.samefile(own) for own in keep):
            raise MixregError(f"{target} belongs to the cube itself. Give the map another name.")
    try:
        # Written beside its place and then moved, so that a failure leaves an old map whole.
        with tempfile.TemporaryDirectory(dir=data.parent) as folder:
            draft = Path(folder, data.name)
            _write(draft, "ENVI" if header else "GTiff", labels, _palette(colours), georeference)
            # GDAL would let the side file of an earlier map override this one.
            Path(f"{data}.aux.xml").unlink(missing_ok=True)
            for written in list(Path(folder).iterdir()):
                written.replace(data.with_name(written.name))
    except OSError as error:
        raise MixregError(f"{data} cannot be written: {error.strerror}.") from error
    return data


def _targets(path: Path) -> list[Path]:
    suffix = path.suffix.lower()
    if suffix in (".tif", ".tiff"):
        return [path]
    if suffix not in (".hdr", *ENVI_SUFFIXES):
        raise MixregError(f"End the name in .tif for GeoTIFF or .hdr for ENVI, not in {suffix}.")
    data = path
    if suffix == ".hdr":
        named_in_full = path.with_suffix("").suffix.lower() in ENVI_SUFFIXES[1:]
        data = path.with_suffix("" if named_in_full else ".img")
    header = data.with_suffix(".hdr")
    others = [name for name in data_files(header) if name != data] if header.exists() else []
    if others:
        raise MixregError(f"{header} describes {others[0].name}. Give the map another name.")
    return [data, header]


def _palette(colours: Sequence[Any]) -> list[list[int]]:
    from matplotlib.colors import to_rgb

    return [[0, 0, 0], *([round(255 * part) for part in to_rgb(colour)] for colour in colours)]


def _write(
    path: Path, driver: str, labels: Ints, palette: list[list[int]], place: Georeference
) -> None:
    rasterio = require("rasterio")
    profile: dict[str, Any] = {"compress": "deflate"} if driver == "GTiff" else {}
    profile |= {"height": len(labels), "width": labels.shape[1], "count": 1, "dtype": "uint8"}
    if place.transform is not None:
        profile["transform"] = rasterio.Affine(*place.transform)
    if place.control_points is not None:
        points = place.control_points.tolist()
        profile["gcps"] = [rasterio.control.GroundControlPoint(*point) for point in points]
    crs = rasterio.CRS.from_user_input(place.crs) if place.crs else rasterio.CRS()
    with open_raster(path, "w", driver=driver, crs=crs, nodata=0, **profile) as raster:
        if driver == "GTiff":
            raster.write_colormap(1, dict(enumerate(map(tuple, palette))))
        raster.write(labels.astype(np.uint8), 1)
    if driver == "ENVI":
        _mark_as_classification(path.with_suffix(".hdr"), palette)


def _mark_as_classification(header: Path, palette: list[list[int]]) -> None:
    # GDAL writes these fields only along with category names, which rasterio cannot set.
    text = header.read_text(encoding="utf-8").replace("ENVI Standard", "ENVI Classification")
    text = re.sub(r"description = \{.*?\}\n", "description = {Class map}\n", text, flags=re.DOTALL)
    names = ",\n".join(["No data", *(f"Class {label}" for label in range(1, len(palette)))])
    lookup = ",\n".join(", ".join(map(str, colour)) for colour in palette)
    text += (
        f"classes = {len(palette)}\nclass names = {{\n{names}}}\nclass lookup = {{\n{lookup}}}\n"
    )
    header.write_text(text, encoding="utf-8")

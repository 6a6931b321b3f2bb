"""Maps as GeoTIFF and ENVI files."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from mixreg.core.errors import MixregError
from mixreg.core.files import PathLike, replacing
from mixreg.imaging.io.envi import ENVI_SUFFIXES, data_files
from mixreg.imaging.io.extra import require
from mixreg.imaging.io.georeference import Georeference
from mixreg.imaging.io.legends import ClassName
from mixreg.imaging.io.rasters import open_raster

# What GDAL, QGIS, ENVI and ArcGIS keep beside a file, and would take to describe its successor.
SIDE_FILES = (
    ".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".hdr", ".sta", ".enp",
    ".vat.dbf", ".vat.cpg",
)  # fmt: skip


def write_map(
    path: PathLike,
    layers: Mapping[str, np.ndarray],
    georeference: Georeference,
    key: Sequence[ClassName] = (),
    keep: Sequence[str] = (),
) -> Path:
    """Write a map with its place on the ground. An old one is replaced only by a whole new one.

    Parameters
    ----------
    path : path
        GeoTIFF if it ends in .tif or .tiff. ENVI if it ends in .hdr, .img, .dat and the like.
    layers : dict
        Rows × columns for each band, by its name. No data is NaN, or 0 in a class map.
    georeference : Georeference
    key : sequence of ClassName, optional
        The classes with their colours, if the one layer is a class map.
    keep : sequence of str
        Files that must not be replaced, such as the cube's own.

    Returns
    -------
    Path
        The file that holds the pixels.
    """
    data, header = _targets(Path(path).expanduser().absolute())
    stale = [Path(f"{name}{end}") for name in (data, data.resolve()) for end in SIDE_FILES]
    stale += [Path(f"{data}.HDR"), data.with_suffix(".tfw")] if not header else [header]
    if header and (plain := data.with_suffix(".hdr")).exists() and data_files(plain) == [data]:
        stale.append(plain)
    for target in (data, *stale):
        if target.exists() and any(os.path.exists(own) and target.samefile(own) for own in keep):
            raise MixregError(f"{target} belongs to the cube itself. Give the map another name.")
    if header and data.is_symlink():
        raise MixregError(
            f"{data} is a link, and its header must lie beside it. Give its real path."
        )
    require("rasterio")
    with replacing(data, stale) as draft:
        try:
            _write(draft, "ENVI" if header else "GTiff", layers, georeference, key)
            if header:
                _finish_header(draft, header.name, key)
            elif any(each.name for each in key):
                _write_category_names(draft, key)
            # GDAL reports a full disk only on the terminal.
            place = _read_back(draft, layers)
        except (MixregError, SystemError) as error:  # rasterio's, when GDAL gives no reason
            raise OSError("it did not come out whole. The disk may be full") from error
        is_lost = georeference.transform is not None and place.transform is None
        if header and (
            is_lost or georeference.offset(place, next(iter(layers.values())).shape) > 0.01
        ):
            raise MixregError(
                "An ENVI header cannot hold this grid, which is sheared, or rotated with oblong "
                "pixels. Write a GeoTIFF: end the name in .tif."
            )
    return data


def _targets(path: Path) -> tuple[Path, Path | None]:
    suffix = path.suffix.lower()
    if suffix in (".tif", ".tiff"):
        return path, None
    if suffix not in (".hdr", *ENVI_SUFFIXES):
        raise MixregError(f"End the name in .tif for GeoTIFF or .hdr for ENVI, not in {suffix}.")
    data, header = path, path.with_suffix(".hdr")
    if suffix == ".hdr":
        named_in_full = path.with_suffix("").suffix.lower() in ENVI_SUFFIXES[1:]
        data = path.with_suffix("" if named_in_full else ".img")
    others = [name for name in data_files(header) if name != data] if header.exists() else []
    if others:
        raise MixregError(f"{header} describes {others[0].name}. Give the map another name.")
    return data, header


def _write(
    path: Path,
    driver: str,
    layers: Mapping[str, np.ndarray],
    place: Georeference,
    key: Sequence[ClassName],
) -> None:
    profile: dict[str, Any] = {"dtype": "float32", "nodata": np.nan}
    if key:
        profile = {"dtype": np.min_scalar_type(max(key).number), "nodata": 0}
    if driver == "GTiff":
        profile |= {"compress": "deflate", "interleave": "band", "bigtiff": "if_safer"}
    height, width = next(iter(layers.values())).shape
    profile |= {"height": height, "width": width, "count": len(layers), **place.profile}
    with open_raster(path, "w", driver=driver, **profile) as raster:
        if key and driver == "GTiff":
            raster.write_colormap(
                1, {number: colour for number, (_, colour) in enumerate(_entries(key))}
            )
        for band, (name, values) in enumerate(layers.items(), 1):
            raster.write(values.astype(profile["dtype"]), band)
            raster.set_band_description(band, _list_item(name) if driver == "ENVI" else name)


def _read_back(path: Path, layers: Mapping[str, np.ndarray]) -> Georeference:
    with open_raster(path) as raster:
        is_whole = raster.count == len(layers) and all(
            np.array_equal(raster.read(band), values, equal_nan=True)
            for band, values in enumerate(layers.values(), 1)
        )
        # GDAL reads the missing end of an ENVI file as zeros.
        size = raster.count * raster.height * raster.width * np.dtype(raster.dtypes[0]).itemsize
        if not is_whole or (raster.driver == "ENVI" and path.stat().st_size < size):
            raise MixregError("The draft differs from the map.")
        return Georeference.of(raster)


def _entries(key: Sequence[ClassName]) -> list[Any]:
    """Return a name and (red, green, blue) for every number up to the largest class."""
    table: list[Any] = [("No data", (0, 0, 0)), *[("Unused", (0, 0, 0))] * max(key).number]
    for number, name, colour in key:
        table[number] = name or f"Class {number}", tuple(bytes.fromhex(colour[1:]))
    return table


def _list_item(name: str) -> str:
    """Return a name without the marks that would end an item of an ENVI list."""
    return " ".join(name.translate(str.maketrans(",;{}=", "  ()-")).split())


def _finish_header(draft: Path, name: str, key: Sequence[ClassName]) -> None:
    written = draft.with_suffix(".hdr")
    text = written.read_text(encoding="utf-8")
    # GDAL describes the file by the draft's path, here and in its own notes.
    text = re.sub(r"description = \{.*?\}\n", "description = {Map}\n", text, flags=re.DOTALL)
    if key:
        # It writes these fields only along with category names, which rasterio cannot set.
        entries = _entries(key)
        names = ",\n".join(_list_item(name) for name, _ in entries)
        lookup = ",\n".join(", ".join(map(str, colour)) for _, colour in entries)
        text = text.replace("ENVI Standard", "ENVI Classification") + f"classes = {len(entries)}\n"
        text += f"class names = {{\n{names}}}\nclass lookup = {{\n{lookup}}}\n"
    written.unlink()
    draft.with_name(name).write_text(text, encoding="utf-8")


def _write_category_names(draft: Path, key: Sequence[ClassName]) -> None:
    # A GeoTIFF has no room for them, so GDAL keeps them in its notes beside the file.
    path = Path(f"{draft}.aux.xml")
    root = ElementTree.parse(path).getroot() if path.exists() else ElementTree.Element("PAMDataset")
    band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
    names = ElementTree.SubElement(band, "CategoryNames")
    for name, _ in _entries(key):
        ElementTree.SubElement(names, "Category").text = name
    ElementTree.ElementTree(root).write(path, encoding="utf-8")

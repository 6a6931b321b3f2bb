"""Cubes from ENVI files: a header in text, beside the bare numbers.

The header is read here, since GDAL stops without a word at a line of over 10,000 characters, as a
long list of wavelengths is. GDAL still interprets the map projection.
"""

import gzip
import math
import re
import secrets
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError, warn
from mixreg.imaging.io.cube import Cube, Storage
from mixreg.imaging.io.extra import require
from mixreg.imaging.io.georeference import Georeference
from mixreg.imaging.io.rasters import named_wavelengths, open_raster

HEADERLESS_SUFFIXES = (".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".envi")
# ERDAS also uses .img, for files that describe themselves.
ENVI_SUFFIXES = ("", ".img", *HEADERLESS_SUFFIXES)
OTHER_SUFFIXES = (".hdr", ".tif", ".tiff", ".mat", ".npy", ".png", ".jpg", ".txt", ".html")
DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
# The axes of rows × columns × bands, in the order in which each interleave stores them.
INTERLEAVES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
PLACE_FIELDS = ("map info", "projection info", "coordinate system string", "geo points")


def data_files(header: Path) -> list[Path]:
    """List the files that a header may describe."""
    if header.with_suffix("").is_file():
        return [header.with_suffix("")]
    namesakes = sorted(
        path for path in header.parent.iterdir() if path.stem == header.stem and path.is_file()
    )
    usual = [path for path in namesakes if path.suffix.lower() in ENVI_SUFFIXES]
    return usual or [path for path in namesakes if path.suffix.lower() not in OTHER_SUFFIXES]


def headers(data: Path) -> list[Path]:
    """List the headers that may describe a file, in GDAL's order of preference."""
    names = (data.with_name(s + end) for s in (data.name, data.stem) for end in (".hdr", ".HDR"))
    found = [name for name in names if name.is_file()]
    return [
        name for name in found if data.suffix.lower() in ENVI_SUFFIXES or data in data_files(name)
    ]


def file_pair(path: Path) -> tuple[Path, Path | None]:
    """Return the data file and its ENVI header, if it has one, given the path of either."""
    if path.suffix.lower() == ".hdr":
        found = data_files(path)
        if not found:
            raise MixregError(f"{path} has no data file beside it, such as {path.stem}.img.")
        if len(found) > 1:
            names = " or ".join(each.name for each in found)
            raise MixregError(f"{path} may describe {names}. Pass the path of the data file.")
        data, header = found[0], path
    elif found := headers(path):
        data, header = path, found[0]
    elif path.suffix.lower() in HEADERLESS_SUFFIXES:
        raise MixregError(f"{path} has no header beside it: {path.stem}.hdr is missing.")
    else:
        return path, None
    # ESRI has headers of its own, and ENVI also writes them for files of other formats.
    fields = Header(header).fields
    is_ours = "samples" in fields and fields.get("file type", "envi").lower().startswith("envi")
    return data, header if is_ours and data.suffix.lower() not in OTHER_SUFFIXES else None


class Header:
    """The `fields` of a header as text, under their names in lower case."""

    def __init__(self, path: Path, encoding: str = "latin-1"):
        # In a cube, the only letter beyond ASCII is µ, whose UTF-8 reads as "Âµ" in Latin-1.
        text = path.read_text(encoding, errors="replace").replace("Âµ", "µ")
        text = re.sub(r"^[ \t]*;.*", "", text, flags=re.MULTILINE)
        self.path, self.fields = path, {}
        for key, listed, end, plain in re.findall(
            r"(?m)^([^=\n]*)=(?:\s*\{([^}]*)(\}?)|(.*))", text
        ):
            name = " ".join(key.lower().replace("_", " ").split())
            if listed and not end:
                self.refuse(name, "has no closing brace")
            self.fields[name] = (listed or plain.partition(";")[0]).strip()

    def refuse(self, key: str, fault: str) -> NoReturn:
        """Raise the error of a field."""
        raise MixregError(f"{self.path} cannot be read: '{key}' {fault}.")

    def numbers(self, key: str, *counts: int) -> Floats | None:
        """Return a list of one of these lengths, or None if the field is absent or empty."""
        words = re.sub(";.*", "", self.fields.get(key, "")).replace(",", " ").split()
        try:
            listed = np.array(words, dtype=float)
        except ValueError:
            self.refuse(key, "is not numeric")
        if len(listed) not in (0, *counts):
            self.refuse(key, f"has {len(listed)} values instead of {counts[0]}")
        if key != "data ignore value" and not np.isfinite(listed).all():
            self.refuse(key, "is not finite")
        return listed if len(listed) else None

    def whole(self, key: str, least: int = 0, default: int = 0) -> int:
        """Return a whole number."""
        value = default if (listed := self.numbers(key, 1)) is None else listed[0]
        if value < least or value % 1:
            self.refuse(key, f"must be a whole number of at least {least}")
        return int(value)


def read_envi(data: Path, path: Path) -> Cube:
    """Open a data file by the header at `path`."""
    header = Header(path)
    storage = _storage(data, header)
    bands = storage.shape[2]
    good, nodata = header.numbers("bbl", bands), header.numbers("data ignore value", 1, bands)
    if good is not None and not good.any():
        header.refuse("bbl", "marks every band as bad")
    centres, units = header.numbers("wavelength", bands), header.fields.get("wavelength units", "")
    if centres is None:
        names = header.fields.get("band names", "").split(",")
        centres, units = named_wavelengths(names if len(names) == bands else [])
    cube = Cube(
        storage,
        centres,
        units,
        bad_bands=() if good is None else tuple(np.flatnonzero(good == 0).tolist()),
        nodata=nodata if nodata is None or len(nodata) > 1 else float(nodata[0]),
        georeference=georeference(header.fields, Path(f"{data}.aux.xml")),
        files=(str(data), str(path)),
    )
    return replace(cube, **_calibration(header, bands))


def georeference(fields: Mapping[str, str], notes: Path | None = None) -> Georeference:
    """Have GDAL place one pixel by these fields, and by its own `notes` on the file."""
    lines = ["ENVI", "samples = 1", "lines = 1", "bands = 1", "data type = 1", "interleave = bsq"]
    for key in filter(fields.get, PLACE_FIELDS):
        lines.append(f"{key} = {{{fields[key].strip('{}')}}}".replace(",", ",\n"))
    files = {"a.hdr": "\n".join([*lines, ""]).encode(), "a.img": bytes(2)}
    if notes and notes.is_file():
        files["a.img.aux.xml"] = notes.read_bytes()
    with ExitStack() as stack:
        in_memory = partial(require("rasterio").MemoryFile, dirname=secrets.token_hex())
        held = [stack.enter_context(in_memory(text, filename=name)) for name, text in files.items()]
        return Georeference.of(stack.enter_context(open_raster(held[1].name)))


def _calibration(header: Header, bands: int) -> dict[str, Any]:
    factor = header.numbers("reflectance scale factor", 1)
    divisor = 1.0 if factor is None else factor[0] or 1.0
    for kind, unit in (("data", divisor), ("data reflectance", 1.0)):
        gain, offset = (
            header.numbers(f"{kind} {part} values", bands) for part in ("gain", "offset")
        )
        scale, shift = 1.0 if gain is None else gain, 0.0 if offset is None else offset
        if np.any(scale != 1) or np.any(shift != 0):
            return {"scale": scale / unit, "offset": shift / unit}
    return {"scale": 1 / divisor}


def _storage(data: Path, header: Header) -> Storage:
    shape = tuple(header.whole(key, 1) for key in ("lines", "samples", "bands"))
    if (code := header.whole("data type")) not in DATA_TYPES:
        header.refuse("data type", "is not one of ENVI's real types")
    if (interleave := header.fields.get("interleave", "bsq").lower()) not in INTERLEAVES:
        header.refuse("interleave", "is none of bsq, bil and bip")
    if (byte_order := header.whole("byte order")) > 1:
        header.refuse("byte order", "is neither 0 nor 1")
    for key in ("major frame offsets", "minor frame offsets"):
        if np.any(header.numbers(key, 2)):
            header.refuse(key, "pads the lines. Convert the file with gdal_translate")
    dtype, skipped = np.dtype("<>"[byte_order] + DATA_TYPES[code]), header.whole("header offset")
    source: Path | bytes = data
    if header.whole("file compression"):
        try:
            source = gzip.decompress(data.read_bytes())
        except (OSError, EOFError, zlib.error) as error:
            raise MixregError(f"{data} is damaged, or is not compressed: {error}") from error
    found = len(source) if isinstance(source, bytes) else data.stat().st_size
    _check_size(data, found, skipped + math.prod(shape) * dtype.itemsize, shape, dtype)
    read = partial(_read_rows, source, dtype, skipped, shape, INTERLEAVES[interleave])
    return Storage(read, shape, dtype.newbyteorder("="))


def _read_rows(
    source: Path | bytes,
    dtype: np.dtype[Any],
    skipped: int,
    shape: tuple[int, ...],
    order: tuple[int, ...],
    rows: slice,
) -> np.ndarray:
    # Mapped anew for each read, so that the pages of the whole file never count as ours.
    try:
        buffer = source if isinstance(source, bytes) else np.memmap(source, mode="r")
        stored = np.frombuffer(buffer, dtype, math.prod(shape), skipped)
    except (OSError, ValueError) as error:
        raise MixregError(f"{source!s} is damaged or gone: {error}") from error
    return stored.reshape(np.take(shape, order)).transpose(np.argsort(order))[rows]


def _check_size(
    path: Path, found: int, expected: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> None:
    rows, columns, bands = shape
    mismatch = (
        f"{path} has {found:,} bytes, but its header describes {expected:,} "
        f"({rows} lines × {columns} samples × {bands} bands of {dtype.name})."
    )
    if found < expected:
        raise MixregError(f"{mismatch} The file is too small, or the header is wrong.")
    if found >= expected + min(rows, bands) * columns * dtype.itemsize:
        warn(f"{mismatch} If the header is wrong, so are the values.")

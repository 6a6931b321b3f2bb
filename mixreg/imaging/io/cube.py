"""A cube of spectra that is read a few rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixreg.core.arrays import Bools, Floats
from mixreg.core.errors import MixregError

Spectra = NDArray[np.floating[Any]]

WINDOW_VALUES = 2**21
READ_BYTES = 2**25
LARGEST_READ_BYTES = 2**28
# With this many bands, no measured spectrum is exactly 0 or -9999 throughout.
FILL_BANDS = 10
FILL_VALUES = (0, -9999)


@dataclass(frozen=True, eq=False)
class Georeference:
    """Where the pixels lie on the ground.

    Attributes
    ----------
    crs : str
        The coordinate system as well-known text, or "" if it is unknown.
    transform : ndarray, optional
        (a, b, c, d, e, f): a pixel's corner is at x = a·column + b·row + c and
        y = d·column + e·row + f.
    control_points : ndarray, optional
        Rows of (row, column, x, y, z), for an image that has no transform.
    """

    crs: str = ""
    transform: Floats | None = None
    control_points: Floats | None = None

    @property
    def pixel_area(self) -> float | None:
        """The area of a pixel, in the squared units of the coordinate system."""
        if self.transform is None:
            return None
        a, b, _, d, e, _ = self.transform
        return float(abs(a * e - b * d))


@dataclass(frozen=True)
class Storage:
    """Stored numbers, where `read(rows)` gives a plain or masked rows × columns × bands array.

    `chunk_rows` is the height of the pieces that the store decodes as a whole, and `lazy` is the
    Dask array, if the store is one.
    """

    read: Callable[[slice], Any]
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]
    chunk_rows: int = 1
    lazy: Any = None

    def __post_init__(self) -> None:
        if self.dtype.kind not in "biuf":
            raise MixregError(f"A cube holds real numbers, but this one has dtype {self.dtype}.")
        if 0 in self.shape:
            raise MixregError(f"The cube is empty: its shape is {self.shape}.")

    @property
    def rows_per_read(self) -> int:
        """Whole chunks where memory allows, so that none is decoded twice."""
        row_bytes = self.shape[1] * self.shape[2] * self.dtype.itemsize
        chunks = max(1, READ_BYTES // (row_bytes * self.chunk_rows))
        return max(1, min(chunks * self.chunk_rows, LARGEST_READ_BYTES // row_bytes))


@dataclass(frozen=True, eq=False, repr=False)
class Cube:
    """An image with a spectrum at each pixel, as `read_cube` returns it.

    A file stays on disk until `values` or `windows` is used. Both give floats with the scale
    applied, and NaN where there are no data.

    Attributes
    ----------
    values : ndarray
        Rows × columns × bands.
    wavelengths : ndarray or None
        The centre of each band, in `wavelength_units` ("" if they are not stated).
    bad_bands : tuple of int
        The bands, from 0, that the file marks as bad. They stay in `values`, but are not fitted.
    nodata : float or None
        The stored number that stands for a missing value.
    scale, offset : float or ndarray
        A value is the stored number × `scale` + `offset`.
    georeference : Georeference
    files : tuple of str
        The files that hold the cube.
    """

    storage: Storage
    wavelengths: Floats | None = None
    wavelength_units: str = ""
    bad_bands: tuple[int, ...] = ()
    nodata: float | None = None
    scale: float | Floats = 1.0
    offset: float | Floats = 0.0
    georeference: Georeference = field(default_factory=Georeference)
    files: tuple[str, ...] = ()

    def __repr__(self) -> str:
        rows, columns, bands = self.shape
        return f"<Cube: {rows} rows × {columns} columns × {bands} bands, {self.storage.dtype}>"

    @property
    def shape(self) -> tuple[int, int, int]:
        """Rows, columns and bands."""
        return self.storage.shape

    @cached_property
    def values(self) -> Spectra:
        """The whole cube, in memory."""
        values = np.empty(self.shape, self._float_type)
        for rows, window in self.windows():
            values[rows] = window
        return values

    def windows(self) -> Iterator[tuple[slice, Spectra]]:
        """Yield (rows, values[rows]) from top to bottom, a few megabytes at a time."""
        height, width, bands = self.shape
        per_read = self.storage.rows_per_read
        per_window = max(1, WINDOW_VALUES // (width * bands))
        for top in range(0, height, per_read):
            stored = self.storage.read(slice(top, min(top + per_read, height)))
            for start in range(0, len(stored), per_window):
                piece = stored[start : start + per_window]
                yield slice(top + start, top + start + len(piece)), self._decode(piece)

    @property
    def _float_type(self) -> np.dtype[Any]:
        return np.result_type(self.storage.dtype, np.float32)

    def _decode(self, stored: Any) -> Spectra:
        values = np.array(np.ma.getdata(stored), dtype=self._float_type, order="C")
        if np.ma.is_masked(stored):
            values[stored.mask] = np.nan
        if self.storage.dtype.kind == "f":
            values[np.isinf(values)] = np.nan
        if self.shape[2] >= FILL_BANDS:
            for fill in FILL_VALUES:
                values[self._filled_with(values, fill)] = np.nan
        if self.nodata is not None:
            # Black, and the white of an 8-bit image, are also honest readings in a single band.
            if self.nodata == 0 or self.storage.dtype.itemsize == 1:
                values[self._filled_with(values, self.nodata)] = np.nan
            else:
                with np.errstate(over="ignore"):
                    values[values == values.dtype.type(self.nodata)] = np.nan
        if np.any(self.scale != 1) or np.any(self.offset != 0):
            values *= self.scale
            values += self.offset
        return values

    def _filled_with(self, values: Spectra, fill: float) -> Bools:
        good = np.delete(np.arange(self.shape[2]), self.bad_bands)
        filled = values[:, :, good[0]] == fill
        filled[filled] = (values[filled][:, good] == fill).all(axis=1)
        return filled

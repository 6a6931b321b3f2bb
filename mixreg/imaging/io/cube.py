"""A cube of spectra that is read a few rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixreg.core.arrays import Bools, Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.io.georeference import Georeference

Spectra = NDArray[np.floating[Any]]

WINDOW_VALUES = 2**21
READ_BYTES = 2**25
LARGEST_READ_BYTES = 2**28
# A spectrum that is one of these throughout was never measured.
FILL_VALUES = (-9999, -32768, float(np.finfo(np.float32).min))
# With this many bands that holds for 0 too. With fewer, black is a fill only in a border.
FILL_BANDS = 10
# Counts and clipped values fade into their zeros, through whole numbers up to this.
FAINT = 3


@dataclass(frozen=True)
class Storage:
    """Stored numbers, where `read(rows)` gives a plain or masked rows × columns × bands array.

    `chunk_rows` is the height of the pieces that the store decodes as a whole, and `lazy` is the
    Dask array, if the store is one.
    """

    read: Callable[[slice], Any]
    shape: tuple[int, ...]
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
    nodata : float, ndarray or None
        The stored number that stands for a missing value, in all bands or in each.
    scale, offset : float or ndarray
        A value is the stored number × `scale` + `offset`.
    georeference : Georeference
    files : tuple of str
        The files that hold the cube.
    axes_are_assumed : bool
        Whether nothing said that the bands come last.
    """

    storage: Storage
    wavelengths: Floats | None = None
    wavelength_units: str = ""
    bad_bands: tuple[int, ...] = ()
    nodata: float | Floats | None = None
    scale: float | Floats = 1.0
    offset: float | Floats = 0.0
    georeference: Georeference = field(default_factory=Georeference)
    files: tuple[str, ...] = ()
    axes_are_assumed: bool = False

    def __repr__(self) -> str:
        rows, columns, bands = self.shape
        return f"<Cube: {rows} rows × {columns} columns × {bands} bands, {self.storage.dtype}>"

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows, columns and bands."""
        return self.storage.shape

    @cached_property
    def values(self) -> Spectra:
        """The whole cube, in memory."""
        values, sizes = np.empty(self.shape, self.float_type), []
        for rows, stored in self._stored_windows():
            values[rows] = self.decode(stored)
            sizes += [peaks(stored)] if self.may_have_border else []
        if sizes:
            values[zero_border(np.concatenate(sizes))] = np.nan
        return values

    @property
    def may_have_border(self) -> bool:
        """Whether it takes the whole image to tell a fill of zeros from black."""
        return self.nodata is None and self.shape[2] < FILL_BANDS

    @cached_property
    def border(self) -> Bools:
        """Rows × columns that are True in an undeclared border of zeros, which `windows` keeps."""
        if not self.may_have_border:
            return np.zeros(self.shape[:2], dtype=bool)
        return zero_border(np.concatenate([peaks(stored) for _, stored in self._stored_windows()]))

    def windows(self) -> Iterator[tuple[slice, Spectra]]:
        """Yield (rows, values[rows]) from top to bottom, a few megabytes at a time."""
        return ((rows, self.decode(stored)) for rows, stored in self._stored_windows())

    def visit(self, task: Callable[[slice, Spectra], Any], workers: Workers) -> Iterator[Any]:
        """Yield what a task makes of each of the `windows`, which the threads share."""
        for pieces in self._reads():
            yield from workers.map(lambda piece: task(piece[0], self.decode(piece[1])), pieces)
            workers.advance(sum(len(stored) for _, stored in pieces) / self.shape[0])

    def _stored_windows(self) -> Iterator[tuple[slice, Any]]:
        return (piece for pieces in self._reads() for piece in pieces)

    def _reads(self) -> Iterator[list[tuple[slice, Any]]]:
        height, width, bands = self.shape
        per_read = self.storage.rows_per_read
        per_window = max(1, WINDOW_VALUES // (width * bands))
        for top in range(0, height, per_read):
            stored = self.storage.read(slice(top, bottom := min(top + per_read, height)))
            yield [
                (slice(at, min(at + per_window, bottom)), stored[at - top : at - top + per_window])
                for at in range(top, bottom, per_window)
            ]

    @property
    def float_type(self) -> np.dtype[Any]:
        """The type of the values."""
        return np.result_type(self.storage.dtype, np.float32)

    def decode(self, stored: Any) -> Spectra:
        """Return the values of a block of stored numbers."""
        values = np.array(np.ma.getdata(stored), dtype=self.float_type, order="C")
        if self.nodata is not None or np.ma.is_masked(stored):
            values[self.declared_missing(stored)] = np.nan
        fills = [*FILL_VALUES, *[0] * (self.shape[2] >= FILL_BANDS)]
        if (dtype := self.storage.dtype).kind in "if":
            fills.append((np.iinfo if dtype.kind == "i" else np.finfo)(dtype).min)
        good = np.delete(np.arange(self.shape[2]), self.bad_bands)
        filled = np.isin(values[:, :, good[0]], np.array(fills, dtype=values.dtype))
        filled[filled] = np.ptp(values[filled][:, good], axis=1) == 0
        values[filled] = np.nan
        if dtype.kind == "f":
            values[np.isinf(values)] = np.nan
        if np.any(self.scale != 1) or np.any(self.offset != 0):
            values *= self.scale
            values += self.offset
        return values

    def declared_missing(self, stored: Any) -> Bools:
        """Return which stored numbers are masked, or are the no-data value."""
        masked, numbers = np.ma.getmaskarray(stored), np.ma.getdata(stored)
        if self.nodata is None:
            return masked
        with np.errstate(over="ignore"):
            nodata = np.asarray(self.nodata, dtype=self.float_type)
        equal = numbers == nodata
        if np.any(is_huge := np.abs(nodata) > 1e30):
            # A header gives the least float to six digits.
            equal |= is_huge & (numbers * np.sign(nodata) >= np.abs(nodata) * (1 - 1e-5))
        # Black, and the white of an 8-bit image, are also honest readings in a single band.
        if not nodata.ndim and (nodata == 0 or numbers.dtype.itemsize == 1):
            return masked | np.delete(equal, self.bad_bands, axis=2).all(axis=2, keepdims=True)
        return masked | equal


def peaks(stored: Any) -> Any:
    """Return rows × columns of the largest size of a pixel's numbers."""
    return abs(stored.astype(np.float32)).max(axis=2)


def zero_border(sizes: Any) -> Bools:
    """Return the black areas that touch the image's edge, unless the image fades into them."""
    sizes = np.ma.filled(sizes, np.nan)
    black, edge = sizes == 0, np.ones(sizes.shape, dtype=bool)
    edge[1:-1, 1:-1] = False
    if not (black & edge).any():
        return black & edge
    from scipy import ndimage

    areas = ndimage.label(black)[0]
    border = black & np.isin(areas, areas[edge])
    shore = sizes[ndimage.binary_dilation(border) & ~border]
    return border & (2 * np.isin(shore, range(FAINT + 1)).sum() <= len(shore))

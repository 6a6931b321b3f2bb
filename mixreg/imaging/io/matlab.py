"""Cubes from MATLAB files."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mixreg.core.arguments import whole_number
from mixreg.core.errors import MixregError
from mixreg.imaging.io.arrays import WAVELENGTH_NAMES, array_storage, choose_variable
from mixreg.imaging.io.cube import Cube, Storage
from mixreg.imaging.io.extra import require

NUMERIC_CLASSES = ("double", "single", "int", "uint", "logical")
TABLE_ADVICE = ", and add shape=(rows, columns) if it is a table of bands × pixels"
Shapes = dict[str, tuple[int, ...]]


def read_matlab(path: Path, variable: str | None, shape: tuple[int, int] | None) -> Cube:
    """Open a .mat file. Version 7.3 is read in windows; older versions can only be read whole."""
    with _opened(path) as file:
        return _cube(file, variable, shape)


def read_matlab_map(path: Path) -> Any:
    """Return the one matrix of a .mat file."""
    with _opened(path) as file:
        names = [name for name, shape in file.shapes().items() if len(shape) == 2 <= min(shape)]
        if len(names) != 1:
            raise MixregError(
                f"{path} must hold one matrix, but has {', '.join(names) or 'none'}. "
                "Load the map yourself, and pass it as an array."
            )
        return file.load(names[0])


@contextmanager
def _opened(path: Path) -> Iterator["_Version5 | _Hdf5"]:
    from scipy.io.matlab import MatReadError, matfile_version

    try:
        yield _Hdf5(path) if matfile_version(path)[0] == 2 else _Version5(path)
    except MixregError:
        raise
    except (MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error) as error:
        raise MixregError(f"{path} is damaged, or is not a MATLAB file: {error}") from error


class _Version5:
    def __init__(self, path: Path):
        self.path = path

    def shapes(self) -> Shapes:
        from scipy.io import whosmat

        listed = whosmat(self.path)
        return {name: shape for name, shape, kind in listed if kind.startswith(NUMERIC_CLASSES)}

    def load(self, name: str) -> Any:
        from scipy.io import loadmat

        return loadmat(self.path, variable_names=[name])[name]

    def storage(self, name: str) -> Storage:
        return array_storage(self.load(name))


class _Hdf5:
    # MATLAB stores columns first, so HDF5 shows every array with its axes reversed.
    def __init__(self, path: Path):
        self.path = path

    def shapes(self) -> Shapes:
        with self._open() as file:
            return {
                name: item.shape[::-1]
                for name, item in file.items()
                if hasattr(item, "dtype") and item.dtype.kind in "biuf"
                if item.attrs.get("MATLAB_class") not in (b"char", "char")
            }

    def load(self, name: str, rows: slice = slice(None)) -> Any:
        try:
            with self._open() as file:
                return file[name][..., rows].T
        except OSError as error:
            raise MixregError(f"{self.path} is damaged or gone: {error}") from error

    def storage(self, name: str) -> Storage:
        with self._open() as file:
            item = file[name]
            chunk_rows = item.chunks[-1] if item.chunks else 1
            return Storage(partial(self.load, name), item.shape[::-1], item.dtype, chunk_rows)

    def _open(self) -> Any:
        return require("h5py").File(self.path, "r")


def _cube(file: _Version5 | _Hdf5, variable: str | None, shape: tuple[int, int] | None) -> Cube:
    shapes = file.shapes()
    name = choose_variable(str(file.path), shapes, variable, TABLE_ADVICE)
    if len(shapes[name]) > 3:
        raise MixregError(f"{name} has shape {shapes[name]}, but a cube is rows × columns × bands.")
    if len(shapes[name]) == 3 and shape is None:
        storage = file.storage(name)
    else:
        storage = array_storage(_fold(name, file.load(name), shape))
    bands = storage.shape[2]
    centres = [
        file.load(other).ravel().astype(float)
        for other, size in shapes.items()
        if other.lower() in WAVELENGTH_NAMES and np.prod(size) == bands
    ]
    return Cube(storage, wavelengths=centres[0] if centres else None, files=(str(file.path),))


def _fold(name: str, table: Any, shape: tuple[int, int] | None) -> Any:
    described = f"{name} is {' × '.join(map(str, table.shape))}"
    if shape is None or np.shape(shape) != (2,):
        raise MixregError(f"{described}. For a table of bands × pixels pass shape=(rows, columns).")
    rows, columns = (whole_number("Each side in shape", side) for side in shape)
    if table.ndim != 2 or rows * columns not in table.shape:
        raise MixregError(f"{described}, which is no table of {rows} × {columns} pixels.")
    by_pixel = table.T if table.shape[1] == rows * columns else table
    return by_pixel.reshape(rows, columns, -1, order="F")

"""Cubes from MATLAB files."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mixreg.core.arguments import whole_number
from mixreg.core.errors import MixregError
from mixreg.imaging.io import hdf5
from mixreg.imaging.io.arrays import choose_variable, from_variables
from mixreg.imaging.io.conventions import Variable
from mixreg.imaging.io.cube import Cube

NUMERIC_CLASSES = ("double", "single", "int", "uint", "logical")
TABLE_ADVICE = ", and add shape=(rows, columns) if it is a table of bands × pixels"


def read_matlab(path: Path, variable: str | None, shape: Any, axes: Any) -> Cube:
    """Open a .mat file. Version 7.3 is read in windows; older versions can only be read whole."""
    variables = _variables(path)
    name = choose_variable(str(path), variables, variable, TABLE_ADVICE)
    if len(variables[name].array.shape) < 3 or shape is not None:
        variables[name] = Variable(_fold(name, variables[name].array[...], shape))
        axes = "rows, columns, bands"
    return replace(from_variables(str(path), variables, name, axes), files=(str(path),))


def read_matlab_map(path: Path) -> Any:
    """Return the one matrix of a .mat file."""
    arrays = {name: each.array for name, each in _variables(path).items()}
    names = [name for name, array in arrays.items() if len(array.shape) == 2 <= min(array.shape)]
    if len(names) != 1:
        raise MixregError(
            f"{path} must hold one matrix, but has {', '.join(names) or 'none'}. "
            "Load the map yourself, and pass it as an array."
        )
    return arrays[names[0]][...]


class _LoadedOnce:
    def __init__(self, path: Path, name: str, shape: tuple[int, ...]):
        self.path, self.name, self.shape = path, name, shape

    dtype = property(lambda self: self.values.dtype)

    @cached_property
    def values(self) -> np.ndarray:
        from scipy.io import loadmat

        with _reading(self.path):
            return loadmat(self.path, variable_names=[self.name])[self.name]

    def __getitem__(self, index: Any) -> Any:
        return self.values[index]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    from scipy.io.matlab import MatReadError

    try:
        yield
    except (MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error) as error:
        raise MixregError(f"{path} is damaged, or is not a MATLAB file: {error}") from error


def _variables(path: Path) -> dict[str, Variable]:
    from scipy.io.matlab import matfile_version, whosmat

    with _reading(path):
        if matfile_version(path)[0] < 2:
            return {
                name: Variable(_LoadedOnce(path, name, shape))
                for name, shape, kind in whosmat(path)
                if kind.startswith(NUMERIC_CLASSES)
            }
    with hdf5.opened(path) as file:
        return {
            name: Variable(
                hdf5.DatasetOnDisk(path, name, item.shape[::-1], item.dtype, chunks, True)
            )
            for name, item in file.items()
            if hasattr(item, "dtype") and item.dtype.kind in "biuf"
            if item.attrs.get("MATLAB_class") not in (b"char", "char")
            for chunks in [item.chunks and item.chunks[::-1]]
        }


def _fold(name: str, table: Any, shape: tuple[int, int] | None) -> Any:
    described = f"{name} is {' × '.join(map(str, table.shape))}"
    if shape is None or np.shape(shape) != (2,):
        raise MixregError(f"{described}. For a table of bands × pixels pass shape=(rows, columns).")
    rows, columns = (whole_number("Each side in shape", side) for side in shape)
    if table.ndim != 2 or rows * columns not in table.shape:
        raise MixregError(f"{described}, which is no table of {rows} × {columns} pixels.")
    by_pixel = table.T if table.shape[1] == rows * columns else table
    return by_pixel.reshape(rows, columns, -1, order="F")

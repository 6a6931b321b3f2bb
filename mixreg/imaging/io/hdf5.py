"""Cubes from HDF5 and NetCDF files, whose variables may lie in groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mixreg.core.errors import MixregError
from mixreg.imaging.io.arrays import from_variables
from mixreg.imaging.io.conventions import Variable, text_of
from mixreg.imaging.io.cube import Cube
from mixreg.imaging.io.extra import require


@dataclass(frozen=True)
class DatasetOnDisk:
    """An array that opens its file for each read, so that it can be pickled and locks nothing.

    MATLAB stores columns first, so its arrays are `transposed`.
    """

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: tuple[int, ...] | None
    transposed: bool = False

    def __getitem__(self, index: Any) -> Any:
        with opened(self.path) as file:
            if not self.transposed:
                return file[self.name][index]
            return file[self.name][index[::-1] if isinstance(index, tuple) else index].T


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Open an HDF5 file, and turn its failures into a `MixregError`."""
    try:
        with require("h5py").File(path, "r") as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise MixregError(f"{path} is damaged or gone: {error}") from error


def read_hdf5(path: Path, variable: str | None, axes: Any) -> Cube:
    """Open an HDF5 or NetCDF-4 file, to be read in windows."""
    with opened(path) as file:
        variables = {
            name: each._replace(
                array=DatasetOnDisk(path, name, item.shape, item.dtype, item.chunks)
            )
            for name, each in _variables(file).items()
            for item in [each.array]
        }
    return replace(from_variables(str(path), variables, variable, axes), files=(str(path),))


def from_h5py(item: Any, variable: str | None, axes: Any) -> Cube:
    """Make a cube of an open dataset, or of one in an open file or group."""
    if not item:
        raise MixregError("This HDF5 file is closed. Pass its path, or keep it open.")
    variables, name = _variables(item.file), item.name.strip("/")
    if hasattr(item, "dtype"):
        variable = name
    elif name:
        variables = {path: each for path, each in variables.items() if path.startswith(f"{name}/")}
    cube = from_variables(item.file.filename, variables, variable, axes)
    return replace(cube, files=(item.file.filename,))


def read_classic_netcdf(path: Path, variable: str | None, axes: Any) -> Cube:
    """Open a NetCDF file of before version 4, which is read whole."""
    from scipy.io import netcdf_file

    try:
        with netcdf_file(path, mmap=False) as file:
            variables = {
                name: Variable(each.data, each.dimensions, vars(each))
                for name, each in file.variables.items()
            }
    except (OSError, TypeError, ValueError, IndexError) as error:
        raise MixregError(f"{path} is damaged, or is not a NetCDF file: {error}") from error
    return replace(from_variables(str(path), variables, variable, axes), files=(str(path),))


def _variables(file: Any) -> dict[str, Variable]:
    variables, inherited = {}, {"": dict(file.attrs)}

    def visit(name: str, item: Any) -> None:
        attributes = inherited[name] = inherited[name.rpartition("/")[0]] | dict(item.attrs)
        # NetCDF keeps a dimension that has no coordinates as a dataset of zeros.
        is_blank = "not a netCDF variable" in text_of(attributes.get("NAME", ""))
        if getattr(item, "shape", None) is not None and not is_blank:
            variables[name] = Variable(item, _dimensions(item), attributes)

    file.visititems(visit)
    return variables


def _dimensions(item: Any) -> tuple[str, ...]:
    if item.is_scale:
        return (item.name.rpartition("/")[2],) * item.ndim
    return tuple(axis[0].name.rpartition("/")[2] if len(axis) else axis.label for axis in item.dims)

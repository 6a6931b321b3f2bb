"""`read_cube`, which hands each kind of source to its reader."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mixreg.core.arguments import number
from mixreg.core.errors import MixregError, suggestion
from mixreg.datasets.published import Scene
from mixreg.imaging.io.arrays import from_array, from_xarray
from mixreg.imaging.io.cube import Cube
from mixreg.imaging.io.matlab import read_matlab, read_matlab_map
from mixreg.imaging.io.rasters import read_raster


def read_cube(
    source: Any,
    *,
    variable: str | None = None,
    shape: tuple[int, int] | None = None,
    nodata: float | None = None,
    wavelengths: Any = None,
) -> Cube:
    """Open a hyperspectral or multispectral image.

    Parameters
    ----------
    source : path, array, xarray.DataArray, Scene or Cube
        An ENVI header or data file, a GeoTIFF, a .mat or .npy file, or a NumPy or Dask array of
        rows × columns × bands. The dimensions of a DataArray are recognised by their names.
    variable : str, optional
        The array to take from a .mat file or an xarray Dataset that has several.
    shape : (int, int), optional
        Rows and columns, where a .mat file holds a table of bands × pixels. The pixels run down
        the columns, as in MATLAB.
    nodata : float, optional
        The stored number that stands for a missing value, in place of the file's own.
    wavelengths : array_like, optional
        The centre of each band, in place of the file's own.

    Returns
    -------
    Cube
        Its `values` are rows × columns × bands, with NaN where there are no data.

    Notes
    -----
    A value is missing if it is NaN, infinite, masked, transparent or equal to `nodata`. Where
    `nodata` is 0, or the image has 8 bits, a pixel is missing only if all its bands equal it.
    With ten bands or more, so is a pixel that is 0, or -9999, in all of them.

    Examples
    --------
    >>> read_cube(np.ones((40, 30, 5)))
    <Cube: 40 rows × 30 columns × 5 bands, float64>
    """
    cube = _open(source, variable, shape)
    if nodata is not None:
        is_nan = isinstance(nodata, float | np.floating) and np.isnan(nodata)
        cube = replace(cube, nodata=None if is_nan else number("nodata", nodata, -np.inf))
    if wavelengths is not None:
        centres = np.asarray(wavelengths)
        if centres.shape != cube.shape[2:] or centres.dtype.kind not in "iuf":
            raise MixregError(f"wavelengths must be {cube.shape[2]} numbers, one for each band.")
        cube = replace(cube, wavelengths=centres.astype(float), wavelength_units="")
    return cube


def read_map(source: Any) -> Any:
    """Return the rows × columns of a class map: a file of one band, a Scene's, or an array."""
    if isinstance(source, Scene):
        return source.labels
    if not isinstance(source, str | os.PathLike):
        return source
    path = _existing(source)
    if path.suffix.lower() == ".mat":
        return read_matlab_map(path)
    if path.suffix.lower() == ".npy":
        return _memory_mapped(path)
    cube = read_raster(path)
    if cube.shape[2] > 1:
        raise MixregError(f"A map has one band, but {path} has {cube.shape[2]}.")
    return cube.values[:, :, 0]


def _open(source: Any, variable: str | None, shape: tuple[int, int] | None) -> Cube:
    path = _existing(source) if isinstance(source, str | os.PathLike) else None
    if path and path.suffix.lower() == ".mat":
        return read_matlab(path, variable, shape)
    if shape is not None or (variable is not None and not hasattr(source, "data_vars")):
        raise MixregError("variable= is for .mat files and Datasets, and shape= for .mat files.")
    if path:
        return _read_numpy(path) if path.suffix.lower() == ".npy" else read_raster(path)
    if isinstance(source, Cube):
        return source
    if isinstance(source, Scene):
        cube = from_array(source.values)
        return replace(cube, wavelengths=source.wavelengths, wavelength_units="nm")
    return from_xarray(source, variable) if hasattr(source, "dims") else from_array(source)


def _existing(name: str | os.PathLike[str]) -> Path:
    path = Path(name).expanduser().absolute()
    for candidate in (path, Path(f"{path}.hdr"), Path(f"{path}.HDR")):
        if candidate.is_file():
            return candidate
    if path.is_dir():
        raise MixregError(f"{path} is a folder. Pass the cube's file.")
    neighbours = os.listdir(path.parent) if path.parent.is_dir() else []
    raise MixregError(f"There is no file {path}.{suggestion(path.name, neighbours)}")


def _read_numpy(path: Path) -> Cube:
    return replace(from_array(_memory_mapped(path)), files=(str(path),))


def _memory_mapped(path: Path) -> Any:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise MixregError(f"{path} is damaged, or is not a NumPy array: {error}") from error

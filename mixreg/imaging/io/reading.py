"""`read_cube`, which hands each kind of source to its reader."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mixreg.core.arguments import number
from mixreg.core.arrays import Bools
from mixreg.core.errors import MixregError, suggestion
from mixreg.datasets.published import Scene
from mixreg.imaging.io import envi, hdf5
from mixreg.imaging.io.arrays import from_array, from_xarray
from mixreg.imaging.io.axes import check_bands_are_last
from mixreg.imaging.io.cube import Cube
from mixreg.imaging.io.extra import require
from mixreg.imaging.io.georeference import Georeference
from mixreg.imaging.io.matlab import read_matlab, read_matlab_map
from mixreg.imaging.io.rasters import read_raster
from mixreg.imaging.io.stacking import check_grid, stacked

HDF5_SUFFIXES = (".h5", ".hdf5", ".he5", ".nc4")
GLIMPSE = (64, 128, 128)  # rows, columns and bands


def read_cube(
    source: Any,
    *,
    variable: str | None = None,
    axes: str | None = None,
    shape: tuple[int, int] | None = None,
    nodata: float | None = None,
    wavelengths: Any = None,
) -> Cube:
    """Open a hyperspectral or multispectral image.

    Parameters
    ----------
    source : path, array, xarray.DataArray, h5py.Dataset, Scene, Cube or list
        An ENVI header or data file; a GeoTIFF, HDF5, NetCDF, .mat or .npy file; or a NumPy or Dask
        array. A list of files or cubes on one grid is stacked, as for one file per band.
    variable : str, optional
        The array to take from a file or Dataset that has several. In a file with groups, its path
        or the end of it.
    axes : str, optional
        The order of an array's axes, such as ``"bands, rows, columns"``. By default the names of
        its dimensions or the number of its wavelengths tell, or else the bands are last.
    shape : (int, int), optional
        Rows and columns, where a .mat file holds a table of bands × pixels. The pixels run down
        the columns, as in MATLAB.
    nodata : float, optional
        The stored number that stands for a missing value, in place of the file's own. NaN says
        that none does, so that a black border is data.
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
    So is a pixel that is -9999, -32768 or its type's least value in every band, and a border of
    zeros. With ten bands or more, a pixel of zeros is missing wherever it lies.

    Examples
    --------
    >>> read_cube(np.ones((40, 30, 5)))
    <Cube: 40 rows × 30 columns × 5 bands, float64>
    """
    cube = open_cube(source, variable, shape, axes)
    if nodata is not None:
        is_nan = isinstance(nodata, float | np.floating) and np.isnan(nodata)
        cube = replace(cube, nodata=np.nan if is_nan else number("nodata", nodata, -np.inf))
    if wavelengths is not None:
        centres = np.asarray(wavelengths)
        if centres.shape != cube.shape[2:] or centres.dtype.kind not in "iuf":
            raise MixregError(f"wavelengths must be {cube.shape[2]} numbers, one for each band.")
        cube = replace(cube, wavelengths=centres.astype(float), wavelength_units="")
        cube = replace(
            cube, axes_are_assumed=cube.axes_are_assumed and len(centres) in cube.shape[:2]
        )
    return cube if cube.storage.lazy is not None else with_axes_checked(cube)


def with_axes_checked(cube: Cube) -> Cube:
    """Return the cube, unless its bands were assumed to come last and its middle says otherwise."""
    if not cube.axes_are_assumed:
        return cube
    rows, columns, bands = (
        slice(max(0, (size - most) // 2), min(size, (size + most) // 2))
        for size, most in zip(cube.shape, GLIMPSE, strict=True)
    )
    block = np.array(cube.storage.read(rows)[:, columns, bands], dtype=float)
    check_bands_are_last(np.where(np.isfinite(block), block, np.nan), cube.shape)
    return replace(cube, axes_are_assumed=False)


def is_path(source: Any) -> bool:
    """Say whether a source names a file."""
    return isinstance(source, str | os.PathLike)


def is_list_of_cubes(source: Any) -> bool:
    """Say whether a source lists cubes, and not the rows of one."""
    return (
        isinstance(source, list | tuple)
        and not isinstance(source, Scene)
        and any(
            is_path(item)
            or isinstance(item, Cube | Scene)
            or hasattr(item, "dims")
            or getattr(item, "ndim", 0) == 3
            for item in source
        )
    )


def open_cube(
    source: Any, variable: str | None = None, shape: Any = None, axes: Any = None
) -> Cube:
    """Do as `read_cube` does, but take the order of the axes on trust."""
    if is_list_of_cubes(source):
        return stacked(
            [with_axes_checked(open_cube(part, variable, shape, axes)) for part in source]
        )
    path = existing(source) if is_path(source) else None
    suffix = path.suffix.lower() if path else ""
    if path and suffix == ".mat":
        return read_matlab(path, variable, shape, axes)
    if shape is not None:
        raise MixregError("shape= is for .mat files that hold a table of bands × pixels.")
    if path and suffix in (".nc", ".hdf", *HDF5_SUFFIXES):
        if suffix in HDF5_SUFFIXES or require("h5py").is_hdf5(path):
            return hdf5.read_hdf5(path, variable, axes)
        if suffix == ".nc":
            return hdf5.read_classic_netcdf(path, variable, axes)
    if type(source).__module__.startswith("h5py."):
        return hdf5.from_h5py(source, variable, axes)
    if variable is not None and not hasattr(source, "data_vars"):
        raise MixregError("variable= is for .mat files, HDF5 and NetCDF files, and Datasets.")
    if path and suffix == ".npy":
        return replace(from_array(_memory_mapped(path), axes), files=(str(path),))
    if not (path or isinstance(source, Cube | Scene)):
        is_named = hasattr(source, "coords")
        return from_xarray(source, variable, axes) if is_named else from_array(source, axes)
    if axes is not None:
        raise MixregError("axes= is for arrays. This source already says where its bands are.")
    if path:
        data, header = envi.file_pair(path)
        return envi.read_envi(data, header) if header else read_raster(data)
    if isinstance(source, Scene):
        cube = from_array(source.values, "rows, columns, bands")
        return replace(cube, wavelengths=source.wavelengths, wavelength_units="nm")
    return source


def read_map(name: str, source: Any, shape: tuple[int, ...], place: Georeference) -> Any:
    """Return rows × columns from a file of one band, a Scene or an array, on an image's grid."""
    suffix, own_place = Path(source).suffix.lower() if is_path(source) else "", Georeference()
    if isinstance(source, Scene):
        source = source.labels
    elif suffix in (".mat", ".npy"):
        source = (read_matlab_map if suffix == ".mat" else _memory_mapped)(existing(source))
    elif is_path(source) or isinstance(source, Cube) or _is_placed(source):
        is_flat = getattr(source, "ndim", 3) == 2
        cube = open_cube(source.expand_dims("band") if is_flat else source)
        if cube.shape[2] > 1:
            raise MixregError(f"A map has one band, but {name} has {cube.shape[2]}.")
        source, own_place = cube.values[:, :, 0], cube.georeference
    values = np.ma.asarray(source)
    if [side for side in values.shape if side != 1] == [side for side in shape[:2] if side != 1]:
        values = values.reshape(shape[:2])
    check_grid(name, values.shape, own_place, shape[:2], place)
    return values


def read_mask(name: str, source: Any, cube: Cube) -> Bools:
    """Return rows × columns that are True where a map is not 0, or everywhere if there is none."""
    if source is None:
        return np.ones(cube.shape[:2], dtype=bool)
    given = read_map(name, source, cube.shape, cube.georeference)
    if given.dtype.kind not in "biuf":
        raise MixregError(f"{name} must be True at the pixels to use, but has dtype {given.dtype}.")
    return np.nan_to_num(given.filled(0)) != 0


def _is_placed(source: Any) -> bool:
    return hasattr(source, "coords") and source.ndim in (2, 3) and source.dtype.kind in "biuf"


def existing(name: str | os.PathLike[str]) -> Path:
    """Return the path of a file, or of its header. Say what is near it if there is neither."""
    path = Path(name).expanduser().absolute()
    for candidate in (path, Path(f"{path}.hdr"), Path(f"{path}.HDR")):
        if candidate.is_file():
            return candidate
    if path.is_dir():
        raise MixregError(f"{path} is a folder. Pass the cube's file.")
    neighbours = os.listdir(path.parent) if path.parent.is_dir() else []
    raise MixregError(f"There is no file {path}.{suggestion(path.name, neighbours)}")


def _memory_mapped(path: Path) -> Any:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise MixregError(f"{path} is damaged, or is not a NumPy array: {error}") from error

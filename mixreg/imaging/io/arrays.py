"""Cubes from NumPy, Dask and xarray arrays."""

from functools import partial
from typing import Any

import numpy as np

from mixreg.core.errors import MixregError, warn
from mixreg.imaging.io.cube import Cube, Georeference, Storage

ROW_NAMES = ("y", "row", "rows", "line", "lines", "lat", "latitude", "northing")
COLUMN_NAMES = ("x", "column", "columns", "sample", "samples", "lon", "longitude", "easting")
WAVELENGTH_NAMES = ("wavelength", "wavelengths", "wl")
BAND_NAMES = ("band", "bands", "channel", "channels", *WAVELENGTH_NAMES)


def array_storage(array: Any) -> Storage:
    """Wrap a rows × columns × bands array, without copying or computing it."""
    if array.ndim != 3:
        raise MixregError(
            f"A cube is rows × columns × bands, but this array has shape {array.shape}. Reshape a "
            "table of spectra to (rows, columns, -1), or pass a single band as image[:, :, None]."
        )
    chunk_rows = getattr(array, "chunksize", (1,))[0]
    lazy = array if hasattr(array, "map_blocks") else None
    if np.isnan(array.shape).any():
        raise MixregError("This Dask array's shape is unknown. Call its compute_chunk_sizes().")
    return Storage(partial(_rows_of, array), array.shape, np.dtype(array.dtype), chunk_rows, lazy)


def _rows_of(array: Any, rows: slice) -> Any:
    piece = array[rows]
    return np.asanyarray(piece.compute() if hasattr(piece, "compute") else piece)


def from_array(array: Any) -> Cube:
    """Make a cube of an array whose axes have no names."""
    if not hasattr(array, "dtype"):
        try:
            array = np.asarray(array, dtype=float)
        except (TypeError, ValueError) as error:
            raise MixregError(
                "A cube is a path, a rows × columns × bands array or an xarray DataArray, "
                f"not this {type(array).__name__}."
            ) from error
    cube = Cube(array_storage(array))
    if 10 * cube.shape[0] <= min(cube.shape[1:]):
        warn(
            f"This array is read as {cube.shape[0]} rows of {cube.shape[2]} bands. If its bands "
            "come first, pass np.moveaxis(array, 0, -1)."
        )
    return cube


def from_xarray(array: Any, variable: str | None) -> Cube:
    """Make a cube of a DataArray, or of one variable of a Dataset."""
    if hasattr(array, "data_vars"):
        shapes = {str(name): values.shape for name, values in array.data_vars.items()}
        array = array[choose_variable("The Dataset", shapes, variable)]
    if array.ndim > 3:
        array = array.squeeze()
    if array.ndim == 3:
        array = array.transpose(*_dimension_order(array.dims))
    storage = array_storage(array.data if array.chunks else array.variable)
    attributes = array.attrs
    nodata = [
        attributes[key] for key in ("_FillValue", "nodata", "missing_value") if key in attributes
    ]
    centres = _coordinate(array, WAVELENGTH_NAMES, array.dims[2])
    return Cube(
        storage,
        wavelengths=None if centres is None else centres.to_numpy().astype(float),
        wavelength_units="" if centres is None else str(centres.attrs.get("units", "")),
        nodata=float(nodata[0]) if nodata and nodata[0] is not None else None,
        scale=float(attributes.get("scale_factor", 1.0)),
        offset=float(attributes.get("add_offset", 0.0)),
        georeference=_georeference(array),
        files=(str(array.encoding["source"]),) if "source" in array.encoding else (),
    )


def choose_variable(
    holder: str, shapes: dict[str, tuple[int, ...]], variable: str | None, advice: str = ""
) -> str:
    """Return `variable`, or else the name of the only 3-D array."""
    cubes = [name for name, shape in shapes.items() if len(shape) >= 3]
    if variable is None and len(cubes) == 1:
        return cubes[0]
    if variable is not None and variable in shapes:
        return variable
    fault = f"{len(cubes) or 'no'} 3-D arrays" if variable is None else f"no array {variable!r}"
    listed = ", ".join(f"{name} ({' × '.join(map(str, shape))})" for name, shape in shapes.items())
    raise MixregError(
        f"{holder} has {fault}. Its numeric variables are: {listed or 'none'}. "
        f'Name the cube with read_cube(..., variable="name"){advice}.'
    )


def _dimension_order(dimensions: tuple[Any, ...]) -> list[Any]:
    named = [
        next((name for name in dimensions if str(name).lower() in known), None)
        for known in (ROW_NAMES, COLUMN_NAMES, BAND_NAMES)
    ]
    others = iter(name for name in dimensions if name not in named)
    return [next(others) if name is None else name for name in named]


def _coordinate(array: Any, names: tuple[str, ...], dimension: Any) -> Any:
    for name, values in array.coords.items():
        if (
            str(name).lower() in names
            and values.dims == (dimension,)
            and values.dtype.kind in "iuf"
        ):
            return values
    return None


def _georeference(array: Any) -> Georeference:
    # rioxarray and the CF conventions keep the coordinate system on a scalar coordinate.
    systems = [axis.attrs["crs_wkt"] for axis in array.coords.values() if "crs_wkt" in axis.attrs]
    crs = str(systems[0] if systems else array.attrs.get("crs") or "")
    edges = []
    for names, dimension in zip((ROW_NAMES, COLUMN_NAMES), array.dims, strict=False):
        centres = _coordinate(array, names, dimension)
        if centres is None or centres.size < 2:
            return Georeference(crs)
        centres = centres.to_numpy().astype(float)
        even, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
        if np.abs(centres - even).max() >= 0.1 * abs(step):
            return Georeference(crs)
        edges.append((centres[0] - step / 2, step))
    (top, down), (left, across) = edges
    return Georeference(crs, np.array([across, 0, left, 0, down, top]))

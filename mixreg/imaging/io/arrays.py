"""Cubes from arrays, alone or among the other variables of a product."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mixreg.core.errors import MixregError
from mixreg.imaging.io import conventions
from mixreg.imaging.io.axes import named_axes, stated_axes
from mixreg.imaging.io.conventions import Variable
from mixreg.imaging.io.cube import Cube, Storage

MOST_LISTED = 12


def array_storage(array: Any, order: tuple[int, ...] = (0, 1, 2)) -> Storage:
    """Wrap an array whose rows, columns and bands are these axes, without reading it."""
    if np.isnan(array.shape).any():
        raise MixregError("This Dask array's shape is unknown. Call its compute_chunk_sizes().")
    index = tuple(slice(None) if axis in order else 0 for axis in range(len(array.shape)))
    is_lazy = hasattr(array, "map_blocks")
    chunks = array.chunksize if is_lazy else getattr(array, "chunks", None)
    return Storage(
        partial(_rows_of, array, index, order),
        tuple(array.shape[axis] for axis in order),
        np.dtype(array.dtype),
        chunks[order[0]] if chunks else 1,
        array[index].transpose(np.argsort(np.argsort(order)).tolist()) if is_lazy else None,
    )


def _rows_of(array: Any, index: tuple[Any, ...], order: tuple[int, ...], rows: slice) -> Any:
    piece = array[(*index[: order[0]], rows, *index[order[0] + 1 :])]
    piece = np.asanyarray(piece.compute() if hasattr(piece, "compute") else piece)
    return piece.transpose(np.argsort(np.argsort(order)))


def from_array(array: Any, axes: Any = None) -> Cube:
    """Make a cube of an array whose axes have no names."""
    if not hasattr(array, "dtype"):
        try:
            array = np.asarray(array, dtype=float)
        except (TypeError, ValueError) as error:
            raise MixregError(
                "A cube is a path, a rows × columns × bands array or an xarray DataArray, "
                f"not this {type(array).__name__}."
            ) from error
    return from_variables("The array", {"": Variable(array)}, "", axes)


def from_xarray(source: Any, variable: str | None, axes: Any) -> Cube:
    """Make a cube of a DataArray, or of one variable of a Dataset."""
    is_one = not hasattr(source, "data_vars")
    arrays = {"": source, **source.coords} if is_one else {**source.data_vars, **source.coords}
    variables = {
        str(name): Variable(
            array.data if array.chunks else array.variable, array.dims, source.attrs | array.attrs
        )
        for name, array in arrays.items()
    }
    cube = from_variables("The Dataset", variables, "" if is_one else variable, axes)
    return replace(cube, files=(str(path),)) if (path := source.encoding.get("source")) else cube


def from_variables(
    holder: str, variables: Mapping[str, Variable], variable: str | None, axes: Any
) -> Cube:
    """Make a cube of the `variable` that is named, or else of the only one that can be a cube."""
    name = choose_variable(holder, variables, variable)
    array, dimensions, _ = variables[name]
    spare = [axis for axis, size in enumerate(array.shape) if size == 1]
    kept = [axis for axis in range(len(array.shape)) if axis not in spare[: len(array.shape) - 3]]
    if len(kept) != 3:
        raise MixregError(
            f"A cube is rows × columns × bands, but this array has shape {array.shape}. Reshape a "
            "table of spectra to (rows, columns, -1), or pass a single band as image[:, :, None]."
        )
    product = conventions.Product(variables, name)
    known = named_axes([dimensions[axis] for axis in kept if dimensions])
    if axes is not None:
        known = stated_axes(axes)
    elif known[2] is None and known.count(None) > 1:
        counts = product.band_counts()
        fitting = [at for at in range(3) if array.shape[kept[at]] in counts and at not in known]
        known[2] = fitting[0] if len(fitting) == 1 else None
    is_assumed = known[2] is None and known.count(None) > 1
    others = iter(at for at in range(3) if at not in known)
    order = tuple(kept[next(others) if at is None else at] for at in known)
    cube = Cube(array_storage(array, order), axes_are_assumed=is_assumed)
    return product.describe(cube, [dimensions[axis] for axis in order if dimensions])


def choose_variable(
    holder: str, variables: Mapping[str, Variable], variable: str | None, advice: str = ""
) -> str:
    """Return the path that ends in `variable`, or else that of the only array like a cube."""
    shapes = {name: each.array.shape for name, each in variables.items()}
    if variable in shapes:
        return variable
    cubes = [name for name, shape in shapes.items() if len(shape) >= 3]
    if variable is None:
        spectral = [
            name
            for name in cubes
            if conventions.Product(variables, name).band_counts().intersection(shapes[name])
        ]
        found = spectral or cubes
        fault = f"{len(found) or 'no'} 3-D arrays"
    else:
        found = [name for name in shapes if f"/{name}".endswith(f"/{str(variable).lstrip('/')}")]
        fault = f"{len(found) or 'no'} arrays named {variable!r}"
    if len(found) == 1:
        return found[0]
    shown = found or cubes or [name for name in shapes if shapes[name]]
    listed = [f"{name} ({' × '.join(map(str, shapes[name]))})" for name in shown[:MOST_LISTED]]
    raise MixregError(
        f"{holder} has {fault}. Choose among: {', '.join(listed) or 'none'}. "
        f'Name the cube with read_cube(..., variable="name"){advice}.'
    )

"""What a product's other variables and attributes say of its cube.

The names are those of the CF conventions, and of EMIT, NEON and PRISMA.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.imaging.io import envi
from mixreg.imaging.io.axes import COLUMN_NAMES, ROW_NAMES, WAVELENGTH_NAMES
from mixreg.imaging.io.cube import Cube
from mixreg.imaging.io.georeference import Georeference

FILL_NAMES = ("_FillValue", "nodata", "missing_value", "Data_Ignore_Value")
LENGTH_UNITS = re.compile(r"nm|um|µm|(nano|micro)met(er|re)s?|microns?", re.IGNORECASE)
CONTROL_POINTS_ON_A_SIDE = 6


class Variable(NamedTuple):
    """An `array` that is read by indexing. Its `attributes` include those of its groups."""

    array: Any
    dimensions: tuple[Any, ...] = ()
    attributes: Mapping[str, Any] = {}


class Product:
    """Variables by their paths, seen from the one that is the cube."""

    def __init__(self, variables: Mapping[str, Variable], name: str):
        self.attributes = variables[name].attributes
        # Of several swaths or sites, the cube's own comes first.
        groups = set(name.split("/"))
        paths = sorted(variables, key=lambda path: -len(groups.intersection(path.split("/"))))
        self.others = [(path.rpartition("/")[2], variables[path]) for path in paths if path != name]
        # PRISMA has a cube for each detector, and names its attributes after them.
        self.detector = name.rpartition("/")[2].removesuffix("_Cube").title()

    def band_counts(self) -> set[int]:
        """Return the lengths of the lists of wavelengths."""
        return {len(centres) for centres, _ in self._wavelengths()}

    def describe(self, cube: Cube, dimensions: list[Any]) -> Cube:
        """Add the wavelengths, bad bands, fill value, scale and place."""
        bands = cube.shape[2]
        centres, units = next((w for w in self._wavelengths() if len(w[0]) == bands), (None, ""))
        good = self._numbers(bands, "good_wavelengths", "bbl", f"List_Cw_{self.detector}_Flags")
        bad = np.zeros(bands, bool) if good is None else good == 0
        if centres is not None:
            bad |= (centres == 0) & (f"List_Cw_{self.detector}" in self.attributes)
            for window in (self._numbers(2, f"Band_Window_{at}_Nanometers") for at in (1, 2)):
                bad |= window is not None and (window[0] <= centres) & (centres <= window[1])
        scale, offset = self._scale_and_offset()
        return replace(
            cube,
            wavelengths=centres,
            wavelength_units=units,
            bad_bands=tuple(np.flatnonzero(bad).tolist()),
            nodata=self._number(*FILL_NAMES),
            scale=scale,
            offset=offset,
            georeference=self._georeference(cube.shape, dimensions),
        )

    def _named(self, *names: str) -> list[Variable]:
        wanted = [name.lower() for name in names]
        return [variable for name, variable in self.others if name.lower() in wanted]

    def _values(self, *names: str) -> list[np.ndarray]:
        """Return the attributes, and then the vectors and scalars, that have one of these names."""
        found = [self.attributes[name] for name in names if self.attributes.get(name) is not None]
        small = (v.array for v in self._named(*names) if sum(n > 1 for n in v.array.shape) <= 1)
        return [np.ravel(np.asarray(value)) for value in (*found, *(a[...] for a in small))]

    def _numbers(self, count: int, *names: str) -> Floats | None:
        found = (v for v in self._values(*names) if v.dtype.kind in "biuf" and len(v) == count)
        return next((values.astype(float) for values in found), None)

    def _number(self, *names: str) -> float | None:
        return None if (values := self._numbers(1, *names)) is None else float(values[0])

    def _text(self, *names: str) -> str:
        return next((text_of(value) for value in self._values(*names)), "")

    def _wavelengths(self) -> list[tuple[Floats, str]]:
        found = [(values, "nm") for values in self._values(f"List_Cw_{self.detector}")]
        for name, (array, _, attributes) in self.others:
            units = text_of(attributes.get("units", attributes.get("Units", "")))
            is_length = name.lower() in ("band", "bands") and LENGTH_UNITS.fullmatch(units)
            if (is_length or name.lower() in WAVELENGTH_NAMES) and np.prod(array.shape) < 10**4:
                found.append((np.ravel(np.asarray(array[...])), units))
        units = self._text("wavelength_units")
        found += [(np.ravel(self.attributes.get(name, "")), units) for name in WAVELENGTH_NAMES]
        return [(v.astype(float), units) for v, units in found if v.dtype.kind in "iuf"]

    def _scale_and_offset(self) -> tuple[float, float]:
        low, high = (self._number(f"L2Scale{self.detector}{end}") for end in ("Min", "Max"))
        if low is not None and high is not None:
            return (high - low) / 65535, low
        if divisor := self._number("Scale_Factor", f"ScaleFactor_{self.detector}"):
            return 1 / divisor, -(self._number(f"Offset_{self.detector}") or 0.0)
        return self._number("scale_factor") or 1.0, self._number("add_offset") or 0.0

    def _georeference(self, shape: tuple[int, ...], dimensions: list[Any]) -> Georeference:
        systems = (each.attributes.get("crs_wkt") for _, each in self.others)
        code = self._text("EPSG Code", "Epsg_Code")
        crs = text_of(next(filter(None, systems), self.attributes.get("crs") or ""))
        crs = f"EPSG:{code}" if code else crs
        if map_info := self._text("Map_Info"):
            place = envi.georeference({"map info": map_info})
            return replace(place, crs=crs or place.crs)
        down, across = (
            self._edge(names, side, size, dimensions[at : at + 1])
            for at, (names, side, size) in enumerate(
                [(ROW_NAMES, "northing", shape[0]), (COLUMN_NAMES, "easting", shape[1])]
            )
        )
        if down and across:
            in_degrees = self._named("lon", "longitude") and not self._named("x", "easting")
            transform = np.array([across[1], 0, across[0], 0, down[1], down[0]])
            return Georeference(crs or ("EPSG:4326" if in_degrees else ""), transform)
        return self._swath(shape) or Georeference(crs)

    def _edge(
        self, names: tuple[str, ...], side: str, size: int, dimension: list[Any]
    ) -> tuple[float, float] | None:
        """Return where an evenly spaced axis begins, and its step."""
        first, last = (self._number(f"Product_{corner}corner_{side}") for corner in ("UL", "LR"))
        axes = [] if first is None or last is None else [np.linspace(first, last, size)]
        for array, dimensions, _ in self._named(*names):
            if array.shape == (size,) and array.dtype.kind in "iuf" and [*dimensions] == dimension:
                axes.append(np.asarray(array[...], dtype=float))
        if not axes or size < 2:
            return None
        even, step = np.linspace(axes[0][0], axes[0][-1], size, retstep=True)
        is_even = np.abs(axes[0] - even).max() < 0.1 * abs(step)
        return (even[0] - step / 2, float(step)) if is_even else None

    def _swath(self, shape: tuple[int, ...]) -> Georeference | None:
        """Return control points, for an image that has a longitude and latitude at each pixel."""
        grids = [
            np.asarray(found[0].array[...], dtype=float)
            for found in (self._named("lon", "longitude"), self._named("lat", "latitude"))
            if found and found[0].array.shape == shape[:2]
        ]
        if len(grids) < 2:
            return None
        steps = (
            np.linspace(0, side - 1, CONTROL_POINTS_ON_A_SIDE, dtype=int) for side in shape[:2]
        )
        rows, columns = (each.ravel() for each in np.meshgrid(*map(np.unique, steps)))
        x, y = (grid[rows, columns] for grid in grids)
        points = np.transpose([rows + 0.5, columns + 0.5, x, y, 0 * rows])[np.abs(y) <= 90]
        return Georeference("EPSG:4326", control_points=points) if len(points) > 2 else None


def text_of(value: Any) -> str:
    """Return an attribute as text, whether it is stored as text, as bytes or in an array."""
    if isinstance(value, np.ndarray):
        value = value.ravel()[0] if value.size else ""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

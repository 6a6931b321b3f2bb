"""Training areas drawn as GeoJSON, or as anything with `__geo_interface__`."""

import json
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mixreg.core.arrays import Bools
from mixreg.core.errors import MixregError
from mixreg.imaging.io.extra import require
from mixreg.imaging.io.georeference import Georeference

GEOJSON_SUFFIXES = (".geojson", ".json")
# The properties that may hold a feature's class, in lower case and without spaces or underscores.
CLASS_PROPERTIES = (
    "class", "classname", "label", "landcover", "cover", "category", "cname", "name", "type",
    "classid", "classvalue", "classcode", "code", "cid", "value", "id",
)  # fmt: skip
LONGITUDE_LATITUDE = "EPSG:4326"


class Area(NamedTuple):
    """A geometry of one class, which has a number, a name or both."""

    geometry: Mapping[str, Any]
    number: int | None
    name: str
    crs: str


def is_drawn(source: Any) -> bool:
    """Say whether a source is features or geometries, and not pixels."""
    if isinstance(source, list | tuple):
        return bool(source) and is_drawn(source[0])
    if isinstance(source, str | Path):
        return Path(source).suffix.lower() in (*GEOJSON_SUFFIXES, ".shp", ".gpkg", ".kml")
    is_geojson = isinstance(source, Mapping) and isinstance(source.get("type"), str)
    return is_geojson or hasattr(source, "__geo_interface__")


def read_areas(source: Any, of_class: tuple[int | None, str] | None = None) -> list[Area]:
    """Return the areas of a source. Their properties give their classes, unless `of_class` does."""
    features = [(each, crs) for each, crs in _features(source, "") if each.get("geometry")]
    if not features:
        raise MixregError("labels has no polygon, line or point.")
    properties = [each.get("properties") or {} for each, _ in features]
    classes = [of_class] * len(features) if of_class else _classes(properties)
    return [Area(f["geometry"], *c, crs) for (f, crs), c in zip(features, classes, strict=True)]


def pixels_of(areas: list[Area], shape: tuple[int, ...], place: Georeference) -> Bools:
    """Return rows × columns that are True under the areas, which lie by the image's own place."""
    is_placed = place.transform is not None or place.control_points is not None
    if not is_placed and any(area.crs for area in areas):
        raise MixregError(
            "The labels have a coordinate system, but the cube has no georeferencing. Pass the "
            "cube's file, or give the polygons in columns and rows."
        )
    covered, rasterize = np.zeros(shape[:2], dtype=np.uint8), require("rasterio.features").rasterize
    for area in areas:
        for geometry in area.geometry.get("geometries", [area.geometry]):
            placed, corners = _in_pixels(geometry, area.crs, shape, place)
            if not _overlaps(corners, shape):
                continue
            low = np.floor(corners.min(axis=0)).clip(0).astype(int)
            high = np.minimum(corners.max(axis=0) + 1, shape[1::-1]).astype(int)
            window = {
                "out_shape": tuple(high - low)[::-1],
                "transform": require("rasterio").Affine.translation(*low),
            }
            inside = rasterize([placed], **window)
            if not inside.any():  # smaller than a pixel
                inside = rasterize([placed], all_touched=True, **window)
            covered[low[1] : high[1], low[0] : high[0]] |= inside.astype(np.uint8)
    return covered > 0


def _features(source: Any, crs: str) -> list[tuple[Mapping[str, Any], str]]:
    if isinstance(source, list | tuple):
        return [feature for item in source for feature in _features(item, crs)]
    if isinstance(source, str | Path):
        source = _read_file(Path(source).expanduser())
    if own := getattr(source, "crs", None):
        crs = own.to_wkt() if hasattr(own, "to_wkt") else str(own)
    source = getattr(source, "__geo_interface__", source)
    if not isinstance(source, Mapping) or "type" not in source:
        raise MixregError(f"labels holds a {type(source).__name__}, which is no GeoJSON object.")
    crs = (source.get("crs") or {}).get("properties", {}).get("name", crs)
    if source["type"] == "FeatureCollection":
        return _features(list(source.get("features", [])), crs)
    return [(source if source["type"] == "Feature" else {"geometry": source}, crs)]


def _read_file(path: Path) -> Any:
    if path.suffix.lower() not in GEOJSON_SUFFIXES:
        raise MixregError(f"Save {path.name} as GeoJSON, or pass geopandas.read_file(path).")
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise MixregError(f"{path} cannot be read as GeoJSON: {error}") from error


def _classes(properties: list[Mapping[str, Any]]) -> list[tuple[int | None, str]]:
    def rank(key: str) -> int:
        plain = key.lower().replace("_", "").replace(" ", "")
        return CLASS_PROPERTIES.index(plain) if plain in CLASS_PROPERTIES else len(CLASS_PROPERTIES)

    keys = sorted(dict.fromkeys(key for each in properties for key in each), key=rank)
    known = [key for key in keys if rank(key) < len(CLASS_PROPERTIES)]
    # A serial number names the class only if nothing else could.
    others = [key for key in keys if key.lower() not in ("id", "fid", "objectid")]
    if not (set(known) & set(others)):
        known = others + known if len(others) == 1 else [] if others else known
    if not known:
        raise MixregError(
            f"No property of the labels is plainly their class. They have {keys or 'none'}. Call "
            'it "class", or pass {name: polygons, ...}.'
        )
    first, *rest = ([each.get(key) for each in properties] for key in known)
    if blank := sum(value in (None, "") or value != value for value in first):
        raise MixregError(f"{blank} of the labels' features have no {known[0]!r}.")
    columns: list[list[Any]] = [first, *(other for other in rest if _go_together(first, other))]
    numbers = next((c for c in columns if all(_is_number(value) for value in c)), None)
    names = next(
        (c for c in columns if all(isinstance(v, str) and not v.isdecimal() for v in c)), None
    )
    if numbers is None:
        return [(None, str(value)) for value in names or first]
    return [(int(number), names[at] if names else "") for at, number in enumerate(numbers)]


def _go_together(one: list[Any], other: list[Any]) -> bool:
    """Say whether each of two properties tells the other, as a class's name and number do."""
    pairs = {(str(a), str(b)) for a, b in zip(one, other, strict=True)}
    return len(pairs) == len({*map(str, one)}) == len({*map(str, other)})


def _is_number(value: Any) -> bool:
    is_whole = isinstance(value, Real) and float(value).is_integer()
    return (is_whole or (isinstance(value, str) and value.isdecimal())) and int(value) > 0


def _in_pixels(
    geometry: Mapping[str, Any], crs: str, shape: tuple[int, ...], place: Georeference
) -> tuple[dict[str, Any], np.ndarray]:
    """Return a geometry in columns and rows, and all of its points."""
    points: list[np.ndarray] = []

    def moved(nested: Any, system: str) -> Any:
        if not isinstance(nested[0], Real) and not isinstance(nested[0][0], Real):
            return [moved(part, system) for part in nested]
        given = np.array(nested, dtype=float)[..., :2]
        points.append(place.to_pixels(np.atleast_2d(given), system))
        return points[-1].reshape(given.shape).tolist()

    try:
        coordinates = moved(geometry["coordinates"], crs)
        # GeoJSON that names no system is in degrees by its standard, and often in the image's own.
        if not crs and place.crs and not _overlaps(np.vstack(points), shape):
            points.clear()
            coordinates = moved(geometry["coordinates"], LONGITUDE_LATITUDE)
    except MixregError:
        raise
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise MixregError(f"A geometry in labels is malformed: {error}") from error
    return {"type": geometry["type"], "coordinates": coordinates}, np.vstack(points)


def _overlaps(points: np.ndarray, shape: tuple[int, ...]) -> bool:
    is_near = (points.max(axis=0) >= 0) & (points.min(axis=0) < shape[1::-1])
    return bool(np.isfinite(points).all() and is_near.all())

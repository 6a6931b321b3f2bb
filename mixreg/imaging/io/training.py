"""Training pixels, from an array, a raster or polygons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core import limits
from mixreg.core.arrays import Bools
from mixreg.core.errors import MixregError
from mixreg.datasets.published import Scene
from mixreg.imaging.io import polygons
from mixreg.imaging.io.cube import Cube
from mixreg.imaging.io.legends import LARGEST_NUMBER, ClassName, read_legend
from mixreg.imaging.io.reading import is_path, read_map, read_mask

Identity = tuple[int | None, str]
"""A class's number and its name. It has at least one of them."""


@dataclass(frozen=True, eq=False)
class Training:
    """The `classes`, and for each cube rows × columns of their positions from 1, or else 0."""

    classes: list[ClassName]
    marks: list[np.ndarray]


def read_training(sources: Sequence[Any], cubes: Sequence[Cube]) -> Training:
    """Read the labels of each cube. A pixel that two classes claim is unknown."""
    found = [{} if s is None else _classes(s, cube) for s, cube in zip(sources, cubes, strict=True)]
    identities = list(dict.fromkeys(identity for each in found for identity in each))
    if not identities:
        raise MixregError("labels marks no pixel. Its classes are numbers from 1, or names.")
    numbers = _numbers(identities)
    order = sorted(set(numbers.values()))
    limits.check("components", len(order), "labels asks for")
    marks = []
    for each, cube in zip(found, cubes, strict=True):
        mark, claims = np.zeros((2, *cube.shape[:2]), dtype=np.uint8)
        for identity, inside in each.items():
            position = order.index(numbers[identity]) + 1
            claims += inside & (mark != position)
            mark[inside] = position
        marks.append(mark * (claims == 1))
    rasters = [source for source in sources if is_path(source) and not polygons.is_drawn(source)]
    known = {number: each for path in rasters for number, each in read_legend(path).items()}
    names = {number: name for (_, name), number in numbers.items() if name}
    classes = [
        known.get(n, ClassName(n)) if n not in names else ClassName(n, names[n]) for n in order
    ]
    return Training(classes, marks)


def _numbers(identities: list[Identity]) -> dict[Identity, int]:
    """Give a class that has only a name the lowest number that is free."""
    by_name = {name: number for number, name in identities if number and name}
    taken = {number for number, _ in identities if number}
    if taken and max(taken) > LARGEST_NUMBER:
        raise MixregError(f"labels has a class {max(taken)}. Numbers end at {LARGEST_NUMBER:,}.")
    free = (number for number in range(1, LARGEST_NUMBER) if number not in taken)
    for name in dict.fromkeys(name for number, name in identities if not number):
        by_name[name] = by_name.get(name) or next(free)
    return {(number, name): number or by_name[name] for number, name in identities}


def _classes(source: Any, cube: Cube) -> dict[Identity, Bools]:
    shape, place = cube.shape, cube.georeference
    if polygons.is_drawn(source):
        areas: dict[Identity, list[polygons.Area]] = {}
        for area in polygons.read_areas(source):
            areas.setdefault((area.number, area.name), []).append(area)
        limits.check("components", len(areas), "labels asks for")
        return {key: polygons.pixels_of(each, shape, place) for key, each in areas.items()}
    if isinstance(source, Mapping):
        return {_identity(key): _covered(key, value, cube) for key, value in source.items()}
    values = read_map("labels", source, shape, place)
    codes, kinds = pd.factorize(values.data.ravel(), sort=values.dtype.kind != "O")
    codes = np.where(np.ma.getmaskarray(values), -1, codes.reshape(values.shape))
    if values.dtype.kind == "f" and np.any(kinds % 1):
        raise MixregError("labels must hold classes, but some of its values are fractions.")
    used = [at for at in np.unique(codes[codes >= 0]) if _is_class(kinds[at])]
    limits.check("components", len(used), "labels asks for")
    if isinstance(source, Scene):
        return {(int(kinds[at]), source.classes[kinds[at] - 1]): codes == at for at in used}
    return {_identity(kinds[at]): codes == at for at in used}


def _is_class(value: Any) -> bool:
    return value.strip() not in ("", "0") if isinstance(value, str) else bool(value > 0)


def _identity(key: Any) -> Identity:
    if isinstance(key, str) and key.strip():
        return (int(key), "") if key.isdecimal() and int(key) else (None, str(key))
    if isinstance(key, Integral | float | np.floating | np.bool_) and 1 <= int(key) == key:
        return int(key), ""
    raise MixregError(f"A class in labels is a name or a number from 1, not {key!r}.")


def _covered(key: Any, source: Any, cube: Cube) -> Bools:
    if polygons.is_drawn(source):
        areas = polygons.read_areas(source, _identity(key))
        return polygons.pixels_of(areas, cube.shape, cube.georeference)
    if source is None:
        raise MixregError(f"labels[{key!r}] must be polygons, or True at the class's pixels.")
    return read_mask(f"labels[{key!r}]", source, cube)

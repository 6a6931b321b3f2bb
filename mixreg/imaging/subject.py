"""What `segment` is given: one cube or several, with their masks and training pixels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mixreg.core import limits
from mixreg.core.arrays import Bools
from mixreg.core.errors import MixregError
from mixreg.imaging.features.bands import chosen_bands
from mixreg.imaging.features.projection import check_wavelengths
from mixreg.imaging.features.reduction import FEWEST_FEATURES
from mixreg.imaging.features.sampling import Neighbours
from mixreg.imaging.fit.pixels import Labels, check_memory
from mixreg.imaging.io.cube import Cube
from mixreg.imaging.io.legends import ClassName
from mixreg.imaging.io.mosaic import Tile, mosaic, pasted, tiles_of
from mixreg.imaging.io.polygons import is_drawn
from mixreg.imaging.io.reading import (
    is_list_of_cubes,
    is_path,
    open_cube,
    read_mask,
    with_axes_checked,
)
from mixreg.imaging.io.training import read_training
from mixreg.results.numbers import listed

# Cubes whose typical values differ by this factor are taken to be in other units.
WIDEST_CONTRAST = 50


@dataclass(frozen=True, eq=False)
class Subject:
    """A `cube`, which may be a mosaic of `tiles`, and the pixels and bands that are to be used.

    `training` is rows × columns of positions from 1 among the `trained` classes, and otherwise 0.
    """

    cube: Cube
    tiles: tuple[Tile, ...]
    used: Bools
    bands: Bools
    trained: tuple[ClassName, ...]
    training: Labels | None

    @classmethod
    def of(cls, source: Any, mask: Any, labels: Any, bands: Any) -> Self:
        """Open and check the arguments."""
        cubes = _cubes(source)
        cube, tiles = mosaic(cubes), tiles_of(cubes)
        check_memory(cube.shape, min(cube.shape[2], FEWEST_FEATURES), 1, 1)
        chosen = chosen_bands(bands, cube)
        masks = for_each_cube("mask", mask, len(cubes))
        parts = [read_mask("mask", m, c) & ~c.border for m, c in zip(masks, cubes, strict=True)]
        used = pasted(tiles, parts)
        if labels is None:
            return cls(cube, tiles, used, chosen, (), None)
        is_for_all = is_drawn(labels) or isinstance(labels, dict)
        given = [labels] * len(cubes) if is_for_all else for_each_cube("labels", labels, len(cubes))
        training = read_training(given, cubes)
        subject = cls(
            cube, tiles, used, chosen, tuple(training.classes), pasted(tiles, training.marks)
        )
        subject.training_on(np.ones_like(used), "lies on the cube. Check the labels' coordinates")
        subject.training_on(used, "is inside the mask")
        return subject

    def training_on(self, pixels: Bools, where: str = "has data") -> Labels:
        """Return the training pixels among these, if every class has some."""
        assert self.training is not None
        marks = self.training * pixels
        counts = np.bincount(marks.ravel(), minlength=len(self.trained) + 1)[1:]
        if missing := [each.title for each, n in zip(self.trained, counts, strict=True) if not n]:
            raise MixregError(f"No training pixel of class {listed(missing)} {where}.")
        return marks

    def check_units(self, sample: Neighbours) -> None:
        """Refuse cubes whose values are of different orders."""
        tiles = np.searchsorted([tile.top for tile in self.tiles], sample.rows, side="right") - 1
        levels = {
            at: np.median(np.abs(sample.spectra[np.flatnonzero(tiles == at)[::50]]))
            for at in np.unique(tiles)
        }
        dark, bright = min(levels, key=levels.__getitem__), max(levels, key=levels.__getitem__)
        if 0 < WIDEST_CONTRAST * levels[dark] < levels[bright]:
            raise MixregError(
                f"The values of cube {bright} are about {levels[bright] / levels[dark]:,.0f} times "
                f"those of cube {dark}. Give them the same units."
            )


def for_each_cube(argument: str, given: Any, count: int) -> list[Any]:
    """Return an argument that has an item for each of several cubes."""
    is_list = type(given) in (list, tuple)
    if given is None and argument == "mask":
        return [None] * count
    if count == 1:
        # A list may also be the rows of one map.
        is_wrapped = is_list and len(given) == 1 and (is_path(given[0]) or np.ndim(given[0]) != 1)
        return list(given) if is_wrapped else [given]
    if not is_list or len(given) != count:
        raise MixregError(f"There are {count} cubes, so {argument} must be a list of {count}.")
    return list(given)


def _cubes(source: Any) -> list[Cube]:
    sources = list(source) if is_list_of_cubes(source) else [source]
    cubes = [open_cube(each) for each in sources]
    if len(cubes) > 1 and all(map(is_path, sources)) and all(c.shape[2] == 1 for c in cubes):
        raise MixregError(
            "Each of these files has one band. If they are the bands of one image, pass "
            "read_cube(files). If they are several images, pass [read_cube(file), ...]."
        )
    limits.check(
        "bands", cubes[0].shape[2], "The cube has", " If its bands are not last, use axes=."
    )
    cubes = [with_axes_checked(cube) for cube in cubes]
    for at, cube in enumerate(cubes):
        if cube.shape[2] != cubes[0].shape[2]:
            raise MixregError(
                f"Cube {at} has {cube.shape[2]} bands, but cube 0 has {cubes[0].shape[2]}."
            )
        check_wavelengths(cube.wavelengths, cubes[0].wavelengths, f"cube {at}", "cube 0")
    return cubes

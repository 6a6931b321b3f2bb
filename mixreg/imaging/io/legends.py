"""The names and colours that a class map's file gives to its numbers."""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from mixreg.core.files import PathLike
from mixreg.imaging.io import envi
from mixreg.imaging.io.rasters import open_raster
from mixreg.imaging.io.reading import existing

LARGEST_NUMBER = 2**16 - 1


class ClassName(NamedTuple):
    """A class's `number` on the map, and its `name` and `colour` ("#rrggbb"), or "" for either."""

    number: int
    name: str = ""
    colour: str = ""

    @property
    def title(self) -> str:
        """The name, or else the number."""
        return self.name or str(self.number)


def read_legend(path: PathLike) -> dict[int, ClassName]:
    """Return the classes that a raster describes, by their numbers."""
    if Path(path).suffix.lower() in (".mat", ".npy", ".nc", ".h5", ".hdf5"):
        return {}
    data, header = envi.file_pair(existing(path))
    if header:
        fields = envi.Header(header, "utf-8").fields
        names = fields.get("class names", "").split(",")
        levels = [int(level) % 256 for level in re.findall(r"\d+", fields.get("class lookup", ""))]
        colours = dict(enumerate(zip(*[iter(levels)] * 3, strict=False)))
    else:
        with open_raster(data) as raster:
            colours = raster.colormap(1) if raster.colorinterp[0].name == "palette" else {}
        try:
            names = [
                each.text or "" for each in ElementTree.parse(f"{data}.aux.xml").iter("Category")
            ]
        except (OSError, ElementTree.ParseError):
            names = []
    named = {n: name.strip() for n, name in enumerate(names) if name.strip() != f"Class {n}"}
    return {
        n: ClassName(n, named.get(n, ""), f"#{bytes(colours[n][:3]).hex()}" if n in colours else "")
        for n in {*named, *colours}
    }

"""How the fitted classes appear on the map: merged, numbered, named and coloured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from mixreg.core.arrays import Ints
from mixreg.core.errors import MixregError, suggestion
from mixreg.imaging.io.legends import ClassName


@dataclass(frozen=True, eq=False)
class Legend:
    """The map's `classes`, by rising number, and in `groups` the position of each fitted one."""

    classes: tuple[ClassName, ...]
    groups: Ints

    @classmethod
    def of(cls, trained: Sequence[ClassName], K: int) -> Self:
        """Return the legend of K fitted classes, of which the first were `trained`."""
        first = 1 + max((each.number for each in trained), default=0)
        return cls(
            (*trained, *map(ClassName, range(first, first + K - len(trained)))), np.arange(K)
        )

    @property
    def titles(self) -> list[Any]:
        """Each class's name, or else its number."""
        return [each.name or each.number for each in self.classes]

    @property
    def coloured(self) -> list[ClassName]:
        """The classes, each with a colour: its own, or that of its first fitted class."""
        from matplotlib import colormaps
        from matplotlib.colors import to_hex

        from mixreg.results.figures import colour

        inks = list(dict.fromkeys(map(colour, range(K := len(self.groups)))))
        inks += [to_hex(rgb) for rgb in colormaps["turbo"](np.linspace(0.05, 0.95, K - len(inks)))]
        firsts = np.unique(self.groups, return_index=True)[1]
        return [
            each._replace(colour=each.colour or inks[first])
            for each, first in zip(self.classes, firsts, strict=True)
        ]

    def positions(self, labels: np.ndarray) -> np.ndarray:
        """Return each pixel's class as a position from 1, given its fitted class from 1."""
        return np.append(0, self.groups + 1).astype(np.uint8)[labels]

    def numbers(self, labels: np.ndarray) -> Ints:
        """Return each pixel's number on the map, given its fitted class from 1."""
        return np.array([0, *(self.classes[at].number for at in self.groups)], np.int32)[labels]

    def merged(self, groups: Any) -> Self:
        """Join the classes of each group. It keeps its lowest number, and is named by its key."""
        if not isinstance(groups, Mapping):
            raise MixregError('merge takes a dict of names and classes, such as {"soil": [2, 5]}.')
        leaders, names = np.arange(len(self.classes)), {}
        seen: set[int] = set()
        for name, members in groups.items():
            is_one = isinstance(members, str) or not np.iterable(members)
            found = sorted({self._find(each) for each in ([members] if is_one else members)})
            if not found:
                raise MixregError(f"The group {name!r} has no class.")
            if twice := seen.intersection(found):
                raise MixregError(f"Class {self.classes[min(twice)].title} is in two groups.")
            seen.update(found)
            leaders[found], names[self.classes[found[0]].number] = found[0], name
        kept, positions = np.unique(leaders, return_inverse=True)
        joined = type(self)(tuple(self.classes[at] for at in kept), positions[self.groups])
        return joined.renamed(names, {})

    def renamed(self, names: Any, colours: Any) -> Self:
        """Change names, and then colours."""
        if not isinstance(names, Mapping) or not isinstance(colours, Mapping):
            raise MixregError('rename takes dicts by class, such as {1: "water"}.')
        classes = list(self.classes)
        for which, name in names.items():
            if not isinstance(name, str) or not name.strip() or not name.isprintable():
                raise MixregError(f"A class's name is one line of text, not {name!r}.")
            at = self._find(which)
            classes[at] = classes[at]._replace(name=name)
        titles = [each.title for each in classes]
        if twice := [title for title in titles if titles.count(title) > 1]:
            raise MixregError(f"Two classes would be called {twice[0]!r}. To join them, use merge.")
        for which, colour in colours.items():
            at = titles.index(which) if which in titles else self._find(which)
            classes[at] = classes[at]._replace(colour=_as_hex(colour))
        return replace(self, classes=tuple(classes))

    def _find(self, which: Any) -> int:
        for at, each in enumerate(self.classes):
            if which == (each.number if isinstance(which, Integral) else each.title):
                return at
        titles = [each.title for each in self.classes]
        listed = ", ".join(f"{each.number} {each.name}".strip() for each in self.classes)
        hint = suggestion(which, titles) if isinstance(which, str) else ""
        raise MixregError(f"There is no class {which!r}. The classes are {listed}.{hint}")


def _as_hex(colour: Any) -> str:
    from matplotlib.colors import is_color_like, to_hex

    if not is_color_like(colour):
        raise MixregError(
            f"{colour!r} is no colour. Give one as matplotlib does: 'navy', '#aa5500'."
        )
    return to_hex(colour)

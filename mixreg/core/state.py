"""A saved result's state, whose entries are checked as they are read."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


def require(is_sound: object) -> None:
    """Refuse a state. The loader reports it as a damaged file."""
    if not is_sound:
        raise ValueError("The state is not that of a result.")


@dataclass(frozen=True)
class State:
    """Named `entries`, with the `functions` of the caller's that stored formulas may call."""

    entries: Mapping[str, Any]
    functions: Mapping[str, Callable[..., Any]]

    def has(self, name: str) -> bool:
        """Say whether an optional entry is there."""
        return self.entries.get(name) is not None

    def get(self, name: str, kind: Any) -> Any:
        """Return an entry of this type."""
        require(isinstance(value := self.entries.get(name), kind))
        return value

    def items(self, name: str, kind: Any) -> list[Any]:
        """Return a list whose items are of this type."""
        values = list(self.get(name, list | tuple))
        require(all(isinstance(value, kind) for value in values))
        return values

    def part(self, name: str) -> "State":
        """Return a state within this one."""
        return State(self.get(name, dict), self.functions)

    def parts(self, name: str) -> list["State"]:
        """Return a list of states."""
        return [State(entries, self.functions) for entries in self.items(name, dict)]

    def choice(self, name: str, choices: Collection[str]) -> str:
        """Return one of some names."""
        require((value := self.get(name, str)) in choices)
        return value

    def number(self, name: str) -> float:
        """Return a number, which may be NaN."""
        return float(self.get(name, int | float))

    def whole(self, name: str, least: int = 0, most: float = math.inf) -> int:
        """Return a whole number within bounds."""
        require(least <= (value := self.get(name, int)) <= most)
        return int(value)

    def array(
        self, name: str, *shape: int | None, dtype: Any = float, finite: bool = True
    ) -> np.ndarray:
        """Return an array of this shape, in which None stands for any length."""
        values = self.get(name, np.ndarray).astype(dtype, casting="same_kind", copy=False)
        require(all(want in (None, found) for want, found in zip(shape, values.shape, strict=True)))
        require(not finite or np.isfinite(values).all())
        return values

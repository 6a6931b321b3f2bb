"""The rows of a sample as features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mixreg.core.arrays import Bools, Floats
from mixreg.core.state import State
from mixreg.ratio.estimators.blocks import Blocks


@dataclass(frozen=True, eq=False)
class CodedRows:
    """The features of the rows that a sample `kept`, and where those rows were.

    `originals` are the columns that only calls use, and `mass` the survey weights, with mean 1.
    """

    matrix: Floats
    kept: Bools
    index: pd.Index
    originals: Floats | None = None
    mass: Floats | None = None

    @classmethod
    def from_state(cls, state: State, width: int, originals: int = 0) -> Self:
        """Rebuild the rows from their fields."""
        index = state.get("index", pd.Index)
        count = (kept := state.array("kept", len(index), dtype=bool)).sum()
        return cls(
            state.array("matrix", count, width, finite=False),
            kept,
            index,
            state.array("originals", count, originals, finite=False)
            if state.has("originals")
            else None,
            state.array("mass", count) if state.has("mass") else None,
        )

    @property
    def n_dropped(self) -> int:
        """The number of rows that were left out."""
        return len(self.kept) - len(self.matrix)

    @property
    def blocks(self) -> Blocks:
        """The features and their masses, as the estimators take them."""
        return Blocks.of(self.matrix, self.mass)

    def series(self, values: Floats, name: str) -> pd.Series:
        """Return a value for each row of the sample, with NaN where it was left out."""
        spaced = np.full(len(self.kept), np.nan)
        spaced[self.kept] = values
        return pd.Series(spaced, self.index, name=name, copy=False)

"""Iterations on the indicators of a factor as they are, where orthonormal columns would be dense.

A pass skips the lines that are 0 in a block of rows. So with the rows in order of level, it costs
little more for many levels than for few. Only the iterations see these coordinates.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mixreg.core.arrays import Bools, Floats
from mixreg.core.linear import kept_columns
from mixreg.mixture.engine.layout import Layout, coefficients

FEWEST_COLUMNS, DENSEST = 16, 0.1
# What rounding leaves of a 0, in a column whose mean square is 1.
NOISE = 1e-9


@dataclass(frozen=True, eq=False)
class SparseBasis:
    """A map from the orthonormal design to one in which the sparse columns are only rescaled.

    It is triangular, so shared coefficients stay shared.
    """

    forward: Floats
    backward: Floats
    is_sparse: Bools

    @classmethod
    def of(cls, whitener: Floats, design: Floats) -> Self | None:
        """Return the basis for a raw design and its `whitening`, if enough columns are sparse."""
        kept = kept_columns(whitener)
        is_sparse = np.count_nonzero(design, axis=1)[kept] < DENSEST * design.shape[1]
        if is_sparse.sum() < FEWEST_COLUMNS:
            return None
        forward, raw = np.eye(len(whitener)), np.tril(np.linalg.inv(whitener[:, kept]))[is_sparse]
        forward[is_sparse] = raw / np.linalg.norm(raw, axis=1, keepdims=True)
        return cls(forward, np.tril(np.linalg.inv(forward)), is_sparse)

    def table(self, layout: Layout, table: Floats) -> Floats:
        """Return a table in this basis, with its units in the order of their rarest level."""
        lines = self.forward[self.is_sparse] @ table[: layout.q]
        sizes = np.abs(lines)
        lines[sizes < NOISE] = 0.0
        levels, changed = sizes.argmax(axis=0), table.copy()
        changed[: layout.q][self.is_sparse] = lines
        if layout.group_line < 0:
            return changed.take(np.argsort(levels, kind="stable"), axis=1)
        groups = table[layout.group_line]
        changed = changed.take(np.argsort(levels[groups.searchsorted(groups)], kind="stable"), 1)
        changed[layout.group_line] = np.cumsum(np.diff(changed[layout.group_line], prepend=-1) != 0)
        return changed

    def enter(self, layout: Layout, thetas: Floats) -> None:
        """Express parameters in this basis, in place."""
        coefficients(layout, thetas)[:] = coefficients(layout, thetas) @ self.backward

    def leave(self, layout: Layout, thetas: Floats) -> None:
        """Express parameters in the orthonormal design again, in place."""
        coefficients(layout, thetas)[:] = coefficients(layout, thetas) @ self.forward

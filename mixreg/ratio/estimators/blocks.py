"""Samples whose rows are seen a block at a time, wherever they are kept."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers

Task = Callable[[Floats], Floats]

BLOCK_ROWS = 512
"""A block's kernel values, and their copies, fit in the second-level cache."""
_MOST_GROUPS = 64


@dataclass(frozen=True)
class Blocks:
    """Rows of floats, in one array or in partitions of these `lengths`.

    The `transforms` are applied a block at a time, so that no copy of the rows exists.
    """

    source: Any
    lengths: tuple[int, ...]
    width: int
    transforms: tuple[Task, ...] = ()

    @classmethod
    def of(cls, rows: Floats) -> Self:
        """Return the rows of one array."""
        return cls(rows, (len(rows),), rows.shape[1])

    def __len__(self) -> int:
        return sum(self.lengths)

    def mapped(self, transform: Task, width: int) -> Self:
        """Return the rows after one more transform, which gives so many columns."""
        return replace(self, width=width, transforms=(*self.transforms, transform))

    def total(self, task: Task, workers: Workers) -> Floats:
        """Add up `task` over blocks of rows."""
        task = partial(_through, (*self.transforms, task))
        if isinstance(self.source, np.ndarray):
            return sum_blocks(task, self.source, workers)
        return reduce(np.add, self.source.collect(partial(sum_blocks, task)))

    def take(self, positions: Ints) -> Floats:
        """Return the rows at these rising positions."""
        if isinstance(self.source, np.ndarray):
            return _through(self.transforms, self.source[positions])
        starts = np.cumsum([0, *self.lengths[:-1]])
        shares = np.split(positions, positions.searchsorted(starts[1:]))
        parts = list(zip(self.source.pieces, shares, starts, strict=True))
        wanted = [piece[at - start] for piece, at, start in parts if at.size or not positions.size]
        rows = np.vstack(replace(self.source, pieces=wanted).collect(np.asarray))
        return _through(self.transforms, rows)


def _through(tasks: tuple[Task, ...], rows: Floats) -> Floats:
    return reduce(lambda values, task: task(values), tasks, rows)


def as_rows(name: str, values: Floats, columns: int | None = None) -> Floats:
    """Return `values` as rows of finite floats. A vector is one column."""
    rows = np.asarray(values, dtype=np.float64)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise MixregError(f"{name} must be rows of one or more columns, not of shape {rows.shape}.")
    if columns is not None and rows.shape[1] != columns:
        raise MixregError(f"{name} has {rows.shape[1]} columns, where {columns} are needed.")
    if not np.isfinite(rows).all():
        column = np.flatnonzero(~np.isfinite(rows).all(axis=0))[0] + 1
        raise MixregError(f"Column {column} of {name} has missing or infinite values.")
    return np.ascontiguousarray(rows)


def as_blocks(train: Floats | Blocks, test: Floats | Blocks) -> tuple[Blocks, Blocks]:
    """Return two samples with the same columns and at least two rows each."""
    found: list[Blocks] = []
    for name, given in ("train", train), ("test", test):
        if not isinstance(given, Blocks):
            given = Blocks.of(as_rows(name, given, found[0].width if found else None))
        if len(given) < 2:
            raise MixregError(f"{name} needs at least 2 complete rows, but has {len(given)}.")
        found.append(given)
    return found[0], found[1]


def sum_blocks(task: Task, rows: Floats, workers: Workers | None = None) -> Floats:
    """Add up `task` over blocks of `rows`, in an order that does not depend on the threads."""
    crew = workers or Workers()
    starts = range(0, max(len(rows), 1), BLOCK_ROWS)
    size = -(-len(starts) // _MOST_GROUPS)
    groups = [starts[first : first + size] for first in range(0, len(starts), size)]
    is_long = len(starts) >= _MOST_GROUPS
    crew.expect(is_long)

    def add(group: range) -> Floats:
        total = task(rows[group[0] : group[0] + BLOCK_ROWS])
        for start in group[1:]:
            crew.checkpoint()
            total = total + task(rows[start : start + BLOCK_ROWS])
        if is_long:
            crew.advance(1 / len(groups))
        return total

    return reduce(np.add, crew.map(add, groups))


def map_blocks(task: Task, rows: Floats, workers: Workers | None = None) -> Floats:
    """Stack the results of `task`, which gives one entry per row, over blocks of `rows`."""
    blocks = (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows) or 1, BLOCK_ROWS))
    return np.concatenate((workers or Workers()).map(task, blocks))


def draw(sample: Blocks, most: int, rng: np.random.Generator) -> Floats:
    """Return up to `most` different rows, in random order."""
    positions = np.sort(rng.choice(len(sample), min(most, len(sample)), replace=False))
    return sample.take(positions)[rng.permutation(len(positions))]

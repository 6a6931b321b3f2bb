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

    The `transforms` are applied a block at a time, so that no copy of the rows exists. If the
    rows are `weighted`, the last column of the source is each row's mass, which they do not see.
    """

    source: Any
    lengths: tuple[int, ...]
    width: int
    transforms: tuple[Task, ...] = ()
    weighted: bool = False

    @classmethod
    def of(cls, rows: Floats, mass: Floats | None = None) -> Self:
        """Return the rows of one array."""
        source = rows if mass is None else np.column_stack([rows, mass])
        return cls(source, (len(rows),), rows.shape[1], weighted=mass is not None)

    def __len__(self) -> int:
        return sum(self.lengths)

    def mapped(self, transform: Task, width: int) -> Self:
        """Return the rows after one more transform, which gives so many columns."""
        return replace(self, width=width, transforms=(*self.transforms, transform))

    def packed(self) -> "Blocks":
        """Return the rows with their mass as one more column."""
        steps, weighted = self._steps, self.weighted

        def pack(block: Floats) -> Floats:
            mass = block[:, -1] if weighted else np.ones(len(block))
            return np.column_stack([_through(steps, block), mass])

        return Blocks(self.source, self.lengths, self.width + 1, (pack,))

    def weighed(self, factors: Floats | Task) -> "Blocks":
        """Multiply the masses by `factors`, or by a function of the rows, and keep the products."""
        packed = self.packed()
        if isinstance(factors, np.ndarray):
            source: Any = packed.take(np.arange(len(self)))
            source[:, -1] *= factors
            return Blocks(source, self.lengths, self.width, weighted=True)

        def weigh(block: Floats) -> Floats:
            block[:, -1] *= factors(block[:, :-1])
            return block

        task = partial(map_blocks, partial(_through, (*packed.transforms, weigh)))
        if isinstance(self.source, np.ndarray):
            source = task(self.source)
        else:
            source = self.source.transform(task).kept(8 * len(self) * packed.width)
        return Blocks(source, self.lengths, self.width, weighted=True)

    def total(self, task: Task, workers: Workers) -> Floats:
        """Add up `task` over blocks of rows."""
        task = partial(_through, (*self._steps, task))
        if isinstance(self.source, np.ndarray):
            return sum_blocks(task, self.source, workers)
        return reduce(np.add, self.source.collect(partial(sum_blocks, task)))

    def weighted_total(self, task: Callable[[Floats, Floats], Floats], workers: Workers) -> Floats:
        """Add up `task` over blocks of rows and their masses."""
        if not self.weighted:
            return self.total(lambda block: task(block, np.ones(len(block))), workers)
        return self.packed().total(lambda block: task(block[:, :-1], block[:, -1]), workers)

    def take(self, positions: Ints) -> Floats:
        """Return the rows at these rising positions."""
        if isinstance(self.source, np.ndarray):
            return _through(self._steps, self.source[positions])
        starts = np.cumsum([0, *self.lengths[:-1]])
        shares = np.split(positions, positions.searchsorted(starts[1:]))
        parts = list(zip(self.source.pieces, shares, starts, strict=True))
        wanted = [piece[at - start] for piece, at, start in parts if at.size or not positions.size]
        rows = np.vstack(replace(self.source, pieces=wanted).collect(np.asarray))
        return _through(self._steps, rows)

    @property
    def _steps(self) -> tuple[Task, ...]:
        return (lambda block: block[:, :-1], *self.transforms) if self.weighted else self.transforms


def _through(tasks: tuple[Task, ...], rows: Floats) -> Floats:
    return reduce(lambda values, task: task(values), tasks, rows)


def as_rows(name: str, values: Floats, columns: int | None = None, gaps: bool = False) -> Floats:
    """Return rows of finite floats, with NaN if `gaps` are allowed. A vector is one column."""
    rows = np.asarray(values, dtype=np.float64)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise MixregError(f"{name} must be rows of one or more columns, not of shape {rows.shape}.")
    if columns is not None and rows.shape[1] != columns:
        raise MixregError(f"{name} has {rows.shape[1]} columns, where {columns} are needed.")
    if (wrong := np.isinf(rows) if gaps else ~np.isfinite(rows)).any():
        column = wrong.any(axis=0).argmax() + 1
        raise MixregError(f"Column {column} of {name} has missing or infinite values.")
    return np.ascontiguousarray(rows)


def as_blocks(train: Floats | Blocks, test: Floats | Blocks) -> tuple[Blocks, Blocks]:
    """Return two samples with the same columns and at least two rows each."""
    found: list[Blocks] = []
    for name, given in ("train", train), ("test", test):
        if not isinstance(given, Blocks):
            given = Blocks.of(as_rows(name, given, found[0].width if found else None, True))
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


def draw_alike(sample: Blocks, most: int, rng: np.random.Generator) -> Floats:
    """Draw as `draw` does, and thin weighted rows so that those left count alike.

    Each stays with a chance in proportion to its mass, so they are a sample of the weighted law.
    """
    if not sample.weighted:
        return draw(sample, most, rng)
    packed = draw(sample.packed(), most, rng)
    mass = packed[:, -1]
    kept = rng.random(len(mass)) * mass.max() < mass
    kept[np.argsort(mass)[-2:]] = True
    return packed[kept, :-1]


def effective_size(weights: Floats) -> float:
    """Return the number of equal weights that would give a mean as precise as these do."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0

"""Samples whose rows are seen a block at a time, wherever they are kept."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers

Task = Callable[[Floats], Floats]

BLOCK_ROWS = 512
"""A block's kernel values, and their copies, fit in the second-level cache."""
_MOST_GROUPS = 64


@runtime_checkable
class Sample(Protocol):
    """Rows of finite floats. Implement this to fit data that lie in partitions."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""

    def total(self, task: Task, workers: Workers) -> Floats:
        """Add up `task` over blocks of rows: the sum of `sum_blocks` over the partitions."""

    def take(self, positions: Ints) -> Floats:
        """Return the rows at these rising positions."""


@dataclass(frozen=True)
class ArraySample:
    """Rows in one array."""

    rows: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return self.rows.shape

    def total(self, task: Task, workers: Workers) -> Floats:
        """Add up `task` over blocks of rows."""
        return sum_blocks(task, self.rows, workers)

    def take(self, positions: Ints) -> Floats:
        """Return the rows at these positions."""
        return self.rows[positions]


@dataclass(frozen=True)
class MappedSample:
    """Another sample, transformed a block at a time so that no copy of it exists."""

    source: Sample
    transform: Task
    columns: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return self.source.shape[0], self.columns

    def total(self, task: Task, workers: Workers) -> Floats:
        """Add up `task` over blocks of transformed rows."""
        transform = self.transform  # a task that travels must not take the source with it
        return self.source.total(lambda block: task(transform(block)), workers)

    def take(self, positions: Ints) -> Floats:
        """Return the transformed rows at these positions."""
        return self.transform(self.source.take(positions))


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


def as_samples(
    train: Floats | Sample, test: Floats | Sample, names: tuple[str, str] = ("train", "test")
) -> tuple[Sample, Sample]:
    """Return two samples with the same columns and at least two rows each."""
    first, second = (
        given
        if not isinstance(given, np.ndarray) and isinstance(given, Sample)
        else ArraySample(as_rows(name, given))
        for name, given in zip(names, (train, test), strict=True)
    )
    for name, sample in zip(names, (first, second), strict=True):
        if sample.shape[0] < 2:
            raise MixregError(f"{name} needs at least 2 complete rows, but has {sample.shape[0]}.")
    if first.shape[1] != second.shape[1]:
        raise MixregError(
            f"{names[0]} has {first.shape[1]} columns and {names[1]} has {second.shape[1]}. "
            "They must have the same."
        )
    return first, second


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

    first, *others = crew.map(add, groups)
    return sum(others, first)


def map_blocks(task: Task, rows: Floats, workers: Workers | None = None) -> Floats:
    """Stack the results of `task`, which gives one entry per row, over blocks of `rows`."""
    blocks = (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows) or 1, BLOCK_ROWS))
    return np.concatenate((workers or Workers()).map(task, blocks))


def draw(sample: Sample, most: int, rng: np.random.Generator) -> Floats:
    """Return up to `most` different rows, in random order."""
    count = sample.shape[0]
    positions = np.sort(rng.choice(count, min(most, count), replace=False))
    return sample.take(positions)[rng.permutation(len(positions))]

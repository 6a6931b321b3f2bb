"""Data in pieces, so that one algorithm serves memory and clusters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from mixreg.core.limits import free_memory
from mixreg.core.workers import Workers

Outcome = TypeVar("Outcome")


class Partitions(Protocol):
    """Pieces of data that stay where they are, while small results come back."""

    def collect(self, task: Callable[[Any], Outcome]) -> list[Outcome]:
        """Run `task` on every piece, and return the results in order."""

    def transform(self, task: Callable[[Any], Any]) -> "Partitions":
        """Run `task` on every piece, and keep the results as the new pieces."""

    def kept(self, size: float) -> "Partitions":
        """Return the same pieces, of `size` bytes in all, ready to be visited many times."""


@dataclass(frozen=True)
class InMemory:
    """Partitions in this process, worked on by its threads."""

    pieces: Sequence[Any]
    workers: Workers

    def collect(self, task: Callable[[Any], Outcome]) -> list[Outcome]:
        """Run `task` on every piece, and return the results in order."""
        return self.workers.map(task, self.pieces)

    def transform(self, task: Callable[[Any], Any]) -> "InMemory":
        """Run `task` on every piece, and keep the results as the new pieces."""
        return InMemory(self.collect(task), self.workers)

    def kept(self, size: float) -> "InMemory":
        """Return the pieces, which are in memory already."""
        return self


@dataclass(frozen=True)
class DaskPartitions:
    """Delayed pieces. If a worker is lost, Dask makes its pieces again from their source."""

    pieces: Sequence[Any]

    @classmethod
    def of(cls, frame: Any) -> "DaskPartitions":
        """Return the partitions of a frame, each a pandas frame."""
        return cls(frame.to_delayed())

    def collect(self, task: Callable[[Any], Any]) -> list[Any]:
        """Run `task` on every piece, and return the results in order."""
        import dask

        return list(dask.compute(*self.transform(task).pieces, optimize_graph=False))

    def transform(self, task: Callable[[Any], Any]) -> "DaskPartitions":
        """Return the results of `task` as new pieces, which are made whenever they are used."""
        import dask

        delayed = dask.delayed(task, name=None, pure=False, traverse=False)
        return DaskPartitions([delayed(piece) for piece in self.pieces])

    def kept(self, size: float) -> "DaskPartitions":
        """Keep the pieces on a cluster, which can spill them, or here if their bytes fit."""
        import dask

        is_cluster = hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "scheduler")
        if is_cluster or size < free_memory() / 2:
            return DaskPartitions(dask.persist(*self.pieces))
        return self

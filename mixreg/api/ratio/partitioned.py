"""Dask collections as samples of a density ratio. Their rows stay in their partitions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixreg.api.ratio.features import CodedRows, FeatureCoding, FeatureTerms
from mixreg.api.ratio.tables import Table, as_table, paired
from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.partitions import DaskPartitions
from mixreg.core.workers import Workers
from mixreg.formula import lazy
from mixreg.ratio import RatioFit, Sample, sum_blocks
from mixreg.ratio.samples import ArraySample, Task, draw

KEPT_ROWS = 5000
"""The random rows of a Dask sample that a result keeps, for its plots."""


@dataclass(frozen=True)
class PartitionedSample:
    """Matrices of features, and the number of rows in each."""

    partitions: DaskPartitions
    lengths: list[int]
    width: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return sum(self.lengths), self.width

    def total(self, task: Task, workers: Workers) -> Floats:
        """Add up `task` over blocks of rows."""
        first, *others = self.partitions.collect(partial(sum_blocks, task))
        return sum(others, first)

    def take(self, positions: Ints) -> Floats:
        """Return the rows at these rising positions."""
        starts = np.cumsum([0, *self.lengths[:-1]])
        shares = np.split(positions, positions.searchsorted(starts[1:]))
        parts = zip(self.partitions.pieces, shares, starts, strict=True)
        wanted = [piece[share - start] for piece, share, start in parts if share.size]
        taken = DaskPartitions(wanted).collect(np.asarray)
        return np.vstack([np.empty((0, self.width)), *taken])


class Remote(NamedTuple):
    """Both samples in full, the training frame if it is Dask's, and the rows left out."""

    samples: tuple[Sample, Sample]
    train: Any
    n_dropped: tuple[int, int]


class Spread(NamedTuple):
    """A call's samples: a few `rows` of each, and all of them `held` ready for many passes."""

    coding: FeatureCoding
    rows: tuple[CodedRows, CodedRows]
    held: tuple[Sample, Sample]
    remote: Remote
    indexed: bool


def read_partitions(
    train: Any, test: Any, formula: object, scope: Mapping[str, Any], seed: int
) -> Spread:
    """Code two samples, of which one or both are Dask collections."""
    tables = paired(_stand_in(train), _stand_in(test), ("train", "test"))
    terms = FeatureTerms.of(formula, tables, scope)
    frames, sizes, small = [], [], []
    for data, table in zip((train, test), tables, strict=True):
        frame, size = None, len(table.frame)
        if lazy.is_lazy(data):
            frame = _renamed(data, table.checked(terms.columns))
            reference, size = lazy.reference_rows(frame[terms.columns], terms.factors, seed)
            table = table._replace(frame=reference.reindex(columns=table.frame.columns))
        frames.append(frame)
        sizes.append(size)
        small.append(table)
    coding, both = FeatureCoding.learn(terms, (small[0], small[1]))
    coded = list(both)

    sources: list[Sample] = [ArraySample(rows.matrix) for rows in coded]
    held, width = list(sources), len(coding.names)
    for at, frame in enumerate(frames):
        if frame is not None:
            pieces = DaskPartitions.of(frame[terms.columns])
            pieces = pieces.transform(partial(_matrix, coding, terms.columns))
            ready = pieces.kept(8 * width * sizes[at])
            lengths = ready.collect(len)
            sources[at], held[at] = (PartitionedSample(p, lengths, width) for p in (pieces, ready))
            some = draw(held[at], KEPT_ROWS, np.random.default_rng(seed))
            coded[at] = CodedRows(some, np.ones(len(some), bool), pd.RangeIndex(len(some)))
    dropped = sizes[0] - held[0].shape[0], sizes[1] - held[1].shape[0]
    remote = Remote((sources[0], sources[1]), frames[0], dropped)
    return Spread(coding, (coded[0], coded[1]), (held[0], held[1]), remote, tables[0].indexed)


def lazy_ratio(data: Any, coding: FeatureCoding, fit: RatioFit, log: bool, name: str) -> Any:
    """Return the ratio at each row of a Dask collection, as a Dask series."""
    columns = coding.columns
    frame = _renamed(data, as_table(_stand_in(data), "x").having(columns, coding.order))
    fit.predict(np.empty((0, len(coding.names))))  # KMM refuses now, and not at compute()
    light = replace(fit, weights=np.empty(0))
    return lazy.map_frame(frame[columns], partial(_ratio, coding, light, log, name))


def check_method(method: object, train: Any) -> None:
    """Refuse the one method that has no formula to map over partitions."""
    if method == "kmm" and lazy.is_lazy(train):
        raise MixregError("method='kmm' needs train in memory. Pass train.compute(), or 'ulsif'.")


def _stand_in(data: Any) -> Any:
    """Return a sample as it is, or if it is Dask's, an empty one of its kind."""
    if not lazy.is_lazy(data):
        return data
    if isinstance(data, Mapping):
        return lazy.as_frame(data)._meta
    return data._meta if hasattr(data, "index") else np.empty((0, *data.shape[1:]))


def _renamed(data: Any, table: Table) -> Any:
    frame = lazy.as_frame(data)
    return frame.rename(columns=dict(zip(frame.columns, table.frame.columns, strict=True)))


def _matrix(coding: FeatureCoding, columns: list[str], frame: pd.DataFrame) -> Floats:
    return coding.code(coding.schema.read(frame, columns)).matrix


def _ratio(
    coding: FeatureCoding, fit: RatioFit, log: bool, name: str, frame: pd.DataFrame, _: int
) -> pd.Series:
    if not len(frame):
        return pd.Series(np.empty(0), frame.index, name=name)
    rows = coding.read(frame, "x")
    return rows.series(fit.predict(rows.matrix, log=log), name)

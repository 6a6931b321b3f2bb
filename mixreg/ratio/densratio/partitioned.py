"""Dask collections as samples of a density ratio. Their rows stay in their partitions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats
from mixreg.core.partitions import DaskPartitions
from mixreg.formula import lazy
from mixreg.ratio.estimators.blocks import Blocks, draw
from mixreg.ratio.estimators.fitting import RatioFit
from mixreg.ratio.features import CodedRows, FeatureCoding, FeatureTerms
from mixreg.ratio.samples import GivenSample, as_sample

KEPT_ROWS = 5000
"""The random rows of a Dask sample that a result keeps, for its plots."""


class DaskSamples(NamedTuple):
    """Both samples in full, the training frame if it is Dask's, and the rows left out.

    `held` are the samples again, ready for the many passes of a fit.
    """

    blocks: tuple[Blocks, Blocks]
    held: tuple[Blocks, Blocks]
    train: Any
    n_dropped: tuple[int, int]


def read_partitions(
    given: tuple[Any, Any], samples: tuple[GivenSample, GivenSample], terms: FeatureTerms, seed: int
) -> tuple[FeatureCoding, tuple[CodedRows, CodedRows], DaskSamples]:
    """Code two samples, of which one or both are Dask's. `samples` are made of `stand_in`s."""
    frames, sizes, small = [], [], []
    for data, sample in zip(given, samples, strict=True):
        frame, size = None, len(sample.frame)
        if lazy.is_lazy(data):
            frame = _renamed(data, sample.checked(terms.columns))
            reference, size = lazy.reference_rows(frame[terms.columns], terms.factors, seed)
            sample = sample._replace(frame=reference.reindex(columns=sample.frame.columns))
        frames.append(frame)
        sizes.append(size)
        small.append(sample)
    coding, both = FeatureCoding.learn(terms, (small[0], small[1]))
    coded = list(both)

    sources = [Blocks.of(rows.matrix) for rows in coded]
    held, width = list(sources), len(coding.names)
    for at, frame in enumerate(frames):
        if frame is not None:
            pieces = DaskPartitions.of(frame[terms.columns])
            pieces = pieces.transform(partial(_matrix, coding, terms.columns))
            ready = pieces.kept(8 * width * sizes[at])
            lengths = tuple(ready.collect(len))
            sources[at], held[at] = (Blocks(p, lengths, width) for p in (pieces, ready))
            some = draw(held[at], KEPT_ROWS, np.random.default_rng(seed))
            coded[at] = CodedRows(some, np.ones(len(some), bool), pd.RangeIndex(len(some)))
    dropped = sizes[0] - len(held[0]), sizes[1] - len(held[1])
    whole = DaskSamples((sources[0], sources[1]), (held[0], held[1]), frames[0], dropped)
    return coding, (coded[0], coded[1]), whole


def lazy_ratio(data: Any, coding: FeatureCoding, fit: RatioFit, log: bool, name: str) -> Any:
    """Return the ratio at each row of a Dask collection, as a Dask series."""
    columns = coding.columns
    frame = _renamed(data, as_sample(stand_in(data), "x").having(columns, coding.order))
    fit.predict(np.empty((0, len(coding.names))))  # KMM refuses now, and not at compute()
    light = replace(fit, weights=np.empty(0))
    return lazy.map_frame(frame[columns], partial(_ratio, coding, light, log, name))


def stand_in(data: Any) -> Any:
    """Return a sample as it is, or if it is Dask's, an empty one of its kind."""
    if not lazy.is_lazy(data):
        return data
    if isinstance(data, Mapping):
        return lazy.as_frame(data)._meta
    return data._meta if hasattr(data, "index") else np.empty((0, *data.shape[1:]))


def _renamed(data: Any, sample: GivenSample) -> Any:
    frame = lazy.as_frame(data)
    return frame.rename(columns=dict(zip(frame.columns, sample.frame.columns, strict=True)))


def _matrix(coding: FeatureCoding, columns: list[str], frame: pd.DataFrame) -> Floats:
    return coding.code(coding.schema.read(frame, columns)).matrix


def _ratio(
    coding: FeatureCoding, fit: RatioFit, log: bool, name: str, frame: pd.DataFrame, _: int
) -> pd.Series:
    if not len(frame):
        return pd.Series(np.empty(0), frame.index, name=name)
    rows = coding.read(frame, "x")
    return rows.series(fit.predict(rows.matrix, log=log), name)

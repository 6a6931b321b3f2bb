"""Dask collections, which stay where they are while sums and small samples come back.

Dask is imported only once the caller has passed one of its objects.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.limits import LIMITS
from mixreg.core.partitions import DaskPartitions
from mixreg.formula import columns

REFERENCE_ROWS = 20_000


def is_lazy(data: Any) -> bool:
    """Say whether this is a Dask collection, or a dict of them."""
    if isinstance(data, Mapping):
        return any(map(is_lazy, data.values()))
    return type(data).__module__.startswith("dask")


def as_frame(data: Any) -> Any:
    """Return a Dask frame with text column names, from a frame, a series, an array or a dict."""
    import dask.dataframe as dd

    if isinstance(data, Mapping):
        data = dd.concat(
            [
                as_frame(line).iloc[:, 0:1].rename(columns=lambda _, n=name: n)
                for name, line in data.items()
            ],
            axis=1,
        )
    elif not isinstance(data, dd.DataFrame | dd.Series):
        data = dd.from_dask_array(data.rechunk({1: -1}) if data.ndim == 2 else data)
    frame = data.to_frame() if isinstance(data, dd.Series) else data
    return frame.rename(columns={name: str(name) for name in frame.columns})


def only(frame: Any, names: Iterable[str]) -> Any:
    """Return these columns of a Dask frame. Its index may be one of them."""
    names = list(dict.fromkeys(str(columns.column(frame._meta, name).name) for name in names))
    in_index = {name: frame.index for name in names if name not in frame.columns}
    return (frame.assign(**in_index) if in_index else frame)[names]


def reference_rows(
    frame: Any, factors: Collection[str], seed: int, keep_gaps: bool = False
) -> tuple[pd.DataFrame, int]:
    """Return a small sample from which to learn levels and stateful terms, and the frame's rows.

    Beside random complete rows, it has a row for every level and for each column's extremes.
    `factors` are the columns of numbers that have levels too. With `keep_gaps`, incomplete rows
    count as well, and each column's gaps have a row.
    """
    partitions = DaskPartitions.of(frame)
    rows = sum(partitions.collect(len))
    share = REFERENCE_ROWS / max(rows, 1)
    samples = partitions.collect(partial(_sample, share, factors, seed, keep_gaps))
    return pd.concat([sample for sample in samples if len(sample)] or samples), rows


def _sample(
    share: float, factors: Collection[str], seed: int, keep_gaps: bool, frame: pd.DataFrame
) -> pd.DataFrame:
    frame = frame if keep_gaps else frame.dropna()
    chosen = np.random.default_rng(seed).random(len(frame)) < share
    for name, values in frame.items() if len(frame) else ():
        numbers = columns.numbers(values, str(name))
        if numbers is None or name in factors:
            # One level past the limit is enough for the formula to be refused.
            chosen[np.flatnonzero(~values.duplicated())[: LIMITS["columns"] + 1]] = True
        else:
            gaps = np.isnan(numbers)
            chosen[np.flatnonzero(gaps)[:1]] = True
            chosen[[] if gaps.all() else [np.nanargmin(numbers), np.nanargmax(numbers)]] = True
    return frame[chosen]


def map_frame(frame: Any, task: Callable[[pd.DataFrame, int], Any]) -> Any:
    """Return the lazy results of `task` on each partition and its number.

    The task must also take a frame with no rows, which shows the types of its answer.
    """
    meta = task(frame._meta, 0)
    return frame.map_partitions(partial(_on_partition, task, meta.dtypes), meta=meta)


def _on_partition(
    task: Callable[..., Any], dtypes: Any, frame: pd.DataFrame, partition_info: Any = None
) -> Any:
    return task(frame, partition_info["number"] if partition_info else 0).astype(dtypes)

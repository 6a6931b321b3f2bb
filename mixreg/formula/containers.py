"""Columns in polars, Arrow, NumPy or plain Python, as pandas would hold them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from mixreg.core.errors import MixregError


def to_pandas(data: Any) -> Any:
    """Return a frame or a series of another library as pandas's, and anything else as it is."""
    library = type(data).__module__.partition(".")[0]
    if library == "polars":
        if type(data).__name__ == "LazyFrame":
            raise MixregError("A polars LazyFrame has no rows yet. Pass its .collect().")
        if hasattr(data, "get_columns"):
            return pd.DataFrame({each.name: _from_polars(each) for each in data}, copy=False)
        return _from_polars(data) if hasattr(data, "to_numpy") else data
    if library == "pyarrow" and hasattr(data, "to_pandas"):
        return data.to_pandas(types_mapper=_nullable_integers)
    return data.to_pandas() if hasattr(data, "to_pandas") else data


def _nullable_integers(kind: Any) -> Any:
    return {"int64": pd.Int64Dtype(), "uint64": pd.UInt64Dtype()}.get(str(kind))


def _from_polars(series: Any) -> pd.Series:
    # polars's own conversion needs pyarrow, and makes floats of whole numbers beside a null.
    import polars as pl

    kind, name = series.dtype, series.name or None
    if kind in (pl.Categorical, pl.Enum, pl.String):
        texts = series.cast(pl.String)
        levels = kind.categories if kind == pl.Enum else texts.drop_nulls().unique().sort()
        codes = texts.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        if kind == pl.String:
            labels = np.array([*levels.to_list(), None], object)
            return pd.Series(labels[codes], name=name, dtype=object)
        return pd.Series(
            pd.Categorical.from_codes(codes, levels.to_list(), kind == pl.Enum), name=name
        )
    if kind in (pl.Int64, pl.UInt64) and series.null_count():
        whole = pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
        return pd.Series(whole, name=name)
    if kind.is_nested() or kind in (pl.Object, pl.Int128):
        return pd.Series(series.to_list(), name=name, dtype=object)
    return pd.Series(series.to_numpy(), name=name)


def as_column(values: Any, what: str) -> Any:
    """Return a value for each row in a form that pandas keeps exact. One value stays as it is."""
    has_index = isinstance(values, pd.Series | pd.DataFrame)
    values = to_pandas(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series | pd.Index) and not isinstance(values, pd.MultiIndex):
        return values if has_index else values.array
    if isinstance(values, pd.api.extensions.ExtensionArray | Mapping | np.ma.MaskedArray):
        return values
    if isinstance(values, list | tuple) and not any(map(types.is_list_like, values[:1])):
        # pandas would make floats of whole numbers beside a gap.
        has_gaps = types.infer_dtype(values, skipna=False) != "integer"
        is_whole = has_gaps and types.infer_dtype(values) in ("integer", "integer-na")
        return np.array(values, object) if is_whole else values
    if not types.is_list_like(values):
        return values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise MixregError(f"{what} must hold one number or label per row.") from error
    if array.shape[1:] not in ((), (1,)):
        raise MixregError(f"{what} must hold one value per row, but has the shape {array.shape}.")
    return array.reshape(len(array)) if array.ndim else array

"""Values as JSON, with their arrays set aside.

Numbers, text, lists, None and dicts by name stand for themselves. Anything else is an object whose
"is" says what it holds.
"""

import datetime
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.errors import MixregError


class Encoder:
    """Turns a value into JSON, and collects its arrays."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def __call__(self, value: Any) -> Any:
        """Return the JSON form of a value."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"is": "float", "text": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, dict) and all(isinstance(key, str) and key != "is" for key in value):
            return {name: self(part) for name, part in value.items()}
        kind, parts = self._parts(value)
        return {"is": kind} | {name: self(part) for name, part in parts.items()}

    def _parts(self, value: Any) -> tuple[str, Mapping[str, Any]]:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.arrays.append(value)
            return "array", {"number": len(self.arrays) - 1}
        if isinstance(value, tuple):
            return "tuple", {"items": list(value)}
        if isinstance(value, dict):
            return "dict", {"keys": list(value), "values": list(value.values())}
        if isinstance(value, pd.Timestamp | datetime.date):
            return "date" if type(value) is datetime.date else "time", {"text": value.isoformat()}
        if value is pd.NA or value is pd.NaT:
            return "float", {"text": "nan"}
        return _pandas_parts(value)


def _pandas_parts(value: Any) -> tuple[str, Mapping[str, Any]]:
    if isinstance(value, pd.DataFrame):
        columns = [pd.Index(values) for _, values in value.items()]
        return "frame", {"index": value.index, "names": value.columns, "columns": columns}
    if isinstance(value, pd.Series):
        return "series", {"index": value.index, "values": pd.Index(value), "name": value.name}
    if isinstance(value, np.ndarray):
        return "objects", {"items": value.tolist()}
    if not isinstance(value, pd.Index):
        raise MixregError(
            f"A value of type {type(value).__name__} cannot be saved. If it is in the data's "
            "index or a formula, use text or numbers instead."
        )
    name = {"name": value.name}
    if isinstance(value, pd.RangeIndex):
        return "range", name | {"bounds": [value.start, value.stop, value.step]}
    if isinstance(value, pd.MultiIndex):
        return "levels", {"levels": [value.get_level_values(at) for at in range(value.nlevels)]}
    if isinstance(value, pd.CategoricalIndex):
        return "factor", name | {
            "codes": value.codes,
            "levels": value.categories,
            "ordered": value.ordered,
        }
    if isinstance(value, pd.IntervalIndex):
        return "intervals", name | {
            "left": value.left,
            "right": value.right,
            "closed": value.closed,
        }
    if isinstance(value.dtype, pd.DatetimeTZDtype):
        return "zoned", name | {"utc": value.tz_convert(None).to_numpy(), "zone": str(value.tz)}
    values = value.astype(str) if isinstance(value, pd.PeriodIndex) else value
    return "index", name | {"values": values.to_numpy(), "dtype": str(value.dtype)}


_BUILDERS: dict[str, Callable[..., Any]] = {
    "float": lambda text: float(text),
    "tuple": lambda items: tuple(items),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "date": lambda text: datetime.date.fromisoformat(text),
    "time": lambda text: pd.Timestamp(text),
    "objects": lambda items: pd.Series(items, dtype=object).to_numpy(),
    "range": lambda name, bounds: pd.RangeIndex(*bounds, name=name),
    "levels": lambda levels: pd.MultiIndex.from_arrays(levels),
    "factor": lambda name, codes, levels, ordered: pd.Index(
        pd.Categorical.from_codes(codes, levels, ordered), name=name
    ),
    "intervals": lambda name, left, right, closed: pd.IntervalIndex.from_arrays(
        left, right, closed, name
    ),
    "zoned": lambda name, utc, zone: pd.DatetimeIndex(utc, tz="UTC", name=name).tz_convert(zone),
    "index": lambda name, values, dtype: pd.Index(values, dtype, name=name, tupleize_cols=False),
    "series": lambda index, values, name: pd.Series(values, index, name=name),
    "frame": lambda index, names, columns: pd.DataFrame(dict(enumerate(columns)), index).set_axis(
        names, axis=1
    ),
}


def decode(node: Any, array: Callable[[int], np.ndarray]) -> Any:
    """Rebuild a value, given its arrays by number. An object of an unknown kind stays a dict."""
    if isinstance(node, list):
        return [decode(item, array) for item in node]
    if not isinstance(node, dict):
        return node
    parts = {name: decode(part, array) for name, part in node.items()}
    if parts.get("is") == "array":
        return array(int(parts["number"]))
    return _BUILDERS[parts.pop("is")](**parts) if parts.get("is") in _BUILDERS else parts

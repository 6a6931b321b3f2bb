"""Samples as frames with matching columns, whether they came as frames, Series or arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError, suggestion
from mixreg.formula.columns import as_frame, has_column, label, numbers, per_row
from mixreg.formula.containers import to_pandas
from mixreg.formula.lazy import is_lazy
from mixreg.results.numbers import counted, listed


class GivenSample(NamedTuple):
    """A sample, the name of its argument, and whether it came with an index and column names."""

    frame: pd.DataFrame
    argument: str
    indexed: bool = True
    named: bool = True

    def having(self, columns: Sequence[str], order: Sequence[str] = ()) -> "GivenSample":
        """Return the sample with these `columns`. Without names, its own are those of `order`."""
        frame = self.frame
        if not self.named:
            if not order:
                raise MixregError(
                    f"{self.argument} must be a data frame with the columns {listed(columns)}."
                )
            frame = frame.T if frame.shape == (len(order), 1) and not self.indexed else frame
            if frame.shape[1] != len(order):
                raise MixregError(
                    f"{self.argument} has {counted(frame.shape[1], 'column')}, but needs "
                    f"{len(order)}: {listed(order)}."
                )
            frame = frame.set_axis(order, axis=1)
        return self._replace(frame=frame, named=True).checked(columns)

    def checked(self, columns: Sequence[str]) -> "GivenSample":
        """Return the sample, if it has these columns."""
        for name in columns:
            if not has_column(self.frame, name):
                advice = suggestion(name, self.frame.columns)
                raise MixregError(f"{self.argument} has no column {name!r}.{advice}")
        return self


def as_sample(data: Any, argument: str, columns: Sequence[str] = ()) -> GivenSample:
    """Read a sample. A Series is one column, unless its labels are the known `columns`."""
    if is_lazy(data):
        raise MixregError(f"{argument} must be in memory here. Pass {argument}.compute().")
    indexed = isinstance(data, pd.DataFrame | pd.Series)
    data = to_pandas(data)
    if isinstance(data, pd.Series):
        if _is_row(data, columns):
            row = pd.DataFrame([data.to_dict()], [0 if data.name is None else data.name])
            return GivenSample(as_frame(row), argument)
        name = "x" if data.name is None else str(data.name)
        return GivenSample(
            data.to_frame(name), argument, indexed, len(columns) > 1 and name in columns
        )
    is_records = isinstance(data, list) and bool(data) and isinstance(data[0], Mapping)
    has_fields = getattr(getattr(data, "dtype", None), "names", None)
    if isinstance(data, pd.DataFrame | Mapping) or is_records or has_fields:
        return GivenSample(as_frame(data, argument), argument, indexed)
    frame = _array_frame(data, argument)
    names = ["x"] if frame.shape[1] == 1 else [f"x{at + 1}" for at in range(frame.shape[1])]
    return GivenSample(frame.set_axis(names, axis=1), argument, indexed=False, named=False)


def _is_row(values: pd.Series, columns: Sequence[str]) -> bool:
    if values.index.dtype.kind in "iu":
        return len(values) == len(columns) > 1 and set(columns) == set(map(str, values.index))
    return bool(columns) and set(columns) <= set(values.index)


def _array_frame(data: Any, argument: str) -> pd.DataFrame:
    if isinstance(data, pd.api.extensions.ExtensionArray | pd.Index):
        return pd.DataFrame({0: pd.Series(data)})
    values: Any = [data] if isinstance(data, int | float | np.number) else data
    try:
        dimensions = np.ndim(values)
    except ValueError as error:
        raise MixregError(f"The rows of {argument} differ in length.") from error
    if dimensions == 1 and not len(values):
        return pd.DataFrame({0: np.empty(0)})
    if dimensions not in (1, 2):
        advice = " Read a file with pd.read_csv first." if isinstance(data, str) else ""
        found = f"an array of shape {np.shape(data)}" if dimensions else type(data).__name__
        raise MixregError(
            f"{argument} must be a data frame, a Series, or an array of rows, not {found}.{advice}"
        )
    return pd.DataFrame(values, copy=False)


def paired(first: Any, second: Any, arguments: tuple[str, str]) -> tuple[GivenSample, GivenSample]:
    """Read two samples. One without column names takes the other's, by position."""
    one = as_sample(first, arguments[0])
    other = as_sample(second, arguments[1], list(one.frame.columns) if one.named else ())
    if other.named and not one.named:
        one = as_sample(first, arguments[0], list(other.frame.columns))
        return one.having((), list(other.frame.columns)), other
    return one, other.having((), list(one.frame.columns))


def check_same_columns(samples: Sequence[GivenSample], reserved: Sequence[str] = ()) -> None:
    """Refuse samples that differ in their columns, when no formula picks among them."""
    for one, other in (samples[0], samples[-1]), (samples[-1], samples[0]):
        extra = [name for name in one.frame if name not in other.frame and name not in reserved]
        if extra:
            spare = [name for name in other.frame.columns if name not in one.frame.columns]
            raise MixregError(
                f"{one.argument} has {listed(map(repr, extra))}, which {other.argument} lacks."
                f"{suggestion(extra[0], spare)} Columns are matched by name: give both the same, "
                "or pick the features with formula='~ a + b'."
            )


def row_weights(frame: pd.DataFrame, given: Any, argument: str) -> Floats:
    """Return weights that are given as a column's name, or with one value for each row."""
    weights = numbers(values := per_row(frame, given, argument), argument)
    if weights is None or (weights < 0).any():
        cause = "be numbers" if weights is None else "not be negative"
        where = (
            "" if weights is None else f", as in row {label(values.index, np.nanargmin(weights))}"
        )
        raise MixregError(f"{argument} must {cause}{where}.")
    return weights


def weight_columns(sample: GivenSample, given: Any) -> list[str]:
    """Return the column that holds these survey weights, if one does. It is no feature."""
    if isinstance(given, str):
        return [given]
    name = getattr(given, "name", None)
    return [name] if isinstance(name, str) and name in sample.frame.columns else []


def survey_weights(frame: pd.DataFrame, given: Any, argument: str) -> Floats:
    """Return `row_weights`, all of which must be known."""
    weights = row_weights(frame, given, argument)
    if (gaps := np.isnan(weights)).any():
        raise MixregError(
            f"{argument} is missing in row {label(frame.index, gaps.argmax())}. Give it a weight, "
            "which may be 0."
        )
    return weights


def unit_mass(total: float, square: float, rows: int, argument: str) -> float:
    """Return the mean of survey weights, given their sum and that of their squares."""
    if not total**2 >= 2 * square > 0:
        raise MixregError(f"{argument} leave fewer than 2 effective rows.")
    return total / rows

"""Data frames as people have them, read into float64 columns and factors."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api import types

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.core.errors import MixregError, suggestion
from mixreg.formula.containers import as_column, to_pandas
from mixreg.formula.tokens import COLUMN, alias, restore

_NUMBER_KINDS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_TIME_KINDS = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "period"}
_WRITTEN_NUMBER = r"[-+−<>$€£]?\s*(\d[\d ,.']*|[.,]\d+)([eE][-+]?\d+)?\s*%?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WRITTEN_DATE = (
    rf"(\d{{1,4}}[-/.]\d\d?[-/.]|\d\d?[- ]?{_MONTH}[-, ]*|{_MONTH} \d\d?,? )"
    r"\d{1,4}([ T]\d\d?:.*)?"
)
_WRITTEN_MISSING = {"na", "n/a", "nan", "null", "none", "-", ".", "?", "#n/a"}


def as_frame(data: Any, name: str = "data") -> pd.DataFrame:
    """Return a pandas frame with text column names, from any frame or mapping of columns."""
    data = to_pandas(data)
    if isinstance(data, pd.Series):
        is_row = all(isinstance(label, str) for label in data.index) and not isinstance(
            data.name, str
        )
        data = data.to_frame().T if is_row else data.to_frame()
    if isinstance(data, np.ndarray) and data.dtype.names is not None:
        data = {field: data[field] for field in data.dtype.names}
    if isinstance(data, Mapping) and all(map(types.is_scalar, data.values())):
        data = [data]
    is_records = isinstance(data, list) and all(isinstance(row, Mapping) for row in data)
    if is_records and len(data) == 1:
        data = pd.DataFrame([dict(data[0])])
    elif is_records:
        keys = dict.fromkeys(key for row in data for key in row)
        data = {key: [row.get(key) for row in data] for key in keys}
    if isinstance(data, Mapping):
        columns = {key: as_column(values, f"Column {key!r}") for key, values in data.items()}
        try:
            data = pd.DataFrame(columns)
        except (ValueError, TypeError) as error:
            raise MixregError(f"{name} cannot be read as a table: {error}.") from error
    if not isinstance(data, pd.DataFrame):
        raise MixregError(
            f"{name} must be a data frame or a dict of columns, not {type(data).__name__}."
        )
    if all(isinstance(column, str) for column in data.columns):
        return data
    return data.set_axis([str(column) for column in data.columns], axis=1)


def has_column(frame: pd.DataFrame, name: str) -> bool:
    """Say whether a column or a level of the index has that name."""
    return name in frame.columns or name in frame.index.names


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    """Return the one column of that name, or else the level of the index."""
    if not has_column(frame, name):
        raise MixregError(f"The data have no column {name!r}.{suggestion(name, frame.columns)}")
    if name not in frame.columns and frame.index.names.count(name) == 1:
        return frame.index.get_level_values(name).to_series(frame.index)
    values = frame.get(name)
    if not isinstance(values, pd.Series):
        raise MixregError(f"The data have several columns named {name!r}. Rename all but one.")
    return values


def per_row(frame: pd.DataFrame, given: Any, argument: str) -> pd.Series:
    """Return an argument that is a column's name, or else has one value for each row."""
    if isinstance(given, str):
        return column(frame, given if has_column(frame, given) else given.removeprefix("~").strip())
    values = as_column(given, argument)
    shape = (len(values),) if isinstance(values, list | tuple) else np.shape(values)
    if shape != (len(frame),):
        raise MixregError(
            f"{argument} must name a column, or have one value for each of the {len(frame)} rows."
        )
    if isinstance(values, pd.Series) and not values.index.equals(frame.index):
        if not (values.index.is_unique and frame.index.isin(values.index).all()):
            raise MixregError(
                f"{argument} has another index than the data. "
                "Pass its .to_numpy() to match by position."
            )
        return values.loc[frame.index]
    return pd.Series(values, frame.index)


def numbers(values: pd.Series, name: str) -> Floats | None:
    """Return a column as float64, or None if it is text or a factor. Times are counted in days."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype):
        return None
    if dtype.kind == "O" and len(values) and isinstance(values.iloc[0], str):
        return None
    kind = "floating" if dtype.kind in "fiub" else types.infer_dtype(values.dropna())
    if kind in _TIME_KINDS:
        if kind == "period":
            values = values.dt.to_timestamp()
        if not kind.startswith("timedelta"):
            values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")
        values = pd.to_timedelta(values) / pd.Timedelta(days=1)
    elif kind == "complex":
        raise MixregError(f"Column {name!r} is complex. Use its real part or its modulus.")
    elif kind not in _NUMBER_KINDS:
        return None
    floats = values.to_numpy(float, na_value=np.nan)
    if np.isinf(floats).any():
        raise MixregError(
            f"Column {name!r} is infinite in row {label(values.index, np.isinf(floats).argmax())}. "
            "Correct the value, or set it to NaN to leave the row out."
        )
    return floats


def label(index: pd.Index, position: Any) -> str:
    """Return a row's label as the user would type it."""
    return repr(index[[int(position)]].tolist()[0])


def labels(values: pd.Series) -> pd.Series:
    """Return text as a factor, without stray spaces, and with blanks as missing."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    try:
        codes, distinct = _factorised(values)
    except TypeError as error:
        raise MixregError(
            f"Column {values.name!r} must hold one number or label per row."
        ) from error
    texts = [str(text).strip() for text in distinct]
    coded = _recoded(codes, texts, sorted(set(texts) - {""}))
    return pd.Series(coded, values.index, name=values.name, copy=False)


def observed_levels(values: pd.Series) -> list[Any]:
    """Return the values that occur, in the factor's own order or else sorted."""
    codes, distinct = _factorised(values.astype("category"))
    occurs = np.bincount(codes[codes >= 0], minlength=len(distinct)) > 0
    return [plain_level(level) for level in compress(distinct, occurs)]


def as_levels(values: pd.Series, levels: list[Any], name: str) -> pd.Categorical:
    """Code a column by known levels. Any other value is an error."""
    codes, distinct = _factorised(values)
    distinct = list(map(plain_level, distinct))
    coded = _recoded(codes, distinct, levels)
    if (is_unseen := (coded.codes < 0) & (codes >= 0)).any():
        raise unseen_level(name, distinct[codes[is_unseen.argmax()]], levels)
    return coded


def _factorised(values: pd.Series) -> tuple[Ints, list[Any]]:
    array = values.array
    codes, distinct = (
        (array.codes, array.categories) if isinstance(array, pd.Categorical) else array.factorize()
    )
    return codes, distinct.tolist()


def _recoded(codes: Ints, distinct: list[Any], levels: list[Any]) -> pd.Categorical:
    # A value that is no level becomes missing.
    position = {level: code for code, level in enumerate(levels)}
    recode = np.array([position.get(value, -1) for value in distinct] + [-1], np.int32)
    dtype = pd.CategoricalDtype(pd.Index(levels, dtype=object))
    return pd.Categorical.from_codes(recode[codes], dtype=dtype, validate=False)


def unseen_level(name: str, level: Any, levels: list[Any]) -> MixregError:
    """Return the error for a value that is not among a column's levels."""
    known = ", ".join(map(repr, levels[:8])) + (", ..." if len(levels) > 8 else "")
    return MixregError(
        f"Column {restore(name)!r} has the level {level!r}, which the fit has not seen. "
        f"Its levels are {known}."
    )


def plain_level(level: Any) -> Any:
    """Return a level as text or a number, with 3 for 3.0."""
    if isinstance(level, float) and level.is_integer():
        return int(level)
    return level if isinstance(level, str | int | float) else str(level)


class Rows(NamedTuple):
    """The complete rows of a frame, under the columns' aliases, and where they were."""

    clean: pd.DataFrame
    kept: Bools
    frame_index: pd.Index

    def label(self, row: Any) -> str:
        """Return the user's label of one of the complete rows."""
        return label(self.frame_index, np.flatnonzero(self.kept)[row])

    def original(self) -> pd.DataFrame:
        """Return the columns under the user's names, with a row for each row of the frame."""
        spaced = self.clean.set_axis(np.flatnonzero(self.kept)).reindex(range(len(self.kept)))
        return spaced.set_axis(self.frame_index).rename(columns=restore)

    def expand(self, values: np.ndarray) -> np.ndarray:
        """Return values for the complete rows with NaN in place of the others."""
        if len(values) == len(self.kept):
            return values
        expanded = np.full((len(self.kept), *values.shape[1:]), np.nan)
        expanded[self.kept] = values
        return expanded


@dataclass(frozen=True)
class Schema:
    """The columns that a fit read: for each its levels, or None if it holds numbers."""

    levels: dict[str, list[Any] | None]

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        names: Iterable[str],
        factors: Collection[str] = (),
        usable: Bools | None = None,
    ) -> tuple[Self, Rows]:
        """Read columns for a fit. Those named in `factors` may be text that looks like numbers.

        A row is kept if it is complete and `usable`, and a level only if a kept row has it.
        """
        read = {name: _read(column(frame, name), name, name in factors) for name in names}
        kept = _complete(read, len(frame)) & (True if usable is None else usable)
        if not kept.any():
            empty = [name for name, values in read.items() if len(frame) and pd.isna(values).all()]
            cause = (
                f"Column {empty[0]!r} has no values" if empty else "The data have no complete row"
            )
            raise MixregError(f"{cause}, so there is nothing to fit.")
        schema = cls(
            {
                name: observed_levels(values[kept]) if isinstance(values, pd.Series) else None
                for name, values in read.items()
            }
        )
        rows = schema._rows(read, kept, frame.index)
        # A copy, so that later edits to the frame cannot reach the result.
        return schema, rows._replace(clean=rows.clean.copy())

    def read(self, frame: pd.DataFrame, names: Iterable[str], usable: Bools | None = None) -> Rows:
        """Read these columns of new data as the fit read them."""
        read: dict[str, Any] = {}
        for name in names:
            values = column(frame, name)
            floats = numbers(values, name)
            if (levels := self.levels[name]) is not None:
                # Long IDs were read as text, and so were the short ones among them.
                were_ids = isinstance(levels[0], str) and levels[0].isdecimal()
                is_text = floats is None or _are_long_ids(values, -1 if were_ids else 2**53)
                read[name] = labels(values) if is_text else pd.Series(floats)
            elif floats is None:
                raise MixregError(
                    f"Column {name!r} held numbers in the fit, but is text or a factor here."
                )
            else:
                read[name] = floats
        kept = _complete(read, len(frame)) & (True if usable is None else usable)
        return self._rows(read, kept, frame.index)

    def _rows(self, read: dict[str, Any], kept: Bools, index: pd.Index) -> Rows:
        clean, is_whole = {}, kept.all()
        for name, values in read.items():
            values, levels = values if is_whole else values[kept], self.levels[name]
            clean[alias(COLUMN, name)] = (
                values if levels is None else as_levels(values, levels, name)
            )
        return Rows(pd.DataFrame(clean, pd.RangeIndex(int(kept.sum())), copy=False), kept, index)


def _complete(read: dict[str, Any], rows: int) -> Bools:
    kept = np.ones(rows, bool)
    for values in read.values():
        kept &= ~pd.isna(getattr(values, "array", values))
    return kept


def _are_long_ids(values: pd.Series, longest_short: int = 2**53) -> bool:
    # As floats, neighbouring ones would become one.
    is_whole = values.dtype.kind in "iu" or (
        values.dtype == object and types.infer_dtype(values) in ("integer", "integer-na")
    )
    return is_whole and bool((values.dropna().abs() > longest_short).any())


def _check_ids_are_whole(values: pd.Series, name: str) -> None:
    if (
        values.dtype.kind == "f"
        and (values.abs() >= 2**53).any()
        and np.isfinite(values.abs().max())
    ):
        raise MixregError(
            f"{name} holds IDs as floats above 2**53, where neighbouring ones become one. "
            "Read them as text, or with dtype='Int64'."
        )


def identities(values: pd.Series, argument: str) -> Floats:
    """Return a number for each label, the same in every partition, or NaN where it is missing."""
    _check_ids_are_whole(values, argument)
    tidy = values if values.dtype.kind in "fiubmM" else labels(values)
    # 52 bits of a hash fit a float exactly.
    hashes = pd.util.hash_pandas_object(tidy, index=False).to_numpy() >> np.uint64(12)
    return np.where(tidy.isna(), np.nan, hashes)


def _read(values: pd.Series, name: str, is_factor: bool) -> Floats | pd.Series:
    floats = None if is_factor and _are_long_ids(values) else numbers(values, name)
    if floats is not None:
        return floats
    factor = labels(values)
    if is_factor or factor is values:
        return factor
    texts = pd.Series(factor.cat.categories, dtype=object)
    if texts.str.fullmatch(_WRITTEN_DATE).sum() > len(texts) / 2:
        raise MixregError(
            f"Column {name!r} holds dates as text, such as {texts.iloc[0]!r}. Convert it with "
            f"pd.to_datetime for a trend, or write C({name}) for a factor."
        )
    is_number = texts.str.fullmatch(_WRITTEN_NUMBER).to_numpy(bool)
    is_gap = texts.str.lower().isin(_WRITTEN_MISSING).to_numpy()
    if is_number.sum() > (~is_number & ~is_gap).sum():
        unreadable = texts[pd.to_numeric(texts, errors="coerce").isna()]
        example = (unreadable if len(unreadable) else texts).iloc[0]
        raise MixregError(
            f"Column {name!r} looks like numbers but holds text, such as {example!r}. Read it as "
            "numbers (see decimal= and na_values= of pd.read_csv), "
            f"or write C({name}) for a factor."
        )
    return factor

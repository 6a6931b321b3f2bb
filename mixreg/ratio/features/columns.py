"""The samples' columns as floats: numbers, or the codes of levels, with NaN for a gap."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arrays import Bools, Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import (
    column,
    labels,
    numbers,
    plain_level,
    unseen_level,
)

UNSEEN = -1.0
"""The code of a level that the fit has not seen."""
Levels = dict[str, list[Any] | None]


def read_column(frame: pd.DataFrame, name: str, levels: list[Any] | None) -> Floats:
    """Return a column of numbers, or with `levels` its codes."""
    values = column(frame, name)
    if levels is None:
        floats = numbers(values, name)
        if floats is None and labels(values).notna().any():
            raise MixregError(
                f"Column {name!r} held numbers in the fit, but is text or a factor here."
            )
        return np.full(len(values), np.nan) if floats is None else floats
    try:
        codes, distinct = values.factorize()
    except TypeError:
        codes, distinct = labels(values).factorize()  # which says what is wrong
    position: dict[Any, float] = {level: code for code, level in enumerate(levels)}
    found = [position.get(value, position.get(str(value))) for value in distinct.tolist()]
    # Most values are levels as they stand, and tidying takes longer than a row may.
    if None in found:
        raw = pd.Series(distinct, name=name)
        tidy = labels(raw) if (floats := numbers(raw, name)) is None else floats
        found = [
            code if code is not None else np.nan if pd.isna(value) else position.get(value, UNSEEN)
            for code, value in zip(found, tidy, strict=True)
        ]
    return np.array([*found, np.nan], float)[codes]


def complete_rows(columns: dict[str, Floats], needed: Iterable[str], usable: Bools | None) -> Bools:
    """Return the `usable` rows that have no gap in the `needed` columns."""
    kept = np.ones(len(next(iter(columns.values()))), bool) if usable is None else usable.copy()
    for name in needed:
        kept &= ~np.isnan(columns[name])
    return kept


def unseen_rows(
    frame: pd.DataFrame, codes: Mapping[str, Floats], levels: Levels, refuse: bool
) -> Bools:
    """Return the rows that have a level which the fit has not seen, or `refuse` them."""
    found = np.zeros(len(frame), bool)
    for name, values in codes.items():
        if (known := levels[name]) is not None and (new := values == UNSEEN).any():
            if refuse:
                level = plain_level(column(frame, name).iloc[[new.argmax()]].tolist()[0])
                advice = "Pass unseen='nan' for the answers at the other rows."
                raise MixregError(f"{unseen_level(name, level, known)} {advice}")
            found |= new
    return found


def single_precision(values: Floats) -> Floats:
    """Round to single precision, as far as its range goes."""
    with np.errstate(over="ignore", under="ignore"):
        rounded = values.astype(np.float32).astype(float)
    return np.where(np.abs(rounded - values) <= 1e-6 * np.abs(values), rounded, values)

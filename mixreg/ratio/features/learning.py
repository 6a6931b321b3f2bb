"""How to code two samples alike: their levels, gaps, constants and precision."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core import limits
from mixreg.core.arrays import Bools, Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Schema, column, observed_levels
from mixreg.formula.tokens import COLUMN, alias
from mixreg.ratio.features.coding import FeatureCoding
from mixreg.ratio.features.columns import (
    Levels,
    complete_rows,
    read_column,
    single_precision,
)
from mixreg.ratio.features.rows import CodedRows
from mixreg.ratio.features.samples import GivenSample
from mixreg.ratio.features.terms import FeatureTerms
from mixreg.results.numbers import counted, listed

MOST_FEATURES = 5000
_LEAST_GAPS = 20
"""Fewer training rows than this cannot stand in for a much larger share of test rows with a gap."""


def learn_coding(
    terms: FeatureTerms,
    samples: Sequence[GivenSample],
    usable: Sequence[Bools | None] = (None, None),
    *,
    keep_gaps: bool = False,
    keep_constants: bool = False,
) -> tuple[FeatureCoding, list[CodedRows]]:
    """Return the coding of the samples together, and the features of their `usable` rows."""
    if not (names := terms.columns):
        raise MixregError("There are no features to compare. Give at least one column.")
    _check_count(len(names))
    frames, usable = [sample.frame for sample in samples], usable[: len(samples)]
    read, declared = _learn_levels(samples, names, terms.factors, usable, keep_gaps)
    levels = read | {name: declared[name] for name in terms.plain}
    kept, values = [], {name: list[Floats]() for name in names}
    for sample, mask in zip(samples, usable, strict=True):
        columns = _read_all(sample, levels)
        kept.append(complete_rows(columns, () if keep_gaps else columns, mask))
        _check_rows(sample, columns, kept[-1])
        for name in names:
            values[name].append(columns[name][kept[-1]])
    rounded = [name for name in names if not levels[name] and _differ_in_precision(values[name])]
    gaps, notes = _gaps(values)
    for name in terms.plain:
        _check_levels(name, levels[name], values[name])
    constant = [name for name in terms.plain if name not in gaps and _is_constant(values[name])]
    if keep_constants or len(constant) == len(terms.plain) + len(terms.calls):
        constant = []
    notes += [f"Left out for being constant: {listed(constant)}."] * bool(constant)
    plain = {name: levels[name] for name in terms.plain if name not in constant}
    order = list(frames[0].columns)
    if order != names and samples[0].named:
        order = names if len(names) == 1 else []
    coding = FeatureCoding(Schema(read), plain, None, order, notes, gaps, rounded, {})
    if terms.calls:
        coding = coding.with_calls(terms, frames, kept)
    _check_count(len(coding.names))
    return coding, [coding.code(*each) for each in zip(frames, kept, strict=True)]


def _learn_levels(
    samples: Sequence[GivenSample],
    names: list[str],
    factors: list[str],
    usable: Sequence[Bools | None],
    keep_gaps: bool,
) -> tuple[Levels, Levels]:
    """Return each column's levels or None, and the same with levels for the declared `factors`.

    Only `usable` rows count, and only complete ones unless gaps are kept.
    """
    seen: dict[str, list[tuple[str, bool, pd.Series]]] = {name: [] for name in names}
    frames = [sample.checked(names).frame for sample in samples]
    # A column of numbers in every sample has no levels to learn.
    coded = [
        name
        for name in names
        if name in factors or any(column(frame, name).dtype.kind not in "fiub" for frame in frames)
    ]
    for sample, frame, mask in zip(samples, frames, usable, strict=True):
        together = [names] if coded else []
        if keep_gaps:
            together = [[name] for name in coded if column(frame, name).notna().any()]
        for part in together:
            try:
                schema, rows = Schema.learn(frame, part, factors, mask)
            except MixregError as error:
                raise MixregError(f"In {sample.argument}: {error}") from None
            for name, levels in schema.levels.items():
                seen[name].append(
                    (sample.argument, levels is not None, rows.clean[alias(COLUMN, name)])
                )
    read: Levels = dict.fromkeys(names)
    declared: Levels = dict.fromkeys(names)
    for name, found in seen.items():
        kinds = {is_factor: argument for argument, is_factor, _ in found}
        if True in kinds:
            levels = [level for *_, values in found for level in observed_levels(values)]
            if False in kinds and any(isinstance(level, str) for level in levels):
                raise MixregError(
                    f"Column {name!r} holds numbers in {kinds[False]} but text in {kinds[True]}. "
                    "Give it one type in both."
                )
            read[name] = declared[name] = list(dict.fromkeys(levels))
        elif found and name in factors:
            declared[name] = observed_levels(pd.concat([values for *_, values in found]))
    return read, declared


def _read_all(sample: GivenSample, levels: Levels) -> dict[str, Floats]:
    try:
        return {name: read_column(sample.frame, name, known) for name, known in levels.items()}
    except MixregError as error:
        raise MixregError(f"In {sample.argument}: {error}") from None


def _differ_in_precision(samples: Sequence[Floats]) -> bool:
    """Say whether one sample of a column was kept in single precision, and another not.

    Equal values would then differ, which is a shift to any model that looks closely enough.
    """
    for one, other in zip(samples, samples[::-1], strict=True):
        # Whole numbers are exact in either precision, so one look at a few rows settles most.
        head = one[:1000]
        if (head % 1 > 0).any() and np.array_equal(head, single_precision(head), equal_nan=True):
            rounded = single_precision(other)
            if np.isin(rounded[rounded != other], one).any():
                return True
    return False


def _gaps(values: dict[str, list[Floats]]) -> tuple[dict[str, bool], list[str]]:
    """Return the columns that have gaps, whether each gets an indicator, and a note."""
    gaps, lopsided = {}, []
    for name, samples in values.items():
        first, last = np.isnan(samples[0]), np.isnan(samples[-1])
        if first.all() and last.all():
            raise MixregError(f"Column {name!r} has no values. Leave it out.")
        if first.any() or last.any():
            gaps[name] = bool(first.sum() >= _LEAST_GAPS or last.mean() <= 3 * first.mean())
            if not gaps[name] and last.mean() >= 0.01:
                lopsided.append(f"{name} ({100 * last.mean():.3g}%)")
    note = (
        f"Test rows have gaps in {listed(lopsided)}, and hardly any training rows do. So those "
        "rows are matched on their other columns."
    )
    return gaps, [note] * bool(lopsided)


def _is_constant(samples: list[Floats]) -> bool:
    first = float(samples[0][0])
    if any(abs(values[-1] - first) > 1e-6 * abs(first) for values in samples):
        return False
    samples = list(map(single_precision, samples)) if _differ_in_precision(samples) else samples
    return all((values == samples[0][0]).all() for values in samples)


def _check_rows(sample: GivenSample, columns: dict[str, Floats], kept: Bools) -> None:
    if not kept.any():
        empty = [name for name, values in columns.items() if len(kept) and np.isnan(values).all()]
        cause = f"column {empty[0]!r} has no values" if empty else "there is no complete row"
        raise MixregError(f"In {sample.argument} {cause}, so there is nothing to fit.")


def _check_count(features: int) -> None:
    if features > MOST_FEATURES:
        raise MixregError(
            f"The samples have {features:,} features, and the limit is {MOST_FEATURES:,}. "
            "Each row must be an observation, and each column a variable."
        )


def _check_levels(name: str, levels: list[Any] | None, codes: list[Floats]) -> None:
    if levels is None:
        return
    advice = " If it is an ID, leave it out; if it holds dates, convert it with pd.to_datetime."
    if len(levels) >= len(codes[0]) > 10 and len(np.unique(codes[0])) == len(codes[0]):
        raise MixregError(f"Every row has its own level of column {name!r}.{advice}")
    cause = f"The {counted(len(levels), 'level')} of column {name!r} make"
    limits.check("columns", len(levels), cause, advice)
    limits.check_memory(16 * len(levels) * sum(map(len, codes)), cause, advice)

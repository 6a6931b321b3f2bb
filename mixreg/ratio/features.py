"""Two samples' columns as the numeric features that kernels see, coded alike in both."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mixreg.core import limits
from mixreg.core.arrays import Bools, Floats
from mixreg.core.errors import MixregError
from mixreg.core.state import State, require
from mixreg.formula.columns import Rows, Schema, as_levels, observed_levels
from mixreg.formula.matrices import Design, declared_factors, terms_of
from mixreg.formula.sources import Sources
from mixreg.formula.state import design_state, read_design, read_schema
from mixreg.formula.tokens import COLUMN, alias, aliased
from mixreg.ratio.samples import GivenSample, as_sample, check_same_columns
from mixreg.results.numbers import counted, listed

MOST_FEATURES = 5000
_PLAIN = re.compile(rf"{COLUMN}0x\w*|(?:C|factor|as_factor)\({COLUMN}0x\w*\)")


class FeatureTerms(NamedTuple):
    """The `plain` columns, and the `calls`: translated terms that must be computed."""

    plain: list[str]
    calls: list[str]
    factors: list[str]
    captured: dict[str, Any]

    @classmethod
    def of(
        cls, formula: object, samples: tuple[GivenSample, GivenSample], scope: Mapping[str, Any]
    ) -> Self:
        """Read a formula with no response. None stands for every column."""
        if formula is None:
            check_same_columns(*samples)
            return cls(list(samples[0].frame.columns), [], [], {})
        sources = Sources.of(samples[0].frame, scope, one_sided={"formula": [formula]})
        return cls.among([str(term) for term in terms_of(*sources.predictors)], sources.captured)

    @classmethod
    def among(cls, terms: Sequence[str], captured: dict[str, Any]) -> Self:
        """Sort translated terms into plain columns and calls."""
        plain = aliased(COLUMN, " ".join(filter(_PLAIN.fullmatch, terms)))
        calls = [term for term in terms if term != "1" and not _PLAIN.fullmatch(term)]
        factors = declared_factors(terms)
        return cls(plain, calls, factors, captured)

    @property
    def columns(self) -> list[str]:
        """Every column that is read."""
        return list(dict.fromkeys(self.plain + aliased(COLUMN, " ".join(self.calls))))


@dataclass(frozen=True, eq=False)
class CodedRows:
    """The features of a sample's complete rows, and where those rows were."""

    matrix: Floats
    kept: Bools
    index: pd.Index

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        """Rebuild the rows from their fields."""
        index = state.get("index", pd.Index)
        kept = state.array("kept", len(index), dtype=bool)
        return cls(state.array("matrix", kept.sum(), width), kept, index)

    @property
    def n_dropped(self) -> int:
        """The number of rows with a missing value."""
        return len(self.kept) - len(self.matrix)

    def series(self, values: Floats, name: str) -> pd.Series:
        """Return a value for each row of the sample, with NaN where it was incomplete."""
        spaced = np.full(len(self.kept), np.nan)
        spaced[self.kept] = values
        return pd.Series(spaced, self.index, name=name, copy=False)


@dataclass(frozen=True, eq=False)
class FeatureCoding:
    """How rows become features.

    A factor gets an indicator for every level, since distances would otherwise depend on which
    level is the baseline. Two levels need only one, and then equal a column of 0 and 1.

    Attributes
    ----------
    schema : Schema
        The columns that are read.
    plain : dict
        The columns that are features as they stand, each with its levels or None.
    design : Design or None
        The other terms, after an intercept.
    order : list of str
        The columns that an array stands for. Empty if that would be a guess.
    notes : list of str
        What was left out.
    """

    schema: Schema
    plain: dict[str, list[Any] | None]
    design: Design | None
    order: list[str]
    notes: list[str]

    @classmethod
    def learn(
        cls,
        terms: FeatureTerms,
        samples: tuple[GivenSample, GivenSample],
        usable: Bools | None = None,
    ) -> tuple[Self, tuple[CodedRows, CodedRows]]:
        """Return the coding of two samples together, and the features of each.

        Only the `usable` rows of the first sample count.
        """
        if not (columns := terms.columns):
            raise MixregError("There are no features to compare. Give at least one column.")
        _check_count(len(columns))
        schema, rows = _read_both(samples, columns, terms.factors, usable)
        plain, constant = {}, []
        for name in terms.plain:
            levels, values = schema.levels[name], [r.clean[alias(COLUMN, name)] for r in rows]
            if levels is None and name in terms.factors:
                levels = observed_levels(pd.concat(values))
            if levels is not None:
                _check_levels(name, levels, values[0], sum(map(len, values)))
            plain[name] = levels
            if len(levels) == 1 if levels else _is_constant([v.to_numpy() for v in values]):
                constant.append(name)
        notes = []
        if constant and len(constant) < len(plain) + len(terms.calls):
            plain = {name: levels for name, levels in plain.items() if name not in constant}
            notes.append(f"Left out for being constant: {listed(constant)}.")
        design = None
        if terms.calls:
            source = " + ".join(["1", *terms.calls])
            design, _ = Design.learn(source, terms.captured, _pooled(rows))
        everything = list(samples[0].frame.columns)
        order = everything if everything == columns or not samples[0].named else []
        coding = cls(schema, plain, design, order or (columns if len(columns) == 1 else []), notes)
        _check_count(len(coding.names))
        return coding, (coding.code(rows[0]), coding.code(rows[1]))

    def to_state(self) -> dict[str, Any]:
        """Return the levels and the terms."""
        design = self.design and design_state(self.design)
        return vars(self) | {"schema": self.schema.levels, "design": design}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a coding."""
        schema, plain = read_schema(state.part("schema")), read_schema(state.part("plain")).levels
        design = read_design(state.part("design")) if state.has("design") else None
        coding = cls(schema, plain, design, state.items("order", str), state.items("notes", str))
        require(set(coding.columns) <= set(schema.levels))
        return coding

    @property
    def names(self) -> list[str]:
        """The names of the features."""
        names = [
            label
            for name, levels in self.plain.items()
            for label in ([name] if levels is None else [f"{name}[{v}]" for v in _shown(levels)])
        ]
        return names + (self.design.names[1:] if self.design else [])

    @property
    def columns(self) -> list[str]:
        """The columns that new rows need."""
        return list(dict.fromkeys([*self.plain, *(self.design.columns if self.design else [])]))

    def read(self, data: Any, argument: str) -> CodedRows:
        """Return the features of new rows."""
        columns = self.columns
        sample = as_sample(data, argument, columns).having(columns, self.order)
        return self.code(self.schema.read(sample.frame, columns))

    def code(self, rows: Rows) -> CodedRows:
        """Return the features of rows that the schema has read."""
        matrix, at = np.empty((len(rows.clean), len(self.names))), 0
        for name, levels in self.plain.items():
            values = rows.clean[alias(COLUMN, name)]
            if levels is None:
                block = values.to_numpy()[:, None]
            else:
                shown = np.arange(len(levels))[-len(_shown(levels)) :]
                block = as_levels(values, levels, name).codes[:, None] == shown
            matrix[:, at : at + block.shape[1]] = block
            at += block.shape[1]
        if self.design:
            matrix[:, at:] = self.design.matrix(rows)[1:].T
        return CodedRows(matrix, rows.kept, rows.frame_index)

    def centers(self, given: Any) -> Any:
        """Return the argument `centers` as a count, or as rows of features."""
        if given is None or np.isscalar(given):
            return given
        if isinstance(given, pd.DataFrame) and list(given.columns) == self.names != self.columns:
            return given.to_numpy(float)  # the centres of another fit, coded already
        points = self.read(given, "centers")
        if points.n_dropped:
            raise MixregError("centers has missing values.")
        return points.matrix


def _shown(levels: list[Any]) -> list[Any]:
    return levels[1:] if len(levels) == 2 else levels


def _is_constant(samples: list[Floats]) -> bool:
    return all((values == samples[0][0]).all() for values in samples)


def _check_count(features: int) -> None:
    if features > MOST_FEATURES:
        raise MixregError(
            f"The samples have {features:,} features, and the limit is {MOST_FEATURES:,}. "
            "Each row must be an observation, and each column a variable."
        )


def _check_levels(name: str, levels: list[Any], values: pd.Series, rows: int) -> None:
    advice = " If it is an ID, leave it out; if it holds dates, convert it with pd.to_datetime."
    if len(levels) >= len(values) > 10 and values.is_unique:
        raise MixregError(f"Every row has its own level of column {name!r}.{advice}")
    cause = f"The {counted(len(levels), 'level')} of column {name!r} make"
    limits.check("columns", len(levels), cause, advice)
    limits.check_memory(16 * len(levels) * rows, cause, advice)


def _read_both(
    samples: tuple[GivenSample, GivenSample],
    columns: list[str],
    factors: list[str],
    usable: Bools | None,
) -> tuple[Schema, list[Rows]]:
    frames, learnt = [sample.checked(columns).frame for sample in samples], []
    for sample, frame, mask in zip(samples, frames, (usable, None), strict=True):
        try:
            learnt.append(Schema.learn(frame, columns, factors, mask))
        except MixregError as error:
            raise MixregError(f"In {sample.argument}: {error}") from None
    levels: dict[str, list[Any] | None] = {}
    for name in columns:
        found = [schema.levels[name] for schema, _ in learnt]
        if (found[0] is None) != (found[1] is None):
            numeric = found.index(None)
            if any(isinstance(level, str) for level in found[1 - numeric] or ()):
                raise MixregError(
                    f"Column {name!r} holds numbers in {samples[numeric].argument} but text in "
                    f"{samples[1 - numeric].argument}. Give it one type in both."
                )
            found[numeric] = observed_levels(learnt[numeric][1].clean[alias(COLUMN, name)])
        levels[name] = found[0] and list(dict.fromkeys([*found[0], *(found[1] or ())]))
    pooled = Schema(levels)
    return pooled, [
        rows if schema == pooled else pooled.read(frame, columns, rows.kept)
        for (schema, rows), frame in zip(learnt, frames, strict=True)
    ]


def _pooled(rows: list[Rows]) -> Rows:
    clean = pd.concat([each.clean for each in rows], ignore_index=True)
    first, second = (each.frame_index[each.kept].to_flat_index().astype(object) for each in rows)
    return Rows(clean, np.ones(len(clean), bool), first.append(second))

"""How rows become the numeric features that the estimators see."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mixreg.core.arrays import Bools, Floats
from mixreg.core.errors import MixregError
from mixreg.core.state import State, require
from mixreg.formula.columns import Rows, Schema
from mixreg.formula.matrices import Design
from mixreg.formula.state import design_state, read_design, read_schema
from mixreg.formula.tokens import COLUMN, aliased
from mixreg.ratio.estimators.scaling import FeatureLayout
from mixreg.ratio.features.columns import (
    UNSEEN,
    Levels,
    complete_rows,
    read_column,
    single_precision,
    unseen_rows,
)
from mixreg.ratio.features.rows import CodedRows
from mixreg.ratio.features.samples import as_sample
from mixreg.ratio.features.terms import FeatureTerms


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
    gaps : dict
        The columns whose gaps are kept, as NaN. Each says whether a feature indicates them.
    rounded : list of str
        The columns that are read in single precision, as one sample had them.
    fillers : dict
        A value of each column of the design, which stands in for a gap while terms are computed.
    """

    schema: Schema
    plain: Levels
    design: Design | None
    order: list[str]
    notes: list[str]
    gaps: dict[str, bool]
    rounded: list[str]
    fillers: dict[str, float]

    def with_calls(
        self, terms: FeatureTerms, frames: list[pd.DataFrame], kept: list[Bools]
    ) -> Self:
        """Return the coding with the `calls` of these terms, learnt from all the `kept` rows."""
        pooled, parts = {}, list(zip(frames, kept, strict=True))
        for name in aliased(COLUMN, " ".join(terms.calls)):
            levels = self.schema.levels[name]
            pooled[name] = np.concatenate([self._column(f, name, levels)[k] for f, k in parts])
        first, *others = (frame.index[rows].to_flat_index().astype(object) for frame, rows in parts)
        coding = replace(self, fillers={name: v[~np.isnan(v)][0] for name, v in pooled.items()})
        rows = coding._filled(pooled, first.append(others))
        design, _ = Design.learn(" + ".join(["1", *terms.calls]), terms.captured, rows)
        return replace(coding, design=design)

    def to_state(self) -> dict[str, Any]:
        """Return the levels and the terms."""
        design = self.design and design_state(self.design)
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | {"schema": self.schema.levels, "design": design}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a coding."""
        schema, plain = read_schema(state.part("schema")), read_schema(state.part("plain")).levels
        design = read_design(state.part("design")) if state.has("design") else None
        order, notes, rounded = (state.items(name, str) for name in ("order", "notes", "rounded"))
        gaps, fillers = state.part("gaps"), state.part("fillers")
        marked = {name: gaps.get(name, bool) for name in gaps.entries}
        values = {name: fillers.number(name) for name in fillers.entries}
        coding = cls(schema, plain, design, order, notes, marked, rounded, values)
        require(set(coding.columns) <= set(schema.levels) and set(marked) <= set(coding.columns))
        return coding

    @cached_property
    def sources(self) -> list[tuple[str, list[str]]]:
        """The name of each feature, and the columns that it comes from."""
        found = [
            (label, [name])
            for name, levels in self.plain.items()
            for label in ([name] if levels is None else [f"{name}[{v}]" for v in _shown(levels)])
        ]
        if self.design:
            terms = zip(self.design.names[1:], self.design.terms[1:], strict=True)
            found += [(label, aliased(COLUMN, term)) for label, term in terms]
        return found + [
            (f"{name}[missing]", [name]) for name, marked in self.gaps.items() if marked
        ]

    @property
    def names(self) -> list[str]:
        """The names of the features."""
        return [name for name, _ in self.sources]

    @cached_property
    def columns(self) -> list[str]:
        """The columns that new rows need."""
        return list(dict.fromkeys([*self.plain, *(self.design.columns if self.design else [])]))

    @cached_property
    def places(self) -> dict[str, slice]:
        """Where each plain column's features are."""
        ends = np.cumsum(
            [0, *(len(_shown(levels)) if levels else 1 for levels in self.plain.values())]
        )
        return {name: slice(*ends[at : at + 2]) for at, name in enumerate(self.plain)}

    @property
    def layout(self) -> FeatureLayout:
        """Which features belong to one factor, and which have gaps that no feature indicates."""
        starts = np.ones(len(self.sources), int)
        for place in self.places.values():
            starts[place][1:] = 0
        unmarked = [not all(self.gaps.get(name, True) for name in used) for _, used in self.sources]
        return FeatureLayout(np.cumsum(starts) - 1, np.array(unmarked))

    @property
    def variables(self) -> Levels:
        """The plain columns and the design's features, each with its levels or None."""
        return self.plain | dict.fromkeys(self.design.names[1:] if self.design else [])

    def variables_of(self, matrix: Floats) -> Floats:
        """Return the `variables` of rows of features, with a factor as its codes."""
        found, end = [], 0
        for name, levels in self.plain.items():
            block, end = matrix[:, self.places[name]], self.places[name].stop
            if levels:
                codes = block @ np.arange(len(levels))[-block.shape[1] :]
                block = np.where(block[:, 0] == UNSEEN, UNSEEN, codes)
            found.append(block)
        count = len(self.design.names) - 1 if self.design else 0
        return np.column_stack([*found, matrix[:, end : end + count]])

    def read(self, data: Any, argument: str, unseen: str = "error") -> CodedRows:
        """Return the features of new rows."""
        sample = as_sample(data, argument, self.columns).having(self.columns, self.order)
        return self.code(sample.frame, unseen=unseen)

    def code(
        self, frame: pd.DataFrame, usable: Bools | None = None, unseen: str = "error"
    ) -> CodedRows:
        """Return the features of a frame's `usable` rows.

        A new level is an "error", or its row is left out as "nan". A row with a gap is left out,
        unless the fit saw gaps in that column. "keep" keeps both kinds of row, and gives the
        indicators of a new level the value `UNSEEN`.
        """
        levels = {name: self.schema.levels[name] for name in self.columns} | self.plain
        columns = {name: self._column(frame, name, known) for name, known in levels.items()}
        kept = complete_rows(
            columns, [] if unseen == "keep" else columns.keys() - self.gaps.keys(), usable
        )
        if unseen != "keep":
            among = {name: np.where(kept, columns[name], 0) for name in columns if levels[name]}
            kept &= ~unseen_rows(frame, among, levels, refuse=unseen == "error")
        if not kept.all():
            columns = {name: values[kept] for name, values in columns.items()}
        matrix, at = np.empty((kept.sum(), len(self.sources))), 0
        for name, place in self.places.items():
            block, at = columns[name][:, None], place.stop
            if known := levels[name]:
                shown = np.arange(len(known))[place.start - place.stop :]
                block = np.where(block >= 0, block == shown, block)
            matrix[:, place] = block
        if self.design:
            made = self._terms(self.design, frame, kept)
            matrix[:, at : (at := at + made.shape[1])] = made
        for marker, name in enumerate(filter(self.gaps.get, self.gaps), at):
            matrix[:, marker] = np.isnan(columns[name])
        originals = [values for name, values in columns.items() if name not in self.plain]
        return CodedRows(
            matrix, kept, frame.index, np.column_stack(originals) if originals else None
        )

    def _column(self, frame: pd.DataFrame, name: str, levels: list[Any] | None) -> Floats:
        values = read_column(frame, name, levels)
        return single_precision(values) if name in self.rounded else values

    def _terms(self, design: Design, frame: pd.DataFrame, kept: Bools) -> Floats:
        """Return the design's features. A gap blanks only those that its column is in."""
        columns = {}
        for name in design.columns:
            values = self._column(frame, name, levels := self.schema.levels[name])[kept]
            columns[name] = np.where(values == UNSEEN, np.nan, values) if levels else values
        made = design.matrix(self._filled(columns, frame.index[kept]))[1:]
        for values, term in zip(made, design.terms[1:], strict=True):
            for name in aliased(COLUMN, term):
                values[np.isnan(columns[name])] = np.nan
        return made.T

    def _filled(self, columns: dict[str, Floats], index: pd.Index) -> Rows:
        """Return rows whose gaps repeat the column's other values, so that knots stay put."""
        filled: dict[str, Any] = {}
        for name, values in columns.items():
            if (gaps := np.isnan(values)).any():
                donors = [self.fillers[name]] if gaps.all() else values[~gaps]
                values = values.copy()
                values[gaps] = np.resize(donors, gaps.sum())
            filled[name] = values
            if levels := self.schema.levels[name]:
                filled[name] = pd.Categorical.from_codes(
                    values.astype(int), pd.Index(levels, dtype=object)
                )
        return self.schema.read(pd.DataFrame(filled, index), columns)

    def centers(self, given: Any) -> Any:
        """Return the argument `centers` as a count, or as rows of features."""
        if given is None or np.isscalar(given):
            return given
        if isinstance(given, pd.DataFrame) and list(given.columns) == self.names != self.columns:
            return given.to_numpy(float)  # the centres of another fit, coded already
        points = self.read(given, "centers")
        if points.n_dropped or np.isnan(points.matrix).any():
            raise MixregError("centers has missing values.")
        return points.matrix


def _shown(levels: list[Any]) -> list[Any]:
    return levels[1:] if len(levels) == 2 else levels

"""The rows that a mixture is fitted to or evaluated on."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from mixreg.core.arrays import Bools, Floats, Ints

SORTED_COLUMNS = 12
IMPOSSIBLE = -1e30
"""The log of a density of 0."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Float arrays whose last axis runs over the rows of the data.

    Attributes
    ----------
    design, gate_design : ndarray, (q, n) and (r, n)
        The designs of the means and of the weights.
    response : ndarray, (p, n), optional
    offset, trials, weights : ndarray, (n,), optional
        A known part of the linear predictor, binomial totals, and case weights.
    groups : ndarray of int, (n,), optional
        Rows with one code share a component. They must be adjacent, with codes that rise by 1.
    clusters : ndarray of int, (n,), optional
        Rows with one code may be dependent. Only standard errors use them.
    floors : ndarray, (p, n), optional
        The least sigma that each response's resolution allows. Only a fit uses them.
    spread_design : ndarray, (columns, n), optional
        The design of the dispersion, or of the random effects.
    bounds : ndarray, (2, n), optional
        Limits at which every response is censored, drawn ones too.
    sides : ndarray, (n,), optional
        1 where the true response is at least the given one, -1 where it is at most, and else 0.
    known : ndarray, (fixed components + 1, n), optional
        The known lines of the engine's table, which `Model.encoded` adds.
    """

    design: Floats
    gate_design: Floats
    response: Floats | None = None
    offset: Floats | None = None
    trials: Floats | None = None
    weights: Floats | None = None
    groups: Ints | None = None
    clusters: Ints | None = None
    floors: Floats | None = None
    spread_design: Floats | None = None
    bounds: Floats | None = None
    sides: Floats | None = None
    known: Floats | None = None

    def __len__(self) -> int:
        return self.design.shape[1]

    @property
    def y(self) -> Floats:
        """The response, which must be present."""
        assert self.response is not None
        return self.response

    @property
    def row_weights(self) -> Floats:
        """The case weights, which default to 1."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def spread_lines(self) -> Floats:
        """The spread's design, which by default has no line."""
        return self.design[:0] if self.spread_design is None else self.spread_design

    @property
    def censoring(self) -> Floats | None:
        """The `sides`, as given or as the bounds imply."""
        if self.sides is not None or self.bounds is None:
            return self.sides
        return 1.0 * (self.y[0] >= self.bounds[1]) - (self.y[0] <= self.bounds[0])

    @property
    def is_regressed(self) -> Bools:
        """Whether a regression could have given each row. A density cannot give a point mass's."""
        return np.ones(len(self), bool) if self.known is None else self.known[-1] > IMPOSSIBLE / 2

    @property
    def starts_unit(self) -> Bools:
        """Whether each row is the first of an independent unit: a group, or else a row."""
        if self.groups is None:
            return np.ones(len(self), bool)
        return np.diff(self.groups, prepend=-1) != 0

    @property
    def unit_starts(self) -> Ints:
        """The first row of each unit."""
        return np.flatnonzero(self.starts_unit)

    @property
    def unit_weights(self) -> Floats:
        """The case weights on the first row of each unit, and 0 on the others."""
        return self.row_weights if self.groups is None else self.row_weights * self.starts_unit

    def take(self, rows: Ints | slice) -> Self:
        """Return these rows."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[..., rows] for k, v in arrays.items() if v is not None})

    def take_units(self, units: Ints) -> Self:
        """Return the rows of these units. A group that is named twice becomes two groups."""
        if self.groups is None:
            return self.take(units)
        starts = self.unit_starts
        sizes = np.diff(starts, append=len(self))[units]
        groups = np.repeat(np.arange(len(units)), sizes)
        within = np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups]
        return replace(self.take(starts[units][groups] + within), groups=groups)

    def fixed_order(self) -> Ints:
        """Order the units by their response, in one way however they came and in any units."""

        def keys(rows: Sample) -> list[Floats]:
            lines = [*rows.y[:2], *rows.gate_design[:SORTED_COLUMNS], *rows.design[:SORTED_COLUMNS]]
            return [rows.row_weights, rows.design.sum(axis=0), *lines[::-1]]

        if self.groups is None:
            return np.lexsort(keys(self))
        sample, starts = self.take(np.lexsort([*keys(self), self.groups])), self.unit_starts
        return np.lexsort([np.add.reduceat(sample.y[0], starts), *keys(sample.take(starts))])

    def split(self, rows: int) -> list[Self]:
        """Return views of about `rows` rows each, in an even number, keeping groups whole."""
        if len(self) <= rows:
            return [self]
        count = 2 * -(-len(self) // (2 * rows))
        edges = np.arange(count) * len(self) // count
        if self.groups is not None:
            edges = np.unique(np.searchsorted(self.groups, self.groups[edges]))
        return [self.take(slice(a, b)) for a, b in zip(edges, [*edges[1:], None], strict=True)]

    @classmethod
    def join(cls, samples: list[Self]) -> Self:
        """Return the rows of several samples, whose groups stay apart."""
        arrays = {
            field.name: np.concatenate([getattr(sample, field.name) for sample in samples], axis=-1)
            for field in fields(cls)
            if getattr(samples[0], field.name) is not None
        }
        if "groups" in arrays:
            firsts = [sample.starts_unit for sample in samples]
            arrays["groups"] = np.cumsum(np.concatenate(firsts)) - 1
        return cls(**arrays)

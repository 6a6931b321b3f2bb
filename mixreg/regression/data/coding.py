"""How a call's formulas turn rows of a frame into the arrays of a mixture."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Rows, Schema
from mixreg.formula.matrices import Design, is_offset
from mixreg.formula.responses import Responses
from mixreg.mixture.engine.covariance import code_of
from mixreg.mixture.families import Family
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample
from mixreg.regression.data.rows import Data


@dataclass(frozen=True, eq=False)
class Variant:
    """One formula for the means and one for the weights.

    `own`, `shared` and `offsets` are positions among the columns of the means' design.
    """

    formula: str
    weights: str
    mean: Design
    gate: Design
    own: list[int]
    shared: list[int]
    offsets: list[int]

    @classmethod
    def of(cls, formula: str, weights: str, mean: Design, gate: Design, shared: list[int]) -> Self:
        """Sort the columns of the means' design, given those that are `shared`."""
        offsets = [at for at, term in enumerate(mean.terms) if is_offset(term)]
        shared = [at for at in shared if at not in offsets]
        own = sorted(set(range(len(mean.terms))) - {*offsets, *shared})
        return cls(formula, weights, mean, gate, own, shared, offsets)

    @property
    def mean_names(self) -> list[str]:
        """The names of the mixture's design columns: the components' own, then the shared."""
        return [self.mean.names[at] for at in self.own + self.shared]

    @property
    def shared_names(self) -> list[str]:
        """The names of the columns that have one coefficient for all components."""
        return self.mean_names[len(self.own) :]

    @property
    def columns(self) -> list[str]:
        """The columns of the data that the predictors need."""
        return list(dict.fromkeys(self.mean.columns + self.gate.columns))

    def sample(self, rows: Rows, known: Mapping[str, Floats] | None = None) -> Sample:
        """Return the predictors of some rows. Matrices that are `known` are not made again."""
        matrices = dict(known or {})
        for design in (self.mean, self.gate):
            if design.source not in matrices:
                matrices[design.source] = design.matrix(rows)
        means, order = matrices[self.mean.source], self.own + self.shared
        return Sample(
            means if order == list(range(len(means))) else means[order],
            matrices[self.gate.source],
            offset=means[self.offsets].sum(axis=0) if self.offsets else None,
        )


@dataclass(frozen=True, eq=False)
class Coding:
    """What all the models of a call share: the columns, the responses, and the groups' column."""

    schema: Schema
    responses: Responses
    family: Family
    groups: str | None

    @property
    def response_names(self) -> list[str]:
        """The responses. A binomial's failures are not one."""
        return self.responses.names[: 1 if self.family.has_trials else None]

    def model(self, variant: Variant, covariance: str, grouped: bool) -> Model:
        """Return the shape of the mixture that a variant and a covariance structure describe."""
        p, q = len(self.response_names), len(variant.mean_names)
        gate = Logistic(len(variant.gate.names))
        return Model(self.family, gate, p, q, code_of(covariance, p), len(variant.shared), grouped)

    def sample(
        self, variant: Variant, data: Data, known: Mapping[str, Floats] | None = None
    ) -> Sample:
        """Return rows to fit as a variant sees them, reusing any `known` matrices."""
        sample = data.arranged(self.with_response(variant.sample(data.rows, known), data.rows))
        data.check_groups(sample, variant.gate.names)
        return sample

    def with_response(self, sample: Sample, rows: Rows) -> Sample:
        """Add the responses of these rows, and check that the family can have them."""
        values, trials = self.responses.matrix(rows), None
        if self.family.has_trials:
            trials = values.sum(axis=0) if len(values) == 2 else np.ones(len(sample))
        sample = replace(sample, response=values[: len(self.response_names)], trials=trials)
        if (outside := self.family.outside_support(sample)).any():
            row = int(outside.argmax())
            found = ", ".join(
                f"{n} = {v:g}" for n, v in zip(self.responses.names, values[:, row], strict=True)
            )
            need = self.family.support.words
            if self.family.has_trials:
                need = f"0 or 1, or cbind(successes, failures) of {need}"
            raise MixregError(
                f"A {self.family.title} response must be {need}, but row "
                f"{rows.label(row)} has {found}."
            )
        return sample

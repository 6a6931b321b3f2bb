"""How a call's formulas turn rows of a frame into the arrays of a mixture."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Rows, Schema
from mixreg.formula.matrices import Design, is_offset
from mixreg.formula.responses import Responses
from mixreg.mixture.engine.covariance import code_of
from mixreg.mixture.families import Family, form_of
from mixreg.mixture.fixed import NO_FIXED, Fixed
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample
from mixreg.regression.data.rows import Data


class Spread(NamedTuple):
    """The formula of the dispersion or of the random effects, under that argument's name."""

    argument: str
    formula: str
    design: Design


@dataclass(frozen=True, eq=False)
class Variant:
    """One formula for the means and one for the weights.

    `own`, `shared` and `offsets` are positions among the columns of the means' design. All the
    variants of a call have the same `spread`, and the same `bounds` of censoring.
    """

    formula: str
    weights: str
    mean: Design
    gate: Design
    own: list[int]
    shared: list[int]
    offsets: list[int]
    spread: Spread | None = None
    bounds: tuple[float, float] | None = None

    @classmethod
    def of(
        cls,
        formula: str,
        weights: str,
        mean: Design,
        gate: Design,
        shared: list[int],
        **common: Any,
    ) -> Self:
        """Sort the columns of the means' design, given those that are `shared`."""
        offsets = [at for at, term in enumerate(mean.terms) if is_offset(term)]
        shared = [at for at in shared if at not in offsets]
        own = sorted(set(range(len(mean.terms))) - {*offsets, *shared})
        return cls(formula, weights, mean, gate, own, shared, offsets, **common)

    @property
    def mean_names(self) -> list[str]:
        """The names of the mixture's design columns: the components' own, then the shared."""
        return [self.mean.names[at] for at in self.own + self.shared]

    @property
    def shared_names(self) -> list[str]:
        """The names of the columns that have one coefficient for all components."""
        return self.mean_names[len(self.own) :]

    @property
    def designs(self) -> list[Design]:
        """The designs of the means, the weights, and any spread."""
        return [self.mean, self.gate, *([self.spread.design] if self.spread else [])]

    def blocks(self, gate: Iterable[list[int]], means: Iterable[list[int]]) -> tuple[int, ...]:
        """Number these sets of the two designs' columns, as a `Model` has its penalised terms."""
        numbers, r = np.full(len(self.gate.names) + len(self.mean.names), -1), len(self.gate.names)
        for number, at in enumerate([*gate, *(np.add(each, r) for each in means)]):
            numbers[at] = number
        order = np.r_[np.arange(r), r + np.array(self.own + self.shared, int)]
        return tuple(numbers[order].tolist()) if numbers.max() >= 0 else ()

    @property
    def columns(self) -> list[str]:
        """The columns of the data that the predictors need."""
        return list(dict.fromkeys(name for design in self.designs for name in design.columns))

    def sample(self, rows: Rows, known: Mapping[str, Floats] | None = None) -> Sample:
        """Return the predictors of some rows. Matrices that are `known` are not made again."""
        matrices = dict(known or {})
        for design in self.designs:
            if design.source not in matrices:
                matrices[design.source] = design.matrix(rows)
        means, order = matrices[self.mean.source], self.own + self.shared
        return Sample(
            means if order == list(range(len(means))) else means[order],
            matrices[self.gate.source],
            offset=means[self.offsets].sum(axis=0) if self.offsets else None,
            spread_design=matrices[self.spread.design.source] if self.spread else None,
            bounds=None if self.bounds is None else np.outer(self.bounds, np.ones(means.shape[1])),
        )


@dataclass(frozen=True, eq=False)
class Coding:
    """What all the models of a call share: the columns, the responses, and the groups' column."""

    schema: Schema
    responses: Responses
    family: Family
    groups: str | None
    fixed: Fixed = NO_FIXED

    @property
    def response_names(self) -> list[str]:
        """The responses. A binomial's failures are not one, and nor is a time's event."""
        is_pair = self.family.has_trials or self.responses.is_survival
        return self.responses.names[: 1 if is_pair else None]

    def model(self, variant: Variant, covariance: str, grouped: bool) -> Model:
        """Return the shape of the mixture that a variant and a covariance structure describe."""
        p, q = len(self.response_names), len(variant.mean_names)
        argument = variant.spread and variant.spread.argument
        censored = variant.bounds is not None or self.responses.is_survival
        family = form_of(self.family, censored, argument == "dispersion", argument == "random")
        gate, code = Logistic(len(variant.gate.names)), code_of(covariance, p)
        return Model(
            family,
            gate,
            p,
            q,
            code,
            len(variant.shared),
            grouped,
            fixed=self.fixed,
            spread_columns=len(variant.spread.design.names) if variant.spread else 0,
            censored=censored,
            blocks=variant.blocks(variant.gate.penalised.values(), variant.mean.penalised.values()),
        )

    def sample(
        self, variant: Variant, data: Data, known: Mapping[str, Floats] | None = None
    ) -> Sample:
        """Return rows to fit as a variant sees them, reusing any `known` matrices."""
        sample = data.arranged(self.with_response(variant.sample(data.rows, known), data.rows))
        data.check_groups(sample, variant.gate.names)
        if sample.groups is not None and self.fixed.point is not None:
            is_point = ~self.model(variant, "full", True).encoded(sample).is_regressed
            is_other = np.add.reduceat(sample.y[0] != self.fixed.point, sample.unit_starts) > 0
            if (is_mixed := is_point & is_other[sample.groups - sample.groups[0]]).any():
                raise MixregError(
                    "With groups=, a whole group belongs to the point mass or none of it does, but "
                    f"row {data.label(is_mixed.argmax())} has {self.fixed.point:g} and others in "
                    "its group do not. For inflate= row by row, pass cluster= in place of groups=."
                )
        return sample

    def with_response(self, sample: Sample, rows: Rows) -> Sample:
        """Add the responses of these rows, and check that the family can have them."""
        values, trials = self.responses.matrix(rows), None
        if self.family.has_trials:
            trials = values.sum(axis=0) if len(values) == 2 else np.ones(len(sample))
        sample = replace(sample, response=values[: len(self.response_names)], trials=trials)
        if self.responses.is_survival:
            sample = replace(sample, sides=1 - values[1])
        if sample.bounds is not None:
            sample = replace(sample, response=sample.y.clip(*sample.bounds))
        outside = self.family.outside_support(sample)
        if not self.family.support.is_discrete:
            outside &= sample.y[0] != self.fixed.point
        if outside.any():
            row = int(outside.argmax())
            found = ", ".join(
                f"{n} = {v:g}" for n, v in zip(self.responses.names, values[:, row], strict=True)
            )
            need = self.family.support.words
            if self.family.has_trials:
                need = f"0 or 1, or cbind(successes, failures) of {need}"
            raise MixregError(
                f"A {self.family.title} response must be {need}, but row "
                f"{rows.label(row)} has {found}.{self._remedy(sample.y[0, outside])}"
            )
        return sample

    def _remedy(self, outside: Floats) -> str:
        if self.family.has_trials or self.responses.is_survival:
            return ""
        if not outside.any():
            return " To model the zeros as a point mass, pass inflate=0."
        return f" Try family={'gamma' if outside.min() > 0 else 'gaussian'!r}."

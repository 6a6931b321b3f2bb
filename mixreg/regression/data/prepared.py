"""A call's data and formulas, read and coded. Nothing is fitted yet."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from mixreg.core import limits
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.partitions import Partitions
from mixreg.formula import lazy
from mixreg.formula.columns import Rows, Schema, as_frame, column
from mixreg.formula.matrices import Design, is_offset, terms_of
from mixreg.formula.responses import Responses
from mixreg.formula.sources import Sources
from mixreg.mixture.families import Family
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample
from mixreg.regression.data.coding import Coding, Spread, Variant
from mixreg.regression.data.extras import NO_EXTRAS, Extras
from mixreg.regression.data.remote import Remote, check_arguments, needs_memory
from mixreg.regression.data.rows import Data, RowArguments, positive


class Call(NamedTuple):
    """The arguments that say which models to fit."""

    formulas: list[Any]
    weights: list[Any]
    covariances: list[Any]
    shared: Any
    family: Family
    by_row: RowArguments
    extras: Extras = NO_EXTRAS


class Kind(NamedTuple):
    """One pair of formulas and one covariance structure. `model` counts aliased columns too."""

    variant: Variant
    covariance: str
    model: Model

    @property
    def arguments(self) -> dict[str, str]:
        """What a call would give to fit this kind alone."""
        variant = self.variant
        return {
            "formula": variant.formula,
            "weights": variant.weights,
            "covariance": self.covariance,
        }


@dataclass(frozen=True, eq=False)
class Prepared:
    """The rows and the kinds of model. Of a Dask frame, the `remote`, `data` is a small sample."""

    coding: Coding
    data: Data
    kinds: list[Kind]
    remote: Remote | None = None

    @property
    def n_dropped(self) -> int:
        """The rows that were left out for a missing value."""
        if self.remote is not None:
            return self.remote.rows - self.remote.complete_rows
        return int((~self.data.rows.kept).sum())

    def sample(self, kind: Kind, known: Mapping[str, Floats] | None = None) -> Sample:
        """Return the rows of `data` as a kind sees them, those of weight 0 included."""
        return self.coding.sample(kind.variant, self.data, known)

    def fitted_rows(self, kind: Kind, sample: Sample) -> Sample | Partitions:
        """Return all the rows that count, given the `sample` of those in memory."""
        if self.remote is None:
            return positive(sample)
        return self.remote.samples(self.coding, kind.variant)

    def over_data(self, task: Callable[[Data], Any]) -> list[Any]:
        """Run a task on the data, or on each of their partitions."""
        if self.remote is None:
            return [task(self.data)]
        return self.remote.data(self.coding.schema).collect(task)

    def require_memory(self, what: str) -> None:
        """Refuse work that cannot be done on the partitions of a Dask frame."""
        if self.remote is not None:
            raise needs_memory(what)


def prepare(
    call: Call, source: Any, scope: Mapping[str, Any], seed: int
) -> tuple[Prepared, pd.DataFrame, dict[str, Floats]]:
    """Read a call's data. The frame that was read and its matrices, by source, come too."""
    by_row, is_lazy, remote = call.by_row, lazy.is_lazy(source), None
    frame = lazy.as_frame(source) if is_lazy else as_frame(source)
    sources, shared = _sources(call, frame._meta if is_lazy else frame, scope)
    if is_lazy:
        check_arguments(by_row)
        names = [str(column(frame._meta, name).name) for name in sources.columns + by_row.columns]
        used = frame[list(dict.fromkeys(names))]
        frame, count = lazy.reference_rows(used, sources.factors, seed)
        remote = Remote(used, by_row, count)

    read, usable = by_row.read(frame)
    schema, rows = Schema.learn(frame, sources.columns, sources.factors, usable)
    family, extras = call.family, call.extras
    responses = Responses.learn(sources.responses, sources.captured, rows, family.has_trials)
    coding = Coding(schema, responses, family, by_row.groups_column)
    count = len(responses.names) - (family.has_trials or responses.is_survival)
    if not family.is_elliptical and count > 1:
        raise MixregError(f"A {family.title} mixture has one response, not {responses.names}.")
    extras.check(family, count, responses.is_survival, by_row.groups is not None)
    _check_proportions(responses, rows, call)
    if extras.noise or extras.inflate is not None:
        coding = replace(coding, fixed=extras.fixed(responses.matrix(rows)[: max(1, count)]))
    variants, matrices = _variants(sources, shared, rows, extras.censored)
    kinds: dict[tuple[Variant, Model], Kind] = {}
    for variant, covariance in product(variants, call.covariances):
        model = coding.model(variant, covariance, by_row.groups is not None)
        kinds.setdefault((variant, model), Kind(variant, covariance, model))
    data = _weighted(Data.of(rows, read), by_row.importance_weights is not None)
    remote = remote and remote.counted(schema)
    return Prepared(coding, data, list(kinds.values()), remote), frame, matrices


def _check_proportions(responses: Responses, rows: Rows, call: Call) -> None:
    # R's glm takes proportions, with the trials as weights. Here a weight repeats a row.
    if call.family.has_trials and len(responses.names) == 1:
        values, given = responses.matrix(rows), call.by_row.case_weights
        if values.min() >= 0 and values.max() <= 1 and (values % 1).any():
            share, trials = f"({responses.names[0]})", given if isinstance(given, str) else "trials"
            share = share[1:-1] if share[1:-1].isidentifier() else share
            raise MixregError(
                f"A binomial response is counts, not proportions. Write cbind(round({share} * "
                f"{trials}), round((1 - {share}) * {trials})) ~ ..., with no case_weights."
            )


def _sources(
    call: Call, frame: pd.DataFrame, scope: Mapping[str, Any]
) -> tuple[Sources, list[str]]:
    # The shared terms join every formula of the means, and are returned as well.
    one_sided = {"weights": call.weights, "shared": [] if call.shared is None else [call.shared]}
    one_sided |= call.extras.formulas
    sources = Sources.of(frame, scope, call.formulas, one_sided, call.by_row.columns, ("s", "Surv"))
    for text, source in sources.terms["weights"].items():
        if len(terms_of(source)) == 0 or any(is_offset(str(term)) for term in terms_of(source)):
            raise MixregError(f"weights={text!r} needs a term, such as 1, and takes no offset().")
    shared: list[str] = []
    for source in sources.terms.pop("shared").values():
        shared = [str(term) for term in terms_of(source) if term != "1"] or ["1"]
    means = sources.terms["formula"]
    means |= {text: " + ".join([source, *shared]) for text, source in means.items()}
    return sources, shared


def _variants(
    sources: Sources, shared: list[str], rows: Rows, bounds: tuple[float, float] | None
) -> tuple[list[Variant], dict[str, Floats]]:
    designs, matrices, variants = {}, {}, []
    for source in dict.fromkeys(sources.predictors):
        designs[source], matrices[source] = Design.learn(source, sources.captured, rows)
    common = {"spread": _spread(sources, designs), "bounds": bounds}
    factors = [set(term.split(":")) for term in shared]
    for formula, mean in sources.terms["formula"].items():
        terms = designs[mean].terms
        columns = [at for at, term in enumerate(terms) if set(term.split(":")) in factors]
        for weights, gate in sources.terms["weights"].items():
            variants.append(
                Variant.of(formula, weights, designs[mean], designs[gate], columns, **common)
            )
    return variants, matrices


def _spread(sources: Sources, designs: dict[str, Design]) -> Spread | None:
    for argument in ("dispersion", "random"):
        for text, source in sources.terms.get(argument, {}).items():
            terms = designs[source].terms
            if not terms or designs[source].penalised or any(map(is_offset, terms)):
                raise MixregError(
                    f"{argument}={text!r} needs a term, and takes no s() or offset()."
                )
            if argument == "dispersion" and terms[0] != "1":
                raise MixregError(f"dispersion={text!r} must keep its intercept.")
            if argument == "random":
                limits.check("random effects", len(terms), f"random={text!r} has")
            if argument == "random" or len(terms) > 1:
                return Spread(argument, text, designs[source])
    return None


def _weighted(data: Data, is_importance: bool) -> Data:
    """Check the rows' weights, and give importance weights a mean of 1."""
    if data.weights is None:
        return data
    if not data.weights.any():
        raise MixregError("Every row has a weight of 0, so there is nothing to fit.")
    if is_importance:
        return replace(data, weights=data.weights / data.weights[data.weights > 0].mean())
    return data

"""A known conditional density, in the forms that `truth=` takes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixreg import datasets
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Schema
from mixreg.formula.matrices import Design, is_offset
from mixreg.formula.sources import Sources
from mixreg.formula.tokens import restore
from mixreg.formula.translator import caller_scope
from mixreg.mixture.families import Family
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample
from mixreg.regression.data.prepared import Kind, Prepared
from mixreg.regression.fitted import Fitted
from mixreg.results.numbers import counted

_PAPER_TERMS = {"P": "~ x", "NP": "~ x + I(x^2)"}


class Truth(NamedTuple):
    """A mixture with its name, and its designs at the rows of a collection's data."""

    name: str
    mixture: Mixture
    sample: Sample


def mixture_of(truth: Any) -> Mixture:
    """Return the parameters of a truth."""
    if isinstance(truth, Fitted):
        return truth.mixture
    if isinstance(truth, Mixture):
        return truth
    if isinstance(truth, str) and truth in _PAPER_TERMS:
        return datasets.truth(truth)
    given = repr(truth) if isinstance(truth, str) else type(truth).__name__
    raise MixregError(f"truth must be 'P', 'NP', a result of mixreg() or a Mixture, not {given}.")


def frame_of(prepared: Prepared) -> pd.DataFrame:
    """Return the complete rows of a collection's data, under the user's names."""
    return prepared.data.rows.clean.rename(columns=restore)


def read_truth(
    truth: Any,
    prepared: Prepared,
    kind: Kind,
    frame: pd.DataFrame,
    formula: str | None = None,
    weights: str | None = None,
) -> Truth:
    """Evaluate a truth's designs on a `frame` that holds the complete rows of `prepared`.

    A `Mixture` has the designs of `kind`, unless `formula` or `weights` give it its own.
    """
    mixture, sample = mixture_of(truth), prepared.sample(kind)
    order = prepared.data.order
    if not isinstance(truth, Mixture) and (formula, weights) != (None, None):
        raise MixregError("truth_formula and truth_weights describe a Mixture. Leave them out.")
    name = f"a given mixture of {counted(mixture.K, 'component')}"
    if isinstance(truth, str):
        name, formula, weights = truth, _PAPER_TERMS[truth], "~ x"
    elif isinstance(truth, Fitted):
        if truth.responses != prepared.coding.response_names:
            raise MixregError(
                f"The truth is a fit of {truth.responses}, and the models are of "
                f"{prepared.coding.response_names}. Their densities cannot be compared."
            )
        name, own = f"the fit of {truth.variant.formula} with K = {truth.K}", truth.variant
        _require(own.columns, frame)
        coded = own.sample(truth.coding.schema.read(frame, own.columns)).take(order)
        names = "design", "gate_design", "offset", "spread_design"
        sample = replace(sample, **{name: getattr(coded, name) for name in names})
    if formula is not None:
        matrix, offsets = _matrix(formula, "truth_formula", frame)
        offset = matrix[offsets].sum(axis=0)[order]
        sample = replace(sample, design=matrix[~offsets][:, order], offset=offset)
    if weights is not None:
        sample = replace(sample, gate_design=_matrix(weights, "truth_weights", frame)[0][:, order])
    check_family(mixture, prepared.coding.family)
    if (
        mixture.fixed.point != prepared.coding.fixed.point
        and not mixture.distribution.support.is_discrete
    ):
        raise MixregError("A density with a point mass cannot be compared with one that lacks it.")
    _check_shapes(mixture, sample)
    return Truth(name, mixture, sample)


def _matrix(text: Any, argument: str, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    right = "~" + text.partition("~")[2] if isinstance(text, str) and "~" in text else text
    try:
        sources = Sources.of(frame, caller_scope(), one_sided={argument: [right]})
    except MixregError as error:
        raise MixregError(f"The truth's terms {text!r} cannot be evaluated. {error}") from None
    _require(sources.columns, frame)
    _, rows = Schema.learn(frame, sources.columns, sources.factors)
    design, matrix = Design.learn(sources.predictors[0], sources.captured, rows)
    return matrix, np.array([is_offset(term) for term in design.terms])


def _require(columns: list[str], frame: pd.DataFrame) -> None:
    for name in columns:
        if name not in frame or frame[name].isna().any():
            raise MixregError(
                f"The truth needs a value of {name!r} in every row. "
                "A fit keeps only the columns that its formulas use."
            )


def check_family(mixture: Mixture, fitted: Family) -> None:
    """Refuse a family whose densities are not on the same values as the truth's."""
    true = mixture.distribution
    if (fitted.support, fitted.has_trials) != (true.support, true.has_trials):
        raise MixregError(f"A {true.title} truth cannot be compared with {fitted.title} fits.")


def _check_shapes(mixture: Mixture, sample: Sample) -> None:
    needed = (len(sample.y), len(sample.design), len(sample.gate_design))
    if (found := (*mixture.coef.shape[1:], mixture.gate.shape[1])) != needed:
        raise MixregError(
            f"The truth has {found} responses, mean columns and weight columns, but the formulas "
            f"give {needed}. Give a Mixture's own terms as truth_formula= and truth_weights=."
        )

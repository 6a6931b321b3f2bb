"""The setting of a study: a population of covariates, coded for the truth and for each model."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from mixreg.core.arguments import one_of
from mixreg.core.errors import MixregError
from mixreg.formula.columns import as_frame
from mixreg.formula.tokens import restore
from mixreg.formula.translator import caller_scope, sides
from mixreg.regression.checks import call_of
from mixreg.regression.data.extras import Extras
from mixreg.regression.data.prepared import Prepared, prepare
from mixreg.regression.data.rows import RowArguments
from mixreg.regression.fitted import Fitted
from mixreg.regression.predictions import TRIALS, Predictor
from mixreg.regression.theory.truths import Truth, check_family, frame_of, mixture_of, read_truth

MODEL_ARGUMENTS = ["formula", "weights", "covariance", "family", "df", "groups", "shared"]
MODEL_ARGUMENTS += Extras._fields
UNIFORM_POINTS = 100_000


def setting_of(
    truth: Any,
    covariates: Any,
    terms: tuple[str | None, str | None],
    models: dict[str, Any],
    Ks: list[int],
) -> tuple[Prepared, Truth]:
    """Return the population coded for each kind of model, and the truth at its rows."""
    mixture = mixture_of(truth)
    for name in models:
        one_of("An extra argument of risk_study", name, MODEL_ARGUMENTS)
    defaults: dict[str, Any] = {"family": mixture.family}
    if isinstance(truth, Fitted):
        own = replace(truth.prepared, remote=None)
        if covariates is None and not models:
            return own, read_truth(truth, own, own.kinds[0], frame_of(own), *terms)
        defaults |= _arguments_of(truth, models, has_own_rows=covariates is None)
        covariates = frame_of(own) if covariates is None else covariates
    elif isinstance(truth, str):
        defaults |= {"formula": "y ~ x", "weights": "~ x"}
        if covariates is None:
            covariates = {"x": (np.arange(UNIFORM_POINTS) + 0.5) / UNIFORM_POINTS}
    elif covariates is None or "formula" not in models:
        raise MixregError(
            "A Mixture as the truth needs formula=, such as 'y ~ x', and covariates=, a data "
            "frame of the rows to draw from."
        )
    arguments, frame = defaults | models, as_frame(covariates, "covariates")
    by_row = RowArguments(None, arguments.pop("population", None), arguments.pop("groups", None))
    call = call_of(by_row=by_row, Ks=Ks, **arguments)
    check_family(mixture, call.family)
    # The formulas name responses that are yet to be drawn.
    blank = float(not call.family.has_trials) if call.family.support.is_discrete else 0.5
    absent = [name for name in _response_columns(call.formulas[0]) if name not in frame]
    prepared = prepare(call, frame.assign(**dict.fromkeys(absent, blank)), caller_scope(), 0)[0]
    predictor = Predictor(prepared.coding, prepared.kinds[0].variant, mixture)
    # The numbers of trials must not come from those blanks.
    predictor.sample(predictor.read(frame, [TRIALS]), [TRIALS])
    complete = frame[prepared.data.rows.kept]
    return prepared, read_truth(truth, prepared, prepared.kinds[0], complete, *terms)


def _arguments_of(fit: Fitted, changed: dict[str, Any], has_own_rows: bool) -> dict[str, Any]:
    variant, kinds = fit.variant, [kind.arguments for kind in fit.prepared.kinds]
    arguments: dict[str, Any] = {name: [kind[name] for kind in kinds] for name in kinds[0]}
    arguments["groups"] = fit.data.groups if has_own_rows else fit.coding.groups
    arguments["population"] = fit.data.weights if has_own_rows else None
    if fit.family.given_tail and "family" not in changed:
        arguments["df"] = fit.family.given_tail
    arguments |= {"inflate": fit.mixture.fixed.point, "noise": fit.mixture.fixed.box is not None}
    arguments["censored"] = variant.bounds
    if variant.spread:
        arguments[variant.spread.argument] = variant.spread.formula
    if variant.shared and "formula" not in changed:
        terms = dict.fromkeys(restore(variant.mean.terms[at]) for at in variant.shared)
        arguments["shared"] = "~ " + " + ".join(terms)
    return arguments


def _response_columns(formula: Any) -> list[str]:
    left, _ = sides(formula)
    return [
        token.text.strip("`")
        for token, following in pairwise([*left, left[-1]])
        if token.kind in ("name", "quoted") and following.text != "("
    ]

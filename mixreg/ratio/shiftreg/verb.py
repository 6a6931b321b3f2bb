"""The verb `shiftreg`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arguments import one_of, seed_of
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.formula.columns import Rows, Schema
from mixreg.formula.matrices import Design, columns_of, declared_factors, is_offset, terms_of
from mixreg.formula.sources import Sources
from mixreg.formula.translator import caller_scope, one_side, sides
from mixreg.ratio.densratio.fitted import FittedRatio
from mixreg.ratio.densratio.result import DensratioResult
from mixreg.ratio.estimators.methods import ENTRIES, method_name
from mixreg.ratio.estimators.regression.flattening import Flattening, checked_powers
from mixreg.ratio.estimators.regression.kernel_regression import fit_kernel_regression
from mixreg.ratio.features.learning import learn_coding
from mixreg.ratio.features.samples import GivenSample, as_sample, row_weights
from mixreg.ratio.features.terms import FeatureTerms
from mixreg.ratio.shiftreg.fitted import FittedShift
from mixreg.ratio.shiftreg.models import KernelModel, TermsModel
from mixreg.ratio.shiftreg.response import ShiftResponse
from mixreg.ratio.shiftreg.result import ShiftregResult

_KERNEL_DEFAULTS = {"bandwidth": "auto", "penalty": "auto", "centers": 50}


def shiftreg(
    formula: str,
    train: Any,
    test: Any,
    *,
    model: str = "terms",
    family: str = "auto",
    flatten: float | Sequence[float] | str = "auto",
    ratio: Any = None,
    method: Any = "auto",
    bandwidth: float | Sequence[float] | str = "auto",
    penalty: float | Sequence[float] | str = "auto",
    centers: Any = 50,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> ShiftregResult:
    """Fit a regression or a classifier on `train`, to predict well where `test` lies.

    Training rows are weighted by p_test / p_train. Full weights remove the bias of a wrong model
    but add noise, so they are raised to a power between 0 and 1. Importance-weighted
    cross-validation chooses that power, and the kernel model's settings.

    Parameters
    ----------
    formula : str
        As in R, with one response: ``"y ~ x + g"``.
    train, test : DataFrame
        From pandas or polars, or a dict of columns. `test` needs the predictors only, and its
        response is never read. Rows with a missing value are left out.
    model : str
        ``"terms"`` is a linear or logistic regression on the formula's terms, with sandwich errors.
        ``"kernel"`` is ridge regression on Gaussian kernels of those terms.
    family : str
        ``"gaussian"``, ``"binomial"``, or for the kernel model ``"multinomial"``. ``"auto"``
        classifies a response that is text, a factor, or all 0 and 1.
    flatten : float, sequence of float or "auto"
        The power of the weights: 0 is the ordinary fit, and 1 the fully weighted one.
    ratio : str, the result of `densratio`, or array_like, optional
        By default the ratio is estimated from the columns that the predictors use. Give a formula
        such as ``"~ age + region"`` for other features, a fitted ratio, or the weights themselves.
    method : str or classifier
        How to estimate the ratio, as for `densratio`. ``"ulsif"`` is faster, but leaves some weight
        on rows far from `test`, and those pull hard on a regression.
    bandwidth, penalty, centers
        The kernel model's settings, as for `densratio`. Its centres are test rows.
    seed : int
        One seed gives one answer, whatever `n_jobs` is.
    n_jobs : int, optional
        Threads to use. By default, every core.
    progress : bool or "auto"
        "auto" shows a bar on a terminal or in a notebook, once work passes two seconds.

    Returns
    -------
    ShiftregResult

    Examples
    --------
    A line through a parabola, for test rows near x = 1, where its slope is 2:

    >>> import numpy as np
    >>> from mixreg import shiftreg
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(0, 1, 2000)
    >>> train = {"x": x, "y": x**2 + rng.normal(0, 0.3, 2000)}
    >>> fit = shiftreg("y ~ x", train, {"x": rng.normal(1, 0.5, 2000)})
    >>> round(fit.params["x"])
    2
    """
    kernel = {"bandwidth": bandwidth, "penalty": penalty, "centers": centers}
    _check_arguments(formula, model, kernel, flatten)
    seed, workers = seed_of(seed), Workers(n_jobs, progress, "shiftreg")
    samples, scope = (_named(train, "train"), _named(test, "test")), caller_scope()
    frame = samples[0].frame
    is_estimated = ratio is None or (isinstance(ratio, str) and "~" in ratio)
    sources = Sources.of(frame, scope, [formula], reserved=[ratio] * isinstance(ratio, str))
    if len(sources.responses) > 1:
        raise MixregError(f"shiftreg takes one response, but {formula!r} has several.")
    shifted = _ratio_terms(ratio, sources, samples, scope) if is_estimated else None
    estimate = ratio.fitted if isinstance(ratio, DensratioResult) else None
    given = None
    if not is_estimated:
        given = row_weights(frame, ratio.weights_for(frame) if estimate else ratio, "ratio")
    # A gap in a column that only the ratio reads need not cost the regression its row.
    keep_gaps = ENTRIES[method_name(method)].is_stack
    extra = shifted if shifted and not keep_gaps else FeatureTerms([], [], [], {})
    columns = dict.fromkeys(sources.columns + extra.columns)
    factors = sources.factors + extra.factors
    schema, rows = Schema.learn(
        frame, columns, factors, None if given is None else ~np.isnan(given)
    )
    response = ShiftResponse.learn(sources.responses[0], sources.captured, rows, family)
    needed = columns_of(sources.predictors)
    try:
        targets = schema.read(samples[1].checked(needed).frame, needed)
    except MixregError as error:
        raise MixregError(f"The model could not predict test. {error}") from None
    if not targets.kept.any():
        raise MixregError("test has no complete row, so there is nothing to weight towards.")
    if model == "terms":
        if response.family == "multinomial":
            raise MixregError(
                f"The response {response.name!r} has {len(response.classes)} classes, and a "
                "logistic regression takes 2. Pass model='kernel'."
            )
        design, matrix = Design.learn(sources.predictors[0], sources.captured, rows)

    with workers:
        if shifted:
            usable = rows.kept, targets.kept if keep_gaps else None
            coded = learn_coding(shifted, samples, usable, keep_gaps=keep_gaps)
            estimate = FittedRatio.of(*coded, True, {"method": method}, seed, workers)
            weights = estimate.fit.weights
        elif given is not None:
            weights = given[rows.kept]
        made: TermsModel | KernelModel
        if model == "terms":
            made, flattening = TermsModel.fit(design, matrix, response, weights, flatten, workers)
        else:
            kernel |= {"flatten": flatten, "seed": seed, "workers": workers}
            made, flattening = _kernel_model(sources, samples, rows, response, weights, kernel)
    fitted = FittedShift(
        formula, schema, response, made, flattening, estimate, weights, rows, targets
    )
    return ShiftregResult(fitted)


def _ratio_terms(
    formula: str | None,
    sources: Sources,
    samples: tuple[GivenSample, GivenSample],
    scope: Mapping[str, Any],
) -> FeatureTerms:
    predictors = columns_of(sources.predictors)
    if formula is not None:
        hidden = [name for name in sources.columns if name not in predictors]
        if any(token.text.strip("`") in hidden for token in one_side(formula, "ratio")):
            raise MixregError(f"ratio={formula!r} must not use the response.")
        blind = samples[0]._replace(frame=samples[0].frame.drop(columns=hidden))
        return FeatureTerms.of(formula, (blind, samples[1]), scope)
    if not predictors:
        raise MixregError(
            "The formula has no predictor to estimate the weights from. Name the columns in "
            "which the samples differ: ratio='~ a + b'."
        )
    return FeatureTerms(predictors, [], declared_factors(sources.predictors), {})


def _check_arguments(formula: str, model: str, kernel: dict[str, Any], flatten: object) -> None:
    sides(formula)
    checked_powers(flatten)
    if one_of("model", model, ("terms", "kernel")) == "terms":
        for name, value in kernel.items():
            if not np.isscalar(value) or value != _KERNEL_DEFAULTS[name]:
                raise MixregError(
                    f"{name} belongs to model='kernel'. To set the ratio's, pass "
                    f"ratio=densratio(..., {name}=...)."
                )


def _named(data: Any, argument: str) -> GivenSample:
    sample = as_sample(data, argument)
    if not (sample.named or isinstance(data, pd.Series)):
        raise MixregError(f"{argument} must be a data frame or a dict with the formula's columns.")
    return sample._replace(named=True)


def _kernel_model(
    sources: Sources,
    samples: tuple[GivenSample, GivenSample],
    rows: Rows,
    response: ShiftResponse,
    weights: Floats,
    options: dict[str, Any],
) -> tuple[KernelModel, Flattening]:
    terms = [str(term) for term in terms_of(sources.predictors[0])]
    features = FeatureTerms.among([term for term in terms if not is_offset(term)], sources.captured)
    coding, (train, test) = learn_coding(features, samples, (rows.kept, None))
    offset, y = None, response.values
    if offsets := list(filter(is_offset, terms)):
        if response.classes:
            raise MixregError("A kernel classifier takes no offset(). Pass model='terms'.")
        offset, matrix = Design.learn(" + ".join(["0", *offsets]), sources.captured, rows)
        y = y - matrix.sum(axis=0)
    options = options | {"centers": coding.centers(options["centers"])}
    regression, flattening = fit_kernel_regression(
        train.matrix, y, weights, test.matrix, classify=bool(response.classes), **options
    )
    return KernelModel(coding, offset, regression), flattening

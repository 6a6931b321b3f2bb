"""The verb `mixreg`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mixreg.core.arguments import component_counts, one_of, seed_of, suggesting_keywords
from mixreg.core.errors import MixregError, warn
from mixreg.formula import lazy
from mixreg.formula.translator import caller_scope
from mixreg.mixture.fit.control import Control
from mixreg.regression import checks, notes
from mixreg.regression.analysis import Analysis, Settings
from mixreg.regression.data import starting
from mixreg.regression.data.extras import Extras
from mixreg.regression.data.prepared import prepare
from mixreg.regression.data.remote import needs_memory
from mixreg.regression.data.rows import RowArguments
from mixreg.regression.fitted import Fitted
from mixreg.regression.origin import Origin
from mixreg.regression.result import MixregResult
from mixreg.regression.screening import screened
from mixreg.selection import criteria

DEFAULT_K = range(1, 10)


@suggesting_keywords
def mixreg(
    formula: str | Sequence[str],
    data: Any,
    *,
    weights: str | Sequence[str] = "~ 1",
    K: int | Iterable[int] = DEFAULT_K,
    covariance: str | Sequence[str] = "full",
    criterion: str | float = "slope",
    family: str = "gaussian",
    df: float | None = None,
    inflate: float | None = None,
    noise: bool = False,
    censored: tuple[float | None, float | None] | None = None,
    dispersion: str | None = None,
    groups: Any = None,
    random: str | None = None,
    shared: str | None = None,
    screen: str | None = None,
    case_weights: Any = None,
    importance_weights: Any = None,
    cov_type: str = "observed",
    cluster: Any = None,
    start: Any = None,
    control: Control | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> MixregResult:
    """Fit mixtures of regressions with logistic weights, and choose one.

    The density of y given x is Σ_k π_k(x) f(y; component k's regression), where the mixing
    weights π are multinomial-logistic in the terms of `weights`.

    Parameters
    ----------
    formula : str or list of str
        The components' means, as in R. ``"y1 + y2 ~ x"`` and ``"cbind(y1, y2) ~ x"`` have a
        vector response, and ``"Surv(time, event) ~ x"`` a censored time. ``s(x)`` is a smooth
        term, here or in `weights`. Several formulas must have the same response.
    data : DataFrame
        From pandas, polars or Dask, or a dict of columns. Rows with a missing value in any column
        that the call uses are left out of every model.
    weights : str or list of str
        The terms of the mixing weights, such as ``"~ x"``.
    K : int or iterable of int
        The numbers of components to fit.
    covariance : str or list of str
        ``"full"``, ``"tied"``, ``"diag"``, ``"spherical"``, or one of the 14 codes of volume,
        shape and orientation, such as ``"VEV"``. With one response, ``"tied"`` means equal
        variances.
    criterion : str or float
        How to choose among the product of the lists above: ``"slope"`` (the guarded slope
        heuristic), ``"jump"``, ``"ddse"``, ``"bic"``, ``"aic"``, ``"icl"``, ``"cv"``,
        ``"theorem"``, or a penalty κ per parameter on the scale of -log L, where 1 is AIC.
    family : str
        ``"gaussian"`` or ``"student"``; for counts ``"poisson"`` or ``"negbin"``; for positive
        amounts ``"gamma"`` or ``"lognormal"``; or ``"binomial"``, with a response of 0 and 1 or
        ``cbind(successes, failures)``.
    df : float, optional
        The degrees of freedom of Student components. By default each has its own, estimated.
    inflate : float, optional
        A value, usually 0, that has a point mass beside the K regressions. Its log-odds have the
        terms of `weights`. For counts that is zero inflation, and otherwise a two-part model.
    noise : bool
        Whether to add a component that is uniform over the responses' range, to take the outliers.
    censored : (lower, upper), optional
        Limits at which a Gaussian or lognormal response is censored. Either may be None.
    dispersion : str, optional
        Terms in which the log of each component's spread is linear, such as ``"~ x"``.
    groups : str or array_like, optional
        Rows with the same value share one component, as repeated measures do.
    random : str, optional
        Terms with Gaussian random effects by group, within each component: ``"~ 1"`` or ``"~ t"``.
    shared : str, optional
        Terms with one coefficient for all components, such as ``"~ z"``.
    screen : "lasso", optional
        Let a lasso path propose subsets of the terms. Each is fitted without the penalty, and the
        criterion chooses among the subsets and K together.
    case_weights : str or array_like, optional
        Frequencies: a row counts this whole number of times.
    importance_weights : str, array_like or the result of `densratio`, optional
        Relative weights, such as survey weights: n stays the same. Errors are then sandwich
        errors, and the default criterion is weighted cross-validation.
    cov_type : str
        ``"observed"`` information, ``"sandwich"``, or ``"cluster"``.
    cluster : str or array_like, optional
        The clusters of cluster-robust errors. Giving them sets `cov_type`.
    start : labels, posteriors, Mixture or a fit, optional
        Iterate from here alone, with its K.
    control : Control, optional
        The settings of the search.
    seed : int
        One seed gives one answer, whatever `n_jobs` is.
    n_jobs : int, optional
        Threads to use. By default, every core.
    progress : bool or "auto"
        "auto" shows a bar on a terminal or in a notebook, once work passes two seconds.

    Returns
    -------
    MixregResult

    Examples
    --------
    >>> from mixreg import datasets, mixreg
    >>> fit = mixreg("Equivalence ~ NO", datasets.load("ethanol"), weights="~ NO", K=2)
    >>> round(fit.llf, 3)
    123.621
    """
    arguments = dict(locals())
    by_row = RowArguments(case_weights, importance_weights, groups, cluster)
    settings = Settings(
        component_counts(K),
        checks.control_of(control),
        checks.cov_type_of(cov_type, by_row),
        importance_weights is not None,
        seed_of(seed),
        n_jobs,
        progress,
    )
    workers, chosen_by = settings.workers(), criteria.checked(criterion)
    extras = {name: arguments[name] for name in Extras._fields}
    call = checks.call_of(
        formula, by_row, settings.Ks, weights, covariance, family, df, shared, **extras
    )
    if screen is not None and one_of("screen", screen, ["lasso"]) and start is not None:
        raise MixregError("start= cannot go with screen=, whose models have other terms.")
    if chosen_by == "cv" and lazy.is_lazy(data):
        raise needs_memory("Cross-validation")

    with workers:
        prepared, frame, matrices = prepare(call, data, caller_scope(), settings.seed)
        fits_of = None
        if start is not None:
            start = starting.read_start(start, frame, prepared)
            Ks = [starting.K_of_start(start, prepared, None if K is DEFAULT_K else settings.Ks)]
            settings, fits_of = (
                replace(settings, Ks=Ks),
                partial(starting.fits_from, start, prepared),
            )
        for kind in prepared.kinds:
            size = len(prepared.data.rows.clean), prepared.data.groups
            checks.check_size(kind.model, settings.Ks[-1], *size)
        if screen is not None:
            prepared = screened(prepared, settings, workers)
        rows = (
            prepared.fitted_rows(kind, prepared.sample(kind, matrices)) for kind in prepared.kinds
        )
        analysis = Analysis.of(prepared, settings, rows, workers, fits_of)
    if settings.is_importance_weighted and chosen_by == "slope" and len(analysis.models) > 1:
        chosen_by = "cv"
    fit = Fitted.chosen(analysis, chosen_by)
    for note in notes.unidentified(fit):
        warn(note)
    return MixregResult(fit, Origin.of(arguments, frame, fit))

"""The verb `densratio`."""

from collections.abc import Sequence
from typing import Any

from mixreg.core.arguments import seed_of
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.formula.lazy import is_lazy
from mixreg.formula.translator import caller_scope
from mixreg.ratio.arguments import AUTO, HUNDRED, VALUES, stated
from mixreg.ratio.densratio.fitted import FittedRatio
from mixreg.ratio.densratio.reading import read_samples, stand_in
from mixreg.ratio.densratio.result import DensratioResult
from mixreg.ratio.estimators.methods import ENTRIES, method_name
from mixreg.ratio.features.samples import paired, weight_columns
from mixreg.ratio.features.terms import FeatureTerms


def densratio(
    train: Any,
    test: Any,
    *,
    method: Any = AUTO,
    formula: str | None = None,
    train_weights: Any = None,
    test_weights: Any = None,
    calibrate: str | bool = AUTO,
    bandwidth: float | Sequence[float] | str = AUTO,
    penalty: float | Sequence[float] | str = AUTO,
    centers: Any = HUNDRED,
    clip: str = VALUES,
    relative: float | None = None,
    criterion: str = "cv",
    scale: bool = True,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> DensratioResult:
    """Estimate p_test / p_train, the weights that make training rows stand in for test rows.

    Other packages' function of this name divides its first argument by its second. This one
    divides the second by the first.

    Parameters
    ----------
    train, test : DataFrame, Series or array_like
        From pandas, polars, NumPy or Dask. Frames are matched by column name, and arrays by
        position, with the columns x1, x2, ... Text and factors are coded by indicators. The default
        and a classifier keep rows with a missing value, and the named methods leave them out.
    method : str or classifier
        ``"auto"`` stacks logistic models and uLSIF on held-out rows. The named methods are
        ``"ulsif"``, ``"lsif"`` and ``"rulsif"`` (least squares), ``"kliep"``, ``"kmm"``,
        ``"logreg"`` and ``"kde"``. Anything with `fit` and `predict_proba` is cross-fitted.
        Without `method`, passing `bandwidth`, `penalty`, `centers`, `clip` or ``scale=False``
        gives uLSIF alone.
    formula : str, optional
        The features, such as ``"~ age + log(income)"`` or ``"~ . - y"``. By default, every column.
    train_weights, test_weights : str or array_like, optional
        The samples' own survey weights, or the columns that hold them.
    calibrate : "auto", "exact" or False
        Tilt the weights until the features' means agree: to within their sampling error, exactly,
        or not at all. Only ``method="auto"`` is tilted unless you pass this.
    bandwidth, penalty : float, sequence of float or "auto"
        A value, a grid to choose from, or a grid from the data. The bandwidth is the kernels'
        standard deviation, in units of the features' own unless `scale` is False.
    centers : int, DataFrame or array_like
        How many rows to centre kernels on, or the points themselves.
    clip : str
        What uLSIF and RuLSIF keep from being negative: the ``"values"`` of the ratio, its
        ``"coefficients"`` as in the paper, or ``"none"``.
    relative : float, optional
        RuLSIF's share a in p_test / (a p_test + (1 - a) p_train). By default 0.1.
    criterion : str
        LSIF is tuned by ``"cv"``, or by its information criterion, ``"ic"``.
    scale : bool
        Whether to divide each feature by its standard deviation over both samples.
    seed : int
        One seed gives one answer, whatever `n_jobs` is. In the default, it moves only uLSIF.
    n_jobs : int, optional
        Threads to use. By default, every core.
    progress : bool or "auto"
        "auto" shows a bar on a terminal or in a notebook, once work passes two seconds.

    Returns
    -------
    DensratioResult

    Examples
    --------
    >>> import numpy as np
    >>> from mixreg import densratio
    >>> rng = np.random.default_rng(0)
    >>> train, test = rng.normal(0, 1, 2000), rng.normal(0.5, 0.7, 2000)
    >>> ratio = densratio(train, test)
    >>> round(float(np.average(train, weights=ratio.weights)), 1)
    0.5
    """
    options = stated(bandwidth=bandwidth, penalty=penalty, centers=centers, clip=clip)
    if not stated(method=method):
        method = "ulsif" if options or scale is False else "auto"
    options |= stated(calibrate="auto" if calibrate is True else calibrate)
    options |= {"method": method, "relative": relative, "criterion": criterion, "scale": scale}
    entry = ENTRIES[method_name(method)]
    seed, workers = seed_of(seed), Workers(n_jobs, progress, "densratio")
    if not entry.predicts and is_lazy(train):
        raise MixregError(f"Weights by {entry.title} need train in memory. Pass train.compute().")
    samples = paired(stand_in(train), stand_in(test), ("train", "test"))
    weights = (train_weights, test_weights)
    reserved = [
        *weight_columns(samples[0], train_weights),
        *weight_columns(samples[1], test_weights),
    ]
    terms = FeatureTerms.of(formula, samples, caller_scope(), reserved)
    coding, rows, frame, lazy = read_samples((train, test), samples, weights, terms, entry.is_stack)
    with workers:
        indexed = samples[0].indexed
        return DensratioResult(
            FittedRatio.of(coding, rows, indexed, options, seed, workers, lazy, frame)
        )

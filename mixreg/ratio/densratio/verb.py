"""The verb `densratio`."""

from collections.abc import Sequence
from typing import Any

from mixreg.core.arguments import seed_of
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.formula.lazy import is_lazy
from mixreg.formula.translator import caller_scope
from mixreg.ratio.densratio.fitted import FittedRatio
from mixreg.ratio.densratio.partitioned import read_partitions, stand_in
from mixreg.ratio.densratio.result import DensratioResult
from mixreg.ratio.features import FeatureCoding, FeatureTerms
from mixreg.ratio.samples import paired


def densratio(
    train: Any,
    test: Any,
    *,
    method: str = "ulsif",
    formula: str | None = None,
    bandwidth: float | Sequence[float] | str = "auto",
    penalty: float | Sequence[float] | str = "auto",
    centers: Any = 100,
    clip: str = "values",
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
        position, with the columns x1, x2, ... Text and factors are coded by indicators. Rows with
        a missing value are left out.
    method : str
        ``"ulsif"``, ``"lsif"`` or ``"rulsif"`` (least squares), ``"kliep"``, ``"kmm"``,
        ``"logreg"``, ``"kde"``, or ``"auto"`` for the best on held-out rows of several kernel and
        logistic models.
    formula : str, optional
        The features, such as ``"~ age + log(income)"`` or ``"~ . - y"``. By default, every column.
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
        One seed gives one answer, whatever `n_jobs` is.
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
    options = {"method": method, "bandwidth": bandwidth, "penalty": penalty, "centers": centers}
    options |= {"clip": clip, "relative": relative, "criterion": criterion, "scale": scale}
    seed, workers = seed_of(seed), Workers(n_jobs, progress, "densratio")
    if method == "kmm" and is_lazy(train):
        raise MixregError("method='kmm' needs train in memory. Pass train.compute(), or 'ulsif'.")
    samples, lazy = paired(stand_in(train), stand_in(test), ("train", "test")), None
    terms = FeatureTerms.of(formula, samples, caller_scope())
    if is_lazy(train) or is_lazy(test):
        coding, rows, lazy = read_partitions((train, test), samples, terms, seed)
    else:
        coding, rows = FeatureCoding.learn(terms, samples)
    with workers:
        fitted = FittedRatio.of(coding, rows, samples[0].indexed, options, seed, workers, lazy)
    return DensratioResult(fitted)

"""The result of `densratio`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arguments import one_of
from mixreg.core.errors import MixregError
from mixreg.formula import lazy
from mixreg.ratio.densratio import matching, summary
from mixreg.ratio.densratio.fitted import FittedRatio
from mixreg.ratio.densratio.reading import lazy_ratio
from mixreg.ratio.estimators.blocks import effective_size
from mixreg.ratio.estimators.inference.permutation import PermutationTest
from mixreg.ratio.estimators.loss import LARGEST_RATIO, SQUARED_ERROR
from mixreg.ratio.estimators.pieces import ONE, TermBasis
from mixreg.ratio.result import RatioResult
from mixreg.results.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class DensratioResult(RatioResult[FittedRatio]):
    """An estimate of p_test / p_train.

    The kinds of `plot` are ``"drivers"``, ``"ratio"`` (a curve, a surface, or the weights against
    the column or feature `x=`), ``"weights"``, ``"balance"``, ``"tuning"`` and ``"test"``; for the
    default also ``"models"``; and for it, uLSIF and LSIF also ``"path"`` and ``"bounds"``.

    Of the default's stack, `bandwidth`, `penalty`, `tuning`, `coef`, `intercept`, `centers`, `path`
    and `bounds` describe the uLSIF, and `models` lists the whole.
    """

    saved_as, wraps = "densratio", FittedRatio

    @property
    def method(self) -> str:
        """The method's name, or "classifier"."""
        return self.fitted.fit.method

    @property
    def features(self) -> list[str]:
        """The names of the coded features."""
        return self.fitted.coding.names

    @property
    def nobs(self) -> tuple[int, int]:
        """The numbers of training and test rows that were used."""
        return self.fitted.fit.sizes

    @property
    def weights(self) -> pd.Series:
        """The ratio at each training row, times any `train_weights`. Lazy if `train` is.

        A row that was left out is NaN.
        """
        fitted = self.fitted
        if fitted.fit.weights.size:
            return fitted.samples[0].series(fitted.weights, "weight")
        mass = fitted.lazy and fitted.lazy.train_mass
        return (self.predict() if mass is None else self.predict() * mass).rename("weight")

    def predict(self, x: Any = None, *, log: bool = False, unseen: str = "error") -> pd.Series:
        """Return the ratio at new rows.

        Parameters
        ----------
        x : DataFrame, Series or array_like, optional
            With the columns of the fit. By default, the training rows.
        log : bool
            Whether to return the logarithm. It is finite even where the ratio is 0.
        unseen : str
            A level that the fit has not seen is an ``"error"``, or gives ``"nan"`` in its row.

        Returns
        -------
        Series
            With the index of `x`, and lazy if `x` is Dask's. A row is NaN if it has a gap in a
            column where the fit kept none.
        """
        fitted, name = self.fitted, "log_ratio" if log else "ratio"
        one_of("unseen", unseen, ("error", "nan"))
        if x is None and not fitted.fit.weights.size:
            if not fitted.lazy:
                raise MixregError("A saved fit does not hold Dask's data. Call predict(train).")
            x = fitted.frame
        if lazy.is_lazy(x):
            return lazy_ratio(x, fitted.coding, fitted.fit, log, unseen)
        rows = fitted.samples[0] if x is None else fitted.coding.read(x, "x", unseen)
        if x is None and not (log and fitted.fit.entry.predicts):
            ratios = fitted.fit.weights
            return rows.series(
                np.log(np.maximum(ratios, 1 / LARGEST_RATIO)) if log else ratios, name
            )
        with fitted.workers() as workers:
            return rows.series(fitted.fit.predict(rows.matrix, workers, log=log), name)

    @property
    def coef(self) -> pd.Series:
        """The coefficients of the kernels at `centers`, or of the terms in scaled features."""
        model = self.fitted.fit.tuned_model
        coef, basis = getattr(model, "coef", np.empty(0)), getattr(model, "basis", None)
        if isinstance(basis, TermBasis):  # the first release's "auto" could choose a polynomial
            labels = []
            for first, second in basis.terms:
                a, b = (self.features[int(piece[0])] for piece in (first, second))
                labels.append(b if tuple(first) == ONE else f"{a}^2" if a == b else f"{a}:{b}")
            return pd.Series(coef, pd.Index(labels, name="term"), name="coef", copy=True)
        return pd.Series(coef, self.centers.index, name="coef", copy=True)

    @property
    def intercept(self) -> float:
        """The constant beside `coef`."""
        return float(getattr(self.fitted.fit.tuned_model, "intercept", 0.0))

    @property
    def centers(self) -> pd.DataFrame:
        """The kernels' centres, in the features' own units."""
        points = self.fitted.fit.centers
        return pd.DataFrame(points, pd.RangeIndex(1, len(points) + 1, name="kernel"), self.features)

    @property
    def gain(self) -> float:
        """The held-out fall in half the mean squared error, against constant weights."""
        return float(self.fitted.fit.gains[SQUARED_ERROR][0])

    @property
    def gain_se(self) -> float:
        """The standard error of `gain`."""
        return float(self.fitted.fit.gains[SQUARED_ERROR][1])

    @property
    def ess(self) -> float:
        """The effective sample size: how many unweighted rows the weighted ones are worth."""
        passes = self.fitted.passes
        return passes.ess if passes else effective_size(self.fitted.weights)

    @property
    def models(self) -> pd.DataFrame:
        """The stack's members, each with its `power` and its own held-out `gain` in log-loss."""
        return summary.models(self.fitted)

    @property
    def verdict(self) -> str:
        """Whether the weights can be trusted, by their held-out gain and the gaps that remain."""
        return summary.verdict(self.fitted)

    def mean(self, values: Any, level: float = 0.95) -> pd.Series | pd.DataFrame:
        """Estimate the mean of training values in the test population.

        The weighted mean is corrected, by a regression on the features, for the small gaps that
        the weights leave. The error counts the noise of both samples. Like any use of the weights,
        this assumes that the values depend on the features in the same way in both.

        Parameters
        ----------
        values : str, Series or array_like, or a DataFrame or list of names for several
            A column of `train`, or a number for each of its rows. Missing ones are passed over.
        level : float
            Of the confidence interval.

        Returns
        -------
        Series or DataFrame
            The `estimate`, its `std_error`, `conf_low` and `conf_high`, and the plain `weighted`
            mean. For several, a row each.
        """
        if isinstance(values, pd.DataFrame):
            return pd.DataFrame([self.fitted.mean(each, level) for _, each in values.items()])
        if isinstance(values, list) and values and isinstance(values[0], str):
            return pd.DataFrame([self.fitted.mean(name, level) for name in values])
        return self.fitted.mean(values, level)

    def drivers(self) -> pd.DataFrame:
        """Say how each original column differs between the samples, the most changed first.

        Returns
        -------
        DataFrame
            The `change` is in "place", "spread", "shape" (for a factor, its levels' shares) or
            "gaps", and `train` and `test` show it in words. `place` is the difference of the means
            in standard deviations, `spread` the ratio of those, `distance` the largest difference
            in the share of rows below any value (or in any set of levels), and `gaps` the
            difference in the share that is missing. `p_value` allows for all the columns.
        """
        return self.fitted.drivers.copy()

    def divergence(self, kind: str = "pearson") -> float:
        """Estimate how far the test law is from the training law.

        Parameters
        ----------
        kind : str
            ``"pearson"`` is half the training mean of (w - 1)², and ``"kl"`` the test mean of
            log w. Both are 0 for one law, and too low when the ratio is fitted poorly.

        Returns
        -------
        float
        """
        return getattr(self.fitted.diagnostics, one_of("kind", kind, ("pearson", "kl")))

    def balance(self) -> pd.DataFrame:
        """Compare each feature in the two samples, before and after weighting.

        Returns
        -------
        DataFrame
            A row per feature: the three means; the standardised differences `before` and `after`,
            which are test less training; and the ratios of test to training variance.
        """
        return self.fitted.balance()

    def test(self, permutations: int = 999, *, seed: int | None = None) -> PermutationTest:
        """Test that the samples come from one law, jointly and by column. The level is exact.

        Parameters
        ----------
        permutations : int
        seed : int, optional
            By default, that of the fit.

        Returns
        -------
        PermutationTest
            With `statistic`, `pvalue`, and the statistic's `null` values.
        """
        return self.fitted.test(permutations, seed)

    def path(self, penalty: float | Sequence[float] | None = None) -> pd.DataFrame:
        """Return LSIF's coefficients along its regularisation path, for the fitted kernels.

        Parameters
        ----------
        penalty : float or sequence of float, optional
            By default the knots, between which the path is linear.

        Returns
        -------
        DataFrame
            A row per penalty, and a column per kernel.
        """
        return self.fitted.path(penalty)

    def bounds(self, penalty: float | Sequence[float] | None = None) -> pd.DataFrame:
        """Return how far the paper's clipped uLSIF lies from LSIF's path, for the fitted kernels.

        Parameters
        ----------
        penalty : float or sequence of float, optional
            By default, that of the fit.

        Returns
        -------
        DataFrame
            A row per penalty, with the exact `distance`, its `norm_bound` and `bridge_bound`, and
            the very loose `prior_bound` that needs no fit.
        """
        return self.fitted.bounds(penalty)

    def glance(self) -> pd.DataFrame:
        """Return the figures of the fit in one row, as broom does."""
        row = {"method": self.method, "n_train": self.nobs[0], "n_test": self.nobs[1]}
        names = ["bandwidth", "penalty", "ess", "gain", "gain_se"]
        row |= {name: getattr(self, name) for name in names}
        return pd.DataFrame([row | {kind: self.divergence(kind) for kind in ("pearson", "kl")}])

    def summary(self) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""
        return summary.summary(self.fitted)

    def weights_for(self, frame: pd.DataFrame) -> Any:
        """Return the weights of the training rows in `frame`, in whatever order it has them."""
        if self.fitted.fit.weights.size:
            return matching.weights_for(self.fitted, frame)
        if self.fitted.samples[0].mass is not None:
            raise MixregError(
                "With survey weights on Dask, add ratio.weights to train as a column."
            )
        return self.predict(frame).to_numpy()

    def _headline(self) -> str:
        return summary.title(self.fitted)

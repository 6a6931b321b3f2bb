"""The result of `densratio`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arguments import one_of
from mixreg.core.errors import MixregError
from mixreg.formula import lazy
from mixreg.ratio.densratio import summary
from mixreg.ratio.densratio.fitted import FittedRatio
from mixreg.ratio.densratio.partitioned import lazy_ratio
from mixreg.ratio.estimators.diagnostics import effective_size
from mixreg.ratio.estimators.permutation import PermutationTest
from mixreg.ratio.result import RatioResult
from mixreg.results.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class DensratioResult(RatioResult[FittedRatio]):
    """An estimate of p_test / p_train.

    The kinds of `plot` are ``"ratio"`` (a curve, a surface, or the weights against the feature
    `x=`), ``"weights"``, ``"balance"``, ``"tuning"`` and ``"test"``, and for uLSIF and LSIF also
    ``"path"`` and ``"bounds"``.
    """

    saved_as, wraps = "densratio", FittedRatio

    @property
    def method(self) -> str:
        """The method, as it was asked for."""
        return self.fitted.fit.method

    @property
    def features(self) -> list[str]:
        """The names of the coded features."""
        return self.fitted.coding.names

    @property
    def nobs(self) -> tuple[int, int]:
        """The numbers of complete training and test rows."""
        return self.fitted.fit.sizes

    @property
    def weights(self) -> pd.Series:
        """The ratio at each training row, and NaN at an incomplete one. Lazy if `train` is."""
        return self.predict().rename("weight")

    def predict(self, x: Any = None, *, log: bool = False) -> pd.Series:
        """Return the ratio at new rows.

        Parameters
        ----------
        x : DataFrame, Series or array_like, optional
            With the columns of the fit. By default, the training rows.
        log : bool
            Whether to return the logarithm. It is finite even where the ratio is 0.

        Returns
        -------
        Series
            With the index of `x`, and NaN where a value is missing. Lazy if `x` is Dask's.
        """
        fitted, name = self.fitted, "log_ratio" if log else "ratio"
        if x is None and not fitted.fit.weights.size:
            if not fitted.lazy:
                raise MixregError("A saved fit does not hold Dask's data. Call predict(train).")
            x = fitted.lazy.train
        if lazy.is_lazy(x):
            return lazy_ratio(x, fitted.coding, fitted.fit, log, name)
        rows = fitted.samples[0] if x is None else fitted.coding.read(x, "x")
        if x is None and not log:
            return rows.series(fitted.fit.weights, name)
        with fitted.workers() as workers:
            return rows.series(fitted.fit.predict(rows.matrix, workers, log=log), name)

    @property
    def coef(self) -> pd.Series:
        """The coefficients of the kernels at `centers`, or of the terms in scaled features."""
        model = self.fitted.fit.model
        coef = getattr(model, "coef", np.empty(0))
        terms = getattr(getattr(model, "basis", None), "terms", None)
        if terms is not None:
            names = ["", *self.features]
            labels = [
                f"{names[i]}^2" if i == j else f"{names[i]}:{names[j]}" if i else names[j]
                for i, j in terms
            ]
            factors = np.where(terms[:, 0] == terms[:, 1], 0.5**0.5, 1.0)
            return pd.Series(coef * factors, pd.Index(labels, name="term"), name="coef")
        return pd.Series(coef, self.centers.index, name="coef", copy=True)

    @property
    def intercept(self) -> float:
        """The constant beside `coef`."""
        return float(getattr(self.fitted.fit.model, "intercept", 0.0))

    @property
    def centers(self) -> pd.DataFrame:
        """The kernels' centres, in the features' own units."""
        points = self.fitted.fit.centers
        return pd.DataFrame(points, pd.RangeIndex(1, len(points) + 1, name="kernel"), self.features)

    @property
    def gain(self) -> float:
        """The held-out fall in half the mean squared error, against constant weights."""
        return self.fitted.tuning.best("gain")

    @property
    def gain_se(self) -> float:
        """The standard error of `gain`."""
        return self.fitted.tuning.best("gain_se")

    @property
    def ess(self) -> float:
        """The effective sample size: how many unweighted rows the weighted ones are worth."""
        passes = self.fitted.passes
        return passes.ess if passes else effective_size(self.fitted.fit.weights)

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
        """Test that the two samples come from one law. The level is exact.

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
        """Return the weights for a regression on `frame`, unless that was the test sample."""
        (train, test), is_reversed = self.fitted.samples, False
        if len(frame) == len(test.kept) and set(self.fitted.coding.columns) <= set(frame.columns):
            with suppress(MixregError):
                features = self.fitted.coding.read(frame, "data").matrix
                is_train, is_test = (np.array_equal(features, s.matrix) for s in (train, test))
                is_reversed = is_test and not is_train
        if is_reversed:
            raise MixregError(
                "These rows were the ratio's second sample, so it points the wrong way. The rows "
                "to be weighted come first: densratio(train, test)."
            )
        # A fit to arrays has no labels to match by.
        return self.weights if self.fitted.indexed else np.asarray(self.weights)

    def _headline(self) -> str:
        return summary.title(self.fitted)

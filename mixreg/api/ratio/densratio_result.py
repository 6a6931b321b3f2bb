"""The result of `densratio`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from mixreg import ratio
from mixreg.api.ratio import coverage, densratio_summary, partitioned
from mixreg.api.ratio.features import CodedRows, FeatureCoding
from mixreg.core.arguments import one_of, seed_of
from mixreg.core.errors import MixregError, warn
from mixreg.core.workers import Workers
from mixreg.formula import lazy
from mixreg.ratio.samples import ArraySample
from mixreg.ratio.settings import grid
from mixreg.results.result import Result
from mixreg.results.summary import Summary

if TYPE_CHECKING:
    from mixreg.results.figures import Draw
    from mixreg.results.report import Section

DIVERGENCES = ("pearson", "kl")


class RatioDigest(NamedTuple):
    """The figures of a summary that take a pass over the samples."""

    weights: ratio.WeightSummary
    balance: ratio.Balance
    divergences: dict[str, float]
    n_dropped: tuple[int, int]

    @classmethod
    def of(
        cls,
        fit: ratio.RatioFit,
        samples: tuple[ratio.Sample, ratio.Sample],
        n_dropped: tuple[int, int],
        workers: Workers,
    ) -> Self:
        """Make those passes."""
        return cls(
            ratio.summarise_weights(fit, samples[0], workers),
            ratio.balance(fit, *samples, workers),
            {kind: ratio.divergence(fit, *samples, kind, workers) for kind in DIVERGENCES},
            n_dropped,
        )


@dataclass(frozen=True, eq=False, repr=False)
class DensratioResult(Result):
    """An estimate of p_test / p_train.

    The kinds of `plot` are ``"ratio"`` (a curve, a surface, or the weights against the feature
    `x=`), ``"weights"``, ``"balance"``, ``"tuning"`` and ``"test"``, and for uLSIF and LSIF also
    ``"path"`` and ``"bounds"``.
    """

    coding: FeatureCoding
    fit: ratio.RatioFit
    samples: tuple[CodedRows, CodedRows]
    indexed: bool
    scale: bool
    warnings: list[str]
    seed: int
    n_jobs: int
    digest: RatioDigest | None = None

    # The Dask collections of a fit. They are no field, so they are neither saved nor pickled.
    _remote: ClassVar[partitioned.Remote | None] = None

    @classmethod
    def fitted(
        cls,
        coding: FeatureCoding,
        rows: tuple[CodedRows, CodedRows],
        indexed: bool,
        options: dict[str, Any],
        seed: int,
        workers: Workers,
        spread: partitioned.Spread | None = None,
    ) -> Self:
        """Fit the ratio of coded rows, or of the partitions that they were drawn from."""
        matrices = rows[0].matrix, rows[1].matrix
        options = options | {"centers": coding.centers(options.get("centers", 100))}
        samples = spread.held if spread else matrices
        fit = ratio.fit_ratio(*samples, **options, seed=seed, workers=workers)
        digest = None
        if spread:
            digest = RatioDigest.of(fit, spread.held, spread.remote.n_dropped, workers)
        messages = [coverage.overlap_warning(fit.overlap, coding, *matrices)]
        if any(coding.plain.values()):
            means = [matrix.mean(axis=0) for matrix in matrices]
            means = [digest.balance.train_mean, digest.balance.test_mean] if digest else means
            messages.append(coverage.new_levels_warning(coding, *means))
        warnings = list(filter(None, messages))
        for message in warnings:
            warn(message)
        scale = bool(options.get("scale", True))
        result = cls(coding, fit, rows, indexed, scale, warnings, seed, workers.count, digest)
        if spread:
            vars(result)["_remote"] = spread.remote
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_remote"}

    @property
    def method(self) -> str:
        """The method, as it was asked for."""
        return self.fit.method

    @property
    def features(self) -> list[str]:
        """The names of the coded features."""
        return self.coding.names

    @property
    def nobs(self) -> tuple[int, int]:
        """The numbers of complete training and test rows."""
        return self.fit.sizes

    @property
    def weights(self) -> pd.Series:
        """The ratio at each training row, and NaN at an incomplete one. Lazy if `train` is."""
        if self.fit.weights.size:
            return self.samples[0].series(self.fit.weights, "weight")
        return self._at_lazy_train(False, "weight")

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
        name = "log_ratio" if log else "ratio"
        if lazy.is_lazy(x):
            return partitioned.lazy_ratio(x, self.coding, self.fit, log, name)
        if x is None and not self.fit.weights.size:
            return self._at_lazy_train(log, name)
        if x is None and not log:
            return self.weights.rename(name)
        rows = self.samples[0] if x is None else self.coding.read(x, "x")
        with self._workers() as workers:
            values = self.fit.predict(rows.matrix, workers, log=log)
        return rows.series(values, name)

    @property
    def bandwidth(self) -> float:
        """The kernels' standard deviation, in scaled units. NaN if the model has no kernels."""
        return self.fit.bandwidth

    @property
    def penalty(self) -> float:
        """The chosen penalty. NaN if the method has none."""
        return self.fit.penalty

    @property
    def coef(self) -> pd.Series:
        """The coefficients of the kernels at `centers`, or of the terms in scaled features."""
        terms = getattr(getattr(self.fit.model, "basis", None), "terms", None)
        index = pd.RangeIndex(1, len(self.fit.coef) + 1, name="kernel")
        if terms is not None:
            names = ["", *self.features]
            labels = [
                f"{names[i]}^2" if i == j else f"{names[i]}:{names[j]}" if i else names[j]
                for i, j in terms
            ]
            factors = np.where(terms[:, 0] == terms[:, 1], 0.5**0.5, 1.0)
            return pd.Series(self.fit.coef * factors, pd.Index(labels, name="term"), name="coef")
        return pd.Series(self.fit.coef, index, name="coef", copy=True)

    @property
    def intercept(self) -> float:
        """The constant beside `coef`."""
        return float(self.fit.intercept)

    @property
    def centers(self) -> pd.DataFrame:
        """The kernels' centres, in the features' own units."""
        points = self.fit.centers
        return pd.DataFrame(points, pd.RangeIndex(1, len(points) + 1, name="kernel"), self.features)

    @property
    def tuning(self) -> pd.DataFrame:
        """Every candidate with its held-out `score` (lower is better), `gain`, and `chosen`."""
        return densratio_summary.tuning_table(self.fit.tuning)

    @property
    def gain(self) -> float:
        """The held-out fall in half the mean squared error, against constant weights."""
        return self.fit.gain

    @property
    def gain_se(self) -> float:
        """The standard error of `gain`."""
        return self.fit.gain_se

    @property
    def ess(self) -> float:
        """The effective sample size: how many unweighted rows the weighted ones are worth."""
        return self.digest.weights.ess if self.digest else ratio.effective_size(self.fit.weights)

    @property
    def notes(self) -> list[str]:
        """What you should know before you trust the weights."""
        return [*self.warnings, *self.coding.notes, *self.fit.notes]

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
        return self._digest.divergences[one_of("kind", kind, DIVERGENCES)]

    def balance(self) -> pd.DataFrame:
        """Compare each feature in the two samples, before and after weighting.

        Returns
        -------
        DataFrame
            A row per feature: the three means; the standardised differences `before` and `after`,
            which are test less training; and the ratios of test to training variance.
        """
        return pd.DataFrame(asdict(self._digest.balance), pd.Index(self.features, name="feature"))

    def test(self, permutations: int = 999, *, seed: int | None = None) -> ratio.PermutationTest:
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
        seed = self.seed if seed is None else seed_of(seed)
        with self._workers("permutations") as workers:
            return ratio.permutation_test(
                *self._rows, permutations=permutations, scale=self.scale, seed=seed, workers=workers
            )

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
        with self._workers("path") as workers:
            path = ratio.lsif_path(self.fit, *self._all_rows, workers)
        at = np.array(grid("penalty", penalty, zero=True))
        penalties, coef = (at, path.at(at)) if at.size else (path.penalties, path.coef)
        return pd.DataFrame(coef, pd.Index(penalties, name="penalty"), self.centers.index)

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
        with self._workers("bounds") as workers:
            bounds = ratio.ulsif_bounds(self.fit, *self._all_rows, penalty, workers)
        return pd.DataFrame(asdict(bounds)).set_index("penalty")

    def glance(self) -> pd.DataFrame:
        """Return the figures of the fit in one row, as broom does."""
        row = {"method": self.method, "n_train": self.nobs[0], "n_test": self.nobs[1]}
        names = ["bandwidth", "penalty", "ess", "gain", "gain_se"]
        row |= {name: getattr(self, name) for name in names}
        return pd.DataFrame([row | self._digest.divergences])

    def summary(self) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""
        return densratio_summary.summary(self)

    def weights_for(self, frame: pd.DataFrame) -> Any:
        """Return the weights for a regression on `frame`, unless that was the test sample."""
        (train, test), is_reversed = self.samples, False
        if len(frame) == len(test.kept) and set(self.coding.columns) <= set(frame.columns):
            with suppress(MixregError):
                features = self.coding.read(frame, "data").matrix
                is_train, is_test = (np.array_equal(features, s.matrix) for s in (train, test))
                is_reversed = is_test and not is_train
        if is_reversed:
            raise MixregError(
                "These rows were the ratio's second sample, so it points the wrong way. The rows "
                "to be weighted come first: densratio(train, test)."
            )
        # A fit to arrays has no labels to match by.
        return self.weights if self.indexed else np.asarray(self.weights)

    def _at_lazy_train(self, log: bool, name: str) -> Any:
        if not self._remote:
            raise MixregError("A saved fit does not hold Dask's data. Call predict(train).")
        return partitioned.lazy_ratio(self._remote.train, self.coding, self.fit, log, name)

    def _workers(self, label: str = "") -> Workers:
        return Workers(self.n_jobs, "auto", label)

    @property
    def _has_all_rows(self) -> bool:
        return self._rows[0].shape[0] + self._rows[1].shape[0] == sum(self.nobs)

    @property
    def _rows(self) -> tuple[ratio.Sample, ratio.Sample]:
        if self._remote:
            return self._remote.samples
        return ArraySample(self.samples[0].matrix), ArraySample(self.samples[1].matrix)

    @property
    def _all_rows(self) -> tuple[ratio.Sample, ratio.Sample]:
        if not self._has_all_rows:
            raise MixregError("This needs every row, and a saved fit does not hold Dask's data.")
        return self._rows

    @cached_property
    def _digest(self) -> RatioDigest:
        dropped = self.samples[0].n_dropped, self.samples[1].n_dropped
        with self._workers("summary") as workers:
            return self.digest or RatioDigest.of(self.fit, self._rows, dropped, workers)

    def _headline(self) -> str:
        return densratio_summary.title(self)

    def _plots(self) -> dict[str, "Draw"]:
        from mixreg.api.ratio import densratio_views

        return densratio_views.plots(self)

    def _default_plots(self) -> Sequence[str]:
        return "ratio", "weights", "balance", "tuning"

    def _sections(self) -> Sequence["Section"]:
        from mixreg.api.ratio import densratio_views

        return densratio_views.sections(self)

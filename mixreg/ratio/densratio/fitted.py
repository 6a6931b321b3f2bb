"""A fitted density ratio with its samples: what the result, its views and its file share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mixreg.core.arguments import seed_of
from mixreg.core.errors import MixregError, warn
from mixreg.core.state import State, require
from mixreg.core.workers import Workers
from mixreg.ratio.densratio import coverage
from mixreg.ratio.densratio.partitioned import DaskSamples
from mixreg.ratio.estimators.blocks import Blocks
from mixreg.ratio.estimators.bounds import lsif_path, ulsif_bounds
from mixreg.ratio.estimators.diagnostics import BALANCE, QUANTILE_LEVELS, Diagnostics, diagnose
from mixreg.ratio.estimators.fitting import RatioFit, fit_ratio
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.permutation import PermutationTest, permutation_test
from mixreg.ratio.estimators.settings import grid
from mixreg.ratio.estimators.state import fit_state, read_fit
from mixreg.ratio.features import CodedRows, FeatureCoding


@dataclass(frozen=True, eq=False)
class FittedRatio:
    """An estimate of p_test / p_train.

    Attributes
    ----------
    coding : FeatureCoding
    fit : RatioFit
    samples : tuple of CodedRows
        The training and the test rows. Of a Dask collection, a few random ones.
    n_dropped : tuple of int
        The rows of each sample that were left out.
    indexed : bool
        Whether the training rows came with labels.
    warnings : list of str
    seed, n_jobs : int
    passes : Diagnostics or None
        Made at the fit if a sample is Dask's, since a file does not hold its rows.
    lazy : DaskSamples or None
        Neither saved nor pickled.
    """

    coding: FeatureCoding
    fit: RatioFit
    samples: tuple[CodedRows, CodedRows]
    n_dropped: tuple[int, int]
    indexed: bool
    warnings: list[str]
    seed: int
    n_jobs: int
    passes: Diagnostics | None = None
    lazy: DaskSamples | None = None

    @classmethod
    def of(
        cls,
        coding: FeatureCoding,
        rows: tuple[CodedRows, CodedRows],
        indexed: bool,
        options: dict[str, Any],
        seed: int,
        workers: Workers,
        lazy: DaskSamples | None = None,
    ) -> Self:
        """Fit the ratio of coded rows, or of the partitions that they were drawn from."""
        matrices = rows[0].matrix, rows[1].matrix
        options = options | {"centers": coding.centers(options.get("centers", 100))}
        fit = fit_ratio(*(lazy.held if lazy else matrices), **options, seed=seed, workers=workers)
        passes = diagnose(fit, *lazy.held, workers) if lazy else None
        messages = [coverage.overlap_warning(fit.outside, coding, *matrices)]
        if any(coding.plain.values()):
            means = [matrix.mean(axis=0) for matrix in matrices]
            means = [passes.balance["train_mean"], passes.balance["test_mean"]] if passes else means
            messages.append(coverage.new_levels_warning(coding, *means))
        warnings = list(filter(None, messages))
        for message in warnings:
            warn(message)
        dropped = lazy.n_dropped if lazy else (rows[0].n_dropped, rows[1].n_dropped)
        lazy = lazy._replace(held=lazy.blocks) if lazy else None  # frees the workers' memory
        return cls(coding, fit, rows, dropped, indexed, warnings, seed, workers.count, passes, lazy)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"lazy": None}

    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps."""
        names = "n_dropped", "indexed", "warnings", "seed", "n_jobs"
        return {name: getattr(self, name) for name in names} | {
            "features": self.coding.to_state(),
            "fit": fit_state(self.fit),
            "samples": [vars(rows) for rows in self.samples],
            "diagnostics": self.passes and self.passes._asdict(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild the ratio, and check all of it."""
        coding, passes = FeatureCoding.from_state(state.part("features")), None
        fit = read_fit(state.part("fit"), width := len(coding.names))
        train, test = (CodedRows.from_state(part, width) for part in state.parts("samples"))
        if state.has("diagnostics"):
            figures = state.part("diagnostics")
            mean, ess, pearson, kl = map(figures.number, ("mean", "ess", "pearson", "kl"))
            table = {k: figures.part("balance").array(k, width, finite=False) for k in BALANCE}
            quantiles = figures.array("quantiles", len(QUANTILE_LEVELS))
            passes = Diagnostics(mean, ess, quantiles, table, pearson, kl)
        require(len(fit.weights) == len(train.matrix) or (passes and not fit.weights.size))
        n, m = state.items("n_dropped", int)
        rest = state.items("warnings", str), state.whole("seed"), state.whole("n_jobs", 1), passes
        return cls(coding, fit, (train, test), (n, m), state.get("indexed", bool), *rest)

    @property
    def tuning(self) -> Tuning:
        """The candidates and their scores."""
        return self.fit.tuning

    @property
    def notes(self) -> list[str]:
        """What to know before trusting the weights."""
        return [*self.warnings, *self.coding.notes, *self.fit.notes]

    def workers(self, label: str = "") -> Workers:
        """Return as many threads as the fit had."""
        return Workers(self.n_jobs, "auto", label)

    @property
    def blocks(self) -> tuple[Blocks, Blocks]:
        """Both samples, as far as they are at hand."""
        train, test = (Blocks.of(rows.matrix) for rows in self.samples)
        return self.lazy.blocks if self.lazy else (train, test)

    @property
    def has_all_rows(self) -> bool:
        """Whether `blocks` are whole."""
        return tuple(len(sample) for sample in self.blocks) == self.fit.sizes

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """The weights' spread, the balance and the divergences."""
        with self.workers("summary") as workers:
            return self.passes or diagnose(self.fit, *self.blocks, workers)

    def balance(self) -> pd.DataFrame:
        """Return a row per feature, before and after weighting."""
        return pd.DataFrame(self.diagnostics.balance, pd.Index(self.coding.names, name="feature"))

    def test(self, permutations: int = 999, seed: int | None = None) -> PermutationTest:
        """Test that the samples come from one law."""
        options: dict[str, Any] = {"permutations": permutations, "scale": self.fit.settings.scale}
        seed = self.seed if seed is None else seed_of(seed)
        with self.workers("permutations") as workers:
            return permutation_test(*self.blocks, **options, seed=seed, workers=workers)

    def path(self, penalty: object = None) -> pd.DataFrame:
        """Return LSIF's coefficients at these penalties, or else at the knots."""
        with self.workers("path") as workers:
            path = lsif_path(self.fit, *self._whole(), workers)
        at = np.array(grid("penalty", penalty, zero=True))
        penalties, coef = (at, path.at(at)) if at.size else (path.penalties, path.coef)
        kernels = pd.RangeIndex(1, coef.shape[1] + 1, name="kernel")
        return pd.DataFrame(coef, pd.Index(penalties, name="penalty"), kernels)

    def bounds(self, penalty: object = None) -> pd.DataFrame:
        """Return the distance of the paper's uLSIF from that path, and its bounds."""
        with self.workers("bounds") as workers:
            bounds = ulsif_bounds(self.fit, *self._whole(), penalty, workers)
        return pd.DataFrame(bounds).set_index("penalty")

    def _whole(self) -> tuple[Blocks, Blocks]:
        if not self.has_all_rows:
            raise MixregError("This needs every row, and a saved fit does not hold Dask's data.")
        return self.blocks

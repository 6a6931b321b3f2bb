"""A fitted density ratio with its samples: what the result, its views and its file share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from mixreg.core.arguments import number, seed_of
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError, warn
from mixreg.core.state import State, require
from mixreg.core.workers import Workers
from mixreg.formula.columns import per_row
from mixreg.ratio.densratio import coverage
from mixreg.ratio.densratio.drivers import drivers
from mixreg.ratio.densratio.reading import DaskSamples, outcome, with_values
from mixreg.ratio.estimators.blocks import Blocks
from mixreg.ratio.estimators.fitting import RatioFit, fit_ratio
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.inference.bounds import lsif_path, ulsif_bounds
from mixreg.ratio.estimators.inference.diagnostics import (
    BALANCE,
    QUANTILE_LEVELS,
    Diagnostics,
    diagnose,
)
from mixreg.ratio.estimators.inference.mean import target_mean
from mixreg.ratio.estimators.inference.permutation import (
    PermutationTest,
    Screened,
    permutation_test,
)
from mixreg.ratio.estimators.settings import grid
from mixreg.ratio.estimators.state import fit_state, read_fit
from mixreg.ratio.features.coding import FeatureCoding
from mixreg.ratio.features.rows import CodedRows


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
    screens : bool
        Whether `test` also looks at each column alone. It did not in the first release.
    passes : Diagnostics or None
        Made at the fit if a sample is Dask's, since a file does not hold its rows.
    lazy : DaskSamples or None
    frame : DataFrame or None
        The training frame, with all its columns. It and `lazy` are neither saved nor pickled.
    """

    coding: FeatureCoding
    fit: RatioFit
    samples: tuple[CodedRows, CodedRows]
    n_dropped: tuple[int, int]
    indexed: bool
    warnings: list[str]
    seed: int
    n_jobs: int
    screens: bool = True
    passes: Diagnostics | None = None
    lazy: DaskSamples | None = None
    frame: Any = None

    @classmethod
    def of(
        cls,
        coding: FeatureCoding,
        rows: Sequence[CodedRows],
        indexed: bool,
        options: dict[str, Any],
        seed: int,
        workers: Workers,
        lazy: DaskSamples | None = None,
        frame: Any = None,
    ) -> Self:
        """Fit the ratio of coded rows, or of the partitions that they were drawn from."""
        train, test = rows
        options = options | {"centers": coding.centers(options.get("centers", 100))}
        if "calibrate" not in options and options["method"] == "auto":
            options["calibrate"] = "auto"
        blocks = lazy.held if lazy else (train.blocks, test.blocks)
        fit = fit_ratio(*blocks, **options, layout=coding.layout, seed=seed, workers=workers)
        is_exact = fit.settings.calibrate == "exact"
        passes = diagnose(fit, *blocks, workers) if lazy or is_exact else None
        if passes and is_exact:
            coverage.check_reached(coding, passes.balance["after"])
        warnings, notes = coverage.findings(coding, fit.outside, rows, blocks, workers)
        fit = replace(fit, notes=(*fit.notes, *notes))
        for message in warnings:
            warn(message)
        dropped = lazy.n_dropped if lazy else (train.n_dropped, test.n_dropped)
        lazy = lazy._replace(held=lazy.blocks) if lazy else None  # frees the workers' memory
        rest = warnings, seed, workers.count, True, passes, lazy, frame
        return cls(coding, fit, (train, test), dropped, indexed, *rest)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"lazy": None, "frame": None}

    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps."""
        names = "n_dropped", "indexed", "warnings", "seed", "n_jobs", "screens"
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
        originals = len(coding.columns) - len(coding.plain)
        train, test = (
            CodedRows.from_state(part, width, originals) for part in state.parts("samples")
        )
        if state.has("diagnostics"):
            figures = state.part("diagnostics")
            mean, ess, pearson, kl = map(figures.number, ("mean", "ess", "pearson", "kl"))
            table = {k: figures.part("balance").array(k, width, finite=False) for k in BALANCE}
            quantiles = figures.array("quantiles", len(QUANTILE_LEVELS))
            passes = Diagnostics(mean, ess, quantiles, table, pearson, kl)
        require(len(fit.weights) == len(train.matrix) or (passes and not fit.weights.size))
        n, m = state.items("n_dropped", int)
        rest = state.whole("seed"), state.whole("n_jobs", 1), state.get("screens", bool), passes
        indexed, warnings = state.get("indexed", bool), state.items("warnings", str)
        return cls(coding, fit, (train, test), (n, m), indexed, warnings, *rest)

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
        return self.lazy.blocks if self.lazy else (self.samples[0].blocks, self.samples[1].blocks)

    @property
    def has_all_rows(self) -> bool:
        """Whether `blocks` are whole."""
        return tuple(len(sample) for sample in self.blocks) == self.fit.sizes

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """The weights' spread, the balance and the divergences."""
        with self.workers("summary") as workers:
            return self.passes or diagnose(self.fit, *self.blocks, workers)

    @property
    def weights(self) -> Floats:
        """The ratio times any survey weights, at the training rows that are at hand."""
        train, ratios = self.samples[0], self.fit.weights
        ratios = ratios if ratios.size else self.fit.predict(train.matrix)
        return ratios if train.mass is None else ratios * train.mass

    @cached_property
    def drivers(self) -> pd.DataFrame:
        """A row per original column, the most changed first."""
        return drivers(self.coding, self.samples)

    def balance(self) -> pd.DataFrame:
        """Return a row per feature, before and after weighting."""
        return pd.DataFrame(self.diagnostics.balance, pd.Index(self.coding.names, name="feature"))

    def test(self, permutations: int = 999, seed: int | None = None) -> PermutationTest:
        """Test that the samples come from one law."""
        options: dict[str, Any] = {"permutations": permutations, "scale": self.fit.settings.scale}
        if self.screens:
            is_factor = [bool(levels) for levels in self.coding.variables.values()]
            options["screened"] = Screened(self.coding.variables_of, is_factor)
            options["groups"] = self.coding.layout.groups if self.fit.entry.is_stack else None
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

    def mean(self, values: Any, level: float) -> pd.Series:
        """Return the mean of training `values` in the test population, with its error."""
        rows, test, level = self.samples[0], self._whole()[1], number("level", level, high=1)
        if self.lazy and not self.fit.weights.size:
            evaluate, scaled = self.fit.evaluate, self.fit.scaling.apply
            known = with_values(self.coding, self.frame, values, self.lazy)
            known = known.weighed(lambda block: evaluate(scaled(block[:, :-1])))
        else:
            if isinstance(values, str) and self.frame is None:
                raise MixregError("A saved fit does not hold the other columns. Pass the values.")
            frame = pd.DataFrame(index=rows.index) if self.frame is None else self.frame
            is_labelled = self.indexed or not isinstance(values, pd.Series)
            given = per_row(frame, values if is_labelled else values.to_numpy(), "values")
            known = Blocks.of(
                np.column_stack([rows.matrix, outcome(given)[rows.kept]]), self.weights
            )
        with self.workers("mean") as workers:
            found = target_mean(self.fit, known, test, self.coding.layout.groups, workers)
        reach = found.error * special.stdtrit(found.freedom, 0.5 + level / 2)
        row = {"estimate": found.estimate, "std_error": found.error}
        row |= {"conf_low": found.estimate - reach, "conf_high": found.estimate + reach}
        name = values if isinstance(values, str) else getattr(values, "name", None)
        return pd.Series(row | {"weighted": found.weighted}, name=name)

    def _whole(self) -> tuple[Blocks, Blocks]:
        if not self.has_all_rows:
            raise MixregError("This needs every row, and a saved fit does not hold Dask's data.")
        return self.blocks

"""The plain fitted model that a result wraps, and that its summaries, plots and tests take."""

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mixreg.core.workers import Workers
from mixreg.formula.tokens import restore
from mixreg.mixture.fit.problem import Problem, partition
from mixreg.mixture.inference import diagnostics, errors
from mixreg.mixture.inference.predictive import Predictive
from mixreg.mixture.sample import Sample
from mixreg.regression.analysis import Analysis, problem_of
from mixreg.regression.data.rows import positive
from mixreg.regression.estimates import Estimates
from mixreg.regression.predictions import Predictor
from mixreg.selection.selection import Selection

MOST_CHECKED_ROWS = 50_000


class Fitted:
    """The model in hand among those of an analysis."""

    def __init__(self, analysis: Analysis, selection: Selection):
        self.analysis, self.selection = analysis, selection
        self.prepared, self.settings, self.totals = (
            analysis.prepared,
            analysis.settings,
            analysis.totals,
        )
        self.coding, self.data = self.prepared.coding, self.prepared.data
        (self.kind, self.model, self.scaling, _), self.found = analysis.models[selection.index]
        assert self.found.mixture is not None
        self.mixture, self.K, self.variant = self.found.mixture, self.found.K, self.kind.variant
        self.family, self.responses = self.coding.family, self.coding.response_names
        self.predictor = Predictor(self.coding, self.variant, self.mixture)

    @classmethod
    def chosen(cls, analysis: Analysis, criterion: str | float) -> Self:
        """Return the model that a checked criterion chooses."""
        if criterion == "cv":
            analysis = analysis.cross_validated()
        return cls(analysis, Selection.by(analysis.candidates, criterion))

    @property
    def names(self) -> list[int | str]:
        """What each component is called: its number, unless the user has named it."""
        usual: list[int | str] = [*range(1, self.K + 1), *self.mixture.fixed.names]
        return [name or own for name, own in zip(self.found.names or usual, usual, strict=True)]

    @property
    def components(self) -> pd.Index:
        """The `names`, as the index or the columns of a table."""
        return pd.Index(self.names, name="component")

    @property
    def nobs(self) -> float:
        """The rows in the fit, each counted as often as its case weight says."""
        weight = round(self.totals.weight, 6)
        return int(weight) if weight.is_integer() else weight

    @property
    def criteria(self) -> dict[str, float]:
        """AIC, BIC and ICL, on the scale of -2 log L."""
        found, kappa = self.found, self.analysis.candidates.bic_kappa
        aic, bic = (2 * (penalty * found.n_params - found.llf) for penalty in (1.0, kappa))
        return {"aic": aic, "bic": bic, "icl": bic + 2 * found.entropy}

    @cached_property
    def sample(self) -> Sample:
        """The rows in memory, as the model sees them."""
        return self.prepared.sample(self.kind)

    @cached_property
    def estimates(self) -> Estimates:
        """The parameters under their names, with their covariance."""
        remote, at, settings = self.prepared.remote, self.selection.index, self.settings
        known = {} if remote is None else remote.errors
        if at not in known:
            power = 0 if settings.cov_type == "observed" else 1 + settings.is_importance_weighted
            with settings.workers("standard errors") as workers:
                rows = self.prepared.fitted_rows(self.kind, self.sample)
                pieces = partition(rows, self.model, self.K, workers)
                known[at] = errors.errors_of(
                    self.model,
                    self.scaling,
                    self.mixture,
                    self.found.floored,
                    pieces,
                    self.totals.weight,
                    power,
                    self.found.baseline,
                    self.found.ridge,
                )
        entries = errors.entries(self.model, self.scaling, self.K, self.found.baseline)
        own = len(self.variant.own)
        unsound = [
            at
            for at, (part, k, _, column) in enumerate(entries)
            if k in self.spikes and part != "weights" and (part != "mean" or column < own)
        ]
        return Estimates.of(
            self.predictor, self.names, entries, known[at].without(unsound, errors.FLOORED)
        )

    @property
    def smooths(self) -> pd.DataFrame:
        """Each smooth term's effective degrees of freedom, where 1 is a straight line."""
        variant, edf = self.variant, self.found.edf
        rows: list[tuple[str, int | str, str, float]] = []
        terms = [("weights", term) for term in variant.gate.penalised]
        for number, (part, term) in enumerate(
            [*terms, *(("mean", t) for t in variant.mean.penalised)]
        ):
            assert edf is not None
            own = edf[:, np.array(self.model.blocks) == number].sum(axis=1)
            if part == "weights":
                rows += [(part, "all", restore(term), own.sum() / max(1, len(own) - 1))]
            elif variant.mean.penalised[term][0] in variant.shared:
                rows += [(part, "all", restore(term), own.sum() / self.model.p)]
            else:
                rows += [
                    (part, self.names[k], restore(term), own[k] / self.model.p)
                    for k in range(self.K)
                ]
        table = pd.DataFrame(rows, columns=["part", "component", "term", "edf"])
        return table.assign(edf=1 + table["edf"])

    @cached_property
    def checked_rows(self) -> Sample:
        """The rows that the checks of the fit look at: all that count, or a part of many."""
        sample = positive(self.sample)
        if (step := len(sample) // MOST_CHECKED_ROWS + 1) == 1:
            return sample
        units = len(sample.unit_starts)
        return sample.take_units(np.random.default_rng(0).permutation(units)[::step])

    @cached_property
    def spikes(self) -> dict[int, diagnostics.Heap]:
        """The components that are no regression, but a spike on a heap of equal values."""
        return diagnostics.spikes(self.mixture, self.checked_rows)

    @cached_property
    def predictive(self) -> Predictive:
        """The law of new responses, with the error of estimation."""
        sample, weight = positive(self.sample), self.totals.weight
        return Predictive.of(
            self.model, self.scaling, self.mixture, sample, weight, self.found.ridge
        )

    def problem(self, workers: Workers) -> Problem:
        """Prepare the model again, for further runs."""
        rows = self.prepared.fitted_rows(self.kind, self.sample)
        return problem_of(self.prepared, self.settings, self.kind.model, rows, workers)

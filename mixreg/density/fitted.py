"""The plain fitted model that the result wraps, and that its summary and plots take."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mixreg.core.workers import Workers
from mixreg.density import scores
from mixreg.density.average import Sharpening
from mixreg.density.ensemble import Ensemble
from mixreg.formula.columns import Rows
from mixreg.formula.tokens import COLUMN, alias
from mixreg.mixture.sample import Sample
from mixreg.regression.data.prepared import Prepared
from mixreg.regression.data.rows import Data
from mixreg.regression.predictions import RESPONSE, Predictor

# The rows that are shuffled: about so many over all the covariates, and within these bounds.
SHUFFLED_CELLS, SHUFFLED_ROWS = 20_000, (100, 1000)
# A shuffled row can be impossible, and counts as no worse than this many nats.
WORST_RISE = 10.0


@dataclass(frozen=True)
class Settings:
    """The arguments that are neither formula nor data."""

    is_importance_weighted: bool
    seed: int
    n_jobs: int | None
    progress: bool | str

    def workers(self) -> Workers:
        """Return the threads and progress bar for one piece of work."""
        return Workers(self.n_jobs, self.progress, "densreg")


class Fitted:
    """An ensemble with its formula and data. Its judges are positions among the complete rows."""

    def __init__(self, prepared: Prepared, settings: Settings, ensemble: Ensemble):
        self.prepared, self.settings, self.ensemble = prepared, settings, ensemble
        self.coding, self.data, self.variant = (
            prepared.coding,
            prepared.data,
            prepared.kinds[0].variant,
        )
        self.average, self.family = ensemble.average, self.coding.family
        self.responses = self.coding.response_names
        self.predictor = Predictor(self.coding, self.variant, self.average.members.components)

    @property
    def nobs(self) -> int:
        """The rows in the fit, each counted as often as its case weight says."""
        weights = self.data.weights
        return len(self.data.rows.clean) if weights is None else round(weights.sum())

    @cached_property
    def judges(self) -> Sample:
        """The rows that were held out in turn, with their weights."""
        weights, at = self.data.weights, self.ensemble.judges
        sample = self._coded(self.data.rows.clean.iloc[at])
        return replace(sample, weights=None if weights is None else weights[at])

    @cached_property
    def held_out(self) -> dict[str, scores.Forecasts]:
        """The judges' laws from the members that did not see them: all, and the linear ones."""
        shares, folds = self.ensemble.unseen_shares(slice(None)), len(self.ensemble.held)
        linear = shares * (np.arange(len(shares)) < folds)[:, None]
        plain = replace(self.average, sharpening=Sharpening())
        return {
            "densreg": scores.Forecasts.of(self.average, self.judges, shares),
            "linear model": scores.Forecasts.of(plain, self.judges, linear / linear.sum(axis=0)),
        }

    @cached_property
    def importance(self) -> pd.DataFrame:
        """The rise in the held-out log-loss when each covariate is shuffled, with its error."""
        names = self.variant.columns
        some = slice(int(np.clip(SHUFFLED_CELLS / max(1, len(names)), *SHUFFLED_ROWS)))
        frame, shares = (
            self.data.rows.clean.iloc[self.ensemble.judges[some]],
            self.ensemble.unseen_shares(some),
        )
        judges = self.judges.take(some)
        weights = judges.row_weights / judges.row_weights.sum()

        def logpdf(sample: Sample) -> np.ndarray:
            return self.average.joint_logpdf(self.average.basis.expanded(sample), shares)

        def rise(name: str) -> tuple[float, float]:
            # The judges are in a random order, so each may take the value of the next.
            key = alias(COLUMN, name)
            moved = frame[key].array.take(np.roll(np.arange(len(frame)), 1))
            sample = self.variant.sample(_rows(frame.assign(**{key: moved})))
            after = logpdf(replace(sample, response=judges.response, trials=judges.trials))
            rises = (before - after).clip(-WORST_RISE, WORST_RISE)
            return (mean := weights @ rises), float(np.linalg.norm(weights * (rises - mean)))

        with self.settings.workers() as workers:
            before = logpdf(judges)
            found = workers.map(rise, names)
        table = pd.DataFrame(found, pd.Index(names, name="covariate"), ["rise", "std_error"], float)
        return table.sort_values("rise", ascending=False, kind="stable")

    def _coded(self, clean: pd.DataFrame) -> Sample:
        return self.predictor.sample(Data(_rows(clean)), [RESPONSE])


def _rows(clean: pd.DataFrame) -> Rows:
    return Rows(clean.reset_index(drop=True), np.ones(len(clean), bool), pd.RangeIndex(len(clean)))

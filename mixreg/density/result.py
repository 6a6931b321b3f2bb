"""The result of `densreg`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from mixreg.core.arguments import number, seed_of
from mixreg.core.errors import MixregError
from mixreg.core.state import State
from mixreg.density import state, summary
from mixreg.density.fitted import Fitted
from mixreg.density.scores import Forecasts, score_names
from mixreg.formula import lazy
from mixreg.regression import predictions
from mixreg.regression.asking import ask, per_response
from mixreg.regression.predictions import RESPONSE, TRIALS, PerRow
from mixreg.results.result import Result
from mixreg.results.summary import Heading, Summary

if TYPE_CHECKING:
    from mixreg.results.figures import Draw
    from mixreg.results.report import Section


@dataclass(frozen=True, eq=False, repr=False)
class DensregResult(Result):
    """A conditional density, as an average of many mixtures of regressions.

    `newdata` defaults to the fitted data, which most members have seen: only `score`,
    `importance`, the summary and the plots hold rows out. Answers have the index of `newdata`, and
    NaN where it has a missing value. With several responses, `response` says whose law is meant.

    `plot` has these kinds:

    =================  ====================================================================
    ``"density"``      The density along a covariate, with quantile bands
    ``"calibration"``  How often held-out rows fall in the interval of each level
    ``"intervals"``    Held-out responses, with their medians and 90% intervals
    ``"importance"``   The rise in held-out log-loss when each covariate is shuffled
    =================  ====================================================================

    Its options are `x` (the covariate, by default the most important), `at` (a dict of values for
    the others, by default their medians or commonest levels) and `response` (by default the first).
    """

    fitted: Fitted
    saved_as = "densreg"

    formula = property(lambda self: self.fitted.variant.formula, doc="The formula.")
    responses = property(lambda self: self.fitted.responses[:], doc="The names of the responses.")
    nobs = property(lambda self: self.fitted.nobs, doc="The rows, counted by their case weights.")

    @property
    def members(self) -> pd.DataFrame:
        """Each kind of mixture that was fitted, with its held-out log-loss alone and its share."""
        return pd.DataFrame(self.fitted.ensemble.rungs)

    def predict(self, newdata: Any = None) -> pd.Series | pd.DataFrame:
        """Return the conditional mean, which for a binomial is the probability of success."""
        average = self.fitted.average
        return ask(
            self.fitted, newdata, per_response(self.fitted, lambda _, rows, __: average.mean(rows))
        )

    def logpdf(self, newdata: Any = None) -> pd.Series:
        """Return the log of each row's conditional density."""
        average = self.fitted.average
        question = PerRow(lambda _, rows, __: average.logpdf(rows), "logpdf", [RESPONSE])
        return ask(self.fitted, newdata, question)

    def cdf(self, newdata: Any = None, *, response: str | None = None) -> pd.Series:
        """Return the probability of a response no greater than each row's."""
        j, law = self.fitted.predictor.response_position(response), self._law(response)
        question = PerRow(lambda _, rows, __: law(rows).cdf(rows.y[j]), "cdf", [RESPONSE])
        return ask(self.fitted, newdata, question)

    def quantile(
        self, newdata: Any = None, q: float | Sequence[float] = 0.5, *, response: str | None = None
    ) -> pd.DataFrame:
        """Return conditional quantiles, with a column for each level in `q`."""
        return ask(self.fitted, newdata, predictions.quantiles_at(q, self._law(response)))

    def interval(
        self, newdata: Any = None, level: float = 0.95, *, response: str | None = None
    ) -> pd.DataFrame:
        """Return equal-tailed prediction intervals, as columns `lower` and `upper`."""
        return ask(self.fitted, newdata, predictions.interval_of(level, self._law(response)))

    def hdr(
        self, newdata: Any = None, level: float = 0.95, *, response: str | None = None
    ) -> pd.DataFrame:
        """Return the smallest sets with probability `level`, with a row for each piece."""
        regions = predictions.DensestRegions(number("level", level, high=1), self._law(response))
        return ask(self.fitted, newdata, regions)

    def simulate(self, newdata: Any = None, *, seed: int = 0) -> pd.Series | pd.DataFrame:
        """Draw a response for each row, independently."""
        average = self.fitted.average

        def draws(_: Any, rows: Any, stream: Any) -> np.ndarray:
            return average.simulate(rows, np.random.default_rng(stream))

        return ask(
            self.fitted, newdata, per_response(self.fitted, draws, TRIALS, seed=seed_of(seed))
        )

    def score(self, newdata: Any = None, level: float = 0.9) -> pd.Series:
        """Score the predictions.

        Parameters
        ----------
        newdata : DataFrame, optional
            Rows with their responses. Without it, each fitted row is scored by the members that
            did not see it, and counts by its weight.
        level : float
            That of the intervals whose coverage is given.

        Returns
        -------
        Series
            ``log_loss``, minus the mean log-density; ``crps``, the continuous ranked probability
            score in the response's units; and ``coverage``. Several responses share a log-loss,
            and each has its own other scores, such as ``"crps: y1"``.
        """
        fit, level = self.fitted, number("level", level, high=1)
        names, average = score_names(fit.responses), fit.average
        if newdata is None:
            return pd.Series(fit.held_out["densreg"].mean_scores(level), names, name="held out")
        question = PerRow(
            lambda _, rows, __: Forecasts.of(average, rows).scores(level), names, [RESPONSE]
        )
        means = ask(fit, newdata, question).mean()
        means = means.compute() if lazy.is_lazy(newdata) else means
        if means.isna().all():
            raise MixregError("newdata has no complete row to score.")
        return means.rename("new data")

    def importance(self) -> pd.DataFrame:
        """Return how far the held-out log-loss rises when each covariate is shuffled.

        The rise is in nats a row, the largest first, with its standard error. It counts any effect
        on the law, be it on the mean, the spread or the shape.
        """
        return self.fitted.importance.copy()

    def summary(self) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""
        return Summary([Heading(summary.title(self.fitted)), *summary.blocks(self.fitted)])

    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps."""
        return state.state_of(self.fitted)

    @classmethod
    def from_state(cls, saved: State) -> Self:
        """Rebuild a result."""
        return cls(state.read_fitted(saved))

    def _law(self, response: str | None) -> predictions.Law:
        j = self.fitted.predictor.response_position(response)
        return partial(self.fitted.average.conditional, response=j)

    def _headline(self) -> str:
        return f"{summary.title(self.fitted)}: {self.formula}"

    def _plots(self) -> dict[str, "Draw"]:
        from mixreg.density import plots

        return plots.plots_of(self.fitted)

    def _default_plots(self) -> Sequence[str]:
        return list(self._plots())

    def _sections(self) -> Sequence["Section"]:
        from mixreg.density import plots
        from mixreg.results.report import Section

        captioned = {plots.CAPTIONS[kind]: draw for kind, draw in self._plots().items()}
        return [
            Section("Summary", summary.blocks(self.fitted)),
            Section("Plots", plots=captioned),
            Section("Members", summary.members(self.fitted)),
        ]

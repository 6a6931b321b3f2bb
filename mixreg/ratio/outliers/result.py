"""The result of `outliers`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from mixreg.ratio.estimators.scores.conformal import benjamini_hochberg
from mixreg.ratio.outliers import blame, summary
from mixreg.ratio.outliers.fitted import DEFAULT_FDR, FittedOutliers
from mixreg.ratio.result import RatioResult
from mixreg.results.numbers import counted
from mixreg.results.summary import Heading, Summary, note_blocks


@dataclass(frozen=True, eq=False, repr=False)
class OutliersResult(RatioResult[FittedOutliers]):
    """Scores and p-values of the candidates.

    The kinds of `plot` are ``"scores"``, ``"pvalues"``, ``"distribution"`` and ``"features"``
    (the rows, by the features `x=` and `y=`). Each takes `fdr=`.
    """

    saved_as, wraps = "outliers", FittedOutliers

    @property
    def features(self) -> list[str]:
        """The names of the coded features."""
        return list(self.fitted.features)

    @property
    def scores(self) -> pd.Series:
        """Higher is more outlying. Only their order has a meaning."""
        return self.fitted.candidates.series(self.fitted.fit.scores, "score")

    @property
    def pvalues(self) -> pd.Series:
        """The chance that a regular row scores at least as high as each candidate."""
        return self.fitted.candidates.series(self.fitted.fit.pvalues, "p_value")

    @property
    def qvalues(self) -> pd.Series:
        """The least false discovery rate at which each candidate is flagged."""
        return self.fitted.candidates.series(benjamini_hochberg(self.fitted.fit.pvalues), "q_value")

    @property
    def least_pvalue(self) -> float:
        """The smallest p-value that a reference of this size can give."""
        return self.fitted.fit.least_pvalue

    @property
    def notes(self) -> list[str]:
        """What you should know before you trust the flags."""
        return summary.notes(self.fitted, DEFAULT_FDR)

    def flag(self, fdr: float = DEFAULT_FDR) -> pd.Series:
        """Mark the outliers by the Benjamini-Hochberg procedure.

        Parameters
        ----------
        fdr : float
            The expected share of regular rows among those that are flagged is at most this.

        Returns
        -------
        Series of bool
            A candidate that a ratio left out is NA, and the dtype is then pandas' nullable boolean.
        """
        flags = self.fitted.candidates.series(self.fitted.fit.flag(fdr).astype(float), "outlier")
        return flags.astype("boolean" if self.fitted.candidates.n_dropped else bool)

    def predict(self, rows: Any) -> pd.DataFrame:
        """Score new rows against the reference, without a refit.

        Parameters
        ----------
        rows : DataFrame, Series, dict or array_like
            With the columns of the reference. A gap or a new level counts towards the score.

        Returns
        -------
        DataFrame
            The `score` and `p_value` of each row, and its `q_value`: the least false discovery
            rate that flags it among these rows.
        """
        return self.fitted.predict(rows)

    def top(self, n: int = 10) -> pd.DataFrame:
        """Return the most outlying candidates, each with the feature that stands out most.

        Parameters
        ----------
        n : int

        Returns
        -------
        DataFrame
            `score`, `p_value`, `q_value`, and the `feature` with its `value` and its `z`: the
            distance from the reference's mean, in the reference's standard deviations.
        """
        return blame.top(self.fitted, n)

    def summary(self, fdr: float = DEFAULT_FDR) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""
        found = self.fitted
        blocks = [*summary.description(found, fdr), *summary.highest(found, 10)]
        return Summary(
            [Heading(self._headline()), *blocks, *note_blocks(summary.notes(found, fdr))]
        )

    def _headline(self) -> str:
        if not len(self.fitted.candidates.kept):
            return "A reference for outliers"
        return f"Outliers among {counted(len(self.fitted.fit.scores), 'candidate')}"

"""The result of `outliers`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixreg.api.ratio import densratio_summary
from mixreg.api.ratio.features import CodedRows
from mixreg.core.arguments import whole_number
from mixreg.core.arrays import Floats, Ints
from mixreg.ratio import METHODS, OutlierFit, benjamini_hochberg
from mixreg.results.numbers import counted, fixed, listed, p_value, significant
from mixreg.results.result import Result
from mixreg.results.summary import Block, Facts, Heading, Paragraph, Summary, Table, note_blocks

if TYPE_CHECKING:
    from mixreg.results.figures import Draw
    from mixreg.results.report import Section

DEFAULT_FDR = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class OutliersResult(Result):
    """Scores and p-values of the candidates.

    The kinds of `plot` are ``"scores"``, ``"pvalues"``, ``"distribution"`` and ``"features"``
    (the rows, by the features `x=` and `y=`). Each takes `fdr=`.
    """

    features: list[str]
    fit: OutlierFit
    reference: CodedRows
    candidates: CodedRows
    coding_notes: list[str]

    @property
    def scores(self) -> pd.Series:
        """Minus the log of the ratio: higher is more outlying. Only their order has a meaning."""
        return self.candidates.series(self.fit.scores, "score")

    @property
    def pvalues(self) -> pd.Series:
        """The chance that a regular row scores at least as high as each candidate."""
        return self.candidates.series(self.fit.pvalues, "p_value")

    @property
    def qvalues(self) -> pd.Series:
        """The least false discovery rate at which each candidate is flagged."""
        return self.candidates.series(benjamini_hochberg(self.fit.pvalues), "q_value")

    @property
    def least_pvalue(self) -> float:
        """The smallest p-value that a reference of this size can give."""
        return self.fit.least_pvalue

    @property
    def tuning(self) -> pd.DataFrame:
        """The settings that were tried, as for `densratio`."""
        return densratio_summary.tuning_table(self.fit.ratio.tuning)

    @property
    def notes(self) -> list[str]:
        """What you should know before you trust the flags."""
        return self._notes(DEFAULT_FDR)

    def flag(self, fdr: float = DEFAULT_FDR) -> pd.Series:
        """Mark the outliers by the Benjamini-Hochberg procedure.

        Parameters
        ----------
        fdr : float
            The expected share of regular rows among those that are flagged is at most this.

        Returns
        -------
        Series of bool
            An incomplete candidate is NA, and the dtype is then pandas' nullable boolean.
        """
        flags = self.candidates.series(self.fit.flag(fdr).astype(float), "outlier")
        return flags.astype("boolean" if self.candidates.n_dropped else bool)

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
        rows = self._ranking[: whole_number("n", n)]
        z = self._standardised(rows)
        worst = np.abs(z).argmax(axis=1)
        columns = {
            "score": self.fit.scores[rows],
            "p_value": self.fit.pvalues[rows],
            "q_value": benjamini_hochberg(self.fit.pvalues)[rows],
            "feature": [self.features[at] for at in worst],
            "value": self.candidates.matrix[rows, worst],
            "z": z[np.arange(len(rows)), worst],
        }
        return pd.DataFrame(columns, self.candidates.index[self.candidates.kept][rows])

    def summary(self, fdr: float = DEFAULT_FDR) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""
        blocks = [*self._description(fdr), *self._table(10), *note_blocks(self._notes(fdr))]
        return Summary([Heading(self._headline()), *blocks])

    @cached_property
    def _ranking(self) -> Ints:
        return np.argsort(-self.fit.scores, kind="stable")

    def _standardised(self, rows: Ints) -> Floats:
        # Scaled values cannot overflow. A feature that is constant in the reference is measured
        # in its spread over both samples.
        scaled = self.fit.ratio.scaling.apply
        clean = scaled(self.reference.matrix)
        spread = np.where(np.ptp(clean, axis=0) > 0, clean.std(axis=0), 1.0)
        return (scaled(self.candidates.matrix[rows]) - clean.mean(axis=0)) / spread

    def _notes(self, fdr: float) -> list[str]:
        least, screened = self.fit.least_flagged(fdr), len(self.fit.scores)
        notes = [*self.coding_notes, *self.fit.ratio.notes]
        if least > 1 and not self.fit.flag(fdr).any():
            limit = f"it takes at least {least:,} extreme rows for any to be flagged"
            limit = "nothing can be flagged" if least > screened else limit
            share = len(self.fit.calibration) / len(self.reference.matrix)
            notes.append(
                f"No p-value can be under {self.least_pvalue:.2g}, so at this rate {limit}. "
                f"A lone outlier would need about "
                f"{screened / fdr / share:,.0f} reference rows. The scores still rank the rows."
            )
        return notes

    def _description(self, fdr: float) -> list[Block]:
        fit, samples = self.fit, (self.reference, self.candidates)
        facts = [counted(len(samples[0].matrix), "reference row")]
        facts.append(f"{counted(len(self.features), 'feature')}: {listed(self.features, 4)}")
        dropped = samples[0].n_dropped, samples[1].n_dropped
        method = ", ".join(
            filter(None, [METHODS[fit.ratio.method].title, densratio_summary.settings(fit.ratio)])
        )
        return [
            Facts(facts + densratio_summary.left_out(dropped, ("reference", "candidate"))),
            Paragraph(f"Scores are -log(p_reference / p_candidates), by {method}."),
            Paragraph(
                f"P-values are ranks among {counted(len(fit.calibration), 'reference row')} set "
                f"aside, so the least possible is {self.least_pvalue:.2g}."
            ),
            Paragraph(
                f"Flagged at a false discovery rate of {100 * fdr:g}%: {fit.flag(fdr).sum():,} of "
                f"{counted(len(fit.scores), 'candidate')}."
            ),
        ]

    def _table(self, most: int) -> list[Block]:
        rows = [
            [
                str(row.Index),
                f"{row.feature} = {row.value:.6g}",
                fixed(row.z, 1),
                significant(row.score, 3),
                p_value(row.p_value),
                p_value(row.q_value),
            ]
            for row in self.top(most).itertuples()
        ]
        header = ["Highest", "furthest feature", "z", "score", "p", "q"]
        legend = (
            "z is in the reference's standard deviations; q is the least rate that flags the row."
        )
        return [Table(header, rows, labels=2), Paragraph(legend)]

    def _headline(self) -> str:
        return f"Outliers among {counted(len(self.fit.scores), 'candidate')}"

    def _plots(self) -> dict[str, "Draw"]:
        from mixreg.api.ratio import outliers_views

        return outliers_views.plots(self)

    def _default_plots(self) -> Sequence[str]:
        return "scores", "pvalues", "distribution", "features"

    def _sections(self) -> Sequence["Section"]:
        from mixreg.api.ratio import outliers_views

        return outliers_views.sections(self)

"""Screened candidates with their reference: what the result, its views and its file share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mixreg.core.arguments import whole_number
from mixreg.core.arrays import Floats, Ints
from mixreg.core.state import State
from mixreg.ratio.estimators.conformal import OutlierFit, benjamini_hochberg
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.state import fit_state, read_fit
from mixreg.ratio.features import CodedRows

DEFAULT_FDR = 0.1


@dataclass(frozen=True, eq=False)
class FittedOutliers:
    """The names of the features, the scores, both samples, and the notes of their coding."""

    features: list[str]
    fit: OutlierFit
    reference: CodedRows
    candidates: CodedRows
    coding_notes: list[str]

    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps."""
        rows = {"reference": vars(self.reference), "candidates": vars(self.candidates)}
        names = {"features": self.features, "notes": self.coding_notes}
        return rows | names | vars(self.fit) | {"ratio": fit_state(self.fit.ratio)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild the screening, and check all of it."""
        width = len(features := state.items("features", str))
        clean, new = (
            CodedRows.from_state(state.part(k), width) for k in ("reference", "candidates")
        )
        scores, pvalues = (state.array(name, len(new.matrix)) for name in ("scores", "pvalues"))
        ratio = read_fit(state.part("ratio"), width)
        fit = OutlierFit(ratio, scores, pvalues, state.array("calibration", None))
        return cls(features, fit, clean, new, state.items("notes", str))

    @property
    def tuning(self) -> Tuning:
        """The candidates and their scores."""
        return self.fit.ratio.tuning

    @cached_property
    def ranking(self) -> Ints:
        """The candidates' positions, the most outlying first."""
        return np.argsort(-self.fit.scores, kind="stable")

    def standardised(self, rows: Ints) -> Floats:
        """Return these candidates' features, in the reference's standard deviations."""
        # Scaled values cannot overflow. A feature that is constant in the reference is measured
        # in its spread over both samples.
        scaled = self.fit.ratio.scaling.apply
        clean = scaled(self.reference.matrix)
        spread = np.where(np.ptp(clean, axis=0) > 0, clean.std(axis=0), 1.0)
        return (scaled(self.candidates.matrix[rows]) - clean.mean(axis=0)) / spread

    def top(self, n: int) -> pd.DataFrame:
        """Return the most outlying candidates, each with the feature that stands out most."""
        rows = self.ranking[: whole_number("n", n)]
        z = self.standardised(rows)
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

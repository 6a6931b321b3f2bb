"""Screened candidates with their reference: what the result, its views and its file share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mixreg.core.arrays import Ints
from mixreg.core.errors import MixregError
from mixreg.core.state import State, require
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.fitting import RatioFit
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.scores.conformal import OutlierFit, benjamini_hochberg, ranked_pvalues
from mixreg.ratio.estimators.scores.neighbours import NEIGHBOURS, Neighbours
from mixreg.ratio.estimators.state import fit_state, read_fit, read_scaling
from mixreg.ratio.features.coding import FeatureCoding
from mixreg.ratio.features.learning import MOST_FEATURES
from mixreg.ratio.features.rows import CodedRows

DEFAULT_FDR = 0.1
_FEW_ROWS = 100
"""So few are scored before threads could be set up."""
_PREDICTED = pd.Index(["score", "p_value", "q_value"])


@dataclass(frozen=True, eq=False)
class FittedOutliers:
    """The names of the features, the scores, both samples, and the notes of their coding.

    Only the default score keeps its `coding`, as a ratio cannot score new rows.
    """

    features: list[str]
    fit: OutlierFit
    reference: CodedRows
    candidates: CodedRows
    coding_notes: list[str]
    coding: FeatureCoding | None
    n_jobs: int

    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps."""
        rows = {"reference": vars(self.reference), "candidates": vars(self.candidates)}
        names = {"features": self.features, "notes": self.coding_notes, "n_jobs": self.n_jobs}
        scorer, scores = self.fit.scorer, vars(self.fit) | {"scorer": None}
        if isinstance(scorer, RatioFit):
            return rows | names | scores | {"ratio": fit_state(scorer)}
        neighbours = {"rows": scorer.lent, **vars(scorer.scaling)}
        return rows | names | scores | {"neighbours": neighbours, "coding": self._coding.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild the screening, and check all of it."""
        width, coding = len(features := state.items("features", str)), None
        clean, new = (
            CodedRows.from_state(state.part(name), width) for name in ("reference", "candidates")
        )
        scores, pvalues = (state.array(name, len(new.matrix)) for name in ("scores", "pvalues"))
        if state.has("ratio"):
            scorer: Neighbours | RatioFit = read_fit(state.part("ratio"), width)
        else:
            coding, part = FeatureCoding.from_state(state.part("coding")), state.part("neighbours")
            is_factor = np.array([bool(levels) for levels in coding.variables.values()])
            lent, known = part.array("rows", None, dtype=int), coding.variables_of(clean.matrix)
            codes = np.nan_to_num(known[:, is_factor])
            require(coding.names == features and np.isin(codes, range(MOST_FEATURES)).all())
            require(len(lent) > 1 and np.isin(lent, range(len(known))).all())
            scorer = Neighbours(known, is_factor, lent, read_scaling(part, np.sum(~is_factor)))
        fit = OutlierFit(scorer, scores, pvalues, state.array("calibration", None))
        return cls(
            features, fit, clean, new, state.items("notes", str), coding, state.whole("n_jobs", 1)
        )

    @property
    def tuning(self) -> Tuning:
        """The candidates and their scores. The default has nothing to tune."""
        if isinstance(self.fit.scorer, RatioFit):
            return self.fit.scorer.tuning
        return Tuning("", {"neighbours": np.array([NEIGHBOURS])}, 0)

    @property
    def _coding(self) -> FeatureCoding:
        if self.coding is None:
            raise MixregError(
                "A ratio is fitted with its candidates, so its p-values would not hold for new "
                "rows. Call outliers(reference) with the default method."
            )
        return self.coding

    def predict(self, data: Any) -> pd.DataFrame:
        """Return the scores and p-values of new rows."""
        rows, scorer = self._coding.read(data, "rows", "keep"), self.fit.scorer
        assert isinstance(scorer, Neighbours)
        variables = self._coding.variables_of(rows.matrix)
        if len(variables) <= _FEW_ROWS:
            scores = scorer.scores(variables)
        else:
            with Workers(self.n_jobs, "auto", "outliers") as workers:
                scores = scorer.scores(variables, workers)
        pvalues = ranked_pvalues(self.fit.calibration, scores)
        return pd.DataFrame(
            np.column_stack([scores, pvalues, benjamini_hochberg(pvalues)]), rows.index, _PREDICTED
        )

    @cached_property
    def ranking(self) -> Ints:
        """The candidates' positions, the most outlying first."""
        return np.argsort(-self.fit.scores, kind="stable")

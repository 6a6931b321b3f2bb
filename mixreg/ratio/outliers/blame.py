"""The features in which a candidate stands out from the reference."""

import warnings

import numpy as np
import pandas as pd

from mixreg.core.arguments import whole_number
from mixreg.core.arrays import Floats, Ints
from mixreg.ratio.estimators.scores.conformal import benjamini_hochberg
from mixreg.ratio.outliers.fitted import FittedOutliers


def top(found: FittedOutliers, n: int) -> pd.DataFrame:
    """Return the most outlying candidates, each with the feature that stands out most."""
    rows, candidates = found.ranking[: whole_number("n", n)], found.candidates
    z, sizes = oddness(found, rows)
    worst = sizes.argmax(axis=1)
    columns = {
        "score": found.fit.scores[rows],
        "p_value": found.fit.pvalues[rows],
        "q_value": benjamini_hochberg(found.fit.pvalues)[rows],
        "feature": [found.features[at] for at in worst],
        "value": candidates.matrix[rows, worst],
        "z": z[np.arange(len(rows)), worst],
    }
    return pd.DataFrame(columns, candidates.index[candidates.kept][rows])


def oddness(found: FittedOutliers, rows: Ints) -> tuple[Floats, Floats]:
    """Return these candidates' features in the reference's standard deviations, and their sizes.

    A level's size counts by its factor's whole spread, or every rare level would seem as extreme as
    a gross error.
    """
    z = _standardised(found.reference.matrix, found.candidates.matrix, rows)
    sizes = np.abs(z)
    if coding := found.coding:
        for place in (coding.places[name] for name, levels in coding.plain.items() if levels):
            shares = np.nan_to_num(found.reference.matrix[:, place]).mean(axis=0)
            spreads = np.sqrt(shares * (1 - shares))
            sizes[:, place] *= np.where(spreads > 0, spreads / (np.linalg.norm(spreads) or 1), 1)
    return z, sizes


def _standardised(clean: Floats, candidates: Floats, rows: Ints) -> Floats:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a column of gaps
        # Squares must not overflow, nor a far origin cost digits.
        origin = np.nanmedian(clean[:1000], axis=0)
        size = np.fmax(np.nanmax(np.abs(clean - origin), axis=0), 1e-300)
        known, new = (clean - origin) / size, candidates[rows] - origin
        spread = np.nanstd(known, axis=0) * size
        z = (new - np.nanmean(known, axis=0) * size) / spread
        # A feature that is constant in the reference is measured in its spread over both.
        flat = ~(spread > 0)
        moved = ~np.isclose(candidates[:, flat], origin[flat], 1e-6, 0, equal_nan=True)
        share = moved.sum(axis=0) / (len(clean) + len(moved))
        z[:, flat] = moved[rows] * np.where(new[:, flat] < 0, -1, 1) / np.sqrt(share * (1 - share))
    return np.nan_to_num(z).clip(-1e60, 1e60)

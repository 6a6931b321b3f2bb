"""The blocks of the summary of `outliers`."""

import numpy as np

from mixreg.ratio.estimators.fitting import RatioFit
from mixreg.ratio.outliers import blame
from mixreg.ratio.outliers.fitted import FittedOutliers
from mixreg.ratio.wording import facts, left_out, method_title, settings
from mixreg.results.numbers import counted, fixed, p_value
from mixreg.results.summary import Block, Paragraph, Table


def notes(found: FittedOutliers, fdr: float) -> list[str]:
    """Return what to know before trusting the flags."""
    least, screened = found.fit.least_flagged(fdr), len(found.fit.scores)
    notes = [*found.coding_notes, *getattr(found.fit.scorer, "notes", ())]
    if least > 1 and not found.fit.flag(fdr).any():
        limit = f"it takes at least {least:,} extreme rows for any to be flagged"
        limit = "nothing can be flagged" if least > screened else limit
        share = len(found.fit.calibration) / len(found.reference.matrix)
        notes.append(
            f"No p-value can be under {found.fit.least_pvalue:.2g}, so at this rate {limit}. "
            f"A lone outlier would need about "
            f"{screened / fdr / share:,.0f} reference rows. The scores still rank the rows."
        )
    return notes


def description(found: FittedOutliers, fdr: float) -> list[Block]:
    """Return the data, the score and the count of flags."""
    fit, samples = found.fit, (found.reference, found.candidates)
    dropped = left_out((samples[0].n_dropped, samples[1].n_dropped), ("reference", "candidate"))
    columns = (
        found.coding.columns
        if found.coding
        else list(dict.fromkeys(name.partition("[")[0] for name in found.features))
    )
    score = (
        "Scores grow with the distance to the nearest reference rows, and with any one value far "
        "beyond its column's tails."
    )
    ranked = f"{counted(len(fit.calibration), 'reference row')}, each scored without itself"
    if isinstance(fit.scorer, RatioFit):
        method = ", ".join(filter(None, [method_title(fit.scorer), settings(fit.scorer)]))
        score = f"Scores are -log(p_reference / p_candidates), by {method}."
        ranked = f"{counted(len(fit.calibration), 'reference row')} set aside"
    flagged = (
        f"Flagged at a false discovery rate of {100 * fdr:g}%: {fit.flag(fdr).sum():,} of "
        f"{counted(len(fit.scores), 'candidate')}."
    )
    return [
        facts([counted(len(samples[0].matrix), "reference row")], columns, dropped),
        Paragraph(score),
        Paragraph(
            f"P-values are ranks among {ranked}, so the least possible is {fit.least_pvalue:.2g}."
        ),
        Paragraph(flagged if len(fit.scores) else "predict(rows) scores new rows."),
    ]


def _finding(feature: str, value: float) -> str:
    """Write "x = 3.2", or for a level's indicator "g = a"."""
    name, bracket, level = feature.removesuffix("]").partition("[")
    if np.isnan(value):
        return f"{name} is missing"
    if bracket and "(" not in name and feature.endswith("]") and value in (0, 1):
        return f"{name} is {'' if value else 'not '}{level}"
    return f"{feature} = {value:.6g}"


def highest(found: FittedOutliers, most: int) -> list[Block]:
    """Return the table of the highest scores."""
    rows = [
        [
            str(row.Index),
            _finding(row.feature, row.value),
            fixed(row.z, 1),
            fixed(row.score),
            p_value(row.p_value),
            p_value(row.q_value),
        ]
        for row in blame.top(found, most).itertuples()
    ]
    header = ["Highest", "furthest feature", "z", "score", "p", "q"]
    legend = "z is in the reference's standard deviations; q is the least rate that flags the row."
    return [Table(header, rows, labels=2), Paragraph(legend)] if rows else []

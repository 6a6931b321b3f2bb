"""The blocks of the summary of `outliers`."""

from mixreg.ratio.estimators.methods import METHODS
from mixreg.ratio.outliers.fitted import FittedOutliers
from mixreg.ratio.wording import left_out, settings
from mixreg.results.numbers import counted, fixed, listed, p_value, significant
from mixreg.results.summary import Block, Facts, Paragraph, Table


def notes(found: FittedOutliers, fdr: float) -> list[str]:
    """Return what to know before trusting the flags."""
    least, screened = found.fit.least_flagged(fdr), len(found.fit.scores)
    notes = [*found.coding_notes, *found.fit.ratio.notes]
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
    facts = [counted(len(samples[0].matrix), "reference row")]
    facts.append(f"{counted(len(found.features), 'feature')}: {listed(found.features, 4)}")
    dropped = samples[0].n_dropped, samples[1].n_dropped
    method = ", ".join(filter(None, [METHODS[fit.ratio.method].title, settings(fit.ratio)]))
    return [
        Facts(facts + left_out(dropped, ("reference", "candidate"))),
        Paragraph(f"Scores are -log(p_reference / p_candidates), by {method}."),
        Paragraph(
            f"P-values are ranks among {counted(len(fit.calibration), 'reference row')} set "
            f"aside, so the least possible is {found.fit.least_pvalue:.2g}."
        ),
        Paragraph(
            f"Flagged at a false discovery rate of {100 * fdr:g}%: {fit.flag(fdr).sum():,} of "
            f"{counted(len(fit.scores), 'candidate')}."
        ),
    ]


def highest(found: FittedOutliers, most: int) -> list[Block]:
    """Return the table of the highest scores."""
    rows = [
        [
            str(row.Index),
            f"{row.feature} = {row.value:.6g}",
            fixed(row.z, 1),
            significant(row.score, 3),
            p_value(row.p_value),
            p_value(row.q_value),
        ]
        for row in found.top(most).itertuples()
    ]
    header = ["Highest", "furthest feature", "z", "score", "p", "q"]
    legend = "z is in the reference's standard deviations; q is the least rate that flags the row."
    return [Table(header, rows, labels=2), Paragraph(legend)]

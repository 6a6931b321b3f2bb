"""Signs that the family does not suit the data, each with its remedy."""

from collections.abc import Iterator

from mixreg.mixture.inference import diagnostics
from mixreg.mixture.inference.diagnostics import Moments
from mixreg.regression.fitted import Fitted
from mixreg.results.numbers import count, listed

# Smaller departures, however clear, would change no conclusion.
OVERDISPERSED, HEAVY_TAILED, ALIKE_IN_GROUPS = 1.25, 1.5, 1.25


def misfits(fit: Fitted) -> Iterator[str]:
    """Name each kind of misfit that the residuals show."""
    moments, name = Moments.of(fit.mixture, fit.checked_rows), fit.mixture.family
    if fit.family.spread is None and moments.variance > OVERDISPERSED:
        remedy = "family='negbin'" if name == "poisson" else "a larger K"
        yield (
            f"The counts are overdispersed: within components they vary {moments.variance:.1f} "
            f"times as much as {fit.family.title} counts do. Try {remedy}."
            + " Until then, pass cov_type='sandwich', since these errors are too small."
            * (fit.settings.cov_type == "observed")
        )
    heap = None if fit.family.has_trials else diagnostics.heap_of(fit.mixture, fit.checked_rows)
    if heap and not fit.spikes and fit.mixture.fixed.point is None:
        yield (
            f"{heap.share:.0%} of the rows have {fit.responses[heap.response]} = "
            f"{heap.value:.10g}, far more than the model allows. To model that value as a point "
            f"mass, pass inflate={heap.value:.10g}."
        )
    if name == "gaussian" and fit.mixture.fixed.box is None:
        yield from _tails(fit, moments, is_heaped=heap is not None)
    if moments.group_variance > ALIKE_IN_GROUPS and fit.settings.cov_type == "observed":
        remedy = "random='~ 1'" if name == "gaussian" else "cov_type='sandwich'"
        yield (
            "A group's residuals are alike within its component, so the classes may only stand "
            f"for differences of degree, and the errors are too small. Try {remedy}."
        )


def _tails(fit: Fitted, moments: Moments, is_heaped: bool) -> Iterator[str]:
    rows = diagnostics.outlying_rows(fit.mixture, fit.found.sizes, fit.sample)
    rows = rows[fit.sample.row_weights[rows] > 0]
    if len(rows):
        labels = listed([fit.data.label(row) for row in rows[:5]])
        subject = f"Row {labels} is" if len(rows) == 1 else f"Rows {labels} are"
        if len(rows) > 5:
            subject = f"{count(len(rows))} rows, the worst being {labels}, are"
        yield (
            f"{subject} far from every main component. Outliers can ruin a Gaussian mixture: "
            "check the data, or try family='student'."
        )
    elif moments.kurtosis > HEAVY_TAILED and not is_heaped:
        yield (
            f"The residuals have heavy tails, with a kurtosis of {3 * moments.kurtosis:.1f} where "
            "a Gaussian's is 3. Try family='student'."
        )

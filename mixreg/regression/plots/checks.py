"""The plots that check a fit: what each one draws."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from mixreg.core.arguments import one_of
from mixreg.core.errors import MixregError
from mixreg.mixture.inference import goodness
from mixreg.regression.fitted import Fitted
from mixreg.regression.plots import draw_checks
from mixreg.regression.plots.draw_curves import Points
from mixreg.regression.plots.rows import PlottedRows
from mixreg.results import figures
from mixreg.results.numbers import count

MOST_TERMS = 14
RUNNING_LEVELS = [0.1, 0.5, 0.9]


def qq(rows: PlottedRows, ax: Axes, response: int) -> None:
    """Draw the quantile residuals against the normal law."""
    # The tails are what this plot is for, so it takes every row unless they have weights.
    sample = rows.fit.sample if rows.fit.sample.weights is None else rows.bulk
    draw_checks.qq(ax, *goodness.normal_qq(rows.scores(sample, response)))
    remark = "" if sample.groups is None else "the band is too narrow for rows in groups"
    if len(sample) < (total := rows.fit.totals.rows):
        remark = f"{count(len(sample))} of {count(total)} rows; {remark}".removesuffix("; ")
    figures.label(ax, "Normal QQ", "normal quantile", _residual_name(rows, response), remark)


def residuals(rows: PlottedRows, ax: Axes, response: int) -> None:
    """Draw the quantile residuals against the conditional means."""
    drawn, bulk = (
        (rows.fitted(sample, response), rows.scores(sample, response))
        for sample in (rows.point_sample, rows.bulk)
    )
    running = goodness.binned_quantiles(*bulk, RUNNING_LEVELS)
    targets = special.ndtri(RUNNING_LEVELS)
    draw_checks.residuals(ax, Points(*drawn, rows.labels), rows.fit.K, *running, targets)
    remark = "; ".join(filter(None, [rows.thinning, "lines: 10, 50 and 90% quantiles"]))
    figures.label(ax, "Residuals", "fitted mean", _residual_name(rows, response), remark)


def rootogram(rows: PlottedRows, ax: Axes) -> None:
    """Draw how firmly the units are assigned."""
    posteriors, total = rows.posteriors[:, rows.bulk.unit_starts], rows.fit.analysis.n_units
    draw_checks.rootogram(ax, goodness.posterior_counts(posteriors))
    unit, used = "groups" if rows.fit.model.grouped else "rows", posteriors.shape[1]
    remark = f"{unit} above {goodness.NEGLIGIBLE_POSTERIOR:g}, on a root scale"
    if used < round(total):
        remark += f"; {count(used)} of {count(total)}"
    figures.label(ax, "Rootogram", "posterior probability", "component", remark)


def coefficients(fit: Fitted, ax: Axes, response: int, terms: Any) -> None:
    """Draw the coefficients of the means and of the weights."""
    table, variant = fit.estimates.table().reset_index(), fit.variant
    is_mean = (table["part"] == "mean") & (table["response"] == fit.responses[response])
    is_shared = is_mean & table["term"].isin(variant.shared_names)
    table["name"] = table["term"].where(is_mean, "log-odds: " + table["term"])
    kept = (is_mean | (table["part"] == "weights")) & ~(is_shared & (table["component"] > 1))
    table = table.assign(component=table["component"].mask(is_shared, 0))[kept]
    remark = "95% intervals; each term on its own scale"
    if terms is not None:
        known = list(table["term"].unique())
        wanted = [one_of("terms", term, known) for term in np.ravel(terms).tolist()]
        if not wanted:
            raise MixregError(f"terms is empty. Name some of {known}.")
        table = table[table["term"].isin(wanted)]
    elif (total := table["name"].nunique()) > MOST_TERMS:
        strength = table["statistic"].abs().fillna(0).groupby(table["name"], sort=False).max()
        table = table[table["name"].isin(strength.nlargest(MOST_TERMS).index)]
        remark = f"the {MOST_TERMS} of {total} terms with the largest z"
    draw_checks.coefficients(ax, table.sort_values("part", kind="stable"), fit.K)
    of = fit.responses[response] if len(fit.responses) > 1 else ""
    figures.label(ax, "Coefficients", of and f"for {of}", remark=remark)


def iterations(fit: Fitted, ax: Axes) -> None:
    """Draw the climb of the winning run."""
    if fit.found.status == "duplicate":
        figures.say(ax, "Likelihood by iteration", "No start beat the fit of fewer components.")
    else:
        draw_checks.iterations(ax, fit.found.trace, fit.found.origin)


def starts(fit: Fitted, ax: Axes) -> None:
    """Draw how the starts compared."""
    heats = {origin: values[np.isfinite(values)] for origin, values in fit.found.heats.items()}
    if heats and fit.K > 1:
        draw_checks.starts(ax, heats, fit.found.llf / fit.totals.weight)
    else:
        reason = "One component needs only one start." if heats else "The start was given."
        figures.say(ax, "Likelihood by start", reason)


def _residual_name(rows: PlottedRows, response: int) -> str:
    fit = rows.fit
    name = "randomised quantile residual" if fit.family.support.is_discrete else "quantile residual"
    return f"{name} of {fit.responses[response]}" if len(fit.responses) > 1 else name

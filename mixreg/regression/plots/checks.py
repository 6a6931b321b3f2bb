"""The plots that check a fit: its residuals, its posteriors and its search."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import special

from mixreg.mixture.inference import goodness
from mixreg.regression.fitted import Fitted
from mixreg.regression.plots.draw_curves import Points, component_legend, scatter
from mixreg.regression.plots.rows import PlottedRows
from mixreg.results.figures import (
    ACCENT,
    INK,
    MUTED,
    brief,
    colour,
    label,
    legend,
    say,
    whole_ticks,
)
from mixreg.results.numbers import count

RUNNING_LEVELS = [0.1, 0.5, 0.9]


def qq(rows: PlottedRows, ax: Axes, response: int) -> None:
    """Draw the quantile residuals against the normal law."""
    # The tails are what this plot is for, so it takes every row unless they have weights.
    sample = rows.fit.sample if rows.fit.sample.weights is None else rows.bulk
    expected, observed, lower, upper = goodness.normal_qq(rows.scores(sample, response))
    ax.fill_between(expected, lower, upper, color="#e2e2e2", linewidth=0, label="95%, pointwise")
    ax.plot(expected, expected, color=ACCENT, linewidth=1)
    ax.plot(expected, observed, "o", color=INK, markersize=2.5, markeredgewidth=0)
    legend(ax, loc="upper left")
    remark = "" if sample.groups is None else "the band is too narrow for rows in groups"
    if len(sample) < (total := rows.fit.totals.rows):
        remark = f"{count(len(sample))} of {count(total)} rows; {remark}".removesuffix("; ")
    label(ax, "Normal QQ", "normal quantile", _residual_name(rows, response), remark)


def residuals(rows: PlottedRows, ax: Axes, response: int) -> None:
    """Draw the quantile residuals against the conditional means."""
    drawn, bulk = (
        (rows.fitted(sample, response), rows.scores(sample, response))
        for sample in (rows.point_sample, rows.bulk)
    )
    middles, quantiles = goodness.binned_quantiles(*bulk, RUNNING_LEVELS)
    targets = special.ndtri(RUNNING_LEVELS)
    scatter(ax, Points(*drawn, rows.labels))
    for line, target in zip(quantiles, targets, strict=True):
        ax.axhline(target, color=MUTED, linewidth=0.8, linestyle="--")
        ax.plot(middles, line, color=INK, linewidth=1.2, marker="." if len(middles) < 5 else "")
    component_legend(ax, rows.fit.names)
    remark = "; ".join(filter(None, [rows.thinning, "lines: 10, 50 and 90% quantiles"]))
    label(ax, "Residuals", "fitted mean", _residual_name(rows, response), remark)


def rootogram(rows: PlottedRows, ax: Axes) -> None:
    """Draw how firmly the units are assigned."""
    posteriors, total = rows.posteriors[:, rows.bulk.unit_starts], rows.fit.analysis.n_units
    counts = goodness.posterior_counts(posteriors)
    K, edges = len(counts), np.linspace(0, 1, counts.shape[1] + 1)
    heights = 0.88 * np.sqrt(counts / max(1, counts.max()))
    for k, line in enumerate(counts):
        base = K - 1 - k
        ax.stairs(base + heights[k], edges, baseline=base, fill=True, color=colour(k))
        ax.axhline(base, color=MUTED, linewidth=0.5)
        ax.text(1.01, base + 0.1, f"{line[-1]:,}", fontsize=7.5, color="#555555")
    ax.set(xlim=(0, 1.12), ylim=(0, K), xticks=np.linspace(0, 1, 6))
    ax.set_yticks(np.arange(K) + 0.4, [brief(name, 18) for name in rows.fit.names[::-1]])
    ax.tick_params(axis="y", length=0)
    unit, used = "groups" if rows.fit.model.grouped else "rows", posteriors.shape[1]
    remark = f"{unit} above {goodness.NEGLIGIBLE_POSTERIOR:g}, on a root scale"
    if used < round(total):
        remark += f"; {count(used)} of {count(total)}"
    label(ax, "Rootogram", "posterior probability", "component", remark)


def iterations(fit: Fitted, ax: Axes) -> None:
    """Draw the climb of the winning run."""
    if fit.found.status == "duplicate":
        return say(ax, "Likelihood by iteration", "No start beat the fit of fewer components.")
    trace, origin = fit.found.trace, fit.found.origin
    gaps = trace.max() - trace
    ax.plot(np.arange(1, len(trace) + 1), gaps, color=INK, marker="." if len(trace) < 60 else "")
    # The gains shrink by orders of magnitude, and the last digits of the total would hide them.
    ax.set_yscale("symlog", linthresh=0.001)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set_ylim(max(0.01, 2 * gaps.max()), -0.0002)
    whole_ticks(ax)
    remark = f"the last iterations of the winning start: {origin}"
    name = f"log-likelihood, below {trace.max():.2f}"
    label(ax, "Likelihood by iteration", "iteration", name, remark)


def starts(fit: Fitted, ax: Axes) -> None:
    """Draw how the starts compared."""
    heats = {origin: values[np.isfinite(values)] for origin, values in fit.found.heats.items()}
    if not heats or fit.K == 1:
        reason = "One component needs only one start." if heats else "The start was given."
        return say(ax, "Likelihood by start", reason)
    final = fit.found.llf / fit.totals.weight
    for place, values in enumerate(heats.values()):
        spread = 0.7 * ((np.arange(len(values)) + 0.5) / max(1, len(values)) - 0.5)
        ax.plot(place + spread, np.sort(values), "o", color=INK, markersize=3, markeredgewidth=0)
    ax.axhline(final, color=ACCENT, linewidth=1, label="the fit, on all the rows")
    ax.set_xticks(range(len(heats)), [name.replace(" ", "\n") for name in heats])
    ax.set_xlim(-0.6, len(heats) - 0.4)
    ax.yaxis.set_major_locator(MaxNLocator(6))
    ax.ticklabel_format(axis="y", useOffset=False)
    remark = "after the first iterations, which may use a subsample"
    label(ax, "Likelihood by start", y="log-likelihood per row", remark=remark)
    legend(ax)


def _residual_name(rows: PlottedRows, response: int) -> str:
    fit = rows.fit
    name = "randomised quantile residual" if fit.family.support.is_discrete else "quantile residual"
    return f"{name} of {fit.responses[response]}" if len(fit.responses) > 1 else name

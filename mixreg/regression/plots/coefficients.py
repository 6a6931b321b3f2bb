"""The plot of a fit's estimates with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mixreg.core.arguments import one_of
from mixreg.core.errors import MixregError
from mixreg.regression.fitted import Fitted
from mixreg.regression.plots.draw_curves import component_legend
from mixreg.regression.tables import curve_names
from mixreg.results.figures import INK, MUTED, brief, colour, label
from mixreg.results.numbers import significant

MOST_TERMS, MOST_PRINTED_ESTIMATES = 14, 16


def coefficients(fit: Fitted, ax: Axes, response: int, terms: Any) -> None:
    """Draw the coefficients of the means and of the weights."""
    table, variant = fit.estimates.table().reset_index(), fit.variant
    table["component"] = fit.estimates.owners + 1
    is_mean = (table["part"] == "mean") & (table["response"] == fit.responses[response])
    is_shared = is_mean & table["term"].isin(variant.shared_names)
    table["name"] = table["term"].where(
        is_mean, f"log-odds vs {fit.names[fit.found.baseline]}: " + table["term"]
    )
    kept = (is_mean | (table["part"] == "weights")) & ~(is_shared & (table["component"] > 1))
    kept &= ~table["term"].isin(curve_names(fit)) | (terms is not None)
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
    _bands(ax, table.sort_values("part", kind="stable"))
    component_legend(ax, fit.names)
    of = fit.responses[response] if len(fit.responses) > 1 else ""
    label(ax, "Coefficients", of and f"for {of}", remark=remark)


def _bands(ax: Axes, table: pd.DataFrame) -> None:
    # A band for each name. Component 0 stands for all.
    names = table["name"].unique()
    for place, name in enumerate(names):
        rows = table[table["name"] == name]
        figures = rows[["estimate", "conf_low", "conf_high"]].to_numpy()
        # Terms have their own units, so each band has its own scale.
        scale = np.fmax.reduce(np.abs(figures).ravel(), initial=1e-300)
        heights = place + 0.8 * ((np.arange(len(rows)) + 0.5) / len(rows) - 0.5)
        shades = [colour(k - 1) if k else INK for k in rows["component"]]
        centres, lows, highs = figures.T / scale
        ax.hlines(heights, lows, highs, colors=shades, linewidth=1.5)
        fills = ["white" if np.isnan(low) else s for low, s in zip(lows, shades, strict=True)]
        size = 22 if len(table) <= MOST_PRINTED_ESTIMATES else 10
        ax.scatter(centres, heights, size, fills, edgecolors=shades, zorder=3)
        if place % 2 == 0:
            ax.axhspan(place - 0.5, place + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
        printed = zip(heights, map(significant, figures[:, 0], [3] * len(rows)), strict=True)
        if len(table) > MOST_PRINTED_ESTIMATES:
            printed = zip([place], [f"±{significant(scale, 2)}"], strict=True)
        for height, words in printed:
            ax.text(1.5, height, words, fontsize=7.5, ha="right", va="center", color="#555555")
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.set_yticks(range(len(names)), [brief(name, 34) for name in names], fontsize=8)
    ax.set(xlim=(-1.08, 1.52), ylim=(len(names) - 0.5, -0.5))
    ax.set_xticks([0], ["0"])

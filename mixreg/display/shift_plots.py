"""Plots of a weighted regression, from plain arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mixreg.core.arrays import Floats
from mixreg.display.ratio_plots import TEST, TRAIN, thinned
from mixreg.results.figures import ACCENT, INK, MUTED, brief, label, legend

_SIZED = "A point's area grows with its row's weight"


def _points(ax: Axes, x: Floats, y: Floats, weights: Floats) -> None:
    shown = thinned(len(x))
    areas = np.minimum(2 + 10 * weights[shown], 150) * np.clip(15 / len(shown) ** 0.5, 0.5, 2.5)
    ax.scatter(x[shown], y[shown], areas, color=TRAIN, alpha=0.4, linewidths=0)


def curves(
    ax: Axes,
    names: tuple[str, str],
    points: tuple[Floats, Floats, Floats],
    grid: Floats,
    fits: Mapping[str, Floats],
    test_range: Floats,
) -> None:
    """Draw the training (x, y, weight), the named fits, and where most test rows lie."""
    ax.axvspan(*test_range, color=TEST, alpha=0.15, linewidth=0, label="90% of the test rows")
    _points(ax, *points)
    for (name, fit), shade, dashes in zip(fits.items(), (INK, ACCENT), ("-", "--"), strict=False):
        ax.plot(grid, fit, dashes, color=shade, label=name)
    label(ax, "Fit", *names, _SIZED)
    legend(ax)


def observed(ax: Axes, name: str, fitted: Floats, y: Floats, weights: Floats) -> None:
    """Draw the response against its fitted values."""
    _points(ax, fitted, y, weights)
    ends = [fitted.min(), fitted.max()]
    ax.plot(ends, ends, color=INK, linewidth=1)
    label(ax, "Fit", "fitted", name, _SIZED)


def residuals(ax: Axes, fitted: Floats, resid: Floats, weights: Floats) -> None:
    """Draw residuals against fitted values."""
    _points(ax, fitted, resid, weights)
    ax.axhline(0, color=INK, linewidth=1)
    label(ax, "Residuals", "fitted", "residual", _SIZED)


def calibration(ax: Axes, name: str, predicted: Floats, shares: Floats) -> None:
    """Draw the weighted share of a class against its mean probability, in groups of rows."""
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1, linestyle=":")
    ax.plot(predicted, shares, "o-", color=TRAIN)
    remark = "Training rows in groups, weighted like the test rows"
    label(ax, "Calibration", f"fitted {name}", "observed share", remark)


def confusion(ax: Axes, classes: Sequence[Any], shares: Floats) -> None:
    """Draw the weighted shares of observed class × predicted class."""
    image = ax.imshow(shares, "Blues", vmin=0, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="share of the weighted training rows")
    if len(classes) <= 20:
        names = [brief(name, 14) for name in classes]
        ax.set_xticks(range(len(names)), names, rotation=0 if len(names) < 5 else 90)
        ax.set_yticks(range(len(names)), names)
    label(ax, "Classes", "predicted", "observed")

"""Plots of an image and its classes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_hex

from mixreg.results.figures import colour, label, legend, whole_ticks

MOST_TICKS = 20


def class_colours(K: int) -> list[str]:
    """Return K different colours: the package's own while they last."""
    own = list(dict.fromkeys(map(colour, range(K))))
    return own + [to_hex(rgb) for rgb in colormaps["turbo"](np.linspace(0.05, 0.95, K - len(own)))]


def picture(ax: Axes, rgba: np.ndarray, bands: str) -> None:
    """Draw rows × columns × RGBA, made of the named bands."""
    _show(ax, rgba, "False colour", bands)


def class_map(ax: Axes, labels: np.ndarray, K: int, title: str) -> None:
    """Draw classes from 1 with their key, leaving 0 blank."""
    palette = ListedColormap(class_colours(K))
    shown = _show(ax, np.ma.masked_equal(labels, 0), title, cmap=palette, vmin=0.5, vmax=K + 0.5)
    key = _key(ax, shown, ticks=range(1, K + 1, -(-K // MOST_TICKS)))
    key.ax.tick_params(length=0, labelsize="small")
    key.ax.invert_yaxis()


def frontiers(ax: Axes, weights: np.ndarray) -> None:
    """Draw where each of rows × columns × classes of weights is the largest."""
    labels = np.where(np.isnan(weights[:, :, 0]), 0, weights.argmax(axis=2) + 1)
    class_map(ax, labels, weights.shape[2], "Frontiers of the weights")


def uncertainty(ax: Axes, values: np.ndarray) -> None:
    """Draw each pixel's probability of another class."""
    shown = _show(ax, values, "Uncertainty", cmap="magma_r", vmin=0, vmax=0.5)
    _key(ax, shown, extend="max", label="probability of another class")


def spectra(ax: Axes, table: pd.DataFrame, units: str, left_out: np.ndarray) -> None:
    """Draw a line for each class, broken where bands are missing or `left_out`."""
    centres, values = table.columns.to_numpy(float), table.to_numpy(copy=True)
    values[:, list(left_out)] = np.nan
    steps = np.diff(centres)
    usual = np.median(steps) if len(steps) else 1.0
    is_dense = len(centres) > 20
    gaps = np.flatnonzero((steps * usual < 0) | (np.abs(steps) > 3 * abs(usual))) + 1
    if is_dense:
        centres, values = np.insert(centres, gaps, np.nan), np.insert(values, gaps, np.nan, axis=1)
    for number, line, ink in zip(table.index, values, class_colours(len(table)), strict=True):
        ax.plot(centres, line, "-" if is_dense else ".-", color=ink, linewidth=1.1, label=number)
    name = str(table.columns.name)
    if name == "band":
        whole_ticks(ax)
    label(ax, "Mean spectra", f"{name} ({units})" if units else name, "mean value")
    legend(ax, "class")


def _show(ax: Axes, values: np.ndarray, title: str, remark: str = "", **style: Any) -> Any:
    shown = ax.imshow(values, interpolation="nearest", interpolation_stage="data", **style)
    label(ax, title, "column", "row", remark)
    ax.locator_params(integer=True, nbins=6)
    ax.spines[:].set_visible(False)
    return shown


def _key(ax: Axes, shown: Any, **options: Any) -> Any:
    # An inset follows the image's own height, and leaves the caller's layout alone.
    key = ax.figure.colorbar(shown, cax=ax.inset_axes((1.03, 0, 0.05, 1)), **options)
    key.outline.set_visible(False)
    return key

"""A segmentation's plots, and the sections of its report."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_hex

from mixreg.imaging import summary
from mixreg.imaging.fitted import Segmentation
from mixreg.results.figures import Draw, colour, label, legend, whole_ticks
from mixreg.results.report import Section
from mixreg.results.summary import note_blocks
from mixreg.selection.plots import CAPTIONS, choice_plots
from mixreg.selection.summary import models_table

MOST_TICKS = 20
_MAP_CAPTIONS = {
    "image": "Three bands as red, green and blue.",
    "labels": "Each pixel's likeliest class, given its spectrum and its position.",
    "uncertainty": "Pixels that could belong to another class.",
    "frontiers": "The class that position alone favours.",
}


def plots(fitted: Segmentation) -> dict[str, Draw]:
    """Return the plots by their kinds."""
    draws = _image, _labels, _spectra, _uncertainty, _frontiers
    own: dict[str, Draw] = {draw.__name__[1:]: partial(draw, fitted) for draw in draws}
    return own | choice_plots(fitted.selection)


def sections(fitted: Segmentation) -> list[Section]:
    """Return the parts of the report."""
    draws = plots(fitted)
    opening = [*summary.description(fitted)[1:], *note_blocks(summary.notes_on(fitted))]
    parts = [
        Section("Map", opening, {text: draws[kind] for kind, text in _MAP_CAPTIONS.items()}),
        Section("Classes", summary.classes(fitted), {"Each class's mean.": draws["spectra"]}),
    ]
    if len(fitted.fits) > 1:
        choices = {text: draws[kind] for kind, text in CAPTIONS.items()}
        parts.append(Section("Choice of model", models_table(fitted.selection), choices))
    return parts


def class_colours(K: int) -> list[str]:
    """Return K different colours: the package's own while they last."""
    own = list(dict.fromkeys(map(colour, range(K))))
    return own + [to_hex(rgb) for rgb in colormaps["turbo"](np.linspace(0.05, 0.95, K - len(own)))]


def _image(fitted: Segmentation, ax: Axes) -> None:
    overview, centres = fitted.overview, fitted.features.wavelengths
    shown = f"bands {', '.join(map(str, overview.shown_bands + 1))}"
    if centres is not None:
        listed = ", ".join(f"{value:.4g}" for value in centres[overview.shown_bands])
        shown = f"{listed} {overview.wavelength_units}"
    _show(ax, overview.picture, "False colour", shown)


def _labels(fitted: Segmentation, ax: Axes) -> None:
    _class_map(ax, fitted.labels, fitted.candidate.K, "Classes")


def _class_map(ax: Axes, labels: np.ndarray, K: int, title: str) -> None:
    """Draw classes from 1 with their key, leaving 0 blank."""
    palette = ListedColormap(class_colours(K))
    shown = _show(ax, np.ma.masked_equal(labels, 0), title, cmap=palette, vmin=0.5, vmax=K + 0.5)
    key = _key(ax, shown, ticks=range(1, K + 1, -(-K // MOST_TICKS)))
    key.ax.tick_params(length=0, labelsize="small")
    key.ax.invert_yaxis()


def _frontiers(fitted: Segmentation, ax: Axes) -> None:
    weights = fitted.pixels.probabilities(fitted.mixture, gate_only=True)
    labels = np.where(np.isnan(weights[:, :, 0]), 0, weights.argmax(axis=2) + 1)
    _class_map(ax, labels, weights.shape[2], "Frontiers of the weights")


def _uncertainty(fitted: Segmentation, ax: Axes) -> None:
    shown = _show(ax, fitted.uncertainty, "Uncertainty", cmap="magma_r", vmin=0, vmax=0.5)
    _key(ax, shown, extend="max", label="probability of another class")


def _spectra(fitted: Segmentation, ax: Axes) -> None:
    """Draw a line for each class, broken where bands are missing or left out."""
    table, units = fitted.spectra, fitted.overview.wavelength_units
    centres, values = table.columns.to_numpy(float), table.to_numpy(copy=True)
    values[:, [*fitted.features.left_out["bad"], *fitted.features.left_out["constant"]]] = np.nan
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

"""A segmentation's plots, and the sections of its report."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from scipy.ndimage import maximum_filter

from mixreg.imaging import summary
from mixreg.imaging.fitted import Segmentation
from mixreg.results.figures import Draw, brief, label, legend, say, whole_ticks
from mixreg.results.report import Section
from mixreg.results.summary import note_blocks
from mixreg.selection.plots import CAPTIONS, choice_plots
from mixreg.selection.summary import models_table

MOST_TICKS, LONGEST_NAME = 20, 22
PANEL_SHAPE = 1.3  # width over height
_MAP_CAPTIONS = {
    "image": "Three bands as red, green and blue.",
    "labels": "Each pixel's likeliest class, given its spectrum and its position.",
    "training": "The pixels whose classes were given.",
    "uncertainty": "Pixels that could belong to another class.",
    "anomaly": "Pixels that are far from every class.",
    "frontiers": "The class that position alone favours.",
}


def plots(fitted: Segmentation) -> dict[str, Draw]:
    """Return the plots by their kinds."""
    draws = _image, _labels, _spectra, _uncertainty, _anomaly, _frontiers, _training
    own: dict[str, Draw] = {draw.__name__[1:]: partial(draw, fitted) for draw in draws}
    return own | choice_plots(fitted.selection)


def sections(fitted: Segmentation) -> list[Section]:
    """Return the parts of the report."""
    draws = plots(fitted)
    opening = [*summary.description(fitted)[1:], *note_blocks(summary.notes_on(fitted))]
    kinds = [kind for kind in _MAP_CAPTIONS if kind != "training" or fitted.trained]
    parts = [
        Section("Map", opening, {_MAP_CAPTIONS[kind]: draws[kind] for kind in kinds}),
        Section("Classes", summary.classes(fitted), {"Each class's mean.": draws["spectra"]}),
    ]
    if len(fitted.fits) > 1:
        choices = {text: draws[kind] for kind, text in CAPTIONS.items()}
        parts.append(Section("Choice of model", models_table(fitted.selection), choices))
    return parts


def _image(fitted: Segmentation, ax: Axes) -> None:
    overview, centres = fitted.overview, fitted.features.wavelengths
    shown = f"bands {', '.join(map(str, overview.shown_bands + 1))}"
    if centres is not None:
        listed = ", ".join(f"{value:.4g}" for value in centres[overview.shown_bands])
        shown = f"{listed} {overview.wavelength_units}"
    _show(fitted, ax, overview.picture, "False colour", shown)


def _labels(fitted: Segmentation, ax: Axes) -> None:
    _class_map(fitted, ax, fitted.maps.positions, "Classes")


def _training(fitted: Segmentation, ax: Axes) -> None:
    if fitted.training is None:
        return say(ax, "Training pixels", "This map was made without labels.")
    ground = np.where(fitted.maps.found, fitted.overview.picture[:, :, :3].mean(axis=2), np.nan)
    _show(fitted, ax, ground, "", cmap="gray", vmin=-400, vmax=255)
    # On a large image, a few pixels would be too small to see.
    grown = maximum_filter(fitted.legend.positions(fitted.training), max(ground.shape) // 250 + 1)
    return _class_map(fitted, ax, grown, "Training pixels")


def _frontiers(fitted: Segmentation, ax: Axes) -> None:
    weights = fitted.maps.mixing_weights
    positions = np.where(np.isnan(weights[:, :, 0]), 0, weights.argmax(axis=2) + 1)
    _class_map(fitted, ax, positions, "Frontiers of the weights")


def _class_map(fitted: Segmentation, ax: Axes, positions: np.ndarray, title: str) -> None:
    """Draw classes by their positions from 1, with their key, leaving 0 blank."""
    classes, K = fitted.legend.coloured, len(fitted.legend.classes)
    inks, known = (
        ListedColormap([each.colour for each in classes]),
        np.ma.masked_equal(positions, 0),
    )
    key = _key(ax, _show(fitted, ax, known, title, cmap=inks, vmin=0.5, vmax=K + 0.5))
    ticks = range(1, K + 1, -(-K // MOST_TICKS))
    key.set_ticks(ticks, labels=[brief(classes[at - 1].title, LONGEST_NAME) for at in ticks])
    key.ax.tick_params(length=0, labelsize="small")
    key.ax.invert_yaxis()


def _uncertainty(fitted: Segmentation, ax: Axes) -> None:
    shown = _show(
        fitted, ax, fitted.maps.uncertainty, "Uncertainty", cmap="magma_r", vmin=0, vmax=0.5
    )
    _key(ax, shown, extend="max", label="probability of another class")


def _anomaly(fitted: Segmentation, ax: Axes) -> None:
    values, limit = fitted.maps.anomaly, fitted.maps.yardstick.limit
    remark = f"unknown to predict beyond {limit:.3g}" * (fitted.features.whitener is not None)
    least = min(np.nanmedian(values), limit)
    shown = _show(fitted, ax, values, "Anomaly", remark, cmap="magma_r", vmin=least, vmax=limit)
    _key(ax, shown, extend="both", label="distance from a class")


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
    for each, line in zip(fitted.legend.coloured, values, strict=True):
        title = brief(each.title, LONGEST_NAME)
        ax.plot(centres, line, "-" if is_dense else ".-", c=each.colour, lw=1.1, label=title)
    name = str(table.columns.name)
    if name == "band":
        whole_ticks(ax)
    label(ax, "Mean spectra", f"{name} ({units})" if units else name, "mean value")
    legend(ax, "class")


def _show(
    fitted: Segmentation, ax: Axes, whole: np.ndarray, title: str, remark: str = "", **style: Any
) -> Any:
    """Draw the shown cubes' parts of a map: several in a grid, under their numbers."""
    parts = fitted.cut(whole)
    cell = 1.12 * np.max([part.shape[:2] for part in parts], axis=0)
    widths = np.arange(1, len(parts) + 1)
    extents = np.maximum(widths * cell[1], PANEL_SHAPE * np.ceil(len(parts) / widths) * cell[0])
    across = int(widths[extents.argmin()])
    for at, part in enumerate(parts):
        top, left = cell * divmod(at, across) - 0.5
        extent = (left, left + part.shape[1], top + part.shape[0], top)
        shown = ax.imshow(
            part, extent=extent, interpolation="nearest", interpolation_stage="data", **style
        )
        if len(parts) > 1:
            ax.text(left, top, f"cube {at}", fontsize=7, va="bottom", color="#555555")
    if len(parts) > 1:
        bottom, right = cell * (-(-len(parts) // across) - 0.1, across - 0.1)
        ax.set(xlim=(-0.5, right), ylim=(bottom, -0.1 * cell[0]), xticks=[], yticks=[])
        label(ax, title, remark=remark)
    else:
        label(ax, title, "column", "row", remark)
        ax.locator_params(integer=True, nbins=6)
    ax.spines[:].set_visible(False)
    return shown


def _key(ax: Axes, shown: Any, **options: Any) -> Any:
    # An inset follows the image's own height, and leaves the caller's layout alone.
    key = ax.figure.colorbar(shown, cax=ax.inset_axes((1.03, 0, 0.05, 1)), **options)
    key.outline.set_visible(False)
    return key

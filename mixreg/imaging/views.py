"""A segmentation's plots, and the sections of its report."""

import math
from typing import TYPE_CHECKING

import numpy as np

from mixreg.display import image_plots
from mixreg.imaging import summary
from mixreg.results.figures import Draw
from mixreg.results.numbers import count, fixed
from mixreg.results.report import Section
from mixreg.results.summary import Table, note_blocks
from mixreg.selection.plots import CAPTIONS, choice_plots

if TYPE_CHECKING:
    from mixreg.imaging.result import SegmentResult

_MAP_CAPTIONS = {
    "image": "Three bands as red, green and blue.",
    "labels": "Each pixel's likeliest class, given its spectrum and its position.",
    "uncertainty": "Pixels that could belong to another class.",
    "frontiers": "The class that position alone favours.",
}


def plots(maps: "SegmentResult") -> dict[str, Draw]:
    """Return the plots by their kinds."""
    overview, features = maps.models.overview, maps.models.features
    shown = f"bands {', '.join(map(str, overview.shown_bands + 1))}"
    if features.wavelengths is not None:
        centres = ", ".join(f"{value:.4g}" for value in features.wavelengths[overview.shown_bands])
        shown = f"{centres} {overview.wavelength_units}"
    left_out = np.concatenate([features.left_out["bad"], features.left_out["constant"]])
    return {
        "image": lambda ax: image_plots.picture(ax, overview.picture, shown),
        "labels": lambda ax: image_plots.class_map(ax, maps.labels, maps.K, "Classes"),
        "spectra": lambda ax: image_plots.spectra(
            ax, maps.spectra, overview.wavelength_units, left_out
        ),
        "uncertainty": lambda ax: image_plots.uncertainty(ax, maps.uncertainty),
        "frontiers": lambda ax: image_plots.frontiers(ax, maps.mixing_weights()),
        **choice_plots(maps.selection),
    }


def sections(maps: "SegmentResult") -> list[Section]:
    """Return the parts of the report."""
    draws = plots(maps)
    opening = [*summary.description(maps)[1:], *summary.choice(maps), *note_blocks(maps.notes)]
    parts = [
        Section("Map", opening, {text: draws[kind] for kind, text in _MAP_CAPTIONS.items()}),
        Section("Classes", summary.classes(maps), {"Each class's mean.": draws["spectra"]}),
    ]
    if len(maps.models.candidates) > 1:
        choices = {text: draws[kind] for kind, text in CAPTIONS.items()}
        parts.append(Section("Choice of model", [_models_table(maps)], choices))
    return parts


def _models_table(maps: "SegmentResult") -> Table:
    rows = [
        [
            *(row.spatial, row.covariance, str(row.K), count(row.n_params)),
            *(fixed(value, 1) for value in (row.llf, row.penalised)),
            row.reason if math.isnan(row.llf) else "selected" if row.selected else row.status,
        ]
        for row in maps.selection.table.itertuples()
    ]
    header = ["spatial", "covariance", "K", "parameters", "log-likelihood", "penalised", ""]
    return Table(header, rows, labels=2)

"""The blocks of a segmentation's summary, and its notes."""

from typing import TYPE_CHECKING

import numpy as np

from mixreg.results import numbers
from mixreg.results.numbers import count, counted, fixed, significant
from mixreg.results.summary import Block, Facts, Heading, Paragraph, Table
from mixreg.selection.summary import sentence

if TYPE_CHECKING:
    from mixreg.imaging.result import SegmentResult

_REDUCTIONS = {"mnf": "minimum noise fraction", "pca": "principal components", "none": "the bands"}


def title(maps: "SegmentResult") -> str:
    """Return the size of the image and the number of its classes."""
    rows, columns = maps.labels.shape
    return f"Segmentation of {rows} × {columns} pixels into {maps.K} class{'es' * (maps.K > 1)}"


def description(maps: "SegmentResult") -> list[Block]:
    """Return the data, the features and the figures of the fit."""
    features, missing = maps.models.features, maps.labels.size - maps.nobs
    data = [counted(maps.nobs, "pixel"), counted(features.n_bands, "band")]
    if missing:
        data[0] += f", and {count(missing)} without data"
    if reasons := [f"{len(bands)} {why}" for why, bands in features.left_out.items() if len(bands)]:
        data[1] += f" ({numbers.listed(reasons)} left out)"
    steps = [_REDUCTIONS[features.reduction]]
    steps += ["brightness normalised"] * features.normalise + ["denoised"] * bool(features.passes)
    data.append(f"{counted(features.dimension, 'feature')} ({', '.join(steps)})")
    parameter = "effective parameter" if maps.spatial == "smooth" else "parameter"
    model = [
        f"spatial {maps.spatial}",
        f"covariance {maps.covariance}",
        f"log-likelihood {fixed(maps.llf, 1)}",
        counted(maps.n_params, parameter),
        "converged" if maps.converged else "not converged",
    ]
    return [Heading(title(maps)), Facts(data), Facts(model)]


def choice(maps: "SegmentResult") -> list[Block]:
    """Return a sentence on how the model was chosen, if there was a choice."""
    return sentence(maps.selection, with_rivals=False)


def classes(maps: "SegmentResult") -> list[Block]:
    """Return the table of the classes' sizes and mean uncertainties."""
    areas = maps.areas
    doubt = np.bincount(maps.labels.ravel(), maps.uncertainty.ravel(), maps.K + 1)[1:]
    columns = {
        "class": areas.index.astype(str),
        "pixels": areas["pixels"].map(count),
        "share": areas["share"].map("{:.1%}".format),
        "uncertainty": (doubt / areas["pixels"]).map(lambda value: fixed(value, 3)),
    }
    footer = []
    if "area" in areas:
        is_large = areas["area"].max() >= 1000
        columns["area"] = (
            areas["area"].round().map(count) if is_large else areas["area"].map(significant)
        )
        footer = [Paragraph("Areas are in the units of the coordinate system, squared.")]
    return [Table(list(columns), list(zip(*columns.values(), strict=True))), *footer]


def short_range(maps: "SegmentResult") -> str:
    """Return a warning if the criterion chose the largest K that it was offered."""
    Ks = maps.models.Ks
    if len(Ks) == 1 or Ks[-1] > maps.K or maps.index != maps.choice.index:
        return ""
    return f"K = {maps.K} is the top of the range, so the image may have more classes. Widen K."


def notes_on(maps: "SegmentResult") -> list[str]:
    """Return what a reader should know before trusting the map."""
    notes = [short_range(maps), *maps.choice.notes]
    if maps.models.features.is_patternless:
        notes.append(
            "Neighbouring pixels are no more alike than any two, or there are too few pixels to "
            "tell, so the noise could not be estimated and nothing was denoised."
        )
    if not maps.converged:
        notes.append("EM stopped at its limit of iterations, so some frontiers were still moving.")
    if empty := maps.areas.query("pixels == 0").index.tolist():
        notes.append(f"No pixel is likeliest in class {numbers.listed(empty)}. Try a smaller K.")
    if unfitted := [each for each in maps.models.candidates if each.mixture is None]:
        Ks = numbers.span(sorted({each.K for each in unfitted}))
        notes.append(f"K = {Ks} could not be fitted: {unfitted[0].reason}.")
    return [note for note in notes if note]

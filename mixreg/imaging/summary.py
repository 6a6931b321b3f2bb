"""The blocks of a segmentation's summary, and its notes."""

import numpy as np

from mixreg.imaging.fitted import Segmentation
from mixreg.results import numbers
from mixreg.results.numbers import count, counted, fixed, significant
from mixreg.results.summary import Block, Facts, Heading, Paragraph, Table
from mixreg.selection.summary import sentence

_REDUCTIONS = {"mnf": "minimum noise fraction", "pca": "principal components", "none": "the bands"}


def title(fitted: Segmentation) -> str:
    """Return the size of the image and the number of its classes."""
    (rows, columns), K = fitted.labels.shape, fitted.candidate.K
    return f"Segmentation of {rows} × {columns} pixels into {K} class{'es' * (K > 1)}"


def description(fitted: Segmentation) -> list[Block]:
    """Return the data, the features, the figures of the fit, and how it was chosen."""
    features, own, pixels = fitted.features, fitted.candidate, fitted.selection.candidates.n
    data = [counted(pixels, "pixel"), counted(features.n_bands, "band")]
    if missing := fitted.labels.size - pixels:
        data[0] += f", and {count(missing)} without data"
    if reasons := [f"{len(bands)} {why}" for why, bands in features.left_out.items() if len(bands)]:
        data[1] += f" ({numbers.listed(reasons)} left out)"
    steps = [_REDUCTIONS[features.reduction]]
    steps += ["brightness normalised"] * features.normalise + ["denoised"] * bool(features.passes)
    data.append(f"{counted(features.dimension, 'feature')} ({', '.join(steps)})")
    parameter = "effective parameter" if own.kind["spatial"] == "smooth" else "parameter"
    model = [
        *(f"{argument} {value}" for argument, value in own.kind.items()),
        f"log-likelihood {fixed(own.llf, 1)}",
        counted(own.n_params, parameter),
        "converged" if own.status == "converged" else "not converged",
    ]
    return [Heading(title(fitted)), Facts(data), Facts(model), *sentence(fitted.selection, False)]


def classes(fitted: Segmentation) -> list[Block]:
    """Return the table of the classes' sizes and mean uncertainties."""
    areas = fitted.areas
    doubt = np.bincount(fitted.labels.ravel(), fitted.uncertainty.ravel(), len(areas) + 1)[1:]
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


def notes_on(fitted: Segmentation) -> list[str]:
    """Return what a reader should know before trusting the map."""
    notes = fitted.selection.notes
    if fitted.features.is_patternless:
        notes.append(
            "Neighbouring pixels are no more alike than any two, or there are too few pixels to "
            "tell, so the noise could not be estimated and nothing was denoised."
        )
    if fitted.candidate.status != "converged":
        notes.append("EM stopped at its limit of iterations, so some frontiers were still moving.")
    if empty := fitted.areas.query("pixels == 0").index.tolist():
        notes.append(f"No pixel is likeliest in class {numbers.listed(empty)}. Try a smaller K.")
    if unfitted := [fit.candidate for fit in fitted.fits if fit.mixture is None]:
        Ks = numbers.span(sorted({each.K for each in unfitted}))
        notes.append(f"K = {Ks} could not be fitted: {unfitted[0].reason}.")
    return notes

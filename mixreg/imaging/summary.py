"""The blocks of a segmentation's summary, and its notes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mixreg.imaging.fitted import Segmentation
from mixreg.results import numbers
from mixreg.results.numbers import count, counted, fixed, significant
from mixreg.results.summary import Block, Facts, Heading, Paragraph, Table
from mixreg.selection.summary import sentence

_REDUCTIONS = {"mnf": "minimum noise fraction", "pca": "principal components", "none": "the bands"}
_TRANSFORMS = {"none": [], "sqrt": ["square roots"], "log": ["logarithms"]}
_VIEWS = {
    (False,): [],
    (True,): ["brightness normalised"],
    (False, True): ["with and without brightness"],
}
# A class gets a note if the mixture would put this share of its training pixels in another.
NOTABLE_DISSENT = 0.2


def title(fitted: Segmentation) -> str:
    """Return the size of the image and the number of its classes."""
    (first, *others), K = fitted.tiles, len(fitted.legend.classes)
    size = f"{len(others) + 1} cubes" if others else f"{first.height} × {first.width} pixels"
    return f"Segmentation of {size} into {K} class{'es' * (K > 1)}"


def description(fitted: Segmentation) -> list[Block]:
    """Return the data, the features, the figures of the fit, and how it was chosen."""
    features, own, pixels = fitted.features, fitted.candidate, int(np.sum(fitted.class_totals()))
    data = [counted(pixels, "pixel"), counted(features.n_bands, "band")]
    if missing := sum(tile.height * tile.width for tile in fitted.tiles) - pixels:
        data[0] += f", and {count(missing)} without data"
    if reasons := [f"{len(bands)} {why}" for why, bands in features.left_out.items() if len(bands)]:
        data[1] += f" ({numbers.listed(reasons)} left out)"
    steps = [*_TRANSFORMS[features.transform], _REDUCTIONS[features.reduction]]
    steps += _VIEWS[tuple(view.normalise for view in features.views)]
    if features.passes:
        steps.append(f"denoised in {features.passes} pass{'es' * (features.passes > 1)}")
    data.append(f"{counted(features.dimension, 'feature')} ({', '.join(steps)})")
    parameter = "effective parameter" if own.kind["spatial"] == "smooth" else "parameter"
    model = [
        *(f"{argument} {value}" for argument, value in own.kind.items()),
        f"log-likelihood {fixed(own.llf, 1)}",
        counted(own.n_params, parameter),
        "converged" if own.status == "converged" else "not converged",
    ]
    if fitted.training is not None:
        model.insert(0, counted(fitted.maps.mixture.K, "component"))
    if len(fitted.legend.classes) < own.K:
        model.append(f"merged from {own.K} classes")
    return [Heading(title(fitted)), Facts(data), Facts(model), *sentence(fitted.selection, False)]


def classes(fitted: Segmentation) -> list[Block]:
    """Return the table of the classes' sizes and mean uncertainties."""
    areas, classes = fitted.areas, fitted.legend.classes
    doubt = np.sum(fitted.class_totals(np.nan_to_num(fitted.maps.uncertainty)), axis=0)
    columns: dict[str, Any] = {"class": [str(each.number) for each in classes]}
    if any(each.name for each in classes):
        columns["name"] = [each.name for each in classes]
    labels = len(columns)
    if fitted.training is not None:
        columns["training"] = list(map(count, np.sum(fitted.class_totals(fitted.training > 0), 0)))
    columns |= {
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
    return [Table(list(columns), list(zip(*columns.values(), strict=True)), labels=labels), *footer]


def notes_on(fitted: Segmentation) -> list[str]:
    """Return what a reader should know before trusting the map."""
    notes = fitted.selection.notes
    if fitted.features.is_patternless:
        notes.append(
            "Neighbouring pixels are no more alike than any two, or there are too few pixels to "
            "tell, so the noise could not be estimated and nothing was denoised."
        )
    notes += _dissent(fitted)
    if fitted.candidate.status != "converged":
        notes.append("EM stopped at its limit of iterations, so some frontiers were still moving.")
    if fitted.shown is None and (empty := fitted.areas.query("pixels == 0").index.tolist()):
        notes.append(f"No pixel is likeliest in class {numbers.listed(empty)}. Try a smaller K.")
    if unfitted := [fit.candidate for fit in fitted.fits if fit.mixture is None]:
        Ks = numbers.span(sorted({each.K for each in unfitted}))
        notes.append(f"K = {Ks} could not be fitted: {unfitted[0].reason}.")
    return notes


def _dissent(fitted: Segmentation) -> Iterator[str]:
    """Name the classes whose training pixels look like another's."""
    if fitted.training is None:
        return
    maps, classes, places = fitted.maps, fitted.legend.classes, np.flatnonzero(fitted.training)
    places = places[:: len(places) // 2**16 + 1]
    found = maps.pixels.report_on(places, maps.mixture, maps.groups).posteriors.argmax(axis=0)
    given = maps.positions.flat[places] - 1
    for at in np.unique(given):
        shares = np.bincount(found[given == at], minlength=len(classes)) / np.sum(given == at)
        shares[at] = 0
        if shares.max() >= NOTABLE_DISSENT:
            yield (
                f"{shares.max():.0%} of the training pixels of class {classes[at].title} look like "
                f"class {classes[shares.argmax()].title}. Check their labels, or merge the two."
            )

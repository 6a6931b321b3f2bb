"""The result of `segment`."""

from typing import Any

import numpy as np

from mixreg.migration.mixture import choice, fields, mixture


def segmentation(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a SegmentResult."""
    models, overview = old["models"], old["models"]["overview"]
    height, width, _ = models["image"].shape
    tile = {"top": 0, "height": height, "width": width}
    tile["georeference"] = fields(overview["georeference"])
    K = len(models["candidates"][old["index"]]["spectra"])
    return {
        "cube": fields(overview, "georeference") | {"tiles": [tile]},
        "reduction": _reduction(models["features"]),
        "features": models["image"],
        "trained": [],
        "classes": [{"number": k + 1, "name": "", "colour": ""} for k in range(K)],
        "merged_into": np.arange(K),
        "models": [_model(each) for each in models["candidates"]],
        "choice": choice(old["choice"]),
        "selected": old["index"],
    }


def _model(old: dict[str, Any]) -> dict[str, Any]:
    fit = mixture(old["mixture"])
    owners = fit and np.arange(len(fit["coef"]))
    return fields(old, "mixture") | {"fit": fit, "component_classes": owners}


def _reduction(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a Features. It had no residuals, so it goes on marking no pixel as unknown."""
    own = ("normalise", "centre", "loadings", "noise_tolerance", "texture_tolerance")
    return fields(old, *own) | {
        "left_out": old["left_out"] | {"unchosen": np.arange(0)},
        "transform": "none",
        "floor": 0.0,
        "views": [{name: old[name] for name in own} | {"reach": np.inf}],
    }

"""The result of `segment`."""

from typing import Any

from mixreg.migration.mixture import choice, fields, mixture


def segmentation(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a SegmentResult."""
    models, overview = old["models"], old["models"]["overview"]
    return {
        "cube": fields(overview) | {"georeference": fields(overview["georeference"])},
        "reduction": fields(models["features"]),
        "features": models["image"],
        "models": [
            fields(each, "mixture") | {"fit": mixture(each["mixture"])}
            for each in models["candidates"]
        ],
        "choice": choice(old["choice"]),
        "selected": old["index"],
    }

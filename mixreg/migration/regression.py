"""The results of `mixreg`, `oracle` and `risk_study`."""

from typing import Any

from mixreg.migration import formula
from mixreg.migration.mixture import choice, fields, mixture

findings = fields


def fit(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a MixregResult."""
    analysis = old["candidates"]
    coding, data, settings = (analysis[name] for name in ("coding", "data", "settings"))
    family, responses, remote = coding["family"], coding["responses"], analysis["remote"]
    is_fixed = family["is"] == "Student" and family["least_df"] == family["most_df"]
    return {
        "family": family["is"].lower(),
        "df": family["least_df"] if is_fixed else None,
        "responses": {"names": responses["names"], "design": formula.design(responses["design"])},
        "levels": coding["schema"]["levels"],
        "groups_column": coding["groups"],
        "data": fields(data) | {"rows": formula.rows(data["rows"])},
        "settings": fields(settings) | {"control": fields(settings["control"])},
        "totals": fields(analysis["totals"]),
        "kinds": [_kind(searched) for searched in analysis["searched"]],
        "held_out": analysis["held_out"] and fields(analysis["held_out"]),
        "dask": remote and fields(remote, "frame", "by_row", "empty_partitions", "errors"),
        "errors": [fields(v) | {"model": at} for at, v in (remote or {}).get("errors", {}).items()],
        "choice": choice(old["choice"]),
        "selected": old["index"],
    }


def _kind(old: dict[str, Any]) -> dict[str, Any]:
    variant, scaling = old["variant"], old["scaling"]
    return {
        "formula": variant["formula"],
        "weights": variant["weights"],
        "covariance": old["covariance"],
        "means_design": formula.design(variant["mean"]),
        "weights_design": formula.design(variant["gate"]),
        "shared_columns": variant["shared"],
        "means_whitener": scaling["design"],
        "weights_whitener": scaling["gate"],
        "weights_bulk": old["model"]["gate"]["unit"],
        "least_squares": scaling["base"],
        "residual_sd": scaling["scales"],
        "fits": [
            fields(each, "rounding_gain")
            | {
                "mixture": mixture(each["mixture"]),
                "rivals": {origin: mixture(rival) for origin, rival in each["rivals"].items()},
            }
            for each in old["fits"]
        ],
    }

"""The results of `mixreg`, `oracle` and `risk_study`."""

from typing import Any

from mixreg.migration import formula
from mixreg.migration.expressions import restored
from mixreg.migration.mixture import choice, fields, mixture

findings = fields


def fit(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a MixregResult."""
    analysis = old["candidates"]
    coding, data, settings = (analysis[name] for name in ("coding", "data", "settings"))
    family, responses, remote = coding["family"], coding["responses"], analysis["remote"]
    is_fixed = family["is"] == "Student" and family["least_df"] == family["most_df"]
    state = {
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
    return state | {"arguments": _arguments(state)}


def _arguments(state: dict[str, Any]) -> dict[str, Any]:
    """Return the call that gives the same models."""
    kinds, settings = state["kinds"], state["settings"]
    names = "formula", "weights", "covariance"
    terms = (kinds[0]["means_design"]["terms"][at] for at in kinds[0]["shared_columns"])
    shared = " + ".join(map(restored, dict.fromkeys(terms)))
    return {
        **{name: list(dict.fromkeys(kind[name] for kind in kinds)) for name in names},
        **{name: settings[name] for name in ("cov_type", "seed", "n_jobs", "progress")},
        **{name: state[name] for name in ("family", "df")},
        **({"groups": state["groups_column"]} if state["groups_column"] else {}),
        "K": settings["Ks"],
        "shared": f"~ {shared}" if shared else None,
        "criterion": state["choice"]["criterion"],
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
                "posterior_entropy": float("nan"),
                "names": [],
                "baseline": 0,
                "mixture": mixture(each["mixture"]),
                "rivals": {origin: mixture(rival) for origin, rival in each["rivals"].items()},
            }
            for each in old["fits"]
        ],
    }

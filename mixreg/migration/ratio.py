"""The results of `densratio`, `shiftreg` and `outliers`."""

from typing import Any

from mixreg.migration import formula
from mixreg.migration.mixture import fields

_FORMS = {
    "KernelRatio": "kernels",
    "LogisticRatio": "log-odds",
    "DensityQuotient": "densities",
    "WeightsOnly": "weights",
}


def densratio(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a DensratioResult."""
    digest = old["digest"]
    dropped = [int((~rows["kept"]).sum()) for rows in old["samples"]]
    return {name: old[name] for name in ("indexed", "warnings", "seed", "n_jobs")} | {
        "features": _coding(old["coding"]),
        "fit": _fit(old["fit"], old["scale"]),
        "samples": list(map(fields, old["samples"])),
        "n_dropped": digest["n_dropped"] if digest else dropped,
        "diagnostics": digest
        and digest["weights"] | digest["divergences"] | {"balance": fields(digest["balance"])},
    }


def shiftreg(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a ShiftregResult."""
    model = old["model"]
    flattening = model.get("regression", model)["flattening"]
    state = old | {name: formula.rows(old[name]) for name in ("train", "test")}
    state |= {
        "levels": model["schema"]["levels"],
        "ratio": old["ratio"] and densratio(old["ratio"]),
    }
    state |= {"flatten": flattening["power"], "tuning": flattening["tuning"]}
    if model["is"] == "TermsModel":
        return state | {"terms": model | {"design": formula.design(model["design"])}}
    offset = model["offset"] and formula.design(model["offset"])
    kernel = model["regression"] | {"features": _coding(model["coding"]), "offset": offset}
    return state | {"kernel": kernel}


def outliers(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate an OutliersResult."""
    return old | old["fit"] | {"ratio": _fit(old["fit"]["ratio"]), "notes": old["coding_notes"]}


def _coding(old: dict[str, Any]) -> dict[str, Any]:
    design = old["design"] and formula.design(old["design"])
    return old | {"schema": old["schema"]["levels"], "design": design}


def _fit(old: dict[str, Any], scale: bool = True) -> dict[str, Any]:
    model = old["model"] | {"form": _FORMS[old["model"]["is"]]}
    if model["form"] == "densities":
        model |= {k: model[k] | {"centers": model[k]["points"]} for k in ("train", "test")}
    return old | {
        "model": model,
        "settings": old["settings"] | {"scale": scale},
        "outside": old["overlap"]["outside"] * old["overlap"]["poor"],
    }

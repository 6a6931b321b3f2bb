"""The results of `densratio`, `shiftreg` and `outliers`."""

from typing import Any

import numpy as np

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
        "screens": False,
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
    state = {"ratio": _fit(old["fit"]["ratio"]), "notes": old["coding_notes"], "n_jobs": 1}
    return old | old["fit"] | state


def _coding(old: dict[str, Any]) -> dict[str, Any]:
    design = old["design"] and formula.design(old["design"])
    added: dict[str, Any] = {"gaps": {}, "rounded": [], "fillers": {}}
    return old | added | {"schema": old["schema"]["levels"], "design": design}


def _fit(old: dict[str, Any], scale: bool = True) -> dict[str, Any]:
    model = old["model"] | {"form": _FORMS[old["model"]["is"]]}
    if model["form"] == "densities":
        model |= {k: model[k] | {"centers": model[k]["points"]} for k in ("train", "test")}
    if "terms" in model.get("basis", {}):
        model |= _polynomial(model["basis"], model["coef"])
    table, chosen = old["tuning"]["table"], old["tuning"]["chosen"]
    return old | {
        "model": model,
        "gains": {"squared error": [float(table[name][chosen]) for name in ("gain", "gain_se")]},
        "settings": old["settings"] | {"scale": scale, "calibrate": False},
        "outside": old["overlap"]["outside"] * old["overlap"]["poor"],
    }


def _polynomial(basis: dict[str, Any], coef: np.ndarray) -> dict[str, Any]:
    # Columns were numbered from 1 after a constant, and a square was divided by the root of 2.
    numbers = basis["terms"]
    low, high = (np.append(1.0, basis[end])[numbers] for end in ("low", "high"))
    pieces = np.stack([np.maximum(numbers - 1, 0), 0 * low, low, high, 0 * low], axis=-1)
    factors = np.where(numbers[:, 0] == numbers[:, 1], 0.5**0.5, 1.0)
    return {"basis": {"terms": pieces}, "coef": coef * factors}

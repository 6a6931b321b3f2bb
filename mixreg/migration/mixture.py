"""What regressions and images share: mixtures, and the choice among them."""

from typing import Any

_CRITERIA = {
    "the slope heuristic": "slope",
    "the dimension jump": "jump",
    "the data-driven slope": "ddse",
    "cross-validation": "cv",
    "the theorem's penalty": "theorem",
    "BIC": "bic",
    "AIC": "aic",
    "ICL": "icl",
}
# Guards left no record but their notes.
_GUARDS = {
    "so BIC chose": "few models",
    "A guard acted": "kappa bounds",
    "too many parameters": "crowded",
    "so few rows as outliers": "flawed",
}


def fields(old: dict[str, Any], *left_out: str) -> dict[str, Any]:
    """Return the fields of a class whose names have not changed."""
    return {name: value for name, value in old.items() if name not in ("is", *left_out)}


def mixture(old: dict[str, Any] | None) -> dict[str, Any] | None:
    """Migrate a Mixture, apart from its family and its model of the weights."""
    if old is None:
        return None
    names = {"gaussian": ["sigma"], "student": ["sigma", "df"]}.get(old["family"], [])
    return {"coef": old["coef"], "log_odds": old["gate"]} | {name: old[name] for name in names}


def choice(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a Choice."""
    guards = [name for words, name in _GUARDS.items() if words in " ".join(old["notes"])]
    criterion = "slope" if "few models" in guards else _CRITERIA.get(old["title"], old["kappa"])
    return fields(old, "clipped") | {"criterion": criterion, "guards": guards, "rulings": []}

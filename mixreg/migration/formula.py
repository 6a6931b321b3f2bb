"""Designs and rows.

formulaic coded the terms of format 1 by rules of its own. A fit keeps that coding, written out.
"""

import re
from typing import Any

import pandas as pd

from mixreg.migration.expressions import WITH_INTERCEPT, Speller, restored

_LOGICALS = ("as_logical(", "logical_I(")
_BASES = ("bs(", "ns(", "cr(", "cc(", "poly(", "scale(", "center(")


def design(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a Design."""
    captured = old["captured"]
    functions = [
        k for k, v in captured.items() if isinstance(v, dict) and v.get("is") == "caller's"
    ]
    constants = {name: value for name, value in captured.items() if name not in functions}
    speller, terms = Speller(old["state"], constants), list(dict.fromkeys(old["terms"]))
    spelt = {variable: speller.variable(variable) for variable in _variables(terms)}
    # A factor of one level has no column, but is still read, unless it was subtracted.
    read = [] if " - " in old["source"] else re.findall(r"\bcol0x\w+", old["source"])
    unused = [name for name in read if name not in " ".join(spelt.values())]
    return {
        "source": " + ".join(["0", *spelt.values(), *unused]),
        "names": old["names"],
        "terms": [":".join(spelt.get(v, v) for v in term.split(":")) for term in old["terms"]],
        "blocks": [
            dict(speller.coded(variable, is_reduced) for variable, is_reduced in block.items())
            for block in _blocks(old, terms)
        ],
        "levels": {new: [False, True] for v, new in spelt.items() if v.startswith(_LOGICALS)},
        "learnt": speller.learnt,
        "functions": functions,
        "constants": constants,
    }


def _variables(terms: list[str]) -> list[str]:
    return list(dict.fromkeys(v for term in terms if term != "1" for v in term.split(":")))


def _blocks(old: dict[str, Any], terms: list[str]) -> list[dict[str, bool]]:
    """Return the products that made up a design, and which of their factors lost a column."""
    is_factor = {variable: _is_factor(variable, old) for variable in _variables(terms)}
    blocks = _products(terms, {v: known is not False for v, known in is_factor.items()})
    # A factor in doubt never lost a column. If it would have, it was no factor.
    matrices = {v for block in blocks for v in block if block[v] and is_factor[v] is None}
    if not matrices:
        return blocks
    return _products(terms, {v: k is not False and v not in matrices for v, k in is_factor.items()})


def _is_factor(variable: str, old: dict[str, Any]) -> bool | None:
    """Say whether a variable's columns added up to the intercept, or None if nothing tells."""
    if variable.startswith(_BASES):
        return variable.startswith("bs(") and bool(WITH_INTERCEPT.search(variable))
    if variable.startswith(_LOGICALS) or "levels" in old["state"].get(variable, {}):
        return True
    pairs = zip(old["names"], old["terms"], strict=True)
    names = "".join(f":{name}:" for name, term in pairs if variable in term.split(":"))
    shown = f":{restored(variable)}"
    if f"{shown}:" in names or ("(" in variable and f"{shown}[0]" in names):
        return False
    is_reduced = any(f"{shown}[{mark}" in names for mark in ("T.", "S.", "H.", "D.", ".L"))
    return True if is_reduced or "(" not in variable else None


def _products(terms: list[str], is_factor: dict[str, bool]) -> list[dict[str, bool]]:
    if not any(is_factor.values()):
        return [dict.fromkeys(_variables([term]), False) for term in terms]
    if sum(2 ** sum(map(is_factor.__getitem__, _variables([term]))) for term in terms) > 10_000:
        raise ValueError("No design of format 1 had so many columns.")
    from formulaic import Formula, ModelSpec

    # Only the kinds of the variables matter, so two made-up rows show the coding.
    variables = list(is_factor)
    names = {variable: f"v{at}" for at, variable in enumerate(variables)}
    frame = {names[v]: pd.Categorical([0, 1]) if is_factor[v] else [0.0, 1.0] for v in variables}
    spelt = [":".join(names.get(v, v) for v in term.split(":")) for term in terms]
    made = ModelSpec(Formula(spelt, _ordering="none")).get_model_matrix(pd.DataFrame(frame))
    structure: Any = made.model_spec.structure
    return [
        {variables[int(each.factor.expr[1:])]: each.reduced for each in scoped.factors}
        for term in structure
        for scoped in term.scoped_terms
    ]


def rows(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a Rows, whose columns spelt their names in hexadecimal."""
    columns = old["clean"].rename(
        columns=lambda name: bytes.fromhex(re.sub("^col0x|_$", "", name)).decode()
    )
    return {"columns": columns, "kept": old["kept"], "index": old["frame_index"]}

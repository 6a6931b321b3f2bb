"""Designs, schemas and rows as a saved file holds them."""

from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.errors import MixregError
from mixreg.core.limits import LIMITS
from mixreg.core.state import State, require
from mixreg.formula.allowlist import check_source
from mixreg.formula.columns import Rows, Schema
from mixreg.formula.matrices import Design
from mixreg.formula.tokens import COLUMN, alias, aliased, restore


def design_state(design: Design) -> dict[str, Any]:
    """Return the terms and what they learnt. Of the caller's functions, only the names stay."""
    _check(design)
    constants = {name: value for name, value in design.captured.items() if not callable(value)}
    return {
        "source": design.source,
        "names": design.names,
        "terms": design.terms,
        "blocks": design.blocks,
        "levels": design.levels,
        "learnt": design.state,
        "constants": constants,
        "functions": [name for name in design.captured if name not in constants],
    }


def read_design(state: State) -> Design:
    """Rebuild a design whose source can only compute."""
    captured = dict(state.get("constants", dict))
    for name in state.items("functions", str):
        if name not in state.functions:
            raise MixregError(
                f"A formula in this file calls your function {name}. "
                f"Pass it again: load(path, functions={{{name!r}: {name}}})."
            )
        captured[name] = state.functions[name]
    names, terms = state.items("names", str), state.items("terms", str)
    learnt, levels = state.get("learnt", dict), state.part("levels")
    design = Design(
        state.get("source", str),
        captured,
        learnt,
        {variable: levels.items(variable, str | int | float) for variable in levels.entries},
        [{key: block.get(key, bool) for key in block.entries} for block in state.parts("blocks")],
        names,
        terms,
    )
    _check(design)
    require(len(names) == len(terms) <= LIMITS["columns"])
    require(all(isinstance(entries, dict) for entries in learnt.values()))
    return design


def _check(design: Design) -> None:
    check_source(design.source)
    variables = {variable for block in design.blocks for variable in block}
    for variable in variables:
        check_source(variable)
    require(set(aliased(COLUMN, " ".join([*variables, *design.terms]))) <= set(design.columns))


def read_schema(levels: State) -> Schema:
    """Rebuild a schema from its `levels`."""
    schema = {
        name: levels.items(name, str | int | float) if levels.has(name) else None
        for name in levels.entries
    }
    for known in schema.values():
        require(known is None or 0 < len(known) == pd.Index(known, object).nunique())
    return Schema(schema)


def rows_state(rows: Rows) -> dict[str, Any]:
    """Return the complete rows under the user's names, and where they were."""
    columns = rows.clean.rename(columns=restore)
    return {"columns": columns, "kept": rows.kept, "index": rows.frame_index}


def read_rows(state: State) -> Rows:
    """Rebuild the complete rows of a frame."""
    columns, index = state.get("columns", pd.DataFrame), state.get("index", pd.Index)
    kept = state.array("kept", len(index), dtype=bool)
    require(len(columns) == kept.sum())
    for _, values in columns.items():
        numbers = values.array.codes if values.dtype == "category" else values.to_numpy()
        require(numbers.shape == (len(columns),) and np.isfinite(numbers).all())
        require(values.dtype == float or (values.dtype == "category" and (numbers >= 0).all()))
    return Rows(columns.rename(columns=lambda name: alias(COLUMN, name)), kept, index)

"""Designs and rows."""

import re
from typing import Any


def design(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a Design."""
    captured = old["captured"]
    functions = [
        k for k, v in captured.items() if isinstance(v, dict) and v.get("is") == "caller's"
    ]
    constants = {name: value for name, value in captured.items() if name not in functions}
    kept = {name: old[name] for name in ("source", "names", "terms")}
    return kept | {"learnt": old["state"], "functions": functions, "constants": constants}


def rows(old: dict[str, Any]) -> dict[str, Any]:
    """Migrate a Rows, whose columns spelt their names in hexadecimal."""
    columns = old["clean"].rename(
        columns=lambda name: bytes.fromhex(re.sub("^col0x|_$", "", name)).decode()
    )
    return {"columns": columns, "kept": old["kept"], "index": old["frame_index"]}

"""The check that a formula from a file can only compute. Formulas are code."""

import re
from itertools import pairwise

from mixreg.core.errors import MixregError
from mixreg.formula.tokens import CALLER, COLUMN, TEXT, Token, restore, tokenize
from mixreg.formula.vocabulary import is_built_in

_ALIAS = re.compile(rf"({COLUMN}|{TEXT}|{CALLER})0x[0-9a-f]*_")


def check_source(source: str) -> None:
    """Refuse anything but columns, numbers, operators, the vocabulary and the caller's names."""
    for token, after in pairwise([*tokenize(source), Token("symbol", "", 0)]):
        if token.kind == "name":
            is_keyword = after.text == "=" and re.fullmatch(r"[a-z][a-z_]*", token.text)
            allowed = bool(is_keyword or _ALIAS.fullmatch(token.text) or is_built_in(token.text))
        else:
            allowed = token.kind == "number" or (token.kind == "symbol" and token.text != ".")
        if not allowed:
            raise MixregError(
                f"A saved formula cannot use {restore(token.text)!r}, as files may hold only "
                "known functions. Wrap it in a function of your own, and pass that to load()."
            )

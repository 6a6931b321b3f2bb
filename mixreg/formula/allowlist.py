"""The check that a formula from a file can only compute."""

from mixreg.core.errors import MixregError
from mixreg.formula.syntax import tree_of
from mixreg.formula.tokens import restore, unalias
from mixreg.formula.vocabulary import CONSTANTS, FUNCTIONS, is_numpy


def check_source(source: str) -> None:
    """Refuse anything but columns, numbers, operators, the vocabulary and the caller's names."""
    try:
        tree = tree_of(source)
    except MixregError as error:
        raise MixregError(f"A saved formula cannot use this syntax. {error}") from None
    for node in tree.walk():
        name = node.text
        if node.kind == "name":
            allowed = unalias(name)[0] or name in FUNCTIONS or name in CONSTANTS or is_numpy(name)
        else:
            allowed = node.kind not in ("attribute", "text", "quoted", "dot") and name[:1] != "_"
        if not allowed:
            raise MixregError(
                f"A saved formula cannot use {restore(name)!r}, as files may hold only "
                "known functions. Wrap it in a function of your own, and pass that to load()."
            )

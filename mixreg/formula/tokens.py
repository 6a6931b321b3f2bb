"""The tokens of a formula, and the aliases that stand for users' names and text in it.

Translated source holds no column's name and no string. Each becomes a plain identifier that spells
it in hexadecimal, so no name can clash with a function, a keyword or the formula's own syntax.
"""

import re
from typing import NamedTuple

from mixreg.core.errors import MixregError

COLUMN, TEXT, CALLER = "col", "str", "var"
RANGE = "%to%"
"""Stands for the colon of 1:3 in translated source, where a colon always makes an interaction."""

_ALIAS = re.compile(rf"\b({COLUMN}|{TEXT}|{CALLER})0x((?:[0-9a-f]{{2}})*)_")
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<text>"[^"]*"|'[^']*')
      | (?P<quoted>`[^`]+`)
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?:L\b)?
      | (?:(?:splines|stats|base|survival|mgcv)::)?(?P<name>\.?[^\W\d][\w.]*)
      | (?P<symbol>%in%|%to%|%%|%/%|\*\*|//|[<>=!]=|&&|\|\||[-+*/%^:~,.<>=!&|()\[\]{}])
    )""",
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    """A piece of a formula, and the number of brackets around it."""

    kind: str
    text: str
    depth: int


def tokenize(formula: str) -> list[Token]:
    """Split a formula, and check its brackets."""
    tokens: list[Token] = []
    expected: list[str] = []
    position, end = 0, len(formula.rstrip())
    while position < end:
        match = _TOKEN.match(formula, position)
        if match is None or match.lastgroup is None:
            raise MixregError(
                f"Cannot read the formula {formula!r} from {formula[position:].strip()!r} on. "
                "Put a name with unusual characters in backticks."
            )
        kind, text, position = match.lastgroup, match[match.lastgroup], match.end()
        if text in _CLOSERS.values() and (not expected or expected.pop() != text):
            raise MixregError(f"The formula {formula!r} has an unmatched {text!r}.")
        tokens.append(Token(kind, text, len(expected)))
        if text in _CLOSERS:
            expected.append(_CLOSERS[text])
    if expected:
        raise MixregError(f"The formula {formula!r} lacks a closing {expected[-1]!r}.")
    return tokens


def split(tokens: list[Token], symbol: str) -> list[list[Token]]:
    """Cut the tokens at each `symbol` that lies outside all brackets."""
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == symbol and token.depth == 0:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def alias(kind: str, text: str) -> str:
    """Return the identifier for a column, a string, or a name of the caller's."""
    return f"{kind}0x{text.encode().hex()}_"


def unalias(name: str) -> tuple[str, str]:
    """Return the kind of an alias and what it stands for. The kind of any other name is ""."""
    match = _ALIAS.fullmatch(name)
    return (match[1], bytes.fromhex(match[2]).decode()) if match else ("", name)


def aliased(kind: str, source: str) -> list[str]:
    """Return what the aliases of one kind in `source` stand for, once each and in order."""
    codes = (code for found, code in _ALIAS.findall(source) if found == kind)
    return [bytes.fromhex(code).decode() for code in dict.fromkeys(codes)]


def restore(source: str) -> str:
    """Put the user's own names and text back."""

    def original(match: re.Match[str]) -> str:
        text = bytes.fromhex(match[2]).decode()
        return repr(text) if match[1] == TEXT else text

    spelt = source.replace(f" {RANGE} ", ":").replace("as_factor(", "as.factor(")
    return _ALIAS.sub(original, spelt)


def brief(source: str) -> str:
    """Return source as the user typed it, cut to a length that suits a message."""
    text = restore(source)
    return text if len(text) <= 80 else f"{text[:60]} ... {text[-15:]}"

"""R's grammar of expressions, which terms share, with a few of Python's operators."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from mixreg.core import limits
from mixreg.core.errors import MixregError
from mixreg.formula.tokens import RANGE, Token, brief, tokenize

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "in")
_LOOSEST_FIRST = [
    ("|",),
    ("&",),
    COMPARISONS,
    ("+", "-"),
    ("*", "/", "%", "//"),
    ("%%", "%/%", "%in%"),
    (":", RANGE),
    ("^",),
]
_BINDING = {symbol: level for level, symbols in enumerate(_LOOSEST_FIRST) for symbol in symbols}
_PREFIXES = {"!": _BINDING["<"]} | dict.fromkeys("+-~", _BINDING["^"])
_SYNONYMS = {"**": "^", "&&": "&", "and": "&", "||": "|", "or": "|", "not": "!"}
_END = Token("end", "", 0)


@dataclass(frozen=True)
class Node:
    """A piece of an expression.

    The leaves are of the kinds "number", "text", "name", "quoted" and "dot". A "chain" is operands
    with operators of one precedence between them, so that a long sum is not a deep tree. The first
    part of a "call" is its function. The others are "prefix", "group", "list", "keyword", "index"
    and "attribute".
    """

    kind: str
    text: str = ""
    parts: tuple["Node", ...] = ()

    @property
    def operators(self) -> list[str]:
        """The operators of a chain."""
        return self.text.split() if self.kind == "chain" else []

    @property
    def function(self) -> str:
        """The name that a call calls."""
        return self.parts[0].source if self.kind == "call" else ""

    @functools.cached_property
    def depth(self) -> int:
        """The number of nodes on the longest path down."""
        return 1 + max((part.depth for part in self.parts), default=0)

    @functools.cached_property
    def source(self) -> str:
        """Text that parses to this node."""
        parts = [part.source for part in self.parts]
        if self.kind == "chain":
            spaced = (sign if sign in "^:" else f" {sign} " for sign in self.operators)
            return parts[0] + "".join(map("".join, zip(spaced, parts[1:], strict=True)))
        if self.kind == "call":
            return f"{parts[0]}({', '.join(parts[1:])})"
        if self.kind == "index":
            return f"{parts[0]}[{parts[1]}]"
        layouts = {"group": "({1})", "list": "[{1}]", "keyword": "{0}={1}", "attribute": "{1}{0}"}
        return layouts.get(self.kind, "{0}{1}").format(self.text, ", ".join(parts))

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all below it."""
        yield self
        for part in self.parts:
            yield from part.walk()


def call(function: str, *arguments: Node) -> Node:
    """Return the call of a function by its name."""
    return Node("call", "", (Node("name", function), *arguments))


def parse(tokens: list[Token]) -> Node:
    """Return the tree of some tokens."""
    parser = _Parser(tokens)
    tree = parser.expression(0)
    parser.expect(_END.text)
    return tree


@functools.lru_cache(maxsize=4096)
def tree_of(source: str) -> Node:
    """Return the tree of translated source."""
    return parse(tokenize(source))


class _Parser:
    def __init__(self, tokens: list[Token]):
        self.tokens, self.at, self.nesting = [*tokens, _END, _END], 0, 0

    @property
    def next(self) -> str:
        text = self.tokens[self.at].text
        return _SYNONYMS.get(text, text)

    def take(self) -> str:
        text = self.next
        self.at += 1
        return text

    def expect(self, text: str) -> None:
        if self.next != text:
            raise self.error()
        self.take()

    def error(self) -> MixregError:
        typed = brief(" ".join(token.text for token in self.tokens).strip())
        found = self.tokens[self.at].text
        cause = f"{found!r} is out of place" if found else "it ends too soon"
        return MixregError(f"Cannot read {typed!r} in the formula: {cause}.")

    def node(self, kind: str, text: str, *parts: Node) -> Node:
        node = Node(kind, text, parts)
        _check_nesting(node.depth)
        return node

    def expression(self, loosest: int) -> Node:
        self.nesting += 1
        _check_nesting(self.nesting)
        tree = self.operand()
        while (level := _BINDING.get(self.next, -1)) >= loosest:
            operators, operands = [], [tree]
            while _BINDING.get(self.next) == level:
                operators.append(self.take())
                # Powers alone are grouped from the right.
                operands.append(self.expression(level + (operators[-1] != "^")))
            tree = self.node("chain", " ".join(operators), *operands)
        self.nesting -= 1
        return tree

    def operand(self) -> Node:
        if self.next in _PREFIXES:
            sign = self.take()
            return self.node("prefix", sign, self.expression(_PREFIXES[sign]))
        tree = self.atom()
        while tree.kind not in ("number", "dot"):
            if self.next == "(" and tree.kind in ("name", "attribute"):
                tree = self.node("call", "", tree, *self.items(")", has_keywords=True))
            elif self.next == "[":
                self.take()
                tree = self.node("index", "", tree, self.expression(0))
                self.expect("]")
            elif self.next.startswith(".") and self.tokens[self.at].kind == "name":
                tree = self.node("attribute", self.take(), tree)
            else:
                break
        return tree

    def atom(self) -> Node:
        kind = self.tokens[self.at].kind
        if kind == "number":
            digits = self.take()
            is_whole = digits.isdecimal() and len(digits) < 20
            return Node(kind, repr(int(digits)) if is_whole else _decimal(digits))
        if kind in ("text", "quoted", "name") or self.next == ".":
            return Node("dot" if kind == "symbol" else kind, self.take())
        if self.next == "{":
            return self.node("call", "", Node("name", "I"), *self.items("}"))
        if self.next == "[":
            return self.node("list", "", *self.items("]"))
        if self.next != "(":
            raise self.error()
        items = self.items(")")
        is_tuple = len(items) != 1 or self.tokens[self.at - 2].text == ","
        return self.node("list" if is_tuple else "group", "", *items)

    def items(self, closer: str, has_keywords: bool = False) -> list[Node]:
        self.take()
        items = []
        while self.next != closer:
            name, after = self.tokens[self.at : self.at + 2]
            if has_keywords and name.kind == "name" and after.text == "=":
                self.at += 2
                items.append(self.node("keyword", name.text, self.expression(0)))
            else:
                items.append(self.expression(0))
            if self.next != closer:
                self.expect(",")
        self.take()
        return items


def _decimal(digits: str) -> str:
    return repr(float(digits)).replace("inf", "1e999")


def _check_nesting(depth: int) -> None:
    limits.check("nested operations", depth, "The formula has at least")

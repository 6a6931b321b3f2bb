"""Formulas as R users write them, rewritten into source that formulaic reads rightly."""

import ast
import copy
import inspect
import re
from collections import ChainMap
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from mixreg.core.errors import MixregError, suggestion, warn
from mixreg.formula.columns import column
from mixreg.formula.tokens import CALLER, COLUMN, TEXT, Token, alias, restore, split, tokenize
from mixreg.formula.vocabulary import R_SPELLINGS, VOCABULARY, is_built_in

# Inside a call, R's operators become Python's, and `_Vectorise` then mends what differs. A plus
# marks those that bind tighter in R than a product does.
_OPERATORS = {"^": "**", "%%": "% +", "%/%": "// +", "%in%": "@ +", "!": "not"}
_OPERATORS |= {"&": "and", "&&": "and", "|": "or", "||": "or"}
_SEQUENCE = re.compile(r"(?<![\w.])(\d+) : (\d+)(?![\w.])")
_NOT_CASE_WEIGHTS = " It models the mixing weights. To weight the rows, pass case_weights=."
_WHOLE_COLUMN = ("mean", "median", "sd", "var", "min", "max", "sum", "rank", "lag")


def caller_scope() -> Mapping[str, Any]:
    """Return the variables of the first frame up the stack that is not this package's."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("mixreg."):
        frame = frame.f_back
    return {} if frame is None else ChainMap(frame.f_locals, frame.f_globals)


def sides(formula: object, argument: str = "formula") -> tuple[list[Token], list[Token]]:
    """Return the tokens of the response and of the predictors."""
    parts = split(tokenize(formula), "~") if isinstance(formula, str) else []
    if len(parts) != 2 or not all(parts):
        raise MixregError(f"{argument} must be text such as 'y ~ x', not {_brief(formula)}.")
    return parts[0], parts[1]


def one_side(formula: object, argument: str) -> list[Token]:
    """Return the tokens of a formula with no response."""
    parts = split(tokenize(formula), "~") if isinstance(formula, str) else []
    if len(parts) != 2 or parts[0] or not parts[1]:
        remedy = _NOT_CASE_WEIGHTS if argument == "weights" else ""
        raise MixregError(
            f"{argument} must be a formula with no response, such as '~ x', "
            f"not {_brief(formula)}.{remedy}"
        )
    return parts[1]


def _brief(value: object) -> str:
    return repr(value) if isinstance(value, str) else f"a value of type {type(value).__name__}"


@dataclass
class Translator:
    """Rewrites the formulas of one call, and keeps what they take from the caller's scope."""

    frame: pd.DataFrame
    scope: Mapping[str, Any]
    captured: dict[str, Any] = field(default_factory=dict)

    def responses(self, tokens: list[Token]) -> list[str]:
        """Return a Python expression for each response."""
        if tokens[0].text == "cbind" and _end_of_group(tokens, 1) == len(tokens):
            parts = split(tokens[2:-1], ",", depth=1)
        else:
            parts = split(tokens, "+")
            if any(t.kind == "symbol" and t.depth == 0 and t.text not in "+(){}" for t in tokens):
                typed = " ".join(token.text for token in tokens)
                raise MixregError(
                    f"The response {typed!r} is ambiguous. Write I({typed}) for arithmetic, "
                    "or y1 + y2 for several responses."
                )
        return [self._expression(part) for part in parts]

    def predictors(self, tokens: list[Token], not_in_dot: Collection[str] = ()) -> str:
        """Return formulaic's source for the terms. A dot stands for all other columns."""
        pieces, at = [], 0
        while at < len(tokens):
            token, end = tokens[at], at + 1
            is_call = token.kind == "name" and end < len(tokens) and tokens[end].text == "("
            if is_call or token.text == "{":
                end = _end_of_group(tokens, at + is_call)
                call = self._expression(tokens[at:end])
                is_logical = call.startswith("I(") and _is_logical(
                    ast.parse(call[2:-1], mode="eval").body
                )
                pieces.append(f"logical_{call}" if is_logical else call)
            elif token.kind in ("name", "quoted"):
                pieces.append(self._term(token.text.strip("`")))
            elif token.text == ".":
                others = [self._term(name) for name in self.frame if name not in not_in_dot]
                pieces.append(f"({' + '.join(others)})" if others else "1")
            else:
                pieces.append(_operator(tokens, at))
            at = end
        return " ".join(pieces)

    def _term(self, name: str) -> str:
        # As in R, a logical is a factor among the terms, and 0 or 1 in arithmetic.
        source = self._column(name)
        is_logical = infer_dtype(column(self.frame, name)) == "boolean"
        return f"as_logical({source})" if is_logical else source

    def _column(self, name: str) -> str:
        if name not in self.frame.columns:
            advice = " Add it to the data." if name in self.scope else ""
            advice = suggestion(name, self.frame.columns) or advice
            if name in self.frame.index.names:
                advice = " It is in the index: pass data.reset_index()."
            if any(name in other.split()[:-1] for other in self.frame.columns):
                advice += " Put a name with spaces in backticks."
            raise MixregError(f"The formula uses {name!r}, which is not a column.{advice}")
        return alias(COLUMN, name)

    def _expression(self, tokens: list[Token]) -> str:
        pieces = []
        padded = [Token("symbol", "", 0), *tokens, Token("symbol", "", 0)]
        for (before, token), (_, after) in pairwise(pairwise(padded)):
            if token.kind == "text":
                pieces.append(alias(TEXT, token.text[1:-1]))
            elif token.kind == "quoted":
                pieces.append(self._column(token.text[1:-1]))
            elif token.kind == "name" and before.text != "." and after.text != "=":
                pieces.append(self._name(token.text, is_called=after.text == "("))
            else:
                pieces.append({"{": "I(", "}": ")", **_OPERATORS}.get(token.text, token.text))
        try:
            tree = ast.parse(_SEQUENCE.sub(r"seq(\1, \2)", " ".join(pieces)), mode="eval")
        except SyntaxError as error:
            typed = " ".join(token.text for token in tokens)
            raise MixregError(f"Cannot read {typed!r} in the formula.") from error
        return ast.unparse(_Vectorise().visit(tree))

    def _name(self, name: str, is_called: bool) -> str:
        if not is_called and name in self.frame.columns:
            return alias(COLUMN, name)
        head, _, rest = name.partition(".")
        if name in R_SPELLINGS or name in ("and", "or", "not", "in"):
            return R_SPELLINGS.get(name, name)
        # The caller's constants come first, but not their functions: `scale` may be sklearn's.
        if is_built_in(name) and (is_called or rest or not _is_constant(self.scope.get(name))):
            return name
        if rest and head in self.frame.columns:
            return f"{alias(COLUMN, head)}.{rest}"
        if head == "np" or (
            head in self.scope and (rest or callable(self.scope[head]) or not is_called)
        ):
            return self._capture(name)
        if name in ("T", "F"):
            return str(name == "T")
        if is_called:
            advice = suggestion(name, VOCABULARY)
            if name in _WHOLE_COLUMN:
                advice = " Use center(x) or scale(x), or add the result to the data as a column."
            raise MixregError(f"The formula calls {name}(), which is not defined.{advice}")
        return self._column(name)

    def _capture(self, name: str) -> str:
        head, *attributes = name.split(".")
        try:
            value = reduce(getattr, attributes, self.scope.get(head, np))
        except AttributeError as error:
            raise MixregError(f"The formula uses {name!r}, but {error}.") from error
        if isinstance(value, pd.DataFrame) or (
            isinstance(value, pd.Series | np.ndarray | list)
            and np.shape(value)[:1] == (len(self.frame),)
        ):
            raise MixregError(
                f"The formula uses {name!r}, which has a value per row but is not a column. "
                "Add it to the data, so that new data can have it too."
            )
        self.captured[name] = copy.deepcopy(value) if _is_constant(value) else value
        return alias(CALLER, name)


def _is_constant(value: Any) -> bool:
    return isinstance(value, int | float | str | list | tuple | dict | np.generic | np.ndarray)


def _operator(tokens: list[Token], at: int) -> str:
    token = tokens[at]
    if token.text == "|":
        raise MixregError(
            "A formula takes no '|'. For rows that share a component, pass groups='column'."
        )
    if token.kind != "number" and token.text not in (
        "+",
        "-",
        "*",
        "/",
        ":",
        "^",
        "**",
        "%in%",
        "(",
        ")",
    ):
        raise MixregError(
            f"{token.text!r} has no meaning between terms. Put arithmetic and comparisons in I()."
        )
    if token.text == "/" and at > 0 and tokens[at - 1].kind == "number":
        raise MixregError("Between terms, '/' means nesting. For a reciprocal, write I(1/x).")
    if token.text in ("^", "**") and 0 < at < len(tokens) - 1 and tokens[at - 1].kind != "symbol":
        base, power = restore(tokens[at - 1].text), tokens[at + 1].text
        warn(f"In a formula {base}^{power} is just {base}. For a power, write I({base}^{power}).")
    # formulaic's %in% adds the main effect, and R's does not.
    return ":" if token.text == "%in%" else token.text


def _end_of_group(tokens: list[Token], opening: int) -> int:
    later = range(opening + 1, len(tokens))
    return next((at + 1 for at in later if tokens[at].depth == tokens[opening].depth), -1)


class _Vectorise(ast.NodeTransformer):
    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        name = "np.logical_and" if isinstance(node.op, ast.And) else "np.logical_or"
        return reduce(lambda a, b: _call(name, a, b), map(self.visit, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not | ast.Invert):
            return _call("np.logical_not", self.visit(node.operand))
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        left, right = node.left, node.right
        if (
            isinstance(node.op, ast.Mod | ast.FloorDiv | ast.MatMult)
            and isinstance(right, ast.UnaryOp)
            and isinstance(right.op, ast.UAdd)
        ):
            is_bare = getattr(left, "col_offset", None) == getattr(node, "col_offset", -1)
            if is_bare and isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mult | ast.Div):
                return self.visit(
                    ast.BinOp(left.left, left.op, ast.BinOp(left.right, node.op, right))
                )
            right = right.operand
        left, right = self.visit(left), self.visit(right)
        if isinstance(node.op, ast.MatMult):
            return _call("is_in", left, right)
        # NumPy would add two logicals as "or".
        left, right = (
            _call("as_float", side) if _is_logical(side) else side for side in (left, right)
        )
        return ast.BinOp(left, node.op, right)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if isinstance(node.ops[0], ast.In):
            return _call("is_in", self.visit(node.left), self.visit(node.comparators[0]))
        return self.generic_visit(node)


def _is_logical(node: ast.AST) -> bool:
    name = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    return isinstance(node, ast.Compare) or name == "is_in" or name.startswith("np.logical_")


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), list(arguments), [])

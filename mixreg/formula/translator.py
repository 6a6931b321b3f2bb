"""Formulas as users type them, rewritten so that every name says what it stands for."""

import copy
import inspect
import re
from collections import ChainMap
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from mixreg.core import limits
from mixreg.core.errors import MixregError, suggestion, warn
from mixreg.formula.columns import column, has_column, plain_level
from mixreg.formula.contrasts import CONTRASTS, SHORT_NAMES
from mixreg.formula.evaluator import reads_columns
from mixreg.formula.syntax import COMPARISONS, Node, call, parse
from mixreg.formula.terms import expand, is_variable
from mixreg.formula.tokens import CALLER, COLUMN, RANGE, TEXT, Token, alias, brief, split, tokenize
from mixreg.formula.vocabulary import (
    CONSTANTS,
    FUNCTIONS,
    RESERVED,
    SUMMARIES,
    TAKE_SUMMARIES,
    is_numpy,
)

_BETWEEN_TERMS = ("+", "-", "*", "/", ":", "^", "%in%")
_NOT_CASE_WEIGHTS = (
    " It models the mixing weights. For survey weights, pass importance_weights=; for "
    "frequencies, case_weights=."
)
_QUOTED_OR_MARK = r"""("[^"]*"|'[^']*'|`[^`]*`|~|(?<![\w.])\.(?![\w.]))"""
_AS_A_COLUMN = " Add the result to the data as a column."
_NOT_MISSING = " Rows with a missing value are left out first. Fill the gaps in the data."
_ADVICE = dict.fromkeys(("rank", "lag", "diff", "cumsum", "ave", "reorder"), _AS_A_COLUMN)
_ADVICE |= dict.fromkeys(("is.na", "addNA"), _NOT_MISSING)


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


def filled_dots(formula: str, old: str) -> str:
    """Return a formula in which, as in R's update, a dot has become that side of the old one."""
    pieces, olds = re.split(_QUOTED_OR_MARK, formula), re.split(_QUOTED_OR_MARK, old)
    if "~" not in pieces:
        return formula
    left, right = (
        "".join(s).strip() for s in (olds[: olds.index("~")], olds[olds.index("~") + 1 :])
    )
    for at in (at for at, piece in enumerate(pieces) if piece == "."):
        before, after = "".join(pieces[:at]).strip()[-1:], "".join(pieces[at + 1 :]).strip()[:1]
        side = left if at < pieces.index("~") else right
        is_bare = before in "~+(" and after in "~+-)"
        pieces[at] = side if is_bare or side.isidentifier() else f"({side})"
    filled = "".join(pieces).strip()
    return f"{left} {filled}".strip() if filled.startswith("~") else filled


def _brief(value: object) -> str:
    return repr(value) if isinstance(value, str) else f"a value of type {type(value).__name__}"


@dataclass
class Translator:
    """Rewrites the formulas of one call.

    `captured` gets what they take from the caller's scope, by name. Under a column's alias it also
    gets what reading the column as numbers or labels loses: that it is logical, or its own levels.
    """

    frame: pd.DataFrame
    scope: Mapping[str, Any]
    captured: dict[str, Any] = field(default_factory=dict)

    def responses(self, tokens: list[Token]) -> list[str]:
        """Return an expression for each response."""
        tree = parse(tokens)
        has_number = "+" in tree.operators and any(part.kind == "number" for part in tree.parts)
        if "-" in tree.operators or has_number:
            raise MixregError(
                f"The response {brief(tree.source)!r} is ambiguous. Write I({brief(tree.source)}) "
                "for arithmetic, or y1 + y2 for several responses."
            )
        parts = tree.parts[1:] if tree.function == "cbind" else (tree,)
        parts = tree.parts if "+" in tree.operators else parts or (tree,)
        unnamed = (part.parts[0] if part.kind == "keyword" else part for part in parts)
        return [self._expression(part).source for part in unnamed]

    def predictors(self, tokens: list[Token], not_in_dot: Collection[str] = ()) -> str:
        """Return the source of the terms. A dot stands for all other columns."""
        source = self._terms(parse(tokens), not_in_dot).source
        expand(source)  # which refuses too many terms before any data are read
        return source

    def _terms(self, node: Node, not_in_dot: Collection[str]) -> Node:
        if node.kind in ("name", "quoted"):
            return self._column(node.text.strip("`"))
        if is_variable(node):
            return self._expression(node)
        if node.kind == "dot":
            others = tuple(self._column(name) for name in self.frame if name not in not_in_dot)
            if len(others) > 1:
                others = (Node("chain", " ".join("+" * (len(others) - 1)), others),)
            return Node("group", "", others or (Node("number", "1"),))
        _check_between_terms(node)
        if node.operators == ["^"]:
            base, power = node.parts
            return replace(node, parts=(self._terms(base, not_in_dot), power))
        return replace(node, parts=tuple(self._terms(part, not_in_dot) for part in node.parts))

    def _column(self, name: str, is_in_call: bool = False) -> Node:
        if not has_column(self.frame, name):
            advice = " Add it to the data." if name in self.scope else ""
            advice = suggestion(name, self.frame.columns) or advice
            if any(name in other.split()[:-1] for other in self.frame.columns):
                advice += " Put a name with spaces in backticks."
            raise MixregError(f"The formula uses {name!r}, which is not a column.{advice}")
        values, key = column(self.frame, name), alias(COLUMN, name)
        if not isinstance(values.dtype, pd.CategoricalDtype):
            if infer_dtype(values) == "boolean":
                self.captured[key] = "logical"
        elif is_in_call:
            levels = list(map(plain_level, values.dtype.categories.tolist()))
            self.captured[key] = {"levels": levels, "ordered": bool(values.dtype.ordered)}
        return Node("name", key)

    def _expression(self, node: Node, is_setting: bool = False) -> Node:
        """Translate what is computed. A setting is an argument that is learnt, such as knots."""
        if node.kind == "text":
            return Node("name", alias(TEXT, node.text[1:-1]))
        if node.kind == "quoted":
            return self._column(node.text[1:-1], is_in_call=True)
        if node.kind == "name":
            return self._name(node.text)
        if node.kind == "call":
            return self._call(node, is_setting)
        if node.kind == "dot":
            raise MixregError("A dot stands for columns only among the terms, not inside a call.")
        if node.kind == "index" and self._is_of_r(node.parts[0]):
            raise MixregError(
                f"In {brief(node.source)}, R would count from 1 and Python from 0. "
                "Only your own Python objects take an index."
            )
        if node.kind == "chain":
            _check_chain(node)
            node = replace(node, text=node.text.replace(":", RANGE))
        return replace(node, parts=tuple(self._expression(part, is_setting) for part in node.parts))

    def _is_of_r(self, node: Node) -> bool:
        if node.kind == "call":
            return node.parts[0].kind == "name" and self._function(node.function) in FUNCTIONS
        return node.kind in ("group", "quoted") or has_column(self.frame, node.source)

    def _call(self, node: Node, is_setting: bool) -> Node:
        head, *arguments = node.parts
        if head.kind == "attribute":
            return replace(node, parts=tuple(self._expression(part) for part in node.parts))
        function = self._function(head.text)
        if function == "C":
            arguments[1:] = map(_with_long_name, arguments[1:])
        translated = call(
            function,
            *(
                self._expression(argument, is_setting or (at > 0 and function in TAKE_SUMMARIES))
                for at, argument in enumerate(arguments)
            ),
        )
        if function in SUMMARIES and reads_columns(translated) and not is_setting:
            raise MixregError(
                f"{brief(translated.source)} depends on the other rows, so in R it would mean "
                "something else for new data. Use center(x) or scale(x), or make it a column."
            )
        return translated

    def _function(self, name: str) -> str:
        head, _, attribute = name.partition(".")
        is_callers = head in self.scope and bool(attribute or callable(self.scope[head]))
        if name in RESERVED or is_numpy(name) or (name in FUNCTIONS and not is_callers):
            return name.replace("as.factor", "as_factor")
        if attribute and has_column(self.frame, head):
            return f"{self._column(head).text}.{attribute}"
        if is_callers or head == "np":
            return self._capture(name)
        advice = _ADVICE.get(name) or suggestion(name, FUNCTIONS)
        raise MixregError(f"The formula calls {name}(), which is not defined.{advice}")

    def _name(self, name: str) -> Node:
        head, _, attribute = name.partition(".")
        if has_column(self.frame, name):
            return self._column(name, is_in_call=True)
        # The caller's constants come first, but not their functions.
        is_built_in = name in CONSTANTS or name in RESERVED or is_numpy(name)
        if is_built_in and not _is_constant(self.scope.get(name)):
            return Node("name", name)
        if attribute and has_column(self.frame, head):
            return Node("name", f"{self._column(head).text}.{attribute}")
        if head == "np" or head in self.scope:
            return Node("name", self._capture(name))
        if name in ("T", "F"):
            return Node("name", str(name == "T").upper())
        if name in ("NA", "NaN"):
            raise MixregError(f"A term cannot be {name}. Leave those rows out of the data.")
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


def _with_long_name(argument: Node) -> Node:
    """Spell out the contrasts in C(g, sum) and in C(g, "contr.sum")."""
    if argument.kind == "keyword" and argument.text.startswith("contr"):
        return replace(argument, parts=(_with_long_name(argument.parts[0]),))
    if argument.kind == "name" and argument.text in SHORT_NAMES:
        return Node("name", f"contr.{argument.text}")
    is_named = argument.kind == "text" and argument.text[1:-1] in CONTRASTS
    return Node("name", argument.text[1:-1]) if is_named else argument


def _check_chain(node: Node) -> None:
    limits.check("operands", len(node.parts), "One expression in the formula joins", _AS_A_COLUMN)
    if node.operators[0] in COMPARISONS and len(node.operators) > 1:
        raise MixregError(f"Join the comparisons in {brief(node.source)} with &.")


def _check_between_terms(node: Node) -> None:
    if "|" in node.operators:
        raise MixregError(
            "A formula takes no '|'. For rows that share a component, pass groups='column'. "
            "For lme4's (t | id), pass groups='id', random='~ t'. For 'or', write I(a | b)."
        )
    if node.kind not in ("chain", "prefix", "group", "number"):
        raise MixregError(f"{brief(node.source)} is not a term. Name a column, or use I().")
    for operator in node.text.split() if node.parts else ():
        if operator not in _BETWEEN_TERMS:
            raise MixregError(
                f"{operator!r} has no meaning between terms. Put arithmetic and comparisons in I()."
            )
    if node.operators == ["^"] and is_variable(node.parts[0]) and node.parts[1].text.isdecimal():
        base, power = (brief(part.source) for part in node.parts)
        warn(f"In a formula {base}^{power} is just {base}. For a power, write I({base}^{power}).")

"""The value of a translated expression on some rows. Nothing is handed to Python's eval."""

import datetime
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from mixreg.core.errors import MixregError, suggestion
from mixreg.formula.columns import numbers
from mixreg.formula.operators import INFIX, PREFIX
from mixreg.formula.syntax import Node, tree_of
from mixreg.formula.tokens import CALLER, COLUMN, TEXT, brief, restore, unalias
from mixreg.formula.values import Factor, Logical, from_python, to_python
from mixreg.formula.vocabulary import CONSTANTS, FUNCTIONS, is_numpy


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """Report whatever goes wrong as a fault of this part of the formula."""
    try:
        with np.errstate(all="ignore"):
            yield
    except MixregError:
        raise
    except Exception as error:  # the caller's functions may raise anything
        reason = restore(str(error)).rstrip(". ")
        if "broadcast" in reason:
            reason = "its parts differ in length. To test for several values, use %in%"
        raise MixregError(f"Cannot evaluate {brief(source)}: {reason}.") from error


@dataclass
class Evaluator:
    """Evaluates expressions on the rows of `clean`.

    `state` has what each call has learnt, by its source. It grows only if `is_learning`.
    """

    clean: pd.DataFrame
    captured: Mapping[str, Any]
    state: dict[str, Any]
    is_learning: bool = False

    def __call__(self, source: str) -> Any:
        """Return the value of an expression."""
        with blaming(source):
            return self._value(tree_of(source))

    def _value(self, node: Node) -> Any:
        match node.kind:
            case "number":
                return int(node.text) if node.text.isdecimal() else float(node.text)
            case "name":
                return self._named(node.text)
            case "group":
                return self._value(node.parts[0])
            case "list":
                return [self._value(part) for part in node.parts]
            case "prefix":
                return PREFIX[node.text](self._value(node.parts[0]))
            case "chain":
                value = self._value(node.parts[0])
                for operator, operand in zip(node.operators, node.parts[1:], strict=True):
                    value = INFIX[operator](value, self._value(operand))
                return value
            case "call" if node.function in FUNCTIONS:
                return self._built_in(node)
        result = self._in_python(node)
        # A part of a constant, such as contrasts["g"], stays as it is.
        return result if node.kind == "index" and not reads_columns(node) else from_python(result)

    def _named(self, name: str) -> Any:
        kind, text = unalias(name)
        if kind == COLUMN:
            return self._column(name)
        if kind in (TEXT, CALLER):
            return text if kind == TEXT else _constant(self.captured[text])
        if name in CONSTANTS or name in FUNCTIONS:
            return CONSTANTS[name] if name in CONSTANTS else FUNCTIONS[name]
        if is_numpy(name):
            return getattr(np, name.removeprefix("np."))
        return from_python(self._in_python(Node("name", name)))

    def _column(self, key: str) -> Any:
        values, declared = self.clean[key].array, self.captured.get(key)
        if not isinstance(values, pd.Categorical):
            floats = np.asarray(values, float)
            is_logical = declared == "logical" and ((floats == 0) | (floats == 1)).all()
            return Logical(floats) if is_logical else floats
        factor = Factor(values.codes.astype(int), values.categories.tolist(), is_text=True)
        if not isinstance(declared, dict):
            return factor
        if set(factor.levels) <= set(declared["levels"]):
            factor = factor.recoded(declared["levels"], key)
        return replace(factor, is_text=False, is_ordered=declared["ordered"])

    def _state(self, node: Node) -> dict[str, Any]:
        return (
            self.state.setdefault(node.source, {}) if self.is_learning else self.state[node.source]
        )

    def _built_in(self, node: Node) -> Any:
        function, arguments, options = FUNCTIONS[node.function], [], {}
        for part in node.parts[1:]:
            if part.kind == "keyword":
                options[_parameter(node.function, part.text)] = self._value(part.parts[0])
            else:
                arguments.append(self._value(part))
        signature = _signature(node.function)
        if "_state" in signature.parameters:
            options["_state"] = self._state(node)
        if "_name" in signature.parameters:
            options["_name"] = restore(node.parts[1].source) if arguments else node.function
        if self.is_learning:
            signature.bind(*arguments, **options)  # for a message without our function's name
        return function(*arguments, **options)

    def _in_python(self, node: Node) -> Any:
        """Return a value as Python code sees it: a column is a Series of floats or a factor."""
        head, _, attributes = node.text.partition(".")
        if node.kind == "name" and unalias(head)[0] == COLUMN:
            column = self.clean[head].reset_index(drop=True)
            return attrgetter(attributes)(column) if attributes else column
        if node.kind == "name" and unalias(node.text)[0] == CALLER:
            return self.captured[unalias(node.text)[1]]
        if node.kind == "attribute":
            return attrgetter(attributes)(self._in_python(node.parts[0]))
        if node.kind == "index":
            return self._in_python(node.parts[0])[self._in_python(node.parts[1])]
        if node.kind == "list":
            return [self._in_python(part) for part in node.parts]
        if node.kind == "call" and node.function not in FUNCTIONS:
            return self._foreign(node)
        return to_python(self._value(node), reads_columns(node))

    def _foreign(self, node: Node) -> Any:
        function, *arguments = (self._in_python(p) for p in node.parts if p.kind != "keyword")
        options = {p.text: self._in_python(p.parts[0]) for p in node.parts if p.kind == "keyword"}
        if isinstance(function, np.ufunc) and (options or len(arguments) != function.nin):
            raise TypeError(f"{restore(node.function)}() takes {function.nin} plain arguments")
        if getattr(function, "__is_stateful_transform__", False):  # one made with formulaic
            options["_state"] = self._state(node)
        return function(*arguments, **options)


def _constant(value: Any) -> Any:
    if isinstance(value, datetime.date | np.datetime64):
        return numbers(pd.Series([value]), "date")[0]  # type: ignore[index]
    if isinstance(value, set | frozenset | range | pd.Series | pd.Index | ExtensionArray):
        return list(value)
    return value.item() if isinstance(value, np.generic) else value


def reads_columns(node: Node) -> bool:
    """Say whether an expression depends on the data."""
    return f"{COLUMN}0x" in node.source


@functools.cache
def _signature(function: str) -> inspect.Signature:
    callable_: Callable[..., Any] = FUNCTIONS[function]
    return inspect.signature(callable_)


def _parameter(function: str, typed: str) -> str:
    # As in R, the start of an argument's name is enough.
    parameters = _signature(function).parameters.values()
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    name = typed.replace(".", "_").lower()
    matches = [name] if name in named else [each for each in named if each.startswith(name)]
    if not name.startswith("_"):
        if len(matches) == 1:
            return matches[0]
        if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
            return name
    known = [each.strip("_").replace("_", ".") for each in named if not each.startswith("_")]
    raise MixregError(f"{function}() has no argument {typed!r} here.{suggestion(typed, known)}")

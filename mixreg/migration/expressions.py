"""The expressions of format 1's formulas, respelt in functions that still compute what they did.

They were Python, with NumPy's comparisons and rounding, and formulaic's splines and contrasts.
"""

# ruff: noqa: D102 (the visitors are ast's)

import ast
import math
import re
from typing import Any

import pandas as pd

WITH_INTERCEPT = re.compile(r"intercept=(TRUE|True|1)\b")

_IN_NUMPY = {ast.Eq: "equal", ast.NotEq: "not_equal", ast.Lt: "less", ast.LtE: "less_equal"}
_IN_NUMPY |= {ast.Gt: "greater", ast.GtE: "greater_equal"}
_RENAMED = {"ifelse": "np.where", "is_in": "np.isin", "round": "np.round", "ns": "cr"}
_RENAMED |= {"as_numeric": "as.numeric", "as_float": "as.numeric", "as_integer": "as.integer"}
_RENAMED |= {"as_logical": "as.logical", "logical_I": "I"}
_RENAMED |= {f"contr.{kind.lower()}": kind for kind in ("Treatment", "Sum", "Helmert", "Diff")}
_RENAMED |= {"contr.poly": "Poly", "contr.SAS": "SAS"}


def restored(source: str) -> str:
    """Put the user's own names and text back."""

    def original(match: re.Match[str]) -> str:
        text = bytes.fromhex(match[2]).decode()
        return repr(text) if match[1] == "str" else text

    return re.sub(r"\b(col|str|var)0x([0-9a-f]*)_", original, source.replace(" ** ", "^"))


class Speller(ast.NodeTransformer):
    """Respells expressions, and moves what each call `learnt` to its new spelling."""

    def __init__(self, state: dict[str, Any], constants: dict[str, Any]):
        self.state, self.constants = state, constants
        self.learnt: dict[str, Any] = {}

    def variable(self, source: str) -> str:
        """Return today's source of a variable."""
        tree = self.visit(ast.parse(source, mode="eval").body)
        return _source(_call("I", tree) if isinstance(tree, ast.Constant) else tree)

    def coded(self, source: str, is_reduced: bool) -> tuple[str, bool]:
        """Return a variable in a product, and whether it takes contrasts."""
        if is_reduced and source.startswith("bs("):
            without = WITH_INTERCEPT.sub("intercept=False", source)
            self.state = self.state | {without: self.state[source]}
            return self.variable(without), False
        variable = self.variable(source)
        return variable, is_reduced or "how_many=" in variable

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        sides = self.visit(node.left), self.visit(node.comparators[0])
        return _call(f"np.{_IN_NUMPY[type(node.ops[0])]}", *sides)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        # Two logical arrays added up to their "or".
        may_be_logical = r"(I|ifelse|abs|pm..|np\.\w+|var0x\w+)\(.*"
        are_logical = all(
            re.fullmatch(may_be_logical, ast.unparse(n)) for n in (node.left, node.right)
        )
        self.generic_visit(node)
        is_sum = isinstance(node.op, ast.Add)
        return _call("np.add", node.left, node.right) if is_sum and are_logical else node

    def visit_Tuple(self, node: ast.Tuple) -> ast.AST:
        return ast.List([self.visit(item) for item in node.elts])

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Name(_RENAMED[name]) if (name := ast.unparse(node)) in _RENAMED else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function, state = ast.unparse(node.func), self.state.get(ast.unparse(node))
        arguments = [self.visit(argument) for argument in node.args]
        options = {str(keyword.arg): self.visit(keyword.value) for keyword in node.keywords}
        if function in ("C", "factor", "as_factor", "relevel"):
            given = options.get("contrasts", [*arguments, None][1])
            contrasts = self._contrasts(given) if function != "relevel" and given else {}
            return self._learning(state, "C" if contrasts else "factor", arguments[0], **contrasts)
        if function == "cut":
            return self._cut(state, arguments, options)
        if function == "log" and (base := options.get("base", [*arguments, None][1])):
            return _call("I", ast.BinOp(_call("log", arguments[0]), ast.Div(), _call("log", base)))
        if function == "seq" and (sequence := self._sequence(node)):
            return sequence
        if function == "is_second_level":
            codes = _call("as.numeric", self._learning({}, "as.factor", arguments[0]))
            return _call("I", ast.BinOp(codes, ast.Sub(), ast.Constant(1)))
        if function == "ifelse":
            arguments += [
                options.pop(name) for name in ("condition", "yes", "no") if name in options
            ]
        if function == "ns":  # a cr whose constraint is in its state, and not the centred one
            options["constraints"] = ast.Constant(0)
        if function == "poly":
            options |= dict(zip(("degree", "raw"), arguments[1:], strict=False))
            arguments = arguments[:1]
        if function in ("scale", "center") and state and "ddof" not in state:  # of a spline
            parts = list(state.values())
            state = {k: None if v is None else [p[k] for p in parts] for k, v in parts[0].items()}
        called = self._learning(state, _RENAMED.get(function, function), *arguments, **options)
        return self._learning(state, "factor", called) if function == "ifelse" and state else called

    def _learning(self, state: Any, function: str, /, *arguments: Any, **options: Any) -> ast.expr:
        node = _call(function, *arguments, **options)
        if function in ("factor", "C") and state:
            # The levels tell apart calls that differed only in the arguments that are gone.
            name = f"levels {len(self.learnt)}"
            name = next((k for k, v in self.constants.items() if v is state["levels"]), name)
            self.constants[name], state = state["levels"], {"levels": state["levels"]}
            node = _call(function, *arguments, **options, levels=_constant(name))
        if state is not None:
            self.learnt[_source(node)] = state
        return node

    def _contrasts(self, given: ast.expr) -> dict[str, ast.expr]:
        if re.match(r"(Treatment|Sum|Helmert|Diff|Poly|SAS)\b", _source(given)):
            return {"contrasts": given}
        own = self._value(given)
        if isinstance(own, dict):
            return {"contrasts": given, "how_many": ast.Constant(len(own))}
        is_matrix = own is not None and hasattr(own[0], "__len__") and not isinstance(own[0], str)
        return {"contrasts": given, "how_many": ast.Constant(len(own[0]))} if is_matrix else {}

    def _cut(self, state: Any, arguments: list[ast.expr], options: dict[str, Any]) -> ast.expr:
        right = options.get("right", [*arguments, ast.Name("TRUE"), ast.Name("TRUE")][2])
        is_right = _source(right) not in ("FALSE", "False", "0")
        labels = list(map(str, pd.cut([], state["breaks"], right=is_right).categories))
        breaks = options.get("breaks") or arguments[1]
        bins = self._learning(state | {"labels": labels}, "cut", arguments[0], breaks, right=right)
        return self._learning(state, "factor", bins)

    def _sequence(self, node: ast.Call) -> ast.expr | None:
        given = dict(zip(("first", "last", "by"), node.args, strict=False))
        given |= {str(keyword.arg): keyword.value for keyword in node.keywords}
        values = {"by": 1} | {name: self._value(part) for name, part in given.items()}
        if None in values.values():
            return None
        first, last, by = (values[name] for name in ("first", "last", "by"))
        if (count := math.ceil((last + by / 2 - first) / by)) > 10**6:
            raise ValueError("The sequence is too long.")
        name = f"seq({first}, {last}, {by})"
        self.constants[name] = [first + at * (first + by - first) for at in range(count)]
        return _constant(name)

    def _value(self, node: ast.expr) -> Any:
        """Return a literal or a constant of the caller's, or else None."""
        if isinstance(node, ast.Name) and node.id.startswith("var0x"):
            return self.constants.get(restored(node.id))
        try:
            return ast.literal_eval(re.sub(r"\bc\(([^()]*)\)", r"[\1]", ast.unparse(node)))
        except ValueError:
            return None


def _constant(name: str) -> ast.expr:
    return ast.Name(f"var0x{name.encode().hex()}_")


def _call(function: str, /, *arguments: ast.expr, **options: ast.expr) -> ast.expr:
    keywords = [ast.keyword(name, value) for name, value in options.items()]
    return ast.Call(ast.Name(function), list(arguments), keywords)


def _source(node: ast.AST) -> str:
    # As today's parser prints it, since that is how a call finds what it learnt.
    return ast.unparse(node).replace(" ** ", "^")

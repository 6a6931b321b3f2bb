"""Any formula gives the right columns or a MixregError."""

import operator
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mixreg import MixregError
from mixreg.core.state import State
from mixreg.formula.columns import Schema
from mixreg.formula.matrices import Design
from mixreg.formula.sources import Sources
from mixreg.formula.state import design_state, read_design
from mixreg.formula.syntax import tree_of
from mixreg.formula.vocabulary import FUNCTIONS

pytestmark = pytest.mark.filterwarnings("ignore::mixreg.MixregWarning")

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": RNG.uniform(1, 3, 24).round(1),
        "k": RNG.integers(1, 5, 24),
        "g": RNG.choice(["a", "b", "c"], 24),
        "f": pd.Categorical(RNG.choice(["u", "v"], 24), ["v", "w", "u"], ordered=True),
        "b": RNG.random(24) < 0.5,
    }
)


def learnt(terms, data=DATA):
    sources = Sources.of(data, {}, one_sided={"terms": [f"~ {terms}"]})
    schema, rows = Schema.learn(data, sources.columns, sources.factors)
    return schema, *Design.learn(sources.predictors[0], sources.captured, rows)


def assert_sound_or_refused(terms):
    try:
        schema, design, matrix = learnt(terms)
    except MixregError:
        return
    assert matrix.shape == (len(design.names), len(DATA))
    assert np.isfinite(matrix).all()
    assert tree_of(design.source).source == design.source
    with suppress(MixregError):  # a method of a column cannot be saved
        design = read_design(State(design_state(design), {}))
    picked = [17, 3, 3]
    again = design.matrix(schema.read(DATA.iloc[picked], design.columns))
    assert_allclose(again, matrix[:, picked], rtol=1e-9, atol=1e-12)


ATOMS = [*DATA, "0", "1", "2", "3", "0.5", "1e9", "'a'", "'u'", "TRUE", "Inf", "c(1, 2)", "1:3"]
SIGNS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "%/%", "<", "==", ">=", "&", "|"]
KEYWORDS = ["", "", "", "df=", "degree=", "knots=", "levels=", "labels=", "ref=", "raw=", "by="]
PIECES = [*ATOMS, *SIGNS, *"()[]{},.=~!`'\\$#", "log(", "I(", "np.", "not ", ".T", "é", "\n"]


def larger(parts):
    arguments = st.lists(st.tuples(st.sampled_from(KEYWORDS), parts).map("".join), max_size=2)
    calls = st.tuples(st.sampled_from(sorted(FUNCTIONS)), parts, arguments)
    return (
        calls.map(lambda call: f"{call[0]}({', '.join([call[1], *call[2]])})")
        | st.tuples(parts, st.sampled_from(SIGNS), parts).map(" ".join)
        | st.tuples(st.sampled_from(["({})", "I({})", "-{}", "!{}"]), parts).map(
            lambda pair: pair[0].format(pair[1])
        )
    )


@settings(max_examples=300)
@given(st.recursive(st.sampled_from([*DATA] * 4 + ATOMS), larger, max_leaves=5))
def test_well_formed_terms_code_new_rows_as_the_fitted_ones(terms):
    assert_sound_or_refused(terms)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=12))
def test_any_text_is_read_or_refused(terms):
    assert_sound_or_refused(terms)


# From R's manual: each operator, how tightly it binds, and what it computes.
OPERATORS = {
    "|": (1, np.logical_or),
    "&": (2, np.logical_and),
    ">": (4, operator.gt),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, operator.mul),
    "/": (6, operator.truediv),
    "%%": (7, operator.mod),
    "%/%": (7, operator.floordiv),
    "^": (9, operator.pow),
}


def bracketed(part, least):
    return part[0] if part[1] >= least else f"({part[0]})"


def applied(choice):
    """Return the text with the fewest brackets, its binding, and its values."""
    sign, left, right = choice
    if sign == "negative":
        return f"-{bracketed(left, 8)}", 8, -left[2]
    binding, function = OPERATORS[sign]
    sides = (binding + (sign in "^>"), binding + (sign != "^"))
    with np.errstate(all="ignore"):
        values = function(left[2], right[2]) * 1.0
    values = np.where(np.isfinite(left[2] + right[2]) & (abs(values) < 1e50), values, np.nan)
    return f"{bracketed(left, sides[0])} {sign} {bracketed(right, sides[1])}", binding, values


LEAVES = [(name, 10, DATA[name].to_numpy(float)) for name in "xkb"] + [("2", 10, np.full(24, 2.0))]
EXPRESSIONS = st.recursive(
    st.sampled_from(LEAVES),
    lambda parts: st.tuples(st.sampled_from([*OPERATORS, "negative"]), parts, parts).map(applied),
    max_leaves=6,
)


@settings(max_examples=150)
@given(EXPRESSIONS.filter(lambda expression: np.isfinite(expression[2]).all()))
def test_operators_bind_as_in_r(expression):
    text, _, values = expression
    assert_allclose(learnt(f"0 + I(x + ({text}))")[2][0], DATA["x"] + values, rtol=1e-12)


@given(st.text(min_size=1).filter(lambda name: "`" not in name and name not in DATA))
def test_any_name_can_be_a_column(name):
    _, design, matrix = learnt(f"0 + `{name}` + I(-`{name}`)", DATA.rename(columns={"x": name}))
    assert design.names == [name, f"I(-{name})"]
    assert_array_equal(matrix, [DATA["x"], -DATA["x"]])

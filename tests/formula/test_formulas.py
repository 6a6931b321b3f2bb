"""Formulas and frames as R users type them. One component makes each fit least squares."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

from mixreg import MixregError, MixregWarning, mixreg
from mixreg.formula.matrices import makes_steps, terms_of
from mixreg.formula.sources import Sources


def assert_fits(formula, data, columns, y=None):
    """The fit, and its prediction of a few rows, are least squares on these columns."""
    design = np.column_stack([np.ones(len(data)), *columns]).astype(float)
    expected = design @ np.linalg.lstsq(design, np.asarray(data["y"] if y is None else y))[0]
    fit = mixreg(formula, data, K=1)
    assert fit.n_params == design.shape[1] + 1
    assert_allclose(fit.fittedvalues, expected, atol=1e-7)
    assert_allclose(fit.predict(data[:3]), expected[:3], atol=1e-7)
    return fit


def dummies(values):
    return pd.get_dummies(values, drop_first=True).to_numpy().T


TERMS = {
    "I(x^2)": lambda d: [d.x**2],
    "I(-x^2 + 2 * z^3)": lambda d: [-(d.x**2) + 2 * d.z**3],
    "{x ** 2}": lambda d: [d.x**2],
    "I(truth^2 * x)": lambda d: [d.truth**2 * d.x],
    "sqrt(x + 2) + sin(pi * x) + abs(z)": lambda d: [
        (d.x + 2) ** 0.5,
        np.sin(np.pi * d.x),
        abs(d.z),
    ],
    "log(x + 3, base=2) + np.exp(z) + np.hypot(x, z)": lambda d: [
        np.log2(d.x + 3),
        np.exp(d.z),
        np.hypot(d.x, d.z),
    ],
    "poly(x, 2, raw=TRUE)": lambda d: [d.x, d.x**2],
    "poly(x, 2, raw = T)": lambda d: [d.x, d.x**2],
    "poly(x, degree=3L)": lambda d: [d.x, d.x**2, d.x**3],
    "scale(x) + center(z)": lambda d: [d.x, d.z],
    "factor(truth)": lambda d: [d.truth],
    "as.factor(truth):x": lambda d: [d.x, d.x * d.truth],
    "as.numeric(truth)": lambda d: [d.truth],
    "C(g, contr.sum)": lambda d: dummies(d.g),
    "C(g, Treatment('b'))": lambda d: dummies(d.g),
    "relevel(factor(g), ref='c')": lambda d: dummies(d.g),
    "factor(g, levels=c('c', 'a', 'b'))": lambda d: dummies(d.g),
    "(x + z)^2": lambda d: [d.x, d.z, d.x * d.z],
    "g/x": lambda d: [*dummies(d.g), d.x, *(dummies(d.g) * d.x.to_numpy())],
    "I(x > 0 & z > 0)": lambda d: [(d.x > 0) & (d.z > 0)],
    "I(!(x > 0) | g == 'a')": lambda d: [(d.x <= 0) | (d.g == "a")],
    'I(g %in% c("a", "c"))': lambda d: [d.g != "b"],
    "I(x %% 1) + pmax(x - .5, 0)": lambda d: [d.x % 1, (d.x - 0.5).clip(0)],
    "ifelse(x > 0, z, 0)": lambda d: [d.z * (d.x > 0)],
    "x.clip(0, 1) +\n z": lambda d: [d.x.clip(0, 1), d.z],
    ". - g - truth": lambda d: [d.x, d.z],
    "g - 1": lambda d: dummies(d.g),
    "1": lambda d: [],
    "I((x > 0) + (z > 0))": lambda d: [(d.x > 0) * 1 + (d.z > 0)],
    "I((x > 0) - (z > 0))": lambda d: [(d.x > 0) * 1 - (d.z > 0)],
    "z:I(x > 0)": lambda d: [d.z, d.z * (d.x > 0)],
    "0 + I(x > 0)": lambda d: [d.x > 0],
    "I(x * truth %% 2) + I((z * truth) %% 2)": lambda d: [d.x * (d.truth % 2), (d.z * d.truth) % 2],
    "I(x * truth %/% 2) + I(z * g %in% 'a')": lambda d: [d.x * (d.truth // 2), d.z * (d.g == "a")],
    "I(x * as.numeric(factor(g)))": lambda d: [d.x * d.g.map({"a": 1, "b": 2, "c": 3})],
    "ns(x, 2):z": lambda d: (
        CubicSpline(d.x.quantile([0, 0.5, 1]), np.eye(3), bc_type="natural")(d.x).T[1:]
        * d.z.to_numpy()
    ),
    "relevel(factor(truth), ref='2')": lambda d: [d.truth],
    "z %in% g": lambda d: pd.get_dummies(d.g).to_numpy().T * d.z.to_numpy(),
    "cut(x, c(-Inf, 0, 1, Inf))": lambda d: [d.x > 0, d.x > 1],
    "cut(x, 2)": lambda d: [d.x > (d.x.min() + d.x.max()) / 2],
    "ifelse(x > 0, 'high', 'low')": lambda d: [d.x > 0],
    "factor(ifelse(x > 0, 'high', 'low'))": lambda d: [d.x > 0],
    "factor(truth, levels=1:2) + C(x > 0)": lambda d: [d.truth, d.x > 0],
    "splines::bs(x, knots=0, degree=1)": lambda d: [d.x, d.x.clip(0)],
}


@pytest.mark.parametrize("terms", TERMS)
def test_terms(lines, terms):
    assert_fits(f"y ~ {terms}", lines, TERMS[terms](lines))


@pytest.mark.parametrize("spline", ["ns", "cr"])
def test_natural_splines_have_full_rank(lines, spline):
    knots = np.quantile(lines["x"], [0, 1 / 3, 2 / 3, 1])
    basis = CubicSpline(knots, np.eye(4), bc_type="natural")(lines["x"]).T[1:]
    assert "aliased" not in " ".join(assert_fits(f"y ~ {spline}(x, df=3)", lines, basis).notes)


def test_b_splines_extrapolate_with_a_warning(lines):
    fit = mixreg("y ~ bs(x, df=3)", lines, K=1)
    with pytest.warns(MixregWarning, match="extrapolated") as caught:
        beyond = fit.predict({"x": [3.0]})
    assert caught[0].filename == __file__
    assert_allclose(beyond, np.polyval(np.polyfit(lines["x"], lines["y"], 3), 3))


def test_a_power_outside_I(lines):
    with pytest.warns(MixregWarning, match=r"I\(x\^2\)"):
        assert_fits("y ~ x^2", lines, [lines["x"]])


def test_names_are_the_users_own(lines):
    fit = mixreg("log(y + 9) ~ I(x^2) + relevel(g, ref='b') + factor(truth)", lines, K=1)
    assert fit.responses == ["log(y + 9)"]
    assert fit.tidy()["term"].tolist()[1:-1] == [
        "I(x^2)",
        "relevel(g, ref='b')[T.a]",
        "relevel(g, ref='b')[T.c]",
        "factor(truth)[T.2]",
    ]


@pytest.mark.parametrize(
    "name", ["Sepal.Length", "`my x (cm)`", "C", "I", "log", "class", "größe", "`2020`", "pi", "T"]
)
def test_awkward_column_names(lines, name):
    data = lines.rename(columns={"x": name.strip("`")})
    x = lines["x"]
    assert_fits(
        f"y ~ {name} + I({name}^2) + log({name} + 3) + C(g)",
        data,
        [x, x**2, np.log(x + 3), *dummies(lines["g"])],
    )


def test_the_response_is_never_a_predictor(lines):
    fit = mixreg("scale(y) ~ .", lines[["x", "y"]], weights="~ .", K=2)
    assert set(fit.tidy()["term"]) == {"Intercept", "x", "sigma"}
    assert fit.tidy().query("part == 'weights'")["term"].tolist() == ["Intercept", "x"]


def test_a_dot_leaves_out_the_columns_of_other_arguments(lines):
    fit = mixreg("y ~ .", lines[["x", "y", "truth", "g"]], case_weights="truth", cluster="g", K=1)
    assert fit.n_params == 3


def test_arithmetic_in_the_response(lines):
    assert_fits("I(y - z) ~ x", lines, [lines["x"]], y=lines["y"] - lines["z"])
    assert mixreg("cbind(y - z, z) ~ x", lines, K=1).responses == ["y - z", "z"]


def test_missing_values_with_stateful_terms_and_a_repeated_index(lines):
    data = lines.set_axis(np.arange(300) // 2)
    data.iloc[4, 0] = np.nan
    fit = mixreg("y ~ scale(x)", data, K=1)
    assert fit.nobs == 299
    assert fit.resid.index.equals(data.index)
    assert np.flatnonzero(fit.resid.isna()).tolist() == [4]


START = pd.Timestamp("2020-01-01")
NUMBERS = {
    "object": lambda k: k.astype(float).astype(object),
    "decimal": lambda k: k.map(decimal.Decimal),
    "uint8": lambda k: k.astype("uint8"),
    "nullable": lambda k: k.astype("Int64"),
    "arrow": lambda k: k.astype("int16[pyarrow]"),
    "datetime": lambda k: START + pd.to_timedelta(k, "D"),
    "zoned": lambda k: START.tz_localize("Asia/Tokyo") + pd.to_timedelta(k, "D"),
    "date": lambda k: k.map(lambda days: START.date() + datetime.timedelta(days)),
    "period": lambda k: (START + pd.to_timedelta(k, "D")).dt.to_period("D"),
    "timedelta": lambda k: pd.to_timedelta(k, "h"),
}


@pytest.mark.parametrize("kind", NUMBERS)
def test_kinds_of_number(lines, kind):
    k = (50 * lines["x"] + 110).astype(int)
    assert_fits("y ~ k + I(k^2)", lines.assign(k=NUMBERS[kind](k)), [k, k**2])


TEXTS = {
    "string": lambda g: g.astype("string"),
    "arrow": lambda g: g.astype("large_string[pyarrow]"),
    "object": lambda g: g.astype(object),
    "unused": lambda g: g.astype(pd.CategoricalDtype(["zero", "a", "b", "c", "d"])),
    "spaces": lambda g: g.where(g.index % 2 == 0, " " + g + " "),
    "bins": lambda g: pd.cut(g.map(ord), 3),
}


@pytest.mark.parametrize("kind", TEXTS)
def test_kinds_of_text(lines, kind):
    assert_fits("y ~ g", lines.assign(g=TEXTS[kind](lines["g"])), dummies(lines["g"]))


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda d: d.to_dict("list"),
        lambda d: d.to_records(),
        lambda d: d.to_dict("records"),
    ],
)
def test_kinds_of_frame(lines, convert):
    fit, plain = mixreg("y ~ x + g", convert(lines), K=1), mixreg("y ~ x + g", lines, K=1)
    assert_allclose(fit.predict(convert(lines)), plain.fittedvalues)


def test_one_row_in_any_form(lines):
    fit = mixreg("y ~ x + g", lines, K=1)
    for row in (lines.iloc[7], lines.iloc[7].to_dict(), lines[7:8]):
        assert_allclose(fit.predict(row), fit.fittedvalues[7])
    assert fit.predict(lines[:0]).empty


@pytest.mark.parametrize(
    ("spoil", "shown"),
    [
        (lambda x: x.map("{:.2f}".format).str.replace(".", ","), r"\d,\d"),
        (lambda x: x.astype(object).where(x.index != 5, "n/a"), "'n/a'"),
        (lambda x: x.map("${:.2f}".format), r"'\$"),
        (lambda x: x.map("{:.0f}".format), "'-"),
    ],
)
def test_numbers_that_came_as_text(lines, spoil, shown):
    with pytest.raises(MixregError, match=f"'x' looks like numbers.*{shown}"):
        mixreg("y ~ x", lines.assign(x=spoil(lines["x"])), K=1)


@pytest.mark.parametrize(
    "layout", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y %H:%M", "%d-%b-%y", "%d%b%Y", "%B %d, %Y"]
)
def test_dates_that_came_as_text(lines, layout):
    days = (START + pd.to_timedelta(lines.index // 10, "D")).strftime(layout)
    with pytest.raises(MixregError, match="'day' holds dates as text"):
        mixreg("y ~ day", lines.assign(day=days), K=1)


def test_a_factor_with_one_level_is_named(lines):
    assert "site" in assert_fits("y ~ x + site", lines.assign(site="north"), [lines["x"]]).notes[0]


@pytest.mark.parametrize("dtype", [bool, "boolean", object])
def test_a_logical_is_a_factor_among_terms_and_a_number_in_arithmetic(lines, dtype):
    data, b = lines.assign(b=(lines["z"] > 0).astype(dtype)), lines["z"] > 0
    fit = assert_fits("y ~ x:b + I(b * z)", data, [lines["x"], lines["x"] * b, lines["z"] * b])
    assert "x:b[True]" in set(fit.tidy()["term"])


def test_long_integers_stay_distinct_as_a_factor(lines):
    assert_fits("y ~ factor(id)", lines.assign(id=2**60 + lines["truth"]), [lines["truth"]])


def test_text_of_numbers_can_be_declared_a_factor(lines):
    assert_fits("y ~ C(truth)", lines.astype({"truth": str}), [lines["truth"]])


@pytest.mark.parametrize(
    ("formula", "newdata", "message"),
    [
        ("y ~ g", {"g": ["d"]}, "'g' has the level 'd'"),
        ("y ~ g", {"g": [1]}, "'g' has the level 1"),
        ("y ~ factor(truth)", {"truth": [3]}, "'truth' has the level 3"),
        ("y ~ x", {"x": ["0.5"]}, "'x' held numbers"),
        ("y ~ x", {"X": [0.5]}, "no column 'x'. Did you mean 'X'"),
        ("y ~ log(x + 3)", {"x": [0, -4]}, r"log\(x \+ 3\) is nan in row 1"),
    ],
)
def test_new_data_that_cannot_be_coded(lines, formula, newdata, message):
    x = np.zeros(1)  # noqa: F841 (it must not stand in for the column)
    with pytest.raises(MixregError, match=message):
        mixreg(formula, lines, K=1).predict(newdata)


def test_the_callers_names_keep_their_values_at_the_fit(lines):
    knot, knots, bend = 0.5, [-1.0, 1.0], lambda x, at: np.maximum(x - at, 0)
    fit = mixreg("y ~ bend(x, knot) + bs(z, knots=knots)", lines, K=1)
    before = fit.predict(lines)
    knot, knots[0], bend = 99, 0.0, None  # noqa: F841
    assert_allclose(fit.predict(lines), before)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("y ~ I(x - x.mean())", {}, r"center\(x\)"),
        ("y ~ I(x / np.max(x))", {}, "depends on the other rows"),
        ("y ~ x.rank()", {}, "depends on the other rows"),
        ("y ~ I(x - mean(x))", {}, r"center\(x\)"),
        ("y - z ~ x", {}, r"I\(y - z\)"),
        ("g ~ x", {}, "response 'g' is text"),
        ("y ~ x + y", {}, "cannot also be a predictor"),
        ("y ~ x", {"weights": "~ y"}, "cannot also be a predictor"),
        ("y ~ x", {"weights": "z"}, "case_weights="),
        ("y ~ x", {"weights": np.ones(300)}, "case_weights="),
        ("y ~ x", {"weights": [1.0] * 300}, "case_weights="),
        ("y ~ x", {"weights": "~ 0"}, "needs a term"),
        ("y ~ x | g", {}, "groups="),
        ("y ~ x + (1 | g)", {}, "groups="),
        ("y ~ X", {}, "Did you mean 'x'"),
        ("y ~ sqroot(x)", {}, "Did you mean 'sqrt'"),
        ("y ~ log(x)", {}, r"log\(x\) is nan in row"),
        ("y ~ (x", {}, "lacks a closing"),
        ("y ~ x +", {}, "Cannot read"),
        ("y ~ x z", {}, "Cannot read"),
        ("y ~ 1/x", {}, r"I\(1/x\)"),
        ("log(y) ~ x", {}, r"^log\(y\) is nan"),
        ("y ~ x > 0", {}, r"I\(\)"),
        ("y ~ lines$x", {}, "Cannot read"),
        ("y ~ I(lines['x'])", {}, "not a column"),
        ("y ~ id", {}, "if it is an ID"),
        ("y = x", {}, "such as 'y ~ x'"),
        ("~ x", {}, "such as 'y ~ x'"),
    ],
)
def test_formulas_that_are_refused(lines, formula, arguments, message):
    with pytest.raises(MixregError, match=message):
        mixreg(formula, lines.assign(id=lines.index.map("p{}".format)), K=1, **arguments)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (".^6", "^The formula expands to more than 10,000 terms"),
        (".^3", "^The formula makes at least 4,526 columns"),
        (" * ".join(f"x{at}" for at in range(16)), "^The formula expands to more than"),
        ("poly(x0, 100000)", r"^poly\(\) makes 100,000 columns"),
        ("poly(x0, x1, x2, degree=30)", r"^poly\(\) makes 5,455 columns"),
        ("bs(x0, df=1e9)", r"^bs\(\) makes 1,000,000,000 columns"),
        ("cut(x0, 1e9)", r"^cut\(\) makes"),
        ("poly(x0, 11):poly(x1, 10):poly(x2, 10)", "^The formula makes 1,101 columns.*widest"),
        ("I(x0 %in% 1:1e12)", "^A sequence in the formula has"),
        (f"I({' + '.join(['x0'] * 600)})", "^One expression in the formula joins 600"),
        ("abs(" * 500 + "x0" + ")" * 500, "nested operations, and the limit is 100"),
        ("I(" + "-" * 2000 + "x0)", "nested operations, and the limit is 100"),
        ("I(x0 * 9**9**9**9)", "is -?inf in row 0"),
    ],
    ids=lambda text: text[:20],
)
def test_a_formula_past_a_limit_is_refused_before_it_is_built(terms, message):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 31))).add_prefix("x")
    with pytest.raises(MixregError, match=message):
        mixreg(f"x30 ~ {terms}", data, K=1)


def test_the_longest_sum_and_the_deepest_nesting_work(lines):
    assert_fits(f"y ~ I({' + '.join(['x'] * 500)})", lines, [lines["x"]])
    assert_fits("y ~ " + "abs(" * 98 + "x" + ")" * 98, lines, [lines["x"].abs()])


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("I(log(x) > 0)", "compares a NaN in row"),
        ("ifelse(log(x) > 0, 1, 0)", "is nan in row"),
        ("ifelse(x > 0, x, NA)", "cannot be NA"),
        ("ifelse(is.na(x), 0, x)", "left out first"),
        ("ifelse(x > 0, f, 'none')", "R would give the codes"),
        ("I(f > 'a')", "no order"),
        ("I(ordered(g) > 'z')", "none of its levels"),
        ("I(g + 1)", "used as a number"),
        ("I(x > '2020-01-01')", r"as.Date\('2020-01-01'\)"),
        ("I(truth == c(1, 2))", "%in%"),
        ("I(-1 < x < 1)", "Join the comparisons"),
        ("as.numeric(g)", "'c' is not a number"),
        ("x - offset(z)", "cannot be subtracted"),
        ("1 * x", "has no term"),
        ("factor(truth, levels=2:3)", "has the value 1, which is not among its levels"),
        ("factor(g, exclude='a')", "no argument 'exclude'"),
        ("relevel(g, ref=4)", "A number is a position"),
        ("C(g, contr.sum(4))", "a factor with 3 levels"),
        ("C(g, cbind(c(1, 0, -1)))", "need 2 contrasts"),
        ("cut(x, c(min(x), 0, 2))", "include.lowest=TRUE"),
        ("bs(x, knots=c(0, 5))", "inside the boundary"),
        ("ns(pmax(x, 1.5), 3)", "every knot would lie there"),
        ("poly(truth, 2)", "distinct values, 2"),
        ("z + I(x > quantile(x, 0.99))", "depends on the other rows"),
        ("z + I(x > x.quantile(0.99))", "depends on the other rows"),
        ("np.exp(x, z)", "takes 1 plain argument"),
        ("I(x > c(0, 1)[1])", "R would count from 1"),
        ("I(2)", "one value per row"),
    ],
)
def test_what_would_differ_from_r_is_refused_by_name(lines, terms, message):
    with pytest.raises(MixregError, match=message):
        mixreg(f"y ~ {terms}", lines.assign(f=lines["g"].astype("category")), K=1)


def test_an_unknown_comparison_that_cannot_matter_is_allowed(lines):
    assert_fits("y ~ I(x > 0 & log(x) > 0)", lines, [lines["x"] > 1])


def test_terms_are_named_as_they_were_typed(lines):
    terms = ["as.factor(truth)", "I(x %% 1 > 0.5 & !g %in% c('a', 'b'))", "I(round(z) %in% -1:1)"]
    names = mixreg(f"y ~ {' + '.join(terms)} + g:x + poly(z, 2, raw=T)", lines, K=1).tidy()["term"]
    assert [name.partition("[")[0] for name in names[1:4]] == terms
    assert names[4:7].tolist() == ["poly(z, 2, raw=TRUE)[1]", "poly(z, 2, raw=TRUE)[2]", "g[a]:x"]


def test_the_callers_function_comes_before_one_of_the_less_common(lines):
    def trunc(values):
        return values.clip(-1, 1)

    fit = mixreg("y ~ trunc(x)", lines, K=1)
    assert_allclose(fit.fittedvalues, mixreg("y ~ pmin(pmax(x, -1), 1)", lines, K=1).fittedvalues)


@pytest.mark.parametrize("response", ["side", "relevel(side, 'left')", "factor(k)", "x > 0"])
def test_a_binary_response_counts_its_second_level(lines, response):
    data = lines.assign(side=np.where(lines["x"] > 0, "right", "left"), k=(lines["x"] > 0) + 4)
    fit = mixreg(f"{response} ~ 1", data, family="binomial", K=1)
    assert_allclose(fit.fittedvalues, (lines["x"] > 0).mean(), rtol=1e-6)


def test_the_callers_constants_in_their_usual_types(lines):
    ends, degree, wanted = np.array([-3.0, 3.0]), np.int64(2), {"a", "c"}  # noqa: F841
    knots, start = lines["x"].quantile([0.3, 0.7]), START + pd.Timedelta(days=99)  # noqa: F841
    data = lines.assign(day=START + pd.to_timedelta(lines.index, "D"))
    theirs = "ns(x, knots=knots, Boundary.knots=ends) + poly(z, degree) + I(g %in% wanted)"
    plain = "ns(x, knots=quantile(x, c(.3, .7)), Boundary.knots=c(-3, 3)) + poly(z, 2) + (g != 'b')"
    fit = mixreg(f"y ~ {theirs} + I(day > start)", data, K=1)
    same = mixreg(f"y ~ {plain} + I(day > as.Date('2020-04-09'))", data, K=1)
    assert_allclose(fit.fittedvalues, same.fittedvalues)


@pytest.mark.parametrize(
    ("term", "has_steps"),
    [("I(x > 0)", True), ("round(x):z", True), ("x:I(z > 0)", False), ("ns(x, knots=-1:1)", False)],
)
def test_which_terms_have_no_derivative(lines, term, has_steps):
    [source] = Sources.of(lines, {}, [f"y ~ {term}"]).predictors
    assert makes_steps(terms_of(source), "x") == has_steps

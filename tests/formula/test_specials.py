"""s() and Surv(), which a fit treats apart from other terms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline, make_smoothing_spline

from mixreg import MixregError, densratio, shiftreg
from mixreg.core.state import State
from mixreg.formula.columns import Schema
from mixreg.formula.matrices import Design
from mixreg.formula.responses import Responses
from mixreg.formula.sources import Sources
from mixreg.formula.state import design_state, read_design
from mixreg.formula.tokens import restore


def learnt(formula, data, **scope):
    """Return the responses, the design as it is loaded again, and a reader of rows."""
    sources = Sources.of(data, scope, [formula], specials=["s", "Surv"])
    schema, rows = Schema.learn(data, sources.columns, sources.factors)
    design, _ = Design.learn(sources.predictors[0], sources.captured, rows)
    responses = Responses.learn(sources.responses, sources.captured, rows)
    design = read_design(State(design_state(design), scope))
    return responses, design, lambda new: schema.read(new, set(new) & set(schema.levels))


def curves(x, new=None, term="s(x)"):
    _, design, read = learnt(f"y ~ 0 + {term}", pd.DataFrame({"x": x, "y": 0.0}))
    return design.matrix(read(pd.DataFrame({"x": x if new is None else new})))


def test_the_columns_are_a_centred_line_and_orthogonal_curves(lines):
    matrix = curves(lines["x"])
    assert matrix.shape == (9, 300)
    assert_allclose(matrix[0], lines["x"] - lines["x"].mean(), atol=1e-12)
    assert_allclose(matrix.mean(axis=1), 0, atol=1e-12)
    assert_allclose(np.corrcoef(matrix), np.eye(9), atol=1e-9)
    assert matrix[1].std() == pytest.approx(1)
    assert (np.diff(matrix[1:].std(axis=1)) < 0).all()


def test_a_ridge_on_the_curves_is_the_smoothing_spline():
    rng = np.random.default_rng(0)
    x, grid = np.sort(rng.lognormal(size=12)), np.linspace(0.4, 2, 30)
    y = np.sin(2 * x) + rng.normal(0, 0.2, 12)
    matrix = np.vstack([np.ones(12), curves(x, term="s(x, k=12)")])
    fine = np.linspace(x[0], x[-1], 20_001)
    roughness = np.trapezoid(CubicSpline(x, matrix[2], bc_type="natural")(fine, 2) ** 2, fine)
    penalty = np.diag([0, 0, *[0.05 * roughness] * 10])
    coefficients = np.linalg.solve(matrix @ matrix.T + penalty, matrix @ y)
    found = coefficients[0] + coefficients[1:] @ curves(x, grid, "s(x, k=12)")
    assert_allclose(found, make_smoothing_spline(x, y, lam=0.05)(grid), atol=1e-5)


def test_a_smooth_term_goes_straight_on_beyond_the_data(lines):
    end = lines["x"].max()
    inside, at_end, near, far = curves(lines["x"], end + np.array([-1e-5, 0, 1, 7])).T
    assert_allclose(near - at_end, (at_end - inside) / 1e-5, rtol=1e-5)
    assert_allclose(far - at_end, 7 * (near - at_end))


@pytest.mark.parametrize(("unit", "origin"), [(1e-80, 0), (1e80, 0), (1, 1e6)])
def test_the_curves_do_not_depend_on_units(lines, unit, origin):
    x = np.exp(3 * lines["z"])
    assert_allclose(curves(unit * x + origin)[1:], curves(x)[1:], atol=1e-7)


def test_few_distinct_values_give_fewer_columns():
    assert len(curves(np.arange(40) % 5)) == 4
    assert len(curves(np.arange(40) % 3)) == 2


def test_the_design_tells_its_terms_and_penalised_blocks(lines):
    _, design, _ = learnt("y ~ s(x, k=4) + g + mgcv::s(z, k=3, bs='cr') + g:truth", lines)
    assert design.names[1:4] == ["s(x, k=4)[linear]", "s(x, k=4)[1]", "s(x, k=4)[2]"]
    positions = list(design.term_positions.values())
    assert positions == [[0], [1, 2, 3], [4, 5], [6, 7], [8, 9, 10]]
    blocks = {restore(term): at for term, at in design.penalised.items()}
    assert blocks == {"s(x, k=4)": [2, 3], "s(z, k=3, bs='cr')": [7]}


def test_the_callers_own_s_comes_first(lines):
    _, design, read = learnt("y ~ s(x)", lines, s=np.square)
    assert design.penalised == {}
    assert_allclose(design.matrix(read(lines))[1], lines["x"] ** 2)


@pytest.mark.parametrize(
    "response",
    [
        "Surv(y, truth)",
        "Surv(y, truth - 1)",
        "Surv(y, truth == 2)",
        "survival::Surv(event=dead, time=y, type='right')",
    ],
)
def test_the_codings_of_an_event(lines, response):
    data = lines.assign(dead=lines["truth"] == 2)
    responses, _, read = learnt(f"{response} ~ x", data)
    assert responses.is_survival
    assert responses.names == ["y", "event"]
    assert_array_equal(responses.matrix(read(data)), [data["y"], data["dead"]])
    # On their own, rows that are all 1 would be events.
    assert not responses.matrix(read(data[~data["dead"]]))[1].any()


def test_times_without_an_event_are_all_seen(lines):
    responses, design, read = learnt("Surv(y) ~ .", lines[["x", "y"]])
    assert responses.matrix(read(lines))[1].all()
    assert design.names == ["Intercept", "x"]
    assert not learnt("cbind(y, z) ~ x", lines)[0].is_survival


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(x) * g", r"s\(x\) must be a term of its own"),
        ("y ~ I(2 * s(x))", "a term of its own"),
        ("s(y) ~ x", "a term of its own"),
        ("y ~ s(x, z)", "takes one column"),
        ("y ~ s(x, by=g)", "no argument 'by'"),
        ("y ~ s(x, bs='cc')", "no bs='cc'"),
        ("y ~ s(x, k=2)", "at least 3"),
        ("y ~ s(truth)", "needs 3 distinct values, and has 2"),
        ("y ~ s(round(x), k=6)", "needs 6 distinct values, and has 5"),
        ("y ~ s(g)", "a factor is used as a number"),
        ("y ~ Surv(x, truth)", "the whole left side"),
        ("Surv(y, truth) + z ~ x", "the whole left side"),
        ("log(Surv(y, truth)) ~ x", "the whole left side"),
        ("Surv(y, truth) ~ y", "cannot also be a predictor"),
        ("Surv(y, 2 * (truth - 1)) ~ x", "but is also 0"),
        ("Surv(y, g) ~ x", "Say which value"),
        ("Surv(z, y, truth) ~ x", "only right-censoring"),
        ("Surv(y, truth, type='left') ~ x", "only right-censoring"),
        ("Surv() ~ x", "time"),
    ],
)
def test_what_is_refused(lines, formula, message):
    with pytest.raises(MixregError, match=message):
        learnt(formula, lines)


def test_density_ratios_refuse_them_by_name(lines):
    with pytest.raises(MixregError, match=r"s\(x\) is a penalised spline"):
        densratio(lines, lines, formula="~ s(x)")
    with pytest.raises(MixregError, match=r"s\(x\) is a penalised spline"):
        shiftreg("y ~ s(x)", lines, lines)
    with pytest.raises(MixregError, match=r"Surv\(y, truth\) is a censored response"):
        shiftreg("Surv(y, truth) ~ x", lines, lines)

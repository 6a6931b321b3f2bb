"""Ordinary data on which mixture software goes wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixreg import Control, MixregError, MixregWarning, mixreg


def fit_lines(data, formula="y ~ x", **arguments):
    return mixreg(formula, data, **{"weights": "~ x", "K": range(1, 10)} | arguments)


def accuracy(fit, data):
    return pd.crosstab(fit.labels, data["truth"]).max(axis=1).sum() / len(data)


def noted(fit, *phrases):
    return any(all(phrase in note for phrase in phrases) for note in fit.notes)


@pytest.fixture(scope="module")
def plain(two_lines):
    return fit_lines(two_lines())


@pytest.mark.parametrize(
    ("origin", "unit", "y_unit"),
    [(2010, 5, 1), (1.7e9, 900, 1), (0, 1, 1e-8), (0, 1, 1e8), (0, 1e-6, 1e6)],
)
def test_units_do_not_matter(lines, plain, origin, unit, y_unit):
    data = lines.assign(x=origin + unit * lines["x"], y=y_unit * lines["y"])
    fit = fit_lines(data)
    assert fit.K == plain.K == 2
    assert fit.llf + 300 * np.log(y_unit) == pytest.approx(plain.llf, abs=1e-5)
    assert_array_equal(fit.labels, plain.labels)
    assert_allclose(fit.predict(data) / y_unit, plain.predict(), atol=1e-4)
    for table in ("params", "bse"):
        slopes = [getattr(f, table).xs("x", level="term").to_numpy() for f in (fit, plain)]
        assert_allclose(slopes[0] * unit / [y_unit, y_unit, 1], slopes[1], rtol=1e-4)


def test_columns_of_very_different_scales(lines):
    plain, data = (
        fit_lines(lines, "y ~ x + z", K=2),
        lines.assign(x=lines["x"] * 1e-6, z=lines["z"] * 1e6),
    )
    assert_allclose(fit_lines(data, "y ~ x + z", K=2).pvalues, plain.pvalues, atol=1e-5)


def test_a_quadratic_in_calendar_years(lines):
    formula = "y ~ x + I(x^2)"
    years = fit_lines(lines.assign(x=2010 + 5 * lines["x"]), formula, K=2)
    assert years.llf == pytest.approx(fit_lines(lines, formula, K=2).llf, abs=1e-5)
    assert years.bse.notna().all()


def test_float32(lines, plain):
    fit = fit_lines(lines.astype({"x": "float32", "y": "float32"}))
    assert fit.llf == pytest.approx(plain.llf, abs=1e-3)
    assert_array_equal(fit.labels, plain.labels)


@pytest.mark.parametrize("key", ["x", "y"])
def test_sorted_rows(lines, plain, key):
    fit = fit_lines(lines.sort_values(key))
    assert fit.llf == pytest.approx(plain.llf, abs=1e-6)
    assert_array_equal(fit.labels.sort_index(), plain.labels)


@pytest.mark.parametrize(("sd", "gap"), [(1e-4, 0), (0.4, 4000)])
def test_precise_data_get_their_maximum_likelihood_sigmas(two_lines, sd, gap):
    data = two_lines(sd=sd)
    data["y"] += gap * data["truth"]
    fit = fit_lines(data)
    expected = [
        np.std(rows["y"] - np.polyval(np.polyfit(rows["x"], rows["y"], 1), rows["x"]))
        for _, rows in data.groupby("truth")
    ]
    assert_allclose(fit.params["sigma"], expected, rtol=1e-4)
    assert not noted(fit, "floor")


def test_one_precise_component_beside_a_noisy_one(lines, two_lines):
    fit = fit_lines(lines.assign(y=lines["y"].where(lines["truth"] == 1, two_lines(sd=1e-4)["y"])))
    assert_allclose(fit.params["sigma"], [0.4, 1e-4], rtol=0.2)


def test_a_group_of_zeros(lines):
    fit = fit_lines(lines.assign(y=lines["y"].where(lines["truth"] == 2, 0.0)))
    assert fit.K == 2
    assert np.isfinite(fit.llf)
    assert noted(fit, "Component 1", "spike", "y = 0", "inflate=0")
    assert fit.bse["sigma"].isna().tolist() == [True, False]
    assert fit.pvalues["mean"].isna().tolist() == [True, True, False, False]


def test_a_group_exactly_on_a_line(lines):
    fit = fit_lines(lines.assign(y=lines["y"].where(lines["truth"] == 2, -1 - lines["x"])))
    assert fit.K == 2
    assert_allclose(fit.params["mean", 1], [-1, -1])
    assert noted(fit, "component 1", "floor")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("n", [300, 3000, 20_000])
def test_spikes_on_rounded_values_do_not_win(two_lines, n, seed):
    fit = fit_lines(two_lines(n, seed=seed).round({"y": 0}))
    assert fit.K == 2
    assert_allclose(fit.params["mean"], [-1, -1, 3, 2], atol=0.2)


@pytest.mark.parametrize("wild", [1e4, -1e9])
def test_one_wild_value(lines, wild):
    data = lines.rename(index="r{}".format)
    data.loc["r17", "y"] = wild
    fit = fit_lines(data)
    coefficients = fit.mixture.coef[fit.shares()["estimate"] > 0.1, 0]
    assert_allclose(coefficients, [[-1, -1], [3, 2]], atol=0.15)
    assert noted(fit, "'r17'", "student")


@pytest.mark.parametrize("n", [500, 2000])
@pytest.mark.parametrize("shifts", [(-100, 100), (20, 60), (30, 30), (-1e6, 1e6)])
def test_student_components_shrug_off_gross_outliers(two_lines, n, shifts):
    data = two_lines(n)
    data.loc[::50, "y"] += np.random.default_rng(0).uniform(*shifts, n // 50)
    fit = fit_lines(data, family="student")
    assert fit.K == 2
    assert_allclose(fit.params["mean"], [-1, -1, 3, 2], atol=0.12)


@pytest.mark.parametrize("extra", ["twice", "constant"])
def test_aliased_columns_are_named_and_dropped(lines, plain, extra):
    data = lines.assign(twice=2 * lines["x"], constant=7.0)
    fit = fit_lines(data, f"y ~ x + {extra}", weights=f"~ x + {extra}", K=2)
    assert fit.n_params == 8
    assert_allclose(fit.params, plain.params, rtol=1e-4)
    assert noted(fit, "means", extra)
    assert noted(fit, "weights", extra)


@pytest.mark.parametrize("level", ["rare", "A"])
def test_a_level_with_one_row(lines, level):
    lines.loc[5, "g"] = level
    fit = fit_lines(lines, "y ~ x + g", K=2)
    unknown = fit.params[fit.params.isna()].index.to_frame()
    assert set(unknown["component"]) == {3 - fit.labels[5]}
    assert "x" not in set(unknown["term"])
    assert noted(fit, "Not estimable")
    assert abs(fit.predict()[5]) < 20


def test_separated_weights(lines):
    upper = lines["x"] > 0
    data = lines.assign(
        truth=upper, y=np.where(upper, 3 + 2 * lines["x"], -1 - lines["x"]) + 0.4 * lines["z"]
    )
    fit = fit_lines(data)
    assert (fit.K, accuracy(fit, data)) == (2, 1.0)
    assert np.isfinite(fit.params).all()
    assert fit.pvalues["weights"].isna().all()
    assert fit.pvalues["mean"].notna().all()
    assert noted(fit, "separated")


def test_the_ridge_keeps_weights_from_becoming_a_step(lines):
    data = lines.assign(y=np.where(lines["x"] > 0, 5, 0) + lines["z"])
    held, free = (fit_lines(data, K=2, control=Control(ridge=ridge)) for ridge in (True, False))
    assert held.params.iloc[-1] < 150 < free.params.iloc[-1]
    assert held.llf == pytest.approx(held.logpdf().sum())


def test_the_ridge_leaves_steep_weights_beside_a_far_covariate_alone(lines):
    lines.loc[0, ["x", "y"]] = 1e4, 3 + 2e4
    held, free = (fit_lines(lines, K=2, control=Control(ridge=ridge)) for ridge in (True, False))
    assert_allclose(held.params, free.params, rtol=1e-3)
    assert held.bse.notna().all()


def test_a_component_of_zero_counts(lines):
    counts = np.random.default_rng(0).poisson(20, 300) * (lines["truth"] - 1)
    fit = fit_lines(lines.assign(y=counts), "y ~ 1", family="poisson", K=2)
    assert accuracy(fit, lines) > 0.99
    assert fit.bse["mean"].isna().tolist() == [True, False]
    assert noted(fit, "counts are all 0")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("column", ["x", "y"])
def test_one_wild_value_among_many_rows(two_lines, column, seed):
    data = two_lines(40_000, seed=seed)
    clean = fit_lines(data, K=2)
    data.loc[5, column] = {"x": 9999, "y": 100}[column]
    assert fit_lines(data, K=3).llf > clean.llf - 30


@pytest.mark.parametrize("seed", range(8))
def test_a_rare_level_among_many_rows(two_lines, seed):
    data = two_lines(60_000, seed=seed)
    data.loc[:19, "g"] = "rare"
    data.loc[:19, "y"] += 6 * data["truth"][:20] - 9
    assert (
        fit_lines(data, "y ~ x + g", K=2).llf
        > fit_lines(data, "y ~ x + g", K=2, start="truth").llf - 1
    )


def test_a_few_heavy_rows_among_many(two_lines):
    data = two_lines(30_000).assign(count=1)
    data.loc[:39, ["y", "count"]] = np.c_[9 + data["z"][:40], np.full(40, 500)]
    start = data["truth"].where(data["count"] == 1, 3)
    searched, started = (fit_lines(data, K=3, case_weights="count", start=s) for s in (None, start))
    assert searched.llf > started.llf - 1


@pytest.mark.parametrize("n", [20, 30, 40])
def test_small_samples_do_not_get_many_components(two_lines, n):
    chosen = [mixreg("z ~ x", two_lines(n, seed=seed)).K for seed in range(15)]
    assert max(chosen) <= 3
    assert mixreg("y ~ x", two_lines(n)).K == 2


def test_infeasible_K_are_rows_of_the_table(lines):
    table = fit_lines(lines.head(9)).selection.table
    assert table["status"].tolist()[2:] == ["infeasible"] * 7
    assert table["reason"][2] == "13 parameters need 13 rows, and there are 9"
    with pytest.raises(MixregError, match="K = 5 cannot be fitted"):
        fit_lines(lines.head(9), K=5)


def test_K_never_changes_unasked(lines):
    fit = fit_lines(lines, K=6)
    assert fit.K == fit.mixture.K == fit.posterior().shape[1] == 6
    assert fit.posterior().sum().min() > 0.5


def parallel_lines(K, seed=0, n=1400):
    rng = np.random.default_rng(seed)
    x, truth = rng.random(n), rng.integers(K, size=n)
    return pd.DataFrame({"x": x, "y": 4 * truth + x + 0.3 * rng.standard_normal(n)})


@pytest.mark.parametrize("seed", range(5))
def test_seven_components_are_found(seed):
    assert fit_lines(parallel_lines(7, seed)).K == 7


def test_a_range_that_is_too_short():
    with pytest.warns(MixregWarning, match="range may be too short"):
        fit_lines(parallel_lines(12))


@pytest.mark.parametrize("seed", range(3))
def test_many_noise_columns(two_lines, seed):
    data = two_lines(seed=seed)
    noise = pd.DataFrame(np.random.default_rng(seed + 9).standard_normal((300, 49))).add_prefix("n")
    frame = data[["x", "y"]].join(noise)
    fit = fit_lines(frame, "y ~ .", K=2)
    assert accuracy(fit, data) > 0.93
    assert_allclose(fit.params["mean"].xs("x", level="term"), [-1, 2], atol=0.2)


def test_formulas_must_share_their_response(lines):
    with pytest.raises(MixregError, match="same response"):
        fit_lines(lines, ["y ~ x", "z ~ x"])


def test_formulas_share_one_set_of_rows(lines):
    lines.loc[:9, "z"] = np.nan
    table = fit_lines(lines, ["y ~ x", "y ~ x + z"], K=2).selection.table
    assert table["llf"][0] == pytest.approx(fit_lines(lines[10:], K=2).llf)


@pytest.mark.parametrize("column", ["x", "y", "z"])
def test_missing_values_are_left_out_and_counted(lines, column):
    lines.loc[[3, 8], column] = np.nan
    fit = fit_lines(lines, weights="~ z", K=2)
    assert fit.llf == pytest.approx(fit_lines(lines.dropna(), weights="~ z", K=2).llf)
    assert "2 rows with missing values" in str(fit.summary())
    assert np.flatnonzero(fit.labels.isna()).tolist() == [3, 8]


def test_infinity_names_its_column(lines):
    lines.loc[4, "x"] = np.inf
    with pytest.raises(MixregError, match="'x' is infinite in row 4"):
        fit_lines(lines)


@pytest.mark.parametrize(
    ("formula", "message"),
    [("c ~ x", "c is constant"), ("y + I(2 * y) ~ x", "linear function"), ("y + y ~ x", "twice")],
)
def test_responses_with_no_distribution(lines, formula, message):
    with pytest.raises(MixregError, match=message):
        fit_lines(lines.assign(c=0.1), formula)


def test_later_edits_to_the_frame_do_not_reach_the_result(lines):
    fit = fit_lines(lines, K=2)
    before = fit.resid
    lines.loc[:, "y"] = 0.0
    assert_array_equal(fit.resid, before)


@pytest.mark.parametrize("seed", range(3))
def test_a_dispersion_does_not_make_a_spike(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.standard_normal((200, 8))).add_prefix("x").rename(columns={"x7": "y"})
    fit = mixreg("y ~ .", data, dispersion="~ x0", K=2)
    assert np.abs(fit.params["dispersion"].xs("x0", level="term")).max() < 2

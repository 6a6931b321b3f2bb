import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from mixreg import MixregError, lrtest, mixreg


@pytest.fixture(scope="module")
def fit(two_lines):
    return mixreg("y ~ x + z", two_lines(n=600), weights="~ x", K=2)


def test_tables_agree(fit):
    table = fit.tidy(level=0.9)
    columns = "part component response term estimate std_error statistic p_value conf_low conf_high"
    assert " ".join(table.columns) == columns
    assert_allclose(table[["conf_low", "conf_high"]], fit.conf_int(alpha=0.1))
    assert_allclose(np.diag(fit.cov_params()), fit.bse**2)
    means = table[table["part"] == "mean"]
    assert_allclose(means["conf_low"], stats.norm.ppf(0.05, means["estimate"], means["std_error"]))
    assert fit.glance().loc[0, "aic"] == pytest.approx(2 * 10 - 2 * fit.llf)


@pytest.mark.parametrize("kind", ["parametric", "case"])
def test_the_bootstrap_agrees_with_the_information(fit, kind):
    bootstrap = fit.bootstrap(400, kind=kind)
    assert bootstrap.failed == 0
    assert_allclose(bootstrap.bse, fit.bse, rtol=0.2)
    assert (abs(bootstrap.tidy()["bias"].to_numpy()) < 0.3 * fit.bse).all()


def test_bootstrap_labels_do_not_switch_when_the_order_of_the_means_does():
    rng = np.random.default_rng(0)
    x = np.linspace(-1, 1, 200)
    crossing = pd.DataFrame(
        {"x": x, "y": x * rng.choice([-2, 2], 200) + 0.3 * rng.normal(size=200)}
    )
    slopes = (
        mixreg("y ~ x", crossing, K=2).bootstrap(100).draws["mean"].xs("x", level="term", axis=1)
    )
    assert (slopes.std() < 0.15).all()


def test_cluster_errors_see_repeated_rows(lines):
    once = mixreg("y ~ x", lines, weights="~ x", K=2, cov_type="sandwich")
    fourfold = mixreg(
        "y ~ x", pd.concat([lines] * 4).reset_index(), weights="~ x", K=2, cluster="index"
    )
    assert_allclose(fourfold.bse, once.bse * np.sqrt(300 / 299), rtol=1e-3)
    assert_allclose(fourfold.bootstrap(300).bse, once.bse, rtol=0.25)


def test_importance_weights_give_sandwich_errors_and_cross_validate(lines):
    weights = np.exp(lines["x"] / 2)
    fit = mixreg("y ~ x", lines, K=1, importance_weights=1000 * weights)
    wls = smf.wls("y ~ x", lines, weights=weights).fit(cov_type="HC0")
    assert fit.nobs == 300
    assert_allclose([fit.params["mean"], fit.bse["mean"]], [wls.params, wls.bse])
    chosen = mixreg("y ~ x", lines, weights="~ x", K=range(1, 5), importance_weights=weights)
    assert (chosen.K, chosen.selection.criterion) == (2, "cross-validation")


def test_wald_contrasts(fit):
    table, covariance = fit.wald_test(), fit.cov_params()
    first, second = (("mean", k, "y", "z") for k in (1, 2))
    variance = (
        covariance.loc[first, first]
        + covariance.loc[second, second]
        - 2 * covariance.loc[first, second]
    )
    statistic = (fit.params[second] - fit.params[first]) ** 2 / variance
    assert table.loc["z", "p_value"] == pytest.approx(stats.chi2.sf(statistic, 1))
    assert table["df"].tolist() == [1, 1, 1, 3]
    contrast = (fit.params.index == second) * 1.0 - (fit.params.index == first)
    assert fit.wald_test(contrast)["statistic"].item() == pytest.approx(statistic)
    assert fit.wald_test("x", part="weights")["p_value"].item() == pytest.approx(
        fit.pvalues.iloc[-1]
    )


def test_a_factor_is_tested_by_its_name(lines):
    assert mixreg("y ~ x + g", lines, K=2).wald_test("g")["df"].to_dict() == {
        "g[T.b]": 1,
        "g[T.c]": 1,
        "all": 2,
    }


def test_shares_and_margins_match_a_logit_when_the_components_are_plain(lines):
    data = lines.assign(y=100 * lines["truth"] + lines["z"], upper=lines["truth"] - 1)
    fit = mixreg("y ~ 1", data, weights="~ x + g", K=2)
    logit = smf.logit("upper ~ x + g", data).fit(disp=False)
    expected, margins = logit.get_margeff().summary_frame().loc["x"], fit.margins()
    assert_allclose(margins.loc[("x", 2)].iloc[:2], expected.iloc[:2], rtol=1e-4)
    change = logit.predict(data.assign(g="c")) - logit.predict(data.assign(g="a"))
    assert margins.loc[("g[T.c]", 2), "estimate"] == pytest.approx(change.mean(), rel=1e-4)
    share, chances = fit.shares().loc[2], logit.predict()
    assert share["estimate"] == pytest.approx(data["upper"].mean())
    assert share["std_error"] == pytest.approx(
        np.sqrt((chances * (1 - chances)).sum()) / 300, rel=1e-4
    )


def test_nested_formulas_get_a_chi_squared_test(fit, two_lines):
    smaller = mixreg("y ~ x", two_lines(n=600), weights="~ x", K=2)
    test = lrtest(fit, smaller)
    assert test.df == 2
    assert test.p_value == pytest.approx(stats.chi2.sf(2 * (fit.llf - smaller.llf), 2))


def test_K_gets_a_bootstrap_test(lines):
    fits = mixreg("y ~ x", lines, weights="~ x", K=[1, 2, 3], criterion="bic")
    assert lrtest(fits.select(K=1), fits, B=19).p_value == 1 / 20
    null = lrtest(fits, fits.select(K=3), B=39)
    assert null.p_value > 0.05
    assert null.null_statistics.min() > 0


@pytest.mark.parametrize(
    ("formula", "arguments", "rows", "message"),
    [
        ("y ~ g", {}, 600, "Neither model"),
        ("y ~ x", {"weights": "~ z"}, 600, "Neither model"),
        ("y ~ x + z", {"weights": "~ x"}, 600, "Neither model"),
        ("y ~ x", {}, 599, "differ in their rows"),
        ("y ~ x", {"cov_type": "sandwich"}, 600, "wald_test"),
    ],
)
def test_fits_that_cannot_be_compared(fit, two_lines, formula, arguments, rows, message):
    with pytest.raises(MixregError, match=message):
        lrtest(mixreg(formula, two_lines(n=600)[:rows], K=2, **arguments), fit)


def test_margins_of_a_logged_variable_and_of_steps(lines):
    data = lines.assign(t=np.exp(4 * lines["x"]), k=lines["x"].round())
    fit = mixreg("y ~ x", data, weights="~ log(t)", K=2)
    exact = (fit.mixing_weights().prod(axis=1) * fit.params.iloc[-1] / data["t"]).mean()
    assert fit.margins().loc[("t", 2), "estimate"] == pytest.approx(exact, rel=1e-4)
    stepped = mixreg("y ~ x", data, weights="~ I(k > 0)", K=2)
    change = stepped.mixing_weights({"k": [-2, 1]})[2].diff()[1]
    assert stepped.margins().loc[("k[T.1]", 2), "estimate"] == pytest.approx(change)
    with pytest.raises(MixregError, match="no derivative"):
        mixreg("y ~ x", data, weights="~ I(x > 0)", K=2).margins()


def test_tests_that_would_mislead(lines):
    heavy, light = (
        mixreg(f, lines, K=2, family="student", df=df)
        for f, df in (("y ~ x", 3), ("y ~ x + z", 30))
    )
    with pytest.raises(MixregError, match="Neither model"):
        lrtest(heavy, light)
    two_clusters = mixreg("y ~ x", lines, K=2, cluster=lines.index % 2)
    assert np.isnan(two_clusters.wald_test().loc["all", "p_value"])

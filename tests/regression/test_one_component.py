"""At K = 1, each model is one that statsmodels or a plain optimiser can fit."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from statsmodels.tools.numdiff import approx_hess

from mixreg import lrtest, mixreg
from mixreg.core.special import log_ndtr

N = 600


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    x, z = rng.uniform(-1, 1, (2, N))
    amounts, kept = np.exp(1 + x) * rng.gamma(2, 0.5, N), rng.random(N) > special.expit(z - 1)
    columns = {"count": rng.poisson(amounts), "amount": amounts, "kept": kept * 1}
    return pd.DataFrame(columns | {"x": x, "z": z, "y": rng.normal(x, np.exp(z / 2))})


def design(data, name):
    return sm.add_constant(data[name].to_numpy())


def test_negbin(data):
    fit = mixreg("count ~ x", data, family="negbin", K=1)
    other = sm.NegativeBinomial(data["count"].to_numpy(), design(data, "x")).fit(disp=0, gtol=1e-9)
    assert fit.llf == pytest.approx(other.llf, abs=1e-6)
    assert_allclose(fit.params, [*other.params[:2], 1 / other.params[2]], rtol=1e-4)
    assert_allclose(fit.bse["mean"], other.bse[:2], rtol=1e-3)


@pytest.mark.parametrize("family", ["poisson", "negbin"])
def test_zero_inflation(data, family):
    kind = {"poisson": sm.ZeroInflatedPoisson, "negbin": sm.ZeroInflatedNegativeBinomialP}[family]
    model = kind((data["count"] * data["kept"]).to_numpy(), design(data, "x"), design(data, "z"))
    other = model.fit(disp=0, maxiter=500, gtol=1e-8)
    fit = mixreg("I(count * kept) ~ x", data, weights="~ z", family=family, inflate=0, K=1)
    assert fit.llf == pytest.approx(other.llf, abs=1e-5)
    assert_allclose([*fit.params["weights"], *fit.params["mean"]], other.params[:4], atol=1e-3)
    assert_allclose(fit.predict(), other.predict(), rtol=1e-3)


def test_a_two_part_model_is_a_logit_and_a_gamma(data):
    fit = mixreg("I(amount * kept) ~ x", data, weights="~ z", family="gamma", inflate=0, K=1)
    logit, used = (
        sm.Logit(1 - data["kept"].to_numpy(), design(data, "z")).fit(disp=0),
        data.query("kept > 0"),
    )
    gamma = sm.GLM(used["amount"], design(used, "x"), sm.families.Gamma(sm.families.links.Log()))
    assert_allclose([fit.params["weights"], fit.bse["weights"]], [logit.params, logit.bse], 1e-4)
    assert_allclose(fit.params["mean"], gamma.fit().params, rtol=1e-4)
    assert fit.llf == pytest.approx(logit.llf + mixreg("amount ~ x", used, family="gamma", K=1).llf)


def test_lognormal(data):
    fit = mixreg("amount ~ x", data, family="lognormal", K=1)
    other = sm.OLS(logs := np.log(data["amount"].to_numpy()), design(data, "x")).fit()
    assert fit.llf == pytest.approx(other.llf - logs.sum())
    assert_allclose(fit.predict(), np.exp(other.fittedvalues + other.ssr / N / 2), rtol=1e-5)


def test_a_tobit_with_a_dispersion(data):
    x, z, y = design(data, "x"), design(data, "z"), data["y"].to_numpy()

    def loss(params):
        law = stats.norm(x @ params[:2], np.exp(z @ params[2:]))
        return -np.select(
            [y <= -0.5, y >= 1], [law.logcdf(-0.5), law.logsf(1)], law.logpdf(y)
        ).sum()

    best = optimize.minimize(loss, np.zeros(4))
    fit = mixreg("y ~ x", data, censored=(-0.5, 1), dispersion="~ z", K=1)
    assert fit.llf == pytest.approx(-best.fun, abs=1e-6)
    assert_allclose(fit.params, best.x, atol=1e-4)
    assert_allclose(fit.bse**2, np.linalg.inv(approx_hess(best.x, loss)).diagonal(), rtol=1e-3)


def test_right_censoring_by_row_is_that_of_a_limit(data):
    times = data.assign(time=data["amount"].clip(upper=4), dead=data["amount"] < 4)
    by_row = mixreg("Surv(time, dead) ~ x", times, family="lognormal", K=1)
    limited = mixreg("amount ~ x", data, family="lognormal", censored=(None, 4), K=1)
    assert_allclose([by_row.params, by_row.bse], [limited.params, limited.bse], rtol=1e-6)
    assert by_row.quantile(q=0.9).max().item() > 4 == limited.quantile(q=0.9).max().item()


def test_the_normal_tail_keeps_its_digits():
    t = np.r_[np.linspace(-40, 8, 997), -1e4]
    value, slope, _ = log_ndtr(t)
    assert_allclose(value, special.log_ndtr(t), rtol=1e-12, atol=1e-13)
    assert_allclose(slope, np.exp(stats.norm.logpdf(t) - special.log_ndtr(t)), rtol=1e-7)


@pytest.mark.parametrize("mean", [0.5, 5, 5000])
def test_a_dispersion_at_its_poisson_limit(data, mean):
    counts = data.assign(y=np.random.default_rng(1).binomial(round(4 * mean), 0.25, N))
    fit, poisson = (mixreg("y ~ x", counts, family=name, K=1) for name in ("negbin", "poisson"))
    assert fit.llf == pytest.approx(poisson.llf, abs=0.01)
    assert_allclose(fit.bse, [*poisson.bse, np.nan], rtol=1e-3)
    assert any("Poisson limit" in note for note in fit.notes)


def test_a_test_on_the_boundary_is_by_bootstrap(data):
    small, large = (mixreg("count ~ x", data, family=name, K=1) for name in ("poisson", "negbin"))
    test = lrtest(small, large, B=19)
    assert (test.p_value, test.method) == (0.05, "parametric bootstrap of 19")


@pytest.mark.parametrize(("bends", "least", "most"), [(0, 1, 1.6), (2, 4, 6.5), (6, 7.5, 9)])
def test_a_smooth_term_bends_as_the_data_do(data, bends, least, most):
    truth = data["x"] + np.sin(bends * data["x"])
    fit = mixreg("y ~ s(x)", data.assign(y=truth + np.random.default_rng(0).normal(0, 0.3, N)), K=1)
    assert least <= (edf := fit.smooths["edf"].item()) < most
    assert fit.n_params == pytest.approx(2 + edf)
    assert (fit.predict() - truth).std() < 0.07


def test_the_lasso_keeps_or_drops_a_factor_whole():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((400, 12))).add_prefix("x")
    frame = frame.assign(g=rng.choice(list("abcd"), 400), h=rng.choice(list("abcd"), 400))
    signs = np.where(rng.random(400) < special.expit(2 * frame["x1"]), 1, -1)
    frame["y"] = rng.normal(signs * (2 * frame["x0"] + 2 * (frame["g"] == "c")), 0.5)
    fit = mixreg("y ~ .", frame, weights="~ x1 + x2 + h", K=[1, 2, 3], screen="lasso")
    assert (fit.K, fit.formula, fit.weights_formula) == (2, "y ~ x0 + g", "~ x1")
    assert fit.llf == pytest.approx(mixreg(fit.formula, frame, weights="~ x1", K=2).llf)


def test_the_lasso_with_more_columns_than_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((80, 150))).add_prefix("x")
    frame["y"] = rng.normal(2 * frame["x0"] - frame["x1"], 0.5)
    assert mixreg("y ~ .", frame, K=[1, 2], screen="lasso").formula == "y ~ x0 + x1"

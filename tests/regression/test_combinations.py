"""Every kind of model is a full citizen: one contract, over their combinations."""

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from mixreg import MixregError, load, mixreg
from mixreg.regression.inference.delta import moved

N = 900
CALLS = {
    "negbin": {"family": "negbin"},
    "zero-inflated negbin": {"family": "negbin", "inflate": 0, "dispersion": "~ z"},
    "zero-inflated Poisson, in groups": {"family": "poisson", "inflate": 0, "groups": "id"},
    "Poisson with noise": {"family": "poisson", "noise": True, "case_weights": "times"},
    "two-part gamma": {"family": "gamma", "inflate": 0, "shared": "~ z", "cluster": "id"},
    "gamma with a dispersion": {"family": "gamma", "dispersion": "~ z", "covariance": "tied"},
    "lognormal": {"family": "lognormal", "inflate": 0, "noise": True},
    "lognormal times": {"family": "lognormal", "formula": "Surv(y, seen) ~ x"},
    "censored lognormal": {"family": "lognormal", "censored": (1.0, None), "groups": "id"},
    "tobit": {"censored": (0.0, 4.0), "dispersion": "~ z", "importance_weights": "times"},
    "double hurdle": {"censored": (0.0, None), "inflate": 0},
    "heap and noise": {"inflate": 0, "noise": True},
    "smooth": {"formula": "y ~ s(x)", "weights": "~ s(w)"},
    "smooth counts": {"formula": "y ~ x", "shared": "~ s(z)", "family": "negbin", "inflate": 0},
    "random slopes": {"groups": "id", "random": "~ x"},
    "random intercepts": {"groups": "id", "random": "~ 1", "covariance": "tied", "shared": "~ z"},
    "lasso": {"formula": "y ~ x + z + factor(times)", "screen": "lasso", "family": "gamma"},
}


def simulated(call, n=N, seed=0):
    rng, family = np.random.default_rng(seed), call.get("family", "gaussian")
    x, z, ids = rng.uniform(-1, 1, n), rng.uniform(-1, 1, n), np.arange(n) // 5
    units = ids if "groups" in call else np.arange(n)
    w, chances = rng.uniform(-1, 1, n)[units], rng.random((3, n))[:, units]
    predictor = np.where(chances[0] < special.expit(w), 3.2 + x / 2, 0.6 - x / 2)
    if "random" in call:
        effects = rng.normal(0, 0.3, (2, n))[:, ids]
        predictor += effects[0] + effects[1] * x * ("x" in call["random"])
    sigma = 0.35 * np.exp(0.4 * z * ("dispersion" in call))
    factors, normal = rng.gamma(sigma**-2, sigma**2), rng.normal(predictor, sigma)
    y = {
        "gaussian": normal,
        "lognormal": np.exp(normal),
        "gamma": np.exp(predictor) * factors,
        "poisson": rng.poisson(np.exp(predictor)),
        "negbin": rng.poisson(np.exp(predictor) * factors),
    }[family]
    if call.get("noise"):
        background = rng.uniform(1, 100, n)
        y = np.where(
            chances[1] < 0.08, background.round() if family == "poisson" else background, y
        )
    y = np.where(chances[2] < 0.25 * ("inflate" in call), 0, y)
    lower, upper = call.get("censored", (None, None))
    ends = rng.uniform(0, 90, n) if "Surv" in call.get("formula", "") else np.inf
    columns = {"y": np.minimum(y, ends).clip(lower, upper), "seen": y <= ends, "id": ids}
    return pd.DataFrame(columns | {"x": x, "z": z, "w": w, "times": 1 + ids % 3})


def fitted(call, data, **more):
    return mixreg(**{"formula": "y ~ x", "weights": "~ w", "data": data} | call | more)


@pytest.fixture(scope="module", params=CALLS)
def case(request):
    call = CALLS[request.param]
    return call, (data := simulated(call)), fitted(call, data, K=[1, 2, 3], criterion="bic")


def total_llf(fit, mixture):
    sample = fit.fitted.sample
    return mixture.logpdf(sample) @ sample.unit_weights


def test_the_components_are_found(case):
    call, _, fit = case
    assert (fit.K, fit.converged) == (2, True)
    assert total_llf(fit, fit.mixture) == pytest.approx(fit.llf, abs=1e-6)
    assert_allclose(fit.params["mean"].xs("Intercept", level="term"), [0.6, 3.2], atol=0.15)
    assert len(fit.shares()) == 2 + ("inflate" in call) + ("noise" in call)


def test_errors_are_the_curvature_of_the_likelihood(case):
    fit = case[2]
    if len(fit.smooths) or fit.fitted.settings.cov_type != "observed":
        assert fit.bse["mean"].between(1e-9, 10).all()
        return
    estimates = fit.fitted.estimates
    assert not any(estimates.errors.withheld)
    # A step of C g moves the estimates within their ties, and has the curvature gᵀ C g.
    covariance = estimates.errors.covariance
    for g in np.random.default_rng(0).normal(0, 2e-3, (3, len(covariance))) / fit.bse.to_numpy():
        steps = (moved(fit.mixture, estimates.entries, sign * covariance @ g) for sign in (-1, 1))
        back, forth = (total_llf(fit, mixture) for mixture in steps)
        assert 2 * total_llf(fit, fit.mixture) - back - forth == pytest.approx(
            g @ covariance @ g, rel=0.01
        )
        assert abs(forth - back) < 1e-4


def test_the_law_is_coherent(case):
    _, data, fit = case
    new = pd.concat([data] * 8, ignore_index=True).assign(seen=True, id=np.arange(8 * N) // 5)
    new["y"] = fit.simulate(new, seed=1)
    assert stats.kstest(fit.augment(new)[".quantile_resid"][::5], "norm").pvalue > 0.001
    assert stats.kstest(fit.quantile_resid[::5], "norm").pvalue > 0.001
    assert stats.ttest_1samp((new["y"] - fit.predict(new))[::5], 0).pvalue > 0.001
    for level, quantiles in fit.quantile(new[:200], [0.1, 0.5, 0.9]).items():
        assert (fit.cdf(new[:200].assign(y=quantiles)) > level - 1e-8).all()
    interval, region = fit.interval(new, 0.8), fit.hdr(new, 0.8).join(new["y"])
    assert 0.78 < new["y"].between(interval["lower"], interval["upper"]).mean() < 0.95
    assert 0.78 < region.eval("lower <= y <= upper").sum() / len(new) < 0.93


def test_refits_agree_with_the_fit(case):
    call, data, fit = case
    ratios = (fit.bootstrap(40).bse / fit.bse)["mean"].xs("Intercept", level="term")
    assert ratios.between(0.55, 1.6).all()
    assert fit.modes["gap"].iloc[0] == 0
    if "screen" not in call:
        for start in (fit, fit.mixture):
            assert fitted(call, data, start=start).llf == pytest.approx(fit.llf, abs=0.5)


def test_views_and_files(case, tmp_path):
    _, data, fit = case
    for ax in fit.plot(["data", "weights", "density", "coefficients", "qq", "rootogram"]).axes:
        assert ax.has_data()
    plt.close("all")
    assert "K = 2" in str(fit.oracle(replicates=1, cv=False).summary())
    assert np.isfinite(fit.margins(of="mean")).all(axis=None)
    loaded = load(fit.relabel(order=[2, 1]).save(tmp_path / "fit")).relabel(order=[2, 1])
    assert str(loaded.summary(wide=True)) == str(fit.summary(wide=True))
    assert_allclose(loaded.interval(data[:9]), fit.interval(data[:9]))


def test_on_dask(case):
    call, data, fit = case
    if "importance_weights" in call:
        with pytest.raises(MixregError, match="needs the data in memory"):
            fitted(call, dd.from_pandas(data, 2), K=2)
        return
    lazy = fitted(call, dd.from_pandas(data, 2), K=2, criterion="bic")
    assert lazy.llf == pytest.approx(fit.llf, abs=0.05 if len(fit.smooths) else 1e-4)
    assert_allclose(lazy.bse.iloc[0], fit.bse.iloc[0], rtol=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"family": "gamma", "formula": "abs(round(y)) ~ x"}, "pass inflate=0"),
        ({"family": "poisson", "formula": "exp(y) ~ x"}, "Try family='gamma'"),
        ({"family": "poisson", "dispersion": "~ x"}, "dispersion= is for .*'negbin'"),
        ({"family": "gamma", "censored": (1, None)}, "censored= is for .*'lognormal'"),
        (
            {"family": "poisson", "random": "~ 1", "groups": "id"},
            r"random= is for .*\['gaussian'\]",
        ),
        ({"random": "~ 1"}, "needs groups="),
        ({"random": "~ 1", "groups": "id", "noise": True}, "noise= cannot go with random="),
        ({"formula": "Surv(y, seen) ~ x", "inflate": 0}, r"cannot go with Surv"),
        ({"formula": "y + z ~ x", "censored": (0, None)}, "for one response"),
        ({"censored": (3, 1)}, "not below"),
        ({"censored": (99, None)}, "censored in every row|is constant"),
        ({"inflate": 77}, "No response has the value"),
        ({"inflate": True}, "such as inflate=0"),
        ({"dispersion": "~ 0 + x"}, "keep its intercept"),
        ({"formula": "pmax(y, 0) ~ x", "weights": "~ 1", "inflate": 0, "groups": "id"}, "cluster="),
        ({"screen": "ridge"}, "screen must be one of 'lasso'"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(arguments, message):
    with pytest.raises(MixregError, match=message):
        fitted(arguments, simulated({}), K=2)

"""Random effects, against statsmodels' MixedLM and against each group's whole covariance."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.tools.numdiff import approx_hess

from mixreg import mixreg


def subjects(n=120, gap=0.0, seed=0, slope_sd=0.5):
    """Subjects of 1 to 7 rows, in shuffled order. `gap` sets the odd ones apart."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"id": np.arange(n).repeat(rng.integers(1, 8, n))})
    data["t"], data["z"] = rng.uniform(0, 5, len(data)), rng.normal(size=len(data))
    first, second = rng.normal(size=(2, n))[:, data["id"]]
    apart = gap * (data["id"] % 2)
    line = 2 * (first + apart) + (1 + slope_sd * (0.6 * first + 0.8 * second - apart)) * data["t"]
    return data.assign(y=rng.normal(line + data["z"])).sample(frac=1, random_state=0)


@pytest.mark.parametrize("random", ["~ 1", "~ t", "~ 0 + t"])
def test_one_component_is_the_mixed_model_of_statsmodels(random):
    data = subjects()
    fit = mixreg("y ~ t + z", data, groups="id", random=random, K=1)
    peer = smf.mixedlm("y ~ t + z", data, groups="id", re_formula=random).fit(reml=False, gtol=1e-9)
    assert fit.llf == pytest.approx(peer.llf, abs=1e-4)
    assert_allclose(fit.params["mean"], peer.fe_params, rtol=1e-4)
    assert_allclose(fit.bse["mean"], peer.bse_fe, rtol=1e-3)
    sds = np.sqrt(np.diag(peer.cov_re))
    expected = [peer.scale**0.5, *sds, *(peer.cov_re / np.outer(sds, sds)).to_numpy()[0, 1:]]
    assert_allclose(fit.params.iloc[3:], expected, rtol=1e-3)
    assert_allclose(fit.predict(given=data), peer.fittedvalues, atol=2e-3)


def test_a_prediction_has_each_components_own_effects():
    fit = mixreg("y ~ t + z", subjects(gap=2.0), groups="id", random="~ t", K=2)
    past = pd.DataFrame({"id": 5, "t": [0, 1, 1.5], "z": 0.0, "y": [1.5, 3, 2.5]})
    new = pd.DataFrame({"id": [5, 6], "t": 4.0, "z": 0.0})
    Z, mixture, logs, means = np.c_[np.ones(4), [0, 1, 1.5, 4]], fit.mixture, [], []
    for k in range(2):
        mean, root = Z @ mixture.coef[k, 0, :2], Z @ mixture.effects[k]
        whole = root @ root.T + mixture.covariance[k] * np.eye(4)
        logs.append(stats.multivariate_normal.logpdf(past["y"], mean[:3], whole[:3, :3]))
        means.append(mean[3] + whole[3, :3] @ np.linalg.solve(whole[:3, :3], past["y"] - mean[:3]))
    posterior = special.softmax(logs + mixture.gate[:, 0])
    assert 0.05 < posterior[0] < 0.95
    assert_allclose(fit.predict(new, given=past), [posterior @ means, fit.predict(new)[1]])
    assert_allclose(fit.predict(new, given=past, component="all").loc[0], means)
    errors = fit.predict(new, given=past, se=True)["std_error"]
    assert errors[1] == pytest.approx(fit.predict(new, se=True)["std_error"][1], rel=1e-3)


@pytest.mark.parametrize(("gap", "K"), [(0.0, 1), (4.0, 2)])
def test_the_default_counts_the_populations(gap, K):
    for seed in range(3):
        assert mixreg("y ~ t + z", subjects(gap=gap, seed=seed), groups="id", random="~ t").K == K


def test_a_variance_on_its_boundary_is_reported():
    data = subjects().assign(y=lambda d: d["z"] - d.groupby("id")["z"].transform("mean"))
    fit = mixreg("y ~ 1", data, groups="id", random="~ 1", K=1)
    assert fit.llf == pytest.approx(mixreg("y ~ 1", data, K=1).llf, abs=1e-4)
    assert fit.bse["random"].isna().all()
    assert "boundary" in " ".join(fit.notes)


def test_a_correlations_interval_stays_within_its_range():
    fit = mixreg("y ~ t + z", subjects(25, seed=1), groups="id", random="~ t", K=1)
    row = fit.tidy(0.9999).iloc[-1]
    assert row["estimate"] + 3.89 * row["std_error"] > 1 > row["conf_high"] > row["estimate"]


def test_on_the_boundary_the_errors_are_those_of_the_model_of_lower_rank():
    data = subjects(40, seed=3, slope_sd=0.05)
    fit = mixreg("y ~ t", data, groups="id", random="~ t", K=1)
    assert abs(fit.params.iloc[-1]) == pytest.approx(1)
    X, same = np.c_[np.ones(len(data)), data["t"]], np.equal.outer(*[data["id"].to_numpy()] * 2)

    def llf(params):
        covariance = params[2] ** 2 * np.eye(len(X)) + same * np.outer(*[X @ params[3:]] * 2)
        return stats.multivariate_normal.logpdf(data["y"], X @ params[:2], covariance)

    params = fit.params.to_numpy()
    hessian = approx_hess(np.r_[params[:4], params[4] * params[5]], llf)
    assert_allclose(fit.bse[:3], np.sqrt(np.diag(np.linalg.inv(-hessian)))[:3], rtol=1e-3)


@pytest.mark.parametrize(
    ("changes", "random", "note"),
    [
        ({"id": lambda d: range(len(d))}, "~ 1", "cannot tell these variances apart"),
        ({"odd": lambda d: d["id"] % 2}, "~ odd", "cannot tell these variances apart"),
        ({}, "~ t + I(2 * t)", "Dropped from the terms of random= as aliased"),
    ],
)
def test_effects_that_the_data_cannot_show_are_named(changes, random, note):
    fit = mixreg("y ~ t", subjects().assign(**changes), groups="id", random=random, K=1)
    assert note in " ".join(fit.notes)
    assert fit.bse["mean"].notna().all()

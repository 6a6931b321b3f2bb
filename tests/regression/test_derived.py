"""Bands, margins of the mean and profiles, against statsmodels and plain formulas."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special, stats

from mixreg import MixregError, MixregWarning, load, mixreg

FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]


def overlapping(n, seed=0, rows=1):
    """Two lines that overlap. `age` is 2 higher in the second, and `income` also follows x."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    k = 1 * (rng.random(n) < special.expit(x))
    units = {"id": 10 * np.arange(n)[::-1], "x": x, "k": k, "age": 2 * k + rng.normal(size=n)}
    units |= {"income": 2 * k + 3 * x + rng.normal(size=n), "sex": rng.choice(["f", "m"], n)}
    data = pd.DataFrame(units).loc[np.arange(n).repeat(rows)].reset_index(drop=True)
    data["t"] = rng.uniform(0, 2, len(data))
    return data.assign(y=rng.normal(data["t"] + data["k"] * (1.5 + data["t"])))


@pytest.fixture(scope="module")
def panel():
    return overlapping(150, rows=3)


@pytest.fixture(scope="module")
def growth(panel):
    return mixreg("y ~ t", panel, weights="~ x", K=2, groups="id")


def by_delta_method(fit, figure):
    """Return a figure of the parameters, and its error from central differences."""
    params, steps = fit.params.to_numpy(), 1e-6 * np.eye(len(fit.params))
    slopes = np.array([figure(params + step) - figure(params - step) for step in steps]).T / 2e-6
    return figure(params), np.sqrt(np.diag(slopes @ fit.cov_params().to_numpy() @ slopes.T))


def lines_at(params, t):
    return params[:4].reshape(2, 2) @ [np.ones(len(t)), t]


def mean_at(params, t, x):
    first, second = lines_at(params, t)
    return first + special.expit(params[6] + params[7] * x) * (second - first)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_one_component_has_the_bands_and_margins_of_statsmodels(lines, family):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(0.4 * lines["x"] + 0.3 * (lines["g"] == "b")))
    data = lines.assign(y=counts if family == "poisson" else 1 * (counts > 0), d=lines["z"] > 0)
    fit = mixreg("y ~ x + d", data, K=1, family=family)
    law = sm.families.Poisson() if family == "poisson" else sm.families.Binomial()
    bands = smf.glm("y ~ x + d", data, family=law).fit().get_prediction(data[:9])
    assert_allclose(fit.predict(data[:9], se=True, level=0.9), bands.summary_frame(0.1), rtol=1e-4)
    model = smf.poisson if family == "poisson" else smf.logit
    effects = model("y ~ x + d", data).fit(disp=0).get_margeff(dummy=True).summary_frame()
    assert_allclose(fit.margins(of="mean").iloc[:, :2], effects.iloc[::-1, :2], rtol=1e-4)


def test_bands_follow_the_delta_method(growth, panel):
    new = panel[::60]
    bands = growth.predict(new, se=True)
    assert list(bands) == FIGURES
    expected = by_delta_method(growth, lambda params: mean_at(params, new["t"], new["x"]))
    assert_allclose(bands.iloc[:, :2].T, expected, rtol=1e-6)
    assert_allclose(bands["conf_high"], expected[0] + 1.959964 * expected[1], rtol=1e-6)
    by_component = growth.predict(new, component="all", se=True)
    for k in (1, 2):
        expected = by_delta_method(growth, lambda params, k=k: lines_at(params, new["t"])[k - 1])
        assert_allclose(by_component[k].iloc[:, :2].T, expected, rtol=1e-6)
        assert_frame_equal(growth.predict(new, component=k, se=True), by_component[k])


def test_the_components_means_make_up_the_mean(growth, panel):
    new = panel.assign(t=panel["t"].mask(panel.index == 4))
    means = growth.predict(new, component="all")
    assert_allclose(
        (means * growth.mixing_weights(new)).sum(axis=1, skipna=False), growth.predict(new)
    )
    assert_allclose(growth.predict(new, component=2), means[2])
    assert growth.predict(new[:0], component=[2, 1], se=True).shape == (0, 8)


def test_a_prediction_given_a_groups_past(growth, panel):
    past = pd.DataFrame({"id": [7, 8, 7], "x": [0.5, 0.0, 0.5], "t": [0, 0, 0.4], "y": [1, 5, 1.5]})
    new = pd.DataFrame({"id": [9.0, 7.0], "x": 0.5, "t": 1.5})
    own = past[past["id"] == 7]

    def expected(params):
        logs = stats.norm.logpdf(own["y"], lines_at(params, own["t"]), params[4:6, None]).sum(
            axis=1
        )
        posterior = special.softmax(logs + np.array([0, params[6] + 0.5 * params[7]]))
        return np.r_[mean_at(params, [1.5], 0.5), posterior @ lines_at(params, [1.5])]

    found = growth.predict(new, given=past, se=True)
    assert_allclose(found.iloc[:, :2].T, by_delta_method(growth, expected), rtol=1e-4)
    alone = growth.predict(new[1:].drop(columns="id"), given=own)
    assert_allclose(alone, found["estimate"][1:])
    by_posterior = (growth.predict(component="all") * growth.posterior()).sum(axis=1)
    assert_allclose(growth.predict(given=panel), by_posterior)
    with pytest.warns(MixregWarning, match="No 'id' of newdata occurs in given"):
        assert_allclose(growth.predict(new[:1], given=past), growth.predict(new[:1]))
    with pytest.raises(MixregError, match="need the column 'id'"):
        growth.predict(new.drop(columns="id"), given=past)


def test_margins_of_the_mean_pass_through_means_and_weights(growth, panel):
    t, x = panel["t"].to_numpy(), panel["x"].to_numpy()

    def effects(params):
        steps = [(1e-3, 0), (0, 1e-3)]
        rises = [mean_at(params, t + a, x + b) - mean_at(params, t - a, x - b) for a, b in steps]
        return np.mean(rises, axis=1) / 2e-3

    found = growth.margins(of="mean")
    assert list(found.index) == ["t", "x"]
    assert_allclose(found.iloc[:, :2].T, by_delta_method(growth, effects), rtol=1e-4)
    slopes = growth.tidy().query("part == 'mean' and term == 't'")[["estimate", "std_error"]]
    assert_allclose(growth.margins(of="mean", by_component=True).iloc[:, :2], slopes, rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_bands_and_margins_do_not_depend_on_units(growth, panel, unit):
    other = growth.update(data=panel.assign(y=unit * (panel["y"] + 1e4), t=panel["t"] + 2000))
    for ask in (lambda fit: fit.predict(se=True), lambda fit: fit.margins(of="mean")):
        assert_allclose(ask(other)["std_error"] / unit, ask(growth)["std_error"], rtol=2e-3)
    assert_allclose(other.profile("~ age"), growth.profile("~ age"), rtol=2e-3)


def test_several_responses_have_a_level_of_their_own(lines):
    fit = mixreg("y + z ~ x", lines, K=2)
    bands = fit.predict(lines[:1].assign(x=0.0), component="all", se=True)
    assert_allclose(bands[2, "z", "std_error"], fit.bse["mean", 2, "z", "Intercept"])
    assert list(fit.predict(component=1)) == ["y", "z"]
    effects = fit.margins(of="mean", by_component=True)
    assert_allclose(
        effects.loc[("z", "x", 2), "std_error"], fit.bse["mean", 2, "z", "x"], rtol=1e-5
    )
    assert fit.profile("~ truth")["std_error"].notna().all()


def test_a_coefficient_that_is_not_estimable_spoils_only_what_rests_on_it(lines):
    data = lines.assign(g=lines["g"].mask((lines["truth"] == 1) & (lines["g"] == "c"), "a"))
    fit = mixreg("y ~ x + g", data.assign(y=data["y"] + 30 * data["truth"]), start="truth")
    errors = fit.predict(pd.DataFrame({"x": 0, "g": ["a", "c"]}), component="all", se=True)
    assert errors.xs("std_error", axis=1, level=1).isna().to_numpy().tolist() == [[0, 0], [1, 0]]
    assert fit.margins(of="mean")["std_error"].isna().tolist() == [False, False, True]


def test_a_component_without_the_first_level_has_bands_for_its_own(lines):
    data = lines.assign(g=lines["g"].mask((lines["truth"] == 1) & (lines["g"] == "a"), "b"))
    fit = mixreg("y ~ x + g", data.assign(y=data["y"] + 30 * data["truth"]), start="truth")
    new = pd.DataFrame({"x": 0.5, "g": ["a", "b", "c"]})
    alone = mixreg("y ~ x + g", data[data["truth"] == 1], K=1).predict(new[1:], se=True)
    errors = fit.predict(new, component=1, se=True)["std_error"]
    assert_allclose(errors, [np.nan, *alone["std_error"]], rtol=1e-4)
    assert fit.profile("~ z")["std_error"].between(0.07, 0.1).all()


def test_a_lognormal_mean_moves_with_its_sigma(lines):
    fit = mixreg("exp(z) ~ 1", lines, family="lognormal", dispersion="~ x", K=1)

    def mean(params, x):
        return np.exp(params[0] + np.exp(2 * (params[1] + params[2] * x)) / 2)

    def figures(params):
        x = lines["x"].to_numpy()
        return np.r_[
            mean(params, 1.0), (mean(params, x + 1e-3) - mean(params, x - 1e-3)).mean() / 2e-3
        ]

    found = pd.concat([fit.predict({"x": 1.0}, se=True), fit.margins(of="mean")])
    assert_allclose(found[FIGURES[:2]].T, by_delta_method(fit, figures), rtol=1e-3)


def test_dask_gives_the_same(growth, panel):
    lazy = dd.from_pandas(panel, npartitions=3)
    for options in ({"se": True}, {"component": "all", "se": True}, {"given": panel[:30]}):
        assert_allclose(growth.predict(lazy, **options).compute(), growth.predict(**options))
    fit = growth.update(data=lazy)
    assert_allclose(fit.margins(of="mean").iloc[:, :2], growth.margins(of="mean").iloc[:, :2], 1e-3)
    assert_allclose(fit.classification_table(), growth.classification_table(), atol=1e-4)
    assert_frame_equal(
        fit.posterior(by="group").compute().sort_index(), growth.posterior(by="group"), atol=1e-3
    )
    swapped = fit.relabel(order=[2, 1])
    assert_allclose(swapped.bse, growth.relabel(order=[2, 1]).bse, rtol=1e-3)


def test_with_constant_weights_a_profile_is_the_bch_estimate(panel):
    fit = mixreg("y ~ t", panel, K=2)
    posteriors = fit.posterior().to_numpy()
    confusion = posteriors.T @ posteriors / posteriors.sum(axis=0)[:, None]
    weights = posteriors @ np.linalg.inv(confusion)
    assert (fit.profile("~ cut(age, 4)")["df"] == 3).all()
    assert_allclose(fit.profile("~ age")["estimate"], panel["age"] @ weights / weights.sum(axis=0))


def test_where_classes_are_certain_a_profile_is_their_means(panel):
    data = panel.assign(y=panel["y"] + 50 * panel["k"], age=panel["age"].mask(panel["id"] < 200))
    found = mixreg("y ~ t", data, weights="~ x", K=2, groups="id").profile("~ age + sex")
    subjects = data.drop_duplicates("id")
    ages = [subjects["age"][subjects["k"] == k].dropna() for k in (0, 1)]
    assert_allclose(found.loc["age", FIGURES[:2]], [[a.mean(), a.sem()] for a in ages], rtol=1e-2)
    welch = stats.ttest_ind(*ages, equal_var=False).statistic
    assert_allclose(found.loc["age", "statistic"], welch**2, rtol=2e-2)
    shares = pd.crosstab(subjects["sex"], subjects["k"], normalize="columns")
    assert_allclose(found.loc[["sex[f]", "sex[m]"], "estimate"], shares.to_numpy().ravel())
    assert (found["df"] == 1).all()


def test_a_profile_is_unbiased_where_the_assigned_classes_are_not():
    data = overlapping(20_000)
    fit = mixreg("y ~ t", data, weights="~ x", K=2)
    found, names = fit.profile("~ age + income"), ["age", "income"]
    truth, assigned = (
        data.groupby(k)[names].mean().T.to_numpy().ravel() for k in ("k", fit.labels)
    )
    assert (abs(found["estimate"] - truth) < 3 * found["std_error"]).all()
    assert (abs(assigned - truth)[:2] > 5 * found["std_error"][:2]).all()


def test_a_profile_has_errors_where_the_weights_are_separated():
    data = overlapping(80).assign(y=lambda d: d["t"] + 9 * (d["x"] > 0))
    data["y"] += np.random.default_rng(1).normal(size=80)
    found = mixreg("y ~ t", data, weights="~ x", K=2).profile("~ age")
    classes = data.groupby(data["x"] > 0)["age"]
    assert_allclose(found[FIGURES[:2]].T, [classes.mean(), classes.sem()], rtol=0.05)


def test_the_errors_match_the_scatter_between_samples():
    new, draws = pd.DataFrame({"x": [0.0], "t": 1.0}), []
    for seed in range(60):
        fit = mixreg("y ~ t", overlapping(600, seed), weights="~ x", K=2, n_jobs=1)
        tables = [fit.profile("~ age + income"), fit.predict(new, se=True), fit.margins(of="mean")]
        draws.append(np.vstack([table[FIGURES[:2]] for table in tables]))
    estimates, errors = np.transpose(draws)
    assert_allclose(estimates.std(axis=1) / errors.mean(axis=1), 1, atol=0.25)


def test_a_profile_counts_case_weights_as_repeated_rows():
    data = overlapping(300).assign(times=np.arange(300) % 3)
    repeated = data.loc[data.index.repeat(data["times"])].reset_index()
    for cov_type in ("observed", "sandwich"):
        fit = mixreg("y ~ t", data, weights="~ x", K=2, case_weights="times", cov_type=cov_type)
        expected = fit.update(data=repeated, case_weights=None).profile("~ age + income")
        assert_allclose(fit.profile("~ age + income")[FIGURES], expected[FIGURES], atol=2e-3)


def test_a_loaded_fit_takes_the_frame_to_profile(growth, panel, tmp_path):
    loaded = load(growth.save(tmp_path / "fit.mixreg"))
    with pytest.raises(MixregError, match="Pass the frame as data="):
        loaded.profile("~ age")
    assert_frame_equal(loaded.profile("~ age", panel[::-1]), growth.profile("~ age"))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.predict(component=0), r"component must be one of \[1, 2\]"),
        (lambda fit: fit.predict(se=0.9), "pass level="),
        (lambda fit: fit.predict(given=overlapping(5).drop(columns="y")), "no column 'y'"),
        (lambda fit: fit.update(groups=None).predict(given=overlapping(5)), "Fit with groups="),
        (lambda fit: fit.margins(of="means"), "Did you mean 'mean'"),
        (lambda fit: fit.update("y ~ 1").margins(of="mean", by_component=True), "no covariate"),
        (lambda fit: fit.profile("~ log(y + 9)"), "uses the response"),
        (lambda fit: fit.profile("~ 1"), "needs a variable"),
        (lambda fit: fit.profile("~ age", overlapping(5)), "must have the fitted rows"),
    ],
)
def test_what_is_refused(growth, ask, message):
    with pytest.raises(MixregError, match=message):
        ask(growth)

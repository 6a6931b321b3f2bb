"""What real tables do to a mixture: rounding, heaps, steep weights, misfit and survey weights."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

from mixreg import MixregError, MixregWarning, mixreg


def noted(fit, *phrases):
    return [all(phrase in note for phrase in phrases) for note in fit.notes]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_one_poisson_regression_is_one_component():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal(300)
        fit = mixreg("y ~ x", {"x": x, "y": rng.poisson(np.exp(1 + x / 2))}, family="poisson")
        assert (fit.K, fit.notes) == (1, [])


@pytest.mark.parametrize("criterion", ["slope", "aic", 0])
def test_no_criterion_picks_a_model_that_cannot_be_identified(lines, criterion):
    data = lines.assign(works=np.where(lines["z"] > lines["x"], "yes", "no"))
    fit = mixreg("works ~ x", data, family="binomial", K=[1, 2, 3], criterion=criterion)
    assert fit.K == 1
    assert "success: works = yes" in str(fit.summary())
    with pytest.warns(MixregWarning, match="cannot be identified"):
        assert noted(mixreg("works ~ x", data, family="binomial", K=2), "identified")[0]


def test_an_imputed_rating_changes_nothing(rng):
    x = rng.standard_normal(500)
    data = pd.DataFrame({"x": x, "y": (3 + 0.6 * x + rng.standard_normal(500)).round().clip(1, 5)})
    clean = mixreg("y ~ x", data)
    data.loc[data.query("y == 3").index[0], "y"] = data["y"].mean()
    imputed = mixreg("y ~ x", data)
    assert imputed.K == clean.K
    assert imputed.llf == pytest.approx(clean.llf, abs=3)
    assert imputed.selection.table["llf"].max() < -500


@pytest.mark.parametrize("seed", range(3))
def test_whole_numbers_on_whole_numbers(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(50, 15, 90).round()
    assert mixreg("y ~ x", {"x": x, "y": rng.normal(x, 2).round()}).K == 1


def test_a_heap_is_worth_no_more_than_its_cell(rng):
    x = rng.standard_normal(2000)
    amounts = np.exp(rng.normal(3 + x / 3)).round().clip(1) * (rng.random(2000) < 0.75)
    fit = mixreg("log1p(y) ~ x", {"x": x, "y": amounts}, K=2)
    assert np.exp(fit.logpdf()[amounts == 0]).max() * np.log(2) < 1
    assert noted(fit, "spike", "inflate=0")[0]
    assert fit.pvalues["mean", 1].isna().all()
    row = fit.selection.table.iloc[0]
    assert_allclose([row["llf"], row["bic"], fit.logpdf().sum()], [fit.llf, fit.bic, fit.llf])


def test_the_ridge_yields_to_weights_that_must_be_steep(rng):
    year = np.r_[np.linspace(-800_000, 0, 300), np.arange(1700, 2020)]
    value = np.where(year < 1900, 250, 300 + 0.9 * (year - 1900)) + rng.normal(0, 3, len(year))
    fit = mixreg("value ~ year", {"year": year, "value": value}, weights="~ year", K=2)
    assert fit.predict({"year": 2019}).item() == pytest.approx(407, abs=3)


def test_no_component_is_trusted_far_outside_its_rows(rng):
    x = np.exp(rng.normal(0, 3, 300))
    y = np.where((x < 0.1) & (rng.random(300) < 0.9), 20 - 150 * x, 10) + rng.normal(0, 0.3, 300)
    fit = mixreg("y ~ x", {"x": x, "y": y}, K=2)
    assert fit.predict().min() > 0
    assert fit.logpdf().sum() == pytest.approx(fit.llf)


def test_one_gaussian_regression_has_the_exact_t_interval(lines):
    train, new = lines[:30], lines[30:40]
    expected = smf.ols("y ~ x + z + g", train).fit().get_prediction(new).conf_int(True, 0.1)
    fit = mixreg("y ~ x + z + g", train, K=1)
    assert_allclose(fit.interval(new, 0.9), expected)
    assert_allclose(fit.hdr(new, 0.9), expected, atol=1e-5)


def test_the_order_of_rows_and_the_units_leave_the_search_alone(lines):
    data = lines.assign(y=np.exp(lines["z"]))[:120]
    tables = [
        mixreg("y ~ x", rows, weights="~ x").selection.table[["llf", "selected"]].astype(float)
        for rows in (data, data[::-1], data.assign(x=2.54 * data["x"] + 10))
    ]
    assert_allclose(tables[1], tables[0], atol=1e-3)
    assert_allclose(tables[2], tables[0], atol=1e-3)


@pytest.mark.parametrize("seed", [1, 4])
def test_a_rare_component_among_many_rows(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(100_000)
    y = x + rng.standard_normal(100_000)
    y[:300] = 3 + x[:300] + 0.3 * rng.standard_normal(300)
    fit = mixreg("y ~ x", {"x": x, "y": y}, K=[1, 2, 3], criterion="bic").select(K=2)
    assert_allclose(fit.params["mean", 2], [3, 1], atol=0.1)


def test_overdispersion_is_named_first(rng):
    x = rng.standard_normal(2000)
    counts = rng.poisson(np.exp(2 + x / 3) * rng.gamma(1, 1, 2000))
    assert noted(mixreg("y ~ x", {"x": x, "y": counts}, family="poisson", K=2), "'negbin'")[0]


def test_heavy_tails_and_excess_zeros_are_named(rng):
    x = rng.standard_normal(2000)
    tails = mixreg("y ~ x", {"x": x, "y": x + rng.laplace(size=2000).clip(-6, 6)}, K=1)
    assert noted(tails, "heavy tails", "'student'") == [True]
    counts = rng.poisson(2, 2000) * (rng.random(2000) < 0.8)
    assert any(noted(mixreg("y ~ x", {"x": x, "y": counts}, family="poisson", K=1), "inflate=0"))


def test_subjects_who_differ_by_degree(rng):
    subject, day = np.divmod(np.arange(180), 10)
    y = rng.normal(0, 25, 18)[subject] + day * rng.normal(10, 6, 18)[subject]
    data = {"subject": subject, "day": day, "y": rng.normal(y, 25)}
    fit = mixreg("y ~ day", data, groups="subject")
    assert fit.labels.value_counts().min() >= 20
    assert noted(fit, "random=")[0]


def test_a_close_rival_is_named(rng):
    y = np.repeat([-6.0, 0, 6], 100) + np.tile(np.r_[noise := rng.standard_normal(50), -noise], 3)
    fits = [mixreg("y ~ 1", {"y": y}, K=2, seed=seed) for seed in range(4)]
    assert any(any(noted(fit, "nearly as well", "modes")) for fit in fits)


def test_survey_weights_are_not_frequencies(lines, rng):
    lines["w"] = rng.uniform(500, 4000, 300)
    for argument in ("case_weights", "weights"):
        with pytest.raises(MixregError, match=r"survey weights.*importance_weights="):
            mixreg("y ~ x", lines, **{argument: "w"})


def test_an_empty_cell_withholds_only_what_it_touches(lines, rng):
    upper = (rng.random(300) < expit(lines["x"])) & (lines["g"] != "c")
    fit = mixreg("y ~ 1", lines.assign(y=lines["z"] + 9 * upper), weights="~ g + x", K=2)
    assert fit.shares().notna().all(axis=None)
    errors = fit.margins()["std_error"]
    assert errors.index[errors.isna()].tolist() == [("g[T.c]", 2)]


def test_a_verdict_names_a_clear_held_out_loss(lines, tmp_path):
    fit = mixreg("y ~ x", lines, weights="~ x", K=[1, 2, 3])
    assert str(fit.oracle(replicates=0).summary()).split("\n")[1].startswith("The data support")
    worse = fit.select(K=1)
    oracle = worse.oracle(replicates=0)
    page = worse.report(tmp_path / "page.html", oracle).read_text()
    assert page.index("Do not rely on K = 1") < page.index("log-likelihood")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 2}, "Did you mean 'K'"),
        ({"family": "negative_binomial"}, "Did you mean 'negbin'"),
        ({"formula": "I(y * 1e90) ~ I(x / 1e90)"}, "Rescale"),
        (
            {"formula": "share ~ x", "family": "binomial", "case_weights": "truth"},
            r"cbind\(round\(share \* truth\), round\(\(1 - share\) \* truth\)\)",
        ),
    ],
)
def test_a_slip_gets_its_remedy(lines, arguments, message):
    with pytest.raises(MixregError, match=message):
        mixreg(**{"formula": "y ~ x", "data": lines.assign(share=0.5)} | arguments)

"""The tables of a fit, and results that are relabelled or fitted again."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import stats

from mixreg import MixregError, compare, load, mixreg

NAMES = ["top & <b>", "low_1", "mid $"]


@pytest.fixture(scope="module")
def panel():
    """Subjects with 1 to 5 rows each, in shuffled order."""
    rng = np.random.default_rng(0)
    units = pd.DataFrame({"id": [f"s{at:03}" for at in range(120)], "k": rng.integers(0, 3, 120)})
    units["x"] = rng.normal(size=120) + 0.5 * units["k"]
    data = units.loc[units.index.repeat(rng.integers(1, 6, 120))].reset_index(drop=True)
    data["t"], data["b"] = data.groupby("id").cumcount(), rng.random(len(data)) < 0.5
    data["y"] = rng.normal(data["k"] * (2 + 0.5 * data["t"]))
    return data.sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def fit(panel):
    return mixreg("y ~ t", panel, weights="~ x", K=range(1, 5), groups="id").select(K=3)


@pytest.fixture
def reloaded(tmp_path):
    return lambda fit: load(fit.save(tmp_path / "fit.mixreg"))


def test_the_tables_of_classes_count_subjects(fit, panel, reloaded):
    subjects = fit.posterior().groupby(panel["id"]).first()
    for found in (fit.posterior(by="group"), reloaded(fit).posterior(by="group")):
        assert_frame_equal(found, subjects, check_index_type=False)
    assert_frame_equal(fit.posterior(panel, by="group"), subjects, check_index_type=False)
    assigned = subjects.idxmax(axis=1)
    assert_allclose(fit.classification_table(), subjects.groupby(assigned).mean())
    entropy = 1 - stats.entropy(subjects, axis=1).mean() / np.log(3)
    row, glance = fit.selection.table.iloc[2], fit.glance().iloc[0]
    assert_allclose(
        [fit.entropy, row["entropy"], glance["entropy"], reloaded(fit).entropy], entropy
    )
    assert_allclose([row["smallest_share"], glance["smallest_share"]], subjects.mean().min())
    sizes = assigned.value_counts().sort_index()
    assert f"entropy {entropy:.3f}" in str(fit.summary())
    assert f"groups by likeliest component: {', '.join(map(str, sizes))}" in str(fit.summary())
    assert fit.select(K=1).entropy == 1


def test_a_file_of_format_1_has_an_entropy_and_can_be_fitted_again():
    old = load(Path(__file__).parents[1] / "fixtures/format_1/regression/groups.mixreg")
    posteriors = old.posterior(by="group")
    assert old.entropy == pytest.approx(
        1 - stats.entropy(posteriors, axis=1).mean() / np.log(old.K)
    )
    again = old.update()
    assert (again.n_params, again.llf) == (old.n_params, pytest.approx(old.llf, abs=0.01))


def test_another_order_is_the_same_model(fit, panel):
    other = fit.relabel(order=[3, 1, 2])
    assert_allclose(other.logpdf(), fit.logpdf())
    assert_allclose(other.posterior(), fit.posterior()[[3, 1, 2]], atol=1e-12)
    assert_allclose(other.shares(), fit.shares().loc[[3, 1, 2]], rtol=1e-6)
    assert_allclose(other.bse["mean", 1], fit.bse["mean", 3], rtol=1e-6)
    assert_allclose(other.params["weights", 2], -fit.params["weights", 3])
    assert_allclose(other.select(K=2).params, fit.select(K=2).params)


def test_another_baseline_changes_only_the_log_odds(fit):
    other = fit.relabel(baseline=2)
    assert other.params["weights"].index.unique("component").tolist() == [1, 3]
    contrast = fit.wald_test("x", components=[2, 3], part="weights").iloc[0]
    at = "weights", 3, "", "x"
    assert_allclose([other.params[at], other.bse[at]], contrast.iloc[:2], rtol=1e-6)
    for ask in (
        lambda fit: fit.wald_test(part="weights")["statistic"],
        lambda fit: fit.margins(),
        lambda fit: fit.predict(se=True),
        lambda fit: fit.profile("~ k"),
    ):
        assert_allclose(ask(other), ask(fit), rtol=1e-3, atol=1e-9)
    draws, before = (each.bootstrap(5).draws["weights"] for each in (other, fit))
    assert_allclose(draws[3], before[3] - before[2], atol=1e-9)
    assert "Log-odds, 3 vs 2" in str(other.summary())


def test_names_and_order_survive_saving_and_reach_every_table(fit, panel, reloaded):
    named = fit.relabel(order=[3, 1, 2], names=NAMES, baseline="low_1")
    loaded = reloaded(named)
    assert_frame_equal(loaded.tidy(), named.tidy())
    assert str(loaded.summary()) == str(named.summary())
    tables = [loaded.posterior(), loaded.posterior(by="group"), loaded.mixing_weights()]
    tables += [loaded.predict(component="all"), loaded.classification_table().T, loaded.shares().T]
    assert all(list(table) == NAMES for table in tables)
    tables = [loaded.params, loaded.margins(), loaded.margins(of="mean", by_component=True)]
    tables += [loaded.profile("~ k", panel), loaded.bootstrap(2).bse]
    assert all(list(table.index.unique("component")) == NAMES for table in tables)
    assert (loaded.labels == fit.labels.map({3: NAMES[0], 1: NAMES[1], 2: NAMES[2]})).all()
    assert ".posterior_low_1" in loaded.augment()
    assert_allclose(loaded.predict(component="low_1"), fit.predict(component=1))
    assert_allclose(loaded.wald_test(components=NAMES[1:]), fit.wald_test(components=[1, 2]), 1e-6)
    for summary in (loaded.summary(), loaded.summary(wide=True), compare(loaded)):
        assert all(name in summary.as_text() for name in NAMES)
        assert "<b>" not in summary.as_html()
        assert r"low\_1" in summary.as_latex()
    back = loaded.relabel(order=["low_1", "mid $", NAMES[0]])
    assert_allclose(back.params, fit.params)


@pytest.mark.parametrize(
    "kind", ["data", "weights", "coefficients", "residuals", "rootogram", "trajectories"]
)
def test_names_reach_every_plot(fit, kind):
    ax = fit.relabel(names=NAMES).plot(kind)
    texts = ax.get_yticklabels()[::-1] if kind == "rootogram" else ax.get_legend().get_texts()
    assert [text.get_text().split(" (")[0].replace("\\", "") for text in texts] == NAMES
    pyplot.close(ax.figure)


def test_trajectories_join_each_subjects_rows_in_time(fit, panel):
    ax = fit.plot("trajectories")
    paths = sorted(path.vertices.tolist() for path in ax.collections[0].get_paths())
    subjects = panel.sort_values("t").groupby("id")
    assert paths == sorted(rows[["t", "y"]].to_numpy().tolist() for _, rows in subjects)
    sizes = fit.posterior(by="group").idxmax(axis=1).value_counts()
    assert ax.get_legend().get_texts()[0].get_text() == f"1 ({sizes[1]})"
    band = fit.predict(pd.DataFrame({"t": [4], "x": 0}), component=3, se=True)
    assert ax.collections[3].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        band["conf_high"][0]
    )
    pyplot.close(ax.figure)


def test_update_is_the_call_with_its_changes(panel, reloaded):
    data = panel.assign(times=1 + (panel["k"] == 1), y=panel["y"].mask(panel.index == 3))
    options = {"K": 2, "groups": data["id"].to_numpy(), "case_weights": "times", "seed": 3}
    first = mixreg("y ~ t + b", data, shared="~ b", **options)
    expected = mixreg("y ~ t + b", data, shared="~ b", covariance="tied", **options)
    for each in (first, reloaded(first), pickle.loads(pickle.dumps(first))):
        assert_series_equal(each.update(covariance="tied").params, expected.params)
    assert first.update(K=3, weights="~ x").n_params == 14
    assert b"s119" in pickle.dumps(first.update(groups="id"))
    assert b"unused" not in pickle.dumps(first.update(data=data.assign(other="unused")))


@pytest.mark.parametrize(
    ("given", "formula"),
    [
        (". ~ . + I(.5 * x)", "y ~ t + b + I(.5 * x)"),
        ("~ . - b", "y ~ t + b - b"),
        ("exp(.) ~ .*x", "exp(y) ~ (t + b)*x"),
        ("y ~ x", "y ~ x"),
    ],
)
def test_a_dot_in_update_is_what_was_there(panel, given, formula):
    assert mixreg("y ~ t + b", panel, K=1).update(given).formula == formula


def test_update_keeps_what_was_selected(fit):
    assert fit.update(weights="~ . + I(x^2)").selection.table["K"].tolist() == [3]
    assert fit.select(criterion="icl").update().selection.table["K"].tolist() == [1, 2, 3, 4]


def test_only_ratios_are_exponentiated(fit, panel):
    plain, ratios = fit.tidy(), fit.tidy(exponentiate=True)
    is_ratio, ends = plain["part"] == "weights", ["estimate", "conf_low", "conf_high"]
    assert ratios["exponentiated"].equals(is_ratio)
    assert_allclose(ratios[ends], plain[ends].mask(is_ratio, np.exp(plain[ends])))
    assert_allclose(ratios["statistic"], fit.tvalues)
    assert_allclose(fit.tvalues["mean"], (fit.params / fit.bse)["mean"])
    counts = mixreg("k ~ b", panel, K=1, family="poisson").tidy(exponentiate=True)
    means = panel.groupby("b")["k"].mean()
    assert_allclose(counts["estimate"], [means[False], means[True] / means[False]], rtol=1e-6)
    logged = mixreg("log(k + 1) ~ x", panel, K=1).tidy(exponentiate=True)
    assert logged["exponentiated"].tolist() == [True, True, False]


def cells(summary, name):
    return [line.split()[1:] for line in str(summary).splitlines() if line.startswith(f"{name} ")]


def test_a_wide_summary_has_a_column_for_each_component(fit):
    (row,) = cells(fit.summary(wide=True), "t")
    slopes = fit.tidy().query("term == 't'")
    assert_allclose(np.array(row[::2], float), slopes["estimate"], atol=1e-3)
    assert_allclose(
        [float(text.strip("()*")) for text in row[1::2]], slopes["std_error"], atol=1e-3
    )
    assert [text.endswith("***") for text in row[1::2]] == (slopes["p_value"] < 0.001).tolist()


def test_compare_has_a_column_for_each_fit(fit, panel):
    fits = {"one": fit.select(K=1), "three": fit, "more": fit.update(". ~ . + b")}
    table = compare(fits)
    assert cells(table, "BIC") == [[f"{each.bic:.2f}" for each in fits.values()]]
    assert [len(row) for row in cells(table, "t")] == [6, 4, 4]
    assert [len(row) for row in cells(table, "b[T.True]")] == [2, 2, 2]
    assert "cannot be compared" not in str(table)
    assert str(compare(*fits.values(), names=list(fits))) == str(table)
    assert not cells(compare(fit, estimates=False), "t")
    assert "cannot be compared" in " ".join(str(compare(fit, fit.update("exp(.) ~ ."))).split())


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.relabel(order=[1, 1, 2]), "must list each of"),
        (lambda fit: fit.relabel(order=[0, 1, 2]), r"must be one of \[1, 2, 3\]"),
        (lambda fit: fit.relabel(names=["a", "b"]), "a list of 3 names"),
        (lambda fit: fit.relabel(names={1: "2"}), "must differ"),
        (lambda fit: fit.relabel(names=[3, 2, 1]), "pass order="),
        (lambda fit: fit.relabel(baseline="low"), "baseline must be one of"),
        (lambda fit: fit.update(k=2), "Did you mean 'K'"),
        (lambda fit: fit.posterior(by="subject"), "by must be one of"),
        (lambda fit: fit.update(groups=None).posterior(by="group"), "needs a fit with groups="),
        (lambda fit: fit.update(groups=None).plot("trajectories"), "Fit with groups="),
        (lambda fit: compare(fit, fit.tidy()), "results of mixreg"),
        (lambda fit: compare(fit, fit, names=["a"]), "each of the 2 fits"),
    ],
)
def test_what_is_refused(fit, ask, message):
    with pytest.raises(MixregError, match=message):
        ask(fit)


def test_a_tied_spread_is_printed_once(fit):
    tied = fit.update(covariance="tied")
    assert [len(row) for row in cells(tied.summary(wide=True), "sigma")] == [2]
    assert str(tied.summary()).count("sigma") == 1


def test_censoring_shows_in_the_title_and_in_the_plot(lines):
    fit = mixreg("y ~ x", lines, censored=(0, None), K=1)
    assert "One censored Gaussian regression" in str(fit.summary())
    assert f"{(lines['y'] <= 0).mean():.0%} censored" in str(fit.summary())
    censored, seen = (each.get_offsets() for each in fit.plot("data").collections[:2])
    assert (len(censored), len(seen)) == ((lines["y"] <= 0).sum(), (lines["y"] > 0).sum())
    pyplot.close("all")


def test_a_smooth_term_has_its_curve_in_the_panel(lines):
    fit = mixreg("y ~ z + s(x)", lines, K=1)
    (ax,) = [ax for ax in fit.plot().axes if ax.get_title("left") == "Curves"]
    x, y = ax.lines[0].get_data()
    assert_allclose(y, fit.predict({"x": x, "z": lines["z"].quantile(0.5, "lower")}))
    pyplot.close("all")


def test_a_rivals_long_formula_is_named_by_what_it_changes(lines):
    formulas = ["y ~ x + I(x^2) + I(x^3)", "y ~ x + I(x^2) + I(x^3) + truth + I(z + x)"]
    summary = mixreg(formulas, lines, K=1).select(formula=formulas[0]).summary()
    assert "picks 1 (with truth and I(z + x))" in " ".join(str(summary).split())

import numpy as np
import pytest

from mixreg import Control, MixregError, datasets, mixreg


@pytest.fixture(scope="module")
def fit():
    return mixreg("y ~ x", datasets.simulate("P", seed=3), weights="~ x")


def test_the_default_calibrates_kappa(fit):
    selection = fit.selection
    assert (fit.K, selection.clipped) == (2, False)
    assert selection.kappa == 2 * selection.minimal_slope
    assert selection.table["llf"].is_monotonic_increasing
    assert selection.table["n_params"].tolist() == [5 * K - 2 for K in range(1, 10)]
    assert f"kappa = {selection.kappa:.2f}, unchanged from" in str(fit.summary())


def test_the_range_of_kappa_is_exact(fit):
    low, high = fit.selection.kappa_range
    assert [
        fit.select(criterion=k).K == 2
        for k in (0.999 * low, 1.001 * low, 0.999 * high, 1.001 * high)
    ] == [False, True, True, False]


@pytest.mark.filterwarnings("ignore:The largest K")
@pytest.mark.parametrize("name", ["aic", "bic", "icl"])
def test_information_criteria(fit, name):
    values = [getattr(fit.select(K=K), name) for K in range(1, 10)]
    assert fit.selection.table[name].tolist() == pytest.approx(values)
    assert np.argmin(values) + 1 == fit.select(criterion=name.upper()).K


def test_the_theorems_penalty(lines):
    fit = mixreg("y ~ x", lines, K=[1, 2, 3], criterion="theorem", control=Control(kappa=2, C=1))
    assert fit.selection.kappa == pytest.approx(2 * (1 + np.log(300)))


def test_a_guard_is_announced():
    fit = mixreg("Equivalence ~ NO", datasets.load("ethanol"), weights="~ NO")
    assert fit.selection.clipped
    assert fit.selection.kappa == pytest.approx(np.log(88) / 2)
    assert "at its bound" in str(fit.summary())


def test_cross_validation_scores_held_out_rows(lines):
    fit = mixreg("y ~ x", lines[:12], K=1, criterion="cv", control=Control(folds=12))
    refits = [
        mixreg("y ~ x", lines[:12].drop(row), K=1).logpdf(lines.loc[[row]]).item()
        for row in range(12)
    ]
    assert fit.selection.table["cv_loss"].item() == pytest.approx(-sum(refits))


def test_a_collection_of_formulas_and_covariances(lines):
    fit = mixreg(
        ["y ~ 1", "y ~ x", "y ~ x + z"],
        lines,
        weights=["~ 1", "~ x"],
        K=range(1, 6),
        covariance=["full", "tied", "diag"],
    )
    assert len(fit.selection.table) == 3 * 2 * 5 * 2  # with one response, "diag" is "full"
    assert (fit.formula, fit.weights_formula, fit.K, fit.covariance) == ("y ~ x", "~ x", 2, "tied")
    other = fit.select(formula="y~x+z", covariance="full")
    assert (other.K, other.n_params) == (2, 10)
    assert "as asked" in str(other.summary())
    with pytest.raises(MixregError, match="No model has K=7"):
        fit.select(K=7)


def test_one_wild_row_does_not_decide_cross_validation(lines):
    lines.loc[0, "y"] = 15
    assert mixreg("y ~ x", lines, weights="~ x", K=range(1, 6), criterion="cv").K in (2, 3)


def test_cross_validation_splits_a_table_of_counts():
    rng = np.random.default_rng(0)
    y, count = np.unique(rng.poisson(rng.choice([1, 6], 2000)), return_counts=True)
    fit = mixreg("y ~ 1", {"y": y}, K=2, family="poisson", case_weights=count, criterion="cv")
    assert fit.selection.table["cv_loss"].item() == pytest.approx(-fit.llf, abs=10)


def test_models_that_cannot_win_stop_early_on_large_data():
    data = datasets.simulate("P", 120_000)
    fit = mixreg("y ~ x", data, weights="~ x", K=range(1, 6))
    assert fit.selection.table["status"].tolist()[:3] == ["converged", "converged", "rough"]
    assert fit.llf == pytest.approx(mixreg("y ~ x", data, weights="~ x", K=2).llf, abs=1e-3)
    assert not fit.select(K=3).converged
    assert fit.update(K=3).converged

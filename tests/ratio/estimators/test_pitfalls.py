import numpy as np
import pytest
from numpy.testing import assert_allclose

from mixreg.core.workers import Workers
from mixreg.ratio.estimators.fitting import fit_ratio
from mixreg.ratio.estimators.grids import GridAxis, ladder, search


@pytest.mark.parametrize("clip", ["values", "coefficients"])
@pytest.mark.parametrize(("n", "m"), [(100, 1000), (1000, 100)])
def test_sorted_rows(n, m, clip, shifted):
    train, test, truth = shifted(n, m)
    fit = fit_ratio(np.sort(train, axis=0), np.sort(test, axis=0), clip=clip, centers=40)
    assert np.mean((fit.predict(train) - truth) ** 2) < 0.3 * truth.var()


def test_row_order_matters_only_through_the_centres(shifted):
    train, test, _ = shifted(100, 1000)
    options = {"centers": test[:30], "bandwidth": [0.3, 1, 3]}
    ordered = fit_ratio(np.sort(train, axis=0), np.sort(test, axis=0), **options)
    assert_allclose(ordered.predict(train), fit_ratio(train, test, **options).weights, atol=1e-8)


@pytest.mark.parametrize(("n", "m"), [(100, 1000), (1000, 100)])
def test_one_law_with_unequal_sizes(n, m, figures):
    errors, divergences = [], []
    for seed in range(10):
        train, test = np.split(np.random.default_rng(seed).standard_normal((n + m, 2)), [n])
        fit = fit_ratio(train, test)
        assert not fit.outside
        errors.append(np.mean((fit.weights - 1) ** 2))
        divergences.append([getattr(figures(fit, train, test), kind) for kind in ("pearson", "kl")])
    assert np.mean(errors) < 0.02
    assert (np.mean(divergences, axis=0) < 0.03).all()


def test_disjoint_supports_are_reported():
    rng = np.random.default_rng(0)
    train, test = rng.standard_normal((2, 300, 50))
    angles = rng.uniform(0, 2 * np.pi, 300)
    ring = 9 * np.column_stack([np.cos(angles), np.sin(angles)]) + train[:, :2] / 2
    for pair in [
        (train[:, 0], test[:, 0] + 10),
        (train, test + 10 * (np.arange(50) == 3)),
        (train, test + 1.5),
        (ring, test[:, :2]),
    ]:
        assert fit_ratio(*pair, centers=10).outside > 0.4


def test_fifty_columns_do_no_worse_than_constant_weights(shifted):
    errors = []
    for seed in range(20):
        train, test, truth = shifted(200, 200, 50, seed)
        weights = fit_ratio(train, test).weights
        errors.append([np.mean((weights / weights.mean() - truth) ** 2), np.mean((1 - truth) ** 2)])
    ours, constant = np.mean(errors, axis=0)
    assert ours < 1.05 * constant


def test_a_gross_value_does_not_hide_its_column(shifted):
    train, test, truth = shifted(500, 500, 2)
    train[0, 0] = 1e6
    assert np.mean((fit_ratio(train, test).weights - truth)[1:] ** 2) < 0.3 * truth.var()


def test_a_grid_grows_while_its_edge_wins():
    def score(bandwidths, penalties):
        return (np.log2(bandwidths[:, None] / 16) ** 2 + np.log10(penalties / 1e-4) ** 2)[..., None]

    def best(*axes):
        tuning = search("", score, *axes, Workers(), columns=("score",))
        return tuning.best("bandwidth"), tuning.best("penalty")

    assert_allclose(best(ladder(1, 2, -1, 1, (-9, 9)), ladder(1, 10, -1, 1, (-9, 9))), [16, 1e-4])
    assert_allclose(best(ladder(1, 2, -1, 1, (-2, 2)), GridAxis(np.array([1.0, 2.0]))), [4, 1])


def test_divergences_approach_their_true_values(shifted, figures):
    train, test, _ = shifted(20_000, 10_000)
    fit = fit_ratio(train, test, centers=30)
    pearson = (np.exp(0.25 / 1.51) / np.sqrt(0.49 * 1.51) - 1) / 2
    kl = -np.log(0.7) + (0.49 + 0.25 - 1) / 2
    assert figures(fit, train, test).pearson == pytest.approx(pearson, rel=0.08)
    assert figures(fit, train, test).kl == pytest.approx(kl, rel=0.08)
    assert abs(fit.tuning.best("gain") - pearson) < 3 * fit.tuning.best("gain_se")


def test_balance_and_summary_match_their_definitions(shifted, figures):
    train, test, _ = shifted(d=2)
    train, test = 5 * train + 100, 5 * test + 100
    fit = fit_ratio(train, test)
    balance, summary = figures(fit, train, test).balance, figures(fit, train, test)
    moved = np.average(train, axis=0, weights=fit.weights)
    assert_allclose(balance["weighted_mean"], moved)
    assert_allclose(
        balance["after"], (test.mean(0) - moved) / np.sqrt((train.var(0) + test.var(0)) / 2)
    )
    variance = np.cov(train.T, aweights=fit.weights, bias=True).diagonal()
    assert_allclose(balance["variance_ratio_after"], test.var(axis=0) / variance)
    assert summary.ess == pytest.approx(300 / (1 + fit.weights.var() / summary.mean**2))
    assert summary.quantiles[3] == pytest.approx(np.median(fit.weights))

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from mixreg import Mixture
from mixreg.mixture.inference.divergences import divergences
from mixreg.mixture.inference.population import even_units
from mixreg.mixture.sample import Sample


def rows_at(x, **more):
    design = np.array([np.ones_like(x), x])
    return Sample(design, design, **more)


def measured(truth, fit, rows, rho=0.5):
    return divergences(truth, rows, [(fit, rows)], rho, np.random.default_rng(0))[0]


def by_summation(s, t, rho, step=1.0):
    terms = (
        special.rel_entr(s, t),
        special.rel_entr(s, (1 - rho) * s + rho * t) / rho,
        (np.sqrt(s) - np.sqrt(t)) ** 2,
    )
    return [term.sum(axis=0).mean() * step for term in terms]


def density(mixture, x, y):
    weights = special.softmax(mixture.gate @ [np.ones_like(x), x], axis=0)
    parts = zip(weights, mixture.coef[:, 0], mixture.sigma[:, 0, 0], strict=True)
    return sum(w * stats.norm.pdf(y[:, None], a + b * x, sd) for w, (a, b), sd in parts)


@pytest.mark.parametrize("rho", [0.1, 0.5, 0.9])
@pytest.mark.parametrize(
    "fit",
    [
        Mixture([[8.01, -15], [0.6, 0.41]], [[0, 0], [-7, 15.1]], [0.55, 0.61]),
        Mixture([[6, -7]], [[0, 0]], [1.4]),
    ],
    ids=["near", "far"],
)
def test_risks_match_quadrature(fit, rho):
    truth = Mixture([[8, -15], [0.6, 0.4]], [[0, 0], [-7, 15]], [0.55, 0.6])
    x, y = np.linspace(0, 1, 50), np.arange(-14, 16, 0.02)
    expected = by_summation(density(truth, x, y), density(fit, x, y), rho, 0.02)
    assert measured(truth, fit, rows_at(np.tile(x, 2000)), rho) == pytest.approx(expected, rel=0.03)


def test_counts_match_summation():
    truth, fit = (Mixture([[a, 0]], [[0, 0]], family="poisson") for a in np.log([3, 4]))
    s, t = (stats.poisson.pmf(np.arange(60)[:, None], mean) for mean in (3, 4))
    found = measured(truth, fit, rows_at(np.zeros(50_000)))
    assert found == pytest.approx(by_summation(s, t, 0.5), rel=0.03)


def test_a_group_counts_as_one_unit():
    truth, fit = (Mixture([[a, 0]], [[0, 0]], [1]) for a in (0, 0.2))
    rows = rows_at(np.zeros(60_000), groups=np.arange(60_000) // 3)
    assert measured(truth, fit, rows)[0] == pytest.approx(3 * 0.2**2 / 2, rel=0.04)


def test_the_truth_has_no_risk_and_a_missing_fit_has_nan():
    truth, rows = Mixture([[0, 1]], [[0, 0]], [1]), rows_at(np.zeros(10))
    assert measured(truth, truth, rows) == pytest.approx([0, 0, 0], abs=1e-12)
    assert np.isnan(measured(truth, None, rows)).all()


def test_even_units_repeat_rows_by_their_case_weights():
    rows = replace(rows_at(np.zeros(4)), weights=np.array([0.0, 3, 1, 2]))
    assert even_units(rows, 6, np.random.default_rng(0)).tolist() == [1, 1, 1, 2, 3, 3]

import numpy as np
import pytest
import statsmodels.api as sm

from mixreg.selection import slope
from mixreg.selection.candidates import Candidate, Candidates
from mixreg.selection.criteria import CRITERIA, choose

DIMENSIONS = 5.0 * np.arange(1, 21) - 2


def curve(seed, minimal=0.8):
    """Contrasts with a bias that ends at the fourth model."""
    gains = (
        np.random.default_rng(seed).gamma(40, 5 * minimal / 40, 20)
        + np.r_[0, 900, 200, 60, [0] * 16]
    )
    return -gains.cumsum()


def collection(contrasts, n=2000, dimensions=DIMENSIONS):
    pairs = enumerate(zip(dimensions, -contrasts, strict=False), 1)
    losses = contrasts + 2 * dimensions[: len(contrasts)]
    return Candidates([Candidate({}, K, *pair) for K, pair in pairs], n, held_out=(losses, None))


@pytest.mark.parametrize("seed", range(5))
def test_the_jump_is_where_a_scan_of_kappa_drops_most(seed):
    contrasts, kappas = curve(seed), np.linspace(1e-3, 20, 200_000)
    drops = -np.diff(DIMENSIONS[np.argmin(contrasts + kappas[:, None] * DIMENSIONS, axis=1)])
    expected = kappas[np.flatnonzero(drops == drops.max())[-1]]
    assert slope.dimension_jump(DIMENSIONS, contrasts).slope == pytest.approx(expected, abs=2e-4)


def test_the_data_driven_slope_is_a_robust_regression_on_the_largest_models():
    contrasts = curve(0)
    norm = sm.robust.norms.TukeyBiweight()
    slopes = [
        sm.RLM(-contrasts[j:], sm.add_constant(DIMENSIONS[j:]), norm).fit().params[1]
        for j in range(3, 15)
    ]
    assert np.abs(np.array(slopes) - slope.data_driven_slope(DIMENSIONS, contrasts)).min() < 1e-4


@pytest.mark.parametrize("name", CRITERIA)
def test_every_criterion_finds_a_plain_elbow_and_skips_unfitted_models(name):
    contrasts = curve(1)
    contrasts[[6, 19]] = np.nan
    choice = choose(collection(contrasts), name)
    assert choice.index == 3
    assert np.isnan(choice.kappa) or choice.kappa_range[0] < choice.kappa < choice.kappa_range[1]


@pytest.mark.parametrize(("minimal", "kappa"), [(0.1, 1.0), (5.0, np.log(2000) / 2)])
def test_the_guard_keeps_kappa_between_aic_and_bic(minimal, kappa):
    choice = choose(collection(curve(2, minimal)), "slope")
    assert choice.guards == ("kappa bounds",)
    assert choice.kappa == pytest.approx(kappa)
    assert choice.minimal_slope == pytest.approx(minimal, rel=0.2)


def test_few_models_fall_back_on_bic():
    choice = choose(collection(curve(2)[:4]), "slope")
    assert choice.title == "BIC"
    assert choice.guards == ("few models",)


def test_only_the_best_model_of_a_dimension_calibrates():
    contrasts = curve(3)
    crowded = collection(np.r_[contrasts + 30, contrasts], dimensions=np.tile(DIMENSIONS, 2))
    assert choose(crowded, "slope").kappa == choose(collection(contrasts), "slope").kappa

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import roc_auc_score

from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.inference.permutation import permutation_test
from mixreg.ratio.estimators.methods import METHODS
from mixreg.ratio.estimators.scores.conformal import benjamini_hochberg, by_ratio


def test_permutation_test_keeps_its_level():
    rng = np.random.default_rng(0)
    pvalues = np.array(
        [
            permutation_test(
                *np.split(rng.normal(size=(40, 2)), [8]), permutations=39, seed=i
            ).pvalue
            for i in range(300)
        ]
    )
    assert np.mean(pvalues <= 0.05) < 0.085
    assert pvalues.mean() == pytest.approx(0.5125, abs=0.05)


def test_permutation_test_has_power_and_one_answer(shifted):
    train, test, _ = shifted(500, 150, 3)
    alone = permutation_test(train, test)
    with Workers(2) as workers:
        assert_array_equal(permutation_test(train, test, workers=workers).null, alone.null)
    assert alone.pvalue == 0.001
    assert permutation_test(np.ones(20), np.ones(30), permutations=99).pvalue == 1


def test_benjamini_hochberg_matches_scipy():
    pvalues = np.random.default_rng(0).random(50).round(1) ** 3
    assert_allclose(benjamini_hochberg(pvalues), stats.false_discovery_control(pvalues))


def test_outlier_pvalues_keep_their_level_and_the_false_discovery_rate():
    rng, levels, false, found = np.random.default_rng(0), [], [], []
    for seed in range(100):
        reference, candidates = rng.normal(size=(200, 3)), rng.normal(size=(60, 3))
        candidates[:10] += 3.5
        fit = by_ratio(reference, candidates, centers=15, seed=seed)
        flags = fit.flag(0.2)
        levels.append(np.mean(fit.pvalues[10:] <= 0.1))
        false.append(flags[10:].sum() / max(flags.sum(), 1))
        found.append(flags[:10].mean())
    assert np.mean(levels) == pytest.approx(0.1, abs=0.018)
    assert np.mean(false) < 0.2
    assert np.mean(found) > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_outliers_score_high(method):
    rng = np.random.default_rng(0)
    reference, candidates = rng.normal(size=(400, 2)), rng.normal(size=(200, 2))
    candidates[:20] += 4
    fit = by_ratio(reference, candidates, method=method, centers=30)
    assert roc_auc_score(np.arange(200) < 20, fit.scores) > 0.98


@pytest.mark.parametrize("outlier", [[0, 0], [30, 0], [1e9, 0]])
def test_a_lone_outlier_is_found_between_clusters_or_far_away(outlier):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 2)) + rng.choice([-8, 8], size=(600, 1))
    rows[-1] = outlier
    fit = by_ratio(rows[:400], rows[400:])
    assert fit.scores.argmax() == 199
    assert fit.pvalues[-1] == fit.least_pvalue
    assert fit.least_flagged(0.1) == 10


def test_tied_candidates_are_not_outliers():
    assert (by_ratio(np.ones((50, 1)), np.ones((7, 1))).pvalues == 1).all()
    with pytest.raises(MixregError, match="reference rows"):
        by_ratio(np.ones((3, 1)), np.ones((7, 1)))

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control
from sklearn.metrics import roc_auc_score

from mixreg import MixregError, outliers
from mixreg.ratio.estimators.methods import METHODS


def contaminated(seed=0, reference=400, regular=90, odd=10):
    rows = np.random.default_rng(seed).standard_normal((reference + regular + odd, 2))
    rows[len(rows) - odd :, 1] += 6
    frame = pd.DataFrame(rows, columns=["a", "b"])
    return frame[:reference], frame[reference:], np.arange(regular + odd) >= regular


@pytest.mark.parametrize("method", METHODS)
def test_high_scores_are_outliers(method):
    reference, candidates, odd = contaminated(reference=200)
    found = outliers(reference, candidates, method=method, centers=30)
    assert roc_auc_score(odd, found.scores) > (0.99 if method == "ulsif" else 0.9)


def test_flags_follow_benjamini_and_hochberg():
    reference, candidates, odd = contaminated()
    found = outliers(reference, candidates)
    assert_allclose(found.qvalues, false_discovery_control(found.pvalues))
    assert found.flag()[odd].all()
    assert found.flag().sum() <= 13
    assert candidates[found.flag()].index.equals(found.qvalues.loc[lambda q: q <= 0.1 + 1e-9].index)
    top = found.top(3)
    assert top["feature"].tolist() == ["b"] * 3
    assert_allclose(top["z"], (top["value"] - reference.b.mean()) / reference.b.std(ddof=0))


def test_pvalues_and_flags_keep_their_level():
    rates = []
    for seed in range(40):
        reference, candidates, odd = contaminated(seed, 160, 32, 8)
        found = outliers(reference, candidates, centers=15, penalty=0.1)
        flags = found.flag(0.2)
        rates.append([(found.pvalues[~odd] <= 0.1).mean(), flags[~odd].sum() / max(flags.sum(), 1)])
    assert (np.mean(rates, axis=0) < [0.12, 0.22]).all()


def test_a_small_reference_says_what_it_cannot_flag():
    found = outliers(*contaminated(reference=100, regular=99, odd=1)[:2])
    assert not found.flag().any()
    assert found.top(1).index.item() == 199
    assert "at least 20 extreme rows" in found.notes[0]


def test_one_candidate_and_incomplete_ones():
    reference, candidates, _ = contaminated()
    assert outliers(reference, candidates.iloc[-1]).flag().to_dict() == {499: True}
    assert outliers(reference, {"a": 0, "b": 0}).pvalues.item() > 0.1
    holed = candidates.assign(a=candidates.a.mask(candidates.index == 499))
    found = outliers(reference, holed)
    assert found.flag()[499] is pd.NA
    assert 498 in holed[found.flag()].index


def test_a_new_level_or_a_change_in_a_constant_stands_out():
    reference, candidates, _ = contaminated(odd=0)
    changed = candidates.assign(g=["new"] + ["old"] * 89, c=[0, 1e-6] + [0] * 88)
    top = outliers(reference.assign(g="old", c=0), changed).top(2)
    assert top["feature"].to_dict() == {400: "g[new]", 401: "c"}


def test_bad_calls_are_explained():
    reference, candidates, _ = contaminated()
    with pytest.raises(MixregError, match="at least 4 complete reference rows"):
        outliers(reference[:3], candidates)
    with pytest.raises(MixregError, match="calibration must be"):
        outliers(reference, candidates, calibration=50)
    with pytest.raises(MixregError, match="fdr must be"):
        outliers(reference, candidates).flag(5)
    with pytest.raises(MixregError, match="reference has 'b', which candidates lacks"):
        outliers(reference, candidates[["a"]])

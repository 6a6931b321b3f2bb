import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import false_discovery_control
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score

from mixreg import MixregError, load, outliers
from mixreg.ratio.estimators.methods import METHODS
from mixreg.ratio.estimators.scores import neighbours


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
    assert "at least 10 extreme rows" in found.notes[0]


def test_one_candidate_and_incomplete_ones():
    reference, candidates, _ = contaminated()
    assert outliers(reference, candidates.iloc[-1]).flag().to_dict() == {499: True}
    assert outliers(reference, {"a": 0, "b": 0}).pvalues.item() > 0.1
    holed = candidates.assign(a=candidates.a.mask(candidates.index == 499))
    assert outliers(reference, holed).flag()[499]
    found = outliers(reference, holed, method="ratio")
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


def table(rows, seed):
    rng = np.random.default_rng(seed)
    shares = 1 / np.arange(1, 31) ** 2
    columns = {"age": rng.normal(40, 11, rows), "debt": rng.lognormal(0, 1.2, rows)}
    columns |= {"code": rng.choice([f"c{at}" for at in range(30)], rows, p=shares / shares.sum())}
    return pd.DataFrame(rng.standard_normal((rows, 5))).add_prefix("x").assign(**columns)


@pytest.mark.parametrize(("name", "values"), [("x0", [6, 6.5, 7, 7.5, 8]), ("age", [150] * 5)])
def test_gross_errors_outrank_rare_levels_and_long_tails(name, values):
    found = []
    for seed in range(4):
        candidates = table(100, 10 + seed)
        candidates.loc[:4, name] = values
        found.append((result := outliers(table(1500, seed), candidates)).flag()[:5])
        assert (result.top(8)["feature"] == name).sum() >= 5
    assert np.mean(found) >= 0.9


def test_single_precision_is_no_change():
    reference, candidates = (table(300, seed).drop(columns="code").assign(c=0.1) for seed in (0, 1))
    assert not outliers(reference, candidates.astype("float32")).flag().any()
    assert not outliers(reference, candidates.astype("float32"), method="ratio").flag().any()
    assert outliers(reference).predict(candidates.astype("float32"))["q_value"].min() > 0.1


@pytest.mark.parametrize("lent", [3000, 25])
def test_default_pvalues_keep_their_level_with_a_small_reference(lent, monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_NEIGHBOURS", lent)
    pvalues = []
    for seed in range(60):
        rows = table(100, seed)[["x0", "debt", "code"]]
        rows.loc[rows.x0 > 1.5, "debt"] = np.nan
        pvalues.append(outliers(rows[:39], rows[39:]).pvalues)
    assert 0.07 < np.mean(np.less_equal(pvalues, 0.1)) < 0.12


def test_new_rows_score_as_candidates_do(tmp_path):
    reference, candidates = table(300, 0), table(120, 1)
    candidates.loc[0, "code"], candidates.loc[1, "age"] = "new", np.nan
    together, found = outliers(reference, candidates), outliers(reference)
    expected = pd.concat([together.scores, together.pvalues, together.qvalues], axis=1)
    for result in found, together, load(found.save(tmp_path / "found")):
        pd.testing.assert_frame_equal(result.predict(candidates), expected)
    for row in candidates.iloc[7], candidates.iloc[7].to_dict():
        assert found.predict(row)["p_value"].item() == expected["p_value"][7]
    assert "predict(rows)" in str(found.summary())
    with pytest.raises(MixregError, match="default method"):
        outliers(reference, candidates, method="ratio").predict(candidates)


def test_the_default_ranks_as_well_as_nearest_neighbours():
    x, is_benign = load_breast_cancer(return_X_y=True)
    reference, regular = np.split(x[is_benign == 1], [250])
    candidates = np.vstack([regular, x[is_benign == 0]])
    odd, unit = np.arange(len(candidates)) >= len(regular), reference.std(axis=0)
    distances = np.sort(cdist(candidates / unit, reference / unit))[:, :5].mean(axis=1)
    area = roc_auc_score(odd, outliers(reference, candidates).scores)
    assert area > roc_auc_score(odd, distances) - 0.005

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import special

from mixreg import MixregError, Mixture, datasets, load, mixreg, risk_study

RNG = np.random.default_rng(0)
COVARIATES = pd.DataFrame({"u": RNG.uniform(-1, 1, 3000), "g": RNG.choice(["a", "b"], 3000)})
LINE = Mixture([[1, 2]], [[0]], [0.5])


@pytest.fixture(scope="module")
def study():
    return risk_study("P", n=[300, 1200], K=range(1, 4), replicates=12)


def test_on_P_the_true_model_has_the_regular_risk(study):
    table = study.table.set_index(["K", "n"])
    assert table["kl"][1].tolist() == pytest.approx([0.754] * 2, abs=0.02)
    assert table["kl"][2].tolist() == pytest.approx([8 / 600, 8 / 2400], rel=0.4)
    assert (study.selected_K[2] >= 11).all()
    assert study.rate() == pytest.approx(-1, abs=0.35)


def test_nothing_beats_the_oracle(study):
    compared = study.compare("hellinger")
    assert compared.loc[300].index.tolist() == ["slope", "bic", "aic", "best fixed", "oracle"]
    assert (compared["ratio"] >= 1).all()
    least = study.risks.query("n == 300").groupby("replicate")["hellinger"].min().mean()
    assert compared["risk"][300, "oracle"] == pytest.approx(least)


def test_one_line_has_the_exact_risk_of_least_squares():
    n, study = 40, risk_study(LINE, 40, 1, 150, formula="log(y) ~ u", covariates=COVARIATES)
    # The variance estimate is χ² on n - 2, and the mean's error has about 2/(n - 2) of a variance.
    log_ratio = special.digamma((n - 2) / 2) - np.log(n / 2)
    exact = (log_ratio + n / (n - 4) * (1 + 2 / (n - 2)) - 1) / 2
    assert study.table["kl"][0] == pytest.approx(exact, abs=3 * study.table["kl_error"][0])


def test_a_mixture_may_have_its_own_terms():
    truth, formulas = Mixture([[0, 1, 2]], [[0]], [0.5]), ["y ~ u", "y ~ u + g"]
    study = risk_study(
        truth, 200, 1, 3, formula=formulas, covariates=COVARIATES, truth_formula="~ u + g"
    )
    assert study.table["selected"].tolist() == [0, 1]
    assert study.table["kl"][0] == pytest.approx(np.log(5) / 2, abs=0.05)


@pytest.mark.parametrize(
    ("family", "formula", "truth"),
    [
        ("poisson", "y ~ u + offset(log(m))", [[0, 1]]),
        ("binomial", "cbind(y, m - y) ~ u", [[0, 1]]),
        ("gaussian", "a + b ~ u", [[[0, 1], [1, 0]]]),
    ],
)
def test_other_responses_need_no_column(family, formula, truth):
    mixture = Mixture(truth, [[0]], 1 if family == "gaussian" else None, family)
    table = risk_study(
        mixture, 300, 1, 20, formula=formula, covariates=COVARIATES.assign(m=9)
    ).table
    assert table["kl"][0] == pytest.approx(table["dim_over_2n"][0], rel=0.6)


def test_a_fit_brings_its_models_and_groups():
    formula, data = "cbind(Deaths, Total - Deaths) ~ 1", datasets.load("betablocker")
    fit = mixreg(formula, data, family="binomial", groups="Center", shared="~ Treatment", K=2)
    own, changed = (risk_study(fit, 60, [1, 2, 3], 3, **more) for more in ({}, {"weights": "~ 1"}))
    assert own.models["n_params"].tolist() == [2, 4, 6]
    assert own.selected_K.loc[60, 2] == 3
    pd.testing.assert_frame_equal(own.risks, changed.risks)


def test_one_seed_gives_one_answer_on_any_workers(dask_client):
    one, two = (risk_study("NP", 200, [1, 2], 3, n_jobs=jobs).risks for jobs in (1, 2))
    with joblib.parallel_config(backend="dask"):
        spread = risk_study("NP", 200, [1, 2], 3).risks
    pd.testing.assert_frame_equal(one, two)
    pd.testing.assert_frame_equal(one, spread)


def test_it_saves_pickles_and_reports(study, tmp_path):
    for copy in load(study.save(tmp_path / "study")), pickle.loads(pickle.dumps(study)):
        assert str(copy.summary()) == str(study.summary())
    assert copy.report(tmp_path / "study.html").read_text("utf-8").count("<img") == 3


def test_models_that_cannot_be_fitted_are_noted():
    study = risk_study("P", 12, [1, 9], 2)
    assert "2 of 4 fits failed" in study.notes[0]


@pytest.mark.parametrize(
    ("truth", "arguments", "message"),
    [
        (LINE, {}, "needs formula="),
        ("P", {"family": "poisson"}, "cannot be compared"),
        ("P", {"n": []}, "n is empty"),
        ("P", {"n": 3, "K": 5, "replicates": 2}, "No model could be fitted"),
        ("P", {"n": 10**13}, "GB"),
        ("P", {"formulas": "y ~ x"}, "Did you mean 'formula'"),
        (
            Mixture([[0, 1]], [[0]], family="binomial"),
            {"formula": "cbind(s, f) ~ u", "covariates": COVARIATES.assign(f=3)},
            "number of trials",
        ),
    ],
)
def test_bad_arguments_are_named(truth, arguments, message):
    with pytest.raises(MixregError, match=message):
        risk_study(truth, **arguments)

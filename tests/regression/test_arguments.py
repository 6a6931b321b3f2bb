"""The arguments of mixreg(): what they do, and how wrong ones are refused."""

import _thread
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixreg import Control, MixregError, MixregWarning, Mixture, datasets, mixreg


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"K": 0}, "K must be a whole number"),
        ({"K": 2.5}, "K must be a whole number"),
        ({"K": "1:3"}, "K must be a whole number"),
        ({"K": range(3)}, "at least 1, not 0"),
        ({"K": []}, "K is empty"),
        ({"K": range(1, 10**9)}, "limit is 60"),
        ({"covariance": "ful"}, "Did you mean 'full'"),
        ({"criterion": "waic"}, "criterion must be one of"),
        ({"criterion": -1}, "criterion must be a number"),
        ({"criterion": "jump", "K": [1, 2]}, "finds no slope"),
        ({"family": "normal"}, "Did you mean 'gaussian'"),
        ({"family": "poisson"}, "row 0 has y = "),
        ({"family": "poisson", "covariance": "tied"}, "no covariance"),
        ({"family": "binomial", "formula": "truth ~ x"}, r"cbind\(successes, failures\)"),
        ({"family": "binomial", "formula": "cbind(truth, 1 - truth) ~ x"}, "1 - truth = -1"),
        ({"family": "poisson", "formula": "truth + I(2 * truth) ~ x"}, "one response"),
        ({"df": 4}, "family='student'"),
        ({"cov_type": "cluster"}, "needs cluster="),
        ({"case_weights": "x"}, "must not be negative"),
        ({"case_weights": "g"}, "must be numbers"),
        ({"case_weights": [1, 2]}, "each of the 300 rows"),
        ({"case_weights": np.zeros(300)}, "weight of 0"),
        ({"case_weights": np.full(300, 1 / 300)}, "importance_weights="),
        ({"case_weights": pd.Series(1.0, range(1, 301))}, "another index"),
        ({"groups": "G"}, "Did you mean 'g'"),
        ({"groups": "g", "weights": "~ x"}, "term x must be constant within a group"),
        ({"groups": "g", "K": 4}, "need 4 groups"),
        ({"shared": "z"}, "shared must be a formula"),
        ({"start": "g", "K": 2}, "start has 3 components"),
        ({"start": Mixture([[0]], [[0]], [1]), "K": 1}, "but start has"),
        ({"control": {"starts": 3}}, "must be a Control"),
        ({"seed": None}, "seed must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"progress": "yes"}, "progress must be"),
        ({"data": np.zeros((9, 2))}, "must be a data frame"),
        ({"data": {"x": [1, 2], "y": [1]}}, "cannot be read as a table"),
        ({"data": {"x": [], "y": []}}, "no complete row"),
        ({"data": {"x": [np.nan] * 2, "y": [1, 2]}}, "'x' has no values"),
        ({"formula": [f"y ~ I(x + {i})" for i in range(999)], "K": [1, 2, 3]}, "limit is 2,000"),
        ({"formula": "y ~ C(round(x, 1)):C(round(z, 1))", "K": 1}, "limit is 1,000"),
        ({"weights": "~ poly(x, 8):poly(z, 8)", "K": 60}, "limit is 3,000"),
    ],
)
def test_bad_arguments(lines, arguments, message):
    with pytest.raises(MixregError, match=message):
        mixreg(**{"formula": "y ~ x", "data": lines, "K": 2} | arguments)


def test_a_factor_of_ids_is_refused_before_its_matrix_is_made():
    data = pd.DataFrame({"y": np.arange(400_000.0), "id": np.arange(400_000) // 2})
    with pytest.raises(MixregError, match="'id' has 200,000 levels"):
        mixreg("y ~ factor(id)", data)


def test_bad_controls():
    with pytest.raises(MixregError, match="starts must be"):
        Control(starts=0)


def test_single_trials_cannot_identify_a_mixture(lines):
    with pytest.warns(MixregWarning, match="cannot be identified"):
        mixreg("I(truth - 1) ~ x", lines, family="binomial", K=2)


@pytest.mark.parametrize(
    "kind", ["column", "labels", "some labels", "posteriors", "fit", "mixture"]
)
def test_starts(lines, kind):
    fit = mixreg("y ~ x", lines, weights="~ x", K=2)
    start = {
        "column": "truth",
        "labels": lines["truth"].map({1: "lower", 2: "upper"}).to_numpy(),
        "some labels": lines["truth"].where(lines.index < 40),
        "posteriors": fit.posterior()[::-1],
        "fit": mixreg("y ~ x + z", lines, K=2),
        "mixture": fit.mixture,
    }[kind]
    assert_allclose(
        mixreg("y ~ x", lines, weights="~ x", start=start).params, fit.params, atol=1e-3
    )


def test_a_weight_of_zero_leaves_a_row_out_but_still_predicts_it(lines):
    fit = mixreg("y ~ x", lines, K=2, case_weights=lines.index >= 50)
    assert (fit.nobs, fit.labels.notna().sum()) == (250, 300)
    assert fit.llf == pytest.approx(mixreg("y ~ x", lines[50:], K=2).llf)


def test_shared_terms_and_offsets(lines):
    data = lines.assign(y=lines["y"] + 2 * lines["z"])
    fit = mixreg("y ~ x", data, shared="~ z", K=2)
    first, second = fit.params.xs("z", level="term")
    assert first == pytest.approx(second)
    assert (fit.n_params, round(first, 1)) == (8, 2.0)
    assert str(fit.summary()).count("All components") == 1
    free = mixreg("y ~ x + z", data, K=2).mixture
    assert mixreg("y ~ x", data, shared="~ z", start=free).llf == pytest.approx(fit.llf)
    assert mixreg("y ~ x + z", data, shared="~ z", K=2).llf == pytest.approx(fit.llf)
    assert mixreg("y ~ x + offset(first * z)", data, K=2).llf == pytest.approx(fit.llf)


def test_given_degrees_of_freedom(lines):
    fit = mixreg("y ~ x", lines, family="student", df=1e5, K=2)
    assert fit.n_params == 7
    assert fit.llf == pytest.approx(mixreg("y ~ x", lines, K=2).llf, abs=0.01)


def test_a_floor_in_the_responses_units(lines):
    fit = mixreg("y ~ x", lines, K=2, control=Control(min_sigma=0.7))
    assert_allclose(fit.params["sigma"], 0.7)


def test_results_cannot_be_changed(lines):
    fit = mixreg("y ~ x", lines, K=2)
    for name in ("K", "index", "llf"):
        with pytest.raises(AttributeError):
            setattr(fit, name, 3)
    with pytest.raises(ValueError, match="read-only"):
        fit.mixture.coef[:] = 0
    fit.notes.append("mine")
    assert fit.notes == []


def test_the_global_generator_is_left_alone(lines):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    mixreg("y ~ I(`x`^2)", lines, K=2).bootstrap(5)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_progress_can_be_asked_for(lines, capsys):
    mixreg("y ~ x", lines, K=2)
    assert "%" not in capsys.readouterr().err
    mixreg("y ~ x", lines, K=2, progress=True)
    assert "%|" in capsys.readouterr().err


@pytest.mark.parametrize("n", [10_000, 300_000])
def test_ctrl_c_stops_a_fit_that_would_take_hours(n):
    data, threads = datasets.simulate("P", n), set(threading.enumerate())
    endless = Control(
        tolerance=0,
        start_iterations=10**5 if n == 10_000 else 3,
        starts=50,
        max_iterations=10**6,
        accelerate=False,
    )
    timer = threading.Timer(0.7, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        mixreg("y ~ x", data, weights="~ x", K=range(5, 9), control=endless, n_jobs=2)
    timer.join()
    assert set(threading.enumerate()) <= threads

"""Values from flexmix 2.3.20, mixtools 2.0.0.1, mclust 6.1.3 and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from mixreg import Control, datasets, mixreg

ETHANOL, TONE = "Equivalence ~ NO", "tuned ~ stretchratio"
IRIS = "cbind(Sepal.Length, Sepal.Width, Petal.Length, Petal.Width) ~ 1"


@pytest.mark.parametrize(
    ("name", "formula", "arguments", "n_params", "llf"),
    [
        ("ethanol", ETHANOL, {"K": 1}, 3, 16.168002),
        ("ethanol", ETHANOL, {"K": 2}, 7, 122.038356),
        ("ethanol", ETHANOL, {"K": 2, "covariance": "tied"}, 6, 116.083513),
        ("ethanol", ETHANOL, {"K": 2, "weights": "~ NO"}, 8, 123.620591),
        (
            "ethanol",
            ETHANOL,
            {"K": 2, "weights": "~ NO", "control": Control.paper()},
            8,
            123.620591,
        ),
        ("tone", TONE, {"K": 1}, 3, 9.382138),
        ("tone", TONE, {"K": 2}, 7, 145.416848),
        ("tone", TONE, {"K": 2, "weights": "~ stretchratio"}, 8, 145.650315),
    ],
)
def test_log_likelihoods(name, formula, arguments, n_params, llf):
    fit = mixreg(formula, datasets.load(name), **arguments)
    assert fit.n_params == n_params
    assert fit.llf == pytest.approx(llf, abs=1e-4)


@pytest.mark.parametrize(
    ("weights", "rival"), [("~ 1", 141.198402), ("~ stretchratio", 142.848014)]
)
@pytest.mark.parametrize("seed", range(3))
def test_the_narrow_mode_of_the_tone_data_wins_and_the_other_is_listed(weights, rival, seed):
    modes = mixreg(TONE, datasets.load("tone"), weights=weights, K=2, seed=seed).modes
    assert modes["llf"].iloc[0] > 145.4
    assert modes["llf"].iloc[1] == pytest.approx(rival, abs=1e-4)


# Intercept, slope and sigma of the flatter line, the same of the steeper, and its log-odds.
ESTIMATES = {
    "ethanol": (
        [1.24849, -0.0840954, 0.0229811, 0.561299, 0.0878637, 0.0445665, -0.764365, 0.417193],
        [0.008463, 0.005372, 0.123943, 0.014643, 0.006439, 0.117359, 0.472967, 0.240563],
    ),
    "tone A": (
        [1.91322, 0.0436871, 0.0470990, -0.0294912, 0.995668, 0.137280, -2.67797, 0.791828],
        [0.022885, 0.010382, 0.078604, 0.108398, 0.046306, 0.123279, 1.10002, 0.453006],
    ),
    "tone B": (
        [1.56087, 0.217552, 0.217237, 0.003186, 0.998861, 0.00453966, 0.03183, -0.255877],
        [0.09716, 0.04327, 0.07374, 0.00420, 0.001928, 0.13541, 0.83184, 0.37503],
    ),
}


@pytest.mark.parametrize("case", ESTIMATES)
def test_estimates_and_errors(case):
    formula, data = {"e": ETHANOL, "t": TONE}[case[0]], datasets.load(case.split()[0])
    weights = "~" + formula.split("~")[1]
    fit = mixreg(formula, data, weights=weights, K=2)
    if case == "tone A":
        fit = mixreg(formula, data, weights=weights, start=fit.modes["mixture"].iloc[1])
    estimates, errors = fit.params.to_numpy().copy(), fit.bse.to_numpy()
    order = [0, 1, 4, 2, 3, 5, 6, 7]
    if estimates[1] > estimates[3]:
        order = [2, 3, 5, 0, 1, 4, 6, 7]
        estimates[6:] *= -1
    expected, expected_errors = map(np.array, ESTIMATES[case])
    expected_errors[[2, 5]] *= expected[[2, 5]]  # they are given for log sigma
    assert_allclose((estimates[order] - expected) / expected_errors, 0, atol=0.01)
    assert_allclose(errors[order], expected_errors, rtol=0.01)


MCLUST = {
    "EII": (15, -401.802728), "VII": (17, -384.316804), "EEI": (18, -361.429499),
    "VEI": (20, -339.471927), "EVI": (24, -338.789477), "VVI": (26, -307.180833),
    "EEE": (24, -256.354743), "VEE": (26, -237.560865), "EVE": (30, -258.115046),
    "VVE": (32, -238.042769), "EEV": (36, -232.199074), "VEV": (38, -186.074048),
    "EVV": (42, -222.794627), "VVV": (44, -180.185839),
}  # fmt: skip


@pytest.mark.parametrize("code", MCLUST)
def test_iris_is_fitted_as_well_as_by_mclust_and_within_the_structure(code):
    fit = mixreg(IRIS, datasets.load("iris"), K=3, covariance=code)
    n_params, llf = MCLUST[code]
    assert fit.n_params == n_params
    assert fit.llf >= llf - 1e-3
    covariances = fit.mixture.covariance
    volumes = np.linalg.det(covariances) ** (1 / 4)
    shapes = np.linalg.eigvalsh(covariances) / volumes[:, None]
    if code[0] == "E":
        assert_allclose(volumes, volumes[0])
    if code[1] != "V":
        assert_allclose(shapes, np.broadcast_to(1 if code[1] == "I" else shapes[0], (3, 4)))
    if code[2] == "I":
        assert_allclose(covariances, covariances * np.eye(4))
    if code[2] == "E":
        assert_allclose(covariances @ covariances[0], covariances[0] @ covariances, atol=1e-10)


def test_patents():
    fit = mixreg("Patents ~ lgRD", datasets.load("patent"), weights="~ RDS", K=3, family="poisson")
    assert fit.n_params == 10
    assert fit.llf >= -197.675 - 5e-4


def test_beta_blockers():
    fit = mixreg(
        "cbind(Deaths, Total - Deaths) ~ 1",
        datasets.load("betablocker"),
        K=3,
        family="binomial",
        groups="Center",
        shared="~ Treatment",
    )
    assert fit.n_params == 6
    assert fit.llf >= -159.3605 - 1e-4
    assert fit.bic == pytest.approx(-2 * fit.llf + 6 * np.log(22))


def test_one_component_is_least_squares(lines):
    fit, ols = mixreg("y ~ g + x * z", lines, K=1), smf.ols("y ~ g + x * z", lines).fit()
    assert fit.llf == pytest.approx(ols.llf)
    means = fit.tidy().query("part == 'mean'").set_index("term").loc[ols.params.index]
    assert_allclose(means["estimate"], ols.params)
    assert_allclose(means["std_error"], ols.bse * np.sqrt(ols.df_resid / ols.nobs))


@pytest.mark.parametrize("cov_type", ["observed", "sandwich", "cluster"])
@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_one_component_is_a_generalised_linear_model(lines, family, cov_type):
    rng = np.random.default_rng(0)
    data = lines.assign(n=rng.integers(3, 9, 300), site=rng.integers(30, size=300))
    data["s"] = rng.binomial(data["n"], 1 / (1 + np.exp(-data["x"])))
    robust = {"observed": {}, "sandwich": {"cov_type": "HC0"}}.get(
        cov_type,
        {"cov_type": "cluster", "cov_kwds": {"groups": data["site"], "use_correction": False}},
    )
    if family == "poisson":
        ours = "s ~ x + z + offset(log(n))"
        glm = smf.glm("s ~ x + z", data, family=sm.families.Poisson(), offset=np.log(data["n"]))
    else:
        ours = "cbind(s, n - s) ~ x + z"
        glm = smf.glm("s + I(n - s) ~ x + z", data, family=sm.families.Binomial())
    glm = glm.fit(tol=1e-12, **robust)
    cluster = "site" if cov_type == "cluster" else None
    fit = mixreg(ours, data, K=1, family=family, cov_type=cov_type, cluster=cluster)
    assert fit.llf == pytest.approx(glm.llf)
    assert_allclose(fit.params, glm.params, atol=1e-6)
    assert_allclose(fit.bse, glm.bse * (np.sqrt(30 / 29) if cluster else 1), rtol=1e-5)
    assert_allclose(fit.predict(), glm.fittedvalues, rtol=1e-5)

"""The families and their options: reference values, recovery, the lasso, and speed.

python benchmarks/mixture_models.py DATA [references] [recovery] [lasso] [peers] [cost]

DATA holds models/, with the tables of the R packages AER, Ecdat and survival as CSV.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from peers import run_r, timed

from mixreg import Control, mixreg
from mixreg.core.workers import Workers
from mixreg.mixture.engine import state

VISITS = "visits ~ hospital + health + chronic + gender + school + insurance"
ZEROS = "~ hospital + chronic + insurance + school + gender"
COSTS = "~ age + sex + ndisease + physlim"
AFFAIRS = "affairs ~ age + yearsmarried + religiousness + occupation + rating"
# From R's MASS, pscl, survival and nlme, and at K = 2 from a likelihood maximised by BFGS.
REFERENCES = [
    ("NMES1988", VISITS, {"family": "negbin"}, -12170.5536),
    ("NMES1988", VISITS, {"family": "negbin", "K": 2}, -12096.2584),
    ("NMES1988", VISITS, {"family": "poisson", "inflate": 0, "weights": ZEROS}, -16135.2435),
    ("NMES1988", VISITS, {"family": "negbin", "inflate": 0, "weights": ZEROS}, -12090.7220),
    ("MedExp", "med" + COSTS, {"family": "gamma"}, -25987.6839),
    ("MedExp", "med" + COSTS, {"family": "gamma", "K": 2}, -24984.7506),
    ("MedExp", "med" + COSTS, {"family": "lognormal"}, -24990.6723),
    ("MedExp", "med" + COSTS, {"family": "gamma", "inflate": 0, "weights": COSTS}, -28903.3743),
    ("Affairs", AFFAIRS, {"censored": (0, None)}, -705.5762),
    ("lung", "Surv(time, status == 2) ~ age + sex", {"family": "lognormal"}, -1158.7501),
    ("CPS1985", "wage ~ education + experience", {"dispersion": "~ education"}, -1550.0325),
]
MODELS = {
    "negbin": {"family": "negbin"},
    "gamma": {"family": "gamma"},
    "lognormal": {"family": "lognormal"},
    "zero-inflated negbin": {"family": "negbin", "inflate": 0},
    "two-part gamma": {"family": "gamma", "inflate": 0},
    "tobit": {"censored": (0.5, None)},
    "dispersion": {"dispersion": "~ x"},
}
LINES = np.array([[1.0, -0.4], [3.2, 0.4], [5.4, -0.2]])
SAMPLES, COVERAGE_SAMPLES, LASSO_SAMPLES = 20, 300, 50

ZEROINFL = f"""
suppressMessages(library(pscl))
fit <- function() zeroinfl({VISITS} | {ZEROS[1:]}, data=d, dist="negbin")
invisible(fit()); answer <- median(replicate(5, system.time(fit())[["elapsed"]]))
"""
GLMNET = """
suppressMessages(library(flexmix)); set.seed(1)
answer <- system.time(flexmix(y ~ ., data=d, k=2, model=FLXMRglmnet()))[["elapsed"]]
"""


def references(folder):
    for table, formula, arguments, expected in REFERENCES:
        data = pd.read_csv(folder / f"models/{table}.csv")
        data = data.query("med > 0") if table == "MedExp" and "inflate" not in arguments else data
        fits = [mixreg(formula, data, **{"K": 1} | arguments, seed=seed) for seed in range(5)]
        print(f"{table} {arguments}: {min(fit.llf for fit in fits) - expected:+.4f} at worst")


def simulated(arguments, K, seed, n=2000):
    """Return rows and the true values of their `params`."""
    rng, family = np.random.default_rng([seed, K, 7]), arguments.get("family", "gaussian")
    x = rng.uniform(-1, 1, n)
    predictor = (LINES[rng.integers(K, size=n)] * np.c_[np.ones(n), x]).sum(axis=1)
    tilt = 0.4 * ("dispersion" in arguments)
    sigma = 0.4 * np.exp(tilt * x)
    amounts, normal = (
        np.exp(predictor) * rng.gamma(sigma**-2, sigma**2),
        rng.normal(predictor, sigma),
    )
    y = {"negbin": rng.poisson(amounts), "gamma": amounts, "lognormal": np.exp(normal)}.get(
        family, normal
    )
    y = (y * (rng.random(n) >= 0.2 * ("inflate" in arguments))).clip(
        *arguments.get("censored", [-99, None])
    )
    spread = [np.log(0.4), tilt] if tilt else [0.4**-2 if family in ("negbin", "gamma") else 0.4]
    odds = [0] * (K - 1) + [np.log(0.25 * K)] * ("inflate" in arguments)
    return pd.DataFrame({"x": x, "y": y}), np.r_[LINES[:K].ravel(), spread * K, odds]


def recovery(_):
    for name, arguments in MODELS.items():
        found, covered = [], []
        for K in (1, 2, 3):
            samples = (simulated(arguments, K, seed)[0] for seed in range(SAMPLES))
            found.append(sum(mixreg("y ~ x", s, n_jobs=1, **arguments).K == K for s in samples))
        for seed in range(COVERAGE_SAMPLES):
            data, truth = simulated(arguments, 2, 1000 + seed)
            ends = mixreg("y ~ x", data, K=2, n_jobs=1, **arguments).conf_int()
            covered.append((ends["lower"] <= truth) & (truth <= ends["upper"]))
        rates = np.mean(covered, axis=0)
        print(
            f"{name}: K = 1, 2, 3 found in {found} of {SAMPLES}; intervals cover "
            f"{rates.mean():.1%} ({rates.min():.1%} to {rates.max():.1%} by parameter)"
        )


def sparse(seed):
    rng = np.random.default_rng([seed, 11])
    x, upper = rng.standard_normal((400, 50)), rng.random(400) < 0.5
    slopes = [[2, -1, 1, 0], [-1, 1, 0, 1.5]] if seed % 2 else [[1, 1, 1, 1], [-1, -1, -1, -1]]
    y = (x[:, :4] * np.array(slopes)[upper * 1]).sum(axis=1) + 2 * upper * (seed % 4 < 2)
    return pd.DataFrame(x).add_prefix("x").assign(y=rng.normal(y, 0.5 + 0.5 * (seed % 3 == 0)))


def lasso(_):
    right = 0
    for seed in range(LASSO_SAMPLES):
        fit = mixreg("y ~ .", sparse(seed), screen="lasso", n_jobs=1)
        terms = set(fit.formula[4:].split(" + "))
        right += fit.K == 2 and {"x0", "x1", "x2", "x3"} <= terms and len(terms) <= 6
    print(f"K = 2 with the 4 covariates and at most 2 others in {right} of {LASSO_SAMPLES}")


def peers(folder):
    visits, rows = pd.read_csv(folder / "models/NMES1988.csv"), sparse(1)
    arguments = {"family": "negbin", "inflate": 0, "weights": ZEROS, "K": 1}
    for name, peer, call in [
        ("zeroinfl", run_r(ZEROINFL, d=visits), lambda: mixreg(VISITS, visits, **arguments).bse),
        (
            "glmnet, K = 2",
            run_r(GLMNET, d=rows),
            lambda: mixreg("y ~ .", rows, K=2, screen="lasso"),
        ),
    ]:
        seconds = timed(call)[0]
        print(f"{name}: {peer:.2f} s against {seconds:.4f} s, {peer / seconds:.0f} times as long")
    print(
        f"The lasso at K = 1..9: {timed(lambda: mixreg('y ~ .', rows, screen='lasso'), 3)[0]:.2f} s"
    )


def cost(_):
    costs, control = {}, Control(subsample=False, accelerate=False)
    for name, arguments in ({"Poisson": {"family": "poisson"}, "Gaussian": {}} | MODELS).items():
        data = simulated(MODELS["negbin"] if name == "Poisson" else arguments, 3, 0, 4000)[0]
        fit = mixreg("y ~ x", data, K=3, control=control, **arguments).fitted
        problem = fit.problem(Workers())
        starts, schedule = [problem.theta(fit.mixture)] * 100, problem.schedule(1)
        seconds = timed(lambda: problem.search.run(starts, state.RAW, schedule))[0]  # noqa: B023
        costs[name] = seconds / (200 * 4000 * 3) * 1e9
    for name, each in costs.items():
        print(
            f"{name}: {each:.1f} ns per row and component, {each / costs['Poisson']:.1f} Poissons"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for study in sys.argv[2:] or ["references", "recovery", "lasso", "peers", "cost"]:
        globals()[study](Path(sys.argv[1]))

"""How well the criteria choose K on the truths P and NP, and the raw rules against capushe.

python benchmarks/mixture_selection.py [rates] [capushe]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from peers import run_r

from mixreg import datasets, mixreg
from mixreg.selection import slope

SAMPLES, FIRST_SEED = 400, 50_000
CRITERIA = ["slope", "jump", "ddse", "bic", "aic"]

CAPUSHE = """
suppressMessages(library(capushe)); data(datacapushe)
tables <- c(list(datacapushe), split(curves[, -1], curves$curve))
answer <- unname(lapply(tables, function(t) suppressWarnings(list(
    shape=t[, 2], contrast=t[, 4], model=as.character(t[, 1]),
    jump=Djump(t)@model, ddse=tryCatch(DDSE(t)@model, error=function(e) "none")))))
"""


def quadrature(truth):
    """Return nodes (x, y) and weights that integrate over the truth, and its log-density there."""
    x = (np.arange(500) + 0.5) / 500
    # Each x has its own shift of the grid, so that no narrow component can run along the nodes.
    normal = (np.arange(-30, 30) + np.random.default_rng(0).random((500, 1, 1))) / 5
    masses = np.exp(-(normal**2) / 2)
    powers = np.vander(x, truth.coef.shape[2], increasing=True)
    y = (powers @ truth.coef[:, 0].T)[..., None] + truth.sigma[:, 0] * normal
    weights = truth.mixing_weights(powers[:, :2])[..., None] * masses
    powers, y = powers.repeat(y[0].size, axis=0), y.ravel()
    return powers[:, :2], y, weights.ravel() / weights.sum(), truth.logpdf(powers, y, powers[:, :2])


def rates():
    for name in ("P", "NP"):
        design, y, weights, true_logs = quadrature(datasets.truth(name))
        risks, chosen, guarded = [], [], []
        for seed in range(FIRST_SEED, FIRST_SEED + SAMPLES):
            fit = mixreg("y ~ x", datasets.simulate(name, seed=seed), weights="~ x")
            mixtures = [fit.select(K=K).mixture for K in range(1, 10)]
            risks.append([weights @ (true_logs - each.logpdf(design, y)) for each in mixtures])
            chosen.append([fit.select(criterion=criterion).K for criterion in CRITERIA])
            guarded.append(bool(fit.selection.guards))
        risks, chosen = np.array(risks), np.array(chosen)
        ratio = np.take_along_axis(risks, chosen - 1, 1).mean(axis=0) / risks.min(axis=1).mean()
        table = {
            "K = 2": (chosen == 2).mean(axis=0),
            "mean K": chosen.mean(axis=0),
            "risk / oracle's": ratio,
        }
        print(
            f"{name}: a guard acted in "
            f"{np.mean(guarded):.1%}\n{pd.DataFrame(table, CRITERIA).round(3)}"
        )


def capushe():
    curves = []
    for seed in range(60):
        data = datasets.simulate(["P", "NP"][seed % 2], 500, seed)
        table = mixreg("y ~ x", data, weights="~ x", K=range(1, 21)).selection.table
        columns = {
            "curve": seed,
            "model": table["K"],
            "shape": table["n_params"],
            "complexity": table["n_params"],
        }
        curves.append(pd.DataFrame(columns | {"contrast": -table["llf"]}))
    answers = run_r(CAPUSHE, curves=pd.concat(curves))
    rules = {
        "jump": lambda *curve: slope.dimension_jump(*curve).slope,
        "ddse": slope.data_driven_slope,
    }
    for name, rule in rules.items():
        agree, slopes = 0, []
        for answer in answers:
            shape, contrast = np.array(answer["shape"]), np.array(answer["contrast"])
            slopes.append(rule(shape, contrast))
            ours = (
                "none"
                if np.isnan(slopes[-1])
                else answer["model"][np.argmin(contrast + 2 * slopes[-1] * shape)]
            )
            agree += ours == str(answer[name])
        print(
            f"{name}: the same model on {agree} of {len(answers)} curves; slope {slopes[0]:.7f} on "
            "capushe's own"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for study in sys.argv[1:] or ["rates", "capushe"]:
        globals()[study]()

"""Measure how often the 95% intervals of bands, margins and profile() hold the truth.

    python benchmarks/derived_coverage.py [--samples 1000] [--n 1000] [--models gaussian poisson]

Each sample has two overlapping components whose weights follow x. `age` differs by 2 between the
components, `income` does too and also follows x, and `smoker` is 20 points commoner in the second.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

from mixreg import mixreg

NEW = pd.DataFrame({"x": [-1.0, 0.0, 1.0], "d": 1.0, "id": 0})
MODELS = {
    "gaussian": ([[0.0, 1.0, 0.5], [2.5, 0.5, -0.5]], {}),
    "poisson": ([[0.7, 0.3, 0.2], [2.0, 0.2, -0.2]], {"family": "poisson"}),
    "clusters": ([[0.0, 1.0, 0.5], [2.5, 0.5, -0.5]], {"cluster": "site"}),
    "groups": ([[0.0, 1.0, 0.5], [1.6, 0.5, -0.5]], {"groups": "id"}),
    "random": ([[0.0, 1.0, 0.5], [3.0, 0.5, -0.5]], {"groups": "id", "random": "~ 1"}),
    "lognormal": ([[0.0, 0.3, 0.2], [1.3, 0.2, -0.2]], {"family": "lognormal"}),
}


def second_weight(x):
    return expit(0.8 * x - 0.3)


def means(model, x, d):
    predictors = np.array(MODELS[model][0]) @ np.array(np.broadcast_arrays(1.0, x, d))
    return np.exp(predictors) if "family" in MODELS[model][1] else predictors


def overall(model, x, d):
    first, second = means(model, x, d)
    return first + second_weight(x) * (second - first)


def sample(model, n, rng):
    x = rng.normal(size=n)
    is_second = rng.random(n) < second_weight(x)
    units = pd.DataFrame({"id": range(n), "x": x, "k": is_second * 1, "site": np.arange(n) // 5})
    units["age"] = 50 + 2 * is_second + 2 * rng.normal(size=n)
    units["income"] = 2 * is_second + 3 * x + rng.normal(size=n)
    units["smoker"] = 1 * (rng.random(n) < 0.2 + 0.2 * is_second)
    data = units.loc[units.index.repeat(3 if "groups" in MODELS[model][1] else 1)].reset_index(
        drop=True
    )
    data["d"] = 1.0 * (rng.random(len(data)) < 0.5)
    mean = means(model, data["x"], data["d"])[data["k"], data.index]
    if model == "lognormal":
        return data.assign(y=mean * rng.lognormal(-0.125, 0.5, n))
    if model == "random":
        mean += rng.normal(0, 0.8, n)[data["id"]]
    return data.assign(y=rng.poisson(mean) if model == "poisson" else rng.normal(mean))


def true_profile():
    x, density = np.polynomial.hermite_e.hermegauss(40)
    weights = np.array([1 - second_weight(x), second_weight(x)]) * density
    return np.r_[50, 52, [0, 2] + 3 * weights @ x / weights.sum(axis=1), 0.2, 0.4]


def true_margins(mean_of, x, d):
    slopes = (mean_of(x + 1e-5, d) - mean_of(x - 1e-5, d)) / 2e-5
    return np.r_[slopes.mean(axis=-1), (mean_of(x, 1.0) - mean_of(x, 0.0)).mean(axis=-1)]


def one_sample(model, n, seed):
    """Return a row for each figure, with its estimate, its interval and its truth."""
    data = sample(model, n, np.random.default_rng(seed))
    fit = mixreg("y ~ x + d", data, weights="~ x", K=2, n_jobs=1, **MODELS[model][1])
    x, d, at = data["x"].to_numpy(), data["d"].to_numpy(), (NEW["x"].to_numpy(), 1.0)
    bands = fit.predict(NEW, component="all", se=True)
    found = {
        "band": (fit.predict(NEW, se=True), overall(model, *at)),
        "band by component": (pd.concat([bands[1], bands[2]]), means(model, *at).ravel()),
        "margins": (fit.margins(of="mean"), true_margins(lambda *a: overall(model, *a), x, d)),
        "margins by component": (
            fit.margins(of="mean", by_component=True),
            true_margins(lambda *a: means(model, *a), x, d),
        ),
        "profile": (fit.profile("~ age + income + smoker"), true_profile()),
    }
    if model == "groups":
        history = pd.DataFrame({"x": 0.0, "d": [0.0, 0.0], "y": [0.5, 1.5], "id": 0})
        first, second = -0.5 * ((history["y"].to_numpy() - means(model, 0.0, [0, 0])) ** 2).sum(1)
        posterior = expit(second - first - 0.3)
        truth = [1 - posterior, posterior] @ means(model, [0.0], 1.0)
        found["band given a history"] = fit.predict(NEW[1:2], given=history, se=True), truth
    assigned = data.groupby(fit.labels)[["age", "income", "smoker"]].mean().to_numpy().T.ravel()
    found["means by assigned class"] = pd.DataFrame({"estimate": assigned}), true_profile()
    tables = {
        k: table.assign(truth=truth).reset_index(drop=True) for k, (table, truth) in found.items()
    }
    return pd.concat(tables, names=["figure", "entry"]).reset_index()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--n", type=int, default=1000, help="rows, or groups of 3 rows")
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for model in options.models:
        rows = pd.concat(one_sample(model, options.n, seed) for seed in range(options.samples))
        rows["covers"] = 100.0 * rows["truth"].between(rows["conf_low"], rows["conf_high"])
        rows["miss"] = rows["estimate"] - rows["truth"]
        entries = rows.groupby(["figure", "entry"], sort=False)
        table = entries[["covers"]].mean().where(entries["conf_low"].count() > 0, axis=0)
        table["bias"] = (entries["miss"].mean() / entries["miss"].std()).abs()
        figures = {"covers": ["mean", "min", "max"], "bias": "max"}
        print(f"{model}: coverage in %, and the largest bias in standard deviations")
        print(table.groupby("figure", sort=False).agg(figures).round(2), "\n", flush=True)


if __name__ == "__main__":
    main()

"""The default on real tables, and on samples from a single regression.

python benchmarks/mixture_real.py DATA [tables] [uci] [nulls]

DATA holds tables/, with an index.csv of formulas and a `held_out` column in each file, and uci/.
"""

import sys
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from mixreg import mixreg

LEVELS = np.arange(0.025, 1, 0.05)
NULL_SAMPLES = 60


def read_tables(folder):
    for case in pd.read_csv(folder / "tables/index.csv").itertuples():
        frame = pd.read_csv(folder / "tables" / case.file)
        held_out = frame.pop("held_out")
        yield case.name, case.formula, case.weights, frame[~held_out], frame[held_out]


def read_splits(folder, name):
    stored = np.load(folder / f"uci/{name}.npz")
    frame = pd.DataFrame(stored["x"]).add_prefix("x").assign(y=stored["y"])
    return [(frame.drop(index=test), frame.loc[test]) for test in stored["test_rows"]]


def crps(fit, test, y):
    errors = y.to_numpy()[:, None] - fit.quantile(test, q=list(LEVELS)).to_numpy()
    return np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()


def scores(fit, one, test, y):
    interval = fit.interval(test, level=0.9)
    return {
        "gain": (fit.logpdf(test) - one.logpdf(test)).mean(),
        "crps": crps(fit, test, y) / crps(one, test, y),
        "coverage": y.between(interval.lower, interval.upper).mean(),
    }


def tables(folder):
    rows = []
    for _, formula, weights, train, test in read_tables(folder):
        start = time.process_time()
        fit = mixreg(formula, train, weights=weights, n_jobs=1)
        row = {"seconds": time.process_time() - start, "n": len(train)}
        row["changed"] = fit.K != mixreg(formula, train, weights=weights, seed=1, n_jobs=1).K
        row["kappa note"] = any("kappa" in note for note in fit.notes)
        row["note"] = bool(fit.notes)
        rows.append(row | scores(fit, fit.select(K=1), test, test.iloc[:, 0]))
    found = pd.DataFrame(rows)
    losses = [int((found["gain"] < -loss).sum()) for loss in (0.1, 0.5)]
    print(f"Of {len(found)} tables, {losses} lose over 0.1 and 0.5 nats a row to K = 1")
    print(f"CRPS over K = 1's: {np.exp(np.log(found['crps']).mean()):.3f}")
    print(f"90% intervals cover {found.query('n < 200')['coverage'].mean():.1%} under 200 rows")
    print(f"and {found.query('n >= 200')['coverage'].mean():.1%} on the others")
    print(f"Another seed changes K on {found['changed'].sum()}")
    print(
        f"{found['kappa note'].sum()} have a note about kappa, and {found['note'].sum()} any note"
    )
    print(f"{found['seconds'].sum():.1f} s of one core")


def uci(folder):
    for name, weights in product(["boston", "concrete"], ["~ 1", "~ ."]):
        rows = []
        for train, test in read_splits(folder, name):
            fit = mixreg("y ~ .", train, weights=weights, n_jobs=1)
            rows.append({"K": fit.K} | scores(fit, fit.select(K=1), test, test["y"]))
        print(name, weights, pd.DataFrame(rows).mean().round(3).to_dict())


def nulls(_):
    rows = []
    for family, n, columns in product(
        ["gaussian", "poisson"], [30, 100, 500, 2000], [1, 5, 13, 20]
    ):
        wrong = 0
        for sample in range(NULL_SAMPLES):
            rng = np.random.default_rng([n, columns, sample])
            x = rng.standard_normal((n, columns))
            y = (
                rng.normal(x[:, 0])
                if family == "gaussian"
                else rng.poisson(np.exp(1 + x[:, 0] / 2))
            )
            data, weights = pd.DataFrame(x).add_prefix("x").assign(y=y), ["~ 1", "~ x0"][sample % 2]
            wrong += mixreg("y ~ .", data, weights=weights, family=family, n_jobs=1).K > 1
        rows.append((family, n, columns, wrong / NULL_SAMPLES))
    found = pd.DataFrame(rows, columns=["family", "n", "covariates", "K > 1"])
    print(found.pivot_table("K > 1", ["family", "n"], "covariates").round(3))
    print(f"K > 1 in {found['K > 1'].mean():.2%} overall, and {found['K > 1'].max():.1%} at most")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for study in sys.argv[2:] or ["tables", "uci", "nulls"]:
        globals()[study](Path(sys.argv[1]))

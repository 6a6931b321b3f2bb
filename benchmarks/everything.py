"""Time every public call, on small and large inputs, with its peak memory.

python benchmarks/everything.py [area ...] [--huge]

The areas are the functions in AREAS. --huge adds ten million rows, which take minutes. A peer is
timed beside us where one can do the same job in reasonable time; those in R need RSCRIPT or
micromamba (see peers.py).
"""

import sys
import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from peers import measured, run_r
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from mixreg import (
    compare,
    datasets,
    densratio,
    densreg,
    load,
    lrtest,
    mixreg,
    outliers,
    read_cube,
    risk_study,
    segment,
    shiftreg,
)
from mixreg.mixture.engine.covariance import CODES

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
FLEXMIX = """
suppressMessages(library(flexmix)); set.seed(1)
answer <- system.time(stepFlexmix({}, data=d, k=1:5, concomitant=FLXPmultinom(~x0),
    verbose=FALSE))[["elapsed"]]
"""
MCLUST = """
suppressMessages(library(mclust))
answer <- system.time(Mclust(d[, -1], G=1:5, modelNames="{}", verbose=FALSE))[["elapsed"]]
"""


def show(name, call, peer=None):
    """Time a call. A quick one is run again, so that compiling and importing do not count."""
    seconds, peak, before, result = measured(call)
    if seconds < 12:
        seconds = min(seconds, measured(call)[0])
    beside = (
        ""
        if peer is None
        else f"  {peer[0]} {peer[1]:.2f} s, {peer[1] / seconds:.0f} times as long"
    )
    print(f"{name:58}{seconds:9.4f} s{(peak - before) / 1e6:7.0f} MB{beside}", flush=True)
    plt.close("all")
    return result


def regressions(n, q=1, p=1, levels=0):
    """Three classes of regressions, whose weights depend on x0."""
    rng = np.random.default_rng(n + q + p)
    x = rng.normal(size=(n, q))
    component = np.argmax(x[:, :1] * np.arange(3) + rng.gumbel(size=(n, 3)), axis=1)
    y = 3.0 * component[:, None] + 0.5 * rng.normal(size=(n, p))
    for k, slopes in enumerate(rng.normal(size=(3, q, p)) / q**0.5):
        y[component == k] += x[component == k] @ slopes
    frame = pd.DataFrame(x).add_prefix("x").join(pd.DataFrame(y).add_prefix("y"))
    return (
        frame.assign(g=np.char.add("g", rng.integers(levels, size=n).astype(str)))
        if levels
        else frame
    )


def fit(formula, data, **more):
    return mixreg(formula, data, **{"weights": "~ x0", "K": range(1, 6)} | more)


def responses(p):
    return " + ".join(f"y{j}" for j in range(p))


def rows():
    for n in [100, 1000, 10**4, 10**5, 10**6] + [10**7] * ("--huge" in sys.argv):
        data = regressions(n)
        peer = ("flexmix", run_r(FLEXMIX.format("y0 ~ x0"), d=data)) if n <= 1000 else None
        show(f"mixreg, K = 1..5, n = {n:,}", lambda data=data: fit("y0 ~ x0", data), peer)


def columns():
    for n, q, levels in ((2000, 10, 0), (2000, 50, 0), (100_000, 50, 0), (5000, 1, 100)):
        data = regressions(n, q, levels=levels)
        peer = ("flexmix", run_r(FLEXMIX.format("y0 ~ ."), d=data)) if n <= 5000 else None
        name = f"n = {n:,}, " + (f"a factor of {levels} levels" if levels else f"{q} covariates")
        result = show(name, lambda data=data: fit("y0 ~ .", data), peer)
        show("  its standard errors", lambda result=result: result.select().bse)
        if n <= 5000:
            show(
                "  the same in the weights too",
                lambda data=data: fit("y0 ~ .", data, weights="~ ."),
            )


def covariances():
    cases = [(5, code) for code in CODES] + [(50, "VVV"), (200, "VVI"), (200, "EEE"), (200, "VVV")]
    for p, code in cases:
        data = regressions(3000, p=p)
        formula, peer = f"{responses(p)} ~ 1", None
        if p < 200 and code in ("VII", "EEE", "VVE", "VEV", "VVV"):
            peer = "mclust", run_r(MCLUST.format(code), d=data)
        show(
            f"n = 3,000, {p} responses, {code}",
            lambda d=data, f=formula, c=code: fit(f, d, weights="~ 1", covariance=c),
            peer,
        )


def families():
    for n in (1000, 200_000):
        data, rng = regressions(n, 2), np.random.default_rng(0)
        data["count"], data["hits"] = (
            rng.poisson(np.exp(data["y0"] / 2)),
            rng.binomial(30, expit(data["y0"] - 3)),
        )
        data["id"] = pd.qcut(data["y0"], 3, labels=False) * n + rng.integers(n // 15, size=n)
        data["amount"] = np.exp(data["y0"] / 2)
        data["seen"], kept = data["amount"] < 20, rng.random(n) < 0.8
        data["claims"], data["cost"] = data["count"] * kept, data["amount"] * kept
        subjects = {"groups": "id", "weights": "~ 1"}
        for name, formula, more in (
            ("Student", "y0 ~ x0 + x1", {"family": "student"}),
            ("Poisson", "count ~ x0 + x1", {"family": "poisson"}),
            ("binomial", "cbind(hits, 30 - hits) ~ x0 + x1", {"family": "binomial"}),
            ("groups", "y0 ~ x0 + x1", subjects),
            ("random slopes", "y0 ~ x0 + x1", subjects | {"random": "~ x0"}),
            ("negbin", "count ~ x0 + x1", {"family": "negbin"}),
            ("zero-inflated negbin", "claims ~ x0 + x1", {"family": "negbin", "inflate": 0}),
            ("two-part gamma", "cost ~ x0 + x1", {"family": "gamma", "inflate": 0}),
            ("lognormal times", "Surv(pmin(amount, 20), seen) ~ x0 + x1", {"family": "lognormal"}),
            ("tobit", "y0 ~ x0 + x1", {"censored": (0, None)}),
            ("noise", "y0 ~ x0 + x1", {"noise": True}),
            ("dispersion", "y0 ~ x0 + x1", {"dispersion": "~ x0"}),
            ("a smooth term", "y0 ~ s(x0) + x1", {}),
            ("the lasso", "y0 ~ x0 + x1", {"screen": "lasso"}),
            ("shared terms", "y0 ~ x0", {"shared": "~ x1"}),
            ("cross-validation", "y0 ~ x0 + x1", {"criterion": "cv"}),
        ):
            show(f"{name}, n = {n:,}", lambda f=formula, d=data, m=more: fit(f, d, **m))


def outputs(name, result):
    show(f"  {name}: summary", lambda: str(result.summary()))
    show(f"  {name}: default plots", lambda: result.plot().savefig(FOLDER / "plot.png"))
    show(f"  {name}: report", lambda: result.report(FOLDER / "report.html"))
    show(f"  {name}: save", lambda: result.save(FOLDER / "result"))
    show(f"  {name}: load", lambda: load(FOLDER / "result"))


def answers():
    for n in (1000, 10**6):
        data = regressions(n)
        result = fit("y0 ~ x0", data)
        print(f"A fit to {n:,} rows")
        for method in [
            "predict",
            "mixing_weights",
            "posterior",
            "logpdf",
            "cdf",
            "quantile",
            "interval",
            "hdr",
            "simulate",
            "augment",
        ]:
            show(f"  {method}", lambda r=result, m=method, d=data: getattr(r, m)(d))
        show("  predict one row", lambda r=result, d=data: r.predict(d[:1]))
        for method in ("tidy", "shares", "margins", "wald_test"):
            show(f"  {method}", lambda r=result, m=method: getattr(r.select(), m)())
        show("  predict, with errors", partial(result.predict, data, se=True))
        show("  margins of the mean", partial(result.margins, of="mean"))
        show("  classification table", result.classification_table)
        show("  profile", partial(result.profile, "~ x0"))
        show("  relabel", lambda r=result: r.relabel(baseline=2).tidy())
        show("  compare", lambda r=result: str(compare(r.select(K=2), r.select(K=3))))
        show("  modes", lambda r=result: r.select().modes)
        B = 1000 if n == 1000 else 20
        show(f"  bootstrap of {B}", lambda r=result, B=B: r.bootstrap(B))
        outputs("mixreg", result)
        if n == 1000:
            show("  lrtest of K", lambda r=result: lrtest(r, r.select(K=4)))
            show("  oracle", result.oracle)
    show("risk_study, 10 replicates", lambda: risk_study("P", n=2000, replicates=10))


def densities():
    for n in (500, 100_000):
        data = regressions(n, 4)
        result = show(f"densreg, n = {n:,}", partial(densreg, "y0 ~ .", data))
        for method in ("predict", "logpdf", "quantile", "interval", "hdr", "simulate", "score"):
            show(f"  {method} of 500 rows", partial(getattr(result, method), data[:500]))
        show("  interval of one row", partial(result.interval, data[:1]))
        outputs("densreg", result)


def ratios():
    rng = np.random.default_rng(0)
    for n in (500, 100_000):
        train, test = (
            pd.DataFrame(rng.normal(shift, size=(n, 8)))
            .add_prefix("x")
            .assign(g=rng.choice(list("abcde"), n))
            for shift in (0, 0.3)
        )
        named = ["ulsif", "lsif", "rulsif", "kliep", "logreg", "kde"] + ["kmm"] * (n == 500)
        variants = {method: {"method": method} for method in named}
        variants["a classifier"] = {"method": LogisticRegression()}
        variants["exact calibration"] = {"calibrate": "exact"}
        variants["survey weights"] = {"train_weights": rng.uniform(1, 4, n)}
        for name, options in (variants | {"default": {}}).items():
            ratio = show(
                f"densratio, {name}, n = {n:,}", partial(densratio, train, test, **options)
            )
        labelled = train.assign(y=train["x0"] ** 2 + rng.normal(size=n))
        show("  predict", partial(ratio.predict, test))
        show("  mean", partial(ratio.mean, labelled["y"]))
        show("  drivers", lambda r=ratio: replace(r.fitted).drivers)  # the result caches them
        show("  permutation test", ratio.test)
        outputs("densratio", ratio)
        show(f"shiftreg, n = {n:,}", partial(shiftreg, "y ~ .", labelled, test))
        show(f"outliers by the ratio, n = {n:,}", partial(outliers, train, test, method="ratio"))
        found = show(f"outliers, n = {n:,}", partial(outliers, train, test))
        show("  predict", partial(found.predict, test))
        show("  predict one row", partial(found.predict, test[:1]))
        outputs("outliers", found)


def images():
    import rasterio

    values = datasets.load("indian_pines").values
    profile = {"height": 145, "width": 145, "count": 200, "dtype": "uint16"}
    for driver, name in (("ENVI", "cube.img"), ("GTiff", "cube.tif")):
        with rasterio.open(FOLDER / name, "w", driver=driver, **profile) as file:
            file.write(values.transpose(2, 0, 1))
        show(
            f"read_cube, Indian Pines, {driver}", lambda name=name: read_cube(FOLDER / name).values
        )
    show("segment, K = 2..19", lambda: segment(values))
    for spatial in ("none", "affine", "quadratic", "smooth"):
        maps = show(
            f"segment, K = 16, {spatial}", lambda s=spatial: segment(values, K=16, spatial=s)
        )
    truth = datasets.load("indian_pines").labels
    labels = np.where(np.random.default_rng(0).random(truth.shape) < 0.03, truth, 0)
    show("segment, 3% labelled", lambda: segment(values, labels=labels))
    show("segment, two cubes, K = 16", lambda: segment([values[:70], values[70:]], K=16))
    show("  predict", lambda: maps.predict(values[::-1]))
    show("  predict, anomaly", lambda: maps.predict(values[::-1], kind="anomaly"))
    show("  predict, 1,000 spectra", lambda: maps.predict(values.reshape(-1, 200)[:1000]))
    show("  merge, and its labels", lambda: maps.merge({"soil": [2, 5]}).labels)
    for kind in ("labels", "probabilities"):
        show(f"  write, {kind}", lambda kind=kind: maps.write(FOLDER / "map.tif", kind=kind))
    outputs("segment", maps)


AREAS = [rows, columns, covariances, families, answers, densities, ratios, images]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    plt.switch_backend("Agg")
    asked = [word for word in sys.argv[1:] if word != "--huge"]
    for area in AREAS:
        if area.__name__ in asked or not asked:
            area()

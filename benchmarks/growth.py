"""Growth mixtures: published likelihoods, the choice of K, and time.

python benchmarks/growth.py values DATA     # DATA holds sleepstudy.csv and paquid.csv
python benchmarks/growth.py choice [--samples 200]
python benchmarks/growth.py time DATA
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from peers import run_r, timed

from mixreg import datasets, mixreg

# lcmm's hlme took this long for paquid at K = 1, 2 and 3, on a machine where the yardstick below
# took 0.10 s with mixreg 0.1.0.
HLME_SECONDS, YARDSTICK_SECONDS = 32.0, 0.10
PAQUID = {"groups": "ID", "random": "~ t", "covariance": "tied", "weights": "~ CEP"}
LME4 = """
fit <- function() lme4::lmer(y ~ t + (t | id), data, REML = FALSE)
invisible(lme4::lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy))
seconds <- system.time(model <- fit())[["elapsed"]]
answer <- c(seconds, as.numeric(logLik(model)))
"""


def paquid(folder, **options):
    data = pd.read_csv(folder / "paquid.csv")
    return partial(mixreg, "IST ~ t + I(t^2)", data, **PAQUID, **options)


def values(options):
    sleep = partial(mixreg, "Reaction ~ Days", pd.read_csv(options.data / "sleepstudy.csv"))
    classes = paquid(options.data)(K=range(1, 4))
    fits = [
        ("sleepstudy, ~ 1", sleep(groups="Subject", random="~ 1"), -897.0393),
        ("sleepstudy, ~ Days", sleep(groups="Subject", random="~ Days"), -875.9697),
        ("paquid", classes.select(K=1), -6009.682),
        ("paquid", classes.select(K=2), -5977.391),
        ("paquid", classes.select(K=3), -5966.984),
    ]
    for name, fit, reference in fits:
        sizes = fit.posterior(by="group").idxmax(axis=1).value_counts().tolist()
        print(
            f"{name}, K = {fit.K}: {fit.n_params} parameters, {fit.llf:.4f} for {reference}", sizes
        )


def subjects(n, gap, rng, most_rows=6, is_balanced=True):
    """Return subjects with correlated intercepts and slopes. `gap` sets 40% of them apart."""
    sizes = np.full(n, most_rows) if is_balanced else rng.integers(1, most_rows + 1, n)
    data = pd.DataFrame({"id": np.arange(n).repeat(sizes)})
    data["t"] = data.groupby("id").cumcount() + rng.uniform(-0.3, 0.3, len(data))
    effects = rng.multivariate_normal([10, 1], [[4, 0.3], [0.3, 0.25]], n)
    effects += gap * np.outer(rng.random(n) < 0.4, [2, -0.5])
    intercepts, slopes = effects[data["id"]].T
    return data.assign(y=rng.normal(intercepts + slopes * data["t"]))


def choice(options):
    print("subjects, rows, covariance: % of samples with the true K, of 1 and of 2")
    settings = [(50, True, "full"), (200, True, "full"), (200, False, "full"), (200, True, "tied")]
    for n, is_balanced, covariance in [*settings, (1000, False, "full")]:
        shares = []
        for K, gap in ((1, 0), (2, 4)):
            rngs = (np.random.default_rng([n, K, seed]) for seed in range(options.samples))
            fit = partial(
                mixreg, "y ~ t", groups="id", random="~ t", covariance=covariance, n_jobs=1
            )
            found = [fit(subjects(n, gap, rng, 6, is_balanced)).K for rng in rngs]
            shares.append(100 * found.count(K) / len(found))
        print(n, "6" if is_balanced else "1 to 6", covariance, *shares, flush=True)


def time(options):
    seconds, _ = timed(paquid(options.data, K=range(1, 4)))
    hlme = HLME_SECONDS * options.yardstick / YARDSTICK_SECONDS
    print(
        f"paquid, K = 1..3: {seconds:.3f} s, {hlme / seconds:.0f} times hlme's scaled {hlme:.1f} s"
    )
    for n in (10_000, 100_000):
        data = subjects(n, 4, np.random.default_rng(0))
        for K in (1, 2, range(1, 4)):
            seconds, fit = timed(partial(mixreg, "y ~ t", data, groups="id", random="~ t", K=K), 3)
            print(f"{n:,} subjects, K = {K}: {seconds:.3f} s, log-likelihood {fit.llf:.2f}")
        if n == 10_000:
            print("lme4: {:.2f} s, log-likelihood {:.2f}".format(*run_r(LME4, data=data)))


def yardstick(_):
    """Print the seconds that scale hlme's. Run it with release 0.1.0."""
    data = datasets.simulate("P", 2000)
    print(timed(partial(mixreg, "y ~ x", data, weights="~ x", K=range(1, 10)), 15)[0])


def main():
    studies = {study.__name__: study for study in (values, choice, time, yardstick)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument(
        "--yardstick", type=float, default=YARDSTICK_SECONDS, help="its seconds here"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    studies[options.study](options)


if __name__ == "__main__":
    main()

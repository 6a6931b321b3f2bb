"""What the density-ratio benchmarks share: the calls under test, and problems with known ratios."""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.special import expit

import mixreg

# Small samples of the toy problem barely overlap, and rightly get a warning.
warnings.filterwarnings("ignore", "The samples do not overlap", mixreg.MixregWarning)
densratio = partial(mixreg.densratio, n_jobs=1, progress=False)


def peer_fit(train, test, seed=0):
    from densratio import densratio as peer

    np.random.seed(seed)  # noqa: NPY002 (the peer draws its centres from the global generator)
    return peer(test, train, verbose=False)


def timed(call, repeats=1):
    """Return the median seconds of `call`, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def weight_error(weights, truth):
    weights = np.asarray(weights)
    mean = weights.mean()
    return np.mean(((weights / mean if mean > 0 else weights) - truth / truth.mean()) ** 2)


def geometric_mean(values, axis=0):
    return np.exp(np.mean(np.log(values), axis=axis))


def print_table(head, rows):
    def cell(value):
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    for row in [head, ["---"] * len(head), *rows]:
        print("| " + " | ".join(map(cell, row)) + " |")
    print(flush=True)


def run_studies(studies, description, needs_data=False):
    """Run the studies named on the command line, or all of them."""
    parser = argparse.ArgumentParser(description=description)
    if needs_data:
        parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--trials", type=int, default=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    known = {study.__name__: study for study in studies}
    for name in options.pop("names") or known:
        known[name](**options)


# A problem takes a generator, and returns train, test and the true ratio at the training rows.


def laws(train_law, test_law, n, m, rng):
    train = train_law.rvs(n, random_state=rng).reshape(n, -1)
    test = test_law.rvs(m, random_state=rng).reshape(m, -1)
    logs = (test_law.logpdf(train) - train_law.logpdf(train)).reshape(n, -1).sum(axis=1)
    return train, test, np.exp(logs)


def normal(d, n, m, mean=0.0, cov=1.0):
    """Return the problem of N(0, I) against another normal law. A short mean is padded with 0."""
    mean = np.pad(np.atleast_1d(mean), (0, d - np.size(mean)))
    pair = stats.multivariate_normal(np.zeros(d)), stats.multivariate_normal(mean, cov)
    return partial(laws, *pair, n, m)


def thinned(source, chance, n, m, rng):
    train, pool = source(rng, n), source(rng, 20 * m)
    return train, pool[rng.random(len(pool)) < chance(pool)][:m], chance(train)


def gaussian(d):
    return lambda rng, n: rng.standard_normal((n, d))


def wave(x):
    return expit(3 * np.sin(2 * x[:, 0]) * np.sign(x[:, 1]))


def clusters(rng):
    means, before, after = np.array([[0, 0], [4, 0], [0, 4]]), [0.6, 0.3, 0.1], [0.2, 0.3, 0.5]
    train, test = (
        means[rng.choice(3, 600, p=shares)] + rng.standard_normal((600, 2))
        for shares in (before, after)
    )
    densities = np.exp(-0.5 * ((train[:, None] - means) ** 2).sum(axis=2))
    return train, test, densities @ after / (densities @ before)


def survey(rng, n):
    flags = rng.random((n, 3)) < [0.5, 0.3, 0.1]
    return np.column_stack([rng.uniform(18, 80, n), rng.lognormal(0, 0.6, n), flags])


def correlated(rng, n):
    return rng.standard_normal((n, 8)) + rng.standard_normal((n, 1))


TOY = stats.norm(1, 0.5), stats.norm(2, 0.25)

REFERENCE = {
    "toy, d = 1": partial(laws, *TOY, 200, 1000),
    "shift, d = 10": normal(10, 100, 1000, 1.0),
    "shift, d = 20": normal(20, 100, 1000, 1.0),
    "shift, d = 5": normal(5, 500, 1000, 1.0),
    "narrower, d = 5": normal(5, 500, 500, cov=0.49),
    "wave, d = 2": partial(thinned, gaussian(2), wave, 1000, 1000),
    "wave, d = 6": partial(thinned, gaussian(6), wave, 1000, 1000),
    "correlated, d = 3": normal(3, 1000, 300, cov=0.4 * np.eye(3) + 0.6),
}

# These played no part in the choice of uLSIF's defaults.
FRESH = {
    "gamma, d = 1": partial(laws, stats.gamma(2, scale=1.5), stats.gamma(4, scale=0.6), 400, 400),
    "Student, d = 1": partial(laws, stats.t(4), stats.t(6, 0.7, 0.8), 300, 600),
    "clusters, d = 2": clusters,
    "dense shift, d = 12": normal(12, 400, 400, np.full(12, 0.25)),
    "ring, d = 3": partial(
        thinned, gaussian(3), lambda x: np.exp(-2 * (np.hypot(*x.T[:2]) - 1.5) ** 2), 800, 800
    ),
    "survey, d = 5": partial(
        thinned, survey, lambda x: expit(2 - x[:, 0] / 20 + x[:, 2] - np.log(x[:, 1])), 700, 300
    ),
    "threshold, d = 4": partial(
        thinned,
        lambda rng, n: rng.random((n, 4)),
        lambda x: np.where(x[:, 0] + x[:, 1] > 1.2, 0.9, 0.2),
        500,
        500,
    ),
    "interaction, d = 8": partial(
        thinned, correlated, lambda x: expit(x[:, 0] * x[:, 1] / 2 - x[:, 2]), 1000, 500
    ),
}

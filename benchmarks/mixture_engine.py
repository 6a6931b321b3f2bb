"""The engine: start-up, one iteration against scikit-learn's, and the pass against the hardware.

python benchmarks/mixture_engine.py [startup] [iteration] [limit] [steps]
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
from numba import njit
from peers import timed
from sklearn.mixture import GaussianMixture

from mixreg import Control, datasets, mixreg
from mixreg.core.simd import WIDE, load, total
from mixreg.core.workers import Workers
from mixreg.mixture.engine.state import RAW, Schedule
from mixreg.mixture.families import Gaussian
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.starts import Starts
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

FIRST_CALL = """
from mixreg import datasets, mixreg
print(mixreg("y ~ x", datasets.simulate("P"), weights="~ x").summary())
"""


def startup():
    with tempfile.TemporaryDirectory() as cache:
        for run in ("first run ever", "a new process", "a new process"):
            start = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run(
                [sys.executable, "-c", FIRST_CALL],
                env=environment,
                check=True,
                stdout=subprocess.DEVNULL,
            )
            print(f"{run}: {time.perf_counter() - start:.2f} s")


def seconds_per_iteration(sample, K, n_jobs, iterations=30):
    model = Model(Gaussian(), Logistic(len(sample.gate_design)), len(sample.y), len(sample.design))
    with Workers(n_jobs) as workers:
        problem = Problem.of(model, sample, K, Control(), 0, workers)
        seeds = Starts(model, problem.table).random_lines(K, 1, np.random.default_rng(0))
        schedule = Schedule(iterations, 0.0, accelerate=False)
        seconds, runs = timed(lambda: problem.whole.run(seeds, RAW, schedule))
    return seconds / runs.records["iterations"][0]


def clusters(n=21_025, p=10, K=16):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(K, p))[rng.integers(K, size=n)] + rng.normal(size=(n, p))
    return Sample(np.ones((1, n)), np.ones((1, n)), y.T.copy())


def iteration():
    sample = clusters()

    def theirs(count):
        peer = GaussianMixture(
            16, max_iter=count, tol=0, init_params="random_from_data", random_state=0
        )
        return timed(lambda: peer.fit(sample.y.T.copy()), 3)[0]

    peer = (theirs(21) - theirs(1)) / 20
    for n_jobs in (1, 2):
        ours = seconds_per_iteration(sample, 16, n_jobs)
        print(
            f"scikit-learn {peer * 1e3:.1f} ms, mixreg on {n_jobs} threads {ours * 1e3:.2f} ms: "
            f"{peer / ours:.0f} times faster"
        )


@njit
def multiply_adds(lines, count):
    a, b, c, d = load(lines, 0, 0), load(lines, 1, 0), load(lines, 2, 0), load(lines, 3, 0)
    for _ in range(count):
        a, b, c = a * d + d, b * d + d, c * d + d
    return total(a + b + c)


def limit():
    peak = 3 * WIDE * 1e7 / timed(lambda: multiply_adds(np.zeros((4, WIDE)), 10**7))[0]
    print(f"one core does {peak / 1e9:.0f} billion multiply-adds a second")
    data = datasets.simulate("P", 8000)
    design = np.array([np.ones(8000), data["x"]])
    for sample, K in ((Sample(design, design, data["y"].to_numpy()[None]), 5), (clusters(), 16)):
        q, p, r = len(sample.design), len(sample.y), len(sample.gate_design)
        # Per row and component: two exponentials, the predictors, the distance, and the sums.
        products = (
            2 * 15
            + r
            + p * q
            + p * (p + 3) / 2
            + (q + p) * (q + p + 3) / 2
            + r
            + (K - 1) * r * (r + 3) / 4
        )
        each = seconds_per_iteration(sample, K, 1) / (K * len(sample))
        print(
            f"p = {p}, K = {K}: {each * 1e9:.2f} ns per row and component, "
            f"{products / each / peak:.0%} of the limit"
        )


def steps():
    samples = [datasets.simulate(name, seed=seed) for name in ("P", "NP") for seed in range(10)]
    controls = {f"{count} Newton steps": Control(newton_steps=count) for count in (1, 2, 5)}
    controls |= {"no BFGS": Control(accelerate=False), "the paper's recipe": Control.paper()}
    rows = {}
    for name, control in controls.items():
        seconds, fits = timed(
            lambda control=control: [
                mixreg("y ~ x", d, weights="~ x", control=control) for d in samples
            ],
            1,
        )
        rows[name] = seconds / len(samples), np.mean([fit.selection.table["llf"] for fit in fits])
    print(pd.DataFrame(rows, ["seconds", "mean log-likelihood"]).T.round(3))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for study in sys.argv[1:] or ["startup", "iteration", "limit", "steps"]:
        globals()[study]()

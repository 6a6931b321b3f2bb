"""How densreg's time and memory grow with the rows, and how long its answers take.

python benchmarks/densreg_scale.py [ROWS ...]

The data are Friedman's first function of ten covariates, with noise that grows with one of them.
"""

import resource
import sys
import time
import timeit

import numpy as np
import pandas as pd
from scipy import stats

from mixreg import densreg


def friedman(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((10, n))
    mean = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    y = rng.normal(mean, sd := 0.5 + x[5])
    return pd.DataFrame(x.T).add_prefix("x").assign(y=y), stats.norm.logpdf(y, mean, sd).mean()


def seconds(call, *arguments, repeats=1):
    return np.median(timeit.repeat(lambda: call(*arguments), number=1, repeat=repeats))


def main(sizes):
    test, best = friedman(5000, 1)
    densreg("y ~ .", test[:100])  # compiles
    print("     rows  fit, s  peak GB  nats over the truth  90% cover  one interval, ms")
    for n in sizes:
        train, start = friedman(n, 0)[0], time.perf_counter()
        fit = densreg("y ~ .", train, progress=False)
        spent, score = time.perf_counter() - start, fit.score(test)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{n:9,} {spent:7.1f} {peak:8.2f} {score.log_loss + best:20.3f} {score.coverage:10.1%} "
            f"{1e3 * seconds(fit.interval, test[:1], repeats=30):17.1f}",
            flush=True,
        )
    for name in ("predict", "logpdf", "simulate", "interval", "hdr", "score"):
        print(f"{name}: {1e6 * seconds(getattr(fit, name), test) / len(test):.0f} µs a row")


if __name__ == "__main__":
    main([int(n) for n in sys.argv[1:]] or [1000, 10_000, 100_000, 1_000_000])

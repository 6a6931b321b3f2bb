"""Large data: growth in n, two cores, ten million rows, and a cluster that loses a worker.

python benchmarks/mixture_scale.py [growth] [cores] [memory] [cluster]
"""

import logging
import os
import signal
import sys
import tempfile
import threading
import warnings

import numpy as np
import pandas as pd
from peers import measured, timed

from mixreg import datasets, mixreg


def call(data, **more):
    return mixreg("y ~ x", data, weights="~ x", **more)


def growth():
    call(datasets.simulate("P"))
    for name in ("P", "NP"):
        samples = [[datasets.simulate(name, n, seed) for seed in range(3)] for n in (10**5, 10**6)]
        small, large = (
            np.mean([measured(lambda d=d: call(d))[0] for d in each]) for each in samples
        )
        print(
            f"{name}: {small:.2f} s at 100,000 rows, {large:.2f} s at 1,000,000, ratio "
            f"{large / small:.1f}"
        )


def cores():
    data = datasets.simulate("P", 10**6)
    call(data[:100], K=2)
    (one, *_, first), (two, *_, second) = (
        measured(lambda j=j: call(data, n_jobs=j)) for j in (1, 2)
    )
    same = first.selection.table.equals(second.selection.table) and first.params.equals(
        second.params
    )
    print(
        f"one core {one:.1f} s, two {two:.1f} s, {one / two:.2f} times faster; the same answer: "
        f"{same}"
    )
    five = call(datasets.simulate("NP", 5000), K=5)
    logpdf, quantile = (
        timed(lambda: five.logpdf(data))[0],
        timed(lambda: five.quantile(data, 0.3))[0],
    )
    print(
        f"at K = 5: logpdf {logpdf:.3f} s, a quantile {quantile:.3f} s, ratio "
        f"{quantile / logpdf:.0f}"
    )
    print(f"hdr costs {timed(lambda: five.hdr(data), 3)[0] / quantile:.1f} quantiles")
    print(f"predicting one row: {timed(lambda: five.predict(data[:1]), 101)[0] * 1e3:.2f} ms")


def memory():
    data = pd.concat([datasets.simulate("P", 10**6, seed) for seed in range(10)], ignore_index=True)
    seconds, peak, _, summary = measured(lambda: call(data).summary())
    print(
        f"{summary}\n10,000,000 rows: {seconds:.0f} s, and the process peaked at {peak / 1e9:.2f} "
        "GB"
    )


def cluster(parts=160, rows=125_000, limit=750e6):
    import dask.dataframe as dd
    from distributed import Client

    with tempfile.TemporaryDirectory() as folder:
        for part in range(parts):
            noise = np.random.default_rng(parts + part).normal(size=(rows, 8))
            frame = datasets.simulate("P", rows, part).join(pd.DataFrame(noise).add_prefix("z"))
            frame.drop(columns="component").to_parquet(f"{folder}/{part:03}.parquet")
        size = sum(entry.stat().st_size for entry in os.scandir(folder))
        settings = {
            "n_workers": 2,
            "threads_per_worker": 1,
            "memory_limit": limit,
            "silence_logs": logging.CRITICAL,
        }
        with Client(host="127.0.0.1", dashboard_address=None, **settings) as client:
            victim = next(iter(client.run(os.getpid).values()))
            threading.Timer(30, os.kill, [victim, signal.SIGKILL]).start()
            seconds, peak, _, fit = measured(
                lambda: mixreg("y ~ .", dd.read_parquet(folder), weights="~ x", K=2)
            )
            was_lost = victim not in client.run(os.getpid).values()
        expected = mixreg("y ~ .", pd.read_parquet(folder), weights="~ x", K=2).llf
    print(
        f"{size / 1e9:.2f} GB of Parquet on two workers of {limit / 1e9} GB: {seconds:.0f} s, the "
        f"caller peaked at {peak / 1e9:.2f} GB, a worker was killed: {was_lost}; the "
        "log-likelihood "
        f"differs from the one in memory by {abs(fit.llf / expected - 1):.1e}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for study in sys.argv[1:] or ["growth", "cores", "memory", "cluster"]:
        globals()[study]()

"""Time the default density ratio beside PyPI's densratio, and its growth in time and memory.

python benchmarks/ratio_speed.py [peer] [growth] [calls] [questions] [dask]
"""

import sys
import tempfile
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from ratio_common import densratio, peer_fit, print_table, timed
from scipy import stats
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import mixreg


def samples(n, d=10):
    train, test = np.random.default_rng(n).standard_normal((2, n, d))
    test[:, 0] += 1
    return train, test


def frames(n, d=10):
    return [pd.DataFrame(rows).add_prefix("x") for rows in samples(n, d)]


def peer():
    peer_fit(*samples(100))
    rows = []
    for n, repeats in (1000, 3), (5000, 1):
        theirs = np.inf
        for threads in 1, None:  # the peer gets whichever suits it
            with threadpool_limits(threads):
                theirs = min(theirs, timed(partial(peer_fit, *samples(n)), repeats)[0])
        row = [n, theirs]
        for n_jobs in 1, None:
            ours, _ = timed(partial(densratio, *samples(n), n_jobs=n_jobs), 15)
            row += [ours, theirs / ours]
        ours, _ = timed(partial(densratio, *frames(n), n_jobs=None), 15)
        row += [ours, theirs / ours]
        ours, _ = timed(partial(densratio, *samples(n), method="ulsif", n_jobs=None), 15)
        rows.append([*row, ours, theirs / ours])
    ours = ["one thread, s", "ratio", "all cores, s", "ratio", "on frames, s", "ratio"]
    ours += ['"ulsif", s', "ratio"]
    print_table(["rows each", "peer, s", *ours], rows)


def growth():
    rows = []
    for n in 10_000, 100_000, 1_000_000:
        call = partial(densratio, *samples(n), n_jobs=None)
        seconds, _ = timed(call, 3 if n < 1_000_000 else 1)
        tracemalloc.start()
        call()
        rows.append([n, seconds, tracemalloc.get_traced_memory()[1] / 1e6])
        tracemalloc.stop()
    print_table(["rows each", "all cores, s", "peak MB beyond the inputs"], rows)


def call_times(n, folder):
    train, test = (
        f.assign(g=pd.cut(f.x4, 5, labels=list("abcde")).sample(frac=1, random_state=0).array)
        for f in frames(n, 5)
    )
    known, row = train.assign(y=train.x0**2 + train.x1.shift(fill_value=0)), test.iloc[:1]
    fits = {
        "densratio": partial(mixreg.densratio, train, test),
        'densratio, "ulsif"': partial(mixreg.densratio, train, test, method="ulsif"),
        "shiftreg": partial(mixreg.shiftreg, "y ~ .", known, test),
        "shiftreg, kernel": partial(mixreg.shiftreg, "y ~ .", known, test, model="kernel"),
        "outliers": partial(mixreg.outliers, train, test),
    }
    for name, call in fits.items():
        seconds, result = timed(call, 3 if n < 10_000 else 1)
        path = f"{folder}/result"
        steps = [
            result.summary,
            partial(result.report, path),
            partial(result.save, path),
            partial(mixreg.load, path),
        ]
        one = 1000 * timed(partial(result.predict, row), 50)[0]
        yield [name, n, seconds, *(timed(step)[0] for step in steps), one]


def calls():
    print("Seconds on all cores, with 5 numeric columns and a factor of 5 levels")
    with tempfile.TemporaryDirectory() as folder:
        list(call_times(100, folder))  # imports
        rows = [row for n in (1000, 30_000) for row in call_times(n, folder)]
    print_table(
        ["call", "rows each", "fit", "summary", "report", "save", "load", "one row, ms"], rows
    )


def questions():
    print("Seconds on all cores, beside the same job in SciPy or scikit-learn")
    rows = []
    for n in 1000, 30_000:
        train, test = frames(n)
        ratio, screen = mixreg.densratio(train, test), mixreg.outliers(train)
        search = NearestNeighbors(n_neighbors=10)

        def neighbours(search=search, train=train, test=test):
            # The distances of the reference's own rows are needed for p-values.
            return search.fit(train).kneighbors(), search.kneighbors(test)

        jobs = {
            "drivers": (
                lambda ratio=ratio: replace(ratio.fitted).drivers,
                partial(stats.ks_2samp, train, test),
            ),
            "test": (ratio.test, None),
            "mean": (partial(ratio.mean, train.x0**3), None),
            "outliers": (partial(mixreg.outliers, train, test), neighbours),
            "its predict, one row": (
                partial(screen.predict, test[:1]),
                partial(search.kneighbors, test[:1]),
            ),
        }
        for name, (ours, theirs) in jobs.items():
            seconds = timed(ours, 3)[0]
            rows.append(
                [name, n, seconds, timed(theirs, 3 if n < 10_000 else 1)[0] if theirs else ""]
            )
    print_table(["call", "rows each", "seconds", "ks_2samp or NearestNeighbors"], rows)


def dask():
    import dask.dataframe as dd
    from distributed import Client

    print("Parquet files of 10 partitions, on two worker processes")
    pair = frames(500_000)
    seconds, expected = timed(partial(densratio, *pair, n_jobs=2))
    cluster = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, tempfile.TemporaryDirectory() as folder:
        for name, frame in zip("ab", pair, strict=True):
            for at, rows in enumerate(np.array_split(frame.index, 10)):
                frame.loc[rows].to_parquet(f"{folder}/{name}{at}.parquet")
        parts = [dd.read_parquet(f"{folder}/{name}*.parquet") for name in "ab"]
        spread, ratio = timed(partial(densratio, *parts))
        gap = np.abs(ratio.weights.compute().to_numpy() - expected.weights).max()
    print_table(
        ["rows each", "in memory, s", "Dask, s", "largest difference in a weight"],
        [[len(pair[0]), seconds, spread, gap]],
    )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (peer, growth, calls, questions, dask)}
    for name in sys.argv[1:] or studies:
        studies[name]()

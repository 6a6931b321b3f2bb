"""densreg against NGBoost on the 20 standard splits of six UCI sets.

python benchmarks/densreg_uci.py DATA [--sets boston ...] [--splits 20] [--peer FILE]

DATA holds uci/. It needs `pip install ngboost`. NGBoost takes about twenty minutes, so with --peer
its results are kept in a file, a JSON line to a split, and only those that it lacks are run.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from mixture_real import read_splits

from mixreg import densreg

# The best of NGBoost, MC dropout and deep ensembles.
PUBLISHED = {
    "boston": 2.40,
    "concrete": 2.93,
    "energy": 0.60,
    "yacht": 0.20,
    "kin8nm": -1.20,
    "power": 2.79,
}


def ours(train, test):
    start = time.process_time()
    fit = densreg("y ~ .", train, n_jobs=1)
    cpu, interval = time.process_time() - start, fit.interval(test, level=0.9)
    coverage = test["y"].between(interval.lower, interval.upper).mean()
    return {"loss": -fit.logpdf(test).mean(), "coverage": coverage, "cpu": cpu}


def ngboost(train, test, seed):
    from ngboost import NGBRegressor

    stopping = {"n_estimators": 2000, "early_stopping_rounds": 50, "validation_fraction": 0.1}
    model, start = NGBRegressor(**stopping, random_state=seed, verbose=False), time.process_time()
    model.fit(train.drop(columns="y").to_numpy(), train["y"].to_numpy())
    cpu, y = time.process_time() - start, test["y"].to_numpy()
    law = model.pred_dist(test.drop(columns="y").to_numpy(), max_iter=model.best_val_loss_itr + 1)
    coverage = np.mean(np.abs(law.cdf(y) - 0.5) <= 0.45)
    return {"loss": -law.logpdf(y).mean(), "coverage": coverage, "cpu": cpu}


def main(folder, sets, splits, peer):
    lines = peer.read_text().splitlines() if peer and peer.exists() else []
    known = {(row["set"], row["split"]): row for row in map(json.loads, lines)}
    ours(*read_splits(folder, "yacht")[0])  # compiles
    print("set       log-loss        published  NGBoost  90% cover, NGBoost's  CPU s, NGBoost's")
    for name in sets:
        found = []
        for split, (train, test) in enumerate(read_splits(folder, name)[:splits]):
            if (name, split) not in known:
                known[name, split] = {"set": name, "split": split} | ngboost(train, test, split)
                if peer:
                    peer.write_text("\n".join(map(json.dumps, known.values())))
            found.append(ours(train, test))
        table = pd.DataFrame(found)
        own, other = table.mean(), pd.DataFrame([known[name, at] for at in range(splits)])
        other = other.mean(numeric_only=True)
        print(
            f"{name:9} {own.loss:6.3f} ± {table.loss.sem():.3f} {PUBLISHED[name]:8.2f} "
            f"{other.loss:9.3f} {own.coverage:9.1%} {other.coverage:7.1%} "
            f"{own.cpu:11.2f} {other.cpu:7.2f}  ratio {own.cpu / other.cpu:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=list(PUBLISHED))
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--peer", type=Path)
    main(**vars(parser.parse_args()))

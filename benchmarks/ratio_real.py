"""Weights and outlier scores on real tables.

python benchmarks/ratio_real.py DATA [shift] [lalonde] [outliers] [--trials N]

DATA holds shift/*.csv.gz, whose first column is an outcome, outliers/*.csv.gz, whose first column
marks a rare class, and models/lalonde.csv.gz.
"""

import warnings

import numpy as np
import pandas as pd
from ratio_common import densratio, geometric_mean, print_table, run_studies
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import mixreg

METHODS = ["auto", "ulsif"]


def tables(folder):
    for path in sorted(folder.glob("*.csv.gz")):
        yield path.name.removesuffix(".csv.gz"), pd.read_csv(path)


def measured(frame):
    return [name for name in frame.select_dtypes("number") if frame[name].nunique() > 5]


def selections(frame, seed):
    """Yield training rows, test rows selected in one of three ways, and every row's chance."""
    y, features = frame.iloc[:, 0], frame.iloc[:, 1:]
    numbers = sorted(measured(features), key=lambda name: -abs(features[name].corr(y, "spearman")))
    for kind in range(3):
        rng = np.random.default_rng([seed, kind])
        a, b, c = (features[name] for name in (numbers[0], *rng.choice(numbers[1:], 2)))
        za, zb = (((v - v.mean()) / v.std()).clip(-2.5, 2.5) for v in (a, b))
        is_high = c > c.median()
        chance = [
            np.exp(0.5 * za - 0.3 * zb + 0.5 * is_high),
            np.where(a > a.quantile(0.65), 1, 0.2) * np.where(b > b.median(), 0.6, 1),
            0.05 + 0.95 * expit(2 * za * (2 * is_high - 1) + za * zb - 0.5),
        ][kind]
        chance = np.asarray(chance / chance.max())
        train, rest = np.split(rng.permutation(len(frame)), [1000])
        yield train, rest[rng.random(len(rest)) < chance[rest]][:1000], chance


def shift_errors(frame, seed):
    """Yield, as method × score, the weights' error over constant weights' and the outcome's."""
    y, features = frame.iloc[:, 0].to_numpy(), frame.iloc[:, 1:]
    for train, test, chance in selections(frame, seed):
        truth = chance[train] / chance[train].mean()
        pair = features.iloc[train], features.iloc[test]
        found = [densratio(*pair, method=method).weights.to_numpy() for method in METHODS]
        weights = np.array([*found, truth])
        weights /= weights.mean(axis=1, keepdims=True)
        missed = (weights @ y[train] / len(train) - np.average(y, weights=chance)) / y[train].std()
        yield np.column_stack([np.mean((weights - truth) ** 2, axis=1) / truth.var(), missed])


def shift(data, trials=1):
    print("Error of the weights over that of constant ones, and of the outcome's mean in sd")
    found = {
        name: [errors for seed in range(trials) for errors in shift_errors(frame, seed)]
        for name, frame in tables(data / "shift")
    }
    found["all"] = np.concatenate(list(found.values()))
    rows = []
    for name, errors in found.items():
        weights, outcome = np.transpose(errors, (2, 0, 1))
        weights = weights[:, :-1]
        spread = np.sqrt(np.mean(outcome**2, axis=0))
        rows.append([name, *geometric_mean(weights), *weights.max(axis=0), *spread])
    head = [f"{score}, {method}" for score in ("weights", "worst", "outcome") for method in METHODS]
    print_table(["table", *head, "outcome, true ratio"], rows)


def lalonde(data, trials=10):
    print("The effect of training on earnings, over the seeds. The experiment found 1,794")
    samples = dict(list(pd.read_csv(data / "models/lalonde.csv.gz").groupby("sample")))
    treated, rows = samples["treated"], []
    for name in "cps", "psid":
        for method in METHODS:
            ratios = [
                densratio(
                    samples[name], treated, formula="~ . - re78 - sample", method=method, seed=s
                )
                for s in range(trials)
            ]
            means = pd.DataFrame([ratio.mean("re78") for ratio in ratios])
            effects = treated.re78.mean() - means[["weighted", "estimate"]]
            ranges = [f"{each.min():,.0f} to {each.max():,.0f}" for _, each in effects.items()]
            gap = max(ratio.balance()["after"].abs().max() for ratio in ratios)
            verdicts = {ratio.verdict.partition(",")[0].partition(":")[0] for ratio in ratios}
            rows.append([name, method, *ranges, gap, " / ".join(sorted(verdicts))])
    print_table(["controls", "method", "by the weights", "by mean()", "gap, sd", "verdict"], rows)


def screening(frame, seed):
    """Return a clean reference, candidates of which 5% are rare, and which those are."""
    rng, rare = np.random.default_rng(seed), frame.iloc[:, 0].to_numpy()
    regular = rng.permutation(np.flatnonzero(~rare))
    reference, rest = np.split(regular, [min(2000, int(0.65 * len(regular)))])
    rest = rest[:475]
    rows = np.append(rest, rng.choice(np.flatnonzero(rare), round(len(rest) / 19), replace=False))
    return frame.iloc[reference, 1:], frame.iloc[rows, 1:], rare[rows]


def neighbour_distances(reference, candidates):
    coded = pd.get_dummies(pd.concat([reference, candidates]), dtype=float).to_numpy(float)
    known, new = np.split(coded / np.maximum(coded.std(axis=0), 1e-12), [len(reference)])
    return NearestNeighbors(n_neighbors=5).fit(known).kneighbors(new)[0].mean(axis=1)


def with_errors(reference, regular, seed):
    """Put one value of every twentieth row 10 sd from its column's mean."""
    rng, planted = np.random.default_rng(seed), np.arange(len(regular)) % 20 == 0
    numbers = measured(reference)
    spoilt = regular.astype(dict.fromkeys(numbers, float))
    for row in regular.index[planted]:
        name = rng.choice(numbers)
        spoilt.loc[row, name] = reference[name].mean() + 10 * reference[name].std()
    return spoilt, planted


def outlier_scores(frame, seed):
    reference, candidates, rare = screening(frame, seed)
    found, paper = (
        mixreg.outliers(reference, candidates, method=method, seed=seed, n_jobs=1)
        for method in ("auto", "ratio")
    )
    scores = found.scores, paper.scores, neighbour_distances(reference, candidates)
    spoilt, planted = with_errors(reference, candidates[~rare], seed)
    flags, caught = found.flag().to_numpy(), found.predict(spoilt)["q_value"].to_numpy() <= 0.1
    numbers = reference[measured(reference)]
    z = (numbers - numbers.mean()) / numbers.std()
    return [
        *(roc_auc_score(rare, each) for each in scores),
        flags[~rare].sum() / max(flags.sum(), 1),
        (z.abs() > 9).any(axis=1).sum(),
        caught[planted].mean(),
        caught[~planted].sum() / max(caught.sum(), 1),
    ]


def outliers(data, trials=20):
    print("AUC for the rare class, then flags at a false discovery rate of 0.1")
    rows = [
        [name, *np.mean([outlier_scores(frame, seed) for seed in range(trials)], axis=0)]
        for name, frame in tables(data / "outliers")
    ]
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    head = ["default", '"ratio"', "5 neighbours", "false flags"]
    head += ["reference rows past 9 sd", "10 sd errors found", "false flags"]
    print_table(["table", *head], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", mixreg.MixregWarning)
    run_studies([shift, lalonde, outliers], __doc__, needs_data=True)

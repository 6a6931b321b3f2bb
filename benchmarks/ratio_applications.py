"""Covariate shift and outlier detection on the real data that scikit-learn and statsmodels ship.

python benchmarks/ratio_applications.py [shift] [wrong_model] [outliers] [--trials N]

The protocols are modelled on those of Kanamori, Hido and Sugiyama (2009).
"""

from itertools import product

import numpy as np
import pandas as pd
from ratio_common import densratio, print_table, run_studies
from scipy.spatial.distance import pdist
from sklearn import datasets
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM
from statsmodels.datasets import anes96, fair, randhie

import mixreg
from mixreg.ratio.estimators.fitting import fit_ratio


def prediction_errors(train, test, classify, seed):
    """Return the error of the linear and then the kernel model: unweighted, full and tuned."""
    ratio, errors = densratio(train, test, formula="~ . - y", seed=seed), []
    for model, flatten in product(["terms", "kernel"], [0, 1, "auto"]):
        # The unweighted fit is also tuned without weights.
        weights = ratio if flatten else np.ones(len(train))
        fit = mixreg.shiftreg(
            "y ~ .", train, test, model=model, ratio=weights, flatten=flatten, seed=seed, n_jobs=1
        )
        guess = fit.predict(test)
        errors.append(np.mean((test.y - (guess > 0.5 if classify else guess)) ** 2))
    return errors


def shift_data():
    for name, source in ("RAND health", randhie), ("affairs", fair):
        data = source.load_pandas()
        x, y = data.exog.to_numpy(float), data.endog.to_numpy(float)
        yield (name, x, y > 0, True) if source is fair else (name, x, np.log1p(y), False)
    yield "diabetes", *datasets.load_diabetes(return_X_y=True), False
    x, y = datasets.load_breast_cancer(return_X_y=True)
    yield "breast cancer", x[:, :10], y, True
    yield (
        "Friedman 1 (simulated)",
        *datasets.make_friedman1(5000, 5, noise=1, random_state=0),
        False,
    )
    yield "Friedman 3 (simulated)", *datasets.make_friedman3(5000, noise=0.1, random_state=0), False


def shift(trials=20):
    print("Test error over that of the unweighted fit: 100 training rows, up to 500 test rows")
    rows = []
    for name, x, y, classify in shift_data():
        x, errors = (x - x.min(axis=0)) / np.ptp(x, axis=0), []
        frame = pd.DataFrame(x).add_prefix("x").assign(y=y.astype(float))
        for seed in range(trials):
            rng = np.random.default_rng(seed)
            train, pool = np.split(rng.permutation(len(y)), [100])
            column = x[pool, rng.integers(x.shape[1])]
            test = pool[rng.random(len(pool)) < 4 * column**2][:500]
            errors.append(prediction_errors(frame.iloc[train], frame.iloc[test], classify, seed))
        means = np.reshape(errors, (trials, 2, 3)).mean(axis=0)
        rows.append([name, *(means[:, 1:] / means[:, :1]).ravel()])
    print_table(["data", "linear, full", "linear, tuned", "kernel, full", "kernel, tuned"], rows)


# Training rows, columns, the mean and sd of the first column in test, and the true regression.
WRONG_MODELS = {
    "parabola": (200, 1, 1.0, 0.5, lambda x: x[:, 0] ** 2),
    "sinc": (150, 1, 2.0, 0.5, lambda x: 3 * np.sinc(1 + x[:, 0] / 2)),
    "curved, d = 5": (500, 5, 0.8, 0.7, lambda x: x[:, 0] ** 2 + x[:, 1] + np.sin(2 * x[:, 2])),
    "curved, d = 10": (300, 10, 0.8, 1.0, lambda x: x[:, 0] ** 2 + x[:, 1]),
    "linear, d = 3": (200, 3, 1.0, 0.7, lambda x: x.sum(axis=1)),
}


def wrong_model(trials=20):
    print("Mean squared test error of a linear model, by the source of its weights")
    rows = []
    for name, (n, d, mean, sd, truth) in WRONG_MODELS.items():
        errors = []
        for seed in range(trials):
            rng = np.random.default_rng([seed, n])
            x, new = rng.standard_normal((n, d)), rng.standard_normal((500, d))
            new[:, 0] = mean + sd * new[:, 0]
            train, test = (
                pd.DataFrame(a).add_prefix("x").assign(y=truth(a) + rng.normal(0, 0.3, len(a)))
                for a in (x, new)
            )
            known = np.exp(x[:, 0] ** 2 / 2 - ((x[:, 0] - mean) / sd) ** 2 / 2)
            for options in {"ratio": np.ones(n)}, {"method": "ulsif"}, {}, {"ratio": known}:
                fit = mixreg.shiftreg("y ~ .", train, test, seed=seed, n_jobs=1, **options)
                errors.append(np.mean((fit.predict(test) - test.y) ** 2))
        rows.append([name, *np.reshape(errors, (trials, -1)).mean(axis=0)])
    print_table(["truth", "unweighted", "uLSIF", "auto (default)", "true ratio"], rows)


def outlier_data():
    x, y = datasets.load_breast_cancer(return_X_y=True)
    yield "breast cancer, malignant", x, y == 0
    x, y = datasets.load_digits(return_X_y=True)
    yield "digits, 5 to 9", x, y >= 5
    yield "digits, 8", x, y == 8
    x, y = datasets.load_wine(return_X_y=True)
    yield "wine, third cultivar", x, y == 2
    x, y = datasets.load_iris(return_X_y=True)
    yield "iris, versicolor", x, y == 1
    x, y = datasets.load_diabetes(return_X_y=True)
    yield "diabetes, worst quarter", x, y > np.quantile(y, 0.75)
    x, y = datasets.load_digits(return_X_y=True)
    yield "digits, odd", x, y % 2 == 1
    x, y = datasets.load_wine(return_X_y=True)
    yield "wine, second cultivar", x, y == 1
    data = anes96.load_pandas().data
    yield "1996 election, Dole", data.drop(columns="vote").to_numpy(), data["vote"].to_numpy() == 1


def rival_scores(reference, candidates, share):
    pooled = np.vstack([candidates, reference])
    pooled = (pooled - pooled.mean(axis=0)) / np.maximum(pooled.std(axis=0), 1e-12)
    machine = OneClassSVM(gamma=0.5 / np.median(pdist(pooled)) ** 2, nu=share).fit(pooled)
    scores = [-machine.decision_function(pooled)]
    scores += [-LocalOutlierFactor(k).fit(pooled).negative_outlier_factor_ for k in (5, 30, 50)]
    # The rival's density, with its bandwidth by likelihood, is the numerator of a KDE ratio.
    density = fit_ratio(pooled[:2], pooled, method="kde", scale=False)
    scores.append(-density.model.test.log_density(density.scaling.apply(pooled)))
    return [each[: len(candidates)] for each in scores]


def outliers(trials=20):
    print("Mean AUC, with about 5% outliers among the candidates")
    rows = []
    for name, x, odd in outlier_data():
        areas = []
        for seed in range(trials):
            rng = np.random.default_rng(seed)
            reference, regular = np.array_split(rng.permutation(x[~odd]), 2)
            count = max(2, len(regular) // 19)
            candidates = np.vstack([rng.permutation(x[odd])[:count], regular])
            scores = [
                mixreg.outliers(reference, candidates, method=method, seed=seed, n_jobs=1).scores
                for method in ("auto", "ratio")
            ]
            scores += rival_scores(reference, candidates, count / len(candidates))
            truth = np.arange(len(candidates)) < count
            areas.append([roc_auc_score(truth, each) for each in scores])
        rows.append([name, *np.mean(areas, axis=0)])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    print_table(["data", "default", '"ratio"', "SVM", "LOF 5", "LOF 30", "LOF 50", "KDE"], rows)


if __name__ == "__main__":
    run_studies([shift, wrong_model, outliers], __doc__)

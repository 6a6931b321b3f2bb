"""Studies modelled on those of Kanamori, Hido and Sugiyama (2009), on simulated data.

python benchmarks/ratio_paper.py [criteria] [bounds] [rate] [dimension] [size] [--trials N]
"""

import numpy as np
from ratio_common import TOY, densratio, laws, normal, print_table, run_studies, weight_error

from mixreg.ratio.estimators.methods import METHODS

GRID = np.linspace(-2, 4, 1201)
PAPER = {"bandwidth": 0.3, "scale": False}


def toy(n, m, seed):
    return laws(*TOY, n, m, np.random.default_rng(seed))[:2]


def true_loss(fit):
    """Integrate the loss that the criteria estimate."""
    weights = fit.predict(GRID).to_numpy()
    return np.trapezoid(weights**2 * TOY[0].pdf(GRID) / 2 - weights * TOY[1].pdf(GRID), GRID)


def criteria(trials=20):
    print("LSIF on the toy problem, 200 + 1,000 rows: mean (median) loss and its estimates")
    rows = []
    for penalty in 0.003, 0.01, 0.03, 0.1, 0.2, 0.4:
        found = []
        for seed in range(trials):
            options = {"method": "lsif", "penalty": penalty, "seed": seed, **PAPER}
            fits = [densratio(*toy(200, 1000, seed), criterion=c, **options) for c in ("ic", "cv")]
            found.append([true_loss(fits[0]), *(-0.5 - fit.gain for fit in fits)])
        cells = zip(np.mean(found, axis=0), np.median(found, axis=0), strict=True)
        rows.append([penalty, *(f"{mean:.3g} ({median:.3g})" for mean, median in cells)])
    print_table(["penalty", "true", "information criterion", "cross-validation"], rows)


def bounds(trials=20):
    print("uLSIF's distance from the LSIF path on the toy problem, 50 + 100 rows: means")
    penalties, found = np.logspace(-3, 1, 5), []
    for seed in range(trials):
        each = densratio(*toy(50, 100, seed), method="ulsif", seed=seed, **PAPER).bounds(penalties)
        found.append([each.distance, each.norm_bound, each.bridge_bound])
    found = np.array(found)
    failures = (found[:, 0] > found[:, 1:].min(axis=1) + 1e-9).sum(axis=0)
    rows = zip(penalties, *found.mean(axis=0), failures, strict=True)
    print_table(["penalty", "distance", "norm bound", "bridge bound", "failures"], rows)


def rate(trials=20):
    print("Median loss beyond the true ratio's on the toy problem, with n rows in each sample")
    least = -0.5 * np.trapezoid(TOY[1].pdf(GRID) ** 2 / TOY[0].pdf(GRID), GRID)
    sizes, methods = [250, 1000, 4000, 16000], ["ulsif", "lsif", "auto"]

    def excess(n, method):
        fits = (densratio(*toy(n, n, seed), method=method, seed=seed) for seed in range(trials))
        return np.median([true_loss(fit) for fit in fits]) - least

    table = np.array([[excess(n, method) for method in methods] for n in sizes])
    slopes = np.polyfit(np.log(sizes), np.log(table), 1)[0]
    rows = [[n, *row] for n, row in zip(sizes, table, strict=True)]
    print_table(["n", *methods], [*rows, ["log-log slope", *slopes]])


def compare(label, problems, trials):
    variants = {name: {"method": name} for name in METHODS}
    variants["ulsif, paper's clip"] = {"clip": "coefficients"}
    errors = []
    for value, problem in problems.items():
        draws = [problem(np.random.default_rng(seed)) for seed in range(trials)]
        errors.append([value, np.mean([weight_error(np.ones(len(w)), w) for *_, w in draws])])
        for options in variants.values():
            found = [weight_error(densratio(*pair, **options).weights, w) for *pair, w in draws]
            errors[-1].append(np.mean(found))
    print_table([label, "constant", *variants], errors)


def dimension(trials=20):
    print("Error of the weights: N(0, I) against N(e1, I), 100 + 1,000 rows")
    compare("d", {d: normal(d, 100, 1000, 1.0) for d in (1, 5, 10, 20)}, trials)


def size(trials=20):
    print("Error of the weights: N(0, I) against N(e1, I), d = 10, n + 1,000 rows")
    compare("n", {n: normal(10, n, 1000, 1.0) for n in (50, 150, 1000)}, trials)


if __name__ == "__main__":
    run_studies([criteria, bounds, rate, dimension, size], __doc__)

"""The error of the weights on problems with known ratios, beside PyPI's densratio.

python benchmarks/ratio_accuracy.py [reference] [fresh] [--only NAME] [--seeds N]

The error is the mean squared difference of the estimated and true weights at the training rows,
each divided by its mean. It is averaged over the seeds.
"""

import argparse

import numpy as np
from ratio_common import (
    FRESH,
    REFERENCE,
    densratio,
    geometric_mean,
    peer_fit,
    print_table,
    weight_error,
)

COLUMNS = ["constant", "PyPI densratio", "ulsif", "default"]


def errors(problem, seed):
    train, test, truth = problem(np.random.default_rng(seed))
    estimates = [
        np.ones(len(train)),
        peer_fit(train, test, seed).compute_density_ratio(train),
        densratio(train, test, seed=seed, method="ulsif").weights,
        densratio(train, test, seed=seed).weights,
    ]
    return [weight_error(weights, truth) for weights in estimates]


def report(table):
    means = geometric_mean(list(table.values()))
    rows = [[name, *row] for name, row in table.items()]
    rows += [["geometric mean", *means], ["densratio's over this", *(means[1] / means)]]
    print_table(["problem", *COLUMNS], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["reference", "fresh"])
    parser.add_argument("--only", default="", help="part of a problem's name")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    for chosen in arguments.sets:
        problems = {"reference": REFERENCE, "fresh": FRESH}[chosen]
        report(
            {
                name: np.mean([errors(problem, seed) for seed in range(arguments.seeds)], axis=0)
                for name, problem in problems.items()
                if arguments.only in name
            }
        )

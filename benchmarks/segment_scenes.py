"""The scenes of the image benchmarks, each as (cube, true classes from 1), and training pixels."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.optimize import brentq

from mixreg import datasets, read_cube


def real_scenes(folder):
    """Return Indian Pines, and from `folder` Salinas-A, Jasper Ridge and every .npz file."""
    folder, pines = Path(folder), datasets.load("indian_pines")
    jasper = read_cube(folder / "jasperRidge2_R198.mat", variable="Y", shape=(100, 100))
    abundances = loadmat(folder / "Jasper_GT.mat")["A"]
    stored = {path.stem: np.load(path) for path in sorted(folder.glob("*.npz"))}
    return {
        "indian_pines": (pines.values, pines.labels),
        "salinas_a": (
            read_cube(folder / "SalinasA_corrected.mat").values,
            loadmat(folder / "SalinasA_gt.mat")["salinasA_gt"],
        ),
        "jasper_ridge": (jasper.values, abundances.argmax(axis=0).reshape(100, 100, order="F") + 1),
        **{name: (each["cube"], each["truth"]) for name, each in stored.items()},
    }


def class_count(truth):
    return len(np.unique(truth[truth > 0]))


def patches(truth, seed, pixels=10):
    """Label the pixels of each class that are nearest to a random one of them."""
    rng, labels = np.random.default_rng(seed), np.zeros_like(truth)
    for number in np.unique(truth[truth > 0]):
        places = np.argwhere(truth == number)
        distances = np.square(places - places[rng.integers(len(places))]).sum(axis=1)
        labels[tuple(places[np.argsort(distances, kind="stable")[:pixels]].T)] = number
    return labels


def scattered(truth, seed, pixels=10):
    """Label random pixels of each class, and at most half of it."""
    rng, labels = np.random.default_rng(seed), np.zeros_like(truth)
    for number in np.unique(truth[truth > 0]):
        places = rng.permutation(np.flatnonzero(truth == number))
        labels.flat[places[: min(pixels, len(places) // 2)]] = number
    return labels


def held_out(found, truth, labels):
    """Return the accuracy of a map on the pixels that have a truth and were not `labels`."""
    scored = (truth > 0) & (labels == 0)
    return np.mean(found[scored] == truth[scored])


def voronoi(seed, cells=5, side=128, bands=30):
    """Return cells under white noise, at which the best rule without positions errs on a fifth."""
    rng = np.random.default_rng(seed)
    grid = np.stack(np.mgrid[:side, :side], axis=2) / side
    truth = np.square(grid[:, :, None] - rng.random((cells, 2))).sum(axis=3).argmin(axis=2)
    means, noise = rng.normal(size=(cells, bands)), rng.normal(size=(side, side, bands))
    priors = np.log(np.bincount(truth.ravel(), minlength=cells))
    signal, drift = means[truth] @ means.T - np.square(means).sum(axis=1) / 2, noise @ means.T

    def excess(sd):
        return np.mean(((signal + sd * drift) / sd**2 + priors).argmax(axis=2) != truth) - 0.2

    return 50 + means[truth] + brentq(excess, 0.1, 20, xtol=1e-3) * noise, truth + 1

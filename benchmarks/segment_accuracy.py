"""The accuracy of segment()'s defaults on real scenes, beside scikit-learn's.

python benchmarks/segment_accuracy.py FOLDER [unguided | guided | choice | anomaly]
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.ndimage import uniform_filter
from segment_scenes import class_count, held_out, patches, real_scenes, scattered
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from mixreg import segment
from mixreg.imaging.scoring import score_map


def table_of(cube):
    return cube.reshape(-1, cube.shape[2]).astype(float)


def majority(labels):
    numbers = np.unique(labels)
    return numbers[np.argmax([uniform_filter(1.0 * (labels == n), 5) for n in numbers], axis=0)]


def unguided(cube, truth):
    K, points = class_count(truth), PCA(min(10, cube.shape[2])).fit_transform(table_of(cube))
    scores = [segment(cube, K, seed=seed).score(truth)["accuracy"] for seed in range(5)]
    means, mixture = (
        peer(K, random_state=0).fit_predict(points).reshape(truth.shape) + 1
        for peer in (partial(KMeans, n_init=3), GaussianMixture)
    )
    return {
        "segment": np.mean(scores),
        "worst seed": min(scores),
        "best seed": max(scores),
        "two covariances": segment(cube, K, covariance=["EII", "full"]).score(truth)["accuracy"],
        "k-means": score_map(means, truth)["accuracy"],
        "mixture and filter": score_map(majority(mixture), truth)["accuracy"],
    }


def svm(cube, labels):
    points = scale(table_of(cube))
    model = SVC(C=100).fit(points[labels.ravel() > 0], labels[labels > 0])
    return majority(model.predict(points).reshape(labels.shape))


def guided(cube, truth):
    figures = {}
    protocols = {"patch": patches, "10": scattered, "100": partial(scattered, pixels=100)}
    for name, protocol in protocols.items():
        draws = [protocol(truth, seed) for seed in range(2 if name == "100" else 5)]
        figures[name] = np.mean([held_out(segment(cube, labels=d).labels, truth, d) for d in draws])
        figures[f"SVM, {name}"] = np.mean([held_out(svm(cube, d), truth, d) for d in draws])
    return figures


def choice(cube, truth):
    fits = [segment(cube, seed=seed) for seed in range(3)]
    return {
        "classes": class_count(truth),
        "least K": min(fit.K for fit in fits),
        "most K": max(fit.K for fit in fits),
        "ARI": np.mean([fit.score(truth)["ari"] for fit in fits]),
        "BIC's K": fits[0].select(criterion="bic").K,
    }


def anomaly(cube, truth):
    gaps = table_of(cube) - table_of(cube).mean(axis=0)
    rx = np.sum(gaps @ np.linalg.pinv(np.cov(gaps, rowvar=False)) * gaps, axis=1)
    scores = {"segment": segment(cube).anomaly, "K = 5": segment(cube, 5).anomaly, "RX": rx}
    return {name: roc_auc_score(truth.ravel() > 0, each.ravel()) for name, each in scores.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, name = Path(sys.argv[1]), (*sys.argv, "unguided")[2]
    study = {"unguided": unguided, "guided": guided, "choice": choice, "anomaly": anomaly}[name]
    if study is anomaly:
        stored = {path.stem: loadmat(path) for path in sorted(folder.glob("abu-*.mat"))}
        scenes = {title: (each["data"], each["map"]) for title, each in stored.items()}
    else:
        scenes = real_scenes(folder)
    table = pd.DataFrame({title: study(*scene) for title, scene in scenes.items()}).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())

"""The choice of segment()'s defaults, by leaving out one scene at a time.

python benchmarks/segment_defaults.py FOLDER [unguided | guided]

Every combination of the settings is scored on every scene. Each scene is then given the combination
that is best on the nine others. The first value of each setting is the default.
"""

import sys
import warnings
from contextlib import ExitStack
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from segment_scenes import class_count, held_out, patches, real_scenes

from mixreg import segment
from mixreg.imaging.features import reduction
from mixreg.imaging.fit import spreading, starts

WEAK = [starts.MergeRule(*row) for row in ((0.5, 0.8, 1.5), (0.35, 0.7, 0.75), (0.6, 0.5, 0.75))]
# A value is some arguments of segment, or else a constant to replace: (module, name, value).
UNGUIDED = {
    "passes": {"by grain": {}, "40": {"denoise": 40}},
    "roots": {"if shaded": {}, "never": {"transform": "none"}},
    "covariance": {"EII": {}, "full": {"covariance": "full"}},
    "noise floor": {"0.3%": {}, "1%": (reduction, "NOISE_FLOOR", 0.01)},
    "borders": {"strong": {}, "weak": (starts, "MERGE_RULES", WEAK)},
}
GUIDED = {
    "views": {"both": {}, "plain": {"normalise": False}},
    "resemblance": {"0.5": {}, "1.5": (spreading, "RESEMBLANCE_WEIGHT", 1.5)},
    "least contrast": {"0.2": {}, "none": (spreading, "LEAST_CONTRAST", 1e-9)},
}


def unguided(cube, truth, arguments):
    """Return the accuracy on the scene, and to choose by, its mean with that on four crops."""
    rows, columns = (int(0.65 * side) for side in truth.shape)
    parts = *[np.s_[:]] * 3, np.s_[:rows], np.s_[-rows:], np.s_[:, :columns], np.s_[:, -columns:]
    scores = [
        segment(cube[at], class_count(truth[at]), seed=seed, **arguments).score(truth[at]).accuracy
        for seed, at in enumerate(parts)
    ]
    return np.mean(scores[:3]), np.mean(scores)


def guided(cube, truth, arguments):
    draws = [patches(truth, seed) for seed in range(5)]
    scores = [held_out(segment(cube, labels=d, **arguments).labels, truth, d) for d in draws]
    return np.mean(scores), np.mean(scores)


def scored(study, scenes, values):
    arguments = {"n_jobs": 1}
    with ExitStack() as stack:
        for value in values:
            if isinstance(value, dict):
                arguments |= value
            else:
                stack.enter_context(patch.object(*value))
        return [study(*scene, arguments) for scene in scenes.values()]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    scenes, is_guided = real_scenes(sys.argv[1]), sys.argv[2:] == ["guided"]
    study, settings = (guided, GUIDED) if is_guided else (unguided, UNGUIDED)
    names = pd.MultiIndex.from_product(map(list, settings.values()), names=list(settings))
    combinations = product(*(setting.values() for setting in settings.values()))
    scores, merits = np.transpose([scored(study, scenes, values) for values in combinations])
    chosen = (merits.sum(axis=0) - merits).argmax(axis=1)
    table = names[chosen].to_frame().set_axis(list(scenes))
    table["left out"], table["defaults"] = scores[range(len(scenes)), chosen], scores[:, 0]
    means = pd.DataFrame({"accuracy": scores.mean(axis=0), "merit": merits.mean(axis=0)}, names)
    print(means.round(3).to_string(), table.round(3).to_string(), sep="\n\n")
    print(table[["left out", "defaults"]].mean().round(3).to_string())
    for name in settings:
        print(means.groupby(name).mean().round(3))

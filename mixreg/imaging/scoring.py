"""Agreement between a class map and the ground truth."""

from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError

MOST_TRUE_CLASSES = 1000


def score_map(labels: Any, truth: Any, training: Any = None) -> pd.Series:
    """Compare two maps, whatever numbers each gives to its classes.

    Parameters
    ----------
    labels : ndarray
        Rows × columns of classes from 1, where 0 is no data.
    truth : array_like
        The true classes, as whole numbers or names. A pixel that is 0, negative, NaN, masked or
        "" is unlabelled.
    training : ndarray, optional
        Not 0 at the training pixels. The accuracy on the others is then added, as `held_out`.

    Returns
    -------
    Series
        `accuracy` is the share of right pixels under the best one-to-one matching of classes,
        `ari` the adjusted Rand index, and `nmi` the mutual information over the mean of the two
        entropies. `pixels` counts those that have a class in both maps, which alone are scored.
    """
    from scipy.optimize import linear_sum_assignment

    counts = _confusion(labels, truth)
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum()
    scores = pd.Series(
        {
            "accuracy": matched / counts.sum(),
            "ari": _adjusted_rand_index(counts),
            "nmi": _normalised_information(counts),
            "pixels": counts.sum(),
        }
    )
    if training is not None:
        try:
            scores["held_out"] = score_map(labels * (training == 0), truth)["accuracy"]
        except MixregError:  # every pixel of the truth was a training pixel
            scores["held_out"] = np.nan
    return scores


def _confusion(labels: Ints, truth: Any) -> Floats:
    truth = np.ma.asarray(truth)
    true, classes = pd.factorize(truth.data.ravel())
    if truth.dtype.kind in "iuf":
        if np.any(classes != np.round(classes)):
            raise MixregError("truth must hold classes, but some of its values are fractions.")
        unlabelled = classes <= 0
    else:
        unlabelled = np.array(
            [name == "" or (name == 0 and truth.dtype != bool) for name in classes]
        )
    if len(classes) > MOST_TRUE_CLASSES:
        raise MixregError(f"truth has {len(classes):,} distinct values, too many for a class map.")
    scored = (true >= 0) & ~np.isin(true, np.flatnonzero(unlabelled))
    scored &= (labels.ravel() > 0) & ~np.ma.getmaskarray(truth).ravel()
    if not scored.any():
        raise MixregError("No pixel has a class in both maps. In truth, 0 means unlabelled.")
    found, found_classes = pd.factorize(labels.ravel()[scored])
    cells = np.bincount(
        found * len(classes) + true[scored], None, len(found_classes) * len(classes)
    )
    return cells.reshape(-1, len(classes)).astype(float)


def _adjusted_rand_index(counts: Floats) -> float:
    def pairs(sizes: Any) -> float:
        return float(np.sum(sizes * (sizes - 1)) / 2)

    both, found, true = pairs(counts), pairs(counts.sum(axis=1)), pairs(counts.sum(axis=0))
    if both == found == true:
        return 1.0
    by_chance = found * true / pairs(counts.sum())
    return (both - by_chance) / ((found + true) / 2 - by_chance)


def _normalised_information(counts: Floats) -> float:
    def entropy(sizes: Floats) -> float:
        shares = sizes[sizes > 0] / sizes.sum()
        return float(-shares @ np.log(shares))

    apart = entropy(counts.sum(axis=1)) + entropy(counts.sum(axis=0))
    return max(0.0, 2 * (apart - entropy(counts)) / apart) if apart else 1.0

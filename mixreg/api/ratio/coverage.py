"""Words for test rows that no training row can stand in for."""

import numpy as np

from mixreg.api.ratio.features import FeatureCoding
from mixreg.core.arrays import Floats
from mixreg.ratio import Overlap
from mixreg.results.numbers import listed


def overlap_warning(overlap: Overlap, coding: FeatureCoding, train: Floats, test: Floats) -> str:
    """Return the warning of poor overlap, with the feature to blame if there is one, or ""."""
    if not overlap.poor:
        return ""
    outside = ((test < train.min(axis=0)) | (test > train.max(axis=0))).mean(axis=0)
    if outside.max() < overlap.outside / 2:
        return overlap.warning
    name = coding.names[outside.argmax()]
    return f"{overlap.warning} Look at {name!r}: if it is an ID or a time stamp, leave it out."


def new_levels_warning(coding: FeatureCoding, train_mean: Floats, test_mean: Floats) -> str:
    """Return a warning that names the levels that only test rows have, or ""."""
    found, at = [], 0
    for name, levels in coding.plain.items():
        width = 1 if levels is None or len(levels) == 2 else len(levels)
        if levels is not None:
            shares = np.array([train_mean[at : at + width], test_mean[at : at + width]])
            shares = np.hstack([1 - shares, shares]) if len(levels) == 2 else shares
            found += [
                f"{name} = {level!r} ({100 * share:.2g}% of its rows)"
                for level, known, share in zip(levels, *shares, strict=True)
                if known < 1e-12
            ]
        at += width
    if not found:
        return ""
    return f"Only the test sample has {listed(found)}, so no weights can stand in for those rows."

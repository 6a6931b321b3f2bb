"""Words for test rows that no training row can stand in for."""

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.ratio.features import FeatureCoding
from mixreg.results.numbers import listed


def overlap_warning(share: float, coding: FeatureCoding, train: Floats, test: Floats) -> str:
    """Return the warning of poor overlap, with the feature to blame if there is one, or ""."""
    if not share:
        return ""
    warning = (
        f"The samples do not overlap{'' if share > 0.9 else ' enough'}: about {share:.0%} of the "
        "test rows lie outside the training rows, and no weights can stand in for them."
    )
    outside = ((test < train.min(axis=0)) | (test > train.max(axis=0))).mean(axis=0)
    if outside.max() < share / 2:
        return warning
    name = coding.names[outside.argmax()]
    return f"{warning} Look at {name!r}: if it is an ID or a time stamp, leave it out."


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

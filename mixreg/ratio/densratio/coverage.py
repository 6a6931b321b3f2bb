"""Words for test rows that no training row can stand in for."""

from collections.abc import Sequence

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks
from mixreg.ratio.estimators.scaling import column_moments
from mixreg.ratio.features.coding import FeatureCoding
from mixreg.ratio.features.rows import CodedRows
from mixreg.results.numbers import listed


def findings(
    coding: FeatureCoding,
    outside: float,
    rows: Sequence[CodedRows],
    blocks: Sequence[Blocks],
    workers: Workers,
) -> tuple[list[str], list[str]]:
    """Return the warnings, and the notes on what chance explains."""
    warnings = [_overlap(outside, coding, rows[0].matrix, rows[1].matrix)] if outside else []
    if not any(coding.plain.values()):
        return warnings, []
    capped = (sample.mapped(lambda block: block.clip(0, 1), sample.width) for sample in blocks)
    means = [column_moments(sample, workers).mean for sample in capped]
    words, is_chance = _new_levels(coding, means, (len(blocks[0]), len(blocks[1])))
    return (warnings, words) if is_chance else (warnings + words, [])


def _overlap(share: float, coding: FeatureCoding, train: Floats, test: Floats) -> str:
    warning = (
        f"The samples do not overlap{'' if share > 0.9 else ' enough'}: about {share:.0%} of the "
        "test rows lie outside the training rows, and no weights can stand in for them."
    )
    outside = ((test < np.fmin.reduce(train)) | (test > np.fmax.reduce(train))).mean(axis=0)
    if outside.max() < share / 2:
        return f"{warning} The ratio's drivers() shows which columns changed."
    name = coding.names[outside.argmax()]
    return f"{warning} Look at {name!r}: if it is an ID or a time stamp, leave it out."


def _new_levels(
    coding: FeatureCoding, means: Sequence[Floats], sizes: tuple[int, int]
) -> tuple[list[str], bool]:
    """Name the levels that only test rows have, if any, and say whether chance explains them."""
    found, is_chance = [], True
    for name, levels in coding.plain.items():
        if levels is None:
            continue
        shares = np.array([mean[coding.places[name]] for mean in means])
        train, test = np.hstack([1 - shares, shares]) if len(levels) == 2 else shares
        is_new = (train < 1e-12) & (test > 0)
        found += [
            f"{name} = {levels[at]!r} ({100 * test[at]:.2g}% of its rows)"
            for at in np.flatnonzero(is_new)
        ]
        # By Good and Turing's rule, new levels are as common as levels that were seen once.
        expected = np.sum(np.round(train * sizes[0]) == 1) * sizes[1] / sizes[0]
        is_chance &= test[is_new].sum() * sizes[1] <= expected + 6 * np.sqrt(expected)
    words = f"Only the test sample has {listed(found)}, so no weights can stand in for those rows."
    return [words] * bool(found), bool(is_chance)


def check_reached(coding: FeatureCoding, gaps: Floats) -> None:
    """Refuse an exact calibration that left these gaps, in standard deviations."""
    if (sizes := np.nan_to_num(np.abs(gaps))).max() > 1e-5:
        raise MixregError(
            "No weights can give the training rows all of the test means: a gap of "
            f"{sizes.max():.2g} sd remains in {coding.names[sizes.argmax()]!r}. Leave out what the "
            "training rows do not cover, or pass calibrate='auto'."
        )

"""Checks for test rows that lie where there are no training rows."""

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.ratio.estimators.kernels import squared_distances

_WORRYING_SHARE = 0.4
_FALSE_ALARM = 1e-3
_ANCHORS = 128
_CLEAR_LEAD = 0.4
"""Leaving a row out moves its log ratio a little towards its own sample, even under one law."""
_MARGIN = 1e-9
"""Rounding must not tell tied rows apart."""


def share_outside(train: Floats, test: Floats) -> float:
    """Return the share of test rows beyond every training row, or 0 if that is no worry.

    The rows are shuffled and scaled. They are seen along each column, along the line between the
    means, and by the distance to the nearest training row. The last two are set up on half of
    the rows and read on the other half.
    """
    (anchors, held), (guides, probes) = (
        np.split(rows, [min(_ANCHORS, len(rows) // 2)]) for rows in (train, test)
    )
    direction = guides.mean(axis=0) - anchors.mean(axis=0)

    def views(rows: Floats) -> Floats:
        return np.column_stack([rows @ direction, squared_distances(rows, anchors).min(axis=1)])

    findings = [
        ((test > train.max(axis=0)).sum(axis=0).max(), len(train), len(test)),
        ((test < train.min(axis=0)).sum(axis=0).max(), len(train), len(test)),
    ]
    edges = views(held).max(axis=0)
    beyond = views(probes) > edges + _MARGIN * (1 + np.abs(edges))
    findings.append((beyond.sum(axis=0).max(), len(held), len(probes)))

    return _worrying(findings, _FALSE_ALARM / (2 * train.shape[1] + 2))


def share_beyond(train: Floats, test: Floats) -> float:
    """Return the same share by held-out log ratios, which also see a hole amid training rows."""
    count = (test > train.max() + _CLEAR_LEAD).sum()
    return _worrying([(count, len(train), len(test))], _FALSE_ALARM)


def _worrying(findings: list[tuple[int, int, int]], level: float) -> float:
    shares, poor = [], False
    for count, inside, size in findings:
        # The chance, under one law, that the `count` most extreme rows are all test rows.
        chance = np.prod((size - np.arange(count)) / (size + inside - np.arange(count)))
        shares.append(count / size)
        poor |= bool(shares[-1] > _WORRYING_SHARE and chance < level)
    return float(max(shares)) if poor else 0.0

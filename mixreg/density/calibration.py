"""How far to sharpen an average, as its held-out rows tell."""

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats, Ints
from mixreg.density.average import Average, Sharpening
from mixreg.density.folding import FOLDS
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.sample import Sample

TRIMS, LOG_STRETCHES = np.linspace(0, 0.9, 7), np.linspace(-0.6, 0.6, 13)
# The standard deviations of the priors on the trim and on the log of the stretch.
TRIM_PRIOR, STRETCH_PRIOR = 0.5, 0.25
LEVEL, MOST_COARSE = 0.9, 0.2
# What more members add to the coverage falls as 1 / members if they agree. Where they do not, and
# the trim is strong, one dissenter can cover a row, and the power was measured at about a half.
SLOWING, MOST_TO_COME = 0.65, 0.06
# The stretch may leave the likeliest by this much in its log, to bring the coverage this near to
# the level, in standard errors.
LONGEST_MOVE, SLACK = 0.75, 0.3


def sharpening_of(
    average: Average, rows: Sample, cells: Floats, shares: Floats, rounds: Ints
) -> Sharpening:
    """Take the likeliest sharpening, and then stretch it until the intervals cover.

    `cells` is the least spread that each response's resolution allows. `shares` weigh the members
    that did not see each row, and `rounds` has each member's round.
    """
    weights, responses = rows.row_weights, range(len(rows.y))
    laws = [average.conditional(rows, j, shares) for j in responses]
    # A vector's components have no order to trim by.
    trims = TRIMS[: None if len(laws) == 1 else 1]
    stretches = LOG_STRETCHES if average.family.spread else np.zeros(1)
    found = [_gains(*each, trims, stretches) for each in zip(laws, rows.y, cells, strict=True)]
    gains = np.sum(found, axis=0) @ weights
    gains -= ((trims[:, None] / TRIM_PRIOR) ** 2 + (stretches / STRETCH_PRIOR) ** 2) / 2
    best = np.unravel_index(gains.argmax(), gains.shape)
    trim, stretch = float(trims[best[0]]), float(stretches[best[1]])
    # Where the law is about as narrow as the responses' cells, no interval has just its level.
    is_coarse = [
        2 * cell > _own_scale(law, y) for law, y, cell in zip(laws, rows.y, cells, strict=True)
    ]
    if average.family.support.is_discrete or np.mean(is_coarse) > MOST_COARSE:
        return Sharpening(trim, float(np.exp(stretch)))

    moves = stretch + np.linspace(-LONGEST_MOVE, LONGEST_MOVE, 7)

    def coverages(laws: list[Conditional]) -> Floats:
        found = [
            [
                Sharpening(trim, np.exp(move))(law).cdf(y)
                for law, y in zip(laws, rows.y, strict=True)
            ]
            for move in moves
        ]
        # Smoothed, as the differences below are small.
        inside = special.ndtr((special.ndtri(0.5 + LEVEL / 2) - np.abs(special.ndtri(found))) / 0.1)
        return np.average(inside.mean(axis=1), axis=1, weights=weights)

    # A new row gets the members of all the folds, and a held-out row only one from each round.
    # More members cover more, so the step from half the rounds to all tells what is still to come.
    parts, covered = [rounds % 2 == side for side in (0, 1)], coverages(laws)
    fewer = [
        coverages([average.conditional(rows, j, shares * part[:, None]) for j in responses])
        for part in parts
    ]
    power = 1 - SLOWING * trim**2
    reach = (1 - FOLDS**-power) / (np.mean([part.mean() ** -power for part in parts]) - 1)
    covered += (reach * (covered - np.mean(fewer, axis=0))).clip(0, MOST_TO_COME)
    covered, slack = (
        np.maximum.accumulate(covered),
        SLACK * np.sqrt(LEVEL * (1 - LEVEL) / weights.sum()),
    )
    if (aim := np.clip(covered[3], LEVEL - slack, LEVEL + slack)) != covered[3]:
        stretch = float(np.interp(aim, covered, moves))
    return Sharpening(trim, float(np.exp(stretch)))


def _gains(law: Conditional, y: Floats, cell: Floats, trims: Floats, stretches: Floats) -> Floats:
    """Return each row's log-likelihood at each trim and log-stretch."""
    trimmed, scale = (
        np.array([Sharpening(t).weights(law.weights) for t in trims]),
        law.marginals.scale,
    )
    # A tied value stands for its cell, so a spike on it gains nothing by narrowing further.
    scales = np.maximum(scale * np.exp(stretches)[:, None, None], np.minimum(scale, 1.2 * cell))
    densities = np.array([law.family.density(law.marginals._replace(scale=s), y) for s in scales])
    found = np.einsum("tkn,skn->tsn", trimmed, densities)
    # One wild row must not decide.
    return np.log(found + 1e-3 * found.max(axis=(0, 1)) + 1e-300)


def _own_scale(law: Conditional, y: Floats) -> Floats:
    """Return the spread of the component that is likeliest to have given each row."""
    likeliest = (law.weights * law.family.density(law.marginals, y)).argmax(axis=0)
    return law.marginals.scale[likeliest, np.arange(len(y))]

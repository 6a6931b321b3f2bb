"""Starts that split many components at once, in the engine's coordinates."""

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture import runner
from mixreg.mixture.engine.layout import coefficients
from mixreg.mixture.model import Model

# A component with fewer rows is not split.
SPLIT_SIZE = 6.0
# A cut runs at random, across one covariate along which the residuals bend, or across the direction
# in which they or the errors of the weights bend most. The mix keeps the members different.
WAYS = ("random", "covariate", "residuals", "weights")
# How two halves part: in log-odds per standard deviation of their rows, and in their residuals' sd.
STEEPNESS, SLOPE, SHIFT = 1.5, 0.2, 0.4


def holdings(model: Model, theta: Floats, table: Floats) -> Floats:
    """Return the weight of each row that each component holds, (K, n)."""
    posteriors = runner.report(model, theta, table).posteriors
    return posteriors * table[model.layout(1).weight_line] + 1e-12


def split(model: Model, theta: Floats, table: Floats, K: int, rng: np.random.Generator) -> Floats:
    """Return a start of up to K components, by cutting the worst-fitting ones in two."""
    theta, layout, held = theta.copy(), model.layout(len(theta)), holdings(model, theta, table)
    q, r, sizes = layout.q, layout.r, held.sum(axis=1)
    j = rng.integers(layout.p)
    residuals = table[q + j] - coefficients(layout, theta)[:, j] @ table[:q]
    squares = (held * residuals**2).sum(axis=1)
    need = squares * sizes * rng.lognormal(0, 0.6, len(theta)) * (sizes >= SPLIT_SIZE)
    parents = np.argsort(-need)[: min(K - len(theta), np.count_nonzero(need))]

    moves = np.zeros((len(parents), theta.shape[1]))
    if r > 1:
        ranks = table[layout.gate_line + 1 : layout.weight_line]
        shares, way = held[parents] / sizes[parents, None], rng.choice(WAYS)
        misfits = shares * residuals[parents]
        misfits -= shares * misfits.sum(axis=1, keepdims=True)
        if way == "weights":
            priors = runner.report(model, theta, table, gate_only=True).posteriors
            misfits = shares - priors[parents] * table[layout.weight_line] / sizes[parents, None]
        moves[:, :r] = _frontiers(ranks, shares, misfits, way, rng)
    # The halves also part in the response, in case two regressions share the same rows.
    shifts = coefficients(layout, moves)
    spreads = np.sqrt(squares / sizes)[parents, None]
    shifts[:, j] = SLOPE * spreads * rng.standard_normal((len(parents), q)) / np.sqrt(q)
    shifts[:, j, :1] = SHIFT * spreads * rng.standard_normal((len(parents), 1))
    theta[parents, 0] -= np.log(2) + 0.5 * (r > 1)
    theta = np.vstack([theta, theta[parents] + moves])
    theta[parents] -= moves
    theta[:, :r] -= theta[:, :r].mean(axis=0)
    return theta


def _frontiers(
    ranks: Floats, shares: Floats, misfits: Floats, way: str, rng: np.random.Generator
) -> Floats:
    """Return log-odds that cut each component near its centre, across a bend in its `misfits`."""
    (count, _), d = shares.shape, len(ranks)
    centres = shares @ ranks.T
    covariances, bends = np.empty((2, count, d, d))
    for k, centre in enumerate(centres):
        rows = np.flatnonzero(
            (shares[k] > 1e-3 * shares[k].max()) | (misfits[k] < 1e-3 * misfits[k].min())
        )
        centred = ranks[:, rows] - centre[:, None]
        covariances[k] = centred * shares[k, rows] @ centred.T
        bends[k] = centred * misfits[k, rows] @ centred.T
    luck = rng.lognormal(0, 0.4, (count, d))
    if way == "random":
        directions = rng.standard_normal((count, d))
    elif way == "covariate":
        scores = np.abs(np.einsum("kjj->kj", bends)) / (np.einsum("kjj->kj", covariances) + 0.05)
        directions = np.eye(d)[(scores * luck).argmax(axis=1)]
    else:
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances + 0.1 * np.eye(d)))
        values, vectors = np.linalg.eigh(whiteners @ bends @ whiteners.mT)
        main = vectors[np.arange(count), :, (np.abs(values) * luck).argmax(axis=1)]
        directions = np.einsum("kji,kj->ki", whiteners, main)
    widths = np.einsum("ki,kij,kj->k", directions, covariances, directions)
    directions *= STEEPNESS / np.sqrt(widths + 1e-2)[:, None]
    return np.c_[rng.normal(0, 0.5, count) - (directions * centres).sum(axis=1), directions]

"""Whether an image has shadows."""

import numpy as np

from mixreg.imaging.features.sampling import Neighbours

GLIMPSE_PIXELS = 4096
# At a shadow's edge the log of the brightness steps by this much, and the spectrum turns by less
# than this share of that step.
LEAST_STEP, LARGEST_TURN = 0.2, 1 / 3
# The share of the neighbours that such an edge parts, in an image with shadows.
LEAST_EDGES = 0.02
# Where more of the values than this are not positive, as over water, the dark is mostly noise.
MOST_DARK = 0.005


def is_shaded(sample: Neighbours) -> bool:
    """Say whether many neighbours differ much in brightness, and little in colour."""
    some = sample.thinned(GLIMPSE_PIXELS)
    units = some.spectra.mean(axis=0, dtype=float)
    if len(units) < 3 or (units <= 0).any() or np.mean(some.spectra <= 0) > MOST_DARK:
        return False
    one, other = np.vstack([some.spectra] * 2) / units, np.vstack([some.above, some.left]) / units
    lengths = np.linalg.norm(one, axis=1), np.linalg.norm(other, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.abs(np.log(lengths[0] / lengths[1]))
        turns = np.arccos(np.minimum(np.einsum("ij,ij->i", one, other) / np.prod(lengths, 0), 1))
    edges = (steps > LEAST_STEP) & (turns < LARGEST_TURN * steps)
    return bool(edges.sum() > LEAST_EDGES * np.isfinite(turns).sum())

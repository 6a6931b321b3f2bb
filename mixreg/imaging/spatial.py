"""The models of how the classes' weights vary over an image."""

from typing import Any

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.mixture.gates.field import Field
from mixreg.mixture.gates.logistic import Logistic

# The powers of x and y in each polynomial model.
_TERMS = {
    "affine": ((0, 0), (1, 0), (0, 1)),
    "quadratic": ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)),
    "none": ((0, 0),),
}
SPATIAL_MODELS = ("smooth", *_TERMS)


def gate_of(spatial: str, shape: tuple[int, ...], pixels: int) -> Any:
    """Return the engine's gate for an image, of which so many `pixels` have data."""
    if spatial == "smooth":
        return Field.covering(shape[0], shape[1], pixels)
    return Logistic(len(_TERMS[spatial]))


def gate_lines(spatial: str, shape: tuple[int, ...], rows: Ints, columns: Ints) -> Floats:
    """Return what the gate reads of these pixels.

    The polynomials are in x and y, which run from 0 to 1 across and down the image.
    """
    if spatial == "smooth":
        return np.array([rows, columns], dtype=float)
    x, y = (columns + 0.5) / shape[1], (rows + 0.5) / shape[0]
    return np.array([x**across * y**down for across, down in _TERMS[spatial]])

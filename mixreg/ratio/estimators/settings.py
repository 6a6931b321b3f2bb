"""The tuning arguments, and their checks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixreg.core.arguments import number, whole_number
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.ratio.estimators.blocks import Blocks, as_rows, draw
from mixreg.ratio.estimators.kernels import distinct
from mixreg.ratio.estimators.scaling import FeatureScaling

PILOT_ROWS = 384
MOST_CENTERS = 2000
"""The most kernels in a model. Time grows with their cube."""


@dataclass(frozen=True)
class RatioSettings:
    """The arguments of `densratio` that shape a fit. An empty grid comes from the data.

    `local` keeps such a bandwidth narrow, so that the fit follows the test sample's shape.
    """

    bandwidth: Any = ()
    penalty: Any = ()
    clip: str = "values"
    relative: Any = 0.0
    criterion: str = "cv"
    scale: bool = True
    local: bool = False
    calibrate: Any = False
    classifier: Any = None


def grid(name: str, given: object, *, zero: bool = False) -> tuple[float, ...]:
    """Return a number or a grid as rising positive values, and "auto" as none."""
    if given is None or (isinstance(given, str) and given == "auto"):
        return ()
    if isinstance(given, np.ndarray):
        given = given.ravel().tolist()
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if isinstance(given, str) or not values:
        raise MixregError(f"{name} must be a number, a list of numbers or 'auto', not {given!r}.")
    checked = sorted({number(name, value, closed=zero) for value in values})
    if any(value and not 1e-40 <= value <= 1e40 for value in checked):
        raise MixregError(f"{name} must lie between 1e-40 and 1e40, not {given!r}.")
    return tuple(checked)


def draw_pilots(samples: Sequence[Blocks], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return a few random rows of each of two samples."""
    return draw(samples[0], PILOT_ROWS, rng), draw(samples[1], PILOT_ROWS, rng)


def place_centers(
    centers: int | Floats,
    sources: Sequence[Blocks],
    scaling: FeatureScaling,
    rng: np.random.Generator,
) -> Floats:
    """Return scaled kernel centres: the points given, or that many random rows of the `sources`."""
    sizes = [len(sample) for sample in sources]
    if np.ndim(centers) == 0:
        count, given = min(whole_number("centers", centers), sum(sizes)), None
    else:
        given = as_rows("centers", np.asarray(centers), len(scaling.unit))
        count = len(given)
    if not 0 < count <= MOST_CENTERS:
        raise MixregError(f"centers must number from 1 to {MOST_CENTERS:,}, not {count:,}.")
    if given is None:
        picks = np.sort(rng.choice(sum(sizes), count, replace=False))
        starts = np.cumsum([0, *sizes[:-1]])
        parts = zip(sources, np.split(picks, picks.searchsorted(starts[1:])), starts, strict=True)
        given = distinct(np.vstack([sample.take(part - start) for sample, part, start in parts]))
    return scaling.apply(given)

"""Components with nothing to estimate but their weight: a point mass, and a uniform background."""

from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture.sample import IMPOSSIBLE


class Fixed(NamedTuple):
    """A `point` that has its own probability, and a `box` with each response's two ends.

    Either may be absent. Methods give a line for each that is present, in that order. For counts,
    the background is uniform on the whole numbers of the box.
    """

    point: float | None = None
    box: tuple[tuple[float, float], ...] | None = None

    @property
    def names(self) -> list[str]:
        """What tables call the components."""
        return ["point mass"] * (self.point is not None) + ["noise"] * (self.box is not None)

    def of(self, response: int) -> "Fixed":
        """Return the components' laws of one response."""
        return self._replace(box=self.box and self.box[response : response + 1])

    def ends(self) -> Floats:
        """Return each component's least and greatest first response, (2, components, 1)."""
        points = [] if self.point is None else [(self.point, self.point)]
        return np.array([*points, *(self.box or ())[:1]]).reshape(-1, 2).T[..., None]

    def log_densities(self, y: Floats, is_discrete: bool) -> Floats:
        """Return the log-densities of responses (p, n). That of the point is its probability."""
        lines = [] if self.point is None else [np.where(y[0] == self.point, 0.0, IMPOSSIBLE)]
        if self.box is not None:
            low, high = np.array(self.box).T[..., None]
            inside = ((low <= y) & (y <= high)).all(axis=0)
            lines.append(np.where(inside, -np.log(high - low + is_discrete).sum(), IMPOSSIBLE))
        return np.array(lines).reshape(-1, y.shape[1])

    def cdf(self, y: Floats, is_discrete: bool) -> Floats:
        """Return P(Y ≤ y) for the first response."""
        low, high = self.ends()
        passed = np.floor(y) - low + 1 if is_discrete else y - low
        width = high - low + is_discrete
        return np.where(width > 0, passed / np.where(width > 0, width, 1), passed >= 0).clip(0, 1)

    def density(self, y: Floats, is_discrete: bool) -> Floats:
        """Return its densities at y (..., 1, n). Among densities, a point has none."""
        low, high = self.ends()
        width = high - low + is_discrete
        return ((low <= y) & (y <= high)) / np.where(width > 0, width, np.inf)

    def draws(self, uniforms: Floats, is_discrete: bool) -> Floats:
        """Turn uniform numbers (p, n) into a draw from each component, (components, p, n)."""
        low, high = np.stack([self.of(j).ends() for j in range(len(uniforms))], axis=2)
        values = low + uniforms * (high - low + is_discrete)
        return np.floor(values) if is_discrete else values


NO_FIXED = Fixed()

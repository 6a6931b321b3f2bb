"""Where an image's pixels lie on the ground."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.imaging.io.extra import require


@dataclass(frozen=True, eq=False)
class Georeference:
    """Where the pixels lie on the ground.

    Attributes
    ----------
    crs : str
        The coordinate system as GDAL reads it, or "" if it is unknown.
    transform : ndarray, optional
        (a, b, c, d, e, f): a pixel's corner is at x = a·column + b·row + c and
        y = d·column + e·row + f.
    control_points : ndarray, optional
        Rows of (row, column, x, y, z), for an image that has no transform.
    """

    crs: str = ""
    transform: Floats | None = None
    control_points: Floats | None = None

    @classmethod
    def of(cls, raster: Any) -> Self:
        """Return that of an open raster."""
        points, points_crs = raster.gcps
        crs = raster.crs or points_crs
        text = crs.to_wkt() if crs else ""
        if not raster.transform.is_identity:
            return cls(text, np.array(raster.transform[:6]))
        table = np.array([(at.row, at.col, at.x, at.y, at.z or 0) for at in points])
        return cls(text, control_points=table if points else None)

    @property
    def profile(self) -> dict[str, Any]:
        """The arguments that give a new raster this place."""
        rasterio = require("rasterio")
        profile = {"crs": rasterio.CRS.from_user_input(self.crs) if self.crs else rasterio.CRS()}
        if self.transform is not None:
            profile["transform"] = rasterio.Affine(*self.transform)
        if self.control_points is not None:
            points = self.control_points.tolist()
            profile["gcps"] = [rasterio.control.GroundControlPoint(*point) for point in points]
        return profile

    @property
    def pixel_area(self) -> float | None:
        """The area of a pixel, in the squared units of the coordinate system."""
        if self.transform is None:
            return None
        a, b, _, d, e, _ = self.transform
        return float(abs(a * e - b * d))

    @property
    def is_geographic(self) -> bool:
        """Whether the coordinates are longitude and latitude."""
        return self.crs.startswith(("GEOG", "EPSG:4326"))

    def to_pixels(self, points: Floats, crs: str = "") -> Floats:
        """Return the (column, row) of each (x, y), which are in `crs` or in the image's own.

        They are NaN if one system has no place for the other's points.
        """
        if crs and self.crs and crs != self.crs:
            try:
                points = np.transpose(require("rasterio.warp").transform(crs, self.crs, *points.T))
            except require("rasterio._err").CPLE_BaseError:  # beyond the projection's domain
                return np.full(points.shape, np.nan)
        if self.transform is not None:
            matrix = self.transform.reshape(2, 3)
            return (points - matrix[:, 2]) @ np.linalg.pinv(matrix[:, :2]).T
        if self.control_points is None:
            return points
        with require("rasterio.transform").GCPTransformer(self.profile["gcps"]) as transformer:
            return np.transpose(transformer.rowcol(*points.T, op=float)[::-1])

    def offset(self, other: Self, shape: tuple[int, ...]) -> float:
        """Return how many pixels apart the corners of two grids lie, or 0 if that is not known."""
        if self.transform is None or other.transform is None:
            return 0.0
        corners = np.array([(x, y, 1) for x in (0, shape[1]) for y in (0, shape[0])])
        found = self.to_pixels(corners @ other.transform.reshape(2, 3).T, other.crs)
        return float(np.abs(found - corners[:, :2]).max())

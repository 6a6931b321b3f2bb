import numpy as np
import pytest
import rasterio

from mixreg import segment


@pytest.fixture(scope="session")
def fields():
    """Makes (cube, truth) of three fields with oblique frontiers, in whole numbers."""

    def make(seed=0, sd=60, shape=(40, 50), bands=12):
        rows, columns = np.indices(shape) / np.array(shape)[:, None, None]
        truth = np.where(rows + columns < 0.7, 1, np.where(rows > columns, 2, 3))
        means = np.random.default_rng(7).uniform(1000, 1300, (3, bands))
        noise = np.random.default_rng(seed).normal(0, sd, (*shape, bands))
        return np.rint(means[truth - 1] + noise).astype(np.int16), truth

    return make


@pytest.fixture(scope="session")
def cube(fields):
    values = fields()[0]
    values.flags.writeable = False
    return values


@pytest.fixture(scope="session")
def truth(fields):
    return fields()[1]


@pytest.fixture(scope="session")
def maps(cube):
    return segment(cube, K=3)


@pytest.fixture
def geotiff(tmp_path):
    """Writes a cube or a map, with pixels of 15 m in UTM zone 11."""

    def write(name, values, east=3e5):
        bands = np.moveaxis(np.atleast_3d(values), 2, 0).astype(np.int16)
        place = {"crs": "EPSG:32611", "transform": rasterio.Affine(15, 0, east, 0, -15, 4e6)}
        with rasterio.open(
            tmp_path / name, "w", "GTiff", *bands.shape[::-1], dtype="int16", **place
        ) as raster:
            raster.write(bands)
        return tmp_path / name

    return write

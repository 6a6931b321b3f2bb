"""The fitted classes, found in another cube or in a table of spectra."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arrays import Bools
from mixreg.core.errors import MixregError, warn
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.features.projection import Features, check_wavelengths
from mixreg.imaging.fit.pixels import Pixels, check_memory
from mixreg.imaging.fit.placing import place_classes
from mixreg.imaging.fitted import Segmentation
from mixreg.imaging.io.arrays import array_storage
from mixreg.imaging.io.cube import Cube, Spectra, peaks, zero_border
from mixreg.imaging.io.reading import is_list_of_cubes, open_cube, read_mask
from mixreg.imaging.io.tables import is_table, read_table
from mixreg.imaging.maps import Maps
from mixreg.imaging.subject import for_each_cube
from mixreg.imaging.units import check_units
from mixreg.mixture.mixture import Mixture

GLIMPSE_SIDE = 12


@dataclass(frozen=True, eq=False)
class Labeller:
    """Gives one `kind` of map by a `fitted` model, and may mark pixels as `unknown`."""

    fitted: Segmentation
    kind: str
    unknown: bool

    def __call__(self, source: Any, mask: Any, workers: Workers) -> Any:
        """Return the map of a cube, as a Dask array if it is one, or the answers for a table."""
        if is_list_of_cubes(source):
            masks = for_each_cube("mask", mask, len(source))
            return [self(each, used, workers) for each, used in zip(source, masks, strict=True)]
        if is_table(source):
            if mask is not None:
                raise MixregError("mask goes with a cube. Of a table, pass the rows that you want.")
            return self._of_table(source)
        cube, features = open_cube(source), self.fitted.features
        features.check_bands(cube)
        check_memory(cube.shape, features.dimension, self.fitted.maps.mixture.K, 1)
        used = read_mask("mask", mask, cube)
        if cube.storage.lazy is not None:
            return self._deferred(cube, used, workers.count)
        with workers:
            workers.expect(1)
            planes = features.project(cube, used & ~cube.border, workers)
            return self._of_planes(planes, _glimpse(cube, ~np.isnan(planes[:, :, 0])), workers)

    @property
    def _marks_unknown(self) -> bool:
        return self.unknown and self.fitted.features.whitener is not None

    def _of_planes(self, planes: Singles, glimpse: Spectra, workers: Workers) -> Any:
        fitted, own = self.fitted, self.fitted.maps
        image = fitted.features.denoised(planes, workers)
        # A fitted cube keeps its own weights, so that it gets exactly its own labels back.
        for tile in fitted.overview.tiles:
            known = fitted.image[tile.window]
            if known.shape == image.shape and np.allclose(image, known, atol=1e-3, equal_nan=True):
                return getattr(own, self.kind)[tile.window].copy()
        pixels = replace(own.pixels, image=image)
        mixture, found = own.mixture, np.zeros(image.shape[:2], dtype=np.uint8)
        check_units(fitted, glimpse, self._marks_unknown)
        if len(pixels.places) and self.kind != "anomaly":
            mixture, found, _ = place_classes(pixels, mixture, own.owners, None, workers)
        return self._answer(pixels, planes[:, :, -1], mixture, found)

    def _answer(self, pixels: Pixels, residuals: Singles, mixture: Mixture, found: Any) -> Any:
        own = self.fitted.maps
        maps = Maps(pixels, residuals, mixture, own.owners, found, own.legend, None, own.yardstick)
        answer = getattr(maps, self.kind)
        if self._marks_unknown and self.kind != "anomaly":
            is_unknown = maps.anomaly > own.yardstick.limit
            answer[is_unknown] = 0 if self.kind == "labels" else np.nan
            if 2 * is_unknown.sum() > len(pixels.places):
                warn(
                    f"{is_unknown.sum() / len(pixels.places):.0%} of these spectra are like no "
                    "class, and are marked unknown. If the light or the calibration differs, fit "
                    "both cubes in one call of segment. unknown=False gives the likeliest classes."
                )
        return answer

    def _of_table(self, table: Any) -> Any:
        """Judge each spectrum alone, by classes that have its noise again."""
        features, own = self.fitted.features, self.fitted.maps
        spectra, wavelengths = read_table(table, features.n_bands)
        check_wavelengths(wavelengths, features.wavelengths, "this table", "the fit")
        check_units(self.fitted, spectra[:: len(spectra) // GLIMPSE_SIDE**2 + 1], False)
        planes = features.of_spectra(spectra[None])
        spread = own.mixture.covariance + (features.passes > 0) * np.eye(features.dimension)
        shares = np.log(own.yardstick.shares)[:, None]
        pixels = Pixels(planes[:, :, :-1], "none", "full")
        mixture = Mixture(own.mixture.coef, shares, np.linalg.cholesky(spread))
        chances = pixels.probabilities(mixture, own.owners, Workers())
        found = np.where(np.isnan(planes[:, :, 0]), 0, chances.argmax(axis=2) + 1)
        answer = self._answer(pixels, planes[:, :, -1], mixture, found)[0]
        if not isinstance(table, pd.DataFrame):
            return answer if np.ndim(table) == 2 else answer[0]
        if answer.ndim == 2:
            return pd.DataFrame(answer, table.index, pd.Index(own.legend.titles, name="class"))
        return pd.Series(answer, table.index, name=self.kind)

    def _deferred(self, cube: Cube, used: Bools, threads: int) -> Any:
        # Each chunk is reduced where it lies. Only the features meet, in the one task that
        # denoises them and fits the weights, so the answer does not depend on the chunks.
        import dask
        import dask.array

        spectra, features = cube.storage.lazy.rechunk({2: -1}), self.fitted.features
        grid = spectra.chunks[:2]
        storage = array_storage(np.empty((1, 1, cube.shape[2]), cube.storage.dtype))
        blank = replace(cube, storage=storage)
        planes = spectra.map_blocks(
            partial(_project_chunk, features, blank),
            chunks=(*grid, (features.dimension + 1,)),
            meta=np.empty((0, 0, 0), np.float32),
        )
        sparse = tuple(slice(None, None, side // GLIMPSE_SIDE + 1) for side in used.shape)
        sizes = peaks(spectra) if cube.may_have_border else None
        finish = partial(self._finish, blank, used, sparse, threads)
        answer = dask.delayed(finish, name="predict", pure=False)(planes, spectra[sparse], sizes)
        classes = (len(self.fitted.legend.classes),) if self.kind == "probabilities" else ()
        dtype = np.int32 if self.kind == "labels" else np.float32
        whole = dask.array.from_delayed(answer, (*used.shape, *classes), dtype)
        return whole.rechunk((*grid, *classes))

    def _finish(
        self,
        blank: Cube,
        used: Bools,
        sparse: Any,
        threads: int,
        planes: Singles,
        some: Any,
        sizes: Any,
    ) -> Any:
        used = used if sizes is None else used & ~zero_border(sizes)
        with Workers(threads) as workers:
            planes = np.where(used[:, :, None], planes, np.nan)
            return self._of_planes(planes, blank.decode(some)[used[sparse]], workers)


def _project_chunk(features: Features, blank: Cube, chunk: Any) -> Singles:
    if not chunk.size:
        return np.empty((*chunk.shape[:2], features.dimension + 1), np.float32)
    cube = replace(blank, storage=array_storage(chunk))
    return features.project(cube, np.ones(chunk.shape[:2], dtype=bool), Workers())


def _glimpse(cube: Cube, present: Bools) -> Spectra:
    """Return the spectra of some pixels that have data, from a few rows."""
    rows, parts = np.flatnonzero(present.any(axis=1)), [np.empty((0, cube.shape[2]))]
    for row in rows[len(rows) // 12 :: len(rows) // 6 + 1]:
        spectra = cube.decode(cube.storage.read(slice(row, row + 1)))[0, present[row]]
        parts.append(spectra[:: len(spectra) // (2 * GLIMPSE_SIDE) + 1])
    return np.concatenate(parts)

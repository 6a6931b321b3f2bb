"""The fitted classes, found in another cube or in a table of spectra."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arrays import Bools
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.features.projection import Features, check_wavelengths
from mixreg.imaging.features.sampling import pixel_mask
from mixreg.imaging.fit.pixels import Pixels, check_memory
from mixreg.imaging.fit.placing import place_classes
from mixreg.imaging.fitted import Segmentation
from mixreg.imaging.io.arrays import array_storage
from mixreg.imaging.io.cube import Cube, Spectra, peaks, zero_border
from mixreg.imaging.io.reading import is_list_of_cubes, open_cube
from mixreg.imaging.subject import for_each_cube
from mixreg.mixture.mixture import Mixture

# A cube that is this much darker or brighter than every class is taken to be in other units.
WIDEST_CONTRAST = 20
# So is one that fits badly, and would lie this much nearer to the classes under one of these gains.
CLEARLY_NEARER = 1.5
GAINS = np.array([2 ** (step / 4) for step in range(-18, 19) if abs(step) > 1])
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
            masks = (
                [None] * len(source) if mask is None else for_each_cube("mask", mask, len(source))
            )
            return [self(each, used, workers) for each, used in zip(source, masks, strict=True)]
        if _is_table(source):
            if mask is not None:
                raise MixregError("mask goes with a cube. Of a table, pass the rows that you want.")
            return self._of_table(source)
        cube, features = open_cube(source), self.fitted.features
        features.check_bands(cube)
        check_memory(cube.shape, features.dimension, self.fitted.maps.mixture.K, 1)
        used = pixel_mask(mask, cube)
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
        self._check_units(glimpse)
        if len(pixels.places) and self.kind != "anomaly":
            mixture, found, _ = place_classes(pixels, mixture, own.owners, None, workers)
        return self._answer(pixels, planes[:, :, -1], mixture, found)

    def _answer(self, pixels: Pixels, residuals: Singles, mixture: Mixture, found: Any) -> Any:
        own = self.fitted.maps
        maps = replace(
            own, pixels=pixels, residuals=residuals, mixture=mixture, found=found, training=None,
            given_yardstick=own.yardstick,
        )  # fmt: skip
        answer = getattr(maps, self.kind)
        if self._marks_unknown and self.kind != "anomaly":
            answer[maps.anomaly > own.yardstick.limit] = 0 if self.kind == "labels" else np.nan
        return answer

    def _of_table(self, table: Any) -> Any:
        """Judge each spectrum alone, by classes that have its noise again."""
        features, own = self.fitted.features, self.fitted.maps
        spectra = _spectra_of(table, features)
        self._check_units(spectra[:: len(spectra) // GLIMPSE_SIDE**2 + 1], is_image=False)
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

    def _check_units(self, spectra: Spectra, is_image: bool = True) -> None:
        features, yardstick = self.fitted.features, self.fitted.maps.yardstick
        spectra = spectra[np.isfinite(spectra[:, features.bands]).all(axis=1)]
        if not len(spectra):
            return
        # Reflectances are stored as 0 to 1, as percentages and as 0 to 10,000.
        level = np.median(np.linalg.norm(spectra[:, features.bands].astype(float), axis=1))
        known = np.linalg.norm(self.fitted.found.spectra[:, features.bands], axis=1)
        gain = level / np.nanmean(known)
        is_like = np.nanmin(known) / WIDEST_CONTRAST <= level <= np.nanmax(known) * WIDEST_CONTRAST
        is_like |= features.views[0].normalise
        advice = ""

        def misfit(values: Spectra) -> float:
            table = features.of_spectra(values)
            return float(np.median(yardstick.anomaly(table[:, :-1], table[:, -1])))

        if (
            is_like
            and is_image
            and self._marks_unknown
            and (now := misfit(spectra)) > yardstick.usual
        ):
            enough = min(now / CLEARLY_NEARER, yardstick.limit)
            advice = " If it is right as it is, pass unknown=False."
            if misfit(spectra[:, ::-1]) < enough:
                raise MixregError(f"This cube would fit with its bands reversed.{advice}")
            misfits = [misfit(spectra / each) for each in GAINS]
            is_like, gain = min(misfits) > enough, GAINS[np.argmin(misfits)]
        if not is_like:
            raise MixregError(
                f"These values are about {gain:.2g} times those of the fitted classes. Give them "
                f"the same units as the fitted cube.{advice}"
            )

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


def _is_table(source: Any) -> bool:
    if isinstance(source, list):
        return len(source) > 0 and np.ndim(source[0]) < 2
    return len(getattr(source, "shape", ())) in (1, 2)


def _spectra_of(table: Any, features: Features) -> Spectra:
    count = features.n_bands
    if isinstance(table, pd.DataFrame):
        table = table.select_dtypes("number")
        names = pd.to_numeric(pd.Series(table.columns), errors="coerce").to_numpy(float)
        if np.isfinite(names).sum() == count:
            table, names = table.loc[:, np.isfinite(names)], names[np.isfinite(names)]
            if not np.array_equal(names - names[0], range(count)) or names[0] > 1:
                check_wavelengths(names, features.wavelengths, "this table", "the fit")
        table = table.to_numpy(float, na_value=np.nan)
    try:
        spectra: Spectra = np.atleast_2d(np.ma.filled(np.ma.asarray(table, dtype=float), np.nan))
    except (TypeError, ValueError) as error:
        raise MixregError(f"A table of spectra must hold numbers: {error}") from error
    if spectra.shape[1] != count or not len(spectra):
        raise MixregError(
            f"This table is {' × '.join(map(str, spectra.shape))}, but needs a row for each "
            f"spectrum and a numeric column for each of {count} bands."
        )
    return Cube(array_storage(spectra[:, None])).decode(spectra[:, None])[:, 0]

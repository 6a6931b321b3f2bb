"""The fitted classes, found in another cube."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mixreg.core.arrays import Bools
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import STEPS_PER_PASS, Singles
from mixreg.imaging.features.projection import Features
from mixreg.imaging.features.sampling import pixel_mask
from mixreg.imaging.fit.pixels import Pixels
from mixreg.imaging.fit.search import fit_weights
from mixreg.imaging.fitted import Segmentation
from mixreg.imaging.io.arrays import array_storage
from mixreg.imaging.io.cube import Cube

KINDS = ("labels", "probabilities")
LABEL_TYPE = np.int32
# A cube that is this much darker or brighter than every class is taken to be in other units.
WIDEST_CONTRAST = 20


@dataclass(frozen=True, eq=False)
class Labeller:
    """Gives the labels or probabilities of a `fitted` model, as `kind` says."""

    fitted: Segmentation
    kind: str

    def __call__(self, cube: Cube, mask: Any, workers: Workers) -> Any:
        """Return the labels or probabilities: as a Dask array, if the cube is one."""
        (features := self.fitted.features).check_bands(cube)
        used = pixel_mask(mask, cube)
        if cube.storage.lazy is not None:
            return self._deferred(cube, used, workers.count)
        workers.expect(features.passes * STEPS_PER_PASS)
        with workers:
            return self._from_projection(features.project(cube, used, workers), workers)

    def _from_projection(self, projected: Singles, workers: Workers) -> Any:
        pixels = replace(
            self.fitted.pixels, image=self.fitted.features.denoised(projected, workers)
        )
        mixture, fitted = self.fitted.mixture, self.fitted.image
        # The fitted cube keeps its own weights, so that it gets exactly its own labels back.
        is_new = fitted.shape != projected.shape or not np.allclose(
            pixels.image, fitted, atol=1e-3, equal_nan=True
        )
        if is_new and len(pixels.places):
            self._check_units(pixels)
            mixture = fit_weights(pixels.image, pixels.spatial, mixture, workers)
        if self.kind == "labels":
            return pixels.classify(mixture, workers)[0].astype(LABEL_TYPE)
        return pixels.probabilities(mixture)

    def _check_units(self, pixels: Pixels) -> None:
        # Reflectances are stored as 0 to 1, as percentages and as 0 to 10,000.
        black = -self.fitted.features.centre @ self.fitted.features.loadings
        some = pixels.sample(pixels.places[:: -(-len(pixels.places) // 10_000)]).y.T
        level = np.median(np.linalg.norm(some - black, axis=1))
        known = np.linalg.norm(self.fitted.mixture.coef[:, :, 0] - black, axis=1)
        if not known.min() / WIDEST_CONTRAST <= level <= known.max() * WIDEST_CONTRAST:
            raise MixregError(
                f"This cube's values are about {level / known.mean():.2g} times those of the "
                "fitted classes. Give it the same units as the fitted cube."
            )

    def _deferred(self, cube: Cube, used: Bools, threads: int) -> Any:
        # Each chunk is reduced where it lies. Only the features meet, in the one task that
        # denoises them and fits the weights, so the answer does not depend on the chunks.
        import dask
        import dask.array

        spectra = cube.storage.lazy.rechunk({2: -1})
        grid = spectra.chunks[:2]
        blank = replace(cube, storage=array_storage(np.empty((1, 1, cube.shape[2]))))
        projected = spectra.map_blocks(
            partial(_project_chunk, self.fitted.features, blank),
            chunks=(*grid, (self.fitted.features.dimension,)),
            meta=np.empty((0, 0, 0), np.float32),
        )
        answer = dask.delayed(partial(self._finish, used, threads), name="predict", pure=False)
        classes, dtype = (
            ((), LABEL_TYPE) if self.kind == "labels" else ((self.fitted.mixture.K,), "f4")
        )
        whole = dask.array.from_delayed(answer(projected), (*used.shape, *classes), dtype)
        return whole.rechunk((*grid, *classes))

    def _finish(self, used: Bools, threads: int, projected: Singles) -> Any:
        with Workers(threads) as workers:
            return self._from_projection(np.where(used[:, :, None], projected, np.nan), workers)


def _project_chunk(features: Features, blank: Cube, chunk: Any) -> Singles:
    if not chunk.size:
        return np.empty((*chunk.shape[:2], features.dimension), np.float32)
    return features.project(replace(blank, storage=array_storage(chunk)))

"""The steps of a segmentation, from the cube to the chosen model."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import Singles
from mixreg.imaging.features.projection import Features
from mixreg.imaging.features.reduction import Recipe, fit_denoising, fit_projection
from mixreg.imaging.features.sampling import Neighbours, draw_sample
from mixreg.imaging.features.shade import is_shaded
from mixreg.imaging.fit.guided import fit_guided, partitions
from mixreg.imaging.fit.pixels import Pixels, check_memory
from mixreg.imaging.fit.search import STEPS_PER_CLASS, ImageFit, fit_classes
from mixreg.imaging.fit.starts import agglomerate
from mixreg.imaging.fit.tuning import tuned
from mixreg.imaging.fitted import Segmentation, candidates_of
from mixreg.imaging.naming import Legend
from mixreg.imaging.overview import survey
from mixreg.imaging.subject import Subject
from mixreg.selection.selection import Selection

READINGS = 3


class Reduced(NamedTuple):
    """The `features` of a cube, its `image` of them, and each pixel's residual."""

    features: Features
    image: Singles
    residuals: Singles


@dataclass(frozen=True, eq=False)
class Job:
    """The models to fit to a subject: each K for each (spatial, covariance) in `kinds`.

    If it `minds_shade`, it takes the square roots of an image that has shadows.
    """

    subject: Subject
    Ks: list[int]
    kinds: list[tuple[str, str]]
    minds_shade: bool
    generator: np.random.Generator
    workers: Workers

    def unguided(self, recipe: Recipe, starts: int) -> tuple[Reduced, list[ImageFit]]:
        """Find classes from the image alone."""
        Ks, workers = self.Ks, self.workers
        workers.expect(READINGS + starts + len(self.kinds) * sum(Ks) * STEPS_PER_CLASS)
        reduced, planes = self._reduced(*self._sampled(recipe))
        hierarchies = agglomerate(reduced.image, Ks, starts, self.generator, workers)
        if recipe.passes is None and not self._has_field:
            # Smoothed pixels are far from independent, and a rigid gate would explain what they
            # share by adding classes.
            features, image = replace(reduced.features, passes=0), planes[:, :, :-1].copy()
            reduced = reduced._replace(features=features, image=image)
        del planes
        frozen = reduced.features.passes > 0
        fits = [
            fit
            for kind in self.kinds
            for fit in fit_classes(Pixels(reduced.image, *kind), Ks, hierarchies, frozen, workers)
        ]
        return reduced, fits

    def guided(
        self, recipe: Recipe, options: list[dict[str, Any]]
    ) -> tuple[Reduced, list[ImageFit]]:
        """Find the classes of the training pixels, which also choose among the `options`."""
        subject, workers = self.subject, self.workers
        workers.expect(READINGS + 1 + len(self.kinds) * sum(self.Ks) * STEPS_PER_CLASS)
        if recipe.passes is None and not self._has_field:
            recipe = recipe._replace(passes=0)
        (sample, recipe), given = self._sampled(recipe), subject.training_on(subject.used)
        recipe = tuned(recipe, options, sample, subject.cube, subject.used, given, workers)
        workers.advance()
        reduced = self._reduced(sample, recipe)[0]
        del sample
        image, views = reduced.image, reduced.features.columns
        training = subject.training_on(~np.isnan(image[:, :, 0]))
        found = partitions(image, views, training, self.Ks, self.generator, workers)
        return reduced, [
            fit_guided(Pixels(image, *kind), K, found.get(K), training, workers)
            for kind in self.kinds
            for K in self.Ks
        ]

    def finished(
        self, reduced: Reduced, fits: list[ImageFit], criterion: str | float
    ) -> Segmentation:
        """Add the classes' spectra, and choose a model."""
        subject = self.subject
        overview, fits = survey(subject.cube, subject.tiles, reduced.features, fits, self.workers)
        selection = Selection.by(candidates_of(fits, reduced.image), criterion)
        training = subject.training_on(~np.isnan(reduced.residuals)) if subject.trained else None
        legend = Legend.of(subject.trained, fits[selection.index].candidate.K)
        return Segmentation(overview, *reduced, subject.trained, training, fits, selection, legend)

    @property
    def _has_field(self) -> bool:
        return any(spatial == "smooth" for spatial, _ in self.kinds)

    def _sampled(self, recipe: Recipe) -> tuple[Neighbours, Recipe]:
        subject = self.subject
        sample = draw_sample(subject.cube, subject.used, subject.bands, self.workers)
        subject.check_units(sample)
        # Roots draw the shaded and the sunlit together, and keep a dark class apart from a bright.
        takes_roots = self.minds_shade and is_shaded(sample)
        return sample, recipe._replace(transform="sqrt") if takes_roots else recipe

    def _reduced(self, sample: Neighbours, recipe: Recipe) -> tuple[Reduced, Singles]:
        cube, features = self.subject.cube, fit_projection(sample, recipe, self.workers)
        check_memory(cube.shape, features.dimension, self.Ks[-1], len(self.Ks) * len(self.kinds))
        planes = features.project(cube, self.subject.used, self.workers)
        features, image = fit_denoising(features, planes, recipe.passes, self.workers)
        return Reduced(features, image, planes[:, :, -1].copy()), planes

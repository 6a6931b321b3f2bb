"""Training pixels, and how much other pixels resemble those of each class."""

from typing import NamedTuple, Self

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.imaging.fit.clusters import cluster_means, squared_distances
from mixreg.imaging.fit.pixels import Labels

# In all classes together. The regression takes time as their cube.
MOST_EXAMPLES = 1500
# The variance that is added to the classes' own, where a pixel's noise is 1.
LEAST_VARIANCE = 0.3
RIDGE = 0.02
PIECE_PIXELS = 1024


class Examples(NamedTuple):
    """Training pixels: their `places` in the flattened image, and classes and patches from 0."""

    places: Ints
    classes: Ints
    patches: Ints

    @classmethod
    def of(cls, training: Labels, most: int = MOST_EXAMPLES) -> Self:
        """Take up to `most`, fairly among the classes. A patch is a connected area of one class."""
        from scipy.ndimage import find_objects, label

        generator, parts, count = np.random.default_rng(0), [], 0
        for number, box in enumerate(find_objects(training)):
            areas, found = label(training[box] == number + 1, np.ones((3, 3)))
            rows, columns = generator.permutation(np.argwhere(areas))[:most].T
            places = (rows + box[0].start) * training.shape[1] + columns + box[1].start
            turns, patches = np.arange(len(rows)), count + areas[rows, columns] - 1
            parts.append([turns, places, np.full(len(rows), number), patches])
            count += found
        turns, *fields = np.hstack(parts)
        return cls(*np.array(fields)[:, np.argsort(turns, kind="stable")[:most]])


def resemblance(points: Floats, examples: Floats, classes: Ints) -> Floats:
    """Return points × classes of scores: about 1 beside a class's `examples`, and 0 by others'.

    It is a kernel ridge regression, in which every class weighs the same. Directions in which the
    examples vary within their classes count for less.
    """
    from scipy.linalg import solve

    sizes, means = cluster_means(examples, classes, classes.max() + 1)
    gaps = examples - means[classes]
    scatter = gaps.T @ gaps / len(gaps) + LEAST_VARIANCE * np.eye(gaps.shape[1])
    metric = np.linalg.cholesky(np.linalg.inv(scatter))
    points, examples = points @ metric, examples @ metric
    distances = np.sqrt(squared_distances(examples, examples))
    rate = -1 / (distances.mean() or 1)
    system = np.exp(rate * distances) + np.diag(RIDGE * sizes[classes] / sizes[classes].mean())
    weights = solve(system, np.eye(len(sizes))[classes] - 1 / len(sizes), assume_a="pos")
    pieces = np.array_split(points, len(points) // PIECE_PIXELS + 1)
    scores = [np.exp(rate * np.sqrt(squared_distances(p, examples))) @ weights for p in pieces]
    return np.concatenate(scores) + 1 / len(sizes)

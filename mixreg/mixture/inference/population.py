"""Rows as a population from which samples of any size are drawn."""

from dataclasses import replace

import numpy as np

from mixreg.core.arrays import Ints
from mixreg.mixture.sample import Sample


def even_units(sample: Sample, count: int, rng: np.random.Generator) -> Ints:
    """Return `count` units, each as nearly in proportion to its weight as whole numbers allow."""
    weights = sample.row_weights[sample.unit_starts]
    # Evenly spaced picks could fall in step with a pattern in the order of the rows.
    order = rng.permutation(len(weights)) if count < len(weights) else np.arange(len(weights))
    edges = weights[order].cumsum()
    return order[edges.searchsorted((np.arange(count) + 0.5) * (edges[-1] / count))]


def random_units(sample: Sample, count: int, rng: np.random.Generator) -> Ints:
    """Return `count` units, drawn independently and in proportion to their weights."""
    weights = sample.row_weights[sample.unit_starts]
    return rng.choice(len(weights), count, p=weights / weights.sum())


def unweighted(sample: Sample, units: Ints) -> Sample:
    """Return the rows of units that were drawn by weight, and so now count once each."""
    return replace(sample, weights=None).take_units(units)

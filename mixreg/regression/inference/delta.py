"""The delta method: how figures that are derived from a mixture move with its estimates."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.mixture.families.family import IDENTITY, Link
from mixreg.mixture.inference.errors import Entry
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample
from mixreg.regression.estimates import Estimates

STEP = 1e-4
"""Of a numerical derivative, in standard errors."""

NO_WEIGHT = 1e-4
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]


def moved(mixture: Mixture, entries: Sequence[Entry], steps: Floats) -> Mixture:
    """Return the mixture with a step added to each of its estimates."""
    coef, gate, covariance = mixture.coef.copy(), mixture.gate.copy(), mixture.covariance
    df = None if mixture.df is None else mixture.df.copy()
    dispersion = None if mixture.dispersion is None else mixture.dispersion.copy()
    effects = None if mixture.effects is None else mixture.effects @ mixture.effects.mT
    power = spread.power / 2 if (spread := mixture.distribution.spread) else 1.0
    for at in np.flatnonzero(steps).tolist():
        (part, k, j, column), step = entries[at], steps[at]
        match part:
            case "mean":
                coef[k, j, column] += step
            case "weights":
                gate[k, column] += step
            case "spread":
                covariance[k, j, j] = (covariance[k, j, j] ** power + step) ** (1 / power)
            case "covariance":
                covariance[k, [j, column], [column, j]] += step
            case "tail" if df is not None:
                df[k] += step
            case "dispersion" if dispersion is not None:
                dispersion[k, column] += step / (2 * power)
            case "random" if effects is not None:
                (a, b), sds = divmod(column, effects.shape[1]), np.sqrt(effects[k].diagonal())
                if a != b:
                    effects[k, [a, b], [b, a]] += step * sds[a] * sds[b]
                elif sds[a] > 0:
                    effects[k, a] *= 1 + step / sds[a]
                    effects[k, :, a] *= 1 + step / sds[a]
            case _:
                raise NotImplementedError(part)
    sigma = np.asarray(np.linalg.cholesky(covariance), float)
    if effects is not None:
        strengths, axes = np.linalg.eigh(effects)
        effects = axes * np.sqrt(strengths.clip(0))[:, None]
    return replace(
        mixture, coef=coef, gate=gate, sigma=sigma, df=df, dispersion=dispersion, effects=effects
    )


def neighbours(mixture: Mixture, estimates: Estimates) -> list[Mixture] | None:
    """Return the mixture moved by `STEP` along each independent direction of its error.

    They serve a figure with no simple gradient. There are none if the information is singular.
    """
    errors = estimates.errors
    sizes = np.sqrt(errors.spread.diagonal().clip(0))
    if np.isnan(sizes).any():
        return None
    at = np.flatnonzero(sizes > 0)
    strengths, axes = np.linalg.eigh(errors.spread[np.ix_(at, at)] / sizes[at] / sizes[at, None])
    steps = np.zeros((len(at), len(sizes)))
    steps[:, at] = STEP * np.sqrt(strengths.clip(0))[:, None] * axes.T * sizes[at]
    return [moved(mixture, estimates.entries, step) for step in steps[strengths > 1e-14]]


def weight_sums(mixture: Mixture, estimates: Estimates, sample: Sample) -> Floats:
    """Return a row for each component: the sum of its weights over the units, and its gradient."""
    priors = mixture.mixing_weights(sample).T
    at = [i for i, entry in enumerate(estimates.entries) if entry.part == "weights"]
    places = estimates.owners[at], np.array([estimates.entries[i].column for i in at], int)
    sums = np.zeros((len(priors), 1 + len(estimates.entries)))
    for k, is_own in enumerate(np.eye(len(priors))):
        weighted = priors[k] * sample.unit_weights
        sums[k, 0] = weighted.sum()
        sums[k, 1:][at] = ((is_own[:, None] - priors) * weighted @ sample.gate_design.T)[places]
    return sums


def component_slopes(
    mixture: Mixture, estimates: Estimates, sample: Sample, response: int
) -> tuple[Floats, Floats]:
    """Return the components' means (K, n), and each estimate's effect on its own one's (P, n)."""

    def means_of(mixture: Mixture, shift: float = 0.0) -> Floats:
        offset = np.full(len(sample), shift) + (0.0 if sample.offset is None else sample.offset)
        return mixture.component_means(replace(sample, offset=offset))[:, response]

    means, unit = means_of(mixture), 1.0
    if mixture.distribution.link is IDENTITY:
        unit = np.abs(mixture.sigma[:, response]).max() + 1e-4 * np.abs(means).max()
    shift = 2.0 ** np.floor(np.log2(1e-5 * unit))  # which adds without rounding
    by_predictor = (means_of(mixture, shift) - means_of(mixture, -shift)) / (2 * shift)
    slopes = np.zeros((len(estimates.entries), len(sample)))
    steps = STEP * np.sqrt(estimates.errors.spread.diagonal().clip(0))
    others: dict[tuple[str, int], list[int]] = defaultdict(list)
    for at, (part, k, j, column) in enumerate(estimates.entries):
        if part == "mean" and j == response:
            np.multiply(by_predictor[k], sample.design[column], out=slopes[at])
        elif part not in ("mean", "weights", "covariance") and j in (response, -1):
            others[part, column] += [at] * bool(steps[at] > 0)
    # A mean may depend on a spread, as a lognormal's does. All components move at once.
    for together in filter(None, others.values()):
        other = moved(mixture, [estimates.entries[at] for at in together], steps[together])
        changes = means_of(other) - means
        slopes[together] = changes[estimates.owners[together]] / steps[together, None]
    return means, slopes


def mean_slopes(
    mixture: Mixture, estimates: Estimates, sample: Sample, response: int
) -> tuple[Floats, Floats]:
    """Return the conditional mean (n,), and each estimate's effect on it (P, n)."""
    means, slopes = component_slopes(mixture, estimates, sample, response)
    if len(means) == 1:
        return means[0], slopes
    weights = mixture.mixing_weights(sample).T
    mean = np.einsum("kn,kn->n", weights, means)
    pulls, is_unknown = weights * (means - mean), estimates.errors.is_unknown
    for at, (part, k, _, column) in enumerate(estimates.entries):
        if part == "weights":
            np.multiply(pulls[k], sample.gate_design[column], out=slopes[at])
        else:
            # What the data do not determine does no harm where its component has no weight.
            slopes[at] *= weights[k] * (weights[k] > NO_WEIGHT) if is_unknown[at] else weights[k]
    return mean, slopes


def with_limits(values: Floats, errors: Floats, level: float, link: Link) -> list[Floats]:
    """Return the `FIGURES`. The interval is made on the link's scale, and so stays in its range."""
    reaches = special.ndtri(0.5 + level / 2) * np.array([-errors, errors])
    ends = values + reaches
    if link is not IDENTITY:
        with np.errstate(all="ignore"):
            linked = link.forward(values)
            slope = (link.inverse(linked + 1e-4) - link.inverse(linked - 1e-4)) / 2e-4
            ends = np.where(slope > 0, link.inverse(linked + reaches / slope), ends)
    return [values, errors, *ends]

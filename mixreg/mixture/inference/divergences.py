"""How far a fitted conditional density is from a true one: KL, Jensen-KL and squared Hellinger."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample

RISKS = ("kl", "jkl", "hellinger")


def divergences(
    truth: Mixture,
    rows: Sample,
    fits: Sequence[tuple[Mixture | None, Sample]],
    rho: float,
    rng: np.random.Generator,
) -> Floats:
    """Return the `RISKS` of each fit per unit, by Monte Carlo. A missing fit has NaN.

    Every mixture comes with its own designs of the same rows. Each unit gets one response from the
    truth and one from the fit. Under that even blend both density ratios are at most 2 and every
    term is positive, so a small risk has as small a relative error as a large one.
    """
    starts = rows.unit_starts

    def log_density(mixture: Mixture, sample: Sample, response: Floats) -> Floats:
        return mixture.logpdf(replace(sample, response=response, sides=None))[starts]

    true_draws = truth.sampler(rows)(rng)[0]
    at_true_draws = log_density(truth, rows, true_draws)
    risks = np.full((len(fits), len(RISKS)), np.nan)
    for risk, (fit, sample) in zip(risks, fits, strict=True):
        if fit is not None:
            own_draws = fit.sampler(sample)(rng)[0]
            log_ratios = np.r_[
                log_density(fit, sample, true_draws) - at_true_draws,
                log_density(fit, sample, own_draws) - log_density(truth, rows, own_draws),
            ]
            risk[:] = _averages(log_ratios, rho)
    return risks


def _averages(log_ratios: Floats, rho: float) -> list[float]:
    # The densities of the truth, the fit and their ρ-mixture, each over that of the even blend.
    log_true = math.log(2) - np.logaddexp(0, log_ratios)
    true = np.exp(log_true)
    fitted = 2 - true
    log_mixed = np.logaddexp(math.log1p(-rho), math.log(rho) + log_ratios)
    terms = (
        fitted - true - true * log_ratios,
        fitted - true - true * log_mixed / rho,
        (np.sqrt(true) - np.sqrt(fitted)) ** 2,
    )
    return [max(0.0, float(term.mean())) for term in terms]

"""Responses that were rounded to a step δ.

A density that is read only at multiples of δ can sum to more than 1 there, by peaking on them. The
variance floor limits that excess, but what is left still grows with n. So it is measured, and the
criteria take it off the log-likelihood.
"""

import math

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture import runner
from mixreg.mixture.engine.layout import coefficients
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model

HARMONICS = 3


def rounding_step(design: Floats, response: Floats) -> float:
    """Return the step that a response was rounded to, or 0 if ties do not crowd its axis."""
    if len(np.unique(response)) > 0.75 * len(response):
        return 0.0
    # A repeated row is no sign of rounding; one value at several covariates is.
    varies = np.ptp(design, axis=1).any()
    signature = (
        np.sqrt(np.arange(2, len(design) + 2)) @ design if varies else np.arange(len(response))
    )
    values, counts = np.unique(np.unique(response + 1j * signature).real, return_counts=True)
    if len(values) < 2:
        return 0.0
    gaps = np.pad(np.diff(values) * (counts[1:] > 1) * (counts[:-1] > 1), 2, mode="edge")
    # Where ties crowd the axis, the least gap around a value is the step of the rounding there.
    steps = np.lib.stride_tricks.sliding_window_view(gaps, 4).min(axis=1)
    return float(np.median(np.repeat(steps, counts)))


def hard_floors(responses: Floats, steps: Floats, scales: Floats) -> Floats:
    """Return the least variance of each response (a line each), in the responses' own units.

    Rounded values get δ²/2π, at which a spike's peak equals the probability of its value. Other
    responses get a floor just above the error of the arithmetic.
    """
    noise = np.maximum(1e-10 * scales, 1e-15 * np.abs(responses).max(axis=1))
    return np.maximum(steps**2 / (2 * math.pi), noise**2)


def lattice_gain(model: Model, theta: Floats, steps: Floats, table: Floats) -> float:
    """Return the sum over the rows of the log of the density's mass on the rounded values.

    By Poisson's summation formula, that mass is a short Fourier series in each residual.
    """
    layout, mixture = model.layout(len(theta)), Mixture.from_theta(model, theta)
    priors = runner.report(model, theta, table, gate_only=True).posteriors
    tails = np.zeros(mixture.K) if mixture.df is None else mixture.df
    excess = np.zeros((model.p, table.shape[1]))
    for j in np.flatnonzero(steps):
        residuals = table[model.q + j] - coefficients(layout, theta)[:, j] @ table[: model.q]
        scales = np.linalg.norm(mixture.sigma[:, j], axis=1)
        for frequency in 2 * math.pi / steps[j] * np.arange(1, HARMONICS + 1):
            strengths = model.family.characteristic(frequency * scales, tails)
            if strengths.max() > 1e-9:
                excess[j] += 2 * strengths @ (priors * np.cos(frequency * residuals))
    return float(np.log1p(excess).sum(axis=0) @ table[layout.weight_line])

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mixreg import densreg


@pytest.fixture(scope="session")
def wave():
    """Makes rows whose mean is a wave in x and whose spread grows with z, and their true law."""

    def make(n, seed=0):
        rng = np.random.default_rng(seed)
        x, z, noise = rng.uniform(-2, 2, (3, n))
        law = stats.norm(2 * np.sin(2 * x), 0.4 * np.exp(z / 2))
        g = rng.choice(["a", "b", "c"], n)
        return pd.DataFrame({"x": x, "z": z, "noise": noise, "g": g, "y": law.rvs(n, rng)}), law

    return make


@pytest.fixture(scope="session")
def wave_fit(wave):
    return densreg("y ~ .", wave(600)[0])


@pytest.fixture(scope="session")
def pair():
    """Makes two responses whose correlation changes its sign with x."""

    def make(n, seed=0):
        rng = np.random.default_rng(seed)
        x, (a, b) = rng.uniform(-1, 1, n), rng.standard_normal((2, n))
        v = 0.9 * np.sign(x) * a + 0.19**0.5 * b
        logs = stats.norm.logpdf(a) + stats.norm.logpdf(b) - np.log(0.19**0.5 * 100)
        return pd.DataFrame({"x": x, "u": x + a, "v": 100 * v}), logs

    return make


@pytest.fixture(scope="session")
def pair_fit(pair):
    return densreg("u + v ~ x", pair(400)[0])

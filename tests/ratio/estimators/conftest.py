import numpy as np
import pytest

from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import as_blocks
from mixreg.ratio.estimators.inference.diagnostics import diagnose


@pytest.fixture(autouse=True)
def one_blas_thread():
    with Workers():
        yield


@pytest.fixture
def shifted():
    """Return a maker of train N(0, 1), test N(0.5, 0.7²) in column 1, and the true weights."""

    def make(n=300, m=300, d=1, seed=0):
        rng = np.random.default_rng(seed)
        train, test = rng.standard_normal((n, d)), rng.standard_normal((m, d))
        test[:, 0] = 0.5 + 0.7 * test[:, 0]
        x = train[:, 0]
        return train, test, np.exp(x**2 / 2 - (x - 0.5) ** 2 / 0.98) / 0.7

    return make


@pytest.fixture
def kernel():
    def values(x, centers, bandwidth):
        return np.exp(-((x[:, None] - centers) ** 2).sum(axis=2) / (2 * bandwidth**2))

    return values


@pytest.fixture
def figures():
    return lambda fit, train, test: diagnose(fit, *as_blocks(train, test), Workers())

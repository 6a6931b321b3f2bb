"""Each family is the distribution that its name says, in the parameters that its docs give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from mixreg import Mixture
from mixreg.core.special import log_gamma
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.sample import Sample

ETA, Y = np.array([-1.0, 0.3, 2.0, 2.5]), np.array([1.0, 1.0, 4.0, 19.0])
LAWS = {
    "gaussian": ({"sigma": 3.0}, stats.norm(ETA, 3)),
    "student": ({"sigma": 0.7, "df": 2.5}, stats.t(2.5, ETA, 0.7)),
    "poisson": ({}, stats.poisson(np.exp(ETA))),
    "binomial": ({}, stats.binom(20, special.expit(ETA))),
    "gamma": ({"shape": 2.5}, stats.gamma(2.5, scale=np.exp(ETA) / 2.5)),
}


@pytest.mark.parametrize("family", LAWS)
def test_the_law_is_scipys(family):
    (parameters, law), trials = LAWS[family], np.full(4, 20.0)
    mixture = Mixture([[1.0]], [[0.0]], family=family, **parameters)
    sample = Sample(ETA[None], np.ones((1, 4)), Y[None], trials=trials)
    logs = law.logpmf(Y) if hasattr(law, "logpmf") else law.logpdf(Y)
    assert_allclose(mixture.logpdf(sample), logs, rtol=1e-11)
    assert_allclose(Conditional.of(mixture, sample).cdf(Y), law.cdf(Y), rtol=1e-11)
    assert_allclose(mixture.mean(sample)[:, 0], law.mean(), rtol=1e-12)


def test_log_gamma_and_its_derivatives():
    x = np.logspace(-12, 25, 500)
    expected = special.gammaln(x), special.digamma(x), special.polygamma(1, x)
    assert_allclose(log_gamma(x), expected, rtol=1e-12, atol=1e-13)

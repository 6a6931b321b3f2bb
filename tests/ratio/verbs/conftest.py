import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.special import expit

from mixreg import densratio, outliers, shiftreg


def sample(n, mean, sd, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(mean, sd, n)
    columns = {"x": x, "z": rng.standard_normal(n), "g": rng.choice(["a", "b", "c"], n)}
    columns |= {"y": x**2 + rng.normal(0, 0.3, n)}
    return pd.DataFrame(columns | {"k": np.where(rng.random(n) < expit(2 * x), "yes", "no")})


@pytest.fixture(scope="session")
def shifted_frames():
    """Makes train with x from N(0, 1) and test with x from N(0.5, 0.7²). y is x² and noise."""
    return lambda n=120, m=100, seed=0: (sample(n, 0, 1, seed), sample(m, 0.5, 0.7, seed + 1000))


@pytest.fixture
def frames(shifted_frames):
    return shifted_frames()


def _ratio(train, test, terms, **options):
    return densratio(train, test, formula=f"~ {terms}", centers=20, **options)


def _outliers(train, test, terms, **options):
    return outliers(train, test, formula=f"~ {terms}", centers=20, **options)


def _terms(train, test, terms, **options):
    return shiftreg(f"y ~ {terms}", train, test, flatten=[0.5, 1], method="ulsif", **options)


def _kernel(train, test, terms, **options):
    return shiftreg(
        f"y ~ {terms}",
        train,
        test,
        model="kernel",
        centers=10,
        flatten=1,
        method="ulsif",
        **options,
    )


PREDICTORS = {"densratio": _ratio, "shiftreg": _terms, "kernel": _kernel}
VERBS = PREDICTORS | {"outliers": _outliers}


@pytest.fixture(scope="session", params=VERBS)
def verb(request):
    """Each verb, as a function of two samples and the right side of a formula."""
    return VERBS[request.param]


@pytest.fixture(scope="session", params=PREDICTORS)
def predictor(request):
    return PREDICTORS[request.param]


@pytest.fixture(scope="session")
def answer(verb):
    """The verb's main output for each row, as an array."""

    def call(*arguments, **options):
        result = verb(*arguments, **options)
        return (result.scores if hasattr(result, "scores") else result.predict()).to_numpy()

    return call


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")

"""The smooth field, against dense matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from mixreg import Mixture
from mixreg.core.workers import Workers
from mixreg.imaging.fit.pixels import Pixels
from mixreg.mixture.engine import state
from mixreg.mixture.families import Gaussian
from mixreg.mixture.gates.field import Field
from mixreg.mixture.model import Model
from mixreg.mixture.runner import Runner

MEANS = np.array([[-1.0, 0.0], [1.0, 0.5], [0.0, 2.0]])


def dense(field, shape):
    def hats(side, knots):
        return np.maximum(0, 1 - abs(np.arange(side)[:, None] / field.spacing - np.arange(knots)))

    down, across = np.eye(field.down), np.eye(field.across)
    steps = np.r_[np.kron(np.diff(down, axis=0), across), np.kron(down, np.diff(across, axis=0))]
    basis = np.kron(hats(shape[0], field.down), hats(shape[1], field.across))
    return basis, field.stiffness * steps.T @ steps


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("shape", [(17, 30), (1, 41), (25, 1)])
def test_the_field_climbs_to_the_maximum_that_scipy_finds(shape, accelerate):
    rng = np.random.default_rng(0)
    classes = np.sort(rng.integers(3, size=np.prod(shape))).reshape(shape)
    image = (MEANS[classes] + rng.normal(size=(*shape, 2))).astype(np.float32)
    image[rng.random(shape) < 0.2] = np.nan
    pixels = Pixels(image, "smooth", "diag")
    field, sample = pixels.model.gate, pixels.sample(pixels.places)
    basis, penalty = dense(field, shape)
    basis = basis[pixels.places]
    densities = -np.square(sample.y.T[:, None] - MEANS).sum(axis=2) / 2 - np.log(2 * np.pi)

    def loss(flat):
        surfaces = flat.reshape(-1, 3)
        priors = log_softmax(basis @ surfaces, axis=1)
        joint, pull = priors + densities, penalty @ surfaces
        gradient = pull - basis.T @ (softmax(joint, axis=1) - np.exp(priors))
        return np.sum(surfaces * pull) / 2 - logsumexp(joint, axis=1).sum(), gradient.ravel()

    model = Model(Gaussian(), field, 2, 1, "VVI", frozen=True)
    start = Mixture(MEANS[:, :, None], np.zeros((3, field.columns)), 1.0, gate_model=field)
    theta = start.theta(model.layout(3))
    runner = Runner(model, model.table(sample), np.zeros(2), float(len(sample)), Workers())
    run = runner.run([theta], state.RAW, state.Schedule(2000, 1e-10, 1, accelerate)).ranked("", 1)[
        0
    ]
    assert run.llf == pytest.approx(-loss(run.theta[:, : field.columns].T.ravel())[0])
    assert run.llf == pytest.approx(-minimize(loss, np.zeros(3 * field.columns), jac=True).fun)
    assert np.diff(run.trace).min() > -1e-9
    assert_allclose(run.theta[:, field.columns :], theta[:, field.columns :])


def test_the_dimension_is_the_trace_of_the_smoother():
    field = Field.covering(100, 140, 14_000)
    information = 14_000 / 4 / field.columns * np.eye(field.columns)
    trace = np.trace(np.linalg.solve(information + dense(field, (1, 1))[1], information))
    assert field.n_params(4) == 3 * round(trace)
    assert Field.covering(100, 140, 7000).dimension == round(trace / 2)

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

from mixreg.ratio.estimators import quadratic
from mixreg.ratio.estimators.fitting import fit_ratio
from mixreg.ratio.estimators.inference.bounds import lsif_path, ulsif_bounds
from mixreg.ratio.estimators.named.lsif import information_criterion

# Nitric oxide in the ethanol data of Brinkman (1981).
NO = np.fromstring(
    """
    3.741, 2.295, 1.498, 2.881, 0.76, 3.12, 0.638, 1.17, 2.358, 0.606, 3.669, 1, 0.981, 1.192,
    0.926, 1.59, 1.806, 1.962, 4.028, 3.148, 1.836, 2.845, 1.013, 0.414, 0.812, 0.374, 3.623,
    1.869, 2.836, 3.567, 0.866, 1.369, 0.542, 2.739, 1.2, 1.719, 3.423, 1.634, 1.021, 2.157,
    3.361, 1.39, 1.947, 0.962, 0.571, 2.219, 1.419, 3.519, 1.732, 3.206, 2.471, 1.777, 2.571,
    3.952, 3.931, 1.587, 1.397, 3.536, 2.202, 0.756, 1.62, 3.656, 2.964, 3.76, 0.672, 3.677,
    3.517, 3.29, 1.139, 0.727, 2.581, 0.923, 1.527, 3.388, 2.085, 0.966, 3.488, 0.754, 0.797,
    2.064, 3.732, 0.586, 0.561, 0.563, 0.678, 0.37, 0.53, 1.9
    """,
    sep=",",
)
TRAIN, TEST = np.array([0, 0.5, 1, 1.5, 2]), np.array([1, 1.3, 1.8, 2.2])
SIZES = [(14, 9), (9, 14), (11, 11)]


def ridge(p, q, penalties, relative):
    square = (1 - relative) * p.T @ p / len(p) + relative * q.T @ q / len(q)
    return np.linalg.solve(square + np.diag(penalties), q.mean(axis=0))


def loss(at_train, at_test, relative):
    at_train, at_test = np.array(at_train), np.array(at_test)
    squares = (1 - relative) * np.mean(at_train**2) + relative * np.mean(at_test**2)
    return squares / 2 - at_test.mean()


def fixed(train, test, centers, relative, **options):
    method = "rulsif" if relative else "ulsif"
    options |= {"bandwidth": 0.8, "penalty": 0.02, "scale": False}
    return fit_ratio(train, test, method=method, relative=relative, centers=centers, **options)


@pytest.mark.parametrize("relative", [0.0, 0.3])
@pytest.mark.parametrize(("n", "m"), [*SIZES, (600, 20)])
def test_leave_one_out_with_clipped_values_equals_refits(n, m, relative, shifted, kernel):
    train, test, _ = shifted(n, m, 2)
    fit = fixed(train, test, test[:6], relative)
    p, q = (np.column_stack([np.ones(len(x)), kernel(x, test[:6], 0.8)]) for x in (train, test))
    penalties, top = [0] + [0.02] * 6, 1 / relative if relative else None
    at_train = [p[i] @ ridge(np.delete(p, i, 0), q, penalties, relative) for i in range(n)]
    at_test = [q[j] @ ridge(p, np.delete(q, j, 0), penalties, relative) for j in range(m)]
    expected = loss(np.clip(at_train, 0, top), np.clip(at_test, 0, top), relative)
    assert fit.tuning.best("score") == pytest.approx(expected, rel=1e-9)
    assert fit.tuning.best("gain") == pytest.approx(-0.5 - expected, rel=1e-9)
    assert_allclose(fit.weights, np.clip(p @ ridge(p, q, penalties, relative), 0, top), atol=1e-9)


@pytest.mark.parametrize("relative", [0.0, 0.3])
@pytest.mark.parametrize(("n", "m"), SIZES)
def test_paired_leave_one_out_equals_refits(n, m, relative, shifted, kernel):
    train, test, _ = shifted(n, m, 2)
    pairs = min(n, m)
    fit = fixed(train, test, test[:pairs], relative, clip="coefficients")
    p, q = kernel(train, test[:pairs], 0.8), kernel(test, test[:pairs], 0.8)
    coefs = [
        ridge(np.delete(p, i, 0), np.delete(q, i, 0), [0.02] * pairs, relative).clip(min=0)
        for i in range(pairs)
    ]
    expected = loss((p[:pairs] * coefs).sum(axis=1), (q[:pairs] * coefs).sum(axis=1), relative)
    assert fit.tuning.best("score") == pytest.approx(expected, rel=1e-9)


def test_reference_values():
    options = {"clip": "coefficients", "scale": False}
    fit = fit_ratio(NO[44:], NO[:44], bandwidth=1, penalty=0.1, centers=NO[:44], **options)
    assert_allclose(fit.predict([1, 2, 3]), [1.237804, 1.307709, 0.930318], atol=1e-6)
    fit = fit_ratio(TRAIN, TEST, bandwidth=0.5, penalty=0.01, **options)
    assert fit.tuning.best("score") == pytest.approx(16.647911, abs=1e-6)
    assert_allclose(fit.model.coef, [0.270784, 1.334681, 0, 2.482321], atol=1e-6)
    assert_allclose(fit.centers[:, 0], TEST)


def test_reference_path():
    fit = fit_ratio(TRAIN, TEST, method="lsif", bandwidth=0.5, penalty=0.1, scale=False)
    path = lsif_path(fit, TRAIN, TEST)
    knots = [0.659925, 0.628651, 0.195169, 0.172693, 0.075816, 0]
    assert_allclose(path.penalties, knots, atol=1e-6)
    for coef in fit.model.coef, path.at(np.array([0.1]))[0]:
        assert_allclose(coef, [0, 1.092383, 0, 1.170635], atol=1e-6)


def direct(square, linear):
    values, vectors = np.linalg.eigh(square + 1e-10 * np.eye(len(linear)))
    root = np.sqrt(values)
    return lsq_linear((vectors * root).T, linear @ vectors / root, (0, np.inf), "bvls", 1e-14).x


@pytest.mark.parametrize(("d", "bandwidth"), [(1, 0.3), (1, 2.0), (3, 0.7), (8, 2.0)])
def test_path_equals_a_direct_programme(d, bandwidth, shifted, kernel):
    train, test, _ = shifted(150, 200, d)
    p, q = kernel(train, test[:60], bandwidth), kernel(test, test[:60], bandwidth)
    square, mean = p.T @ p / len(p), q.mean(axis=0)
    path = quadratic.track_path(square, mean)
    assert path.exact
    penalties = mean.max() * np.array([2, 0.9, 0.5, 0.1, 0.01, 0.001, 0])
    for penalty, coef in zip(penalties, path.at(penalties), strict=True):
        both = np.array([coef, direct(square, mean - penalty)])
        ours, theirs = np.sum(both @ square * both, axis=1) / 2 - both @ (mean - penalty)
        assert ours == pytest.approx(theirs, abs=1e-6)
        assert coef.min() >= 0


def test_path_falls_back_on_direct_solutions(monkeypatch, kernel):
    p, q = (kernel(x[:, None], TEST[:, None], 0.5) for x in (TRAIN, TEST))
    monkeypatch.setattr(quadratic, "_STEPS_PER_KERNEL", 0)
    path = quadratic.track_path(p.T @ p / 5, q.mean(axis=0))
    assert not path.exact
    assert_allclose(path.at(np.array([0.1]))[0], [0, 1.092383, 0, 1.170635], atol=1e-6)


def test_information_criterion_estimates_the_true_loss(shifted, kernel):
    centers, penalty = np.linspace(-1, 2, 5)[:, None], np.array([0.01])
    big_p, big_q = (kernel(x, centers, 0.5) for x in shifted(100_000, 100_000, seed=999)[:2])
    square, mean, gaps = big_p.T @ big_p / len(big_p), big_q.mean(axis=0), []
    for seed in range(300):
        p, q = (kernel(x, centers, 0.5) for x in shifted(100, 100, seed=seed)[:2])
        coef = direct(p.T @ p / 100, q.mean(axis=0) - penalty)
        fitted = np.mean((p @ coef) ** 2) / 2 - np.mean(q @ coef)
        true = coef @ square @ coef / 2 - mean @ coef
        gaps.append([true - fitted, information_criterion(p, q, penalty)[0] - fitted])
    optimism, correction = np.mean(gaps, axis=0)
    assert correction == pytest.approx(optimism, rel=0.3)


@pytest.mark.parametrize("seed", range(6))
def test_bounds_hold(seed, shifted, kernel):
    train, test, _ = shifted(50, 100, 1 + seed % 3, seed)
    fit = fit_ratio(train, test, centers=20, bandwidth=0.6, scale=False, seed=seed)
    bounds = ulsif_bounds(fit, train, test, np.logspace(-4, 1, 6))
    assert (
        bounds["distance"] <= np.minimum(bounds["norm_bound"], bounds["bridge_bound"]) + 1e-8
    ).all()
    assert (bounds["norm_bound"] <= bounds["prior_bound"]).all()

    p, q = kernel(train, fit.centers, 0.6), kernel(test, fit.centers, 0.6)
    clipped = p @ ridge(p, q, [0.1] * 20, 0).clip(min=0)
    along = lsif_path(fit, train, test).at(np.linspace(0, 1, 5000) ** 3) @ p.T
    nearest = np.sqrt(np.mean((along - clipped) ** 2, axis=1)).min() / clipped.sum()
    assert bounds["distance"][3] == pytest.approx(nearest, rel=1e-3)
    assert ulsif_bounds(fit, train, test)["penalty"] == [fit.tuning.best("penalty")]

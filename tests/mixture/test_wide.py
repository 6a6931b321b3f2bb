"""The paths that only wide models take: each against plain NumPy, or against the narrow path."""

import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from mixreg import Control
from mixreg.core.workers import Workers
from mixreg.mixture import runner
from mixreg.mixture.engine import covariance
from mixreg.mixture.engine.state import RAW, Schedule
from mixreg.mixture.families import FAMILIES
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.search import refit
from mixreg.mixture.fit.starts import Starts
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample


def two_classes(n, p=1, q=2, levels=1, gap=4.0, size=1):
    """Return rows in groups of `size`, and their classes as posteriors."""
    rng = np.random.default_rng(n + p + q)
    x = np.vstack([np.ones(n), rng.normal(size=(q - 1, n))])
    level, label = (rng.integers(count, size=n // size).repeat(size) for count in (levels, 2))
    design = np.vstack([x[:1], np.eye(levels)[1:, level], x[1:]])
    noise = (np.eye(p) + 0.2 * rng.normal(size=(p, p))) @ rng.standard_t(8, size=(p, n))
    means = 0.3 * rng.normal(size=(2, p, len(design))) @ design
    y = np.where(label, means[1] + gap, means[0]) + noise
    groups = np.arange(n) // size if size > 1 else None
    weights = rng.integers(1, 4, n // size).repeat(size) * 1.0
    return Sample(design, x[:2], y, weights=weights, groups=groups), np.eye(2)[label]


def problem_of(sample, family="gaussian", **more):
    gate, grouped = Logistic(len(sample.gate_design)), sample.groups is not None
    p, q = len(sample.y), len(sample.design)
    model = Model(FAMILIES[family](), gate, p, q, grouped=grouped, **more)
    return Problem.of(model, sample, 2, Control(tolerance=1e-13), 0, Workers())


def fitted(problem, sample, posteriors):
    return refit(problem, problem.theta_from_posteriors(sample, posteriors))


@pytest.mark.parametrize(("p", "q", "gap"), [(8, 1, 2), (9, 3, 2), (35, 2, 1), (10, 4, 1e6)])
def test_a_tied_fit_solves_the_likelihood_equations(p, q, gap):
    sample, labels = two_classes(700, p, q, gap=gap)
    problem = problem_of(sample, covariance="EEE")
    assert problem.model.layout(2).tied
    fit = fitted(problem, sample, labels)
    mixture, x, weights = fit.mixture, sample.design, sample.weights
    residuals = sample.y - mixture.coef @ x
    joint = special.log_softmax(mixture.gate @ sample.gate_design, axis=0)
    joint += [stats.multivariate_normal(cov=mixture.covariance[0]).logpdf(r.T) for r in residuals]
    assert_allclose(fit.llf, special.logsumexp(joint, axis=0) @ weights, rtol=1e-9)
    held = residuals * (special.softmax(joint, axis=0) * weights)[:, None] / weights.sum()
    assert_allclose(held @ x.T, 0, atol=1e-5)
    assert_allclose(mixture.covariance, [(held @ residuals.mT).sum(axis=0)] * 2, atol=1e-5)


@pytest.mark.parametrize(("family", "shared"), [("student", 0), ("gaussian", 1)])
def test_whitening_once_takes_the_steps_of_whitening_each(family, shared, monkeypatch):
    sample, _ = two_classes(600, 9, 2, gap=1.5)
    traces = []
    for fewest in (8, 99):
        monkeypatch.setattr(covariance, "FEWEST_TIED", fewest)
        problem = problem_of(sample, family, covariance="EEE", shared=shared)
        rng, layout = np.random.default_rng(0), problem.model.layout(3)
        start = Starts(problem.model, problem.table).random_regressions(3, 1, rng)
        start[0, 1, layout.spread_at + 9] = 0.3  # a start need not be tied
        start[..., layout.spread_at : layout.slope_at : 10] = 1.0
        traces.append(problem.search.run(start, RAW, Schedule(8, 0.0)).traces)
    assert_allclose(*traces, rtol=1e-10)


@pytest.mark.parametrize(
    ("n", "size", "shared"), [(2000, 1, 0), (2000, 1, 20), (2000, 2, 0), (20_000, 1, 0)]
)
def test_sparse_indicators_give_the_fit_of_orthonormal_ones(n, size, shared):
    sample, labels = two_classes(n, levels=40, size=size)
    # An aliased indicator, in the middle.
    sample = replace(sample, design=np.insert(sample.design, 9, sample.design[3], axis=0))
    problem = problem_of(sample, shared=shared)
    assert problem.whole.basis.is_sparse.sum() == 39
    sparse = fitted(problem, sample, labels)
    dense = fitted(replace(problem, whole=replace(problem.whole, basis=None)), sample, labels)
    assert_allclose(sparse.trace[:4], dense.trace[:4], rtol=1e-11)
    assert_allclose(sparse.mixture.coef, dense.mixture.coef, atol=1e-4)
    assert_allclose(sparse.llf, dense.llf, rtol=1e-10)


def test_a_block_holds_few_levels():
    problem = problem_of(two_classes(4000, levels=40)[0])
    basis = problem.search.basis
    lines = basis.table(problem.model.layout(1), problem.table)[: problem.model.q][basis.is_sparse]
    assert lines[:, 2048:2304].any(axis=1).sum() <= 5


def test_one_component_of_many_columns_is_least_squares():
    sample, _ = two_classes(500, q=70)
    roots = np.sqrt(sample.weights)
    expected = np.linalg.lstsq((sample.design * roots).T, sample.y[0] * roots)[0]
    problem = problem_of(sample)
    start = np.random.default_rng(0).normal(size=(1, problem.model.layout(1).tail_at + 1))
    step = problem.search.run([start], RAW, Schedule(1, 0.0)).thetas[0]
    assert_allclose(problem.mixture(step).coef[0, 0], expected, atol=1e-10)


@pytest.mark.parametrize("size", [1, 4])
def test_a_pass_that_pauses_gives_the_same_sums(size, monkeypatch):
    sample, labels = two_classes(1500, size=size)
    whole = fitted(problem_of(sample), sample, labels)
    monkeypatch.setattr(runner, "WORK_PER_CALL", 1)
    assert_array_equal(fitted(problem_of(sample), sample, labels).trace, whole.trace)


INTERRUPTED = """
import threading, numpy as np, pandas as pd
from mixreg import mixreg
data = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 301))).add_prefix("x")
mixreg("x0 ~ x1", data[:100], K=1)
try:
    print("fitting", flush=True)
    mixreg("x0 ~ .", data, weights="~ .", K=9, n_jobs=2)
except KeyboardInterrupt:
    print("threads", threading.active_count(), flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_very_wide_fit_and_its_threads():
    # A shell's background job inherits an ignored SIGINT.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + INTERRUPTED
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "fitting\n"
            time.sleep(2)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0] == "threads 1\n"
        finally:
            child.kill()

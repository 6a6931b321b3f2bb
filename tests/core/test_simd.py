import numpy as np
from numba import njit
from numpy.testing import assert_allclose

from mixreg.core import simd
from mixreg.core.simd import WIDE, exp, larger, load, log, store, total


@njit
def apply_all(lines):
    grand_total = 0.0
    for i in range(0, lines.shape[1], WIDE):
        x = load(lines, 0, i)
        store(lines, 1, i, exp(x))
        store(lines, 2, i, log(x * x))
        store(lines, 3, i, larger(1.0, (2 - x) / 3.0))
        grand_total += total(x)
    return grand_total


def test_packs_agree_with_numpy():
    lines = np.zeros((4, 4096))
    x = lines[0] = np.random.default_rng(0).uniform(-1, 1, 4096) ** 3 * simd.EXP_LIMIT
    assert_allclose(apply_all(lines), x.sum())
    assert_allclose(lines[1], np.exp(x), rtol=1e-13)
    assert_allclose(lines[2], np.log(x * x), rtol=1e-14)
    assert_allclose(lines[3], np.maximum(1, (2 - x) / 3))


def test_exp_clamps_its_argument():
    lines = np.ones((4, WIDE))
    lines[0, :2] = -np.inf, 1e9
    apply_all(lines)
    assert_allclose(lines[1, :2], np.exp([-simd.EXP_LIMIT, simd.EXP_LIMIT]))


def test_lines_start_on_cache_lines():
    lines = simd.aligned_lines(3, 128)
    assert lines.shape[1] >= 128
    assert [line.ctypes.data % 64 for line in lines] == [0, 0, 0]

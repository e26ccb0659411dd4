"""LU against SciPy."""

import copy

import numpy as np
import pytest
from scipy.linalg import lapack as reference

import headrace as hr
from headrace.kernels import lapack


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def assert_like_scipy(a):
    before = a.copy()
    (lu, piv, info), expected = lapack.getrf(a).value, reference.dgetrf(a)
    np.testing.assert_allclose(lu, expected[0], atol=1e-11)
    np.testing.assert_array_equal(piv, expected[1])
    np.testing.assert_array_equal(a, before)
    assert info == expected[2]
    return info


@pytest.mark.parametrize("shape", [(1, 1), (16, 16), (53, 53), (50, 19), (19, 50), (32, 33), (7, 1), (1, 7)])
def test_factors(shape):
    assert assert_like_scipy(random(*shape)) == 0


def test_a_singular_matrix_is_reported():
    a = random(40, 40)
    a[:, [20, 35]] = 0
    assert assert_like_scipy(a) == 21
    assert assert_like_scipy(np.zeros((3, 3))) == 1


def test_without_pivoting():
    a = random(37, 37) + 4 * np.eye(37)
    lu, piv, info = lapack.getrf(a, pivot=False).value
    np.testing.assert_allclose((np.tril(lu, -1) + np.eye(37)) @ np.triu(lu), a, atol=1e-9)
    assert piv.tolist() == list(range(37)) and info == 0
    assert lapack.getrf([[0.0, 1], [1, 0]], pivot=False).value[2] == 1


def test_empty_matrices():
    for shape in (0, 0), (0, 3), (3, 0):
        lu, piv, info = lapack.getrf(np.zeros(shape)).value
        assert lu.shape == shape and len(piv) == info == 0
    assert lapack.getrs(np.zeros((0, 0)), [], np.zeros(0)).value[0].shape == (0,)


@pytest.mark.parametrize("trans", [0, 1, 2])
def test_solves(trans):
    a = random(35, 35)
    lu, piv, _ = reference.dgetrf(a)
    for b in random(35), random(35, 18):
        x, info = lapack.getrs(lu, piv, b, trans).value
        np.testing.assert_allclose((a.T if trans else a) @ x, b, atol=1e-10)
        assert x.shape == b.shape and info == 0


def test_an_estimate_is_near_a_run():
    run, estimate = lapack.getrf(random(64, 64)), lapack.getrf(hr.like((64, 64), hr.f64), estimate=True)
    assert estimate.value is None and run.cycles <= estimate.cycles < 1.1 * run.cycles


def test_a_panel_is_factored_while_the_core_works():
    runs = [run.tasks for run in lapack.getrf(random(64, 64)).runs if "factor" in run.tasks]
    assert any(min(tasks["factor"].busy, tasks["update_block.write_tiles"].busy) > 500 for tasks in runs)


def test_emit_writes_both_kernels(tmp_path):
    lapack.getrf(random(40, 40)).emit(tmp_path)
    assert {"update_and_factor", "swap_rows"} <= {path.stem for path in tmp_path.rglob("*.cpp")}


def test_the_cpp_gives_the_same_factors(monkeypatch):
    a = random(21, 35)
    lu, piv, _ = lapack.getrf(a).value
    simulate = hr.Kernel.simulate

    def in_cpp(kernel, *arguments):
        run = simulate(kernel, *map(copy.copy, arguments))
        return run.with_value(kernel.csim(*arguments))

    monkeypatch.setattr(hr.Kernel, "simulate", in_cpp)
    np.testing.assert_equal(lapack.getrf(a).value, (lu, piv, 0))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: lapack.getrf(np.ones(3)), "a must be 2-dimensional"),
        (lambda: lapack.getrf(np.eye(3), pivot="no"), "pivot"),
        (lambda: lapack.getrf(np.eye(3), estimate="no"), "estimate"),
        (lambda: lapack.getrf(hr.like((3, 3), hr.f64)), "a is an hr.like"),
        (lambda: lapack.getrf(hr.like((10**7, 2), hr.f32), estimate=True), "10000000 rows"),
        (lambda: lapack.getrs(np.eye(3), [0, 1, 3], np.ones(3)), "piv must hold row numbers"),
        (lambda: lapack.getrs(np.eye(3), [0, 1], np.ones(3)), "piv must be 3"),
        (lambda: lapack.getrs(np.eye(3), [0, 1, 2], np.ones(4)), "lu must have shape"),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()

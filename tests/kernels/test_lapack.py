"""LU against SciPy."""

import copy
import os

import numpy as np
import pytest
from scipy.linalg import lapack as reference

import headrace as hr
from headrace.kernels import lapack
from headrace.kernels.blas.cores import choose_core
from headrace.kernels.lapack.designs import swapper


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


WIDE = {"word": 8}  # float64 words of 512 bits, for which two units share the swaps


@pytest.mark.parametrize("columns", [0, 1, 8, 9, 37, 4200])
def test_two_units_swap_as_one_does(columns):
    swap, a = swapper(choose_core(np.dtype(float), 1, WIDE), (9, columns)), random(9, columns)
    piv = np.array([4, 1, 4, 8, 5, 8, 6, 8, 8], np.int32)
    swapped, in_cpp, expected = a.copy(), a.copy(), a.copy()
    for i, p in enumerate(piv):
        expected[[i, p]] = expected[[p, i]]
    assert len(swap.simulate(swapped, piv, 0, 9, False).tasks) == 2
    swap.csim(in_cpp, piv, 0, 9, False)
    np.testing.assert_equal((swapped, in_cpp), (expected, expected))
    swap.simulate(swapped, piv, 0, 9, True)
    np.testing.assert_array_equal(swapped, a)


def test_swaps_nearly_fill_one_bank():
    swap = swapper(choose_core(np.dtype(float), 1, WIDE | {"memory": "board", "clock_mhz": 250}), (65, 2048))
    run = swap.estimate(hr.like((65, 2048), hr.f64), np.full(64, 64, np.int32), 0, 64, False)
    moved, bank = 64 * 4 * 2048 * 8, hr.Device.named("u280").memories[0]
    assert 0.8 < moved / run.seconds / 1e9 / bank.gb_per_s <= 1


def test_a_matrix_of_over_half_a_bank_has_one_unit():
    design = choose_core(np.dtype(float), 1, WIDE)
    assert [swapper(design, (n, 4096)).constants["units"] for n in (4096, 4097)] == [2, 1]


OTHER_BOARDS = ["u280", "u55c", "u50", "u250", "vck5000", "zcu104", "kv260"]


@pytest.mark.parametrize("device", ["pynq-z2", *(OTHER_BOARDS if os.environ.get("HEADRACE_SEARCH") else [])])
def test_the_default_design_leaves_room_to_route(device):
    runs = lapack.getrf(hr.like((1024, 1024), hr.f32), device=device, estimate=True).runs
    step, swap = (run.report.resources for run in runs[:2])
    for kind in "lut", "dsp", "bram18", "uram":
        assert getattr(step, kind) + getattr(swap, kind) <= getattr(hr.Device.named(device).room, kind)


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

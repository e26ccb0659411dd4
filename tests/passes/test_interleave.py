"""Interleaved loops keep their bits and their faults, reach their modelled rates, or are refused."""

import os

import numpy as np
import pytest

import headrace as hr
from benchmarks.passes.interleaving import CASES, gemv, thomas
from headrace import f32
from tests.agree import assert_agree
from tests.passes import interleaved_kernels as kernels

M, V = f32[:, :], f32[:]
THROUGH_CPP = (kernels.thomas_in_place, kernels.own_paths)


def arguments(generator, rows, steps):
    a, b, c, d = generator.uniform(0.1, 1, (4, rows, steps)).astype(np.float32)
    return a.copy(), b + 4, c.copy(), d.copy(), generator.random(rows, np.float32)


@pytest.mark.parametrize(
    ("seed", "function"), list(enumerate(kernels.KERNELS)), ids=lambda f: getattr(f, "__name__", "")
)
def test_any_size_keeps_the_bits(seed, function):
    generator = np.random.default_rng(seed)
    turns, lanes = int(generator.integers(2, 6)), (1, 2, 3)[seed % 3]
    kernel = hr.kernel(function).configure(g=turns, lanes=lanes)
    for rows, steps in (
        (0, 3),
        (3, 0),
        (1, 1),
        (turns * lanes, 2),
        (3, 290),
    ):  # the last may have several tiles
        assert_agree(kernel, *arguments(generator, rows, steps), csim=False)
    given = arguments(generator, 2 * turns * lanes + 1, int(generator.integers(3, 20)))
    assert_agree(kernel, *given, csim=function in THROUGH_CPP)
    assert kernel.simulate(*given).cycles > 0  # timed, with the real depths of the streams


@pytest.mark.parametrize(
    "function", kernels.KERNELS if os.environ.get("HEADRACE_SEARCH") else [kernels.thomas]
)
def test_a_wide_group_with_short_tiles_keeps_the_bits(function):
    generator, kernel = np.random.default_rng(0), hr.kernel(function).configure(g=64, lanes=4)
    for rows, steps in (3, 0), (1, 1), (2, 2), (3, 32), (3, 33), (5, 64), (2, 290), (259, 34):
        assert_agree(kernel, *arguments(generator, rows, steps), csim=False)
    assert kernel.simulate(*arguments(generator, 515, 70)).cycles > 0


def test_the_textbook_thomas_fills_a_board_within_its_memory():
    meshes = [hr.like((200_000, 256), np.float32)] * 5
    run = thomas.configure(lanes=8, units=6, memory="board", clock_mhz=250).estimate(*meshes)
    used, device = run.report.resources, hr.Device.named("u280")
    assert used.bram18 < 0.8 * device.bram18 and used.uram < 0.8 * device.uram
    assert 200_000 * 256 / run.cycles > 41


@pytest.mark.parametrize("name", CASES)
def test_modelled_rate(name):
    kernel, given, steps, rate = CASES[name]()
    assert steps / kernel.estimate(*given).cycles >= rate


def test_only_an_optimised_kernel_is_interleaved_unasked():
    assert "iterations take turns" in str(gemv.report())
    assert [loop.ii for loop in gemv.configure(optimize=False).report().loops] == [None, 7]


def test_an_element_before_the_row_is_still_a_fault():
    @hr.kernel
    def differences(x: M, y: V):
        for r in hr.range(len(x), interleave=4):
            total = f32(0)
            for i in range(x.shape[1]):
                total += x[r, i] - x[r, i - 1]
            y[r] = total

    with pytest.raises(hr.SimulationError, match=r"(?s)index -1 .*x\[r, i - 1\]"):
        differences(np.ones((3, 5), np.float32), np.zeros(3, np.float32))


def test_a_short_array_is_a_fault_at_the_line_that_reads_it():
    with pytest.raises(hr.SimulationError, match=r"(?s)out of range.*m\[r, c\] \* x\[c\]"):
        gemv(np.ones((9, 5), np.float32), np.ones(4, np.float32), np.zeros(9, np.float32))


def carries_a_variable(x: M, y: V):
    state = f32(0)
    for r in hr.range(len(x), interleave=4):
        for i in range(x.shape[1]):
            state = state * f32(0.5) + x[r, i]
        y[r] = state


def reads_the_row_above(x: M):
    for r in hr.range(1, len(x), interleave=4):
        for i in range(1, x.shape[1]):
            x[r, i] = x[r, i - 1] + x[r - 1, i]


def has_no_inner_loop(x: V):
    for r in hr.range(len(x), interleave=4):
        x[r] = 0


def stops_early(x: M):
    for r in hr.range(len(x), interleave=4):
        for i in range(x.shape[1]):
            x[r, i] = 0
        if r > x[0, 0]:
            break


def reads_unbounded_rows(source: hr.Stream[f32], y: V, n: int):
    for r in hr.range(len(y), interleave=4):
        total = f32(0)
        for _ in range(n):
            total += source.get()
        y[r] = total


def is_too_wide(x: M):
    for r in hr.range(len(x), interleave=512, vectorize=16):
        for i in range(x.shape[1]):
            x[r, i] = 0


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (carries_a_variable, r"(?s)`state`.*state \* f32"),
        (reads_the_row_above, r"(?s)element of `x`.*x\[r - 1, i\]"),
        (has_no_inner_loop, "no inner loop"),
        (stops_early, "(?s)trip count.*break"),
        (reads_unbounded_rows, "(?s)`source`.*`assert`"),
        (is_too_wide, "limit is 4,096"),
    ],
)
def test_refusals(function, text):
    with pytest.raises(hr.CompileError, match=text):
        hr.kernel(function).report()

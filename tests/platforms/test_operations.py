"""The count of a run's arithmetic. Where a kernel only adds ones, its value is the right count."""

import random
from typing import NamedTuple

import numpy as np
import pytest
import scipy.sparse

import headrace as hr
from headrace import f32, f64, i32
from headrace.kernels import blas, lapack, sparse, stencil

ONES = np.ones(1000, np.float32)


class Token(NamedTuple):
    count: i32
    value: f32


@hr.kernel(reassociate=True)
def dot(x: f32[:], y: f32[:], *, vectorize=1, unroll=1, pipeline=None, replicate=1):
    total = f32(0)
    for i in hr.range(len(x), vectorize=vectorize, unroll=unroll, pipeline=pipeline, replicate=replicate):
        total += x[i] * y[i]
    return total


@hr.kernel
def positive_sum(x: f32[:]):
    total = f32(0)
    for i in range(len(x)):
        if x[i] > 0:
            total += x[i]
    return total


@hr.kernel
def halve(x: f32[:]):
    for i in range(len(x)):
        value = x[i]
        while value > 1:
            value = value * f32(0.5)
        x[i] = value


@hr.kernel
def csr(starts: i32[:], columns: i32[:], values: f32[:], x: f32[:], y: f32[:]):
    for row in range(len(y)):
        total = f32(0)
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total


@pytest.mark.parametrize("hints", [{"vectorize": 16}, {"unroll": 3}, {"pipeline": False}, {"replicate": 2}])
def test_annotations_change_no_count(hints):
    kernel = dot.configure(**hints)
    roofline = kernel.simulate(ONES, ONES).roofline
    assert (roofline.operations, roofline.exact) == (2000, True)


def test_a_long_run_is_counted_in_closed_form():
    @hr.kernel
    def sweeps(x: f32[:], steps: int):
        total = f32(0)
        for _ in range(steps):
            for i in range(len(x)):
                value = x[i]
                if 0 < i < len(x) - 1 and i % 4 != 1:
                    total += value
        return total

    n = 10**10
    assert sweeps.estimate(hr.like(n, np.float32), 3).roofline.operations == 3 * (n - 2 - n // 4)


def test_folded_loops_count_as_they_run():
    @hr.kernel
    def falling(a: int, b: int, c: int):
        total = f64(0)
        for i in range(a, b, -3):
            if i == c or c - i > 7 or (i + a) % 5 == 2:
                total += 1
        for i in range(b, a, 2):
            if i & 2 and i - 1 != c:
                total += 1
            for j in range(c, a):
                if j <= i or j + 2 >= b + 20:
                    total += 1
        return total

    @hr.kernel
    def carrying(a: int, b: int, c: int):
        total, width = f64(0), 0
        for _ in range(b, a):
            for _ in range(width):
                total += 1
            width = c
        for i in range(b, a):
            if i * i > 30:
                total += 1
            if i == c:
                break
        for i in range(b, a):
            width = i % 3 + 1
        for _ in range(width):
            total += 1
        return total

    rng = random.Random(1)
    for _ in range(300):
        arguments = rng.randint(-10, 40), rng.randint(-30, 10), rng.randint(-30, 40)
        for kernel in falling, carrying:
            run = kernel.simulate(*arguments)
            assert run.roofline.operations == run.value, arguments


def test_rows_of_differing_lengths():
    a = scipy.sparse.random(200, 200, 0.05, "csr", np.float32, random_state=0)
    blank = hr.like(200, np.float32)
    simulated = csr.simulate(a.indptr, a.indices, a.data, ONES[:200], np.zeros(200, np.float32))
    estimated = csr.estimate(a.indptr, a.indices, hr.like(a.nnz, np.float32), blank, blank)
    for roofline in simulated.roofline, estimated.roofline:
        assert (roofline.operations, roofline.exact) == (2 * a.nnz, True)


def test_a_loop_is_counted_on_the_contents_that_it_found():
    x = np.array([8, 1, 32], np.float32)
    run = halve.simulate(x)
    assert x.tolist() == [1, 1, 1] and run.roofline.operations == run.roofline.operations == 8


def test_a_branch_on_absent_contents_counts_as_taken():
    x = np.resize(np.array([1, -1, -1, -1], np.float32), 1000)
    known, unknown = (positive_sum.estimate(each).roofline for each in (x, hr.like(1000, np.float32)))
    assert (known.operations, known.exact, unknown.operations, unknown.exact) == (250, True, 1000, False)
    assert str(unknown).startswith("About 1,000 operations")


def test_a_loop_on_lost_contents_is_refused():
    run = halve.simulate(np.ones(5 << 20, np.float32))
    with pytest.raises(ValueError, match=r"cannot be counted: the loop on line \d+ .*\(x\)"):
        _ = run.roofline
    assert run.energy.joules > 0


def test_integers_count_in_results_and_not_in_indices():
    @hr.kernel
    def gather(x: i32[:], at: i32[:], out: i32[:]):
        for i in range(len(out) - 1):
            position = at[i] * 2 + 1
            unused = f32(x[i]) * f32(3)  # noqa: F841
            out[i + 1] = max(x[position] * 3 + x[i], i32(0))

    run = gather.simulate(np.ones(20, np.int32), np.ones(10, np.int32), np.zeros(10, np.int32))
    assert run.roofline.operations == 3 * 9


def test_tasks_whose_loops_a_stream_steers():
    def read(counts, x, tokens):
        for i in range(len(counts)):
            tokens.put(Token(counts[i], x[i] + 1))

    def power(n, tokens, out):
        for i in range(n):
            count, value = tokens.get()
            for _ in range(count):
                value = value * value
            out[i] = value

    @hr.kernel
    def powers(counts: i32[:], x: f32[:], out: f32[:]):
        with hr.dataflow():
            tokens = hr.stream(Token)
            read(counts, x, tokens)
            power(len(counts), tokens, out)

    blank = hr.like(10, np.float32)
    roofline = powers.estimate(np.arange(10, dtype=np.int32), blank, blank).roofline
    assert (roofline.operations, roofline.exact) == (10 + 45, True)


def test_library_estimates():
    square = hr.like((512, 512), np.float32)
    product = blas.gemm(1.0, square, square, estimate=True, elements=2, lanes=4)
    assert product.roofline.operations == 2 * 512**3
    few, many = (stencil.poisson2d(square, n, estimate=True, chain=2, lanes=2) for n in (2, 20))
    assert many.roofline.operations == 10 * few.roofline.operations == 20 * 6 * 510**2


def test_joined_runs_add_up():
    run = lapack.getrf(np.random.default_rng(0).random((70, 70), np.float32), device="zcu104")
    parts = [each.roofline for each in run.runs]
    assert len(parts) > 2 and run.roofline.seconds == run.seconds
    assert run.roofline.operations == sum(each.operations for each in parts) >= 2 * 70**3 // 3
    assert run.roofline.bytes == sum(each.bytes for each in parts)
    assert run.energy.joules == pytest.approx(sum(each.energy.joules for each in run.runs))


def test_every_launch_of_a_level_solver_counts():
    chains = (scipy.sparse.diags([1.0, 2.0], [-1, 0], (n, n), "csr") for n in (10, 20, 30))
    runs = [sparse.sptrsv(a, np.ones((a.shape[0], 1)), design="levels") for a in chains]
    short, medium, long = (run.roofline.operations for run in runs)
    assert long - medium == medium - short >= 3 * 10
    assert runs[1].energy.memory_joules > 1.5 * runs[0].energy.memory_joules

"""Designs that need more ports, or more bandwidth, than a port for each array gives."""

import dataclasses
import re

import numpy as np
import pytest

import headrace as hr
from headrace import f32, i32
from tests.agree import assert_agree
from tests.passes.interleaved_kernels import thomas_in_place

U280 = hr.Device.named("u280")
FEW_PORTS = dataclasses.replace(U280, memories=(dataclasses.replace(U280.memories[0], ports=8),))
board = hr.kernel(device="u280", clock_mhz=250, memory="board")


def numbers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-9, 9, shape).astype(dtype)


def assert_as_python(kernel, *args):
    ours, theirs = ([np.copy(a) if isinstance(a, np.ndarray) else a for a in args] for _ in range(2))
    assert kernel(*ours) == kernel.python(*theirs)
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(got, expected)


def remarks(kernel, *args):
    return "\n".join(remark.text for remark in kernel.report(*args).remarks)


@board
def gemv(a: f32[:, :], x: f32[:], y: f32[:], *, units=5, lanes=4, turns=1):
    assert max(len(x), len(y), a.shape[0], a.shape[1]) <= 4096
    for i in hr.range(len(a), replicate=units, interleave=turns):
        for j in hr.range(a.shape[1], vectorize=lanes):
            y[i] += a[i, j] * x[j]


@hr.kernel(device=FEW_PORTS)
def clipped_sums(a: i32[:, :], limits: i32[:], sums: i32[:], first: int):
    assert 0 <= first <= 8 and len(a) <= 100
    most = 0
    for i in hr.range(first, len(a), replicate=5):
        total = 0
        for j in range(a.shape[1]):
            total += a[i, j]
        if i + 2 < len(sums) and total > limits[i]:
            sums[i + 2] = total
        most = max(most, total)
    return most


@pytest.mark.parametrize("turns", [1, 3])
def test_units_share_the_ports_of_vectors(turns):
    kernel = gemv.configure(device=FEW_PORTS, reassociate=True, turns=turns)
    for rows, columns in (0, 3), (1, 1), (7, 0), (20, 9), (21, 16), (131, 13):
        assert_as_python(kernel, numbers(rows, columns), numbers(columns), numbers(rows + 3))
    arguments = numbers(23, 9), numbers(9), numbers(23)
    assert len(kernel.simulate(*arguments).ports) == 5 + 2
    assert_agree(kernel, *arguments)


@pytest.mark.parametrize(("rows", "size", "first"), [(100, 102, 0), (37, 20, 3), (2, 9, 5)])
def test_a_slice_keeps_the_elements_that_no_iteration_stores(rows, size, first):
    arguments = numbers(rows, 5, dtype=np.int32), *(numbers(n, dtype=np.int32) for n in (rows, size)), first
    assert "a part of `sums` on chip" in remarks(clipped_sums, *arguments)
    assert_as_python(clipped_sums, *arguments)


def test_a_short_vector_still_faults_under_its_own_name():
    kernel = gemv.configure(device=FEW_PORTS, reassociate=True)
    with pytest.raises(hr.SimulationError, match="index 10 is out of range for `y`"):
        kernel(numbers(11, 4), numbers(4), numbers(10))


def test_gemv_streams_its_matrix_through_thirty_ports():
    vector = hr.like(4096, f32)
    run = gemv.configure(reassociate=True, units=30, lanes=16).estimate(
        hr.like((4096, 4096), f32), vector, vector
    )
    assert run.report.fits
    assert 4096 * 4096 / run.cycles > 330


@board
def relax(u: f32[:, :], v: f32[:, :], steps: int, *, stages=3, lanes=16, peeks=False):
    rows, columns = u.shape
    assert columns <= 1024
    for _ in hr.range(steps, chain=stages):
        for i in range(1, rows - 1):
            for j in hr.range(1, columns - 1, vectorize=lanes):
                v[i, j] = u[i, j - 1] + u[i, j + 1] - u[i - 1, j] - u[i + 1, j]
        u, v = v, u
    if peeks:
        return u[1, 1]
    return f32(0)


@pytest.mark.parametrize("lanes", [8, 16])
def test_stripes_keep_every_value(lanes):
    kernel = relax.configure(lanes=lanes)
    for shape, steps in ((3, 3), 1), ((2, 50), 2), ((64, 64), 3), ((97, 141), 4):
        assert_as_python(kernel, numbers(*shape), numbers(*shape) + 1, steps)


def test_stripes_feed_a_wide_chain():
    mesh = hr.like((1024, 1024), f32)
    assert "stripes `u` over 3 banks" in remarks(relax, mesh, mesh, 6)
    assert 6 * 1024 * 1024 / relax.estimate(mesh, mesh, 6).cycles > 0.9 * 3 * 16


def test_a_mesh_that_other_code_reads_stays_in_one_bank():
    mesh = hr.like((64, 64), f32)
    assert "stripes" not in remarks(relax.configure(peeks=True), mesh, mesh, 6)


@board
def thomas(a, b, c, d, x, *, turns=32, lanes=16, units=6, longest=256):
    n = a.shape[1]
    assert n <= longest
    cp, dp = hr.empty(longest, f32), hr.empty(longest, f32)
    for s in hr.range(len(a), interleave=turns, vectorize=lanes, replicate=units):
        cp[0] = c[s, 0] / b[s, 0]
        dp[0] = d[s, 0] / b[s, 0]
        for i in range(1, n):
            m = b[s, i] - a[s, i] * cp[i - 1]
            cp[i] = c[s, i] / m
            dp[i] = (d[s, i] - a[s, i] * dp[i - 1]) / m
        x[s, n - 1] = dp[n - 1]
        for i in range(n - 2, -1, -1):
            x[s, i] = dp[i] - cp[i] * x[s, i + 1]


def systems(*shape):
    a, b, c, d = np.random.default_rng(0).random((4, *shape), np.float32)
    return a, b + 4, c, d, np.zeros_like(a)


def test_ninety_six_lanes_of_thomas_leave_room():
    run = thomas.estimate(*(hr.like((65536, 256), f32) for _ in range(5)))
    used, room = map(dataclasses.astuple, (run.report.resources, U280.room))
    assert all(count <= most for count, most in zip(used, room, strict=True))
    assert 65536 * 256 / run.cycles > 60


def test_lanes_that_share_words_keep_their_own_values():
    kernel = thomas.configure(turns=64, lanes=4, units=2, longest=64)
    assert "u64[64, 64, 2]" in str(kernel.ir(*systems(1, 1), after="interleave"))
    for shape in (1, 1), (3, 2), (519, 7):
        assert_as_python(kernel, *systems(*shape))


@board
def marks(x: i32[:, :], y: i32[:, :], *, follows_data):
    assert x.shape[1] <= 64
    for s in hr.range(len(x), interleave=64, vectorize=4):
        row = hr.empty(64, i32)
        for i in range(x.shape[1]):
            if i % 2 == 0 or (follows_data and x[s, i] > 0):
                row[i] = x[s, i]
            else:
                row[i] = -i
        for i in range(x.shape[1]):
            y[s, i] = row[x.shape[1] - 1 - i]


@pytest.mark.parametrize("follows_data", [False, True])
def test_lanes_share_words_only_where_they_agree(follows_data):
    kernel, arguments = marks.configure(follows_data=follows_data), [numbers(261, 7, dtype=np.int32)] * 2
    arguments[1] = arguments[1] + 1
    assert ("u64[64, 64, 2]" in str(kernel.ir(*arguments, after="interleave"))) != follows_data
    (assert_as_python if follows_data else assert_agree)(kernel, *arguments)


def test_units_may_not_share_a_row_that_carries_values():
    @hr.kernel
    def running(x: i32[:, :]):
        assert x.shape[1] <= 8
        row = hr.zeros(8, i32)
        for s in hr.range(len(x), replicate=2):
            for i in range(x.shape[1]):
                row[i] += x[s, i]
            for i in range(x.shape[1]):
                x[s, i] = row[i]

    with pytest.raises(hr.CompileError, match="replicate=2"):
        running.report(hr.like((4, 8), i32))


def test_a_row_that_two_sweeps_read_is_fetched_once():
    a, b, c, d, _ = systems(8, 16)
    run = hr.kernel(thomas_in_place).configure(g=4).simulate(a, b, c, d, d[0].copy())
    assert len(run.ports) <= 5  # one for each argument
    assert sum(use.bytes_read for use in run.ports.values()) <= 4 * a.nbytes


@board
def product(a: i32[:, :], b: i32[:, :], c: i32[:, :], rows: int, *, lanes=4):
    assert max(a.shape[1], b.shape[0], b.shape[1], c.shape[1]) <= 128
    for i in hr.range(rows, replicate=3):
        for k in range(a.shape[1]):
            for j in hr.range(b.shape[1], vectorize=lanes):
                if i < len(c):
                    c[i, j] += a[i, k] * b[k, j]


@pytest.mark.parametrize(("rows", "kept", "inner", "columns"), [(7, 7, 5, 11), (8, 5, 3, 2), (2, 2, 0, 3)])
def test_a_unit_keeps_each_of_its_rows_on_chip(rows, kept, inner, columns):
    shapes = (rows, inner), (inner, columns), (kept, columns + 2)
    arguments = *(numbers(*shape, dtype=np.int32) for shape in shapes), rows
    assert "keeps each row of `c`" in remarks(product, *arguments)
    assert_as_python(product, *arguments)


def accumulate(x, units):
    for s in hr.range(len(x), interleave=2, vectorize=16, replicate=units):
        for i in range(1, x.shape[1]):
            x[s, i] += x[s, i - 1]


@board
def running_sums(x: i32[:, :], *, units=1, times=1, peeks=False):
    if times == 1:
        accumulate(x, units)
    else:
        for _ in range(times):
            accumulate(x, units)
    return x[0, 1] if peeks else i32(0)


@pytest.mark.parametrize("units", [1, 2])
def test_an_update_in_place_writes_to_other_banks(units):
    kernel, x = running_sums.configure(units=units), numbers(70, 19, dtype=np.int32)
    assert_as_python(kernel, x)
    assert len(set(re.findall(r"HBM\[\d+\]", str(kernel.ir(x))))) == 2 * units


@pytest.mark.parametrize("settings", [{"times": 2}, {"peeks": True}, {"peeks": True, "units": 2}])
def test_an_update_that_the_kernel_reads_stays_in_place(settings):
    assert "bank of its own" not in remarks(running_sums.configure(**settings), hr.like((70, 19), i32))

"""Vectorised ragged nests give the plain loop's results for any row pointers, at many entries a cycle."""

import re

import numpy as np
import pytest

import headrace as hr
from headrace import f32, f64, i16, i32
from tests.agree import assert_agree
from tests.passes.test_ragged import arguments


def spmv(ptr: i32[:], col: i32[:], val: f32[:], x: f32[:], y: f32[:], *, lanes=16, units=1, most=4096):
    assert len(x) <= most
    for r in hr.range(len(y), replicate=units):
        acc = f32(0)
        for k in hr.range(ptr[r], ptr[r + 1], vectorize=lanes):
            acc += val[k] * x[col[k]]
        y[r] = acc


def off_diagonal(ptr: i32[:], col: i32[:], val: f32[:], x: f32[:], y: f32[:], *, lanes=8):
    """The entries read their row's variables, load under a condition, and make two sums."""
    assert len(x) <= 64
    most = 0
    for r in range(len(y)):
        scale, rest, count = y[r], f64(y[r]), 0
        for k in hr.range(ptr[r], ptr[r + 1], vectorize=lanes):
            if col[k] != r % 50:
                rest -= scale * val[k] * x[col[k]]
                count += k
        y[r] = f32(rest) + f32(count % 7)
        most = max(most, count)
    return most


def by_lengths(ptr: i32[:], col: i32[:], val: f32[:], x: f32[:], y: f32[:], *, lanes=6):
    """A running index, an offset, falling rows, a sum over all of them, and a gather with no bound."""
    at, total = 0, f32(0)
    for r in range(len(y) - 1, -1, -1):
        for _ in hr.range(min(ptr[r + 1] - ptr[r], len(col) - 2 - at), vectorize=lanes):
            total += val[at + 2] * x[col[at]]
            at += 1
        y[r] = total
    return at, total


def bit_statistics(ptr: i32[:], col: i32[:], val: f32[:], x: f32[:], y: f32[:]):
    for r in range(len(y)):
        least, most, common, parity = i32(99), i32(-99), i32(-1), i32(0)
        for k in hr.range(ptr[r], ptr[r + 1], vectorize=4):
            least, most = min(least, col[k]), max(-col[k], most)
            common &= col[k]
            parity ^= col[k]
        y[r] = least + 3 * most + 5 * common + 7 * parity


def build(function, **settings):
    return hr.kernel(function, reassociate=True).configure(**settings)


def pointers(generator):
    for rows, longest in (0, 1), (1, 5), (9, 0), (13, 200), (70, 9), (4500, 1):
        yield arguments(generator, rows, longest, exact=True)
    yield arguments(generator, 23, 12, exact=True, shuffled=True)
    ptr, *rest = arguments(generator, 301, 6, exact=True)
    ptr[generator.integers(0, len(ptr), 12)] = generator.integers(0, ptr[-1], 12)
    yield ptr, *rest


@pytest.mark.parametrize(
    ("function", "settings"),
    [
        (spmv, {"lanes": 2}),
        (spmv, {"lanes": 8, "most": 2**21}),  # two copies fit, so lanes take turns
        (bit_statistics, {}),
        (off_diagonal, {}),
        (by_lengths, {}),
    ],
)
def test_any_row_pointers(function, settings):
    kernel = build(function, **settings)
    assert "the rows share one pipeline, which takes up to" in str(kernel.report())
    for given in pointers(np.random.default_rng(5)):
        assert_agree(kernel, *given, csim=False)
        assert kernel.simulate(*given).cycles > 0  # timed, with the real depths of the streams
    assert_agree(kernel, *given, csim=function is off_diagonal or "most" in settings)


def test_empty_rows_may_point_anywhere():
    ptr = np.array([2**31 - 1, 10**6, 3, 21, -5, -(2**31)], np.int32)
    _, col, val, x, _ = arguments(np.random.default_rng(0), 9, 12, exact=True)
    assert_agree(build(spmv, lanes=8), ptr, col, val, x, np.ones(5, np.float32), csim=False)


@pytest.mark.parametrize(("last", "column", "array"), [(41, 0, "val|col"), (40, 50, "x")])
@pytest.mark.parametrize("most", [4096, 2**21])
def test_an_index_out_of_range_still_faults(last, column, array, most):
    ptr, col = np.array([0, 7, last], np.int32), np.full(40, column, np.int32)
    val, x, y = (np.ones(size, np.float32) for size in (40, 50, 2))
    with pytest.raises(hr.SimulationError, match=f"out of range for `({array})`"):
        build(spmv, lanes=8, most=most)(ptr, col, val, x, y)


def test_narrow_elements_are_packed_in_uram():
    @hr.kernel
    def gathered(ptr: i32[:], col: i32[:], x: i16[:], y: i32[:]):
        assert len(x) <= 200_000
        for r in range(len(y)):
            for k in hr.range(ptr[r], ptr[r + 1], vectorize=4):
                y[r] += x[col[k]]

    ptr, col, _, x, y = arguments(np.random.default_rng(1), 40, 9, exact=True)
    assert_agree(gathered, ptr, col, x.astype(np.int16), y.astype(np.int32), csim=False)
    assert gathered.report().resources.uram == 2 * 16  # two copies, of four elements a word


def test_entries_that_store_are_vectorised_row_by_row():
    @hr.kernel
    def scaled(ptr: i32[:], col: i32[:], val: f32[:], x: f32[:], y: f32[:]):
        for r in range(len(y)):
            for k in hr.range(ptr[r], ptr[r + 1], vectorize=4):
                val[k] = col[k] * y[r]

    assert "its entries change `val`" in str(scaled.report())
    assert_agree(scaled, *arguments(np.random.default_rng(2), 20, 9), csim=False)


def test_a_float_sum_needs_permission():
    with pytest.raises(hr.CompileError, match="would reorder the float sum `acc`"):
        hr.kernel(spmv).report()


@pytest.mark.parametrize(("longest", "rate"), [(10, 7), (200, 12)])
def test_modelled_rate(longest, rate):
    given = arguments(np.random.default_rng(3), 400_000 // longest, longest)
    kernel = build(spmv, device="u280", clock_mhz=250, memory="board")
    assert len(given[1]) / kernel.estimate(*given).cycles > rate


def test_lanes_seldom_meet_in_a_bank():
    ptr, col, val, _, y = arguments(np.random.default_rng(6), 5000, 200, exact=True)
    generator, kernel = np.random.default_rng(6), build(spmv, lanes=8, most=2**21)
    x = generator.integers(-9, 9, 30_011).astype(np.float32)
    col = generator.integers(0, len(x), len(col), dtype=np.int32)
    assert "2 on-chip copies of `x`, in whose banks its lanes take turns" in str(kernel.report())
    assert len(col) / kernel.simulate(ptr, col, val, x, y).cycles > 7
    assert np.array_equal(y, np.diff(np.cumsum([0, *val * x[col]], dtype=float)[ptr]))


def test_ten_units_share_thirty_ports(tmp_path):
    kernel = build(spmv, units=10, most=65536, device="u280", clock_mhz=250, memory="board")
    given = arguments(np.random.default_rng(4), 10_000, 80, exact=True)
    run = kernel.simulate(*given)
    assert len(run.ports) == 30
    assert len(given[1]) / run.cycles > 100
    assert kernel.report().resources.uram == 10 * 8 * 8
    given = arguments(np.random.default_rng(4), 301, 12, exact=True, shuffled=True)
    assert_agree(kernel, *given)
    kernel.emit(tmp_path, *given)
    assert len(set(re.findall(r"HBM\[\d+\]", (tmp_path / "link.cfg").read_text()))) == 30


def test_a_port_is_shared_only_by_streams_that_run_opposite_ways():
    @hr.kernel(device="u280")
    def added(a: i32[:], b: i32[:], c: i32[:]):
        for i in hr.range(len(c), replicate=16, vectorize=4):
            c[i] = a[i] + b[i]

    given = [np.arange(20_003, dtype=np.int32) * factor for factor in (1, 3, 0)]
    assert_agree(added, *given, csim=False)
    run = added.simulate(*given)
    assert len(run.ports) == 32
    assert all(use.bytes_read for use in run.ports.values())
    assert 20_003 / run.cycles > 30

"""Views, slices, vectors, and arrays that variables carry."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

import headrace as hr
from headrace import c64, f32, f64, i32, u8, u16, u32, u64
from headrace.ir import nodes as ir
from tests.agree import assert_agree
from tests.frontend.support import agrees, all_of, assert_ir_agrees, fails, noise, program_of, ramp

BOUNDS = (None, 0, 2, 6, 9, -1, -3, -8)


@pytest.mark.parametrize("step", [None, 2, -1, -3])
def test_constant_slices_of_any_length(step):
    slices = [slice(start, stop, step) for start, stop in itertools.product(BOUNDS, BOUNDS)]

    def digest(x: i32[:], out: i32[:]):
        for at, part in enumerate(slices):
            out[at] = len(x[part])
            for v in x[part]:
                out[at] = out[at] * 3 + v

    assert_ir_agrees(digest, *[(ramp(length), ramp(len(slices))) for length in (0, 1, 7)])


@agrees(*[(ramp(7), a, b) for a, b in itertools.product((0, 3, 7, 9), repeat=2)])
def test_run_time_slices_are_cut_short(x: i32[:], a: int, b: int):
    return x[a:b].sum(), x[a:b:-2].sum(), x[a:][:b][::-1][::2].sum(), len(x[a : a + 4])


@fails("runs off the end of the array, and has 3", noise(7))
def test_a_vector_past_the_end(x: f32[:]):
    for k in range(0, len(x), 4):
        x[k : k + 4] *= 2  # here


@fails("index 2 is out of range for a length of 2", ramp(7), 2)
def test_an_index_past_a_view(x: i32[:], k: int):
    x[1:3][k] = 0  # here


@agrees(*[(ramp(9), a, b) for a, b in ((0, 2), (2, 0), (1, 1))])
def test_overlapping_copies_of_run_time_length(x: i32[:], a: int, b: int):
    n = len(x) - 2
    x[a : a + n] = x[b : b + n]
    x[1:] = x[:-1] * 2
    x[:-1] += x[1:]


@agrees((noise((4, 5)), noise(5)))
def test_rows_columns_and_broadcasts(m: f32[:, :], x: f32[:]):
    m[1] -= m[0] * m[1, 0]
    m[:, 2] = m[:, 3] + 1
    m += x
    m.T[4][:] = 0
    x[...] = np.sqrt(abs(m[-1]))
    for row in m:
        row[0] = row.max() - row.min()


@agrees((noise((4, 4)),))
def test_a_fixed_array_reads_itself_whole_first(m: f32[4, 4]):
    m[:] = m.T
    m[:, :] = m - m[0]
    m[0], m[1] = m[1] * 1, m[0] * 1
    m[2], m[3] = m[3], m[2]  # as in NumPy, both end up as the old m[3]


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(1,), (7,), (8,), (23,), (129,), (300,), (5, 7)])
def test_sum_adds_in_numpys_order(shape, dtype):
    whole = hr.f32[shape] if dtype is np.float32 else hr.c128[shape]

    def total(x: whole):
        return x.sum(), (x + x).sum(), x[0:1].sum()

    assert_agree(total, noise(shape, dtype), csim=False)


@agrees((noise(4), ramp(4, np.int16), np.array([0, 200, 3, 255], np.uint8)))
def test_vectors_promote_like_scalars(x: f32[4], k: hr.i16[4], b: u8[4]):
    mask = x > 0
    return (
        x * k + 0.5,
        b + b,
        b / 2,
        np.where(mask, x, 0),
        (mask.sum(), mask.any(), mask.all(), b.sum(), k.prod()),
        np.clip(k, -10, 10),
        np.maximum(x, 0),
        (-k).astype(u8),
        np.array([x[0], k[1]]),
    )


@agrees(*[(noise((n, 4)),) for n in (0, 1, 2, 7)])
def test_a_new_vector_is_carried_round_a_loop(m: f32[:, 4]):
    total = hr.zeros(4, f32)
    older = previous = best = np.ones(4, np.float32)
    for row in m:
        v = row * 2
        total = total[::-1] + v - older
        older, previous = previous, v + 1
        if v[0] > best[0]:
            best = v
    return total, older, previous, best


@agrees((noise((3, 4)),))
def test_carrying_leaves_the_first_array_alone(m: f32[:, 4]):
    first = hr.zeros(4, f32)
    total, row = first, m[0]
    for i in range(len(m)):
        total = total + m[i]
        row = row * 2
        total[0] = 5
    return first, total, row.copy()


@agrees(*[(noise(6), noise(6) * 2, steps) for steps in range(4)])
def test_arrays_swap(u: f32[:], v: f32[:], steps: int) -> f32:
    for _ in range(steps):
        for i in range(1, len(u) - 1):
            v[i] = u[i - 1] + u[i + 1]
        u, v = v, u
    u[0] = v[1]
    return u[2]


@agrees(*[(ramp(4), steps) for steps in range(5)])
def test_three_arrays_rotate_under_a_condition(x: i32[:], steps: int):
    a, b, c = hr.zeros(4, i32), hr.zeros(4, i32), x
    for t in range(steps):
        a[t] = b[0] + c[t] + 1
        if t != 2:
            a, b, c = b, c, a
    return a[0], b[1], (c if steps > 2 else a)[2]


@agrees((ramp((5, 3)),))
def test_a_view_is_carried(m: i32[:, :]):
    above, rest = m[0], m[1:]
    while len(rest) > 0:
        rest[0] += above
        above, rest = rest[0], rest[1:]


@agrees((noise(5, np.complex64), noise(5)))
def test_complex_arrays(z: c64[:], x: f32[:]):
    t = hr.zeros(4, c64)
    total = 0
    for i in range(4):
        t[i] = z[i].conjugate() + x[i] * 1j
        total += t[i]
    z[0] = complex(z[0].imag, z[0].real)
    z.imag[1] = t.real[2]
    z[4] = -z[4] - total
    return total, t


@agrees((ramp(20), 5), (ramp(20), 0))
def test_an_assert_bounds_a_local_array(x: i32[:], n: int):
    assert n <= 8 and len(x) < 64
    t, whole = hr.zeros(2 * n + 1, i32), hr.empty(len(x), x.dtype)
    whole[:] = x
    t[-1] = whole[-1]
    return len(t), t.sum()


@agrees((ramp((3, 4)),), (ramp((0, 4)),))
def test_scratch(m: i32[:, :]):
    rows, columns = m.shape
    padded = rows + 1
    t = hr.scratch((columns, padded), i32)
    t[:, 1:] = m.T
    m[::-1] = t.T[1:]


TABLE = np.arange(12, dtype=np.int32).reshape(3, 4)


@agrees((ramp(4), 2))
def test_constant_arrays(x: i32[4], k: int):
    own = TABLE[1].copy()
    own[k] = TABLE[k, 1] + TABLE.shape[1] + TABLE.sum()
    return own + TABLE[k] * x + (TABLE * 2)[0]


@agrees((ramp(4),))
def test_a_constant_can_start_a_local_array(x: i32[4]):
    state, order = np.array([[1, 2]], np.int32), np.arange(4)
    state[0][1] = x[0]
    order += x
    return state, order


class Packet(NamedTuple):
    tag: u16
    small: u8[2]
    value: f32


@agrees((np.array([0x3F8000017F02A003, 0x40490FDB00000000], np.uint64), 4))
def test_bitcast_and_bits(w: u64[2], k: int):
    packet = hr.bitcast(w[0], Packet)
    return (
        packet,
        hr.bitcast(packet, u32[2]),
        hr.bitcast(w, f32[4]),
        hr.bitcast(w[1], c64),
        hr.bitcast(hr.bitcast(w, u8[16])[4:12], f64),
        (hr.bits(w[0], 28, 8), hr.bits(hr.i8(-2), k, 4), hr.bits(-k, 60, 4)),
    )


@pytest.mark.parametrize(
    "ignoring",
    [
        lambda x, k: (x[k], x[0])[1],
        lambda x, k: Packet(x[k], 0, x[0]).value,
        lambda x, k: complex(x[k], x[0]).imag,
        lambda x, k: x[k].imag,
        lambda x, k: np.isnan(x[k]),
        lambda x, k: x[k] is None,
        lambda x, k: len((x[k],) * 0),
    ],
)
def test_an_element_that_is_ignored_must_still_exist(ignoring):
    kernel = hr.kernel(ignoring)
    assert kernel(ramp(4), 3) == ignoring(ramp(4), 3)
    with pytest.raises(hr.SimulationError, match="9"):
        kernel(ramp(4), 9)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_a_sum_of_run_time_size_adds_in_numpys_order(dtype):
    @hr.kernel
    def total(x, m):
        return x.sum(), (x[::3] * 2).sum(), m.sum()

    for size in (0, 1, 3, 7, 8, 9, 64, 65, 128, 129, 257, 1000, 70_001):
        assert_agree(total, noise(size, dtype), noise((size % 50, size % 11), dtype), csim=False)
    zeros = -np.zeros((20, 20), dtype)
    assert_agree(total, zeros[0], zeros, csim=False)


def test_nested_swaps_build_each_order_of_the_arrays_once():
    def shuffle(a: i32[4], b: i32[4], c: i32[4]):
        for _ in range(2):
            for _ in range(3):
                for _ in range(3):
                    for i in range(4):
                        a[i] += b[i] * c[3 - i]
                    a, b = b, a
                b, c = c, b
            a, b, c = b, c, a

    assert len(all_of(ir.Store, program_of(shuffle).top)) == 6
    assert_agree(shuffle, ramp(4), ramp(4) + 1, ramp(4) * 3, csim=False)


@fails("x.1. > 0: got -2", ramp(4))
def test_an_assertions_message_shows_the_element_that_it_tested(x: i32[:]):
    assert x[1] > 0, f"got {x[1]}"  # here


@pytest.mark.parametrize("early", [0, 1])
def test_arithmetic_on_a_fixed_size_argument_may_be_returned(early):
    @hr.kernel
    def computed(x: f32[4], early: int):
        if early:
            return x * 2, 0
        x[0] = 9
        return x + 1, 1

    assert_agree(computed, np.arange(4, dtype=np.float32), early, csim=False)

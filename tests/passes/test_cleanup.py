import numpy as np
import pytest

import headrace as hr
from headrace import f32, f64, i8, i32, i64, u8, u32, u64
from tests.agree import assert_agree

RNG = np.random.default_rng(5)
FACTORS = (0.5, -0.25, 8.0, -2.0, 1.0, -1.0, 2.0**-5, 2.0**24, -(2.0**-25), 2.0**60, 2.0**-126, 2.0**126, 3.0)
CONSTANTS = (0, 1, 3, 7, 10, 11, 43, 100, 127)


def hard_floats(kind, bits):
    """Every exponent near both ends, with fractions that round each way, and the special values."""
    info = np.finfo(kind)
    top = 2 * info.maxexp - 1
    exponents = np.array([*range(70), *range(top - 70, top + 1), top // 2], bits) << bits(info.nmant)
    fractions = [0, 1, 2, 3, 5, 6, 48, 2**info.nmant - 1, *(2**at for at in range(3, info.nmant, 4))]
    values = (exponents[:, None] | np.array(fractions, bits)).ravel().view(kind)
    return np.concatenate([values, -values])


def scale_all(x, y):
    for i in range(len(x)):
        column = 0
        for factor in FACTORS:
            y[i, column, 0] = factor * x[i]
            y[i, column, 1] = x[i] / factor - 0.0
            column += 1


def test_powers_of_two_are_exact_for_every_kind_of_float():
    def kernel(x: f32[:], y: f32[:, :, :], wide: f64[:], z: f64[:, :, :]):
        scale_all(x, y)
        scale_all(wide, z)

    x, wide = hard_floats(np.float32, np.uint32), hard_floats(np.float64, np.uint64)
    y, z = (np.zeros((len(each), len(FACTORS), 2), each.dtype) for each in (x, wide))
    assert_agree(kernel, x, y, wide, z)


def with_constants(x, y):
    for i in range(len(x)):
        total = x[i]
        for constant in CONSTANTS:
            total = total * 3 + x[i] * constant + x[i] % (constant or 5) + x[i] // (constant or 5)
        y[i] = total


def test_integer_constants_keep_every_bit():
    def kernel(a: i8[:], b: u8[:], c: i32[:], d: u32[:], e: i64[:], f: u64[:], out: i32[:]):
        for each in (a, b, c, d, e, f):
            with_constants(each, each)
        for i in range(len(e)):
            small = min(max(e[i], -100), 100)
            out[i] = (
                i32(e[i] * -100 + i64(c[i]) * e[i]) + i32(small * small) + i32(small * (i - i + 1) * e[i])
            )

    def values(kind):
        info = np.iinfo(kind)
        return np.array(
            [info.min, info.max, 0, 1, *RNG.integers(info.min, info.max, 60, kind).tolist()], kind
        )

    kinds = np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64, np.int32
    assert_agree(kernel, *map(values, kinds))


def halved(x: f32[:]):
    for i in range(len(x)):
        x[i] = x[i] * 0.5


def times_constant(x: i32[:]):
    for i in range(len(x)):
        x[i] *= 100


def clamped_square(x: i32[:]):
    for i in range(len(x)):
        level = min(max(x[i], 0), 255)
        x[i] = level * level


@pytest.mark.parametrize("function", [halved, times_constant, clamped_square])
def test_it_needs_no_multiplier(function):
    x = hr.like(9, f32 if function is halved else i32)
    literal, optimised = (hr.kernel(function, optimize=on).report(x).resources for on in (False, True))
    assert literal.dsp > optimised.dsp == 0


def test_reuse_respects_assignments_and_saves_cycles():
    def kernel(x: f32[:, :], s: f32, t: f32):
        for i in range(x.shape[0]):
            x[i, 0] = s * t + np.sqrt(t) / 3
            if x[i, 1] > 0.5:
                s = s * t
            x[i, 1] = s * t
            for j in range(2, x.shape[1]):
                x[i, j] = s * t + np.sqrt(t) / 3

    arguments = RNG.random((9, 5), np.float32), f32(1.5), f32(1.25)
    assert_agree(kernel, *arguments)
    literal, optimised = (hr.kernel(kernel, optimize=on).simulate(*arguments).cycles for on in (False, True))
    assert optimised < literal

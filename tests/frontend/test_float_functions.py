"""The exact functions of floats, at the values where they turn."""

import itertools
import math

import numpy as np
import pytest

import headrace as hr
from tests.agree import assert_agree

POWERS = [0, 1, -1, 15, -24, 130, -149, -150, 1024, -1074, -1075, 2098, -2098, 2**31 - 1, -(2**31)]


def edges(dtype):
    limits = np.finfo(dtype)
    tiny, normal = limits.smallest_subnormal, limits.smallest_normal
    sizes = np.array([0, tiny, 3 * tiny, normal, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 7, limits.max, np.inf], dtype)
    return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])


def pairs(dtype):
    return np.array(list(itertools.product(edges(dtype), repeat=2))).T.copy()


@hr.kernel
def of_numpy(x, y, powers, out, exponents):
    for i in range(len(x)):
        a, b = x[i], y[i]
        out[i, 0], out[i, 1] = np.modf(a)
        out[i, 2], exponents[i] = np.frexp(a)
        out[i, 3], out[i, 4] = np.ldexp(a, powers[i]), np.nextafter(a, b)
        out[i, 5], out[i, 6], out[i, 7] = np.reciprocal(a), np.degrees(a), np.deg2rad(a)
        out[i, 8], out[i, 9] = np.fmin(a, b) + 0, np.fmax(a, b) + 0  # NumPy's choice of zero varies
        out[i, 10] = np.signbit(a)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_numpys(dtype):
    x, y = pairs(dtype)
    powers = np.resize(np.array(POWERS, np.int32), len(x))
    assert_agree(of_numpy, x, y, powers, np.zeros((len(x), 11), dtype), np.zeros_like(powers))


def test_maths():
    @hr.kernel
    def of_math(x, y, out):
        for i in range(len(x)):
            a, b = x[i], y[i]
            out[i, 0], out[i, 1] = math.modf(a)
            mantissa, exponent = math.frexp(a)
            out[i, 2], out[i, 3], out[i, 4] = mantissa, exponent, math.ldexp(mantissa, exponent - i % 3)
            out[i, 5] = math.nextafter(a, b)
            if b != 0 and not math.isinf(a):
                out[i, 6] = math.remainder(a, b)

    x, y = pairs(np.float64)
    assert_agree(of_math, x, y, np.zeros((len(x), 7)))


@pytest.mark.parametrize(
    ("function", "arguments"),
    [(math.ldexp, (1.0, 1024)), (math.remainder, (1.0, 0.0)), (math.remainder, (math.inf, 1.0))],
)
def test_math_fails_where_python_does(function, arguments):
    with pytest.raises(hr.SimulationError, match=f"math.{function.__name__}"):
        hr.kernel(lambda a, b: function(a, b))(*arguments)


def test_types_and_arrays():
    def mixed(x: hr.f32[4], v, k):
        return np.fmax(x, v), np.fmin(k, 3), np.signbit(k), np.frexp(k), math.frexp(v), np.ldexp(v, 3)

    def aliases(v, k):
        return np.divmod(v, 0.5), np.divmod(k, 3), np.positive(k), np.around(v)

    assert_agree(aliases, np.float32(1.25), -7, csim=False)
    assert_agree(hr.kernel(mixed), edges(np.float32)[5:9], np.float32(1.25), np.int16(-7), csim=False)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_tie_of_zeros_goes_as_in_numpy(dtype):
    @hr.kernel
    def ties(x):
        a, b = x[0], x[1]
        clipped = np.clip(a, b, 1), np.clip(a, -1, b), np.clip(a, b, None), np.clip(a, None, b)
        return np.minimum(a, b), np.maximum(a, b), x.min(), x.max(), clipped

    for zeros in ([0.0, -0.0], [-0.0, 0.0]):
        assert_agree(ties, np.array(zeros, dtype), csim=False)

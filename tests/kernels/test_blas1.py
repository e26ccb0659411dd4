"""Level 1 of the BLAS, against SciPy."""

import numpy as np
import pytest
from scipy.linalg import blas as scipy_blas

import headrace as hr
from headrace.kernels import blas
from headrace.kernels.blas.device import level1, streams
from tests.agree import assert_same_bits, needs_compiler

RANDOM = np.random.default_rng(1)
X, Y = RANDOM.standard_normal((2, 131)).astype(np.float32)

CALLS = [
    *[(name, "x") for name in ("asum", "nrm2", "iamax")],
    *[(name, "x", "y") for name in ("axpy", "copy", "dot", "swap")],
    ("scal", 0.7, "x"),
    ("rot", "x", "y", 0.6, 0.8),
    *[("rotm", "x", "y", [flag, 2.0, 3.0, 5.0, 7.0]) for flag in (-2, -1, 0, 1)],
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_matches_scipy(call, dtype):
    name, prefix = call[0], "s" if dtype == np.float32 else "d"
    reference = getattr(scipy_blas, f"i{prefix}amax" if name == "iamax" else prefix + name)

    def arguments():
        vectors = {"x": X.astype(dtype), "y": Y.astype(dtype)}
        return [vectors[item] if isinstance(item, str) else item for item in call[1:]]

    ways = [{}, {"n": 1}, {"n": 37, "offx": 3}, {"n": 37, "offx": 5, "incx": 3}]
    if "y" in call:
        ways += [{"n": 40, "incx": -2, "offy": 1, "incy": 3}, {"n": 33, "incy": -1}]
    elif name != "nrm2":
        ways += [{"n": 9, "incx": -1}]
    for way in ways if dtype == np.float32 else ways[:3]:
        given = arguments()
        value = getattr(blas, name)(*given, **way).value
        np.testing.assert_allclose(value, reference(*arguments(), **way), 1e-5, 100 * np.finfo(dtype).eps)
        assert name == "iamax" or np.asarray(value).dtype == dtype
        np.testing.assert_equal(given, arguments())


@pytest.mark.parametrize("units", [1, 3])
def test_extremes_keep_the_first_of_a_tie_and_pass_over_nans(units):
    x = np.full(99, 2, np.float32)
    x[[40, 41, 80]], x[[17, 70]], x[[33, 66]] = (-5, 5, 5), (1, -1), np.nan
    assert (blas.iamax(x, units=units).value, blas.iamin(x, units=units).value) == (40, 17)
    assert blas.iamax(x[:0], units=units).value == -1
    x[0] = np.nan  # as in netlib, nothing beats a first NaN
    assert blas.iamax(x, units=units).value == blas.iamin(x, units=units).value == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nrm2_neither_overflows_nor_underflows(dtype):
    info = np.finfo(dtype)
    for exponent in range(info.minexp - 3, info.maxexp - 3):
        x = np.ldexp(np.array([3, 0, -4], dtype), exponent)
        assert blas.nrm2(x).value == pytest.approx(
            np.ldexp(dtype(5), exponent), rel=4 * float(info.eps), abs=0
        )
    assert blas.nrm2(np.array([np.inf, 1, info.tiny], dtype)).value == np.inf
    assert all(
        np.isnan(blas.nrm2(np.array([np.nan, other], dtype)).value) for other in (info.tiny, 1, info.max)
    )
    assert blas.nrm2(np.zeros(0, dtype)).value == 0


def test_mixed_dots_add_in_double():
    x, y = np.array([1e8, 1, -1e8], np.float32), np.ones(3, np.float32)
    assert_same_bits(blas.dsdot(x, y).value, np.float64(1))
    assert_same_bits(blas.sdsdot(0.5, x, y).value, np.float32(1.5))


def test_axpy_ignores_x_when_a_is_zero():
    assert_same_bits(blas.axpy(X * np.nan, Y, a=0).value, Y)


def test_streaming_axpy_into_dot_saves_two_vectors_of_traffic():
    def traffic(*runs):
        return sum(port.bytes_read + port.bytes_written for run in runs for port in run.ports.values())

    x, y, w = np.random.default_rng(2).integers(-4, 5, (3, 1024)).astype(np.float32)
    first = blas.axpy(x, y, a=2)
    second, fused = blas.dot(first.value, w), blas.axpy_dot(x, y, w, a=2)
    assert fused.value == second.value == (2 * x + y) @ w
    assert (traffic(fused), traffic(first, second)) == (3 * x.nbytes, 5 * x.nbytes)


def test_stream_forms_compose_as_under_cpython():
    @hr.kernel
    def scaled_peak(x: hr.f32[:]):
        link = hr.stream(hr.f32)
        with hr.dataflow():
            streams.scal(len(x), 2, x, link, 4)
            where = streams.extreme(len(x), link, hr.f32, 4)
        return where

    assert scaled_peak(X) == scaled_peak.python(X) == abs(X).argmax()


def test_whole_device_axpy_meets_its_target():
    x = hr.like(1 << 26, np.float32)
    run = blas.axpy(x, x, clock_mhz=250, estimate=True)
    assert 12 * x.shape[0] / run.seconds > 350e9 and len(run.ports) <= 32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: blas.dot(X, Y[:5]), "y is too short"),
        (lambda: blas.dot(X, Y, incx=0), "incx must not be 0"),
        (lambda: blas.asum(X, n=-1), "n must be 0 or more"),
        (lambda: blas.asum(X, offx=200), "offx must be at most"),
        (lambda: blas.scal("2", X), "a must be a real number"),
        (lambda: blas.nrm2(X * 1j), "x must hold real numbers"),
        (lambda: blas.rotm(X, Y, [1, 2]), "param must be five"),
        (lambda: blas.copy(X, Y, units=33), "units must be at most 32"),
        (lambda: blas.dot(X, Y, units=17), "units=17 needs 34 ports"),
        (lambda: blas.copy(X, Y, lanes=3), "lanes must be a power of two"),
        (lambda: blas.axpy_dot(X, Y, X[1:]), "one length"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@needs_compiler
def test_the_cpp_of_every_loop_agrees_with_the_simulator():
    @hr.kernel(reassociate=True)
    def everything(x: hr.f32[:], y: hr.f32[:], z: hr.f32[:]):
        n, a, f32 = len(x), hr.f32(0.7), hr.f32
        streams.axpy(n, a, x, y, z, 4)
        streams.rotate(n, (a, 1 - a, a - 1, a), x, z, x, z, 4)
        streams.scal(n, a, y, y, 4)
        streams.swap(n, x, y, x, y, 4)
        level1.copy(n // 3, x, -2, z, 3, lanes=1, contiguous=False)
        sums = streams.dot(n, x, y, f32, 4), streams.dot(n, x, z, hr.f64, 4), streams.asum(n, x, f32, 4)
        return (
            sums,
            streams.nrm2(n, z, f32, 4),
            streams.extreme(n, x, f32, 4),
            streams.extreme(n, y, f32, 4, 1, False),
        )

    simulated, compiled = ([X.copy(), Y.copy(), np.zeros_like(X)] for _ in range(2))
    assert_same_bits((everything.csim(*compiled), compiled), (everything(*simulated), simulated))


def test_axpy_works_in_place_when_ports_are_short():
    run = blas.axpy(X, Y, a=2, units=16, lanes=2)
    assert len(run.ports) == 32
    assert_same_bits(run.value, 2 * X + Y)


def test_a_large_update_in_place_still_emits(tmp_path):
    source = blas.scal(2, np.ones(5 << 20, np.float32), units=1).emit(tmp_path)
    assert "scal(" in source.read_text()

"""Binding a call's values, and what is refused."""

import warnings
from typing import Annotated, NamedTuple

import numpy as np
import pytest

import headrace as hr
from headrace import c64, f32, i8, i32
from headrace.frontend.arguments import argument_types, bind, ordered
from headrace.frontend.source import KernelSource
from headrace.frontend.translate import translate
from tests.frontend.support import agrees, noise, ramp


def bound(function, *args, **kwargs):
    source = KernelSource(function)
    values = ordered(source, args, kwargs)
    return bind(translate(source, argument_types(source, values)), values)


def scale(x: f32[:], y: f32[:], k: i8 = 2, *, lanes=1):
    for i in range(len(x)):
        y[i] = x[i] * k


def read_only(array):
    array.flags.writeable = False
    return array


X = noise(4)
REPEATED = np.lib.stride_tricks.as_strided(noise(1), (4,), (0,))


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (([1.0], X), TypeError, "`x` must be a NumPy array"),
        ((X.astype(">f4"), X), TypeError, "`x` must have dtype float32"),
        ((np.ma.array(X), X), TypeError, "`x` must be a NumPy array"),
        ((X, read_only(noise(4))), ValueError, "`y` is read-only"),
        ((X, REPEATED), ValueError, "elements of argument `y` overlap"),
        ((X, X), ValueError, "`x` and `y` overlap"),
        ((X, X[::-1]), ValueError, "`x` and `y` overlap"),
        ((X, noise(4), 128), ValueError, "`k` is 128, which does not fit i8"),
        ((X, noise(4), np.int64(300)), ValueError, "`k` is 300"),
        ((X, noise(4), 1.5), TypeError, "`k` must be an integer"),
        ((X,), TypeError, "missing a required argument: 'y'"),
    ],
)
def test_refusals_name_the_argument(arguments, error, words):
    with pytest.raises(error, match=words):
        bound(scale, *arguments)


def test_a_compile_time_parameter_is_no_argument():
    with pytest.raises(TypeError, match=r"configure\(lanes="):
        bound(scale, X, noise(4), lanes=2)


def test_contiguous_arrays_are_not_copied():
    y = noise(4)
    inputs = bound(scale, y=y, x=REPEATED).inputs
    assert inputs["y"] is y and inputs["x"].flags.c_contiguous
    assert (inputs["k"], inputs["k"].dtype, inputs["x_size"]) == (2, np.int8, 4)


def test_like_stands_for_an_array():
    call = bound(scale, hr.like(10**11, f32), noise(4))
    assert (call.absent, call.inputs["x_size"]) == (["x"], 10**11)


def test_missing_annotations_need_arguments():
    with pytest.raises(TypeError, match="`x` has no annotation"):
        argument_types(KernelSource(lambda x: x))
    with pytest.raises(TypeError, match="`x` has dtype datetime64"):
        bound(lambda x: x, np.zeros(2, "M8[s]"))


@agrees((noise(3), 0.1, 2), (noise(3, np.float64), np.float32(0.1), True), (ramp(3), 1j, np.uint8(3)))
def test_unannotated_parameters_keep_their_types(x, a, b):
    return x[0] * a + b, b


@agrees((np.asfortranarray(noise((3, 2), np.complex64)), 1 + 2j), (noise((0, 2), np.complex64), 3))
def test_complex_arguments(m: c64[:, :], z: c64):
    for row in m:
        row[1] = row[0] + z
    return z


class Entry(NamedTuple):
    column: i32
    value: c64


ENTRIES = np.array([(1, 2j), (3, 4)], [("column", np.int32), ("value", np.complex64)])


@agrees((ENTRIES, noise((2, 3)), [], []), ([(1, 2j), Entry(3, 4)], noise((3, 2)).T, [], []))
def test_stream_arguments(
    entries: hr.Stream[Entry], rows: hr.Stream[f32[3]], sums: hr.Stream[c64], echo: hr.Stream[f32[3]]
):
    for _ in range(2):
        entry, row = entries.get(), rows.get()
        sums.put(entry.value + row[entry.column // 2])
        echo.put(row[::-1])


def test_an_output_stream_needs_a_list():
    with pytest.raises(TypeError, match="`sums` is an output stream"):
        bound(test_stream_arguments.kernel, ENTRIES, noise((2, 3)), noise(2), [])


def test_ports_are_checked_one_by_one():
    def first(xs: hr.Ports[f32[:], 2]):
        xs[0][0] = xs[1][0]

    with pytest.raises(ValueError, match="`xs` must have 2 items"):
        bound(first, [X])
    with pytest.raises(TypeError, match=r"`xs\[1\]` must have dtype"):
        bound(first, [X, ramp(4)])


@pytest.mark.parametrize("lanes", [1, 4])
def test_unread_tokens_of_an_input_are_warned_of(lanes):
    def take(source, y):
        for i in hr.range(len(y), vectorize=lanes):
            y[i] = source.get()

    @hr.kernel
    def first(source: hr.Stream[f32], y: f32[:]):
        with hr.dataflow():
            take(source, y)

    x, y = np.arange(10, dtype=np.float32), np.zeros(7, np.float32)
    for call in (first, first.simulate):
        with pytest.warns(RuntimeWarning, match="left 3 of the 10 tokens of `source` unread") as caught:
            call(x, y)
        assert caught[0].filename == __file__ and y.tolist() == x[:7].tolist()
        with warnings.catch_warnings(action="error"):
            call(x[:7], y)


def test_a_bank_may_be_a_number():
    @hr.kernel
    def clear(x: Annotated[f32[:], hr.axi(bank=3)]):
        x[0] = 0

    assert "HBM[3]" in clear.ir() and "DDR[3]" in clear.configure(device="u250").ir()
    with pytest.raises(hr.CompileError, match="has no memory bank '3'"):
        clear.configure(device="pynq-z2").ir()

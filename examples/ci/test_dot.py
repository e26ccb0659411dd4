"""Hardware tests of one kernel. Run `pytest examples/ci`, with `--headrace-update` to accept new cycles."""

import numpy as np

import headrace as hr
from headrace import f32


@hr.kernel(reassociate=True)
def dot(x: f32[:], y: f32[:]) -> f32:
    assert len(x) == len(y)
    acc = f32(0)
    for i in hr.range(len(x), vectorize=16):
        acc += x[i] * y[i]
    return acc


x, y = np.random.default_rng(0).random((2, 10_000), np.float32)


def test_values(headrace):
    headrace.assert_agrees(dot, x, y)


def test_speed(headrace):
    headrace.assert_ii(dot, at_most=1)
    headrace.assert_cycles(dot, x, y, at_most=1_200)


def test_size(headrace):
    headrace.assert_resources(dot, dsp=100, uram=0)


def test_no_regression(headrace):
    headrace.assert_no_regression(dot, x, y)

"""A kernel keeps its schedule when another calls it."""

import numpy as np
import pytest

import headrace as hr
from headrace import f32


def bump(x):
    for j in range(len(x)):
        x[j] += 1


@hr.kernel
def plain(x: f32[:]):
    for i in range(len(x)):
        x[i] *= 2
    bump(x)


slow = plain.configure(schedule="assert len(x) <= 8; for i: ii=3; for bump.j: ii=5")


@hr.kernel
def calls(a: f32[:], b: f32[:]):
    slow(a)
    plain(b)


@hr.kernel
def launches(a: f32[:], b: f32[:]):
    with hr.dataflow():
        slow(a)
        plain(b)


def iis(kernel):
    return sorted(loop.ii for loop in kernel.configure(optimize=False).report().loops)


@pytest.mark.parametrize("caller", [calls, launches])
def test_it_reaches_that_call_alone(caller):
    assert iis(caller) == [1, 1, 3, 5]
    a, b = np.ones(8, np.float32), np.ones(9, np.float32)
    caller(a, b)
    assert set(a) == set(b) == {3}
    with pytest.raises(hr.SimulationError, match="the schedule was made for no more"):
        caller(b, a)


def test_the_callers_schedule_prevails():
    assert iis(calls.configure(schedule="for plain.i: ii=2")) == [1, 2, 2, 5]


def test_its_names_are_checked():
    wrong = plain.configure(schedule="for k: ii=2")
    with pytest.raises(hr.CompileError, match=r"(?s)names a loop `k`.*i, bump\.j"):
        hr.kernel(lambda x: wrong(x))(np.ones(2, np.float32))

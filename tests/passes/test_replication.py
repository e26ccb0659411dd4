"""Compute units give the loop's own result, each from a bank of its own."""

import numpy as np
import pytest

import headrace as hr
from benchmarks.passes.replication import CASES
from headrace import f32, i32
from headrace.ir.parse import parse_program
from headrace.ir.types import Share
from headrace.passes.editing import ports
from tests.agree import assert_agree
from tests.passes import replicated_kernels as kernels

RNG = np.random.default_rng(9)


def ints(*shape):
    return RNG.integers(-50, 50, shape).astype(np.int32)


def floats(*shape):
    """With ties and NaNs."""
    return RNG.choice(np.float32([np.nan, -np.inf, np.inf, -1.5, 0, 0.1, 3, 3, 7.25]), shape)


def finite(*shape):
    return RNG.random(shape, np.float32)


RUNS = [
    (kernels.axpy, {"n": 3, "v": 4}, lambda size: (1.5, finite(size), finite(size)), True),
    (kernels.dot, {"n": 5}, lambda size: (ints(size), ints(size)), False),
    (kernels.first_greatest, {"n": 3}, lambda size: (floats(size),), True),
    (kernels.first_greatest, {"n": 2, "v": 4}, lambda size: (floats(size),), False),
    (kernels.last_least, {"n": 3, "v": 2}, lambda size: (floats(size),), False),
    (kernels.greatest, {"n": 3, "v": 2}, lambda size: (floats(size, size % 5),), False),
    (kernels.gemv, {"n": 2, "v": 4}, lambda size: (ints(size, size % 11), ints(11), ints(size)), False),
    (kernels.filters, {"n": 2, "g": 3}, lambda size: (finite(size, 5), finite(size, 5)), False),
    (kernels.masked, {"n": 4}, lambda size: (ints(size), ints(size)), False),
    (kernels.falling, {"n": 4}, lambda size: (ints(size), ints(size)), True),
    (kernels.relax, {"n": 3}, lambda size: (ints(size), ints(size)), False),
    (kernels.nested, {"n": 3}, lambda size: (ints(size, size % 7),), False),
    (kernels.in_tasks, {"n": 2}, lambda size: (ints(size), ints(size), ints(size)), False),
]


@pytest.mark.parametrize(("function", "factors", "arguments", "csim"), RUNS)
def test_every_trip_count_agrees(function, factors, arguments, csim):
    kernel = hr.kernel(function).configure(**factors)
    for size in (0, 1, 2, 12, *RNG.integers(3, 200, 4)):
        assert_agree(kernel, *arguments(size), csim=False)
    assert_agree(kernel, *arguments(101), csim=csim)


@pytest.mark.parametrize("name", CASES)
def test_units_scale_on_the_board(name):
    kernel, arguments, work, rate = CASES[name]()
    assert work / kernel.estimate(*arguments).cycles >= rate
    several, one = (kernel.configure(memory="board", units=units) for units in (4, 1))
    assert one.estimate(*arguments).cycles / several.estimate(*arguments).cycles >= 0.85 * 4


def lowered_ports(function, **factors):
    program = parse_program(hr.kernel(function).configure(**factors).ir())
    return [port.memory for port in ports(program.top)]


def test_each_unit_has_its_own_banks():
    found = lowered_ports(kernels.gemv, n=3)
    assert len({port.bank for port in found}) == len(found) == 9
    shares = {port.same_as: port.share for port in found if port.share and port.share.unit == 2}
    assert shares == {"a": Share("part", 2, 3, 0), "x": Share("copy", 2, 3), "y": Share("part", 2, 3, 0)}


def test_an_array_through_which_units_communicate_stays_in_one_bank():
    found = lowered_ports(kernels.relax, n=3)
    assert {port.share.layout for port in found if port.same_as == "w"} == {"part"}
    assert [(port.share, port.bank) for port in found if port.same_as == "u"] == 2 * [(None, found[0].bank)]


def float_sum(x: f32[:]):
    total = f32(0)
    for i in hr.range(len(x), replicate=3):
        total += x[i]
    return total


def test_a_float_sum_needs_reassociate():
    with pytest.raises(hr.CompileError, match=r"(?s)total \+= x\[i\].*reassociate=True"):
        hr.kernel(float_sum).ir()
    assert hr.kernel(float_sum, reassociate=True)(np.arange(100, dtype=np.float32)) == 4950


def prefix(x: i32[:]):
    for i in hr.range(1, len(x), replicate=2):
        x[i] += x[i - 1]


def search(x: i32[:]):
    for i in hr.range(len(x), replicate=2):
        if x[i] == 0:
            return i
    return -1


def sends(x: i32[:], out: hr.Stream[i32]):
    for i in hr.range(len(x), replicate=2):
        out.put(x[i])


def on_chip(x: i32[8]):
    local = hr.zeros(8, i32)
    for i in hr.range(8, replicate=2):
        local[i] = x[i]
    return local[3]


def too_many(x: i32[:], y: i32[:]):
    for i in hr.range(len(x), replicate=17):
        y[i] = x[i]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (prefix, "an element of `x` that an earlier one writes"),
        (search, "trip count is not known"),
        (sends, "stream `out`"),
        (on_chip, "on-chip array `local`"),
        (too_many, "34 memory ports, and u50 has 32"),
    ],
)
def test_what_units_cannot_do_is_refused(function, words):
    with pytest.raises(hr.CompileError, match=words):
        hr.kernel(function, device="u50").ir()

"""Streams with storage="hbm", as the rings in off-chip memory that the C++ has."""

import numpy as np
import pytest

import headrace as hr
from headrace import f32, i8, i32
from tests.agree import assert_agree
from tests.project.kernels import centred, load, ramp, store


def on_rings(kernel, *arguments):
    """Simulates the design that is emitted, whose FIFOs have their real depths, and gives its cycles."""
    build, call = kernel._bind(arguments, {})
    return build.emitted.run(call.inputs | build.rings(), max_cycles=5_000_000)[1].cycles


CENTRED = hr.kernel(centred)


@pytest.mark.parametrize("size", [0, 1, 511, 512, 513, 1499, 1500])
def test_the_ring_holds_as_much_as_the_fifo(size):
    x, y = ramp(size, np.int32), np.zeros(size, np.int32)
    on_rings(CENTRED, x, y)
    assert np.array_equal(y, x - x.sum())


def test_the_simulator_still_explains_a_deadlock_and_a_new_depth_reaches_the_ring():
    x, y = ramp(9000, np.int32), np.zeros(9000, np.int32)
    with pytest.raises(hr.DeadlockError, match="deep"):
        CENTRED(x, y)
    on_rings(CENTRED.with_depths({"deep": 9000}), x, y)
    assert np.array_equal(y, x - x.sum())


def through(x: f32[:], y: f32[:]):
    deep = hr.stream(f32, depth=3000, storage="hbm")
    with hr.dataflow():
        load(x, deep)
        store(deep, y)


def test_the_ring_wraps_in_long_bursts():
    x, y = np.arange(40_000, dtype=np.float32), np.zeros(40_000, np.float32)
    cycles = on_rings(hr.kernel(through), x, y)
    assert np.array_equal(x, y) and cycles < 1.1 * len(x)


def copy_in(x, out):
    for i in range(len(x)):
        out.put(x[i])


def copy_out(source, y):
    for i in range(len(y)):
        y[i] = source.get()


def wide(x: "f32[:, lanes]", y: "f32[:, lanes]", *, lanes=8):  # noqa: F821
    deep = hr.stream(f32[lanes], depth=3000, storage="hbm")
    with hr.dataflow():
        copy_in(x, deep)
        copy_out(deep, y)


@pytest.mark.parametrize(
    ("settings", "rings", "times_rings"),
    [
        ({"lanes": 8}, 2, False),
        ({"lanes": 16}, 4, False),
        ({"lanes": 32}, 4, True),  # four rings cannot pass a token a cycle
        ({"lanes": 4, "device": "kv260"}, 2, True),  # every port shares one bank
    ],
)
def test_the_cycles_hold_for_the_rings(settings, rings, times_rings):
    x = np.arange(20_001 * settings["lanes"], dtype=np.float32).reshape(20_001, -1)
    kernel, y = hr.kernel(wide).configure(**settings), np.zeros_like(x)
    cycles = on_rings(kernel, x, y)
    assert np.array_equal(x, y)
    run = kernel.simulate(x, y)
    assert run.cycles == kernel.estimate(hr.like(x.shape, x.dtype), y).cycles
    assert cycles <= run.cycles <= cycles * (1 if times_rings else 1.08)
    assert ("deep" not in run.streams) == times_rings and "offer" not in run.bottleneck
    assert len(kernel._bind((x, y), {})[0].rings()) == rings


def fork(x, near, far):
    for i in range(len(x)):
        near.put(x[i])
        far.put(x[i])


def hold_back(source, out, n, lag):
    for i in range(n + lag):
        if i < n:
            source.get()
        if i >= lag:
            out.put(True)


def release(ticks, far, y):
    for i in range(len(y)):
        ticks.get()
        y[i] = far.get()


def delay_line(x: f32[:, 8], y: f32[:, 8], lag: i32):
    near, far, ticks = hr.stream(f32[8]), hr.stream(f32[8], depth=6000, storage="hbm"), hr.stream(bool)
    with hr.dataflow():
        fork(x, near, far)
        hold_back(near, ticks, len(x), lag)
        release(ticks, far, y)


@pytest.mark.parametrize("lag", [0, 2500, 5900])
def test_the_rings_keep_up_beside_another_path(lag):
    x, y = np.ones((2, 30_000, 8), np.float32)
    kernel = hr.kernel(delay_line)
    assert on_rings(kernel, x, y, lag) <= 1.02 * kernel.estimate(x, y, lag).cycles


def ask(questions, answers, y):
    value = i32(1)
    for i in range(len(y)):
        questions.put(value)
        value = answers.get()
        y[i] = value


def answer(questions, answers, n):
    for _ in range(n):
        answers.put(questions.get() * 3 + 1)


def conversation(y: i32[:]):
    questions, answers = hr.stream(i32, storage="hbm"), hr.stream(i32, depth=1, storage="hbm")
    with hr.dataflow():
        ask(questions, answers, y)
        answer(questions, answers, len(y))


def test_a_lone_token_waits_for_no_other():
    y, expected = np.zeros((2, 9), np.int32)
    kernel = hr.kernel(conversation)
    cycles = on_rings(kernel, y)
    kernel.python(expected)
    assert np.array_equal(y, expected) and kernel.simulate(y).cycles == cycles
    with pytest.raises(hr.SimulationError, match="max_cycles"):
        kernel.simulate(y, max_cycles=cycles - 1)


def pack(source, out, n):
    for i in range(n):
        lanes = hr.zeros((2, 2), f32)
        lanes[1, 0] = source.get()
        out.put((i8(i & 63), lanes))


def packed(x, out):
    plain = hr.stream(f32)
    with hr.dataflow():
        load(x, plain)
        pack(plain, out, len(x))


def unpack(source, y):
    for i in range(len(y)):
        tag, lanes = source.get()
        y[i] = lanes[1, 0] + lanes[0, 1] + tag


def stage(x, y):
    deep = hr.stream(tuple[i8, f32[2, 2]], depth=100, storage="hbm")
    with hr.dataflow():
        packed(x, deep)
        unpack(deep, y)


def nested(x: f32[:], y: f32[:], z: f32[:]):
    for _ in range(2):
        with hr.dataflow():
            stage(x, y)
            stage(x, z)


def test_records_in_nested_regions_that_run_again():
    x, (y, z) = ramp(2600, np.float32), np.zeros((2, 2600), np.float32)
    kernel = hr.kernel(nested)
    expected = assert_agree(kernel, x, y, z).arguments[1]
    on_rings(kernel, x, y, z)
    assert np.array_equal(y, expected) and np.array_equal(z, expected)

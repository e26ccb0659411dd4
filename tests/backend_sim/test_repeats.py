"""What the kernel does again is timed once, and every figure is as if the engine had walked it all."""

import numpy as np
import pytest

import headrace as hr
from headrace import f32, i32
from headrace.backend_sim import repeats, running
from headrace.backend_sim.simulator import Simulator


def load(x, out, count):
    for i in range(count):
        out.put(x[i])


def store(source, y, count):
    total = 0
    for i in range(count):
        y[i] = source.get() + 1
        total += i & 1
    return total


def move(x, y, count):
    link = hr.stream(f32)
    with hr.dataflow():
        load(x, link, count)
        odd = store(link, y, count)
    return odd


def to_and_fro(x: f32[:], y: f32[:], counts: i32[:], steps: int):
    for step in range(steps):
        if step % 3 == 1:
            move(y, x, len(x) - 7)
        else:
            move(x, y, len(x) - step % 2)


def with_its_own_accesses(x: f32[:], y: f32[:], counts: i32[:], steps: int):
    for step in range(steps):
        move(x, y, len(x))
        for i in range(step % 2 * 40):
            x[i] = y[i + 1]


def counted(x, out, counts):
    load(x, out, counts[0])


def stored(source, y, counts):
    store(source, y, counts[0])


def steered_by_what_it_writes(x: f32[:], y: f32[:], counts: i32[:], steps: int):
    for _ in range(steps):
        link = hr.stream(f32)
        with hr.dataflow():
            counted(x, link, counts)
            stored(link, y, counts)
        counts[0] -= 3


def steering_what_follows(x: f32[:], y: f32[:], counts: i32[:], steps: int):
    for step in range(steps):
        for i in range(move(x, y, len(x) - 100 * (step % 2))):
            x[i] += 1


def swapping(x: f32[:], y: f32[:], counts: i32[:], steps: int):
    for step in range(steps):
        for i in range(1, len(x) - 1):
            y[i] = x[i - 1] + x[i + 1] + step
        x, y = y, x
    for i in range(len(x)):
        x[i] = 1


def keeping_a_count(x: f32[:], y: f32[:], counts: i32[:], steps: int):
    """`turn` goes round, and `last` is set on one turn only and steers the end."""
    turn = last = 0
    for _ in range(steps):
        for i in range(counts[0] - 50 * turn):
            y[i] += x[i]
        if turn == 1:
            last = 70
        turn = (turn + 1) % 4
    for i in range(last + turn):
        x[i] = 0


def growing(x: f32[:], y: f32[:], counts: i32[:], steps: int):
    count = 500
    for _ in range(steps):
        for i in range(count):
            y[i] += x[i]
        count += 1


@pytest.fixture
def skips(monkeypatch):
    """The launches that were not timed, with the stops asked for from the start."""
    seen, apply = [], repeats.Repeats._apply
    monkeypatch.setattr(repeats, "LEAST_VISITS", 0)
    monkeypatch.setattr(running, "_SLICE", 1 << 6)
    monkeypatch.setattr(repeats.Repeats, "_apply", lambda *given: seen.append(apply(*given)))
    return seen


def inputs_of(kernel):
    x = np.arange(1003, dtype=np.float32)
    return kernel._bind((x, np.zeros_like(x), np.array([900], np.int32), 25), {})


@pytest.mark.parametrize("device", ["u280", "pynq-z2"])
@pytest.mark.parametrize(
    ("function", "is_skipped"),
    [
        (to_and_fro, True),
        (with_its_own_accesses, True),
        (steered_by_what_it_writes, False),
        (steering_what_follows, True),
        (swapping, True),
        (keeping_a_count, True),
        (growing, False),
    ],
)
def test_every_figure_is_as_without_skipping(function, is_skipped, device, skips):
    kernel = hr.kernel(function, device=device, optimize=False)
    (build, plain), (_, skipping) = inputs_of(kernel), inputs_of(kernel)
    expected = Simulator(build.design, jumps=False).run(plain.inputs)[1]
    assert not skips
    assert build.simulator.estimate(skipping.inputs) == expected
    assert bool(skips) == is_skipped
    skips.clear()
    assert build.simulator.run(skipping.inputs)[1] == expected
    assert bool(skips) == is_skipped
    assert all(np.array_equal(skipping.inputs[name], value) for name, value in plain.inputs.items())


def test_max_cycles_holds_in_a_launch_that_is_skipped(skips):
    kernel = hr.kernel(to_and_fro)
    build, call = inputs_of(kernel)
    cycles = build.simulator.estimate(call.inputs).cycles
    assert build.simulator.run(call.inputs, max_cycles=cycles)[1].cycles == cycles
    with pytest.raises(hr.SimulationError, match="max_cycles"):
        build.simulator.run(call.inputs, max_cycles=cycles - 1)
    assert skips

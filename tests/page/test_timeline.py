import numpy as np
import pytest

import headrace as hr
from headrace.api.page import replay
from headrace.api.page.network import links
from headrace.backend_sim.instances import Flattened
from tests.page.designs import chain, count_down, dot, likes, load, ones, passes, tire


@hr.kernel
def spilled(x: hr.i32[:], y: hr.i32[:]):
    link = hr.stream(hr.i32, depth=4096, storage="hbm")
    with hr.dataflow():
        load(x, link)
        tire(link, y)


def poll(source, y):
    done = 0
    while done < len(y):
        if not source.empty():
            y[done] = source.get()
            done += 1


@hr.kernel
def polling(x: hr.i32[:], y: hr.i32[:]):
    link = hr.stream(hr.i32)
    with hr.dataflow():
        load(x, link)
        poll(link, y)


RUNS = {
    "simulated": lambda: chain.simulate(*ones(4000)),
    "empty": lambda: chain.simulate(*ones(0)),
    "billions": lambda: chain.estimate(*likes(10**9)),
    "no tasks": lambda: dot.simulate(*ones(3, np.float32)),
    "steered": lambda: count_down.simulate(np.arange(20, dtype=np.int32)),
    "repeated": lambda: passes.estimate(*likes(100_000), 5000),
    "off-chip stream": lambda: spilled.simulate(*ones(3000)),
    "lock step": lambda: polling.simulate(*ones(500)),
}


@pytest.mark.parametrize("name", RUNS)
def test_the_slices_add_up_to_the_runs_totals(name):
    run = RUNS[name]()
    timeline = replay.timeline(run)
    widths = np.diff(run.cycles * np.arange(timeline.slices + 1) // timeline.slices)
    assert timeline.tasks.keys() == run.tasks.keys() and timeline.streams.keys() == run.streams.keys()
    for task, time in run.tasks.items():
        expected = [time.busy, time.starved, time.blocked]
        assert timeline.tasks[task] @ widths == pytest.approx(expected, rel=1e-4, abs=2)
    for port, use in run.ports.items():
        assert timeline.ports[port] @ widths == pytest.approx(use.bytes_read + use.bytes_written, rel=1e-4)
    for stream, use in run.streams.items():
        assert timeline.streams[stream].max() <= use.peak
    drawn = {link.name for link in links(Flattened(run._build.timed.design)) if link.kind == "stream"}
    assert drawn == run.streams.keys()


def test_a_stall_shows_when_it_happens():
    timeline = replay.timeline(chain.estimate(*likes(10**9)))
    busy, _, blocked = timeline.tasks["load"]
    fifth = timeline.slices // 5  # the first half of the tokens takes a fifth of the time
    assert busy[: fifth - 2].min() > 0.9
    assert blocked[fifth + 2 :] == pytest.approx(0.75, abs=0.02)


def count_then_put(out, cycles):
    total = hr.i32(0)
    for i in range(cycles):
        total ^= i
    out.put(total)


def get_then_count(source, cycles):
    total = source.get()
    for i in range(cycles):
        total ^= i
    return total


def test_a_long_quiet_stretch_does_not_blur_the_change_before_it():
    @hr.kernel
    def relay(first: hr.i32, second: hr.i32) -> hr.i32:
        link = hr.stream(hr.i32)
        with hr.dataflow():
            count_then_put(link, first)
            total = get_then_count(link, second)
        return total

    run = relay.simulate(1000, 100_000)
    starved = replay.timeline(run).tasks["get_then_count"][1]
    assert starved[0] > 0.99 and 0.4 < starved[1] < 0.8 and not starved[2:].any()


def test_timing_again_leaves_the_arrays_and_later_runs_alone():
    x = np.arange(20, dtype=np.int32)
    run = count_down.simulate(x)
    x[:] = 7
    first, second = replay.timeline(run), replay.timeline(run)
    assert (x == 7).all() and np.array_equal([*first.tasks.values()], [*second.tasks.values()])
    assert count_down.estimate(np.arange(20, dtype=np.int32)).cycles == run.cycles


@hr.kernel
def skipping(x: hr.i32[:]) -> hr.i32:
    total = 0
    for i in range(4):
        for j in range(x[i]):
            total += j
    return total


@pytest.mark.parametrize(("changed", "said"), [(slice(None), "depends on `x`"), (1, "inputs have changed")])
def test_it_says_so_if_large_inputs_that_steer_have_changed(changed, said, tmp_path):
    x = np.ones(1 << 19, np.int32)
    run = skipping.simulate(x)
    x[changed] = 500
    assert said in replay.timeline(run)
    assert "These bars are totals" in run.html(tmp_path / "run.html").read_text(encoding="utf-8")

"""A whole run in a few slices of time. The engine's totals are read between them, so it still jumps."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headrace.backend_sim import statistics
from headrace.backend_sim.layout.model import Model
from headrace.backend_sim.repeats import Repeats
from headrace.backend_sim.running import Running
from headrace.backend_sim.state import Event, address

_Rows = dict[str, NDArray[np.float64]]
_WAITS = ("busy", "starved", "blocked", "idle")


@dataclass(frozen=True)
class Timeline:
    """Each row has a figure for each slice. Names are those of `Timing`."""

    slices: int
    tasks: _Rows  # three rows each: the shares of a slice that were busy, starved and blocked
    streams: _Rows  # the tokens held as a slice ends
    ports: _Rows  # bytes a cycle
    is_averaged: bool  # whether launches that repeat an earlier one show only their averages


class _Gauges:
    """Reads the totals of a run that stands between two cycles."""

    def __init__(self, model: Model, repeats: Repeats | None) -> None:
        self._model, self._repeats = model, repeats
        self.instances = model.flattened.instances[1:] or model.flattened.instances
        places = model.wiring.totals()
        self._totals = [ctypes.c_int64.from_address(place) for place in places]
        position = {place: number for number, place in enumerate(places)}
        self._cells = {
            address(site): (position[address(site, "stalled")], row, _WAITS.index(state))
            for row, instance in enumerate(self.instances)
            for planned, site in zip(
                model.compiled.code[instance].sites.all, model.wiring.sites[instance], strict=True
            )
            for state in [statistics.state_at(planned, site)]
        }
        self._sites, self._rows, self._states = np.array([*self._cells.values()]).T
        self._channels = [position[address(each, "moved")] for each in model.wiring.channels.values()]
        self._processes = [model.processes[instance] for instance in self.instances]
        self._fifos = [timed.fifo for timed in model.wiring.streams.values()]
        self.cycles: list[int] = []
        self.waits: list[NDArray[np.int64]] = []
        self.moved: list[NDArray[np.int64]] = []
        self.fills: list[list[int]] = []

    def read(self, ago: int = 0) -> None:
        """As they stood some cycles `ago`, if nothing has happened since."""
        totals, now = np.array([total.value for total in self._totals]), self._model.machine.now - ago
        for times, added in self._repeats.skipped() if self._repeats else ():
            totals += times * np.array(added)
        for process in self._processes:
            if process.blocker:  # a wait is otherwise counted when it ends
                totals[self._cells[process.blocker][0]] += now - process.due
        waits = np.zeros((len(self.instances), len(_WAITS)), np.int64)
        np.add.at(waits, (self._rows, self._states), totals[self._sites])
        self.cycles.append(self._model.cycle - ago)
        self.waits.append(waits)
        self.moved.append(totals[self._channels])
        self.fills.append([fifo.puts - fifo.gets for fifo in self._fifos])


def sample(running: Running, cycles: int, slices: int) -> Timeline | None:
    """None if the run does not take the `cycles` that are expected of it."""
    model, repeats = running.model, running.repeats
    gauges = _Gauges(model, repeats)
    slices = min(slices, cycles)
    edges = [cycles * number // slices for number in range(slices + 1)]
    gauges.read()
    for edge in [*edges[1:], cycles + 2]:
        if model.cycle >= edge:
            continue
        model.machine.until = edge - 1
        if repeats:
            repeats.watch()
        skips = _skips(repeats)
        event = running.proceed()
        if event is Event.TIME_UP and model.cycle > edge and _skips(repeats) == skips:
            gauges.read(ago=model.cycle - edge)  # the engine went straight on to its next event
        gauges.read()
        if event is not Event.TIME_UP:
            break
    if not model.machine.finished or statistics.cycles_of(model.cycle) != cycles:
        return None
    return _sliced(model, gauges, np.array(edges), _skips(repeats) > 0)


def _skips(repeats: Repeats | None) -> int:
    return sum(times for times, _ in repeats.skipped()) if repeats else 0


def _sliced(model: Model, gauges: _Gauges, edges: NDArray[np.int64], is_averaged: bool) -> Timeline:
    """Where a quiet stretch or a skipped launch passes edges, the totals there are interpolated."""

    def rate(totals: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.asarray(np.diff(np.interp(edges, gauges.cycles, totals)) / np.diff(edges))

    tasks = {}
    for instance, waits in zip(gauges.instances, np.stack(gauges.waits, axis=-1), strict=True):
        starved, blocked, idle = map(rate, waits[1:])
        tasks[instance.name] = np.clip([1 - starved - blocked - idle, starved, blocked], 0, 1)
    ports: _Rows = {}
    for (bundle, _), moved in zip(model.wiring.channels, np.transpose(gauges.moved), strict=True):
        ports[bundle] = ports.get(bundle, 0) + rate(moved)
    fills = np.array(gauges.fills, float)[np.searchsorted(gauges.cycles, edges[1:])].T
    streams = {timed.name: fill for timed, fill in zip(model.wiring.streams.values(), fills, strict=True)}
    return Timeline(len(edges) - 1, tasks, streams, ports, is_averaged)

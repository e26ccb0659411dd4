"""Regions that the kernel launches again and again, as the passes of a time-step loop are.

If the same scalars steer a region, and the memory is in the same state, it takes the same time. So the engine
times it once. The kernel's code stops before and after each such launch, while this module asks it to.
"""

from __future__ import annotations

import ctypes
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from headrace.backend_sim.layout.model import Model
from headrace.backend_sim.slicing import Slice
from headrace.backend_sim.state import BANK_TICKS, LONG_AGO, NEVER, Bank, Channel, Queue, Site
from headrace.hardware.schedule import Launch
from headrace.ir.effects import body_effects
from headrace.ir.graph import buffer_name
from headrace.ir.nodes import Array, Stream, Var
from headrace.ir.walk import local_arrays

LEAST_VISITS = 50_000  # of the engine to a task, in a launch. A cheaper one would not repay the two stops.
_KEPT = 64
_CREDIT_CYCLES = 16  # beyond its latency and a burst, after which a write no longer holds back another

_Backlog = tuple[tuple[int, ...], ...]
"""For each channel, its bank's queue and the ends of its last write bursts, counted from now."""


@dataclass(frozen=True, eq=False)
class _State:
    cycle: int
    totals: list[int]
    backlog: _Backlog


class Repeats:
    """Unless the run `needs_values`, a launch that has been timed is left out altogether."""

    def __init__(self, model: Model, steering: Slice, needs_values: bool) -> None:
        self._model, self._slice, self._needs_values = model, steering, needs_values
        self._top = model.processes[model.flattened.top]
        self._launches = list(model.compiled.code[model.flattened.top].sites.launch)
        self._known: dict[tuple[object, ...], _State] = {}  # what each launch adds, and leaves behind
        self._timing: tuple[tuple[object, ...], _State] | None = None
        self._skipping: tuple[_State, int] | None = None
        self._skips: Counter[_State] = Counter()

    def watch(self) -> None:
        """Asks for the stops if launches have been costly so far."""
        top, machine = self._top, self._model.machine
        if top.stops and not (self._timing or self._skipping) and top.stops_passed >= top.stops:
            timed = (top.stops + 1) // 2 - self._skips.total()
            is_costly = machine.now * machine.process_count >= LEAST_VISITS * timed
            top.stops_passed = top.stops if is_costly else NEVER

    def release(self) -> None:
        """Ends the stops, and adds the skipped launches to the statistics."""
        self._top.stops_passed = NEVER
        for times, change in self.skipped():
            for total, added in zip(self._totals, change, strict=True):
                total.value += times * added

    def skipped(self) -> list[tuple[int, list[int]]]:
        """How often each kind of launch was skipped, and what `release` will add to the totals for one."""
        return [(times, change.totals) for change, times in self._skips.items()]

    def pass_stop(self) -> bool:
        """Lets a stuck run go on, if the kernel stands at a stop. The engine has then caught up with it."""
        top = self._top
        if top.stops <= top.stops_passed:
            return False
        if top.stops % 2:
            self._before(self._launches[top.detail])
        else:
            self._after()
        top.stops_passed = top.stops
        return True

    def _before(self, launch: Launch) -> None:
        top, scalars = self._top, self._scalars[launch]
        if scalars is None or not self._is_at_rest():
            return
        key = (launch, self._backlog(), *(ctypes.string_at(*place) for place in scalars))
        if key in self._known:
            self._skipping = self._known[key], top.open_delay
            self._model.machine.timed, top.skips_region = 0, not self._needs_values
        else:
            self._timing = key, self._state()

    def _after(self) -> None:
        top, machine = self._top, self._model.machine
        if self._skipping:
            change, top.open_delay = self._skipping
            machine.timed, top.skips_region = 1, 0
            self._apply(change)
        elif self._timing and self._is_at_rest():
            (key, old), new = self._timing, self._state()
            added = [after - before for before, after in zip(old.totals, new.totals, strict=True)]
            self._known = dict([*self._known.items()][-_KEPT:])
            self._known[key] = _State(new.cycle - old.cycle, added, new.backlog)
        self._timing = self._skipping = None

    @cached_property
    def _scalars(self) -> dict[Launch, list[tuple[int, int]] | None]:
        return {launch: self._steering_scalars(launch) for launch in self._launches}

    def _steering_scalars(self, launch: Launch) -> list[tuple[int, int]] | None:
        """Their addresses and sizes. None if more than scalars steers it, or if it steers what follows."""
        flattened = self._model.flattened
        program, top = flattened.design.program, flattened.top.function
        written = body_effects(program, top.body).writes
        arrays = (*(each for each in top.parameters if isinstance(each, Array)), *local_arrays(top))
        changing = {buffer_name(array) for array in arrays if array.name in written}
        found: dict[Var, tuple[int, int]] = {}
        for task in launch.region.tasks:
            callee = program.by_name[task.function]
            if any(self._slice.steers(top, result) for result in task.results):
                return None
            for parameter, given in zip(callee.parameters, task.arguments, strict=True):
                if isinstance(given, Stream) and given in top.parameters:
                    return None
                if isinstance(given, Array | Var) and self._slice.steers(callee, parameter):
                    if isinstance(given, Var):
                        found[given] = (
                            self._model.values.place("value", flattened.top.origin(given)),
                            given.type.bytes,
                        )
                    elif buffer_name(given) in changing:
                        return None
        return list(found.values())

    def _is_at_rest(self) -> bool:
        top, channels = self._top, self._model.wiring.channels.values()
        queues = (Queue.from_address(at) for each in channels for at in (each.requests, each.flight))
        return top.last_busy < top.slot and all(queue.head == queue.tail for queue in queues)

    @cached_property
    def _totals(self) -> list[ctypes.c_int64]:
        return [ctypes.c_int64.from_address(place) for place in self._model.wiring.totals()]

    def _state(self) -> _State:
        now = self._model.machine.now
        for process in self._model.processes.values():
            if process.blocker:  # a wait is otherwise counted when it ends
                Site.from_address(process.blocker).stalled += now - process.due
                process.due = now
        return _State(self._model.cycle, [total.value for total in self._totals], self._backlog())

    def _backlog(self) -> _Backlog:
        now, found = self._model.machine.now, []
        for channel in self._model.wiring.channels.values():
            queued = Bank.from_address(channel.bank).free - now * BANK_TICKS if channel.bank else 0
            oldest = now - channel.latency - channel.burst_beats - _CREDIT_CYCLES
            ends = (end.value - now if end.value > oldest else LONG_AGO for end in _burst_ends(channel))
            found.append((max(queued, 0), *ends))
        return tuple(found)

    def _apply(self, change: _State) -> None:
        """As in the engine's own jumps, `now` stands still and the cycles count as skipped."""
        model, now = self._model, self._model.machine.now
        model.machine.skipped += change.cycle
        for channel, (queued, *ends) in zip(model.wiring.channels.values(), change.backlog, strict=True):
            if channel.bank:
                Bank.from_address(channel.bank).free = now * BANK_TICKS + queued
            for end, ago in zip(_burst_ends(channel), ends, strict=True):
                end.value = now + ago
        model.forget_periods()
        self._skips[change] += 1


def _burst_ends(channel: Channel) -> list[ctypes.c_int64]:
    """When each of the last write bursts was out, oldest first."""
    bursts = range(channel.bursts, channel.bursts + channel.outstanding * channel.writes)
    size = ctypes.sizeof(ctypes.c_int64)
    return [ctypes.c_int64.from_address(channel.endings + size * (n % channel.outstanding)) for n in bursts]
